//! Models as they are deployed: their families, their quantisation, and their experts.

use std::collections::BTreeMap;

use catlass_models::{Architecture, Config, Experts, Shard};
use serde_json::{Value, json};

use crate::support::Project;
use crate::workloads::{layers, problems, qwen2};

const LIST: &str = "--model config.json --tokens 1 --list";

fn with(mut config: Value, changes: Value) -> Value {
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

fn project(config: &Value) -> Project {
    Project::with(&[("config.json", &config.to_string())])
}

/// The figures are those of each model as `transformers` 5.27 builds it, on PyTorch's `meta` device.
#[test]
fn each_family_has_the_layers_and_the_parameters_of_transformers() {
    for line in include_str!("families.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (project, mut found) = (project(&case["config"]), BTreeMap::<String, u64>::new());
        for job in project.json(&format!("tune {LIST}"), 0)["shapes"].as_array().unwrap() {
            let experts =
                job["groups"].as_array().map_or(String::new(), |it| format!("{}x", it.len()));
            if job["layers"] != json!(["lm_head"]) {
                *found
                    .entry(format!("{experts}{}x{}", job["shape"][1], job["shape"][2]))
                    .or_default() += job["count"].as_u64().unwrap();
            }
        }
        assert_eq!(json!(found), case["layers"], "{}", case["model"]);
        let model = Architecture::of(&Config::read(&project.path("config.json")).unwrap()).unwrap();
        assert_eq!(case["parameters"], model.parameters() as u64, "{}", case["model"]);
    }
}

#[test]
fn a_family_is_found_by_its_class_unless_it_has_a_part_that_is_not_modelled() {
    let renamed =
        with(qwen2(), json!({"model_type": "mine", "architectures": ["Qwen2ForCausalLM"]}));
    assert_eq!(layers(&renamed, "1"), layers(&qwen2(), "1"));
    let wrapped = json!({"model_type": "llava", "architectures": ["LlavaForConditionalGeneration"], "text_config": qwen2()});
    assert_eq!(layers(&wrapped, "1"), layers(&qwen2(), "1"));

    let wrapper = json!({"architectures": ["Qwen2ForCausalLM"], "text_config": with(qwen2(), json!({"model_type": "mine"}))});
    for (config, why) in [
        (with(renamed, json!({"linear_num_key_heads": 4})), "not modelled: linear attention"),
        (with(qwen2(), json!({"layer_types": vec!["mamba"; 28]})), "`layer_types` has \"mamba\""),
        (wrapper, "\"mine\" is not supported"),
    ] {
        project(&config).refuses(&format!("tune {LIST}"), why);
    }
}

#[test]
fn layers_that_a_scheme_leaves_wide_stay_wide() {
    let ints = json!({"weights": {"num_bits": 4, "group_size": 64}, "targets": ["Linear"]});
    for (settings, narrow_downs) in [
        (
            json!({"quant_method": "awq", "modules_to_not_convert": ["model.layers.1", "self_attn"]}),
            27,
        ),
        (
            json!({"quant_method": "awq", "modules_to_not_convert": ["model.layers.*.self_attn", "mlp.down"]}),
            28,
        ),
        (json!({"quant_method": "gptq", "dynamic": {"-:.*attn": {}, r"-:.*\.2\d\.": {}}}), 20),
        (
            json!({"quant_method": "gptq", "modules_in_block_to_quantize": [["mlp.gate_proj", "mlp.up_proj"], ["mlp.down_proj"]]}),
            28,
        ),
        (
            json!({"quant_method": "compressed-tensors", "config_groups": {"g": ints}, "ignore": ["lm_head", "re:.*attn", "model.layers.0.mlp.down_proj"]}),
            27,
        ),
        (json!({"quant_algo": "FP8", "exclude_modules": ["*self_attn*", "model.layers.1*"]}), 17),
    ] {
        let found = layers(&with(qwen2(), json!({"quantization_config": settings})), "1");
        let (narrow, wide): (Vec<_>, Vec<_>) =
            found.iter().partition(|line| line.contains("bf16 × "));
        assert!(
            narrow.len() == 2
                && narrow[1].starts_with(&format!("down_proj 1x3584x18944 ×{narrow_downs} ")),
            "{settings}: {found:#?}"
        );
        assert!(wide.iter().any(|line| line.starts_with("lm_head")), "{settings}: {found:#?}");
    }
}

#[test]
fn a_quantised_recipe_keeps_its_scales_and_layout_on_the_layers_that_the_model_quantises() {
    let project = project(&with(qwen2(), json!({"quantize": "w8a8_dynamic"})));
    let first_and_last = |recipe: &str| {
        project.write("r.yaml", recipe);
        let found = problems(&project.json(&format!("tune r.yaml {LIST}"), 0));
        [&found[0], &found[found.len() - 1]].map(|line| line.split_once(' ').unwrap().1.to_owned())
    };
    assert_eq!(
        first_and_last("{dtype: {a: f16, b: i4}, quant: {group: 64}, layout: {b: nz}}"),
        ["bf16 × i4 to bf16, B nz, quant group 64, bias", "bf16, B nz"]
    );
    assert_eq!(
        first_and_last("{dtype: f16, layout: {b: nz}}"),
        ["i8 × i8 to bf16, B nz, col_scale, row_scale, bias", "bf16, B nz"]
    );
}

#[test]
fn tokens_go_to_different_experts_unevenly_and_the_same_way_each_time() {
    let experts = Experts { count: 256, per_token: 8, width: 1, shared_width: 0, normalises: true };
    let [whole, parallel] =
        [false, true].map(|is_expert_parallel| Shard { rank: 0, ranks: 16, is_expert_parallel });
    let routing = experts.route(4096, whole, 0);
    assert_eq!(routing.chosen, experts.route(4096, whole, 0).chosen);
    assert!(routing.chosen.chunks(8).all(|own| (1..8).all(|at| !own[..at].contains(&own[at]))));
    assert!((2 * 128..6 * 128).contains(routing.sizes.iter().max().unwrap()));

    let busiest = routing.sizes.chunks(16).map(|own| own.iter().sum::<usize>()).max();
    let own = experts.route(4096, parallel, 0);
    assert_eq!(Some(own.sizes.iter().sum()), busiest);
    assert_eq!(Some(own.chosen.iter().filter(|&&expert| expert < 16).count()), busiest);
    assert_eq!(experts.sizes(1_000_003, whole).iter().sum::<usize>(), 8 * 1_000_003);
}

#[test]
fn a_model_may_be_a_name_on_the_hub() {
    let project = Project::with(&[]);
    let config = with(qwen2(), json!({"quantize": "w8a8"})).to_string();
    project.write("cache/models--owner--model/refs/main", "abc");
    project.write("cache/models--owner--model/snapshots/abc/config.json", config);
    let mut command = project.command("tune --model owner/model --tokens 1 --list");
    let output = command.env("HF_HUB_CACHE", "cache").env("HF_HUB_OFFLINE", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1x18944x3584"), "{output:?}");
}

#[test]
fn the_gain_is_over_the_kernels_that_would_run_untuned() {
    let small = json!({"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 384});
    let project = project(&with(qwen2(), small));
    project.copy("recipes", "shipped");
    let tuned = project.json("tune --model config.json --tokens 2 --epilogues", 0);
    let untuned = |layer: &str| {
        let mut shapes = tuned["shapes"].as_array().unwrap().iter();
        &shapes.find(|it| it["layers"].as_array().unwrap().contains(&json!(layer))).unwrap()["untuned"]
    };
    let routed =
        project.json("route shipped --shape 2x512x256 --dtype bf16 --layout b=col_major", 0);
    let name = routed["chosen"].as_str().unwrap();
    let time_us =
        project.json(&format!("profile shipped/{name}.yaml --shape 2x512x256"), 0)["time_us"]
            .as_f64()
            .unwrap();
    assert_eq!(untuned("gate_up_fused")["kernels"], json!([name, name]));
    assert!((untuned("gate_up_fused")["time_us"].as_f64().unwrap() - 2.0 * time_us).abs() < 1e-9);
    assert!(untuned("q_proj")["kernels"][0].as_str().unwrap().starts_with("bf16_bias_"));
    assert!(
        tuned["passes"][0]["time_us"].as_f64() > Some(0.0)
            && tuned["passes"][0]["untuned_us"].as_f64() > Some(4.0 * time_us)
    );
}

#[test]
fn a_layer_is_timed_as_a_kernel_that_has_run_before() {
    let small = json!({"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 1, "num_key_value_heads": 1, "num_hidden_layers": 1, "vocab_size": 128, "quantize": "w8a8_dynamic"});
    let project = project(&with(qwen2(), small));
    let tuned = project.json("tune --model config.json --tokens 1 --epilogues", 0);
    let mut shapes = tuned["shapes"].as_array().unwrap().iter();
    let gates = shapes.find(|it| it["layers"] == json!(["gate_up_fused"])).unwrap();
    let file = gates["recipe"].as_str().unwrap();
    assert!(project.read(file).contains("quantize_rows"));
    let first = project.json(&format!("profile {file} --shape 1x256x128"), 0);
    let time_us = gates["time_us"].as_f64();
    assert!(
        first["warm_us"].as_f64() <= time_us && time_us < first["time_us"].as_f64(),
        "{gates} {first}"
    );

    project.write("gated.yaml", "{dtype: f16, epilogue: [swiglu]}");
    project.refuses(&format!("tune gated.yaml {LIST}"), "--epilogues adds it");
}
