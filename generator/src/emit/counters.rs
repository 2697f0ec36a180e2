//! The cross-core counters of generated kernels, which Ascend C calls cross-core flags.
//!
//! Every kernel declares them all as constants, and the unused ones are dropped like any other item.

use serde::Serialize;

/// Each counter's name, and what a signal on it means. A counter's id is its index here.
///
/// Add new counters at the end: users' copies of the built-in templates declare some of these ids
/// themselves.
const COUNTERS: [(&str, &str); 10] = [
    ("SLOT_FILLED", "the cube core has written a finished tile for its vector cores"),
    ("SLOT_FREE", "the vector cores have read a finished tile, so its slot is free"),
    ("PARTS_STORED", "the sender has stored all of its split-k partial results"),
    ("ALL_STORED", "the barrier after which every block's results are in the workspace"),
    ("ALL_REPACKED", "the barrier after which the operands are completely repacked"),
    ("OPERANDS_READY", "the vector cores tell their cube core that repacking is done"),
    ("A_WIDENED", "the vector cores have written a widened slice of A to the workspace"),
    ("A_FREE", "the cube core has loaded a widened slice of A, so its slot is free"),
    ("B_WIDENED", "the vector cores have written a widened slice of B to the workspace"),
    ("B_FREE", "the cube core has loaded a widened slice of B, so its slot is free"),
];

/// A counter as templates see it.
#[derive(Serialize)]
pub(super) struct Counter {
    id: usize,
    name: &'static str,
    meaning: &'static str,
}

pub(super) fn all() -> Vec<Counter> {
    let counter = |(id, (name, meaning))| Counter { id, name, meaning };
    COUNTERS.into_iter().enumerate().map(counter).collect()
}

pub(super) fn id(name: &str) -> Option<usize> {
    COUNTERS.iter().position(|&(known, _)| known == name)
}
