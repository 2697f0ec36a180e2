//! Python's view of the registry: listing operators, and adding recipes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, Kernel};
use pyo3::prelude::*;

use crate::error::{Result, detached};
use crate::startup::CONTEXT;

/// An operator's inputs and options.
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

/// Returns the names of the registered operators.
#[pyfunction]
pub(crate) fn operators() -> Vec<&'static str> {
    let kernels = CONTEXT.registry().descriptors();
    Vec::from_iter(BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.signature.name())))
}

/// Registers a recipe or a folder of recipes, and returns their names. No compiler is needed.
///
/// Each recipe replaces any kernel of the same name in the same library. If any recipe is rejected,
/// none is registered, and `RecipeError` is raised with the diagnostics.
#[pyfunction]
pub(crate) fn load_recipes(py: Python, path: PathBuf) -> Result<Vec<String>> {
    detached(py, || {
        // Raise `OSError` for a missing file, which the generator would report as a diagnostic.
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
