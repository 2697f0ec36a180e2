//! The rule that the chip has the instructions which a kernel cannot do without.

use catlass_base::epilogue::{Opcode, Step};
use catlass_base::isa::{Form, Memory, Mnemonic, Number};

use super::{Config, Violation, vector_programs};
use crate::diagnostic::Code;
use crate::recipe::Op;

/// Any one of some instructions, in one form.
type Need = (&'static [Mnemonic], Form);

pub(super) fn check(config: &Config) -> Option<Violation> {
    let soc = &config.recipe.soc;
    let is_met = |(choices, form): &Need| {
        choices.iter().any(|&mnemonic| soc.has(mnemonic, *form) || soc.stands_in(mnemonic, *form))
    };
    let (choices, form) = needs(config).into_iter().find(|need| !is_met(need))?;
    let message =
        format!("{} has no {} for {form}, which this kernel needs", soc.name(), choices[0]);
    Some(Violation::new(Code::Types, ["soc"], message))
}

fn needs(config: &Config) -> Vec<Need> {
    use Memory::{Global, L0a, L0b, L0c, L1, Ub};
    use Mnemonic::*;
    let (recipe, placement, dataflow) = (&config.recipe, config.placement(), config.dataflow());
    let mut needs: Vec<Need> = vec![(&[LoadData, LoadDataV2], Form::Path(L1, L0b))];
    if recipe.op == Op::Conv2d {
        needs.push((&[DataCopy], Form::Path(Global, L1)));
        needs.push((&[Load3Dv2, Load3Dv1], Form::Path(L1, L0a)));
    } else {
        needs.push((&[Nd2Nz], Form::Path(Global, L1)));
        needs.push((&[LoadData, LoadDataV2], Form::Path(L1, L0a)));
    }
    if recipe.is_microscaled() {
        needs.push((&[Dn2Nz], Form::Path(Global, L1)));
        needs.extend(
            [Memory::L0aMx, Memory::L0bMx].map(|to| (&[LoadDataMx][..], Form::Path(L1, to))),
        );
    }
    needs.push(match recipe.soc.is_coupled() {
        true => (&[Unload], Form::Path(L0c, Ub)),
        false => (&[Fixpipe], Form::Path(L0c, Global)),
    });
    if placement.uses_vector_unit() || dataflow.conversion(recipe).is_some() {
        for path in [Form::Path(Global, Ub), Form::Path(Ub, Global)] {
            needs.extend::<[Need; 2]>([(&[DataCopy], path), (&[DataCopyPad], path)]);
        }
    }
    let turns_pieces = placement.transposes || recipe.pairing() == Some(&Step::SwigluInterleaved);
    if dataflow.always_repacks() || (placement.uses_vector_unit() && turns_pieces) {
        needs.push((&[TransDataTo5HD], Form::Type(Number::U16)));
    }
    if placement.uses_vector_unit() {
        let programs = Vec::from_iter(vector_programs(config));
        let opcodes = programs.iter().flat_map(|it| it.instructions().map(|it| it.opcode));
        let across_rows = recipe.steps().flat_map(opcodes_across_rows).copied();
        let arithmetic = opcodes.chain(across_rows).flat_map(arithmetic);
        needs.extend(arithmetic.map(|it| (std::slice::from_ref(it), Form::Type(Number::F32))));
    }
    needs
}

/// The calls that templates make for a step that is in no program.
fn opcodes_across_rows(step: &Step) -> &'static [Opcode] {
    match step {
        _ if step.pairs_columns() => &[Opcode::Silu, Opcode::Mul],
        Step::QuantizeRows => &[Opcode::Fill, Opcode::Abs, Opcode::Max, Opcode::Div],
        _ => &[],
    }
}

/// The instructions of a step that no others can stand in for.
fn arithmetic(opcode: Opcode) -> &'static [Mnemonic] {
    use Mnemonic::*;
    match opcode {
        Opcode::Cast => &[],
        Opcode::Fill => &[Duplicate],
        Opcode::Abs => &[Abs],
        Opcode::Exp => &[Exp],
        Opcode::Ln => &[Ln],
        Opcode::Sqrt => &[Sqrt],
        Opcode::Add => &[Add],
        Opcode::Sub => &[Sub],
        Opcode::Mul => &[Mul],
        Opcode::Div => &[Div],
        Opcode::Max => &[Max],
        Opcode::Min => &[Min],
        Opcode::AddScalar => &[Adds],
        Opcode::MulScalar => &[Muls],
        Opcode::Axpy => &[Axpy],
        Opcode::MaxScalar | Opcode::MinScalar | Opcode::LeakyRelu => &[Max, Min],
        Opcode::Equal | Opcode::Mask => &[Compare, Select],
        Opcode::Tanh => &[Adds, Muls, Mul, Div],
        Opcode::Gelu | Opcode::GeluTanh | Opcode::Silu | Opcode::Sigmoid => &[Adds, Muls, Exp, Div],
    }
}
