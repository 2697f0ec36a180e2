//! Tuned recipes as files. One that `tune` did not write, or that has been edited since, is left alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use catlass_runtime::Soc;
use serde_json::json;

use crate::check::Config;
use crate::cli::resolved::{flow, resolved};
use crate::cli::save;
use crate::emit::{BANNER, folder};

pub(crate) struct Folder<'a> {
    pub path: &'a Path,
    /// The file of the chip, if it is not built in.
    pub soc_file: Option<PathBuf>,
    /// What the recipes are for. Only files that are for the same are replaced or removed.
    pub purpose: String,
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub(crate) fn checksum(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn signed(body: &str) -> String {
    format!(
        "# {BANNER} tune ({:016x}). It replaces this file, unless you edit it.\n{body}",
        checksum(body)
    )
}

impl Folder<'_> {
    /// Whether a file is as `tune` wrote it, for this purpose.
    fn owns(&self, path: &Path) -> Result<bool> {
        let text =
            path.is_file().then(|| folder::read(path)).transpose()?.flatten().unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}');
        let body = text.split_once('\n').unwrap_or_default().1;
        Ok(signed(body) == text && body.starts_with(&comment(&self.purpose)))
    }

    /// Fails now, not after the search, if nothing can be written here.
    pub fn prepare(&self) -> Result<()> {
        let probe = folder::stage(&self.path.join("probe"), "");
        probe.map(drop).with_context(|| format!("cannot write to {}", self.path.display()))
    }

    /// Writes a recipe under its name; or, if a user's file or one of `taken` has that, under the
    /// next that is free.
    pub fn write(&self, config: &Config, notes: &[String], taken: &[PathBuf]) -> Result<PathBuf> {
        for attempt in 1.. {
            let suffix = if attempt == 1 { String::new() } else { format!("_{attempt}") };
            let name = format!("{}{suffix}", config.recipe.name);
            let path = self.path.join(format!("{name}.yaml"));
            let is_free = path.symlink_metadata().is_err() && !path.with_extension("yml").exists();
            if !taken.contains(&path) && (is_free || self.owns(&path)?) {
                save(&path, &signed(&self.body(config, &name, notes)?))?;
                return Ok(path);
            }
        }
        unreachable!("a folder holds only so many files")
    }

    /// Removes the set's files from earlier runs, whose ranges would compete with those that are `kept`.
    pub fn prune(&self, kept: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for entry in fs::read_dir(self.path)? {
            let path = entry?.path();
            if path.extension() == Some("yaml".as_ref())
                && !kept.contains(&path)
                && self.owns(&path)?
            {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
                removed.push(path);
            }
        }
        removed.sort();
        Ok(removed)
    }

    fn body(&self, config: &Config, name: &str, notes: &[String]) -> Result<String> {
        let from_here = |path: &Path| -> Result<String> {
            let path = path.canonicalize()?;
            let relative = pathdiff::diff_paths(&path, self.path.canonicalize()?).unwrap_or(path);
            Ok(relative.display().to_string())
        };
        let (recipe, mut keys) = (&config.recipe, resolved(config));
        keys["name"] = json!(name);
        if let Some(file) = &self.soc_file {
            keys["soc"] = json!(from_here(file)?);
        }
        for template in &recipe.policy.templates {
            keys["templates"][template.role] = json!(from_here(template.source.path.as_ref())?);
        }

        let mut text = comment(&self.purpose);
        text.extend(notes.iter().map(|note| comment(note)));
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
