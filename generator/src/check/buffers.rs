//! Where a kernel keeps everything: the one map behind the capacity rules and the generated constants.

use catlass_base::Pipe::{Cube, Fixpipe, Mte1, Mte2, Mte3, Vector};
use catlass_base::isa::{Memory, SCRATCH_BYTES};
use catlass_base::soc::square_side;
use catlass_base::space::{MX_ADDRESS_RATIO, MX_DEPTH};
use catlass_base::{DType, Extent, Layout, Pipe, Soc, Space, Step};

use super::dataflow::L0;
use super::scratch::needs_scratch;
use super::{Config, Conversion, Dataflow, Destination, Input, ScaleInput, scale_inputs};
use super::{attention, scratch_pieces, vector_programs};
use crate::recipe::{K, M, N, Op, Recipe, Stage};

/// A size, and the constant that the generated code calls it.
pub(crate) type Size = (usize, &'static str);

/// The end of UB, which kernel calls use as scratch. It is the only buffer that does not follow the last.
pub(crate) const RESERVE: &str = "UB_RESERVE";

pub(super) const ONE: Size = (1, "1");

/// The pipes of a ring into the vector unit, and of one out of it.
pub(super) const INWARD: Option<(Pipe, Pipe)> = Some((Mte2, Vector));
pub(super) const OUTWARD: Option<(Pipe, Pipe)> = Some((Vector, Mte3));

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
    /// What its rows and its columns are rounded up to, as its instruction writes more than the matrix.
    pub unit: [usize; 2],
    pub stages: usize,
    pub address: usize,
    /// Its producer, its consumer and its first event id, if it is a ring with flags of its own.
    pub ring: Option<(Pipe, Pipe, usize)>,
}

impl Buffer {
    pub fn padded(&self) -> [usize; 2] {
        let [rows, cols] = self.room_for(self.shape.map(|(size, _)| size));
        self.layout.padded(self.space, self.dtype, rows, cols)
    }

    pub fn room_for(&self, shape: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| shape[axis].next_multiple_of(self.unit[axis]))
    }

    pub fn bytes(&self) -> usize {
        self.bytes_as(self.shape.map(|(size, _)| size), self.stages)
    }

    /// The bytes that this buffer would take with another shape and number of stages.
    pub fn bytes_as(&self, shape: [usize; 2], stages: usize) -> usize {
        let [rows, cols] = self.room_for(shape);
        let slot = self.layout.bytes(self.space, self.dtype, rows, cols);
        stages * slot.next_multiple_of(self.space.alignment())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Buffers {
    all: Vec<Buffer>,
    /// Whether the operands in L0A and L0B have scales in L0A_MX and L0B_MX.
    has_scales: bool,
}

impl Buffers {
    pub fn of(config: &Config) -> Self {
        if let Some(heads) = config.recipe.op.attention() {
            return attention::buffers(config, heads);
        }
        let mut buffers = Self::staged(config, config.a_k());
        buffers.add_l0(config);
        if config.placement().uses_vector_unit() {
            buffers.add_epilogue(config);
        }
        if let Some(conversion) = config.dataflow().conversion(&config.recipe) {
            buffers.add_conversion(config, conversion);
        }
        if needs_scratch(config) {
            buffers.reserve_scratch(&config.recipe.soc);
        }
        buffers
    }

    pub(super) fn reserve_scratch(&mut self, soc: &Soc) {
        let name = (RESERVE, "scratch of the calls that take several instructions");
        let shape = [ONE, (SCRATCH_BYTES, "SCRATCH_BYTES")];
        self.add(name, in_ub(DType::I8), shape, 1, None).address = soc.ub_below_scratch();
    }

    pub fn iter(&self) -> impl Iterator<Item = &Buffer> {
        self.all.iter()
    }

    pub fn named(&self, name: &str) -> Option<&Buffer> {
        self.iter().find(|buffer| buffer.name == name)
    }

    pub fn within(&self, space: Space) -> impl Iterator<Item = &Buffer> {
        self.iter().filter(move |buffer| buffer.space == space)
    }

    /// The most rings in UB that draw on the event ids of one pair of pipes.
    pub fn most_ub_rings(&self) -> usize {
        let rings = |pipes| {
            self.iter()
                .filter(|buffer| buffer.ring.map(|(from, to, _)| (from, to)) == pipes)
                .count()
        };
        rings(INWARD).max(rings(OUTWARD))
    }

    pub fn used(&self, space: Space) -> usize {
        match space {
            Space::L0aMx if self.has_scales => self.used(Space::L0a) / MX_ADDRESS_RATIO,
            Space::L0bMx if self.has_scales => self.used(Space::L0b) / MX_ADDRESS_RATIO,
            _ => self.within(space).map(Buffer::bytes).sum(),
        }
    }

    /// What L1 holds, if A is `a_k` deep.
    pub fn staged(config: &Config, a_k: usize) -> Self {
        let Config { recipe, l1, l0, stages, .. } = config;
        let Dataflow { factors, transposes_into_l0: [turns_a, turns_b], .. } = config.dataflow();
        let layouts =
            [turns_a, !turns_b].map(|runs_down| if runs_down { Layout::Nz } else { Layout::Zn });
        let (tile_m, tile_n, slice_k) = ((l1[M], "TILE_M"), (l1[N], "TILE_N"), (l1[K], "SLICE_K"));
        let a_k = if recipe.sizes.l1_a_k.is_some() { (a_k, "A_K") } else { slice_k };
        let operands = [
            (("L1_A", "A"), [tile_m, a_k], Stage::L1a),
            (("L1_B", "B"), [slice_k, tile_n], Stage::L1b),
        ];

        let (mut buffers, load) = (Self::default(), Some((Mte2, Mte1)));
        // The im2col load's image starts up to a row before its slot, so it needs something there.
        for side in if recipe.op == Op::Conv2d { [1, 0] } else { [0, 1] } {
            let (name, shape, stage) = operands[side];
            buffers.add(
                name,
                (Space::L1, layouts[side], factors[side]),
                shape,
                stages[stage],
                load,
            );
        }
        if recipe.is_microscaled() {
            let pairs = (config.scale_slices * l1[K] / MX_DEPTH, "SCALE_K / MX_DEPTH");
            let (place, stages) = ((Space::L1, Layout::Zn, DType::F16), stages[Stage::L1b]);
            buffers.add(
                ("L1_A_SCALES", "pairs of A's scales"),
                place,
                [pairs, tile_m],
                stages,
                load,
            );
            buffers.add(
                ("L1_B_SCALES", "pairs of B's scales"),
                place,
                [pairs, tile_n],
                stages,
                None,
            );
            buffers.has_scales = true;
        }
        if let Some(dtype) = config.placement().table_bias {
            let (place, unit) = ((Space::L1, Layout::Rows, dtype), bias_unit(dtype));
            if l0[N] < l1[N] && !l0[N].is_multiple_of(unit) {
                // Any block of the tile may start within a unit, and the last is read to a unit's end.
                buffers.add(
                    ("L1_BIAS", "bias"),
                    place,
                    [ONE, (l1[N] + 16, "TILE_N + 16")],
                    1,
                    load,
                );
            } else {
                buffers.add(("L1_BIAS", "bias"), place, [ONE, tile_n], 1, load).unit[1] = unit;
            }
        }
        buffers
    }

    fn add_l0(&mut self, config: &Config) {
        let Config { recipe: Recipe { soc, .. }, l1, l0, stages, .. } = config;
        let Dataflow { factors, accumulator, transposes_into_l0, .. } = config.dataflow();
        let (m, n, k) = ((l0[M], "L0_M"), (l0[N], "L0_N"), (l0[K], "L0_K"));
        let feed = Some((Mte1, Cube));
        let operands = [(("L0_A", "A"), [m, k], Stage::L0a), (("L0_B", "B"), [k, n], Stage::L0b)];
        for (side, (name, shape, stage)) in operands.into_iter().enumerate() {
            let place = (L0[side], soc.operand_layout(L0[side]), factors[side]);
            let buffer = self.add(name, place, shape, stages[stage], feed);
            if transposes_into_l0[side] {
                buffer.unit = [square_side(factors[side].bits()); 2];
            }
        }

        let drain =
            (!config.unit_flag).then_some((Cube, if soc.is_coupled() { Vector } else { Fixpipe }));
        let tile = [(l1[M], "TILE_M"), (l1[N], "TILE_N")];
        self.add(
            ("L0_C", "accumulators"),
            (Space::L0c, Layout::Zn, accumulator),
            tile,
            stages[Stage::L0c],
            drain,
        );
        if let Some(dtype) = config.placement().table_bias {
            self.add(
                ("BIAS_TABLE", "bias"),
                (Space::BiasTable, Layout::Rows, accumulator),
                [ONE, n],
                1,
                feed,
            )
            .unit[1] = bias_unit(dtype);
        }
    }

    fn add_epilogue(&mut self, config: &Config) {
        let Config { recipe, l1, ub, .. } = config;
        let (placement, stages) = (config.placement(), config.stages[Stage::Ub]);
        let widened = Vec::from_iter(vector_programs(config).flat_map(|program| program.widened));
        let (sums, piece) =
            (in_ub(config.dataflow().accumulator), [(ub[M], "PIECE_M"), (ub[N], "PIECE_N")]);
        if placement.destination == Destination::Partners {
            let share = [(config.share_rows(), "SHARE_M"), (l1[N], "TILE_N")];
            self.add(
                ("UB_SHARE", "share of a tile"),
                sums,
                share,
                config.stages[Stage::Workspace],
                None,
            );
        }
        if placement.destination == Destination::Coupled {
            self.add(("UB_UNLOADED", "unloaded accumulators"), sums, piece, 1, None);
        }
        if placement.destination == Destination::Workspace || placement.reduces {
            self.add(("UB_SUMS", "accumulators"), sums, piece, stages, INWARD);
        }
        if placement.reduces {
            self.add(("UB_PART", "partial sums"), sums, piece, stages, INWARD);
        }
        if placement.reduces && placement.destination == Destination::Coupled {
            self.add(("UB_PART_OUT", "outgoing partial sums"), sums, piece, stages, OUTWARD);
        }

        let turned = |[rows, cols]: [Size; 2]| {
            if placement.transposes { [cols, rows] } else { [rows, cols] }
        };
        if placement.transposes {
            self.add(
                ("UB_TURNED", "transposed accumulators"),
                in_ub(recipe.sums()),
                turned(piece),
                1,
                None,
            );
        }
        if recipe.k_block().is_some() {
            self.add_block_scales(config, piece);
        }
        // All inputs travel under the flags of the first.
        for (index, Input { name, extent, dtype }) in
            Input::of(recipe, placement.vector).into_iter().enumerate()
        {
            let shape = turned(match extent {
                Extent::Matrix => piece,
                Extent::PerRow => [piece[M], ONE],
                Extent::PerColumn => [ONE, piece[N]],
            });
            self.add(
                (&constant("IN", name), name),
                in_ub(dtype),
                shape,
                stages,
                INWARD.filter(|_| index == 0),
            );
            if widened.contains(&name) {
                self.add(
                    (&constant("F32", name), &format!("{name}, widened")),
                    in_ub(DType::F32),
                    shape,
                    1,
                    None,
                );
            }
        }
        let scratch = scratch_pieces(config);
        if scratch > 0 {
            self.add(("UB_SCRATCH", "scratch"), in_ub(DType::F32), turned(piece), scratch, None);
        }
        let out = if stages_floats(recipe) { DType::F32 } else { recipe.dtypes[2] };
        self.add(("UB_OUT", "output"), in_ub(out), turned(piece), stages, OUTWARD);
        self.add_steps_across_rows(config, piece);
    }

    fn add_block_scales(&mut self, config: &Config, piece @ [rows, cols]: [Size; 2]) {
        let floats = in_ub(DType::F32);
        let pieces = config.share_rows().div_ceil(rows.0) * config.l1[N].div_ceil(cols.0);
        self.add(("UB_TOTALS", "running sums of a share"), floats, piece, pieces, None);
        for (index, ScaleInput { name, dtype, side, block, .. }) in
            scale_inputs(&config.recipe).into_iter().enumerate()
        {
            let shape = match (side, block[side]) {
                (0, _) => [rows, ONE],
                (_, 1) => [ONE, cols],
                // A piece may start and end inside a block.
                (_, width) => [(cols.0 / width + 2, "PIECE_N / B_BLOCK_N + 2"), ONE],
            };
            self.add(
                (&constant("IN", name), name),
                in_ub(dtype),
                shape,
                config.stages[Stage::Ub],
                INWARD.filter(|_| index == 0),
            );
            let (factors, shape) =
                [("UB_ROW_FACTORS", [rows, ONE]), ("UB_COLUMN_FACTORS", [ONE, cols])][side];
            self.add((factors, &format!("{name}, lined up with a piece")), floats, shape, 1, None);
        }
    }

    fn add_steps_across_rows(&mut self, config: &Config, piece @ [rows, cols]: [Size; 2]) {
        let (recipe, floats) = (&config.recipe, in_ub(DType::F32));
        if stages_floats(recipe) {
            let name = ("UB_FLOATS", "results that come back from the workspace");
            self.add(name, floats, piece, config.stages[Stage::Ub], INWARD);
        }
        if recipe.pairing() == Some(&Step::SwigluInterleaved) {
            self.add(("UB_PAIRS", "pairs of columns, transposed"), floats, [cols, rows], 1, None);
            let gated = [(cols.0 / 2, "PIECE_N / 2"), rows];
            self.add(("UB_GATED", "gated columns, transposed"), floats, gated, 1, None);
        }
        if recipe.quantises_rows() {
            self.add(("UB_ROW_SCALES", "scales of rows"), floats, [rows, ONE], 2, None);
        }
    }

    fn add_conversion(&mut self, config: &Config, conversion: Conversion) {
        let (recipe, stages) = (&config.recipe, config.stages[Stage::Ub]);
        let chunk @ [lines, length] =
            [(config.chunk[0], "CHUNK_LINES"), (config.chunk[1], "CHUNK_LENGTH")];
        self.add(("UB_RAW", "operands to convert"), in_ub(conversion.raw), chunk, stages, INWARD);
        // Each value of a column has a block, so its slot also holds the rows of several groups.
        let (per_column, forms) =
            if recipe.orders[1].runs_down() { ([lines, ONE], 2) } else { ([ONE, length], 1) };
        if recipe.weight_group().is_some() {
            for ScaleInput { name, dtype, .. } in scale_inputs(recipe) {
                self.add((&constant("IN", name), name), in_ub(dtype), per_column, stages, None);
            }
            self.add(("UB_FACTORS", "scales, widened"), in_ub(DType::F32), per_column, forms, None);
        }
        if conversion.scratch() > 0 {
            self.add(
                ("UB_WIDE", "operands in f32"),
                in_ub(DType::F32),
                chunk,
                conversion.scratch(),
                None,
            );
        }
        self.add(
            ("UB_CONVERTED", "converted operands"),
            in_ub(conversion.converted),
            chunk,
            stages,
            OUTWARD,
        );
    }

    /// Places slots after the last ones in their buffer, and gives them the next free event ids.
    pub(super) fn add(
        &mut self,
        (name, holds): (&str, &str),
        (space, layout, dtype): (Space, Layout, DType),
        shape: [Size; 2],
        stages: usize,
        pipes: Option<(Pipe, Pipe)>,
    ) -> &mut Buffer {
        let ring = pipes.map(|(from, to)| {
            let shares_pipes =
                |other: &&Buffer| other.ring.is_some_and(|ring| (ring.0, ring.1) == (from, to));
            (from, to, self.iter().filter(shares_pipes).map(|other| other.stages).sum())
        });
        let (name, holds, address) = (name.to_owned(), holds.to_owned(), self.used(space));
        self.all.push_mut(Buffer {
            name,
            holds,
            space,
            layout,
            dtype,
            shape,
            unit: [1; 2],
            stages,
            address,
            ring,
        })
    }
}

/// Whether the vector unit stores f32 in a workspace, to read it again.
pub(crate) fn stages_floats(recipe: &Recipe) -> bool {
    recipe.pairs_halves() || recipe.quantises_rows()
}

/// The elements that the copy to the bias table moves at a time.
fn bias_unit(dtype: DType) -> usize {
    Memory::BiasTable.alignment() / dtype.bytes(1)
}

pub(super) fn in_ub(dtype: DType) -> (Space, Layout, DType) {
    (Space::Ub, Layout::Rows, dtype)
}

/// The name of an input's slots. The prefix is `IN` for the slots that it is loaded to, and `F32`
/// for its widened copy.
pub(crate) fn constant(kind: &str, input: &str) -> String {
    format!("UB_{kind}_{}", input.to_uppercase())
}
