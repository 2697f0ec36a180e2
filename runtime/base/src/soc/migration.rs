//! Gives a SoC file of release 0.1.0 the timing parameters that it lacks, so that its own keep their meaning.

use crate::yaml::{self, Node};

/// Parameters that were part of another. A file that gives only that other sets both: to the same value, or else
/// to the one here.
pub(super) const SPLIT_OFF: [(&str, &str, Option<f64>); 3] = [
    ("mixed_core_launch_us", "core_launch_us", None),
    ("vector_core_launch_us", "core_launch_us", None),
    ("first_mixed_launch_us", "mixed_launch_us", Some(0.0)),
];

/// What a whole model of 0.1.0 took for granted. Its fitted parameters stand for the costs that it lacked.
const ASSUMED: [(&str, f64); 10] = [
    ("issue_cycles", 1.0),
    ("loop_issue_cycles", 1.0),
    ("request_cycles", 0.0),
    ("page_miss_cycles", 0.0),
    ("mte1_overhead_cycles", 24.0),
    ("mte1_latency_cycles", 0.0),
    ("mmad_overhead_cycles", 9.0),
    ("vector_slowdown", 1.2),
    ("vector_latency_cycles", 0.0),
    ("ub_bank_groups", 0.0),
];

pub(super) fn migrate(file: &mut Node) {
    let is_whole = file.get("extends").is_none()
        || file.get("calibration").is_some_and(|it| it.text().is_some());
    edit(file, "bounds", |bounds| _ = rename(bounds));
    edit(file, "timing", |timing| {
        let was_released = rename(timing);
        // Most rows that stall paid both of these.
        let number = |name| yaml::typed::<f64>(timing.get(name)?).ok();
        let both = number("stalled_row_cycles").zip(number("misaligned_load_cycles"));
        if let Some((split, shift)) = both.filter(|_| was_released) {
            timing.set("stalled_row_cycles", Node::scalar(split + shift));
        }
        let mut fill = |name: &str, value: Node| {
            if timing.get(name).is_none() {
                timing.set(name, value);
            }
        };
        if was_released && is_whole {
            ASSUMED.into_iter().for_each(|(name, value)| fill(name, Node::scalar(value)));
        }
        for (name, whole, value) in SPLIT_OFF {
            if let (None, Some(given)) = (timing.get(name), timing.get(whole)) {
                timing.set(name, value.map_or_else(|| given.clone(), Node::scalar));
            }
        }
    });
}

fn edit(file: &mut Node, key: &str, change: impl FnOnce(&mut Node)) {
    if let Some(mut section) = file.remove(key) {
        change(&mut section);
        file.set(key, section);
    }
}

/// The rows that ran into the next line are, in the main, those that stall.
fn rename(section: &mut Node) -> bool {
    section
        .remove("split_row_cycles")
        .map(|value| section.set("stalled_row_cycles", value))
        .is_some()
}
