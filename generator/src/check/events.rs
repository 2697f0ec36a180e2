//! The rules that stages have flags: event ids inside a core, counters between cores.

use super::{Buffers, Config, Destination, Violation};
use crate::diagnostic::Code;
use crate::recipe::Stage::{self, L0a, L0b, L0c, L1a, L1b, Ub, Workspace};

/// The most signals that a cross-core counter holds.
const SIGNAL_DEPTH: usize = 15;

pub(super) fn check(config: &Config, buffers: &Buffers) -> Vec<Violation> {
    let (soc, stages) = (&config.recipe.soc, config.stages);
    let has_workspace =
        matches!(config.placement().destination, Destination::Workspace | Destination::Partners);
    let sharers: [(&[Stage], &str); 4] = [
        (&[L1a, L1b], "MTE2 and MTE1"),
        (&[L0a, L0b], "MTE1 and M"),
        (&[L0c], if soc.is_coupled() { "M and V" } else { "M and FIX" }),
        (&vec![Ub; buffers.most_ub_rings()], "V and a copy"),
    ];

    let mut found = Vec::new();
    for (rings, pipes) in sharers {
        let (needed, ids) =
            (rings.iter().map(|&ring| stages[ring]).sum::<usize>(), soc.event_ids());
        if needed > ids {
            let terms: Vec<String> =
                rings.iter().map(|&ring| format!("{} {}", stages[ring], ring.name())).collect();
            let message = format!("{} stages need {needed} of {ids} event ids", terms.join(" + "));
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
