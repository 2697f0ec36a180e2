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
    mend: fn(&mut Config, &Design),
}

/// Those that decide the family come first, and those that follow from the tiles last.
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
    let mut mended = config.clone();
    (rule.mend)(&mut mended, &design);
    Some(mended)
}
