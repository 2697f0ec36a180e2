//! The scope of shared state.

use catlass_base::Result;

use super::stage::during;
use super::{Operation, Options, Plan, Registry, Request, Selection, Stage, State};

/// A registry, and the [`State`] that the operations made here share. Contexts on one registry share
/// its kernels and nothing else. Clones are the same context.
#[derive(Clone, Debug)]
pub struct Context {
    registry: Registry,
    state: State,
}

impl Context {
    /// One with no state yet.
    pub fn new(registry: &Registry) -> Self {
        Self { registry: registry.clone(), state: State::new() }
    }

    /// One that shares our state, and takes its operators from another registry.
    #[must_use]
    pub fn with_registry(&self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), state: self.state.clone() }
    }

    /// Where its operators come from.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// What they share.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// As [`Registry::get_operation`].
    pub fn get_operation(&self, name: &str) -> Result<Operation> {
        Ok(Operation::new(self.clone(), self.registry.signature(name)?.name()))
    }

    /// As [`Registry::create_operation`].
    pub fn create_operation(
        &self,
        name: &str,
        selection: Selection,
        options: Options,
    ) -> Result<Operation> {
        let signature = self.registry.signature(name)?;
        during(Stage::Infer, name, None, || signature.check_options(&options))?;
        during(Stage::Route, name, None, || self.registry.check(name, &selection))?;
        let operation = Operation::new(self.clone(), signature.name()).selection(selection);
        Ok(options.iter().fold(operation, |it, (name, value)| it.option(name, value.clone())))
    }

    /// As [`Registry::plan`].
    pub fn plan(&self, operator: &str, request: &Request, selection: &Selection) -> Result<Plan> {
        let choose = || self.registry.choose(operator, request, selection);
        Plan::new(during(Stage::Route, operator, None, choose)?, request.clone(), self)
    }
}
