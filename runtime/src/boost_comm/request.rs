//! What a caller asks for, as descriptions: all that routing and tiling may depend on.

use std::fmt;
use std::hash::{Hash, Hasher};

use catlass_base::epilogue::{around_pairing, is_quantised};
use catlass_base::{DType, Error, Extent, Order, Result, Soc, Step, TensorDesc, text};

use super::{OpType, Options, Rank, Signature};

/// A line of L2, on which every allocation starts.
pub(super) const MOST_ALIGNMENT: usize = 512;

/// A request for an operator, without values. Its floats are compared by their bits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The chip.
    pub soc: Soc,
    /// The device's rank in its machine.
    pub rank: Rank,
    /// The number of blocks that the kernel may use.
    pub cores: usize,
    /// The operator's inputs, in its own order.
    pub inputs: Vec<TensorDesc>,
    /// The operator's options.
    pub options: Options,
    /// The steps to apply to the operator's result before it is stored.
    pub epilogue: Vec<Step>,
    /// The tensors that the epilogue's steps read, and the operator's optional inputs.
    pub named_inputs: Vec<(String, TensorDesc)>,
    /// The output.
    pub output: TensorDesc,
    /// The power of two, up to 512, that every tensor's address in bytes is a multiple of.
    pub alignment: usize,
}

impl Request {
    /// A request with no epilogue, for the dense output that the signature infers.
    pub fn new(
        signature: &Signature,
        soc: &Soc,
        inputs: Vec<TensorDesc>,
        options: Options,
    ) -> Result<Self> {
        Ok(Self {
            soc: soc.clone(),
            rank: Rank::default(),
            cores: soc.cube_cores(),
            output: signature.infer(&inputs, &options)?,
            inputs,
            options,
            epilogue: Vec::new(),
            named_inputs: Vec::new(),
            alignment: MOST_ALIGNMENT,
        })
    }

    /// The input of this name.
    pub fn named_input(&self, name: &str) -> Option<&TensorDesc> {
        find(&self.named_inputs, name)
    }

    /// Refuses a request that no kernel could serve because it contradicts itself.
    pub(crate) fn validate(&self, signature: &Signature) -> Result<()> {
        let (inferred, output) =
            (signature.infer_with(&self.inputs, &self.options, &self.epilogue)?, &self.output);
        if inferred.shape() != output.shape() {
            let wanted = inferred.shape();
            return Err(Error::Invalid(format!("the output must be {wanted:?}, not {output}")));
        }
        if output.repeats() {
            return Err(Error::Invalid("the output is broadcast, and so overlaps itself".into()));
        }
        if !(1..=self.soc.cube_cores()).contains(&self.cores) {
            let (name, cores) = (self.soc.name(), self.cores);
            return Err(Error::Invalid(format!("{name} cannot use {cores} cube cores")));
        }
        let ranks =
            self.options.size("ranks").filter(|_| signature.op_type() == OpType::Collective);
        if let Some(ranks) = ranks.filter(|&ranks| ranks != self.rank.count()) {
            let had = text::count(self.rank.count(), "device");
            return Err(Error::Invalid(format!("`ranks` is {ranks}, and the machine has {had}")));
        }
        self.tensors().try_for_each(|desc| desc.bytes().map(drop))?;
        self.check_steps_across_rows().map_err(Error::Invalid)?;
        signature.check_named_inputs(self)
    }

    fn check_steps_across_rows(&self) -> Result<(), String> {
        if let Some([before, after]) = around_pairing(&self.epilogue) {
            let wide = before.iter().filter_map(Step::input).filter(|it| it.1 != Extent::PerRow);
            let mut shared = wide.filter(|&it| after.iter().any(|step| step.input() == Some(it)));
            if let Some((name, _)) = shared.next() {
                return Err(format!("`{name}` is read both before and after `swiglu`"));
            }
        }
        let Some(name) = self.epilogue.last().and_then(Step::output) else { return Ok(()) };
        if !is_quantised(self.output.dtype()) {
            return Err(format!("`quantize_rows` gives i8 or fp8, not {}", self.output.dtype()));
        }
        let rows = &self.output.shape()[..self.output.shape().len() - 1];
        let fits = |scales: &&TensorDesc| {
            let has_rows = matches!(scales.shape().strip_prefix(rows), Some([] | [1]));
            scales.dtype() == DType::F32 && has_rows && !scales.repeats()
        };
        let wanted =
            || format!("`{name}` must be given as f32 of the shape {rows:?}, for the scales");
        self.named_input(name).filter(fits).map(drop).ok_or_else(wanted)
    }

    /// Whether only steps after `swiglu` read this input, which then lines up with the output.
    pub(crate) fn follows_pairing(&self, name: &str) -> bool {
        around_pairing(&self.epilogue)
            .is_some_and(|[_, after]| after.iter().any(|step| step.tensor() == Some(name)))
    }

    /// The inputs, the named inputs, and the output.
    pub fn tensors(&self) -> impl Iterator<Item = &TensorDesc> {
        let named = self.named_inputs.iter().map(|(_, desc)| desc);
        self.inputs.iter().chain(named).chain([&self.output])
    }

    /// The simulated time of one launch on vector cores that takes each tensor through HBM once.
    pub fn streaming_us(&self) -> f64 {
        let bytes: f64 = self.tensors().map(|desc| desc.bytes().unwrap_or(0) as f64).sum();
        let vectors = self.cores * self.soc.vectors_per_cube();
        self.soc.timing().launch_us(0, vectors) + bytes / (self.soc.hbm_gb_s() * 1e3)
    }

    /// All but the chip, the topology and the epilogue.
    fn plain_fields(&self) -> impl Hash + Eq + use<'_> {
        let Self { rank, cores, inputs, options, named_inputs, output, alignment, .. } = self;
        (rank.index(), cores, inputs, options, named_inputs, output, alignment)
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.plain_fields() == other.plain_fields()
            && self.epilogue.iter().map(Step::bits).eq(other.epilogue.iter().map(Step::bits))
            && self.rank == other.rank
            && self.soc == other.soc
    }
}

impl Eq for Request {}

impl Hash for Request {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.soc.name(), self.plain_fields()).hash(hasher);
        self.epilogue.iter().for_each(|step| step.bits().hash(hasher));
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |desc: &TensorDesc| {
            let unusual = desc.order().filter(|&order| order != Order::RowMajor);
            unusual.map_or_else(|| desc.to_string(), |order| format!("{desc} {order}"))
        };
        write!(
            f,
            "({}) → {}",
            text::list(self.inputs.iter().map(describe)),
            describe(&self.output)
        )?;
        for (name, value) in self.options.iter() {
            write!(f, ", {name} = {value}")?;
        }
        if !self.epilogue.is_empty() {
            write!(f, " with [{}]", text::list(&self.epilogue))?;
        }
        match self.rank.count() {
            1 => write!(f, " on {}", self.soc.name()),
            count => write!(f, " on {}, rank {} of {count}", self.soc.name(), self.rank.index()),
        }
    }
}

pub(super) fn find<'a, T>(named: &'a [(String, T)], name: &str) -> Option<&'a T> {
    named.iter().find(|(known, _)| known == name).map(|(_, value)| value)
}
