//! The files of a project of Ascend C kernels, each translated from the Rust that is simulated.

use catlass_base::{Order, Space};
use catlass_language::Type;
use catlass_language::ascendc::{self, Form, Frame, Side, Translation};
use catlass_language::tree::Item;
use serde_json::{Value, json};

use super::description::{Parameter, constant, parameters};
use super::project::{Kernel, Project, render, templates};
use super::{Architecture, chips};
use crate::check::{FIRST_RESERVED_EVENT, Plan};
use crate::emit::Templates;
use crate::emit::arguments::{Argument, Binding};
use crate::interpret::{self, KERNEL, RUNTIME, Typed};
use crate::recipe::{Attention, M, N, Op, Recipe, Schedule};
use crate::tools::error::{Result, bail, ensure};

const SHARED: &[(&str, &str)] = templates!(
    "ascendc":
    "src/binder.hpp",
    "src/device/activations.h",
    "src/device/arithmetic.h",
    "src/device/basics.h",
    "src/device/casts.h",
    "src/device/comparisons.h",
    "src/device/copies.h",
    "src/device/core.h",
    "src/device/cube.h",
    "src/device/fixpipe.h",
    "src/device/global.h",
    "src/device/loads.h",
    "src/device/local.h",
    "src/device/modes.h",
    "src/device/notes.h",
    "src/device/numbers.h",
    "src/device/one_of.h",
    "src/device/patches.h",
    "src/device/reductions.h",
    "src/device/rows.h",
    "src/device/scalar.h",
    "src/device/scales.h",
    "src/device/scratch.h",
    "src/device/slots.h",
    "src/device/sync.h",
    "src/device/tags.h",
    "src/device/tensors.h",
    "src/device/transposes.h",
    "src/device/vector.h",
    "src/device/window.h",
);

const TEMPLATES: &[(&str, &str)] =
    templates!("ascendc": "README.md.tera", "kernels/kernel.asc.tera", "src/device/chip.h.tera");

/// What `kernel.asc.tera` declares or uses beside the translation, apart from the kernels.
const FRAME_NAMES: [&str; 7] =
    ["Binder", "NoteSpace", "Notes", "bind_arguments", "workspace_bytes", "launch", "ck_call"];

/// The project for plans that are each for one chip.
pub(crate) fn project(plans: &[Plan], templates: &Templates) -> Result<Project> {
    plans.iter().try_for_each(|plan| check_chip(&plan.config.recipe))?;
    let (tera, kernels) = (Project::tera(TEMPLATES)?, Kernel::all(plans, "asc")?);
    let mut project = Project::default();
    for kernel @ Kernel { plan, path, .. } in &kernels {
        let exact = plan
            .changed_to(&without_generality(&plan.config.recipe))
            .expect("it has the same buffers");
        let context = interpret::with_typed(&exact, templates, |typed| context(kernel, &typed))?;
        project.add(path, &render(&tera, "kernels/kernel.asc.tera", &context)?);
        let mut rings =
            plan.buffers.iter().filter_map(|buffer| Some(buffer.ring?.2 + buffer.stages));
        if rings.any(|end| end > FIRST_RESERVED_EVENT) {
            project.note(plan, "its rings take event ids 6 or 7, as CATLASS's may. The vendor's guide reserves those; fewer stages avoid them.");
        }
    }
    SHARED.iter().for_each(|(name, text)| project.add(name, text));
    let chip = render(&tera, "src/device/chip.h.tera", &chips::instruction_sets())?;
    project.add("src/device/chip.h", &chip);
    project.finish(&kernels, &tera, json!({"uses_catlass": false}))
}

/// The C API has no masks, and fixes every type. For the calls that it can make, both kernels issue the same instructions.
fn without_generality(recipe: &Recipe) -> Recipe {
    let op = recipe
        .op
        .attention()
        .map_or(recipe.op, |it| Op::Attention(Attention { is_general: false, ..it }));
    Recipe { op, ..recipe.clone() }
}

/// The headers lower each call as it is for the real chips, so a SoC file may only differ in less room
/// and in its timing.
fn check_chip(Recipe { name, soc, .. }: &Recipe) -> Result<()> {
    let Some(real) = Architecture::of(soc).map(Architecture::usual_chip) else {
        bail!(
            "`{name}` is for {}, and Ascend C is exported for Atlas A2, A3 and the 950, with two \
             vector cores to a cube core; `--soc` gives another chip",
            soc.name()
        );
    };
    let fits = Space::ALL.iter().all(|&space| soc.capacity(space) <= real.capacity(space));
    ensure!(
        fits && soc.has_instructions_of(&real),
        "`{name}` is for {}, which has other instructions or larger buffers than any {} board",
        soc.name(),
        real.architecture()
    );
    Ok(())
}

fn context(Kernel { plan, id, .. }: &Kernel, typed: &Typed) -> crate::Result<Value> {
    let (recipe, Typed { program, arguments, .. }) = (&plan.config.recipe, typed);
    let functions = Vec::from_iter(typed.entries().map(|function| {
        let takes_core = function.parameters().first().is_some_and(|first| first.ty == Type::Core);
        (function, if takes_core { Side::Device } else { Side::Host })
    }));
    let names = [format!("{id}_kernel"), format!("{id}_padding_kernel")];
    let taken = Vec::from_iter(FRAME_NAMES.into_iter().chain(names.iter().map(String::as_str)));
    let (parameters, mut forms) = (parameters(recipe), Vec::new());
    let bindings = bindings(arguments, &parameters);
    forms.extend(bindings.iter().map(|(form, _)| form.clone()));
    let args = program.modules[KERNEL].items.iter().find_map(|item| match item {
        Item::Struct(definition) => Some(&**definition).filter(|it| it.name == "Args"),
        Item::Constant(_) | Item::Function(_) => None,
    });
    let args = args.expect("a typed kernel has its arguments");
    let frame =
        Frame { entries: &functions, arguments: (args, &forms), built_in: RUNTIME, names: &taken };
    let Translation { items, entries, arguments: args, fields, needs } =
        ascendc::translate(program, &frame).map_err(|refusal| typed.error(refusal))?;
    let entry = |name: &str| {
        functions
            .iter()
            .position(|(function, _)| function.name == name)
            .map(|at| entries[at].as_str())
    };

    let factor = constant(plan.config.dataflow().factors[0]);
    let problem = if recipe.op.attention().is_some() {
        "attention()".to_owned()
    } else {
        format!("problem({factor})")
    };
    let mut lines =
        vec![format!("args.tiling = {}(binder.{problem});", entry("plan").unwrap_or_default())];
    for (((given, value), (field, form)), argument) in bindings.iter().zip(&fields).zip(arguments) {
        let shape = entry(&format!("{}_shape", argument.name));
        let value = value.replace("{shape}", shape.unwrap_or_default());
        lines.push(match given {
            None => format!("args.{field} = {value};"),
            Some(given) if given == form => format!("args.{field}.at = {value};"),
            Some(given) => format!("args.{field} = widen<{form}>({given}{{{value}}});"),
        });
    }

    let kernel = |name: &str, is_mixed: bool, about: Option<&str>| json!({"name": name, "is_mixed": is_mixed, "gathers_all": is_mixed && needs.gathers_all, "about": about});
    let kernels = match entry("repacks") {
        None => vec![kernel(&names[0], entry("vector").is_some(), None)],
        Some(_) => vec![
            kernel(
                &names[0],
                false,
                Some("For operands that load fast as they are, the vector cores need not start."),
            ),
            kernel(&names[1], true, None),
        ],
    };
    let cursors = needs.rings.iter().map(|pipes| format!(",\n    Cursors<{pipes}>"));
    let parts =
        String::from_iter(cursors.chain(needs.has_notes.then(|| ",\n    Notes".to_owned())));
    let heading = program.modules[KERNEL].heading.iter().filter(|line| !line.contains("```"));
    Ok(json!({
        "id": id,
        "heading": Vec::from_iter(heading.map(|line| ascendc::comment(line))).join("\n"),
        "core": format!("CoreWith<\n    /* bytes of UB */ {}{parts}>", recipe.soc.capacity(Space::Ub)),
        "items": items,
        "args": args,
        "kernels": kernels,
        "cube": entry("cube"),
        "vector": entry("vector"),
        "repacks": entry("repacks"),
        "bindings": lines,
        "has_scalars": !recipe.scalars().is_empty(),
        "notes": needs.has_notes.then(|| note_space(plan, typed)),
    }))
}

/// For each argument, its form if it is a matrix, and the C++ that gives its value.
fn bindings(arguments: &[Argument], parameters: &[Parameter]) -> Vec<(Option<Form>, String)> {
    let mut given = &parameters[0];
    let bind = |Argument { binding, .. }: &Argument| {
        let (dtype, order, call) = match binding {
            Binding::Scalar(name) => return (None, format!("call.{name}")),
            Binding::Tensor(name) | Binding::OptionalTensor(name) => {
                given = parameters
                    .iter()
                    .find(|it| it.name == name)
                    .expect("each tensor is a parameter");
                let is_optional = matches!(binding, Binding::OptionalTensor(_));
                let rest = if is_optional { ", /* is optional */ true" } else { "" };
                (
                    given.dtype,
                    given.order,
                    format!("tensor({}, {}{rest})", ascendc::literal(name), given.role),
                )
            }
            &Binding::Workspace(dtype) => (
                dtype,
                Order::RowMajor,
                format!("workspace({}, {{shape}}(args.tiling))", constant(dtype)),
            ),
            Binding::Padded => (given.dtype, given.order, format!("padded({})", given.role)),
            &Binding::Blocked(dtype) => {
                (dtype, Order::Zn, format!("blocked({}, {})", given.role, constant(dtype)))
            }
            Binding::Transposed => {
                let order = if given.order.runs_down() { Order::RowMajor } else { Order::ColMajor };
                (given.dtype, order, format!("transposed({})", given.role))
            }
        };
        (Some(Form::global(dtype, order)), format!("binder.{call}"))
    };
    arguments.iter().map(bind).collect()
}

/// The arguments of `Binder::notes` after the blocks: the tiles that the tiling has counted, and the
/// mean size of the smallest that a schedule may cut.
fn note_space(plan: &Plan, typed: &Typed) -> String {
    let [m, n] = [M, N].map(|axis| match plan.config.recipe.policy.schedule {
        Schedule::Static(Some(rectangle)) => plan.config.l1[axis].min(rectangle[axis]).div_ceil(2),
        _ => plan.config.l1[axis],
    });
    let has_count =
        typed.tiling.fields().iter().any(|it| it.name == "tiles" && it.ty == Type::USIZE);
    format!("{}, {m}, {n}", if has_count { "args.tiling.tiles" } else { "0" })
}
