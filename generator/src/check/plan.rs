//! A resolved recipe before and after the rules: [`Draft`] and [`Plan`].

use std::ops::Deref;

use catlass_base::{Soc, Space};

use super::{Buffers, Config, broken_rules, defaults};
use crate::recipe::Recipe;

/// A recipe for one chip, with defaults filled in and buffers laid out. It may break rules.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    /// The recipe's file name, without its folder.
    pub file: String,
    pub config: Config,
    pub buffers: Buffers,
}

impl Draft {
    pub fn new(file: String, recipe: &Recipe) -> Self {
        let config = defaults::resolve(recipe, &recipe.sizes);
        Self { file, buffers: Buffers::of(&config), config }
    }

    /// The draft of another recipe under the same file name.
    pub fn with_recipe(&self, recipe: &Recipe) -> Self {
        Self::new(self.file.clone(), recipe)
    }

    /// The plan of another recipe under the same file name, if that recipe is legal.
    pub fn changed_to(&self, recipe: &Recipe) -> Option<Plan> {
        Plan::approve([self.with_recipe(recipe)])
    }

    /// The message of a broken rule that no other tiles, stages or schedule would satisfy.
    pub fn fault_of_computation(&self) -> Option<String> {
        let mut broken = broken_rules(&self.config, &self.buffers).into_iter();
        broken.find(|rule| !rule.code.is_of_policy()).map(|rule| rule.message)
    }
}

/// A recipe that has passed every rule, on each of its chips. Only a plan can be rendered.
///
/// [`Plan::approve`] is the one way to make a plan, and a plan cannot be changed afterwards. It
/// dereferences to the draft for its first chip.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    first: Draft,
    others: Vec<Plan>,
}

impl Plan {
    /// The plan for these drafts, one for each chip, if none of them breaks a rule.
    pub fn approve(drafts: impl IntoIterator<Item = Draft>) -> Option<Self> {
        let approve = |draft: Draft| {
            let is_legal = broken_rules(&draft.config, &draft.buffers).is_empty();
            is_legal.then_some(Self { first: draft, others: Vec::new() })
        };
        let mut drafts = drafts.into_iter();
        let Self { first, .. } = approve(drafts.next()?)?;
        Some(Self { first, others: drafts.map(approve).collect::<Option<_>>()? })
    }

    /// This plan without its further chips.
    pub fn for_first_chip(&self) -> Self {
        Self { first: self.first.clone(), others: Vec::new() }
    }

    /// The plan for each chip.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }

    /// The plans that need a kernel of their own, because their chip cannot run an earlier one.
    pub fn builds(&self) -> Vec<&Self> {
        let mut builds: Vec<&Self> = Vec::new();
        for plan in self.all() {
            if !builds.iter().any(|build| build.runs_on(&plan.config.recipe.soc)) {
                builds.push(plan);
            }
        }
        builds
    }

    /// Whether a chip has this kernel's architecture, and room for its buffers.
    pub fn runs_on(&self, soc: &Soc) -> bool {
        let fits = |&space| self.buffers.used(space) <= soc.capacity(space);
        self.config.recipe.soc.architecture() == soc.architecture() && Space::ALL.iter().all(fits)
    }
}

impl Deref for Plan {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.first
    }
}
