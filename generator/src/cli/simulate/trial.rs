//! One launch with values: fills the inputs, runs the kernel, and compares its result.

use anyhow::{Result, ensure};
use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, Error, Report, Tensor, text};
use ndarray::ArrayD;

use super::chunks::{fetch, for_each_chunk, integer_range, store};
use super::reference::{self, Comparison};
use super::{Files, Workload};

pub(crate) struct Trial {
    pub report: Report,
    pub output: Tensor,
    /// `None` if it was not asked for, or if a hazard has made it meaningless.
    pub comparison: Option<Comparison>,
    /// The inputs whose files have finite values that their types cannot hold.
    pub overflowed: Vec<String>,
}

impl Trial {
    /// Inputs that are not among `files` are random.
    pub fn run(
        npu: &mut Device,
        gemm: &Gemm,
        workload: &Workload,
        files: &mut Files,
        seed: u64,
        verify: bool,
    ) -> Result<Self> {
        rehearse(gemm, workload, verify)?;
        let call = workload.allocate(npu)?;
        let tensors =
            call.inputs[..2].iter().chain(call.named_inputs.iter().map(|(_, tensor)| tensor));
        let mut seeds = fastrand::Rng::with_seed(seed);
        let (mut kept, mut overflowed) = (Vec::new(), Vec::new());
        for ((name, desc), tensor) in workload.inputs().zip(tensors) {
            let mut random = seeds.fork();
            let values = match files.iter_mut().find(|(known, _)| known == name) {
                Some((_, file)) => {
                    let axes = file.axes().to_vec();
                    let mut as_stored: Vec<usize> = (0..axes.len()).collect();
                    as_stored.sort_by_key(|&axis| axes[axis]);
                    let (values, overflows) =
                        fill(npu, &tensor.permute(&as_stored)?, verify, |values| {
                            file.read(values, desc.dtype())
                        })?;
                    overflowed.extend(overflows.then(|| name.to_owned()));
                    values.map(|values| values.permuted_axes(axes))
                }
                None => {
                    let draw = distribution(workload, name, desc.dtype());
                    fill(npu, tensor, verify, |values| {
                        values.fill_with(|| draw(&mut random));
                        Ok(())
                    })?
                    .0
                }
            };
            kept.extend(values.map(|values| (name, values)));
        }
        // The rows after the last group are not written, and show as zeros.
        for output in call
            .output
            .iter()
            .filter(|_| workload.recipe.op.groups().is_some() && workload.share_touched("c") < 1.0)
        {
            fill(npu, output, false, |values| {
                values.fill(0.0);
                Ok(())
            })?;
        }

        let output = gemm.call(npu, &call)?;
        let report = match npu.synchronize() {
            Err(Error::Hazards(report)) => *report,
            reports => reports?.pop().unwrap_or_default(),
        };
        let mut comparison = None;
        if verify && report.hazards.is_empty() {
            let mut result = Vec::with_capacity(output.desc().elements());
            for_each_chunk(&output, &mut |chunk| {
                fetch(npu, chunk).map(|values| result.extend(values))
            })?;
            comparison = Some(reference::compare(
                workload,
                kept,
                &ArrayD::from_shape_vec(output.shape(), result)?,
            ));
        }
        Ok(Self { report, output, comparison, overflowed })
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

/// Refuses at once what the chip or the host cannot hold.
fn rehearse(gemm: &Gemm, workload: &Workload, verify: bool) -> Result<()> {
    /// Below this, asking takes longer than it is worth.
    const ALWAYS_FITS: u64 = 64 << 20;
    const SIMULATOR: u64 = 128 << 20;

    let mut npu = Device::timing_only(workload.recipe.soc.clone());
    let call = workload.allocate(&mut npu)?;
    let mut needed = gemm.plan(&mut npu, &call)?.0.workspace_bytes() + npu.memory().used;
    if verify {
        let descs = workload.inputs().map(|(_, desc)| desc).chain([&workload.request.output]);
        needed += descs.map(|desc| (desc.elements() * size_of::<f64>()) as u64).sum::<u64>();
    }
    if needed > ALWAYS_FITS
        && let Some(free) = crate::host_memory::free()
    {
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

/// Floats lie between -1 and 1, and narrow integers anywhere. Scales are small enough to bring
/// sums of those back into the range of f16.
fn distribution(
    workload: &Workload,
    name: &str,
    dtype: DType,
) -> impl Fn(&mut fastrand::Rng) -> f64 + use<> {
    let b = workload.recipe.dtypes[1];
    let size = if b.is_integer() && name.ends_with("scale") {
        1.0 / -integer_range(b).start()
    } else {
        1.0
    };
    let most = integer_range(dtype).end().min(if name == "b_zero" { 7.0 } else { 1000.0 }) as i32;
    move |random| match dtype.is_integer() {
        true => random.i32(-most - 1..=most).into(),
        false => f64::from(random.i32(..) >> 8) / f64::from(1 << 23) * size,
    }
}

/// Fills a tensor with the last axis fastest. With `keep`, also gives its values as they were stored;
/// and says whether any has overflowed its type.
fn fill(
    npu: &mut Device,
    tensor: &Tensor,
    keep: bool,
    mut next: impl FnMut(&mut [f64]) -> Result<()>,
) -> Result<(Option<ArrayD<f64>>, bool)> {
    let mut kept = Vec::with_capacity(if keep { tensor.desc().elements() } else { 0 });
    let (mut values, mut overflows) = (Vec::new(), false);
    let finite = |values: &[f64]| values.iter().filter(|value| value.is_finite()).count();
    for_each_chunk(tensor, &mut |chunk| {
        values.resize(chunk.desc().elements(), 0.0);
        next(&mut values)?;
        let given = finite(&values);
        store(npu, chunk, &mut values)?;
        overflows |= finite(&values) < given;
        kept.extend_from_slice(if keep { &values } else { &[] });
        Ok(())
    })?;
    Ok((keep.then(|| ArrayD::from_shape_vec(tensor.shape(), kept)).transpose()?, overflows))
}
