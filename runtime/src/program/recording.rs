//! What the cores of one launch have issued. Whichever reader gets to a batch first fetches it.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use catlass_base::{DType, HazardKind, Soc};

use super::channel::{Channel, Reply, Request};
use super::decode::{Step, Steps};
use super::heap::Map;
use super::lock;
use crate::sim::isa::{DataOp, Declared, Memory, Op, Site, Use, with_data};

/// Each instruction is kept until the launch ends, so this also stops a loop that never does.
const MOST_INSTRUCTIONS: u64 = 10_000_000;

/// One run of the kernel, as the program numbers it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Task {
    pub is_vector: bool,
    pub block: usize,
    pub lane: usize,
}

pub(super) struct Batch {
    bytes: Vec<u8>,
    pub is_last: bool,
    /// Why the launch ends after it, where the program has not said so itself.
    pub fault: Option<(HazardKind, String)>,
}

/// What the instructions of a launch add up to.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The operations of the cube.
    pub flops: f64,
    /// The type that it multiplied last.
    pub factors: Option<DType>,
    /// For each of [`Memory::ALL`], the end of the last byte that any core touches.
    pub reach: [usize; Memory::ALL.len()],
    instructions: u64,
    /// The allocations that it stores to.
    pub(super) written: BTreeSet<u16>,
}

impl Usage {
    fn add(&mut self, instruction: DataOp, soc: &Soc) {
        if !with_data!(DataOp, instruction, it => is_sound(&it, soc)) {
            return;
        }
        Op::of(instruction).accesses(&mut |access| match access.at.memory {
            Memory::Global if access.usage == Use::Read => {}
            Memory::Global => drop(self.written.insert(access.at.index)),
            memory => self.reach[memory as usize] = self.reach[memory as usize].max(access.end()),
        });
        if let DataOp::Mmad(mmad) = instruction {
            self.flops += 2.0 * f64::from(mmad.m) * f64::from(mmad.n) * f64::from(mmad.k);
            self.factors = Some(mmad.dtypes[0]);
        }
    }
}

/// Whether an instruction touches anything, and keeps the rules that its footprint relies on.
pub(super) fn is_sound(instruction: &impl Declared, soc: &Soc) -> bool {
    !instruction.is_empty() && instruction.fits() && instruction.rules(soc).is_ok()
}

pub(super) struct Recording {
    channel: Arc<Channel>,
    map: Map,
    /// Locked throughout a fetch, which also keeps other threads off the channel until its answer.
    batches: Mutex<HashMap<Task, Vec<Arc<Batch>>>>,
    usage: Mutex<Usage>,
    /// What the program needs to go on running.
    _process: Box<dyn Any + Send + Sync>,
}

impl Recording {
    pub fn new(channel: Arc<Channel>, map: Map) -> Self {
        Self {
            channel,
            map,
            batches: Mutex::default(),
            usage: Mutex::default(),
            _process: Box::new(()),
        }
    }

    pub fn keeping(self, process: impl Any + Send + Sync) -> Self {
        Self { _process: Box::new(process), ..self }
    }

    pub fn place(&self, index: u32) -> String {
        self.channel.place(index)
    }

    pub fn usage(&self) -> Usage {
        lock(&self.usage).clone()
    }

    pub fn steps<'a>(&'a self, batch: &'a Batch) -> impl Iterator<Item = (Step, Site)> {
        Steps { bytes: &batch.bytes, map: &self.map }
    }

    /// A task's batch, which follows the read that gave `answer`.
    pub fn batch(&self, task: Task, index: usize, answer: u64, soc: &Soc) -> Arc<Batch> {
        let mut batches = lock(&self.batches);
        let own = batches.entry(task).or_default();
        if index == own.len() {
            own.push(Arc::new(self.fetch(task, answer, soc)));
        }
        own[index].clone()
    }

    fn fetch(&self, Task { is_vector, block, lane }: Task, answer: u64, soc: &Soc) -> Batch {
        self.channel.send(
            Reply::Resume,
            [is_vector.into(), block as u64, lane as u64, answer],
            &[],
        );
        let Some(message) = self.channel.receive().filter(|message| message.kind == Request::Batch)
        else {
            let why =
                "the program ends inside the kernel: it exits, or overflows its stack of 8 MiB";
            return Batch {
                bytes: Vec::new(),
                is_last: true,
                fault: Some((HazardKind::Aborted, why.into())),
            };
        };
        let mut batch =
            Batch { bytes: message.payload, is_last: message.words[0] != 0, fault: None };
        let mut usage = lock(&self.usage);
        for (step, _) in self.steps(&batch) {
            usage.instructions += 1;
            if let Step::Data(instruction) = step {
                usage.add(instruction, soc);
            }
        }
        if usage.instructions > MOST_INSTRUCTIONS {
            let why = format!(
                "a launch of Ascend C may issue {MOST_INSTRUCTIONS} instructions; does the kernel loop for ever?"
            );
            batch.fault = Some((HazardKind::Aborted, why));
        }
        batch
    }
}
