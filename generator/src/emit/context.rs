//! What templates may use.

use std::collections::BTreeMap;

use catlass_runtime::kernel::Space;
use catlass_runtime::{Extent, Step};
use serde::Serialize;
use tera::Context;

use super::{buffers, literal, spec, vector};
use crate::check::{Config, Input, Plan};
use crate::recipe::{AXES, Along, Mainloop, Stage, name_of};

/// The template that fills each role.
pub(super) struct Components {
    pub concept: String,
    pub schedule: String,
    pub mainloop: String,
    pub epilogue: String,
}

pub(super) fn components(config: &Config) -> Components {
    let template = |role: &str, name: &str| format!("{role}/{name}.rs.tera");
    Components {
        concept: template("concept", "gemm"),
        schedule: template("schedule", "round_robin"),
        mainloop: template("mainloop", name_of(&Mainloop::NAMED, config.recipe.mainloop)),
        epilogue: template(
            "epilogue",
            if config.placement().uses_vector_cores() { "vector" } else { "direct" },
        ),
    }
}

/// A field of the kernel's `Args`.
#[derive(Serialize)]
struct Arg {
    name: &'static str,
    r#type: &'static str,
    doc: String,
}

/// A parameter of `launch` after A and B.
#[derive(Serialize)]
struct Parameter {
    name: &'static str,
    r#type: &'static str,
    /// The method of `Call` that takes it.
    method: &'static str,
}

#[derive(Serialize)]
struct Swizzle {
    offset: usize,
    along: &'static str,
}

pub(super) fn of(plan: &Plan) -> Context {
    let Plan { config, .. } = plan;
    let (recipe, placement) = (&config.recipe, config.placement());
    let by_axis = |tile: &[usize]| AXES.into_iter().zip(tile.to_vec()).collect::<BTreeMap<_, _>>();
    let pick = |condition, yes: &'static str, no: &'static str| if condition { yes } else { no };
    let cube_rings =
        plan.buffers.iter().filter(|buffer| buffer.ring.is_some() && buffer.space != Space::Ub);
    let swizzle = recipe.swizzle.map(|swizzle| Swizzle {
        offset: swizzle.offset,
        along: name_of(&Along::NAMED, swizzle.along),
    });

    let mut context = Context::new();
    context.insert("l1", &by_axis(&config.l1));
    context.insert("l0", &by_axis(&config.l0));
    context.insert("ub", &by_axis(&config.ub));
    context.insert(
        "stages",
        &BTreeMap::from(Stage::ALL.map(|stage| (stage.name(), config.stages[stage]))),
    );
    context.insert("swizzle", &swizzle);
    context.insert("splits_tile", &config.splits_tile());
    context.insert("unit_flag", &config.unit_flag);
    context.insert("mmad_unit", pick(config.unit_flag, "unit", "UnitFlag::Off"));
    context.insert("fixpipe_unit", pick(config.unit_flag, "UnitFlag::Pass", "UnitFlag::Off"));
    context.insert("table_bias", &placement.table_bias.is_some());
    context.insert("fixpipe_relu", &placement.fixpipe_relu);
    context.insert(
        "activation",
        pick(placement.fixpipe_relu, "Activation::Relu", "Activation::Identity"),
    );
    context.insert("vector", &placement.uses_vector_cores().then(|| vector::compile(config)));
    context.insert("buffers", &buffers::constants(plan));
    context.insert("cube_rings", &cube_rings.map(|buffer| &buffer.name).collect::<Vec<_>>());
    context.insert("args", &args(config));

    context.insert("parameters", &parameters(config));
    context.insert("spec", &spec::expression(plan).to_string());
    context.insert("lints", literal::lints(&recipe.epilogue));
    context.insert("has_steps", &!recipe.epilogue.is_empty());
    context.insert("has_ranges", &!recipe.registration.prefer.is_empty());
    context.insert("library", &literal::string(&recipe.registration.library));
    context.insert("version", &literal::string(&recipe.registration.version));
    context
}

fn scalars(config: &Config) -> Vec<&'static str> {
    let mut names: Vec<&str> =
        config.recipe.epilogue.iter().flat_map(Step::scalars).copied().collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn args(config: &Config) -> Vec<Arg> {
    let recipe = &config.recipe;
    let tensor = |name, doc| Arg { name, r#type: "Global", doc };
    let mut args = Vec::new();
    for (index, (name, shape)) in
        [("a", "m × k"), ("b", "k × n"), ("c", "m × n")].into_iter().enumerate()
    {
        args.push(tensor(
            name,
            format!("{shape}, {}, `{}`.", recipe.dtypes[index], recipe.orders[index]),
        ));
    }
    for Input { name, extent, dtype } in Input::of(recipe, &recipe.epilogue) {
        let shape = match extent {
            Extent::Matrix => "m × n",
            Extent::PerRow => "m × 1",
            Extent::PerColumn => "1 × n",
        };
        args.push(tensor(name, format!("{shape}, {dtype}.")));
    }
    let scalar =
        |name| Arg { name, r#type: "f32", doc: "A factor of the linear combination.".to_owned() };
    args.extend(scalars(config).into_iter().map(scalar));
    if config.placement().uses_vector_cores() {
        args.push(tensor(
            "workspace",
            "Sums on their way from the cube to the vector cores.".to_owned(),
        ));
    }
    args
}

fn parameters(config: &Config) -> Vec<Parameter> {
    let inputs = Input::of(&config.recipe, &config.recipe.epilogue);
    let tensors = inputs.iter().map(|input| Parameter {
        name: input.name,
        r#type: "&Tensor",
        method: "input",
    });
    tensors
        .chain(scalars(config).into_iter().map(|name| Parameter {
            name,
            r#type: "f32",
            method: "scalar",
        }))
        .collect()
}

/// What the kernel computes, as one sentence of Markdown.
pub(super) fn summary(Config { recipe, .. }: &Config) -> String {
    let [a, b, c] = recipe.dtypes;
    let steps: String = recipe.epilogue.iter().map(|step| format!(", `{}`", step.name())).collect();
    format!("{a} × {b} → {c}{}.", steps.replacen(',', ", with", 1))
}
