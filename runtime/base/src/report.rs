//! What one launch did.

use std::sync::Arc;

use serde::Serialize;

use super::hazard::Hazard;
use super::space::Pipe;
use super::timeline::Timeline;

/// The outcome of a launch. Every time but `host_seconds` is simulated.
///
/// An operator with transfers has one more, of no blocks, for the time that its launches do not cover.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The launch's name.
    pub kernel: String,
    /// The number of blocks: cube cores, each with its vector cores.
    pub blocks: usize,
    /// The simulated time from the launch to the end of its last instruction. Zero if a fault
    /// stopped the launch.
    pub time_us: f64,
    /// The part of that time that passes before the first instruction.
    pub launch_us: f64,
    /// The share of that time for which each pipe was busy, from 0 to 1, as a mean over the cores
    /// that have the pipe. `mte2` is that of the cube cores or of the vector cores, whichever is busier.
    pub pipes: PipeUse,
    /// What each core did, block by block.
    pub cores: Vec<CoreUse>,
    /// The bytes that passed through global memory.
    pub traffic: Traffic,
    /// The share of the bytes read from global memory that came from L2.
    pub l2_hit: f64,
    /// The share of the time for which L2 was busy.
    pub l2_busy: f64,
    /// The share of the time for which HBM was busy.
    pub hbm_busy: f64,
    /// The costs that the time leans on, although [no measurement covers them](crate::Soc::unmeasured).
    pub unmeasured: Vec<crate::Cost>,
    /// The instructions that all cores ran.
    pub instructions: u64,
    /// How long the simulation took on the host.
    pub host_seconds: f64,
    /// The index tensors whose values were not known without computing them, and were made up.
    pub stand_ins: Vec<String>,
    /// The hazards found. A timing-only device only finds hazards that stop a launch.
    pub hazards: Vec<Hazard>,
    /// Each pipe's instructions over time, if `Device::record_timelines` is on.
    #[serde(skip)]
    pub timeline: Option<Arc<Timeline>>,
}

/// What one core did.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CoreUse {
    /// The core's block.
    pub block: usize,
    /// The core's index among its block's vector cores, or `None` for the cube core.
    pub lane: Option<usize>,
    /// The time from the core's first instruction to the end of its last.
    pub time_us: f64,
    /// The part of `time_us` for which all of the core's pipes were idle, waiting for other cores.
    pub waiting_us: f64,
    /// How long each of the core's pipes was busy.
    pub busy_us: PipeUse,
    /// The bytes that the core read from global memory.
    pub bytes_read: u64,
    /// The bytes that the core wrote to global memory.
    pub bytes_written: u64,
}

/// Bytes that passed between the cores and L2, and between L2 and HBM.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Traffic {
    /// What the cores read.
    pub read: u64,
    /// What the cores wrote.
    pub written: u64,
    /// What their reads brought from HBM, in whole lines.
    pub from_hbm: u64,
    /// What went to HBM to make room. Writes that are still in L2 at the end do not count.
    pub to_hbm: u64,
    /// What the device has sent to others.
    #[serde(skip)]
    pub sent: u64,
}

/// A number for each pipe: a share of the time, or a time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PipeUse {
    /// Matrix multiplication.
    pub cube: f64,
    /// Vector arithmetic.
    pub vector: f64,
    /// Copies from L1 to L0.
    pub mte1: f64,
    /// Reads of global memory.
    pub mte2: f64,
    /// Writes from UB.
    pub mte3: f64,
    /// Writes from L0C.
    pub fixpipe: f64,
}

impl PipeUse {
    #[doc(hidden)]
    pub fn from_fn(of: impl Fn(Pipe) -> f64) -> Self {
        let [mte2, mte1, cube, fixpipe, vector, mte3] = Pipe::IN_FLOW.map(of);
        Self { cube, vector, mte1, mte2, mte3, fixpipe }
    }

    /// The figure of one pipe. The scalar unit has none.
    #[doc(hidden)]
    pub fn of(&self, pipe: Pipe) -> f64 {
        match pipe {
            Pipe::Cube => self.cube,
            Pipe::Vector => self.vector,
            Pipe::Mte1 => self.mte1,
            Pipe::Mte2 => self.mte2,
            Pipe::Mte3 => self.mte3,
            Pipe::Fixpipe => self.fixpipe,
            Pipe::Scalar => 0.0,
        }
    }

    /// Each pipe's name and number.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        let Self { cube, vector, mte1, mte2, mte3, fixpipe } = *self;
        let names = ["cube", "vector", "mte1", "mte2", "mte3", "fixpipe"];
        names.into_iter().zip([cube, vector, mte1, mte2, mte3, fixpipe])
    }
}

impl Report {
    pub(crate) fn describe_hazards(&self) -> String {
        let hazards: String = self.hazards.iter().map(|hazard| format!("\n{hazard}")).collect();
        format!(
            "{} has {}:{hazards}",
            self.kernel,
            crate::text::count(self.hazards.len(), "hazard")
        )
    }
}
