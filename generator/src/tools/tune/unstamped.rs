//! Tuned recipes of release 0.1.0. Their checksum leaves out the file's name, and their comments
//! give only part of a problem's identity.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::{Map, Value};

use super::Job;
use super::identity::Setting;
use super::names::{is_numbered, name};
use crate::check::Draft;
use crate::emit::BANNER;
use crate::emit::stamp::checksum;
use crate::recipe::{self, N};
use crate::tools::error::Result;
use crate::tools::resolved::computation;

/// Whether `tune` wrote this text under this name. An edited recipe is the user's.
pub(super) fn is_unedited(name: &Path, text: &str) -> bool {
    let (first, body) = text.split_once('\n').unwrap_or_default();
    let sum = checksum(&format!("{}\n", body.trim_end()));
    let own_name = format!("name: {}", name.with_extension("").display());
    first == format!("# {BANNER} tune ({sum:016x}). It replaces this file, unless you edit it.")
        && body.lines().any(|line| line == own_name)
}

/// How that release numbered the set for these jobs.
pub(super) fn set_number(jobs: &[Job]) -> Result<String> {
    let layer = |job: &Job| Ok(format!("{:?}{}", &job.sizes()?[N..], Value::from(job.kind())));
    let layers = jobs.iter().map(layer).collect::<Result<BTreeSet<_>>>()?;
    Ok(format!("{:08x}", checksum(&String::from_iter(layers)) as u32))
}

/// A run's problems, by as much as such a recipe says of them: its keys, and the shape in a comment.
/// Each has its identity, and the name of its recipe.
pub(super) struct Problems(HashMap<(String, String), (u64, String)>);

impl Problems {
    pub fn of(jobs: &[Job], setting: &Setting, base: &Draft) -> Result<Self> {
        let entry = |job: &Job| {
            let key = (without_name(job.kind()), job.workload()?.to_string());
            Ok((key, (setting.problem(job)?, name(&setting.stem, base, job, None))))
        };
        jobs.iter().map(entry).collect::<Result<_>>().map(Self)
    }

    /// The problems that the recipe at `path` was tuned for, unless it was for any other too.
    pub fn in_recipe(&self, path: &Path, text: &str) -> Option<Vec<u64>> {
        let recipe = recipe::read(path, None).recipe?;
        let kind = without_name(computation(&recipe));
        let problem = |note: &str| {
            let shape = note.split([':', '(']).next()?.trim();
            self.0.get(&(kind.clone(), shape.to_owned()))
        };
        // The banner and the purpose come first.
        let notes = text.lines().skip(2).map_while(|line| line.strip_prefix("# "));
        let problems = notes.map(problem).collect::<Option<Vec<_>>>()?;
        is_numbered(&recipe.name, &problems.first()?.1)
            .then(|| problems.iter().map(|(identity, _)| *identity).collect())
    }
}

fn without_name(mut kind: Map<String, Value>) -> String {
    kind.shift_remove("name");
    Value::from(kind).to_string()
}
