//! The program, on small random models. `tests/python` holds its logits against NumPy.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

const HIDDEN: usize = 48;
const INNER: usize = 96;
const VOCABULARY: usize = 50;
const SHARDS: [&str; 2] = ["model-1.safetensors", "model-2.safetensors"];

/// A Qwen2 model of two blocks, in two shards.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("模型 ").tempdir().unwrap());
        folder.configure(json!({}));
        let vocab = Value::from_iter((0..VOCABULARY).map(|id| (format!("t{id}"), id)));
        let model = json!({"type": "WordLevel", "vocab": vocab, "unk_token": "t0"});
        let tokenizer = json!({"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model});
        folder.write("tokenizer.json", tokenizer.to_string());

        let mut shapes = vec![
            ("model.embed_tokens.weight".to_owned(), vec![VOCABULARY, HIDDEN]),
            ("model.norm.weight".to_owned(), vec![HIDDEN]),
            ("lm_head.weight".to_owned(), vec![VOCABULARY, HIDDEN]),
        ];
        for block in 0..2 {
            let mut add = |name: &str, shape: &[usize]| {
                shapes.push((format!("model.layers.{block}.{name}"), shape.to_vec()));
            };
            for (name, rows) in [("q", HIDDEN), ("k", HIDDEN / 2), ("v", HIDDEN / 2)] {
                add(&format!("self_attn.{name}_proj.weight"), &[rows, HIDDEN]);
                add(&format!("self_attn.{name}_proj.bias"), &[rows]);
            }
            add("self_attn.o_proj.weight", &[HIDDEN, HIDDEN]);
            add("mlp.gate_proj.weight", &[INNER, HIDDEN]);
            add("mlp.up_proj.weight", &[INNER, HIDDEN]);
            add("mlp.down_proj.weight", &[HIDDEN, INNER]);
            add("input_layernorm.weight", &[HIDDEN]);
            add("post_attention_layernorm.weight", &[HIDDEN]);
        }
        let (mut random, mut files) = (fastrand::Rng::with_seed(1), Vec::new());
        for (file, shapes) in SHARDS.into_iter().zip(shapes.chunks(shapes.len().div_ceil(2))) {
            let mut draw = |count| Vec::from_iter((0..count).map(|_| random.f32() - 0.5));
            let values =
                Vec::from_iter(shapes.iter().map(|it| draw(it.1.iter().product::<usize>())));
            let views = shapes.iter().zip(&values).map(|((name, shape), values)| {
                (
                    name,
                    TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
                        .unwrap(),
                )
            });
            folder.write(file, safetensors::serialize(views, None).unwrap());
            files.extend(shapes.iter().map(|(name, _)| (name.clone(), file)));
        }
        let index = json!({"weight_map": Value::from_iter(files)});
        folder.write("model.safetensors.index.json", index.to_string());
        folder
    }

    fn configure(&self, changes: Value) {
        let mut config = json!({
            "model_type": "qwen2", "torch_dtype": "float32", "hidden_size": HIDDEN,
            "intermediate_size": INNER, "num_attention_heads": 6, "num_key_value_heads": 3,
            "num_hidden_layers": 2, "vocab_size": VOCABULARY, "max_position_embeddings": 300,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.write("config.json", config.to_string());
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(file), contents).unwrap();
    }

    fn command(&self, model: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_catlass-infer"));
        command.current_dir(self.0.path()).arg("--model").arg(model).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.command(self.0.path(), arguments).output().unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        parsed(&self.run(&[arguments, &["--json"]].concat()))
    }

    #[track_caller]
    fn refuses(&self, arguments: &[&str], expected: &str) {
        let output = self.run(arguments);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(expected), "{said}");
    }
}

#[track_caller]
fn parsed(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn prompt(tokens: usize) -> String {
    (0..tokens).map(|at| format!("t{} ", at * 7 % VOCABULARY)).collect()
}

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
    assert!(after["prefill_us"].as_f64() < before["prefill_us"].as_f64());
    assert_close(&after["steps"][1], &before["steps"][1], 1e-4);

    let unused = folder.run(&["--prompt", "t1", "--recipes", "mine.yaml", "--dtype", "f16"]);
    assert!(String::from_utf8(unused.stderr).unwrap().contains("no layer went to a kernel"));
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
            "v_head_dim": 32, "n_shared_experts": 1,
        }));
        let found =
            folder.json(&[&["--estimate", "--prompt-tokens", "1", "--tokens", "1"], more].concat());
        let mut nodes = found["prefill"].as_array().unwrap().iter();
        nodes.find(|node| node["node"] == "experts").unwrap()["time_us"].as_f64().unwrap()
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
        "among 2 devices; these numbers do: 1, 3, 6",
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
        (json!({"model_type": "gpt2"}), "`model_type` \"gpt2\" are not known, only those of llama"),
        (json!({"hidden_act": "gelu"}), "`hidden_act` is \"gelu\""),
        (json!({"num_key_value_heads": 4}), "6 heads do not divide among 4"),
        (json!({"rope_scaling": {"rope_type": "longrope"}}), "`rope_type` is \"longrope\""),
        (json!({"rope_scaling": "yarn"}), "`rope_scaling` is \"yarn\", not an object"),
        (json!({"rope_scaling": {"factor": 8}}), "lacks `rope_type`"),
        (json!({"rope_scaling": {"type": "linear"}}), "lacks `factor`"),
        (json!({"tie_word_embeddings": "maybe"}), "not true or false"),
        (json!({"head_dim": 7}), "7 elements, which cannot turn in pairs"),
        (json!({"quantization_config": {}}), "only floats are run"),
        (json!({"max_position_embeddings": 2}), "3 tokens, which is past the model's context of 2"),
        (json!({"max_position_embeddings": 9}), "(`max_position_embeddings`); 7 fit"),
        (
            json!({"use_sliding_window": true, "sliding_window": 8}),
            "context of 8 (`sliding_window`)",
        ),
        (json!({"intermediate_size": 1 << 24, "hidden_size": 6000}), "too large for the chip"),
        (json!({"intermediate_size": 64}), "is [96, 48], and the configuration calls for [64, 48]"),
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

/// Serves a folder as the model `owner/model`, and gives its address.
fn mock_hub(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).remove(0);
            let path = request.split(' ').nth(1).unwrap().strip_prefix("/owner/model/resolve/");
            let body = path.and_then(|it| fs::read(folder.join(it.split_once('/')?.1)).ok());
            let (status, body) = body.map_or((404, Vec::new()), |body| (200, body));
            let headers = "x-repo-commit: 0abc\r\nconnection: close\r\ncontent-length";
            write!(stream, "HTTP/1.1 {status} \r\n{headers}: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(if request.starts_with("GET") { &body } else { &[] }).unwrap();
        }
    });
    address
}

#[test]
fn a_hub_name_is_downloaded_once() {
    let folder = Folder::new();
    let (hub, arguments) = (mock_hub(folder.path("")), ["--prompt", "t1 t2", "--tokens", "2"]);
    let run = |name: &str, offline| {
        let mut command = folder.command(name.as_ref(), &[&arguments[..], &["--json"]].concat());
        command.env_clear().env("HF_HOME", folder.path("home")).env("HF_ENDPOINT", &hub);
        command.env("HF_HUB_OFFLINE", offline).output().unwrap()
    };
    let complaint = |output: Output| String::from_utf8(output.stderr).unwrap();
    assert!(complaint(run("owner/model", "1")).contains("not cached, and HF_HUB_OFFLINE is set"));
    assert!(
        complaint(run("owner/other", "0")).contains("no folder `owner/other`, and the hub has no")
    );
    assert!(complaint(run("nowhere", "0")).contains("no such folder"));
    let expected = folder.json(&arguments);
    for offline in ["False", "1"] {
        assert_eq!(parsed(&run("owner/model", offline))["steps"], expected["steps"]);
    }
    assert!(folder.path("home/hub/models--owner--model/snapshots/0abc").join(SHARDS[1]).exists());
}
