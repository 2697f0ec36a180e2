//! Makes the nodes after a product its epilogue, where a registered kernel has that epilogue or the
//! product needs it to fit its type; or merges it with the collective after it.

use catlass_runtime::boost_comm::{Choice, EPILOGUE, OpType, Options, Selection};
use catlass_runtime::{DType, Extent, Registry, Step, TensorDesc};

use crate::Op;
use crate::program::{Chip, Place, Program, Task};

/// No epilogue is longer, and each length costs a route.
const LONGEST_CHAIN: usize = 8;

pub(crate) fn fuse(program: &mut Program, registry: &Registry, chip: Chip) {
    let mut readers = vec![Vec::new(); program.tensors.len()];
    for (index, task) in program.tasks.iter().enumerate() {
        task.reads().for_each(|input| readers[input.tensor].push(Some(index)));
    }
    program.outputs.iter().for_each(|output| readers[output.tensor].push(None));

    // What runs in the place of each task.
    let mut slots: Vec<Vec<Task>> = program.tasks.drain(..).map(|task| vec![task]).collect();
    for first in 0..slots.len() {
        let chain = chain(&slots, &readers, first, |product, follower| {
            absorb(product, follower).or_else(|| overlap(product, follower, registry, chip))
        });
        let is_served = |task: &Task| {
            choose(task, registry, chip).is_some_and(|choice| choice.unfused_epilogue().is_none())
        };
        let least = slots[first].first().and_then(|product| last_scaling(product, &chain));
        for (length, (last, merged)) in chain.iter().enumerate().rev() {
            let tasks = match is_served(merged) {
                true => Some(vec![merged.clone()]),
                false => with_wide_vectors(merged, program, registry),
            };
            let unfused = || {
                let is_needed = least == Some(length) && choose(merged, registry, chip).is_some();
                is_needed.then(|| vec![merged.clone()])
            };
            let fused = tasks.filter(|tasks| tasks.iter().all(is_served));
            if let Some(tasks) = fused.or_else(unfused) {
                slots[first].clear();
                chain[..length].iter().for_each(|(absorbed, _)| slots[*absorbed].clear());
                slots[*last] = tasks;
                break;
            }
        }
    }
    program.tasks = slots.concat();
}

/// The tasks that could join the product at `first`, each with the task that it would then be. That
/// runs in the place of the last, since only then are all of its inputs there.
fn chain(
    slots: &[Vec<Task>],
    readers: &[Vec<Option<usize>>],
    first: usize,
    merge: impl Fn(&Task, &Task) -> Option<Task>,
) -> Vec<(usize, Task)> {
    let mut chain = Vec::<(usize, Task)>::new();
    let [product] = &slots[first][..] else { return chain };
    let is_product = product.signature.op_type() == OpType::Matrix && product.fused.is_empty();
    while is_product && chain.len() < LONGEST_CHAIN {
        let (at, so_far) = chain.last().map_or((first, product), |(at, task)| (*at, task));
        // It would run later, and so after the readers of its second output.
        if !so_far.written.is_empty() {
            break;
        }
        let [Some(next)] = readers[so_far.output.tensor][..] else { break };
        let overwrites = |task: &Task| so_far.reads().any(|it| it.tensor == task.output.tensor);
        let [follower] = &slots[next][..] else { break };
        match merge(so_far, follower) {
            Some(merged) if !slots[at + 1..next].iter().flatten().any(overwrites) => {
                chain.push((next, merged));
            }
            _ => break,
        }
    }
    chain
}

/// The last place in the chain that scales a product of less than 32 bits. The product may only fit its
/// type after that, so it is not stored before.
fn last_scaling(product: &Task, chain: &[(usize, Task)]) -> Option<usize> {
    use Step::*;
    let scalings = |task: &Task| {
        let steps = task.op.epilogue.iter();
        steps.filter(|it| matches!(it, RowScale | ColScale | Scale(_) | LinearCombination)).count()
    };
    let all = scalings(&chain.last()?.1);
    (product.output.desc.dtype().bits() < 32 && all > scalings(product)).then_some(())?;
    chain.iter().position(|(_, merged)| scalings(merged) == all)
}

fn absorb(product: &Task, follower: &Task) -> Option<Task> {
    let (x, op) = (&product.output, &follower.op);
    let is_x = |place: &Place| place.tensor == x.tensor && place.desc.is_like(&x.desc);
    let is_free = op.plugin.is_none() && op.selection == Selection::new();
    let keeps_shape = follower.output.desc.is_like(&x.desc.dense_as(follower.output.desc.dtype()));
    // A convolution's epilogue has its channels for columns, and those are not the last axis.
    let has_columns = matches!(&*product.op.operator, "MatMul" | "GroupedMatMul");
    (is_free
        && keeps_shape
        && (has_columns || op.epilogue.is_empty())
        && !x.desc.dtype().is_integer())
    .then_some(())?;

    let mut merged = product.clone();
    let is_column_vector = |place: &Place| match place.desc.shape() {
        [ones @ .., n] if has_columns => {
            ones.iter().all(|&one| one == 1) && Some(n) == x.desc.shape().last()
        }
        _ => false,
    };
    let (step, operand) = match (&*op.operator, &follower.inputs[..]) {
        (operator, [only]) if is_x(only) && operator == EPILOGUE.name() => {
            (op.options == Options::new()).then_some((None, None))?
        }
        (operator, [only]) if is_x(only) => (Some(activation(operator, &op.options)?), None),
        (operator @ ("Add" | "Mul"), [a, b]) if is_x(a) || is_x(b) => {
            let other = if is_x(a) { b } else { a };
            let is_matrix = other.desc.shape() == x.desc.shape();
            let step = match operator {
                "Add" if is_matrix => Step::Residual,
                "Add" if is_column_vector(other) => Step::Bias,
                "Mul" if is_column_vector(other) => Step::ColScale,
                _ => return None,
            };
            (Some(step), Some(other.clone()))
        }
        _ => return None,
    };
    let name = step.as_ref().and_then(Step::input).map(|(name, _)| name.to_owned());
    for (name, place) in name.zip(operand).into_iter().chain(follower.named_inputs.clone()) {
        merged.named_inputs.iter().all(|(taken, _)| *taken != name).then_some(())?;
        merged.named_inputs.push((name, place));
    }
    (op.scalars.is_empty() || merged.op.scalars.is_empty()).then_some(())?;
    merged.op.scalars.extend(op.scalars.clone());
    merged.op.epilogue.extend(step.into_iter().chain(op.epilogue.clone()));
    merged.fused.push(follower.name.clone());
    merged.output = follower.output.clone();
    merged.written.clone_from(&follower.written);
    Some(merged)
}

/// A product and the collective after it, as the one operator that overlaps the two.
fn overlap(product: &Task, follower: &Task, registry: &Registry, chip: Chip) -> Option<Task> {
    let is_bare =
        |op: &Op| op.plugin.is_none() && op.epilogue.is_empty() && op.selection == Selection::new();
    let is_whole = follower.inputs.first()?.desc.is_like(&product.output.desc);
    let suits = product.op.operator == "MatMul" && product.op.options == Options::new();
    (suits && is_whole && is_bare(&product.op) && is_bare(&follower.op)).then_some(())?;
    (follower.output.desc.dtype() == product.output.desc.dtype()).then_some(())?;
    let signature = match &*follower.op.operator {
        "AllReduce" => registry.signature("MatMulAllReduce").ok()?,
        "ReduceScatter" => registry.signature("MatMulReduceScatter").ok()?,
        _ => return None,
    };
    let options = signature.options_among(chip.rank.count(), Options::new());
    let (op, fused) = (Op { options, ..Op::new(signature.name()) }, vec![follower.name.clone()]);
    Some(Task { op, signature, fused, output: follower.output.clone(), ..product.clone() })
}

fn activation(operator: &str, options: &Options) -> Option<Step> {
    Some(match operator {
        "ReLU" => Step::Relu,
        "GELU" if options.word("approximate") == Some("tanh") => Step::GeluTanh,
        "GELU" => Step::Gelu,
        "SiLU" => Step::Silu,
        "Sigmoid" => Step::Sigmoid,
        "Tanh" => Step::Tanh,
        _ => return None,
    })
}

fn choose(task: &Task, registry: &Registry, chip: Chip) -> Option<Choice> {
    let (Op { operator, selection, .. }, request) = (&task.op, task.request(chip).ok()?);
    task.op.registry(registry).choose(operator, &request, selection).ok()
}

/// Casts of the task's per-column inputs to `f32`, in which recipes take them by default, and then the
/// task on those. `Add` would have needed them in the product's type.
fn with_wide_vectors(task: &Task, program: &mut Program, registry: &Registry) -> Option<Vec<Task>> {
    let (mut task, mut casts) = (task.clone(), Vec::new());
    for (name, place) in &mut task.named_inputs {
        let reads_it = |step: &Step| step.input() == Some((name, Extent::PerColumn));
        if place.desc.dtype() != DType::F32 && task.op.epilogue.iter().any(reads_it) {
            let wide = program.new_tensor(TensorDesc::new(DType::F32, place.desc.shape()));
            casts.push(Task {
                name: format!("{}.{name}_to_f32", task.name),
                fused: Vec::new(),
                op: Op::new("Cast").option("to", "f32"),
                signature: registry.signature("Cast").ok()?,
                inputs: vec![std::mem::replace(place, wide.clone())],
                named_inputs: Vec::new(),
                output: wide,
                written: Vec::new(),
            });
        }
    }
    casts.push(task);
    (casts.len() > 1).then_some(casts)
}
