//! `op: attention`. The Python tests hold it against NumPy.

use std::fs;

use catlass_runtime::boost_comm::Call;
use catlass_runtime::{Device, Registry, f16};
use serde_json::json;

use crate::support::{Project, cases, is_legal, random, verify_each};
use crate::translation::is_the_same_kernel;

const CAUSAL: &str = "{op: attention, dtype: f16, attention: {head: 64, causal: true}}";

/// The legal ones among the first so many random recipes, each with a ragged problem.
fn seeded(count: usize) -> impl Iterator<Item = (Project, String)> {
    (0..count as u64).filter_map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::attention_recipe(&mut random).to_string();
        if !is_legal(&recipe) {
            return None;
        }
        let (batch, kv_heads, group) =
            (random.usize(1..=3), random.usize(1..=3), random.usize(1..=5));
        let queries = [1, random.usize(2..8), random.usize(8..70)][random.usize(..3)];
        let shape = format!("{batch}x{}x{queries}x{}", kv_heads * group, random.usize(1..400));
        let cap = if random.bool() { " --set softcap=3 --set scale=0.25" } else { "" };
        Some((
            Project::with(&[("r.yaml", &recipe)]),
            format!("--shape {shape} --kv-heads {kv_heads}{cap}"),
        ))
    })
}

#[test]
fn random_recipes_are_verified_at_ragged_shapes() {
    let wanted = cases().unwrap_or(40);
    assert!(verify_each(seeded(wanted)) > wanted / 2);
}

#[test]
fn the_export_is_the_same_kernel() {
    for (project, options) in seeded(usize::MAX).take(cases().unwrap_or(3)) {
        assert!(is_the_same_kernel(&project, &options), "{} {options}", project.read("r.yaml"));
    }
}

#[test]
fn the_edges_pass_and_a_wrong_kernel_does_not() {
    let recipe = "{op: attention, dtype: bf16, attention: {head: 24, causal: true, page: 20}, tile: {l1: [32, 32, 64]}}";
    let project = Project::with(&[("r.yaml", recipe)]);
    assert_eq!(project.json("test r.yaml", 0)["ok"], true);
    for (name, [right, wrong]) in [
        ("softmax", ["core.mul(totals, totals, corrections);", ""]),
        ("causal", ["task.first_query + 1 +", "task.first_query + 2 +"]),
        ("parts", ["core.mul(sums, sums, old);", ""]),
    ] {
        let path = format!("templates/attention/{name}.rs.tera");
        let project = Project::with(&[
            ("r.yaml", recipe),
            (&path, &fs::read_to_string(&path).unwrap().replace(right, wrong)),
        ]);
        let shape = if name == "parts" { "1x1x2x900" } else { "8x8x9x150" };
        let shown = project.json(&format!("run r.yaml --shape {shape} --templates templates"), 1);
        assert_eq!(shown["mismatch"]["output"], "c", "{name}: {shown:#}");
    }
}

#[test]
fn decoding_is_split_over_the_keys() {
    let project = Project::with(&[
        ("split.yaml", CAUSAL),
        ("whole.yaml", "{preset: split.yaml, schedule: round_robin}"),
    ]);
    let [split, whole] = ["split", "whole"].map(|name| {
        project
            .json(&format!("profile {name}.yaml --shape 1x8x1x32768 --kv-heads 2 --advice none"), 0)
    });
    assert!(whole["blocks"] == 2 && split["blocks"].as_u64() > Some(12), "{split:#}");
    assert!(2.0 * split["time_us"].as_f64().unwrap() < whole["time_us"].as_f64().unwrap());
}

#[test]
fn a_tuned_recipe_is_faster_and_is_routed() {
    let (project, problem) =
        (Project::with(&[("r.yaml", CAUSAL)]), "--shape 1x8x1x2000 --kv-heads 2");
    let tuned = &project.json(&format!("tune r.yaml {problem}"), 0)["shapes"][0];
    assert!(tuned["time_us"].as_f64() < tuned["default_time_us"].as_f64(), "{tuned:#}");
    assert_eq!(project.json(&format!("route r.yaml tuned {problem}"), 0)["chosen"], "r_1x8x1x2000");
    assert_eq!(project.json("route r.yaml tuned --shape 1x8x1x500", 0)["chosen"], "r");
}

#[test]
fn a_recipe_takes_only_the_calls_that_it_was_built_for() {
    let (project, mut registry) = (Project::with(&[("r.yaml", CAUSAL)]), Registry::new());
    let loaded = catlass_gen::load(project.path("r.yaml")).unwrap();
    loaded.register(&mut registry).unwrap();
    let mut npu = Device::new("Ascend910B2").unwrap();
    let [x, narrow] =
        [64, 32].map(|head| npu.upload(&vec![f16::ONE; 3 * head], [1, 1, 3, head]).unwrap());
    let attention = registry.get_operation("FlashAttention").unwrap();
    let causal = attention.clone().option("is_causal", true);
    for (refused, why) in [
        (attention.call(&mut npu, &[&x, &x, &x]), "it is causal, and the request is not causal"),
        (causal.call(&mut npu, &[&x, &x, &narrow]), "heads of [64, 64] elements, not [64, 32]"),
        (
            causal
                .clone()
                .input("past_key", &x)
                .input("past_value", &x)
                .call(&mut npu, &[&x, &x, &x]),
            "does not read `past_key`",
        ),
    ] {
        let error = refused.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    let y = loaded.get("r").unwrap().call(&mut npu, &Call::new(&[&x, &x, &x])).unwrap();
    assert!(npu.download::<f16>(&y).unwrap().iter().all(|it| (it.to_f32() - 1.0).abs() < 1e-3));
}

#[test]
fn mistakes_are_named() {
    for (keys, why) in [
        (json!({"attention": {"value_head": 64}}), "`attention.head` is missing"),
        (json!({"op": "gemm"}), "only `op: attention` has the key"),
        (json!({"epilogue": ["relu"]}), "`epilogue` does not apply to attention"),
        (json!({"dtype": "i8"}), "one of f16, bf16 and f32"),
        (json!({"soc": "Ascend910A"}), "vector cores beside it"),
        (json!({"schedule": "greedy"}), "`split_k` and `round_robin`"),
        (json!({"tile": {"l1": [128, 128, 4096]}}), "L1 overflows"),
        (json!({"tile": {"l1": [128, 256, 128]}}), "longer than a step"),
        (json!({"tile": {"ub": [1, 512]}}), "must hold 2 rows"),
        (json!({"buffering": {"l1": 3}}), "need 10 of 8 event ids"),
        (json!({"attention": {"head": 64, "value_head": 9000}}), "UB overflows"),
    ] {
        let mut recipe = json!({"op": "attention", "dtype": "f16", "attention": {"head": 64}});
        recipe.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        Project::with(&[("r.yaml", &recipe.to_string())]).refuses("check r.yaml", why);
    }
    let project = Project::with(&[("r.yaml", CAUSAL), ("gemm.yaml", "dtype: f16")]);
    project.refuses("run r.yaml --shape 8x8x8", "BxHxQxKV");
    project.refuses("run r.yaml --shape 1x6x2x2 --kv-heads 4", "do not divide");
    project.refuses("run gemm.yaml --kv-heads 4", "is for attention");
    project.refuses("profile r.yaml --shape 64x64x1000000x1000000", "");
    project.refuses("export r.yaml --to catlass --out board", "attention");
}

#[test]
fn the_bench_of_a_project_checks_attention() {
    let paged = "{op: attention, dtype: bf16, attention: {head: 40, value_head: 24, page: 48}}";
    let project = Project::with(&[("recipes/causal.yaml", CAUSAL), ("recipes/paged.yaml", paged)]);
    project.json("export recipes --out board", 0);
    let shown = project.run("simulate board");
    assert!(
        shown.status == 0 && shown.stdout.contains("recipes/paged.yaml,2x4x37x601,"),
        "{shown:?}"
    );

    let kernel = project.read("board/kernels/paged.asc");
    project.write("board/kernels/paged.asc", kernel.replace("core.exp(x, x);", "core.abs(x, x);"));
    project.refuses("simulate board", "recipes/paged.yaml is wrong");
}
