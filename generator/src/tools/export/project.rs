//! The files that every kind of project has, and bringing a folder up to date with them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use catlass_runtime::Soc;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::architecture::{ARCHITECTURES, Architecture};
use super::{chips, description, reference};
use crate::check::Plan;
use crate::emit::BANNER;
use crate::emit::folder::{self, Output, Update};
use crate::emit::frame::Files;
use crate::emit::inputs::Inputs;
use crate::emit::ownership::Writer;
use crate::recipe::{Recipe, module_name};
use crate::tools::error::{Context as _, Result, ensure};
use crate::tools::resolved::{flow, resolved};

/// The folders whose files depend on the recipes, or on the kind of project.
const PRUNED: [&str; 4] = ["kernels", "recipes", "src", "src/device"];

/// Some files of one folder in `templates/export`, by their paths in it.
macro_rules! templates {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/export/", $folder, "/", $name)))),*]
    };
}
pub(super) use templates;

const SHARED: &[(&str, &str)] = templates!(
    "common":
    "bench/attention.hpp",
    "bench/board.hpp",
    "bench/bounded.hpp",
    "bench/formats.hpp",
    "bench/job.hpp",
    "bench/main.cpp",
    "bench/matrices.hpp",
    "bench/reference.hpp",
    "bench/shapes.hpp",
    "include/catlass_kernels.h",
    "python/catlass_kernels/__init__.py",
    "python/catlass_kernels/_attention.py",
    "python/catlass_kernels/_device.py",
    "python/catlass_kernels/_library.py",
    "python/catlass_kernels/_operator.py",
    "python/catlass_kernels/_tensors.py",
    "src/board.cpp",
    "src/call.cpp",
    "src/call.hpp",
    "src/estimate.cpp",
    "src/estimate.hpp",
    "src/lanes.hpp",
    "src/launcher.cpp",
    "src/recipes.hpp",
    "src/signature.cpp",
    "src/signature.hpp",
    "src/source.hpp",
    "src/waves.hpp",
);

const OF_ALL_RECIPES: &[(&str, &str)] = templates!(
    "common":
    "CMakeLists.txt.tera",
    "bench/recipes.hpp.tera",
    "src/recipes.cpp.tera",
    "src/timing.hpp.tera",
);

/// A plan for the first listed chip of each architecture. A build does not distinguish chips
/// further.
pub(super) fn one_for_each_architecture(plan: &Plan) -> Vec<Plan> {
    let architecture = |plan: &Plan| plan.config.recipe.soc.architecture().to_owned();
    let mut plans: Vec<Plan> = Vec::new();
    for plan in plan.all() {
        if plans.iter().all(|known| architecture(known) != architecture(plan)) {
            plans.push(plan.for_first_chip());
        }
    }
    plans
}

/// One recipe for one architecture.
pub(super) struct Kernel<'a> {
    pub plan: &'a Plan,
    pub architecture: &'static Architecture,
    /// Its name in C++ and in the names of its files.
    pub id: String,
    /// Its source file.
    pub path: String,
}

impl<'a> Kernel<'a> {
    /// In the order that breaks the router's ties. Each plan is for one chip that can be exported to.
    pub fn all(plans: &'a [Plan], extension: &str) -> Result<Vec<Self>> {
        let recipe = |plan: &'a Plan| &plan.config.recipe;
        let mut plans = Vec::from_iter(plans);
        plans.sort_by_key(|&plan| (&recipe(plan).registration.library, &recipe(plan).name));
        let (mut seen, mut ids) = (HashSet::new(), HashSet::new());
        let names = plans.iter().map(|&plan| &recipe(plan).name);
        let repeated = HashSet::<&String>::from_iter(names.filter(|&name| !seen.insert(name)));
        let kernel = |plan: &'a Plan| {
            let Recipe { name, soc, .. } = recipe(plan);
            let architecture = Architecture::of(soc).expect("the chip can be exported to");
            let id = match repeated.contains(name) {
                true => format!("{}_{}", module_name(name), architecture.suffix),
                false => module_name(name),
            };
            let path = format!("kernels/{id}.{extension}");
            ensure!(
                ids.insert(id.clone()),
                "`{name}` and another recipe would both become {path}; give one another `name`"
            );
            Ok(Self { plan, architecture, id, path })
        };
        plans.into_iter().map(kernel).collect()
    }

    /// A SoC file stays behind, so the usual chip of its architecture stands for it.
    pub fn built_in_soc(&self) -> &'static str {
        let name = self.plan.config.recipe.soc.name();
        Soc::names().find(|known| *known == name).unwrap_or(self.architecture.usual_soc)
    }
}

#[derive(Default)]
pub(crate) struct Project {
    pub files: Files,
    /// What to know of the kernels before they run on a board.
    pub notes: Vec<String>,
}

impl Project {
    /// The templates of one kind of project, which include its README, and those of every kind.
    pub(super) fn tera(own: &[(&str, &str)]) -> Result<Tera> {
        let mut tera = Tera::new();
        let included: &[_] = templates!("common": "calling.md.tera");
        tera.add_raw_templates(own.iter().chain(included).chain(OF_ALL_RECIPES).copied())?;
        Ok(tera)
    }

    pub(super) fn note(&mut self, plan: &Plan, note: &str) {
        let note = format!("`{}`: {note}", plan.config.recipe.name);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds all but the kernels' own code. `whole` has what this kind of project tells the templates.
    pub(super) fn finish(
        mut self,
        kernels: &[Kernel],
        tera: &Tera,
        mut whole: Value,
    ) -> Result<Self> {
        for kernel in kernels {
            let mut keys = resolved(&kernel.plan.config);
            keys["soc"] = kernel.built_in_soc().into();
            let lines = keys.iter().map(|(key, value)| format!("{key}: {}\n", flow(value)));
            self.add(&format!("recipes/{}.yaml", kernel.id), &lines.collect::<String>());
        }
        let architectures = ARCHITECTURES.into_iter().filter_map(|architecture| {
            let own = Vec::from_iter(kernels.iter().filter(|it| it.architecture == architecture));
            let recipes = Vec::from_iter(own.iter().copied().map(description::of));
            let chips = chips::met_by(own.iter().map(|it| &it.plan.config.recipe.soc))?;
            Some(json!({"number": architecture.number, "recipes": recipes, "chips": chips}))
        });
        let summary = |it: &Kernel| {
            let epilogue = reference::epilogue(&it.plan.config.recipe);
            json!({"id": it.id, "path": it.path, "number": it.architecture.number, "epilogue": epilogue})
        };
        whole["architectures"] = architectures.collect();
        whole["recipes"] = kernels.iter().map(summary).collect();
        whole["socs"] = Soc::names().collect();
        whole["model"] = chips::model();
        for name in OF_ALL_RECIPES.iter().map(|(name, _)| *name).chain(["README.md.tera"]) {
            self.add(name.trim_end_matches(".tera"), &render(tera, name, &whole)?);
        }
        SHARED.iter().for_each(|(name, text)| self.add(name, text));
        Ok(self)
    }

    pub(super) fn add(&mut self, name: &str, text: &str) {
        let (open, close) = match name.rsplit('.').next() {
            Some("md") => ("<!--", " -->"),
            Some("txt" | "yaml" | "py") => ("#", ""),
            _ => ("//", ""),
        };
        let banner = format!("{open} {}{close}", banner(name));
        self.files.insert(name.into(), format!("{banner}\n\n{}\n", text.trim()));
    }

    /// Brings `out` up to date. Returns what happened to each file, and the paths of any backups.
    pub(super) fn write(
        &self,
        out: &Path,
        inputs: &Inputs,
        force: bool,
    ) -> Result<(Update, Vec<PathBuf>)> {
        let (output, mut others) = (Output::open(out)?, Vec::new());
        for inner in PRUNED {
            others.extend(folder::names_in(out, inner.as_ref())?);
        }
        let wrote_unstamped = &|name: &Path, text: &str| {
            let name = name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            text.contains(&banner(&name))
        };
        let writer = Writer { command: "export", folder: out, inputs, force, wrote_unstamped };
        let update = writer.propose(&self.files, &others)?.approve()?;
        let backups = output.apply(&update)?;
        Ok((update, backups))
    }
}

/// Release 0.1.0 wrote the same, with no stamp.
fn banner(name: &str) -> String {
    format!("{BANNER} export as {name}. Do not edit: export again.")
}

pub(super) fn render(tera: &Tera, name: &str, values: &Value) -> Result<String> {
    let rendered = Context::from_serialize(values).and_then(|context| tera.render(name, &context));
    rendered.with_context(|| format!("the built-in template `{name}` does not render"))
}
