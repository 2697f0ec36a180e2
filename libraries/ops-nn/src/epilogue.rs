//! The steps of an epilogue as a launch of their own, for where no kernel fuses them.

use catlass_ops_base::{Map, Op, Piece};
use catlass_runtime::boost_comm::{Dispatch, EPILOGUE, Operand, Operands, Request, Tiling};
use catlass_runtime::kernel::{Core, Local};
use catlass_runtime::{DType, Error, Result, Step};

pub(crate) const KERNEL: Op = Op::new("epilogue", EPILOGUE, |request, operands, tiling| {
    apply("Epilogue", request.epilogue.clone(), saturates(request), operands, tiling)
})
.checking(check)
.fusing();

pub(crate) fn saturates(request: &Request) -> bool {
    request.options.flag("saturate") == Some(true)
}

fn check(request: &Request) -> Result<(), String> {
    use Step::*;
    let is_known = |step: &&Step| {
        matches!(
            step,
            Bias | Residual | RowScale | ColScale | LinearCombination | Relu | Gelu | GeluTanh
        ) || matches!(step, Silu | Sigmoid | Tanh | LeakyRelu(_) | Clamp(..) | Scale(_) | Shift(_))
    };
    let unknown = request.epilogue.iter().find(|step| !is_known(step));
    unknown.map_or(Ok(()), |step| Err(format!("only a generated kernel has the step {step}")))
}

/// To the first of the operands' inputs.
pub(crate) fn apply(
    name: &'static str,
    steps: Vec<Step>,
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
    // A fused kernel does these steps on the sums themselves, and `f32` would lose their low bits.
    let is_exact = steps.iter().all(|step| matches!(step, Step::Bias | Step::Relu))
        && inputs.iter().chain([y]).map(Operand::dtype).all(|dtype| dtype == DType::I32);
    let map = Map::new(name, y, &inputs).registers(3).saturating(saturates);
    let map = if is_exact { map.in_type(DType::I32) } else { map };
    map.tile_with(tiling, factors, move |core, piece, &factors| {
        let (x, mut input) = (piece.load(core, 0, 0), 0);
        for step in &steps {
            input += usize::from(step.input().is_some());
            compute(core, piece, x, step, input, factors);
        }
        x
    })
}

/// `input` is the tensor that the step reads, if it reads one.
fn compute(
    core: &mut Core,
    piece: &Piece,
    x: Local,
    step: &Step,
    input: usize,
    [alpha, beta]: [f32; 2],
) {
    let [scratch, more] = [1, 2].map(|index| piece.register(index));
    if step.input().is_some() && (*step != Step::LinearCombination || beta != 0.0) {
        piece.load(core, input, 1);
    }
    match *step {
        Step::Bias | Step::Residual => core.add(x, x, scratch),
        Step::RowScale | Step::ColScale => core.mul(x, x, scratch),
        Step::LinearCombination => {
            core.mul_scalar(x, x, alpha);
            if beta != 0.0 {
                core.axpy(x, scratch, beta);
            }
        }
        Step::Relu => core.max_scalar(x, x, 0.0),
        Step::Gelu => core.gelu(x, x, scratch, more),
        Step::GeluTanh => core.gelu_tanh(x, x, scratch),
        Step::Silu => core.silu(x, x, scratch),
        Step::Sigmoid => core.sigmoid(x, x, scratch),
        Step::Tanh => core.tanh(x, x, scratch, more),
        Step::LeakyRelu(slope) => core.leaky_relu(x, x, slope),
        Step::Clamp(low, high) => {
            core.max_scalar(x, x, low);
            core.min_scalar(x, x, high);
        }
        Step::Scale(factor) => core.mul_scalar(x, x, factor),
        Step::Shift(offset) => core.add_scalar(x, x, offset),
        _ => unreachable!("the support check refuses {step}"),
    }
}
