//! What the parts of a family do to an estimate.

use serde_json::{Value, json};

use crate::folder::{Folder, total, with};

fn small(family: &str, changes: Value) -> Value {
    let sizes = json!({
        "model_type": family, "dtype": "bfloat16", "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 4,
        "num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 512, "moe_intermediate_size": 128,
        "intermediate_size_mlp": 512, "num_local_experts": 8, "first_k_dense_replace": 1,
    });
    with(sizes, changes)
}

#[test]
fn each_family_holds_its_parameters_and_runs_its_own_parts() {
    let folder = Folder::new();
    for (family, node, calls) in [
        ("kimi_k2", "kv_b_proj.keys", 4),
        ("deepseek_v32", "indexer.scores", 4),
        ("glm_moe_dsa", "indexer.wq_b", 4),
        ("glm4_moe", "shared_experts.down_proj", 3),
        ("gpt_oss", "experts.gate_up_proj", 4),
        ("minimax_m2", "q_norm", 4),
        ("llama4_text", "temperature", 1),
        ("qwen2_5_vl", "q_proj + q_proj.bias", 4),
        ("qwen3_vl", "k_norm", 4),
        ("qwen3_vl_moe", "experts.combine", 4),
        ("gemma3_text", "post_feedforward_layernorm", 4),
        ("phi3", "qkv_proj", 4),
        ("smollm3", "q_rope", 3),
    ] {
        let config = small(family, json!({}));
        let found = folder.estimate(&config, "--prompt-tokens 3 --tokens 2 --batch 2");
        assert_eq!(total(&found["decode"], node, "calls"), f64::from(calls), "{family}");
        // Vectors are held in f32.
        let bytes =
            found["memory"]["weights"].as_f64().unwrap() / found["parameters"].as_f64().unwrap();
        assert!((2.0..2.02).contains(&bytes), "{family}: {bytes}");
        let shared = folder.estimate(&config, "--prompt-tokens 3 --tokens 2 --batch 2 --devices 4");
        assert!(shared["communication_us"].as_f64() > Some(0.0), "{family}");
        folder.refuses(&["--prompt", "t1"], "can only be estimated");
    }
}

#[test]
fn latent_attention_caches_one_narrow_vector_for_all_heads() {
    let folder = Folder::new();
    let bytes = |family, changes| {
        let found =
            folder.estimate(&small(family, changes), "--prompt-tokens 1 --tokens 128 --devices 2");
        found["memory"]["kv_cache"].as_u64().unwrap() / 128
    };
    assert_eq!(bytes("deepseek_v3", json!({})), 4 * 1152);
    assert_eq!(bytes("deepseek_v32", json!({})), 4 * (1152 + 256));
    assert_eq!(bytes("glm_moe_dsa", json!({"index_topk_pattern": "FSSF"})), 4 * 1152 + 2 * 256);
}

#[test]
fn chunks_and_selected_keys_bound_the_time_of_attention() {
    let folder = Folder::new();
    for (family, key, others) in [
        ("llama4_text", "attention_chunk_size", json!({"no_rope_layers": [1, 1, 1, 1]})),
        ("deepseek_v32", "index_topk", json!({})),
    ] {
        let attention = |keys: usize, prompt: usize| {
            let config = with(small(family, others.clone()), json!({key: keys}));
            let found = folder
                .estimate(&config, &format!("--prompt-tokens {prompt} --tokens 2 --batch 48"));
            let nodes = found["decode"].as_array().unwrap();
            nodes.iter().find(|it| it["node"] == "attention").unwrap()["time_us"].as_f64().unwrap()
        };
        let (short, long) = (attention(128, 200), attention(128, 1224));
        assert!(long < 1.05 * short && attention(2048, 1224) > 1.3 * long, "{family}");
    }
}
