//! The files of the CMake project, and bringing a folder up to date with them.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use catlass_runtime::Soc;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::context;
use super::design::{ARCHITECTURES, Design};
use crate::Change;
use crate::check::Plan;
use crate::cli::resolved::{flow, resolved};
use crate::emit::frame::Files;
use crate::emit::{BANNER, folder, module_name};

/// The commit of CATLASS that the templates were type-checked against.
const COMMIT: &str = "0dfcf9df";

/// The folders whose files depend on the recipes.
const PRUNED: [&str; 3] = ["kernels", "recipes", "src"];

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../templates/export/", $name))
    };
}

macro_rules! verbatim {
    ($($name:literal),* $(,)?) => {
        [$(($name, template!($name))),*]
    };
}

const ALWAYS: &[(&str, &str)] = &verbatim![
    "bench/board.hpp",
    "bench/main.cpp",
    "bench/reference.hpp",
    "bench/shapes.hpp",
    "include/catlass_kernels.h",
    "src/device.hpp",
    "src/launcher.cpp",
    "src/recipes.hpp",
];

/// Each is written only if a kernel includes it.
const HELPERS: &[(&str, &str)] =
    &verbatim!["src/a2_copies.hpp", "src/graph.hpp", "src/ring_matmul.hpp"];

const OF_ALL_RECIPES: [(&str, &str); 3] = [
    ("CMakeLists.txt", template!("CMakeLists.txt.tera")),
    ("README.md", template!("README.md.tera")),
    ("src/recipes.cpp", template!("src/recipes.cpp.tera")),
];

const OF_A_KERNEL: [(&str, &str); 9] = [
    ("kernel", template!("kernels/kernel.cpp.tera")),
    ("classic_block", template!("kernels/classic_block.cpp.tera")),
    ("tla_block", template!("kernels/tla_block.cpp.tera")),
    ("dequant", template!("kernels/dequant.cpp.tera")),
    ("graph", template!("kernels/graph.cpp.tera")),
    ("grouped", template!("kernels/grouped.cpp.tera")),
    ("plain", template!("kernels/plain.cpp.tera")),
    ("split_k", template!("kernels/split_k.cpp.tera")),
    ("stream_k", template!("kernels/stream_k.cpp.tera")),
];

/// Of a recipe's list of chips, the first of each architecture: CATLASS tells no others apart.
pub(crate) fn one_for_each_architecture(plan: &Plan) -> Vec<Plan> {
    let architecture = |plan: &Plan| plan.config.recipe.soc.architecture().to_owned();
    let mut plans: Vec<Plan> = Vec::new();
    for plan in plan.all() {
        if plans.iter().all(|known| architecture(known) != architecture(plan)) {
            plans.push(Plan { others: Vec::new(), ..plan.clone() });
        }
    }
    plans
}

pub(crate) struct Project {
    files: Files,
    /// Where a kernel differs from its simulation.
    pub notes: Vec<String>,
}

impl Project {
    /// Of exportable plans, each for one chip.
    pub fn of(plans: &[Plan]) -> Result<Self> {
        let mut tera = Tera::new();
        tera.add_raw_templates(OF_A_KERNEL.into_iter().chain(OF_ALL_RECIPES))?;
        let mut project = Self { files: Files::new(), notes: Vec::new() };

        let mut designs: Vec<Design> =
            plans.iter().filter_map(|plan| Design::of(&plan.config)).collect();
        designs.sort_by_key(|design| {
            (&design.config.recipe.registration.library, &design.config.recipe.name)
        });
        let mut recipes = Vec::new();
        for design in &designs {
            let name = &design.config.recipe.name;
            let mut id = module_name(name);
            if designs.iter().filter(|other| other.config.recipe.name == *name).count() > 1 {
                id = format!("{id}_{}", design.architecture.suffix);
            }
            recipes.push(project.add_kernel(design, &id, &tera)?);
        }

        let mut architectures = ARCHITECTURES.to_vec();
        architectures.retain(|&known| designs.iter().any(|design| design.architecture == known));
        let whole = json!({
            "recipes": recipes,
            "architectures": architectures,
            "commit": COMMIT,
            "socs": Vec::from_iter(Soc::names()).join(":"),
        });
        for (name, _) in OF_ALL_RECIPES {
            project.add(name, &render(&tera, name, &whole)?);
        }
        ALWAYS.iter().for_each(|(name, text)| project.add(name, text));
        Ok(project)
    }

    fn add_kernel(&mut self, design: &Design, id: &str, tera: &Tera) -> Result<Value> {
        let (name, path) = (&design.config.recipe.name, format!("kernels/{id}.cpp"));
        ensure!(
            !self.files.contains_key(Path::new(&path)),
            "`{name}` and another recipe would both become {path}; give one another `name`"
        );
        let context = context::of(design, id);
        let source = render(tera, "kernel", &context)?;
        self.add(&path, &source);
        for (helper, text) in HELPERS {
            if source.contains(&format!("#include \"{}\"", helper.trim_start_matches("src/"))) {
                self.add(helper, text);
            }
        }

        let mut keys = resolved(design.config);
        keys["soc"] = context::built_in_soc(design).into();
        let lines = keys.iter().map(|(key, value)| format!("{key}: {}\n", flow(value)));
        self.add(&format!("recipes/{id}.yaml"), &lines.collect::<String>());
        for note in context::notes(design).iter().map(|note| format!("`{name}`: {note}")) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        Ok(context)
    }

    fn add(&mut self, name: &str, text: &str) {
        let (open, close) = match name.rsplit('.').next() {
            Some("md") => ("<!--", " -->"),
            Some("txt" | "yaml") => ("#", ""),
            _ => ("//", ""),
        };
        let banner = format!("{open} {BANNER} export as {name}. Do not edit: export again.{close}");
        self.files.insert(name.into(), format!("{banner}\n\n{}\n", text.trim()));
    }

    /// Replaces and deletes only what an export wrote: other commands' files carry a banner too.
    pub fn write(&self, out: &Path) -> Result<Vec<(PathBuf, Change)>> {
        let (output, mut changes) = (folder::Output::open(out)?, Vec::new());
        for (name, wanted) in &self.files {
            let change = match folder::read(&out.join(name))? {
                None => Change::Created,
                Some(found) if found == *wanted => Change::Unchanged,
                Some(found) if is_exported(name, &found) => Change::Updated,
                Some(_) => {
                    let path = out.join(name);
                    let problem = "was not written by `export`, so it is not replaced";
                    return Err(anyhow!(
                        "{} {problem}; move it, or export elsewhere",
                        path.display()
                    ));
                }
            };
            changes.push((name.clone(), change));
        }
        for path in PRUNED.map(|name| folder::entries(&out.join(name))) {
            for path in path?.into_iter().filter(|path| path.is_file()) {
                let name = path.strip_prefix(out).unwrap_or(&path);
                if !self.files.contains_key(name)
                    && folder::read(&path)?.is_some_and(|found| is_exported(name, &found))
                {
                    changes.push((name.to_owned(), Change::Removed));
                }
            }
        }
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        output.apply(&self.files, &changes)?;
        Ok(changes)
    }
}

/// The banner has the file's own path, so a user's copy under another name is theirs.
fn is_exported(name: &Path, text: &str) -> bool {
    let first = text.trim_start_matches(['\u{feff}', '/', '#', '<', '!', '-', ' ']);
    let rest = first.strip_prefix(BANNER).and_then(|rest| rest.strip_prefix(" export as "));
    rest.and_then(|rest| rest.split_once(". ")).is_some_and(|(own, _)| Path::new(own) == name)
}

fn render(tera: &Tera, name: &str, values: &Value) -> Result<String> {
    let rendered = Context::from_serialize(values).and_then(|context| tera.render(name, &context));
    rendered.with_context(|| format!("the built-in template `{name}` does not render"))
}
