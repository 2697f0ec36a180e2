//! What the templates are told of one recipe.

use catlass_runtime::{DType, Order, Step};
use serde_json::{Map, Value, json};

use super::design::{Design, Family};
use super::graph::{self, Node, Visitor};
use crate::check::Input;
use crate::recipe::{Along, K, OPERANDS, Schedule, Stage, name_of};

/// The offset of a swizzle whose first band holds every column of tiles.
const ONE_BAND: usize = 1 << 16;

pub(super) fn of(design: &Design, id: &str) -> Value {
    let (config, recipe, family) = (design.config, &design.config.recipe, design.family);
    let policy = &recipe.policy;
    let stages = Stage::ALL.map(|stage| (stage.name().to_owned(), json!(config.stages[stage])));
    let (offset, along) =
        policy.swizzle.map_or((ONE_BAND, Along::N), |swizzle| (swizzle.offset, swizzle.along));
    json!({
        "id": id,
        "arch": design.architecture,
        "family": family,
        "notes": notes(design),
        "headers": headers(design),
        "tensors": tensors(design),
        "takes_batch": takes_batch(design),
        "is_classic": family.is_classic(),
        "l1": config.l1,
        "l0_k": config.l0[K],
        "ub": config.ub,
        "stages": Map::from_iter(stages),
        "unit_flag": config.unit_flag,
        "prefetch": policy.prefetch,
        "shuffle_k": policy.shuffle_k,
        "hf32": recipe.dtypes[0] == DType::Hf32,
        "swizzle": {
            "offset": offset,
            "along": name_of(&Along::NAMED, along),
            "is_none": policy.swizzle.is_none(),
        },
        "parts": if let Schedule::SplitK(Some(parts)) = policy.schedule { parts } else { 0 },
        "table_bias": design.table_bias.is_some(),
        "fixpipe_relu": design.fixpipe_relu,
        "sums": element(design.sums()),
        "piece_columns": graph::pitch(design),
        "nodes": graph::nodes(design).into_iter().enumerate().map(node).collect::<Vec<_>>(),
    })
}

/// Where CATLASS's kernel differs from the simulated one, in what no key of the recipe can change.
pub(super) fn notes(design: &Design) -> Vec<&'static str> {
    let reduces = design.family.reduces();
    let notes = [
        reduces.then_some(
            "CATLASS adds up the parts of k in pieces of its own, not by `tile.ub` and `buffering.ub`.",
        ),
        design.table_bias.filter(|_| reduces).map(
            |_| "CATLASS adds the bias to the first part of k, not to the sum of the parts.",
        ),
    ];
    notes.into_iter().flatten().collect()
}

/// CATLASS's batched kernel passes no bias, and does not wait for a prefetching block's last store.
fn takes_batch(design: &Design) -> bool {
    design.family == Family::Plain
        && design.table_bias.is_none()
        && !design.config.recipe.policy.prefetch
}

fn headers(design: &Design) -> &'static [&'static str] {
    match design.family {
        Family::Plain if takes_batch(design) => {
            &["gemm/kernel/basic_matmul_tla", "gemm/kernel/batched_matmul_tla"]
        }
        Family::Plain => &["gemm/kernel/basic_matmul_tla"],
        Family::SplitK => {
            &["gemm/kernel/basic_matmul_tla", "gemm/kernel/multi_core_splitk_matmul_tla"]
        }
        Family::StreamK => &["gemm/kernel/streamk_matmul_tla"],
        Family::GroupedM => &["gemm/kernel/grouped_matmul_slice_m_tla"],
        Family::GroupedK => &["gemm/kernel/grouped_matmul_slice_k"],
        Family::Graph if design.architecture.is_a2 => &[],
        Family::Graph => &["gemm/kernel/basic_matmul_tla_ub_visitor"],
        Family::Dequant => &[
            "epilogue/block/block_epilogue",
            "epilogue/dispatch_policy",
            "epilogue/tile/tile_broadcast_mul",
            "epilogue/tile/tile_broadcast_one_blk",
            "epilogue/tile/tile_swizzle",
            "gemm/kernel/quant_matmul_multistage_workspace",
        ],
    }
}

fn tensors(design: &Design) -> Vec<Value> {
    let recipe = &design.config.recipe;
    let operands = (0..3).map(|at| (OPERANDS[at], recipe.dtypes[at], recipe.orders[at]));
    let inputs = Input::of(recipe, &recipe.epilogue);
    let inputs = inputs.iter().map(|input| (input.name, input.dtype, Order::RowMajor));
    let describe = |(name, dtype, order): (&str, DType, Order)| {
        json!({
            "alias": alias(name),
            "element": element(dtype),
            "tag": match order {
                Order::ColMajor => "ColumnMajor",
                Order::Zn => "zN",
                Order::Nz => "nZ",
                _ => "RowMajor",
            },
        })
    };
    operands.chain(inputs).map(describe).collect()
}

/// `ElementRowScale` for `row_scale`.
fn alias(tensor: &str) -> String {
    let words = tensor.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    format!("Element{}", words.collect::<String>())
}

fn element(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "half",
        DType::Bf16 => "bfloat16_t",
        DType::F8e4m3 => "float8_e4m3_t",
        DType::F8e5m2 => "float8_e5m2_t",
        DType::F4e2m1 => "float4_e2m1x2_t",
        DType::E8m0 => "float8_e8m0_t",
        DType::I8 => "int8_t",
        DType::I32 => "int32_t",
        DType::I64 => "int64_t",
        DType::I4 => "int4b_t",
        DType::F32 | DType::Hf32 => "float",
    }
}

/// A node's type over the one before it, and its arguments after that one's.
fn node((index, node): (usize, Node)) -> Value {
    let x = format!("X{index}");
    let (definition, arguments) = match node {
        Node::Widen => (format!("Widen<{x}>"), None),
        Node::Round(_) => (format!("Round<ElementC, {x}>"), None),
        Node::Step(step, input) => step_node(step, input, &x),
    };
    json!({"definition": definition, "arguments": arguments.as_deref().unwrap_or("{}")})
}

fn step_node(step: &Step, input: Option<DType>, x: &str) -> (String, Option<String>) {
    match (graph::visitor(step).expect("only exportable steps have a design"), input) {
        (Visitor::Tile(tile), _) => {
            (format!("Compute<Activation<Epilogue::Tile::{tile}, ArchTag, PIECE>::Of, {x}>"), None)
        }
        (Visitor::ScaleRows, _) => (
            format!("Tree<ScaleRows<ElementRowScale>, {x}>"),
            Some("{address(call.row_scale.data), {}}".to_owned()),
        ),
        (Visitor::Fusion(operation), None) => (format!("Compute<Fusion::{operation}, {x}>"), None),
        (Visitor::Fusion(operation), Some(dtype)) => {
            let (name, alias) = (step.name(), alias(step.name()));
            let (loader, rows) =
                if *step == Step::Residual { ("Matrix", "call.m") } else { ("PerColumn", "1") };
            let mut input = format!("{loader}<{alias}>");
            let mut given =
                format!("{{address(call.{name}.data), rows_of<{alias}>({rows}, call.n)}}");
            if !graph::is_f32(dtype) {
                (input, given) = (format!("Widen<{input}>"), format!("{{{given}, {{}}}}"));
            }
            (format!("Compute<Fusion::{operation}, {x}, {input}>"), Some(given + ", {}"))
        }
    }
}
