//! The operator of a node, with its options and epilogue.

use catlass_runtime::boost_comm::{Kernel, Options, Selection, Setting};
use catlass_runtime::{DType, Registry, Result, Step};

use crate::Value;

/// An operator with its options, for [`Graph::node`](crate::Graph::node). An operator's name
/// converts into an `Op` with no options.
#[derive(Clone, Debug)]
#[must_use]
pub struct Op {
    pub(crate) operator: String,
    /// For a plug-in, a private registry that holds only its kernel.
    pub(crate) plugin: Option<Registry>,
    pub(crate) options: Options,
    pub(crate) epilogue: Vec<Step>,
    pub(crate) scalars: Vec<(String, f32)>,
    pub(crate) named_inputs: Vec<(String, Value)>,
    pub(crate) output_dtype: Option<DType>,
    pub(crate) selection: Selection,
}

impl Op {
    /// Refers to the registered operator with this name.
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

    /// Wraps a kernel of your own for use in this node, without registering it. The kernel shares
    /// the graph's state.
    pub fn plugin(kernel: impl Kernel + 'static) -> Result<Self> {
        let (operator, own) = (kernel.signature().name(), Registry::new());
        own.register_op_library_variants("plug-in", "0.0.0", [kernel])?;
        Ok(Self { plugin: Some(own), ..Self::new(operator) })
    }

    /// Sets one of the operator's options.
    pub fn option(self, name: &str, value: impl Into<Setting>) -> Self {
        Self { options: self.options.with(name, value), ..self }
    }

    /// Adds a named input: an optional input of the operator, or a tensor that the epilogue reads.
    pub fn input(mut self, name: &str, value: Value) -> Self {
        self.named_inputs.push((name.to_owned(), value));
        self
    }

    /// Appends epilogue steps. They run whether or not the chosen kernel can fuse them.
    pub fn epilogue(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.epilogue.extend(steps);
        self
    }

    /// Sets a run-time scalar of the epilogue, such as `alpha`.
    pub fn scalar(mut self, name: &str, value: f32) -> Self {
        self.scalars.push((name.to_owned(), value));
        self
    }

    /// Sets the output's element type, overriding the type that the operator infers.
    pub fn output_dtype(self, dtype: DType) -> Self {
        Self { output_dtype: Some(dtype), ..self }
    }

    /// Sets how the router selects this node's kernel.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// The registry to route this operator in: the plug-in's own, or else `shared`.
    pub(crate) fn registry<'a>(&'a self, shared: &'a Registry) -> &'a Registry {
        self.plugin.as_ref().unwrap_or(shared)
    }
}

impl From<&str> for Op {
    fn from(operator: &str) -> Self {
        Self::new(operator)
    }
}
