//! Dispatch and combine: permutes the tokens' rows into expert order, and back.

use catlass_ops_base::{CopyRing, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Global, Indices};
use catlass_runtime::{DType, Order, Result};

use super::Sizes;

/// Counting-sorts the choices by expert on the scalar unit. Returns the sorted row of each choice,
/// and the end of each expert's rows.
fn sort(core: &mut Core, chosen: Indices, sizes: Sizes) -> (Vec<usize>, Vec<usize>) {
    let experts = Vec::from_iter((0..sizes.rows()).map(|at| core.index(chosen, at)));
    let mut next = vec![0; sizes.experts];
    experts.iter().for_each(|&expert| next[expert] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let place = |&expert: &usize| {
        next[expert] += 1;
        next[expert] - 1
    };
    (experts.iter().map(place).collect(), next)
}

/// Writes one row of `x` per choice, sorted by expert, as far as `sorted` has room; and the whole group list.
pub(super) fn dispatch(
    tiling: &mut Tiling,
    sizes: Sizes,
    [sorted, list]: [Operand; 2],
    [x, chosen]: [Operand; 2],
) {
    let (workers, mut ub) = (Workers::of(tiling), Ub::default());
    let copy_ring = CopyRing::new(&mut ub, x.dtype(), sizes.hidden);
    let ports = Ports::new(ub.slots(DType::I32, [0, 0], 0), ub.slots(DType::I32, [1, 1], 4));
    let count = ub.slots(DType::I32, [1, 1], 1).slot(0, 1, 1);
    let [rows, experts] =
        [sizes.rows(), sizes.experts].map(|count| TilingStrategy::new([count]).at_most([1]));

    tiling.launch(&copy_ring.tile()[1..], move |dispatch| {
        let mut launch = workers.launch("MoE dispatch", rows);
        let chosen = launch.positions("experts", &dispatch.tensor(&chosen)?, sizes.experts)?;
        let x = launch.input("x", &dispatch.tensor(&x)?, Order::RowMajor)?;
        let sorted = launch.output("sorted", &dispatch.tensor(&sorted)?, Order::RowMajor)?;
        let list = launch.output("group_list", &dispatch.tensor(&list)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            let (places, ends) = sort(core, chosen, sizes);
            copy_ring.around(core, |core| {
                for [row] in Workers::share(core, rows).map(|task| task.start) {
                    if places[row] < sorted.rows() {
                        copy_ring.copy(core, sorted.line(places[row]), x.line(row / sizes.k));
                    }
                }
            });
            ports.around(core, |core| {
                for [expert] in Workers::share(core, experts).map(|task| task.start) {
                    core.fill(count, ends[expert] as f32);
                    ports.store(core, list.block(0, expert, 1, 1), count);
                }
            });
        });
        Ok(launch)
    });
}

/// Computes the weighted sum of each token's expert outputs, in `f32` and in the order they were
/// chosen. A choice whose row is past the end of `results` adds nothing.
pub(super) fn combine(
    tiling: &mut Tiling,
    sizes: Sizes,
    y: Operand,
    [results, chosen, weights]: [Operand; 3],
) -> Result<()> {
    let layout = |tile: [usize; 2]| {
        let mut ub = Ub::default();
        let ports = Ports::new(ub.slots(DType::F32, tile, 4), ub.slots(DType::F32, tile, 1));
        (ports, ub.slots(DType::F32, tile, 3), ub.used())
    };
    let workers = Workers::of(tiling);
    let tasks = TilingStrategy::new([sizes.tokens, sizes.hidden])
        .aligned_to([1, 256])
        .at_most([1, usize::MAX]);
    let tasks = tasks
        .within(tiling.soc().ub_below_scratch(), |tile| layout(tile).2)?
        .among(workers.count(), 1024);
    let (ports, values, _) = layout(tasks.tile());
    tiling.launch(&tasks.tile()[1..], move |dispatch| {
        let mut launch = workers.launch("MoE combine", tasks);
        let chosen = launch.positions("experts", &dispatch.tensor(&chosen)?, sizes.experts)?;
        let results = launch.input("results", &dispatch.tensor(&results)?, Order::RowMajor)?;
        let weights = launch.input("weights", &dispatch.tensor(&weights)?, Order::RowMajor)?;
        let y = launch.output("y", &dispatch.tensor(&y)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            let (places, _) = sort(core, chosen, sizes);
            ports.around(core, |core| {
                for task in Workers::share(core, tasks) {
                    let ([token, col], cols) = (task.start, task.size[1]);
                    let part = |matrix: Global, row| matrix.block(row, col, 1, cols);
                    let [sum, result, weight] =
                        [(0, cols), (1, cols), (2, 1)].map(|(at, cols)| values.slot(at, 1, cols));
                    core.fill(sum, 0.0);
                    for choice in (0..sizes.k)
                        .filter(|choice| places[token * sizes.k + choice] < results.rows())
                    {
                        ports.load(core, weight, weights.block(token, choice, 1, 1));
                        ports.load(core, result, part(results, places[token * sizes.k + choice]));
                        // Ignore an expert with zero weight, as from a logit of -inf, even if its
                        // output is not finite.
                        core.mask(result, weight, 0.0);
                        core.mul(result, result, weight);
                        core.add(sum, sum, result);
                    }
                    ports.store(core, part(y, token), sum);
                }
            });
        });
        Ok(launch)
    });
    Ok(())
}
