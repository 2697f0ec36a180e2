//! An epilogue's vector instructions, as Rust.

use catlass_base::epilogue::{Instruction, Opcode, Operand};
use catlass_base::{Extent, text};
use serde::Serialize;

use super::literal;
use crate::check::{Config, Input, constant, vector_program};

/// The `vector` of a template's context.
#[derive(Serialize)]
pub(super) struct Vector {
    summary: String,
    lints: &'static str,
    transposes: bool,
    inputs: Vec<Load>,
    reads_scalars: bool,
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
    block: &'static str,
    slots: String,
    /// Whether it is only needed when `beta` is not zero.
    is_guarded: bool,
}

pub(super) fn of(config: &Config) -> Vector {
    let (placement, program) = (config.placement(), vector_program(config));
    let inputs = Input::of(&config.recipe, placement.vector);
    let uses = |operand: Operand| {
        program.instructions().any(|instruction| instruction.operands.contains(&operand))
    };
    let starts_as_integers = config.dataflow().accumulator.is_integer();

    let mut declarations = Vec::new();
    if starts_as_integers && uses(Operand::Slot(0)) {
        declarations.push("let x = sums.holding(DType::F32);".to_owned());
    }
    let mut declare = |operand, slots: &str, index: &str, extent| {
        let shape = match (extent, placement.transposes) {
            (Extent::Matrix, _) => "out.rows(), out.cols()",
            (Extent::PerRow, false) | (Extent::PerColumn, true) => "out.rows(), 1",
            _ => "1, out.cols()",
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

    let load = |&Input { name, extent, .. }: &Input| Load {
        name: name.to_owned(),
        block: match extent {
            Extent::Matrix => "piece.row, piece.col, piece.m, piece.n",
            Extent::PerRow => "piece.row, 0, piece.m, 1",
            Extent::PerColumn => "0, piece.col, 1, piece.n",
        },
        slots: constant("IN", name),
        is_guarded: program.instructions().all(|instruction| {
            instruction.is_guarded || !instruction.operands.contains(&Operand::Input(name))
        }),
    };
    let operands = || program.instructions().flat_map(|instruction| &instruction.operands);
    let steps = text::list(placement.vector.iter().map(|step| format!("`{}`", step.step.name())));
    let sums = if starts_as_integers { Operand::Integers } else { Operand::Slot(0) };
    Vector {
        summary: if steps.is_empty() {
            "Rounds to C's type.".to_owned()
        } else {
            format!("Applies {steps}, and rounds once.")
        },
        lints: literal::lints(operands().filter_map(|operand| {
            if let Operand::Number(number) = operand { Some(*number) } else { None }
        })),
        transposes: placement.transposes,
        inputs: inputs.iter().map(load).collect(),
        reads_scalars: operands().any(|operand| matches!(operand, Operand::Scalar(_))),
        // A formula need not read `x`.
        sums: if uses(sums) { name(sums) } else { format!("_{}", name(sums)) },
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
