//! `Gemm(a, b, [c])`: `alpha * a × b + beta * c`, with one rounding.

use catlass_ops_base::{Map, Op, floats};
use catlass_runtime::boost_comm::{
    OpType, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::{DType, Result, TensorDesc};

use crate::matmul;

const GEMM: Signature = Signature::new("Gemm", OpType::Matrix, &["a", "b"], infer)
    .with_options(&[
        ("alpha", OptionType::Number),
        ("beta", OptionType::Number),
        ("transA", OptionType::Flag),
        ("transB", OptionType::Flag),
    ])
    .with_named_inputs(&["c"], validate)
    .accumulating_onto("c");

pub(crate) const KERNEL: Op = Op::new("gemm", GEMM, tile)
    .checking(|request| floats(&request.soc, request.tensors()).and(matmul::check(request)));

fn factors(inputs: &[TensorDesc], options: &Options) -> [TensorDesc; 2] {
    [(0, "transA"), (1, "transB")].map(|(index, flag)| match options.flag(flag) {
        Some(true) => inputs[index].t(),
        _ => inputs[index].clone(),
    })
}

fn infer(inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
    let [a, b] = factors(inputs, options);
    match (a.shape(), b.shape()) {
        (&[m, k], &[rows, n]) if k == rows => Ok(TensorDesc::new(a.dtype(), [m, n])),
        _ => Err(format!(
            "after `transA` and `transB`, A and B must be m × k and k × n, not {a} and {b}"
        )),
    }
}

fn validate(request: &Request) -> Result<(), String> {
    let c = request.named_input("c").map(|c| c.broadcast_to(request.output.shape()));
    c.transpose().map(drop).map_err(|error| format!("`c`: {error}"))
}

fn tile(request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
    let [a, b] = factors(&request.inputs, &request.options);
    let (a, b, y) = (operands.inputs[0].view(a), operands.inputs[1].view(b), &operands.output);
    let [alpha, beta] = ["alpha", "beta"].map(|name| request.options.number(name).unwrap_or(1.0));
    // When beta is 0, C is not read, so a NaN in it cannot reach the output.
    let c = operands.named_input("c").filter(|_| beta != 0.0);
    if alpha == 1.0 && c.is_none() {
        return matmul::multiply(tiling, y, [&a, &b], false);
    }

    let accumulator = tiling.scratch(TensorDesc::new(DType::F32, y.shape()));
    matmul::multiply(tiling, &accumulator, [&a, &b], false)?;
    let (adds, inputs) = (c.is_some(), Vec::from_iter([accumulator].into_iter().chain(c.cloned())));
    Map::new("Gemm", y, &inputs).tile(tiling, move |core, piece| {
        let accumulator = piece.load(core, 0, 0);
        core.mul_scalar(accumulator, accumulator, alpha);
        if adds {
            let c = piece.load(core, 1, 1);
            core.axpy(accumulator, c, beta);
        }
        accumulator
    })
}
