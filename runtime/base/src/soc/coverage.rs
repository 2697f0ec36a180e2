//! Costs that a chip's file may list as `unmeasured`.

use serde::{Deserialize, Serialize};

/// A cost in the timing model that may have no measurement behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`words` describes each")]
pub enum Cost {
    MixedLaunch,
    Signals,
    ShortReads,
    NarrowMatrices,
    ShortStores,
    MisalignedStores,
    Atomics,
    Im2col,
    SumsToUb,
    UbToL1,
    VectorArithmetic,
}

impl Cost {
    #[doc(hidden)]
    pub const COUNT: usize = Self::VectorArithmetic as usize + 1;

    /// What it is the cost of.
    pub fn words(self) -> &'static str {
        match self {
            Self::MixedLaunch => "a launch of both cube and vector cores",
            Self::Signals => "flags between cores",
            Self::ShortReads => "strided reads of rows under 128 B",
            Self::NarrowMatrices => "Nd2Nz of a matrix with rows under 128 B",
            Self::ShortStores => "strided stores of rows under 128 B",
            Self::MisalignedStores => "stores of rows that start off 32 B",
            Self::Atomics => "atomic stores",
            Self::Im2col => "im2col loads",
            Self::SumsToUb => "copies from L0C to UB",
            Self::UbToL1 => "copies from UB to L1",
            Self::VectorArithmetic => "vector arithmetic",
        }
    }
}
