//! Operators, the kernels that implement them, and the libraries that those come in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use semver::Version;

use super::{Call, Operation, Options, Request, Route, Selection, router};
use crate::kernel::Launch;
use crate::{Error, Result, Step, Tensor, TensorDesc, text};

/// An operator's name, its inputs, and how its output follows from them.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    name: &'static str,
    inputs: &'static [&'static str],
    options: &'static [&'static str],
    extra_inputs: &'static [&'static str],
    infer: Infer,
    validate: fn(&Request) -> Result<(), String>,
}

type Infer = fn(&[TensorDesc], &Options) -> Result<TensorDesc, String>;

impl Signature {
    /// `infer` gets as many descriptions as there are `inputs`, and says what is wrong with them.
    pub const fn new(
        name: &'static str,
        inputs: &'static [&'static str],
        infer: fn(&[TensorDesc], &Options) -> Result<TensorDesc, String>,
    ) -> Self {
        Self { name, inputs, options: &[], extra_inputs: &[], infer, validate: |_| Ok(()) }
    }

    /// The options that a request may set. Any other is an error.
    #[must_use]
    pub const fn with_options(self, options: &'static [&'static str]) -> Self {
        Self { options, ..self }
    }

    /// The inputs that a request may give by name, beside those of its epilogue; and a check of the
    /// shapes of both.
    #[must_use]
    pub const fn with_named_inputs(
        self,
        extra_inputs: &'static [&'static str],
        validate: fn(&Request) -> Result<(), String>,
    ) -> Self {
        Self { extra_inputs, validate, ..self }
    }

    /// The operator's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn check_named_inputs(&self, request: &Request) -> Result<()> {
        let read = request.epilogue.iter().filter_map(Step::input).map(|(name, _)| name);
        let known = read.chain(self.extra_inputs.iter().copied());
        // Only a kernel knows what its formula reads.
        let has_formula = request.epilogue.iter().any(|step| matches!(step, Step::Expr(..)));
        for (name, _) in &request.named_inputs {
            if !has_formula && !known.clone().any(|known| known == name) {
                return Err(Error::unknown("input", name, known));
            }
        }
        (self.validate)(request).map_err(Error::Invalid)
    }

    pub(super) fn infer(&self, inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc> {
        if let Some((name, _)) = options.iter().find(|(name, _)| !self.options.contains(name)) {
            return Err(Error::unknown("option", name, self.options));
        }
        if inputs.len() != self.inputs.len() {
            return Err(Error::Invalid(format!(
                "{self} is given {}",
                text::count(inputs.len(), "input")
            )));
        }
        (self.infer)(inputs, options)
            .map_err(|problem| Error::Invalid(format!("{}: {problem}", self.name)))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}({})", self.name, text::list(self.inputs))
    }
}

/// How a request stands to the sizes that a kernel says it is best for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preference {
    /// It is among them.
    Inside,
    /// The kernel names none.
    Indifferent,
    /// It is not among them.
    Outside,
}

/// One variant of an operator. The registry only shows it well-formed requests.
pub trait Kernel: Send + Sync {
    /// The variant's name, unique among its library's kernels for the operator.
    fn name(&self) -> &str;

    /// The operator that it implements.
    fn signature(&self) -> Signature;

    /// Whether it can serve the request, or the first rule that the request fails.
    fn supports(&self, request: &Request) -> Result<(), String>;

    /// A cheap, closed-form estimate of its simulated time on a supported request.
    fn estimate_us(&self, request: &Request) -> f64;

    /// The launch that serves a supported request.
    fn prepare(&self, request: &Request, call: &Call, output: &Tensor) -> Result<Launch>;

    /// Whether a supported request is of the sizes that it is meant for.
    fn preference(&self, _request: &Request) -> Preference {
        Preference::Indifferent
    }

    /// Higher wins. Generated kernels have 100 unless their recipe says otherwise.
    fn priority(&self) -> i32 {
        10
    }
}

/// One version of a library, with its kernels.
#[derive(Clone)]
pub struct Library {
    name: String,
    version: Version,
    kernels: Vec<Arc<dyn Kernel>>,
}

impl Library {
    /// An empty library. `version` is a semantic version, such as `1.2.0`.
    pub fn new(name: &str, version: &str) -> Result<Self> {
        let version = Version::parse(version).map_err(|problem| {
            Error::Registration(format!("library `{name}` has the version `{version}`: {problem}"))
        })?;
        Ok(Self { name: name.to_owned(), version, kernels: Vec::new() })
    }

    /// Adds a kernel.
    #[must_use]
    pub fn with(mut self, kernel: impl Kernel + 'static) -> Self {
        self.kernels.push(Arc::new(kernel));
        self
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub library: String,
    pub version: Version,
    pub kernel: Arc<dyn Kernel>,
}

impl Entry {
    fn identity(&self) -> (&str, &str, &Version) {
        (&self.library, self.kernel.name(), &self.version)
    }
}

#[derive(Clone)]
pub(super) struct Operator {
    pub signature: Signature,
    /// Sorted by identity, so that the order of registration never shows.
    pub entries: Vec<Entry>,
}

/// Every kernel that a program knows. Routing only reads it, so threads can share one.
#[derive(Clone, Default)]
pub struct Registry {
    operators: BTreeMap<&'static str, Arc<Operator>>,
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds all of a library's kernels, or on an error none. A library may come in several parts,
    /// but each kernel of each version only once.
    pub fn register(&mut self, library: Library) -> Result<()> {
        self.add(library, false)
    }

    /// As [`Self::register`], but each kernel replaces those of its name in any version of the
    /// library.
    pub fn shadow(&mut self, library: Library) -> Result<()> {
        self.add(library, true)
    }

    fn add(
        &mut self,
        Library { name: library, version, kernels }: Library,
        shadows: bool,
    ) -> Result<()> {
        let mut operators = self.operators.clone();
        for kernel in kernels {
            let signature = kernel.signature();
            let empty = || Arc::new(Operator { signature, entries: Vec::new() });
            let operator = Arc::make_mut(operators.entry(signature.name).or_insert_with(empty));
            if operator.signature.inputs != signature.inputs {
                return Err(Error::Registration(format!(
                    "library `{library}` declares {signature}, but {} is already registered",
                    operator.signature
                )));
            }
            if shadows {
                operator
                    .entries
                    .retain(|old| old.library != library || old.kernel.name() != kernel.name());
            }
            let entry = Entry { library: library.clone(), version: version.clone(), kernel };
            match operator.entries.binary_search_by_key(&entry.identity(), Entry::identity) {
                Err(place) => operator.entries.insert(place, entry),
                Ok(_) => {
                    return Err(Error::Registration(format!(
                        "{library} {version} registers {} as {} twice",
                        entry.kernel.name(),
                        signature.name
                    )));
                }
            }
        }
        self.operators = operators;
        Ok(())
    }

    /// A handle on an operator. It has no shapes yet, so it routes when it is called.
    pub fn get_operation(&self, name: &str) -> Result<Operation<'_>> {
        Ok(Operation::new(self.operator(name)?))
    }

    /// Ranks an operator's kernels for a request, without tensors or a device.
    pub fn route(&self, operator: &str, request: &Request, selection: &Selection) -> Result<Route> {
        let operator = self.operator(operator)?;
        request.validate(&operator.signature)?;
        router::route(operator, request, selection)
    }

    fn operator(&self, name: &str) -> Result<&Operator> {
        let found = self.operators.get(name).map(Arc::as_ref);
        found.ok_or_else(|| Error::unknown("operator", name, self.operators.keys()))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.operators.values().flat_map(|operator| &operator.entries);
        f.debug_list().entries(entries.map(Entry::identity)).finish()
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kernels = text::list(self.kernels.iter().map(|kernel| kernel.name()));
        write!(f, "{} {} [{kernels}]", self.name, self.version)
    }
}
