//! How A and B reach L1, and in which types the cube multiplies them.

use catlass_base::isa::{Form, Memory, Mnemonic};
use catlass_base::{DType, Order, Soc, Space};

use crate::recipe::{A_SCALE, B_SCALE, B_ZERO, Op, Quant, Recipe};

/// How one operand gets from the caller's tensor to L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// The cube core reads the tensor as it is given.
    Direct,
    /// The vector cores first copy the whole tensor, if its pitch is slow to load.
    Padded,
    /// The vector cores first copy the whole tensor into the zN layout.
    Blocked,
    /// The vector cores first transpose the whole tensor, as no load of the chip transposes its type.
    Transposed,
    /// The vector cores widen each slice into a workspace ring, just ahead of the cube.
    Widened,
}

/// The types that the cube works in, and the route of each operand to L1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dataflow {
    /// The types of A and B as the cube multiplies them, after any widening.
    pub factors: [DType; 2],
    pub routes: [Route; 2],
    /// Whether the load from L1 transposes A, and B.
    pub transposes_into_l0: [bool; 2],
    pub accumulator: DType,
}

/// The types in which a chip multiplies `a` by `b`, if it can. Only exact widenings are used.
pub(super) fn factors(soc: &Soc, a: DType, b: DType) -> Option<[DType; 2]> {
    let holds_b =
        b.bits() <= 8 && (a.bits() >= 16 && !a.is_integer() || (a, b) == (DType::I8, DType::I4));
    let wider = match (a, b) {
        _ if soc.multiplies(a, b) => return Some([a, b]),
        _ if a.is_fp8() && b.is_fp8() && soc.vector_reads(a) => DType::F16,
        _ if a.is_fp8() && b == DType::F4e2m1 || holds_b => a,
        _ if b.is_fp8() && a == DType::F4e2m1 && soc.vector_reads(a) => b,
        _ => return None,
    };
    let converts = soc.vector_reads(b) && (wider == DType::Hf32 || soc.vector_writes(wider));
    (converts && soc.multiplies(wider, wider)).then_some([wider; 2])
}

/// The buffer in which the cube multiplies A, and B.
pub(super) const L0: [Space; 2] = [Space::L0a, Space::L0b];

/// Whether an operand that is stored in this order has to be transposed on its way to L0.
fn is_across_k(side: usize, order: Order) -> bool {
    order.runs_down() == (side == 0)
}

/// Whether an operand would have to be transposed by a load that the chip lacks.
pub(super) fn cannot_load(recipe: &Recipe, side: usize, factor: DType) -> bool {
    is_across_k(side, recipe.orders[side]) && !recipe.soc.transposes_into(L0[side], factor)
}

impl Dataflow {
    pub fn of(recipe: &Recipe) -> Self {
        let [a, b, _] = recipe.dtypes;
        let factors = factors(&recipe.soc, a, b).unwrap_or([a, b]);
        let routes = [0, 1].map(|side| {
            let (order, widens) = (recipe.orders[side], factors[side] != recipe.dtypes[side]);
            // The im2col load needs a pixel's channels together, and its filter in the same order.
            let is_blocked = order.is_blocked() || (side == 0 && order == Order::RowMajor);
            match recipe.op {
                Op::Conv2d if widens || !is_blocked => Route::Blocked,
                _ if widens => Route::Widened,
                Op::Gemm | Op::Grouped(_) if cannot_load(recipe, side, factors[side]) => {
                    Route::Transposed
                }
                _ if recipe.policy.pad && !order.is_blocked() && factors[side] != DType::F4e2m1 => {
                    Route::Padded
                }
                _ => Route::Direct,
            }
        });
        let transposes_into_l0 = [0, 1].map(|side| {
            recipe.op != Op::Conv2d
                && routes[side] != Route::Transposed
                && is_across_k(side, recipe.orders[side])
        });
        Self { factors, routes, transposes_into_l0, accumulator: factors[0].accumulator() }
    }

    pub fn has(&self, route: Route) -> bool {
        self.routes.contains(&route)
    }

    /// Whether the vector cores can write widened slices of B straight into L1. They write whole blocks
    /// there, so a group of scales must start on one, and nothing may depend on what pads a slice.
    pub fn can_deliver_b(&self, recipe: &Recipe) -> bool {
        let has_path = recipe.soc.has(Mnemonic::DataCopy, Form::Path(Memory::Ub, Memory::L1));
        let is_aligned = recipe.weight_group().is_none_or(|group| {
            group.is_multiple_of(self.factors[1].per_block())
                && recipe.op.groups().is_none_or(|groups| !groups.along_k)
        });
        has_path
            && is_aligned
            && self.routes == [Route::Direct, Route::Widened]
            && self.factors[1].bits() == 16
    }

    /// Whether the vector cores copy an operand before the cube starts.
    pub fn repacks(&self) -> bool {
        self.has(Route::Padded) || self.always_repacks()
    }

    /// Whether they do so whatever the operands' pitches.
    pub fn always_repacks(&self) -> bool {
        self.has(Route::Blocked) || self.has(Route::Transposed)
    }

    /// What the channels and the filters of a convolution's group must be multiples of, for it to
    /// start on a byte, or on a block of a blocked image. `None` if the recipe takes no groups.
    pub fn group_units(&self, recipe: &Recipe) -> Option<[usize; 2]> {
        let ([a, _, c], [of_a, _, of_c]) = (recipe.dtypes, recipe.orders);
        let is_blocked = of_a == Order::Zn || self.routes[0] == Route::Blocked;
        let channels = if is_blocked { self.factors[0].per_block() } else { a.per_byte() };
        recipe
            .has_channel_groups
            .then_some([channels, if of_c == Order::Zn { c.per_block() } else { 1 }])
    }

    /// What the vector unit does to operands in UB. `None` if both go straight to L1.
    pub fn conversion(&self, recipe: &Recipe) -> Option<Conversion> {
        let sides = || [0, 1].into_iter().filter(|&side| self.routes[side] != Route::Direct);
        let widest =
            |dtypes: &[DType]| sides().map(|side| dtypes[side]).max_by_key(|dtype| dtype.bits());
        let widens = sides().any(|side| self.factors[side] != recipe.dtypes[side]);
        Some(Conversion {
            raw: widest(&recipe.dtypes)?,
            converted: widest(&self.factors)?,
            through_f32: widens
                && (self.factors[1] == DType::Bf16
                    || recipe.weight_group().is_some()
                    || self.factors[1].is_fp8()),
            transposes: sides().any(|side| {
                self.routes[side] == Route::Transposed
                    || (self.routes[side], recipe.orders[side]) == (Route::Blocked, Order::ColMajor)
            }),
            widens,
        })
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Conversion {
    /// The widest type that is copied into UB.
    pub raw: DType,
    /// The widest type that is copied out of UB.
    pub converted: DType,
    pub widens: bool,
    /// Whether values pass through f32, to be scaled or because no cast goes straight to bf16 or fp8.
    pub through_f32: bool,
    pub transposes: bool,
}

impl Conversion {
    /// The number of f32 scratch chunks that the conversion needs in UB.
    pub fn scratch(&self) -> usize {
        usize::from(self.through_f32) + usize::from(self.widens && self.transposes)
    }
}

/// One of the inputs that `quant` brings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScaleInput {
    pub name: &'static str,
    pub dtype: DType,
    pub order: Order,
    /// 0 if it scales A, and 1 if B.
    pub side: usize,
    /// The rows and columns of that operand that share one of its values.
    pub block: [usize; 2],
}

impl ScaleInput {
    pub fn is_optional(&self) -> bool {
        self.name == B_ZERO
    }
}

/// By default a group's scale has A's type if that has 16 bits, and its zero point the scale's type. Other scales are f32.
pub(crate) fn scale_inputs(recipe: &Recipe) -> Vec<ScaleInput> {
    let Some(quant) = recipe.quant else { return Vec::new() };
    let dequantises = recipe.weight_group().is_some();
    let typed = |name: &str, usual| recipe.input_dtypes.get(name).copied().unwrap_or(usual);
    let usual = match quant {
        Quant::Mx => DType::E8m0,
        Quant::Group(_) if recipe.dtypes[0].bits() == 16 => recipe.dtypes[0],
        Quant::Group(_) | Quant::Blocks(_) => DType::F32,
    };
    let input = |name| {
        let side = usize::from(name != A_SCALE);
        let dtype = typed(name, if name == B_ZERO { typed(B_SCALE, usual) } else { usual });
        // The cube takes its scales with k contiguous.
        let order = if (quant, side) == (Quant::Mx, 1) { Order::ColMajor } else { Order::RowMajor };
        Some(ScaleInput { name, dtype, order, side, block: quant.blocks()[side]? })
    };
    quant
        .inputs()
        .into_iter()
        .filter(|&name| dequantises || name != B_ZERO)
        .filter_map(input)
        .collect()
}
