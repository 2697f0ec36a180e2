//! What holds the modules together: a whole crate, or one file to `include!`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tera::Context;

use super::source::Source;
use super::{BANNER, Module, Templates};
use crate::Result;

/// The contents of each file, by its path from the output folder.
pub(crate) type Files = BTreeMap<PathBuf, String>;

/// The parts of a generated manifest that the recipes do not decide, as TOML values.
pub(crate) struct Manifest {
    pub name: String,
    pub runtime: String,
}

const REGENERATE: &str = "Do not edit: run `catlass-gen generate`.";
const LAUNCH: &str = "pub use self::register::launch;\n";

pub(crate) fn whole_crate(
    modules: &[Module],
    manifest: &Manifest,
    templates: &Templates,
) -> Result<Files> {
    let mut context = Context::new();
    context.insert("name", &manifest.name);
    context.insert("runtime", &manifest.runtime);
    let manifest = templates.render("crate/Cargo.toml.tera", &context)?;
    let declarations: String =
        modules.iter().map(|module| format!("pub mod {};\n", module.name)).collect();
    let about = "//! Matrix kernels for the simulated Ascend NPU, one module for each recipe.";
    let root = format!(
        "// {BANNER}. {REGENERATE}\n\n{about}\n\n{}\n\n{declarations}\n{}",
        interface_check(),
        register_all(modules, templates)?
    );
    let style = "# The generator has its own printer, so that it needs no rustfmt.\ndisable_all_formatting = true";

    let mut files = Files::from([
        ("Cargo.toml".into(), format!("# {BANNER}. {REGENERATE}\n\n{manifest}")),
        ("rustfmt.toml".into(), format!("# {BANNER}. {REGENERATE}\n\n{style}\n")),
        ("src/lib.rs".into(), root),
    ]);
    modules.iter().for_each(|module| add_folder(&mut files, Path::new("src"), module));
    Ok(files)
}

fn add_folder(
    files: &mut Files,
    parent: &Path,
    module @ Module { name, summary, banner, other_builds, .. }: &Module,
) {
    let folder = parent.join(name);
    let children = parts(module)
        .map(|(part, _)| part)
        .into_iter()
        .chain(other_builds.iter().map(|build| &*build.name));
    let declarations: String = children.map(|child| format!("pub mod {child};\n")).collect();
    files.insert(
        folder.join("mod.rs"),
        format!("{banner}//! {summary}\n\n{declarations}\n{LAUNCH}"),
    );
    files.extend(
        parts(module).map(|(part, source)| (folder.join(format!("{part}.rs")), source.to_owned())),
    );
    other_builds.iter().for_each(|build| add_folder(files, &folder, build));
}

fn inline(module @ Module { name, summary, banner, other_builds, .. }: &Module) -> String {
    let parts = parts(module)
        .map(|(part, source)| nested(part, source.trim_start_matches(banner.as_str())) + "\n");
    let children: String = parts.into_iter().chain(other_builds.iter().map(inline)).collect();
    format!("/// {summary}\n{}\n", nested(name, &(children + LAUNCH)))
}

pub(crate) fn single_file(modules: &[Module], templates: &Templates) -> Result<Files> {
    let mut text = format!(
        "// {BANNER}. Do not edit: change the recipes, and build again.\n\n{}\n\n",
        interface_check()
    );
    text.extend(modules.iter().map(inline));
    text += &register_all(modules, templates)?;
    Ok(Files::from([("kernels.rs".into(), text)]))
}

/// A line that fails to compile, with advice, against a runtime that has another interface.
fn interface_check() -> String {
    format!("catlass_runtime::require_interface!({});", catlass_base::GENERATED_INTERFACE)
}

fn parts(module: &Module) -> [(&str, &str); 3] {
    [("kernel", &module.kernel), ("register", &module.register), ("tiling", &module.tiling)]
}

fn nested(name: &str, body: &str) -> String {
    let indented: String = body
        .lines()
        .map(|line| format!("{}{line}\n", if line.is_empty() { "" } else { "    " }))
        .collect();
    format!("pub mod {name} {{\n{indented}}}\n")
}

fn register_all(modules: &[Module], templates: &Templates) -> Result<String> {
    let mut context = Context::new();
    context.insert("modules", &modules.iter().map(|module| &module.name).collect::<Vec<_>>());
    let source = templates.concatenate(&["crate/register_all".to_owned()], &context)?;
    Ok(Source::parse("lib.rs", &source, |_| true)?.print("").text)
}
