//! Several sequences at once, and experts on several devices.

use serde_json::{Value, json};

use crate::assert_close;
use crate::folder::{Folder, llama_3_8b, prompt, total, with};

#[test]
fn the_last_sequence_of_a_batch_has_the_logits_of_one_alone() {
    let (folder, prompt) = (Folder::new(), prompt(127));
    folder.configure(
        json!({"use_sliding_window": true, "sliding_window": 100, "max_window_layers": 1}),
    );
    let run =
        |more: &[&str]| folder.json(&[&["--prompt", &prompt, "--tokens", "3"], more].concat());
    let alone = run(&[]);
    // The second takes two passes for its prompts.
    for batched in [run(&["--batch", "3", "--devices", "3"]), run(&["--batch", "33"])] {
        (0..3).for_each(|step| assert_close(&batched["steps"][step], &alone["steps"][step], 1e-4));
    }
}

#[test]
fn a_batch_shares_the_weights_and_multiplies_the_cache() {
    let folder = Folder::new();
    let estimate = |batch: u64| {
        folder.estimate(&llama_3_8b(), &format!("--prompt-tokens 100 --tokens 2 --batch {batch}"))
    };
    let (one, many) = (estimate(1), estimate(32));
    let rate = |it: &Value| it["tokens_per_second"].as_f64().unwrap();
    assert!(
        (15.0..32.0).contains(&(rate(&many) / rate(&one))),
        "{} and {}",
        rate(&many),
        rate(&one)
    );
    // One page of keys and values, for 8 heads of 128 in 32 blocks.
    let each = 128 * 2 * 8 * 128 * 2 * 32;
    assert_eq!(many["memory"]["kv_cache"], 32 * each);
    let room = 0.95 * f64::from(64 << 20) * 1024.0 - one["memory"]["weights"].as_f64().unwrap();
    let most = (room / f64::from(each)) as u64;
    assert_eq!([&one, &many].map(|it| it["memory"]["max_sequences"].as_u64().unwrap()), [most; 2]);
    let too_many = ["--estimate", "--prompt-tokens", "100", "--tokens", "2", "--batch", "4000"];
    folder.refuses(&too_many, &format!("take a batch of up to {most}"));
    folder.refuses(&["--estimate", "--prompt-tokens", "1", "--batch", "4097"], "from 1 to 4096");
}

#[test]
fn with_expert_parallelism_the_busiest_device_sets_the_time() {
    let folder = Folder::new();
    let mixture = json!({"model_type": "qwen3_moe", "num_hidden_layers": 1, "num_experts": 8, "num_experts_per_tok": 1, "moe_intermediate_size": 1024});
    let config = with(llama_3_8b(), mixture);
    let estimate =
        |more: &str| folder.estimate(&config, &format!("--prompt-tokens 4096 --tokens 1{more}"));
    let [alone, sliced, whole] =
        ["", " --devices 8", " --devices 8 --expert-parallel"].map(estimate);
    assert_eq!(whole["memory"]["weights"], sliced["memory"]["weights"]);
    let share = total(&whole["prefill"], "experts.gate_proj", "time_us")
        / total(&alone["prefill"], "experts.gate_proj", "time_us");
    assert!((1.3 / 8.0..0.5).contains(&share), "{share}");

    let parallel =
        |devices| ["--estimate", "--prompt-tokens", "1", "--expert-parallel", "--devices", devices];
    folder.refuses(&parallel("16"), "8 experts do not divide among 16 devices");
    folder.configure(json!({}));
    folder.refuses(&parallel("3"), "no experts");
}

#[test]
fn devices_have_their_chips_own_links_and_an_estimate_says_what_it_is() {
    let (folder, config) = (Folder::new(), with(llama_3_8b(), json!({"num_hidden_layers": 1})));
    let communication = |more: &str| {
        let found = folder
            .estimate(&config, &format!("--prompt-tokens 1024 --tokens 1 --no-fusion {more}"));
        found["communication_us"].as_f64().unwrap()
    };
    assert!(
        communication("--devices 2 --soc Ascend910_9391") < 0.25 * communication("--devices 2")
    );
    assert!(communication("--devices 16") < 1.7 * communication("--devices 8"));
    let said =
        String::from_utf8(folder.run(&["--estimate", "--prompt-tokens", "1"]).stdout).unwrap();
    assert!(said.contains("the device's time alone"), "{said}");
}
