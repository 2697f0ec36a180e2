//! Problems at the edges of a kernel's own tiles, and of its chip's cores.

use catlass_runtime::kernel::gemm::Gemm;
use catlass_runtime::{DType, Device};

use super::{Trial, Verify, Workload};
use crate::check::Config;
use crate::recipe::{Depth, K, M, Op, Recipe, Stage};
use crate::tools::error::Result;
use crate::tools::problems::Problem;
use crate::tools::shape::{Details, Sizes};

/// So few that small shapes already take each core through several tiles.
const FEW_CORES: usize = 2;

/// Problems that run on the same number of cores.
pub(crate) struct Edges {
    cores: usize,
    problems: Vec<Problem>,
}

/// One problem that has run.
pub(crate) struct Tried {
    pub shape: String,
    pub cores: usize,
    /// Each hazard, and the first wrong value.
    pub faults: Vec<String>,
}

impl Edges {
    /// Ragged, empty and tiny problems, and problems that use every buffer slot twice.
    pub fn of_tiles(config: &Config) -> Self {
        let ([m, n, k], cores) = (config.l1, FEW_CORES.min(config.recipe.soc.cube_cores()));
        if config.recipe.op.attention().is_some() {
            let steps = 2 * config.stages[Stage::Workspace];
            let problems = [
                ([0, 2, 3, 5], 1),
                ([1, 2, 0, 5], 1),
                ([2, 2, 3, 0], 2),
                ([1, 1, 1, 1], 1),
                ([1, 1, m, n], 1),
                ([1, 2, m - 1, n - 1], 2),
                ([1, 1, m + 1, k + 1], 1),
                ([1, 1, m + 7, 9], 1),
                ([2, 6, 1, k], 2),
                ([1, m + 3, 1, n + 1], 1),
                ([steps + 1, 6, 5, 23], 2),
                ([1, 3, 3, steps * k + 5], 1),
                ([4, 2, 2, 2 * k + 1], 1),
            ];
            return Self { cores, problems: problems.map(attention).into() };
        }
        let images = vec![
            convolution([0, 3, 4, 4], [5, 3, 3], &[1], &[0], &[1]),
            convolution([1, 1, 1, 1], [1, 1, 1], &[1], &[0], &[1]),
            convolution([1, 2 * k + 3, 5, m / 4 + 1], [n + 1, 1, 1], &[1], &[0], &[1]),
            convolution([2, k / 4 + 1, 13, m / 8 + 3], [n - 1, 3, 3], &[1], &[1], &[1]),
            convolution([1, 3, 37, 41], [17, 7, 7], &[2], &[3], &[1]),
            convolution([3, 19, 11, 14], [9, 2, 3], &[3, 2], &[4, 0, 1, 5], &[2, 3]),
            convolution([1, 5, 4, 40 * m + 1], [3, 3, 3], &[2], &[1], &[1]),
        ];
        let mut problems = problems(config, &edge_shapes(config), [3, m + 5, n + 7, k - 1], images);
        if let Some([channels, filters]) = config.dataflow().group_units(&config.recipe) {
            let wide = (n + 1).next_multiple_of(filters);
            for (groups, [channels, filters]) in
                [(5, [channels, filters]), (2, [17 * channels, wide])]
            {
                let mut problem = convolution(
                    [2, groups * channels, 9, m / 4],
                    [groups * filters, 3, 2],
                    &[1],
                    &[1],
                    &[1],
                );
                problem.details.groups = Some(Sizes(vec![groups]));
                problems.push(problem);
            }
        }
        if config.recipe.op.groups().is_some() {
            problems.push(grouped([5, columns_for(config, 7), 6], vec![0; 3]));
        }
        Self { cores, problems }
    }

    /// Problems for all of a chip's cores: with most of them idle, with k to share among them, with
    /// one wave and a tail, and with more than two waves.
    pub fn of_chip(config: &Config, cores: usize) -> Self {
        let [m, n, k] = config.l1;
        if config.recipe.op.attention().is_some() {
            let problems = [
                ([1, 1, 1, 1], 1),
                ([1, 2, 3, 3 * k + 2], 1),
                ([1, 1, m + 9, k + 20], 1),
                ([cores + 2, 2, 3, 19], 2),
            ];
            return Self { cores, problems: problems.map(attention).into() };
        }
        let shapes = [
            [1, 1, 1],
            [m + 1, 33, (cores + 1) * k + 5],
            [(cores / 2 + 1) * m - 3, n + 5, k + 17],
            [m + 3, (cores + 1) * n + 7, 24],
        ];
        let images = vec![
            convolution([1, 1, 1, 1], [1, 1, 1], &[1], &[0], &[1]),
            convolution([2 * cores + 3, 3, 5, 7], [9, 3, 3], &[1], &[1], &[1]),
            convolution([1, 19, cores + 1, m + 1], [17, 3, 3], &[1], &[1], &[1]),
        ];
        Self { cores, problems: problems(config, &shapes, [2 * cores + 3, 17, 19, 23], images) }
    }

    /// Runs and verifies each problem on `recipe`'s chip.
    pub fn run(&self, recipe: &Recipe, gemm: &Gemm) -> Result<Vec<Tried>> {
        let mut npu = Device::with_soc(recipe.soc.clone());
        npu.set_cores(self.cores)?;
        let scalars: Vec<_> =
            recipe.scalars().iter().map(|&name| name.to_owned()).zip([1.5, -0.5]).collect();
        let run = |(seed, Problem { shape, details }): (u64, &Problem)| {
            let workload = Workload::new(recipe, Some(shape), details, &mut [], &scalars)?;
            let trial = Trial::run(&mut npu, gemm, &workload, &mut [], seed, Verify::Kernel)?;
            Ok(Tried { shape: workload.to_string(), cores: self.cores, faults: trial.problems() })
        };
        (0..).zip(&self.problems).map(run).collect()
    }
}

/// The problems among `shapes`, `batch` and `images` that the recipe's operator takes.
fn problems(
    config: &Config,
    shapes: &[[usize; 3]],
    batch: [usize; 4],
    images: Vec<Problem>,
) -> Vec<Problem> {
    let keeps_a = config.recipe.sizes.l1_a_k == Some(Depth::Full);
    let most_k = if keeps_a { config.a_k() } else { 100_000 };
    let is_fp4 = config.dataflow().factors[0] == DType::F4e2m1;
    let depth = |k: usize| k.next_multiple_of(1 + usize::from(is_fp4)).min(most_k);
    let mut distinct = Vec::new();
    for shape in shapes.iter().map(|&[m, n, k]| [m, columns_for(config, n), depth(k)]) {
        if !distinct.contains(&shape) {
            distinct.push(shape);
        }
    }
    let plain =
        |shape: &[usize]| Problem { shape: Sizes(shape.to_vec()), details: Details::default() };
    match config.recipe.op {
        Op::Gemm => {
            let [count, m, n, k] = batch;
            distinct
                .iter()
                .map(|shape| plain(shape))
                .chain([plain(&[count, m, columns_for(config, n), depth(k)])])
                .collect()
        }
        Op::Grouped(groups) => {
            // Empty groups first, last and in between; and sizes that keep 4-bit elements on bytes.
            let cut = |shape: [usize; 3]| {
                let extent = shape[if groups.along_k { K } else { M }];
                let first = extent / 6 * 2;
                grouped(shape, vec![0, first, 0, extent - first, 0])
            };
            distinct.into_iter().map(cut).collect()
        }
        Op::Conv2d => images,
        Op::Attention(_) => unreachable!("attention has problems of its own"),
    }
}

/// The n at which a kernel's tiles cover about so many columns.
pub(crate) fn columns_for(Config { recipe, .. }: &Config, covered: usize) -> usize {
    let halves = 1 + usize::from(recipe.pairs_halves());
    (covered.max(recipe.quantises_rows().into()) * halves).next_multiple_of(recipe.n_unit())
}

fn attention((shape, kv_heads): ([usize; 4], usize)) -> Problem {
    Problem {
        shape: shape.into(),
        details: Details { kv_heads: Some(kv_heads), ..Details::default() },
    }
}

fn grouped(shape: [usize; 3], groups: Vec<usize>) -> Problem {
    let details = Details { groups: Some(Sizes(groups)), ..Details::default() };
    Problem { shape: Sizes(shape.to_vec()), details }
}

fn convolution(
    images: [usize; 4],
    filter: [usize; 3],
    stride: &[usize],
    padding: &[usize],
    dilation: &[usize],
) -> Problem {
    let [filter, stride, padding, dilation] =
        [&filter[..], stride, padding, dilation].map(|sizes| Some(Sizes(sizes.to_vec())));
    let details = Details { filter, stride, padding, dilation, ..Details::default() };
    Problem { shape: Sizes(images.to_vec()), details }
}

/// Empty and tiny problems; each tile exactly, one short and one over; and problems that take every
/// ring round twice.
fn edge_shapes(config @ Config { l1, l0, stages, .. }: &Config) -> Vec<[usize; 3]> {
    let [m, n, k] = *l1;
    let of_b = stages[Stage::L1b] * k * config.scale_slices;
    let depth =
        2 * (stages[Stage::L1a] * config.a_k()).max(of_b).max(config.recipe.k_block().unwrap_or(0));
    let turns = 2 * stages[Stage::L0c].max(stages[Stage::Workspace]);
    let mut shapes =
        vec![[0, 5, 3], [5, 0, 3], [3, 5, 0], [1, 1, 1], [1, n + 1, k + 3], [m + 1, 1, 17]];
    for tile in [l0, l1] {
        shapes.extend([tile.map(|size| size - 1), *tile, tile.map(|size| size + 1)]);
    }
    shapes.extend([
        [17, 33, depth + 5],
        [turns * m + 7, 2 * n - 9, 24],
        [2 * m + 19, 4 * n + 3, k + l0[2] + 1],
    ]);
    shapes
}
