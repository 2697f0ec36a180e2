//! Plain Rust, for any host.

use std::array::from_fn;

use bytemuck::cast;
use half::f16;

use super::{Floats, Fractal, Line, Loop, Product, Simd};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    type Lanes = Floats;
    const BLOCK: [usize; 2] = [4, 1];

    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn splat(self, value: f32) -> Floats {
        [value; 16]
    }

    fn load(self, values: &Floats) -> Floats {
        *values
    }

    fn store(self, lanes: Floats) -> Floats {
        lanes
    }

    fn mul_add(self, a: Floats, b: Floats, sum: Floats) -> Floats {
        from_fn(|lane| a[lane].mul_add(b[lane], sum[lane]))
    }

    fn with_pairs(self, work: impl Loop<Self>) {
        work.run(self, Pairs(self));
    }

    fn widen_f16(self, halves: &Line) -> Floats {
        cast::<_, [f16; 16]>(*halves).map(f16::to_f32_const)
    }

    fn narrow_f16(self, values: &Floats) -> Line {
        cast(values.map(f16::from_f32_const))
    }

    fn transpose_halves(self, fractal: &Fractal) -> Fractal {
        cast(transpose(cast::<_, [[u16; 16]; 16]>(*fractal)))
    }

    fn transpose_words(self, fractal: &Fractal) -> Fractal {
        cast(transpose(cast::<_, [[u32; 8]; 16]>(*fractal)))
    }
}

fn transpose<T: Copy, const R: usize, const C: usize>(rows: [[T; C]; R]) -> [[T; R]; C] {
    from_fn(|col| from_fn(|row| rows[row][col]))
}

/// The product of pairs.
#[derive(Clone, Copy)]
struct Pairs(Portable);

impl Product<Portable> for Pairs {
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enter(work)
    }

    #[inline(always)]
    fn mul_add(self, a: Floats, b: Floats, sum: Floats) -> Floats {
        let ([a, b], sum): ([[i16; 32]; 2], [i32; 16]) = (cast([a, b]), cast(sum));
        let term = |at: usize| i32::from(a[at]) * i32::from(b[at]);
        cast(from_fn::<_, 16, _>(|lane| {
            sum[lane].wrapping_add(term(2 * lane) + term(2 * lane + 1))
        }))
    }
}
