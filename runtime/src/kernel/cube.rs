//! Multiplications, and the ways out of L0C.

use catlass_base::HazardKind::{IllegalField, IllegalPath, Misaligned};
use catlass_base::space::{BLOCK, round_up};
use catlass_base::{DType, FRACTAL, Layout, Order, Pipe, Space};

use super::core::require;
use super::{Core, Global, Local};
use crate::sim::isa::{
    Accumulate, Activation, Address, Fixpipe, Memory, Mmad, Number, Output, SHORT_MMAD, SUMS_LINE,
    Scale, Start, UnitFlag, narrow_id,
};
use crate::sim::view::saturate;

/// The matrices in L0A whose k a transposing load has rounded up to 16. Their `mmad` has to say so.
#[derive(Clone, Default, PartialEq)]
pub(super) struct AlignedDepths(pub Vec<Local>);

impl AlignedDepths {
    pub fn remember(&mut self, matrix: Local) {
        self.0.push(matrix);
    }

    /// Forgets those that another matrix is loaded over.
    #[inline(always)]
    pub fn forget(&mut self, loaded: Local) {
        if !self.0.is_empty() {
            self.0.retain(|known| !holds(known, loaded) && !holds(&loaded, *known));
        }
    }

    #[inline(always)]
    fn around(&self, matrix: Local) -> Option<&Local> {
        self.0.iter().find(|known| holds(known, matrix))
    }
}

/// Whether `inner` starts within `outer`.
fn holds(outer: &Local, inner: Local) -> bool {
    let bytes = outer.layout.bytes(outer.space, outer.dtype, outer.rows(), outer.cols());
    let is_within =
        inner.offset.checked_sub(outer.offset).is_some_and(|into| (into as usize) < bytes);
    outer.space == inner.space && is_within
}

/// The cube and the fixpipe.
impl Core<'_> {
    /// M: `to = a × b`, or `to += a × b`. Integer sums saturate.
    #[track_caller]
    pub fn mmad(&mut self, to: Local, a: Local, b: Local, accumulate: bool, unit: UnitFlag) {
        self.begin("mmad");
        self.multiply(to, [a, b], if accumulate { Start::Sums } else { Start::Zero }, unit);
    }

    /// M: `to = bias + a × b`, with a row from the bias table.
    #[track_caller]
    pub fn mmad_onto(&mut self, to: Local, a: Local, b: Local, bias: Local, unit: UnitFlag) {
        self.begin("mmad_onto");
        self.admit(bias);
        require!(
            self,
            bias.space == Space::BiasTable,
            IllegalPath,
            "a bias comes from the bias table"
        );
        let is_row =
            (bias.layout, bias.rows, bias.cols, bias.dtype) == (Layout::Rows, 1, to.cols, to.dtype);
        require!(
            self,
            is_row,
            IllegalField,
            "the bias must be one row of {} {} values",
            to.cols,
            to.dtype
        );
        self.multiply(to, [a, b], Start::Bias(bias.offset), unit);
    }

    /// FIX: L0C to global memory, rounded to its type. It leaves the padding of zN as it is.
    ///
    /// A column-major matrix starts on a multiple of 32 bytes. Of the 32-bit types only f32 can be zN,
    /// and not with the unit flag.
    #[track_caller]
    pub fn fixpipe(&mut self, to: Global, from: Local, activation: Activation, unit: UnitFlag) {
        self.begin("fixpipe");
        let (soc, has_elements) = (self.soc(), self.admit(from));
        self.admit_global(to, true);
        require!(self, !soc.is_coupled(), IllegalPath, "this core has no pipe FIX");
        self.require_sums(from, Memory::Global, [to.rows, to.cols]);
        require!(
            self,
            soc.fixpipe_stores(from.dtype, to.dtype, to.order),
            IllegalField,
            "the fixpipe of {} cannot turn {} into {} {}",
            soc.name(),
            from.dtype,
            to.dtype,
            to.order
        );
        let number = Number::of(to.dtype);
        let store = Fixpipe {
            number,
            scale: if soc.fixpipe_converts(number) {
                Scale::None
            } else {
                Scale::Scalar(1.0_f32.to_bits().into())
            },
            saturates: self.state.saturates,
            atomic: self.accumulate(to.dtype),
            ..drain(to.address(), if to.lines() > 1 { to.pitch } else { 1 }, from, activation, unit)
        };
        match to.order {
            _ if !has_elements => {}
            Order::RowMajor => self.store(store),
            Order::ColMajor => self.store(Fixpipe { output: Output::Dn, ..store }),
            Order::Zn | Order::Nz => self.store_strips(store, to),
        }
    }

    /// FIX: L0C to the UB of one of this block's vector cores, on a chip that has the path. It writes
    /// whole blocks of 32 bytes.
    #[track_caller]
    pub fn send(
        &mut self,
        lane: usize,
        to: Local,
        from: Local,
        activation: Activation,
        unit: UnitFlag,
    ) {
        self.begin("send");
        self.require_path(self.soc().fixpipe_reaches_ub(), Memory::of(from.space), Memory::Ub);
        let target = Address::in_partner(narrow_id(lane), to.offset as usize);
        self.sums_to_ub(target, to, from, activation, unit);
    }

    /// V: L0C to UB, on a coupled core. It writes whole blocks of 32 bytes.
    #[track_caller]
    pub fn unload(&mut self, to: Local, from: Local) {
        self.begin("unload");
        self.sums_to_ub(to.address(), to, from, Activation::Identity, UnitFlag::Off);
    }

    #[inline(always)]
    fn multiply(&mut self, to: Local, [a, b]: [Local; 2], start: Start, unit: UnitFlag) {
        let places = [
            (a, Space::L0a, self.soc().l0a_layout()),
            (b, Space::L0b, Layout::Nz),
            (to, Space::L0c, Layout::Zn),
        ];
        for (operand, space, layout) in places {
            self.admit(operand);
            require!(
                self,
                operand.space == space,
                IllegalPath,
                "mmad needs {space}, not {}",
                operand.space
            );
            let is_dense =
                operand.layout == layout && operand.pitch as usize == operand.dense_pitch();
            require!(self, is_dense, IllegalField, "mmad needs a dense {layout} matrix in {space}");
        }
        let multiply = (a.rows, a.cols, b.cols) == (to.rows, b.rows, to.cols);
        require!(self, multiply, IllegalField, "the shapes do not multiply");
        let sums = a.dtype.accumulator();
        require!(
            self,
            to.dtype == sums,
            IllegalField,
            "products of {} add up in {sums}, not {}",
            a.dtype,
            to.dtype
        );
        let aligned = self.state.aligned_depths.around(a).map(|whole| whole.offset);
        require!(
            self,
            aligned.is_none_or(|start| start == a.offset),
            IllegalField,
            "a transposing load has rounded this matrix's k up to 16, so mmad only takes it from its start"
        );

        // One row would switch to GEMV mode. And the chip counts only whole fractals when it decides
        // whether the next multiplication can overtake this one, where kernels count all.
        let [mut m, mut n] = [if to.rows == 1 { FRACTAL } else { to.rows() }, to.cols()];
        if (m / FRACTAL) * (n / FRACTAL) < SHORT_MMAD && to.fractals() >= SHORT_MMAD {
            [m, n] = [m, n].map(|size| round_up(size, FRACTAL));
        }
        self.emit(Mmad {
            to: to.offset,
            a: a.offset,
            b: b.offset,
            dtypes: [a.dtype, b.dtype],
            m: saturate(m),
            n: saturate(n),
            k: a.cols,
            start,
            unit,
            k_direction_align: aligned.is_some(),
            disable_gemv: false,
            is_microscaled: self.state.microscales,
        });
    }

    /// Ascend C has one call with no barrier before it, and that neither scales to fp8 nor transposes.
    fn store(&mut self, store: Fixpipe) {
        if (store.scale != Scale::None || store.output == Output::Dn) && store.n_size > 0 {
            self.emit_barrier(Pipe::Fixpipe);
        }
        self.emit(store);
    }

    fn require_sums(&mut self, from: Local, target: Memory, [rows, cols]: [u32; 2]) {
        self.require_path(from.space == Space::L0c, Memory::of(from.space), target);
        self.require_shape(from, rows, cols);
        let are_sums = from.layout == Layout::Zn && matches!(from.dtype, DType::F32 | DType::I32);
        require!(
            self,
            are_sums,
            IllegalField,
            "L0C holds zN of f32 or i32, not {} of {}",
            from.layout,
            from.dtype
        );
    }

    /// The fixpipe only stores whole strips as NZ, so a narrower last one goes as rows.
    fn store_strips(&mut self, store: Fixpipe, to: Global) {
        let width = to.dtype.per_block();
        let (whole, output) =
            (to.cols() / width * width, if width < FRACTAL { Output::NzSplit } else { Output::Nz });
        self.store(Fixpipe {
            n_size: saturate(whole),
            dst_stride: saturate(to.pitch),
            output,
            ..store
        });
        if whole < to.cols() {
            let message =
                "the last strip of this zN matrix is not whole, and starts inside a fractal of L0C";
            require!(self, whole.is_multiple_of(FRACTAL), Misaligned, "{message}");
            self.store(Fixpipe {
                to: store.to.plus(whole / width * to.pitch * BLOCK),
                from: store.from + saturate(whole / FRACTAL * store.strip_bytes()),
                n_size: saturate(to.cols() - whole),
                dst_stride: width as u32,
                ..store
            });
        }
    }

    fn sums_to_ub(
        &mut self,
        target: Address,
        to: Local,
        from: Local,
        activation: Activation,
        unit: UnitFlag,
    ) {
        self.admit(from);
        self.admit(to);
        self.require_path(to.space == Space::Ub, Memory::of(from.space), Memory::of(to.space));
        self.require_sums(from, Memory::Ub, [to.rows, to.cols]);
        self.require_type(to.dtype, from.dtype);
        require!(
            self,
            to.layout == Layout::Rows,
            IllegalField,
            "this copy turns zN accumulators into plain rows"
        );
        let pitch = to.pitch as usize / to.dtype.bytes(1);
        self.emit(Fixpipe {
            n_size: to.padded().cols,
            ..drain(target, pitch, from, activation, unit)
        });
    }
}

/// Sums to rows of the same type, `pitch` elements apart.
fn drain(
    to: Address,
    pitch: usize,
    from: Local,
    activation: Activation,
    unit: UnitFlag,
) -> Fixpipe {
    Fixpipe {
        to,
        from: from.offset,
        sums: Number::of(from.dtype),
        number: Number::of(from.dtype),
        m_size: from.rows,
        n_size: from.cols,
        src_stride: from.pitch / SUMS_LINE as u32,
        dst_stride: saturate(pitch),
        output: Output::ROWS,
        scale: Scale::None,
        activation,
        unit,
        saturates: false,
        atomic: Accumulate::OFF,
    }
}
