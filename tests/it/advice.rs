//! What `profile` advises, and what it says of its own limits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Project;
use crate::timing::{profile, time_us};

const IMAGES: &str = "4x256x14x14 --filter 256x3x3 --padding 1";

fn advice(recipe: &Value, shape: &str) -> Vec<Value> {
    let project = Project::with(&[("r.yaml", &recipe.to_string())]);
    let shown = project.json(&format!("profile r.yaml --shape {shape}"), 0);
    shown["advice"].as_array().unwrap().clone()
}

#[test]
fn advice_that_changes_values_or_storage_has_its_promised_time_and_says_so() {
    let formula = json!({"dtype": "f16", "epilogue": ["bias", {"expr": "GELU(x) * gelu_tanh(x)"}]});
    let approximated = r#"epilogue: [bias, {expr: "gelu_tanh(x)*gelu_tanh(x)"}]"#;
    let conv = json!({"op": "conv2d", "dtype": "f16"});
    let gelu = json!({"dtype": "f16", "epilogue": ["gelu"]});
    for (recipe, shape, expected) in [
        (
            conv,
            IMAGES,
            &[("layout: nc1hwc0", "stored as nc1hwc0"), ("layout: nhwc", "as nhwc")][..],
        ),
        (gelu, "2048x2048x64", &[("epilogue: [gelu_tanh]", "values then change")]),
        (formula, "1024x1024x64", &[(approximated, "values then change")]),
    ] {
        let (advice, before) = (advice(&recipe, shape), time_us(&recipe.to_string(), shape));
        for (change, caveat) in expected {
            let line = advice.iter().find(|line| line["change"] == *change);
            let line = line.unwrap_or_else(|| panic!("no `{change}` in {advice:#?}"));
            assert!(line["caveat"].as_str().unwrap().contains(caveat), "{line}");

            let key: BTreeMap<String, Value> = serde_yaml::from_str(change).unwrap();
            let mut changed = recipe.clone();
            changed.as_object_mut().unwrap().extend(key);
            let after = time_us(&changed.to_string(), shape);
            assert!(line["time_us"] == after && after < 0.97 * before, "{line}: {before}, {after}");
        }
    }
}

#[test]
fn such_advice_is_not_given_where_it_gains_nothing() {
    for (recipe, shape, key) in [
        (json!({"op": "conv2d", "dtype": "f16", "layout": "nc1hwc0"}), IMAGES, "layout"),
        (json!({"dtype": "f16", "epilogue": ["gelu"]}), "16x512x8192", "epilogue"),
    ] {
        let advice = advice(&recipe, shape);
        let changes_key = |line: &Value| line["change"].as_str().unwrap().starts_with(key);
        assert!(!advice.iter().any(changes_key), "{advice:#?}");
    }
}

#[test]
fn narrow_weights_are_said_to_pass_through_l2_at_their_full_width() {
    // Two rows of tiles each widen all of B: 2 × 1024 × 2048 elements of 2 bytes.
    let shown = profile(include_str!("../../recipes/linear_w4a16.yaml"), "128x1024x2048");
    assert_eq!(shown["workspace_bytes_written"], 8 << 20);
    let said = shown["widening"].as_str().unwrap();
    for part in ["B (1 MiB of i4) to f16", "workspace in L2", "8 MiB each way, 16 MiB of"] {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(profile("{dtype: f16, epilogue: [gelu]}", "64x64x64")["widening"], Value::Null);
}

#[test]
fn every_form_of_a_profile_says_which_command_looks_for_races() {
    let project = Project::with(&[("r.yaml", "dtype: f16")]);
    let one = "profile r.yaml --shape 16x16x16 --html p.html";
    let (shown, text) = (project.json(one, 0), project.run(one).stdout);
    assert_eq!(shown["races_checked"], false);
    let table = project.run("profile r.yaml --shape 16x16x16 --shape 1x1x1").stdout;
    for said in [shown["races"].to_string(), text, table, project.read("p.html")] {
        assert!(said.contains("not looked for") && said.contains("catlass-gen run"), "{said}");
    }
}

#[test]
fn a_table_of_shapes_gives_the_caveat_of_its_advice() {
    let project = Project::with(&[("r.yaml", "{op: conv2d, dtype: f16}")]);
    let said = project.run(&format!("profile r.yaml --shape 1x64x8x8 --shape {IMAGES}")).stdout;
    assert_eq!(said.matches("`layout: nc1hwc0`: the input and the filter").count(), 1, "{said}");
}
