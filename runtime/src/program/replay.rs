//! Issues a recording on the simulator's cores.

use std::sync::Arc;

use catlass_base::{HazardKind, Pipe, Soc};

use super::decode::Step;
use super::default_sync::DefaultSync;
use super::recording::{Recording, Task, is_sound};
use super::runs::Runs;
use crate::sim::isa::{DataOp, Declared, Flag, Op, Scalar, Site, Vector, with_data};
use crate::sim::launch::{Launch, Programs};
use crate::sim::stream::Issuer;

/// A core that reads the same value from one address this often in a row is taken to poll for ever.
const MOST_POLLS: usize = 20_000;

/// Which cores run a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Vector,
    Cube,
    /// With this many vector cores beside each cube core.
    Mixed(usize),
}

impl Kind {
    /// By `Kind` in `interface.h`.
    pub fn numbered(number: usize) -> Option<Self> {
        [Self::Vector, Self::Cube, Self::Mixed(1), Self::Mixed(2)]
            .get(number.checked_sub(1)?)
            .copied()
    }
}

pub(super) struct Replay {
    recording: Arc<Recording>,
    kind: Kind,
    /// As the program counts them: for a vector kernel, in vector cores.
    blocks: usize,
    /// How many of those run at once. The rest follow in waves.
    wave: usize,
}

impl Replay {
    pub fn install(
        launch: &mut Launch,
        soc: &Soc,
        cores: usize,
        recording: Arc<Recording>,
        kind: Kind,
        blocks: usize,
    ) {
        let lanes = if kind == Kind::Vector { soc.vectors_per_cube() } else { 1 };
        let wave = blocks.min(cores * lanes);
        launch.blocks = wave.div_ceil(lanes);
        launch.most_vector_cores = match kind {
            Kind::Vector => [lanes, wave],
            Kind::Cube => [0; 2],
            Kind::Mixed(lanes) => [lanes, usize::MAX],
        };
        let places = recording.clone();
        launch.places = Arc::new(move |index, _| places.place(index));
        launch.programs = Some(Arc::new(Self { recording, kind, blocks, wave }));
    }

    fn run_task(&self, core: &mut Follower, task: Task) {
        let mut runs = Runs::default();
        for index in 0.. {
            let batch = self.recording.batch(task, index, core.answer, core.issuer.soc());
            let soc = core.issuer.soc();
            let mut follow = |step, site| core.follow(step, site);
            self.recording
                .steps(&batch)
                .for_each(|(step, site)| runs.add(step, site, soc, &mut follow));
            if batch.is_last || batch.fault.is_some() {
                runs.finish(&mut follow);
            }
            if let Some((kind, message)) = batch.fault.clone() {
                core.issuer.abort(kind, message, core.site);
            }
            if batch.is_last {
                break;
            }
        }
    }
}

impl Programs for Replay {
    fn has_cube(&self) -> bool {
        self.kind != Kind::Vector
    }

    fn has_vector(&self) -> bool {
        self.kind != Kind::Cube
    }

    fn run<'a>(&self, issuer: Issuer<'a>, _: &'a Launch, soc: &Soc) -> Issuer<'a> {
        let (is_vector, lane) = (issuer.core.lane.is_some(), issuer.core.lane.unwrap_or(0));
        let (first, lane) = match self.kind {
            Kind::Vector => (issuer.core.block * soc.vectors_per_cube() + lane, 0),
            Kind::Cube | Kind::Mixed(_) => (issuer.core.block, lane),
        };
        let (sync, site) = (is_vector.then(DefaultSync::default), Site::Interpreted(u32::MAX));
        let mut core = Follower { issuer, sync, site, answer: 0, polls: None, last_result: None };
        core.issuer.adds_vector_barriers = false;
        for block in (first..self.blocks).step_by(self.wave) {
            if block > first {
                core.follow(Step::Order(Op::Barrier(Pipe::Scalar)), core.site);
            }
            self.run_task(&mut core, Task { is_vector, block, lane });
        }
        core.issuer
    }
}

/// One of the simulator's cores.
struct Follower<'a> {
    issuer: Issuer<'a>,
    /// Only vector cores have any.
    sync: Option<DefaultSync>,
    site: Site,
    answer: u64,
    /// The last read, and how often it has given `answer` with no other work in between.
    polls: Option<(Scalar, usize)>,
    /// Where the last vector instruction began to write.
    last_result: Option<u32>,
}

impl Follower<'_> {
    fn follow(&mut self, step: Step, site: Site) {
        self.site = site;
        match step {
            Step::Order(op) => self.order(op),
            Step::Data(DataOp::Scalar(scalar)) if Op::from(scalar).is_answered() => {
                self.read(scalar)
            }
            Step::Data(instruction) => {
                if !matches!(instruction, DataOp::Scalar(Scalar::Flush(_))) {
                    self.polls = None;
                }
                if let DataOp::Vector(vector) = instruction {
                    self.separate(&vector);
                }
                with_data!(DataOp, instruction, it => {
                    self.prepare(it);
                    self.issuer.issue(it, site);
                });
            }
            Step::Refuse(kind, message) => self.issuer.abort(kind, message, site),
        }
    }

    /// Adds the barrier that the vendor's compiler puts before an instruction that uses the last one's result.
    fn separate(&mut self, vector: &Vector) {
        let [has_x, has_y, _] = vector.takes();
        let used = [(true, vector.to), (has_x, vector.x), (has_y, vector.y)];
        let last = self.last_result.replace(vector.to.offset);
        self.issuer.has_vector_barrier |=
            used.iter().any(|(has, it)| *has && Some(it.offset) == last);
    }

    fn order(&mut self, op: Op) {
        self.sync.iter_mut().for_each(|sync| sync.note(&op));
        // A cube core's scalar unit has no flags here, so to wait for one pipe it waits for all.
        let is_cube = self.sync.is_none();
        match op {
            // For values, the vector unit always finishes one instruction before it starts the next.
            Op::Barrier(Pipe::Vector) if !is_cube => self.issuer.has_vector_barrier = true,
            Op::Set(Flag { to: Pipe::Scalar, .. }) if is_cube => {}
            Op::Set(Flag { from: Pipe::Scalar, .. })
            | Op::Wait(Flag { from: Pipe::Scalar, .. })
                if is_cube => {}
            Op::Wait(Flag { to: Pipe::Scalar, .. }) if is_cube => {
                self.issuer.order(Op::Barrier(Pipe::Scalar), self.site)
            }
            Op::Set(flag) => self.issuer.set_or_wait(flag, true, self.site),
            Op::Wait(flag) => self.issuer.set_or_wait(flag, false, self.site),
            _ => self.issuer.order(op, self.site),
        }
    }

    fn prepare(&mut self, instruction: impl Declared + Into<Op>) {
        let soc = self.issuer.soc();
        if let Some(sync) = self.sync.as_mut().filter(|_| is_sound(&instruction, soc)) {
            sync.before(&mut self.issuer, &instruction.into(), instruction.pipe(soc), self.site);
        }
    }

    fn read(&mut self, read: Scalar) {
        self.prepare(read);
        let before = std::mem::replace(&mut self.answer, self.issuer.ask(read, self.site));
        let polls = self
            .polls
            .filter(|&(last, _)| last == read && before == self.answer)
            .map_or(0, |it| it.1 + 1);
        self.polls = Some((read, polls));
        if polls == MOST_POLLS {
            let message = format!(
                "the kernel seems to loop for ever: it has read the same value {MOST_POLLS} times in a row"
            );
            self.issuer.abort(HazardKind::Aborted, message, self.site);
        }
    }
}
