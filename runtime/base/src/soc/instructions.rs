//! Which instructions a chip has, and the ways that kernels take around those that it lacks.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Soc;
use crate::isa::{Form, Memory, Mnemonic, Number, Rounding, Varies};
use crate::{DType, Error, FRACTAL, Layout, Space, text};

/// For each instruction, a bit for each of its forms.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<String>>")]
pub(super) struct Table([[u64; 4]; Mnemonic::ALL.len()]);

impl Default for Table {
    fn default() -> Self {
        Self([[0; _]; _])
    }
}

/// The index and the mask of a form's bit. The forms of one instruction are all of one kind.
#[inline(always)]
fn bit(form: Form) -> (usize, u64) {
    let index = match form {
        Form::Path(from, to) => from as usize * Memory::ALL.len() + to as usize,
        Form::Place(memory) => memory as usize,
        Form::Conversion(from, to) => from as usize * Number::ALL.len() + to as usize,
        Form::Type(number) => number as usize,
        Form::Any => 0,
    };
    (index / 64, 1 << (index % 64))
}

impl Table {
    #[inline(always)]
    pub fn has(&self, mnemonic: Mnemonic, form: Form) -> bool {
        let (word, mask) = bit(form);
        self.0[mnemonic as usize][word] & mask != 0
    }

    pub fn insert(&mut self, mnemonic: Mnemonic, form: Form) {
        let (word, mask) = bit(form);
        self.0[mnemonic as usize][word] |= mask;
    }
}

impl TryFrom<BTreeMap<String, Vec<String>>> for Table {
    type Error = Error;

    fn try_from(lists: BTreeMap<String, Vec<String>>) -> Result<Self, Error> {
        let mut table = Self::default();
        for (name, forms) in &lists {
            let mnemonic = find("instruction", name, Mnemonic::ALL, Mnemonic::word)?;
            for form in forms {
                table.insert(mnemonic, parse_form(mnemonic, form)?);
            }
        }
        Ok(table)
    }
}

fn find<T: Copy>(
    kind: &'static str,
    word: &str,
    all: &[T],
    word_of: fn(T) -> &'static str,
) -> Result<T, Error> {
    let bare = |word: &'_ str| word.bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>();
    let given = bare(word);
    let found = all.iter().copied().find(|&it| bare(word_of(it)).eq_ignore_ascii_case(&given));
    found.ok_or_else(|| Error::unknown(kind, word, all.iter().copied().map(word_of)))
}

fn parse_form(mnemonic: Mnemonic, word: &str) -> Result<Form, Error> {
    let memory = |word| find("memory", word, Memory::ALL, Memory::word);
    let number = |word: &str| {
        let found = find("type", word, Number::ALL, Number::word);
        found.or_else(|error| word.parse().map(Number::of).map_err(|_| error))
    };
    match (mnemonic.varies(), word.split_once('>')) {
        (Varies::ByPath, Some((from, to))) => Ok(Form::Path(memory(from)?, memory(to)?)),
        (Varies::ByConversion, Some((from, to))) => {
            Ok(Form::Conversion(number(from)?, number(to)?))
        }
        (Varies::ByPlace, None) => memory(word).map(Form::Place),
        (Varies::ByType, None) => number(word).map(Form::Type),
        (Varies::Never, None) if text::fold(word) == "any" => Ok(Form::Any),
        (varies, _) => {
            let example = match varies {
                Varies::ByPath => "paths, such as `GM>L1`",
                Varies::ByConversion => "conversions, such as `f32>f16`",
                Varies::ByPlace => "buffers, such as `L1`",
                Varies::ByType => "types, such as `f16`",
                Varies::Never => "only `any`",
            };
            Err(Error::Invalid(format!("`{mnemonic}` lists {example}, not `{word}`")))
        }
    }
}

/// How the vector unit converts one type to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastRoute {
    /// With one instruction.
    Direct(Rounding),
    /// To this type first, which holds every value; or, to an integer, enough to round it the same.
    Through(Number),
    /// From fp8 to f16, by operations on the bits.
    ByBits,
    /// The chip has no way, and the simulator lends it one instruction.
    StandIn,
}

/// What the checker and the kernel calls both need to know of the instruction set.
#[doc(hidden)]
impl Soc {
    /// Whether the chip has this form of an instruction.
    #[inline(always)]
    pub fn has(&self, mnemonic: Mnemonic, form: Form) -> bool {
        self.0.instructions.has(mnemonic, form)
    }

    /// Whether the simulator runs this form, although the chip's documents do not give it.
    #[inline]
    pub fn stands_in(&self, mnemonic: Mnemonic, form: Form) -> bool {
        self.0.stand_ins.has(mnemonic, form)
    }

    /// Whether kernel calls become the same instructions on both chips.
    pub fn has_instructions_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0, &other.0);
        (&ours.instructions, &ours.stand_ins) == (&theirs.instructions, &theirs.stand_ins)
            && (ours.l0a_is_zn, &ours.fixpipe_types) == (theirs.l0a_is_zn, &theirs.fixpipe_types)
            && (ours.fixpipe_transposes, ours.fixpipe_reaches_ub)
                == (theirs.fixpipe_transposes, theirs.fixpipe_reaches_ub)
            && ours.bias_types.iter().all(|dtype| theirs.bias_types.contains(dtype))
            && ours.event_ids <= theirs.event_ids
    }

    /// The value of `__NPU_ARCH__` for Ascend C on this chip.
    pub fn npu_arch(&self) -> usize {
        if self.fixpipe_reaches_ub() { 3510 } else { 2201 }
    }

    /// The bytes in a memory; zero if the chip lacks it.
    #[inline(always)]
    pub fn bytes_of(&self, memory: Memory) -> usize {
        let bytes = &self.0.bytes;
        match memory {
            Memory::Global => bytes.hbm as usize,
            Memory::L1 => bytes.l1,
            Memory::L0a => bytes.l0a,
            Memory::L0b => bytes.l0b,
            Memory::L0c => bytes.l0c,
            Memory::BiasTable => bytes.bias_table,
            Memory::FixpipeBuffer => bytes.fixpipe,
            Memory::Ub => bytes.ub,
            Memory::L0aMx => bytes.l0a_mx,
            Memory::L0bMx => bytes.l0b_mx,
        }
    }

    /// How to convert between two different types, rounding to nearest even.
    #[inline]
    pub fn cast_route(&self, from: Number, to: Number) -> CastRoute {
        use Number::{Bf16, F4e2m1, F16, F32};
        let direct = |from, to| {
            let mut modes = [Rounding::None, Rounding::Rint].into_iter();
            modes.find(|mode| self.has(mode.mnemonic(), Form::Conversion(from, to)))
        };
        let is_byte = |number: Number| number.bits() <= 8 && number.range().is_some();
        let is_fp8 = from.bits() == 8 && !is_byte(from);
        let shifts = self.has(Mnemonic::ShiftLeft, Form::Type(Number::U16));
        match direct(from, to) {
            Some(rounding) => CastRoute::Direct(rounding),
            None if from == F4e2m1 && direct(from, Bf16).is_some() => CastRoute::Through(Bf16),
            None if is_fp8 && direct(from, F32).is_some() => CastRoute::Through(F32),
            None if (is_fp8 || from == F4e2m1) && to == F16 && shifts => CastRoute::ByBits,
            None if from.bits() <= 8 && to != F16 => CastRoute::Through(F16),
            None if from == F32 && is_byte(to) => CastRoute::Through(F16),
            None => CastRoute::StandIn,
        }
    }

    /// Whether the cube multiplies these types with microscaling scales.
    pub fn microscales(&self, a: DType, b: DType) -> bool {
        let is_narrow = a.is_fp8() || a == DType::F4e2m1;
        is_narrow && self.multiplies(a, b) && self.has(Mnemonic::MmadMx, Form::Any)
    }

    /// Whether a load from L1 can transpose this type on its way to `target`.
    #[inline]
    pub fn transposes_into(&self, target: Space, dtype: DType) -> bool {
        let has = |mnemonic| self.has(mnemonic, Form::Path(Memory::L1, Memory::of(target)));
        match dtype.bits() {
            16 => true,
            32 => has(Mnemonic::Load3Dv2),
            8 => has(Mnemonic::LoadDataWithTranspose) || has(Mnemonic::LoadDataV2),
            _ if dtype == DType::F4e2m1 => has(Mnemonic::LoadDataV2),
            _ => target == Space::L0b && has(Mnemonic::LoadDataWithTranspose),
        }
    }

    /// The layout that the cube reads from L0A or L0B.
    #[inline]
    pub fn operand_layout(&self, space: Space) -> Layout {
        if space == Space::L0a { self.l0a_layout() } else { Layout::Nz }
    }
}

/// The side of the squares in which a load transposes elements of this width.
#[inline]
pub const fn square_side(bits: usize) -> usize {
    if bits >= 16 { FRACTAL } else { 256 / bits }
}
