//! Sums, maxima and minima of a matrix in UB. Values are combined pairwise, which keeps rounding
//! error low.

use catlass_runtime::DType;
use catlass_runtime::kernel::{Core, Local, Slots};

/// The `f32` elements in one vector repeat. The reduce instruction is slow, so rows are first
/// folded down to this length with element-wise instructions.
const LANES: usize = 64;

/// A reduction: how two values are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fold {
    /// The sum.
    Sum,
    /// The maximum, or NaN if either value is NaN.
    Max,
    /// The minimum, or NaN if either value is NaN.
    Min,
}

impl Fold {
    /// Returns the result of reducing no values.
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
        }
    }

    /// Combines `x` and `y` element by element into `to`.
    #[track_caller]
    pub fn pairs(self, core: &mut Core, to: Local, x: Local, y: Local) {
        match self {
            Self::Sum => core.add(to, x, y),
            Self::Max => core.max(to, x, y),
            Self::Min => core.min(to, x, y),
        }
    }

    /// Reduces each row of `x` to one element of the column `to`. `scratch` has the shape of `x`,
    /// and may be `x` itself.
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

    /// Like [`rows`](Self::rows) for `i32`, which has no row-reduce instruction. Overwrites `x`.
    /// The first slot of `transposed` must hold the transpose of one 32-byte block from each row.
    #[track_caller]
    pub fn integer_rows(self, core: &mut Core, to: Local, x: Local, transposed: Slots) {
        let x = self.halve(core, x, x, DType::I32.per_block());
        let transposed = transposed.slot(0, x.cols(), x.rows());
        core.transpose(transposed, x);
        let row = self.columns(core, transposed);
        core.transpose(to, row);
    }

    /// Repeatedly combines the two halves of each row until at most `lanes` elements remain.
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

    /// Reduces each column of `x` into the first row of `x`, and returns that row.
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
