//! The launches that wait to run, and the streams and events that order them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use catlass_base::{Error, Result};

use super::joint::{Action, Joint};
use super::launch::Launch;
use crate::sim::Tensor;

/// A queue of launches that run in order. Nothing orders the launches of different streams but
/// [`Event`]s. The device still runs one launch at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    queue: u64,
    index: usize,
}

/// The simulated time so far, and the part of it that has gone to communication.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Times {
    pub elapsed_us: f64,
    pub communication_us: f64,
}

/// The times when the device got to an event; or `None`, if a launch before it has failed.
type Outcome = Arc<OnceLock<Option<Times>>>;

/// A point in a [`Stream`].
#[derive(Clone, Debug)]
pub struct Event {
    queue: u64,
    clock: Clock,
    outcome: Outcome,
}

impl Event {
    /// The device's [simulated time](crate::sim::Device::elapsed_us) when it got here; `None` if it has not
    /// yet, or if a launch before it has failed.
    pub fn time_us(&self) -> Option<f64> {
        Some((*self.outcome.get()?)?.elapsed_us)
    }

    /// The device's [time in communication](crate::sim::Device::communication_us) at that point.
    pub fn communication_us(&self) -> Option<f64> {
        Some((*self.outcome.get()?)?.communication_us)
    }
}

/// For each stream, how many of its entries come before some point.
#[derive(Clone, Debug, Default)]
struct Clock(Vec<u64>);

impl Clock {
    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours = *theirs.max(ours));
    }

    fn follows(&self, place: &Place) -> bool {
        self.0.get(place.stream).is_some_and(|&count| count >= place.clock.0[place.stream])
    }
}

/// Where an entry stands. Its clock counts the entry itself.
pub(super) struct Place {
    stream: usize,
    clock: Clock,
}

/// What a device does at one time.
pub(crate) enum Job {
    Launch(Box<Launch>),
    Joint(Joint),
}

impl Job {
    fn name(&self) -> &str {
        match self {
            Self::Launch(launch) => &launch.name,
            Self::Joint(joint) => joint.name,
        }
    }

    pub fn launches(&self) -> Vec<&Launch> {
        let steps = match self {
            Self::Launch(launch) => return vec![launch],
            Self::Joint(joint) => joint.steps.iter(),
        };
        steps
            .filter_map(|step| if let Action::Launch(it) = &step.action { Some(it) } else { None })
            .collect()
    }

    /// Its tensors, and whether it writes each.
    pub fn views(&self) -> Vec<(Tensor, bool)> {
        match self {
            Self::Launch(launch) => launch.views.clone(),
            Self::Joint(joint) => joint.steps.iter().flat_map(|step| step.action.views()).collect(),
        }
    }

    /// Whether one may write what the other reads or writes.
    fn conflicts_with(&self, other: &Self) -> bool {
        let theirs = other.views();
        self.views().iter().any(|(ours, we_write)| {
            theirs
                .iter()
                .any(|(theirs, they_write)| (we_write | they_write) && ours.overlaps(theirs))
        })
    }
}

enum Work {
    Job(Job),
    Mark(Outcome),
}

pub(super) struct Queue {
    id: u64,
    /// In the order that they came, which keeps to every stream and event.
    entries: VecDeque<(Place, Work)>,
    streams: Vec<Clock>,
    current: usize,
}

impl Queue {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, entries: VecDeque::new(), streams: vec![Clock(vec![0])], current: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn current(&self) -> Stream {
        Stream { queue: self.id, index: self.current }
    }

    pub fn create_stream(&mut self) -> Stream {
        let index = self.streams.len();
        self.streams.push(Clock(vec![0; index + 1]));
        Stream { queue: self.id, index }
    }

    pub fn switch(&mut self, stream: Stream) -> Result<()> {
        self.check_owner(stream.queue, "stream")?;
        self.current = stream.index;
        Ok(())
    }

    pub fn record(&mut self) -> Event {
        let outcome = Arc::new(OnceLock::new());
        self.push(Work::Mark(outcome.clone()));
        Event { queue: self.id, clock: self.streams[self.current].clone(), outcome }
    }

    pub fn wait(&mut self, event: &Event) -> Result<()> {
        self.check_event(event)?;
        self.streams[self.current].join(&event.clock);
        Ok(())
    }

    pub fn check_event(&self, event: &Event) -> Result<()> {
        if event.outcome.get() == Some(&None) {
            return Err(Error::Invalid("a launch before the event has failed".into()));
        }
        self.check_owner(event.queue, "event")
    }

    /// Refuses a launch whose result would depend on which of two streams runs first.
    pub fn refuse_race(&self, job: &Job) -> Result<()> {
        if self.streams.len() == 1 {
            return Ok(());
        }
        let clock = &self.streams[self.current];
        let mut unordered = self.entries.iter().filter(|(place, _)| !clock.follows(place));
        unordered.try_for_each(|(_, work)| match work {
            Work::Job(other) if job.conflicts_with(other) => Err(Error::Invalid(format!(
                "{} races with {} on another stream: one writes what the other uses, and no event orders them",
                job.name(), other.name()
            ))),
            _ => Ok(()),
        })
    }

    pub fn push_job(&mut self, job: Job) {
        self.push(Work::Job(job));
    }

    /// Undoes a [`Self::pop`].
    pub fn put_back(&mut self, place: Place, job: Job) {
        self.entries.push_front((place, Work::Job(job)));
    }

    /// The next job that comes before an event, or of all. Events on the way to it are at `now`.
    pub fn pop(&mut self, until: Option<&Event>, now: Times) -> Option<(Place, Job)> {
        let is_due = |(place, _): &(Place, _)| until.is_none_or(|event| event.clock.follows(place));
        loop {
            match self.entries.remove(self.entries.iter().position(is_due)?)? {
                (place, Work::Job(job)) => return Some((place, job)),
                (_, Work::Mark(outcome)) => _ = outcome.set(Some(now)),
            }
        }
    }

    /// Drops whatever comes after a job that has failed; with none, everything.
    pub fn drop_after(&mut self, failed: Option<&Place>) {
        self.entries.retain(|(place, work)| {
            let goes = failed.is_none_or(|failed| place.clock.follows(failed));
            if let (true, Work::Mark(outcome)) = (goes, work) {
                _ = outcome.set(None);
            }
            !goes
        });
    }

    fn push(&mut self, work: Work) {
        let clock = &mut self.streams[self.current];
        clock.0[self.current] += 1;
        self.entries.push_back((Place { stream: self.current, clock: clock.clone() }, work));
    }

    fn check_owner(&self, queue: u64, what: &str) -> Result<()> {
        let foreign = || Error::Invalid(format!("the {what} belongs to another device"));
        (queue == self.id).then_some(()).ok_or_else(foreign)
    }
}
