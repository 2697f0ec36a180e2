//! The files of a project of CATLASS kernels.

use serde_json::json;

use super::context;
use super::design::Design;
use crate::check::Plan;
use crate::tools::error::Result;
use crate::tools::export::project::{Kernel, Project, render, templates};

/// The commit of CATLASS that the templates are written for.
const COMMIT: &str = "0dfcf9df";

const SHARED: &[(&str, &str)] = templates!("catlass": "src/device.hpp", "src/limits.hpp");

/// Helper headers. Each is written only if a kernel includes it.
const HELPERS: &[(&str, &str)] =
    templates!("catlass": "src/a2_copies.hpp", "src/graph.hpp", "src/ring_matmul.hpp");

const TEMPLATES: &[(&str, &str)] = templates!(
    "catlass":
    "README.md.tera",
    "kernels/kernel.cpp.tera",
    "kernels/classic_block.cpp.tera",
    "kernels/tla_block.cpp.tera",
    "kernels/dequant.cpp.tera",
    "kernels/graph.cpp.tera",
    "kernels/grouped.cpp.tera",
    "kernels/plain.cpp.tera",
    "kernels/split_k.cpp.tera",
    "kernels/stream_k.cpp.tera",
);

/// The project for exportable plans, each of which is for one chip.
pub(in crate::tools::export) fn project(plans: &[Plan]) -> Result<Project> {
    let (tera, kernels) = (Project::tera(TEMPLATES)?, Kernel::all(plans, "cpp")?);
    let mut project = Project::default();
    let mut families = Vec::new();
    for Kernel { plan, id, path, .. } in &kernels {
        let design = Design::of(&plan.config).expect("the plan is exportable");
        let source = render(&tera, "kernels/kernel.cpp.tera", &context::of(&design, id))?;
        let is_included = |(helper, _): &&(&str, &str)| {
            source.contains(&format!("#include \"{}\"", helper.trim_start_matches("src/")))
        };
        HELPERS.iter().filter(is_included).for_each(|(name, text)| project.add(name, text));
        project.add(path, &source);
        context::notes(&design).iter().for_each(|note| project.note(plan, note));
        families.push(design.family);
    }
    SHARED.iter().for_each(|(name, text)| project.add(name, text));
    let whole = json!({"uses_catlass": true, "commit": COMMIT, "families": families});
    project.finish(&kernels, &tera, whole)
}
