//! AVX2, with FMA and F16C.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::{Floats, Fractal, Line, Loop, Product, Simd};

/// Only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        found.then_some(Self(()))
    }
}

/// Runs intrinsics, in a method of [`Avx2`].
macro_rules! detected {
    ($($body:tt)*) => {
        // SAFETY: `self` proves that the host has them, and none dereferences a pointer.
        unsafe { $($body)* }
    };
}

impl Avx2 {
    /// Transposes the left or right half of `2 * N` lines, whose elements are `16 / N` bytes.
    #[inline(always)]
    fn transpose_side<const N: usize>(self, lines: &[Line], side: usize) -> [__m256i; N] {
        let half = |line: usize| cast(cast_ref::<_, [[u8; 16]; 2]>(&lines[line])[side]);
        let mut registers = [cast([0_u8; 32]); N];
        for (line, register) in registers.iter_mut().enumerate() {
            *register = detected! { _mm256_set_m128i(half(line + N), half(line)) };
        }
        for _ in 0..N.ilog2() {
            let before = registers;
            for pair in 0..N / 2 {
                let (a, b) = (before[pair], before[pair + N / 2]);
                (registers[2 * pair], registers[2 * pair + 1]) = detected! {
                    match N {
                        8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                        _ => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                    }
                };
            }
        }
        registers
    }
}

impl Simd for Avx2 {
    type Lanes = [__m256; 2];
    const BLOCK: [usize; 2] = [6, 1];

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_features<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the host has these features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Lanes {
        [detected! { _mm256_set1_ps(value) }; 2]
    }

    #[inline(always)]
    fn load(self, values: &Floats) -> Self::Lanes {
        cast(*values)
    }

    #[inline(always)]
    fn store(self, lanes: Self::Lanes) -> Floats {
        cast(lanes)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Lanes, b: Self::Lanes, sum: Self::Lanes) -> Self::Lanes {
        detected! { [_mm256_fmadd_ps(a[0], b[0], sum[0]), _mm256_fmadd_ps(a[1], b[1], sum[1])] }
    }

    fn with_pairs(self, work: impl Loop<Self>) {
        if is_x86_feature_detected!("avxvnni") {
            work.run(self, Vnni::<false>(self))
        } else {
            work.run(self, Pairs(self))
        }
    }

    fn quads(self) -> Option<impl Product<Self>> {
        is_x86_feature_detected!("avxvnni").then_some(Vnni::<true>(self))
    }

    #[inline(always)]
    fn widen_f16(self, halves: &Line) -> Floats {
        let [low, high]: [__m128i; 2] = cast(*halves);
        cast(detected! { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] })
    }

    #[inline(always)]
    fn narrow_f16(self, values: &Floats) -> Line {
        const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
        let [low, high] = self.load(values);
        cast(detected! { [_mm256_cvtps_ph::<NEAREST>(low), _mm256_cvtps_ph::<NEAREST>(high)] })
    }

    #[inline(always)]
    fn transpose_halves(self, fractal: &Fractal) -> Fractal {
        cast([self.transpose_side::<8>(fractal, 0), self.transpose_side::<8>(fractal, 1)])
    }

    #[inline(always)]
    fn transpose_words(self, fractal: &Fractal) -> Fractal {
        let mut transposed = [[0; 32]; 16];
        for quarter in 0..4 {
            let (band, side) = (quarter / 2, quarter % 2);
            let columns = self.transpose_side::<4>(&fractal[8 * band..], side);
            for (col, words) in columns.into_iter().enumerate() {
                transposed[2 * (4 * side + col) + band] = cast(words);
            }
        }
        transposed
    }

    #[inline(always)]
    fn prefetch(self, byte: *const u8) {
        detected! { _mm_prefetch::<_MM_HINT_T1>(byte.cast()) }
    }
}

/// The product of pairs in two instructions.
#[derive(Clone, Copy)]
struct Pairs(Avx2);

impl Product<Avx2> for Pairs {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enter(work)
    }

    #[inline(always)]
    fn mul_add(self, a: [__m256; 2], b: [__m256; 2], sum: [__m256; 2]) -> [__m256; 2] {
        let [a, b, sum]: [[__m256i; 2]; 3] = cast([a, b, sum]);
        cast(
            detected! { [_mm256_add_epi32(sum[0], _mm256_madd_epi16(a[0], b[0])), _mm256_add_epi32(sum[1], _mm256_madd_epi16(a[1], b[1]))] },
        )
    }
}

/// The same in one, or that of quads. One is only made where the host has AVX-VNNI.
#[derive(Clone, Copy)]
struct Vnni<const QUADS: bool>(Avx2);

impl<const QUADS: bool> Product<Avx2> for Vnni<QUADS> {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn with_features<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves that the host has these features.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    fn mul_add(self, a: [__m256; 2], b: [__m256; 2], sum: [__m256; 2]) -> [__m256; 2] {
        let [a, b, sum]: [[__m256i; 2]; 3] = cast([a, b, sum]);
        cast(if QUADS {
            detected! { [_mm256_dpbusd_avx_epi32(sum[0], a[0], b[0]), _mm256_dpbusd_avx_epi32(sum[1], a[1], b[1])] }
        } else {
            detected! { [_mm256_dpwssd_avx_epi32(sum[0], a[0], b[0]), _mm256_dpwssd_avx_epi32(sum[1], a[1], b[1])] }
        })
    }
}
