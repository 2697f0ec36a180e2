//! What an operator takes and gives, whoever implements it.

use std::fmt;

use catlass_base::epilogue::output_after;
use catlass_base::{Error, Result, Step, TensorDesc, text};

use super::{OptionType, Options, Request};

/// The family that an operator belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpType {
    /// Each output element depends only on the input elements at its position.
    Elementwise,
    /// Moves elements, and computes nothing.
    Movement,
    /// Many elements to one.
    Reduction,
    /// Scales elements by statistics of their neighbours.
    Normalization,
    /// Products of matrices, and convolutions.
    Matrix,
    /// The parts of a transformer.
    Transformer,
    /// Every device of a machine takes part. Its option `ranks`, if it has one, is set to their number.
    Collective,
    /// Anything else.
    Custom,
}

/// The shape inference of an operator that is defined at run time.
#[doc(hidden)]
pub trait Inference: fmt::Debug + Sync {
    /// Infers the output, like the function that [`Signature::new`] takes.
    fn infer(&self, inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String>;
}

#[derive(Clone, Copy, Debug)]
enum Infer {
    Function(fn(&[TensorDesc], &Options) -> Result<TensorDesc, String>),
    Object(&'static dyn Inference),
}

type AsMatrices = fn(&TensorDesc) -> Option<TensorDesc>;

/// An operator's name, its inputs and options, and how its output follows from them.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Signature {
    name: &'static str,
    op_type: OpType,
    inputs: &'static [&'static str],
    pub(super) options: &'static [(&'static str, OptionType)],
    pub(super) named_inputs: &'static [&'static str],
    positional_options: &'static [&'static str],
    is_variadic: bool,
    pub(super) is_in_place: bool,
    pub(super) updates_first_input: bool,
    pub(super) accumulator: &'static str,
    pub(super) as_matrices: AsMatrices,
    infer: Infer,
    validate: fn(&Request) -> Result<(), String>,
}

impl Signature {
    /// `infer` gets as many descriptions as there are `inputs`, and options of the declared types.
    /// It describes the output, or says what is wrong.
    pub const fn new(
        name: &'static str,
        op_type: OpType,
        inputs: &'static [&'static str],
        infer: fn(&[TensorDesc], &Options) -> Result<TensorDesc, String>,
    ) -> Self {
        Self {
            name,
            op_type,
            inputs,
            options: &[],
            named_inputs: &[],
            positional_options: &[],
            is_variadic: false,
            is_in_place: false,
            updates_first_input: false,
            accumulator: "c_in",
            as_matrices: |desc| Some(desc.clone()),
            infer: Infer::Function(infer),
            validate: |_| Ok(()),
        }
    }

    /// A signature for an operator that is defined at run time.
    #[doc(hidden)]
    pub const fn inferred_by(
        name: &'static str,
        op_type: OpType,
        inputs: &'static [&'static str],
        inference: &'static dyn Inference,
    ) -> Self {
        let without = Self::new(name, op_type, inputs, |_, _| Err(String::new()));
        Self { infer: Infer::Object(inference), ..without }
    }

    /// The options that a request may set. Any other is an error, and so is another type.
    pub const fn with_options(self, options: &'static [(&'static str, OptionType)]) -> Self {
        Self { options, ..self }
    }

    /// The inputs that a request may give by name, beside those of its epilogue; and a check of their
    /// shapes.
    pub const fn with_named_inputs(
        self,
        named_inputs: &'static [&'static str],
        validate: fn(&Request) -> Result<(), String>,
    ) -> Self {
        Self { named_inputs, validate, ..self }
    }

    /// The options that ONNX has as its last inputs. The output's shape depends on them, so they cannot
    /// be tensors on the device; a front end takes them in those places, and sets the options.
    pub const fn with_positional_options(self, names: &'static [&'static str]) -> Self {
        Self { positional_options: names, ..self }
    }

    /// Lets a call have any number of inputs from one, and `infer` gets them all. Such an operator has no
    /// named inputs.
    pub const fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    /// Lets the output be the very view that an input is.
    pub const fn in_place(self) -> Self {
        Self { is_in_place: true, ..self }
    }

    /// Lets the output be the very view that this named input is, in place of an epilogue's `c_in`.
    pub const fn accumulating_onto(self, accumulator: &'static str) -> Self {
        Self { accumulator, ..self }
    }

    /// Makes the first input the output. What the operator does not write there stays as it is.
    pub const fn updating_first_input(self) -> Self {
        Self { updates_first_input: true, ..self }
    }

    /// How an epilogue sees the output, if its rows and columns are not the last two axes. Where this
    /// gives `None`, the epilogue cannot run [on its own](super::EPILOGUE).
    pub const fn with_epilogue_view(
        self,
        as_matrices: fn(&TensorDesc) -> Option<TensorDesc>,
    ) -> Self {
        Self { as_matrices, ..self }
    }

    /// The operator's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The operator's family.
    pub const fn op_type(&self) -> OpType {
        self.op_type
    }

    /// The names of the operator's inputs, in order.
    pub const fn inputs(&self) -> &'static [&'static str] {
        self.inputs
    }

    /// The inputs that the operator takes by name.
    pub const fn named_inputs(&self) -> &'static [&'static str] {
        self.named_inputs
    }

    /// The operator's options, with their types.
    pub const fn options(&self) -> &'static [(&'static str, OptionType)] {
        self.options
    }

    /// Whether the operator's output [is its first input](Self::updating_first_input).
    pub const fn updates_first_input(&self) -> bool {
        self.updates_first_input
    }

    /// The options that [may follow the inputs](Self::with_positional_options) as positional
    /// arguments.
    pub const fn positional_options(&self) -> &'static [&'static str] {
        self.positional_options
    }

    /// Whether the operator takes [any number of inputs](Self::variadic).
    pub const fn is_variadic(&self) -> bool {
        self.is_variadic
    }

    /// The options that it gets on a machine of this many devices.
    #[doc(hidden)]
    pub fn options_among(&self, ranks: usize, given: Options) -> Options {
        let takes_it =
            self.op_type == OpType::Collective && self.options.iter().any(|it| it.0 == "ranks");
        if takes_it && given.integer("ranks").is_none() {
            given.with("ranks", ranks)
        } else {
            given
        }
    }

    /// Whether a caller could tell the two apart. Functions cannot be compared.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let facts = |it: &Self| {
            let writes = (it.is_in_place, it.updates_first_input, it.accumulator);
            let reads = (it.inputs, it.is_variadic, it.named_inputs);
            (it.op_type, reads, it.options, it.positional_options, writes)
        };
        facts(self) != facts(other)
    }

    /// Whether the two are known to run the same checks and inference.
    pub(super) fn has_functions_of(&self, other: &Self) -> bool {
        let infers_alike = match (self.infer, other.infer) {
            (Infer::Function(ours), Infer::Function(theirs)) => std::ptr::fn_addr_eq(ours, theirs),
            (Infer::Object(ours), Infer::Object(theirs)) => std::ptr::eq(ours, theirs),
            _ => false,
        };
        infers_alike && std::ptr::fn_addr_eq(self.validate, other.validate)
    }

    pub(super) fn check_options(&self, options: &Options) -> Result<()> {
        options.iter().try_for_each(|(name, value)| {
            match self.options.iter().find(|(known, _)| *known == name) {
                None => Err(Error::unknown("option", name, self.options.iter().map(|it| it.0))),
                Some((_, kind)) if kind.admits(value) => Ok(()),
                Some((_, kind)) => {
                    Err(Error::Invalid(format!("`{name}` takes {kind}, not {value}")))
                }
            }
        })
    }

    pub(super) fn check_named_inputs(&self, request: &Request) -> Result<()> {
        let read = request.epilogue.iter().filter_map(Step::tensor);
        let known = read.chain(self.named_inputs.iter().copied());
        // Only a kernel knows what its formula reads.
        let has_formula = request.epilogue.iter().any(|step| step.formula().is_some());
        for (name, _) in &request.named_inputs {
            if !has_formula && !known.clone().any(|known| known == name) {
                return Err(Error::unknown("input", name, known));
            }
        }
        (self.validate)(request).map_err(Error::Invalid)
    }

    /// The output once an epilogue has followed the operator.
    pub fn infer_with(
        &self,
        inputs: &[TensorDesc],
        options: &Options,
        epilogue: &[Step],
    ) -> Result<TensorDesc> {
        output_after(epilogue, self.infer(inputs, options)?).map_err(Error::Invalid)
    }

    /// The operator's output for these inputs, or what is wrong with them.
    pub fn infer(&self, inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc> {
        self.check_options(options)?;
        if inputs.len() != self.inputs.len() && (!self.is_variadic || inputs.is_empty()) {
            let count = text::count(inputs.len(), "input");
            return Err(Error::Invalid(format!("{self} is given {count}")));
        }
        let inferred = match self.infer {
            Infer::Function(infer) => infer(inputs, options),
            Infer::Object(inference) => inference.infer(inputs, options),
        };
        inferred.map_err(Error::Invalid)
    }
}

/// With `{:#}`, also its named inputs and its options.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts: Vec<String> = self.inputs.iter().map(|&name| name.to_owned()).collect();
        parts.extend(self.is_variadic.then(|| "…".to_owned()));
        if f.alternate() {
            parts.extend(self.named_inputs.iter().map(|name| format!("[{name}]")));
            parts.extend(self.options.iter().map(|(name, kind)| format!("{name}: {kind}")));
        }
        write!(f, "{}({})", self.name, text::list(parts))
    }
}
