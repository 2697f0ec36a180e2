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
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Repository {
    name: String,
    /// Its part of the cache.
    folder: PathBuf,
    locks: PathBuf,
    client: Client,
}

impl Repository {
    /// If the name is of the form `owner/model`.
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

    /// While the hub is closed to us, a model is what the cache has of it.
    pub fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let commit = self.commit()?;
        let cached = self.cached(&commit, file);
        if cached.is_some() || self.absence(&commit, file).exists() {
            return Ok(cached);
        }
        match self.fetch(&commit, file) {
            Err(Failure::Closed(_)) if !self.client.has_been_served() => Ok(None),
            fetched => fetched.map_err(self.failed(&commit, file)),
        }
    }

    /// The first of these that the model has. It must have one, so no record of an absence is final.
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

    /// A model keeps the revision that it was first cached at.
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
        let commit =
            commit.ok_or_else(|| failed(Failure::Lasting("the answer names no commit".into())))?;
        let draft = reference.with_extension(format!("{}.tmp", std::process::id()));
        let saved = create_parent(&draft).and_then(|()| fs::write(&draft, commit));
        saved.and_then(|()| fs::rename(&draft, &reference)).map_err(Error::in_file(&reference))?;
        Ok(commit.to_owned())
    }

    /// `None` if the hub has no such file.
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
        let unwritable =
            |cause| Failure::Lasting(format!("cannot write in {}: {cause}", self.folder.display()));

        create_parent(&blob).and_then(|()| create_parent(&place)).map_err(unwritable)?;
        let _lock = lock(&self.locks.join(format!("{key}.lock"))).map_err(unwritable)?;
        // Another process may have fetched it while we waited, or for another revision.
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

    /// Every client believes the record for good, so it takes the hub's own word that this commit lacks
    /// this file. A mirror's or a proxy's bare 404 holds for this run only.
    fn note_absence(
        &self,
        commit: &str,
        file: &str,
        response: &Response<Body>,
    ) -> Result<(), Failure> {
        match header(response, "x-error-code") {
            Some("EntryNotFound") if header(response, "x-repo-commit") == Some(commit) => {
                // A cache that cannot take the record still serves.
                let record = self.absence(commit, file);
                let _ = create_parent(&record).and_then(|()| fs::write(&record, ""));
                Ok(())
            }
            Some("RepoNotFound") => Err(Failure::Closed("the hub shows no such model".into())),
            Some("RevisionNotFound") => Err(Failure::Closed(format!(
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

    /// For `map_err`.
    fn failed(&self, revision: &str, file: &str) -> impl Fn(Failure) -> Error + use<> {
        let url = self.url(revision, file);
        move |failure| Error::Download { url: url.clone(), problem: failure.to_string() }
    }

    fn lacks(&self, file: &str) -> Error {
        let name = &self.name;
        Error::Invalid(format!(
            "there is no folder `{name}`, and the hub has no {file} under that name"
        ))
    }
}

/// Whether it can be one part of a path or of an address as it is.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The hub's tags are a SHA-1 or a SHA-256. A mirror's own need not tell two files apart.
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
    // Another user's can be locked without being written.
    let file =
        File::options().create(true).append(true).open(path).or_else(|_| File::open(path))?;
    match file.lock() {
        Err(cause) if cause.kind() != io::ErrorKind::Unsupported => Err(cause),
        _ => Ok(file),
    }
}

/// Where there are no links, the snapshot has the file itself.
fn link(blob: &Path, place: &Path) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    // A link whose blob has been pruned is in the way.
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
