//! The time of a long launch, from shorter ones whose waves have reached a steady state.

use catlass_runtime::boost_comm::Call;
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{CoreUse, Device, PipeUse, Report, Tensor, TensorDesc};

use super::periods::Periods;
use super::{Conditions, Workload};
use crate::check::Plan;
use crate::tools::candidates::Candidates;
use crate::tools::error::Result;

/// A launch with fewer takes a few hundredths of a second anyway.
const LEAST_SLICES: usize = 16_000;

/// The shorter launches may together have this share of the whole one.
const MOST_SHARE: f64 = 0.6;

/// How much the time may depend on which of two steps is taken for all that follow.
const TOLERANCE: f64 = 0.002;

/// The launches that a kernel's time comes from.
pub(crate) struct Timing {
    /// The launch that counts, and before it any that warms the cache.
    pub reports: Vec<Report>,
    pub is_extrapolated: bool,
    /// The instructions that were simulated for it.
    pub cost: u64,
}

impl Timing {
    pub fn report(mut self) -> Report {
        self.reports.pop().unwrap_or_default()
    }
}

impl Conditions {
    /// Simulates every wave.
    pub(crate) fn in_full(self, gemm: &Gemm, workload: &Workload) -> Result<Timing> {
        let reports = self.launches(&mut self.device(&workload.recipe.soc)?, gemm, workload)?;
        Ok(Timing { cost: cost(&reports), reports, is_extrapolated: false })
    }

    /// Simulates no more waves than it takes to know the others. `gemm` is the plan's kernel.
    pub(crate) fn abridged(
        self,
        (plan, gemm): (&Plan, &Gemm),
        candidates: &Candidates,
        workload: &Workload,
    ) -> Result<Timing> {
        let mut spent = 0;
        let mut npu = self.device(&workload.recipe.soc)?;
        let periods = Periods::of(plan, workload, npu.cores())
            .filter(|_| candidates.templates.own(plan).is_empty());
        if let Some(periods) = periods.filter(|periods| periods.slices() >= LEAST_SLICES) {
            let call = workload.allocate(&mut npu)?;
            // The call is only queued, which refuses what is too large.
            gemm.call(&mut npu, &call)?;
            // Whatever stops a shorter launch is left for the whole one to report.
            if let Ok(Some(reports)) = self.extrapolate(&periods, candidates, workload, &mut spent)
            {
                return Ok(Timing { reports, is_extrapolated: true, cost: spent });
            }
        }
        let timing = self.in_full(gemm, workload)?;
        Ok(Timing { cost: spent + timing.cost, ..timing })
    }

    /// Lengthens the problem in equal steps, until two in a row add the same time.
    fn extrapolate(
        self,
        periods: &Periods,
        candidates: &Candidates,
        whole: &Workload,
        spent: &mut u64,
    ) -> Result<Option<Vec<Report>>> {
        if periods.count < 4 {
            return Ok(None);
        }
        // Waves change once L2 is full and has to write back, so the middle launch must get there.
        let [one, two] = [periods.bytes(1)?, periods.bytes(2)?];
        let full = 1 + whole.recipe.soc.l2_bytes().saturating_sub(one).div_ceil((two - one).max(1))
            as usize;
        let step = (full / 4).max(1);
        let first = Some(full - step).filter(|&first| periods.share(first) > 0.0).unwrap_or(1);
        let lengths = (first..).step_by(step);
        let shares = lengths.clone().scan(0.0, |sum, length| {
            *sum += periods.share(length);
            (*sum <= MOST_SHARE).then_some(())
        });
        let affordable = shares.count();
        if affordable < 3 {
            return Ok(None);
        }

        let (gemm, mut known) = (candidates.kernel(&periods.plan)?, Vec::new());
        for length in lengths.take(affordable) {
            let mut npu = self.device(&whole.recipe.soc)?;
            let call = part_of(whole.allocate(&mut npu)?, &periods.shortened(length)?, &mut npu)?;
            let reports = self.repeat(&mut npu, |npu| Ok(gemm.call(npu, &call).map(drop)?))?;
            *spent += cost(&reports);
            known.push(reports);
            let [.., short, middle, long] = &known[..] else { continue };
            let steps = (periods.count - length) as f64 / step as f64;
            let launches = short.iter().zip(middle).zip(long).map(|((short, middle), long)| {
                let whole = beyond([short, long], steps / 2.0)?;
                let doubt = (long.time_us - 2.0 * middle.time_us + short.time_us).abs() * steps;
                (doubt <= TOLERANCE * whole.time_us).then_some(whole)
            });
            if let Some(reports) = launches.collect() {
                return Ok(Some(reports));
            }
        }
        Ok(None)
    }
}

fn cost(reports: &[Report]) -> u64 {
    reports.iter().map(|report| report.instructions).sum()
}

/// The call of a shorter problem on the first parts of these tensors, which keep their pitches.
fn part_of(mut call: Call, shorter: &Workload, npu: &mut Device) -> Result<Call> {
    let narrow = |tensor: &mut Tensor, desc: &TensorDesc| {
        for (axis, &extent) in desc.shape().iter().enumerate() {
            *tensor = tensor.narrow(axis, 0..extent)?;
        }
        Ok::<_, catlass_runtime::Error>(())
    };
    let named = call.named_inputs.iter_mut().map(|(_, tensor)| tensor);
    let tensors = call.inputs[..2].iter_mut().chain(named).chain(&mut call.output);
    let descs = shorter.tensors().map(|(_, desc)| desc).chain([&shorter.request.output]);
    tensors.zip(descs).try_for_each(|(tensor, desc)| narrow(tensor, desc))?;
    if let [_, _, list] = &mut call.inputs[..] {
        *list = shorter.upload_groups(npu)?;
    }
    Ok(call)
}

/// The report that lies this many times as far beyond the second as that lies beyond the first.
fn beyond([short, long]: [&Report; 2], times: f64) -> Option<Report> {
    (short.cores.len() == long.cores.len() && short.launch_us == long.launch_us).then_some(())?;
    let grown = |[short, long]: [f64; 2]| (long + (long - short) * times).max(0.0);
    let amount = |of: &dyn Fn(&Report) -> f64| grown([short, long].map(of));
    let count = |of: &dyn Fn(&Report) -> u64| amount(&|report| of(report) as f64).round() as u64;

    let mut whole = long.clone();
    whole.time_us = amount(&|report| report.time_us);
    whole.instructions = count(&|report| report.instructions);
    whole.host_seconds += short.host_seconds;
    let traffic = &mut whole.traffic;
    traffic.read = count(&|report| report.traffic.read);
    traffic.written = count(&|report| report.traffic.written);
    traffic.from_hbm = count(&|report| report.traffic.from_hbm);
    traffic.to_hbm = count(&|report| report.traffic.to_hbm);
    whole.l2_hit =
        amount(&|report| report.l2_hit * report.traffic.read as f64) / traffic.read.max(1) as f64;

    let time_us = whole.time_us;
    let share = |of: &dyn Fn(&Report) -> f64| {
        (amount(&|report| of(report) * report.time_us) / time_us).min(1.0)
    };
    whole.l2_busy = share(&|report| report.l2_busy);
    whole.hbm_busy = share(&|report| report.hbm_busy);
    whole.pipes = PipeUse::from_fn(|pipe| share(&|report| report.pipes.of(pipe)));
    for (index, core) in whole.cores.iter_mut().enumerate() {
        let amount = |of: &dyn Fn(&CoreUse) -> f64| amount(&|report| of(&report.cores[index]));
        core.time_us = amount(&|core| core.time_us).min(time_us - long.launch_us);
        core.waiting_us = amount(&|core| core.waiting_us);
        core.busy_us = PipeUse::from_fn(|pipe| amount(&|core| core.busy_us.of(pipe)));
        core.bytes_read = amount(&|core| core.bytes_read as f64) as u64;
        core.bytes_written = amount(&|core| core.bytes_written as f64) as u64;
    }
    Some(whole)
}
