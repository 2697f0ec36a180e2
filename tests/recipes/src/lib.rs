//! Random recipes, drawn from the whole format. Some of them are illegal.

use catlass_base::{DType, Soc};
use fastrand::Rng;
use serde_json::{Value, json};

/// The formulas that a random recipe may have. The tests state the value of each.
pub const FORMULAS: [&str; 5] = [
    "x * sigmoid(1.702 * x) * gate",
    "clamp(x, -4, 4) * (2 - rows) / 4 + max(gate, cols) - min(x, 1)",
    "ln(1 + exp(-x.abs())) + rsqrt(1 + gate * gate) / 3 + tanh(x) * gelu(cols)",
    "gate",
    "-x - 1 / 2 + leaky_relu(x, 0.25) + 8 / (4 + relu(cols) * 0)",
];

/// Each input, with the step that reads it and whether it has a value for each row and each column.
pub const INPUTS: [(&str, &str, [bool; 2]); 8] = [
    ("bias", "bias", [false, true]),
    ("residual", "residual", [true, true]),
    ("row_scale", "row_scale", [true, false]),
    ("col_scale", "col_scale", [false, true]),
    ("c_in", "linear_combination", [true, true]),
    ("gate", "gate", [true, true]),
    ("rows", "rows", [true, false]),
    ("cols", "cols", [false, true]),
];

/// One of the choices.
pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// True with a probability of 1 / `count`.
pub fn one_in(random: &mut Rng, count: usize) -> bool {
    random.usize(..count) == 0
}

/// A recipe, as JSON.
pub fn recipe(random: &mut Rng) -> Value {
    let any = pick(random, &Soc::names().collect::<Vec<_>>());
    let soc = pick(random, &["Ascend910B2", "Ascend950PR", "Ascend910A", any]);
    let mut recipe = json!({"soc": soc, "op": pick(random, &["gemm", "gemm", "grouped_gemm", "conv2d"]), "epilogue": []});
    if one_in(random, 12) {
        recipe["soc"] = json!([any, soc]);
    }
    let soc = Soc::named(soc).unwrap();
    add_tensors(random, &mut recipe, &soc);
    add_sizes(random, &mut recipe, &soc);
    add_policy(random, &mut recipe);
    add_epilogue(random, &mut recipe, &soc);
    recipe
}

/// A product of matrices with `swiglu`, `quantize_rows` or both.
pub fn recipe_across_rows(random: &mut Rng) -> Value {
    let mut recipe =
        std::iter::repeat_with(|| recipe(random)).find(|it| it["op"] != "conv2d").unwrap();
    recipe["layout"]["c"] = json!("row_major");
    if recipe["op"] == "grouped_gemm" && random.bool() {
        recipe["dtype"]["group_list"] = json!("i64");
    }
    let pairing = pick(
        random,
        &[json!(null), json!("swiglu"), json!("swiglu"), json!({"swiglu": "interleaved"})],
    );
    let quantises = pairing.is_null() || random.bool();
    if quantises {
        let has_fp8 = recipe["soc"] == "Ascend950PR";
        recipe["dtype"]["c"] =
            json!(pick(random, if has_fp8 { &["i8", "f8e4m3", "f8e5m2"] } else { &["i8"] }));
    }
    let steps = recipe["epilogue"].as_array_mut().unwrap();
    if !pairing.is_null() {
        steps.insert(random.usize(..=steps.len()), pairing);
    }
    steps.extend(quantises.then(|| json!("quantize_rows")));
    recipe
}

/// A product of matrices whose operands have scales for blocks of k.
pub fn recipe_with_block_scales(random: &mut Rng) -> Value {
    let (is_mx, blocks) =
        (random.bool(), [32, 64, 128].map(|depth| [[1, depth], [pick(random, &[1, 24]), depth]]));
    let soc = if is_mx { "Ascend950PR" } else { pick(random, &["Ascend910B2", "Ascend950PR"]) };
    let mut recipe =
        json!({"soc": soc, "op": pick(random, &["gemm", "grouped_gemm"]), "epilogue": []});
    let [a, b] = match is_mx {
        true => [(); 2].map(|()| pick(random, &["f8e4m3", "f8e5m2", "f4e2m1"])),
        false => pick(random, &[["f8e4m3"; 2], ["i8"; 2], ["i8", "i4"], ["bf16", "f8e4m3"]]),
    };
    let of_b = [pick(random, &[64, 128]), pick(random, &[1, 40, 128])];
    let of_a = pick(random, blocks.as_flattened());
    recipe["quant"] = match random.usize(..4) {
        _ if is_mx => json!("mx"),
        0 => json!({"b": of_b}),
        1 => json!({"group": of_b[0]}),
        _ => json!({"a": of_a, "b": of_b}),
    };
    recipe["dtype"] = json!({"a": a, "b": b, "c": pick(random, &["f32", "bf16"])});
    let orders = ["row_major", "col_major"];
    recipe["layout"] = json!({"a": pick(random, &orders), "b": pick(random, &["row_major", "col_major", "zn", "nz"])});
    recipe["tile"] = json!({"l1": Vec::from_iter((0..3).map(|_| 64 * random.usize(1..=2)))});
    add_policy(random, &mut recipe);
    add_epilogue(random, &mut recipe, &Soc::named(soc).unwrap());
    let across =
        pick(random, &[None, None, Some(json!("swiglu")), Some(json!({"swiglu": "interleaved"}))]);
    recipe["epilogue"].as_array_mut().unwrap().extend(across);
    recipe
}

/// An attention recipe, mostly with small tiles.
pub fn attention_recipe(random: &mut Rng) -> Value {
    let dtype = pick(random, &["f16", "bf16", "f32"]);
    let mut recipe = json!({
        "op": "attention",
        "soc": pick(random, &["Ascend910B2", "Ascend950PR"]),
        "dtype": {"a": dtype, "c": pick(random, &[dtype, dtype, "f16", "f32"])},
        "attention": {
            "head": pick(random, &[1, 24, 64, 300]),
            "value_head": pick(random, &[1, 19, 64, 140]),
            "causal": random.bool(),
            "general": one_in(random, 4),
        },
        "schedule": pick(random, &[json!("round_robin"), json!("split_k"), json!({"split_k": 3})]),
    });
    if random.bool() {
        recipe["attention"]["page"] = json!(pick(random, &[1, 7, 16, 128]));
    }
    let [rows, chunk, columns, depth] = [(); 4].map(|()| 16 * random.usize(1..=3));
    if !one_in(random, 5) {
        let l1 = [rows, chunk, chunk + 16 * random.usize(..6)];
        recipe["tile"] =
            json!({"l1": l1, "l0": [rows, columns, depth], "ub": [random.usize(2..=9), 144]});
    }
    for stage in ["l1a", "l1b", "l0a", "l0b", "l0c", "ub", "workspace"] {
        if one_in(random, 4) {
            recipe["buffering"][stage] = json!(random.usize(1..=3));
        }
    }
    recipe
}

/// A random type, which is usually one that the chip can convert to.
fn dtype(random: &mut Rng, soc: &Soc) -> DType {
    let is_likely = |dtype: &&DType| soc.vector_writes(**dtype);
    let likely: Vec<DType> = [DType::COMPUTED, &[DType::F16, DType::F32]]
        .concat()
        .iter()
        .filter(is_likely)
        .copied()
        .collect();
    if one_in(random, 30) { pick(random, &DType::COMPUTED[4..]) } else { pick(random, &likely) }
}

fn add_tensors(random: &mut Rng, recipe: &mut Value, soc: &Soc) {
    use DType::*;
    let mixed = [
        (F16, I8),
        (F16, I4),
        (Bf16, I8),
        (Bf16, I4),
        (F32, I8),
        (Hf32, I4),
        (I8, I4),
        (F16, F8e4m3),
        (Bf16, F8e5m2),
        (F8e4m3, F8e5m2),
    ];
    let mut pairs: Vec<(DType, DType)> = DType::COMPUTED
        .iter()
        .chain(&[F16, F16])
        .map(|&dtype| (dtype, dtype))
        .chain(mixed)
        .collect();
    if !one_in(random, 20) {
        pairs.retain(|&(a, b)| {
            soc.multiplies(a, b) || (soc.vector_reads(b) && (soc.multiplies(a, a) || a.is_fp8()))
        });
    }
    let (a, b) = pick(random, &pairs);
    recipe["dtype"] = json!({"a": a, "b": b});
    if random.bool() {
        recipe["dtype"]["c"] = json!(dtype(random, soc));
    }
    if a.bits() >= 16 && b.bits() <= 8 && recipe["op"] != "conv2d" && random.bool() {
        recipe["quant"] = json!({"group": pick(random, &[1, 6, 32, 50, 128])});
        for name in ["b_scale", "b_zero"] {
            if random.bool() {
                recipe["dtype"][name] = json!(dtype(random, soc));
            }
        }
    }

    let orders: &[&str] = if recipe["op"] == "conv2d" {
        &["nchw", "nhwc", "nc1hwc0", "fractal_z"]
    } else {
        &["row_major", "col_major", "zn", "nz"]
    };
    let plain = if recipe["op"] == "conv2d" { &orders[..3] } else { &orders[..2] };
    recipe["layout"] = json!({"a": pick(random, plain), "b": pick(random, orders), "c": pick(random, &[plain, &plain[..1]].concat())});
    if recipe["op"] == "grouped_gemm" {
        recipe["groups"] = json!({"along": pick(random, &["m", "k"]), "list": pick(random, &["cumulative", "counts"])});
    }
    if one_in(random, 4) {
        recipe["overflow"] = json!("saturate");
    }
}

fn add_sizes(random: &mut Rng, recipe: &mut Value, soc: &Soc) {
    let [a, b] = ["a", "b"]
        .map(|name| recipe["dtype"][name].as_str().unwrap().parse::<DType>().unwrap().per_block());
    // Narrow types often need wider units, but not always.
    let wide = if one_in(random, 5) { 16 } else { b.max(16) };
    let units =
        [if recipe["layout"]["a"] == "col_major" { wide.min(a).max(16) } else { 16 }, wide, a];
    let l0 = [random.usize(1..=3), random.usize(1..=80 / wide), random.usize(1..=5)];
    let l1 = l0.map(|size| size + pick(random, &[0, 0, 1, 2]));
    let [l0, l1] = [l0, l1].map(|tile| [0, 1, 2].map(|axis| tile[axis] * units[axis]));
    match random.usize(..10) {
        0 => recipe["preset"] = json!(pick(random, &["square", "skinny", "wide"])),
        1 => recipe["tile"] = json!({"l1": l1}),
        _ => recipe["tile"] = json!({"l1": l1, "l0": l0}),
    }
    match random.usize(..8) {
        0 => recipe["tile"]["l1_a_k"] = json!("full"),
        1 | 2 => recipe["tile"]["l1_a_k"] = json!(l1[2] * random.usize(1..=3)),
        _ => {}
    }
    if random.bool() {
        let is_ragged = soc.architecture() == "AtlasA2" && recipe["op"] != "conv2d";
        recipe["tile"]["ub"] = json!(if is_ragged {
            [random.usize(1..=24), random.usize(5..=70)]
        } else {
            [16, 32].map(|unit| unit * random.usize(1..=2))
        });
    }
    for stage in ["l1a", "l1b", "l0a", "l0b", "l0c", "ub", "workspace"] {
        if one_in(random, 3) {
            recipe["buffering"][stage] = json!(random.usize(1..=soc.event_ids() / 2));
        }
    }
    if one_in(random, 4) {
        recipe["unit_flag"] = json!(random.bool() && soc.has_unit_flag());
    }
}

fn add_policy(random: &mut Rng, recipe: &mut Value) {
    let rectangle = [16 * random.usize(1..=9), 64 * random.usize(1..=3)];
    let schedules = json!(["round_robin", "static", {"static": rectangle}, "greedy", "split_k", {"split_k": random.usize(1..=5)}, "stream_k", "split_tail"]);
    recipe["schedule"] = pick(random, schedules.as_array().unwrap());
    recipe["prologue"] = ["prefetch", "pad"].into_iter().filter(|_| one_in(random, 3)).collect();
    recipe["mainloop"] = json!(pick(random, &["simple", "pipelined"]));
    recipe["shuffle_k"] = json!(one_in(random, 3));
    recipe["swizzle"] = match random.usize(0..=4) {
        0 => json!("none"),
        offset => json!({"offset": offset, "along": pick(random, &["m", "n", "auto"])}),
    };
}

fn add_epilogue(random: &mut Rng, recipe: &mut Value, soc: &Soc) {
    let named = json!([
        "bias", "residual", "row_scale", "col_scale", "linear_combination", "relu", "gelu",
        "gelu_tanh", "silu", "sigmoid", "tanh",
        {"leaky_relu": 0.25}, {"clamp": [-9, 6]}, {"scale": 0.5}, {"shift": -1},
    ]);
    let all: Vec<Value> = named
        .as_array()
        .unwrap()
        .iter()
        .cloned()
        .chain(FORMULAS.map(|formula| json!({"expr": formula})))
        .collect();
    // The cube's own steps only count at the front, so they get a draw of their own.
    let mut steps: Vec<Value> =
        ["bias", "relu"].into_iter().filter(|_| one_in(random, 3)).map(Value::from).collect();
    steps.extend((0..pick(random, &[0, 0, 1, 2, 3])).map(|_| pick(random, &all)));
    recipe["epilogue"] = steps.into();

    let written = recipe["epilogue"].to_string();
    for (name, _, extent) in INPUTS.into_iter().filter(|(_, word, _)| written.contains(word)) {
        if one_in(random, 3) {
            recipe["dtype"][name] = json!(dtype(random, soc));
        }
        if name.len() == 4 && name != "bias" && name != "c_in" {
            recipe["inputs"][name] = json!(match extent {
                [true, true] => "matrix",
                [true, false] => "per_row",
                _ => "per_column",
            });
        }
    }
}
