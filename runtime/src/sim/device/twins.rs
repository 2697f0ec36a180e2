//! Devices that run the same launches, each of which is then timed once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use catlass_base::{Report, Result, Soc, TensorDesc};

use crate::sim::launch::Launch;
use crate::sim::timing::{Cache, Halt};

/// What shows of a launch from outside its programs.
#[derive(PartialEq)]
struct Outline {
    name: String,
    blocks: usize,
    views: Vec<TensorDesc>,
    lists: Vec<Vec<usize>>,
}

struct Group {
    /// Twins number their allocations alike, so one L2 serves whichever is first at a launch.
    cache: Cache,
    /// The launches that some twin has yet to run.
    recent: VecDeque<(Outline, Report)>,
    /// For each twin that is still in step, how many of those it has run.
    progress: Vec<Option<usize>>,
}

/// A device's place in a group.
pub(super) struct Twin {
    group: Arc<Mutex<Group>>,
    index: usize,
}

type Timed = Result<Result<Report, Halt>>;

impl Twin {
    pub fn group(soc: &Soc, count: usize) -> impl Iterator<Item = Self> + use<> {
        let group = Group {
            cache: Cache::new(soc),
            recent: VecDeque::new(),
            progress: vec![Some(0); count],
        };
        let group = Arc::new(Mutex::new(group));
        (0..count).map(move |index| Self { group: group.clone(), index })
    }

    /// The launch's time, by `simulate` if no twin has run it. `None` if a twin has run another launch in its place.
    pub fn time(
        &self,
        launch: &Launch,
        simulate: impl FnOnce(&mut Cache) -> Timed,
    ) -> Option<Timed> {
        let outline = Outline {
            name: launch.name.clone(),
            blocks: launch.blocks,
            views: launch.views.iter().map(|(tensor, _)| tensor.desc.clone()).collect(),
            lists: launch.lists.iter().map(|list| list.values.clone()).collect(),
        };
        let Group { cache, recent, progress } =
            &mut *self.group.lock().unwrap_or_else(PoisonError::into_inner);
        let next = progress[self.index].as_mut()?;
        let report = match recent.get(*next) {
            Some((known, report)) => (*known == outline).then(|| report.clone())?,
            None => match simulate(cache) {
                Ok(Ok(report)) => recent.push_back_mut((outline, report)).1.clone(),
                failure => return Some(failure),
            },
        };
        *next += 1;
        if progress.iter().flatten().all(|&next| next > 0) {
            progress.iter_mut().flatten().for_each(|next| *next -= 1);
            recent.pop_front();
        }
        Some(Ok(Ok(report)))
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        self.group.lock().unwrap_or_else(PoisonError::into_inner).progress[self.index] = None;
    }
}
