//! Trains a small network to grade wines, with GEMMs in `f16` and master weights in `f32`.
//!
//! Small gradients would underflow in `f16`, so the backward pass is multiplied by
//! `amp_loss_scale`. If that overflows, the step is skipped and the scale is halved. After a few
//! good steps it is doubled.

mod reference;

use anyhow::{Result, ensure};
use catlass_atb::{Graph, Op, Settings, View};
use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, Context};
use catlass_runtime::{DType, Device, Registry};
use ndarray::Array2;

use crate::reference::Reference;

const STEPS: usize = 40;
const RATE: f32 = 1.0;
const FIRST_SCALE: f32 = (1 << 20) as f32;
const STEPS_BEFORE_DOUBLING: usize = 4;

/// Builds one training step. Its outputs are the loss, a number that is finite only if all
/// gradients are, and the updated parameters.
fn training_step() -> Graph {
    let mut it = Graph::new("step");
    let [x, target, rows, rate] = it.inputs(["x", "target", "rows", "rate"]);
    let parameters @ [w1, b1, w2, b2] = it.inputs(["w1", "b1", "w2", "b2"]);
    let [x, w1, w2] =
        [x, w1, w2].map(|v| it.node("half", Op::new("Cast").option("to", "f16"), &[v]));
    let sum = |axis: i32| Op::new("ReduceSum").option("axes", axis);

    let hidden = it.node("layer1", "MatMul", &[x, w1]);
    let hidden = it.bias("bias1", hidden, b1);
    let hidden = it.node("tanh", "Tanh", &[hidden]);
    let logits = it.node("layer2", "MatMul", &[hidden, w2]);
    let logits = it.bias("bias2", logits, b2);
    let chances = it.node("softmax", Op::new("Softmax").output_dtype(DType::F32), &[logits]);
    let right = it.node("pick", "Mul", &[chances, target]);
    let right = it.node("chance", sum(1), &[right]);
    let loss =
        ["Log", "ReduceMean", "Neg"].into_iter().fold(right, |v, op| it.node("loss", op, &[v]));

    let [x_t, hidden_t, w2_t] = [x, hidden, w2].map(|v| it.view(v, View::Transpose));
    let outer = it.node("error", "Sub", &[chances, target]);
    let outer = it.node("mean", "Div", &[outer, rows]);
    let outer = it.node("scale", Op::new("LossScale").output_dtype(DType::F16), &[outer]);
    let back = it.node("back", "MatMul", &[outer, w2_t]);
    let lost = (0..2).fold(back, |v, _| it.node("tanh'", "Mul", &[v, hidden]));
    let inner = it.node("tanh'", "Sub", &[back, lost]);
    let gradients = [
        it.node("dw1", "MatMul", &[x_t, inner]),
        it.node("db1", sum(0), &[inner]),
        it.node("dw2", "MatMul", &[hidden_t, outer]),
        it.node("db2", sum(0), &[outer]),
    ];
    let unscale = Op::new("LossUnscale").output_dtype(DType::F32);
    let gradients = gradients.map(|v| it.node("unscale", unscale.clone(), &[v]));

    let sums = gradients.map(|v| it.node("check", "ReduceSum", &[v]));
    let check = sums[1..].iter().fold(sums[0], |all, &v| it.node("check", "Add", &[all, v]));
    [loss, check].into_iter().for_each(|v| it.output(v));
    for (parameter, gradient) in parameters.into_iter().zip(gradients) {
        let change = it.node("change", "Mul", &[gradient, rate]);
        let next = it.node("descend", "Sub", &[parameter, change]);
        it.output(next);
    }
    it
}

fn main() -> Result<()> {
    let (mut registry, mut npu) = (Registry::new(), Device::new("Ascend910B2")?);
    catlass_ops_math::register_all(&mut registry)?;
    catlass_ops_nn::register_all(&mut registry)?;
    let (context, mut reference) = (Context::new(&registry), Reference::new());
    context.state().set(AMP_LOSS_SCALE, FIRST_SCALE)?;

    let numbers = [reference.x.nrows() as f32, RATE].map(|it| Array2::from_elem((1, 1), it));
    let arrays = [&reference.x, &reference.target].into_iter().chain(&numbers);
    let upload = |it: &Array2<f32>| npu.upload(&Vec::from_iter(it.iter().copied()), it.shape());
    let mut inputs: Vec<_> =
        arrays.chain(&reference.parameters).map(upload).collect::<Result<_, _>>()?;
    let descs = Vec::from_iter(inputs.iter().map(|input| input.desc().clone()));
    let runner = training_step().setup(&context, &mut npu, &descs, Settings::new())?;

    println!("step  scale  loss    f32 reference");
    let (mut losses, mut skipped, mut streak) = (Vec::new(), 0, 0);
    for step in 1..=STEPS {
        let scale = *context.state().get::<f32>(AMP_LOSS_SCALE)?;
        let run = runner.execute(&mut npu, &Vec::from_iter(&inputs))?;
        let loss = npu.download::<f32>(&run.outputs()[0])?[0];
        let has_overflowed = !npu.download::<f32>(&run.outputs()[1])?[0].is_finite();
        let expected = reference.step(if has_overflowed { 0.0 } else { RATE });
        let remark = if has_overflowed { "  overflow: skipped" } else { "" };
        println!("{step:4}  2^{:<3}  {loss:.4}  {expected:.4}{remark}", scale.log2());
        ensure!((loss - expected).abs() < 1e-3, "the loss has left the reference");
        losses.push(loss);

        if has_overflowed {
            (skipped, streak) = (skipped + 1, 0);
            context.state().set(AMP_LOSS_SCALE, scale / 2.0)?;
            continue;
        }
        inputs[4..].clone_from_slice(&run.outputs()[2..]);
        streak += 1;
        if streak % STEPS_BEFORE_DOUBLING == 0 {
            context.state().set(AMP_LOSS_SCALE, scale * 2.0)?;
        }
    }
    println!("{skipped} steps skipped; {:.0} simulated µs a step", npu.elapsed_us() / STEPS as f64);
    ensure!(
        skipped > 0 && losses[STEPS - 1] < losses[0] / 2.0,
        "it has not overflowed, or not learnt"
    );
    Ok(())
}

#[test]
fn the_loss_falls_with_the_reference_and_overflows_are_skipped() {
    main().unwrap();
}
