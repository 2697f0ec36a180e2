//! What the registry has, and what a user may add to it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, Kernel};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::startup::CONTEXT;

/// What an operator takes.
#[derive(IntoPyObject)]
pub(crate) struct Signature {
    text: String,
    inputs: Vec<&'static str>,
    is_variadic: bool,
    updates_first_input: bool,
    named_inputs: Vec<&'static str>,
    options: Vec<&'static str>,
    positional_options: Vec<&'static str>,
}

#[pyfunction]
pub(crate) fn signature(name: &str) -> Result<Signature> {
    let signature = CONTEXT.registry().signature(name)?;
    Ok(Signature {
        text: format!("{signature:#}"),
        inputs: signature.inputs().to_vec(),
        is_variadic: signature.is_variadic(),
        updates_first_input: signature.updates_first_input(),
        named_inputs: signature.named_inputs().to_vec(),
        options: signature.options().iter().map(|(name, _)| *name).collect(),
        positional_options: signature.positional_options().to_vec(),
    })
}

/// The names of the registered operators.
#[pyfunction]
pub(crate) fn operators() -> Vec<&'static str> {
    let kernels = CONTEXT.registry().descriptors();
    Vec::from_iter(BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.signature.name())))
}

/// Registers a recipe or a folder of them, with no compiler, and gives their names.
///
/// Each replaces any kernel of its name in its library. If one is rejected, none is registered, and
/// `RecipeError` has the diagnostics.
#[pyfunction]
pub(crate) fn load_recipes(py: Python, path: PathBuf) -> Result<Vec<String>> {
    detached(py, || {
        // To the generator, a missing file is one more diagnostic.
        std::fs::metadata(&path).map_err(|cause| {
            PyErr::from(std::io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
        })?;
        let loaded = catlass_gen::load(path)?;
        loaded.register(&mut CONTEXT.registry().clone())?;
        Ok(loaded.iter().map(|kernel| kernel.name().to_owned()).collect())
    })
}

/// Sets the factor that the operators `LossScale` and `LossUnscale` read.
#[pyfunction]
pub(crate) fn set_loss_scale(scale: f32) -> Result<()> {
    CONTEXT.state().set(AMP_LOSS_SCALE, scale)?;
    Ok(())
}
