//! Files from the Hugging Face hub, kept in the cache that its other clients use.
//!
//! Of the `hf-hub` crate's versions, the small one ignores the system's certificates, and so fails
//! behind a company's proxy; the other brings over two hundred crates.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use indicatif::{ProgressBar, ProgressStyle};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::{Error, Result};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

#[derive(Debug)]
pub(crate) struct Repository {
    pub name: String,
    /// Its part of the cache.
    folder: PathBuf,
    token: Option<String>,
    agent: Agent,
}

impl Repository {
    /// If the name is of the form `owner/model`.
    pub fn named(name: &str) -> Option<Self> {
        let (owner, model) = name.split_once('/')?;
        (is_plain(owner) && is_plain(model) && !model.ends_with(".json")).then_some(())?;
        let path = |variable| env::var_os(variable).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").unwrap_or(caches.unwrap_or_default().join("huggingface"));
        let token = env::var("HF_TOKEN").or_else(|_| fs::read_to_string(home.join("token"))).ok();
        let cache = path("HF_HUB_CACHE").unwrap_or(home.join("hub"));
        #[allow(deprecated, reason = "its successor is a large C library to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .timeout_connect(PATIENCE)
            .timeout_per_read(PATIENCE);
        Some(Self {
            name: name.to_owned(),
            folder: cache.join(format!("models--{owner}--{model}")),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            agent: config.build().into(),
        })
    }

    /// The first of these that is cached, or else the first that the hub has. A model keeps the revision
    /// that it was first cached at.
    pub fn first_of(&self, files: &[&str]) -> Result<Option<PathBuf>> {
        let Some(commit) = self.commit()? else { return Ok(None) };
        let place = |file| self.folder.join("snapshots").join(&commit).join(file);
        if let Some(cached) = files.iter().map(place).find(|path| path.exists()) {
            return Ok(Some(cached));
        }
        let absence = |file: &str| self.folder.join(".no_exist").join(&commit).join(file);
        for file in files.iter().filter(|file| !absence(file).exists()) {
            let url = self.url(&commit, file);
            if let Some(response) = self.ask(&url, true)? {
                let problem =
                    |cause: io::Error| Error::Download { url, problem: cause.to_string() };
                return save(response.into_body(), place(file)).map(Some).map_err(problem);
            }
            // With this mark, later runs need not ask. A cache that cannot take it still serves.
            let _ = fs::create_dir_all(absence("")).and_then(|()| fs::write(absence(file), ""));
        }
        Ok(None)
    }

    fn commit(&self) -> Result<Option<String>> {
        let reference = self.folder.join("refs/main");
        if let Some(commit) = fs::read_to_string(&reference).ok().filter(|it| is_plain(it)) {
            return Ok(Some(commit));
        }
        let url = self.url("main", "config.json");
        let Some(response) = self.ask(&url, false)? else { return Ok(None) };
        let commit = response.headers().get("x-repo-commit").and_then(|it| it.to_str().ok());
        let Some(commit) = commit.filter(|commit| is_plain(commit)) else {
            return Err(Error::Download { url, problem: "the answer names no commit".into() });
        };
        let saved = fs::create_dir_all(self.folder.join("refs"));
        saved.and_then(|()| fs::write(&reference, commit)).map_err(Error::in_file(&reference))?;
        Ok(Some(commit.to_owned()))
    }

    fn url(&self, revision: &str, file: &str) -> String {
        let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        format!("{}/{}/resolve/{revision}/{file}", hub.trim_end_matches('/'), self.name)
    }

    /// `None` if there is no such file.
    fn ask(&self, url: &str, wants_body: bool) -> Result<Option<Response<Body>>> {
        let failure = |problem: String| Error::Download { url: url.to_owned(), problem };
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        if env::var("HF_HUB_OFFLINE").is_ok_and(is_on) {
            return Err(failure("it is not cached, and HF_HUB_OFFLINE is set".into()));
        }
        let mut request = if wants_body { self.agent.get(url) } else { self.agent.head(url) };
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call().map_err(|cause| failure(cause.to_string()))?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => Ok(Some(response)),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(failure(format!(
                "{status}; there is no folder `{}`, and if the hub has that model it needs HF_TOKEN",
                self.name
            ))),
            status => Err(failure(status.to_string())),
        }
    }
}

/// Whether it can be one part of a path or of an address as it is.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The file is there whole, or not at all.
fn save(body: Body, path: PathBuf) -> io::Result<PathBuf> {
    let folder = path.parent().expect("it is in a snapshot");
    fs::create_dir_all(folder)?;
    let style = ProgressStyle::with_template("{bar:24} {bytes}/{total_bytes} {msg}");
    let bar = ProgressBar::new(body.content_length().unwrap_or(0))
        .with_style(style.expect("the template is well formed"))
        .with_message(path.file_name().unwrap_or_default().display().to_string());
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut draft)?;
    draft.persist(&path)?;
    Ok(path)
}
