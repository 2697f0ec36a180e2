//! The steps of an epilogue as a launch of their own, for where no kernel fuses them.

use catlass_base::epilogue::{Instruction, Opcode, Operand as Value, Program};
use catlass_ops_base::{Map, Op, Piece};
use catlass_runtime::boost_comm::{Dispatch, EPILOGUE, Operand, Operands, Request, Tiling};
use catlass_runtime::kernel::{Core, Local};
use catlass_runtime::{DType, Error, Result, Step};

use crate::rows;

pub(crate) const KERNEL: Op = Op::new("epilogue", EPILOGUE, |request, operands, tiling| {
    rows::apply(&request.epilogue, saturates(request), operands, tiling)
})
.checking(check)
.fusing();

pub(crate) fn saturates(request: &Request) -> bool {
    request.options.flag("saturate") == Some(true)
}

fn check(request: &Request) -> Result<(), String> {
    if request.epilogue.iter().any(Step::is_reference) {
        return Err("only a recipe with that `reference` computes it".into());
    }
    let output = request.output.dtype();
    if request.epilogue.contains(&Step::QuantizeRows) && !request.soc.vector_writes(output) {
        return Err(format!("{} cannot convert to {output}", request.soc.name()));
    }
    request.epilogue.split(|step| !step.is_element_wise()).try_for_each(|run| lower(run).map(drop))
}

/// The steps' instructions, and the slot that holds their result.
fn lower(steps: &[Step]) -> Result<(Program<'static>, Value<'static>), String> {
    let (mut program, mut x) = (Program::new([]), Value::Slot(0));
    for step in steps {
        program.start_step();
        let lowered = program.lower_step(step, x);
        x = lowered.ok_or_else(|| format!("only a generated kernel has the step {step}"))?;
    }
    Ok((program, x))
}

/// Applies element-wise steps to the first of the operands' inputs.
pub(crate) fn apply(
    name: &'static str,
    steps: &[Step],
    saturates: bool,
    operands: &Operands,
    tiling: &mut Tiling,
) -> Result<()> {
    let (y, mut inputs) = (&operands.output, vec![operands.inputs[0].clone()]);
    for (name, extent) in steps.iter().filter_map(Step::input) {
        let input = operands.named_input(name);
        let view =
            input.and_then(|input| Some(input.view(extent.beside(input.desc(), y.shape())?)));
        inputs
            .push(view.ok_or_else(|| Error::Invalid(format!("`{name}` does not fit the output")))?);
    }
    let combines = steps.contains(&Step::LinearCombination);
    let factors = move |dispatch: &Dispatch| {
        Ok(if combines { [dispatch.scalar("alpha")?, dispatch.scalar("beta")?] } else { [1.0; 2] })
    };
    // A fused kernel does these steps on the accumulators themselves, and `f32` would lose their low bits.
    let is_exact = steps.iter().all(|step| matches!(step, Step::Bias | Step::Relu))
        && inputs.iter().chain([y]).map(Operand::dtype).all(|dtype| dtype == DType::I32);
    let (program, result) = lower(steps).map_err(Error::Invalid)?;
    // Each step's input, if it has one, is loaded into the register after that step's own slots.
    let spare =
        |step: &[Instruction]| step.iter().map(Instruction::last_slot).max().unwrap_or(0) + 1;
    let mut next_input = 1..;
    let loads = Vec::from_iter(steps.iter().zip(&program.steps).map(|(step, instructions)| {
        Some((step.input().and_then(|_| next_input.next())?, spare(instructions)))
    }));
    let last =
        loads.iter().flatten().map(|&(_, register)| register).fold(program.scratch(), usize::max);
    let map = Map::new(name, y, &inputs).registers(last + 1).saturating(saturates);
    let map = if is_exact { map.in_type(DType::I32) } else { map };
    map.tile_with(tiling, factors, move |core, piece, &factors| {
        piece.load(core, 0, 0);
        for (instructions, &load) in program.steps.iter().zip(&loads) {
            let step = Executor { piece, factors, load };
            instructions.iter().for_each(|instruction| step.issue(core, instruction));
        }
        Executor { piece, factors, load: None }.matrix(core, result)
    })
}

/// Issues the instructions of one step on one piece.
struct Executor<'a> {
    piece: &'a Piece<'a>,
    /// `alpha` and `beta`.
    factors: [f32; 2],
    /// The step's input, and the register to load it into.
    load: Option<(usize, usize)>,
}

impl Executor<'_> {
    fn matrix(&self, core: &mut Core, value: Value) -> Local {
        match (value, self.load) {
            (Value::Slot(slot), _) => self.piece.register(slot),
            (Value::Input(_), Some((input, register))) => self.piece.load(core, input, register),
            _ => unreachable!("a step on f32 inputs has no matrix {value:?}"),
        }
    }

    fn issue(&self, core: &mut Core, instruction: &Instruction) {
        let [alpha, beta] = self.factors;
        if instruction.is_guarded && beta == 0.0 {
            return;
        }
        let (mut matrices, mut number) = ([self.piece.register(0); 4], 0.0);
        for (matrix, &operand) in matrices.iter_mut().zip(&instruction.operands) {
            match operand {
                Value::Number(constant) => number = constant,
                Value::Scalar(name) => number = if name == "alpha" { alpha } else { beta },
                value => *matrix = self.matrix(core, value),
            }
        }
        let [to, a, b, c] = matrices;
        match instruction.opcode {
            Opcode::Cast => core.cast(to, a),
            Opcode::Fill => core.fill(to, number),
            Opcode::Equal => core.equal(to, a, b),
            Opcode::Mask => core.mask(to, a, number),
            Opcode::Abs => core.abs(to, a),
            Opcode::Exp => core.exp(to, a),
            Opcode::Ln => core.ln(to, a),
            Opcode::Sqrt => core.sqrt(to, a),
            Opcode::Add => core.add(to, a, b),
            Opcode::Sub => core.sub(to, a, b),
            Opcode::Mul => core.mul(to, a, b),
            Opcode::Div => core.div(to, a, b),
            Opcode::Max => core.max(to, a, b),
            Opcode::Min => core.min(to, a, b),
            Opcode::AddScalar => core.add_scalar(to, a, number),
            Opcode::MulScalar => core.mul_scalar(to, a, number),
            Opcode::MaxScalar => core.max_scalar(to, a, number),
            Opcode::MinScalar => core.min_scalar(to, a, number),
            Opcode::LeakyRelu => core.leaky_relu(to, a, number),
            Opcode::Axpy => core.axpy(to, a, number),
            Opcode::Gelu => core.gelu(to, a, b, c),
            Opcode::GeluTanh => core.gelu_tanh(to, a, b),
            Opcode::Silu => core.silu(to, a, b),
            Opcode::Sigmoid => core.sigmoid(to, a, b),
            Opcode::Tanh => core.tanh(to, a, b, c),
        }
    }
}
