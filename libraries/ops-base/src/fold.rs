//! Sums, maxima and minima of a matrix in UB, in pairs and so with little rounding.

use catlass_runtime::DType;
use catlass_runtime::kernel::{Core, Local, Slots};

/// The `f32` elements of one repeat. The reducing instruction is slow, so rows are first folded to this.
const LANES: usize = 64;

/// How two values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fold {
    /// By adding.
    Sum,
    /// By the greater, or NaN if either is.
    Max,
    /// By the lesser, or NaN if either is.
    Min,
}

impl Fold {
    /// The result for no values.
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
        }
    }

    /// Element by element.
    #[track_caller]
    pub fn pairs(self, core: &mut Core, to: Local, x: Local, y: Local) {
        match self {
            Self::Sum => core.add(to, x, y),
            Self::Max => core.max(to, x, y),
            Self::Min => core.min(to, x, y),
        }
    }

    /// Each row of `x` to one element of the column `to`. `scratch` has the shape of `x`, or is `x`.
    #[track_caller]
    pub fn rows(self, core: &mut Core, to: Local, x: Local, scratch: Local) {
        let x = self.halve(core, x, scratch, LANES);
        match self {
            Self::Sum => core.row_sum(to, x),
            Self::Max => core.row_max(to, x),
            Self::Min => {
                let negated = scratch.block(0, 0, x.rows(), x.cols());
                core.mul_scalar(negated, x, -1.0);
                core.row_max(to, negated);
                core.mul_scalar(to, to, -1.0);
            }
        }
    }

    /// Likewise in `i32`, for which no instruction reduces a row, and with `x` as its own scratch. The
    /// first slot of `turned` holds one block of each row as a column.
    #[track_caller]
    pub fn integer_rows(self, core: &mut Core, to: Local, x: Local, turned: Slots) {
        let x = self.halve(core, x, x, DType::I32.per_block());
        let turned = turned.slot(0, x.cols(), x.rows());
        core.transpose(turned, x);
        let row = self.columns(core, turned);
        core.transpose(to, row);
    }

    /// Folds the rows onto themselves until they have at most `lanes` elements.
    #[track_caller]
    fn halve(self, core: &mut Core, mut x: Local, scratch: Local, lanes: usize) -> Local {
        while x.cols() > lanes {
            let (rows, kept) = (x.rows(), x.cols().div_ceil(2).next_multiple_of(lanes));
            let (rest, target) = (x.cols() - kept, scratch.block(0, 0, rows, kept));
            let mut left = x.block(0, 0, rows, kept);
            if rest < kept && left != target {
                core.cast(target, left);
                left = target;
            }
            let [sums, left] = [target, left].map(|it| it.block(0, 0, rows, rest));
            self.pairs(core, sums, left, x.block(0, kept, rows, rest));
            x = target;
        }
        x
    }

    /// Each column of `x` into its first row, which it gives.
    #[track_caller]
    pub fn columns(self, core: &mut Core, mut x: Local) -> Local {
        while x.rows() > 1 {
            let (kept, cols) = (x.rows().div_ceil(2), x.cols());
            let upper = x.block(0, 0, x.rows() - kept, cols);
            self.pairs(core, upper, upper, x.block(kept, 0, upper.rows(), cols));
            x = x.block(0, 0, kept, cols);
        }
        x
    }
}
