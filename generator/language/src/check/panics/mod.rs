//! Finds the overflows, divisions by zero and indices past an array that rustc refuses to compile.
//!
//! rustc's lints `arithmetic_overflow` and `unconditional_panic` follow known values through one
//! function, and skip a branch that a known condition rules out. They know literals, scalar
//! constants, and variables made from those; the result of a call is never known. An assigned
//! variable is only known until the next call or branch. This search follows the same values, and
//! where rustc may or may not have kept a value, it assumes whichever refuses the code.

mod flow;

use catlass_runtime::kernel::binding::{Value, Word};

use super::scope::Usage;
use crate::operators::{cast_to, check_index, is_zero, negate};
use crate::tree::{Arithmetic, Body, Expr, Kind, Program, Role, Site};
use crate::{Result, refuse};

#[derive(Clone, Copy)]
struct Known {
    value: Value,
    /// Whether rustc is sure to know it too.
    is_sure: bool,
}

/// Whether rustc looks at a piece of code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Never,
    /// Only if it has forgotten a value that rules the code out.
    Perhaps,
    Surely,
}

struct Search<'a> {
    program: &'a Program,
    usage: &'a Usage,
    /// For each variable, its value, or those of its fields or elements.
    parts: Vec<Vec<Option<Known>>>,
    /// The assigned variables that have parts.
    short_lived: Vec<usize>,
    /// rustc follows one path to the end of the function, where it forgets all variables, and only
    /// then takes the other branches. It may have forgotten the variables before this index.
    remembered_from: usize,
    /// One more than the index of the last variable that has been bound.
    bound: usize,
    /// How far a `break` or `return` has been reached, in the innermost loop.
    exits: Reach,
    reach: Reach,
}

pub(super) fn search(program: &Program, body: &Body, usage: &Usage) -> Result<()> {
    let mut search = Search {
        program,
        usage,
        parts: vec![Vec::new(); body.variables.len()],
        short_lived: Vec::new(),
        remembered_from: 0,
        bound: 0,
        exits: Reach::Never,
        reach: Reach::Surely,
    };
    search.value(&body.value).map(drop)
}

impl Search<'_> {
    fn value(&mut self, expr: &Expr) -> Result<Option<Known>> {
        if self.reach == Reach::Never {
            return Ok(None);
        }
        let sure = |value| Some(Known { value, is_sure: true });
        let known = match &expr.kind {
            Kind::Literal { value, .. } | Kind::ApiConstant { value, .. } => sure(*value),
            Kind::Constant(index) => {
                self.program.constants[*index].value.first().and_then(|&it| sure(it))
            }
            Kind::Variable(_) => self.part(expr, 0),
            Kind::Field(whole, field) => self.value(whole).map(|_| self.part(whole, *field))?,
            Kind::Index(operands) => self.element(operands, expr.site)?,
            Kind::Struct { .. } | Kind::Array(_) => self.parts_of(expr).map(|_| None)?,
            Kind::Repeat(element) => self.value(element).map(|_| None)?,
            Kind::Not(operand) | Kind::Negate(operand) => match self.value(operand)? {
                Some(known) => self.outcome(negate(&known.value), known.is_sure, expr.site)?,
                None => None,
            },
            Kind::Cast(operand) => {
                self.value(operand)?.map(|it| Known { value: cast_to(&expr.ty)(&it.value), ..it })
            }
            Kind::Arithmetic(op, operands) if op.is_method() => self.call(&operands[..])?,
            Kind::Arithmetic(op, operands) => {
                let operands = [self.value(&operands[0])?, self.value(&operands[1])?];
                self.arithmetic(*op, operands, expr.site)?
            }
            Kind::Compare(op, operands) if op.is_method() || !operands[0].ty.is_primitive() => {
                self.call(&operands[..])?
            }
            Kind::Compare(op, operands) => {
                self.value(&operands[0])?.zip(self.value(&operands[1])?).map(|(a, b)| Known {
                    value: op.apply(&a.value, &b.value).wrap(),
                    is_sure: a.is_sure && b.is_sure,
                })
            }
            Kind::And(_) | Kind::Or(_) => {
                let [if_false, if_true] = self.condition(expr)?;
                self.reach = if_false.max(if_true);
                None
            }
            Kind::Assign { op, value, target } => {
                self.assign(*op, value, target, expr.site).map(|()| None)?
            }
            Kind::Call(_, arguments) | Kind::Api(_, arguments) => self.call(arguments)?,
            Kind::Length(array) => self.call(std::slice::from_ref(array))?,
            Kind::Block(statements) => {
                let mut tail = None;
                for statement in statements {
                    match statement.role {
                        Role::Let(variable) => self.bind(variable, &statement.value)?,
                        Role::Discarded => drop(self.value(&statement.value)?),
                        Role::Tail => tail = self.value(&statement.value)?,
                    }
                }
                tail
            }
            Kind::If { condition, then, otherwise } => {
                self.branch(condition, then, otherwise.as_deref()).map(|()| None)?
            }
            Kind::For { over, body, .. } => self.for_loop(over, body).map(|()| None)?,
            Kind::Return(value) => self
                .call(value.as_deref().map_or(&[], std::slice::from_ref))
                .map(|_| self.leave())?,
            Kind::Break | Kind::Continue => self.leave(),
            Kind::Assert { condition, .. } => {
                [_, self.reach] = self.condition(condition)?;
                None
            }
        };
        Ok(known.filter(|_| expr.ty.is_primitive()))
    }

    /// A part of an expression that is a variable.
    fn part(&self, whole: &Expr, index: usize) -> Option<Known> {
        let Kind::Variable(variable) = whole.kind else { return None };
        let known = (*self.parts[variable].get(index)?)?;
        let is_kept = variable >= self.remembered_from && !self.usage.assigned.contains(&variable);
        Some(Known { is_sure: known.is_sure && is_kept && whole.ty.is_primitive(), ..known })
    }

    /// The value of an expression, or those of the fields or elements that it lists.
    fn parts_of(&mut self, expr: &Expr) -> Result<Vec<Option<Known>>> {
        if let Kind::Array(elements) = &expr.kind {
            return elements.iter().map(|element| self.value(element)).collect();
        }
        let Kind::Struct { fields, rest } = &expr.kind else { return Ok(vec![self.value(expr)?]) };
        let given = fields.iter().map(|(index, value)| Ok((*index, self.value(value)?)));
        let given = given.collect::<Result<Vec<_>>>()?;
        let mut parts = vec![None; expr.ty.fields().len()];
        if let Some(rest) = rest {
            self.value(rest)?;
            (0..).zip(&mut parts).for_each(|(index, part)| *part = self.part(rest, index));
        }
        given.into_iter().for_each(|(index, known)| parts[index] = known);
        Ok(parts)
    }

    fn bind(&mut self, variable: usize, value: &Expr) -> Result<()> {
        let parts = self.parts_of(value)?;
        self.store(variable, parts);
        self.bound = variable + 1;
        Ok(())
    }

    fn store(&mut self, variable: usize, parts: Vec<Option<Known>>) {
        if !self.usage.borrowed.contains(&variable) {
            self.parts[variable] = parts;
            self.short_lived.extend(self.usage.assigned.get(&variable));
        }
    }

    fn assign(
        &mut self,
        op: Option<Arithmetic>,
        value: &Expr,
        target: &Expr,
        site: Site,
    ) -> Result<()> {
        let (mut parts, old) = (self.parts_of(value)?, self.value(target)?);
        if let Some(op) = op {
            parts = vec![self.arithmetic(op, [old, parts[0]], site)?];
        }
        if !matches!(target.kind, Kind::Variable(_)) {
            parts.clear();
        }
        self.store(target.root().expect("only variables are assigned to"), parts);
        Ok(())
    }

    fn element(&mut self, [array, index]: &[Expr; 2], site: Site) -> Result<Option<Known>> {
        self.value(array)?;
        let (Some(index), Some(length)) = (self.value(index)?, array.ty.length()) else {
            return Ok(None);
        };
        let at = Word::unwrap(&index.value);
        self.outcome(check_index(at, length).map(Word::wrap), index.is_sure, site)?;
        Ok(self.part(array, at))
    }

    fn arithmetic(
        &self,
        op: Arithmetic,
        operands: [Option<Known>; 2],
        site: Site,
    ) -> Result<Option<Known>> {
        match operands {
            [_, Some(b)]
                if is_zero(&b.value) && matches!(op, Arithmetic::Div | Arithmetic::Rem) =>
            {
                self.outcome(Err("this divides by zero".into()), b.is_sure, site)
            }
            [Some(a), Some(b)] => {
                self.outcome(op.apply(&a.value, &b.value), a.is_sure && b.is_sure, site)
            }
            [None, _] | [_, None] => Ok(None),
        }
    }

    fn outcome(
        &self,
        outcome: Result<Value, String>,
        is_sure: bool,
        site: Site,
    ) -> Result<Option<Known>> {
        match outcome {
            Err(why) if self.reach == Reach::Surely || self.reach == Reach::Perhaps && is_sure => {
                refuse(site, why)
            }
            outcome => Ok(outcome.ok().map(|value| Known { value, is_sure })),
        }
    }

    fn call(&mut self, arguments: &[Expr]) -> Result<Option<Known>> {
        arguments.iter().try_for_each(|argument| self.value(argument).map(drop))?;
        self.forget_assigned();
        Ok(None)
    }

    fn forget_assigned(&mut self) {
        self.short_lived.drain(..).for_each(|variable| self.parts[variable].clear());
    }
}
