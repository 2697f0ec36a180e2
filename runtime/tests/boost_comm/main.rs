//! boost-comm, with no operator library.

mod described;
mod lifecycle;
mod router;
mod slicing;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
