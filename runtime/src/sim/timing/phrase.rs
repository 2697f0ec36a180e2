//! Instructions that a core issues again and again, priced once.

use catlass_base::Soc;

use super::cost::{self, History, Ledger, Task};
use super::leaning::Spent;
use crate::sim::isa::{Instruction, Op, PIPES};

/// Instructions that involve neither global memory nor another core, so that they always cost the same.
pub(crate) struct Phrase {
    pub(super) tasks: Vec<Task>,
    /// The number of those on each pipe.
    pub(super) counts: [usize; PIPES],
    pub(super) spent: Spent,
    pub(super) history: History,
    instructions: usize,
}

impl Phrase {
    /// All of these instructions but the first, if there are any and they are such.
    pub fn after_first(instructions: &[Instruction], soc: &Soc) -> Option<Self> {
        let (mut tasks, mut ledger, mut history) =
            (Vec::new(), Ledger::default(), History::default());
        for (index, instruction) in instructions.iter().enumerate() {
            let task = cost::task(instruction, soc, &mut ledger, &mut history);
            if task.leaves_core() || matches!(instruction.op, Op::Scalar(_) | Op::Await { .. }) {
                return None;
            }
            match index {
                0 => ledger = Ledger::default(),
                _ => task.push_to(&mut tasks),
            }
        }
        tasks.first()?;
        let mut counts = [0; _];
        tasks.iter().for_each(|task| counts[task.pipe as usize] += 1);
        Some(Self {
            tasks,
            counts,
            spent: ledger.spent,
            history,
            instructions: instructions.len() - 1,
        })
    }

    pub fn len(&self) -> usize {
        self.instructions
    }
}
