//! The hardware and settings that a model runs with.

use catlass_models::Shard;
use catlass_runtime::boost_comm::{Rank, Topology};
use catlass_runtime::{DType, Soc};

/// The hardware and the precision of a run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Setup {
    pub(crate) soc: Soc,
    pub(crate) topology: Topology,
    pub(crate) dtype: Option<DType>,
    pub(crate) batch: usize,
    is_expert_parallel: bool,
    pub(crate) graphs: catlass_atb::Settings,
}

impl Setup {
    /// Creates a setup with one device, one sequence, the model's own element type, and fusion enabled.
    pub fn new(soc: Soc) -> Self {
        let topology = Rank::default().topology().clone();
        Self {
            soc,
            topology,
            dtype: None,
            batch: 1,
            is_expert_parallel: false,
            graphs: catlass_atb::Settings::new(),
        }
    }

    /// Splits the model across these devices by tensor parallelism. The collectives must be
    /// registered.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Sets the type of the weights, activations and KV cache: `f32`, `f16` or `bf16`. For a
    /// quantised model, this selects the unquantised version.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Sets the number of sequences that are decoded together. All have the same tokens.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Gives each device some experts whole, in place of a slice of every expert. Only an estimate can.
    pub fn expert_parallel(self, is_expert_parallel: bool) -> Self {
        Self { is_expert_parallel, ..self }
    }

    pub(crate) fn shard(&self, rank: usize) -> Shard {
        Shard { rank, ranks: self.topology.devices(), is_expert_parallel: self.is_expert_parallel }
    }

    /// Turns fusion on or off; see [`catlass_atb::Settings::enable_fusion`].
    pub fn enable_fusion(self, is_enabled: bool) -> Self {
        Self { graphs: self.graphs.enable_fusion(is_enabled), ..self }
    }
}
