//! The policy keys: a value for each, and which of them a search may change.

use catlass_runtime::text;

use crate::check::{Checked, Config};
use crate::recipe::{Mainloop, PerStage, Recipe, Schedule, Sizes, Stage, Swizzle};

const TILES: [&str; 4] = ["tile.l1", "tile.l0", "tile.l1_a_k", "tile.ub"];
const OTHERS: [&str; 6] = ["prologue", "mainloop", "unit_flag", "shuffle_k", "schedule", "swizzle"];

fn all() -> impl Iterator<Item = String> {
    let named = |keys: &'static [&str]| keys.iter().map(|&key| key.to_owned());
    named(&TILES).chain(Stage::ALL.map(Stage::path)).chain(named(&OTHERS))
}

/// Whether `name` stands for a key: `tile` does for `tile.l1`, and `buffering.l1` for `buffering.l1a`.
fn covers(name: &str, key: &str) -> bool {
    let rest = key.strip_prefix(name);
    name == "all"
        || rest.is_some_and(|rest| matches!(rest, "" | "a" | "b") || rest.starts_with('.'))
}

/// Parses one key of `--free`.
pub(crate) fn parse_free(typed: &str) -> Result<String, String> {
    let groups = ["all", "tile", "buffering", "buffering.l1", "buffering.l0"].map(String::from);
    let known: Vec<String> = groups.into_iter().chain(all()).collect();
    let found = known.iter().find(|name| text::fold(name) == text::fold(typed));
    found.cloned().ok_or_else(|| format!("use {}", text::list(&known)))
}

/// The keys that a recipe gives, and that keep their values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fixed(Vec<String>);

impl Fixed {
    pub fn of(checked: &Checked, freed: &[String]) -> Self {
        Self(all().filter(|key| checked.gives(key)).collect()).without(freed)
    }

    pub fn without(&self, freed: &[String]) -> Self {
        let stays = |key: &&String| !freed.iter().any(|name| covers(name, key));
        Self(self.0.iter().filter(stays).cloned().collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|fixed| fixed == key)
    }

    /// The fixed keys, followed by each parent key that has several of them.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let is_several = |map: &&str| self.0.iter().filter(|key| covers(map, key)).count() > 1;
        self.0
            .iter()
            .cloned()
            .chain(["tile", "buffering"].into_iter().filter(is_several).map(String::from))
    }

    /// `choice`, but with the fixed keys as in `given`.
    pub fn impose(&self, mut choice: Choice, given: &Choice) -> Choice {
        let (sizes, theirs) = (&mut choice.sizes, &given.sizes);
        for key in &self.0 {
            match key.as_str() {
                "tile.l1" => sizes.l1 = theirs.l1,
                "tile.l0" => sizes.l0 = theirs.l0,
                "tile.l1_a_k" => sizes.l1_a_k = theirs.l1_a_k,
                "tile.ub" => sizes.ub = theirs.ub,
                "unit_flag" => sizes.unit_flag = theirs.unit_flag,
                "prologue" => (choice.prefetch, choice.pad) = (given.prefetch, given.pad),
                "mainloop" => choice.mainloop = given.mainloop,
                "shuffle_k" => choice.shuffle_k = given.shuffle_k,
                "schedule" => choice.schedule = given.schedule,
                "swizzle" => choice.swizzle = given.swizzle,
                _ => {
                    let stage = Stage::ALL.into_iter().find(|stage| key.ends_with(stage.name()));
                    stage.into_iter().for_each(|stage| sizes.stages[stage] = theirs.stages[stage]);
                }
            }
        }
        choice
    }
}

/// A value for each policy key. A size that is `None` takes its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Choice {
    pub sizes: Sizes,
    pub prefetch: bool,
    pub pad: bool,
    pub mainloop: Mainloop,
    pub shuffle_k: bool,
    pub schedule: Schedule,
    pub swizzle: Option<Swizzle>,
}

impl Choice {
    pub fn of(Recipe { sizes, policy, .. }: &Recipe) -> Self {
        Self {
            sizes: *sizes,
            prefetch: policy.prefetch,
            pad: policy.pad,
            mainloop: policy.mainloop,
            shuffle_k: policy.shuffle_k,
            schedule: policy.schedule,
            swizzle: policy.swizzle,
        }
    }

    /// The choice with every default filled in, so that equal kernels have equal choices.
    pub fn resolved(config: &Config) -> Self {
        let sizes = Sizes {
            l1: Some(config.l1),
            l0: Some(config.l0),
            ub: Some(config.ub),
            l1_a_k: config.recipe.sizes.l1_a_k,
            stages: PerStage(config.stages.0.map(Some)),
            unit_flag: Some(config.unit_flag),
        };
        Self { sizes, ..Self::of(&config.recipe) }
    }

    pub fn apply_to(&self, recipe: &Recipe) -> Recipe {
        let mut recipe = Recipe { sizes: self.sizes, ..recipe.clone() };
        let policy = &mut recipe.policy;
        (policy.prefetch, policy.pad, policy.shuffle_k) = (self.prefetch, self.pad, self.shuffle_k);
        (policy.mainloop, policy.schedule, policy.swizzle) =
            (self.mainloop, self.schedule, self.swizzle);
        recipe
    }

    pub fn l1(&self) -> [usize; 3] {
        self.sizes.l1.unwrap_or([1; 3])
    }

    pub fn stages(&self, stage: Stage) -> usize {
        self.sizes.stages[stage].unwrap_or(2)
    }
}
