//! Writes a result to a `.npy` or `.safetensors` file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use catlass_runtime::{DType, Device, Element, Tensor, bf16, f16};
use npyz::WriterBuilder;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tempfile::NamedTempFile;

use super::chunks::{chunks, fetch};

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

    pub fn write(self, npu: &mut Device, matrix: &Tensor) -> Result<()> {
        let written = (|| {
            let mut file = BufWriter::new(self.draft.as_file());
            match (self.is_npy, matrix.dtype()) {
                (true, DType::F16) => {
                    npy(&mut file, matrix, |chunk| Ok(npu.download::<f16>(chunk)?))?
                }
                (true, _) => npy(&mut file, matrix, |chunk| fetch(npu, chunk))?,
                (false, DType::F16) => safetensors::<f16>(&mut file, npu, matrix, Dtype::F16)?,
                (false, DType::Bf16) => safetensors::<bf16>(&mut file, npu, matrix, Dtype::BF16)?,
                (false, DType::F32) => safetensors::<f32>(&mut file, npu, matrix, Dtype::F32)?,
                (false, other) => bail!("cannot write {other}"),
            }
            Ok(file.flush()?)
        })();
        written
            .and_then(|()| Ok(self.draft.persist(&self.path)?))
            .with_context(|| self.path.display().to_string())?;
        Ok(())
    }
}

fn npy<T: npyz::AutoSerialize>(
    file: &mut impl Write,
    matrix: &Tensor,
    mut values: impl FnMut(&Tensor) -> Result<Vec<T>>,
) -> Result<()> {
    let shape: Vec<u64> = matrix.shape().iter().map(|&size| size as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    for chunk in chunks(matrix) {
        writer.extend(values(&chunk?)?)?;
    }
    Ok(writer.finish()?)
}

/// One tensor, named `c`.
fn safetensors<T: Element>(
    file: &mut impl Write,
    npu: &mut Device,
    matrix: &Tensor,
    dtype: Dtype,
) -> Result<()> {
    let data_offsets = (0, matrix.desc().elements() * size_of::<T>());
    let info = TensorInfo { dtype, shape: matrix.shape().to_vec(), data_offsets };
    let mut header = serde_json::to_vec(&Metadata::new(None, vec![("c".to_owned(), info)])?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    for chunk in chunks(matrix) {
        file.write_all(bytemuck::cast_slice(&npu.download::<T>(&chunk?)?))?;
    }
    Ok(())
}
