//! Launches that only keep time.

use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, Report, Soc, TensorDesc, calibration};
use serde::{Deserialize, Serialize};

use super::{Workload, fill};
use crate::tools::error::{Error, Result};

/// What a time depends on, beside the kernel, the problem and the chip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// How many cube cores the kernel may use. The default is all of them.
    pub cores: Option<usize>,
    /// What L2 holds when the launch starts.
    pub cache: Cache,
    /// Whether the kernel has run before, on other tensors, as a model's kernels have. It is then already set up.
    #[serde(skip)]
    pub has_run: bool,
}

/// What L2 holds when a launch starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// Nothing.
    #[default]
    Cold,
    /// What an identical launch has left.
    Warm,
}

impl Cache {
    pub(crate) const ALL: [Self; 2] = [Self::Cold, Self::Warm];

    /// `cold` or `warm`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
        }
    }
}

impl Conditions {
    /// The chip as such a launch finds it.
    pub(crate) fn chip(self, soc: &Soc) -> Soc {
        if self.has_run { calibration::set_up(soc) } else { soc.clone() }
    }

    pub(crate) fn device(self, soc: &Soc) -> Result<Device> {
        let mut npu = Device::timing_only(self.chip(soc));
        npu.set_cores(self.cores.unwrap_or(soc.cube_cores()))?;
        Ok(npu)
    }

    /// The report of the launch that counts, and before it that of any launch that warms the cache.
    pub(crate) fn repeat(
        self,
        npu: &mut Device,
        mut launch: impl FnMut(&mut Device) -> Result<()>,
    ) -> Result<Vec<Report>> {
        let once = |_| {
            launch(npu)?;
            // An empty problem launches nothing.
            Ok(npu.synchronize()?.pop().unwrap_or_default())
        };
        (0..=self.cache as usize).map(once).collect()
    }

    /// A kernel whose program reads values is run with them, on the random inputs of `run`.
    pub(crate) fn launches(
        self,
        npu: &mut Device,
        gemm: &Gemm,
        workload: &Workload,
    ) -> Result<Vec<Report>> {
        let time =
            |npu: &mut Device, call| self.repeat(npu, |npu| Ok(gemm.call(npu, &call).map(drop)?));
        let call = workload.allocate(npu)?;
        match time(npu, call) {
            Err(Error::Generator(crate::Error::Runtime(catlass_runtime::Error::NeedsValues {
                ..
            }))) => {
                *npu = npu.with_values();
                let call = workload.allocate(npu)?;
                fill::at_random(npu, workload, &call)?;
                time(npu, call)
            }
            reports => reports,
        }
    }
}

/// The least time that any kernel needs for a problem.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Roofline {
    /// The peak rate of the cores that may be used.
    pub peak_tflops: f64,
    pub compute_us: f64,
    /// What must pass through HBM: what L2 cannot hold, and when cold every input once.
    pub hbm_bytes: f64,
}

impl Roofline {
    /// `factor` is the type that the cube multiplies.
    pub fn of(workload: &Workload, factor: DType, conditions: Conditions) -> Self {
        let soc = &workload.recipe.soc;
        let share = conditions.cores.map_or(1.0, |cores| cores as f64 / soc.cube_cores() as f64);
        let peak_tflops = soc.peak_tflops(factor).unwrap_or(f64::NAN) * share;
        let bytes = |(name, desc): (&str, &TensorDesc)| {
            desc.dtype().bytes(desc.elements()) as f64 * workload.share_touched(name)
        };
        let written = bytes(("c", &workload.request.output));
        let read = if written > 0.0 { workload.inputs().map(bytes).sum() } else { 0.0 };
        Self {
            peak_tflops,
            compute_us: workload.flops() / peak_tflops / 1e6,
            hbm_bytes: hbm_bytes(soc, conditions.cache, read, written),
        }
    }

    pub fn floor_us(self, hbm_gb_s: f64) -> f64 {
        self.compute_us.max(self.hbm_bytes / (hbm_gb_s * 1e3))
    }
}

pub(crate) fn hbm_bytes(soc: &Soc, cache: Cache, read: f64, written: f64) -> f64 {
    (read + written - soc.l2_bytes() as f64).max(if cache == Cache::Cold { read } else { 0.0 })
}
