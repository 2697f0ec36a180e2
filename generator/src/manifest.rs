//! The name of a generated crate, and where it finds the runtime.
//!
//! Each comes from the caller, or else from the manifest that an earlier run wrote. So it is given
//! once, and `generate --check` agrees on every teammate's machine.

use std::path::Path;

use crate::emit::frame::Manifest;
use crate::emit::inputs::real_path;
use crate::emit::{BANNER, folder};
use crate::{Error, Result};

const DEFAULT_NAME: &str = "catlass-kernels";

/// The generated code itself checks that a later runtime still suits it, and says what to do if not.
const RUNTIME_VERSIONS: &str = concat!(">=", env!("CARGO_PKG_VERSION"));

pub(crate) fn resolve(out: &Path, name: Option<&str>, runtime: Option<&str>) -> Result<Manifest> {
    let earlier = folder::read(&real_path(out)?.join("Cargo.toml"))?;
    let kept = |key: &str| {
        let lines = earlier.lines().skip_while(|line| !line.contains(BANNER));
        lines.filter_map(|line| line.strip_prefix(key)).map(str::to_owned).next()
    };

    let name = match name {
        Some(name) if is_crate_name(name) => quoted(name),
        Some(name) => return Err(Error::Usage(format!("`{name}` cannot be the name of a crate"))),
        None => kept("name = ").unwrap_or_else(|| quoted(DEFAULT_NAME)),
    };
    let built_beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("runtime");
    let runtime = match (runtime, kept("catlass-runtime = ")) {
        (Some(url), _) if url.contains("://") => format!("{{ git = {} }}", quoted(url)),
        (Some(folder), _) => by_path(Path::new(folder), out)?,
        (None, Some(earlier)) => earlier,
        (None, None) if built_beside.is_dir() => by_path(&built_beside, out)?,
        (None, None) => quoted(RUNTIME_VERSIONS),
    };
    Ok(Manifest { name, runtime })
}

fn is_crate_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

/// A TOML string. JSON's escapes are a subset of TOML's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A dependency on the runtime in `folder`, which may also be the checkout that holds it.
fn by_path(folder: &Path, out: &Path) -> Result<String> {
    let runtime = [folder.join("runtime"), folder.to_owned()]
        .into_iter()
        .find(|folder| folder.join("Cargo.toml").is_file());
    let runtime = runtime.ok_or_else(|| {
        Error::Usage(format!(
            "{} is neither a git URL nor the folder of catlass-runtime",
            folder.display()
        ))
    })?;
    let (runtime, out) = (real_path(&runtime)?, real_path(out)?);
    let relative = pathdiff::diff_paths(&runtime, out).unwrap_or(runtime);
    Ok(format!(
        "{{ version = {}, path = {} }}",
        quoted(RUNTIME_VERSIONS),
        quoted(&relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    ))
}
