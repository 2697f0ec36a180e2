//! What the launcher is told of a recipe. Of a user's text, only string literals get here.

use catlass_base::epilogue::ROW_SCALES;
use catlass_base::{DType, Extent, Order, Space, Step, text};
use catlass_language::ascendc::literal;
use serde_json::{Value, json};

use super::project::Kernel;
use crate::check::{Input, Plan, ScaleInput, scale_inputs};
use crate::emit::spec::{self, OptionValue, Setting, settings};
use crate::recipe::{OPERANDS, Op, Preferred, Quant, Recipe};

/// The inputs that have a field of their own in a `ck_call`.
const FIELDS: [&str; 9] = [
    "bias",
    "residual",
    "row_scale",
    "col_scale",
    "a_scale",
    "b_scale",
    "b_zero",
    "c_in",
    ROW_SCALES,
];

/// A `ck_parameter`.
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub role: &'static str,
    pub dtype: DType,
    pub order: Order,
}

/// A, B, C, the recipe's inputs, and then any second output.
pub(crate) fn parameters(recipe: &Recipe) -> Vec<Parameter<'_>> {
    let parameter = |name, role, dtype, order| Parameter { name, role, dtype, order };
    let c = if recipe.pairing().is_some() { "CK_HALVED_C" } else { "CK_C" };
    let operands = ["CK_A", "CK_B", c].into_iter().enumerate();
    let operands = operands
        .map(|(at, role)| parameter(OPERANDS[at], role, recipe.dtypes[at], recipe.orders[at]));
    let factors =
        scale_inputs(recipe).into_iter().map(|ScaleInput { name, dtype, order, side, .. }| {
            let role = match recipe.quant {
                Some(Quant::Group(_)) => "CK_PER_GROUP_OF_K",
                _ => ["CK_PER_BLOCK_OF_A", "CK_PER_BLOCK_OF_B"][side],
            };
            parameter(name, role, dtype, order)
        });
    let inputs =
        Input::of(recipe, &recipe.epilogue).into_iter().map(|Input { name, extent, dtype }| {
            let (role, order) = match (extent, recipe.is_halved(name)) {
                (Extent::Matrix, false) => ("CK_LIKE_C", recipe.orders[2]),
                (Extent::Matrix, true) => ("CK_LIKE_HALVED_C", recipe.orders[2]),
                (Extent::PerRow, _) => ("CK_PER_ROW", Order::RowMajor),
                (Extent::PerColumn, false) => ("CK_PER_COLUMN", Order::RowMajor),
                (Extent::PerColumn, true) => ("CK_PER_HALVED_COLUMN", Order::RowMajor),
            };
            parameter(name, role, dtype, order)
        });
    let scales = recipe.steps().filter_map(Step::output);
    let scales = scales.map(|name| parameter(name, "CK_SCALES_OF_C", DType::F32, Order::RowMajor));
    let values = recipe
        .op
        .attention()
        .map(|_| parameter("v", "CK_VALUES", recipe.dtypes[0], Order::RowMajor));
    operands.chain(values).chain(factors).chain(inputs).chain(scales).collect()
}

/// A type's or an order's constant in the C API.
pub(super) fn constant(value: impl ToString) -> String {
    format!("CK_{}", value.to_string().to_uppercase())
}

pub(super) fn of(kernel @ Kernel { plan, id, .. }: &Kernel) -> Value {
    let recipe = &plan.config.recipe;
    let is_field = |name: &str| OPERANDS.contains(&name) || FIELDS.contains(&name);
    let parameters = parameters(recipe);
    let tensor = |&Parameter { name, role, dtype, order }: &Parameter| {
        json!({
            "name": name,
            "name_literal": literal(name),
            "role": role,
            "dtype": constant(dtype),
            "layout": constant(order),
            "is_field": is_field(name),
        })
    };
    json!({
        "id": id,
        "path": kernel.path,
        "name_literal": literal(&recipe.name),
        "soc": kernel.built_in_soc(),
        "tensors": Vec::from_iter(parameters.iter().map(tensor)),
        "has_named_inputs": parameters.iter().any(|it| !is_field(it.name)),
        "options": options(recipe),
        "priority": recipe.registration.priority,
        "prefer": Vec::from_iter(recipe.registration.prefer.iter().map(ranges)),
        "spec": spec(plan),
    })
}

/// The assignments to the fields of its signature that are not tensors.
fn options(recipe: &Recipe) -> Vec<String> {
    let mut options = vec![format!("epilogue = {}", literal(&text::list(recipe.steps())))];
    match recipe.op {
        Op::Gemm => {}
        Op::Attention(it) => options.extend([
            format!("k = {}", it.head),
            format!("attention.value_head = {}", it.value_head),
            format!("attention.is_causal = {}", u8::from(it.is_causal)),
            format!("attention.page = {}", it.page.unwrap_or(0)),
        ]),
        Op::Conv2d => {
            options.push("window.filter[0] = call.window.filter[1] = 1".into());
            options.extend(recipe.has_channel_groups.then(|| "window.groups = 1".into()));
        }
        Op::Grouped(groups) => {
            options.push(format!(
                "grouping = CK_GROUPS_ALONG_{}",
                if groups.along_k { 'K' } else { 'M' }
            ));
            options.extend(groups.has_counts.then(|| "has_counts = 1".into()));
            options.extend((recipe.list_type() == DType::I64).then(|| "list_is_i64 = 1".into()));
        }
    }
    options.extend(recipe.saturates.then(|| "saturates = 1".into()));
    for (name, value) in spec::options(recipe) {
        match value {
            OptionValue::Size(size) => options.push(format!("{name} = {size}")),
            OptionValue::Block(sides) => {
                options.extend([0, 1].map(|at| format!("{name}[{at}] = {}", sides[at])))
            }
            OptionValue::Yes | OptionValue::Word(_) => {}
        }
    }
    options
}

/// The assignments to its `Spec`, from the settings that the router has.
fn spec(plan: &Plan) -> Vec<String> {
    let settings = settings(plan);
    let has = |is_wanted: fn(&Setting) -> bool| settings.iter().any(is_wanted);
    let mut all = vec![format!("factor = {}", constant(plan.config.dataflow().factors[0]))];
    for setting in &settings {
        match *setting {
            Setting::Tiles(l1, l0) => {
                all.extend(
                    [("l1", l1), ("l0", l0)]
                        .map(|(name, it)| format!("{name} = {{{}}}", text::list(it))),
                );
                all.extend(
                    (!has(|it| matches!(it, Setting::ADepth(_))))
                        .then(|| format!("a_depth = {}", l1[2])),
                );
            }
            Setting::Stages(l1, l0) => {
                all.extend([
                    format!("overlaps_loads = {}", l1 > 1),
                    format!("overlaps_feeds = {}", l0 > 1),
                ]);
            }
            Setting::ChannelGroups(units) => {
                all.push(format!("group_units = {{{}}}", text::list(units)))
            }
            Setting::MostK(k) => all.push(format!("most_k = {k}")),
            Setting::ADepth(depth) => all.push(format!("a_depth = {depth}")),
            Setting::SplitsStatically => all.push("tail = Tail::Static".into()),
            Setting::SplitsK => all.push("tail = Tail::SplitK".into()),
            Setting::StreamsK => all.push("tail = Tail::StreamK".into()),
            Setting::SplitsTail => all.push("tail = Tail::Cut".into()),
            Setting::ShufflesK => all.push("shuffles_k = true".into()),
            Setting::Pads => all.push("pads = true".into()),
            Setting::Needs(Space::Ub, _) => all.push("uses_vector_cores = true".into()),
            // The signature and the rank have these.
            Setting::Operator(_)
            | Setting::Option(..)
            | Setting::Operand(..)
            | Setting::Step(_)
            | Setting::Input(..)
            | Setting::Halved(_)
            | Setting::Heads(_)
            | Setting::Page(_)
            | Setting::General
            | Setting::GroupInput(..)
            | Setting::WidensTo(_)
            | Setting::Needs(..)
            | Setting::Priority(_)
            | Setting::Prefer(_) => {}
        }
    }
    all.extend(has(|it| matches!(it, Setting::Step(_))).then(|| "has_epilogue = true".into()));
    let recipe = &plan.config.recipe;
    all.extend((recipe.n_unit() > 1).then(|| format!("n_unit = {}", recipe.n_unit())));
    all
}

fn ranges(preferred: &Preferred) -> String {
    text::list(preferred.iter().map(|range| match range {
        Some(range) => format!("Range{{{}u, {}u}}", range.start(), range.end()),
        None => "Range{}".to_owned(),
    }))
}
