//! Lowers blocks, bindings and control flow.

use catlass_runtime::kernel::binding::Value;
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::code::{Arithmetic, Comparison, Line, Op};
use super::items::Lowering;
use super::types::{Place, Type};
use crate::Result;

pub(super) struct Variable {
    pub name: String,
    pub place: Place,
    pub is_mutable: bool,
}

/// A loop under way: where its next round starts, and the jumps that leave it.
pub(super) struct Loop {
    next: usize,
    breaks: Vec<usize>,
}

/// The state of lowering one function or constant.
#[derive(Default)]
pub(super) struct Frame {
    pub lines: Vec<Line>,
    pub variables: Vec<Variable>,
    pub loops: Vec<Loop>,
    pub result: Option<Place>,
    /// The jumps of its `return`s.
    pub returns: Vec<usize>,
    pub is_constant: bool,
}

/// Register 0 always holds `()`.
pub(super) const UNIT: Place = Place { register: 0, ty: Type::UNIT };
const NEVER: Place = Place { register: 0, ty: Type::Never };

impl Lowering<'_> {
    pub fn block(&mut self, block: &syn::Block) -> Result<Place> {
        let outer = self.frame.variables.len();
        let mut value = UNIT;
        for (index, statement) in block.stmts.iter().enumerate() {
            let is_tail = index + 1 == block.stmts.len();
            value = match statement {
                syn::Stmt::Local(local) => self.local(local)?,
                syn::Stmt::Macro(statement) => self.assertion(&statement.mac)?,
                syn::Stmt::Expr(expression, None) if is_tail => self.expression(expression)?,
                syn::Stmt::Expr(expression, None) => self.expression_of(expression, &Type::UNIT)?,
                syn::Stmt::Expr(expression, Some(_)) => {
                    if self.expression(expression)?.ty == Type::Never { NEVER } else { UNIT }
                }
                syn::Stmt::Item(item) => return self.outside(item, "an item inside a function"),
            };
        }
        self.frame.variables.truncate(outer);
        Ok(value)
    }

    fn local(&mut self, local: &syn::Local) -> Result<Place> {
        let Some(init) = local.init.as_ref().filter(|init| init.diverge.is_none()) else {
            return self.outside(local, "a `let` without a value, or with `else`,");
        };
        let (pattern, value) = match &local.pat {
            syn::Pat::Type(typed) => {
                let ty = self.resolve_type(&typed.ty)?;
                (&*typed.pat, self.expression_of(&init.expr, &ty)?)
            }
            pattern => (pattern, self.expression(&init.expr)?),
        };
        self.bind(pattern, value)?;
        Ok(UNIT)
    }

    /// An immutable name shares the value's registers, as nothing rewrites those while it is in scope.
    pub fn bind(&mut self, pattern: &syn::Pat, value: Place) -> Result<()> {
        match pattern {
            syn::Pat::Wild(_) => {}
            syn::Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                let is_mutable = name.mutability.is_some();
                let place =
                    if is_mutable { self.duplicate(&value, name.ident.span())? } else { value };
                self.frame.variables.push(Variable {
                    name: name.ident.to_string(),
                    place,
                    is_mutable,
                });
            }
            _ => return self.outside(pattern, "a pattern other than a name or `_`"),
        }
        Ok(())
    }

    pub fn duplicate(&mut self, value: &Place, span: Span) -> Result<Place> {
        let copy = self.allocate(value.ty.clone(), span)?;
        self.assign(&copy, value, span)?;
        Ok(copy)
    }

    pub fn expect(&self, found: &Type, wanted: &Type, span: impl FnOnce() -> Span) -> Result<()> {
        if found == wanted || *found == Type::Never {
            return Ok(());
        }
        self.error(span(), format!("expected `{wanted}`, found `{found}`"))
    }

    pub fn assign(&mut self, to: &Place, from: &Place, span: Span) -> Result<()> {
        self.expect(&from.ty, &to.ty, || span)?;
        let count = from.ty.width();
        if count > 0 && from.ty != Type::UNIT {
            self.emit(Op::Copy { to: to.register, from: from.register, count }, span);
        }
        Ok(())
    }

    /// Makes the jump at `index` go to whatever is emitted next.
    pub fn land(&mut self, index: usize) {
        let here = self.frame.lines.len() as u32;
        if let Op::Jump { target } | Op::JumpIf { target, .. } | Op::Next { exit: target, .. } =
            &mut self.frame.lines[index].op
        {
            *target = here;
        }
    }

    pub fn branch(&mut self, branch: &syn::ExprIf) -> Result<Place> {
        let span = branch.if_token.span;
        let condition = self.expression_of(&branch.cond, &Type::BOOL)?.register;
        let to_else = self.emit(Op::JumpIf { condition, is: false, target: 0 }, span);
        let then = self.block(&branch.then_branch)?;
        let Some((_, otherwise)) = &branch.else_branch else {
            self.expect(&then.ty, &Type::UNIT, || span)?;
            self.land(to_else);
            return Ok(UNIT);
        };

        let mut result = self.duplicate(&then, span)?;
        let to_end = self.emit(Op::Jump { target: 0 }, span);
        self.land(to_else);
        let otherwise = self.expression(otherwise)?;
        if result.ty == Type::Never {
            result = otherwise;
        } else {
            self.assign(&result, &otherwise, span)?;
        }
        self.land(to_end);
        Ok(result)
    }

    pub fn for_loop(&mut self, the_loop: &syn::ExprForLoop) -> Result<Place> {
        let span = the_loop.for_token.span;
        if the_loop.label.is_some() || self.frame.is_constant {
            return self.outside(&the_loop.for_token, "a loop with a label, or in a constant,");
        }
        let ([start, end, step], array) = self.sequence(&the_loop.expr, span)?;
        let cursor = self.duplicate(&start, span)?.register;
        let mut item = self.allocate(Type::USIZE, span)?;
        let (end, step) = (end.register, step.register);
        let next = self.emit(Op::Next { item: item.register, cursor, end, step, exit: 0 }, span);
        if let Some((base, element)) = array {
            let (offset, count) = (item.register, element.width());
            item = self.allocate(element, span)?;
            self.emit(Op::ReadAt { to: item.register, base, offset, count }, span);
        }

        let outer = self.frame.variables.len();
        self.bind(&the_loop.pat, item)?;
        self.frame.loops.push(Loop { next, breaks: vec![next] });
        let value = self.block(&the_loop.body)?;
        self.expect(&value.ty, &Type::UNIT, || span)?;
        self.emit(Op::Jump { target: next as u32 }, span);
        for jump in self.frame.loops.pop().into_iter().flat_map(|finished| finished.breaks) {
            self.land(jump);
        }
        self.frame.variables.truncate(outer);
        Ok(UNIT)
    }

    /// The start, end and step of what a loop runs over. For an array they count registers, and
    /// come with its first register and the type of its elements.
    fn sequence(&mut self, mut over: &syn::Expr, span: Span) -> Result<Sequence> {
        let mut stride = None;
        if let syn::Expr::MethodCall(call) = over
            && call.method == "step_by"
            && let (syn::Expr::Paren(inner), [step]) =
                (&*call.receiver, &call.args.iter().collect::<Vec<_>>()[..])
        {
            (over, stride) = (&inner.expr, Some(*step));
        }
        let syn::Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) =
            over
        else {
            let array = self.expression(over)?;
            let (Type::Array(element, _), None) = (&array.ty, stride) else {
                return self.outside(
                    over,
                    "a loop over anything but a range, `step_by` of one, or an array",
                );
            };
            let bounds = [0, array.ty.width(), element.width().max(1)];
            let [start, end, step] =
                bounds.map(|bound| self.literal(Value::Usize(bound as usize), span));
            return Ok(([start?, end?, step?], Some((array.register, (**element).clone()))));
        };

        let start = self.expression_of(start, &Type::USIZE)?;
        let mut end = self.expression_of(end, &Type::USIZE)?;
        let one = self.literal(Value::Usize(1), span)?;
        if matches!(limits, syn::RangeLimits::Closed(_)) {
            end = self.arithmetic(Arithmetic::Add, &end, &one, span)?;
        }
        let Some(stride) = stride else { return Ok(([start, end, one], None)) };
        let step = self.expression_of(stride, &Type::USIZE)?;
        let moves = self.comparison(Comparison::LessOrEqual, &one, &step, span)?;
        self.require(&moves, "`step_by` is given zero".into(), span);
        Ok(([start, end, step], None))
    }

    /// `break` or `continue`.
    pub fn leave_round(&mut self, leaves_loop: bool, span: Span) -> Result<Place> {
        let jump = self.frame.lines.len();
        let Some(current) = self.frame.loops.last_mut() else {
            return self.error(span, "this is not in a loop");
        };
        current.breaks.extend(leaves_loop.then_some(jump));
        let target = current.next as u32;
        self.emit(Op::Jump { target }, span);
        Ok(NEVER)
    }

    pub fn leave_function(&mut self, exit: &syn::ExprReturn) -> Result<Place> {
        let span = exit.return_token.span;
        let Some(result) = self.frame.result.clone() else {
            return self.error(span, "this is not in a function");
        };
        let value = exit.expr.as_ref().map_or(Ok(UNIT), |value| self.expression(value))?;
        self.assign(&result, &value, span)?;
        let jump = self.emit(Op::Jump { target: 0 }, span);
        self.frame.returns.push(jump);
        Ok(NEVER)
    }

    /// `assert!(condition)` or `assert!(condition, "message")`; or the `compile_error!` by which a
    /// template refuses a recipe.
    pub fn assertion(&mut self, call: &syn::Macro) -> Result<Place> {
        if call.path.is_ident("compile_error")
            && let Ok(message) = call.parse_body::<syn::LitStr>()
        {
            return self.error(call.path.span(), message.value());
        }
        type Arguments = syn::punctuated::Punctuated<syn::Expr, syn::Token![,]>;
        let arguments = call
            .parse_body_with(Arguments::parse_terminated)
            .ok()
            .filter(|_| call.path.is_ident("assert"));
        let (condition, message) = match &arguments.iter().flatten().collect::<Vec<_>>()[..] {
            [condition] => (*condition, "an assertion fails".to_owned()),
            [condition, syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })] => {
                (*condition, text.value())
            }
            _ => return self.outside(call, "a macro other than `assert!` with a plain message"),
        };
        let condition = self.expression_of(condition, &Type::BOOL)?;
        self.require(&condition, message, call.path.span());
        Ok(UNIT)
    }

    fn require(&mut self, condition: &Place, message: String, span: Span) {
        self.program.messages.push(message);
        let message = self.program.messages.len() as u32 - 1;
        self.emit(Op::Assert { condition: condition.register, message }, span);
    }
}

type Sequence = ([Place; 3], Option<(u32, Type)>);
