//! Expressions that give a value.

use catlass_runtime::kernel::binding::Value;

use super::body::{Flow, Local, Printer};
use super::code::{self, Code, Effect, Precedence};
use super::form::{TAG, Variant, is_tag};
use super::{Form, Slot};
use crate::Type;
use crate::tree::{Arithmetic, Comparison, Expr, Kind};

/// The largest `int`.
const LARGEST_INT: usize = i32::MAX as usize;

impl<'p> Printer<'_, 'p> {
    /// Prints the statements that an expression needs, and gives the rest of it.
    pub fn value(&mut self, expr: &'p Expr) -> Flow<Code> {
        self.value_in(expr, None)
    }

    /// If the value has to be built up in a variable, that is `target`.
    pub fn value_in(&mut self, expr: &'p Expr, target: Option<Local>) -> Flow<Code> {
        let form = self.translator.least(&expr.ty);
        Ok(match &expr.kind {
            Kind::Literal { value, .. } => literal(value, form),
            Kind::ApiConstant { path, value } => api_constant(path, value, form),
            Kind::Variable(index) => {
                let (local, form) = self.variables[index].clone();
                let changes = self.body.variables[*index].is_mutable && expr.ty != Type::Core;
                let effect = if changes { Effect::ReadsVariable } else { Effect::None };
                Code { effect, ..local.read(form) }
            }
            Kind::Constant(index) => {
                let translator = &self.translator;
                Code::new(translator.names.constant(*index), translator.constants[*index].clone())
            }
            Kind::Field(whole, index) => {
                let whole_code = self.value(whole)?;
                self.field(&whole_code, whole, *index)
            }
            Kind::Index(operands) => {
                let [array, index] = &**operands;
                // An array in a variable is read after its index, whatever that does.
                let [array, index] = match array.root() {
                    Some(_) => [self.place(array)?, self.value(index)?],
                    None => self.pair(operands)?,
                };
                element(&array, index)
            }
            Kind::Struct { fields, rest } => {
                self.structure(expr, fields, rest.as_deref(), target)?
            }
            Kind::Array(elements) => {
                let (Form::Array(least, length), values) = (form, self.operands(elements)?) else {
                    unreachable!("an array has an array's form")
                };
                let element = values.iter().fold(*least, |form, it| form.join(&it.form));
                let values = Vec::from_iter(values.into_iter().map(|it| it.widened(&element)));
                let form = Form::Array(Box::new(element), length);
                let text = format!("{form}{{{{{}}}}}", code::list(&values));
                Code::from_parts(text, Precedence::Postfix, form, &values)
            }
            Kind::Repeat(element) => {
                let (element, length) =
                    (self.value(element)?.into_size(), expr.ty.length().unwrap_or(0));
                let form = Form::Array(Box::new(element.form.clone()), length);
                Code::call(&format!("repeated<{length}>"), &[element], form)
            }
            Kind::Length(array) => self.value(array)?.then(".len()", form),
            Kind::Not(operand) => match self.value(operand)? {
                operand if let Some(truth) = operand.known_truth() => Code::truth(!truth),
                operand => prefixed("!", operand),
            },
            Kind::Negate(operand) => prefixed("-", self.value(operand)?),
            Kind::Cast(operand) => cast(self.value(operand)?, &operand.ty, &expr.ty, form),
            Kind::Arithmetic(op, operands) => arithmetic(*op, self.pair(operands)?, &expr.ty),
            Kind::Compare(op, operands) => compare(*op, self.pair(operands)?),
            Kind::And(operands) => self.short_circuit(false, operands)?,
            Kind::Or(operands) => self.short_circuit(true, operands)?,
            Kind::Block(statements) => self.block(statements, |printer, tail| match tail {
                Some(tail) => printer.value_in(tail, target),
                None => Ok(Code::unit()),
            })?,
            Kind::Call(..) | Kind::Api(..) if expr.ty != Type::UNIT => self.call(expr)?,
            Kind::If { .. } if expr.ty != Type::UNIT => self.choice(expr, target)?,
            Kind::Call(..)
            | Kind::Api(..)
            | Kind::If { .. }
            | Kind::Assign { .. }
            | Kind::For { .. }
            | Kind::Break
            | Kind::Continue
            | Kind::Return(_)
            | Kind::Assert { .. } => self.discard(expr).map(|()| Code::unit())?,
        })
    }

    /// A call of one of the kernel's own functions, or of the kernel API.
    pub fn call(&mut self, expr: &'p Expr) -> Flow<Code> {
        let call = match &expr.kind {
            Kind::Api(function, arguments) => self.api_call(function, arguments, expr)?,
            Kind::Call(index, arguments) => {
                let arguments = self.operands(arguments)?;
                let forms = arguments.iter().map(|it| it.form.clone()).collect();
                let callee = self.translator.instance((*index, forms))?;
                self.callees.push(callee);
                let (name, instance) =
                    (self.translator.names.function(*index), &self.translator.instances[callee]);
                let call = Code::call(name, &arguments, instance.result.clone());
                Code { effect: call.effect.max(instance.effect), ..call }
            }
            _ => unreachable!("the caller has found a call"),
        };
        if call.effect >= Effect::ReadsCore {
            self.effect = self.effect.max(call.effect);
        }
        Ok(call)
    }

    /// A variable or a part of one, with each index evaluated once and in order.
    pub fn place(&mut self, place: &'p Expr) -> Flow<Code> {
        if let Kind::Field(whole, index) = &place.kind {
            let whole_code = self.place(whole)?;
            return Ok(self.field(&whole_code, whole, *index));
        }
        let Kind::Index(operands) = &place.kind else { return self.value(place) };
        let (array, index) = (self.place(&operands[0])?, self.value(&operands[1])?);
        let is_plain = matches!(operands[1].kind, Kind::Variable(_)) && operands[0].ty.depth() == 1;
        let index = match index.effect {
            Effect::None => index,
            Effect::ReadsVariable if is_plain => index,
            Effect::ReadsVariable | Effect::ReadsCore | Effect::ChangesCore => {
                self.hold(index, "at")
            }
        };
        Ok(element(&array, index))
    }

    /// Makes the form of a place cover a value that is put there.
    pub fn widen_place(&mut self, place: &'p Expr, form: Form) {
        if let Kind::Index(operands) = &place.kind {
            let length = operands[0].ty.length().unwrap_or(0);
            return self.widen_place(&operands[0], Form::Array(Box::new(form), length));
        }
        let slot = match &place.kind {
            Kind::Field(whole, index) if let Type::Struct(definition) = &whole.ty => {
                Slot::Field(&**definition, *index)
            }
            Kind::Variable(index) => {
                Slot::Variable(self.signature.clone(), &self.body.variables[*index])
            }
            _ => unreachable!("only a variable or a part of one is assigned to"),
        };
        self.translator.join(slot, &form);
    }

    fn pair(&mut self, operands: &'p [Expr; 2]) -> Flow<[Code; 2]> {
        let values = self.operands(operands)?;
        Ok([values[0].clone(), values[1].clone()])
    }

    fn field(&self, code: &Code, whole: &Expr, index: usize) -> Code {
        let Type::Struct(definition) = &whole.ty else { unreachable!("only a struct has fields") };
        let name = self.translator.names.field(definition, index);
        code.then(&format!(".{name}"), self.translator.field(definition, index))
    }

    fn structure(
        &mut self,
        expr: &'p Expr,
        fields: &'p [(usize, Expr)],
        rest: Option<&'p Expr>,
        target: Option<Local>,
    ) -> Flow<Code> {
        let Type::Struct(definition) = &expr.ty else {
            unreachable!("a literal has its struct's type")
        };
        let mut values = self.operands(fields.iter().map(|(_, value)| value).chain(rest))?;
        let (rest, form) = (values.split_off(fields.len()).pop(), self.translator.least(&expr.ty));
        let mut set = Vec::new();
        for (&(index, _), value) in fields.iter().zip(values) {
            let wanted = self.translator.join(Slot::Field(&**definition, index), &value.form);
            let name = self.translator.names.field(definition, index);
            let value = value.widened(&wanted);
            set.push((index, Code { text: format!(".{name} = {}", value.text), ..value }));
        }
        let Some(rest) = rest else {
            set.sort_by_key(|&(index, _)| index);
            let set = Vec::from_iter(set.into_iter().map(|(_, code)| code));
            let text = format!("{form}{{{}}}", code::list(&set));
            return Ok(Code::from_parts(text, Precedence::Postfix, form, &set));
        };
        let local = target.unwrap_or_else(|| self.temporary("result"));
        self.lines.push(format!("{} = {};", local.declared(&form.to_string()), rest.text));
        self.lines.extend(set.iter().map(|(_, code)| format!("{}{};", local.name(), code.text)));
        Ok(local.read(form))
    }
}

fn element(array: &Code, index: Code) -> Code {
    let Form::Array(form, _) = &array.form else { unreachable!("only an array has elements") };
    let element = array.then(&format!("[{}]", index.text), (**form).clone());
    Code { effect: element.effect.max(index.effect), ..element }
}

fn literal(value: &Value, form: Form) -> Code {
    let text = match *value {
        Value::Unit(()) => return Code::unit(),
        Value::Bool(truth) => return Code::truth(truth),
        Value::Usize(number) if number <= LARGEST_INT => {
            return Code { as_int: Some(number), ..Code::new(number.to_string(), form) };
        }
        Value::Usize(usize::MAX) => "SIZE_MAX".to_owned(),
        Value::Usize(number) => format!("size_t{{{number}U}}"),
        Value::I32(i32::MIN) => format!("({} - 1)", i32::MIN + 1),
        Value::F32(number) if number.is_infinite() => {
            format!("{}__builtin_inff()", if number < 0.0 { "-" } else { "" })
        }
        Value::F32(number) => format!("{number:?}F"),
        _ => format!("{:?}", value.as_debug()),
    };
    let precedence = if text.starts_with('-') { Precedence::Prefix } else { Precedence::Postfix };
    Code { precedence, ..Code::new(text, form) }
}

fn api_constant(path: &str, value: &Value, form: Form) -> Code {
    match path.split_once("::") {
        Some(("usize" | "f32", _)) => literal(value, form),
        Some((owner, _)) if is_tag(owner) => Code::new(path, Variant::new(TAG, &[path]).into()),
        Some(_) => Code { constant: Some(path.to_owned()), ..Code::new(path, form) },
        None => Code::new(format!("ck::{path}"), form),
    }
}

fn prefixed(mark: &str, operand: Code) -> Code {
    let (text, form) =
        (format!("{mark}{}", operand.at_most(Precedence::Postfix)), operand.form.clone());
    Code::from_parts(text, Precedence::Prefix, form, &[operand])
}

fn cast(operand: Code, from: &Type, to: &Type, form: Form) -> Code {
    let is_float = |ty: &Type| [Type::F32, Type::F64].contains(ty);
    let callee = match (*from == Type::USIZE, is_float(from), is_float(to)) {
        _ if from == to => return operand,
        (true, _, true) => "to_float".to_owned(),
        (_, true, false) => "to_size".to_owned(),
        _ => format!("static_cast<{form}>"),
    };
    Code::call(&callee, &[operand], form)
}

/// `op` must be one that C++ writes between its operands.
fn infix(op: &str, precedence: Precedence, [a, b]: [Code; 2], form: Form) -> Code {
    let [left, right] = match precedence {
        Precedence::Product => [Precedence::Product, Precedence::Prefix],
        Precedence::Sum => [Precedence::Sum, Precedence::Product],
        Precedence::Comparison if a.text.starts_with('!') => [Precedence::Postfix, Precedence::Sum],
        Precedence::Comparison => [Precedence::Sum; 2],
        Precedence::Or if a.precedence == Precedence::Or => {
            [Precedence::Or, Precedence::Comparison]
        }
        Precedence::Or => [Precedence::Comparison; 2],
        Precedence::And | Precedence::Postfix | Precedence::Prefix | Precedence::Conditional => {
            [precedence; 2]
        }
    };
    let text = format!("{} {op} {}", a.at_most(left), b.at_most(right));
    Code::from_parts(text, precedence, form, &[a, b])
}

pub(super) fn logical(is_or: bool, operands: [Code; 2]) -> Code {
    let (op, precedence) = if is_or { ("||", Precedence::Or) } else { ("&&", Precedence::And) };
    infix(op, precedence, operands, Form::plain("bool"))
}

pub(super) fn arithmetic(op: Arithmetic, [a, b]: [Code; 2], ty: &Type) -> Code {
    let form = a.form.clone();
    let precedence = match op {
        Arithmetic::Add | Arithmetic::Sub => Precedence::Sum,
        Arithmetic::Rem if *ty == Type::F32 => return Code::call("__builtin_fmodf", &[a, b], form),
        Arithmetic::Rem if *ty == Type::F64 => return Code::call("__builtin_fmod", &[a, b], form),
        Arithmetic::Mul | Arithmetic::Div | Arithmetic::Rem => Precedence::Product,
        Arithmetic::Min
        | Arithmetic::Max
        | Arithmetic::DivCeil
        | Arithmetic::NextMultipleOf
        | Arithmetic::SaturatingSub => {
            let suffix = if *ty == Type::I32 { "_i32" } else { "" };
            return Code::call(&format!("{}{suffix}", op.symbol()), &[a, b], form);
        }
    };
    let both = a.as_int.zip(b.as_int);
    let as_int = both.and_then(|(a, b)| op.on_usize(a, b)).filter(|&it| it <= LARGEST_INT);
    let a = if both.is_some() && as_int.is_none() { a.into_size() } else { a };
    Code { as_int, ..infix(op.symbol(), precedence, [a, b], form) }
}

fn compare(op: Comparison, [a, b]: [Code; 2]) -> Code {
    let symbol = match op {
        Comparison::Equal => "==",
        Comparison::NotEqual => "!=",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::IsMultipleOf => {
            return Code::call("is_multiple_of", &[a, b], Form::plain("bool"));
        }
    };
    let is_tag = matches!(a.form.variants()[..], [Variant { template: TAG, .. }]);
    let are_equal = match (&a.constant, &b.constant) {
        (Some(ours), Some(theirs)) => Some(ours == theirs),
        _ if a.form.excludes(&b.form) => Some(false),
        _ => (is_tag && a.form == b.form).then_some(true),
    };
    if let (Some(are_equal), Comparison::Equal | Comparison::NotEqual) = (are_equal, op)
        && a.effect.max(b.effect) < Effect::ChangesCore
    {
        return Code::truth(are_equal == (op == Comparison::Equal));
    }
    let both = a.form.join(&b.form);
    infix(symbol, Precedence::Comparison, [a, b].map(|it| it.widened(&both)), Form::plain("bool"))
}
