//! The header of a `.npy` file, as NumPy writes it for its own types and for those of ml_dtypes.

use std::io::BufRead;

use npyz::{Endianness, NpyHeader, TypeChar};
use safetensors::Dtype;

use crate::tools::error::{Context, Result, ensure, invalid};

pub(super) struct Header {
    pub element: Element,
    /// The shape in storage order, so the last axis is contiguous.
    pub stored_shape: Vec<usize>,
    /// For each axis of the array, its index among the axes as the file stores them.
    pub axes: Vec<usize>,
    pub big_endian: bool,
}

pub(super) enum Element {
    Named(Dtype),
    /// `V1`, which ml_dtypes writes for float8_e4m3fn, for int4, and for a dozen other types.
    UnnamedByte,
}

/// Leaves `file` at the first element.
pub(super) fn read_header(file: &mut impl BufRead) -> Result<Header> {
    let length = header_length(file.fill_buf()?)?;
    let mut bytes = vec![0; length];
    file.read_exact(&mut bytes).context("the file is cut short")?;

    // ml_dtypes' float8_e5m2 is `f1`, which the parser refuses as it is none of NumPy's types.
    let e5m2_at = bytes.windows(3).position(|window| window == b"f1'");
    e5m2_at.into_iter().for_each(|at| bytes[at] = b'V');
    let header = NpyHeader::from_reader(&bytes[..]).context("this is not a .npy file")?;

    let unusable = || invalid!("its elements are {}, not real numbers", header.dtype().descr());
    let npyz::DType::Plain(stored) = header.dtype() else { return Err(unusable()) };
    let element = match (stored.type_char(), stored.size_field()) {
        (TypeChar::RawData, 1) if e5m2_at.is_none() => Element::UnnamedByte,
        described => Element::Named(match described {
            (TypeChar::RawData, 1) => Dtype::F8_E5M2,
            // bfloat16 is ml_dtypes' only type of two bytes.
            (TypeChar::RawData, 2) => Dtype::BF16,
            (TypeChar::Float, 2) => Dtype::F16,
            (TypeChar::Float, 4) => Dtype::F32,
            (TypeChar::Float, 8) => Dtype::F64,
            (TypeChar::Int, 1) => Dtype::I8,
            (TypeChar::Int, 2) => Dtype::I16,
            (TypeChar::Int, 4) => Dtype::I32,
            (TypeChar::Int, 8) => Dtype::I64,
            (TypeChar::Uint | TypeChar::Bool, 1) => Dtype::U8,
            (TypeChar::Uint, 2) => Dtype::U16,
            (TypeChar::Uint, 4) => Dtype::U32,
            (TypeChar::Uint, 8) => Dtype::U64,
            _ => return Err(unusable()),
        }),
    };
    let mut stored_shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let mut axes: Vec<usize> = (0..stored_shape.len()).collect();
    if header.order() == npyz::Order::Fortran {
        stored_shape.reverse();
        axes.reverse();
    }
    Ok(Header { element, stored_shape, axes, big_endian: stored.endianness() == Endianness::Big })
}

/// The bytes before the first element. The parser allocates whatever length a header claims, and
/// takes twice as long for each level of brackets, so both are limited here.
fn header_length(start: &[u8]) -> Result<usize> {
    const MAX_BYTES: usize = 4096;
    const MAX_BRACKETS: usize = 6;
    let (length, rest) = match *start.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => return Err(invalid!("this is not a .npy file")),
    };
    let brackets = rest.iter().take(length).filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        length <= MAX_BYTES && brackets <= MAX_BRACKETS,
        "its header is damaged, or its elements are records and not real numbers"
    );
    Ok(start.len() - rest.len() + length)
}
