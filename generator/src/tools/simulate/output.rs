//! Writes a result to a `.npy` or `.safetensors` file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use catlass_runtime::{DType, Device, Element, Tensor, f16, for_element};
use npyz::WriterBuilder;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tempfile::NamedTempFile;

use super::chunks::{fetch, for_each_chunk};
use crate::tools::error::{Context, Result, ensure};

/// A file that is ready to be written. Until it is, whatever was at its path stays.
pub(crate) struct Output {
    path: PathBuf,
    is_npy: bool,
    draft: NamedTempFile,
}

impl Output {
    /// Finds a bad path before the simulation, not after it.
    pub fn prepare(path: &Path) -> Result<Self> {
        let has = |wanted| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
        };
        ensure!(
            has("npy") || has("safetensors"),
            "--output {} must end in .npy or .safetensors",
            path.display()
        );
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        ensure!(
            folder.is_dir(),
            "--output {}: there is no folder {}",
            path.display(),
            folder.display()
        );
        let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        Ok(Self {
            path: path.to_owned(),
            is_npy: has("npy"),
            draft: draft.with_context(|| path.display().to_string())?,
        })
    }

    pub fn write(self, npu: &mut Device, name: &str, tensor: &Tensor) -> Result<()> {
        let written = (|| -> Result<()> {
            let mut file = BufWriter::new(self.draft.as_file());
            match (self.is_npy, tensor.dtype()) {
                (true, DType::F16) => {
                    npy(&mut file, tensor, |chunk| Ok(npu.download::<f16>(chunk)?))?
                }
                (true, DType::I32) => {
                    npy(&mut file, tensor, |chunk| Ok(npu.download::<i32>(chunk)?))?
                }
                (true, DType::I8) => {
                    npy(&mut file, tensor, |chunk| Ok(npu.download::<i8>(chunk)?))?
                }
                (true, _) => npy(&mut file, tensor, |chunk| {
                    Ok(fetch(npu, chunk)?.into_iter().map(|value| value as f32).collect())
                })?,
                (false, dtype) => for_element!(dtype, safetensors(&mut file, npu, name, tensor))?,
            }
            Ok(file.flush()?)
        })();
        written
            .and_then(|()| Ok(self.draft.persist(&self.path).map_err(std::io::Error::from)?))
            .with_context(|| self.path.display().to_string())?;
        Ok(())
    }
}

fn npy<T: npyz::AutoSerialize>(
    file: &mut impl Write,
    tensor: &Tensor,
    mut values: impl FnMut(&Tensor) -> Result<Vec<T>>,
) -> Result<()> {
    let shape: Vec<u64> = tensor.shape().iter().map(|&size| size as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    for_each_chunk(tensor, &mut |chunk| Ok(writer.extend(values(chunk)?)?))?;
    Ok(writer.finish()?)
}

/// Writes a safetensors file with one tensor.
fn safetensors<T: Element>(
    file: &mut impl Write,
    npu: &mut Device,
    name: &str,
    tensor: &Tensor,
) -> Result<()> {
    let dtype = match T::DTYPE {
        DType::F32 | DType::Hf32 => Dtype::F32,
        DType::F16 => Dtype::F16,
        DType::Bf16 => Dtype::BF16,
        DType::F8e4m3 => Dtype::F8_E4M3,
        DType::F8e5m2 => Dtype::F8_E5M2,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::I8 | DType::I4 => Dtype::I8,
        dtype @ (DType::F4e2m1 | DType::E8m0) => unreachable!("no kernel writes {dtype}"),
    };
    let data_offsets = (0, tensor.desc().elements() * size_of::<T>());
    let info = TensorInfo { dtype, shape: tensor.shape().to_vec(), data_offsets };
    let mut header = serde_json::to_vec(&Metadata::new(None, vec![(name.to_owned(), info)])?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    for_each_chunk(tensor, &mut |chunk| {
        Ok(file.write_all(bytemuck::cast_slice(&npu.download::<T>(chunk)?))?)
    })
}
