//! `profile`: one kernel's time at one shape, what bounds it, and the files that show it.

mod advice;
mod bound;
mod changes;
mod command;
mod files;
mod page;
mod report;
mod trace;
mod vendor;
mod widening;

use std::sync::Arc;

use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{Report, Soc, Timeline, text};

use self::advice::Advice;
pub use self::advice::{Effort, Suggestion};
pub(crate) use self::bound::describe_pipe;
pub use self::command::ProfileOptions;
pub(crate) use self::files::{Files, Occupant, View};
pub use self::report::{Bandwidth, ProfileReport, ShapeProfile, WrittenFile};
use super::simulate::{Cache, Conditions, Roofline, Timing, Workload};
use crate::check::{Buffer, Plan};
use crate::tools::candidates::Candidates;
use crate::tools::error::Result;
use crate::tools::format::{leaning, micros, simulated};
use crate::tools::resolved::{flow, resolved};

/// A profile runs no values, so it misses every hazard that does not stop the launch.
pub(crate) const NO_RACES: &str = "not looked for; `catlass-gen run` looks for races at one shape, and `catlass-gen test` at many";

struct Profile<'a> {
    pub plan: &'a Plan,
    gemm: &'a Gemm,
    pub workload: Workload<'a>,
    pub conditions: Conditions,
    /// The report of the cold or the warm launch, whichever `conditions` ask for.
    pub report: Report,
    pub cold_us: f64,
    pub warm_us: Option<f64>,
    is_extrapolated: bool,
    /// The instructions that were simulated for `report`.
    cost: u64,
    roofline: Roofline,
    pub advice: Advice,
}

impl<'a> Profile<'a> {
    /// With `candidates`, a long launch may be timed from shorter ones.
    pub fn measure(
        plan: &'a Plan,
        gemm: &'a Gemm,
        workload: Workload<'a>,
        conditions: Conditions,
        candidates: Option<&Candidates>,
    ) -> Result<Self> {
        let factor = plan.config.dataflow().factors[0];
        let mut launched = Conditions { cache: Cache::Warm, ..conditions };
        // Tensors that outgrow L2 make a long launch, which gains little from a warm cache.
        if Roofline::of(&workload, factor, launched).hbm_bytes > 0.0 {
            launched = conditions;
        }
        let Timing { mut reports, is_extrapolated, cost } = match candidates {
            Some(candidates) => launched.abridged((plan, gemm), candidates, &workload)?,
            None => launched.in_full(gemm, &workload)?,
        };
        Ok(Self {
            is_extrapolated,
            cost: cost / reports.len() as u64 * (1 + conditions.cache as u64),
            cold_us: reports[0].time_us,
            warm_us: reports.get(1).map(|warm| warm.time_us),
            report: reports.swap_remove(conditions.cache as usize),
            roofline: Roofline::of(&workload, factor, conditions),
            advice: Advice::default(),
            plan,
            gemm,
            workload,
            conditions,
        })
    }

    /// The same launch again, with up to `spans` of its instructions kept.
    pub fn timeline(&self, spans: usize) -> Result<Arc<Timeline>> {
        let mut npu = self.conditions.device(self.soc())?;
        npu.record_timelines(spans);
        let report = self.conditions.launches(&mut npu, self.gemm, &self.workload)?.pop();
        Ok(report.and_then(|report| report.timeline).unwrap_or_default())
    }

    fn view(&self) -> View<'_> {
        let occupant = |buffer: &Buffer| {
            let ([rows, cols], stages) = (buffer.padded(), buffer.stages);
            let size = text::size((buffer.bytes() / stages) as u64);
            let detail = format!("{stages} × {rows} × {cols} {} ({size} each)", buffer.dtype);
            Occupant {
                space: buffer.space,
                holds: buffer.holds.clone(),
                detail,
                stages,
                bytes: buffer.bytes(),
            }
        };
        let keys = resolved(&self.plan.config).into_iter();
        View {
            name: &self.workload.recipe.name,
            title: self.workload.summary().title(),
            soc: self.soc(),
            report: &self.report,
            summary: self.summary(),
            advice: self.advice_rows().collect(),
            cube: Some([self.workload.flops(), self.roofline.peak_tflops]),
            buffers: self.plan.buffers.iter().map(occupant).collect(),
            recipe: Some(keys.map(|(key, value)| format!("{key}: {}\n", flow(&value))).collect()),
        }
    }

    fn soc(&self) -> &Soc {
        &self.workload.recipe.soc
    }

    /// The cube cores that the kernel may use.
    fn cores(&self) -> usize {
        self.conditions.cores.unwrap_or(self.soc().cube_cores())
    }

    pub fn floor_us(&self) -> f64 {
        self.roofline.floor_us(self.soc().hbm_gb_s())
    }

    pub fn peak_fraction(&self) -> f64 {
        rate(&self.report, self.roofline.compute_us)
    }

    fn tflops(&self) -> f64 {
        rate(&self.report, self.workload.flops()) / 1e6
    }

    /// How long each block works. A block that the kernel leaves idle has zero.
    fn block_times(&self) -> Vec<f64> {
        let mut times = vec![0.0_f64; self.cores()];
        for core in &self.report.cores {
            times[core.block] = times[core.block].max(core.time_us);
        }
        times
    }

    /// The mean block's time over the slowest one's.
    fn balance(&self) -> f64 {
        let times = self.block_times();
        let slowest = times.iter().copied().fold(0.0, f64::max);
        if slowest > 0.0 { times.iter().sum::<f64>() / (slowest * times.len() as f64) } else { 1.0 }
    }

    fn summary(&self) -> Vec<(&'static str, String)> {
        let Self { report, conditions, .. } = self;
        let other = match conditions.cache {
            Cache::Cold => {
                self.warm_us.map_or_else(String::new, |us| format!(" ({} warm)", micros(us)))
            }
            Cache::Warm => format!(" ({} cold)", micros(self.cold_us)),
        };
        let time = format!(
            "{} µs {}{other}, of which launch {:.1}; {}",
            micros(report.time_us),
            conditions.cache.name(),
            report.launch_us,
            simulated(self.soc()),
        );
        let [l2, hbm] = traffic_rows(report);
        let cores = format!(
            "{} of {} at work; balance {:.0} %",
            self.cores_at_work(),
            self.cores(),
            self.balance() * 100.0
        );
        let rows = [
            ("time", time),
            ("floor", format!("{} µs, by the roofline", micros(self.floor_us()))),
            (
                "rate",
                format!(
                    "{:.1} TFLOPS, {:.0} % of peak",
                    self.tflops(),
                    self.peak_fraction() * 100.0
                ),
            ),
            ("bound", self.describe_bound()),
            ("cores", cores),
            l2,
            hbm,
            ("races", NO_RACES.to_owned()),
        ];
        let unmeasured =
            leaning(&report.unmeasured).map(|words| ("unmeasured", format!("the time {words}")));
        rows.into_iter().chain(unmeasured).collect()
    }
}

/// Between the cores and L2, and between L2 and HBM.
fn bytes_moved(Report { traffic, .. }: &Report) -> [u64; 2] {
    [traffic.read + traffic.written, traffic.from_hbm + traffic.to_hbm]
}

fn gb_s(report: &Report) -> [f64; 2] {
    bytes_moved(report).map(|bytes| rate(report, bytes as f64) / 1e3)
}

/// Per microsecond of the launch.
fn rate(report: &Report, amount: f64) -> f64 {
    if report.time_us > 0.0 { amount / report.time_us } else { 0.0 }
}

pub(crate) fn traffic_rows(report: &Report) -> [(&'static str, String); 2] {
    let (traffic, [l2_gb_s, hbm_gb_s]) = (report.traffic, gb_s(report));
    let moved = |read, written, gb_s: f64| {
        format!("{} read, {} written: {gb_s:.0} GB/s", rough_size(read), rough_size(written))
    };
    [
        ("through L2", moved(traffic.read, traffic.written, l2_gb_s)),
        ("through HBM", moved(traffic.from_hbm, traffic.to_hbm, hbm_gb_s)),
    ]
}

fn shares(report: &Report) -> impl Iterator<Item = (&'static str, f64)> {
    let Report { pipes, l2_busy, hbm_busy, l2_hit, .. } = *report;
    pipes.iter().chain([("l2", l2_busy), ("hbm", hbm_busy), ("l2 hits", l2_hit)])
}

/// A size rounded to a KiB, or from 1 MiB on to a quarter of a MiB.
fn rough_size(bytes: u64) -> String {
    let unit = if bytes < 1 << 20 { 1 << 10 } else { 1 << 18 };
    text::size(if bytes < unit { bytes } else { (bytes + unit / 2) / unit * unit })
}

/// A core as the vendor's tools name it within its block.
fn vendor_name(lane: Option<usize>, [cube, vector]: [&str; 2]) -> String {
    lane.map_or(format!("{cube}0"), |lane| format!("{vector}{lane}"))
}
