//! The key `quant`: which blocks of A and B share a scale.

use catlass_base::space::MX_BLOCK;

use super::policy::MAX_SIZE;
use super::reader::{Field, Reader};

/// The inputs that `quant` may bring.
pub(crate) const A_SCALE: &str = "a_scale";
pub(crate) const B_SCALE: &str = "b_scale";
pub(crate) const B_ZERO: &str = "b_zero";

/// The value of `quant` for microscaling.
pub(crate) const MX: &str = "mx";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quant {
    /// So many rows of B share a scale in each column.
    Group(usize),
    /// The cube scales each 32 elements along k, of both operands, by a power of two.
    Mx,
    /// The rows and columns of a block of A, and of B.
    Blocks([Option<[usize; 2]>; 2]),
}

impl Quant {
    /// The rows and columns that share a scale in A, and in B.
    pub fn blocks(self) -> [Option<[usize; 2]>; 2] {
        match self {
            Self::Group(rows) => [None, Some([rows, 1])],
            Self::Mx => [Some([1, MX_BLOCK]), Some([MX_BLOCK, 1])],
            Self::Blocks(blocks) => blocks,
        }
    }

    /// The extents along k of those blocks.
    pub fn depths(self) -> impl Iterator<Item = usize> + Clone {
        let [a, b] = self.blocks();
        a.map(|[_, k]| k).into_iter().chain(b.map(|[k, _]| k))
    }

    /// The inputs that a recipe may name.
    pub fn inputs(self) -> Vec<&'static str> {
        let ([a, b], has_zero) = (self.blocks(), matches!(self, Self::Group(_)));
        let all = [(a.is_some(), A_SCALE), (b.is_some(), B_SCALE), (has_zero, B_ZERO)];
        all.into_iter().filter_map(|(is_read, name)| is_read.then_some(name)).collect()
    }
}

impl Reader {
    pub(super) fn quant(&mut self, field: &Field) -> Option<Quant> {
        const FORMS: &str = "`mx`, or a map such as {group: 128} or {a: [1, 128], b: [128, 128]}";
        if field.is_one_of(&[MX]) {
            return Some(Quant::Mx);
        } else if !field.is_map() {
            return self.expected(field, FORMS);
        }
        let fields = self.map(field, &["group", "a", "b"])?;
        match (fields.get("group"), ["a", "b"].map(|name| fields.get(name))) {
            (Some(group), [None, None]) => self.integer(group, 1..=MAX_SIZE).map(Quant::Group),
            (Some(_), _) | (None, [None, None]) => self.expected(field, FORMS),
            (None, blocks) => {
                let [a, b] =
                    blocks.map(|block| block.map_or(Some(None), |it| self.tile(it).map(Some)));
                Some(Quant::Blocks([a?, b?]))
            }
        }
    }
}
