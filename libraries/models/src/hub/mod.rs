//! Files from the Hugging Face hub, kept in the cache that its other clients use.
//!
//! The `hf-hub` crate does not resume a download, records any 404 as a missing file, reads neither
//! `HF_HUB_OFFLINE` nor `~`, and brings over two hundred crates.

mod client;
mod download;
mod environment;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ureq::Body;
use ureq::http::{Response, StatusCode};

use self::client::{Client, Failure, LINKED_ETAG, header};
use crate::source::{Result, SourceError as Error};

#[derive(Debug)]
pub(crate) struct Repository {
    name: String,
    /// The repository's folder in the cache.
    folder: PathBuf,
    locks: PathBuf,
    client: Client,
}

impl Repository {
    /// Returns the repository if `name` has the form `owner/model`.
    pub fn named(name: &str) -> Option<Self> {
        let (owner, model) = name.split_once('/')?;
        (is_plain(owner) && is_plain(model) && !model.ends_with(".json")).then_some(())?;
        let (cache, folder) = (environment::cache(), format!("models--{owner}--{model}"));
        Some(Self {
            name: name.to_owned(),
            locks: cache.join(".locks").join(&folder),
            folder: cache.join(folder),
            client: Client::new(),
        })
    }

    /// Returns the path of a file that the model may lack. If the hub is unreachable, a file that
    /// is not cached counts as missing.
    pub fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let commit = self.commit()?;
        let cached = self.cached(&commit, file);
        if cached.is_some() || self.absence(&commit, file).exists() {
            return Ok(cached);
        }
        match self.fetch(&commit, file) {
            Err(Failure::Unavailable(_)) if !self.client.has_been_served() => Ok(None),
            fetched => fetched.map_err(self.failed(&commit, file)),
        }
    }

    /// Returns the first of `files` that the model has. One is required, so if none is cached the
    /// hub is asked again, even for files recorded as missing.
    pub fn first_of(&self, files: &[&str]) -> Result<PathBuf> {
        let commit = self.commit()?;
        if files.iter().any(|file| self.cached(&commit, file).is_some()) {
            let found = files.iter().find_map(|file| self.optional(file).transpose());
            return found.unwrap_or_else(|| Err(self.lacks(files[0])));
        }
        let fetch = |file: &&str| self.fetch(&commit, file).map_err(self.failed(&commit, file));
        let found = files.iter().find_map(|file| fetch(file).transpose());
        found.unwrap_or_else(|| Err(self.lacks(files[0])))
    }

    /// Returns the revision to use. A model stays at the revision that was first cached.
    fn commit(&self) -> Result<String> {
        let reference = self.folder.join("refs/main");
        let recorded = fs::read_to_string(&reference).unwrap_or_default();
        if is_plain(recorded.trim()) {
            return Ok(recorded.trim().to_owned());
        }
        let (file, failed) = ("config.json", self.failed("main", "config.json"));
        let response = self.client.head(&self.url("main", file)).map_err(&failed)?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(self.lacks(file));
        }
        let commit = header(&response, "x-repo-commit").filter(|commit| is_plain(commit));
        let commit = commit
            .ok_or_else(|| failed(Failure::Permanent("the answer names no commit".into())))?;
        let draft = reference.with_extension(format!("{}.tmp", std::process::id()));
        let saved = create_parent(&draft).and_then(|()| fs::write(&draft, commit));
        saved.and_then(|()| fs::rename(&draft, &reference)).map_err(Error::in_file(&reference))?;
        Ok(commit.to_owned())
    }

    /// Downloads a file into the cache. Returns `None` if the hub has no such file.
    fn fetch(&self, commit: &str, file: &str) -> Result<Option<PathBuf>, Failure> {
        let url = self.url(commit, file);
        let response = self.client.head(&url)?;
        if response.status() == StatusCode::NOT_FOUND {
            return self.note_absence(commit, file, &response).map(|()| None);
        }
        let own_size =
            header(&response, "content-length").filter(|_| response.status().is_success());
        let size = header(&response, "x-linked-size").or(own_size).and_then(|it| it.parse().ok());
        let hash = content_hash(&response);
        let key = hash.map_or_else(|| format!("{commit}.{file}"), String::from);
        let (place, blob) = (self.place(commit, file), self.folder.join("blobs").join(&key));
        let draft = blob.with_added_extension("incomplete");
        let unwritable = |cause| {
            Failure::Permanent(format!("cannot write in {}: {cause}", self.folder.display()))
        };

        create_parent(&blob).and_then(|()| create_parent(&place)).map_err(unwritable)?;
        let _lock = lock(&self.locks.join(format!("{key}.lock"))).map_err(unwritable)?;
        // Another process may have fetched the file while we waited, or another revision may share
        // its blob.
        if !place.exists() {
            if !blob.exists() {
                download::complete(&self.client, &url, size, &draft)?;
                fs::rename(&draft, if hash.is_some() { &blob } else { &place })
                    .map_err(unwritable)?;
            }
            hash.map_or(Ok(()), |_| link(&blob, &place)).map_err(unwritable)?;
        }
        let _ = fs::remove_file(self.absence(commit, file));
        Ok(Some(place))
    }

    /// Records that a file does not exist. Every hub client trusts that record permanently, so it
    /// is only written when the hub itself says that this commit lacks the file. A bare 404 from a
    /// mirror or proxy is not recorded.
    fn note_absence(
        &self,
        commit: &str,
        file: &str,
        response: &Response<Body>,
    ) -> Result<(), Failure> {
        match header(response, "x-error-code") {
            Some("EntryNotFound") if header(response, "x-repo-commit") == Some(commit) => {
                // Ignore errors: a read-only cache is still usable.
                let record = self.absence(commit, file);
                let _ = create_parent(&record).and_then(|()| fs::write(&record, ""));
                Ok(())
            }
            Some("RepoNotFound") => Err(Failure::Unavailable("the hub shows no such model".into())),
            Some("RevisionNotFound") => Err(Failure::Unavailable(format!(
                "the hub has dropped that revision; remove {} to take the latest",
                self.folder.join("refs/main").display()
            ))),
            _ => Ok(()),
        }
    }

    fn place(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(file)
    }

    fn cached(&self, commit: &str, file: &str) -> Option<PathBuf> {
        Some(self.place(commit, file)).filter(|path| path.exists())
    }

    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }

    fn url(&self, revision: &str, file: &str) -> String {
        format!("{}/{}/resolve/{revision}/{file}", environment::endpoint(), self.name)
    }

    /// Returns a closure for `map_err` that names the file's URL.
    fn failed(&self, revision: &str, file: &str) -> impl Fn(Failure) -> Error + use<> {
        let url = self.url(revision, file);
        move |failure| Error::Download { url: url.clone(), problem: failure.to_string() }
    }

    fn lacks(&self, file: &str) -> Error {
        let name = &self.name;
        Error::NotOnHub { name: name.clone(), file: file.to_owned() }
    }
}

/// Whether `name` is safe to use, unescaped, as one component of a path or URL.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Returns the ETag if it is a SHA-1 or SHA-256, as the hub's are. A mirror's own ETags may not be
/// unique to a file.
fn content_hash(response: &Response<Body>) -> Option<&str> {
    let tag = header(response, LINKED_ETAG).or(header(response, "etag"))?;
    let tag = tag.trim_start_matches("W/").trim_matches('"');
    ([40, 64].contains(&tag.len()) && tag.chars().all(|c| c.is_ascii_hexdigit())).then_some(tag)
}

fn create_parent(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().expect("it is in the cache"))
}

/// Waits for any other client that is fetching the same file.
fn lock(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    // Another user's lock file may be read-only, but can still be locked.
    let file =
        File::options().create(true).append(true).open(path).or_else(|_| File::open(path))?;
    match file.lock() {
        Err(cause) if cause.kind() != io::ErrorKind::Unsupported => Err(cause),
        _ => Ok(file),
    }
}

/// Links a snapshot entry to its blob. Without symbolic links, moves the blob there instead.
fn link(blob: &Path, place: &Path) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    // Remove any dangling link to a pruned blob.
    let _ = fs::remove_file(place);
    #[cfg(unix)]
    if std::os::unix::fs::symlink(
        Path::new("../../blobs").join(blob.file_name().unwrap_or_default()),
        place,
    )
    .is_ok()
    {
        return Ok(());
    }
    fs::rename(blob, place)
}
