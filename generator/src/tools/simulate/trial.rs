//! One launch with values: fills the inputs, runs the kernel, and compares its result.

use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device, Error, Report, Step, Tensor, TensorDesc, text};
use ndarray::ArrayD;

use super::chunks::{fetch, for_each_chunk};
use super::loss::{Fate, Loss, Place};
use super::reference::{self, Comparison};
use super::{Files, Workload, attention, fill};
use crate::tools::error::{Result, ensure};
use crate::tools::shape::lookup;

/// What a result is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verify {
    No,
    /// The recipe's arithmetic on the inputs as the device holds them.
    Kernel,
    /// The same, and also exact arithmetic on the inputs as they were given.
    EndToEnd,
}

pub(crate) struct Trial {
    pub report: Report,
    /// C, and then any second output, by name.
    pub outputs: Vec<(&'static str, Tensor)>,
    /// `None` if it was not asked for, or if a hazard has made it meaningless.
    pub comparison: Option<Comparison>,
    /// What underflow and overflow took. Without a comparison, only the inputs' losses are known.
    pub losses: Vec<Loss>,
}

impl Trial {
    /// Inputs that are not among `files` are random.
    pub fn run(
        npu: &mut Device,
        gemm: &Gemm,
        workload: &Workload,
        files: &mut Files,
        seed: u64,
        verify: Verify,
    ) -> Result<Self> {
        check_memory(gemm, workload, files, verify)?;
        let (recipe, call, keep) = (workload.recipe, workload.allocate(npu)?, verify != Verify::No);
        let mut seeds = fastrand::Rng::with_seed(seed);
        let (mut stored, mut given, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        for (index, ((name, desc), tensor)) in
            workload.inputs().zip(fill::tensors_of(workload, &call)).enumerate()
        {
            // A cache is filled from whole sequences.
            let paged = workload.sequences.filter(|it| it.recipe.page.is_some() && index > 0);
            let whole = paged
                .map(|it| npu.empty(TensorDesc::new(desc.dtype(), it.shapes()[index])))
                .transpose()?;
            let (cache, tensor, keep) =
                (tensor, whole.as_ref().unwrap_or(tensor), keep || paged.is_some());
            let random = fill::random_values(workload, name, desc.dtype(), seeds.fork());
            let kept = match files.iter_mut().find(|(known, _)| known == name) {
                Some((_, file)) => {
                    let (kept, tally) = fill::from_file(npu, tensor, file, keep)?;
                    losses.extend(tally.losses(
                        Place::Input(name.to_owned()),
                        desc.dtype(),
                        Fate::NotFinite,
                    ));
                    kept
                }
                None => fill::with(npu, tensor, keep, random)?,
            };
            if let Some(kept) = kept {
                paged.map_or(Ok(()), |it| it.scatter(npu, cache, &kept.stored))?;
                stored.push((name, kept.stored));
                given.extend((verify == Verify::EndToEnd).then_some((name, kept.given)));
            }
        }
        // The rows after the last group are not written, and show as zeros.
        let second =
            recipe.steps().find_map(Step::output).zip(fill::tensors_of(workload, &call).last());
        let outputs = call.output.iter().map(|c| ("c", c)).chain(second);
        let outputs = Vec::from_iter(outputs.map(|(name, tensor)| (name, tensor.clone())));
        if recipe.op.groups().is_some() && workload.share_touched("c") < 1.0 {
            for (_, output) in &outputs {
                fill::with(npu, output, false, || 0.0)?;
            }
        }

        gemm.call(npu, &call)?;
        let report = match npu.synchronize() {
            Err(Error::Hazards(report)) => *report,
            reports => reports?.pop().unwrap_or_default(),
        };
        if !keep || !report.hazards.is_empty() {
            return Ok(Self { report, outputs, comparison: None, losses });
        }

        let results = outputs.iter().map(|(_, output)| values_of(npu, output));
        let results = results.collect::<Result<Vec<_>>>()?;
        let given = (verify == Verify::EndToEnd).then_some(given);
        let comparison = match workload.sequences {
            Some(it) => attention::compare(workload, it, &stored, given.as_deref(), &results[0]),
            None => reference::compare(workload, stored, given, &results),
        };
        // Random scales come as near to zero as they like, which says nothing of a user's.
        if lookup(files, "b_scale").is_some() {
            let weights = comparison.operands.scaled_weights;
            losses.extend(weights.losses(Place::ScaledWeights, recipe.dtypes[0], Fate::NotFinite));
        }
        for (name, tally) in ["a", "b"].into_iter().zip(comparison.operands.in_hf32) {
            losses.extend(tally.losses(Place::Input(name.into()), DType::Hf32, Fate::NotFinite));
        }
        losses.extend(comparison.results.losses(recipe));
        Ok(Self { report, outputs, comparison: Some(comparison), losses })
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

fn values_of(npu: &mut Device, tensor: &Tensor) -> Result<ArrayD<f64>> {
    let mut all = Vec::with_capacity(tensor.desc().elements());
    for_each_chunk(tensor, &mut |chunk| fetch(npu, chunk).map(|values| all.extend(values)))?;
    Ok(ArrayD::from_shape_vec(tensor.shape(), all)?)
}

/// Refuses at once what the chip or the host cannot hold.
fn check_memory(gemm: &Gemm, workload: &Workload, files: &Files, verify: Verify) -> Result<()> {
    /// Below this, asking takes longer than it is worth.
    const ALWAYS_FITS: u64 = 64 << 20;
    const SIMULATOR: u64 = 128 << 20;

    let mut npu = Device::timing_only(workload.recipe.soc.clone());
    let call = workload.allocate(&mut npu)?;
    let mut needed = gemm.plan(&mut npu, &call)?.0.workspace_bytes() + npu.memory().used;
    if verify != Verify::No {
        let recipe = workload.recipe;
        let is_kept_twice = |name: &str| {
            let is_rounded = lookup(files, name).is_some()
                || (recipe.dtypes[0] == DType::Hf32 && matches!(name, "a" | "b"))
                || (recipe.quant.is_some() && matches!(name, "a" | "b"));
            verify == Verify::EndToEnd && is_rounded
        };
        let twice = workload.inputs().filter(|(name, _)| is_kept_twice(name));
        let descs =
            workload.inputs().chain(twice).map(|(_, desc)| desc).chain([&workload.request.output]);
        needed += descs.map(|desc| (desc.elements() * size_of::<f64>()) as u64).sum::<u64>();
    }
    if needed > ALWAYS_FITS
        && let Some(free) = catlass_models::host_memory::free()
    {
        let advice = if verify != Verify::No {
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
