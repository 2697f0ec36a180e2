//! `compare`, on two recipes and on two folders.

use serde_json::{Value, json};

use crate::support::Project;
use crate::timing::time_us;

const SINGLE: &str = "{dtype: f16, buffering: {l1: 1}}";

#[test]
fn two_recipes_show_their_keys_and_times_and_a_slowdown_fails() {
    let project = Project::with(&[("old.yaml", "dtype: f16"), ("new.yaml", SINGLE)]);
    let shapes = "--shape 1024x1024x1024 --shape 16x16x16";
    let shown = project.json(&format!("compare old.yaml new.yaml {shapes} --fail-slower 3%"), 1);
    let change = |key| json!({"recipe": "new", "key": key, "old": 2, "new": 1});
    assert_eq!(shown["changes"], json!([change("buffering.l1a"), change("buffering.l1b")]));
    assert_eq!(shown["shapes"][0]["old_us"], time_us("dtype: f16", "1024x1024x1024"));
    assert_eq!(shown["shapes"][0]["new_us"], time_us(SINGLE, "1024x1024x1024"));
    assert_eq!([&shown["shapes"][0]["too_slow"], &shown["shapes"][1]["too_slow"]], [true, false]);

    project.json(&format!("compare old.yaml new.yaml {shapes}"), 0);
    project.json(&format!("compare old.yaml new.yaml {shapes} --fail-slower 500"), 0);
    project.json(&format!("compare new.yaml old.yaml {shapes} --fail-slower 1%"), 0);
}

#[test]
fn folders_show_the_route_of_each_request_that_a_change_touches() {
    let decode = "{dtype: f16, preset: skinny, register: {prefer: [{m: [1, 64]}]}}";
    let project = Project::with(&[
        ("old/base.yaml", "dtype: f16"),
        ("old/same.yaml", "dtype: bf16"),
        ("old/gone.yaml", "dtype: i8"),
        ("new/base.yaml", "dtype: f16"),
        ("new/same.yaml", "dtype: bf16"),
        ("new/decode.yaml", decode),
    ]);
    let shown = project
        .json("compare old new --shape 16x512x512 --shape 512x512x512 --fail-slower 100%", 1);
    let routes = shown["shapes"].as_array().unwrap().iter();
    let routes: Vec<Value> =
        routes.map(|row| json!([row["old_recipe"], row["new_recipe"], row["too_slow"]])).collect();
    let unserved = json!(["gone", null, true]);
    assert_eq!(
        routes,
        [
            unserved.clone(),
            unserved,
            json!(["base", "decode", false]),
            json!(["base", "base", false])
        ]
    );
    assert_eq!(shown["shapes"][2]["new_us"], time_us(decode, "16x512x512"));
}

#[test]
fn a_changed_recipe_that_no_shape_reaches_is_named() {
    let project = Project::with(&[
        ("old/base.yaml", "dtype: f16"),
        ("new/base.yaml", "dtype: f16"),
        ("new/conv.yaml", "{op: conv2d, dtype: f16}"),
        ("new/decode.yaml", "{dtype: f16, register: {prefer: [{m: [1, 64]}]}}"),
        ("s.csv", "layer,B,M,N,K\nqkv,2,128,64,64\nTotal,2,128,64,64"),
    ]);
    let shown = project.json("compare old new --shapes s.csv", 0);
    assert_eq!(shown["untimed"], json!(["conv", "decode"]));
    let shapes = shown["shapes"].as_array().unwrap().iter().map(|row| &row["shape"]);
    assert!(shapes.eq([&json!([2, 128, 64, 64])]));
}

#[test]
fn a_name_stays_text_in_markdown() {
    let project = Project::with(&[
        ("old.yaml", "dtype: f16"),
        ("new.yaml", "{name: 'a|b`<i>', dtype: f16, shuffle_k: true}"),
    ]);
    let said = project.run("compare old.yaml new.yaml --shape 64x64x64 --markdown").stdout;
    assert!(said.contains("| `` a\\|b`<i> `` | `shuffle_k` | `false` | `true` |\n"), "{said}");
}
