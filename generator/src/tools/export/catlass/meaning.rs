//! Limits on what a kernel computes, and for which chip. No policy key gets round these.

use catlass_runtime::{DType, Order, Step};

use super::design::{is_wide_float, leading_bias, stores_directly};
use super::{Limit, graph};
use crate::check::{Dataflow, Input};
use crate::recipe::{EpilogueStep, GROUP_LIST, Groups, Op, Recipe};
use crate::tools::export::architecture::{A2, Architecture};

struct Rule {
    keys: &'static [&'static str],
    why: &'static str,
    is_broken: fn(&Recipe) -> bool,
    repair: fn(&mut Recipe),
}

/// No repair breaks an earlier rule.
const RULES: &[Rule] = &[
    Rule {
        keys: &["soc"],
        why: "CATLASS is for Atlas A2, A3 and the 950, with two vector cores to a cube core",
        is_broken: |recipe| Architecture::of(&recipe.soc).is_none(),
        repair: |recipe| recipe.soc = A2.usual_chip(),
    },
    Rule {
        keys: &["op"],
        why: "only CATLASS's matrix kernels are exported, not its convolutions or its attention",
        is_broken: |recipe| matches!(recipe.op, Op::Conv2d | Op::Attention(_)),
        repair: |recipe| {
            (recipe.op, recipe.orders, recipe.has_channel_groups) =
                (Op::Gemm, [Order::RowMajor; 3], false)
        },
    },
    Rule {
        keys: &["templates"],
        why: "a `concept` or `epilogue` of your own is Rust, and may compute anything",
        is_broken: |recipe| {
            recipe.policy.templates.iter().any(|own| matches!(own.role, "concept" | "epilogue"))
        },
        repair: |recipe| recipe.policy.templates.clear(),
    },
    Rule {
        keys: &["quant"],
        why: "no exported kernel scales B in groups of k",
        is_broken: |recipe| recipe.quant.is_some(),
        repair: |recipe| recipe.quant = None,
    },
    Rule {
        keys: &["dtype.a", "dtype.b"],
        why: "exported kernels widen no operand, and take no i4",
        is_broken: |recipe| factors(recipe) != recipe.dtypes[..2],
        repair: |recipe| [recipe.dtypes[0], recipe.dtypes[1]] = factors(recipe),
    },
    Rule {
        keys: &["layout.c"],
        why: "CATLASS stores C row-major",
        is_broken: |recipe| recipe.orders[2] != Order::RowMajor,
        repair: |recipe| recipe.orders[2] = Order::RowMajor,
    },
    Rule {
        keys: &["overflow"],
        why: "CATLASS's stores have no option to saturate",
        is_broken: |recipe| recipe.saturates,
        repair: |recipe| recipe.saturates = false,
    },
    Rule {
        keys: &["groups.list"],
        why: "CATLASS's grouped kernels read each group's end",
        is_broken: |recipe| recipe.op.groups().is_some_and(|groups| groups.has_counts),
        repair: |recipe| set_groups(recipe, cuts_k(recipe)),
    },
    Rule {
        keys: &["dtype.group_list"],
        why: "the exported grouped kernels of CATLASS read a list of i32",
        is_broken: |recipe| recipe.list_type() != DType::I32,
        repair: |recipe| _ = recipe.input_dtypes.remove(GROUP_LIST),
    },
    Rule {
        keys: &["groups.along"],
        why: "CATLASS cuts groups along k only on A2, and not in hf32",
        is_broken: |recipe| {
            let is_a2 = Architecture::of(&recipe.soc).is_none_or(|known| known.is_a2);
            cuts_k(recipe) && (!is_a2 || recipe.dtypes[0] == DType::Hf32)
        },
        repair: |recipe| set_groups(recipe, false),
    },
    Rule {
        keys: &["layout.a", "layout.b"],
        why: "groups along k must each be contiguous, so A is column-major and B row-major",
        is_broken: |recipe| {
            cuts_k(recipe) && recipe.orders[..2] != [Order::ColMajor, Order::RowMajor]
        },
        repair: |recipe| recipe.orders = [Order::ColMajor, Order::RowMajor, Order::RowMajor],
    },
    Rule {
        keys: &["epilogue"],
        why: "exported grouped kernels have no epilogue, but for one `relu` along m",
        is_broken: |recipe| {
            let is_relu = recipe.steps().eq([&Step::Relu]) && !cuts_k(recipe);
            recipe.op.groups().is_some() && !recipe.epilogue.is_empty() && !is_relu
        },
        repair: |recipe| recipe.epilogue = [].into(),
    },
    Rule {
        keys: &["epilogue"],
        why: "CATLASS's GELU is the tanh approximation, and `gelu` uses the error function",
        is_broken: |recipe| recipe.steps().any(|step| *step == Step::Gelu),
        repair: |recipe| {
            let approximate = |step| if step == Step::Gelu { Step::GeluTanh } else { step };
            set_steps(recipe, recipe.steps().cloned().map(approximate).collect());
        },
    },
    Rule {
        keys: &["epilogue"],
        why: "only bias, residual, row_scale, col_scale, relu, gelu_tanh and silu are exported",
        is_broken: |recipe| {
            !recipe.steps().all(|step| graph::visitor(step).is_some() || *step == Step::Gelu)
        },
        repair: |recipe| {
            set_steps(
                recipe,
                recipe.steps().filter(|step| graph::visitor(step).is_some()).cloned().collect(),
            );
        },
    },
    Rule {
        keys: &["dtype.c"],
        why: "a grouped kernel stores an integer product as i32, and any other as f16, bf16 or f32",
        is_broken: |recipe| recipe.op.groups().is_some() && !stores_directly(recipe),
        repair: |recipe| recipe.dtypes[2] = recipe.dtypes[0].accumulator(),
    },
    Rule {
        keys: &["dtype.c"],
        why: "C is f16, bf16 or f32; or i32, for an integer product that needs no vector core",
        is_broken: |recipe| !is_wide_float(recipe.dtypes[2]) && !suits_the_cube_alone(recipe),
        repair: |recipe| recipe.dtypes[2] = DType::F32,
    },
    Rule {
        keys: &["dtype"],
        why: "an epilogue's inputs are f16, bf16 or f32, and a bias may be i32",
        is_broken: |recipe| !unreadable_inputs(recipe).is_empty(),
        repair: |recipe| {
            let widened = unreadable_inputs(recipe).into_iter().map(|name| (name, DType::F32));
            recipe.input_dtypes.extend(widened);
        },
    },
];

pub(super) fn limits(recipe: &Recipe) -> impl Iterator<Item = Limit> {
    let broken = RULES.iter().filter(|rule| (rule.is_broken)(recipe));
    broken.map(|&Rule { keys, why, .. }| Limit { keys, why })
}

/// The nearest computation that is within every limit, and the limits that it had to give way to.
pub(super) fn repaired(recipe: &Recipe) -> (Recipe, Vec<Limit>) {
    let (mut recipe, mut limits) = (recipe.clone(), Vec::new());
    for &Rule { keys, why, is_broken, repair } in RULES {
        if is_broken(&recipe) {
            repair(&mut recipe);
            limits.push(Limit { keys, why });
        }
    }
    (recipe, limits)
}

/// The types that CATLASS would multiply.
fn factors(recipe: &Recipe) -> [DType; 2] {
    match Dataflow::of(recipe).factors {
        [DType::I4, _] => [DType::I8; 2],
        [DType::F4e2m1, _] => [DType::F8e4m3; 2],
        [a, b] if a.is_fp8() => [a, b],
        [a, _] => [a; 2],
    }
}

fn cuts_k(recipe: &Recipe) -> bool {
    recipe.op.groups().is_some_and(|groups| groups.along_k)
}

fn set_groups(recipe: &mut Recipe, along_k: bool) {
    recipe.op = Op::Grouped(Groups { along_k, has_counts: false });
}

fn set_steps(recipe: &mut Recipe, steps: Vec<Step>) {
    let steps = steps.into_iter().map(EpilogueStep::named);
    recipe.epilogue = steps.collect();
}

fn suits_the_cube_alone(recipe: &Recipe) -> bool {
    let after_bias = &recipe.epilogue[usize::from(leading_bias(recipe).is_some())..];
    stores_directly(recipe) && matches!(after_bias, [] | [EpilogueStep { step: Step::Relu, .. }])
}

fn unreadable_inputs(recipe: &Recipe) -> Vec<String> {
    let is_readable = |input: &Input| {
        is_wide_float(input.dtype) || (input.name, input.dtype) == ("bias", DType::I32)
    };
    let inputs = Input::of(recipe, &recipe.epilogue).into_iter();
    inputs.filter(|input| !is_readable(input)).map(|input| input.name.to_owned()).collect()
}
