//! A quantised model is never taken for a plain one.

use std::fs;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::folder::{Folder, SHARDS};

const ESTIMATE: [&str; 5] = ["--estimate", "--prompt-tokens", "1", "--tokens", "1"];
const DESCRIPTION: &str = "quant_model_description.json";

/// Runs `check` while a file has these keys.
fn marked(folder: &Folder, file: &str, keys: Value, check: impl FnOnce()) {
    if file == "config.json" {
        folder.configure(keys);
    } else {
        folder.write(file, keys.to_string());
    }
    check();
    fs::remove_file(folder.path(file)).unwrap();
    folder.configure(json!({}));
}

#[test]
fn each_mark_is_named_by_its_scheme_and_its_place() {
    let folder = Folder::new();
    let in_config = [
        (json!({"quantization_config": {"quant_method": "awq"}}), "awq (quantization_config"),
        (
            json!({"quantization_config": {"load_in_8bit": true}}),
            "bitsandbytes (quantization_config",
        ),
        (json!({"quantization_config": {"kv_quant_type": "C8"}}), "C8 (quantization_config"),
        (json!({"quantize": "w8a8", "quantization_config": {"w_bit": 8}}), "w8a8 (quantize"),
        (json!({"quantization": {"bits": 4}}), "an unnamed scheme (quantization"),
        (
            json!({"quantization": {"bits": 4, "model.embed_tokens": false}}),
            "an unnamed scheme (quantization",
        ),
        (
            json!({"compression_config": {"quant_method": "sparseml"}}),
            "sparseml (compression_config",
        ),
        (
            json!({"text_config": {"quantization_config": {"quant_method": "fp8"}}}),
            "fp8 (text_config.quantization_config",
        ),
    ];
    for (keys, expected) in in_config {
        let expected = format!("quantised with {expected} in config.json)");
        marked(&folder, "config.json", keys, || folder.refuses(&["--prompt", "t1"], &expected));
    }
    let beside = [
        (DESCRIPTION, json!({"a.weight": "W8A8", "model_quant_type": "W4A8"}), "W4A8"),
        (
            DESCRIPTION,
            json!({"version": "1.0.0", "a.weight": "FLOAT", "b.weight": "W8A16"}),
            "W8A16",
        ),
        ("quant_model_description_w8a8s.json", json!({"model_quant_type": "W8A8S"}), "W8A8S"),
        ("hf_quant_config.json", json!({"quantization": {"quant_algo": "NVFP4"}}), "NVFP4"),
        ("quantize_config.json", json!({"bits": 4, "damp_percent": 0.1}), "gptq"),
        ("quant_config.json", json!({"w_bit": 4, "q_group_size": 128}), "awq"),
    ];
    for (file, keys, scheme) in beside {
        marked(&folder, file, keys, || {
            let output =
                folder.command("config.json".as_ref(), &["--prompt", "t1", "--json"]).output();
            let said: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
            assert!(
                said["error"].as_str().unwrap().contains(&format!("{scheme} ({file})")),
                "{said}"
            );
        });
    }
    folder.write(DESCRIPTION, "{");
    folder.refuses(&ESTIMATE, DESCRIPTION);
}

#[test]
fn marks_that_quantise_nothing_are_passed_over() {
    let folder = Folder::new();
    let nothing =
        json!({"quant_algo": null, "kv_cache_quant_algo": null, "exclude_modules": ["lm_head"]});
    for (file, keys) in [
        ("config.json", json!({"quantize": null, "quantization_config": {}})),
        ("config.json", json!({"quantize": "", "quantization_config": null})),
        (
            "config.json",
            json!({"quantize": "float", "quantization_config": {"kv_quant_type": null}}),
        ),
        (
            DESCRIPTION,
            json!({"version": "1.0.0", "model_quant_type": "FLOAT", "a.weight": "FLOAT"}),
        ),
        (
            "hf_quant_config.json",
            json!({"producer": {"name": "modelopt"}, "quantization": nothing}),
        ),
    ] {
        let check = || assert_eq!(folder.json(&ESTIMATE)["ignored_quantisation"], Value::Null);
        marked(&folder, file, keys, check);
    }
}

#[test]
fn a_type_asks_for_the_unquantised_model_and_the_result_says_so() {
    let folder = Folder::new();
    let (arguments, mark) =
        ([&ESTIMATE[..], &["--dtype", "bf16"]].concat(), "w8a8 (quantize in config.json)");
    let plain = folder.json(&arguments);
    folder.configure(json!({"quantize": "w8a8"}));
    let found = folder.json(&arguments);
    assert_eq!(
        [&found["prefill"], &found["ignored_quantisation"]],
        [&plain["prefill"], &json!(mark)]
    );
    assert!(String::from_utf8(folder.run(&arguments).stdout).unwrap().contains(mark));

    folder
        .configure(json!({"quantize": "w8a8", "intermediate_size": 1 << 24, "hidden_size": 6000}));
    folder.refuses(&ESTIMATE, mark);
    folder.refuses(&arguments, "the unquantised model is too large");
}

#[test]
fn quantised_tensors_never_give_values() {
    let folder = Folder::new();
    let whole = fs::read(folder.path(SHARDS[0])).unwrap();
    for (name, dtype, why) in [
        ("lm_head.weight", Dtype::I32, "`lm_head.weight` is I32"),
        (
            "lm_head.weight_scale_inv",
            Dtype::F32,
            "`lm_head.weight_scale_inv` is part of a quantised",
        ),
        ("lm_head.qweight", Dtype::I32, "`lm_head.qweight` is part of a quantised"),
    ] {
        let mut tensors = SafeTensors::deserialize(&whole).unwrap().tensors();
        tensors.retain(|it| it.0 != name);
        tensors.push((name.into(), TensorView::new(dtype, vec![1], &[0; 4]).unwrap()));
        folder.write(SHARDS[0], safetensors::serialize(tensors, None).unwrap());
        folder.refuses(&["--prompt", "t1", "--dtype", "f32"], why);
    }
}
