//! The `gemm` crate, which the simulator's speed is measured against.

use gemm::Parallelism;

use crate::rounds::Job;

pub fn random(count: usize) -> impl Iterator<Item = f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(move |_| random.f32() * 2.0 - 1.0)
}

/// A job that runs one GEMM in the type that `narrow` converts to. A and C are row-major, and so is
/// B unless it is stored `n_by_k`.
pub fn product<T: Copy + 'static>(
    shape @ [m, n, k]: [usize; 3],
    narrow: fn(f32) -> T,
    n_by_k: bool,
    threads: usize,
) -> Job<'static> {
    let [a, b, mut c] =
        [m * k, k * n, m * n].map(|count| Vec::from_iter(random(count).map(narrow)));
    let threads = if threads == 1 { Parallelism::None } else { Parallelism::Rayon(threads) };
    Box::new(move || {
        memory::multiply(&mut c, [&a, &b], shape, [0.0, 1.0].map(narrow), n_by_k, threads)
    })
}

/// A safe wrapper: the `gemm` crate only takes raw pointers.
mod memory {
    pub fn multiply<T: 'static>(
        c: &mut [T],
        [a, b]: [&[T]; 2],
        [m, n, k]: [usize; 3],
        [zero, one]: [T; 2],
        n_by_k: bool,
        threads: gemm::Parallelism,
    ) {
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (c, a, b) = (c.as_mut_ptr(), a.as_ptr(), b.as_ptr());
        let (wide, deep) = (n as isize, k as isize);
        let (across, down) = if n_by_k { (deep, 1) } else { (1, wide) };
        // SAFETY: the three slices have the sizes that these dense strides span.
        unsafe {
            gemm::gemm(
                m, n, k, c, 1, wide, false, a, 1, deep, b, across, down, zero, one, false, false,
                false, threads,
            );
        }
    }
}
