//! Interleaved rounds, so that a busy host slows all sides alike.

use std::time::Instant;

pub const ROUNDS: usize = 11;

pub type Job<'a> = Box<dyn FnMut() + 'a>;

/// In seconds.
pub fn medians<const N: usize>(mut jobs: [Job; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    // The first round pays for fresh pages, and is left out.
    for round in 0..=ROUNDS {
        for (job, times) in jobs.iter_mut().zip(&mut times) {
            let started = Instant::now();
            job();
            times.extend((round > 0).then(|| started.elapsed().as_secs_f64()));
        }
    }
    times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1)
}
