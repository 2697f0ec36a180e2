//! Which kernels make calls that take several instructions, and so need the scratch at the end of UB.

use catlass_base::epilogue::{Opcode, Operand};
use catlass_base::isa::{Form, Mnemonic, Number};
use catlass_base::soc::CastRoute;
use catlass_base::{DType, Extent, Order, Soc, Step};

use super::{Config, Input, Route, scale_inputs, vector_program, vector_programs};

pub(super) fn needs_scratch(config: &Config) -> bool {
    let (recipe, dataflow) = (&config.recipe, config.dataflow());
    let (finishes, conversion) =
        (config.placement().uses_vector_unit(), dataflow.conversion(recipe));
    // A user's template may make any call.
    let is_unknown = !recipe.policy.templates.is_empty() && (finishes || conversion.is_some());
    let repeats_scales = recipe.k_block().is_some()
        || (recipe.weight_group().is_some() && recipe.orders[1].runs_down());
    is_unknown
        || repeats_scales
        || dataflow.always_repacks()
        || (finishes && epilogue_needs_scratch(config))
        || casts(config).into_iter().any(|[from, to]| cast_needs_scratch(&recipe.soc, from, to))
}

/// The types that the kernel's vector unit converts or copies between.
pub(crate) fn casts(config: &Config) -> Vec<[DType; 2]> {
    let (recipe, dataflow, mut casts) = (&config.recipe, config.dataflow(), Vec::new());
    let through_f32 = dataflow.conversion(recipe).is_some_and(|it| it.through_f32);
    for side in [0, 1].into_iter().filter(|&side| dataflow.routes[side] != Route::Direct) {
        let (given, factor) = (recipe.dtypes[side], dataflow.factors[side]);
        if through_f32 && given != factor {
            casts.extend([[given, DType::F32], [DType::F32, factor]]);
        } else {
            casts.push([given, factor]);
        }
    }
    let scales = scale_inputs(recipe).into_iter().filter(|_| !recipe.is_microscaled());
    casts.extend(scales.map(|input| [input.dtype, DType::F32]));
    if config.placement().uses_vector_unit() {
        let program = vector_program(config);
        let inputs = Input::of(recipe, config.placement().vector);
        casts.extend(inputs.iter().map(|input| [input.dtype, DType::F32]));
        casts.extend(recipe.quantises_rows().then_some([DType::F32, recipe.dtypes[2]]));
        let is_float = |operand| operand == Operand::Slot(0);
        let last = program.instructions().last().filter(|last| last.opcode == Opcode::Cast);
        casts.extend(
            last.filter(|last| is_float(last.operands[1])).map(|_| [DType::F32, recipe.dtypes[2]]),
        );
    }
    casts
}

fn cast_needs_scratch(soc: &Soc, from: DType, to: DType) -> bool {
    let (source, target) = (Number::of(from), Number::of(to));
    match soc.cast_route(source, target) {
        // The last byte of a row is copied by a cast, and the last i4 of a row is cast apart.
        _ if source == target || from.bits() == 4 => from.bits() <= 8,
        CastRoute::Direct(_) | CastRoute::StandIn => false,
        CastRoute::ByBits => from == DType::F8e4m3,
        CastRoute::Through(_) => true,
    }
}

fn epilogue_needs_scratch(config: &Config) -> bool {
    let (recipe, placement) = (&config.recipe, config.placement());
    let lacks = |mnemonic| {
        [Number::F32, Number::I32].into_iter().any(|it| !recipe.soc.has(mnemonic, Form::Type(it)))
    };
    let takes_several = |opcode: Opcode| match opcode {
        Opcode::Equal | Opcode::Mask => true,
        Opcode::MaxScalar | Opcode::MinScalar | Opcode::Gelu | Opcode::Tanh => {
            lacks(Mnemonic::Maxs) || lacks(Mnemonic::Mins)
        }
        Opcode::LeakyRelu => !recipe.soc.has(Mnemonic::LeakyRelu, Form::Type(Number::F32)),
        Opcode::Cast
        | Opcode::Fill
        | Opcode::Abs
        | Opcode::Exp
        | Opcode::Ln
        | Opcode::Sqrt
        | Opcode::Add
        | Opcode::Sub
        | Opcode::Mul
        | Opcode::Div
        | Opcode::Max
        | Opcode::Min
        | Opcode::AddScalar
        | Opcode::MulScalar
        | Opcode::Axpy
        | Opcode::GeluTanh
        | Opcode::Silu
        | Opcode::Sigmoid => false,
    };
    placement.transposes
        || recipe.orders[2] == Order::Zn
        || Input::of(recipe, placement.vector).iter().any(|input| input.extent == Extent::PerRow)
        || recipe.steps().any(|step| matches!(step, Step::SwigluInterleaved | Step::QuantizeRows))
        || vector_programs(config).any(|it| it.instructions().any(|it| takes_several(it.opcode)))
}
