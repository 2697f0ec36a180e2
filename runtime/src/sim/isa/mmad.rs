//! The cube's multiplication.

use std::fmt;

use catlass_base::isa::Form;
use catlass_base::space::{BLOCK, MX_ADDRESS_RATIO, MX_DEPTH, round_up};
use catlass_base::{DType, FRACTAL, Layout, Pipe, Soc};

use super::{
    Access, Address, Axis, Declared, Demand, FRACTAL_BYTES, Field, Memory, Mnemonic, U12, UnitFlag,
    Use, fields, rule, switches,
};

/// An `mmad` of fewer fractals of output than this is still writing when the next one starts, so
/// one that accumulates onto it needs a barrier in between.
pub const SHORT_MMAD: usize = 10;

/// The bytes of one line of a fractal in L0C: 16 sums.
pub(crate) const SUMS_LINE: usize = 64;

/// What an [`Mmad`] adds its products to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// Nothing: `cmatrixInitVal`.
    Zero,
    /// What L0C holds.
    Sums,
    /// The row at this offset in the bias table: `cmatrixSource`.
    Bias(u32),
}

/// A or B in L0. In both, a line runs along k.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tiles {
    pub offset: usize,
    /// The bytes from one band of 16 lines to the next, and from one strip to the next.
    pub steps: [usize; 2],
    pub depth: usize,
    pub dtype: DType,
}

/// Multiplies dense matrices in L0A and L0B into one in L0C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mmad {
    /// The offset of the sums in L0C.
    pub to: u32,
    /// The offset of A in L0A.
    pub a: u32,
    /// The offset of B in L0B.
    pub b: u32,
    /// The types of A and B.
    pub dtypes: [DType; 2],
    /// The rows of A. With 1, A is k contiguous elements and not fractals: GEMV mode.
    pub m: u32,
    /// The columns of B.
    pub n: u32,
    /// The depth.
    pub k: u32,
    /// What the sums start from.
    pub start: Start,
    /// The unit flag.
    pub unit: UnitFlag,
    /// Whether a band of f32 in L0A has room for a k that is rounded up to 16, not to 8.
    pub k_direction_align: bool,
    /// Whether A is fractals even with one row.
    pub disable_gemv: bool,
    /// Whether each 32 elements along k are scaled from L0A_MX and L0B_MX: `MmadMx`.
    pub is_microscaled: bool,
}

impl Mmad {
    #[inline(always)]
    pub(crate) fn is_gemv(&self) -> bool {
        self.m == 1 && !self.disable_gemv
    }

    /// Whether the next multiplication can overtake it. The vendor's rule rounds down.
    #[inline(always)]
    pub(crate) fn is_short(&self) -> bool {
        (self.m as usize / FRACTAL) * (self.n as usize / FRACTAL) < SHORT_MMAD
    }

    /// The fractals along m, n and k.
    #[inline(always)]
    pub(crate) fn fractals(&self) -> [usize; 3] {
        let depth = self.dtypes[0].bytes(self.k as usize).div_ceil(BLOCK);
        [(self.m as usize).div_ceil(FRACTAL), (self.n as usize).div_ceil(FRACTAL), depth]
    }

    /// The strips that a band of a zZ matrix A has room for.
    #[inline(always)]
    fn band_strips(&self) -> usize {
        let is_aligned = self.k_direction_align && self.dtypes[0].bits() == 32;
        round_up(self.fractals()[2], 1 + usize::from(is_aligned))
    }

    /// A and B, on a chip whose L0A has this layout.
    #[inline]
    pub(crate) fn factors(&self, l0a: Layout) -> [Tiles; 2] {
        let ([m, n, _], depth) = (self.fractals(), self.k as usize);
        let steps = match l0a {
            _ if self.is_gemv() => [0, BLOCK],
            Layout::Zz => [self.band_strips() * FRACTAL_BYTES, FRACTAL_BYTES],
            Layout::Zn | Layout::Nz | Layout::Rows => [FRACTAL_BYTES, m * FRACTAL_BYTES],
        };
        let a = Tiles { offset: self.a as usize, steps, depth, dtype: self.dtypes[0] };
        let steps = [FRACTAL_BYTES, n * FRACTAL_BYTES];
        [a, Tiles { offset: self.b as usize, steps, depth, dtype: self.dtypes[1] }]
    }

    /// The scales of A and of B. Each band of 16 lines has a block for every 64 of k, with two scales for each line.
    pub(crate) fn scales(&self) -> Option<[Access; 2]> {
        self.is_microscaled.then(|| {
            let ([m, n, _], band) = (self.fractals(), self.k as usize / MX_DEPTH * BLOCK);
            [(Memory::L0aMx, self.a, m), (Memory::L0bMx, self.b, n)].map(
                |(memory, operand, bands)| {
                    let at = Address::new(memory, operand as usize / MX_ADDRESS_RATIO);
                    Access::new(at, bands * band, Use::Read)
                },
            )
        })
    }

    /// The bytes from one strip of the sums to the next.
    #[inline(always)]
    pub(crate) fn strip_bytes(&self) -> usize {
        round_up(self.m as usize, FRACTAL) * SUMS_LINE
    }

    #[inline(always)]
    pub(crate) fn sums(&self) -> Access {
        let usage = if self.start == Start::Sums { Use::Update } else { Use::Write };
        let at = Address::new(Memory::L0c, self.to as usize);
        Access::new(at, self.fractals()[1] * self.strip_bytes(), usage)
    }
}

impl Declared for Mmad {
    fn name(&self) -> &'static str {
        if self.is_microscaled { "MmadMx" } else { "Mmad" }
    }

    #[inline(always)]
    fn pipe(&self, _: &Soc) -> Pipe {
        Pipe::Cube
    }

    fn count(&self) -> u32 {
        1
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0 || self.k == 0
    }

    #[inline(always)]
    fn needs(&self, _: &Soc, mut visit: impl FnMut(Mnemonic, Form)) {
        if self.disable_gemv {
            visit(Mnemonic::DisableGemv, Form::Any);
        }
        if self.is_microscaled {
            visit(Mnemonic::MmadMx, Form::Any);
        }
    }

    #[inline(always)]
    fn fields(&self, mut visit: impl FnMut(Field)) {
        fields! { visit;
            "m": self.m, 0..=U12;
            "n": self.n, 0..=U12;
            "k": self.k, 0..=U12;
        }
    }

    #[inline(always)]
    fn rules(&self, soc: &Soc) -> Result<(), String> {
        let [a, b] = self.dtypes;
        rule!(soc.multiplies(a, b), "{} cannot multiply {a} by {b}", soc.name());
        if self.is_microscaled {
            let alignment = FRACTAL * a.bytes(MX_DEPTH);
            rule!(soc.microscales(a, b), "only fp8 and fp4 are microscaled, not {a}");
            rule!((self.k as usize).is_multiple_of(MX_DEPTH), "k is a multiple of {MX_DEPTH}");
            let is_aligned = ((self.a | self.b) as usize).is_multiple_of(alignment);
            rule!(is_aligned, "microscaled {a} starts on a multiple of {alignment} bytes");
            rule!(!self.is_gemv(), "the simulator lacks scales in GEMV mode; set disableGemv");
        } else {
            rule!(a != DType::F4e2m1, "only MmadMx multiplies {a}");
        }
        let has_bias = matches!(self.start, Start::Bias(_));
        rule!(!has_bias || a != DType::I4, "a multiplication of i4 takes no bias");
        rule!(self.unit == UnitFlag::Off || soc.has_unit_flag(), "{} has no unit flag", soc.name());
        rule!(
            !self.k_direction_align || soc.l0a_layout() == Layout::Zz,
            "{} has no kDirectionAlign",
            soc.name()
        );
        Ok(())
    }

    #[inline(always)]
    fn accesses(&self, mut visit: impl FnMut(Access)) {
        let [m, n, k] = self.fractals();
        let read = |memory, offset: u32, bytes| {
            Access::new(Address::new(memory, offset as usize), bytes, Use::Read)
        };
        let band = k * if self.is_gemv() { BLOCK } else { FRACTAL_BYTES };
        let bands = Axis::new(m, self.band_strips() * FRACTAL_BYTES);
        visit(read(Memory::L0a, self.a, band).along([bands]));
        visit(read(Memory::L0b, self.b, n * k * FRACTAL_BYTES));
        self.scales().into_iter().flatten().for_each(&mut visit);
        if let Start::Bias(bias) = self.start {
            visit(read(Memory::BiasTable, bias, n * SUMS_LINE));
        }
        visit(self.sums());
    }

    #[inline(always)]
    fn demand(&self) -> Demand {
        let ([m, n, k], dtype) = (self.fractals(), self.dtypes[0]);
        Demand::Products { fractals: m * n, depth: k * dtype.per_block(), dtype }
    }

    fn modes(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", {} × {}", self.dtypes[0], self.dtypes[1])?;
        let modes = [
            (self.start == Start::Zero, "cmatrixInitVal"),
            (self.k_direction_align, "kDirectionAlign"),
            (self.is_gemv(), "GEMV"),
        ];
        switches(f, &modes)?;
        write!(f, ", unit flag {:?}", self.unit)
    }
}
