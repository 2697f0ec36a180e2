//! The values that a recipe's keys can have.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use catlass_base::{DType, Operator, Order, Soc, Step};

use super::{Attention, Quant};
use crate::diagnostic::Source;
use catlass_base::epilogue::{Formula, around_pairing, n_unit};

/// Indices into a tile's sizes.
pub(crate) const M: usize = 0;
pub(crate) const N: usize = 1;
pub(crate) const K: usize = 2;
pub(crate) const AXES: [&str; 3] = ["m", "n", "k"];

/// The name of a grouped GEMM's list, and the types that it may have. The first is the default.
pub(crate) const GROUP_LIST: &str = "group_list";
pub(crate) const LIST_TYPES: [DType; 2] = [DType::I32, DType::I64];

/// What a user's template can stand in for.
pub(crate) const ROLES: [&str; 4] = ["concept", "prologue", "mainloop", "epilogue"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Gemm,
    Grouped(Groups),
    Conv2d,
    Attention(Attention),
}

impl Op {
    pub const NAMED: [(&str, Self); 4] = [
        ("gemm", Self::Gemm),
        ("grouped_gemm", Self::Grouped(Groups { along_k: false, has_counts: false })),
        ("conv2d", Self::Conv2d),
        ("attention", Self::Attention(Attention::UNREAD)),
    ];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMED.map(|(name, op)| (name, op.operator())), self.operator())
    }

    pub fn operator(self) -> Operator {
        match self {
            Self::Gemm => Operator::MatMul,
            Self::Grouped(_) => Operator::Grouped,
            Self::Conv2d => Operator::Conv2d,
            Self::Attention(_) => Operator::Attention,
        }
    }

    pub fn attention(self) -> Option<Attention> {
        if let Self::Attention(attention) = self { Some(attention) } else { None }
    }

    pub fn groups(self) -> Option<Groups> {
        if let Self::Grouped(groups) = self { Some(groups) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Groups {
    pub along_k: bool,
    pub has_counts: bool,
}

impl Groups {
    pub const AXES: [(&str, bool); 2] = [("m", false), ("k", true)];
    pub const LISTS: [(&str, bool); 2] = [("cumulative", false), ("counts", true)];

    /// Its keys and their values, which are also the operator's options.
    pub fn words(self) -> [(&'static str, &'static str); 2] {
        [
            ("along", name_of(&Self::AXES, self.along_k)),
            ("list", name_of(&Self::LISTS, self.has_counts)),
        ]
    }
}

/// Which tiles are the defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Preset {
    #[default]
    Square,
    Skinny,
    Wide,
}

impl Preset {
    pub const NAMED: [(&str, Self); 3] =
        [("square", Self::Square), ("skinny", Self::Skinny), ("wide", Self::Wide)];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Schedule {
    #[default]
    RoundRobin,
    /// With the size of its rectangles.
    Static(Option<[usize; 2]>),
    Greedy,
    /// With the number of parts.
    SplitK(Option<usize>),
    StreamK,
    SplitTail,
}

impl Schedule {
    pub const NAMED: [(&str, Self); 6] = [
        ("round_robin", Self::RoundRobin),
        ("static", Self::Static(None)),
        ("greedy", Self::Greedy),
        ("split_k", Self::SplitK(None)),
        ("stream_k", Self::StreamK),
        ("split_tail", Self::SplitTail),
    ];

    pub fn name(self) -> &'static str {
        let kind = |schedule: Self| std::mem::discriminant(&schedule);
        name_of(&Self::NAMED.map(|(name, schedule)| (name, kind(schedule))), kind(self))
    }

    /// Whether several cores may each sum a part of one tile.
    pub fn splits_k(self) -> bool {
        matches!(self, Self::SplitK(_) | Self::StreamK)
    }
}

/// How deep A is staged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Depth {
    Of(usize),
    Full,
}

#[derive(Clone, Debug)]
pub(crate) struct OwnTemplate {
    pub role: &'static str,
    /// Its path from the recipe's folder.
    pub written: String,
    pub source: Arc<Source>,
}

/// How the kernel works, apart from its [`Sizes`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub prefetch: bool,
    pub pad: bool,
    pub mainloop: Mainloop,
    pub shuffle_k: bool,
    pub schedule: Schedule,
    pub swizzle: Option<Swizzle>,
    pub templates: Vec<OwnTemplate>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EpilogueStep {
    pub step: Step,
    pub formula: Formula,
}

impl EpilogueStep {
    /// Any step but `expr`, whose formula has to be parsed.
    pub fn named(step: Step) -> Self {
        Self { formula: Formula::Step(step.clone(), Formula::X.into()), step }
    }
}

impl AsRef<Step> for EpilogueStep {
    fn as_ref(&self) -> &Step {
        &self.step
    }
}

/// A buffer whose number of stages a recipe can set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    L1a,
    L1b,
    L0a,
    L0b,
    L0c,
    Ub,
    Workspace,
}

impl Stage {
    pub const ALL: [Self; 7] =
        [Self::L1a, Self::L1b, Self::L0a, Self::L0b, Self::L0c, Self::Ub, Self::Workspace];

    /// Its key under `buffering`.
    pub fn name(self) -> &'static str {
        ["l1a", "l1b", "l0a", "l0b", "l0c", "ub", "workspace"][self as usize]
    }

    pub fn path(self) -> String {
        format!("buffering.{}", self.name())
    }
}

/// One value for each [`Stage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PerStage<T>(pub [T; Stage::ALL.len()]);

impl<T> std::ops::Index<Stage> for PerStage<T> {
    type Output = T;

    fn index(&self, stage: Stage) -> &T {
        &self.0[stage as usize]
    }
}

impl<T> std::ops::IndexMut<Stage> for PerStage<T> {
    fn index_mut(&mut self, stage: Stage) -> &mut T {
        &mut self.0[stage as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Mainloop {
    Simple,
    #[default]
    Pipelined,
}

impl Mainloop {
    pub const NAMED: [(&str, Self); 2] = [("simple", Self::Simple), ("pipelined", Self::Pipelined)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Along {
    M,
    N,
    Auto,
}

impl Along {
    pub const NAMED: [(&str, Self); 3] = [("m", Self::M), ("n", Self::N), ("auto", Self::Auto)];
}

/// The name that a table of choices has for one of them.
pub(crate) fn name_of<T: PartialEq>(named: &[(&'static str, T)], choice: T) -> &'static str {
    named.iter().find(|(_, known)| *known == choice).map_or("", |(name, _)| name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Swizzle {
    pub offset: usize,
    pub along: Along,
}

impl Swizzle {
    pub const DEFAULT: Self = Self { offset: 3, along: Along::Auto };
}

/// Inclusive ranges of m, n and k; `None` for any size.
pub(crate) type Preferred = [Option<RangeInclusive<usize>>; 3];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Registration {
    pub library: String,
    pub version: String,
    pub priority: i32,
    pub prefer: Vec<Preferred>,
}

/// The size keys. The default of each shrinks to fit the ones that are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sizes {
    pub l1: Option<[usize; 3]>,
    pub l0: Option<[usize; 3]>,
    pub ub: Option<[usize; 2]>,
    pub l1_a_k: Option<Depth>,
    pub stages: PerStage<Option<usize>>,
    pub unit_flag: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub name: String,
    pub op: Op,
    pub soc: Soc,
    /// The rest of a list of chips.
    pub other_socs: Vec<Soc>,
    pub preset: Preset,
    /// Of A, B and C. For attention, those are q, kᵀ and the output.
    pub dtypes: [DType; 3],
    /// The types of the other inputs, where the recipe gives them.
    pub input_dtypes: BTreeMap<String, DType>,
    /// Of A, B and C. For a convolution, of each image or filter as a matrix of pixels.
    pub orders: [Order; 3],
    pub quant: Option<Quant>,
    /// Whether a convolution takes groups of channels.
    pub has_channel_groups: bool,
    pub saturates: bool,
    pub sizes: Sizes,
    pub policy: Policy,
    /// Any `reference` is its last step.
    pub epilogue: Arc<[EpilogueStep]>,
    /// How far C may be off a `reference`, beyond rounding, as a share of its row's largest magnitude.
    pub tolerance: f32,
    pub registration: Registration,
}

impl Recipe {
    /// The same recipe for each of its chips alone.
    pub fn for_each_chip(&self) -> impl Iterator<Item = Self> {
        let chips = std::iter::once(&self.soc).chain(&self.other_socs);
        chips.map(|soc| Self { soc: soc.clone(), other_socs: Vec::new(), ..self.clone() })
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.epilogue.iter().map(|step| &step.step)
    }

    /// The step that makes one column of C from two of the product.
    pub fn pairing(&self) -> Option<&Step> {
        self.steps().find(|step| step.pairs_columns())
    }

    /// Whether each tile of C comes from two of the product: one of gates, and one in its second half.
    pub fn pairs_halves(&self) -> bool {
        self.pairing() == Some(&Step::Swiglu)
    }

    /// What the recipe's own template makes of the other steps' result.
    pub fn reference(&self) -> Option<&EpilogueStep> {
        self.epilogue.last().filter(|last| last.step.is_reference())
    }

    /// The rows of B that share a scale, if it is scaled as it is widened to a float A's type.
    pub fn weight_group(&self) -> Option<usize> {
        match self.quant? {
            Quant::Group(rows) => (self.dtypes[0].bits() >= 16).then_some(rows),
            Quant::Mx | Quant::Blocks(_) => None,
        }
    }

    pub fn is_microscaled(&self) -> bool {
        self.quant == Some(Quant::Mx)
    }

    /// The length in k of a scale's block, if the vector cores scale the sums of each and add them up.
    pub fn k_block(&self) -> Option<usize> {
        self.quant
            .filter(|_| self.weight_group().is_none() && !self.is_microscaled())?
            .depths()
            .min()
    }

    /// The type of the sums that the epilogue starts from.
    pub fn sums(&self) -> DType {
        if self.k_block().is_some() { DType::F32 } else { self.dtypes[0].accumulator() }
    }

    pub fn n_unit(&self) -> usize {
        n_unit(self.pairing(), self.dtypes[1], self.orders[1])
    }

    pub fn quantises_rows(&self) -> bool {
        self.steps().any(|step| *step == Step::QuantizeRows)
    }

    /// Whether C or an input has half of the product's columns.
    pub fn is_halved(&self, name: &str) -> bool {
        around_pairing(&self.epilogue).is_some_and(|[_, after]| {
            let mut inputs = after.iter().flat_map(|step| step.formula.inputs());
            name == "c" || inputs.any(|(read, _)| read == name)
        })
    }

    pub fn list_type(&self) -> DType {
        self.input_dtypes.get(GROUP_LIST).copied().unwrap_or(LIST_TYPES[0])
    }

    /// The numbers that the epilogue is given at run time.
    pub fn scalars(&self) -> &'static [&'static str] {
        self.steps().map(Step::scalars).find(|names| !names.is_empty()).unwrap_or_default()
    }
}

/// The element-wise steps before a `swiglu` or a reference, and those after it. `None` with neither.
pub(crate) fn around_break(steps: &[EpilogueStep]) -> Option<[&[EpilogueStep]; 2]> {
    match steps {
        [before @ .., last] if last.step.is_reference() => Some([before, &[]]),
        _ => around_pairing(steps),
    }
}
