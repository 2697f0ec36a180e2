//! Brings a folder up to date, so that no fault leaves a file half written. A file that is already
//! right is not touched, so cargo rebuilds nothing.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use catlass_base::text;

use super::frame::Files;
use crate::{Error, Result};

/// How the name of a folder of unfinished files starts.
const DRAFTS: &str = ".catlass-gen-drafts-";

/// Hidden, so that neither cargo nor a search for recipes looks inside.
const BACKUPS: &str = ".catlass-gen-backup";

/// What generating does to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Change {
    /// The file was missing.
    Created,
    /// The file had other contents.
    Updated,
    /// The file was already right.
    Unchanged,
    /// No recipe gives the file any more.
    Removed,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Removed => "removed",
        })
    }
}

/// What is to happen to a folder. Its paths start from there.
#[derive(Default)]
pub(crate) struct Update {
    pub files: Files,
    pub changes: Vec<(PathBuf, Change)>,
    /// The files whose old contents are to be kept.
    pub to_back_up: Vec<PathBuf>,
}

impl Update {
    /// For a folder that holds nothing of the user's, such as `OUT_DIR`.
    pub fn unguarded(folder: &Path, files: Files) -> Result<Self> {
        let change = |(name, wanted): (&PathBuf, &String)| {
            let change = match fs::read(folder.join(name)) {
                Ok(found) if found == wanted.as_bytes() => Change::Unchanged,
                Ok(_) => Change::Updated,
                Err(cause) if cause.kind() == ErrorKind::NotFound => Change::Created,
                Err(cause) => return Err(Error::io(&folder.join(name))(cause)),
            };
            Ok((name.clone(), change))
        };
        let changes = files.iter().map(change).collect::<Result<_>>()?;
        Ok(Self { files, changes, to_back_up: Vec::new() })
    }

    /// The files that have one of these changes.
    pub fn names(&self, kinds: &[Change]) -> Vec<&Path> {
        let changes = self.changes.iter().filter(|(_, change)| kinds.contains(change));
        changes.map(|(name, _)| name.as_path()).collect()
    }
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

    /// A folder for unfinished files. Making one shows that the output can be written to.
    pub fn drafts(&self) -> Result<tempfile::TempDir> {
        let drafts = tempfile::Builder::new().prefix(DRAFTS).tempdir_in(self.folder);
        drafts.map_err(Error::io(self.folder))
    }

    /// Writes every new file before it moves any into place, so a full disk changes nothing.
    /// Returns the paths of the backups.
    pub fn apply(&self, update: &Update) -> Result<Vec<PathBuf>> {
        let new = update.names(&[Change::Created, Change::Updated]);
        let removed = update.names(&[Change::Removed]);
        if new.is_empty() && removed.is_empty() {
            return Ok(Vec::new());
        }
        let (drafts, mut moves) = (self.drafts()?, Vec::new());
        let mut stage = |place: PathBuf, contents: &[u8]| {
            let draft = drafts.path().join(moves.len().to_string());
            fs::write(&draft, contents).map_err(Error::io(&place))?;
            moves.push((draft, place));
            Ok::<_, Error>(())
        };
        for name in &update.to_back_up {
            let path = self.folder.join(name);
            let contents = fs::read(&path).map_err(Error::io(&path))?;
            stage(self.backup_place(name, &contents), &contents)?;
        }
        for name in new {
            stage(self.folder.join(name), update.files[name].as_bytes())?;
        }
        for parent in moves.iter().filter_map(|(_, place)| place.parent()) {
            fs::create_dir_all(parent).map_err(Error::io(parent))?;
        }

        let finish = |(draft, place): &(PathBuf, PathBuf)| {
            fs::rename(draft, place).map_err(Error::io(place))
        };
        let (backups, new) = moves.split_at(update.to_back_up.len());
        backups.iter().try_for_each(finish)?;
        // A module goes before the old `lib.rs` that names it, so the run after a killed one finds the rest.
        for path in removed.iter().map(|name| self.folder.join(name)) {
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        new.iter().try_for_each(finish)?;
        let parents = removed.iter().flat_map(|name| name.ancestors().skip(1));
        for parent in parents.filter(|parent| !parent.as_os_str().is_empty()) {
            // This only succeeds if the folder is empty, which is the point.
            let _ = fs::remove_dir(self.folder.join(parent));
        }
        Ok(backups.iter().map(|(_, place)| place.clone()).collect())
    }

    /// An earlier backup with other contents stays, and this one gets a number.
    fn backup_place(&self, name: &Path, contents: &[u8]) -> PathBuf {
        let first = self.folder.join(BACKUPS).join(name);
        let (mut place, mut number) = (first.clone(), 1);
        while place.exists() && !fs::read(&place).is_ok_and(|found| found == contents) {
            number += 1;
            place = first.with_added_extension(number.to_string());
        }
        place
    }
}

/// What to tell the user of the backups that an update of `folder` has made, if there are any.
pub(crate) fn describe_backups(folder: &Path, backups: &[PathBuf]) -> Option<String> {
    (!backups.is_empty()).then(|| {
        format!(
            "{} keeps {} of an earlier release that this run replaced or removed, in case they hold work of yours. If they do not, delete that folder",
            folder.join(BACKUPS).display(),
            text::count(backups.len(), "file"),
        )
    })
}

/// A file's text as the generator wrote it, whatever git or an editor has made of its encoding and
/// line ends. It is empty if there is no regular file, or one too large to be generated.
pub(crate) fn read(path: &Path) -> Result<String> {
    const MAX_BYTES: u64 = 64 << 20;
    if !path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_BYTES) {
        return Ok(String::new());
    }
    Ok(text::read_at_most(path, MAX_BYTES).map_err(Error::io(path))?.replace("\r\n", "\n"))
}

/// The paths from `folder` of what is inside its subfolder `inner`, in order.
pub(crate) fn names_in(folder: &Path, inner: &Path) -> Result<Vec<PathBuf>> {
    let paths = entries(&folder.join(".").join(inner))?;
    let mut names = Vec::from_iter(paths.iter().filter_map(|it| Some(inner.join(it.file_name()?))));
    names.sort();
    Ok(names)
}

/// What is inside a real folder. A link may lead to another output, so it counts as empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    entries.map_err(Error::io(folder))
}
