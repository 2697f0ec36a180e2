//! Takes a device through its queue.

use std::sync::Arc;
use std::time::Instant;

use catlass_base::{Error, Report, Result};

use super::Device;
use super::shared::Shared;
use super::twins::Twin;
use crate::sim::joint::{self, Joint};
use crate::sim::launch::Launch;
use crate::sim::memory::Written;
use crate::sim::queue::{Event, Job, Place};
use crate::sim::timing::{self, Answers, Cache, Halt};
use crate::sim::topology::Rank;

/// For its machine.
impl Device {
    pub(in crate::sim) fn at(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    /// Runs what it can on its own, and hands over its part in what then needs the other devices.
    pub(in crate::sim) fn run_to_joint(&mut self) -> Result<Option<Joint>> {
        Ok(self.run_alone(None)?.map(|(_, joint)| joint))
    }

    pub(in crate::sim) fn account_for_communication(&mut self, report: Report) {
        self.times.elapsed_us += report.time_us;
        self.times.communication_us += report.time_us;
        self.last_report = Some(report.clone());
        self.reports.push(report);
    }

    pub(in crate::sim) fn make_twins(devices: Vec<&mut Self>) {
        let twins = devices.first().map(|first| Twin::group(&first.soc, devices.len()));
        devices
            .into_iter()
            .zip(twins.into_iter().flatten())
            .for_each(|(npu, twin)| npu.twin = Some(twin));
    }

    pub(in crate::sim) fn idle_until(&mut self, time_us: f64) {
        self.times.elapsed_us = time_us;
    }

    pub(in crate::sim) fn drop_queue(&mut self) {
        self.queue.drop_after(None);
        self.reports.clear();
    }
}

impl Device {
    /// Gives the name of the operation that it has stopped at, if that needs the other devices.
    pub(super) fn run_until(&mut self, event: Option<&Event>) -> Result<Option<&'static str>> {
        let Some((place, joint)) = self.run_alone(event)? else { return Ok(None) };
        let name = joint.name;
        self.queue.put_back(place, Job::Joint(joint));
        Ok(Some(name))
    }

    fn run_alone(&mut self, event: Option<&Event>) -> Result<Option<(Place, Joint)>> {
        if self.queue.is_empty() || !self.has_values() {
            return self.drain(event);
        }
        // Waking a worker and waiting for it takes longer than a small launch, so one takes them all.
        let (pool, caller) = (self.threads.clone(), tracing::Span::current());
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let mut drain = || {
            tracing::dispatcher::with_default(&subscriber, || caller.in_scope(|| self.drain(event)))
        };
        if let Some(pool) = pool { pool.install(drain) } else { rayon::scope(|_| drain()) }
    }

    fn drain(&mut self, event: Option<&Event>) -> Result<Option<(Place, Joint)>> {
        while let Some((place, job)) = self.queue.pop(event, self.times) {
            let outcome = match job {
                Job::Launch(launch) => self.run_watched(*launch).map(drop),
                Job::Joint(joint) if joint.agreement.is_some() => return Ok(Some((place, joint))),
                Job::Joint(joint) => joint::run(std::slice::from_mut(self), vec![joint]),
            };
            outcome.inspect_err(|_| {
                self.queue.drop_after(Some(&place));
                self.reports.clear();
            })?;
        }
        Ok(None)
    }

    /// Keeps the launch's report, and gives its time.
    pub(in crate::sim) fn run_watched(&mut self, mut launch: Launch) -> Result<f64> {
        let report = match launch.watcher.take() {
            None => self.run(launch),
            Some(watcher) => {
                let held: Vec<_> = launch.allocations().cloned().collect();
                let outcome = watcher.execute(Box::new(|| self.run(launch)));
                watcher.free(Box::new(|| drop(held)));
                outcome
            }
        };
        Ok(self.reports.push_mut(report?).time_us)
    }

    fn run(&mut self, mut launch: Launch) -> Result<Report> {
        let (started, has_values) = (Instant::now(), self.executor.is_some());
        let mut stand_ins = Vec::new();
        for list in &mut launch.lists {
            stand_ins.extend(list.read(has_values)?);
        }
        let mut allocations = Vec::new();
        for binding in &launch.bindings {
            let fresh = || self.hbm.allocate(binding.bytes as u64, has_values);
            let allocation = binding.allocation.clone().map_or_else(fresh, Ok)?;
            if binding.writable && allocation.has_values && !has_values {
                // Nothing computes what the launch stores there.
                *allocation.written() = Written::new(allocation.bytes);
            }
            allocations.push(allocation);
        }
        let launch = Arc::new(launch);

        let Self { soc, cache, twin, executor, threads, spans, .. } = self;
        let keep_time = |cache: &mut Cache, answers: Answers| {
            timing::simulate(&launch, soc, &allocations, cache, *spans, answers)
        };
        let (mut faults, timed) = match executor {
            None => {
                let simulate = |cache: &mut Cache| keep_time(cache, &|_, _| None);
                let shared = twin.as_ref().and_then(|twin| twin.time(&launch, simulate));
                twin.take_if(|_| shared.is_none());
                (Vec::new(), shared.unwrap_or_else(|| simulate(cache)))
            }
            Some(executor) => {
                let cores = launch.cores(soc);
                let values = Shared::new(|| executor.run(&launch, soc, &allocations));
                let time = || {
                    keep_time(cache, &|core, read| {
                        let outcome = values.wait()?.as_ref().ok()?;
                        let core = cores.binary_search(&core).ok()?;
                        outcome.answers[core].get(read).copied()
                    })
                };
                let both = || rayon::join(time, || values.run()).0;
                let timed = if let Some(pool) = threads { pool.install(both) } else { both() };
                (values.into_result().transpose()?.map_or_else(Vec::new, |it| it.faults), timed)
            }
        };

        let mut report = match timed? {
            Ok(report) => report,
            // With values, the hazard reader has met the same fault.
            Err(_) if !faults.is_empty() => Report::default(),
            Err(Halt::NeedsValues) => return Err(Error::needs_values(&launch.name)),
            Err(Halt::Fault(fault)) => {
                faults.push(*fault);
                Report::default()
            }
        };
        report.kernel.clone_from(&launch.name);
        (report.blocks, report.stand_ins) = (launch.blocks, stand_ins);
        report.hazards = faults.into_iter().map(|fault| fault.into_hazard(&launch)).collect();
        report.host_seconds = started.elapsed().as_secs_f64();
        self.times.elapsed_us += report.time_us;
        self.last_report = Some(report.clone());
        if report.hazards.is_empty() { Ok(report) } else { Err(Error::Hazards(Box::new(report))) }
    }
}
