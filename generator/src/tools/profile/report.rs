//! What the profiler reports.

use std::path::PathBuf;

use catlass_runtime::{Cost, PipeUse, Traffic};
use serde::{Serialize, Serializer};

use super::{Cache, NO_RACES, Profile, Suggestion, gb_s, shares};
use crate::tools::ProblemSummary;
use crate::tools::summary::lossy_path;

/// The result of [`Session::profile`](crate::tools::Session::profile).
///
/// It serialises as its one shape's profile, unless there are several shapes or a table of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileReport {
    /// The profile at each shape. There is at least one.
    pub shapes: Vec<ShapeProfile>,
    /// The files that were written.
    pub files: Vec<WrittenFile>,
    pub(crate) is_table: bool,
}

impl Serialize for ProfileReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Form<'a> {
            Table {
                ok: bool,
                shapes: &'a [ShapeProfile],
                files: &'a [WrittenFile],
            },
            Single {
                #[serde(flatten)]
                only: &'a ShapeProfile,
                files: &'a [WrittenFile],
            },
        }
        let Self { shapes, files, is_table } = self;
        match is_table {
            true => Form::Table { ok: true, shapes, files }.serialize(serializer),
            false => Form::Single { only: &shapes[0], files }.serialize(serializer),
        }
    }
}

/// A page, trace or table that the profiler wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WrittenFile {
    /// The file.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// What the file leaves out of a long launch.
    pub cut: Option<String>,
}

/// A kernel's simulated time at one shape, and where that time goes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShapeProfile {
    /// What was timed.
    #[serde(flatten)]
    pub problem: ProblemSummary,
    ok: bool,
    /// What L2 held when the launch started.
    pub cache: Cache,
    /// The number of blocks launched.
    pub blocks: usize,
    /// The time with that cache.
    pub time_us: f64,
    /// The time with an empty L2.
    pub cold_us: f64,
    /// The time after an identical launch. With a cold cache, it is only simulated if the tensors fit in L2.
    pub warm_us: Option<f64>,
    /// Whether the figures come from shorter launches, whose waves had reached a steady state.
    pub extrapolated: bool,
    /// The part of the time that starting the cores takes.
    pub launch_us: f64,
    /// The costs that the time leans on, although no measurement covers them.
    pub unmeasured: Vec<Cost>,
    /// The least time that any kernel needs, by the roofline.
    pub floor_us: f64,
    /// The rate of the multiplication.
    pub tflops: f64,
    /// That rate as a share of the peak of the cores in use.
    pub peak_fraction: f64,
    /// What limits the kernel: a pipe, `l2`, `hbm`, `vector_cores`, `signals`, `latency` or `launch`.
    pub bound: &'static str,
    /// The share of the time for which each pipe is busy.
    pub pipes: PipeUse,
    /// The share of the time for which L2 is busy.
    pub l2_busy: f64,
    /// The share of the time for which HBM is busy.
    pub hbm_busy: f64,
    /// The share of the bytes read that L2 already held.
    pub l2_hit: f64,
    /// The bytes moved.
    pub bytes: Traffic,
    /// The rates at which they move.
    pub gb_s: Bandwidth,
    /// The mean block's time over the slowest block's.
    pub balance: f64,
    /// How long each block works, including blocks that the kernel leaves idle.
    pub block_us: Vec<f64>,
    /// Changes that make the kernel faster, the best first.
    pub advice: Vec<Suggestion>,
    /// The number of changes that were simulated.
    pub changes_tried: usize,
    /// The bytes that the kernel writes to its workspace.
    pub workspace_bytes_written: u64,
    /// What converting a narrow operand costs, if the kernel does that.
    pub widening: Option<String>,
    races_checked: bool,
    races: &'static str,
    /// The number of instructions on all cores.
    pub instructions: u64,
    /// How long the simulation took on the host.
    pub host_seconds: f64,
    /// The main figures in words, each with its heading.
    #[serde(skip)]
    pub summary: Vec<(&'static str, String)>,
    /// Each pipe's and memory's busy share, and the share of L2 hits, by name.
    #[serde(skip)]
    pub shares: Vec<(&'static str, f64)>,
    /// The advice in words. Only the first line has a heading.
    #[serde(skip)]
    pub advice_text: Vec<(&'static str, String)>,
}

/// Mean rates over a launch, in GB/s.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Bandwidth {
    /// Between the cores and L2.
    pub l2: f64,
    /// Between L2 and HBM.
    pub hbm: f64,
}

impl Profile<'_> {
    pub(super) fn to_report(&self) -> ShapeProfile {
        let (report, [l2, hbm]) = (&self.report, gb_s(&self.report));
        ShapeProfile {
            problem: self.workload.summary(),
            ok: true,
            cache: self.conditions.cache,
            blocks: report.blocks,
            time_us: report.time_us,
            extrapolated: self.is_extrapolated,
            cold_us: self.cold_us,
            warm_us: self.warm_us,
            launch_us: report.launch_us,
            unmeasured: report.unmeasured.clone(),
            floor_us: self.floor_us(),
            tflops: self.tflops(),
            peak_fraction: self.peak_fraction(),
            bound: report.bound(),
            pipes: report.pipes,
            l2_busy: report.l2_busy,
            hbm_busy: report.hbm_busy,
            l2_hit: report.l2_hit,
            bytes: report.traffic,
            gb_s: Bandwidth { l2, hbm },
            balance: self.balance(),
            block_us: self.block_times(),
            advice: self.advice.better.clone(),
            changes_tried: self.advice.tried,
            workspace_bytes_written: self.workspace_bytes_written(),
            widening: self.describe_widening(),
            races_checked: false,
            races: NO_RACES,
            instructions: report.instructions,
            host_seconds: report.host_seconds,
            summary: self.summary(),
            advice_text: self.advice_rows().collect(),
            shares: shares(report).collect(),
        }
    }
}
