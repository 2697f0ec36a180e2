//! What takes most of a kernel's time, in words.

use catlass_runtime::{CoreUse, text};

use super::Profile;
use crate::check::{Destination, Route};

impl Profile<'_> {
    /// A schedule may start cube cores that it has no tile for.
    pub(super) fn cores_at_work(&self) -> usize {
        self.report.cores.iter().filter(|core| core.busy_us.cube > 0.0).count()
    }

    pub(super) fn describe_bound(&self) -> String {
        let bound = self.report.bound();
        let mut line = describe_pipe(bound);

        let busy_us = |core: &CoreUse| core.busy_us.iter().find(|(pipe, _)| *pipe == bound);
        let pipes = self.report.cores.iter().filter_map(|core| Some((busy_us(core)?.1, core)));
        let busiest = pipes.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, core)| core);
        let is_on_vectors = bound == "vector_cores" || busiest.is_some_and(|it| it.lane.is_some());
        let jobs = self.vector_jobs();
        if is_on_vectors && !jobs.is_empty() {
            line += &format!("; the vector cores {}", text::list(jobs));
        }
        let (working, all) = (self.cores_at_work(), self.cores());
        if (is_on_vectors || busiest.is_some()) && 2 * working <= all {
            line += &format!("; the tiles occupy only {working} of {all} cores");
        }
        line
    }

    fn vector_jobs(&self) -> Vec<&'static str> {
        let (dataflow, placement) = (self.plan.config.dataflow(), self.plan.config.placement());
        if self.workload.recipe.op.attention().is_some() {
            return vec!["run the softmax", "add up the output"];
        }
        let converts = placement.destination != Destination::Direct && placement.vector.is_empty();
        let jobs = [
            (dataflow.routes[0] == Route::Blocked, "convert the images to NC1HWC0"),
            (dataflow.routes[1] == Route::Blocked, "convert the filter to NC1HWC0"),
            (dataflow.has(Route::Transposed), "transpose operands"),
            (dataflow.has(Route::Padded), "pad slow operands"),
            (dataflow.has(Route::Widened), "widen narrow operands"),
            (placement.reduces, "add up the parts of k"),
            (!placement.vector.is_empty(), "run the epilogue"),
            (converts, "give the output its type and layout"),
        ];
        jobs.into_iter().filter_map(|(has, job)| has.then_some(job)).collect()
    }
}

/// A bound, and what it means.
pub(crate) fn describe_pipe(bound: &str) -> String {
    let meaning = match bound {
        "cube" => "multiplication",
        "vector" => "the vector unit's arithmetic",
        "mte1" => "copies from L1 to L0",
        "mte2" => "a core's own loads from global memory",
        "mte3" | "fixpipe" => "a core's own stores to global memory",
        "l2" => "the bandwidth of L2, which all cores share",
        "hbm" => "the bandwidth of HBM, which all cores share",
        "vector_cores" => "loads, arithmetic and stores that the cube cores wait for",
        "signals" => "cores that wait for each other",
        "latency" => "short steps, each of which waits for the one before",
        _ => "starting the cores",
    };
    format!("{bound}: {meaning}")
}
