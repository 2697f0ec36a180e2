//! The rule that the chip has the instructions which a kernel cannot do without.

use catlass_base::epilogue::Opcode;
use catlass_base::isa::{Form, Memory, Mnemonic, Number};

use super::{Config, Violation, vector_program};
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
    needs.push(match recipe.soc.is_coupled() {
        true => (&[Unload], Form::Path(L0c, Ub)),
        false => (&[Fixpipe], Form::Path(L0c, Global)),
    });
    if placement.uses_vector_unit() || dataflow.conversion(recipe).is_some() {
        for path in [Form::Path(Global, Ub), Form::Path(Ub, Global)] {
            needs.extend::<[Need; 2]>([(&[DataCopy], path), (&[DataCopyPad], path)]);
        }
    }
    if dataflow.always_repacks() || (placement.uses_vector_unit() && placement.transposes) {
        needs.push((&[TransDataTo5HD], Form::Type(Number::U16)));
    }
    if placement.uses_vector_unit() {
        let program = vector_program(config);
        let arithmetic = program.instructions().flat_map(|it| arithmetic(it.opcode));
        needs.extend(arithmetic.map(|it| (std::slice::from_ref(it), Form::Type(Number::F32))));
    }
    needs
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
