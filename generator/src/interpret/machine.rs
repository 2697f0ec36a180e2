//! Executes register code.

use catlass_runtime::kernel::Core;
use catlass_runtime::kernel::binding::{self, Body, Value, Word};

use super::code::{Arithmetic, Comparison, Line, Op, Program, Register};

/// Loops that issue nothing escape the launch's limit on instructions, so they have their own.
const MAX_ITERATIONS: u64 = 1 << 32;

/// Why a program stopped, and the index of the place at which it did.
pub(super) struct Stop {
    pub place: u32,
    pub message: String,
}

pub(super) struct Machine<'a, 'core> {
    program: &'a Program,
    registers: &'a mut [Value],
    /// `None` on the host, where the type checker lets nothing reach a core.
    core: Option<&'a mut Core<'core>>,
    iterations: u64,
}

impl<'a, 'core> Machine<'a, 'core> {
    pub fn new(
        program: &'a Program,
        registers: &'a mut [Value],
        core: Option<&'a mut Core<'core>>,
    ) -> Self {
        Self { program, registers, core, iterations: 0 }
    }

    pub fn call(&mut self, function: u32) -> Result<(), Box<Stop>> {
        self.run(&self.program.functions[function as usize])
    }

    #[inline(always)]
    fn get<T: Word>(&self, register: Register) -> T {
        T::unwrap(&self.registers[register as usize])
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

    pub fn run(&mut self, lines: &[Line]) -> Result<(), Box<Stop>> {
        let mut next = 0;
        while let Some(Line { op, place }) = lines.get(next) {
            let stop = |message: String| Box::new(Stop { place: *place, message });
            next += 1;
            match *op {
                Op::Copy { to, from, count } => self.copy(to as usize, from as usize, count),
                Op::Integer { op, to, a, b } => {
                    let (a, b) = (self.get(a), self.get(b));
                    self.set(
                        to,
                        integer(op, a, b).ok_or_else(|| stop(describe_failure(op, a, b)))?,
                    );
                }
                Op::Float { op, to, a, b } => self.set(to, float(op, self.get(a), self.get(b))),
                Op::Compare { op, to, a, b } => {
                    self.set(
                        to,
                        compare(op, &self.registers[a as usize], &self.registers[b as usize]),
                    );
                }
                Op::Negate { to, from } => match self.registers[from as usize] {
                    Value::F32(value) => self.set(to, -value),
                    _ => self.set(to, !self.get::<bool>(from)),
                },
                Op::Convert { to, from } => match self.registers[from as usize] {
                    Value::F32(value) => self.set(to, value as usize),
                    Value::Bool(value) => self.set(to, usize::from(value)),
                    _ => self.set(to, self.get::<usize>(from) as f32),
                },
                Op::Offset { to, index, length, width } => {
                    let index: usize = self.get(index);
                    if index >= length as usize {
                        return Err(stop(format!("index {index} is past an array of {length}")));
                    }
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
                    self.iterations += 1;
                    if self.iterations > MAX_ITERATIONS {
                        return Err(stop(format!("loops may run {MAX_ITERATIONS} times in all")));
                    } else if at < self.get(end) {
                        self.set(item, at);
                        self.set(cursor, at.saturating_add(self.get(step)));
                    } else {
                        next = exit as usize;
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
                Op::Assert { condition, message } => {
                    if !self.get::<bool>(condition) {
                        return Err(stop(self.program.messages[message as usize].clone()));
                    }
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn integer(op: Arithmetic, a: usize, b: usize) -> Option<usize> {
    match op {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Sub => a.checked_sub(b),
        Arithmetic::Mul => a.checked_mul(b),
        Arithmetic::Div => a.checked_div(b),
        Arithmetic::Rem => a.checked_rem(b),
        Arithmetic::Min => Some(a.min(b)),
        Arithmetic::Max => Some(a.max(b)),
        Arithmetic::DivCeil => (b != 0).then(|| a.div_ceil(b)),
        Arithmetic::NextMultipleOf => a.checked_next_multiple_of(b),
        Arithmetic::SaturatingSub => Some(a.saturating_sub(b)),
    }
}

#[cold]
fn describe_failure(op: Arithmetic, a: usize, b: usize) -> String {
    match op {
        _ if b == 0 => format!("{a} is divided by zero"),
        Arithmetic::Add => format!("{a} + {b} overflows"),
        Arithmetic::Sub => format!("{a} - {b} overflows"),
        Arithmetic::Mul => format!("{a} * {b} overflows"),
        _ => format!("rounding {a} up to a multiple of {b} overflows"),
    }
}

fn float(op: Arithmetic, a: f32, b: f32) -> f32 {
    match op {
        Arithmetic::Add => a + b,
        Arithmetic::Sub => a - b,
        Arithmetic::Mul => a * b,
        Arithmetic::Div => a / b,
        _ => a % b,
    }
}

#[inline(always)]
fn compare(op: Comparison, a: &Value, b: &Value) -> bool {
    fn ordered<T: PartialOrd>(op: Comparison, a: T, b: T) -> bool {
        match op {
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
            Comparison::Less => a < b,
            _ => a <= b,
        }
    }
    match (a, b) {
        (Value::Usize(a), Value::Usize(b)) if op == Comparison::IsMultipleOf => {
            a.is_multiple_of(*b)
        }
        (Value::Usize(a), Value::Usize(b)) => ordered(op, a, b),
        (Value::F32(a), Value::F32(b)) => ordered(op, a, b),
        _ => (a == b) == (op == Comparison::Equal),
    }
}
