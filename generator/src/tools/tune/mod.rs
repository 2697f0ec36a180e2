//! `tune`: finds the fastest policy for each problem of a workload.

mod attention;
mod command;
mod estimate;
mod files;
mod identity;
mod keys;
mod names;
mod ranges;
mod report;
mod search;
mod space;
mod unstamped;
mod untuned;
mod variants;
mod verify;
mod winners;
pub(crate) mod workload;

use std::collections::{BTreeMap, HashMap};

use catlass_runtime::{Cost, DType, Report};
use serde_json::{Map, Value};

pub(crate) use self::attention::neighbours as attention_neighbours;
pub use self::command::TuneOptions;
pub(crate) use self::keys::{Choice, Fixed, parse_free};
pub use self::report::{PassTimes, Ranked, TuneReport, TunedShape, WorkloadReport, WorkloadShape};
use self::search::Search;
pub use self::untuned::Untuned;
pub use self::workload::{ModelLayout, Remarks, SkippedRows, TuneWorkload};
use super::problems::Problem;
use super::resolved::computation;
use super::simulate::{Conditions, Timing, Workload};
use super::{Event, Session};
use crate::check::{Draft, Plan};
use crate::emit::Templates;
use crate::tools::candidates::Candidates;
use crate::tools::error::{Context, Result, ensure, invalid};
use crate::tools::format::micros;

/// One problem, and what its kernel is to compute.
#[derive(Clone)]
pub(crate) struct Job {
    /// The recipe with the policy that the user gave, which may not be legal.
    pub given: Draft,
    pub problem: Problem,
    /// The layers that have this problem, and how often it runs.
    pub layers: Vec<String>,
    pub count: usize,
    /// For a model's layer: each number of tokens at which a pass has the problem, and how often.
    pub passes: BTreeMap<usize, usize>,
    /// For such a layer: the n of each product that it is, unless something merges them.
    pub separate: Vec<usize>,
    /// For such a layer that ends with `quantize_rows`: C's type without that step.
    pub wide_result: Option<DType>,
}

impl Job {
    pub fn new(given: Draft, problem: Problem) -> Self {
        Self {
            given,
            problem,
            layers: Vec::new(),
            count: 1,
            passes: BTreeMap::new(),
            separate: Vec::new(),
            wide_result: None,
        }
    }

    pub fn workload(&self) -> Result<Workload<'_>> {
        Workload::of(&self.given.config.recipe, &self.problem)
    }

    /// m, n and k, as the router's ranges see them.
    pub fn sizes(&self) -> Result<[usize; 3]> {
        Ok(self.workload()?.product_sizes(self.given.config.dataflow().factors[0]))
    }

    /// Equal for jobs that one kernel can serve.
    pub fn kind(&self) -> Map<String, Value> {
        computation(&self.given.config.recipe)
    }

    pub fn plan(&self, choice: &Choice) -> Option<Plan> {
        self.given.changed_to(&choice.apply_to(&self.given.config.recipe))
    }

    pub fn time(
        &self,
        plan: &Plan,
        candidates: &Candidates,
        conditions: Conditions,
    ) -> Result<Report> {
        self.timing(plan, candidates, conditions).map(Timing::report)
    }

    fn timing(
        &self,
        plan: &Plan,
        candidates: &Candidates,
        conditions: Conditions,
    ) -> Result<Timing> {
        let workload = Workload::of(&plan.config.recipe, &self.problem)?;
        conditions.abridged((plan, &candidates.kernel(plan)?), candidates, &workload)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Timed {
    /// The choice as the search space produced it, before defaults are filled in.
    choice: Choice,
    pub resolved: Choice,
    pub time_us: f64,
}

impl Timed {
    /// What its neighbours are varied from. The recipe as given may have no tile of its own.
    fn start(&self) -> Choice {
        if self.choice.sizes.l1.is_some() { self.choice } else { self.resolved }
    }
}

pub(crate) struct Tuned<'a> {
    pub job: &'a Job,
    /// Everything that was simulated, the winner first and then by time. The winner is verified.
    pub ranking: Vec<Timed>,
    /// The unmeasured costs that each of those leans on.
    unmeasured: HashMap<Choice, Vec<Cost>>,
    /// The time of the recipe as it was given, if that can run the problem.
    pub default_us: Option<f64>,
    space: space::Space,
}

pub(crate) struct Tuner {
    pub candidates: Candidates,
    pub fixed: Fixed,
    pub conditions: Conditions,
    pub is_exhaustive: bool,
    pub only_exportable: bool,
    pub session: Session,
}

impl Tuner {
    /// `None` if it is interrupted.
    pub fn tune<'a>(&'a self, job: &'a Job) -> Result<Option<Tuned<'a>>> {
        let workload = job.workload()?;
        let search = || {
            ensure!(workload.request.output.elements() > 0, "the problem is empty");
            workload.allocate(&mut self.conditions.device(&workload.recipe.soc)?)?;
            let mut search = Search::new(self, job, self.fixed.clone())?;
            search.run()?;
            if self.is_interrupted() {
                return Ok(None);
            }
            let Search { timed: mut ranking, unmeasured, space, .. } = search;
            let given = job.plan(&Choice::of(workload.recipe));
            let default_us = given.and_then(|plan| {
                let known =
                    ranking.iter().find(|timed| timed.resolved == Choice::resolved(&plan.config));
                let simulate =
                    || Some(job.time(&plan, &self.candidates, self.conditions).ok()?.time_us);
                known.map(|timed| timed.time_us).or_else(simulate)
            });
            self.drop_unsound(job, &mut ranking)?;
            Ok(Some(Tuned { job, ranking, unmeasured, default_us, space }))
        };
        search().with_context(|| workload.to_string())
    }

    /// A user's own template may be wrong under some keys, which time alone does not show.
    fn drop_unsound(&self, job: &Job, ranking: &mut Vec<Timed>) -> Result<()> {
        const MOST_FAILURES: usize = 30;
        let mut first = None;
        for failures in 0..ranking.len().min(MOST_FAILURES) {
            let Err(fault) =
                verify::verify(job, &ranking[failures].resolved, &self.candidates.templates)
            else {
                if let Some(fault) = first {
                    self.session.warn(format!(
                        "the {failures} fastest fail verification, the first with: {fault}"
                    ));
                }
                ranking.drain(..failures);
                return Ok(());
            };
            first.get_or_insert(fault);
        }
        Err(first
            .unwrap_or_else(|| invalid!("nothing ran"))
            .context("the fastest recipes all fail verification"))
    }

    /// The unmeasured costs that a problem's time leans on, also with a choice that was found for another.
    fn unmeasured(&self, Tuned { job, unmeasured, .. }: &Tuned, choice: &Choice) -> Vec<Cost> {
        let simulate = || {
            Some(job.time(&job.plan(choice)?, &self.candidates, self.conditions).ok()?.unmeasured)
        };
        unmeasured.get(choice).cloned().or_else(simulate).unwrap_or_default()
    }

    pub fn is_interrupted(&self) -> bool {
        self.session.is_interrupted()
    }

    fn restrict(&self, plan: Plan) -> Option<Plan> {
        if self.only_exportable {
            crate::tools::export::catlass::nearest(&plan)
        } else {
            Some(plan)
        }
    }

    fn show(&self, job: &Job, simulated: usize, best_us: f64) {
        let status =
            format!("{}: {simulated} simulated, best {} µs", job.problem.shape, micros(best_us));
        self.session.report(Event::Status(&status));
    }
}

/// The fastest plan that CATLASS can express for a problem, with every policy key searched.
pub(crate) fn fastest_for_catlass(
    session: &Session,
    job: &Job,
    templates: &Templates,
) -> Result<Option<Plan>> {
    let tuner = Tuner {
        candidates: Candidates::new(templates.clone()),
        fixed: Fixed::default(),
        conditions: Conditions::default(),
        is_exhaustive: false,
        only_exportable: true,
        session: session.clone(),
    };
    Ok(tuner.tune(job)?.and_then(|tuned| job.plan(&tuned.ranking.first()?.resolved)))
}
