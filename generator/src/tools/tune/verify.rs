//! Checks a choice's values and hazards on a problem just large enough to take its rings round.

use catlass_runtime::Device;

use super::{Choice, Job};
use crate::check::Config;
use crate::emit::Templates;
use crate::load;
use crate::recipe::{Depth, K, M, N, Op, Stage};
use crate::tools::error::{Context, Result, bail};
use crate::tools::problems::Problem;
use crate::tools::shape::{Details, Sizes};
use crate::tools::simulate::{Edges, Trial, Tried, Verify, Workload, columns_for};

/// Few, so that each takes several tiles; and six tiles leave them a tail.
const CORES: usize = 4;

pub(super) fn verify(job: &Job, choice: &Choice, templates: &Templates) -> Result<()> {
    let plan = job.plan(choice).context("the recipe is not legal")?;
    let (recipe, problem) = (&plan.config.recipe, reduced(&plan.config, &job.problem));
    let workload = Workload::of(recipe, &problem)?;
    let mut npu = Device::with_soc(recipe.soc.clone());
    npu.set_cores(CORES.min(npu.cores()))?;
    let gemm = load::kernel(&plan, templates)?;
    let trial = Trial::run(&mut npu, &gemm, &workload, &mut [], 0, Verify::Kernel)?;
    if let Some(problem) = trial.problems().first() {
        bail!("at {workload}: {problem}");
    }
    // A user's template might assign tiles correctly on a few cores, and wrongly on many.
    if !recipe.policy.templates.is_empty() || !templates.paths().is_empty() {
        let edges = Edges::of_chip(&plan.config, recipe.soc.cube_cores());
        for Tried { shape, faults, .. } in edges.run(recipe, &gemm)? {
            if let Some(fault) = faults.first() {
                bail!("at {shape}: {fault}");
            }
        }
    }
    Ok(())
}

fn reduced(config: &Config, Problem { shape: Sizes(shape), details }: &Problem) -> Problem {
    let l1 = config.l1;
    // Even, so that 4-bit elements end on bytes.
    let [m, n] = [2 * l1[M] - 6, columns_for(config, 3 * l1[N] - 10)];
    let k = match config.recipe.sizes.l1_a_k {
        Some(Depth::Full) => config.a_k(),
        _ => (config.stages[Stage::L1a] + 1) * config.a_k() + 6,
    };
    let (mut shape, mut details) =
        (shape.clone(), Details { pitches: Vec::new(), ..details.clone() });
    let limits = match (config.recipe.op, shape.len()) {
        (Op::Conv2d, _) => {
            let filter = &mut details.filter.get_or_insert(Sizes(vec![64, 3, 3])).0;
            filter[0] = filter[0].min(n);
            let dilation = details.dilation.iter().flat_map(|sizes| &sizes.0).max().unwrap_or(&1);
            vec![1, l1[K], 24 + filter[1] * dilation, 24 + filter[2] * dilation]
        }
        (Op::Attention(_), _) => {
            let group = shape[1] / details.kv_heads.unwrap_or(shape[1]).max(1);
            details.kv_heads = Some(1);
            vec![
                2,
                group.min(l1[M] + 1),
                (2 * l1[M] / group.max(1)).max(2),
                (config.stages[Stage::Workspace] + 1) * l1[K] + 6,
            ]
        }
        (_, 4) => vec![2, m, n, k],
        _ => vec![m, n, k],
    };
    shape.iter_mut().zip(limits).for_each(|(size, limit)| *size = limit.min(*size));
    details.groups = config.recipe.op.groups().map(|_| Sizes(vec![3]));
    let units = config.dataflow().group_units(&config.recipe);
    if let Some(([channels, filters], Sizes(filter))) = units.zip(details.filter.as_mut()) {
        shape[1] = shape[1].next_multiple_of(2 * channels);
        filter[0] = filter[0].next_multiple_of(2 * filters);
        details.groups = Some(Sizes(vec![2]));
    }
    Problem { shape: Sizes(shape), details }
}
