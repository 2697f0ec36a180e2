//! Executes register code.

use catlass_runtime::kernel::Core;
use catlass_runtime::kernel::binding::{self, Body, Recital, Value, Word};

use super::code::{Code, Entry, Line, Op, Passage, Register};
use crate::operators;
use crate::tree::Piece;

/// Loops that issue nothing escape the launch's limit on instructions, so they have their own.
const MAX_ITERATIONS: u64 = 1 << 32;

/// A fault that stopped a program, where compiled Rust would panic.
pub struct Stop {
    /// An index into [`Code::sites`].
    pub place: u32,
    /// What went wrong.
    pub message: String,
}

/// Runs register code on one core, or on the host.
pub struct Machine<'a, 'core> {
    code: &'a Code,
    registers: &'a mut [Value],
    /// `None` on the host, where the type checker lets nothing reach a core.
    core: Option<&'a mut Core<'core>>,
    iterations: u64,
}

impl<'a, 'core> Machine<'a, 'core> {
    /// A machine that works in `registers`, which start as a copy of [`Code::registers`].
    pub fn new(
        code: &'a Code,
        registers: &'a mut [Value],
        core: Option<&'a mut Core<'core>>,
    ) -> Self {
        Self { code, registers, core, iterations: 0 }
    }

    #[inline(always)]
    fn at(&self, register: Register) -> &Value {
        &self.registers[register as usize]
    }

    #[inline(always)]
    fn get<T: Word>(&self, register: Register) -> T {
        T::unwrap(self.at(register))
    }

    #[inline(always)]
    fn set(&mut self, register: Register, value: impl Word) {
        self.registers[register as usize] = value.wrap();
    }

    #[inline(always)]
    fn copy(&mut self, to: usize, from: usize, count: u32) {
        if count == 1 {
            self.registers[to] = self.registers[from];
        } else {
            self.registers.copy_within(from..from + count as usize, to);
        }
    }

    /// Runs a function whose arguments are in their registers.
    pub fn call(&mut self, entry: &Entry) -> Result<(), Box<Stop>> {
        self.run(&entry.lines)
    }

    fn run(&mut self, lines: &[Line]) -> Result<(), Box<Stop>> {
        let mut next = 0;
        while let Some(Line { op, place }) = lines.get(next) {
            let stop = |message: String| Box::new(Stop { place: *place, message });
            next += 1;
            match *op {
                Op::Copy { to, from, count } => self.copy(to as usize, from as usize, count),
                Op::Integer { op, to, a, b } => {
                    let (a, b): (usize, usize) = (self.get(a), self.get(b));
                    let failure = || stop(op.failure(&a.wrap(), &b.wrap()));
                    self.set(to, op.on_usize(a, b).ok_or_else(failure)?);
                }
                Op::Arithmetic { op, to, a, b } => {
                    self.registers[to as usize] = op.apply(self.at(a), self.at(b)).map_err(stop)?;
                }
                Op::Compare { op, to, a, b } => self.set(to, op.apply(self.at(a), self.at(b))),
                Op::Negate { to, from } => {
                    self.registers[to as usize] = operators::negate(self.at(from)).map_err(stop)?;
                }
                Op::Convert { cast, to, from } => self.registers[to as usize] = cast(self.at(from)),
                Op::Offset { to, index, length, width } => {
                    let index: usize = self.get(index);
                    operators::check_index(index, length).map_err(stop)?;
                    self.set(to, index * width as usize);
                }
                Op::ReadAt { to, base, offset, count } => {
                    self.copy(to as usize, base as usize + self.get::<usize>(offset), count);
                }
                Op::WriteAt { base, offset, from, count } => {
                    self.copy(base as usize + self.get::<usize>(offset), from as usize, count);
                }
                Op::Jump { target } => next = target as usize,
                Op::JumpIf { condition, is, target } => {
                    if self.get::<bool>(condition) == is {
                        next = target as usize;
                    }
                }
                Op::Next { item, cursor, end, step, exit } => {
                    let at: usize = self.get(cursor);
                    self.count_iteration().map_err(stop)?;
                    if at < self.get(end) {
                        self.set(item, at);
                        self.set(cursor, at.saturating_add(self.get(step)));
                    } else {
                        next = exit as usize;
                    }
                }
                Op::Advance { item, cursor, end, step, exit, is_inclusive } => {
                    self.count_iteration().map_err(stop)?;
                    match self.advance(cursor, end, step, is_inclusive) {
                        Some(value) => self.registers[item as usize] = value,
                        None => next = exit as usize,
                    }
                }
                Op::Api { body, to, ref arguments } => match (body, &mut self.core) {
                    (Body::Pure(function), _) => function(self.registers, arguments, to),
                    (Body::OnCore(method), Some(core)) => {
                        binding::set_place(core, *place);
                        method(core, self.registers, arguments, to);
                    }
                    (Body::OnCore(_), None) => return Err(stop("the host has no core".into())),
                },
                Op::Passage { index, exit } => {
                    self.recite(index, *place)?;
                    next = exit as usize;
                }
                Op::Assert { condition, message } => {
                    if !self.get::<bool>(condition) {
                        return Err(stop(self.message(message)));
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn recite(&mut self, id: u32, place: u32) -> Result<(), Box<Stop>> {
        let Passage { lines, inputs } = &self.code.passages[id as usize];
        let passage = binding::Passage { id, inputs };
        let recital = self
            .core
            .as_mut()
            .map_or(Recital::Run, |core| binding::recite(core, passage, self.registers, place));
        if recital != Recital::Done {
            self.run(lines)?;
        }
        if let (Recital::Record, Some(core)) = (recital, &mut self.core) {
            binding::remember(core);
        }
        Ok(())
    }

    #[inline(always)]
    fn count_iteration(&mut self) -> Result<(), String> {
        self.iterations += 1;
        if self.iterations > MAX_ITERATIONS {
            return Err(format!("loops may run {MAX_ITERATIONS} times in all"));
        }
        Ok(())
    }

    /// The next item of a range. A cursor that steps past the largest integer becomes `()`.
    #[inline(never)]
    fn advance(
        &mut self,
        cursor: Register,
        end: Register,
        step: Register,
        is_inclusive: bool,
    ) -> Option<Value> {
        let widened = |value: &Value| match *value {
            Value::Usize(number) => Some(number as i128),
            Value::I32(number) => Some(number.into()),
            _ => None,
        };
        let item = *self.at(cursor);
        let end = widened(self.at(end))? + i128::from(is_inclusive);
        let after = widened(&item).filter(|&at| at < end)? + widened(self.at(step))?;
        let after = match item {
            Value::I32(_) => after.try_into().map(Value::I32),
            _ => after.try_into().map(Value::Usize),
        };
        self.registers[cursor as usize] = after.unwrap_or(Value::Unit(()));
        Some(item)
    }

    #[cold]
    fn message(&self, index: u32) -> String {
        let text = |piece: &Piece<Register>| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Display(register) => operators::display(self.at(*register)),
            Piece::Debug(register) => format!("{:?}", self.at(*register).as_debug()),
        };
        self.code.messages[index as usize].iter().map(text).collect()
    }
}
