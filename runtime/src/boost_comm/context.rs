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
    /// A context with this registry and an empty state.
    pub fn new(registry: &Registry) -> Self {
        Self { registry: registry.clone(), state: State::new() }
    }

    /// A context that shares this one's state, and takes its operators from another registry.
    #[must_use]
    pub fn with_registry(&self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), state: self.state.clone() }
    }

    /// The registry that the context's operators come from.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// What they share.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Does what [`Registry::get_operation`] does, with this context's state.
    pub fn get_operation(&self, name: &str) -> Result<Operation> {
        Ok(Operation::new(self.clone(), self.registry.signature(name)?.name()))
    }

    /// Does what [`Registry::create_operation`] does, with this context's state.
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

    /// Does what [`Registry::plan`] does, with this context's state.
    pub fn plan(&self, operator: &str, request: &Request, selection: &Selection) -> Result<Plan> {
        let choose = || self.registry.choose(operator, request, selection);
        Plan::new(during(Stage::Route, operator, None, choose)?, request.clone(), self)
    }
}
