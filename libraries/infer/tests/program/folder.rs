//! A small random model on disk, and the program run on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const HIDDEN: usize = 48;
pub const INNER: usize = 96;
pub const VOCABULARY: usize = 50;
pub const SHARDS: [&str; 2] = ["model-1.safetensors", "model-2.safetensors"];

/// A Qwen2 model of two blocks, in two shards.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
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

    pub fn configure(&self, changes: Value) {
        let config = json!({
            "model_type": "qwen2", "torch_dtype": "float32", "hidden_size": HIDDEN,
            "intermediate_size": INNER, "num_attention_heads": 6, "num_key_value_heads": 3,
            "num_hidden_layers": 2, "vocab_size": VOCABULARY, "max_position_embeddings": 300,
        });
        self.write("config.json", with(config, changes).to_string());
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(file), contents).unwrap();
    }

    pub fn command(&self, model: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_catlass-infer"));
        command.current_dir(self.0.path()).arg("--model").arg(model).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(self.0.path(), arguments).output().unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        parsed(&self.run(&[arguments, &["--json"]].concat()))
    }

    /// The estimate of a model that has only this configuration.
    #[track_caller]
    pub fn estimate(&self, config: &Value, more: &str) -> Value {
        self.write("config.json", config.to_string());
        self.json(&Vec::from_iter(["--estimate"].into_iter().chain(more.split(' '))))
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], expected: &str) {
        let output = self.run(arguments);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(expected), "{said}");
    }
}

#[track_caller]
pub fn parsed(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn prompt(tokens: usize) -> String {
    (0..tokens).map(|at| format!("t{} ", at * 7 % VOCABULARY)).collect()
}

/// A configuration with some keys changed.
pub fn with(mut config: Value, changes: Value) -> Value {
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

pub fn llama_3_8b() -> Value {
    serde_json::from_str(include_str!("../../../../examples/llama-3-8b.json")).unwrap()
}

/// The sum of a key over the nodes of a phase whose names start so.
pub fn total(phase: &Value, start: &str, key: &str) -> f64 {
    let nodes = phase.as_array().unwrap().iter();
    nodes
        .filter(|it| it["node"].as_str().unwrap().starts_with(start))
        .map(|it| it[key].as_f64().unwrap())
        .sum()
}
