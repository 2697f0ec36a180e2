//! Which files in a generated crate's folder are the generator's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::emit::frame::Files;
use crate::emit::inputs::{Inputs, real_path};
use crate::emit::ownership::{Proposal, Writer};
use crate::emit::stamp::Stamp;
use crate::emit::{BANNER, folder};

/// What it takes to make `folder` hold `files`, and no module of a recipe that is gone.
pub(crate) fn propose(
    folder: &Path,
    files: &Files,
    inputs: &Inputs,
    force: bool,
) -> Result<Proposal> {
    let real = real_path(folder)?;
    let root = folder::read(&real.join("src/lib.rs"))?;
    let registered = registered_modules(if Stamp::take_from(&root).is_some() { "" } else { &root });
    let wrote_unstamped = &|name: &Path, text: &str| {
        let has_banner = |rest| text.contains(&format!("{BANNER}{rest}"));
        [". Do not edit: run ", " from "].into_iter().any(has_banner)
            && (files.contains_key(name) || is_of_module(name, &registered))
    };
    Writer { command: "generate", folder, inputs, force, wrote_unstamped }
        .propose(files, &sources(&real)?)
}

/// Every Rust file under `src`.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut sources, mut unseen) = (Vec::new(), vec![PathBuf::from("src")]);
    while let Some(name) = unseen.pop() {
        unseen.extend(folder::names_in(folder, &name)?);
        sources.extend((name.extension() == Some("rs".as_ref())).then_some(name));
    }
    Ok(sources)
}

/// The modules that `register_all` calls. Without stamps, this tells them from a user's copies.
fn registered_modules(root: &str) -> HashSet<&str> {
    root.lines()
        .filter_map(|line| Some(line.split_once("::register::register(")?.0.trim()))
        .collect()
}

/// Whether release 0.1.0 wrote a file of this name for one of the modules.
fn is_of_module(name: &Path, modules: &HashSet<&str>) -> bool {
    let parts = Vec::from_iter(name.iter().map(|part| part.to_str().unwrap_or_default()));
    let ["src", module, builds @ .., file] = &parts[..] else { return false };
    modules.contains(module)
        && builds.iter().all(|build| build.starts_with("for_"))
        && ["mod.rs", "kernel.rs", "register.rs", "tiling.rs"].contains(file)
}
