//! A kernel's typed tree, with the items that the host calls or fills in.

use std::collections::BTreeSet;

use catlass_language::tree::{Function, Program};
use catlass_language::{File, Refusal, Type};
use catlass_runtime::kernel::binding::Value;

use super::interface::{check_fields, public_function, public_struct};
use super::places::Places;
use super::{KERNEL, RUNTIME, RUNTIME_NAME, TILING};
use crate::check::Plan;
use crate::emit::arguments::{Argument, Binding, arguments};
use crate::emit::device::{DeviceFiles, Rendered};
use crate::emit::{self, Templates};
use crate::{Error, Result};

/// The runtime's `Problem` and `AttentionProblem`.
const PRELUDE: &str = "use catlass_runtime::kernel::{Indices, Window};
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    pub m: usize, pub n: usize, pub k: usize, pub matrices: usize, pub cores: usize,
    pub groups: Indices, pub window: Window,
}
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttentionProblem {
    pub batch: usize, pub heads: usize, pub kv_heads: usize, pub queries: usize, pub keys: usize,
    pub queries_end: usize, pub head: usize, pub value_head: usize, pub pages: usize, pub cores: usize,
    pub scale: f32, pub softcap: f32,
    pub is_causal: bool, pub has_lengths: bool, pub is_paged: bool, pub has_taint: bool,
    pub lengths: Indices, pub table: Indices, pub tainted: Indices,
}";

pub(crate) struct Typed {
    pub program: Program,
    pub tiling: Type,
    pub arguments: Vec<Argument>,
    pub(super) places: Places,
    /// The module and the name of each function that the host calls or launches.
    entries: Vec<(usize, String)>,
    /// The offset of `blocks` among the scalars of a `Tiling`.
    pub(super) blocks: usize,
    /// The constants that hazards are reported by.
    pub(super) names: Vec<(String, Value)>,
}

/// Gives `read` the kernel for the plan's own chip.
pub(crate) fn with_typed<T>(
    plan: &Plan,
    templates: &Templates,
    read: impl FnOnce(Typed) -> Result<T>,
) -> Result<T> {
    let files = DeviceFiles::render(plan, templates, &emit::context::of(plan))?;
    let result = Typed::of(plan, Places::new(files)).and_then(read);
    emit::source::forget_spans();
    result
}

impl Typed {
    fn of(plan: &Plan, places: Places) -> Result<Self> {
        let ((program, names), arguments) = (typed_tree(&places)?, arguments(&plan.config));
        let problem = if plan.config.recipe.op.attention().is_some() {
            "AttentionProblem"
        } else {
            "Problem"
        };
        let [problem, tiling, args] = [(RUNTIME, problem), (TILING, "Tiling"), (KERNEL, "Args")]
            .map(|(module, name)| public_struct(&program, module, name));
        let (problem, tiling, args) = (problem?, tiling?, args?);
        let blocks = check_fields(&program, &arguments, &tiling, &args)?;

        let mut entries = Vec::new();
        let mut require = |module, name: &str, parameters: &[&Type], result: &Type| {
            entries.push((module, name.to_owned()));
            public_function(&program, &places, module, name, parameters, result).map(drop)
        };
        require(TILING, "plan", &[&problem], &tiling)?;
        require(KERNEL, "cube", &[&Type::Core, &args], &Type::UNIT)?;
        for Argument { name, binding, .. } in &arguments {
            if let Binding::Workspace(_) = binding {
                let shape = Type::Array(Box::new(Type::USIZE), 2);
                require(KERNEL, &format!("{name}_shape"), &[&tiling], &shape)?;
            }
        }
        if emit::context::only_pads(&plan.config) {
            require(KERNEL, "repacks", &[&args], &Type::BOOL)?;
        }
        if emit::context::has_vector_cores(plan) {
            require(KERNEL, "vector", &[&Type::Core, &args], &Type::UNIT)?;
        }
        Ok(Self { program, tiling, arguments, places, entries, blocks, names })
    }

    /// The functions that the host calls or launches.
    pub fn entries(&self) -> impl Iterator<Item = &Function> {
        self.entries.iter().filter_map(|(module, name)| self.program.function(*module, name))
    }

    pub fn error(&self, refusal: Refusal) -> Error {
        self.places.error(refusal)
    }
}

/// Checks a kernel's files, after the declarations that they import from the runtime. Also gives the
/// values of the constants that hazards are reported by.
fn typed_tree(places: &Places) -> Result<(Program, Vec<(String, Value)>)> {
    let parse = |text: &str| syn::parse_file(text).expect("the generator wrote this text").items;
    let DeviceFiles { tiling, kernel, .. } = &places.files;
    let sources = places.files.parse()?;
    let names = emit::names::of(&sources[1].syntax, &kernel.body.text);
    let [tiling_items, kernel_items] = sources.map(|source| {
        let mut items = parse(&source.imports.concat());
        items.extend(source.syntax.items);
        items
    });
    let runtime = File {
        name: RUNTIME_NAME,
        path: "catlass_runtime::kernel::gemm",
        heading: "",
        items: &parse(PRELUDE),
        text: PRELUDE,
        user_lines: BTreeSet::new(),
    };
    let files = [
        runtime,
        file("super::tiling", tiling, &tiling_items),
        file("super::kernel", kernel, &kernel_items),
    ];
    let program = catlass_language::check(&files).map_err(|refusal| places.error(refusal))?;
    let value = |(_, name): (_, String)| {
        let constant = program.constants.iter().rfind(|constant| constant.name == name)?;
        Some((name, *constant.value.first()?))
    };
    let names = names.into_iter().filter_map(value).collect();
    Ok((program, names))
}

fn file<'a>(path: &'a str, rendered: &'a Rendered, items: &'a [syn::Item]) -> File<'a> {
    let Rendered { name, heading, body } = rendered;
    let user_lines = body.origins.keys().copied().collect();
    File { name, path, heading, items, text: &body.text, user_lines }
}
