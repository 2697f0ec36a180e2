//! Brings a folder up to date. Only files that carry the banner are ever replaced or deleted, and
//! a file that is already right is not touched, so cargo rebuilds nothing.

use std::cmp::Reverse;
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

/// What it takes to make `folder` hold `files`. With `prune`, what the crate has beyond them goes.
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
    let mut roots = Vec::from_iter(prune.then(|| PathBuf::from("src/lib.rs")));
    // A user's copy of a file has the banner too, but no generated file declares it.
    while let Some(root) = roots.pop() {
        let Some(text) = read(&folder.join(&root))?.filter(|text| has_banner(text)) else {
            continue;
        };
        for module in text.lines().filter_map(declared) {
            let inside = root.with_file_name(module);
            if !folder.join(&inside).is_symlink() {
                roots.extend([inside.with_extension("rs"), inside.join("mod.rs")]);
            }
        }
        if !files.contains_key(&root) {
            changes.push((root, Change::Removed));
        }
    }
    changes.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(changes)
}

/// The module of a line like `pub mod name;`.
fn declared(line: &str) -> Option<&str> {
    let name = line.strip_prefix("pub mod ")?.strip_suffix(';')?;
    name.chars()
        .all(|c| c.is_alphanumeric() || c == '_')
        .then_some(name)
        .filter(|it| !it.is_empty())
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
        let mut removed = Vec::from_iter(names(&[Change::Removed]));
        if new.is_empty() && removed.is_empty() {
            return Ok(());
        }
        let drafts = tempfile::Builder::new().prefix(DRAFTS).tempdir_in(self.folder);
        let drafts = drafts.map_err(Error::io(self.folder))?;
        let draft = |index: usize| drafts.path().join(index.to_string());
        let places = Vec::from_iter(new.iter().map(|name| self.folder.join(name)));
        for (index, place) in places.iter().enumerate() {
            fs::write(draft(index), &files[new[index]]).map_err(Error::io(place))?;
        }
        // A file goes before the one that declares it, so the run after a killed one finds the rest.
        removed.sort_by_key(|name| (Reverse(name.iter().count()), name.ends_with("mod.rs")));
        for path in removed.iter().map(|name| self.folder.join(name)) {
            fs::remove_file(&path).map_err(Error::io(&path))?;
            // This only succeeds once the module's folder is empty, which is the point.
            let _ = path.parent().map(fs::remove_dir);
        }
        for parent in places.iter().filter_map(|place| place.parent()) {
            fs::create_dir_all(parent).map_err(Error::io(parent))?;
        }
        for (index, place) in places.iter().enumerate() {
            fs::rename(draft(index), place).map_err(Error::io(place))?;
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
