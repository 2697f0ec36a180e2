//! The timing model's physical parameters. `socs/Ascend910B2.yaml` explains each.

use serde::Deserialize;

use super::file::within;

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
    first_mixed_launch_us: DELAY,
    core_launch_us: DELAY,
    vector_core_launch_us: DELAY,
    mixed_core_launch_us: DELAY,
    signal_us: DELAY,
    issue_cycles: DELAY,
    loop_issue_cycles: DELAY,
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
    request_cycles: DELAY,
    line_miss_cycles: DELAY,
    page_miss_cycles: DELAY,
    stalled_row_cycles: DELAY,
    aliased_row_cycles: DELAY,
    misaligned_load_cycles: DELAY,
    misaligned_store_cycles: DELAY,
    l0a_bytes_per_cycle: RATE,
    l0b_bytes_per_cycle: RATE,
    bias_bytes_per_cycle: RATE,
    l0c_bytes_per_cycle: RATE,
    mte1_overhead_cycles: DELAY,
    mte1_latency_cycles: DELAY,
    mmad_overhead_cycles: DELAY,
    mmad_latency_cycles: DELAY,
    vector_bytes_per_cycle: RATE,
    vector_slow_lanes: RATE,
    vector_slowdown: [1.0, 100.0],
    vector_latency_cycles: DELAY,
    ub_bank_groups: [0.0, 16.0],
}

impl Timing {
    /// How long a launch takes to start this many cube cores and vector cores, once the device has run its kernel.
    #[inline]
    pub fn launch_us(&self, cubes: usize, vectors: usize) -> f64 {
        let (first, each) = match (cubes, vectors) {
            (0, _) => (self.vector_launch_us, self.vector_core_launch_us),
            (_, 0) => (self.cube_launch_us, self.core_launch_us),
            _ => (self.mixed_launch_us, self.mixed_core_launch_us),
        };
        first + (cubes + vectors).saturating_sub(1) as f64 * each
    }

    /// The same for a kernel's first launch. A mixed kernel is set up while its cores start.
    #[inline]
    pub fn first_launch_us(&self, cubes: usize, vectors: usize) -> f64 {
        let set_up = if cubes > 0 && vectors > 0 { self.first_mixed_launch_us } else { 0.0 };
        self.launch_us(cubes, vectors).max(set_up)
    }

    /// What each line's worth of a read loses when rows this many bytes apart compete for the banks of L2's tags. Each further
    /// power of two in the pitch halves the banks that they reach, until one is left.
    #[inline]
    pub fn aliasing_cycles(&self, pitch: usize) -> f64 {
        const PERIOD: usize = 32 << 10;
        let power = 1 << (pitch | (4 * PERIOD)).trailing_zeros();
        if pitch > 0 && 2 * power >= PERIOD {
            self.aliased_row_cycles * power as f64 / PERIOD as f64
        } else {
            0.0
        }
    }

    /// What each missed line of rows this many bytes apart waits for its page, while other readers keep HBM busy.
    #[inline]
    pub fn paging_cycles(&self, pitch: usize) -> f64 {
        /// Closer rows share pages.
        const PAGE_BYTES: usize = 4 << 10;
        self.page_miss_cycles * pitch.min(PAGE_BYTES) as f64 / PAGE_BYTES as f64
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if ![0.0, 1.0, 2.0, 4.0, 8.0, 16.0].contains(&self.ub_bank_groups) {
            return Err("`timing.ub_bank_groups` must be 0, or a power of two up to 16".into());
        }
        self.iter()
            .try_for_each(|(name, value, range)| within(&format!("timing.{name}"), value, range))
    }
}
