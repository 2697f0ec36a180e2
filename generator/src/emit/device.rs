//! The two files of a kernel that are in the kernel subset of Rust: `tiling.rs` and `kernel.rs`.
//!
//! They are rendered once and parsed once. The interpreter reads the syntax directly, so text is
//! only printed for the compiler, or when a report needs a line number.

use std::borrow::Cow;

use tera::Context;

use super::origin::Marked;
use super::print::Printed;
use super::source::Source;
use super::{Templates, banner, buffers, context, names};
use crate::check::Plan;
use crate::recipe::module_name;
use crate::{Error, Result};

/// One file as the templates render it.
pub(crate) struct Rendered {
    /// The file's path from `src` in a generated crate.
    pub name: String,
    /// The banner and the `//!` lines.
    pub heading: String,
    pub body: Marked,
}

pub(crate) struct DeviceFiles {
    pub tiling: Rendered,
    pub kernel: Rendered,
    /// The role and the path of each template that the recipe names.
    user_templates: Vec<(&'static str, String)>,
}

impl DeviceFiles {
    /// Renders the files for the plan's own chip.
    pub fn render(plan: &Plan, templates: &Templates, context: &Context) -> Result<Self> {
        let recipe = &plan.config.recipe;
        let mut context = Cow::Borrowed(context);
        // A user's template may be either end of the relay, and knows only the one through a workspace.
        if !templates.own(plan).is_empty() {
            context.to_mut().insert("delivers", &false);
        }
        let (mut templates, context) = (Cow::Borrowed(templates), &*context);
        let mut kernel_parts = context::kernel_templates(&plan.config);
        // A user's template stands just before the built-in ones that it takes items from.
        for own in &recipe.policy.templates {
            let part = format!("own/{}", own.role);
            templates.to_mut().add(&format!("{part}.rs.tera"), own.source.clone())?;
            let place = kernel_parts.iter().position(|part| part.starts_with(own.role));
            kernel_parts.insert(place.unwrap_or(2), part);
        }
        let tiling_parts = context::tiling_templates(&plan.config);

        let (folder, banner) = (module_name(&recipe.name), banner(plan));
        let kernel = Rendered {
            name: format!("{folder}/kernel.rs"),
            heading: format!(
                "{banner}//! The cores' programs for {}\n//!\n{}//!\n{}\n",
                context::summary(&plan.config),
                name_templates(&kernel_parts[1..]),
                buffers::map(plan)
            ),
            body: templates.concatenate(&kernel_parts, context)?,
        };
        let tiling = Rendered {
            name: format!("{folder}/tiling.rs"),
            heading: format!(
                "{banner}//! Which block computes which {}.\n//!\n{}\n",
                if recipe.op.attention().is_some() { "rows of the output" } else { "tile of C" },
                name_templates(&tiling_parts)
            ),
            body: templates.concatenate(&tiling_parts, context)?,
        };
        let user_templates = recipe.policy.templates.iter();
        let user_templates = user_templates.map(|own| (own.role, own.source.path.clone()));
        Ok(Self { tiling, kernel, user_templates: user_templates.collect() })
    }

    /// Parses the tiling and the kernel, without the items that the kernel does not reach.
    pub fn parse(&self) -> Result<[Source<'_>; 2]> {
        let kernel = Source::parse(&self.kernel.name, &self.kernel.body, |item| item.is_public)?;
        let mentioned = kernel.mentions();
        let is_called = |name: &str| name == "plan" || mentioned.contains(name);
        let tiling = Source::parse(&self.tiling.name, &self.tiling.body, |item| {
            item.is_public && (!item.is_function || item.name.as_deref().is_some_and(is_called))
        })?;
        let mut user_templates = self.user_templates.iter();
        if let Some((role, path)) = user_templates.find(|(_, path)| !kernel.uses_template(path)) {
            let problem = format!(
                "the kernel uses nothing of this {role}; docs/templates.md lists the functions that it can replace"
            );
            return Err(Error::Template { place: format!("{path}:1"), problem });
        }

        let api = ("catlass_runtime::kernel", KERNEL_API);
        let kernel = kernel.importing(&[api, ("super::tiling", &tiling.public_names())]);
        Ok([
            tiling.importing(&[
                api,
                ("catlass_runtime::kernel::gemm", &["AttentionProblem", "Problem"]),
            ]),
            kernel,
        ])
    }

    /// Prints the tiling and the kernel.
    pub fn print(&self) -> Result<[Printed; 2]> {
        let [tiling, kernel] = self.parse()?;
        let names = names::function(&names::of(&kernel.syntax, &self.kernel.body.text));
        let mut kernel = kernel.print(&self.kernel.heading);
        kernel.text += &names;
        Ok([tiling.print(&self.tiling.heading), kernel])
    }
}

/// The `//!` lines that list a file's templates.
fn name_templates(parts: &[String]) -> String {
    let lines: Vec<String> = parts.chunks(4).map(|parts| parts.join(", ")).collect();
    format!("//! Templates: {}.\n", lines.join(",\n//! "))
}

/// The names that a template may use without importing them.
const KERNEL_API: &[&str] = &[
    "Activation",
    "Atomic",
    "Core",
    "DType",
    "FRACTAL",
    "Flag",
    "Global",
    "Indices",
    "Layout",
    "Local",
    "MAX_PITCH",
    "MX_BLOCK",
    "MX_DEPTH",
    "Order",
    "Peers",
    "Pipe",
    "Ring",
    "SCRATCH_BYTES",
    "SHORT_MMAD",
    "Slots",
    "Space",
    "UnitFlag",
    "Window",
];
