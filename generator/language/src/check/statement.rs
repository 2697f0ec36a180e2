//! Checks blocks, bindings and control flow.

use std::mem::{replace, take};

use super::attributes::{self, Target};
use super::inference::Hint;
use super::syntax::{path_span, start_of, unwrapped};
use super::{Checker, outside};
use crate::tree::{Expr, Kind, Role, Sequence, Site, Statement};
use crate::types::{Number, Type};
use crate::{Result, refuse};

impl Checker<'_> {
    pub(super) fn expect_block(&mut self, block: &syn::Block, wanted: &Type) -> Result<Expr> {
        let value = self.block(block, Hint::Is(wanted))?;
        self.coerce(&value.ty, wanted, value.site)?;
        Ok(value)
    }

    pub(super) fn block(&mut self, block: &syn::Block, hint: Hint) -> Result<Expr> {
        let (first, diverged) = (self.scope.variables.len(), take(&mut self.scope.diverges));
        let mut statements = Vec::with_capacity(block.stmts.len());
        for (count, statement) in (1..).zip(&block.stmts) {
            let tail = (count == block.stmts.len()).then_some(hint);
            statements.extend(self.statement(statement, tail)?);
        }
        let end = || self.site(block.brace_token.span.close());
        let (ty, site) = match statements.last().filter(|last| last.role == Role::Tail) {
            Some(tail) => (tail.value.ty.clone(), tail.value.site),
            None if self.scope.diverges => (Type::Never, end()),
            None => (Type::UNIT, end()),
        };
        self.scope.close(first);
        self.scope.diverges |= diverged;
        Ok(Expr { kind: Kind::Block(statements), ty, site })
    }

    /// The last statement of a block has the block's hint as `tail`. A lone `;` gives nothing.
    fn statement(
        &mut self,
        statement: &syn::Stmt,
        tail: Option<Hint>,
    ) -> Result<Option<Statement>> {
        let (start, attributes) = match statement {
            syn::Stmt::Local(local) => (local.let_token.span, &local.attrs[..]),
            syn::Stmt::Macro(call) => (path_span(&call.mac.path), &call.attrs[..]),
            syn::Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty() => {
                return Ok(None);
            }
            syn::Stmt::Expr(expr, _) => (start_of(expr), attributes::of_expression(expr)),
            syn::Stmt::Item(item) => return self.outside(item, "an item inside a function"),
        };
        let is_bare = matches!(statement, syn::Stmt::Expr(_, None));
        self.attributes(attributes, if is_bare { Target::Expression } else { Target::Other })?;
        let start = self.site(start);
        let starts_line = replace(&mut self.scope.commented, start.line) != start.line;
        let comments = if starts_line { self.comments(start) } else { Vec::new() };

        let (role, value) = match (statement, tail) {
            (syn::Stmt::Local(local), _) => self.local(local)?,
            (syn::Stmt::Macro(call), Some(_)) if call.semi_token.is_none() => {
                (Role::Tail, self.assertion(&call.mac)?)
            }
            (syn::Stmt::Macro(call), _) => (Role::Discarded, self.assertion(&call.mac)?),
            (syn::Stmt::Expr(expr, None), Some(hint)) => {
                (Role::Tail, self.past_attributes(expr, hint)?)
            }
            (syn::Stmt::Expr(expr, semicolon), _) => {
                let value = self.past_attributes(expr, Hint::None)?;
                if semicolon.is_none() {
                    self.coerce(&value.ty, &Type::UNIT, value.site)?;
                }
                (Role::Discarded, value)
            }
            (syn::Stmt::Item(_), _) => unreachable!("it is refused above"),
        };
        Ok(Some(Statement { comments, role, value }))
    }

    fn local(&mut self, local: &syn::Local) -> Result<(Role, Expr)> {
        let Some(init) = local.init.as_ref().filter(|init| init.diverge.is_none()) else {
            return self.outside(&local.let_token, "a `let` without a value, or with `else`,");
        };
        if let syn::Pat::Type(typed) = &local.pat {
            let ty = self.resolve_type(&typed.ty)?;
            let value = self.expect(&init.expr, &ty)?;
            return Ok((Role::Let(self.bind(&typed.pat, ty)?), value));
        }
        let value = match self.as_core(&init.expr)? {
            Some(core) if matches!(local.pat, syn::Pat::Wild(_)) => core,
            Some(core) => self.move_core(&core).map(|()| core)?,
            None => self.operand(&init.expr, Hint::None)?,
        };
        Ok((Role::Let(self.bind(&local.pat, value.ty.clone())?), value))
    }

    pub(super) fn branch(&mut self, branch: &syn::ExprIf, hint: Hint) -> Result<Expr> {
        let site = self.site(branch.if_token.span);
        let condition = Box::new(self.expect(&branch.cond, &Type::BOOL)?);
        let (diverged, moves) = (take(&mut self.scope.diverges), self.scope.borrows.moved.len());

        // A cast around an `if` says nothing about its branches.
        let wanted = match hint {
            _ if branch.else_branch.is_none() => Some(&Type::UNIT),
            Hint::Is(ty) => Some(ty),
            Hint::None | Hint::CastTo(_) => None,
        };
        let then = Box::new(match wanted {
            Some(ty) => self.expect_block(&branch.then_branch, ty)?,
            None => self.block(&branch.then_branch, Hint::None)?,
        });
        let then_diverges = take(&mut self.scope.diverges);
        let moved_by_then = self.scope.borrows.moved.split_off(moves);

        let (mut ty, mut otherwise) = (Type::UNIT, None);
        if let Some((_, expr)) = &branch.else_branch {
            let value = self.expression(expr, wanted.map_or(Hint::None, Hint::Is))?;
            ty = if then.ty == Type::Never { value.ty.clone() } else { then.ty.clone() };
            self.coerce(&value.ty, &ty, value.site)?;
            otherwise = Some(Box::new(value));
        }
        self.scope.borrows.moved.extend(moved_by_then.into_iter().filter(|_| !then_diverges));
        self.scope.diverges = diverged || then_diverges && self.scope.diverges;
        Ok(Expr { kind: Kind::If { condition, then, otherwise }, ty, site })
    }

    pub(super) fn for_loop(&mut self, the_loop: &syn::ExprForLoop) -> Result<Expr> {
        let site = self.site(the_loop.for_token.span);
        if the_loop.label.is_some() || self.in_constant() {
            return refuse(site, outside("a loop with a label, or in a constant,"));
        }
        let (over, item) = self.sequence(&the_loop.expr, site)?;
        let variable = self.bind(&the_loop.pat, item)?;
        let outer = (self.scope.loop_start.replace(variable), self.scope.diverges);
        let body = Box::new(self.expect_block(&the_loop.body, &Type::UNIT)?);
        (self.scope.loop_start, self.scope.diverges) = outer;
        self.scope.close(variable);
        Ok(Expr { kind: Kind::For { variable, over: Box::new(over), body }, ty: Type::UNIT, site })
    }

    /// What a loop runs over, and the type of its items.
    fn sequence(&mut self, over: &syn::Expr, site: Site) -> Result<(Sequence, Type)> {
        let (over, step) = match unwrapped(over) {
            syn::Expr::MethodCall(call)
                if call.method == "step_by"
                    && call.args.len() == 1
                    && call.turbofish.is_none()
                    && call.attrs.is_empty() =>
            {
                (unwrapped(&call.receiver), call.args.first())
            }
            other => (other, None),
        };
        let refusal = || outside("a loop over anything but a range, `step_by` of one, or an array");
        let syn::Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) =
            over
        else {
            let array = self.operand(over, Hint::None)?;
            let (Type::Array(element, _), None) = (array.ty.clone(), step) else {
                return refuse(site, refusal());
            };
            return Ok((Sequence::Array(array), *element));
        };

        let start = self.operand(start, Hint::None)?;
        let ty = start.ty.clone();
        if ty.number() != Some(Number::Integer) {
            return refuse(site, format!("a range counts in integers, and not in `{ty}`"));
        }
        let end = self.expect(end, &ty)?;
        let step = step.map(|step| self.expect(step, &Type::USIZE)).transpose()?;
        let is_inclusive = matches!(limits, syn::RangeLimits::Closed(_));
        Ok((Sequence::Range { start, end, is_inclusive, step }, ty))
    }

    /// `break` or `continue`.
    pub(super) fn leave_round(&mut self, kind: Kind, site: Site) -> Result<Expr> {
        if self.scope.loop_start.is_none() {
            return refuse(site, "this is not in a loop");
        }
        self.scope.diverges = true;
        Ok(Expr { kind, ty: Type::Never, site })
    }

    pub(super) fn leave_function(&mut self, exit: &syn::ExprReturn) -> Result<Expr> {
        let site = self.site(exit.return_token.span);
        let Some(result) = self.scope.result.clone() else {
            return refuse(site, "this is not in a function");
        };
        let value = match &exit.expr {
            Some(value) => Some(Box::new(self.expect(value, &result)?)),
            None => self.coerce(&Type::UNIT, &result, site).map(|()| None)?,
        };
        self.scope.diverges = true;
        Ok(Expr { kind: Kind::Return(value), ty: Type::Never, site })
    }
}
