//! What one node does.

use catlass_runtime::boost_comm::{Kernel, Options, Selection, Setting};
use catlass_runtime::{DType, Registry, Result, Step};

use crate::Value;

/// An operator with its options. A name alone converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Op {
    pub(crate) operator: String,
    /// A registry that has only the plug-in's kernel.
    pub(crate) plugin: Option<Registry>,
    pub(crate) options: Options,
    pub(crate) epilogue: Vec<Step>,
    pub(crate) scalars: Vec<(String, f32)>,
    pub(crate) named_inputs: Vec<(String, Value)>,
    pub(crate) output_dtype: Option<DType>,
    pub(crate) selection: Selection,
}

impl Op {
    /// The registry's operator of this name.
    pub fn new(operator: &str) -> Self {
        Self {
            operator: operator.to_owned(),
            plugin: None,
            options: Options::new(),
            epilogue: Vec::new(),
            scalars: Vec::new(),
            named_inputs: Vec::new(),
            output_dtype: None,
            selection: Selection::new(),
        }
    }

    /// A plug-in: a kernel of your own, which only this node knows. It shares the graph's state.
    pub fn plugin(kernel: impl Kernel + 'static) -> Result<Self> {
        let (operator, own) = (kernel.signature().name(), Registry::new());
        own.register_op_library_variants("plug-in", "0.0.0", [kernel])?;
        Ok(Self { plugin: Some(own), ..Self::new(operator) })
    }

    /// Sets one of the operator's options.
    pub fn option(self, name: &str, value: impl Into<Setting>) -> Self {
        Self { options: self.options.with(name, value), ..self }
    }

    /// Adds an input by name: an optional one of the operator, or one that its epilogue reads.
    pub fn input(mut self, name: &str, value: Value) -> Self {
        self.named_inputs.push((name.to_owned(), value));
        self
    }

    /// Appends steps to its epilogue, whether or not a kernel fuses them.
    pub fn epilogue(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.epilogue.extend(steps);
        self
    }

    /// Adds a number that its epilogue is given.
    pub fn scalar(mut self, name: &str, value: f32) -> Self {
        self.scalars.push((name.to_owned(), value));
        self
    }

    /// Asks for an output of this type, not the one that the operator infers.
    pub fn output_dtype(self, dtype: DType) -> Self {
        Self { output_dtype: Some(dtype), ..self }
    }

    /// Steers the router for this node.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Where its kernels are.
    pub(crate) fn registry<'a>(&'a self, shared: &'a Registry) -> &'a Registry {
        self.plugin.as_ref().unwrap_or(shared)
    }
}

impl From<&str> for Op {
    fn from(operator: &str) -> Self {
        Self::new(operator)
    }
}
