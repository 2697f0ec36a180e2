//! The rules that stages have flags: event ids inside a core, counters between cores.

use super::{Buffers, Config, Destination, Violation};
use crate::diagnostic::Code;
use crate::recipe::Stage::{self, L0a, L0b, L0c, L1a, L1b, Ub, Workspace};

/// The most signals that a cross-core counter holds.
const SIGNAL_DEPTH: usize = 15;

pub(super) fn check(config: &Config, buffers: &Buffers) -> Vec<Violation> {
    let (soc, stages) = (&config.recipe.soc, config.stages);
    let is_attention = config.recipe.op.attention().is_some();
    let has_workspace = is_attention
        || matches!(config.placement().destination, Destination::Workspace | Destination::Partners);
    // A ring of scales has as many stages as B, and so has one of v.
    let has_third = is_attention || config.recipe.is_microscaled();
    // Attention takes one more id for its weights in L1, and one for its stores of f32.
    let spare = usize::from(is_attention);
    let sharers: [(&[Stage], usize, &str); 4] = [
        (if has_third { &[L1a, L1b, L1b] } else { &[L1a, L1b] }, spare, "MTE2 and MTE1"),
        (&[L0a, L0b], 0, "MTE1 and M"),
        (&[L0c], 0, if soc.is_coupled() { "M and V" } else { "M and FIX" }),
        (&vec![Ub; buffers.most_ub_rings()], spare, "V and a copy"),
    ];

    let mut found = Vec::new();
    for (rings, spare, pipes) in sharers {
        let (needed, ids) =
            (rings.iter().map(|&ring| stages[ring]).sum::<usize>() + spare, soc.event_ids());
        if needed > ids {
            let terms: Vec<String> =
                rings.iter().map(|&ring| format!("{} {}", stages[ring], ring.name())).collect();
            let others = if spare > 0 { " and one other flag" } else { "" };
            let message =
                format!("{} stages{others} need {needed} of {ids} event ids", terms.join(" + "));
            let label = format!("each stage takes one id between {pipes}");
            let keys = rings.iter().map(|ring| ring.path());
            found.push(Violation { label, ..Violation::new(Code::EventIds, keys, message) });
        }
    }
    if has_workspace && stages[Workspace] > SIGNAL_DEPTH {
        let message = format!(
            "{} workspace stages overflow a cross-core counter, which holds {SIGNAL_DEPTH}",
            stages[Workspace]
        );
        found.push(Violation::new(Code::SignalDepth, [Workspace.path()], message));
    }
    found
}
