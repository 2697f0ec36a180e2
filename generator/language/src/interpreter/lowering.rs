//! Lowers functions and constants. None can recurse, so each call becomes a copy of the body that
//! works on the caller's own registers, and passing a large struct costs nothing.

use std::collections::HashMap;
use std::mem::{replace, take};
use std::ops::Range;

use catlass_runtime::kernel::binding::Value;

use super::code::{Code, Entry, Line, Op, Passage, Register, UNIT};
use super::machine::Machine;
use super::passages::Start;
use crate::tree::{Body, Function, Piece, Program, Site, Variable};
use crate::{MAX_NESTING, MAX_SCALARS, Type, nested_too_deep, too_many_scalars};
use crate::{Result, refuse};

const MAX_OPERATIONS: usize = 1 << 18;
/// Many expressions need no operation, yet inlining them takes time.
const MAX_EXPRESSIONS: usize = 16 * MAX_OPERATIONS;
/// Each constant is evaluated in registers of its own, with a copy of the constants that it uses.
const MAX_CONSTANT_REGISTERS: usize = 16 * MAX_SCALARS;

pub(super) struct Lowering<'a> {
    pub program: &'a Program,
    registers: Vec<Value>,
    /// For each register, whether it holds a constant or a literal.
    pub is_fixed: Vec<bool>,
    pub passages: Vec<Passage>,
    /// How many calls of the kernel API have been lowered that no passage may make.
    pub unsuitable_calls: usize,
    /// The first register of each constant that has been used.
    constants: HashMap<usize, Register>,
    pub messages: Vec<Vec<Piece<Register>>>,
    sites: Vec<Site>,
    site_indices: HashMap<Site, u32>,
    /// The code of the entry that is being lowered.
    pub lines: Vec<Line>,
    pub frame: Frame<'a>,
    /// The expressions that are being lowered, through all calls under way.
    pub depth: usize,
    /// The expressions that have been lowered.
    pub expressions: usize,
}

/// The state of lowering one call.
#[derive(Default)]
pub(super) struct Frame<'a> {
    pub variables: &'a [Variable],
    /// The first register of each variable.
    pub homes: Vec<Register>,
    pub loops: Vec<Loop>,
    pub result: Register,
    /// The jumps of its `return`s.
    pub returns: Vec<usize>,
    /// The number of calls under way.
    nesting: usize,
    /// The innermost of those calls that a user's template makes.
    own_call: Option<Site>,
}

/// A loop under way: where its next round starts, and the jumps that leave it.
pub(super) struct Loop {
    pub next: usize,
    pub breaks: Vec<usize>,
}

/// Lowers some functions of a program to register code. Returns an entry for each, in their order.
pub fn lower(program: &Program, functions: &[&Function]) -> Result<(Code, Vec<Entry>)> {
    let mut lowering = Lowering::new(program);
    let entries = functions.iter().map(|function| lowering.entry(function));
    let entries = entries.collect::<Result<_>>()?;
    Ok((lowering.finish(), entries))
}

/// The scalars of a constant expression. `spent` counts the registers of all evaluations so far.
pub(crate) fn evaluate(program: &Program, body: &Body, spent: &mut usize) -> Result<Vec<Value>> {
    let mut lowering = Lowering::new(program);
    lowering.frame = Frame::of(body);
    let result = span(lowering.value(&body.value)?, &body.value.ty);
    let entry = Entry { lines: take(&mut lowering.lines), parameters: Vec::new(), result };
    let mut code = lowering.finish();
    let mut registers = take(&mut code.registers);
    *spent += registers.len();
    if *spent > MAX_CONSTANT_REGISTERS {
        return refuse(body.value.site, too_many_scalars());
    }
    let outcome = Machine::new(&code, &mut registers, None).call(&entry);
    outcome.or_else(|stop| refuse(code.sites[stop.place as usize], stop.message))?;
    Ok(registers[entry.result].to_vec())
}

fn span(first: Register, ty: &Type) -> Range<usize> {
    first as usize..(first + ty.width()) as usize
}

impl<'a> Frame<'a> {
    fn of(body: &'a Body) -> Self {
        let homes = vec![UNIT; body.variables.len()];
        Self { variables: &body.variables, homes, ..Self::default() }
    }
}

impl<'a> Lowering<'a> {
    fn new(program: &'a Program) -> Self {
        Self {
            program,
            registers: vec![Value::Unit(())],
            is_fixed: vec![true],
            passages: Vec::new(),
            unsuitable_calls: 0,
            constants: HashMap::new(),
            messages: Vec::new(),
            sites: Vec::new(),
            site_indices: HashMap::new(),
            lines: Vec::new(),
            frame: Frame::default(),
            depth: 0,
            expressions: 0,
        }
    }

    fn finish(self) -> Code {
        let Self { program, registers, constants, passages, messages, sites, .. } = self;
        let named = |(index, first): (usize, Register)| {
            (program.constants[index].name.clone(), first as usize)
        };
        Code {
            registers,
            constants: constants.into_iter().map(named).collect(),
            passages,
            messages,
            sites,
        }
    }

    fn entry(&mut self, function: &'a Function) -> Result<Entry> {
        let types = || function.parameters().iter().map(|parameter| &parameter.ty);
        let arguments = types().map(|ty| self.allocate(ty, function.site));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let result = self.inline(function, &arguments, function.site)?;
        Ok(Entry {
            lines: take(&mut self.lines),
            parameters: arguments.iter().zip(types()).map(|(&at, ty)| span(at, ty)).collect(),
            result: span(result, &function.result),
        })
    }

    pub fn inline(
        &mut self,
        function: &'a Function,
        arguments: &[Register],
        call: Site,
    ) -> Result<Register> {
        if self.frame.nesting == MAX_NESTING {
            return refuse(call, nested_too_deep());
        }
        if self.lines.len() > MAX_OPERATIONS || self.expressions > MAX_EXPRESSIONS {
            let limit = format!("calls may expand to {MAX_OPERATIONS} operations");
            return refuse(call, limit);
        }
        let (line, register) = (self.lines.len(), self.registers.len() as Register);
        let start = Start { line, register, unsuitable_calls: self.unsuitable_calls };
        let frame = Frame {
            result: self.allocate(&function.result, call)?,
            nesting: self.frame.nesting + 1,
            own_call: self.program.is_by_user(call).then_some(call).or(self.frame.own_call),
            ..Frame::of(&function.body)
        };
        let caller = replace(&mut self.frame, frame);
        for (parameter, &argument) in arguments.iter().enumerate() {
            self.bind(parameter, argument, function.site)?;
        }
        let body = &function.body.value;
        let mut result = self.value(body)?;
        if !self.frame.returns.is_empty() {
            self.copy(self.frame.result, result, &body.ty, body.site);
            take(&mut self.frame.returns).into_iter().for_each(|jump| self.land(jump));
            result = self.frame.result;
        }
        self.frame = caller;
        if function.result == Type::UNIT {
            self.find_passage(start);
        }
        Ok(result)
    }

    /// An immutable name shares the value's registers, as nothing rewrites those while it is in scope.
    pub fn bind(&mut self, variable: usize, value: Register, site: Site) -> Result<()> {
        let Variable { ty, is_mutable, .. } = &self.frame.variables[variable];
        self.frame.homes[variable] =
            if *is_mutable { self.duplicate(value, ty, site)? } else { value };
        Ok(())
    }

    /// Appends an operation, and gives its index. Within a built-in function that a user's template
    /// has called, reports name that call.
    pub fn emit(&mut self, op: Op, site: Site) -> usize {
        let own_call = self.frame.own_call.filter(|_| !self.program.is_by_user(site));
        let site = own_call.unwrap_or(site);
        let place = *self.site_indices.entry(site).or_insert_with(|| {
            self.sites.push(site);
            self.sites.len() as u32 - 1
        });
        self.lines.push(Line { op, place });
        self.lines.len() - 1
    }

    /// Makes the jump at `index` go to whatever is emitted next.
    pub fn land(&mut self, index: usize) {
        let here = self.lines.len() as u32;
        if let Some(target) = self.lines[index].op.target() {
            *target = here;
        }
    }

    /// Fresh registers for a value.
    pub fn allocate(&mut self, ty: &Type, site: Site) -> Result<Register> {
        if *ty == Type::UNIT {
            return Ok(UNIT);
        }
        let first = self.fill(std::iter::repeat_n(Value::Unit(()), ty.width() as usize), site)?;
        self.is_fixed[first as usize..].fill(false);
        Ok(first)
    }

    /// Fresh registers that hold these values in every core.
    fn fill(
        &mut self,
        values: impl ExactSizeIterator<Item = Value>,
        site: Site,
    ) -> Result<Register> {
        let first = self.registers.len();
        if first + values.len() > MAX_SCALARS {
            return refuse(site, too_many_scalars());
        }
        self.registers.extend(values);
        self.is_fixed.resize(self.registers.len(), true);
        Ok(first as Register)
    }

    pub fn literal(&mut self, value: Value, site: Site) -> Result<Register> {
        self.fill([value].into_iter(), site)
    }

    pub fn constant(&mut self, index: usize, site: Site) -> Result<Register> {
        if let Some(&first) = self.constants.get(&index) {
            return Ok(first);
        }
        let first = self.fill(self.program.constants[index].value.iter().copied(), site)?;
        self.constants.insert(index, first);
        Ok(first)
    }

    pub fn copy(&mut self, to: Register, from: Register, ty: &Type, site: Site) {
        let count = ty.width();
        if count > 0 && *ty != Type::UNIT {
            self.emit(Op::Copy { to, from, count }, site);
        }
    }

    pub fn duplicate(&mut self, value: Register, ty: &Type, site: Site) -> Result<Register> {
        let copy = self.allocate(ty, site)?;
        self.copy(copy, value, ty, site);
        Ok(copy)
    }
}
