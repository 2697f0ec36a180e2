//! AVX-512, as every processor from Skylake on has it.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Floats, Fractal, Line, Loop, Product, Simd};

/// Only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        found.then_some(Self(()))
    }
}

/// Runs intrinsics, in a method of [`Avx512`].
macro_rules! detected {
    ($($body:tt)*) => {
        // SAFETY: `self` proves that the host has AVX-512. No intrinsic here dereferences a
        // pointer, and each transmute is between plain data of one size.
        unsafe { $($body)* }
    };
}

/// Picks, from two registers, the words `first`, `first + step`, … into one half of the result,
/// and those from `second` into the other.
const fn picks(first: u32, second: u32, step: u32) -> [u32; 16] {
    let mut indices = [0; 16];
    let mut at = 0;
    while at < 8 {
        indices[at] = first + at as u32 * step;
        indices[at + 8] = second + at as u32 * step;
        at += 1;
    }
    indices
}

const EVEN_AND_ODD: [[u32; 16]; 2] = [picks(0, 16, 2), picks(1, 17, 2)];

impl Avx512 {
    /// Two registers of words picked from two others.
    #[inline(always)]
    fn pick(self, low: __m512i, high: __m512i, picks: [[u32; 16]; 2]) -> [__m512i; 2] {
        detected! {{
            let [first, second] = transmute::<[[u32; 16]; 2], [__m512i; 2]>(picks);
            [_mm512_permutex2var_epi32(low, first, high), _mm512_permutex2var_epi32(low, second, high)]
        }}
    }

    /// One round of a transpose: each pair of registers gives one to each half of the result.
    #[inline(always)]
    fn deal(self, registers: [__m512i; 8], picks: [[u32; 16]; 2]) -> [__m512i; 8] {
        let mut dealt = registers;
        for pair in 0..4 {
            [dealt[pair], dealt[pair + 4]] =
                self.pick(registers[2 * pair], registers[2 * pair + 1], picks);
        }
        dealt
    }

    /// The first two of a transpose's three rounds.
    #[inline(always)]
    fn deal_twice(self, fractal: &Fractal) -> [__m512i; 8] {
        let registers = detected! { transmute::<Fractal, [__m512i; 8]>(*fractal) };
        self.deal(self.deal(registers, EVEN_AND_ODD), EVEN_AND_ODD)
    }
}

impl Simd for Avx512 {
    type Lanes = __m512;
    const BLOCK: [usize; 2] = [8, 3];

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_features<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the host has these features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        detected! { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &Floats) -> __m512 {
        detected! { transmute::<Floats, __m512>(*values) }
    }

    #[inline(always)]
    fn store(self, lanes: __m512) -> Floats {
        detected! { transmute::<__m512, Floats>(lanes) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        detected! { _mm512_fmadd_ps(a, b, sum) }
    }

    fn with_pairs(self, work: impl Loop<Self>) {
        if is_x86_feature_detected!("avx512vnni") {
            work.run(self, Vnni::<false>(self))
        } else {
            work.run(self, Pairs(self))
        }
    }

    fn quads(self) -> Option<impl Product<Self>> {
        is_x86_feature_detected!("avx512vnni").then_some(Vnni::<true>(self))
    }

    #[inline(always)]
    fn widen_f16(self, halves: &Line) -> Floats {
        self.store(detected! { _mm512_cvtph_ps(bytemuck::cast(*halves)) })
    }

    #[inline(always)]
    fn narrow_f16(self, values: &Floats) -> Line {
        bytemuck::cast(
            detected! { _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.load(values)) },
        )
    }

    #[inline(always)]
    fn transpose_halves(self, fractal: &Fractal) -> Fractal {
        // Each 16 bytes now hold four columns of two rows. Pair those up by column.
        const BY_COLUMN: [u8; 16] = [0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15];
        let mut registers = self.deal_twice(fractal);
        for register in &mut registers {
            *register = detected! {
                _mm512_shuffle_epi8(*register, transmute::<[[u8; 16]; 4], __m512i>([BY_COLUMN; 4]))
            };
        }
        let columns = self.deal(registers, const { [picks(0, 1, 4), picks(2, 3, 4)] });
        detected! { transmute::<[__m512i; 8], Fractal>(columns) }
    }

    #[inline(always)]
    fn transpose_words(self, fractal: &Fractal) -> Fractal {
        let columns = self.deal(self.deal_twice(fractal), EVEN_AND_ODD);
        detected! { transmute::<[__m512i; 8], Fractal>(columns) }
    }

    #[inline(always)]
    fn prefetch_near(self, byte: *const u8) {
        detected! { _mm_prefetch::<_MM_HINT_T0>(byte.cast()) }
    }

    #[inline(always)]
    fn prefetch(self, byte: *const u8) {
        detected! { _mm_prefetch::<_MM_HINT_T1>(byte.cast()) }
    }
}

/// The product of pairs in two instructions.
#[derive(Clone, Copy)]
struct Pairs(Avx512);

impl Product<Avx512> for Pairs {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enter(work)
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        detected! {{
            let [a, b, sum] = transmute::<[__m512; 3], [__m512i; 3]>([a, b, sum]);
            _mm512_castsi512_ps(_mm512_add_epi32(sum, _mm512_madd_epi16(a, b)))
        }}
    }
}

/// The same in one, or that of quads. One is only made where the host has VNNI.
#[derive(Clone, Copy)]
struct Vnni<const QUADS: bool>(Avx512);

impl<const QUADS: bool> Product<Avx512> for Vnni<QUADS> {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn with_features<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the host has these features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        detected! {{
            let [a, b, sum] = transmute::<[__m512; 3], [__m512i; 3]>([a, b, sum]);
            _mm512_castsi512_ps(if QUADS { _mm512_dpbusd_epi32(sum, a, b) } else { _mm512_dpwssd_epi32(sum, a, b) })
        }}
    }
}
