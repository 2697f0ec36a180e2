//! Gathers a loop of loads or copies into one run, as the kernel API issues it. The timing model lets
//! each of a run start while the last is still running, so a program and a kernel then take the same time.

use catlass_base::{FRACTAL, Soc};

use super::decode::Step;
use super::recording::is_sound;
use crate::sim::footprint::Footprint;
use crate::sim::isa::{
    Address, DataCopy, DataOp, Load3d, LoadData, LoadDataWithTranspose, Op, Run, Site, Use,
    with_data,
};

struct Pending {
    run: DataOp,
    site: Site,
    /// What its first load writes.
    written: Vec<Footprint>,
}

#[derive(Default)]
pub(super) struct Runs(Option<Pending>);

impl Runs {
    /// Passes on each step, once it is known that no later one joins it.
    pub fn add(&mut self, step: Step, site: Site, soc: &Soc, follow: &mut impl FnMut(Step, Site)) {
        let load = match step {
            Step::Data(
                load @ (DataOp::DataCopy(_)
                | DataOp::LoadData(_)
                | DataOp::LoadDataWithTranspose(_)
                | DataOp::Load3d(_)),
            ) if with_data!(DataOp, load, it => is_sound(&it, soc)) => load,
            other => {
                self.finish(follow);
                return follow(other, site);
            }
        };
        let written = written_by(load);
        // Loads that write the same bytes stay apart, for their race to be reported.
        let is_apart = |first: &Footprint| written.iter().all(|next| first.overlap(next).is_none());
        if let Some(pending) = self.0.as_mut().filter(|it| it.site == site)
            && let Some(longer) = extended(pending.run, load)
            && pending.written.iter().all(is_apart)
        {
            pending.run = longer;
            return;
        }
        self.finish(follow);
        self.0 = Some(Pending { run: load, site, written });
    }

    pub fn finish(&mut self, follow: &mut impl FnMut(Step, Site)) {
        if let Some(Pending { run, site, .. }) = self.0.take() {
            follow(Step::Data(run), site);
        }
    }
}

fn written_by(load: DataOp) -> Vec<Footprint> {
    let mut written = Vec::new();
    Op::of(load).accesses(&mut |access| {
        written.extend(access.footprints().filter(|_| access.usage != Use::Read));
    });
    written
}

/// The run with one more load, if that differs from the others only by the run's steps.
fn extended(run: DataOp, next: DataOp) -> Option<DataOp> {
    match (run, next) {
        // A copy within one buffer may read what the last has written.
        (DataOp::DataCopy(first), DataOp::DataCopy(next))
            if first.to.memory != first.from.memory =>
        {
            let run = stepped(first.run, [first.to, next.to], [first.from, next.from])?;
            let moved = DataCopy { to: first.to, from: first.from, run: first.run, ..next };
            (moved == first).then(|| DataCopy { run, ..first }.into())
        }
        (DataOp::LoadData(first), DataOp::LoadData(next)) => {
            let run = stepped(first.run, [first.to, next.to], [first.from, next.from])?;
            let moved = LoadData { to: first.to, from: first.from, run: first.run, ..next };
            (moved == first).then(|| LoadData { run, ..first }.into())
        }
        (DataOp::LoadDataWithTranspose(first), DataOp::LoadDataWithTranspose(next)) => {
            let run = stepped(first.run, [first.to, next.to], [first.from, next.from])?;
            let moved =
                LoadDataWithTranspose { to: first.to, from: first.from, run: first.run, ..next };
            (moved == first).then(|| LoadDataWithTranspose { run, ..first }.into())
        }
        (DataOp::Load3d(first), DataOp::Load3d(next)) => {
            let Load3d { to, m_start, count, .. } = first;
            let step = step_of(count, first.step as usize, [to, next.to])? as u32;
            let is_next_band = first.m_extension as usize == FRACTAL
                && next.m_start == m_start + count * first.m_extension;
            let moved = Load3d { to, m_start, count, step: first.step, ..next };
            (is_next_band && moved == first)
                .then(|| Load3d { count: count + 1, step, ..first }.into())
        }
        _ => None,
    }
}

fn stepped(run: Run, targets: [Address; 2], sources: [Address; 2]) -> Option<Run> {
    let (to, from) = (step_of(run.count, run.to, targets)?, step_of(run.count, run.from, sources)?);
    Some(Run { count: run.count + 1, to, from })
}

/// The step that leads from the first of `count` addresses to the next. The second sets it.
fn step_of(count: u32, step: usize, [first, next]: [Address; 2]) -> Option<usize> {
    let step = if count == 1 { next.offset.checked_sub(first.offset)? } else { step };
    (first.plus(count as usize * step) == next).then_some(step)
}
