//! A kernel's arguments. Generated code and the interpreter both bind them from this one list.

use catlass_base::{DType, Extent, Step};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde::Serialize;

use super::buffers::variant;
use crate::check::{Config, Destination, Input, Route, ScaleInput, scale_inputs};
use crate::recipe::{Attention, OPERANDS, Op};

/// One call of a method of the runtime's `Binder`.
#[derive(Clone, Debug)]
pub(crate) enum Binding {
    Tensor(String),
    OptionalTensor(String),
    Scalar(String),
    /// A workspace, whose shape the kernel's function `{name}_shape` returns.
    Workspace(DType),
    /// The previous argument, or a workspace for a padded copy if its pitch is slow.
    Padded,
    /// A workspace for a copy of the previous argument in zN.
    Blocked(DType),
    /// A workspace for a copy of the previous argument in the other order.
    Transposed,
}

/// A field of the kernel's `Args`.
#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub name: String,
    pub binding: Binding,
    doc: String,
}

pub(crate) fn arguments(config: &Config) -> Vec<Argument> {
    let (recipe, dataflow, placement) = (&config.recipe, config.dataflow(), config.placement());
    if let Some(attention) = recipe.op.attention() {
        return of_attention(config, attention);
    }
    let mut all = Vec::new();
    let mut add = |name: &str, binding, doc: String| {
        all.push(Argument { name: name.to_owned(), binding, doc })
    };
    let tensor = |name: &str| Binding::Tensor(name.to_owned());

    let halved = |name: &str, shape: &str| {
        if recipe.is_halved(name) { shape.replace("× n", "× n/2") } else { shape.to_owned() }
    };

    let shapes = if recipe.op == Op::Conv2d {
        ["Pixels × channels", "Taps × channels", "Pixels × filters"]
    } else {
        ["m × k", "k × n", "m × n"]
    };
    for (side, name) in OPERANDS.into_iter().enumerate() {
        let doc = format!(
            "{}, {}, `{}`.",
            halved(name, shapes[side]),
            recipe.dtypes[side],
            recipe.orders[side]
        );
        let (copy, about) = match dataflow.routes.get(side) {
            Some(Route::Padded) => (
                Binding::Padded,
                "The operand that the cube reads: the given one, or a workspace for a padded copy.",
            ),
            Some(Route::Blocked) => (
                Binding::Blocked(dataflow.factors[side]),
                "The operand that the cube reads: a workspace for a copy of the given one in zN.",
            ),
            Some(Route::Transposed) => (
                Binding::Transposed,
                "The operand that the cube reads: a workspace for a copy of the given one in the other order.",
            ),
            Some(Route::Direct | Route::Widened) | None => {
                add(name, tensor(name), doc);
                continue;
            }
        };
        add(&format!("given_{name}"), tensor(name), doc);
        add(name, copy, about.to_owned());
    }
    for input @ ScaleInput { name, dtype, block: [rows, cols], side, .. } in scale_inputs(recipe) {
        let (binding, absence) = match input.is_optional() {
            true => (
                Binding::OptionalTensor(name.to_owned()),
                ". It has no rows if the caller gave none",
            ),
            false => (tensor(name), ""),
        };
        let shape = match recipe.weight_group() {
            Some(_) => "Groups × n".to_owned(),
            None => format!("A scale for each {rows} × {cols} of {}", ["A", "B"][side]),
        };
        add(name, binding, format!("{shape}, {dtype}{absence}."));
    }
    for Input { name, extent, dtype } in Input::of(recipe, &recipe.epilogue) {
        let shape = match extent {
            Extent::Matrix => "m × n",
            Extent::PerRow => "m × 1",
            Extent::PerColumn => "1 × n",
        };
        add(name, tensor(name), format!("{}, {dtype}.", halved(name, shape)));
    }
    for name in recipe.steps().filter_map(Step::output) {
        add(name, tensor(name), "The second output: the scale of each row. m × 1, f32.".to_owned());
    }
    for &name in recipe.scalars() {
        add(
            name,
            Binding::Scalar(name.to_owned()),
            "A factor of the linear combination.".to_owned(),
        );
    }

    let workspaces = [
        (
            dataflow.routes[0] == Route::Widened,
            "relay_a",
            dataflow.factors[0],
            "The workspace through which widened slices of A pass to the cube.",
        ),
        (
            dataflow.routes[1] == Route::Widened,
            "relay_b",
            dataflow.factors[1],
            "The workspace through which widened slices of B pass to the cube, unless they go straight to L1.",
        ),
        (
            placement.destination == Destination::Workspace,
            "workspace",
            dataflow.accumulator,
            "The workspace through which accumulators pass from the cube to the vector cores.",
        ),
        (
            placement.reduces,
            "parts",
            dataflow.accumulator,
            "The workspace for the partial results of tiles whose k is split.",
        ),
        (
            recipe.pairs_halves(),
            "gates",
            DType::F32,
            "The workspace in which a tile of gates waits for the tile that it multiplies.",
        ),
        (
            recipe.quantises_rows(),
            "unquantised",
            DType::F32,
            "The workspace in which C waits until its rows are whole.",
        ),
    ];
    for (_, name, dtype, doc) in workspaces.into_iter().filter(|workspace| workspace.0) {
        add(name, Binding::Workspace(dtype), doc.to_owned());
    }
    all
}

fn of_attention(config: &Config, Attention { is_general, .. }: Attention) -> Vec<Argument> {
    let (tensor, dtype) = (|name: &str| Binding::Tensor(name.to_owned()), config.recipe.dtypes[0]);
    let (floats, narrow) = (Binding::Workspace(DType::F32), Binding::Workspace(dtype));
    let all = [
        (
            true,
            "q",
            tensor("a"),
            "Queries × head. A matrix has one head, or all that share their keys.",
        ),
        (
            true,
            "k",
            tensor("b"),
            "Head × keys: the transpose of k. A matrix has one head of a sequence or of a page.",
        ),
        (true, "v", tensor("v"), "Keys × value head."),
        (true, "y", tensor("c"), "The output: queries × value head."),
        (
            is_general,
            "attn_mask",
            Binding::OptionalTensor("attn_mask".into()),
            "Queries × keys, or one row for all queries. It has no rows if the caller gave none.",
        ),
        (
            true,
            "scores",
            floats.clone(),
            "The workspace through which scores pass from the cube to the vector cores.",
        ),
        (true, "weights", narrow.clone(), "The workspace through which weights pass back."),
        (
            true,
            "products",
            floats.clone(),
            "The workspace through which products of weights and values pass to the vector cores.",
        ),
        (
            config.placement().reduces,
            "parts",
            floats,
            "The workspace for the parts of tasks whose keys are split.",
        ),
        (
            is_general,
            "sorted",
            narrow,
            "The workspace for the finite values and the infinities of tainted steps.",
        ),
    ];
    let present = all.into_iter().filter(|(is_present, ..)| *is_present);
    present
        .map(|(_, name, binding, doc)| Argument {
            name: name.to_owned(),
            binding,
            doc: doc.to_owned(),
        })
        .collect()
}

/// An [`Argument`] as templates see it.
#[derive(Serialize)]
pub(super) struct Field {
    name: String,
    r#type: &'static str,
    doc: String,
    binding: String,
}

pub(super) fn fields(config: &Config) -> Vec<Field> {
    let field = |Argument { name, binding, doc }| {
        let r#type = if matches!(binding, Binding::Scalar(_)) { "f32" } else { "Global" };
        Field { binding: call(&name, &binding).to_string(), name, r#type, doc }
    };
    arguments(config).into_iter().map(field).collect()
}

fn call(field: &str, binding: &Binding) -> TokenStream {
    let (given, shape) = (format_ident!("given_{field}"), format_ident!("{field}_shape"));
    match binding {
        Binding::Tensor(name) => quote!(tensor(#name)),
        Binding::OptionalTensor(name) => quote!(optional_tensor(#name)),
        Binding::Scalar(name) => quote!(scalar(#name)),
        Binding::Transposed => quote!(transposed(#given)),
        Binding::Padded => quote!(padded(#given)),
        Binding::Workspace(dtype) => {
            let dtype = variant("DType", dtype);
            quote!(workspace(#dtype, kernel::#shape(tiling)))
        }
        Binding::Blocked(dtype) => {
            let dtype = variant("DType", dtype);
            quote!(blocked(#given, #dtype))
        }
    }
}

/// A parameter of `launch` after A and B.
#[derive(Serialize)]
pub(super) struct Parameter {
    name: String,
    r#type: &'static str,
    /// The method of `Call` that passes this parameter by name. `None` for a positional input.
    method: Option<&'static str>,
}

pub(super) fn parameters(config: &Config) -> Vec<Parameter> {
    let parameter =
        |name: &str, r#type, method| Parameter { name: name.to_owned(), r#type, method };
    if let Some(attention) = config.recipe.op.attention() {
        let lists = ["nonpad_kv_seqlen", "block_table"];
        return match attention.page {
            Some(_) => lists.map(|name| parameter(name, "&Tensor", Some("input"))).into(),
            None => vec![parameter(lists[0], "Option<&Tensor>", Some("optional_input"))],
        };
    }
    let mut all = Vec::new();
    all.extend(config.recipe.op.groups().map(|_| parameter("group_list", "&Tensor", None)));
    all.extend(arguments(config).iter().filter_map(|argument| match &argument.binding {
        Binding::Tensor(name) if !OPERANDS.contains(&name.as_str()) => {
            Some(parameter(name, "&Tensor", Some("input")))
        }
        Binding::OptionalTensor(name) => {
            Some(parameter(name, "Option<&Tensor>", Some("optional_input")))
        }
        Binding::Scalar(name) => Some(parameter(name, "f32", Some("scalar"))),
        _ => None,
    }));
    if config.recipe.op == Op::Conv2d {
        let options =
            [("strides", "[usize; 2]"), ("pads", "[usize; 4]"), ("dilations", "[usize; 2]")];
        all.extend(options.map(|(name, r#type)| parameter(name, r#type, Some("option"))));
    }
    all
}
