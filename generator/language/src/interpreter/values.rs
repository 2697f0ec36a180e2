//! Lowers expressions that name, select from, build or compute values.

use catlass_runtime::kernel::binding::{self, Value};

use super::code::{MAX_ARGUMENTS, Op, Register, UNIT};
use super::lowering::Lowering;
use crate::tree::{Arithmetic, Expr, Kind, Site};
use crate::{MAX_DEPTH, Type, expression_too_deep, operators};
use crate::{Result, refuse};

/// A value, or a part of one that an index selects while the program runs.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub base: Register,
    /// The register that holds the distance from `base`.
    offset: Option<Register>,
    is_mutable: bool,
}

impl<'a> Lowering<'a> {
    /// The first of the registers that hold an expression's value. Nothing changes them before the
    /// value is used.
    pub fn value(&mut self, expr: &'a Expr) -> Result<Register> {
        let location = self.location(expr)?;
        self.read(location, &expr.ty, expr.site)
    }

    pub fn location(&mut self, expr: &'a Expr) -> Result<Location> {
        if self.depth == MAX_DEPTH {
            return refuse(expr.site, expression_too_deep());
        }
        (self.depth, self.expressions) = (self.depth + 1, self.expressions + 1);
        let location = self.lower(expr);
        self.depth -= 1;
        location
    }

    fn lower(&mut self, expr: &'a Expr) -> Result<Location> {
        let (ty, site) = (&expr.ty, expr.site);
        let base = match &expr.kind {
            Kind::Variable(variable) => {
                let is_mutable = self.frame.variables[*variable].is_mutable;
                return Ok(Location {
                    base: self.frame.homes[*variable],
                    offset: None,
                    is_mutable,
                });
            }
            Kind::Field(whole, field) => {
                let location = self.location(whole)?;
                let base = location.base + whole.ty.fields()[*field].offset;
                return Ok(Location { base, ..location });
            }
            Kind::Index(operands) => return self.element(operands, ty, site),
            Kind::Literal { value, .. } | Kind::ApiConstant { value, .. } => {
                self.literal(*value, site)
            }
            Kind::Constant(index) => self.constant(*index, site),
            Kind::Struct { fields, rest } => self.structure(fields, rest.as_deref(), ty, site),
            Kind::Array(elements) => self.array(elements, ty, site),
            Kind::Repeat(element) => self.array(std::slice::from_ref(element), ty, site),
            Kind::Length(array) => {
                self.location(array)?;
                self.literal(Value::Usize(length(&array.ty) as usize), site)
            }
            Kind::Not(operand) | Kind::Negate(operand) => {
                let from = self.value(operand)?;
                self.compute(ty, site, |to| Op::Negate { to, from })
            }
            Kind::Cast(operand) => {
                let (from, cast) = (self.value(operand)?, operators::cast_to(ty));
                self.compute(ty, site, |to| Op::Convert { cast, to, from })
            }
            Kind::Arithmetic(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.arithmetic(*op, [a, b], ty, site)
            }
            Kind::Compare(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.compute(ty, site, |to| Op::Compare { op: *op, to, a, b })
            }
            Kind::And(operands) => self.short_circuit(operands, false, site),
            Kind::Or(operands) => self.short_circuit(operands, true, site),
            Kind::Assign { op, value, target } => self.assign(*op, value, target, site),
            Kind::Call(function, arguments) => {
                let arguments = self.values(arguments)?;
                self.inline(&self.program.functions[*function], &arguments, site)
            }
            Kind::Api(function, arguments) => self.api_call(function, arguments, ty, site),
            Kind::Block(statements) => self.block(statements),
            Kind::If { condition, then, otherwise } => {
                self.branch(condition, then, otherwise.as_deref(), expr)
            }
            Kind::For { variable, over, body } => self.for_loop(*variable, over, body, site),
            Kind::Break => Ok(self.leave_round(true, site)),
            Kind::Continue => Ok(self.leave_round(false, site)),
            Kind::Return(value) => self.leave_function(value.as_deref(), site),
            Kind::Assert { condition, message } => self.assertion(condition, message, site),
        };
        Ok(Location { base: base?, offset: None, is_mutable: false })
    }

    fn values(&mut self, exprs: &'a [Expr]) -> Result<Vec<Register>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// Emits an operation that puts its result in fresh registers.
    pub fn compute(
        &mut self,
        ty: &Type,
        site: Site,
        op: impl FnOnce(Register) -> Op,
    ) -> Result<Register> {
        let to = self.allocate(ty, site)?;
        self.emit(op(to), site);
        Ok(to)
    }

    fn arithmetic(
        &mut self,
        op: Arithmetic,
        [a, b]: [Register; 2],
        ty: &Type,
        site: Site,
    ) -> Result<Register> {
        if *ty == Type::USIZE {
            self.compute(ty, site, |to| Op::Integer { op, to, a, b })
        } else {
            self.compute(ty, site, |to| Op::Arithmetic { op, to, a, b })
        }
    }

    fn element(
        &mut self,
        [array, index]: &'a [Expr; 2],
        ty: &Type,
        site: Site,
    ) -> Result<Location> {
        let (whole, index) = (self.location(array)?, self.value(index)?);
        let (length, width) = (length(&array.ty), ty.width());
        let mut offset =
            self.compute(&Type::USIZE, site, |to| Op::Offset { to, index, length, width })?;
        if let Some(outer) = whole.offset {
            offset = self.arithmetic(Arithmetic::Add, [outer, offset], &Type::USIZE, site)?;
        }
        Ok(Location { offset: Some(offset), ..whole })
    }

    fn read(&mut self, location: Location, ty: &Type, site: Site) -> Result<Register> {
        let Location { base, offset, is_mutable } = location;
        match offset {
            None if is_mutable => self.duplicate(base, ty, site),
            None => Ok(base),
            Some(offset) => {
                self.compute(ty, site, |to| Op::ReadAt { to, base, offset, count: ty.width() })
            }
        }
    }

    fn assign(
        &mut self,
        op: Option<Arithmetic>,
        value: &'a Expr,
        target: &'a Expr,
        site: Site,
    ) -> Result<Register> {
        let (mut from, location, ty) = (self.value(value)?, self.location(target)?, &target.ty);
        if let Some(op) = op {
            let old = self.read(location, ty, site)?;
            from = self.arithmetic(op, [old, from], ty, site)?;
        }
        let Location { base, offset, .. } = location;
        match offset {
            None => self.copy(base, from, ty, site),
            Some(offset) => {
                self.emit(Op::WriteAt { base, offset, from, count: ty.width() }, site);
            }
        }
        Ok(UNIT)
    }

    fn structure(
        &mut self,
        given: &'a [(usize, Expr)],
        rest: Option<&'a Expr>,
        ty: &Type,
        site: Site,
    ) -> Result<Register> {
        let whole = self.allocate(ty, site)?;
        let mut left: Vec<_> = ty.fields().iter().map(Some).collect();
        for (index, value) in given {
            let from = self.value(value)?;
            self.copy(whole + ty.fields()[*index].offset, from, &value.ty, value.site);
            left[*index] = None;
        }
        if let Some(rest) = rest {
            let rest = self.value(rest)?;
            for field in left.into_iter().flatten() {
                self.copy(whole + field.offset, rest + field.offset, &field.ty, site);
            }
        }
        Ok(whole)
    }

    /// An array that has these elements, repeated until it is full.
    fn array(&mut self, elements: &'a [Expr], ty: &Type, site: Site) -> Result<Register> {
        let (values, element) = (self.values(elements)?, &elements[0].ty);
        let whole = self.allocate(ty, site)?;
        for (index, &from) in (0..length(ty)).zip(values.iter().cycle()) {
            self.copy(whole + index * element.width(), from, element, site);
        }
        Ok(whole)
    }

    fn api_call(
        &mut self,
        function: &binding::Function,
        given: &'a [Expr],
        ty: &Type,
        site: Site,
    ) -> Result<Register> {
        let given = self.values(given)?;
        let after_core = &given[given.len() - function.parameters.len()..];
        self.unsuitable_calls += usize::from(!function.suits_passages());
        let mut arguments = [UNIT; MAX_ARGUMENTS];
        arguments[..after_core.len()].copy_from_slice(after_core);
        self.compute(ty, site, |to| Op::Api { body: function.body, to, arguments })
    }
}

fn length(array: &Type) -> u32 {
    array.length().expect("the checker has seen that it is an array")
}
