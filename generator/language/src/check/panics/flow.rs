//! Which branches rustc's search for panics reaches, and what it still knows there.

use std::mem::replace;

use catlass_runtime::kernel::binding::Word;

use super::{Known, Reach, Search};
use crate::Result;
use crate::tree::{Expr, Kind, Sequence};

impl Search<'_> {
    /// Goes on with a branch that rustc takes after another, if that other one is reached.
    fn take_after(&mut self, other: Reach, this: Reach) {
        if other != Reach::Never {
            self.remembered_from = self.bound;
        }
        self.reach = this;
    }

    /// How far the code after a condition is reached if it is false, and if it is true.
    pub(super) fn condition(&mut self, expr: &Expr) -> Result<[Reach; 2]> {
        if let Kind::Not(operand) = &expr.kind {
            let [if_false, if_true] = self.condition(operand)?;
            self.take_after(if_true.min(if_false), self.reach);
            return Ok([if_true, if_false]);
        }
        if let Kind::And(operands) = &expr.kind {
            let fails_early;
            [fails_early, self.reach] = self.condition(&operands[0])?;
            let [if_false, if_true] = self.condition(&operands[1])?;
            return Ok([if_false.max(fails_early), if_true]);
        }
        if let Kind::Or(operands) = &expr.kind {
            let [goes_on, holds_early] = self.condition(&operands[0])?;
            self.take_after(holds_early.min(goes_on), goes_on);
            let [if_false, if_true] = self.condition(&operands[1])?;
            return Ok([if_false, if_true.max(holds_early)]);
        }
        let known = self.value(expr)?;
        self.forget_assigned();
        let mut reach = [self.reach; 2];
        if let Some(Known { value, is_sure }) = known {
            let ruled_out = if is_sure { Reach::Never } else { Reach::Perhaps.min(self.reach) };
            reach[usize::from(!bool::unwrap(&value))] = ruled_out;
        }
        Ok(reach)
    }

    pub(super) fn branch(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
    ) -> Result<()> {
        let [if_false, if_true] = self.condition(condition)?;
        self.reach = if_true;
        self.call(std::slice::from_ref(then))?;
        let (after_then, remembered_from) = (self.reach, self.remembered_from);
        self.take_after(if_true, if_false);
        self.call(otherwise.map_or(&[], std::slice::from_ref))?;
        if after_then == Reach::Surely {
            self.remembered_from = remembered_from;
        }
        self.reach = self.reach.max(after_then);
        Ok(())
    }

    pub(super) fn for_loop(&mut self, over: &Sequence, body: &Expr) -> Result<()> {
        let head = match over {
            Sequence::Range { start, end, step, .. } => [Some(start), Some(end), step.as_ref()],
            Sequence::Array(array) => [Some(array), None, None],
        };
        head.into_iter().flatten().try_for_each(|bound| self.value(bound).map(drop))?;
        self.forget_assigned();
        let (reach, outer_exits) = (self.reach, replace(&mut self.exits, Reach::Never));
        self.call(std::slice::from_ref(body))?;
        self.take_after(self.exits, reach);
        self.exits = self.exits.max(outer_exits);
        Ok(())
    }

    pub(super) fn leave(&mut self) -> Option<Known> {
        self.exits = self.exits.max(replace(&mut self.reach, Reach::Never));
        None
    }
}
