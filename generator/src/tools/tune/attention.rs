//! The choices for attention. No estimate ranks them, so a search walks from the default to ever faster neighbours.

use catlass_runtime::kernel::FRACTAL;

use super::Choice;
use crate::check::Config;
use crate::recipe::{K, M, N, Schedule, Stage};

/// The choices that differ in one size, the likeliest first. `config` is what `choice` resolves to. Sizes that
/// it leaves open stay open, so that they fit the one that changes.
pub(crate) fn neighbours(
    choice: Choice,
    Config { l1, l0, ub, stages, .. }: &Config,
) -> Vec<Choice> {
    let mut all = Vec::new();
    let mut offer = |edit: &dyn Fn(&mut Choice)| edit(all.push_mut(choice));
    let scaled = |size: usize| [2 * size, (size / 2).next_multiple_of(FRACTAL)];
    for axis in [K, M, N] {
        for size in scaled(l1[axis]) {
            let mut tile = *l1;
            tile[axis] = size;
            tile[N] = tile[N].min(tile[K]);
            offer(&|Choice { sizes, .. }| {
                sizes.l1 = Some(tile);
                sizes.l0.iter_mut().for_each(|l0| l0[M] = tile[M]);
            });
        }
    }
    let parts = if let Schedule::SplitK(Some(parts)) = choice.schedule {
        vec![parts + 1, 2 * parts, parts - 1]
    } else {
        vec![2, 3, 6]
    };
    let splits =
        parts.into_iter().filter(|&parts| parts > 1).map(|parts| Schedule::SplitK(Some(parts)));
    for schedule in [Schedule::RoundRobin, Schedule::SplitK(None)].into_iter().chain(splits) {
        offer(&|choice| choice.schedule = schedule);
    }
    for (columns, depth) in [(2 * l0[N], l0[K] / 2), (l0[N] / 2, l0[K]), (l0[N], l0[K] / 2)] {
        offer(&|choice| {
            choice.sizes.l0 =
                Some([l1[M], columns, depth].map(|size| size.next_multiple_of(FRACTAL)))
        });
    }
    for stage in [Stage::Workspace, Stage::L1b, Stage::Ub, Stage::L0c] {
        for count in [stages[stage] + 1, stages[stage] - 1].into_iter().filter(|&count| count > 0) {
            offer(&|Choice { sizes, .. }| {
                sizes.stages[stage] = Some(count);
                // A third stage of k and of v takes the event id of q's second.
                if stage == Stage::L1b && count > 2 {
                    sizes.stages[Stage::L1a] = Some(1);
                }
            });
        }
    }
    for rows in [ub[M] * 3 / 2, ub[M].div_ceil(2)] {
        offer(&|choice| choice.sizes.ub = Some([rows, ub[N]]));
    }
    all
}
