//! The hub's environment variables, read as `huggingface_hub` reads them.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

/// Reads a variable. An empty value counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_on(value: String) -> bool {
    ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())
}

/// Reads a path, expanding `~` and `$NAME`: no shell does so for a `.env` file or a Dockerfile.
fn path(name: &str) -> Option<PathBuf> {
    let given = env::var_os(name).filter(|value| !value.is_empty())?;
    let Some(text) = given.to_str() else { return Some(given.into()) };
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    Some(
        shellexpand::full_with_context_no_errors(text, home, |it| env::var(it).ok())
            .as_ref()
            .into(),
    )
}

fn home() -> PathBuf {
    let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path("HF_HOME").unwrap_or(caches.unwrap_or_default().join("huggingface"))
}

pub(super) fn cache() -> PathBuf {
    path("HF_HUB_CACHE").or(path("HUGGINGFACE_HUB_CACHE")).unwrap_or(home().join("hub"))
}

pub(super) fn endpoint() -> String {
    let address = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    address.trim_end_matches('/').to_owned()
}

pub(super) fn token() -> Option<String> {
    if variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_on) {
        return None;
    }
    let stored = || fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or(home().join("token"))).ok();
    let token = variable("HF_TOKEN").or(variable("HUGGING_FACE_HUB_TOKEN")).or_else(stored)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// The variable that forbids downloads, if one does.
pub(super) fn offline_switch() -> Option<&'static str> {
    let mut names = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter();
    let (name, value) = names.find_map(|name| Some((name, variable(name)?)))?;
    is_on(value).then_some(name)
}

/// How long a server may stay silent.
pub(super) fn read_timeout() -> Duration {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
    Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(60).into())
}
