//! The vendor's matrix products, and which of a launch's further inputs is which.

use catlass_runtime::{DType, text};

use super::tensor::{Size, Tensor};
use crate::tools::problems::operands::is_narrow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    MatMul,
    QuantV3,
    QuantV4,
    WeightQuant,
    Grouped,
}

/// What an input after A and B does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Bias,
    /// Dequantises the accumulators: for each column, or for the whole tensor.
    Scale,
    /// Dequantises the accumulators of each row.
    TokenScale,
    /// The scale, and below it the offset, that dequantise B as it is widened.
    WeightScale,
    WeightOffset,
    /// The scale, and below it the offset, that quantise the result.
    OutputScale,
    OutputOffset,
    GroupList,
    /// An input that no recipe has.
    Other,
}

/// What the further inputs have to fit.
pub(super) struct Frame {
    pub m: Size,
    pub n: Size,
    /// The number of products in the batch, or of groups.
    pub matrices: usize,
    /// The types of A, B and C.
    pub dtypes: [DType; 3],
}

/// How far one value of a scale or a bias reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Tensor,
    /// One value for each column, with the exact number of columns.
    Column(usize),
    /// A column within one of this many groups of k.
    Group(usize),
}

pub(super) type Inputs<'a> = Vec<(Role, &'a Tensor<'a>)>;

pub(super) fn find<'a>(inputs: &Inputs<'a>, wanted: Role) -> Option<&'a Tensor<'a>> {
    inputs.iter().find(|(role, _)| *role == wanted).map(|&(_, input)| input)
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        let name = text::fold(name);
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('v');
        Some(match unversioned {
            "matmul" | "matmulcommon" | "batchmatmul" | "batchmatmulnd" => Self::MatMul,
            "groupedmatmul" => Self::Grouped,
            _ if name == "quantbatchmatmulv4" => Self::QuantV4,
            _ if name == "quantbatchmatmulv3" => Self::QuantV3,
            _ if name == "weightquantbatchmatmulv2" => Self::WeightQuant,
            _ => return None,
        })
    }

    /// The roles of the operator's inputs, in the order of its prototype in CANN.
    fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::MatMul => &[Bias, Other],
            Self::QuantV3 => &[Scale, OutputOffset, Bias, TokenScale],
            Self::QuantV4 => &[Bias, TokenScale, Scale, OutputScale, Other, Other, Other, Other],
            Self::WeightQuant => &[WeightScale, WeightOffset, OutputScale, OutputOffset, Bias],
            Self::Grouped => {
                &[Bias, Scale, OutputOffset, WeightScale, WeightOffset, GroupList, TokenScale]
            }
        }
    }

    /// The scale that the operator cannot do without.
    pub fn required_scale(self) -> Option<Role> {
        match self {
            Self::QuantV3 | Self::QuantV4 => Some(Role::Scale),
            Self::WeightQuant => Some(Role::WeightScale),
            Self::MatMul | Self::Grouped => None,
        }
    }

    /// The roles that `inputs` may have, the likeliest first. A file either keeps an empty place for
    /// an input that is not given, or leaves it out; then only types and shapes tell the rest apart.
    pub fn assign<'a>(self, inputs: &'a [Tensor], frame: &Frame) -> Vec<Inputs<'a>> {
        let has = |inputs: &Inputs, role| find(inputs, role).is_some();
        let mut all = assignments(self.roles(), inputs, frame);
        let has_scale = |inputs: &Inputs| self.required_scale().is_none_or(|it| has(inputs, it));
        all.retain(|inputs| inputs.is_empty() || has_scale(inputs));
        // A list of INT64 is not a scale for each group.
        if all.iter().any(|inputs| has(inputs, Role::GroupList)) {
            all.retain(|inputs| has(inputs, Role::GroupList));
        }
        if inputs.iter().any(|input| !input.is_given()) {
            all.truncate(1);
        }
        // Few layers of a language model have a bias.
        all.sort_by_key(|inputs| has(inputs, Role::Bias));
        all
    }
}

/// Every way to give the inputs roles in order, starting with the one that skips the fewest.
fn assignments<'a>(roles: &[Role], inputs: &'a [Tensor], frame: &Frame) -> Vec<Inputs<'a>> {
    let (&[role, ref later @ ..], [input, rest @ ..]) = (roles, inputs) else {
        return Vec::from_iter((!inputs.iter().any(Tensor::is_given)).then(Vec::new));
    };
    if !input.is_given() {
        return assignments(later, rest, frame);
    }
    let mut all = if frame.fits(role, input) { assignments(later, rest, frame) } else { vec![] };
    all.iter_mut().for_each(|assignment| assignment.insert(0, (role, input)));
    all.extend(assignments(later, inputs, frame));
    all
}

impl Frame {
    fn fits(&self, role: Role, input: &Tensor) -> bool {
        let dtype = input.dtype().ok();
        let is_float = dtype.is_some_and(|dtype| !dtype.is_integer());
        // The fixpipe takes an f32 scale in the low half of 64 bits.
        let is_scale = is_float || input.type_name.to_uppercase().ends_with("INT64");
        let is_sum = is_float || dtype == Some(DType::I32);
        let (reach, [a, b, c]) = (self.reach(input), self.dtypes);
        let is_weight_only = is_narrow(b) && !is_narrow(a);
        let is_vector = matches!(reach, Some(Reach::Tensor | Reach::Column(_)));
        match role {
            Role::Bias => is_sum && matches!(reach, Some(Reach::Column(_))),
            Role::Scale => is_narrow(a) && is_scale && reach.is_some(),
            Role::WeightScale => is_weight_only && is_scale && reach.is_some(),
            Role::WeightOffset => {
                is_weight_only && [Some(a), Some(DType::I32)].contains(&dtype) && reach.is_some()
            }
            Role::OutputScale => is_scale && is_vector && c == DType::I8,
            Role::OutputOffset => is_float && is_vector && c == DType::I8,
            Role::TokenScale => {
                let rows = input.elements();
                let of_batch =
                    rows.is_multiple_of(self.matrices) && self.m.may_be(rows / self.matrices);
                dtype == Some(DType::F32) && (rows == 1 || self.m.may_be(rows) || of_batch)
            }
            Role::GroupList => !is_float && input.shape[0] <= self.matrices,
            Role::Other => false,
        }
    }

    pub fn reach(&self, input: &Tensor) -> Option<Reach> {
        let of_one = |shape: &[usize]| {
            let sizes = Vec::from_iter(shape.iter().copied().filter(|&size| size != 1));
            match sizes[..] {
                [] if self.n.may_be(1) => Some(Reach::Column(1)),
                [] => Some(Reach::Tensor),
                [n] if self.n.may_be(n) => Some(Reach::Column(n)),
                [groups, n] | [n, groups] if self.n.may_be(n) => Some(Reach::Group(groups)),
                _ => None,
            }
        };
        let each = input.shape.strip_prefix(&[self.matrices]).filter(|_| self.matrices > 1);
        match each {
            Some([]) => of_one(&input.shape).or(Some(Reach::Tensor)),
            Some(shape) => of_one(shape).or_else(|| of_one(&input.shape)),
            None => of_one(&input.shape),
        }
    }
}
