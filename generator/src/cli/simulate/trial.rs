//! One launch with values: fills the inputs, runs the kernel, and compares its result.

use anyhow::{Result, ensure};
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{Device, Error, Report, Tensor, text};
use ndarray::Array2;

use super::chunks::{chunks, fetch, store};
use super::reference::{self, Comparison};
use super::{TensorFile, Workload};

pub(crate) struct Trial {
    pub report: Report,
    pub output: Tensor,
    /// `None` if it was not asked for, or if a hazard has made it meaningless.
    pub comparison: Option<Comparison>,
}

impl Trial {
    /// Inputs that are not among `files` are random.
    pub fn run(
        npu: &mut Device,
        gemm: &Gemm,
        workload: &Workload,
        mut files: Vec<(String, TensorFile)>,
        seed: u64,
        verify: bool,
    ) -> Result<Self> {
        rehearse(gemm, workload, verify)?;
        let call = workload.allocate(npu)?;
        let tensors =
            call.inputs.iter().chain(call.epilogue_inputs.iter().map(|(_, tensor)| tensor));
        let mut seeds = fastrand::Rng::with_seed(seed);
        let mut kept = Vec::new();
        for (input, tensor) in workload.inputs.iter().zip(tensors) {
            let mut random = seeds.fork();
            let values = match files.iter_mut().find(|(name, _)| name == input.name) {
                Some((_, file)) if file.is_transposed() => {
                    fill(npu, &tensor.t(), verify, |values| file.read(values, tensor.dtype()))?
                        .reversed_axes()
                }
                Some((_, file)) => {
                    fill(npu, tensor, verify, |values| file.read(values, tensor.dtype()))?
                }
                None => fill(npu, tensor, verify, |values| {
                    values.fill_with(|| uniform(&mut random));
                    Ok(())
                })?,
            };
            kept.push((input.name, values));
        }

        let output = gemm.call(npu, &call)?;
        let report = match npu.synchronize() {
            Err(Error::Hazards(report)) => *report,
            reports => reports?.pop().unwrap_or_default(),
        };
        let mut comparison = None;
        if verify && report.hazards.is_empty() {
            let mut result = Vec::with_capacity(output.desc().elements());
            for chunk in chunks(&output) {
                result.extend(fetch(npu, &chunk?)?);
            }
            comparison = Some(reference::compare(workload, &kept, &matrix(&output, result)?));
        }
        Ok(Self { report, output, comparison })
    }

    /// Each hazard, and the first wrong value.
    pub fn problems(&self) -> Vec<String> {
        let mismatch = self.comparison.iter().filter_map(|comparison| comparison.mismatch.as_ref());
        self.report
            .hazards
            .iter()
            .map(ToString::to_string)
            .chain(mismatch.map(ToString::to_string))
            .collect()
    }
}

/// Refuses at once what the chip or the host cannot hold. The host would otherwise promise the
/// memory, and kill the process when it is used.
fn rehearse(gemm: &Gemm, workload: &Workload, verify: bool) -> Result<()> {
    /// Below this, asking takes longer than it is worth.
    const ALWAYS_FITS: u64 = 64 << 20;
    const SIMULATOR: u64 = 128 << 20;

    let mut npu = Device::timing_only(workload.recipe.soc.clone());
    let call = workload.allocate(&mut npu)?;
    let mut needed = gemm.plan(&mut npu, &call)?.0.workspace_bytes() + npu.memory_used();
    if verify {
        let descs = workload.inputs.iter().map(|input| &input.desc).chain([&workload.output]);
        needed += descs.map(|desc| (desc.elements() * size_of::<f32>()) as u64).sum::<u64>();
    }
    if needed > ALWAYS_FITS
        && let Ok(mut host) = sysinfo::System::new()
    {
        host.refresh_memory();
        let limit = host
            .cgroup_limits()
            .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        let free = (host.available_memory() + host.free_swap()).min(limit);
        let advice = if verify {
            "`--no-verify` needs less, and `profile` none"
        } else {
            "`profile` needs none"
        };
        ensure!(
            needed + SIMULATOR <= free,
            "this needs {} of the host's memory, and {} is free; {advice}",
            text::size(needed + SIMULATOR),
            text::size(free)
        );
    }
    Ok(())
}

/// From -1 up to 1.
fn uniform(random: &mut fastrand::Rng) -> f32 {
    (random.i32(..) >> 8) as f32 / (1 << 23) as f32
}

/// Fills a matrix row by row. With `keep`, also gives its values as they were stored.
fn fill(
    npu: &mut Device,
    tensor: &Tensor,
    keep: bool,
    mut next: impl FnMut(&mut [f32]) -> Result<()>,
) -> Result<Array2<f32>> {
    let mut kept = Vec::with_capacity(if keep { tensor.desc().elements() } else { 0 });
    let mut values = Vec::new();
    for chunk in chunks(tensor) {
        let chunk = chunk?;
        values.resize(chunk.desc().elements(), 0.0);
        next(&mut values)?;
        store(npu, &chunk, &mut values)?;
        if keep {
            kept.extend_from_slice(&values);
        }
    }
    if keep { matrix(tensor, kept) } else { Ok(Array2::default((0, 0))) }
}

fn matrix(tensor: &Tensor, values: Vec<f32>) -> Result<Array2<f32>> {
    Ok(Array2::from_shape_vec((tensor.shape()[0], tensor.shape()[1]), values)?)
}
