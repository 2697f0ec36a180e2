//! The vector unit's calls. Each checks its matrices, and becomes instructions of 256-byte repeats.

mod cast;
mod compare;
mod passes;
mod reduce;
mod rows;
mod scratch;
mod transpose;

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned};
use catlass_base::isa::Form;
use catlass_base::space::BLOCK;
use catlass_base::{DType, Layout, Space};

use self::rows::Rows;
pub(super) use self::scratch::Scratch;
use super::core::require;
use super::{Core, Local};
use crate::sim::isa::{Fold, Mask, Math, Number, Operation, Relation, Rounding, Vector};
use crate::sim::values::number;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $math:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Local, x: Local) {
            self.begin(stringify!($name));
            self.element_wise(to, [x], &|core, to, [x]| core.math(Math::$math, to, &[x], 0));
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident: $math:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Local, x: Local, y: Local) {
            self.begin(stringify!($name));
            self.element_wise(to, [x, y], &|core, to, sources| core.math(Math::$math, to, &sources, 0));
        }
    )*};
}

macro_rules! with_scalar {
    ($($(#[$doc:meta])* $name:ident: $math:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Local, x: Local, y: f32) {
            self.begin(stringify!($name));
            self.element_wise(to, [x], &|core, to, [x]| core.with_scalar(Math::$math, to, x, y));
        }
    )*};
}

/// The vector unit, element by element in UB. A source of one row or one column is repeated. It
/// must be the target itself or share no byte with it. Types must agree, except in a cast, and a scalar
/// is first rounded to that type.
/// It computes in `f32` and `f16`; and `add`, `sub`, `mul`, `max`, `min` and `fill` in `i32` too, which wraps.
///
/// A call that the chip has no single instruction for keeps values in the last
/// [`SCRATCH_BYTES`](super::SCRATCH_BYTES) of UB, which the kernel's own slots must then leave free. `docs/kernels.md`
/// lists these calls.
impl Core<'_> {
    unary! {
        /// `|x|`.
        abs: Abs,
        /// `e^x`.
        exp: Exp,
        /// The natural logarithm.
        ln: Ln,
        /// `√x`.
        sqrt: Sqrt,
    }

    binary! {
        /// `x + y`.
        add: Add,
        /// `x - y`.
        sub: Sub,
        /// `x * y`.
        mul: Mul,
        /// `x / y`.
        div: Div,
        /// The greater, or NaN if either is.
        max: Max,
        /// The lesser, or NaN if either is.
        min: Min,
    }

    with_scalar! {
        /// `x + y`.
        add_scalar: Adds,
        /// `x * y`.
        mul_scalar: Muls,
        /// The greater, or NaN if either is.
        max_scalar: Maxs,
        /// The lesser, or NaN if either is.
        min_scalar: Mins,
        /// `x` where it is positive, else `x * y`.
        leaky_relu: LeakyRelu,
        /// `to += x * y`, rounded once.
        axpy: Axpy,
    }

    /// Converts to or from `f32`, rounding to nearest even, or widens 8 or 4 bits to `f16`;
    /// between equal types, copies.
    #[track_caller]
    pub fn cast(&mut self, to: Local, x: Local) {
        self.begin("cast");
        let (soc, from) = (self.soc(), x.dtype);
        let target = if to.dtype == DType::Hf32 { DType::F32 } else { to.dtype };
        let widens =
            from.bits() <= 8 && (target == DType::F16 || (from, target) == (DType::I4, DType::I8));
        let converts = soc.vector_reads(from)
            && soc.vector_writes(target)
            && (widens || [from, target].contains(&DType::F32));
        require!(
            self,
            from == to.dtype || converts,
            IllegalField,
            "no cast turns {from} into {}",
            to.dtype
        );
        let repeats = [x.rows, x.cols] != [to.rows, to.cols];
        require!(
            self,
            !repeats || to.dtype.bits() != 4,
            IllegalField,
            "a cast to 4 bits repeats nothing"
        );
        if let Some((to, [x])) = self.repeated_operands(to, [x]) {
            self.convert_repeated(to, x);
        }
    }

    /// 1 where `x == y`, else 0.
    #[track_caller]
    pub fn equal(&mut self, to: Local, x: Local, y: Local) {
        self.begin("equal");
        self.element_wise(to, [x, y], &|core, to, sources| {
            core.indicate(Relation::Eq, to, sources)
        });
    }

    /// 1 where `x > y`, else 0.
    #[track_caller]
    pub fn greater(&mut self, to: Local, x: Local, y: Local) {
        self.begin("greater");
        self.element_wise(to, [x, y], &|core, to, sources| {
            core.indicate(Relation::Gt, to, sources)
        });
    }

    /// Sets `to` to `y` where `x` is zero, whatever it held, and leaves the rest.
    #[track_caller]
    pub fn mask(&mut self, to: Local, x: Local, y: f32) {
        self.begin("mask");
        self.element_wise(to, [x], &|core, to, [x]| {
            let [zero, y] = [0.0, y].map(|value| core.constant(to, scalar_bits(to.number, value)));
            core.choose(Relation::Eq, to, [x, zero], [y, to]);
        });
    }

    /// `x` with its rows as columns. It shares no byte with the target.
    #[track_caller]
    pub fn transpose(&mut self, to: Local, x: Local) {
        self.begin("transpose");
        self.require_same_type(to, x);
        require!(
            self,
            [x.cols, x.rows] == [to.rows, to.cols],
            IllegalField,
            "the target must have the source's shape, turned"
        );
        if let Some((to, [x])) = self.operands(to, [x], false) {
            self.transpose_rows(to, x);
        }
    }

    /// The sum of each row of `x`, to a target of one column. It is seven times slower than `add`.
    #[track_caller]
    pub fn row_sum(&mut self, to: Local, x: Local) {
        self.begin("row_sum");
        self.reduce(Fold::Sum, to, x);
    }

    /// Writes the greatest value of each row, or NaN if the row has one.
    #[track_caller]
    pub fn row_max(&mut self, to: Local, x: Local) {
        self.begin("row_max");
        self.reduce(Fold::Max, to, x);
    }

    /// Sets each row to `first`, `first + 1` and so on.
    #[track_caller]
    pub fn ramp(&mut self, to: Local, first: f32) {
        self.begin("ramp");
        if let Some((to, [])) = self.operands(to, [], true) {
            self.count_up(to.block(0, 0, 1, to.cols), first);
            self.copy(
                to.block(1, 0, to.rows - 1, to.cols),
                Rows { pitch: 0, rows: to.rows - 1, ..to },
            );
        }
    }

    /// Sets every element to `value`. A type of 8 or 4 bits needs rows of an even number of bytes.
    #[track_caller]
    pub fn fill(&mut self, to: Local, value: f32) {
        self.begin("fill");
        let Some((to, [])) = self.operands(to, [], true) else { return };
        let (bits, mut scalar) = (to.number.bits(), scalar_bits(to.number, value));
        if bits >= 16 || !(to.cols * bits).is_multiple_of(16) {
            return self.math(Math::Duplicate, to, &[], scalar);
        }
        scalar *= 0xffff / ((1 << bits) - 1);
        self.math(Math::Duplicate, to.as_halves(), &[], scalar);
    }
}

/// A scalar operand, in an instruction's type. To an integer, it is rounded towards zero.
fn scalar_bits(number: Number, value: f32) -> u32 {
    if number == Number::F32 {
        return value.to_bits();
    }
    let rounding = if number.range().is_some() { Rounding::Trunc } else { Rounding::Rint };
    (number::encode(number, value.into(), rounding, false) & (u64::MAX >> (64 - number.bits())))
        as u32
}

/// What the calls share.
impl Core<'_> {
    fn has(&self, math: Math, number: Number) -> bool {
        self.soc().has(math.mnemonic(), Form::Type(number))
    }

    fn require_same_type(&mut self, to: Local, source: Local) {
        require!(
            self,
            source.dtype == to.dtype,
            IllegalField,
            "only a cast turns {} into {}",
            source.dtype,
            to.dtype
        );
    }

    /// Checks a call's matrices, and gives them unless one is empty.
    fn operands<const N: usize>(
        &mut self,
        to: Local,
        sources: [Local; N],
        allows_in_place: bool,
    ) -> Option<(Rows, [Rows; N])> {
        let mut has_elements = true;
        for local in sources.into_iter().chain([to]) {
            has_elements &= self.admit(local);
            let is_plain = (local.space, local.layout) == (Space::Ub, Layout::Rows);
            require!(self, is_plain, IllegalPath, "the vector unit works on plain rows in UB");
            if has_elements && !(local.offset as usize).is_multiple_of(BLOCK) {
                self.refuse_at(
                    Misaligned,
                    format!("addresses in UB are multiples of {BLOCK}"),
                    local,
                );
            }
        }
        let (target, sources) = (Rows::of(to), sources.map(Rows::of));
        for source in sources.iter().filter(|_| has_elements) {
            let (ours, theirs) = (target.footprint(), source.footprint());
            let is_apart = (ours == theirs && allows_in_place) || ours.overlap(&theirs).is_none();
            require!(
                self,
                is_apart,
                IllegalField,
                "a source and the target must be the same bytes or share none"
            );
        }
        has_elements.then_some((target, sources))
    }

    /// As [`Self::operands`], with a source of one row repeated for each of the target's.
    fn repeated_operands<const N: usize>(
        &mut self,
        to: Local,
        sources: [Local; N],
    ) -> Option<(Rows, [Rows; N])> {
        let operands = self.operands(to, sources, true);
        for source in sources {
            let fits = [1, to.rows].contains(&source.rows) && [1, to.cols].contains(&source.cols);
            require!(
                self,
                fits,
                IllegalField,
                "a source must have the target's shape, or one row or column to repeat"
            );
        }
        let (to, sources) = operands?;
        Some((
            to,
            sources.map(|it| {
                if it.rows < to.rows { Rows { pitch: 0, rows: to.rows, ..it } } else { it }
            }),
        ))
    }

    /// Runs `body` on the target and on sources of its shape, in one or more parts.
    fn element_wise<const N: usize>(
        &mut self,
        to: Local,
        sources: [Local; N],
        body: &dyn Fn(&mut Self, Rows, [Rows; N]),
    ) {
        sources.iter().for_each(|source| self.require_same_type(to, *source));
        require!(
            self,
            to.dtype.bits() >= 16,
            IllegalField,
            "the vector unit does not compute in {}",
            to.dtype
        );
        if let Some((to, sources)) = self.repeated_operands(to, sources) {
            self.with_columns_spread(to, sources, body);
        }
    }

    /// One element-wise instruction over whole matrices.
    fn math(&mut self, math: Math, to: Rows, sources: &[Rows], scalar: u32) {
        // A plain copy and a fill change no value.
        let saturates = self.state.saturates && !matches!(math, Math::Copy | Math::Duplicate);
        self.apply(Operation::Math(math), to, sources, scalar, saturates);
    }

    /// Where the chip lacks the instruction with a scalar, it takes a block of that scalar.
    fn with_scalar(&mut self, math: Math, to: Rows, x: Rows, y: f32) {
        let scalar = scalar_bits(to.number, y);
        let with_tensor = match math {
            _ if self.has(math, to.number) => None,
            Math::Adds => Some(Math::Add),
            Math::Muls => Some(Math::Mul),
            Math::Maxs => Some(Math::Max),
            Math::Mins => Some(Math::Min),
            Math::LeakyRelu if to.number.range().is_none() => return self.leak(to, x, y),
            _ => None,
        };
        match with_tensor {
            None => self.math(math, to, &[x], scalar),
            Some(math) => self.scoped(|core| {
                let y = core.constant(to, scalar);
                core.math(math, to, &[x, y], 0);
            }),
        }
    }

    /// `max(x, 0) + min(x, 0) * slope`.
    fn leak(&mut self, to: Rows, x: Rows, slope: f32) {
        let zero = self.constant(to, 0);
        self.in_tiles([to, x, zero], to.number, 1, &|core, [to, x, zero], negative| {
            core.math(Math::Min, negative, &[x, zero], 0);
            core.with_scalar(Math::Muls, negative, negative, slope);
            core.math(Math::Max, to, &[x, zero], 0);
            core.math(Math::Add, to, &[to, negative], 0);
        });
    }

    /// Within a repeat, each bit of a lane's number is one masked addition. Then the row doubles.
    fn count_up(&mut self, row: Rows, first: f32) {
        let mut done = row.cols.min(8 * row.number.per_block());
        let start = row.block(0, 0, 1, done);
        self.math(Math::Duplicate, start, &[], 0);
        for bit in (0..).map(|bit| 1 << bit).take_while(|&bit| bit < done) {
            let lanes =
                (0..done).filter(|lane| lane & bit != 0).fold(0, |mask, lane| mask | 1 << lane);
            let (scalar, mask) = (scalar_bits(row.number, bit as f32), Mask::of(lanes));
            let add = passes::one_repeat(Operation::Math(Math::Adds), start, start, mask);
            self.emit_vector(Vector { scalar, ..add });
        }
        while done < row.cols {
            let more = done.min(row.cols - done);
            self.with_scalar(
                Math::Adds,
                row.block(0, done, 1, more),
                row.block(0, 0, 1, more),
                done as f32,
            );
            done += more;
        }
        self.with_scalar(Math::Adds, row, row, first);
    }
}
