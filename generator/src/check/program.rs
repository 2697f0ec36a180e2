//! A recipe's vector epilogue as instructions: its steps, then saturation and the cast to C's type.

use catlass_base::DType;
use catlass_base::epilogue::{Opcode, Operand, Program, Step};

use super::epilogue::{clamps_f32, clamps_i32, integer_steps};
use super::{Config, Input};
use crate::recipe::{EpilogueStep, Recipe, around_break};

/// All of a kernel's programs.
pub(crate) fn vector_programs(config: &Config) -> impl Iterator<Item = Program<'_>> {
    product_program(config).into_iter().chain([vector_program(config)])
}

/// The vector steps before `swiglu` or a reference, which leave f32 in the piece's own place.
pub(crate) fn product_program(config: &Config) -> Option<Program<'_>> {
    let [before, _] = around_break(config.placement().vector)?;
    let (mut program, x) = from_accumulators(config, before);
    if x != Operand::Slot(0) {
        program.start_step();
        program.emit(Opcode::Cast, [Operand::Slot(0), x]);
    }
    Some(program)
}

/// The vector steps that make a piece of C, from the accumulators or from such a step's result. Rows
/// that are yet to be quantised stay f32.
pub(crate) fn vector_program(config: &Config) -> Program<'_> {
    let (recipe, steps) = (&config.recipe, output_steps(config));
    let (program, x) = match around_break(&recipe.epilogue) {
        Some(_) => {
            let mut program = empty_program(recipe, steps);
            let x = lower(&mut program, steps, Operand::Slot(0));
            (program, x)
        }
        None => from_accumulators(config, steps),
    };
    rounded(program, x, recipe)
}

/// The steps of [`vector_program`].
pub(crate) fn output_steps(config: &Config) -> &[EpilogueStep] {
    let all = config.placement().vector;
    let steps = around_break(all).map_or(all, |[_, after]| after);
    &steps[..steps.len() - usize::from(config.recipe.quantises_rows())]
}

/// The f32 pieces of scratch that the vector epilogue needs.
pub(crate) fn scratch_pieces(config: &Config) -> usize {
    /// What docs/templates.md promises to `own_step`.
    const OF_OWN_STEP: usize = 3;
    let recipe = &config.recipe;
    let of_rows =
        if recipe.reference().is_some() { OF_OWN_STEP } else { recipe.quantises_rows().into() };
    vector_programs(config).map(|program| program.scratch()).fold(of_rows, usize::max)
}

fn empty_program<'a>(recipe: &Recipe, steps: &'a [EpilogueStep]) -> Program<'a> {
    Program::new(Input::of(recipe, steps).into_iter().map(|input| (input.name, input.dtype)))
}

/// The first vector steps, and where their result is.
fn from_accumulators<'a>(config: &Config, steps: &'a [EpilogueStep]) -> (Program<'a>, Operand<'a>) {
    let recipe = &config.recipe;
    let mut program = empty_program(recipe, steps);
    let is_integer = recipe.sums().is_integer();
    let x = if is_integer { Operand::Integers } else { Operand::Slot(0) };
    let done_earlier = recipe.epilogue.len() - config.placement().vector.len();
    let (exact, rest) = steps.split_at(integer_steps(recipe).saturating_sub(done_earlier));
    for step in exact {
        program.start_step();
        if step.step == Step::Relu {
            program.emit(Opcode::MaxScalar, [x, x, Operand::Number(0.0)]);
        } else {
            let bias = Operand::Input("bias");
            if clamps_i32(recipe) {
                make_room_for(&mut program, bias);
            }
            program.emit(Opcode::Add, [x, x, bias]);
        }
    }
    let x = lower(&mut program, rest, x);
    (program, x)
}

fn lower<'a>(program: &mut Program<'a>, steps: &'a [EpilogueStep], x: Operand<'a>) -> Operand<'a> {
    steps.iter().fold(x, |x, step| {
        program.start_step();
        let x = as_floats(program, x);
        program.lower(&step.formula, x)
    })
}

fn rounded<'a>(mut program: Program<'a>, mut x: Operand<'a>, recipe: &Recipe) -> Program<'a> {
    if clamps_f32(recipe) {
        program.start_step();
        x = as_floats(&mut program, x);
        saturate(&mut program, x);
    }

    let c = if recipe.quantises_rows() { DType::F32 } else { recipe.dtypes[2] };
    let last = program.steps.last_mut().and_then(|step| step.last_mut());
    let is_stored_as_is = c == if x == Operand::Integers { DType::I32 } else { DType::F32 };
    match last.filter(|last| is_stored_as_is && last.operands[0] == x && !last.is_guarded) {
        Some(last) => last.operands[0] = Operand::Out,
        None => {
            program.start_step();
            let x = if is_stored_as_is { x } else { as_floats(&mut program, x) };
            program.emit(Opcode::Cast, [Operand::Out, x]);
        }
    }
    program
}

fn as_floats<'a>(program: &mut Program<'a>, x: Operand<'a>) -> Operand<'a> {
    if x != Operand::Integers {
        return x;
    }
    program.emit(Opcode::Cast, [Operand::Slot(0), x]);
    Operand::Slot(0)
}

/// Turns NaN into zero, and an infinity into the largest `f32`. The output's slot holds the mask.
fn saturate<'a>(program: &mut Program<'a>, x: Operand<'a>) {
    use Operand::{Number, Out};
    program.emit(Opcode::Equal, [Out, x, x]);
    program.emit(Opcode::Mask, [x, Out, Number(0.0)]);
    program.emit(Opcode::MaxScalar, [x, x, Number(f32::MIN)]);
    program.emit(Opcode::MinScalar, [x, x, Number(f32::MAX)]);
}

/// Clamps i32 accumulators so that adding `bias` cannot wrap: from below to MIN − min(bias, 0),
/// and from above to MAX − max(bias, 0). The output's slot holds each bound.
fn make_room_for<'a>(program: &mut Program<'a>, bias: Operand<'a>) {
    use Operand::{Integers, Number, Out};
    let subtract_from_min = |program: &mut Program<'a>, part| {
        program.emit(part, [Out, bias, Number(0.0)]);
        program.emit(Opcode::MulScalar, [Out, Out, Number(-1.0)]);
        program.emit(Opcode::AddScalar, [Out, Out, Number(i32::MIN as f32)]);
    };
    subtract_from_min(program, Opcode::MinScalar);
    program.emit(Opcode::Max, [Integers, Integers, Out]);

    // A scalar operand is an f32, which cannot hold MAX. MIN − 1 wraps to it.
    subtract_from_min(program, Opcode::MaxScalar);
    program.emit(Opcode::AddScalar, [Out, Out, Number(-1.0)]);
    program.emit(Opcode::Min, [Integers, Integers, Out]);
}
