//! The problems that `tune` reads from models and from the vendor profiler's files.

use serde_json::{Value, json};

use crate::support::Project;

/// Each problem on one line.
fn listed(name: &str, contents: &str, options: &str) -> Vec<String> {
    let shown = Project::with(&[(name, contents)]).json(&format!("tune {options} --list"), 0);
    let line = |job: &Value| {
        let words = |key: &str, between| {
            let word = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
            job[key].as_array().unwrap().iter().map(word).collect::<Vec<_>>().join(between)
        };
        format!(
            "{} {} ×{} {}",
            words("layers", "+"),
            words("shape", "x"),
            job["count"],
            job["kernel"].as_str().unwrap()
        )
    };
    shown["shapes"].as_array().unwrap().iter().map(line).collect()
}

/// The shape and the kernel of each problem that `tune --list` shows.
pub fn problems(shown: &Value) -> Vec<String> {
    let line = |job: &Value| {
        let sizes = Vec::from_iter(job["shape"].as_array().unwrap().iter().map(Value::to_string));
        format!("{} {}", sizes.join("x"), job["kernel"].as_str().unwrap())
    };
    shown["shapes"].as_array().unwrap().iter().map(line).collect()
}

pub fn layers(config: &Value, options: &str) -> Vec<String> {
    listed("config.json", &config.to_string(), &format!("--model config.json --tokens {options}"))
}

/// Qwen2.5-7B.
pub fn qwen2() -> Value {
    json!({
        "model_type": "qwen2", "torch_dtype": "bfloat16", "hidden_size": 3584, "intermediate_size": 18944,
        "num_attention_heads": 28, "num_key_value_heads": 4, "num_hidden_layers": 28, "vocab_size": 152064,
    })
}

#[test]
fn a_dense_model_has_its_own_types_and_biases_and_can_be_fused_and_sharded() {
    assert_eq!(
        layers(&qwen2(), "5"),
        [
            "q_proj 5x3584x3584 ×28 bf16, B col_major, bias",
            "k_proj+v_proj 5x512x3584 ×56 bf16, B col_major, bias",
            "o_proj 5x3584x3584 ×28 bf16, B col_major",
            "gate_proj+up_proj 5x18944x3584 ×56 bf16, B col_major",
            "down_proj 5x3584x18944 ×28 bf16, B col_major",
            "lm_head 5x152064x3584 ×1 bf16, B col_major",
        ]
    );
    // Four devices get 7 heads of queries each, and one of keys and values.
    assert_eq!(
        layers(&qwen2(), "1 --fused --devices 4 --dtype f16"),
        [
            "qkv_fused 1x1152x3584 ×28 f16, B col_major, bias",
            "o_proj 1x3584x896 ×28 f16, B col_major",
            "gate_up_fused 1x9472x3584 ×28 f16, B col_major",
            "down_proj 1x3584x4736 ×28 f16, B col_major",
            "lm_head 1x38016x3584 ×1 f16, B col_major",
        ]
    );
    let with_epilogues = layers(&qwen2(), "1 --epilogues");
    assert!(with_epilogues[2].ends_with("residual"));
    assert_eq!(with_epilogues[3], "gate_up_fused 1x37888x3584 ×28 bf16, B col_major, swiglu");
}

#[test]
fn a_models_layers_keep_what_the_recipe_states() {
    let project = Project::with(&[("config.json", &qwen2().to_string())]);
    let command = "tune r.yaml --model config.json --tokens 1 --list";
    // Only the first of q_proj and o_proj has a bias.
    for (recipe, expected) in [
        ("{dtype: f16, layout: {b: zn}}", ["bf16, B zn, bias", "bf16, B zn"]),
        ("{dtype: f16, layout: row_major}", ["bf16, bias", "bf16"]),
        ("dtype: i8", ["i8, B col_major, bias", "i8, B col_major"]),
        (
            "{dtype: {a: f16, c: f32}, layout: {b: nz}, epilogue: [relu]}",
            ["bf16 × bf16 to f32, B nz, bias, relu", "bf16 × bf16 to f32, B nz, relu"],
        ),
        (
            "{dtype: {a: f16, b: i4}, layout: {b: zn}, quant: {group: 128}}",
            [
                "bf16 × i4 to bf16, B zn, quant group 128, bias",
                "bf16 × i4 to bf16, B zn, quant group 128",
            ],
        ),
        (
            "{dtype: {a: i8, c: f16}, layout: row_major, epilogue: [col_scale]}",
            ["i8 × i8 to bf16, col_scale, bias", "i8 × i8 to bf16, col_scale"],
        ),
    ] {
        project.write("r.yaml", recipe);
        let shown = project.json(command, 0);
        assert_eq!([0, 2].map(|job| &shown["shapes"][job]["kernel"]), expected, "{recipe}");
    }
    project.write("r.yaml", "{dtype: f16, epilogue: [gelu]}");
    project.refuses(&format!("{command} --epilogues"), "but the recipe has `gelu`");
    project.write("r.yaml", "{dtype: f16, op: conv2d}");
    project.refuses(command, "a model's layers are plain products");
}

#[test]
fn a_type_asks_for_the_unquantised_model() {
    let mut config = qwen2();
    config["quantization_config"] = json!({"quant_method": "hqq", "bits": 4});
    let project = Project::with(&[("config.json", &config.to_string())]);
    let command = "tune --model config.json --tokens 1 --list";
    project.refuses(command, "quantised with hqq");
    let shown = project.json(&format!("{command} --dtype f16"), 0);
    assert!(shown["ignored_quantisation"].as_str().unwrap().contains("hqq"), "{shown:#}");
    assert_eq!(problems(&shown)[0], "1x3584x3584 f16, B col_major, bias");
}

#[test]
fn experts_are_grouped_products_of_the_tokens_that_they_get() {
    // DeepSeek-V3.
    let config = json!({
        "model_type": "deepseek_v3", "torch_dtype": "bfloat16", "hidden_size": 7168, "intermediate_size": 18432,
        "moe_intermediate_size": 2048, "num_hidden_layers": 61, "first_k_dense_replace": 3, "num_attention_heads": 128,
        "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "q_lora_rank": 1536, "kv_lora_rank": 512,
        "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "vocab_size": 129280,
    });
    let found: Vec<String> = layers(&config, "2 --fused")
        .iter()
        .map(|line| line.replace(" bf16, B col_major", ""))
        .collect();
    assert_eq!(
        found,
        [
            "q_a_proj 2x1536x7168 ×61",
            "q_b_proj 2x24576x1536 ×61",
            "kv_a_proj_with_mqa 2x576x7168 ×61",
            "kv_b_proj 2x32768x512 ×61",
            "o_proj 2x7168x16384 ×61",
            "dense_gate_up_fused 2x36864x7168 ×3",
            "dense_down_proj 2x7168x18432 ×3",
            "moe_router 2x256x7168 ×58",
            "shared_expert_gate_up_fused 2x4096x7168 ×58",
            "shared_expert_down_proj 2x7168x2048 ×58",
            "expert_gate_up_fused 16x4096x7168 ×58, grouped_gemm",
            "expert_down_proj 16x7168x2048 ×58, grouped_gemm",
            "lm_head 2x129280x7168 ×1",
        ]
    );
}

#[test]
fn a_tuned_model_routes_each_layer_to_a_tuned_recipe_at_any_m() {
    let config = json!({
        "model_type": "qwen3_moe", "dtype": "float16", "hidden_size": 64, "moe_intermediate_size": 32, "head_dim": 16,
        "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 64, "num_experts": 16, "num_experts_per_tok": 2,
    });
    let project = Project::with(&[("model/config.json", &config.to_string())]);
    project.refuses("tune --model model --tokens 1 --variants 1", "need 2 kinds of kernel");
    assert_eq!(
        project.json("tune --model model --tokens 1 --variants 2", 0)["files"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    for problem in ["5000x64x64", "37x16x64", "74x32x64 --groups 16"] {
        let route = project.json(&format!("route tuned --shape {problem}"), 0);
        assert_eq!(
            route["chosen"].as_str().unwrap().contains("grouped"),
            problem.contains("groups")
        );
    }
}

#[test]
fn the_vendors_summary_gives_its_products_with_their_layouts_and_counts() {
    let summary = r#"Device_id,Op Name,OP Type,Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types
0,a,MatMulV2,"""128,512;64,512;64""",FLOAT16;FLOAT16;FLOAT16,ND;ND;ND,"""128,64""",FLOAT16
0,b,Add,"""128,64;128,64""",FLOAT16;FLOAT16,ND;ND,"""128,64""",FLOAT16
0,c,MatMulV2,"""128,512;64,512;64""",FLOAT16;FLOAT16;FLOAT16,ND;ND;ND,"""128,64""",FLOAT16
0,d,MatMulV3,"""96,32;96,48""",DT_BF16;DT_BF16,ND;ND,"""32,48""",DT_BF16
0,e,BatchMatMulV2,"""2,3,16,32;2,3,32,48""",FLOAT;FLOAT,ND;ND,"""2,3,16,48""",FLOAT
0,f,MatMul,"""8,64;2,4,16,16""",FLOAT16;FLOAT16,ND;FRACTAL_NZ,"""8,32""",FLOAT16
0,g,GroupedMatmul,"""40,64;4,64,32;;4""",FLOAT16;FLOAT16;FLOAT16;INT64,ND;ND;ND;ND,"""40,32""",FLOAT16
0,h,QuantBatchMatmulV3,"""8,64;64,32;32""",INT8;INT8;UINT64,ND;ND;ND,"""8,32""",FLOAT16
"#;
    assert_eq!(
        listed("op_summary.csv", summary, "--shapes op_summary.csv"),
        [
            " 128x64x512 ×2 f16, B col_major, bias",
            " 32x48x96 ×1 bf16, A col_major",
            " 6x16x48x32 ×1 f32",
            " 8x32x64 ×1 f16, B zn",
            " 40x32x64 ×1 f16, grouped_gemm",
            " 8x32x64 ×1 i8 × i8 to f16, col_scale",
        ]
    );
}

#[test]
fn a_workload_that_cannot_be_read_says_what_is_missing() {
    let changed = |key: &str, value: Value| {
        let mut config = qwen2();
        config[key] = value;
        config.to_string()
    };
    for (contents, options, why) in [
        (
            changed("model_type", json!("gpt2")),
            "",
            "\"gpt2\" is not supported; the supported families are llama",
        ),
        (changed("model_type", Value::Null), "", "`model_type` is missing"),
        (changed("intermediate_size", Value::Null), "", "`intermediate_size` is missing"),
        (changed("hidden_size", json!(-1)), "", "not a whole number"),
        (qwen2().to_string(), " --devices 3", "28 attention heads do not divide among 3"),
        (qwen2().to_string(), " --soc 910A", "`--dtype` or `--soc`"),
        ("[1".into(), "", "not a model's config.json"),
    ] {
        Project::with(&[("c.json", &contents)])
            .refuses(&format!("tune --model c.json --tokens 1{options}"), why);
    }
    for (table, why) in [
        ("m,n\n1,2", "it lacks `k`"),
        ("n,k\n1,2", "no column `m`; add one, or give --tokens"),
        ("Op Name,OP Type,Task Duration(us)\na,MatMul,3", "it lacks `Input Shapes`"),
    ] {
        Project::with(&[("s.csv", table)]).refuses("tune --shapes s.csv", why);
    }
}
