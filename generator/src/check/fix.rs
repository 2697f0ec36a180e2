//! The nearest legal values. Nothing is suggested unless the checker has accepted the whole recipe
//! with it, so a search over the given sizes serves every rule, and no rule has a formula for it.

use super::{Violation, defaults, retype, tiles, violations};
use crate::diagnostic::{Code, Diagnostic};
use crate::recipe::{AXES, Depth, K, M, N, Recipe, Schedule, Sizes, Spans, Stage};

/// Far more than a repair needs: each change clears a violation or halves a size.
const MAX_CHANGES: usize = 100;

/// One number that a recipe gives.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Knob {
    L1(usize),
    L0(usize),
    Ub(usize),
    DepthOfA,
    Stages(Stage),
}

impl Knob {
    /// In the order of preference among equally near values.
    fn all() -> impl Iterator<Item = Self> {
        let tiles = [K, N, M].map(Self::L0).into_iter().chain([K, N, M].map(Self::L1));
        tiles
            .chain([Self::DepthOfA])
            .chain([M, N].map(Self::Ub))
            .chain(Stage::ALL.map(Self::Stages))
    }

    fn get(self, sizes: &Sizes) -> Option<usize> {
        match self {
            Self::L1(axis) => sizes.l1.map(|tile| tile[axis]),
            Self::L0(axis) => sizes.l0.map(|tile| tile[axis]),
            Self::Ub(axis) => sizes.ub.map(|tile| tile[axis]),
            Self::DepthOfA => {
                if let Some(Depth::Of(depth)) = sizes.l1_a_k {
                    Some(depth)
                } else {
                    None
                }
            }
            Self::Stages(stage) => sizes.stages[stage],
        }
    }

    /// The L0 tile follows the L1 tile where it equalled it, or would outgrow it.
    fn set(self, mut sizes: Sizes, value: usize) -> Sizes {
        match (self, &mut sizes) {
            (Self::L1(axis), Sizes { l1: Some(l1), l0, .. }) => {
                if let Some(l0) = l0 {
                    l0[axis] = if l0[axis] == l1[axis] { value } else { l0[axis].min(value) };
                }
                l1[axis] = value;
            }
            (Self::L0(axis), Sizes { l0: Some(l0), .. }) => l0[axis] = value,
            (Self::Ub(axis), Sizes { ub: Some(ub), .. }) => ub[axis] = value,
            (Self::DepthOfA, Sizes { l1_a_k, .. }) => *l1_a_k = Some(Depth::Of(value)),
            (Self::Stages(stage), Sizes { stages, .. }) => stages[stage] = Some(value),
            _ => {}
        }
        sizes
    }

    /// What its values are multiples of, on all of the recipe's chips.
    fn unit(self, recipe: &Recipe, sizes: &Sizes) -> usize {
        let on_chip = |recipe: Recipe| match self {
            Self::L1(axis) | Self::L0(axis) => tiles::units(&recipe)[axis],
            Self::Ub(axis) => {
                tiles::piece_units(&defaults::resolve(&recipe, sizes))[axis].max([1, 8][axis])
            }
            Self::DepthOfA => {
                sizes.l1.or(sizes.l0).map_or(tiles::units(&recipe)[K], |tile| tile[K])
            }
            Self::Stages(_) => 1,
        };
        recipe.for_each_chip().map(on_chip).max().unwrap_or(1)
    }

    fn path(self) -> String {
        match self {
            Self::L1(axis) => format!("tile.l1.{}", AXES[axis]),
            Self::L0(axis) => format!("tile.l0.{}", AXES[axis]),
            Self::Ub(axis) => format!("tile.ub.{}", AXES[axis]),
            Self::DepthOfA => "tile.l1_a_k".to_owned(),
            Self::Stages(stage) => stage.path(),
        }
    }

    fn bears_on(self, violation: &Violation) -> bool {
        let path = self.path();
        let is_under = |key: &String| {
            path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        violation.keys.iter().any(is_under)
    }
}

/// Keys, each with its new value.
pub(super) type Edits = Vec<(String, String)>;

/// Up to two ways to clear a violation, the nearer first.
#[derive(Default)]
pub(super) struct Advice {
    ways: Vec<Edits>,
    /// Whether the recipe then breaks no rule at all.
    pub is_complete: bool,
}

impl Advice {
    /// Only advice that makes the whole recipe pass becomes a fix for tools to apply.
    pub fn attach_to(self, mut diagnostic: Diagnostic) -> Diagnostic {
        let word = |edits: &Edits| {
            let edits: Vec<String> =
                edits.iter().map(|(key, value)| format!("`{key}: {value}`")).collect();
            edits.join(" with ")
        };
        if let Some(nearest) = self.ways.first() {
            let ways: Vec<String> = self.ways.iter().map(word).collect();
            diagnostic.help = Some(format!("use {}", ways.join(", or ")));
            if self.is_complete {
                diagnostic.fix.clone_from(nearest);
            }
        }
        diagnostic
    }
}

pub(super) fn advise(given: &Recipe, spans: &Spans, violation: &Violation) -> Advice {
    // Sizes are judged with legal types and a legal schedule, so that their advice survives those fixes.
    let Some((mut recipe, mut first_edits)) = retype::nearest(given, spans) else {
        return Advice::default();
    };
    if let Schedule::Static(Some(given)) = recipe.policy.schedule {
        let units = tiles::cut_units(&recipe);
        let rectangle = [M, N].map(|axis| given[axis].next_multiple_of(units[axis]));
        first_edits.extend(
            (rectangle != given).then(|| ("schedule.static".to_owned(), format!("{rectangle:?}"))),
        );
        recipe.policy.schedule = Schedule::Static(Some(rectangle));
    }

    let mut advice = Advice::default();
    for start in moves(&recipe, recipe.sizes, violation) {
        let Some(legal) = repair(&recipe, start) else { continue };
        let edits = [first_edits.clone(), differences(&recipe.sizes, &legal)].concat();
        if !edits.is_empty() && !advice.ways.contains(&edits) && advice.ways.len() < 2 {
            advice.is_complete |= advice.ways.is_empty() && violations(&recipe, &legal).is_empty();
            advice.ways.push(edits);
        }
    }
    advice
}

/// Takes the nearest move for each remaining violation, until there is none.
fn repair(recipe: &Recipe, mut sizes: Sizes) -> Option<Sizes> {
    for _ in 0..MAX_CHANGES {
        // No size fixes a wrong type or a contradiction, and each has its own message.
        let is_of_sizes =
            |violation: &Violation| !matches!(violation.code, Code::Types | Code::Combination);
        let Some(violation) = violations(recipe, &sizes).into_iter().find(is_of_sizes) else {
            return Some(sizes);
        };
        sizes = *moves(recipe, sizes, &violation).first()?;
    }
    None
}

/// Changes to one key that clear a violation, or at least bring that nearer; the nearest first.
fn moves(recipe: &Recipe, sizes: Sizes, violation: &Violation) -> Vec<Sizes> {
    let knobs = Knob::all().filter(|knob| knob.bears_on(violation));
    let knobs: Vec<(Knob, usize)> =
        knobs.filter_map(|knob| Some((knob, knob.get(&sizes)?))).collect();
    match (violation.code, &knobs[..]) {
        (Code::Types, _) | (Code::Alignment, []) => return vec![sizes],
        (Code::UnitFlag, _) => {
            let one_stage = Knob::Stages(Stage::L0c).set(sizes, 1);
            let off = Sizes { unit_flag: Some(false), ..sizes };
            return if recipe.for_each_chip().all(|recipe| recipe.soc.has_unit_flag()) {
                vec![off, one_stage]
            } else {
                vec![off]
            };
        }
        (Code::L0ExceedsL1, &[(knob, size), (larger, l1)]) => {
            let mut grown = larger.set(sizes, size);
            grown.l0 = sizes.l0;
            return vec![knob.set(sizes, l1), grown];
        }
        (Code::Alignment, &[(knob, size)]) => {
            let unit = knob.unit(recipe, &sizes);
            let mut neighbours = [(size / unit).max(1) * unit, size.next_multiple_of(unit)];
            let broken = |value| violations(recipe, &knob.set(sizes, value)).len();
            neighbours.sort_by_key(|&value| (broken(value), value.abs_diff(size)));
            return neighbours.map(|value| knob.set(sizes, value)).into();
        }
        _ => {}
    }

    let clears =
        |sizes: Sizes| !violations(recipe, &sizes).iter().any(|other| other.is_like(violation));
    let mut found: Vec<(bool, f64, Sizes)> = Vec::new();
    for &(knob, size) in &knobs {
        let unit = knob.unit(recipe, &sizes);
        let smaller: Vec<usize> = (unit..size).step_by(unit).collect();
        if let Some(&value) =
            smaller[..smaller.partition_point(|&value| clears(knob.set(sizes, value)))].last()
        {
            // Losing a stage loses overlap, which costs more than a smaller tile does.
            found.push((
                matches!(knob, Knob::Stages(_)),
                size as f64 / value as f64,
                knob.set(sizes, value),
            ));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    // One number alone is no answer if it has to fall to a sliver; halve the largest and go on.
    let mut moves: Vec<Sizes> =
        found.iter().filter(|(_, ratio, _)| *ratio <= 8.0).map(|&(.., sizes)| sizes).collect();
    if moves.is_empty() {
        let halved = |&(knob, size): &(Knob, usize)| {
            let unit = knob.unit(recipe, &sizes);
            let half = (size / 2).next_multiple_of(unit);
            (0 < half && half < size).then_some((size / unit, knob.set(sizes, half)))
        };
        let nearest = found.first().filter(|_| knobs.len() == 1);
        let largest = knobs.iter().filter_map(halved).max_by_key(|&(units, _)| units);
        moves.extend(nearest.map(|&(.., sizes)| sizes).or(largest.map(|(_, sizes)| sizes)));
    }
    moves
}

fn differences(old: &Sizes, new: &Sizes) -> Edits {
    fn edit<T: PartialEq + std::fmt::Debug>(
        key: &str,
        old: Option<T>,
        new: Option<T>,
    ) -> Option<(String, String)> {
        new.filter(|new| Some(new) != old.as_ref()).map(|new| (key.to_owned(), format!("{new:?}")))
    }
    let tiles = [
        edit("tile.l1", old.l1, new.l1),
        edit("tile.l0", old.l0, new.l0),
        edit("tile.ub", old.ub, new.ub),
        edit("tile.l1_a_k", Knob::DepthOfA.get(old), Knob::DepthOfA.get(new)),
    ];
    let stages = Stage::ALL.map(|stage| edit(&stage.path(), old.stages[stage], new.stages[stage]));
    tiles
        .into_iter()
        .chain(stages)
        .chain([edit("unit_flag", old.unit_flag, new.unit_flag)])
        .flatten()
        .collect()
}
