//! Finds the calls whose instructions the runtime may remember, and what those depend on.

use std::collections::BTreeSet;

use catlass_runtime::kernel::binding::Body;

use super::code::{Line, Op, Passage, Register, UNIT};
use super::lowering::Lowering;

/// With fewer calls of the core, running a passage costs less than looking it up.
const LEAST_CALLS: usize = 5;

/// Where the lowering of a call has begun.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub line: usize,
    /// The first register of the call's own.
    pub register: Register,
    pub unsuitable_calls: usize,
}

impl Lowering<'_> {
    /// Makes a passage of the call that has just been lowered, which gives no value, if it can be one.
    pub fn find_passage(&mut self, start: Start) {
        let is_on_core = |line: &&Line| {
            matches!(line.op, Op::Api { body: Body::OnCore(_), .. } | Op::Passage { .. })
        };
        let lines = &self.lines[start.line..];
        if self.unsuitable_calls > start.unsuitable_calls
            || lines.iter().filter(is_on_core).count() < LEAST_CALLS
        {
            return;
        }
        // Arithmetic at the start stays outside, since its results may vary less than its operands.
        let opening = lines.iter().map_while(|line| computes(line.op)).collect::<Vec<_>>();
        let (first, exit) = (start.line + opening.len(), self.lines.len() as u32);
        let mut lines = self.lines[first..].to_vec();
        let mut inputs = BTreeSet::new();
        for Line { op, .. } in &mut lines {
            let Some(reads) = self.reads(op) else { return };
            inputs.extend(reads);
            op.target().into_iter().for_each(|target| *target -= first as u32);
        }
        inputs.retain(|register| {
            let is_given = *register < start.register
                || opening.iter().any(|written| written.contains(register));
            is_given && *register != UNIT && !self.is_fixed[*register as usize]
        });
        self.lines[first].op = Op::Passage { index: self.passages.len() as u32, exit };
        self.passages.push(Passage { lines, inputs: inputs.into_iter().collect() });
    }

    /// The registers that decide what an operation does, if they are known before it runs.
    fn reads(&self, op: &Op) -> Option<Vec<Register>> {
        Some(match *op {
            Op::Copy { from, count, .. } => (from..from + count).collect(),
            Op::Integer { a, b, .. } | Op::Arithmetic { a, b, .. } | Op::Compare { a, b, .. } => {
                vec![a, b]
            }
            Op::Negate { from, .. } | Op::Convert { from, .. } => vec![from],
            Op::Offset { index, .. } => vec![index],
            Op::ReadAt { .. } | Op::WriteAt { .. } => return None,
            Op::Jump { .. } => Vec::new(),
            Op::JumpIf { condition, .. } | Op::Assert { condition, .. } => vec![condition],
            Op::Next { cursor, end, step, .. } | Op::Advance { cursor, end, step, .. } => {
                vec![cursor, end, step]
            }
            Op::Api { arguments, .. } => arguments.to_vec(),
            Op::Passage { index, .. } => self.passages[index as usize].inputs.clone(),
        })
    }
}

/// The registers that an operation writes, if that is all that it does.
fn computes(op: Op) -> Option<std::ops::Range<Register>> {
    match op {
        Op::Copy { to, count, .. } => Some(to..to + count),
        Op::Integer { to, .. }
        | Op::Arithmetic { to, .. }
        | Op::Compare { to, .. }
        | Op::Negate { to, .. }
        | Op::Convert { to, .. }
        | Op::Api { body: Body::Pure(_), to, .. } => Some(to..to + 1),
        Op::Api { body: Body::OnCore(_), .. }
        | Op::Offset { .. }
        | Op::ReadAt { .. }
        | Op::WriteAt { .. }
        | Op::Jump { .. }
        | Op::JumpIf { .. }
        | Op::Next { .. }
        | Op::Advance { .. }
        | Op::Assert { .. }
        | Op::Passage { .. } => None,
    }
}
