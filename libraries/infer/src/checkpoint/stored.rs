//! One tensor in a `.safetensors` file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice_mut};
use catlass_runtime::{DType, bf16, f16};
use half::slice::HalfFloatSliceExt;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use crate::{Error, Result};

/// The elements to read at a time, so that the host never holds a second copy of a weight.
pub(super) const CHUNK_ELEMENTS: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Stored {
    /// The tensor's name as spelled in the file.
    pub name: String,
    pub file: Arc<Path>,
    /// The byte offset of the file's data section.
    pub start: u64,
    pub info: TensorInfo,
}

impl Stored {
    pub fn dtype(&self) -> Result<DType> {
        match self.info.dtype {
            Dtype::F32 => Ok(DType::F32),
            Dtype::F16 => Ok(DType::F16),
            Dtype::BF16 => Ok(DType::Bf16),
            other => Err(self
                .fault(&format!("is {other}, but only F32, F16 and BF16 weights are supported"))),
        }
    }

    /// Checks that the tensor has this shape and a supported type.
    pub fn check(&self, shape: &[usize]) -> Result<()> {
        let own = &self.info.shape;
        let misfit =
            || self.fault(&format!("is {own:?}, but the configuration calls for {shape:?}"));
        self.dtype().and_then(|_| (own == shape).then_some(()).ok_or_else(misfit))
    }

    pub fn fault(&self, problem: &str) -> Error {
        Error::in_file(&self.file)(format!("`{}` {problem}", self.name))
    }

    pub fn read(&self, elements: Range<usize>) -> Result<Vec<f32>> {
        Ok(match self.dtype()? {
            DType::F16 => self.read_as::<f16>(elements)?.to_f32_vec(),
            DType::Bf16 => self.read_as::<bf16>(elements)?.to_f32_vec(),
            _ => self.read_as(elements)?,
        })
    }

    fn read_as<T: Pod>(&self, elements: Range<usize>) -> Result<Vec<T>> {
        let skipped = self.info.data_offsets.0 + elements.start * size_of::<T>();
        let mut values = vec![T::zeroed(); elements.len()];
        let read = |mut file: File| -> io::Result<()> {
            file.seek(SeekFrom::Start(self.start + skipped as u64))?;
            file.read_exact(cast_slice_mut(&mut values))
        };
        File::open(&self.file).and_then(read).map_err(Error::in_file(&self.file))?;
        Ok(values)
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        if self.info.shape != other.info.shape {
            return Ok(false);
        }
        let count = self.info.shape.iter().product();
        for first in (0..count).step_by(CHUNK_ELEMENTS) {
            let chunk = first..count.min(first + CHUNK_ELEMENTS);
            if self.read(chunk.clone())? != other.read(chunk)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
