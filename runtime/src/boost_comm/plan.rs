//! The lifecycle after routing: tile once; then allocate, dispatch, execute and free at each run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use catlass_base::{Error, Result, TensorDesc, text};

use super::dry_run::DryRun;
use super::stage::Subject;
use super::{Call, Choice, Context, Dispatch, OpType, Request, Stage, State, Tiling, unfused};
use crate::kernel::Launch;
use crate::sim::joint::{self, Action, Joint};
use crate::sim::queue::Job;
use crate::sim::{Device, Tensor};

/// A request that is routed and tiled, to run any number of times on tensors like its own. It keeps
/// its kernel, whatever is registered or removed later.
#[derive(Clone)]
pub struct Plan {
    choice: Choice,
    request: Request,
    tiling: Arc<Tiling>,
    subject: Arc<Subject>,
    state: State,
    /// What [`Self::run`] adds to its inputs.
    pub(super) given: Call,
}

impl Plan {
    pub(super) fn new(choice: Choice, request: Request, context: &Context) -> Result<Self> {
        let kernel = choice.kernel();
        let subject = Subject { operator: kernel.signature.name(), candidate: choice.to_string() };
        let tiling = subject.during(Stage::Tile, || {
            Tiling::of(&request, context.registry().clone(), |operands, tiling| {
                tiling.include_choice(&choice, &request, operands)
            })
        })?;
        let (tiling, subject) = (Arc::new(tiling), Arc::new(subject));
        let state = context.state().clone();
        Ok(Self { choice, request, tiling, subject, state, given: Call::default() })
    }

    /// What runs.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// The request that this plan was made for.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The tile sizes of each of the plan's launches.
    pub fn tiles(&self) -> &[Vec<usize>] {
        &self.tiling.tiles
    }

    /// The most device memory that a run needs beside its inputs and its output.
    pub fn workspace_bytes(&self) -> Result<u64> {
        Ok(DryRun::new(&self.tiling, &self.request)?.workspace_bytes())
    }

    /// Enqueues a run on these inputs. Its other tensors and numbers are those that the
    /// [`Operation`](super::Operation) had.
    pub fn run(&self, npu: &mut Device, inputs: &[&Tensor]) -> Result<Tensor> {
        self.run_with(npu, &self.given.with_inputs(&self.choice.kernel.signature, inputs))
    }

    /// Enqueues a run on the tensors and numbers of a call alone.
    pub fn run_with(&self, npu: &mut Device, call: &Call) -> Result<Tensor> {
        let target = self.subject.during(Stage::Infer, || self.check(npu, call))?;
        self.enqueue(npu, call, target)
    }

    /// `call` is known to fit.
    pub(super) fn enqueue(
        &self,
        npu: &mut Device,
        call: &Call,
        target: Option<&Tensor>,
    ) -> Result<Tensor> {
        let Self { request, tiling, subject, state, .. } = self;
        let mut tensors = subject.during(Stage::Allocate, || {
            let named = request.named_inputs.iter().map(|(name, _)| call.named_input(name));
            let given = call.inputs.iter().map(Ok).chain(named).chain(target.map(Ok));
            let fresh = target.is_none().then_some(&request.output).into_iter();
            let fresh = fresh.chain(&tiling.scratch).map(|desc| npu.empty(desc.clone()));
            given.map(|tensor| tensor.cloned()).chain(fresh).collect::<Result<Vec<_>>>()
        })?;
        subject.during(Stage::Dispatch, || {
            let dispatch = Dispatch { tensors: &tensors, call, state: Some(state) };
            let mut steps = bind(tiling, &dispatch)?;
            for step in &mut steps {
                if let Action::Launch(launch) = &mut step.action {
                    launch.watcher = Some(subject.clone());
                }
            }
            npu.enqueue(launches_alone(steps).unwrap_or_else(|steps| vec![self.joint(steps)]))
        })?;
        if self.choice.is_fallback {
            self.choice.kernel.fallbacks.fetch_add(1, Ordering::Relaxed);
            tracing::debug!(target: "boost_comm", "{} falls back: {request}", subject.candidate);
        }
        Ok(tensors.swap_remove(tensors.len() - tiling.scratch.len() - 1))
    }

    fn joint(&self, steps: Vec<Bound>) -> Job {
        let (Request { output, options, .. }, name) = (&self.request, self.subject.operator);
        let is_exchange =
            |step: &Bound| matches!(step.action, Action::Send { .. } | Action::Receive { .. });
        let is_collective =
            self.choice.kernel.op_type == OpType::Collective && self.request.rank.count() > 1;
        let agreement = (is_collective || steps.iter().any(is_exchange)).then(|| {
            let options = options.iter().map(|(name, value)| format!(", {name} = {value}"));
            format!(
                "{name} → {output}{}, by {}",
                String::from_iter(options),
                self.choice.kernel.name
            )
        });
        Job::Joint(Joint { name, agreement, steps, watcher: Some(self.subject.clone()) })
    }

    /// Gives the existing tensor that the result goes to.
    fn check<'c>(&self, npu: &Device, call: &'c Call) -> Result<Option<&'c Tensor>> {
        let (request, kernel) = (&self.request, self.choice.kernel());
        let misfit = |what: String| Err(Error::Invalid(format!("the plan is for {what}")));
        if *npu.soc() != request.soc || npu.cores() < request.cores {
            return misfit(format!("{} cores of {}", request.cores, request.soc.name()));
        }
        let only_launches =
            self.tiling.steps.iter().all(|it| matches!(it.action, Action::Launch(_)));
        if (kernel.op_type == OpType::Collective || !only_launches) && *npu.rank() != request.rank {
            return misfit(format!(
                "rank {} of its machine's {}",
                request.rank.index(),
                request.rank.count()
            ));
        }
        if call.inputs.len() != request.inputs.len() {
            return misfit(text::count(request.inputs.len(), "input"));
        }
        if call.options.iter().any(|given| !request.options.iter().any(|known| known == given)) {
            return misfit("other options".into());
        }
        let is_unknown = |(name, _): &&(String, _)| request.named_input(name).is_none();
        if let Some((name, _)) = call.named_inputs.iter().find(is_unknown) {
            return misfit(format!("a call without `{name}`"));
        }

        let target = call.target(&kernel.signature)?;
        let named = request.named_inputs.iter().map(|(name, _)| call.named_input(name));
        let given = call.inputs.iter().map(Ok).chain(named).chain(target.map(Ok));
        for (planned, given) in request.tensors().zip(given) {
            let describe = |desc: &TensorDesc| format!("{desc} with strides {:?}", desc.strides());
            let given = given?.desc();
            if !planned.is_like(given) {
                return misfit(format!("{}, not {}", describe(planned), describe(given)));
            }
        }
        let alignment = call.alignment();
        if alignment < request.alignment {
            let refusal = |reason| Error::unsupported(&kernel.name, reason);
            let request = Request { alignment, ..request.clone() };
            let parts = self.choice.epilogue.as_ref().zip(unfused::requests_for(kernel, &request));
            match parts {
                None => kernel.kernel.supports(&request),
                Some((finisher, [bare, epilogue])) => {
                    kernel.kernel.supports(&bare).and(finisher.kernel.supports(&epilogue))
                }
            }
            .map_err(refusal)?;
        }
        Ok(target)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{} by {}", self.subject.operator, self.request, self.choice)
    }
}

pub(super) type Bound = joint::Step<Launch, Tensor>;

pub(super) fn bind(tiling: &Tiling, dispatch: &Dispatch) -> Result<Vec<Bound>> {
    let tensor = |operand| dispatch.tensor(operand);
    let mut bound = Vec::new();
    for joint::Step { action, after, source } in &tiling.steps {
        let action = match *action {
            Action::Launch(ref build) => Action::Launch(build(dispatch)?),
            Action::Send { peer, ref from } => Action::Send { peer, from: tensor(from)? },
            Action::Receive { peer, ref to } => Action::Receive { peer, to: tensor(to)? },
            Action::Copy { ref to, ref from, adds } => {
                Action::Copy { to: tensor(to)?, from: tensor(from)?, adds }
            }
        };
        bound.push(Bound { action, after: after.clone(), source });
    }
    Ok(bound)
}

/// A job for each, if all are launches; otherwise the steps again.
pub(super) fn launches_alone(steps: Vec<Bound>) -> Result<Vec<Job>, Vec<Bound>> {
    if !steps.iter().all(|step| matches!(step.action, Action::Launch(_))) {
        return Err(steps);
    }
    let job = |step: Bound| {
        if let Action::Launch(it) = step.action { Some(Job::Launch(Box::new(it))) } else { None }
    };
    Ok(steps.into_iter().filter_map(job).collect())
}
