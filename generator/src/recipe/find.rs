//! From the paths that a user names to recipe files.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The files among `paths`, and the recipes directly inside the folders, each once and in order.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> = entries.map_err(Error::io(path))?;
        inside.retain(|file| is_recipe(file));
        if inside.is_empty() {
            return Err(Error::Usage(format!(
                "{} holds no recipe (*.yaml); `catlass-gen new NAME` starts one",
                path.display()
            )));
        }
        inside.sort();
        files.extend(inside);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// Hidden files are editors' and archivers' droppings.
fn is_recipe(file: &Path) -> bool {
    let hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !hidden && !file.is_dir() && has_recipe_extension(file)
}

pub(crate) fn has_recipe_extension(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
