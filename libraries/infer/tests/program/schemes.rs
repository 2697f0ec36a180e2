//! The kernels, times and memory of quantised models.

use serde_json::{Value, json};

use crate::folder::{Folder, llama_3_8b, with};

const BRIEF: &str = "--prompt-tokens 1 --tokens 2";

fn settings(keys: Value) -> Value {
    json!({"quantization_config": keys})
}

fn compressed(weights: Value, activations: Value) -> Value {
    let group =
        json!({"targets": ["Linear"], "weights": weights, "input_activations": activations});
    settings(
        json!({"quant_method": "compressed-tensors", "ignore": ["lm_head"], "config_groups": {"group_0": group}}),
    )
}

/// Two blocks, of which the second has experts.
fn small() -> Value {
    json!({
        "model_type": "qwen2_moe", "torch_dtype": "bfloat16", "hidden_size": 256, "intermediate_size": 512,
        "num_attention_heads": 2, "num_hidden_layers": 2, "vocab_size": 512, "decoder_sparse_step": 2,
        "num_experts": 4, "moe_intermediate_size": 128, "shared_expert_intermediate_size": 256,
    })
}

/// The kernels of a decoding step's nodes that start with this name.
fn kernels(estimate: &Value, name: &str) -> Vec<String> {
    let is_product = |node: &&Value| {
        node["node"].as_str().unwrap().starts_with(name)
            && node["operator"].as_str().unwrap().ends_with("MatMul")
    };
    let nodes = estimate["decode"].as_array().unwrap().iter().filter(is_product);
    nodes.map(|node| node["kernel"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn awq_shrinks_llama_3_8b_and_w8a8_speeds_it_up() {
    let folder = Folder::new();
    let marks = [
        json!({}),
        settings(json!({"quant_method": "awq", "bits": 4, "group_size": 128})),
        json!({"quantize": "w8a8"}),
    ];
    let [wide, awq, w8a8] = marks.map(|mark| folder.estimate(&with(llama_3_8b(), mark), BRIEF));
    // The embedding and the head stay in bf16, and the norms in f32. Each group has a scale and a zero.
    let (narrow, others) =
        (32 * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336_u64), 2 * 128_256 * 4096 * 2 + 65 * 4096 * 4);
    assert_eq!(wide["memory"]["weights"], 2 * narrow + others);
    assert_eq!(awq["memory"]["weights"], narrow / 2 + narrow / 128 * 3 + others);
    assert!(
        w8a8["decode_us_per_token"].as_f64().unwrap()
            < 0.9 * wide["decode_us_per_token"].as_f64().unwrap()
    );
    assert_eq!(
        [&awq["quantisation"], &awq["ignored_quantisation"]],
        [&json!("awq (quantization_config in config.json)"), &Value::Null]
    );
}

#[test]
fn each_scheme_has_its_own_kernel_on_each_chip() {
    let folder = Folder::new();
    let blocks = settings(json!({"quant_method": "fp8", "weight_block_size": [128, 128]}));
    let int = |bits: u32, more| with(json!({"type": "int", "num_bits": bits}), more);
    for (mark, on_a2, on_the_950) in [
        (json!({"quantize": "w8a8"}), "i8_bias_col_", None),
        (json!({"quantize": "W8A8_DYNAMIC"}), "i8_col_row_", None),
        (json!({"quantize": "w8a16"}), "bf16_i8_col_", None),
        (
            json!({"quantize": "w4a8_dynamic", "quantization_config": {"group_size": 64}}),
            "i8_i4_g64_row_",
            None,
        ),
        (json!({"quantize": "w4a8_mxfp"}), "bf16_f4e2m1_g32_", Some("f8e4m3_f4e2m1_mx_")),
        (json!({"quantize": "w4a4_mxfp4"}), "bf16_f4e2m1_g32_", Some("f4e2m1_mx_")),
        (settings(json!({"quant_method": "awq", "group_size": 64})), "bf16_i4_g64_zeros_", None),
        (
            settings(json!({"quant_method": "gptq", "bits": 8, "group_size": 32})),
            "bf16_i8_g32_",
            None,
        ),
        (settings(json!({"quant_method": "mxfp4"})), "bf16_f4e2m1_g32_", None),
        (settings(json!({"quant_algo": "FP8"})), "bf16_f8e4m3_col_", Some("f8e4m3_col_")),
        (blocks, "bf16_f8e4m3_g128_", Some("f8e4m3_b128x128_")),
        (
            compressed(int(8, json!({"strategy": "channel"})), int(8, json!({"dynamic": true}))),
            "i8_col_row_",
            None,
        ),
        (
            compressed(int(4, json!({"strategy": "group", "group_size": 32})), Value::Null),
            "bf16_i4_g32_",
            None,
        ),
    ] {
        for (soc, start) in [("910B2", on_a2), ("950PR", on_the_950.unwrap_or(on_a2))] {
            let found =
                folder.estimate(&with(small(), mark.clone()), &format!("{BRIEF} --soc {soc}"));
            let experts = &kernels(&found, "experts.down_proj")[0];
            assert!(experts.starts_with(&format!("experts_{start}")), "{mark} on {soc}: {experts}");
            let wide = [kernels(&found, "lm_head"), kernels(&found, "shared_expert_gate")].concat();
            assert!(
                wide.len() == 2
                    && wide.iter().all(|it| !it.contains("i8")
                        && !it.contains("i4")
                        && !it.contains("e4m3")
                        && !it.contains("e2m1")),
                "{wide:?}"
            );
        }
    }
}

#[test]
fn a_description_gives_each_layer_its_own_type() {
    let (folder, config) = (Folder::new(), with(small(), json!({"quantize": "w8a8"})));
    let types = json!({
        "model_quant_type": "W8A8", "kv_cache_type": "C8",
        "model.layers.0.mlp.down_proj.weight": "FLOAT",
        "model.layers.1.mlp.experts.0.down_proj.weight": "W8A8_DYNAMIC",
    });
    folder.write("quant_model_description.json", types.to_string());
    let found = folder.estimate(&config, BRIEF);
    for (node, start) in [
        ("down_proj", "linear_bf16"),
        ("up_proj", "i8_bias_col"),
        ("experts.down_proj", "experts_i8_col_row"),
    ] {
        assert!(kernels(&found, node)[0].starts_with(start), "{node}: {:?}", kernels(&found, node));
    }
    assert!(found["caveats"][0].as_str().unwrap().contains("KV cache"));
}

#[test]
fn the_description_that_counts_is_the_one_that_the_model_names_or_has() {
    let (folder, fp8) = (Folder::new(), settings(json!({"quant_method": "fp8"})));
    let kernel = |mark| kernels(&folder.estimate(&with(small(), mark), BRIEF), "up_proj").remove(0);
    for name in ["W8A16", "W8A8_DYNAMIC"] {
        let file = format!("quant_model_description_{}.json", name.to_lowercase());
        folder.write(&file, json!({"model_quant_type": name}).to_string());
    }
    assert!(kernel(json!({"quantize": "W8A8_DYNAMIC"})).starts_with("i8_col_row"));
    folder.write("quant_model_description.json", json!({"model_quant_type": "W8A8"}).to_string());
    assert!(kernel(fp8).starts_with("i8_bias_col"));
    assert!(kernel(settings(json!({"quant_method": "ascend"}))).starts_with("i8_bias_col"));
}

#[test]
fn mxfp4_has_a_byte_of_scale_for_32_weights() {
    let folder = Folder::new();
    let [wide, narrow] = [json!({}), settings(json!({"quant_method": "mxfp4"}))].map(|mark| {
        folder.estimate(&with(small(), mark), BRIEF)["memory"]["weights"].as_u64().unwrap()
    });
    let experts = 4 * 3 * 128 * 256;
    assert_eq!(wide - narrow, 2 * experts - experts / 2 - experts / 32);
}

#[test]
fn a_recipe_may_fuse_swiglu_and_the_quantisation_for_down() {
    let (folder, config) = (Folder::new(), with(small(), json!({"quantize": "w8a8_dynamic"})));
    std::fs::create_dir(folder.path("own")).unwrap();
    folder.write(
        "own/all.yaml",
        "{op: grouped_gemm, dtype: i8, layout: {b: col_major}, epilogue: [col_scale, row_scale, swiglu, quantize_rows]}",
    );
    let found = folder.estimate(&config, &format!("{BRIEF} --recipes own"));
    assert_eq!(kernels(&found, "experts.gate_up_proj + swiglu + quantise"), ["all"]);
    let has = |name: &str| found["decode"].as_array().unwrap().iter().any(|it| it["node"] == name);
    assert!(has("down_proj.quantise") && !has("experts.down_proj.quantise"));
}

#[test]
fn what_no_kernel_has_is_refused_by_its_name() {
    let folder = Folder::new();
    let nvfp4 =
        json!({"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16});
    for (mark, why) in [
        (settings(json!({"load_in_4bit": true})), "the format bitsandbytes"),
        (settings(json!({"quant_method": "gptq", "bits": 3})), "integers of 3 bits"),
        (settings(json!({"quant_algo": "NVFP4"})), "the format NVFP4"),
        (
            settings(json!({"quant_method": "fp8", "weight_block_size": [128]})),
            "a block has two sizes",
        ),
        (
            settings(json!({"quant_method": "fp8", "weight_block_size": [128, 8]})),
            "inside a fractal",
        ),
        (
            settings(json!({"quant_method": "awq", "modules_to_not_convert": ["("]})),
            "is no pattern",
        ),
        (
            settings(json!({"quant_method": "awq", "modules_to_not_convert": ["up_proj"]})),
            "different formats in block 0",
        ),
        (
            settings(json!({"model.layers.0.self_attn.q_proj.weight": "W8A8"})),
            "no type for `model.layers.0.self_attn.k_proj.weight`",
        ),
        (
            settings(json!({"quant_method": "awq", "modules_to_not_convert": ["experts.3"]})),
            "the experts of block 1 have different formats",
        ),
        (settings(json!({"quant_method": "ascend"})), "quant_model_description.json is missing"),
        (compressed(nvfp4, Value::Null), "the strategy \"tensor_group\""),
        (json!({"quantize": "w8a8sc"}), "the format w8a8sc"),
        (json!({"quantization": {"bits": 4}}), "name no format"),
    ] {
        folder.write("config.json", with(small(), mark).to_string());
        folder.refuses(&["--estimate", "--prompt-tokens", "1", "--soc", "950PR"], why);
    }
}
