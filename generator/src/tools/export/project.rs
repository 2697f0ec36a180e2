//! The files of the CMake project, and bringing a folder up to date with them.

use std::path::{Path, PathBuf};

use catlass_runtime::Soc;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::context;
use super::design::{ARCHITECTURES, Design};
use crate::check::Plan;
use crate::emit::BANNER;
use crate::emit::folder::{self, Output, Update};
use crate::emit::frame::Files;
use crate::emit::inputs::Inputs;
use crate::emit::ownership::Writer;
use crate::recipe::module_name;
use crate::tools::error::{Context as _, Result, ensure};
use crate::tools::resolved::{flow, resolved};

/// The commit of CATLASS that the templates were type-checked against.
const COMMIT: &str = "0dfcf9df";

/// The folders whose files depend on the recipes.
const PRUNED: [&str; 3] = ["kernels", "recipes", "src"];

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../../templates/export/", $name))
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

/// Helper headers. Each is written only if a kernel includes it.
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

/// A plan for the first listed chip of each architecture. CATLASS does not distinguish chips
/// further.
pub(crate) fn one_for_each_architecture(plan: &Plan) -> Vec<Plan> {
    let architecture = |plan: &Plan| plan.config.recipe.soc.architecture().to_owned();
    let mut plans: Vec<Plan> = Vec::new();
    for plan in plan.all() {
        if plans.iter().all(|known| architecture(known) != architecture(plan)) {
            plans.push(plan.for_first_chip());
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
    /// The project for exportable plans, each of which is for one chip.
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
        let banner = format!("{open} {}{close}", banner(name));
        self.files.insert(name.into(), format!("{banner}\n\n{}\n", text.trim()));
    }

    /// Brings `out` up to date. Returns what happened to each file, and the paths of any backups.
    pub fn write(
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

fn render(tera: &Tera, name: &str, values: &Value) -> Result<String> {
    let rendered = Context::from_serialize(values).and_then(|context| tera.render(name, &context));
    rendered.with_context(|| format!("the built-in template `{name}` does not render"))
}
