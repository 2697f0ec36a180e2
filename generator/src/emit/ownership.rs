//! The one rule for crates, exported projects, tuned recipes and SoC files: a command replaces or
//! removes only what it wrote itself and nobody has edited. Otherwise it changes nothing.
//!
//! Forcing lifts the rule, but never for an input, and never to delete a file that the command did not write.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::BANNER;
use super::folder::{self, Change, Update};
use super::frame::Files;
use super::inputs::{Inputs, real_path};
use super::stamp::Stamp;
use crate::{Error, Result};

/// A command, as the writer of an output folder.
pub(crate) struct Writer<'a> {
    pub command: &'static str,
    pub folder: &'a Path,
    pub inputs: &'a Inputs,
    pub force: bool,
    /// Whether a file with this name and this text, which has no stamp, is the command's output
    /// from release 0.1.0. Edits to such a file cannot be seen, so it is backed up.
    pub wrote_unstamped: &'a dyn Fn(&Path, &str) -> bool,
}

/// What an existing file is to a command.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Unedited,
    Edited,
    /// The command's output from before stamps.
    Unstamped,
    /// A copy of a generated file, or another command's output.
    Copied,
    /// A file without the banner.
    Foreign,
    /// No command writes links, devices or pipes.
    Special,
}

/// An existing file.
pub(crate) struct Found {
    pub standing: Standing,
    pub stamp: Option<Stamp>,
    /// Without the stamp.
    pub text: String,
}

/// What a command would do to its folder, and the files that are in its way.
pub(crate) struct Proposal {
    update: Update,
    obstacles: Vec<(PathBuf, Obstacle)>,
    command: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    Edited,
    Copied,
    Foreign,
    Special,
    Input,
}

impl Writer<'_> {
    /// The file with this path from the folder, if there is one.
    pub fn find(&self, name: &Path) -> Result<Option<Found>> {
        let path = real_path(self.folder)?.join(name);
        let is_regular = match path.symlink_metadata() {
            Ok(metadata) => metadata.is_file(),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) => return Err(Error::io(&self.folder.join(name))(cause)),
        };
        let whole = folder::read(&path)?;
        let (stamp, text) = match Stamp::take_from(&whole) {
            Some((stamp, text)) => (Some(stamp), text),
            None => (None, whole),
        };
        let own = Stamp::of(self.command, name, &text);
        let standing = match stamp {
            _ if !is_regular => Standing::Special,
            Some(stamp) if stamp == own => Standing::Unedited,
            Some(stamp) if stamp.place == own.place => Standing::Edited,
            None if (self.wrote_unstamped)(name, &text) => Standing::Unstamped,
            _ if text.contains(BANNER) => Standing::Copied,
            _ => Standing::Foreign,
        };
        Ok(Some(Found { standing, stamp, text }))
    }

    /// The changes that write `files`, and that remove any of `others` that this command wrote
    /// earlier.
    pub fn propose(&self, files: &Files, others: &[PathBuf]) -> Result<Proposal> {
        let mut proposal =
            Proposal { update: Update::default(), obstacles: Vec::new(), command: self.command };
        for (name, text) in files {
            let stamp = Stamp::of(self.command, name, text);
            let change = self.replace(name, stamp, &mut proposal)?;
            proposal.update.changes.push((name.clone(), change));
            proposal.update.files.insert(name.clone(), stamp.put_on(text));
        }
        for name in others.iter().filter(|name| !files.contains_key(*name)) {
            // A file that cannot be read cannot be shown to be the command's.
            let Ok(Some(Found { standing, .. })) = self.find(name) else { continue };
            if standing.is_own() && !self.reads(name)? {
                self.discard(name, standing, &mut proposal);
                proposal.update.changes.push((name.clone(), Change::Removed));
            }
        }
        proposal.update.changes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(proposal)
    }

    /// Whether the file is one of the command's inputs.
    pub fn reads(&self, name: &Path) -> Result<bool> {
        Ok(self.inputs.at(&self.folder.join(name))?.is_some())
    }

    fn replace(&self, name: &Path, wanted: Stamp, proposal: &mut Proposal) -> Result<Change> {
        let Some(found) = self.find(name)? else { return Ok(Change::Created) };
        let path = self.folder.join(name);
        if path.is_dir() {
            return Err(Error::io(&path)(ErrorKind::IsADirectory.into()));
        }
        let has_wanted_text = Stamp::of(self.command, name, &found.text) == wanted;
        if has_wanted_text && (found.stamp == Some(wanted) || self.reads(name)?) {
            return Ok(Change::Unchanged);
        }
        if self.reads(name)? {
            proposal.obstacles.push((path, Obstacle::Input));
        } else if !has_wanted_text || found.standing == Standing::Special {
            // Where only the stamp is wrong, as after a merge, nothing is lost.
            self.discard(name, found.standing, proposal);
        }
        Ok(Change::Updated)
    }

    /// Notes what it takes to do away with a file's contents.
    fn discard(&self, name: &Path, standing: Standing, proposal: &mut Proposal) {
        let obstacle = match standing {
            Standing::Unedited => return,
            Standing::Unstamped => return proposal.update.to_back_up.push(name.to_owned()),
            Standing::Edited => Obstacle::Edited,
            Standing::Copied => Obstacle::Copied,
            Standing::Foreign => Obstacle::Foreign,
            Standing::Special => Obstacle::Special,
        };
        proposal.obstacles.extend((!self.force).then(|| (self.folder.join(name), obstacle)));
    }
}

impl Standing {
    /// Whether the command wrote the file, under this very name.
    pub fn is_own(self) -> bool {
        match self {
            Self::Unedited | Self::Edited | Self::Unstamped => true,
            Self::Copied | Self::Foreign | Self::Special => false,
        }
    }
}

impl Proposal {
    /// The update, if the rule allows it.
    pub fn approve(mut self) -> Result<Update> {
        self.obstacles.sort_by(|a, b| a.0.cmp(&b.0));
        let Some((first, _)) = self.obstacles.first() else { return Ok(self.update) };
        let mut explanation =
            "nothing was written, because your files are not replaced or removed:\n".to_owned();
        for (path, obstacle) in &self.obstacles {
            let why = match obstacle {
                Obstacle::Edited => "has been edited",
                Obstacle::Copied => &format!("was not written by `{}` there", self.command),
                Obstacle::Foreign => "lacks the catlass-gen banner",
                Obstacle::Special => "is a link or a special file",
                Obstacle::Input => "is an input",
            };
            explanation += &format!("  {} {why}\n", path.display());
        }
        let has_input = self.obstacles.iter().any(|(_, obstacle)| *obstacle == Obstacle::Input);
        explanation += match has_input {
            true => "Write elsewhere, or move each input: even `--force` never replaces one",
            false => "Move what you want to keep, or write elsewhere; `--force` discards the rest",
        };
        Err(Error::ForeignFile { path: first.clone(), explanation })
    }

    /// For a dry run, to which an edited file is only stale: the update, and the edited files.
    pub fn preview(self) -> Result<(Update, Vec<PathBuf>)> {
        if self.obstacles.iter().any(|(_, obstacle)| *obstacle != Obstacle::Edited) {
            return self.approve().map(|update| (update, Vec::new()));
        }
        Ok((self.update, self.obstacles.into_iter().map(|(path, _)| path).collect()))
    }
}
