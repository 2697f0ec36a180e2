//! The names of tuned recipes, which are also the stems of their files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Job;
use crate::check::Draft;
use crate::recipe::module_name;
use crate::recipe::{self, Op, has_recipe_extension};
use crate::tools::shape::Sizes;

/// The stem, what the workload has changed of the `base` recipe, and the L1 tile of a recipe in a set
/// or the shape of one that stands alone. Other problems may get the same, so a number may follow.
pub(crate) fn name(stem: &str, base: &Draft, job: &Job, tile: Option<[usize; 3]>) -> String {
    let (base, recipe) = (&base.config.recipe, &job.given.config.recipe);
    let mut words = vec![stem.chars().take(40).collect::<String>()];
    words.extend((recipe.op != base.op && recipe.op != Op::Gemm).then(|| "grouped".to_owned()));
    words.extend((recipe.dtypes != base.dtypes).then(|| recipe.dtypes[0].to_string()));
    words.extend(
        recipe
            .steps()
            .filter(|_| recipe.epilogue != base.epilogue)
            .map(|step| step.name().to_owned()),
    );
    words.push(tile.map_or(job.problem.shape.clone(), |tile| Sizes(tile.to_vec())).to_string());
    words.join("_")
}

/// Whether `name` is `plain`, with or without a number after it.
pub(super) fn is_numbered(name: &str, plain: &str) -> bool {
    let number = name.strip_prefix(plain).and_then(|rest| rest.strip_prefix('_'));
    name == plain || number.is_some_and(|number| number.parse::<usize>().is_ok())
}

/// The names that a folder has no room for, as the names of modules.
pub(super) struct Taken(HashSet<String>);

impl Taken {
    /// The names of these files, and of the recipes in them. A folder fails to load if two recipes
    /// share a name.
    pub fn by<'a>(folder: &Path, files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut taken = Self(HashSet::new());
        for path in files.filter(|file| has_recipe_extension(file)).map(|file| folder.join(file)) {
            taken.take(&path.file_stem().unwrap_or_default().to_string_lossy());
            if path.is_file() {
                taken.take(&recipe::read(&path, None).name);
            }
        }
        taken
    }

    /// Reserves a name, and returns whether it was free.
    pub fn take(&mut self, name: &str) -> bool {
        self.0.insert(module_name(name))
    }

    /// `plain`, or else that with the first number that is free.
    pub fn take_next(&mut self, plain: &str) -> String {
        let (mut name, mut number) = (plain.to_owned(), 1);
        while !self.take(&name) {
            number += 1;
            name = format!("{plain}_{number}");
        }
        name
    }
}
