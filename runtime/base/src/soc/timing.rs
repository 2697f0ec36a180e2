//! The timing model's physical parameters. `socs/Ascend910B2.yaml` explains each.

use serde::Deserialize;

use super::file::within;
use crate::space::{LINE_BYTES, SECTOR_BYTES};

const DELAY: [f64; 2] = [0.0, 1e6];
const SHARE: [f64; 2] = [0.01, 1.0];
pub(super) const RATE: [f64; 2] = [0.01, 1e6];

/// Declares the parameters, each with the range that a SoC file must keep it in.
macro_rules! timing {
    ($($name:ident: $range:expr,)*) => {
        #[derive(Clone, Debug, PartialEq, Deserialize)]
        #[doc(hidden)]
        #[non_exhaustive]
        pub struct Timing { $(pub $name: f64,)* }

        impl Timing {
            /// Each parameter's name, value and range.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, f64, [f64; 2])> {
                [$((stringify!($name), self.$name, $range)),*].into_iter()
            }

            pub(super) fn set(&mut self, name: &str, value: f64) {
                match name {
                    $(stringify!($name) => self.$name = value,)*
                    _ => {}
                }
            }
        }
    };
}

timing! {
    vector_launch_us: DELAY,
    cube_launch_us: DELAY,
    mixed_launch_us: DELAY,
    core_launch_us: DELAY,
    signal_us: DELAY,
    issue_cycles: DELAY,
    hbm_gb_s: RATE,
    hbm_efficiency: SHARE,
    strided_row_bytes: DELAY,
    l2_gb_s: RATE,
    l2_efficiency: SHARE,
    l2_usable: SHARE,
    same_line_cycles: DELAY,
    memory_latency_cycles: DELAY,
    load_bytes_per_cycle: RATE,
    store_bytes_per_cycle: RATE,
    fixpipe_bytes_per_cycle: RATE,
    copy_cycles: DELAY,
    row_cycles: DELAY,
    line_miss_cycles: DELAY,
    split_row_cycles: DELAY,
    aliased_row_cycles: DELAY,
    misaligned_load_cycles: DELAY,
    misaligned_store_cycles: DELAY,
    l0a_bytes_per_cycle: RATE,
    l0b_bytes_per_cycle: RATE,
    bias_bytes_per_cycle: RATE,
    l0c_bytes_per_cycle: RATE,
    mte1_overhead_cycles: DELAY,
    mmad_overhead_cycles: DELAY,
    mmad_latency_cycles: DELAY,
    vector_bytes_per_cycle: RATE,
    vector_slow_lanes: RATE,
    vector_slowdown: [1.0, 100.0],
}

impl Timing {
    /// How long a launch takes to start this many cube cores and vector cores.
    #[inline]
    pub fn launch_us(&self, cubes: usize, vectors: usize) -> f64 {
        let first = match (cubes, vectors) {
            (0, _) => self.vector_launch_us,
            (_, 0) => self.cube_launch_us,
            _ => self.mixed_launch_us,
        };
        first + (cubes + vectors).saturating_sub(1) as f64 * self.core_launch_us
    }

    /// What each row of a read loses when rows this many bytes apart compete for one bank of L2's tags.
    #[inline]
    pub fn aliasing_cycles(&self, pitch: usize) -> f64 {
        const PERIOD: usize = 16 << 10;
        if pitch > PERIOD && pitch.is_multiple_of(PERIOD) { self.aliased_row_cycles } else { 0.0 }
    }

    /// The mean extra cycles to read a row of `run` bytes, when rows start at multiples of it and of `pitch`.
    #[inline]
    pub fn row_penalty(&self, run: usize, pitch: usize) -> f64 {
        let step = 1 << (run | pitch | LINE_BYTES).trailing_zeros();
        let share = |places: usize| (places * step) as f64 / LINE_BYTES as f64;
        let split = share(run.min(LINE_BYTES).div_ceil(step).saturating_sub(1));
        let misaligned = 1.0 - (step as f64 / SECTOR_BYTES as f64).min(1.0);
        self.aliasing_cycles(pitch)
            + split * self.split_row_cycles
            + misaligned * run.div_ceil(LINE_BYTES) as f64 * self.misaligned_load_cycles
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        self.iter()
            .try_for_each(|(name, value, range)| within(&format!("timing.{name}"), value, range))
    }
}
