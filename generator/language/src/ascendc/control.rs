//! Statements, branches and loops.

use super::body::{Exit, Flow, Local, Printer, reached};
use super::code::{Code, Effect, Precedence};
use super::expression::{arithmetic, logical};
use super::text::{comment, indented, literal};
use super::{Form, Slot};
use crate::Type;
use crate::tree::{Arithmetic, Expr, Kind, Piece, Role, Sequence, Statement};

/// A branch's statements, and its value unless it jumps away.
type Branch<T> = (Vec<String>, Option<T>);

/// An `if`, once its condition has been printed.
enum Fork<'p, T> {
    /// The forms decide it, and only this branch is left.
    Decided(Option<&'p Expr>),
    Open(Code, [Branch<T>; 2]),
}

impl<'p> Printer<'_, 'p> {
    /// Prints an expression whose value is not used.
    pub fn discard(&mut self, expr: &'p Expr) -> Flow<()> {
        let line = match &expr.kind {
            Kind::Block(statements) => {
                return self.block(statements, |printer, tail| {
                    tail.map_or(Ok(()), |it| printer.discard(it))
                });
            }
            Kind::If { .. } => return self.branches(expr, Self::discard),
            Kind::For { variable, over, body } => return self.repeat(*variable, over, body),
            Kind::Return(Some(result)) if result.ty != Type::UNIT => return self.give(result),
            Kind::Return(result) => {
                result.iter().try_for_each(|result| self.discard(result))?;
                return self.jump("return;".into());
            }
            Kind::Break => return self.jump("break;".into()),
            Kind::Continue => return self.jump("continue;".into()),
            Kind::Assign { op, value, target } => self.assignment(*op, value, target)?,
            Kind::Assert { condition, message } => {
                let condition = self.value(condition)?;
                let has_comma = condition.text.contains(',');
                let test = if has_comma { format!("({})", condition.text) } else { condition.text };
                format!("CK_ASSERT({test}, {})", self.message(message))
            }
            Kind::Call(..) | Kind::Api(..) => self.call(expr)?.text,
            Kind::Literal { .. }
            | Kind::Variable(_)
            | Kind::Constant(_)
            | Kind::ApiConstant { .. }
            | Kind::Field(..)
            | Kind::Index(_)
            | Kind::Struct { .. }
            | Kind::Array(_)
            | Kind::Repeat(_)
            | Kind::Length(_)
            | Kind::Not(_)
            | Kind::Negate(_)
            | Kind::Cast(_)
            | Kind::Arithmetic(..)
            | Kind::Compare(..)
            | Kind::And(_)
            | Kind::Or(_) => format!("static_cast<void>({})", self.value(expr)?.text),
        };
        self.lines.push(line + ";");
        Ok(())
    }

    /// Prints an expression as the function's result.
    pub fn give(&mut self, expr: &'p Expr) -> Flow<()> {
        if let Kind::Block(statements) = &expr.kind {
            return self
                .block(statements, |printer, tail| tail.map_or(Ok(()), |it| printer.give(it)));
        }
        if let Kind::If { then, otherwise: Some(otherwise), .. } = &expr.kind
            && [then, otherwise]
                .iter()
                .any(|it| matches!(&it.kind, Kind::Block(all) if all.len() > 1))
        {
            return self.branches(expr, Self::give);
        }
        let value = self.value(expr)?;
        let signature = self.signature.clone().expect("only a function returns");
        let form = self.translator.join(Slot::Result(signature), &value.form);
        self.jump(format!("return {};", value.widened(&form).text))
    }

    /// Prints a block's statements with no braces, and has `finish` print its last expression.
    pub fn block<T>(
        &mut self,
        statements: &'p [Statement],
        finish: impl FnOnce(&mut Self, Option<&'p Expr>) -> Flow<T>,
    ) -> Flow<T> {
        for Statement { comments, role, value } in statements {
            let before = self.lines.len();
            self.lines.extend(comments.iter().map(|line| comment(line)));
            let first = self.lines.len();
            match *role {
                Role::Tail => return finish(self, Some(value)),
                Role::Discarded => self.discard(value)?,
                Role::Let(index) => self.define(index, value)?,
            }
            // A statement that the forms have ruled out takes its comments with it.
            if self.lines.len() == first {
                self.lines.truncate(before);
            }
        }
        finish(self, None)
    }

    /// An `if` that gives a value.
    pub fn choice(&mut self, expr: &'p Expr, target: Option<Local>) -> Flow<Code> {
        let print = |printer: &mut Self, it: Option<&'p Expr>| {
            it.map_or(Ok(Code::unit()), |it| printer.value(it))
        };
        let (condition, branches) = match self.fork(expr, print)? {
            Fork::Decided(branch) => return print(self, branch),
            Fork::Open(condition, branches) => (condition, branches),
        };
        let values = branches.iter().filter_map(|(_, value)| value.as_ref());
        let Some(form) = values.map(|it| it.form.clone()).reduce(|a, b| a.join(&b)) else {
            let [(then, _), (otherwise, _)] = branches;
            self.branch(&condition, then, otherwise);
            return Err(Exit::Jumps);
        };
        match branches.map(|(lines, value)| (lines, value.map(|it| it.widened(&form)))) {
            [(first, Some(then)), (second, Some(otherwise))]
                if first.is_empty() && second.is_empty() =>
            {
                Ok(Code::conditional(condition, then, otherwise))
            }
            branches => {
                let local = target.unwrap_or_else(|| self.temporary("result"));
                self.lines.push(format!("{}{{}};", local.declared(&form.to_string())));
                let [then, otherwise] = branches.map(|(mut lines, value)| {
                    lines.extend(value.map(|value| format!("{} = {};", local.name(), value.text)));
                    lines
                });
                self.branch(&condition, then, otherwise);
                Ok(local.read(form))
            }
        }
    }

    /// `||` if `decisive` is true, and otherwise `&&`.
    pub fn short_circuit(&mut self, decisive: bool, [a, b]: &'p [Expr; 2]) -> Flow<Code> {
        let first = self.value(a)?;
        match first.known_truth() {
            Some(truth) if truth == decisive => return Ok(first),
            Some(_) => return self.value(b),
            None => {}
        }
        let (mut lines, second) = self.scoped(|printer| reached(printer.value(b)));
        match second? {
            Some(second) if lines.is_empty() => Ok(match second.known_truth() {
                Some(truth) if truth != decisive => first,
                Some(_) if first.effect < Effect::ChangesCore => second,
                Some(_) | None => logical(decisive, [first, second]),
            }),
            second => {
                let local = self.temporary("holds");
                self.lines.push(format!("bool {} = {};", local.name(), first.text));
                lines.extend(second.map(|second| format!("{} = {};", local.name(), second.text)));
                let undecided = format!("{}{}", if decisive { "!" } else { "" }, local.name());
                self.branch(&Code::new(undecided, first.form.clone()), lines, Vec::new());
                Ok(local.read(first.form))
            }
        }
    }

    /// An assertion's message, with the names of its values in their places.
    pub fn message(&self, pieces: &[Piece<Expr>]) -> String {
        let name = |value: &Expr| match value.kind {
            Kind::Constant(index) => &self.translator.program.constants[index].name,
            _ => value.root().map_or("", |index| &self.body.variables[index].name),
        };
        literal(&String::from_iter(pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Display(value) | Piece::Debug(value) => format!("[{}]", name(value)),
        })))
    }

    /// An `if` whose branches `print` ends with a statement.
    fn branches(&mut self, expr: &'p Expr, print: fn(&mut Self, &'p Expr) -> Flow<()>) -> Flow<()> {
        let print =
            |printer: &mut Self, it: Option<&'p Expr>| it.map_or(Ok(()), |it| print(printer, it));
        match self.fork(expr, print)? {
            Fork::Decided(branch) => print(self, branch),
            Fork::Open(condition, [(then, first), (otherwise, second)]) => {
                self.branch(&condition, then, otherwise);
                first.or(second).ok_or(Exit::Jumps)
            }
        }
    }

    fn jump(&mut self, line: String) -> Flow<()> {
        self.lines.push(line);
        Err(Exit::Jumps)
    }

    fn define(&mut self, index: usize, value: &'p Expr) -> Flow<()> {
        let variable = &self.body.variables[index];
        let local = self.declare(&variable.name);
        let keeps_form =
            !variable.is_mutable || matches!(self.translator.least(&variable.ty), Form::Plain(_));
        match self.value_in(value, keeps_form.then_some(local))? {
            built if built.text == local.read(built.form.clone()).text => {
                self.variables.insert(index, (local, built.form));
            }
            value => self.bind(index, local, value),
        }
        Ok(())
    }

    fn assignment(
        &mut self,
        op: Option<Arithmetic>,
        value: &'p Expr,
        target: &'p Expr,
    ) -> Flow<String> {
        let value = self.value(value)?;
        let (lines, place) = self.aside(|printer| printer.place(target));
        let goes_first = !lines.is_empty() && value.effect > Effect::None;
        let value = if goes_first { self.hold(value, "value") } else { value };
        self.lines.extend(lines);
        let place = place?;
        self.widen_place(target, value.form.clone());
        let is_float = [Type::F32, Type::F64].contains(&target.ty);
        let (op, value) = match op {
            None => ("", value.widened(&place.form)),
            Some(Arithmetic::Rem) if is_float => {
                let value = self.hold(value, "divisor");
                ("", arithmetic(Arithmetic::Rem, [place.clone(), value], &target.ty))
            }
            Some(op) => (op.symbol(), value),
        };
        Ok(format!("{} {op}= {}", place.text, value.text))
    }

    fn fork<T>(
        &mut self,
        expr: &'p Expr,
        print: impl Fn(&mut Self, Option<&'p Expr>) -> Flow<T>,
    ) -> Flow<Fork<'p, T>> {
        let Kind::If { condition, then, otherwise } = &expr.kind else {
            unreachable!("the caller has found an `if`")
        };
        let (condition, branches) = (self.value(condition)?, [Some(&**then), otherwise.as_deref()]);
        if let Some(truth) = condition.known_truth() {
            return Ok(Fork::Decided(branches[usize::from(!truth)]));
        }
        let [(first, then), (second, otherwise)] =
            branches.map(|branch| self.scoped(|printer| reached(print(printer, branch))));
        Ok(Fork::Open(condition, [(first, then?), (second, otherwise?)]))
    }

    fn branch(&mut self, condition: &Code, then: Vec<String>, mut otherwise: Vec<String>) {
        self.lines.push(format!("if ({}) {{", condition.text));
        self.lines.extend(indented(then));
        let mut statements =
            otherwise.iter().filter(|it| !it.is_empty() && !it.starts_with([' ', '}']));
        if otherwise.first().is_some_and(|it| it.starts_with("if (")) && statements.nth(1).is_none()
        {
            otherwise[0].insert_str(0, "} else ");
            return self.lines.extend(otherwise);
        }
        self.lines.extend((!otherwise.is_empty()).then(|| "} else {".to_owned()));
        self.lines.extend(indented(otherwise).chain(["}".to_owned()]));
    }

    fn repeat(&mut self, index: usize, over: &'p Sequence, body: &'p Expr) -> Flow<()> {
        let name = &self.body.variables[index].name;
        let operands = match over {
            Sequence::Range { start, end, step, .. } => {
                self.operands([start, end].into_iter().chain(step))?
            }
            Sequence::Array(array) => self.operands([array])?,
        };
        // Rust evaluates a range or an array once, before the first turn.
        let mut held = Vec::new();
        for (code, role) in operands.into_iter().zip(["start", "end", "step"]) {
            let is_call = code.text.contains('(') && !code.text.ends_with("()") && role != "start";
            let wanted = if name == "_" { role.to_owned() } else { format!("{name}_{role}") };
            held.push(if is_call || code.effect > Effect::None {
                self.hold(code, &wanted)
            } else {
                code
            });
        }
        // The built-in templates count sizes, which are far from the largest number.
        let may_overflow = self.translator.program.is_by_user(body.site);
        let (lines, head) = self.scoped(|printer| {
            let counter = printer.declare(if name == "_" { "turn" } else { name });
            let (head, form) = loop_head(counter, over, &held, may_overflow);
            printer.variables.insert(index, (counter, form.clone()));
            if printer.body.variables[index].is_mutable {
                let copy = printer.declare(name);
                printer.bind(index, copy, counter.read(form));
            }
            reached(printer.discard(body)).map(|_| head)
        });
        self.lines.push(format!("for ({}) {{", head?));
        self.lines.extend(indented(lines).chain(["}".to_owned()]));
        Ok(())
    }
}

/// What stands in a loop's brackets, and the form of its variable.
fn loop_head(
    counter: Local,
    over: &Sequence,
    operands: &[Code],
    may_overflow: bool,
) -> (String, Form) {
    let (name, first) = (counter.name(), &operands[0]);
    match (over, &first.form) {
        (Sequence::Range { is_inclusive, step, .. }, form)
            if may_overflow && (*is_inclusive || step.is_some()) =>
        {
            let range = if *is_inclusive { "steps_through" } else { "steps" };
            let operands = Vec::from_iter(operands.iter().map(|it| it.text.as_str())).join(", ");
            (
                format!(
                    "{} : {range}<{form}>({operands})",
                    counter.declared(&format!("const {form}"))
                ),
                form.clone(),
            )
        }
        (Sequence::Range { is_inclusive, .. }, form) => {
            let end = operands[1].at_most(Precedence::Sum);
            let step =
                operands.get(2).map_or(format!("++{name}"), |it| format!("{name} += {}", it.text));
            let test = if *is_inclusive { "<=" } else { "<" };
            (format!("{form} {name} = {}; {name} {test} {end}; {step}", first.text), form.clone())
        }
        (Sequence::Array(_), Form::Array(element, _)) => {
            let variable = counter.declared(&format!("const {}", element.or_auto()));
            (format!("{variable} : {}", first.text), (**element).clone())
        }
        (Sequence::Array(_), Form::Plain(_) | Form::OneOf(_)) => {
            unreachable!("an array has an array's form")
        }
    }
}
