//! What tells one tuned problem from another, and one set of recipes from another.
//!
//! Policy keys and the options of the search are no part of it: they give other answers to the same problem.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Job;
use crate::emit::stamp::checksum;
use crate::recipe::{N, Op};
use crate::tools::error::Result;
use crate::tools::shape::Sizes;
use crate::tools::simulate::Conditions;

/// What all problems of a run share.
pub(crate) struct Setting {
    /// The name of the model or of the recipe, as the start of a module's name.
    pub stem: String,
    /// The chip's file by its path from the output folder, unless the chip is built in.
    pub soc_file: Option<String>,
    pub conditions: Conditions,
}

impl Setting {
    pub fn problem(&self, job: &Job) -> Result<u64> {
        let workload = job.workload()?;
        let images = (workload.recipe.op == Op::Conv2d).then(|| workload.shape().0);
        let parts = json!([self.layer(job)?, job.sizes()?, images, workload.group_list]);
        Ok(checksum(&parts.to_string()))
    }

    /// The same for any numbers of tokens, since a set covers every m.
    pub fn set(&self, jobs: &[Job]) -> Result<u64> {
        let layers = jobs.iter().map(|job| Ok(self.layer(job)?.to_string()));
        Ok(checksum(&String::from_iter(layers.collect::<Result<BTreeSet<_>>>()?)))
    }

    /// A problem without its m. A default counts the same whether or not it is spelt out.
    fn layer(&self, job: &Job) -> Result<Value> {
        let (workload, details) = (job.workload()?, &job.problem.details);
        let mut kind = job.kind();
        kind.retain(|_, value| !value.is_null());
        let filter = (workload.recipe.op == Op::Conv2d).then(|| workload.request.inputs[1].shape());
        let four = |given: &Option<Sizes>, default: usize| match given {
            Some(Sizes(sizes)) => Vec::from_iter(sizes.iter().copied().cycle().take(4)),
            None => vec![default; 4],
        };
        let Conditions { cores, cache, .. } = self.conditions;
        let mut layer = json!({
            "stem": self.stem,
            "kind": kind,
            "soc_file": self.soc_file,
            "cores": cores.unwrap_or(workload.recipe.soc.cube_cores()),
            "cache": cache.name(),
            "sizes": job.sizes()?[N..],
            "batch": workload.matrices(),
            "groups": workload.group_list.len(),
            "filter": filter,
            "stride": four(&details.stride, 1),
            "padding": four(&details.padding, 0),
            "dilation": four(&details.dilation, 1),
            "pitches": BTreeSet::from_iter(&details.pitches),
        });
        if workload.recipe.op.attention().is_some() {
            layer["heads"] = json!([
                workload.request.inputs[0].shape()[1],
                workload.request.inputs[1].shape()[1]
            ]);
        }
        Ok(layer)
    }
}
