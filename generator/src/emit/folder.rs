//! Brings a folder up to date. Only files that carry the banner are ever replaced or deleted, and
//! a file that is already right is not touched, so cargo rebuilds nothing.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::BANNER;
use super::frame::Files;
use crate::{Error, Result};

/// How the name of a folder of unfinished files starts.
const DRAFTS: &str = ".catlass-gen-drafts-";

/// What generating does to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It was missing.
    Created,
    /// It had other contents.
    Updated,
    /// It was already right.
    Unchanged,
    /// No recipe gives it any more.
    Removed,
}

/// What it takes to make `folder` hold `files`. With `prune`, generated modules that are not among
/// them go.
pub(crate) fn compare(folder: &Path, files: &Files, prune: bool) -> Result<Vec<(PathBuf, Change)>> {
    let mut changes = Vec::new();
    for (name, wanted) in files {
        let path = folder.join(name);
        let change = match read(&path)? {
            None => Change::Created,
            Some(found) if found == *wanted => Change::Unchanged,
            Some(found) if has_banner(&found) => Change::Updated,
            Some(_) => return Err(Error::ForeignFile { path }),
        };
        changes.push((name.clone(), change));
    }
    for module in if prune { entries(&folder.join("src"))? } else { Vec::new() } {
        // A module has a folder of its own for each further chip.
        let mut paths = entries(&module)?;
        for index in 0..paths.len() {
            paths.extend(entries(&paths[index])?);
        }
        for path in paths {
            let name = path.strip_prefix(folder).unwrap_or(&path);
            let is_source =
                path.extension().is_some_and(|extension| extension == "rs") && path.is_file();
            if is_source
                && !files.contains_key(name)
                && read(&path)?.is_some_and(|found| has_banner(&found))
            {
                changes.push((name.to_owned(), Change::Removed));
            }
        }
    }
    changes.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(changes)
}

/// An output folder that no other run writes to meanwhile.
pub(crate) struct Output<'a> {
    folder: &'a Path,
    _lock: Option<File>,
}

impl<'a> Output<'a> {
    /// Makes the folder, waits for its turn, and clears away what a killed run has left.
    pub fn open(folder: &'a Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        // Not every system locks folders. There, runs at once may fail, but files still stay whole.
        let lock = File::open(folder.join(".")).ok().filter(|folder| folder.lock().is_ok());
        let is_abandoned = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFTS))
        };
        for drafts in entries(&folder.join("."))?.into_iter().filter(is_abandoned) {
            fs::remove_dir_all(&drafts).map_err(Error::io(&drafts))?;
        }
        Ok(Self { folder, _lock: lock })
    }

    /// Writes every new file before it moves any into place, so a full disk changes nothing.
    pub fn apply(&self, files: &Files, changes: &[(PathBuf, Change)]) -> Result<()> {
        let names = |kinds: &'static [Change]| {
            changes.iter().filter(|(_, change)| kinds.contains(change)).map(|(name, _)| name)
        };
        let new = Vec::from_iter(names(&[Change::Created, Change::Updated]));
        if !new.is_empty() {
            let drafts = tempfile::Builder::new().prefix(DRAFTS).tempdir_in(self.folder);
            let drafts = drafts.map_err(Error::io(self.folder))?;
            let draft = |index: usize| drafts.path().join(index.to_string());
            let places = Vec::from_iter(new.iter().map(|name| self.folder.join(name)));
            for (index, place) in places.iter().enumerate() {
                fs::write(draft(index), &files[new[index]]).map_err(Error::io(place))?;
            }
            for parent in places.iter().filter_map(|place| place.parent()) {
                fs::create_dir_all(parent).map_err(Error::io(parent))?;
            }
            for (index, place) in places.iter().enumerate() {
                fs::rename(draft(index), place).map_err(Error::io(place))?;
            }
        }
        for path in names(&[Change::Removed]).map(|name| self.folder.join(name)) {
            fs::remove_file(&path).map_err(Error::io(&path))?;
            // This only succeeds once the module's folder is empty, which is the point.
            let _ = path.parent().map(fs::remove_dir);
        }
        Ok(())
    }
}

/// One file's contents, written beside its place.
#[cfg(feature = "cli")]
pub(crate) fn stage(path: &Path, contents: &str) -> std::io::Result<tempfile::TempPath> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    // Not `tempfile_in`, whose files only their owner may read.
    let mut draft = tempfile::Builder::new().make_in(parent, |path| File::create_new(path))?;
    std::io::Write::write_all(&mut draft, contents.as_bytes())?;
    Ok(draft.into_temp_path())
}

/// A file's text with the line ends that the generator writes, whatever git has made of them.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::io(path)(cause)),
    }
}

pub(crate) fn has_banner(text: &str) -> bool {
    text.trim_start_matches(['\u{feff}', '/', '#', ' ']).starts_with(BANNER)
}

/// What is inside a real folder. A link may lead to another output, so it counts as empty.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    entries.map_err(Error::io(folder))
}
