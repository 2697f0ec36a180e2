//! Filters an operator's kernels, then ranks them. Choosing and explaining share the verdict and the
//! order; choosing only skips the kernels that cannot win.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use catlass_base::{Error, Result};

use super::dry_run::DryRun;
use super::registry::Operators;
use super::selection::Filter;
use super::{
    Candidate, Choice, Descriptor, EPILOGUE, Preference, Request, Route, Selection, Signature,
    unfused,
};

/// What ranks a kernel before its time does. The least is the best.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Tier {
    is_outside: bool,
    priority: Reverse<i32>,
    is_indifferent: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    tier: Tier,
    time_us: f64,
    /// Among the operator's kernels, which are in the order of their names.
    index: usize,
}

impl Rank {
    fn loses_by(self, first: Self) -> &'static str {
        let (ours, theirs) = (self.tier, first.tier);
        let reasons = [
            (ours.is_outside != theirs.is_outside, "the shape is outside its preferred range"),
            (ours.priority != theirs.priority, "its priority is lower"),
            (ours.is_indifferent != theirs.is_indifferent, "it declares no preferred range"),
            (self.time_us != first.time_us, "its estimated time is longer"),
        ];
        let reason = reasons.into_iter().find(|(holds, _)| *holds);
        reason.map_or("it ties, and its name sorts later", |(_, reason)| reason)
    }
}

pub(super) struct Router<'a> {
    operators: &'a Operators,
    kernels: &'a [Arc<Descriptor>],
    request: &'a Request,
    filter: Filter<'a>,
    signature: &'a Signature,
}

impl<'a> Router<'a> {
    /// A malformed request or selection is an error here, and never "no kernel".
    pub fn new(
        operators: &'a Operators,
        operator: &str,
        request: &'a Request,
        selection: &'a Selection,
    ) -> Result<Self> {
        let (kernels, signature) = (operators.kernels(operator)?, operators.signature(operator)?);
        request.validate(signature)?;
        Ok(Self { operators, kernels, request, filter: selection.filter(kernels)?, signature })
    }

    pub fn choose(&self) -> Result<Choice> {
        self.pick().ok_or_else(|| Error::NoKernel(Box::new(self.explain())))
    }

    fn pick(&self) -> Option<Choice> {
        if let Some(kernel) = self.best() {
            let is_fallback = self.filter.is_fallback(kernel);
            return Some(Choice { kernel: kernel.clone(), epilogue: None, is_fallback });
        }
        let [operator, epilogue] = self.ask_of_parts(|part| part.pick())?;
        let (operator, epilogue) = (operator?, epilogue?);
        let is_fallback = operator.is_fallback || !self.filter.selection.forbids_fusion;
        Some(Choice { epilogue: Some(epilogue.kernel), is_fallback, ..operator })
    }

    fn best(&self) -> Option<&'a Arc<Descriptor>> {
        let mut tiers: Vec<(Tier, usize)> = self.tiers().zip(0..).collect();
        tiers.sort_unstable();
        let best = tiers.chunk_by(|a, b| a.0 == b.0).find_map(|tier| {
            let ranks = tier.iter().filter_map(|&(tier, index)| self.rank(tier, index).ok());
            ranks.reduce(|best, rank| if rank < best { rank } else { best })
        });
        Some(&self.kernels[best?.index])
    }

    pub fn explain(&self) -> Route {
        let verdicts = self.tiers().zip(0..).map(|(tier, index)| (self.rank(tier, index), index));
        let mut verdicts: Vec<_> = verdicts.collect();
        verdicts.sort_by(|a, b| match (&a.0, &b.0) {
            (Ok(a), Ok(b)) => a.partial_cmp(b).expect("no time is NaN"),
            (a, b) => a.is_err().cmp(&b.is_err()),
        });
        let first = verdicts[0].0.as_ref().ok().copied();
        let candidate = |(verdict, index): (Result<Rank, String>, usize)| {
            let (kernel, rank) = (&self.kernels[index], verdict.as_ref().ok());
            let loser = rank.zip(first).filter(|(rank, first)| rank.index != first.index);
            let mut candidate =
                Candidate::new(kernel.info(), kernel.kernel.preference(self.request));
            candidate.estimate_us = rank.map(|rank| rank.time_us);
            candidate.outranked = loser.map(|(rank, first)| rank.loses_by(first).to_owned());
            candidate.rejected = verdict.err();
            candidate
        };
        let mut route = Route::default();
        route.request = format!("{}{}", self.operator(), self.request);
        route.candidates = verdicts.into_iter().map(candidate).collect();
        if first.is_none() {
            route.unfused = self.ask_of_parts(|part| part.explain()).map(Box::new);
        }
        if route.chosen().is_none() {
            let able = self.kernels.iter().filter(|kernel| self.supports(kernel).is_ok());
            let libraries = BTreeSet::from_iter(able.map(|kernel| kernel.library.clone()));
            route.other_backends = libraries.into_iter().collect();
        }
        route
    }

    fn operator(&self) -> &'static str {
        self.signature.name()
    }

    fn tiers(&self) -> impl Iterator<Item = Tier> {
        self.kernels.iter().map(|kernel| {
            if self.filter.selection.wants_fastest {
                return Tier::default();
            }
            let preference = kernel.kernel.preference(self.request);
            Tier {
                is_outside: preference == Preference::Outside,
                priority: Reverse(kernel.priority),
                is_indifferent: preference == Preference::Indifferent,
            }
        })
    }

    fn rank(&self, tier: Tier, index: usize) -> Result<Rank, String> {
        let (kernel, later) = (&self.kernels[index], &self.kernels[index + 1..]);
        let time_us = self.time_us(kernel)?;
        let versions = later.iter().take_while(|other| other.variant() == kernel.variant());
        if let Some(newer) = versions.filter(|newer| self.time_us(newer).is_ok()).last() {
            return Err(format!("version {} is newer", newer.version));
        }
        Ok(Rank { tier, time_us: if time_us.is_nan() { f64::INFINITY } else { time_us }, index })
    }

    /// Or the first rule that the kernel fails.
    fn time_us(&self, kernel: &Descriptor) -> Result<f64, String> {
        let Selection { forbids_fusion, wants_fastest, workspace_limit, .. } =
            self.filter.selection;
        self.filter.admits(kernel)?;
        if *forbids_fusion && self.has_epilogue() {
            return Err("fusion is disabled".into());
        }
        self.supports(kernel)?;
        if *wants_fastest || workspace_limit.is_some() {
            let failure = |error: Error| error.to_string();
            let dry_run =
                DryRun::of(kernel, self.request, self.operators.to_registry()).map_err(failure)?;
            let bytes = dry_run.workspace_bytes();
            if let Some(limit) = workspace_limit.filter(|&limit| bytes > limit) {
                return Err(format!("it needs {bytes} bytes of workspace, and may have {limit}"));
            }
            if *wants_fastest && let Some(time_us) = dry_run.time_us().map_err(failure)? {
                return Ok(time_us);
            }
        }
        Ok(kernel.kernel.estimate_us(self.request))
    }

    fn supports(&self, kernel: &Descriptor) -> Result<(), String> {
        if !kernel.fuses && !self.request.epilogue.is_empty() {
            return Err("it fuses no epilogue".into());
        }
        if !kernel.signature.has_functions_of(self.signature) {
            let disagreement = |error| format!("its own signature refuses the request: {error}");
            self.request.validate(&kernel.signature).map_err(disagreement)?;
        }
        kernel.kernel.supports(self.request)
    }

    fn has_epilogue(&self) -> bool {
        !self.request.epilogue.is_empty() && self.operator() != EPILOGUE.name()
    }

    /// Asks of the operator without its epilogue, and of the epilogue, if they may run apart.
    fn ask_of_parts<T>(&self, question: impl Fn(Router) -> T) -> Option<[T; 2]> {
        let selection = self.filter.selection;
        let is_allowed = selection.forbids_fusion
            || !(selection.forbids_fallback || selection.variant.is_some());
        (self.has_epilogue() && is_allowed).then_some(())?;
        let is_served = |bare: &Request| {
            Router::new(self.operators, self.operator(), bare, selection).is_ok_and(|part| {
                let mut admitted = part.kernels.iter().filter(|it| part.filter.admits(it).is_ok());
                admitted.any(|kernel| part.supports(kernel).is_ok())
            })
        };
        let [bare, epilogue] = unfused::requests(self.signature, self.request, is_served)?;

        // A forced backend must not fall back on another, unless the caller has asked for two parts.
        let mut for_operator = selection.clone();
        let mut for_epilogue =
            if selection.forbids_fusion { selection.unforced() } else { selection.clone() };
        if let Some(limit) = &mut for_operator.workspace_limit {
            *limit = limit.checked_sub(bare.output.bytes().ok()?)?;
            for_epilogue.workspace_limit = Some(0);
        }
        let ask = |operator, request, selection| {
            Router::new(self.operators, operator, request, selection).ok().map(&question)
        };
        Some([
            ask(self.operator(), &bare, &for_operator)?,
            ask(EPILOGUE.name(), &epilogue, &for_epilogue)?,
        ])
    }
}
