//! Reading what users type, and wording what they read. Shared with the generator; not public API.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The size of the largest recipe or SoC file.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads a small text file: UTF-8, or UTF-16 with a byte order mark.
pub fn read(path: &Path) -> io::Result<String> {
    read_at_most(path, MAX_FILE_BYTES)
}

/// Reads a text file of up to `limit` bytes.
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("the file is larger than {}", size(limit))));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Whether what may be a name or a path is a path.
pub fn is_path(name: &str) -> bool {
    name.contains(['/', '\\', '.'])
}

/// Drops what does not change a name's meaning, so that `RowMajor` equals `row_major`.
pub fn fold(name: &str) -> String {
    let letters = name.chars().filter(|c| !matches!(c, '_' | '-' | ' '));
    letters.flat_map(char::to_lowercase).collect()
}

/// Words of the field that lie a letter or two from one of our names, and mean something else.
/// They are written as [`fold`] gives them.
const OTHER_TERMS: &[&str] = &[
    "celu",
    "elu",
    "geglu",
    "glu",
    "mish",
    "prelu",
    "reglu",
    "rrelu",
    "selu",
    "swiglu",
    "swish",
    "sin",
    "sinh",
    "tan",
    "atanh",
    "erf",
    "mean",
    "mix",
    "cbrt",
    "logit",
    "nd",
    "nn",
    "zz",
    "ncdhw",
    "ndhwc",
    "nhcw",
    "ncwh",
    "nwhc",
    "nchwc0",
    "ndc1hwc0",
    "gemv",
    "i16",
    "u16",
    "int16",
    "uint16",
    "ascend910b",
    "ascend910c",
    "ascend910d",
    "u4",
    "u8",
    "u32",
    "uint4",
    "uint8",
    "uint32",
    "ui8",
    "hif8",
    "tf32",
    "fp4",
    "nf4",
    "f4",
];

/// The known name that `typed` is most likely a misspelling or the start of.
///
/// A name that means something else is not a misspelling: one with other digits (`f64`, `conv3d`),
/// one that says more (`gelu_new`, `hard_sigmoid`), or another term of the field (`swiglu`).
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = fold(typed).chars().take(64).collect();
    let digits = |name: &str| {
        let mut digits: Vec<char> = name.chars().filter(char::is_ascii_digit).collect();
        digits.sort_unstable();
        digits
    };
    let letters = typed.chars().count();
    let allowed = (letters / 3).clamp(usize::from(letters > 1), 2);
    let is_other_term = OTHER_TERMS.contains(&typed.as_str());
    known
        .into_iter()
        .filter_map(|name| {
            let folded = fold(name);
            let distance = strsim::damerau_levenshtein(&typed, &folded);
            let abbreviates = typed.len() >= 3 && folded.starts_with(&typed);
            let is_misspelt = distance <= allowed && digits(&typed) == digits(&folded);
            let is_near = distance == 0 || (!is_other_term && (is_misspelt || abbreviates));
            is_near.then_some((distance, name))
        })
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

/// Joins items with commas.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// A number with a noun whose plural takes an s.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A byte count in the largest unit that states it exactly, or to one decimal when it is large.
pub fn size(bytes: u64) -> String {
    for (unit, name) in [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")] {
        if bytes >= unit && bytes.is_multiple_of(unit / 4) {
            return format!("{} {name}", bytes as f64 / unit as f64);
        }
        if bytes >= unit.max(16 << 20) {
            return format!("{:.1} {name}", bytes as f64 / unit as f64);
        }
    }
    format!("{bytes} B")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_exact_until_they_are_large() {
        assert_eq!(size(65536), "64 KiB");
        assert_eq!(size(1536), "1.5 KiB");
        assert_eq!(size(65568), "65568 B");
        assert_eq!(size(1025 << 10), "1025 KiB");
        assert_eq!(size(100_000_000), "95.4 MiB");
    }

    #[test]
    fn only_near_names_are_suggested() {
        let known = ["buffering", "epilogue", "tile"];
        assert_eq!(closest("bufering", known), Some("buffering"));
        assert_eq!(closest("Epilog", known), Some("epilogue"));
        assert_eq!(closest("banana", known), None);
    }

    #[test]
    fn a_name_with_another_meaning_is_no_misspelling() {
        let known = [
            "silu",
            "gelu",
            "relu",
            "sigmoid",
            "tanh",
            "log",
            "f16",
            "i8",
            "zn",
            "conv2d",
            "Ascend910A",
        ];
        for other in [
            "SwiGLU",
            "geglu",
            "selu",
            "relu6",
            "gelu_new",
            "hard_sigmoid",
            "tan",
            "log2",
            "f64",
            "u8",
            "zz",
            "conv3d",
            "i16",
            "Ascend910B",
        ] {
            assert_eq!(closest(other, known), None, "{other}");
        }
        assert_eq!(closest("gleu", known), Some("gelu"));
        assert_eq!(closest("f61", known), Some("f16"));
    }
}
