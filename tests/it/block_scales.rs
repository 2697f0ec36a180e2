//! Microscaling, and scales for blocks of k. The Python tests hold them against ml_dtypes.

use serde_json::json;

use crate::support::{Project, cases, is_legal, random, verify_each};
use crate::translation::is_the_same_kernel;

const MXFP4: &str =
    "{soc: Ascend950PR, dtype: {a: f4e2m1, c: f32}, layout: {b: col_major}, quant: mx}";
const BLOCKS: &str = "{soc: Ascend950PR, dtype: {a: f8e4m3, c: bf16}, layout: {b: col_major}, quant: {a: [1, 128], b: [128, 128]}}";

/// The legal ones among the first so many random recipes, each with a ragged problem.
fn seeded(count: usize) -> impl Iterator<Item = (Project, String)> {
    (0..count as u64).filter_map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe_with_block_scales(&mut random);
        if !is_legal(&recipe.to_string()) {
            return None;
        }
        let [first, second] = [(); 2].map(|()| 2 * random.usize(1..45));
        let groups = if recipe["op"] == "gemm" {
            String::new()
        } else {
            format!(" --groups 0,{first},0,{second}")
        };
        let shape = format!(
            "{}x{}x{}",
            first + second,
            128 * random.usize(1..=2),
            2 * random.usize(1..200)
        );
        let shape = if recipe.to_string().contains("swiglu") {
            shape
        } else {
            shape.replacen("x128x", "x77x", 1)
        };
        Some((
            Project::with(&[("r.yaml", &recipe.to_string())]),
            format!("--shape {shape}{groups}"),
        ))
    })
}

#[test]
fn random_recipes_are_verified_at_ragged_shapes() {
    let wanted = cases().unwrap_or(40);
    assert!(verify_each(seeded(wanted)) > wanted / 3);
}

#[test]
fn the_export_is_the_same_kernel() {
    for (project, options) in seeded(usize::MAX).take(cases().unwrap_or(4)) {
        assert!(is_the_same_kernel(&project, &options), "{} {options}", project.read("r.yaml"));
    }
}

#[test]
fn the_scale_buffers_are_in_the_capacity_check() {
    let soc = "{name: small, extends: Ascend950PR, bytes: {l0a_mx: 512}}";
    let project = Project::with(&[("r.yaml", MXFP4), ("small.yaml", soc)]);
    let buffers = &project.json("check r.yaml", 0)["recipes"][0]["buffers"];
    assert_eq!(buffers["l0a_mx"], json!({"used": 4096, "capacity": 4096}));
    project.refuses("check r.yaml --soc small.yaml", "L0A_MX overflows");
}

#[test]
fn they_are_tuned_routed_and_benched() {
    let (project, problem) =
        (Project::with(&[("mx.yaml", MXFP4), ("blocks.yaml", BLOCKS)]), "--shape 48x256x640");
    for name in ["mx", "blocks"] {
        project.json(&format!("tune {name}.yaml {problem}"), 0);
    }
    let chosen = project.json(&format!("route mx.yaml tuned {problem} --dtype f4e2m1"), 0);
    assert_eq!(chosen["chosen"], "mx_48x256x640");
    project.json("export tuned --out board", 0);
    let shown = project.run("simulate board");
    assert!(shown.status == 0 && shown.stdout.lines().count() >= 5, "{shown:?}");
}

#[test]
fn what_cannot_work_is_named() {
    for (recipe, why) in [
        ("{dtype: f8e4m3, quant: mx}", "has no microscaling"),
        ("{soc: Ascend950PR, dtype: f4e2m1}", "only multiplies f4e2m1 with `quant: mx`"),
        ("{dtype: i8, quant: {a: [1, 96], b: [128, 128]}}", "whole blocks of the other"),
        ("{dtype: i8, quant: {b: [128, 128]}, schedule: split_k}", "one core adds up"),
        ("{dtype: {a: i8, b: i4, b_zero: f32}, quant: {group: 128}}", "symmetrically"),
    ] {
        Project::with(&[("r.yaml", recipe)]).refuses("check r.yaml", why);
    }
    Project::with(&[("r.yaml", MXFP4)]).refuses("run r.yaml --shape 4x4x33", "an even k");
}
