//! The program, on small random models. `tests/python` holds its logits against NumPy.

mod batches;
mod configurations;
mod families;
mod folder;
mod hub;
mod mock_hub;
mod quantised;
mod schemes;

use std::fs;

use serde_json::{Value, json};

use self::folder::{Folder, HIDDEN, SHARDS, prompt};

#[track_caller]
fn assert_close(ours: &Value, theirs: &Value, tolerance: f64) {
    let [ours, theirs] = [ours, theirs].map(|step| step["top_logits"].as_array().unwrap());
    let differs =
        |(a, b): (&Value, &Value)| (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() > tolerance;
    assert!(ours.len() == 5 && !ours.iter().zip(theirs).any(differs), "{ours:?}, not {theirs:?}");
}

#[test]
fn decoding_into_a_new_page_agrees_with_one_pass_over_the_whole_text() {
    let (folder, prompt) = (Folder::new(), prompt(126));
    let decoded = folder.json(&["--prompt", &prompt, "--tokens", "6"]);
    let text = decoded["text"].as_str().unwrap();
    let longer = prompt.clone() + text.rsplit_once(' ').unwrap().0;
    let whole = folder.json(&["--prompt", &longer, "--tokens", "1"]);
    assert_close(&decoded["steps"][5], &whole["steps"][0], 1e-4);
    assert_eq!(whole["decode_us_per_token"], Value::Null);

    let plain = folder.run(&["--prompt", &prompt, "--tokens", "6"]);
    assert_eq!(String::from_utf8(plain.stdout).unwrap(), format!("{prompt}{text}\n"));
    assert!(String::from_utf8(plain.stderr).unwrap().contains("Ascend910B2; simulated"));

    folder.configure(json!({"eos_token_id": [999, decoded["steps"][0]["id"]]}));
    let count = |more: &[&str]| {
        let run = folder.json(&[&["--prompt", &prompt, "--tokens", "3"], more].concat());
        run["steps"].as_array().unwrap().len()
    };
    assert_eq!([count(&[]), count(&["--ignore-eos"])], [1, 3]);
    folder.configure(json!({"eos_token_id": 999}));
    let generation = json!({"eos_token_id": decoded["steps"][0]["id"].to_string()});
    folder.write("generation_config.json", generation.to_string());
    assert_eq!(count(&[]), 1);
    folder.configure(json!({"eos_token_id": decoded["steps"][0]["id"]}));
    folder.write("generation_config.json", r#"{"eos_token_id": 999}"#);
    assert_eq!(count(&[]), 3);
}

#[test]
fn an_estimate_needs_no_weights_and_has_a_runs_time_and_memory() {
    let folder = Folder::new();
    let run = folder.json(&["--prompt", &prompt(100), "--tokens", "60"]);
    SHARDS
        .iter()
        .chain(&["tokenizer.json"])
        .for_each(|it| fs::remove_file(folder.path(it)).unwrap());
    let estimate = folder.json(&["--estimate", "--prompt-tokens", "100", "--tokens", "60"]);
    for key in ["prefill_us", "decode_us_per_token"] {
        let ratio = estimate[key].as_f64().unwrap() / run[key].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 0.01, "{key}: {ratio}");
    }
    assert_eq!(estimate["memory"], run["memory"]);
    // Two pages of 128 tokens, for keys and values, in two blocks.
    assert_eq!(run["memory"]["kv_cache"], 2 * 128 * (HIDDEN / 2) * 4 * 2 * 2);
}

#[test]
fn a_users_recipe_takes_its_layers_and_fuses_their_bias() {
    let folder = Folder::new();
    folder.write("mine.yaml", "dtype: f32\nlayout: {b: col_major}\nepilogue: [bias]");
    let run =
        |more: &[&str]| folder.json(&[&["--prompt", "t1 t2", "--tokens", "2"], more].concat());
    let (before, after) = (run(&[]), run(&["--recipes", "mine.yaml"]));
    let mine = |run: &Value| {
        let nodes = run["decode"].as_array().unwrap().iter().filter(|it| it["kernel"] == "mine");
        Vec::from_iter(nodes.map(|it| it["node"].as_str().unwrap().to_owned()))
    };
    assert_eq!(mine(&after), ["q", "k", "v"].map(|it| format!("{it}_proj + {it}_proj.bias")));
    assert!(mine(&run(&["--recipes", "mine.yaml", "--no-fusion"])).is_empty());
    assert!(after["prefill_us"].as_f64() < run(&["--no-fusion"])["prefill_us"].as_f64());
    assert_close(&after["steps"][1], &before["steps"][1], 1e-4);

    let unused = folder.run(&["--prompt", "t1", "--recipes", "mine.yaml", "--dtype", "f16"]);
    assert!(String::from_utf8(unused.stderr).unwrap().contains("no layer used a kernel"));
    folder.write("mine.yaml", "dtype: f32\nbufering: 2");
    folder.refuses(&["--prompt", "t1", "--recipes", "mine.yaml"], "did you mean `buffering`");
}

#[test]
fn mixtures_are_estimated_by_the_experts_that_tokens_go_to() {
    let folder = Folder::new();
    let estimate = |family: &str, per_token: usize, more: &[&str]| {
        folder.configure(json!({
            "model_type": family, "hidden_size": 1024, "moe_intermediate_size": 1024, "head_dim": 64,
            "num_experts": 16, "n_routed_experts": 16, "num_experts_per_tok": per_token,
            "kv_lora_rank": 64, "q_lora_rank": 96, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16,
            "v_head_dim": 32, "n_shared_experts": 1, "first_k_dense_replace": 0,
        }));
        let found =
            folder.json(&[&["--estimate", "--prompt-tokens", "1", "--tokens", "1"], more].concat());
        let nodes = found["prefill"].as_array().unwrap().iter();
        let products = nodes.filter(|node| node["operator"] == "GroupedMatMul");
        products.map(|node| node["time_us"].as_f64().unwrap()).sum::<f64>()
    };
    // Eight more experts are three matrices each to read, in two blocks, at no more than 1.8 TB/s.
    let least_us = (8 * 3 * 2 * 1024 * 1024 * 4) as f64 / 1.8e6;
    for family in ["qwen3_moe", "deepseek_v3"] {
        let more_us = estimate(family, 16, &[]) - estimate(family, 8, &[]);
        assert!((0.9 * least_us..2.0 * least_us).contains(&more_us), "{family}: {more_us}");
    }
    folder.write(
        "slow.yaml",
        "op: grouped_gemm\ndtype: f32\nlayout: {b: col_major}\ntile: {l1: 16x16x16}",
    );
    assert!(
        estimate("qwen3_moe", 8, &["--recipes", "slow.yaml"]) > 2.0 * estimate("qwen3_moe", 8, &[])
    );
}

#[test]
fn several_devices_give_the_logits_of_one_and_show_their_communication() {
    let folder = Folder::new();
    let run =
        |more: &[&str]| folder.json(&[&["--prompt", "t1 t2 t3", "--tokens", "3"], more].concat());
    folder.write(
        "line.yaml",
        "devices: 3\nlinks: [{type: pcie, pairs: [[0, 1], [1, 2]], gb_s: 1, latency_us: 50}]",
    );
    let (one, three, line) = (run(&[]), run(&["--devices", "3"]), run(&["--cluster", "line.yaml"]));
    for several in [&three, &line, &run(&["--devices", "6", "--no-fusion"])] {
        assert_close(&several["steps"][2], &one["steps"][2], 1e-4);
    }
    let [none, quick, slow] =
        [&one, &three, &line].map(|it| it["communication_us"].as_f64().unwrap());
    // Three passes, each with four sums of two rounds and a gather, over links of 3 and of 50 µs.
    assert!(none == 0.0 && quick > 27.0 * 3.0 && slow > 27.0 * 50.0, "{none}, {quick}, {slow}");
    assert!(three["memory"]["weights"].as_u64() < one["memory"]["weights"].as_u64());

    let estimate =
        folder.json(&["--estimate", "--prompt-tokens", "3", "--tokens", "3", "--devices", "3"]);
    assert!((estimate["communication_us"].as_f64().unwrap() / quick - 1.0).abs() < 0.01);
    folder.refuses(
        &["--prompt", "t1", "--devices", "2"],
        "among 2 devices; these device counts work: 1, 3, 6",
    );
    folder.refuses(
        &["--prompt", "t1", "--devices", "6", "--cluster", "line.yaml"],
        "has 3 devices, not 6",
    );
    folder.refuses(&["--prompt", "t1", "--devices", "0"], "must be from 1 to 128");
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let folder = Folder::new();
    let cases = [
        (
            json!({"model_type": "gpt2"}),
            "`model_type` \"gpt2\" is not supported; the supported families are llama",
        ),
        (json!({"hidden_act": "gelu"}), "`hidden_act` is \"gelu\""),
        (json!({"num_key_value_heads": 4}), "6 heads do not divide among 4"),
        (json!({"rope_scaling": {"rope_type": "longrope"}}), "`rope_type` is \"longrope\""),
        (json!({"rope_scaling": "yarn"}), "`rope_scaling` is \"yarn\", not an object"),
        (json!({"rope_scaling": {"factor": 8}}), "lacks `rope_type`"),
        (json!({"rope_scaling": {"type": "linear"}}), "lacks `factor`"),
        (json!({"tie_word_embeddings": "maybe"}), "not true or false"),
        (json!({"head_dim": 7}), "7 elements of each head, but it needs an even number"),
        (json!({"partial_rotary_factor": 0.5}), "`partial_rotary_factor` is 0.5"),
        (json!({"rope_parameters": {"full_attention": {}}}), "has a section for `full_attention`"),
        (json!({"rope_theta": 0}), "cannot be 0"),
        (json!({"is_causal": false}), "only causal attention"),
        (json!({"per_layer_config": {"1": {"intermediate_size": 8}}}), "`per_layer_config`"),
        (json!({"layer_types": ["full_attention"]}), "`layer_types` has 1 entries"),
        (json!({"layer_types": ["full_attention", "conv"]}), "`layer_types` has \"conv\""),
        (json!({"layer_types": vec!["sliding_attention"; 2]}), "`use_sliding_window` is off"),
        (json!({"model_type": "mistral", "sliding_window": 0}), "`sliding_window` is 0"),
        (json!({"model_type": "mixtral", "num_experts_per_tok": 9}), "there are only 8 experts"),
        (json!({"model_type": "qwen2_moe", "mlp_only_layers": 1}), "is 1, not a list"),
        (json!({"max_position_embeddings": 2}), "3 tokens, which is past the model's context of 2"),
        (json!({"max_position_embeddings": 9}), "(`max_position_embeddings`); 7 fit"),
        (
            json!({"max_position_embeddings": 4, "rope_scaling": {"type": "yarn", "factor": 2}}),
            "context of 8 (its rotary scaling)",
        ),
        (json!({"intermediate_size": 1 << 24, "hidden_size": 6000}), "too large for the chip"),
        (json!({"intermediate_size": 64}), "is [96, 48], but the configuration calls for [64, 48]"),
        (json!({"num_hidden_layers": 3}), "no tensor `model.layers.2.input_layernorm.weight`"),
    ];
    for (changes, expected) in cases {
        folder.configure(changes);
        folder.refuses(&["--prompt", "t1 t2 t3"], expected);
    }
    folder.configure(json!({}));
    folder.refuses(&["--prompt", ""], "the prompt has no tokens");
    folder.refuses(&["--estimate", "--prompt-tokens", "301"], "past the model's context of 300");
    folder.refuses(&["--prompt", "t1", "--dtype", "i8"], "runs in f32, f16 or bf16, not i8");

    folder.write("adapter_config.json", "{}");
    folder.refuses(&["--prompt", "t1"], "adapters are not supported");
    fs::remove_file(folder.path("adapter_config.json")).unwrap();

    let whole = fs::read(folder.path(SHARDS[1])).unwrap();
    for kept in [whole.len() - 1, 20, 0] {
        folder.write(SHARDS[1], &whole[..kept]);
        folder.refuses(&["--prompt", "t1"], "model-2.safetensors: the file is cut short");
    }
    folder.write(SHARDS[1], "version https://git-lfs.github.com/spec/v1");
    folder.refuses(&["--prompt", "t1"], "is it a Git LFS pointer");
    fs::remove_file(folder.path(SHARDS[1])).unwrap();
    folder.refuses(&["--prompt", "t1"], "model-2.safetensors: the file is missing");
    folder.write("model.safetensors.index.json", r#"{"weight_map": {"a": "../other"}}"#);
    folder.refuses(&["--prompt", "t1"], "\"../other\" is not a file beside it");
    for (tokenizer, why) in [
        (r#"{"decoder": {"type": "Fu"#, "tokenizer.json: EOF while parsing"),
        (
            r#"{"normalizer": {"type": "Precompiled", "precompiled_charsmap": null}}"#,
            "not a usable",
        ),
    ] {
        folder.write("tokenizer.json", tokenizer);
        folder.refuses(&["--prompt", "t1"], why);
    }
}
