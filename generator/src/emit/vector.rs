//! An epilogue's vector instructions, as Rust.

use catlass_base::epilogue::{Instruction, Opcode, Operand, Program};
use catlass_base::{Extent, text};
use serde::Serialize;

use super::literal;
use crate::check::{Config, Input, constant, output_steps, product_program, vector_program};
use crate::recipe::{EpilogueStep, around_break};

/// The `vector` of a template's context.
#[derive(Serialize)]
pub(super) struct Vector {
    transposes: bool,
    inputs: Vec<Load>,
    /// The function that makes a piece of C.
    #[serde(flatten)]
    output: Function,
    /// The function for the steps before `swiglu` or a reference, if they have any instruction.
    product: Option<Function>,
}

/// One program, as the body of a function.
#[derive(Serialize)]
struct Function {
    summary: String,
    lints: &'static str,
    reads_scalars: bool,
    reads_inputs: bool,
    /// The name of the piece as it comes.
    sums: String,
    /// A `let` for each other matrix that the steps name.
    declarations: Vec<String>,
    /// The statements of each step.
    steps: Vec<String>,
}

/// How a piece's part of an input comes to UB.
#[derive(Serialize)]
struct Load {
    name: String,
    /// The arguments of `block` that select it.
    block: String,
    slots: String,
    /// Whether it is only needed when `beta` is not zero.
    is_guarded: bool,
    /// Whether it lines up with the columns that `swiglu` gives.
    is_halved: bool,
}

pub(super) fn of(config: &Config) -> Vector {
    let (recipe, placement) = (&config.recipe, config.placement());
    let (product, output) = (product_program(config), vector_program(config));
    let load = |Input { name, extent, .. }: Input| {
        let is_halved = recipe.is_halved(name) && extent != Extent::PerRow;
        let piece = if is_halved { "output" } else { "piece" };
        let instructions = product.iter().chain([&output]).flat_map(Program::instructions);
        let mut readers = instructions.filter(|it| it.operands.contains(&Operand::Input(name)));
        let in_reference =
            recipe.reference().iter().any(|it| it.formula.inputs().contains(&(name, extent)));
        Load {
            name: name.to_owned(),
            block: match extent {
                Extent::Matrix => format!("{piece}.row, {piece}.col, {piece}.m, {piece}.n"),
                Extent::PerRow => format!("{piece}.row, 0, {piece}.m, 1"),
                Extent::PerColumn => format!("0, {piece}.col, 1, {piece}.n"),
            },
            slots: constant("IN", name),
            is_guarded: !in_reference && readers.all(|instruction| instruction.is_guarded),
            is_halved,
        }
    };
    let has_integers = config.recipe.sums().is_integer();
    let before = around_break(placement.vector).map(|[before, _]| before);
    let product_function = |(program, steps): (&Program, _)| {
        let summary = match names_of(steps) {
            None => "Converts the accumulators to f32, in place.".to_owned(),
            Some(names) => format!("Applies {names} in place, to give f32."),
        };
        let shape_from = if has_integers { "sums" } else { "x" };
        Function { summary, ..function(config, program, steps, has_integers, shape_from) }
    };
    let steps = output_steps(config);
    let summary = match (names_of(steps), recipe.quantises_rows()) {
        (None, false) => "Rounds to C's type.".to_owned(),
        (None, true) => "Gives the piece as f32.".to_owned(),
        (Some(names), false) => format!("Applies {names}, and rounds once."),
        (Some(names), true) => format!("Applies {names}, to give f32."),
    };
    let has_integers = has_integers && before.is_none();
    Vector {
        transposes: placement.transposes,
        inputs: Input::of(recipe, placement.vector).into_iter().map(load).collect(),
        output: Function { summary, ..function(config, &output, steps, has_integers, "out") },
        product: product
            .as_ref()
            .filter(|it| !it.steps.is_empty())
            .zip(before)
            .map(product_function),
    }
}

fn names_of(steps: &[EpilogueStep]) -> Option<String> {
    (!steps.is_empty()).then(|| text::list(steps.iter().map(|it| format!("`{}`", it.step.name()))))
}

/// All but the summary. `shape_from` names the parameter that has the piece's shape.
fn function(
    config: &Config,
    program: &Program,
    steps: &[EpilogueStep],
    starts_as_integers: bool,
    shape_from: &str,
) -> Function {
    let inputs = Input::of(&config.recipe, steps);
    let operands = || program.instructions().flat_map(|instruction| &instruction.operands);
    let uses = |operand: Operand| operands().any(|used| *used == operand);

    let mut declarations = Vec::new();
    if starts_as_integers && uses(Operand::Slot(0)) {
        declarations.push("let x = sums.holding(DType::F32);".to_owned());
    }
    let mut declare = |operand, slots: &str, index: &str, extent| {
        let shape = match (extent, config.placement().transposes) {
            (Extent::Matrix, _) => format!("{shape_from}.rows(), {shape_from}.cols()"),
            (Extent::PerRow, false) | (Extent::PerColumn, true) => {
                format!("{shape_from}.rows(), 1")
            }
            (Extent::PerRow, true) | (Extent::PerColumn, false) => {
                format!("1, {shape_from}.cols()")
            }
        };
        declarations.push(format!("let {} = {slots}.slot({index}, {shape});", name(operand)));
    };
    for &Input { name, extent, .. } in &inputs {
        declare(Operand::Input(name), &constant("IN", name), "stage", extent);
        if program.widened.contains(name) {
            declare(Operand::Widened(name), &constant("F32", name), "0", extent);
        }
    }
    for slot in 0..program.scratch() {
        declare(Operand::Slot(slot + 1), "UB_SCRATCH", &slot.to_string(), Extent::Matrix);
    }

    let sums = if starts_as_integers { Operand::Integers } else { Operand::Slot(0) };
    Function {
        summary: String::new(),
        lints: literal::lints(operands().filter_map(|operand| {
            if let Operand::Number(number) = operand { Some(*number) } else { None }
        })),
        reads_scalars: operands().any(|operand| matches!(operand, Operand::Scalar(_))),
        reads_inputs: !inputs.is_empty(),
        // A formula need not read `x`.
        sums: match uses(sums) || name(sums) == shape_from {
            true => name(sums),
            false => format!("_{}", name(sums)),
        },
        declarations,
        steps: program.steps.iter().map(|step| statements(step)).collect(),
    }
}

fn name(operand: Operand) -> String {
    match operand {
        Operand::Integers => "sums".to_owned(),
        Operand::Slot(0) => "x".to_owned(),
        Operand::Slot(1) => "scratch".to_owned(),
        Operand::Slot(slot) => format!("scratch_{slot}"),
        Operand::Out => "out".to_owned(),
        Operand::Input(name) => name.to_owned(),
        Operand::Widened(name) => format!("{name}_f32"),
        Operand::Number(number) => literal::float(number).to_string(),
        Operand::Scalar(name) => format!("args.{name}"),
    }
}

/// The name of an opcode's method: `mul_scalar` for `MulScalar`.
fn method(opcode: Opcode) -> String {
    let mut name = String::new();
    for letter in format!("{opcode:?}").chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn statements(step: &[Instruction]) -> String {
    let statement = |Instruction { opcode, operands, .. }: &Instruction| {
        format!("core.{}({});", method(*opcode), text::list(operands.iter().copied().map(name)))
    };
    let run = |run: &[Instruction]| {
        let statements: String = run.iter().map(statement).collect();
        if run[0].is_guarded {
            format!("if args.beta != 0.0 {{ {statements} }}")
        } else {
            statements
        }
    };
    step.chunk_by(|a, b| a.is_guarded == b.is_guarded).map(run).collect()
}
