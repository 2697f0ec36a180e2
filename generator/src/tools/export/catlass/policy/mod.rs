//! Limits on how a kernel works. Each rule knows one step towards keeping it.

mod pipeline;
mod tiles;
mod vector;

use super::Limit;
use super::design::Design;
use crate::check::{Config, Plan};

struct Rule {
    keys: &'static [&'static str],
    why: &'static str,
    is_broken: fn(&Design) -> bool,
    /// Changes a copy of the design's config.
    repair: fn(&mut Config, &Design),
}

/// All rules. Rules that decide the kernel's family come first, and rules that depend on the tiles
/// last.
fn broken<'a>(design: &'a Design) -> impl Iterator<Item = &'static Rule> + 'a {
    let rules = [pipeline::RULES, tiles::RULES, vector::RULES].into_iter().flatten();
    rules.filter(|rule| (rule.is_broken)(design))
}

pub(super) fn limits(plan: &Plan) -> Vec<Limit> {
    let Some(design) = Design::of(&plan.config) else { return Vec::new() };
    let limits = broken(&design).map(|&Rule { keys, why, .. }| Limit { keys, why });
    limits.chain(vector::reduction_limit(plan, &design)).collect()
}

/// The config one step nearer to CATLASS, or `None` if it breaks no rule.
pub(super) fn step(config: &Config) -> Option<Config> {
    let design = Design::of(config)?;
    let rule = broken(&design).next()?;
    let mut repaired = config.clone();
    (rule.repair)(&mut repaired, &design);
    Some(repaired)
}
