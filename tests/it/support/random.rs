//! Random recipes, drawn from the whole format. Some are illegal.

use fastrand::Rng;
use serde_json::{Value, json};

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn recipe(random: &mut Rng) -> Value {
    let floats = ["f16", "bf16", "f32"];
    let orders = ["row_major", "col_major"];
    let input = pick(random, &floats);
    let unit = if input == "f32" { 8 } else { 16 };
    let l0 = [16 * random.usize(1..=4), 16 * random.usize(1..=5), unit * random.usize(1..=6)];
    let mut l1 = l0;
    for (size, unit) in l1.iter_mut().zip([16, 16, unit]) {
        *size += unit * pick(random, &[0, 0, 1, 3]);
    }
    let mut recipe = json!({
        "soc": pick(random, &catlass_runtime::Soc::names().collect::<Vec<_>>()),
        "dtype": {"a": input, "b": input, "c": pick(random, &floats)},
        "layout": {"a": pick(random, &orders), "b": pick(random, &orders)},
        "tile": {"l1": l1, "l0": l0},
        "mainloop": pick(random, &["simple", "pipelined"]),
        "swizzle": match random.usize(0..=4) {
            0 => json!("none"),
            offset => json!({"offset": offset, "along": pick(random, &["m", "n", "auto"])}),
        },
        "epilogue": [],
    });
    for stage in ["l1a", "l1b", "l0a", "l0b", "l0c", "ub", "workspace"] {
        if random.bool() {
            recipe["buffering"][stage] = json!(random.usize(1..=4));
        }
    }
    if random.usize(..3) == 0 {
        recipe["unit_flag"] = json!(random.bool());
    }
    if random.bool() {
        recipe["tile"]["ub"] = json!([random.usize(1..=24), random.usize(5..=70)]);
    }
    add_epilogue(random, &mut recipe);
    recipe
}

fn add_epilogue(random: &mut Rng, recipe: &mut Value) {
    let all = json!([
        "bias", "residual", "row_scale", "col_scale", "linear_combination", "relu", "gelu",
        "gelu_tanh", "silu", "sigmoid", "tanh",
        {"leaky_relu": 0.25}, {"clamp": [-9, 6]}, {"scale": 0.5}, {"shift": -1},
    ]);
    // The cube's own steps only count at the front, so they get a draw of their own.
    let mut steps: Vec<Value> =
        ["bias", "relu"].into_iter().filter(|_| random.usize(..3) == 0).map(Value::from).collect();
    steps
        .extend((0..pick(random, &[0, 0, 1, 2, 3])).map(|_| pick(random, all.as_array().unwrap())));
    for step in &steps {
        let input = if step == "linear_combination" { Some("c_in") } else { step.as_str() };
        let reads = ["bias", "residual", "row_scale", "col_scale", "c_in"];
        if let Some(input) = input.filter(|input| reads.contains(input) && random.bool()) {
            recipe["dtype"][input] = json!(pick(random, &["f16", "bf16", "f32"]));
        }
    }
    recipe["epilogue"] = steps.into();
}

/// Up to a few of the recipe's tiles on each axis, and rarely none or one.
pub fn shape(random: &mut Rng, recipe: &Value) -> [usize; 3] {
    std::array::from_fn(|axis| match random.usize(..16) {
        0 => 0,
        1 | 2 => 1,
        _ => random.usize(2..=4 * recipe["tile"]["l1"][axis].as_u64().unwrap() as usize),
    })
}
