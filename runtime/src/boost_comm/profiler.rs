//! Adds up the spans of [`Stage`]s.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::Stage;
use super::stage::TARGET;

/// What one stage of one kernel has cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTime {
    /// The operator.
    pub operator: String,
    /// The kernel; empty for the stages before one is chosen.
    pub candidate: String,
    /// The stage.
    pub stage: Stage,
    /// How often the stage has run.
    pub count: u64,
    /// The real time that the stage took on the host.
    pub host: Duration,
    /// The time that the stage took on the simulated device.
    pub simulated_us: f64,
}

type Totals = BTreeMap<(String, String, Stage), StageTime>;

/// Times every stage of every call, with no work by the kernels' authors. Its `Display` is a table.
///
/// [`Self::record`] is all that a program needs. One that has a `tracing` subscriber can add a clone as
/// a layer instead, for all its threads.
#[derive(Clone, Debug, Default)]
pub struct StageProfiler(Arc<Mutex<Totals>>);

impl StageProfiler {
    /// A profiler that has recorded nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Times the stages that `work` runs on this thread. Launches execute when the device
    /// synchronises, so let that be part of it.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> T {
        // While `tracing` knows one subscriber alone, a thread without it can turn a span off for all.
        let _second = Dispatch::new(NoSubscriber::new());
        tracing::subscriber::with_default(tracing_subscriber::registry().with(self.clone()), work)
    }

    /// The recorded times, by operator, kernel and stage.
    pub fn times(&self) -> Vec<StageTime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }
}

/// A span that is open.
struct Open(StageTime, Instant);

impl Visit for Open {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "operator" => self.0.operator = value.to_owned(),
            "candidate" => self.0.candidate = value.to_owned(),
            _ => {
                self.0.stage =
                    Stage::ALL.iter().copied().find(|it| it.name() == value).unwrap_or(self.0.stage)
            }
        }
    }

    fn record_f64(&mut self, _: &Field, value: f64) {
        self.0.simulated_us = value;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for StageProfiler {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id).filter(|span| span.metadata().target() == TARGET) else {
            return;
        };
        let (operator, candidate, host, simulated_us) = Default::default();
        let time =
            StageTime { operator, candidate, stage: Stage::Infer, count: 1, host, simulated_us };
        let mut open = Open(time, Instant::now());
        attributes.record(&mut open);
        span.extensions_mut().replace(open);
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if let Some(span) = context.span(id)
            && let Some(open) = span.extensions_mut().get_mut::<Open>()
        {
            values.record(open);
        }
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        let Some(span) = context.span(&id) else { return };
        let extensions = span.extensions();
        let Some(Open(time, started)) = extensions.get() else { return };
        let host = started.elapsed();
        let mut totals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let total = totals.entry((time.operator.clone(), time.candidate.clone(), time.stage));
        let total =
            total.or_insert_with(|| StageTime { count: 0, simulated_us: 0.0, ..time.clone() });
        total.count += 1;
        total.host += host;
        total.simulated_us += time.simulated_us;
    }
}

impl fmt::Display for StageProfiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let times = self.times();
        let name = |time: &StageTime| format!("{} {}", time.operator, time.candidate);
        let width = times.iter().map(|time| name(time).chars().count()).max().unwrap_or(0);
        writeln!(f, "{:width$}  stage     count     host µs  simulated µs", "")?;
        times.iter().try_for_each(|time @ StageTime { stage, count, host, simulated_us, .. }| {
            write!(
                f,
                "{:width$}  {stage:8} {count:6} {:11.1}",
                name(time),
                host.as_secs_f64() * 1e6
            )?;
            if *stage == Stage::Execute { writeln!(f, " {simulated_us:13.1}") } else { writeln!(f) }
        })
    }
}
