//! Several devices, on one clock.

use catlass_base::{Error, Report, Result, Soc, text};

use super::joint::{self, Joint};
use super::topology::{Rank, Topology};
use crate::sim::Device;

/// Linked devices of one kind. A collective operator is called on each of them in turn, which only
/// enqueues it, and runs when the machine synchronises.
///
/// ```
/// use catlass_runtime::boost_comm::Topology;
/// use catlass_runtime::{Machine, Soc};
///
/// let machine = Machine::new(&Soc::named("Ascend910B2")?, &Topology::discover("ring8")?);
/// assert_eq!(machine.devices()[3].rank().index(), 3);
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct Machine {
    devices: Vec<Device>,
    topology: Topology,
}

impl Machine {
    /// A machine whose devices compute values, check hazards and keep time.
    pub fn new(soc: &Soc, topology: &Topology) -> Self {
        Self::of(soc, topology, Device::with_soc)
    }

    /// A machine whose devices [only keep time](Device::timing_only).
    pub fn timing_only(soc: &Soc, topology: &Topology) -> Self {
        Self::of(soc, topology, Device::timing_only)
    }

    fn of(soc: &Soc, topology: &Topology, device: fn(Soc) -> Device) -> Self {
        let ranks = (0..topology.devices()).flat_map(|index| Rank::new(topology, index));
        let devices = ranks.map(|rank| device(soc.clone()).at(rank)).collect();
        Self { devices, topology: topology.clone() }
    }

    /// Says that these devices will allocate the same tensors and run the same launches, so that each launch is
    /// timed only once. They start with an empty L2. One that runs another launch than its twins goes on alone,
    /// again with an empty L2. Devices that compute values always run their own launches.
    pub fn make_twins(&mut self, ranks: &[usize]) {
        let twins = self.devices.iter_mut().filter(|npu| ranks.contains(&npu.rank().index()));
        Device::make_twins(twins.collect());
    }

    /// How the devices are linked.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The machine's devices, in the order of their ranks.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Mutable access to the machine's devices.
    pub fn devices_mut(&mut self) -> &mut [Device] {
        &mut self.devices
    }

    /// The simulated time of all that has run.
    pub fn elapsed_us(&self) -> f64 {
        self.devices.iter().map(Device::elapsed_us).fold(0.0, f64::max)
    }

    /// Runs every device's queue, and gives each device's reports. Devices run side by side, and all
    /// then wait for the last.
    ///
    /// After an error, all that has not run is dropped, on every device; the machine stays usable.
    pub fn synchronize(&mut self) -> Result<Vec<Vec<Report>>> {
        let outcome = self.run();
        if outcome.is_err() {
            self.devices.iter_mut().for_each(Device::drop_queue);
        }
        let now_us = self.elapsed_us();
        self.devices.iter_mut().for_each(|npu| npu.idle_until(now_us));
        outcome.and_then(|()| self.devices.iter_mut().map(Device::synchronize).collect())
    }

    fn run(&mut self) -> Result<()> {
        let is_in_place = |(index, npu): (usize, &Device)| {
            (npu.rank().index(), npu.rank().topology()) == (index, &self.topology)
                && npu.has_values() == self.devices[0].has_values()
        };
        if !self.devices.iter().enumerate().all(is_in_place) {
            return Err(Error::Invalid(
                "a device of the machine has been moved or replaced".into(),
            ));
        }
        loop {
            let parts = self.devices.iter_mut().map(Device::run_to_joint);
            let parts = parts.collect::<Result<Vec<Option<Joint>>>>()?;
            let Some(first) = parts.iter().position(Option::is_some) else { return Ok(()) };
            let agreement =
                |rank: usize| parts[rank].as_ref().and_then(|it| it.agreement.as_deref());
            let expected = agreement(first).unwrap_or_default();
            let absent = Vec::from_iter((0..parts.len()).filter(|&rank| parts[rank].is_none()));
            if !absent.is_empty() {
                let (absent, many) = (text::list(&absent), absent.len() > 1);
                let who = if many {
                    format!("ranks {absent} never join")
                } else {
                    format!("rank {absent} never joins")
                };
                return Err(Error::Invalid(format!(
                    "rank {first} waits in {expected}, which {who}"
                )));
            }
            if let Some(rank) = (0..parts.len()).find(|&rank| agreement(rank) != Some(expected)) {
                let found = agreement(rank).unwrap_or_default();
                return Err(Error::Invalid(format!(
                    "the ranks disagree: rank 0 is in {expected}, and rank {rank} in {found}"
                )));
            }
            joint::run(&mut self.devices, parts.into_iter().flatten().collect())?;
        }
    }
}
