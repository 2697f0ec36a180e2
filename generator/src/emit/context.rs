//! Which templates make up a kernel, and the variables that they are rendered with.
//!
//! `docs/templates.md` lists the variables that most users need. Users also store edited copies of
//! the built-in templates, so no variable may be removed or renamed.

use catlass_base::space::BLOCK;
use std::collections::BTreeMap;

use catlass_base::{DType, Order, Space};
use serde_json::json;
use tera::Context;

use super::{arguments, buffers, counters, literal, spec, vector};
use crate::check::{
    Config, Destination, MAX_LINES, Plan, Route, constant, cut_units, scale_inputs, stages_floats,
    sum_columns,
};
use crate::recipe::{
    AXES, Along, Attention, B_ZERO, Depth, K, M, Mainloop, OPERANDS, Op, ROLES, Recipe, Schedule,
    Stage, name_of,
};

/// The names whose condition holds, in the order in which their output is concatenated.
fn wanted<const N: usize>(choices: [(bool, &str); N]) -> Vec<String> {
    choices
        .into_iter()
        .filter(|(is_wanted, _)| *is_wanted)
        .map(|(_, name)| name.to_owned())
        .collect()
}

pub(crate) fn tiling_templates(Config { recipe, .. }: &Config) -> Vec<String> {
    let schedule = recipe.policy.schedule;
    if recipe.op.attention().is_some() {
        return wanted([(true, "attention/tasks"), (true, "attention/steps")]);
    }
    wanted([
        (true, "schedule/tiling"),
        (true, &format!("schedule/{}", schedule.name())),
        (schedule.splits_k(), "schedule/parts"),
        (true, &format!("operator/{}", recipe.op.name())),
        (true, "schedule/grid"),
    ])
}

pub(crate) fn kernel_templates(config: &Config) -> Vec<String> {
    let (recipe, dataflow, placement) = (&config.recipe, config.dataflow(), config.placement());
    if let Some(Attention { is_causal, is_general, .. }) = recipe.op.attention() {
        return wanted([
            (true, "crate/kernel"),
            (true, "attention/programs"),
            (true, "attention/cube"),
            (true, "mainloop/feed"),
            (true, "attention/softmax"),
            (is_causal || is_general, "attention/causal"),
            (true, "attention/output"),
            (placement.reduces, "attention/parts"),
            (is_general, "attention/general"),
            (true, "attention/pieces"),
        ]);
    }
    wanted([
        (true, "crate/kernel"),
        (true, "concept/gemm"),
        (true, &format!("mainloop/{}", name_of(&Mainloop::NAMED, recipe.policy.mainloop))),
        (config.prefetches().contains(&true), "prologue/prefetch"),
        (true, "mainloop/slices"),
        (recipe.op == Op::Conv2d, "mainloop/patches"),
        (recipe.is_microscaled(), "mainloop/scales"),
        (true, "mainloop/multiply"),
        (true, "mainloop/feed"),
        (true, &format!("epilogue/{}", destination_name(placement.destination))),
        (hands_over(placement.destination), "epilogue/handover"),
        (true, "epilogue/drain"),
        (placement.reduces, "epilogue/reduce"),
        (recipe.k_block().is_some(), "epilogue/blocks"),
        (placement.uses_vector_unit(), "epilogue/piece"),
        (recipe.pairing().is_some(), "epilogue/swiglu"),
        (recipe.quantises_rows(), "epilogue/quantize"),
        (dataflow.repacks(), "prologue/repack"),
        (dataflow.has(Route::Widened), "prologue/relay"),
        (recipe.weight_group().is_some(), "prologue/dequantise"),
        (dataflow.conversion(recipe).is_some(), "prologue/convert"),
    ])
}

fn destination_name(destination: Destination) -> String {
    format!("{destination:?}").to_lowercase()
}

/// Whether the cube core passes finished tiles to separate vector cores.
fn hands_over(destination: Destination) -> bool {
    matches!(destination, Destination::Workspace | Destination::Partners)
}

pub(crate) fn has_vector_cores(plan: &Plan) -> bool {
    plan.buffers.used(Space::Ub) > 0 && !plan.config.recipe.soc.is_coupled()
}

/// Whether padding is the vector cores' only work, so that a call with fast pitches need not start them.
pub(crate) fn only_pads(config: &Config) -> bool {
    let dataflow = config.dataflow();
    let has_other_work = config.placement().uses_vector_unit()
        || dataflow.always_repacks()
        || dataflow.has(Route::Widened);
    dataflow.has(Route::Padded) && !has_other_work
}

pub(crate) fn of(plan: &Plan) -> Context {
    let mut context = Context::new();
    for section in [of_device, declarations] {
        for (name, value) in section(plan).as_object().into_iter().flatten() {
            context.insert(name.clone(), value);
        }
    }
    context
}

/// The variables that the cores' functions depend on.
pub(crate) fn of_device(plan: &Plan) -> serde_json::Value {
    let sections = [sizes, schedule, operands, epilogue].map(|section| section(plan));
    let entries = |section| {
        if let serde_json::Value::Object(entries) = section { Some(entries) } else { None }
    };
    sections.into_iter().filter_map(entries).flatten().collect()
}

fn sizes(plan: &Plan) -> serde_json::Value {
    let config = &plan.config;
    let by_axis = |tile: &[usize]| AXES.into_iter().zip(tile.to_vec()).collect::<BTreeMap<_, _>>();
    let coupled = config.recipe.soc.is_coupled();
    let rings = |on_vector_cores: bool| {
        let rings = plan.buffers.iter().filter(|buffer| buffer.ring.is_some());
        rings
            .filter(|buffer| (buffer.space == Space::Ub && !coupled) == on_vector_cores)
            .map(|buffer| &buffer.name)
            .collect::<Vec<_>>()
    };
    let has_own =
        |role| config.recipe.policy.templates.iter().any(|template| template.role == role);
    json!({
        "l1": by_axis(&config.l1),
        "l0": by_axis(&config.l0),
        "ub": by_axis(&config.ub),
        "stages": BTreeMap::from(Stage::ALL.map(|stage| (stage.name(), config.stages[stage]))),
        "splits_tile": config.splits_tile(),
        "coupled": coupled,
        "lanes": config.recipe.soc.vectors_per_cube().max(1),
        "cube_rings": rings(false),
        "vector_rings": rings(true),
        "has_vector_cores": has_vector_cores(plan),
        "own": BTreeMap::from(ROLES.map(|role| (role, has_own(role)))),
    })
}

fn schedule(plan: &Plan) -> serde_json::Value {
    let config = &plan.config;
    let (recipe, policy) = (&config.recipe, &config.recipe.policy);
    let (groups, block_channels) = (recipe.op.groups(), config.dataflow().factors[0].per_block());
    let cuts_m = groups.is_some_and(|groups| !groups.along_k);
    let if_grouped = |text| if groups.is_some() { text } else { "" };
    let (rectangle, parts) = match policy.schedule {
        Schedule::Static(rectangle) => (rectangle, None),
        Schedule::SplitK(parts) => (None, parts),
        _ => (None, None),
    };
    // With block scales, each tile takes a turn for each of its blocks of k.
    let tile_turns = if recipe.k_block().is_some() { "tile_count" } else { "turns" };
    let cuts_tiles = policy.schedule.splits_k() || policy.schedule == Schedule::SplitTail;
    json!({
        "schedule": {"name": policy.schedule.name(), "rectangle": rectangle, "parts": parts},
        "swizzle": policy.swizzle.map(|swizzle| json!({"offset": swizzle.offset, "along": name_of(&Along::NAMED, swizzle.along)})),
        "shuffle_k": policy.shuffle_k,
        "halves": recipe.pairs_halves(),
        // With halves, a schedule hands out pairs of tiles, and each takes two turns.
        "turns": if recipe.pairs_halves() { "pairs" } else { tile_turns },
        "tile_turns": tile_turns,
        "k_block": recipe.k_block(),
        "tiles": if recipe.pairs_halves() { "pairs of tiles" } else { "tiles" },
        "launches_all_blocks": cuts_m || cuts_tiles || config.dataflow().always_repacks(),
        "most_blocks": recipe.soc.cube_cores().max(64),
        "cut_units": fast_cuts(recipe),
        "groups": groups.map(|groups| json!({"has_counts": groups.has_counts})),
        "cuts_m": cuts_m,
        // The group list is in device memory, so functions that read it need the core.
        "core_parameter": if_grouped("core: &mut Core, "),
        "on_core": if_grouped("core, "),
        "tile_count": if cuts_m { "count_cells(core, tiling, TILE_M, TILE_N)" } else { "tiling.tiles" },
        "conv": (recipe.op == Op::Conv2d).then(|| json!({
            "block_channels": block_channels,
            "slot_blocks": config.l1[M] * config.a_k() / block_channels,
            "most_pixels": MAX_LINES,
            "has_groups": recipe.has_channel_groups,
            "has_fractal_z": recipe.orders[1] == Order::Nz,
            "widest": plan.buffers.named("L1_A").map_or(0, |image| image.address / BLOCK).min(MAX_LINES),
        })),
        "attention": recipe.op.attention().map(|it| json!({
            "head": it.head,
            "value_head": it.value_head,
            "page": it.page,
            "is_general": it.is_general,
            "may_hide": it.is_causal || it.is_general,
            "gives_floats": recipe.dtypes[2] == DType::F32,
            "sum_columns": sum_columns(config),
        })),
        "slice_k": if recipe.op == Op::Conv2d { "tile.slice_k" } else { "SLICE_K" },
    })
}

/// The multiples of m and n at which a schedule may cut C when it chooses the sizes itself. They keep
/// loads aligned to 128 bytes, because other loads are slow.
fn fast_cuts(recipe: &Recipe) -> [usize; 2] {
    let legal = cut_units(recipe);
    [(0, Order::ColMajor), (1, Order::RowMajor)].map(|(side, cuts_lines)| {
        let is_slow = recipe.op != Op::Conv2d && recipe.orders[side] == cuts_lines;
        legal[side].max(if is_slow { 4 * recipe.dtypes[side].per_block() } else { 1 })
    })
}

fn operands(plan: &Plan) -> serde_json::Value {
    let config = &plan.config;
    let (recipe, dataflow, [prefetches_a, prefetches_b]) =
        (&config.recipe, config.dataflow(), config.prefetches());
    let depth = recipe.sizes.l1_a_k.filter(|_| recipe.op != Op::Conv2d);
    let sides = |routes: &'static [Route]| {
        [0, 1].into_iter().filter(move |&side| routes.contains(&dataflow.routes[side]))
    };
    let widened = sides(&[Route::Widened]).map(|side| {
        let [rows, cols] =
            [["TILE_M", if depth.is_some() { "A_K" } else { "SLICE_K" }], ["SLICE_K", "TILE_N"]]
                [side];
        let [lines, length] =
            if recipe.orders[side].runs_down() { [cols, rows] } else { [rows, cols] };
        let title = OPERANDS[side].to_uppercase();
        json!({
            "name": OPERANDS[side],
            "title": title,
            "counter": counters::id(&format!("{title}_WIDENED")),
            "lines": lines,
            "length": length,
            "is_quantised": side == 1 && recipe.weight_group().is_some(),
        })
    });
    // In a kernel that transposes at all, `convert` transposes exactly the sources that run down.
    let repacked_view = |side: usize| {
        let is_transposed = dataflow.routes[side] == Route::Transposed;
        let turns =
            dataflow.has(Route::Transposed) && recipe.orders[side].runs_down() != is_transposed;
        format!("{}{}", OPERANDS[side], if turns { ".t()" } else { "" })
    };
    // The cube loads one operand up to this many slices ahead while it still waits for the other, so
    // the workspace ring must be deeper than that.
    let lead = config.stages[Stage::L1a].max(config.stages[Stage::L1b]);
    json!({
        "has_a_k": recipe.sizes.l1_a_k.is_some(),
        "a_k": config.a_k(),
        "deep_a": depth.is_some(),
        "keeps_a": depth == Some(Depth::Full),
        "prefetches": prefetches_a || prefetches_b,
        "prefetches_a": prefetches_a,
        "prefetches_b": prefetches_b,
        "has_zn": recipe.orders[..2].contains(&Order::Zn) || dataflow.has(Route::Blocked),
        "has_nz": recipe.orders[1] == Order::Nz || (recipe.orders[1], dataflow.routes[1]) == (Order::Zn, Route::Transposed),
        "b_is_col_major": recipe.orders[1].runs_down(),
        "repacks": dataflow.repacks(),
        "repacked": sides(&[Route::Padded, Route::Blocked, Route::Transposed]).map(repacked_view).collect::<Vec<_>>(),
        "only_pads": only_pads(config),
        "relays": dataflow.has(Route::Widened),
        "relays_a": dataflow.routes[0] == Route::Widened,
        "relays_b": dataflow.routes[1] == Route::Widened,
        "delivers": dataflow.can_deliver_b(recipe).then(|| format!("DType::{:?}", dataflow.factors[1])),
        "relayed": widened.collect::<Vec<_>>(),
        "relay_stages": if recipe.soc.is_coupled() { 1 } else { lead + 1 },
        "quant_group": recipe.weight_group(),
        "mx": recipe.is_microscaled().then(|| json!({"scale_k": config.scale_slices * config.l1[K]})),
        "groups_at_once": groups_at_once(config),
        "whole_zeros": recipe.dtypes[1].is_integer() && recipe.input_dtypes.get(B_ZERO) == Some(&DType::I8),
        "scales_in_f16": scale_inputs(recipe).first().is_some_and(|scale| (scale.dtype == DType::F16 || scale.dtype.is_fp8()) && dataflow.factors[1] == DType::F16),
        "conversion": dataflow.conversion(recipe),
        "chunk": config.chunk,
    })
}

/// The groups of `quant` in one chunk. If there are several, each must start on a block of UB.
fn groups_at_once(Config { recipe, chunk, .. }: &Config) -> usize {
    let cuts_k = recipe.op.groups().is_some_and(|groups| groups.along_k);
    let lie_side_by_side = recipe.orders[1].runs_down() && !cuts_k;
    let group = recipe
        .weight_group()
        .filter(|it| lie_side_by_side && it.is_multiple_of(DType::F16.per_block()));
    group.map_or(1, |group| (chunk[1] / group).clamp(1, DType::F32.per_block()))
}

fn epilogue(plan: &Plan) -> serde_json::Value {
    let config = &plan.config;
    let placement = config.placement();
    let [mmad_unit, fixpipe_unit] =
        if config.unit_flag { ["unit", "UnitFlag::Pass"] } else { ["UnitFlag::Off"; 2] };
    json!({
        "unit_flag": config.unit_flag,
        "mmad_unit": mmad_unit,
        "fixpipe_unit": fixpipe_unit,
        "table_bias": placement.table_bias.is_some(),
        "fixpipe_relu": placement.fixpipe_relu,
        "activation": if placement.fixpipe_relu { "Activation::Relu" } else { "Activation::Identity" },
        "saturates": config.recipe.saturates,
        "handover": destination_name(placement.destination),
        "hands_over": hands_over(placement.destination),
        "share_m": config.share_rows(),
        "reduces": placement.reduces,
        "block_scales": config.recipe.quant.filter(|_| config.recipe.k_block().is_some()).map(|quant| {
            let [a, b] = quant.blocks();
            let ring = constant("IN", quant.inputs()[0]);
            json!({"a": a, "b": b, "ring": ring, "has_integers": config.dataflow().accumulator.is_integer()})
        }),
        "has_reference": config.recipe.reference().is_some(),
        "pairs": config.recipe.pairing().is_some(),
        "quantises": config.recipe.quantises_rows().then(|| {
            let largest = config.recipe.dtypes[2].largest_float().unwrap_or(i8::MAX.into());
            json!({"largest": literal::float(largest).to_string()})
        }),
        "stages_floats": stages_floats(&config.recipe),
        "vector": placement.uses_vector_unit().then(|| vector::of(config)),
    })
}

fn declarations(plan: &Plan) -> serde_json::Value {
    let config = &plan.config;
    let (recipe, parameters) = (&config.recipe, arguments::parameters(config));
    json!({
        "buffers": buffers::constants(plan),
        "counters": counters::all(),
        "args": arguments::fields(config),
        // Clippy allows seven, and `launch` also takes the device, A and B.
        "has_many_parameters": parameters.len() > 4,
        "parameters": parameters,
        "operator": recipe.op.operator().name(),
        "spec": spec::expression(plan).to_string(),
        "lints": literal::lints(recipe.steps().flat_map(|step| step.numbers())),
        "library": literal::string(&recipe.registration.library),
        "version": literal::string(&recipe.registration.version),
    })
}

/// What the kernel computes, as one sentence of Markdown.
pub(super) fn summary(Config { recipe, .. }: &Config) -> String {
    let [a, b, c] = recipe.dtypes;
    let kind = match recipe.op {
        Op::Gemm => "",
        Op::Grouped(_) => "grouped ",
        Op::Conv2d => "a convolution of ",
        Op::Attention(it) => {
            return format!(
                "attention with heads of {} and {}, {a} → {c}.",
                it.head, it.value_head
            );
        }
    };
    let steps: String = recipe.steps().map(|step| format!(", `{}`", step.name())).collect();
    format!("{kind}{a} × {b} → {c}{}.", steps.replacen(',', ", with", 1))
}
