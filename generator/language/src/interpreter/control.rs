//! Lowers blocks and control flow.

use catlass_runtime::kernel::binding::Value;

use super::code::{Op, Register, UNIT};
use super::lowering::{Loop, Lowering};
use crate::Result;
use crate::Type;
use crate::tree::{Comparison, Expr, Piece, Role, Sequence, Site, Statement};

impl<'a> Lowering<'a> {
    pub fn block(&mut self, statements: &'a [Statement]) -> Result<Register> {
        for Statement { role, value, .. } in statements {
            let register = self.value(value)?;
            match *role {
                Role::Let(variable) => self.bind(variable, register, value.site)?,
                Role::Discarded => {}
                Role::Tail => return Ok(register),
            }
        }
        Ok(UNIT)
    }

    pub fn branch(
        &mut self,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: Option<&'a Expr>,
        &Expr { ref ty, site, .. }: &Expr,
    ) -> Result<Register> {
        let (condition, result) = (self.value(condition)?, self.allocate(ty, site)?);
        let mut skip = self.emit(Op::JumpIf { condition, is: false, target: 0 }, site);
        self.value_into(result, then, site)?;
        if let Some(otherwise) = otherwise {
            let to_end = self.emit(Op::Jump { target: 0 }, site);
            self.land(std::mem::replace(&mut skip, to_end));
            self.value_into(result, otherwise, site)?;
        }
        self.land(skip);
        Ok(result)
    }

    /// Skips the right side if the left one is `decisive`.
    pub fn short_circuit(
        &mut self,
        [left, right]: &'a [Expr; 2],
        decisive: bool,
        site: Site,
    ) -> Result<Register> {
        let result = self.allocate(&Type::BOOL, site)?;
        self.value_into(result, left, site)?;
        let skip = self.emit(Op::JumpIf { condition: result, is: decisive, target: 0 }, site);
        self.value_into(result, right, site)?;
        self.land(skip);
        Ok(result)
    }

    fn value_into(&mut self, to: Register, expr: &'a Expr, site: Site) -> Result<()> {
        let from = self.value(expr)?;
        self.copy(to, from, &expr.ty, site);
        Ok(())
    }

    pub fn for_loop(
        &mut self,
        variable: usize,
        over: &'a Sequence,
        body: &'a Expr,
        site: Site,
    ) -> Result<Register> {
        let ty = &self.frame.variables[variable].ty;
        let (next, item) = match over {
            Sequence::Range { start, end, is_inclusive, step } => {
                let bounds =
                    [self.value(start)?, self.value(end)?, self.step(step.as_ref(), site)?];
                self.count(bounds, *is_inclusive, ty, site)?
            }
            Sequence::Array(array) => {
                let (base, count) = (self.value(array)?, ty.width());
                let [start, end, step] = [0, array.ty.width(), count]
                    .map(|bound| self.literal(Value::Usize(bound as usize), site));
                let (next, offset) =
                    self.count([start?, end?, step?], false, &Type::USIZE, site)?;
                (next, self.compute(ty, site, |to| Op::ReadAt { to, base, offset, count })?)
            }
        };
        self.bind(variable, item, site)?;
        self.frame.loops.push(Loop { next, breaks: vec![next] });
        self.value(body)?;
        self.leave_round(false, site);
        for jump in self.frame.loops.pop().into_iter().flat_map(|finished| finished.breaks) {
            self.land(jump);
        }
        Ok(UNIT)
    }

    fn step(&mut self, step: Option<&'a Expr>, site: Site) -> Result<Register> {
        let one = self.literal(Value::Usize(1), site)?;
        let Some(step) = step else { return Ok(one) };
        let (op, step) = (Comparison::LessOrEqual, self.value(step)?);
        let moves =
            self.compute(&Type::BOOL, site, |to| Op::Compare { op, to, a: one, b: step })?;
        self.require(moves, vec![Piece::Text("`step_by` is given zero".into())], site);
        Ok(step)
    }

    /// Starts a loop over a range. Gives the line at which each round starts, and the item's register.
    fn count(
        &mut self,
        [start, end, step]: [Register; 3],
        is_inclusive: bool,
        ty: &Type,
        site: Site,
    ) -> Result<(usize, Register)> {
        let (cursor, item) = (self.duplicate(start, ty, site)?, self.allocate(ty, site)?);
        let op = if *ty == Type::USIZE && !is_inclusive {
            Op::Next { item, cursor, end, step, exit: 0 }
        } else {
            Op::Advance { item, cursor, end, step, exit: 0, is_inclusive }
        };
        Ok((self.emit(op, site), item))
    }

    /// `break` or `continue`.
    pub fn leave_round(&mut self, leaves_loop: bool, site: Site) -> Register {
        let current = self.frame.loops.last_mut().expect("the checker has seen the loop");
        current.breaks.extend(leaves_loop.then_some(self.lines.len()));
        let target = current.next as u32;
        self.emit(Op::Jump { target }, site);
        UNIT
    }

    pub fn leave_function(&mut self, value: Option<&'a Expr>, site: Site) -> Result<Register> {
        if let Some(value) = value {
            self.value_into(self.frame.result, value, site)?;
        }
        let jump = self.emit(Op::Jump { target: 0 }, site);
        self.frame.returns.push(jump);
        Ok(UNIT)
    }

    pub fn assertion(
        &mut self,
        condition: &'a Expr,
        message: &'a [Piece<Expr>],
        site: Site,
    ) -> Result<Register> {
        let condition = self.value(condition)?;
        let message = message.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(Piece::Text(text.clone())),
            Piece::Display(name) => Ok(Piece::Display(self.location(name)?.base)),
            Piece::Debug(name) => Ok(Piece::Debug(self.location(name)?.base)),
        });
        let message = message.collect::<Result<_>>()?;
        self.require(condition, message, site);
        Ok(UNIT)
    }

    fn require(&mut self, condition: Register, message: Vec<Piece<Register>>, site: Site) {
        self.emit(Op::Assert { condition, message: self.messages.len() as u32 }, site);
        self.messages.push(message);
    }
}
