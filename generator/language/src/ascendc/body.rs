//! The state of printing one function or constant: its lines, and its variables.
//!
//! A variable is a mark in the text until the end. Only then is it known which are used, and which
//! names would hide an item that the body needs.

use std::collections::{HashMap, HashSet};

use super::code::{Code, Effect};
use super::names::first_free;
use super::{Form, Instance, Signature, Slot, Translator};
use crate::tree::{Body, Expr, Function};
use crate::{Refusal, Result, Type};

/// Around a mark. No comment or literal has this character.
const MARK: char = '\u{1}';
/// What a mark stands for: a read of the variable, its name, or the attribute of one that nothing reads.
const READ: char = 'r';
const NAME: char = 'n';
const UNUSED: char = 'u';

/// Why an expression gives no value.
pub(super) enum Exit {
    /// It leaves the function or a loop.
    Jumps,
    Refused(Refusal),
}

impl From<Refusal> for Exit {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) type Flow<T> = std::result::Result<T, Exit>;

/// The value, or `None` if the code jumps away.
pub(super) fn reached<T>(flow: Flow<T>) -> Result<Option<T>> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Exit::Jumps) => Ok(None),
        Err(Exit::Refused(refusal)) => Err(refusal),
    }
}

/// A C++ variable, by its index in [`Printer::locals`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Local(usize);

impl Local {
    fn mark(self, kind: char) -> String {
        format!("{MARK}{kind}{}{MARK}", self.0)
    }

    pub fn name(self) -> String {
        self.mark(NAME)
    }

    pub fn read(self, form: Form) -> Code {
        Code::new(self.mark(READ), form)
    }

    /// As in `const size_t rows`.
    pub fn declared(self, ty: &str) -> String {
        format!("{}{ty} {}", self.mark(UNUSED), self.name())
    }
}

struct Declared {
    wanted: String,
    /// The variable that was the last in scope before it.
    outer: Option<Local>,
    /// A temporary's declaration may be put before code that has already been printed.
    is_temporary: bool,
}

pub(super) struct Printer<'t, 'p> {
    pub translator: &'t mut Translator<'p>,
    pub body: &'p Body,
    /// `None` in a constant.
    pub signature: Option<Signature>,
    pub lines: Vec<String>,
    /// The most that any call in the body does to the core.
    pub effect: Effect,
    pub callees: Vec<usize>,
    /// What each of the body's variables has become.
    pub variables: HashMap<usize, (Local, Form)>,
    locals: Vec<Declared>,
    innermost: Option<Local>,
}

impl<'t, 'p> Printer<'t, 'p> {
    pub fn new(
        translator: &'t mut Translator<'p>,
        body: &'p Body,
        signature: Option<Signature>,
    ) -> Self {
        Self {
            translator,
            body,
            signature,
            lines: Vec::new(),
            effect: Effect::None,
            callees: Vec::new(),
            variables: HashMap::new(),
            locals: Vec::new(),
            innermost: None,
        }
    }

    pub fn function(
        translator: &'t mut Translator<'p>,
        function: &'p Function,
        signature: Signature,
    ) -> Result<Instance> {
        let mut printer = Self::new(translator, &function.body, Some(signature.clone()));
        let mut parameters = Vec::new();
        for (index, form) in signature.1.iter().enumerate() {
            let local = printer.declare(&function.body.variables[index].name);
            parameters.push(local);
            printer.variables.insert(index, (local, form.clone()));
            if function.body.variables[index].is_mutable
                && function.parameters()[index].ty != Type::Core
            {
                let copy = printer.declare(&function.body.variables[index].name);
                printer.bind(index, copy, local.read(form.clone()));
            }
        }
        if function.result == Type::UNIT {
            reached(printer.discard(&function.body.value))?;
        } else {
            reached(printer.give(&function.body.value))?;
        }
        let result = printer.translator.slots.get(&Slot::Result(signature.clone())).cloned();
        let (effect, callees) = (printer.effect, std::mem::take(&mut printer.callees));
        let (lines, parameters) = printer.finish(&parameters);
        let result = result.unwrap_or(Form::plain("void"));
        Ok(Instance { signature, parameters, result, lines, effect, callees, sides: [].into() })
    }

    /// A variable that is in scope from now on.
    pub fn declare(&mut self, name: &str) -> Local {
        let wanted = if name == "_" { "unused" } else { name }.to_owned();
        self.locals.push(Declared { wanted, outer: self.innermost, is_temporary: false });
        *self.innermost.insert(Local(self.locals.len() - 1))
    }

    pub fn temporary(&mut self, name: &str) -> Local {
        self.locals.push(Declared { wanted: name.to_owned(), outer: None, is_temporary: true });
        Local(self.locals.len() - 1)
    }

    /// Evaluates an expression here, and gives the variable that holds it.
    pub fn hold(&mut self, code: Code, name: &str) -> Code {
        let local = self.temporary(name);
        let ty = format!("const {}", code.form.or_auto());
        self.lines.push(format!("{} = {};", local.declared(&ty), code.text));
        local.read(code.form)
    }

    /// Defines one of the body's variables.
    pub fn bind(&mut self, index: usize, local: Local, value: Code) {
        let variable = &self.body.variables[index];
        let form = match variable.is_mutable {
            true => {
                self.translator.join(Slot::Variable(self.signature.clone(), variable), &value.form)
            }
            false => value.form.clone(),
        };
        let is_fixed = !variable.is_mutable && variable.ty != Type::Core;
        let ty = format!("{}{}", if is_fixed { "const " } else { "" }, form.or_auto());
        self.lines.push(format!("{} = {};", local.declared(&ty), value.widened(&form).text));
        self.variables.insert(index, (local, form));
    }

    /// Prints something aside, and gives its lines.
    pub fn aside<T>(&mut self, print: impl FnOnce(&mut Self) -> T) -> (Vec<String>, T) {
        let before = std::mem::take(&mut self.lines);
        let result = print(self);
        (std::mem::replace(&mut self.lines, before), result)
    }

    /// The same for what will stand in braces.
    pub fn scoped<T>(&mut self, print: impl FnOnce(&mut Self) -> T) -> (Vec<String>, T) {
        let outer = self.innermost;
        let result = self.aside(print);
        self.innermost = outer;
        result
    }

    /// Expressions that C++ may evaluate in any order, with the result that Rust's order gives.
    pub fn operands(&mut self, operands: impl IntoIterator<Item = &'p Expr>) -> Flow<Vec<Code>> {
        let mut printed = Vec::new();
        for operand in operands {
            let (lines, value) = self.aside(|printer| reached(printer.value(operand)));
            let value = value?;
            let jumps = value.is_none();
            printed.push((lines, value));
            if jumps {
                break;
            }
        }
        // What comes after each operand: whether it has statements, and the most that it does.
        let mut later = vec![(false, Effect::None)];
        for (lines, value) in printed.iter().skip(1).rev() {
            let (has_lines, effect) = later[later.len() - 1];
            let own = value.as_ref().map_or(Effect::None, |value| value.effect);
            later.push((has_lines || !lines.is_empty(), effect.max(own)));
        }
        let mut values = Vec::new();
        for ((lines, value), (has_lines, effect)) in
            printed.into_iter().zip(later.into_iter().rev())
        {
            self.lines.extend(lines);
            let value = value.ok_or(Exit::Jumps)?;
            let must_go_first = match value.effect {
                Effect::None => false,
                Effect::ReadsVariable => has_lines,
                Effect::ReadsCore => has_lines || effect == Effect::ChangesCore,
                Effect::ChangesCore => has_lines || effect >= Effect::ReadsCore,
            };
            values.push(if must_go_first { self.hold(value, "value") } else { value });
        }
        Ok(values)
    }

    /// The lines with names in place of marks, and the names of the parameters.
    pub fn finish(self, parameters: &[Local]) -> (Vec<String>, Vec<String>) {
        let code = self.lines.iter().filter(|line| !line.trim_start().starts_with("//"));
        let pieces = || code.clone().flat_map(|line| line.split(MARK).enumerate());
        let reads = pieces().filter(|(at, _)| at % 2 == 1).filter_map(|it| it.1.strip_prefix(READ));
        let read = HashSet::<usize>::from_iter(reads.filter_map(|index| index.parse().ok()));
        let words = pieces().filter(|(at, _)| at % 2 == 0).flat_map(|(_, text)| {
            let words = text.split(|it: char| !(it.is_alphanumeric() || "_.".contains(it)));
            words.filter_map(|word| word.split('.').next())
        });
        let names = self.names(&words.collect());
        let name = |(at, piece): (usize, &str)| -> String {
            if at % 2 == 0 {
                return piece.to_owned();
            }
            let index: usize = piece[1..].parse().expect("a mark has a number");
            match piece.starts_with(UNUSED) {
                true if read.contains(&index) => String::new(),
                true => "[[maybe_unused]] ".to_owned(),
                false => names[index].clone(),
            }
        };
        let lines = self.lines.iter().map(|line| line.split(MARK).enumerate().map(name).collect());
        let parameter = |&Local(index): &Local| match read.contains(&index) {
            true => names[index].clone(),
            false => format!("/*{}*/", names[index]),
        };
        (lines.collect(), parameters.iter().map(parameter).collect())
    }

    /// No variable hides another, or one of the `words` that the body uses.
    fn names(&self, words: &HashSet<&str>) -> Vec<String> {
        let mut names = vec![String::new(); self.locals.len()];
        let mut all = HashSet::new();
        for is_temporary in [false, true] {
            for (index, local) in self.locals.iter().enumerate() {
                if local.is_temporary != is_temporary {
                    continue;
                }
                let outer = std::iter::successors(local.outer, |it| self.locals[it.0].outer);
                let visible = HashSet::<&str>::from_iter(outer.map(|it| &*names[it.0]));
                let name = first_free(&local.wanted, |it| {
                    words.contains(it) || visible.contains(it) || (is_temporary && all.contains(it))
                });
                all.insert(name.clone());
                names[index] = name;
            }
        }
        names
    }
}
