//! Chips, as described by data files.

pub mod calibration;
mod coverage;
mod file;
mod instructions;
mod migration;
mod provenance;
mod timing;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

pub use self::coverage::Cost;
pub use self::file::within;
use self::file::{BUILT_IN, built_in_index, parse};
use self::instructions::Table;
pub use self::instructions::{CastRoute, square_side};
pub use self::provenance::Provenance;
pub use self::timing::Timing;
use super::space::{BLOCK, FRACTAL, Layout, Space};
use crate::isa::{Form, Memory, Mnemonic, Number, SCRATCH_BYTES};
use crate::{DType, Error, Order, Result, text};

/// A chip: its cores, buffers, abilities and speeds. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Soc(Arc<Chip>);

impl PartialEq for Soc {
    /// Every cached route compares chips, and clones of one chip share their data.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Chip {
    format: Option<u32>,
    name: String,
    architecture: String,
    cube_cores: usize,
    vectors_per_cube: usize,
    mhz: f64,
    bytes: Bytes,
    cube_k_per_cycle: BTreeMap<DType, usize>,
    hf32_mantissa_bits: u32,
    l0a_is_zn: bool,
    bias_types: Vec<DType>,
    fixpipe_types: Vec<DType>,
    fixpipe_transposes: bool,
    fixpipe_reaches_ub: bool,
    vector_reads: Vec<DType>,
    vector_writes: Vec<DType>,
    await_stops_issue: bool,
    event_ids: usize,
    queue_depth: usize,
    unit_flag: bool,
    #[serde(default)]
    instructions: Table,
    #[serde(default)]
    stand_ins: Table,
    #[serde(default)]
    server: Server,
    timing: Timing,
    #[serde(default)]
    unmeasured: Vec<Cost>,
    calibration: Option<String>,
    /// The built-in chip that `calibration` speaks of, if that is not this one.
    #[serde(skip)]
    lender: Option<&'static str>,
    #[serde(default)]
    bounds: BTreeMap<String, [f64; 2]>,
    /// The text of a user's file, or of one that would extend a built-in chip.
    #[serde(skip)]
    written: String,
}

/// The kind of server that links a chip to others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Server {
    /// Eight chips in a full mesh, with RoCE between servers.
    #[default]
    A2,
    /// Sixteen dies on switches, which also join the servers.
    A3,
}

impl Soc {
    /// The kind of server that the chip is built into.
    pub fn server(&self) -> Server {
        self.0.server
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Bytes {
    l1: usize,
    l0a: usize,
    l0b: usize,
    l0c: usize,
    ub: usize,
    bias_table: usize,
    #[serde(default)]
    fixpipe: usize,
    #[serde(default)]
    l0a_mx: usize,
    #[serde(default)]
    l0b_mx: usize,
    l2: u64,
    hbm: u64,
}

impl Soc {
    /// The names of the built-in chips.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// A built-in chip. Letter case and the `Ascend` prefix do not matter.
    pub fn named(name: &str) -> Result<Self> {
        static PARSED: [OnceLock<Soc>; BUILT_IN.len()] = [const { OnceLock::new() }; _];
        let index = built_in_index(name)?;
        let parse = || file::built_in(index).expect("a test parses every built-in SoC file");
        Ok(PARSED[index].get_or_init(parse).clone())
    }

    /// Reads a SoC file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        text::read(path)
            .map_err(|error| error.to_string())
            .and_then(|yaml| parse(&yaml))
            .map_err(|problem| Error::SocFile { file: path.display().to_string(), problem })
    }

    /// The chip's name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The chip's instruction set. A kernel runs on every chip of its architecture.
    #[inline]
    pub fn architecture(&self) -> &str {
        &self.0.architecture
    }

    /// The costs in its timing model that no measurement covers.
    pub fn unmeasured(&self) -> &[Cost] {
        &self.0.unmeasured
    }

    /// The number of cube cores.
    #[inline]
    pub fn cube_cores(&self) -> usize {
        self.0.cube_cores
    }

    /// The number of vector cores beside each cube core; none if it is coupled.
    #[inline]
    pub fn vectors_per_cube(&self) -> usize {
        self.0.vectors_per_cube
    }

    /// Whether one program drives a core's cube and its vector unit. Such a core has no fixpipe: its
    /// vector unit empties L0C.
    #[inline]
    pub fn is_coupled(&self) -> bool {
        self.0.vectors_per_cube == 0
    }

    /// Whether the cube multiplies `a` by `b`.
    #[inline]
    pub fn multiplies(&self, a: DType, b: DType) -> bool {
        let has = |dtype| self.cube_k_per_cycle(dtype).is_some();
        has(a) && has(b) && (a == b || (a.is_fp8() && b.is_fp8()))
    }

    /// The bits of mantissa that the cube keeps of [`DType::Hf32`].
    #[inline]
    pub fn hf32_mantissa_bits(&self) -> u32 {
        self.0.hf32_mantissa_bits
    }

    /// The layout of A in L0A.
    #[inline]
    pub fn l0a_layout(&self) -> Layout {
        if self.0.l0a_is_zn { Layout::Zn } else { Layout::Zz }
    }

    /// Whether a bias of type `bias` can initialise the accumulators for products of type `factor`.
    #[inline]
    pub fn takes_bias(&self, bias: DType, factor: DType) -> bool {
        let fits = bias.is_integer() == factor.is_integer() && factor != DType::I4;
        fits && self.capacity(Space::BiasTable) > 0 && self.0.bias_types.contains(&bias)
    }

    /// Whether the fixpipe stores accumulators of type `sums` as a matrix of this type and order.
    #[inline]
    pub fn fixpipe_stores(&self, sums: DType, dtype: DType, order: Order) -> bool {
        // A scale of 1 changes nothing in a float.
        let scales = Form::Conversion(Number::of(sums), Number::of(dtype));
        let converts = sums.is_integer() == dtype.is_integer()
            && (self.fixpipe_converts(Number::of(dtype))
                || (!dtype.is_integer() && self.has(Mnemonic::FixpipeScaled, scales)));
        let stores_order = match order {
            Order::RowMajor | Order::Zn => true,
            Order::ColMajor => self.0.fixpipe_transposes,
            Order::Nz => false,
        };
        !self.is_coupled() && converts && stores_order
    }

    /// Whether the fixpipe writes to the vector cores' UB.
    #[inline]
    pub fn fixpipe_reaches_ub(&self) -> bool {
        !self.is_coupled() && self.0.fixpipe_reaches_ub
    }

    /// Whether the vector unit converts from this type.
    #[inline]
    pub fn vector_reads(&self, dtype: DType) -> bool {
        self.0.vector_reads.contains(&dtype)
    }

    /// Whether the vector unit converts to this type.
    #[inline]
    pub fn vector_writes(&self, dtype: DType) -> bool {
        self.0.vector_writes.contains(&dtype)
    }

    /// The cores' clock.
    #[inline]
    pub fn mhz(&self) -> f64 {
        self.0.mhz
    }

    /// The bytes in one of a core's buffers; zero if the chip lacks it.
    #[inline]
    pub fn capacity(&self, space: Space) -> usize {
        self.bytes_of(Memory::of(space))
    }

    /// The bytes of UB that a kernel's own slots may fill if any of its calls needs scratch.
    #[inline]
    pub fn ub_below_scratch(&self) -> usize {
        self.0.bytes.ub.saturating_sub(SCRATCH_BYTES) / BLOCK * BLOCK
    }

    /// The bytes in the cache that all cores share.
    #[inline]
    pub fn l2_bytes(&self) -> u64 {
        self.0.bytes.l2
    }

    /// The bytes of global memory.
    #[inline]
    pub fn hbm_bytes(&self) -> u64 {
        self.0.bytes.hbm
    }

    /// The rate that global memory sustains.
    #[inline]
    pub fn hbm_gb_s(&self) -> f64 {
        self.0.timing.hbm_gb_s * self.0.timing.hbm_efficiency
    }

    /// The rate that L2 sustains, to all cores together.
    #[inline]
    pub fn l2_gb_s(&self) -> f64 {
        self.0.timing.l2_gb_s * self.0.timing.l2_efficiency
    }

    /// The number of flags from each pipe to each other pipe.
    #[inline]
    pub fn event_ids(&self) -> usize {
        self.0.event_ids
    }

    /// Whether the cube can hand L0C to the fixpipe block by block, without flags.
    #[inline]
    pub fn has_unit_flag(&self) -> bool {
        self.0.unit_flag
    }

    /// The peak rate of all cube cores on `dtype`, or `None` if they cannot multiply it.
    pub fn peak_tflops(&self, dtype: DType) -> Option<f64> {
        let per_cycle = 2 * FRACTAL * FRACTAL * self.cube_k_per_cycle(dtype)? * self.cube_cores();
        Some(per_cycle as f64 * self.mhz() / 1e6)
    }
}

/// What only the simulator and the estimates read.
#[doc(hidden)]
impl Soc {
    /// The parameters of the timing model.
    #[inline]
    pub fn timing(&self) -> &Timing {
        &self.0.timing
    }

    /// The number of instructions that one pipe's queue holds.
    #[inline]
    pub fn queue_depth(&self) -> usize {
        self.0.queue_depth
    }

    /// Whether waiting for a cross-core signal blocks the scalar unit, and so every pipe.
    #[inline]
    pub fn await_stops_issue(&self) -> bool {
        self.0.await_stops_issue
    }

    /// Whether the fixpipe stores this type without a scale.
    #[inline]
    pub fn fixpipe_converts(&self, to: Number) -> bool {
        to.dtype().is_some_and(|dtype| self.0.fixpipe_types.contains(&dtype))
    }

    /// Whether the fixpipe stores column-major.
    #[inline]
    pub fn fixpipe_transposes(&self) -> bool {
        self.0.fixpipe_transposes
    }

    /// The depth in k that the cube multiplies in one cycle, or `None` if it lacks the type.
    #[inline]
    pub fn cube_k_per_cycle(&self, dtype: DType) -> Option<usize> {
        self.0.cube_k_per_cycle.get(&dtype).copied()
    }
}

/// A built-in chip's name; or, with a slash or a dot in it, the path of a SoC file.
impl std::str::FromStr for Soc {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if text::is_path(name) { Self::from_file(name) } else { Self::named(name) }
    }
}
