//! What a configuration's keys do to types, times and memory.

use serde_json::json;

use crate::folder::{Folder, prompt};

#[test]
fn a_run_takes_the_type_of_the_weights_if_the_configuration_names_none() {
    let folder = Folder::new();
    folder.configure(json!({"torch_dtype": null}));
    assert_eq!(folder.json(&["--prompt", "t1", "--tokens", "1"])["dtype"], "f32");
    folder.configure(json!({"dtype": "bfloat16"}));
    assert_eq!(folder.json(&["--prompt", "t1", "--tokens", "1"])["dtype"], "bf16");
}

#[test]
fn a_window_is_estimated_as_it_runs_and_bounds_the_time_of_a_token() {
    let folder = Folder::new();
    let decode_us = |is_used: bool, arguments: &[&str]| {
        folder.configure(json!({
            "use_sliding_window": is_used, "sliding_window": 64, "max_window_layers": 0,
            "max_position_embeddings": 4096,
        }));
        let found = folder.json(&[arguments, &["--tokens", "2"]].concat());
        found["decode_us_per_token"].as_f64().unwrap()
    };
    let estimate = |is_used, tokens| decode_us(is_used, &["--estimate", "--prompt-tokens", tokens]);
    let run = decode_us(true, &["--prompt", &prompt(200)]);
    assert!((estimate(true, "200") / run - 1.0).abs() < 0.01);
    // Both lengths end at the same place in a page.
    assert!(estimate(true, "2248") < 1.01 * run);
    assert!(estimate(false, "2248") > 1.05 * estimate(false, "200"));
}

#[test]
fn deepseek_v3_has_its_familys_sizes_unless_a_key_is_null() {
    let folder = Folder::new();
    let nodes = |changes| {
        folder.configure(changes);
        let found = folder.json(&["--estimate", "--prompt-tokens", "1", "--tokens", "1"]);
        found["prefill"].to_string()
    };
    // Its first three blocks are dense, and queries pass through a narrow vector.
    let plain = nodes(json!({"model_type": "deepseek_v3"}));
    assert!(plain.contains("q_a_proj") && !plain.contains("experts"));
    let other = nodes(
        json!({"model_type": "deepseek_v3", "q_lora_rank": null, "first_k_dense_replace": 1}),
    );
    assert!(!other.contains("q_a_proj") && other.contains("shared_expert"));
}
