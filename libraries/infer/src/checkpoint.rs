//! A model's `.safetensors` files. Tensors go to the device a few rows at a time, so the host never
//! holds a second copy.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice_mut};
use catlass_gen::safetensors_header;
use catlass_runtime::{DType, Device, Element, Tensor, bf16, f16, text};
use half::slice::HalfFloatSliceExt;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use crate::hub::is_plain;
use crate::network::Weight;
use crate::source::Source;
use crate::{Error, Result};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

const CHUNK_ELEMENTS: usize = 1 << 20;

struct Stored {
    file: Arc<Path>,
    /// Where the file's data starts.
    start: u64,
    info: TensorInfo,
}

pub(crate) struct Checkpoint {
    /// The one file, or the index.
    path: PathBuf,
    tensors: HashMap<String, Stored>,
}

#[derive(serde::Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    /// Reads each file's header, and checks that its data is all there.
    pub fn open(source: &Source) -> Result<Self> {
        let path = source.first_of(&[WHOLE, INDEX])?.ok_or_else(|| source.lacks(WHOLE))?;
        let mut files = vec![path.clone()];
        if path.ends_with(INDEX) {
            let json = text::read_at_most(&path, safetensors_header::MAX_BYTES)
                .map_err(Error::in_file(&path))?;
            let index: Index = serde_json::from_str(&json).map_err(Error::in_file(&path))?;
            let find = |name: &String| match is_plain(name) {
                true => source.needed(name),
                false => Err(Error::in_file(&path)(format!("{name:?} is not a file beside it"))),
            };
            let names = BTreeSet::from_iter(index.weight_map.values());
            files = names.into_iter().map(find).collect::<Result<_>>()?;
        }
        let mut tensors = HashMap::new();
        for file in files.into_iter().map(Arc::<Path>::from) {
            let header = File::open(&file).and_then(|file| safetensors_header::read(&file));
            let (start, header) = header.map_err(Error::in_file(&file))?;
            for (name, info) in header.tensors() {
                tensors.insert(name, Stored { file: file.clone(), start, info: info.clone() });
            }
        }
        Ok(Self { path, tensors })
    }

    /// Whether it has a weight's tensors, in their shape and in a type that can be read.
    pub fn check(&self, weight: &Weight) -> Result<()> {
        weight.names().try_for_each(|name| self.find(&name, weight).map(drop))
    }

    /// Fills `tensor`, which is [`Weight::desc`], with its part of the weight.
    pub fn load(&self, weight: &Weight, npu: &mut Device, tensor: &Tensor) -> Result<()> {
        let ([rows, cols], width) = (&weight.part, weight.sides()[1]);
        let matrices = tensor.reshape([weight.experts.unwrap_or(1), rows.len(), cols.len()])?;
        for (index, name) in weight.names().enumerate() {
            let Stored { file: path, start, info } = self.find(&name, weight)?;
            let skipped = info.data_offsets.0 + rows.start * width * info.dtype.bitsize() / 8;
            let mut file = File::open(path).map_err(Error::in_file(path))?;
            file.seek(SeekFrom::Start(start + skipped as u64)).map_err(Error::in_file(path))?;
            let step = CHUNK_ELEMENTS.div_ceil(width);
            for first in (0..rows.len()).step_by(step) {
                let count = step.min(rows.len() - first);
                let read = read_floats(&mut file, info.dtype, count * width);
                let mut values = read.map_err(Error::in_file(path))?;
                if cols.len() < width {
                    values =
                        values.chunks(width).flat_map(|row| &row[cols.clone()]).copied().collect();
                }
                let chunk =
                    matrices.narrow(0, index..index + 1)?.narrow(1, first..first + count)?;
                match tensor.dtype() {
                    DType::F16 => npu.write(&chunk, &narrowed::<f16>(&values))?,
                    DType::Bf16 => npu.write(&chunk, &narrowed::<bf16>(&values))?,
                    _ => npu.write(&chunk, &values)?,
                }
            }
        }
        Ok(())
    }

    fn find(&self, name: &str, weight: &Weight) -> Result<&Stored> {
        let missing = || Error::in_file(&self.path)(format!("it has no tensor `{name}`"));
        let stored @ Stored { file, info, .. } = self.tensors.get(name).ok_or_else(missing)?;
        Err(Error::in_file(file)(match info.dtype {
            _ if info.shape != weight.shape => format!(
                "`{name}` is {:?}, and the configuration calls for {:?}",
                info.shape, weight.shape
            ),
            Dtype::F32 | Dtype::F16 | Dtype::BF16 => return Ok(stored),
            other => format!("`{name}` is {other}, and only F32, F16 and BF16 weights are read"),
        }))
    }
}

fn read_floats(file: &mut File, dtype: Dtype, count: usize) -> std::io::Result<Vec<f32>> {
    fn read<T: Pod>(file: &mut File, count: usize) -> std::io::Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        file.read_exact(cast_slice_mut(&mut values)).map(|()| values)
    }
    Ok(match dtype {
        Dtype::F16 => read::<f16>(file, count)?.to_f32_vec(),
        Dtype::BF16 => read::<bf16>(file, count)?.to_f32_vec(),
        _ => read(file, count)?,
    })
}

fn narrowed<T: Element>(values: &[f32]) -> Vec<T>
where
    [T]: HalfFloatSliceExt,
{
    let mut narrow = vec![T::zeroed(); values.len()];
    narrow.convert_from_f32_slice(values);
    narrow
}
