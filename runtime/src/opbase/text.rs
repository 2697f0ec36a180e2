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

/// Likewise, a file of up to `limit` bytes.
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

/// The known name that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = fold(typed).chars().take(64).collect();
    let letters = typed.chars().count();
    let allowed = (letters / 3).max(usize::from(letters > 1));
    known
        .into_iter()
        .filter_map(|name| {
            let folded = fold(name);
            let distance = strsim::damerau_levenshtein(&typed, &folded);
            let abbreviates = typed.len().min(folded.len()) >= 3
                && (folded.starts_with(&typed) || typed.starts_with(&folded));
            (distance <= allowed || abbreviates).then_some((distance, name))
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
}
