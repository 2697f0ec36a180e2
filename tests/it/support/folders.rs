//! Whole folders: what they hold, and what a command leaves of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Project;

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Every file under a folder, by its path from there.
pub fn files(folder: &Path) -> Files {
    let of_entry = |path: PathBuf| {
        let name = PathBuf::from(path.file_name().unwrap());
        match path.is_dir() {
            true => {
                files(&path).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)).collect()
            }
            false => vec![(name, fs::read(path).unwrap())],
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

impl Project {
    /// Copies a folder, given by its whole path or from the repository's root, into the project.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) {
        for (name, bytes) in files(from.as_ref()) {
            self.write(&format!("{to}/{}", name.display()), bytes);
        }
    }

    /// Adds a line to a file, and returns its new text.
    pub fn append(&self, name: &str, line: &str) -> String {
        self.write(name, format!("{}{line}\n", self.read(name)));
        self.read(name)
    }

    /// Asserts that a command exits with 1, says each of `words`, and changes no file.
    #[track_caller]
    pub fn stops(&self, arguments: &str, words: &[&str]) {
        let before = files(&self.path(""));
        let outcome = self.run(arguments);
        let says_all = words.iter().all(|word| outcome.stderr.contains(word));
        assert!(outcome.status == 1 && says_all, "{arguments}: {outcome:#?}");
        assert!(files(&self.path("")) == before, "{arguments} changed a file");
    }

    /// Writes `m.csv`, with just enough measurements of `recipe` for `calibrate` to fit.
    pub fn measure(&self, recipe: &str) {
        let rows = (1..=8).map(|row| format!("{recipe},16x16x{},4.{row}\n", 16 * row));
        self.write("m.csv", format!("recipe,shape,time_us\n{}", String::from_iter(rows)));
    }
}
