//! Where a kernel keeps everything: the one map behind the capacity rules and the generated constants.

use catlass_runtime::kernel::{Layout, Pipe, Space};
use catlass_runtime::{DType, Extent, Order};

use super::{Config, Input, scratch_pieces};
use crate::recipe::{K, M, N, Stage};

/// A size, and the constant that the generated code calls it.
pub(crate) type Size = (usize, &'static str);

const ONE: Size = (1, "1");

/// Equal slots in one of a core's buffers.
#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    /// The constant that the generated code calls it.
    pub name: String,
    /// What it holds, in words.
    pub holds: String,
    pub space: Space,
    pub layout: Layout,
    pub dtype: DType,
    pub shape: [Size; 2],
    pub stages: usize,
    pub address: usize,
    /// Its producer, its consumer and its first event id, if it is a ring with flags of its own.
    pub ring: Option<(Pipe, Pipe, usize)>,
}

impl Buffer {
    pub fn padded(&self) -> [usize; 2] {
        self.layout.padded(self.space, self.dtype, self.shape[0].0, self.shape[1].0)
    }

    pub fn bytes(&self) -> usize {
        let slot = self.layout.bytes(self.space, self.dtype, self.shape[0].0, self.shape[1].0);
        self.stages * slot.next_multiple_of(self.space.alignment())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Buffers(Vec<Buffer>);

impl Buffers {
    pub fn of(config: &Config) -> Self {
        let mut buffers = Self::default();
        buffers.add_cube_side(config);
        if config.placement().uses_vector_cores() {
            buffers.add_vector_side(config);
        }
        buffers
    }

    pub fn iter(&self) -> impl Iterator<Item = &Buffer> {
        self.0.iter()
    }

    pub fn within(&self, space: Space) -> impl Iterator<Item = &Buffer> {
        self.iter().filter(move |buffer| buffer.space == space)
    }

    pub fn used(&self, space: Space) -> usize {
        self.within(space).map(Buffer::bytes).sum()
    }

    fn add_cube_side(&mut self, config: &Config) {
        use Pipe::{Cube, Fixpipe, Mte1, Mte2};
        let Config { recipe, l1, l0, stages, .. } = config;
        let [a, b, _] = recipe.dtypes;
        let staged = |order| if order == Order::RowMajor { Layout::Zn } else { Layout::Nz };
        let (tile_m, tile_n, slice_k) = ((l1[M], "TILE_M"), (l1[N], "TILE_N"), (l1[K], "SLICE_K"));
        let (l0_m, l0_n, l0_k) = ((l0[M], "L0_M"), (l0[N], "L0_N"), (l0[K], "L0_K"));
        let bias = config.placement().table_bias;

        let (layout_a, layout_b) = (staged(recipe.orders[0]), staged(recipe.orders[1]));
        let load = Some((Mte2, Mte1));
        self.add(
            ("L1_A", "A"),
            (Space::L1, layout_a, a),
            [tile_m, slice_k],
            stages[Stage::L1a],
            load,
        );
        self.add(
            ("L1_B", "B"),
            (Space::L1, layout_b, b),
            [slice_k, tile_n],
            stages[Stage::L1b],
            load,
        );
        if let Some(dtype) = bias {
            self.add(("L1_BIAS", "bias"), (Space::L1, Layout::Rows, dtype), [ONE, tile_n], 1, load);
        }

        let feed = Some((Mte1, Cube));
        self.add(
            ("L0_A", "A"),
            (Space::L0a, Layout::Zz, a),
            [l0_m, l0_k],
            stages[Stage::L0a],
            feed,
        );
        self.add(
            ("L0_B", "B"),
            (Space::L0b, Layout::Nz, b),
            [l0_k, l0_n],
            stages[Stage::L0b],
            feed,
        );
        let (sums, drain) = (a.accumulator(), (!config.unit_flag).then_some((Cube, Fixpipe)));
        self.add(
            ("L0_C", "sums"),
            (Space::L0c, Layout::Zn, sums),
            [tile_m, tile_n],
            stages[Stage::L0c],
            drain,
        );
        if bias.is_some() {
            self.add(
                ("BIAS_TABLE", "bias"),
                (Space::BiasTable, Layout::Rows, sums),
                [ONE, l0_n],
                1,
                feed,
            );
        }
    }

    fn add_vector_side(&mut self, config: &Config) {
        use Pipe::{Mte2, Mte3, Vector};
        let Config { recipe, ub, .. } = config;
        let (steps, stages) = (config.placement().vector, config.stages[Stage::Ub]);
        let piece @ [rows, cols] = [(ub[M], "PIECE_M"), (ub[N], "PIECE_N")];
        let of = |dtype| (Space::Ub, Layout::Rows, dtype);
        let mut scratch = steps.iter().map(scratch_pieces).max().unwrap_or(0);

        // Inputs travel in the slot with the same index as the sums, under the sums' flags.
        self.add(("UB_SUMS", "sums"), of(DType::F32), piece, stages, Some((Mte2, Vector)));
        for Input { name, extent, dtype } in Input::of(recipe, steps) {
            let shape = match extent {
                Extent::Matrix => piece,
                Extent::PerRow => [rows, ONE],
                Extent::PerColumn => [ONE, cols],
            };
            let constant = format!("UB_{}", name.to_uppercase());
            self.add((&constant, name), of(dtype), shape, stages, None);
            match extent {
                _ if dtype == DType::F32 => {}
                Extent::Matrix => scratch = scratch.max(1),
                _ => self.add(
                    (&format!("{constant}_F32"), &format!("{name}, widened")),
                    of(DType::F32),
                    shape,
                    1,
                    None,
                ),
            }
        }
        if scratch > 0 {
            self.add(("UB_SCRATCH", "scratch"), of(DType::F32), piece, scratch, None);
        }
        self.add(("UB_OUT", "output"), of(recipe.dtypes[2]), piece, stages, Some((Vector, Mte3)));
    }

    /// Places slots after those already in their buffer, and gives them the next free event ids.
    fn add(
        &mut self,
        (name, holds): (&str, &str),
        (space, layout, dtype): (Space, Layout, DType),
        shape: [Size; 2],
        stages: usize,
        pipes: Option<(Pipe, Pipe)>,
    ) {
        let ring = pipes.map(|(from, to)| {
            let shares_pipes =
                |other: &&Buffer| other.ring.is_some_and(|ring| (ring.0, ring.1) == (from, to));
            (from, to, self.iter().filter(shares_pipes).map(|other| other.stages).sum())
        });
        let (name, holds, address) = (name.to_owned(), holds.to_owned(), self.used(space));
        self.0.push(Buffer { name, holds, space, layout, dtype, shape, stages, address, ring });
    }
}
