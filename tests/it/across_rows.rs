//! `swiglu` and `quantize_rows`. The Python tests hold them against NumPy.

use std::fs;

use serde_json::json;

use crate::support::{Project, cases, is_legal, random};

#[test]
fn random_recipes_are_verified_at_ragged_shapes() {
    let (wanted, mut verified) = (cases().unwrap_or(60), 0);
    for seed in 0..wanted as u64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let recipe = random::recipe_across_rows(&mut random);
        if !is_legal(&recipe.to_string()) {
            continue;
        }
        let project = Project::with(&[("r.yaml", &recipe.to_string())]);
        let options = random::problem(&mut random, &recipe).options();
        let outcome = project.run(&format!("run r.yaml {options}"));
        let is_too_deep = outcome.stderr.contains("takes k up to");
        assert!(outcome.status == 0 || is_too_deep, "{recipe} {options}: {}", outcome.stderr);
        verified += usize::from(outcome.status == 0);
    }
    assert!(verified > wanted / 3, "only {verified} of {wanted} recipes were legal");
}

#[test]
fn each_row_is_scaled_by_its_own_largest_magnitude() {
    let project = Project::with(&[("r.yaml", "{dtype: f16, epilogue: [quantize_rows]}")]);
    project.write_npy("a.npy", &[3, 1], &[2.0, 0.0, -0.5]);
    project.write_npy("b.npy", &[1, 3], &[127.0, -254.0, 3.0]);
    project.json("run r.yaml --input a=a.npy b=b.npy --output c.npy --output c_scale=s.npy", 0);
    assert_eq!(project.read_npy("s.npy"), [4.0, 0.0, 1.0]);
    assert_eq!(project.read_npy("c.npy"), [64, -127, 2, 0, 0, 0, -64, 127, -2].map(f64::from));
}

#[test]
fn the_verifier_finds_a_wrong_scale_and_a_wrong_pairing() {
    for (name, [right, wrong], output) in [
        ("quantize", ["core.abs(piece, piece);", ""], "c_scale"),
        ("swiglu", ["core.mul(up, gates, up);", "core.add(up, gates, up);"], "c"),
    ] {
        let path = format!("templates/epilogue/{name}.rs.tera");
        let template = fs::read_to_string(&path).unwrap().replace(right, wrong);
        let step = if name == "swiglu" { name } else { "quantize_rows" };
        let recipe = json!({"dtype": "f16", "epilogue": [step]}).to_string();
        let project = Project::with(&[("r.yaml", &recipe), (&path, &template)]);
        let shown = project.json("run r.yaml --shape 20x60x40 --templates templates", 1);
        assert_eq!(shown["mismatch"]["output"], output, "{shown:#}");
    }
}

#[test]
fn the_expert_layer_passes_its_edges_and_is_tuned_and_routed() {
    let recipe = fs::read_to_string("recipes/moe_w8a8_swiglu.yaml").unwrap();
    let (project, problem) =
        (Project::with(&[("r.yaml", &recipe)]), "--shape 40x192x128 --groups 9,0,31");
    project.write("small.yaml", "{preset: r.yaml, tile: {l1: [32, 32, 64]}}");
    project.json("test small.yaml", 0);
    project.json(&format!("tune r.yaml {problem} --out tuned"), 0);
    let shown = project.json(&format!("route r.yaml tuned {problem}"), 0);
    assert!(shown["chosen"].as_str().unwrap().starts_with("r_40x192x128"), "{shown:#}");
}

#[test]
fn what_cannot_be_meant_is_refused_with_its_cause() {
    for (recipe, options, why) in [
        ("epilogue: [quantize_rows, relu]", "", "is the last step"),
        ("epilogue: [swiglu, swiglu]", "", "at most one `swiglu`"),
        ("epilogue: [{swiglu: odd}]", "", "interleaved"),
        ("epilogue: [bias, swiglu, bias]", "", "before and after `swiglu`"),
        ("epilogue: [swiglu], layout: {c: col_major}", "", "C must be row-major"),
        ("epilogue: [swiglu], op: conv2d", "", "a product of two matrices"),
        ("epilogue: [swiglu]", " --shape 4x5x6", "n must be even"),
        ("epilogue: [swiglu], layout: {b: zn}", " --shape 4x48x6", "a multiple of 32"),
        ("epilogue: [swiglu]", " --output c_scale=s.npy", "a recipe with `quantize_rows`"),
        ("epilogue: [quantize_rows]", " --output a.npy --output scale=s.npy", "two files for `c`"),
        ("epilogue: [quantize_rows]", " --output a.npy --output c_scale=a.npy", "name two files"),
    ] {
        let project = Project::with(&[("r.yaml", &format!("{{dtype: f16, {recipe}}}"))]);
        project.refuses(&format!("run r.yaml{options}"), why);
    }
    for (dtype, why) in [
        ("{a: f16, c: f16}", "gives i8 or fp8"),
        ("{a: f16, group_list: i64}", "only `op: grouped_gemm`"),
        ("i64", "i64"),
    ] {
        let recipe = format!("{{dtype: {dtype}, epilogue: [quantize_rows]}}");
        Project::with(&[("r.yaml", &recipe)]).refuses("check r.yaml", why);
    }
}
