//! What a table says of how one operand lies in memory.

use catlass_runtime::{ImageLayout, Order, text};

/// Whatever is `None` is left to the recipe.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Storage {
    pub is_blocked: Option<bool>,
    /// Whether A is stored as k × m, B as n × k, or C as n × m.
    pub is_transposed: Option<bool>,
    /// Whether this is an image layout, as a convolution has.
    pub is_image: bool,
}

impl Storage {
    pub fn of(order: Order) -> Self {
        Self {
            is_blocked: Some(order.is_blocked()),
            is_transposed: Some(order.runs_down()),
            is_image: false,
        }
    }

    pub fn transposed(is_transposed: bool) -> Self {
        Self { is_transposed: Some(is_transposed), ..Self::default() }
    }

    pub fn blocked(is_blocked: bool) -> Self {
        Self { is_blocked: Some(is_blocked), ..Self::default() }
    }

    /// A layout by its name here, in CATLASS, in CUTLASS or in CANN. Beside a column that says
    /// whether the operand is transposed, `nz` is CANN's format, which holds either.
    pub(super) fn named(name: &str, has_transposition: bool) -> Option<Self> {
        let name = text::fold(name.rsplit("::").next()?);
        Some(match name.as_str() {
            "rowmajor" | "row" | "r" | "n" => Self::of(Order::RowMajor),
            "colmajor" | "columnmajor" | "column" | "col" | "c" | "t" => Self::of(Order::ColMajor),
            "zn" => Self::of(Order::Zn),
            "nz" if !has_transposition => Self::of(Order::Nz),
            "nz" | "fractalnz" => Self::blocked(true),
            "nd" => Self::blocked(false),
            _ => {
                let image = ImageLayout::ALL.iter().find(|layout| layout.to_string() == name)?;
                Self { is_image: true, ..Self::of(image.order()) }
            }
        })
    }

    /// What both say, unless they disagree.
    pub(super) fn and(self, other: Self) -> Option<Self> {
        let both = |one: Option<bool>, other: Option<bool>| match one.zip(other) {
            Some((one, other)) if one != other => None,
            _ => Some(one.or(other)),
        };
        Some(Self {
            is_blocked: both(self.is_blocked, other.is_blocked)?,
            is_transposed: both(self.is_transposed, other.is_transposed)?,
            is_image: self.is_image || other.is_image,
        })
    }

    /// The order, with whatever is left open as in `usual`.
    pub fn order(self, usual: Order) -> Order {
        let usual = Self::of(usual);
        let is_blocked = self.is_blocked.or(usual.is_blocked) == Some(true);
        // What gets blocked is a linear layer's weight, which is n × k.
        let as_weight = (is_blocked && usual.is_blocked == Some(false)).then_some(true);
        match (is_blocked, self.is_transposed.or(as_weight).or(usual.is_transposed) == Some(true)) {
            (false, false) => Order::RowMajor,
            (false, true) => Order::ColMajor,
            (true, false) => Order::Zn,
            (true, true) => Order::Nz,
        }
    }
}
