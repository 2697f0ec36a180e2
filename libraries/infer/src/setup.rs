//! What a model is to run on, and how.

use catlass_runtime::boost_comm::{Rank, Topology};
use catlass_runtime::{DType, Soc};

/// The hardware and the precision of a run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Setup {
    pub(crate) soc: Soc,
    pub(crate) topology: Topology,
    pub(crate) dtype: Option<DType>,
    pub(crate) graphs: catlass_atb::Settings,
}

impl Setup {
    /// One chip, the model's own type, and fusion.
    pub fn new(soc: Soc) -> Self {
        let topology = Rank::default().topology().clone();
        Self { soc, topology, dtype: None, graphs: catlass_atb::Settings::new() }
    }

    /// Shares the model among these devices, by tensor parallelism. The registry needs the collectives.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// The type of weights, activations and the cache: `f32`, `f16` or `bf16`. Of a quantised model,
    /// this asks for the unquantised one.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// As [`catlass_atb::Settings::enable_fusion`].
    pub fn enable_fusion(self, is_enabled: bool) -> Self {
        Self { graphs: self.graphs.enable_fusion(is_enabled), ..self }
    }
}
