//! Distributes tasks across the vector cores.

use catlass_runtime::boost_comm::{Block, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Launch};

/// The vector cores that a launch may use.
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    blocks: usize,
    lanes: usize,
}

impl Workers {
    /// Returns the vector cores available to the request being tiled.
    pub fn of(tiling: &Tiling) -> Self {
        Self { blocks: tiling.cores(), lanes: tiling.soc().vectors_per_cube().max(1) }
    }

    /// Returns the number of vector cores.
    pub fn count(self) -> usize {
        self.blocks * self.lanes
    }

    /// Creates a launch on no more cores than the tasks need, since each core takes time to start.
    pub fn launch<const DIM: usize>(self, name: &str, tasks: TilingStrategy<DIM>) -> Launch {
        Launch::new(name, tasks.blocks().div_ceil(self.lanes).clamp(1, self.blocks))
    }

    /// Returns the tasks assigned to `core`.
    pub fn share<const DIM: usize>(
        core: &Core,
        tasks: TilingStrategy<DIM>,
    ) -> impl Iterator<Item = Block<DIM>> + use<DIM> {
        tasks.share(core.block() * core.lanes() + core.lane(), core.blocks() * core.lanes())
    }
}
