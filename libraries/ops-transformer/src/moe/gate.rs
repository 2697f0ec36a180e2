//! Top-k gating: takes a softmax over each token's logits and picks the `k` largest. The lower
//! expert index wins a tie.

use catlass_ops_base::{Fold, Ports, Ub, Workers};
use catlass_runtime::boost_comm::{Operand, Tiling, TilingStrategy};
use catlass_runtime::kernel::{Core, Global, Local, Slots};
use catlass_runtime::{DType, Order, Result};

use super::Sizes;

/// Writes each token's chosen experts and their weights, both of shape [tokens, k].
pub(super) fn tile(
    tiling: &mut Tiling,
    sizes: Sizes,
    [chosen, weights]: [Operand; 2],
    logits: Operand,
    normalises: bool,
) -> Result<()> {
    let (Sizes { tokens, experts, k, .. }, workers) = (sizes, Workers::of(tiling));
    let layout = |[rows]: [usize; 1]| {
        let mut ub = Ub::default();
        let buffers = Buffers {
            ports: Ports::new(
                ub.slots(DType::F32, [rows, experts], 1),
                ub.slots(DType::F32, [rows, 1], 4),
            ),
            values: ub.slots(DType::F32, [rows, experts], 2),
            ranks: ub.slots(DType::F32, [1, experts], 1).slot(0, 1, experts),
            columns: ub.slots(DType::F32, [rows, 1], k + 1),
        };
        (buffers, ub.used())
    };
    let tasks = TilingStrategy::new([tokens])
        .within(tiling.soc().ub_below_scratch(), |rows| layout(rows).1)?;
    let tasks = tasks.among(workers.count(), 8);
    let buffers = layout(tasks.tile()).0;

    tiling.launch(&tasks.tile(), move |dispatch| {
        let mut launch = workers.launch("MoE gating", tasks);
        let logits = launch.input("router_logits", &dispatch.tensor(&logits)?, Order::RowMajor)?;
        let chosen = launch.output("experts", &dispatch.tensor(&chosen)?, Order::RowMajor)?;
        let weights = launch.output("weights", &dispatch.tensor(&weights)?, Order::RowMajor)?;
        launch.on_vector(move |core| {
            core.ramp(buffers.ranks, -(experts as f32));
            core.abs(buffers.ranks, buffers.ranks);
            buffers.ports.around(core, |core| {
                for task in Workers::share(core, tasks) {
                    let rows = |it: Global| it.block(task.start[0], 0, task.size[0], it.cols());
                    buffers.choose(core, rows(logits), rows(chosen));
                    buffers.store_weights(core, rows(weights), normalises);
                }
            });
        });
        Ok(launch)
    });
    Ok(())
}

#[derive(Clone, Copy)]
struct Buffers {
    ports: Ports,
    /// The probabilities, and scratch.
    values: Slots,
    /// Tie-breaking ranks, from the number of experts down to 1, so that the first expert ranks
    /// highest.
    ranks: Local,
    /// One scratch column, then one column for the weight of each choice.
    columns: Slots,
}

impl Buffers {
    fn choose(self, core: &mut Core, logits: Global, chosen: Global) {
        let (rows, experts) = (logits.rows(), logits.cols());
        let [x, scratch] = [0, 1].map(|index| self.values.slot(index, rows, experts));
        let column = self.columns.slot(0, rows, 1);
        self.ports.load(core, x, logits);
        Fold::Max.rows(core, column, x, scratch);
        core.sub(x, x, column);
        core.exp(x, x);
        Fold::Sum.rows(core, column, x, scratch);
        core.div(x, x, column);

        for choice in 0..chosen.cols() {
            let weight = self.columns.slot(choice + 1, rows, 1);
            Fold::Max.rows(core, weight, x, scratch);
            core.equal(scratch, x, weight);
            core.mul(scratch, scratch, self.ranks);
            Fold::Max.rows(core, column, scratch, scratch);

            // Subtract 2 from the chosen expert's probability, so that it is not chosen again.
            core.equal(scratch, self.ranks, column);
            core.axpy(x, scratch, -2.0);

            // A row of NaNs matches no rank. It gets the last expert, with a weight of NaN.
            core.max_scalar(column, column, 1.0);
            core.add_scalar(column, column, -(experts as f32));
            core.abs(column, column);
            self.ports.store(core, chosen.block(0, choice, rows, 1), column);
        }
    }

    fn store_weights(self, core: &mut Core, to: Global, normalises: bool) {
        let total = self.columns.slot(0, to.rows(), 1);
        let weights = (0..to.cols()).map(|choice| self.columns.slot(choice + 1, to.rows(), 1));
        core.fill(total, if normalises { 0.0 } else { 1.0 });
        weights.clone().filter(|_| normalises).for_each(|weight| core.add(total, total, weight));
        for (choice, weight) in weights.enumerate() {
            core.div(weight, weight, total);
            self.ports.store(core, to.block(0, choice, to.rows(), 1), weight);
        }
    }
}
