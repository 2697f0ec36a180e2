//! Tensors in `.npy` and `.safetensors` files, read as a stream of numbers.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use catlass_runtime::{DType, bf16, e8m0, f4e2m1, f8e4m3, f8e5m2, f16, text};
use safetensors::Dtype;

use super::npy;
use super::range::Range;
use catlass_models::safetensors_header;

use crate::tools::error::{Context, Result, bail, ensure};

/// An element's bytes, and how its little-endian form becomes a number.
#[derive(Clone, Copy)]
struct Encoding(usize, fn(&[u8]) -> f64);

macro_rules! encoding {
    ($type:ty, $to_f64:expr) => {
        Encoding(size_of::<$type>(), |bytes| {
            $to_f64(<$type>::from_le_bytes(bytemuck::pod_read_unaligned(bytes)))
        })
    };
    ($type:ty) => {
        encoding!($type, |number| number as f64)
    };
}

pub(crate) struct TensorFile {
    /// The file and tensor name, as the user wrote them.
    source: String,
    path: PathBuf,
    /// The file, positioned at the next element.
    file: BufReader<File>,
    /// The shape in storage order, so the last axis is contiguous.
    stored_shape: Vec<usize>,
    /// For each axis of the tensor, its index among the axes as the file stores them.
    axes: Vec<usize>,
    /// `None` for single bytes whose type the file does not name.
    encoding: Option<Encoding>,
    big_endian: bool,
}

impl TensorFile {
    /// Opens `x.npy` or `model.safetensors:name`, with `.T` after either to swap the last two axes.
    pub fn open(source: &str) -> Result<Self> {
        Self::open_as(source).with_context(|| source.to_owned())
    }

    fn open_as(source: &str) -> Result<Self> {
        let (rest, transposed) =
            source.strip_suffix(".T").map_or((source, false), |rest| (rest, true));
        let lower = rest.to_ascii_lowercase();
        let mut tensor = if let Some(at) = lower.rfind(".safetensors:") {
            let (path, name) = rest.split_at(at + ".safetensors".len());
            Self::safetensors(path.as_ref(), Some(&name[1..]))?
        } else if lower.ends_with(".safetensors") {
            Self::safetensors(rest.as_ref(), None)?
        } else if lower.ends_with(".npy") {
            Self::npy(rest.as_ref())?
        } else {
            bail!(
                "an input is x.npy or model.safetensors:NAME, with .T after it for the transpose"
            );
        };
        tensor.source = source.to_owned();
        if let ([.., rows, cols], true) = (&mut tensor.axes[..], transposed) {
            std::mem::swap(rows, cols);
        }

        let bytes = tensor
            .stored_shape
            .iter()
            .fold(tensor.encoding.map_or(1, |encoding| encoding.0), |bytes, &size| {
                bytes.saturating_mul(size)
            });
        let present =
            tensor.file.get_ref().metadata()?.len().saturating_sub(tensor.file.stream_position()?);
        ensure!(
            present >= bytes as u64,
            "the file is cut short: it has {present} of the tensor's {bytes} bytes"
        );
        Ok(tensor)
    }

    fn npy(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let npy::Header { element, stored_shape, axes, big_endian } = npy::read_header(&mut file)?;
        let encoding = match element {
            npy::Element::Named(dtype) => Some(encoding(dtype)?),
            npy::Element::UnnamedByte => None,
        };
        let (source, path) = (String::new(), path.to_owned());
        Ok(Self { source, path, file, stored_shape, axes, encoding, big_endian })
    }

    /// A file of one tensor needs no name.
    fn safetensors(path: &Path, name: Option<&str>) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let (start, header) = safetensors_header::read(file.get_ref())?;

        let mut names = header.offset_keys();
        names.sort();
        let some = || {
            format!(
                "{}{}",
                text::list(names.iter().take(5)),
                if names.len() > 5 { ", …" } else { "" }
            )
        };
        let name = match (name, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => bail!("it holds {} tensors, so add `:NAME`: {}", names.len(), some()),
        };
        let Some(info) = header.info(name) else {
            match text::closest(name, names.iter().map(String::as_str)) {
                Some(near) => bail!("it has no tensor `{name}`; did you mean `{near}`?"),
                None => bail!("it has no tensor `{name}`; it has {}", some()),
            }
        };
        file.seek(SeekFrom::Start(start.saturating_add(info.data_offsets.0 as u64)))?;
        let (stored_shape, encoding) = (info.shape.clone(), Some(encoding(info.dtype)?));
        Ok(Self {
            source: String::new(),
            path: path.to_owned(),
            file,
            axes: (0..stored_shape.len()).collect(),
            stored_shape,
            encoding,
            big_endian: false,
        })
    }

    pub fn names_its_type(&self) -> bool {
        self.encoding.is_some()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The shape of the tensor that is meant.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|&axis| self.stored_shape[axis]).collect()
    }

    /// For each axis of the tensor, its place in the order in which [`Self::read`] visits the axes.
    pub(super) fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// The next elements, on their way to becoming `target`.
    pub(super) fn read(&mut self, values: &mut [f64], target: DType) -> Result<()> {
        let encoding = self.encoding.map_or_else(|| encoding_of_unnamed_byte(target), Ok);
        let Encoding(size, decode) = encoding.with_context(|| self.source.clone())?;
        let mut bytes = vec![0; values.len() * size];
        self.file.read_exact(&mut bytes).with_context(|| self.source.clone())?;
        for (value, element) in values.iter_mut().zip(bytes.chunks_exact_mut(size)) {
            if self.big_endian {
                element.reverse();
            }
            *value = decode(element);
        }
        // Rounding real weights to integers, with no scale, would leave nothing of them.
        let range = Range::of(target);
        let misfit = |value: &&f64| {
            target.is_integer() && !(range.contains(**value) && value.fract() == 0.0)
        };
        if let Some(value) = values.iter().find(misfit) {
            bail!(
                "{self} holds {value}, and {target} takes whole numbers from {} to {}",
                range.lowest,
                range.highest
            );
        }
        // The nearest power of two could be off by a third, and a stored exponent is not the scale that it stands for.
        let is_inexact = |value: &&f64| {
            target == DType::E8m0
                && !value.is_nan()
                && f64::from(e8m0::from_f32(**value as f32)) != **value
        };
        if let Some(value) = values.iter().find(is_inexact) {
            bail!(
                "{self} holds {value}, and e8m0 takes powers of two from 2^-127 to 2^127; for stored exponents e, give 2.0 ** (e - 127)"
            );
        }
        Ok(())
    }
}

/// What the bytes of an ml_dtypes array are, if only one of its types is what `target` is called there.
fn encoding_of_unnamed_byte(target: DType) -> Result<Encoding> {
    match target {
        DType::F8e4m3 => encoding(Dtype::F8_E4M3),
        DType::E8m0 => encoding(Dtype::F8_E8M0),
        DType::F4e2m1 => Ok(Encoding(1, |bytes| f4e2m1::from_bits(bytes[0]).into())),
        // A byte with more than four bits is no int4. It stays out of range, and is refused as such.
        DType::I4 => Ok(Encoding(1, |bytes| match bytes[0] {
            negative @ 8..16 => f64::from(negative) - 16.0,
            other => other.into(),
        })),
        _ => bail!(
            "its header does not say which of ml_dtypes' one-byte types it has, so it can only be an \
             input of f8e4m3, f4e2m1, e8m0 or i4, and this one is {target}; save it after `.astype(np.float32)`"
        ),
    }
}

fn encoding(dtype: Dtype) -> Result<Encoding> {
    Ok(match dtype {
        Dtype::F16 => encoding!(f16, f16::to_f64),
        Dtype::BF16 => encoding!(bf16, bf16::to_f64),
        Dtype::F8_E4M3 => Encoding(1, |bytes| f8e4m3::from_bits(bytes[0]).into()),
        Dtype::F8_E5M2 => Encoding(1, |bytes| f8e5m2::from_bits(bytes[0]).into()),
        Dtype::F8_E8M0 => Encoding(1, |bytes| e8m0::from_bits(bytes[0]).into()),
        Dtype::F32 => encoding!(f32),
        Dtype::F64 => encoding!(f64),
        Dtype::I8 => encoding!(i8),
        Dtype::I16 => encoding!(i16),
        Dtype::I32 => encoding!(i32),
        Dtype::I64 => encoding!(i64),
        Dtype::U8 | Dtype::BOOL => encoding!(u8),
        Dtype::U16 => encoding!(u16),
        Dtype::U32 => encoding!(u32),
        Dtype::U64 => encoding!(u64),
        other => bail!("its elements are {other}, which is not supported"),
    })
}

impl fmt::Display for TensorFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source)
    }
}
