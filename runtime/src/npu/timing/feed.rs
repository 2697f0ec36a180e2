//! One core's instructions, reduced to what time needs of them.
//!
//! The model changes cores at every transfer, and a core's program does not stay in the host's
//! cache across that. So the program runs far ahead, and leaves a few bytes an instruction.

use std::collections::VecDeque;

use super::cost::{self, Task};
use super::memory::Transfer;
use crate::npu::hazard::Fault;
use crate::npu::isa::{Op, PIPES};
use crate::npu::soc::Soc;
use crate::npu::stream::Stream;

const LOOKAHEAD: usize = 2048;

#[derive(Default)]
pub(super) struct Feed {
    tasks: Vec<Task>,
    next: usize,
    /// For each pipe, what its `Work::Transfer`s move.
    pub transfers: [VecDeque<Transfer>; PIPES],
    /// The last task is a cross-core wait that the stream still shows, for a deadlock's report.
    holds_wait: bool,
}

impl Feed {
    #[inline(always)]
    pub fn peek(&mut self, stream: &mut Stream, soc: &Soc) -> Result<Option<Task>, Box<Fault>> {
        if self.next == self.tasks.len() {
            self.refill(stream, soc)?;
        }
        Ok(self.tasks.get(self.next).copied())
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.next += 1;
    }

    #[inline(never)]
    fn refill(&mut self, stream: &mut Stream, soc: &Soc) -> Result<(), Box<Fault>> {
        self.tasks.clear();
        self.next = 0;
        if std::mem::take(&mut self.holds_wait) {
            stream.advance();
        }
        while self.tasks.len() < LOOKAHEAD
            && let Some(instruction) = stream.peek()?
        {
            self.tasks.push(cost::task(&instruction.op, soc, &mut self.transfers));
            if matches!(instruction.op, Op::Await { .. }) {
                self.holds_wait = true;
                break;
            }
            stream.advance();
        }
        Ok(())
    }
}
