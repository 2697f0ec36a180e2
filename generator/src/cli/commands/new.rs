//! `new`: a starter recipe.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::cli::{Outcome, terminal};
use crate::emit::inputs::real_path;
use crate::recipe::{DEFAULT_SOC, has_recipe_extension, is_path};
use crate::tools::Session;
use crate::tools::reader::{Reader, save};

const STARTER: &str = include_str!("../../../../templates/starter.yaml");

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The kernel's name, for recipes/NAME.yaml; or a path that ends in .yaml
    name: PathBuf,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(in crate::cli) fn execute(
    Arguments { name, force }: &Arguments,
    session: &Session,
) -> Result<Outcome> {
    let path = if has_recipe_extension(name) {
        name.clone()
    } else if name.file_name() == Some(name.as_os_str()) && !name.to_string_lossy().starts_with('.')
    {
        Path::new("recipes").join(name).with_added_extension("yaml")
    } else {
        bail!("`{}` is neither a plain name nor a path that ends in .yaml", name.display());
    };
    let folder = path.parent().unwrap_or(Path::new(""));

    let soc = match (session.soc_as_written(), session.chip()) {
        (Some(file), _) if is_path(file) => {
            let (file, from) = (std::path::absolute(file)?, std::path::absolute(folder.join("."))?);
            json!(pathdiff::diff_paths(&file, from).unwrap_or(file).to_string_lossy()).to_string()
        }
        (_, soc) => soc.map_or(DEFAULT_SOC, |soc| soc.name()).to_owned(),
    };
    let text = STARTER.replacen(DEFAULT_SOC, &soc, 1);

    Reader::new(session)?.check_outputs([("new", &path)])?;
    // A starter is there to be edited, so it has no stamp: it is the user's from the start.
    let exists =
        real_path(folder)?.join(path.file_name().unwrap_or_default()).symlink_metadata().is_ok();
    ensure!(*force || !exists, "{} already exists; `--force` replaces it", path.display());
    save(&path, &text)?;
    terminal::say(format!("wrote {}", path.display()));
    Ok(Outcome {
        ok: true,
        json: json!({"path": path.display().to_string(), "recipe": text}),
        text,
    })
}
