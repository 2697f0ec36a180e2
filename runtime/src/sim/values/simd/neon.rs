//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use bytemuck::{cast, cast_ref};

use super::{Floats, Fractal, Line, Loop, Product, Simd};

/// Only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

/// Runs intrinsics, in a method of [`Neon`].
macro_rules! detected {
    ($($body:tt)*) => {
        // SAFETY: `self` proves that the host has NEON. No intrinsic here dereferences a pointer,
        // and each transmute is between plain data of one size.
        unsafe { $($body)* }
    };
}

impl Neon {
    /// Transposes a fractal whose elements are `16 / N` bytes, one `N` × `N` square at a time.
    #[inline(always)]
    fn transpose<const N: usize>(self, fractal: &Fractal) -> Fractal {
        let sides: &[[[u8; 16]; 2]; 16] = cast_ref(fractal);
        let mut transposed = [[0_u8; 16]; 32];
        let bands = 16 / N;
        for (band, side) in (0..bands).flat_map(|band| [(band, 0), (band, 1)]) {
            let mut square: [uint8x16_t; N] = from_fn(|line| cast(sides[band * N + line][side]));
            for _ in 0..N.ilog2() {
                square = from_fn(|at| {
                    let (a, b) = (square[at / 2], square[at / 2 + N / 2]);
                    detected! {
                        match (N, at % 2) {
                            (8, 0) => cast(vzip1q_u16(cast(a), cast(b))),
                            (8, _) => cast(vzip2q_u16(cast(a), cast(b))),
                            (_, 0) => cast(vzip1q_u32(cast(a), cast(b))),
                            (_, _) => cast(vzip2q_u32(cast(a), cast(b))),
                        }
                    }
                });
            }
            for (col, elements) in square.into_iter().enumerate() {
                transposed[(side * N + col) * bands + band] = cast(elements);
            }
        }
        cast(transposed)
    }
}

impl Simd for Neon {
    type Lanes = [float32x4_t; 4];
    const BLOCK: [usize; 2] = [4, 1];

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Lanes {
        [detected! { vdupq_n_f32(value) }; 4]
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
        from_fn(|at| detected! { vfmaq_f32(sum[at], a[at], b[at]) })
    }

    fn with_pairs(self, work: impl Loop<Self>) {
        work.run(self, Pairs(self));
    }

    #[inline(always)]
    fn widen_f16(self, halves: &Line) -> Floats {
        let quarters = detected! { transmute::<Line, [float16x4_t; 4]>(*halves) };
        cast(quarters.map(|quarter| detected! { vcvt_f32_f16(quarter) }))
    }

    #[inline(always)]
    fn narrow_f16(self, values: &Floats) -> Line {
        let quarters = self.load(values).map(|quarter| detected! { vcvt_f16_f32(quarter) });
        detected! { transmute::<[float16x4_t; 4], Line>(quarters) }
    }

    #[inline(always)]
    fn transpose_halves(self, fractal: &Fractal) -> Fractal {
        self.transpose::<8>(fractal)
    }

    #[inline(always)]
    fn transpose_words(self, fractal: &Fractal) -> Fractal {
        self.transpose::<4>(fractal)
    }
}

/// The product of pairs.
#[derive(Clone, Copy)]
struct Pairs(Neon);

impl Product<Neon> for Pairs {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enter(work)
    }

    #[inline(always)]
    fn mul_add(
        self,
        a: [float32x4_t; 4],
        b: [float32x4_t; 4],
        sum: [float32x4_t; 4],
    ) -> [float32x4_t; 4] {
        let ([a, b], sum): ([[int16x8_t; 4]; 2], [int32x4_t; 4]) = (cast([a, b]), cast(sum));
        cast(from_fn::<_, 4, _>(|at| {
            detected! {{
                let low = vmull_s16(vget_low_s16(a[at]), vget_low_s16(b[at]));
                vaddq_s32(sum[at], vpaddq_s32(low, vmull_high_s16(a[at], b[at])))
            }}
        }))
    }
}
