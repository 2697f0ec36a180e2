//! Tuned recipes as files. Each says what it was tuned for, and supersedes only earlier results for the same.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use catlass_runtime::Soc;
use serde_json::json;

use super::identity::Setting;
use super::names::{Taken, is_numbered};
use super::{Job, unstamped};
use crate::Change;
use crate::check::{Config, Draft};
use crate::emit::BANNER;
use crate::emit::folder::{self, Output};
use crate::emit::frame::Files;
use crate::emit::inputs::{Inputs, real_path};
use crate::emit::ownership::{Found, Standing, Writer};
use crate::recipe;
use crate::tools::error::Result;
use crate::tools::resolved::{flow, resolved};

/// What precedes a problem's identity, at the end of its comment.
const PROBLEM: &str = "; problem ";

/// Where a run's recipes go.
pub(crate) struct Folder<'a> {
    pub path: &'a Path,
    pub inputs: Inputs,
    pub force: bool,
    pub setting: Setting,
    /// The recipe as given, and all of the run's problems.
    pub base: &'a Draft,
    pub jobs: &'a [Job],
}

/// What the recipes of a run are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    SingleShapes,
    /// Together they cover every m.
    Set,
    /// What a run for a set had when it stopped. It must not replace the whole of an earlier set.
    UnfinishedSet,
}

/// A recipe to write.
pub(crate) struct Winner {
    pub config: Config,
    /// The identity of each problem that it serves, and a line about that.
    pub problems: Vec<(u64, String)>,
}

/// A result of an earlier run that this one supersedes.
struct Earlier {
    name: String,
    problems: Vec<u64>,
}

pub(crate) struct Saved {
    /// The file of each winner.
    pub paths: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    pub backups: Vec<PathBuf>,
}

impl Folder<'_> {
    /// Fails before the search, not after it, if the results could not be written.
    pub fn prepare(&self, purpose: Purpose) -> Result<()> {
        let output = Output::open(self.path)?;
        output.drafts()?;
        let problems = self.jobs.iter().map(|job| self.setting.problem(job));
        let earlier = self.superseded(purpose, &problems.collect::<Result<_>>()?)?;
        self.writer().propose(&Files::new(), &files_of(&earlier))?.approve()?;
        Ok(())
    }

    /// Writes the winners, and removes what they supersede, whose ranges would compete with theirs.
    pub fn save(&self, winners: &[Winner], purpose: Purpose) -> Result<Saved> {
        let output = Output::open(self.path)?;
        let problems = winners.iter().flat_map(|winner| &winner.problems).map(|(id, _)| *id);
        let earlier = self.superseded(purpose, &problems.collect())?;
        let (mut files, mut paths, heading) = (Files::new(), Vec::new(), self.heading(purpose)?);
        for (winner, name) in winners.iter().zip(self.names(winners, &earlier)?) {
            files.insert(file_of(&name), self.text(winner, &name, &heading)?);
            paths.push(self.path.join(file_of(&name)));
        }

        let mut update = self.writer().propose(&files, &files_of(&earlier))?.approve()?;
        // Only unedited recipes are backed up, so one that comes out the same needs no backup.
        update.to_back_up.retain(|name| {
            let both = folder::read(&self.path.join(name)).ok().zip(files.get(name));
            both.is_none_or(|(old, new)| keys_in(&old).ne(keys_in(new)))
        });
        let backups = output.apply(&update)?;
        let removed = update.names(&[Change::Removed]).into_iter().map(|name| self.path.join(name));
        Ok(Saved { paths, removed: removed.collect(), backups })
    }

    fn writer(&self) -> Writer<'_> {
        let Self { path: folder, ref inputs, force, .. } = *self;
        Writer { command: "tune", folder, inputs, force, wrote_unstamped: &unstamped::is_unedited }
    }

    /// The comment that says what a recipe is for.
    fn heading(&self, purpose: Purpose) -> Result<String> {
        let set = format!("{:016x}", self.setting.set(self.jobs)?);
        Ok(match purpose {
            Purpose::SingleShapes => {
                comment(&format!("Tuned for single shapes on {}.", self.soc().name()))
            }
            Purpose::Set => self.set_heading(&set),
            Purpose::UnfinishedSet => self.set_heading(&format!("{set} (unfinished)")),
        })
    }

    fn set_heading(&self, set: &str) -> String {
        comment(&format!(
            "One of the set {set}, for {} on {}.",
            self.setting.stem,
            self.soc().name()
        ))
    }

    fn soc(&self) -> &Soc {
        &self.base.config.recipe.soc
    }

    /// A whole set supersedes every recipe of the same set. Other runs supersede a recipe of the
    /// same purpose if they have `solved` each of its problems.
    fn superseded(&self, purpose: Purpose, solved: &HashSet<u64>) -> Result<Vec<Earlier>> {
        let mut headings = vec![self.heading(purpose)?];
        if purpose == Purpose::Set {
            headings.push(self.heading(Purpose::UnfinishedSet)?);
            headings.push(self.set_heading(&unstamped::set_number(self.jobs)?));
        }
        let by_comments = unstamped::Problems::of(self.jobs, &self.setting, self.base)?;
        let (writer, mut earlier) = (self.writer(), Vec::new());
        for file in folder::names_in(self.path, Path::new(""))? {
            let name = file.to_str().and_then(|file| file.strip_suffix(".yaml"));
            let Some(name) = name.map(str::to_owned) else { continue };
            let Ok(Some(Found { standing, text, .. })) = writer.find(&file) else { continue };
            let has_purpose = headings.iter().any(|heading| text.contains(heading));
            if !has_purpose || !standing.is_own() || writer.reads(&file)? {
                continue;
            }
            let (path, mut problems) = (self.path.join(&file), problems_in(&text));
            if standing == Standing::Unstamped {
                if recipe::read(&path, None).recipe.is_none_or(|recipe| recipe.soc != *self.soc()) {
                    continue;
                }
                problems = by_comments.in_recipe(&path, &text).unwrap_or_default();
            }
            let is_solved = !problems.is_empty() && problems.iter().all(|id| solved.contains(id));
            earlier.extend(
                (purpose == Purpose::Set || is_solved).then_some(Earlier { name, problems }),
            );
        }
        Ok(earlier)
    }

    /// A problem keeps the name that it had. Another gets one that no remaining file or recipe has.
    fn names(&self, winners: &[Winner], earlier: &[Earlier]) -> Result<Vec<String>> {
        let (all, leaving) = (folder::names_in(self.path, Path::new(""))?, files_of(earlier));
        let mut taken = Taken::by(self.path, all.iter().filter(|file| !leaving.contains(file)));
        let mut unclaimed = Vec::from_iter(earlier);
        let mut claim = |Winner { config, problems }: &Winner| {
            let had = |Earlier { name, problems: served }: &&Earlier| {
                served.contains(&problems[0].0) && is_numbered(name, &config.recipe.name)
            };
            let name = unclaimed.swap_remove(unclaimed.iter().position(had)?).name.clone();
            taken.take(&name);
            Some(name)
        };
        let kept = Vec::from_iter(winners.iter().map(&mut claim));
        let name = |(kept, winner): (Option<String>, &Winner)| {
            kept.unwrap_or_else(|| taken.take_next(&winner.config.recipe.name))
        };
        Ok(kept.into_iter().zip(winners).map(name).collect())
    }

    fn text(
        &self,
        Winner { config, problems }: &Winner,
        name: &str,
        heading: &str,
    ) -> Result<String> {
        let (recipe, mut keys) = (&config.recipe, resolved(config));
        keys["name"] = json!(name);
        if let Some(file) = &self.setting.soc_file {
            keys["soc"] = json!(file);
        }
        for template in &recipe.policy.templates {
            keys["templates"][template.role] =
                json!(path_from(self.path, template.source.path.as_ref())?);
        }

        let mut text = format!("# {BANNER} tune, which replaces it unless you edit it.\n{heading}");
        text.extend(
            problems.iter().map(|(id, note)| comment(&format!("{note}{PROBLEM}{id:016x}"))),
        );
        let register = keys.shift_remove("register").unwrap_or_default();
        text.extend(keys.iter().map(|(key, value)| format!("{key}: {}\n", flow(value))));
        text += "register:\n";
        text.extend(
            ["library", "version", "priority"]
                .map(|key| format!("  {key}: {}\n", flow(&register[key]))),
        );
        text += "  prefer:\n";
        text.extend(
            register["prefer"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|ranges| format!("    - {}\n", flow(ranges))),
        );
        Ok(text)
    }
}

fn file_of(name: &str) -> PathBuf {
    format!("{name}.yaml").into()
}

fn files_of(earlier: &[Earlier]) -> Vec<PathBuf> {
    earlier.iter().map(|earlier| file_of(&earlier.name)).collect()
}

fn problems_in(text: &str) -> Vec<u64> {
    let identity = |line: &str| u64::from_str_radix(line.rsplit_once(PROBLEM)?.1.trim(), 16).ok();
    text.lines().filter_map(identity).collect()
}

fn keys_in(text: &str) -> impl Iterator<Item = &str> {
    text.trim_end().lines().filter(|line| !line.starts_with('#'))
}

/// How a recipe in `folder` names `file`.
pub(crate) fn path_from(folder: &Path, file: &Path) -> Result<String> {
    let file = real_path(file)?;
    Ok(pathdiff::diff_paths(&file, real_path(folder)?).unwrap_or(file).display().to_string())
}

fn comment(text: &str) -> String {
    format!(
        "# {}\n",
        text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
    )
}

/// The one of `files` that describes a chip, unless it is built in.
pub(crate) fn find_soc_file<'a>(
    soc: &Soc,
    mut files: impl Iterator<Item = &'a Path>,
) -> Option<PathBuf> {
    let is_built_in = Soc::named(soc.name()).is_ok_and(|built_in| built_in == *soc);
    let describes =
        |file: &&Path| !is_built_in && Soc::from_file(file).is_ok_and(|found| found == *soc);
    files.find(describes).map(Path::to_owned)
}
