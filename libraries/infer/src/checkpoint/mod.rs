//! A model's `.safetensors` files, and where in them each weight is.

mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catlass_models::{is_plain_name, safetensors_header};
use catlass_runtime::{DType, Device, Element, Tensor, bf16, f16, text};
use half::slice::HalfFloatSliceExt;

use self::stored::{CHUNK_ELEMENTS, Stored};
use crate::network::{EMBEDDING, HEAD, Weight};
use crate::{Error, Model, Result};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// Tensors that quantisers store beside a layer's `weight`, or instead of it. If one is present,
/// even a float `weight` does not hold the real values.
const QUANTISED_PARTS: [&str; 8] = [
    "qweight",
    "scales",
    "weight_packed",
    "weight_scale",
    "weight_scale_inv",
    "deq_scale",
    "SCB",
    "weight.absmax",
];

pub(crate) struct Checkpoint {
    /// The single weights file, or the index of the shards.
    path: PathBuf,
    /// The stored tensors, keyed by [`canonical`] name.
    tensors: HashMap<String, Stored>,
    /// Whether the LM head shares the embedding's weights.
    pub ties_embeddings: bool,
}

#[derive(Default, serde::Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    /// Reads each file's header, and checks that its data is all there.
    pub fn open(model: &Model) -> Result<Self> {
        if let Some(path) = model.source.optional("adapter_config.json")? {
            return Err(Error::in_file(&path)(
                "adapters are not supported; merge the adapter into the weights",
            ));
        }
        let beside = |name: &str, naming: &Path| match is_plain_name(name) {
            true => Ok(model.source.needed(name)?),
            false => Err(Error::in_file(naming)(format!("{name:?} is not a file beside it"))),
        };
        let path = match model.config.word("transformers_weights") {
            Some(name) => beside(name, &model.config_path)?,
            None => model.source.first_of(&[WHOLE, INDEX])?,
        };
        let (mut files, mut index) = (vec![path.clone()], Index::default());
        if path.extension().is_some_and(|it| it == "json") {
            let json = text::read_at_most(&path, safetensors_header::MAX_BYTES)
                .map_err(Error::in_file(&path))?;
            index = serde_json::from_str(&json).map_err(Error::in_file(&path))?;
            let names = BTreeSet::from_iter(index.weight_map.values());
            files = names.into_iter().map(|name| beside(name, &path)).collect::<Result<_>>()?;
        }
        let mut tensors = HashMap::new();
        for file in files.into_iter().map(Arc::<Path>::from) {
            let header = File::open(&file).and_then(|file| safetensors_header::read(&file));
            let (start, header) = header.map_err(Error::in_file(&file))?;
            for (name, info) in BTreeMap::from_iter(header.tensors()) {
                let key = canonical(&name);
                // A shard may hold a stale copy of a tensor that the index assigns to another
                // shard.
                let is_named = index.weight_map.get(&name).is_some_and(|it| file.ends_with(it));
                if is_named || !tensors.contains_key(&key) {
                    tensors.insert(
                        key,
                        Stored { name, file: file.clone(), start, info: info.clone() },
                    );
                }
            }
        }
        let ties_embeddings = model.architecture.ties_embeddings && tie(&mut tensors)?;
        Ok(Self { path, tensors, ties_embeddings })
    }

    /// The type of the stored embedding, if it is a supported type.
    pub fn dtype(&self) -> Option<DType> {
        self.tensors.get(&canonical(EMBEDDING))?.dtype().ok()
    }

    /// Checks that a weight's tensors exist, with the right shape and a supported type.
    pub fn check(&self, weight: &Weight) -> Result<()> {
        (0..weight.members()).try_for_each(|member| self.find(weight, member).map(drop))
    }

    /// Loads this device's part of `weight` into `tensor`, a few rows at a time. `tensor` must
    /// match [`Weight::desc`].
    pub fn load(&self, weight: &Weight, npu: &mut Device, tensor: &Tensor) -> Result<()> {
        let ([rows, cols], width) = (&weight.part, weight.sides()[1]);
        let (members, step) = (weight.members(), CHUNK_ELEMENTS.div_ceil(width));
        let matrices = tensor.reshape([members, rows.len(), cols.len()])?;
        for member in 0..members {
            let (stored, rows_before) = self.find(weight, member)?;
            for first in (0..rows.len()).step_by(step) {
                let (from, count) =
                    (rows_before + rows.start + first, step.min(rows.len() - first));
                let mut values = stored.read(from * width..(from + count) * width)?;
                if cols.len() < width {
                    values =
                        values.chunks(width).flat_map(|row| &row[cols.clone()]).copied().collect();
                }
                let chunk =
                    matrices.narrow(0, member..member + 1)?.narrow(1, first..first + count)?;
                match tensor.dtype() {
                    DType::F16 => npu.write(&chunk, &narrowed::<f16>(&values))?,
                    DType::Bf16 => npu.write(&chunk, &narrowed::<bf16>(&values))?,
                    _ => npu.write(&chunk, &values)?,
                }
            }
        }
        Ok(())
    }

    /// Finds the stored tensor that holds a weight, or one member of a stack. Also returns the
    /// row at which the matrix starts.
    fn find(&self, weight: &Weight, member: usize) -> Result<(&Stored, usize)> {
        let (name, expert) = weight.member(member);
        let key = canonical(&name);
        self.check_is_plain(key.strip_suffix("weight").unwrap_or(&key))?;
        if let Some(stored) = self.tensors.get(&key) {
            return stored.check(&weight.shape).map(|()| (stored, 0));
        }
        let missing = || Error::in_file(&self.path)(format!("it has no tensor `{name}`"));
        let (mixture, matrix) =
            key.split_once(&format!(".experts.{expert}.")).ok_or_else(missing)?;
        // In a stacked tensor, each expert's `gate` rows are followed by its `up` rows.
        let (stack, matrices, place) = match matrix {
            "gate_proj.weight" => ("gate_up_proj", 2, 0),
            "up_proj.weight" => ("gate_up_proj", 2, 1),
            _ => ("down_proj", 1, 0),
        };
        let stack = format!("{mixture}.experts.{stack}");
        let (stored, [rows, cols]) =
            (self.tensors.get(&stack).ok_or_else(missing)?, weight.sides());
        for scale in ["_scale", "_scale_inv"] {
            self.refuse_part(&format!("{stack}{scale}"))?;
        }
        stored.check(&[weight.experts.unwrap_or(1), matrices * rows, cols])?;
        Ok((stored, (expert * matrices + place) * rows))
    }

    /// Rejects a quantised layer. `layer` is a name prefix, including the final dot.
    fn check_is_plain(&self, layer: &str) -> Result<()> {
        QUANTISED_PARTS.iter().try_for_each(|part| self.refuse_part(&format!("{layer}{part}")))
    }

    fn refuse_part(&self, key: &str) -> Result<()> {
        let problem = "is part of a quantised weight, but only plain float weights are supported";
        self.tensors.get(key).map_or(Ok(()), |part| Err(part.fault(problem)))
    }
}

/// Normalises tensor names that `transformers` treats as equal: drops the `model.` prefix and
/// replaces Mixtral's names with the usual ones.
fn canonical(name: &str) -> String {
    let words = name.strip_prefix("model.").unwrap_or(name).split('.').map(|word| match word {
        "block_sparse_moe" => "mlp",
        "w1" => "gate_proj",
        "w3" => "up_proj",
        "w2" => "down_proj",
        other => other,
    });
    Vec::from_iter(words).join(".")
}

/// Ties the embedding and the LM head, so that whichever is stored serves as both. Returns `false`,
/// and leaves them untied, if both are stored and differ.
fn tie(tensors: &mut HashMap<String, Stored>) -> Result<bool> {
    let Some(head) = tensors.get(HEAD).cloned() else { return Ok(true) };
    if let Some(embedding) = tensors.get(&canonical(EMBEDDING)) {
        return embedding.equals(&head);
    }
    tensors.insert(canonical(EMBEDDING), head);
    Ok(true)
}

fn narrowed<T: Element>(values: &[f32]) -> Vec<T>
where
    [T]: HalfFloatSliceExt,
{
    let mut narrow = vec![T::zeroed(); values.len()];
    narrow.convert_from_f32_slice(values);
    narrow
}
