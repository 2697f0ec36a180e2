//! Dealing blocks out to the vector cores.

use catlass_runtime::boost_comm::{Block, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Launch};

/// The vector cores that a launch may use.
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    blocks: usize,
    lanes: usize,
}

impl Workers {
    /// Those of the request that is being tiled.
    pub fn of(tiling: &Tiling) -> Self {
        Self { blocks: tiling.cores(), lanes: tiling.soc().vectors_per_cube().max(1) }
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.blocks * self.lanes
    }

    /// A launch on no more of them than there are tasks, since each costs time to start.
    pub fn launch<const DIM: usize>(self, name: &str, tasks: TilingStrategy<DIM>) -> Launch {
        Launch::new(name, tasks.blocks().div_ceil(self.lanes).clamp(1, self.blocks))
    }

    /// The tasks that fall to one core.
    pub fn share<const DIM: usize>(
        core: &Core,
        tasks: TilingStrategy<DIM>,
    ) -> impl Iterator<Item = Block<DIM>> + use<DIM> {
        tasks.share(core.block() * core.lanes() + core.lane(), core.blocks() * core.lanes())
    }
}
