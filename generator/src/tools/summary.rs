//! Parts that several tools' reports have.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// The recipe, chip and problem that a report is about.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProblemSummary {
    /// The recipe's name.
    pub name: String,
    /// The chip's name.
    pub soc: String,
    /// Whether the chip's timing parameters were fitted to measurements of it.
    pub calibrated: bool,
    /// The problem's shape.
    pub shape: Vec<usize>,
    /// The shape of C.
    pub output_shape: Vec<usize>,
    /// Each group's size, for a grouped GEMM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<usize>>,
    /// The problem in words.
    #[serde(skip)]
    pub description: String,
    /// The label to show beside its times: "simulated", and any reason to trust them less.
    #[serde(skip)]
    pub time_label: String,
}

impl ProblemSummary {
    /// `NAME at PROBLEM on CHIP`.
    pub fn title(&self) -> String {
        format!("{} at {} on {}", self.name, self.description, self.soc)
    }
}

/// Serde refuses a path that is not UTF-8, and a report must not fail after its work is done.
pub(super) fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

pub(super) fn lossy_paths<S: Serializer>(
    paths: &[PathBuf],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
