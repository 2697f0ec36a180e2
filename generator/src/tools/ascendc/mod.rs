//! `simulate`: builds an Ascend C program with the host's compiler, and runs its kernels on the simulator.

mod build;
mod compiler;
mod kit;
mod process;
mod rewrite;
mod sources;
mod via;
mod view;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use catlass_runtime::program::Launched;
use catlass_runtime::{Device, Hazard, PipeUse, Traffic};
use serde::Serialize;

use self::build::Builder;
use self::sources::Given;
pub(crate) use self::via::exported_kernel;
use super::error::ensure;
use super::format::simulated;
use super::profile::Files;
use super::reader::Reader;
use super::{Result, Session, WrittenFile};

/// The options of [`Session::simulate`]. The files show the program's longest launch.
#[derive(Clone, Debug, Default)]
pub struct SimulateOptions {
    /// Folders to search for headers, before the simulator's own.
    pub include: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// For an exported project: a program to run in place of `bench`, such as `python`. It finds the
    /// project's library, built for the simulator, in the variable `CATLASS_KERNELS_LIBRARY`.
    pub with: Option<PathBuf>,
    /// The program's own arguments.
    pub arguments: Vec<String>,
    /// Where to write a self-contained page with the timeline.
    pub html: Option<PathBuf>,
    /// Where to write the timeline for Perfetto.
    pub trace: Option<PathBuf>,
    /// A folder for `OpBasicInfo.csv` and `PipeUtilization.csv`.
    pub csv: Option<PathBuf>,
}

/// The result of [`Session::simulate`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SimulateReport {
    /// Whether the program ended with status 0, and no launch had a hazard.
    pub ok: bool,
    /// The chip.
    pub soc: String,
    /// The program's exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// How the program failed, other than by a hazard.
    pub failure: Option<String>,
    /// What it printed.
    pub stdout: String,
    /// What it printed as errors.
    pub stderr: String,
    /// Its launches, in order.
    pub launches: Vec<KernelLaunch>,
    /// The files that were written.
    pub files: Vec<WrittenFile>,
    /// How long building took on the host, or finding the build in the cache.
    pub build_seconds: f64,
    /// "simulated", and why times on this chip may be less accurate.
    #[serde(skip)]
    pub time_label: String,
}

/// One launch of a program.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelLaunch {
    /// The kernel's name.
    pub kernel: String,
    /// The cube cores that it ran on.
    pub cube_cores: usize,
    /// The vector cores that it ran on.
    pub vector_cores: usize,
    /// Its simulated time. L2 holds what the launches before it have left.
    pub time_us: f64,
    /// The costs that the time leans on, although no measurement covers them.
    pub unmeasured: Vec<catlass_runtime::Cost>,
    /// What limits it, as in a recipe's profile.
    pub bound: &'static str,
    /// The share of the time for which each pipe is busy.
    pub pipes: PipeUse,
    /// The share of the bytes read that L2 already held.
    pub l2_hit: f64,
    /// The bytes moved.
    pub bytes: Traffic,
    /// The number of instructions on all cores.
    pub instructions: u64,
    /// How long the launch took on the host.
    pub host_seconds: f64,
    /// Its hazards.
    pub hazards: Vec<Hazard>,
}

impl KernelLaunch {
    fn of(Launched { report, .. }: &Launched) -> Self {
        let vector_cores = report.cores.iter().filter(|core| core.lane.is_some()).count();
        Self {
            kernel: report.kernel.clone(),
            cube_cores: report.cores.len() - vector_cores,
            vector_cores,
            time_us: report.time_us,
            unmeasured: report.unmeasured.clone(),
            bound: report.bound(),
            pipes: report.pipes,
            l2_hit: report.l2_hit,
            bytes: report.traffic,
            instructions: report.instructions,
            host_seconds: report.host_seconds,
            hazards: report.hazards.clone(),
        }
    }
}

impl Session {
    /// Builds a whole Ascend C program from its source files, or from folders of them, and runs it.
    /// The folder of an exported project gives its `bench`.
    ///
    /// The program runs natively, with the caller's rights. Only its kernels' instructions are simulated.
    pub fn simulate(
        &self,
        paths: &[impl AsRef<Path>],
        options: &SimulateOptions,
    ) -> Result<SimulateReport> {
        let Given { soc, sources } = Given::read(paths, self.chip(), options)?;
        ensure!(
            !soc.is_coupled(),
            "Ascend C runs on chips with separate cube and vector cores, and {} has none",
            soc.name()
        );
        let files = Files::new(&options.html, &options.trace, &options.csv)?;
        let started = Instant::now();
        let built = Builder::new(&soc)?.build(&sources)?;
        let build_seconds = started.elapsed().as_secs_f64();
        let mut reader = Reader::new(self)?;
        reader.files_read.extend(built.files_read);
        reader.check_outputs(files.paths())?;

        let mut npu = Device::with_soc(soc.clone());
        files.most_spans().into_iter().for_each(|spans| npu.record_timelines(spans));
        let mut command = Command::new(options.with.as_ref().unwrap_or(&built.program));
        if sources.is_library {
            command.env("CATLASS_KERNELS_LIBRARY", &built.program);
        }
        let ending = process::run(command.args(&options.arguments), &mut npu)?;
        let launches = Vec::from_iter(ending.launches.iter().map(KernelLaunch::of));
        // Of equals, the first.
        let ended = ending.launches.iter().rev().filter(|launched| launched.report.time_us > 0.0);
        let longest = ended.max_by(|a, b| a.report.time_us.total_cmp(&b.report.time_us));
        let has_hazards = launches.iter().any(|launch| !launch.hazards.is_empty());
        let failure = ending.complaint.or_else(|| {
            (!ending.status.success() && !has_hazards)
                .then(|| format!("the program ends with {}", ending.status))
        });
        if longest.is_none() && files.paths().next().is_some() {
            self.warn("no launch ran to its end, so there is no profile to write");
        }
        let write = |launched: &Launched| {
            files.write(&view::of(launched, &soc), |_| {
                Ok(launched.report.timeline.clone().unwrap_or_default())
            })
        };
        Ok(SimulateReport {
            ok: failure.is_none() && !has_hazards,
            soc: soc.name().to_owned(),
            status: ending.status.code(),
            failure,
            stdout: ending.stdout,
            stderr: ending.stderr,
            launches,
            files: longest.map_or(Ok(Vec::new()), write)?,
            build_seconds,
            time_label: simulated(&soc),
        })
    }
}
