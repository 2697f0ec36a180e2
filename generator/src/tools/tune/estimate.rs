//! A problem's closed-form times, cheap enough for every tile that the chip holds: a bound that no
//! simulation goes below, and the router's estimate to rank by. Neither is ever shown as a time.

use catlass_runtime::boost_comm::Request;
use catlass_runtime::calibration::{self, Timing};
use catlass_runtime::kernel::gemm::Spec;
use catlass_runtime::kernel::{FRACTAL, LINE_BYTES};
use catlass_runtime::{DType, Order, Soc};

use super::Choice;
use crate::check::{Plan, Route};
use crate::emit::spec::Tiling;
use crate::load;
use crate::recipe::{Depth, K, M, N, Op, Schedule};
use crate::tools::simulate::{Cache, Conditions, Roofline, Workload};

/// A or B, as the cube reads it.
#[derive(Clone, Copy)]
struct Operand {
    dtype: DType,
    /// Whether its contiguous lines run along k; `None` if it lies in blocks.
    runs_along_k: Option<bool>,
}

/// A problem on a chip, as plain numbers.
pub(super) struct Setting {
    pub soc: Soc,
    pub cores: usize,
    /// The sizes of one product. Groups count as a batch of their mean size.
    pub sizes: [usize; 3],
    pub matrices: usize,
    operands: [Operand; 2],
    /// The kernel with the plainest policy, and the problem as the router would see it.
    spec: Spec,
    request: Request,
    /// Whether `sizes` are what the kernel loads, and not only about that.
    is_exact: bool,
    is_product: bool,
    uses_vectors: bool,
    pairs_tiles: bool,
    is_cold: bool,
    roofline: Roofline,
}

/// The cycles that one tile keeps each pipe busy.
#[derive(Clone, Copy)]
struct Work {
    multiply: f64,
    feed: f64,
    load: f64,
}

impl Setting {
    /// `plan` has the plainest policy that computes the workload.
    pub fn new(plan: &Plan, workload: &Workload, conditions: Conditions) -> Self {
        let config = &plan.config;
        let (recipe, dataflow) = (&config.recipe, config.dataflow());
        let (mut sizes, mut matrices) =
            (workload.product_sizes(dataflow.factors[0]), workload.matrices());
        if let Some(groups) = recipe.op.groups() {
            matrices = workload.groups().filter(|group| !group.is_empty()).count().max(1);
            let cut = &mut sizes[if groups.along_k { K } else { M }];
            *cut = cut.div_ceil(matrices);
        }
        // A pair of tiles is handed out as one, so counting the gates alone keeps the bound below it.
        sizes[N] /= 1 + usize::from(recipe.pairs_halves());
        let operand = |side: usize| {
            let (order, dtype) = (recipe.orders[side], dataflow.factors[side]);
            let is_plain = dataflow.routes[side] == Route::Direct && recipe.op != Op::Conv2d;
            let along_k = [Order::RowMajor, Order::ColMajor][side];
            Operand {
                dtype,
                runs_along_k: (is_plain && !order.is_blocked()).then_some(order == along_k),
            }
        };
        let mut request = workload.request.clone();
        request.cores = conditions.cores.unwrap_or(recipe.soc.cube_cores());
        request.soc = conditions.chip(&recipe.soc);
        Self {
            soc: request.soc.clone(),
            cores: request.cores,
            sizes: sizes.map(|size| size.max(1)),
            matrices: matrices.max(1),
            operands: [0, 1].map(operand),
            spec: load::spec(plan),
            request,
            is_exact: recipe.op == Op::Gemm && sizes[K] > 0 && recipe.policy.templates.is_empty(),
            is_product: recipe.op.attention().is_none(),
            uses_vectors: config.placement().uses_vector_unit()
                || dataflow.routes.iter().any(|&route| route != Route::Direct),
            pairs_tiles: recipe.pairs_halves(),
            is_cold: conditions.cache == Cache::Cold,
            roofline: Roofline::of(workload, dataflow.factors[0], conditions),
        }
    }

    fn timing(&self) -> &Timing {
        calibration::timing(&self.soc)
    }

    pub fn factors(&self) -> [DType; 2] {
        self.operands.map(|operand| operand.dtype)
    }

    /// Down and across one product.
    pub fn grid(&self, choice: &Choice) -> [usize; 2] {
        [M, N].map(|axis| self.sizes[axis].div_ceil(choice.l1()[axis]))
    }

    pub fn tiles(&self, choice: &Choice) -> usize {
        self.grid(choice).iter().product::<usize>() * self.matrices
    }

    /// Whether a copy with another pitch could load faster.
    pub fn has_slow_pitch(&self) -> bool {
        self.spec.has_slow_pitch(&self.request)
    }

    fn launch_us(&self, blocks: usize, uses_vectors: bool) -> f64 {
        let vectors = usize::from(uses_vectors || self.uses_vectors) * self.soc.vectors_per_cube();
        let launch_us = if self.is_cold { Timing::first_launch_us } else { Timing::launch_us };
        launch_us(self.timing(), blocks, blocks * vectors)
    }

    /// The elements in each row that a copy of an operand reads, if those are strided.
    fn run(&self, choice: &Choice, side: usize, width: usize) -> Option<usize> {
        let depth = match (side, choice.sizes.l1_a_k) {
            (0, Some(Depth::Of(depth))) => depth,
            (0, Some(Depth::Full)) => usize::MAX,
            _ => choice.l1()[K],
        };
        let (run, extent) = match self.operands[side].runs_along_k? {
            true => (depth, self.sizes[K]),
            false => (width, self.sizes[side]),
        };
        (run < extent).then_some(run)
    }

    /// The least work for a tile: every load hits L2, and every row is aligned.
    fn work(&self, choice: &Choice, tile: [usize; 2], k: usize) -> Work {
        let timing = self.timing();
        let [rows, cols] = tile.map(|size| size.next_multiple_of(FRACTAL) as f64);
        let mmads = k.div_ceil(choice.sizes.l0.map_or(choice.l1()[K], |l0| l0[K])) as f64;
        let peak = self.roofline.peak_tflops * 1e6 / self.soc.mhz() / self.cores as f64;
        let bytes = |side: usize, width: f64| {
            width * k as f64 * self.operands[side].dtype.bits() as f64 / 8.0
        };

        let load = |side: usize| {
            let (bytes, sharers) =
                (bytes(side, tile[side] as f64), self.sizes[1 - side].div_ceil(tile[1 - side]));
            let mut cycles = bytes / timing.load_bytes_per_cycle;
            if let Some(run) = self.run(choice, side, tile[side]) {
                let run = self.operands[side].dtype.bytes(run) as f64;
                let unfilled = (1.0 - run / LINE_BYTES as f64).max(0.0);
                cycles += bytes / run * (timing.row_cycles + unfilled * timing.request_cycles);
            }
            let is_kept = side == 0 && choice.sizes.l1_a_k == Some(Depth::Full);
            if is_kept { cycles / sharers as f64 } else { cycles }
        };
        Work {
            multiply: 2.0 * rows * cols * k as f64 / peak + mmads * timing.mmad_overhead_cycles,
            feed: bytes(0, rows) / timing.l0a_bytes_per_cycle
                + bytes(1, cols) / timing.l0b_bytes_per_cycle
                + 2.0 * mmads * timing.mte1_overhead_cycles,
            load: load(0) + load(1),
        }
    }

    /// What must come from HBM, and what it loses on each strided row of that.
    fn hbm_cycles(&self, choice: &Choice) -> f64 {
        let wasted = |side: usize| {
            let dtype = self.operands[side].dtype;
            let run = self.run(choice, side, choice.l1()[side]).filter(|_| !choice.pad);
            let bytes = dtype.bytes(self.sizes[side] * self.sizes[K]) as f64 * self.matrices as f64;
            // A row that does not start on a line brings in part of the next.
            let rows = |run| bytes / dtype.bytes(run).next_multiple_of(LINE_BYTES) as f64;
            run.map_or(0.0, rows) * self.timing().strided_row_bytes
        };
        let wasted = if self.is_cold && self.is_exact { wasted(0) + wasted(1) } else { 0.0 };
        (self.roofline.hbm_bytes + wasted) / (self.soc.hbm_gb_s() * 1e3) * self.soc.mhz()
    }

    /// The launch, and then the busiest pipe of the busiest core, or HBM.
    pub fn bound_us(&self, choice: &Choice) -> f64 {
        if !self.is_product {
            return self.roofline.compute_us;
        }
        let ([m, n, k], l1) = (self.sizes, choice.l1());
        let mut cycles = self.hbm_cycles(choice).max(self.roofline.compute_us * self.soc.mhz());
        if self.is_exact {
            let pieces = |extent: usize, size: usize| [(size, extent / size), (extent % size, 1)];
            let (mut total, mut full_waves) = ([0.0; 3], 0.0_f64);
            for (rows, down) in pieces(m, l1[M]).into_iter().filter(|piece| piece.0 > 0) {
                for (cols, across) in pieces(n, l1[N]).into_iter().filter(|piece| piece.0 > 0) {
                    let Work { multiply, feed, load } = self.work(choice, [rows, cols], k);
                    let count = down * across * self.matrices;
                    total
                        .iter_mut()
                        .zip([multiply, feed, load])
                        .for_each(|(sum, one)| *sum += one * count as f64);
                    full_waves = full_waves
                        .max(count.div_ceil(self.cores) as f64 * multiply.max(feed).max(load));
                }
            }
            let keeps_tiles = matches!(choice.schedule, Schedule::RoundRobin | Schedule::Greedy);
            let shared = total.into_iter().fold(0.0, f64::max) / self.cores as f64;
            cycles = cycles.max(shared).max(if keeps_tiles { full_waves } else { 0.0 });
        }
        let is_known = self.is_exact && !matches!(choice.schedule, Schedule::Static(_));
        let blocks = if is_known { self.tiles(choice).min(self.cores) } else { 1 };
        self.launch_us(blocks, choice.schedule.splits_k()) + cycles / self.soc.mhz()
    }

    /// A bound for all choices with this one's m and n of the tile.
    pub fn tile_bound_us(&self, choice: &Choice) -> f64 {
        let ([m, n, _], mut best_case) =
            (choice.l1(), Choice { schedule: Schedule::Static(None), pad: true, ..*choice });
        let sizes = &mut best_case.sizes;
        (sizes.l1, sizes.l0, sizes.l1_a_k) = (Some([m, n, self.sizes[K]]), None, Some(Depth::Full));
        self.bound_us(&best_case)
    }

    /// The router's estimate, for the kernel that this choice would give.
    pub fn estimate_us(&self, choice: &Choice) -> f64 {
        let l1 = choice.l1();
        let depth = |given| if let Depth::Of(depth) = given { depth } else { self.sizes[K] };
        let tiling = Tiling {
            l1,
            l0: choice.sizes.l0.unwrap_or(l1),
            stages: &|stage| choice.stages(stage),
            a_depth: choice.sizes.l1_a_k.map(|given| (given, depth(given))),
            schedule: choice.schedule,
            shuffle_k: choice.shuffle_k,
            pad: choice.pad,
            pairs_tiles: self.pairs_tiles,
        };
        let spec = tiling.settings().fold(self.spec.clone(), load::with_setting);
        spec.estimate_us(&self.request, !self.is_cold)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Job;
    use super::super::space::{Axis, Space};
    use super::*;
    use crate::check::check_text;
    use crate::emit::Templates;
    use crate::tools::candidates::Candidates;
    use crate::tools::problems::Problem;
    use crate::tools::shape::{Details, Sizes};

    /// `--exhaustive` is only exhaustive if this holds.
    #[test]
    fn no_simulation_goes_below_the_bound() {
        let (candidates, mut random, mut simulated) =
            (Candidates::new(Templates::new(None).unwrap()), fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let mut pick = |among: &[&'static str]| among[random.usize(..among.len())];
            let recipe = format!(
                "{{soc: {}, dtype: {}, layout: {{a: {}, b: {}}}, epilogue: [{}]}}",
                pick(&["910B2", "950PR", "910A"]),
                pick(&["f16", "i8", "{a: f16, b: i8}"]),
                pick(&["row_major", "col_major"]),
                pick(&["row_major", "col_major", "zn", "nz"]),
                pick(&["", "", "bias", "gelu", "swiglu", "quantize_rows"]),
            );
            let sizes = [2, 600, 3000, 3000].map(|most| {
                random.usize(1..=most).next_multiple_of(if most > 2 {
                    1 << random.u8(..9)
                } else {
                    1
                })
            });
            let problem = Problem { shape: Sizes(sizes.to_vec()), details: Details::default() };
            let cache = if random.bool() { Cache::Cold } else { Cache::Warm };
            let conditions =
                Conditions { cores: Some(random.usize(1..=24)), cache, has_run: random.bool() };
            let job = Job::new(check_text("r", &recipe, None).drafts.remove(0), problem);
            let Ok(space) = Space::new(&job, Default::default(), conditions) else { continue };

            let choice = Axis::ALL.iter().try_fold(space.blank(), |choice, &axis| {
                random.choice(space.options(axis, choice))
            });
            let Some(plan) = choice.and_then(|choice| job.plan(&choice)) else { continue };
            let Ok(report) = job.time(&plan, &candidates, conditions) else { continue };
            let bound_us = space.setting.bound_us(&Choice::resolved(&plan.config));
            assert!(
                space.setting.tile_bound_us(&Choice::resolved(&plan.config)) <= bound_us,
                "{recipe} {choice:?}"
            );
            assert!(
                bound_us <= report.time_us,
                "{recipe} {sizes:?} {conditions:?} {choice:?}: {bound_us} > {}",
                report.time_us
            );
            simulated += 1;
        }
        assert!(simulated > 150, "only {simulated} choices were legal");
    }
}
