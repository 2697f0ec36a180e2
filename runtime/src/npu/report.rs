//! What one launch did.

use serde::Serialize;

use super::hazard::Hazard;

/// The outcome of a launch. Every time but `host_seconds` is simulated.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The launch's name.
    pub kernel: String,
    /// The number of blocks: cube cores, each with its vector cores.
    pub blocks: usize,
    /// From the launch to the end of its last instruction. Zero if a fault stopped it.
    pub time_us: f64,
    /// The part of that time that passes before the first instruction.
    pub launch_us: f64,
    /// The share of that time for which each pipe was busy.
    pub pipes: PipeUse,
    /// The share of the bytes read from global memory that came from L2.
    pub l2_hit: f64,
    /// The share of that time for which HBM was busy.
    pub hbm_busy: f64,
    /// The instructions that all cores ran.
    pub instructions: u64,
    /// How long the simulation took on the host.
    pub host_seconds: f64,
    /// The index tensors whose values were not known without computing them, and were made up.
    pub stand_ins: Vec<String>,
    /// The faults found. Without values, only those that stop a launch are looked for.
    pub hazards: Vec<Hazard>,
}

/// How busy each pipe was, from 0 to 1, as a mean over the launch's cores that have the pipe.
/// `mte2` is that of the cube cores or of the vector cores, whichever is busier.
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
    /// Each pipe's name and share.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        let Self { cube, vector, mte1, mte2, mte3, fixpipe } = *self;
        let names = ["cube", "vector", "mte1", "mte2", "mte3", "fixpipe"];
        names.into_iter().zip([cube, vector, mte1, mte2, mte3, fixpipe])
    }
}

impl Report {
    /// What takes the largest share of the time: a pipe's name, `hbm` or `launch`.
    pub fn bound(&self) -> &'static str {
        let launch = if self.time_us > 0.0 { self.launch_us / self.time_us } else { 1.0 };
        // MTE2 is also busy while it waits for HBM, so a nearly full HBM is the true cause.
        let hbm = if self.hbm_busy >= 0.9 * self.pipes.mte2 { self.pipes.mte2 } else { 0.0 };
        let shares = self.pipes.iter().chain([("hbm", hbm.max(self.hbm_busy)), ("launch", launch)]);
        shares.max_by(|a, b| a.1.total_cmp(&b.1)).map_or("launch", |(name, _)| name)
    }

    pub(crate) fn describe_hazards(&self) -> String {
        let hazards: String = self.hazards.iter().map(|hazard| format!("\n{hazard}")).collect();
        format!(
            "{} has {}:{hazards}",
            self.kernel,
            crate::text::count(self.hazards.len(), "hazard")
        )
    }
}
