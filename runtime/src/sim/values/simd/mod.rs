//! The host's vector instructions, behind one trait, chosen at run time.
//!
//! Every level gives the same bits: multiply-adds are fused, conversions round to nearest even,
//! and nothing else here does arithmetic.
#![expect(unsafe_code, reason = "intrinsics that the build's baseline target does not guarantee")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use std::fmt;

/// One line of a fractal.
pub(super) type Line = [u8; 32];
pub(super) type Fractal = [Line; 16];
pub(super) type Floats = [f32; 16];

/// A proof that the host has an instruction set, and the operations that need it.
///
/// Code is only compiled for that set if it is inlined into [`Simd::enter`].
pub(super) trait Simd: Copy {
    /// Sixteen floats in registers.
    type Lanes: Copy;

    /// The block of accumulators that fits in registers: rows, and columns in units of sixteen.
    const BLOCK: [usize; 2];

    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
    fn splat(self, value: f32) -> Self::Lanes;
    fn load(self, values: &Floats) -> Self::Lanes;
    fn store(self, lanes: Self::Lanes) -> Floats;
    fn mul_add(self, a: Self::Lanes, b: Self::Lanes, sum: Self::Lanes) -> Self::Lanes;

    /// Runs `work` with the host's best product of pairs of 16-bit integers into 32-bit sums.
    fn with_pairs(self, work: impl Loop<Self>);

    /// The product of four unsigned bytes and four signed ones, if the host has an instruction for it.
    fn quads(self) -> Option<impl Product<Self>> {
        None::<Fused<Self>>
    }

    fn widen_f16(self, halves: &Line) -> Floats;
    fn narrow_f16(self, values: &Floats) -> Line;

    /// Transposes 16 × 16 elements of two bytes.
    fn transpose_halves(self, fractal: &Fractal) -> Fractal;

    /// Transposes 16 × 8 elements of four bytes into 8 × 16, two lines to a row.
    fn transpose_words(self, fractal: &Fractal) -> Fractal;

    /// Hints that this byte will be read soon.
    fn prefetch(self, _byte: *const u8) {}

    /// Hints that this byte will be read next.
    fn prefetch_near(self, _byte: *const u8) {}
}

/// One way to add products to accumulators, and a proof that the host has it.
pub(super) trait Product<S: Simd>: Copy {
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
    fn mul_add(self, a: S::Lanes, b: S::Lanes, sum: S::Lanes) -> S::Lanes;
}

/// Something to do with whichever product was chosen.
pub(super) trait Loop<S: Simd> {
    fn run(self, simd: S, product: impl Product<S>);
}

/// The product of floats.
#[derive(Clone, Copy)]
pub(super) struct Fused<S>(pub S);

impl<S: Simd> Product<S> for Fused<S> {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enter(work)
    }

    #[inline(always)]
    fn mul_add(self, a: S::Lanes, b: S::Lanes, sum: S::Lanes) -> S::Lanes {
        self.0.mul_add(a, b, sum)
    }
}

/// Something to do with whichever instruction set was chosen.
pub(super) trait Task {
    fn run(self, simd: impl Simd);
}

/// A set of vector instructions that this host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SimdLevel(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable,
}

impl SimdLevel {
    /// The levels that this host has, fastest first. The last is portable Rust.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Level::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Level::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Level::Neon),
            Some(Level::Portable),
        ];
        levels.into_iter().flatten().map(Self)
    }

    /// The fastest level that this host has, which a new device uses.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Level::Portable))
    }

    pub(super) fn dispatch(self, task: impl Task) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => task.run(simd),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => task.run(simd),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd) => task.run(simd),
            Level::Portable => task.run(portable::Portable),
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            Level::Portable => "portable",
        })
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast;
    use half::f16;

    use super::*;

    struct AgreesWithDefinitions;

    impl<S: Simd> Loop<S> for AgreesWithDefinitions {
        fn run(self, simd: S, product: impl Product<S>) {
            let a: [i16; 32] = std::array::from_fn(|index| index as i16 * 8 - 128);
            let b: [i16; 32] = std::array::from_fn(|index| 127 - index as i16 * 7);
            let [x, y, sums] = [cast(a), cast(b), cast([-5; 16])].map(|words| simd.load(&words));
            let sums: [i32; 16] = cast(simd.store(product.enter(|| product.mul_add(x, y, sums))));
            let term = |at: usize| i32::from(a[at]) * i32::from(b[at]);
            assert_eq!(sums, std::array::from_fn(|lane| term(2 * lane) + term(2 * lane + 1) - 5));
        }
    }

    impl Task for AgreesWithDefinitions {
        fn run(self, simd: impl Simd) {
            simd.with_pairs(Self);

            let counting: [u16; 256] = std::array::from_fn(|index| index as u16);
            let halves: [u16; 256] = cast(simd.transpose_halves(&cast(counting)));
            assert!((0..256).all(|at| usize::from(halves[at]) == at % 16 * 16 + at / 16));

            let counting: [u32; 128] = std::array::from_fn(|index| index as u32);
            let words: [u32; 128] = cast(simd.transpose_words(&cast(counting)));
            assert!((0..128).all(|at| words[at] as usize == at % 16 * 8 + at / 16));

            for bits in (0..=u16::MAX).filter(|&bits| !f16::from_bits(bits).is_nan()) {
                let exact = f16::from_bits(bits).to_f32_const();
                assert_eq!(simd.widen_f16(&cast([bits; 16]))[7].to_bits(), exact.to_bits());

                // The tie with the next value up, and the floats on either side of it.
                let tie = exact.midpoint(f16::from_bits(bits.wrapping_add(1)).to_f32_const());
                for value in [exact, tie, tie.next_down(), tie.next_up()] {
                    let narrowed: [f16; 16] = cast(simd.narrow_f16(&[value; 16]));
                    let wanted = f16::from_f32_const(value);
                    assert!(value.is_nan() || narrowed[7].to_bits() == wanted.to_bits(), "{value}");
                }
            }
        }
    }

    #[test]
    fn every_level_transposes_and_converts_by_the_definitions() {
        SimdLevel::available().for_each(|level| level.dispatch(AgreesWithDefinitions));
    }
}
