//! Measures time and memory. Jobs are timed in interleaved rounds, so that a busy host slows them
//! all equally.

use std::time::Instant;

pub const ROUNDS: usize = 11;

pub type Job<'a> = Box<dyn FnMut() + 'a>;

/// The median time of each job, in seconds.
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
    times.map(median)
}

pub fn median(mut rounds: Vec<f64>) -> f64 {
    *rounds.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
}

/// The peak resident memory of this process so far.
#[allow(dead_code, reason = "not every benchmark measures it")]
pub fn peak_memory() -> String {
    let linux = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = linux.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok()
    });
    peak.map_or("memory unknown".to_owned(), |kib| format!("{} MiB at most", kib >> 10))
}
