//! Changes to a recipe that would make it faster. Each has passed the checks and been simulated.

use catlass_runtime::boost_comm::Kernel;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Profile;
use super::changes::{Change, legal_changes};
use crate::check::Plan;
use crate::emit::Templates;
use crate::load;
use crate::tools::format::micros;
use crate::tools::shape::{Details, Sizes};
use crate::tools::simulate::Workload;

/// A smaller gain is lost in the model's error.
const WORTH_SAYING: f64 = 0.03;
/// The most suggestions without a caveat. Suggestions with a caveat are few, and come in addition.
const MOST_SAID: usize = 3;

/// Above this share of the time, the floor leaves too little to gain from one key.
const NEAR_THE_FLOOR: f64 = 0.85;

/// The budget of quick advice: about half a second of simulation.
const QUICK_INSTRUCTIONS: u64 = 8_000_000;

/// How many changes to a recipe the profiler tries, to find advice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// None.
    None,
    /// The likeliest, for about half a second. None if the kernel is already near its floor.
    #[default]
    Quick,
    /// All.
    All,
}

#[derive(Default)]
pub(crate) struct Advice {
    /// The best first.
    pub better: Vec<Suggestion>,
    pub tried: usize,
    untried: usize,
    is_near_floor: bool,
}

/// A change to one key of a recipe, which has been checked and simulated.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// A line of YAML that replaces the recipe's key.
    pub change: String,
    /// What else changes, if the kernel then takes other tensors or gives other values.
    pub caveat: Option<String>,
    /// The simulated time with the change.
    pub time_us: f64,
}

impl Profile<'_> {
    pub fn advise(
        &mut self,
        templates: &Templates,
        effort: Effort,
        shape: &Sizes,
        details: &Details,
    ) {
        let time_us = self.report.time_us;
        if effort == Effort::None || time_us == 0.0 {
            return;
        }
        if effort == Effort::Quick && self.floor_us() > NEAR_THE_FLOOR * time_us {
            return self.advice.is_near_floor = true;
        }

        let mut changes = legal_changes(self.plan);
        let affordable = (QUICK_INSTRUCTIONS / self.report.instructions.max(1)).max(2) as usize;
        let kept =
            if effort == Effort::All { changes.len() } else { changes.len().min(affordable) };
        self.advice.untried = changes.drain(kept..).count();

        let scalars = self.workload.scalars.iter().map(|&(name, value)| (name.to_owned(), value));
        let scalars: Vec<_> = scalars.collect();
        let estimate_us = self.gemm.estimate_us(&self.workload.request);
        // A change may not suit the problem or a user's own template, and is then no advice.
        let attempt = |(change, plan): (Change, Plan)| {
            let gemm = load::kernel(&plan, templates).ok()?;
            let workload =
                Workload::new(&plan.config.recipe, Some(shape), details, &mut [], &scalars).ok()?;
            // Hopeless tiles are small ones, which also take longest to simulate.
            (gemm.estimate_us(&workload.request) < 1.5 * estimate_us).then_some(())?;
            Some(Suggestion {
                change: change.yaml,
                caveat: change.caveat,
                time_us: self.conditions.time(&gemm, &workload).ok()?.time_us,
            })
        };
        let mut tried: Vec<Suggestion> = changes.into_par_iter().filter_map(attempt).collect();
        self.advice.tried = tried.len();
        tried.retain(|suggestion| suggestion.time_us < (1.0 - WORTH_SAYING) * time_us);
        tried.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
        let mut places = 0..MOST_SAID;
        tried.retain(|it| it.caveat.is_some() || places.next().is_some());
        self.advice.better = tried;
    }

    /// The lines of advice. Only the first has a heading.
    pub(super) fn advice_rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let Advice { better, tried, untried, is_near_floor } = &self.advice;
        let now = micros(self.report.time_us);
        let line = |Suggestion { change, caveat, time_us }: &Suggestion| {
            let caveat = caveat.as_ref().map_or_else(String::new, |it| format!("; {it}"));
            format!("`{change}` would take this from {now} to {} µs{caveat}", micros(*time_us))
        };
        let mut lines: Vec<String> = better.iter().map(line).collect();
        if *is_near_floor {
            lines.push("this is near its floor; `--advice all` tries changes anyway".to_owned());
        }
        if better.is_empty() && *tried > 0 {
            lines.push(format!(
                "none of {tried} single changes gains {:.0} %",
                WORTH_SAYING * 100.0
            ));
        }
        if *untried > 0 {
            lines.push(format!("`--advice all` tries {untried} more"));
        }
        lines.extend(self.describe_widening());
        ["advice"].into_iter().chain(std::iter::repeat("")).zip(lines)
    }
}
