//! Reads the header of a `.safetensors` file. The `safetensors` crate can only do so with the whole
//! file in memory.

use std::fs::File;
use std::io::{BufReader, Error, Read, Result};

use safetensors::tensor::Metadata;

/// The largest header that the format allows, in bytes.
pub const MAX_BYTES: u64 = 100_000_000;

/// Returns the byte offset of the data section, and the parsed header. Fails if the file is shorter
/// than its header says.
pub fn read(mut file: &File) -> Result<(u64, Metadata)> {
    let (size, mut length) = (file.metadata()?.len(), [0; 8]);
    let length = file.read_exact(&mut length).map_or(0, |()| u64::from_le_bytes(length));
    if length > MAX_BYTES {
        return Err(Error::other(
            "this is not a .safetensors file; is it a Git LFS pointer, or of another format?",
        ));
    }
    let start = 8 + length;
    let cut_short =
        |needed| Error::other(format!("the file is cut short: it has {size} of {needed} bytes"));
    if size < start {
        return Err(cut_short(format!("over {start}")));
    }
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))
        .map_err(|cause| Error::other(format!("its header is broken: {cause}")))?;
    let needed = start.saturating_add(header.data_len() as u64);
    if size < needed { Err(cut_short(needed.to_string())) } else { Ok((start, header)) }
}
