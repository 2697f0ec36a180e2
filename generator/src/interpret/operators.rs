//! Lowers operators and casts.

use proc_macro2::Span;
use syn::BinOp;
use syn::spanned::Spanned;

use super::code::{Arithmetic, Comparison, Op};
use super::items::Lowering;
use super::types::{Place, Type};
use crate::Result;

impl Lowering<'_> {
    pub fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Place> {
        let (ty, span) = match unary.op {
            syn::UnOp::Not(token) => (Type::BOOL, token.span),
            syn::UnOp::Neg(token) => (Type::F32, token.span),
            _ => return self.outside(unary, "this operator"),
        };
        let from = self.expression_of(&unary.expr, &ty)?.register;
        let result = self.allocate(ty, span)?;
        self.emit(Op::Negate { to: result.register, from }, span);
        Ok(result)
    }

    pub fn cast(&mut self, cast: &syn::ExprCast) -> Result<Place> {
        let (value, ty) = (self.expression(&cast.expr)?, self.resolve_type(&cast.ty)?);
        match (&value.ty, &ty) {
            (Type::Word("usize"), Type::Word("f32"))
            | (Type::Word("f32" | "bool"), Type::Word("usize")) => {
                let result = self.allocate(ty, cast.as_token.span)?;
                self.emit(
                    Op::Convert { to: result.register, from: value.register },
                    cast.as_token.span,
                );
                Ok(result)
            }
            _ => self.outside(cast, &format!("a cast from `{}` to `{ty}`", value.ty)),
        }
    }

    pub fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Place> {
        use {Arithmetic::*, Comparison::*};
        let span = binary.op.span();
        let (op, assigns) = match binary.op {
            BinOp::And(_) => return self.short_circuit(binary, false, span),
            BinOp::Or(_) => return self.short_circuit(binary, true, span),
            BinOp::Eq(_) => return self.compare_sides(binary, Equal, false, span),
            BinOp::Ne(_) => return self.compare_sides(binary, NotEqual, false, span),
            BinOp::Lt(_) => return self.compare_sides(binary, Less, false, span),
            BinOp::Le(_) => return self.compare_sides(binary, LessOrEqual, false, span),
            BinOp::Gt(_) => return self.compare_sides(binary, Less, true, span),
            BinOp::Ge(_) => return self.compare_sides(binary, LessOrEqual, true, span),
            BinOp::Add(_) => (Add, false),
            BinOp::Sub(_) => (Sub, false),
            BinOp::Mul(_) => (Mul, false),
            BinOp::Div(_) => (Div, false),
            BinOp::Rem(_) => (Rem, false),
            BinOp::AddAssign(_) => (Add, true),
            BinOp::SubAssign(_) => (Sub, true),
            BinOp::MulAssign(_) => (Mul, true),
            BinOp::DivAssign(_) => (Div, true),
            BinOp::RemAssign(_) => (Rem, true),
            _ => return self.outside(&binary.op, "an operator on bits"),
        };
        if !assigns {
            let (a, b) = (self.expression(&binary.left)?, self.expression(&binary.right)?);
            return self.arithmetic(op, &a, &b, span);
        }
        let b = self.expression(&binary.right)?;
        let location = self.location(&binary.left)?;
        let a = self.read(&location, || span)?;
        let result = self.arithmetic(op, &a, &b, span)?;
        self.write(&location, &result, span)
    }

    /// Skips the right side if the left one is `decisive`.
    fn short_circuit(
        &mut self,
        binary: &syn::ExprBinary,
        decisive: bool,
        span: Span,
    ) -> Result<Place> {
        let result = self.allocate(Type::BOOL, span)?;
        let left = self.expression(&binary.left)?;
        self.assign(&result, &left, span)?;
        let skip =
            self.emit(Op::JumpIf { condition: result.register, is: decisive, target: 0 }, span);
        let right = self.expression(&binary.right)?;
        self.assign(&result, &right, span)?;
        self.land(skip);
        Ok(result)
    }

    fn compare_sides(
        &mut self,
        binary: &syn::ExprBinary,
        op: Comparison,
        swaps: bool,
        span: Span,
    ) -> Result<Place> {
        let (a, b) = (self.expression(&binary.left)?, self.expression(&binary.right)?);
        if swaps { self.comparison(op, &b, &a, span) } else { self.comparison(op, &a, &b, span) }
    }

    pub fn comparison(
        &mut self,
        op: Comparison,
        a: &Place,
        b: &Place,
        span: Span,
    ) -> Result<Place> {
        self.expect(&b.ty, &a.ty, || span)?;
        let is_equality = matches!(op, Comparison::Equal | Comparison::NotEqual);
        if !(a.ty == Type::USIZE
            || a.ty == Type::F32
            || (is_equality && matches!(a.ty, Type::Word(_))))
        {
            return self.error(span, format!("values of `{}` cannot be compared so", a.ty));
        }
        let result = self.allocate(Type::BOOL, span)?;
        self.emit(Op::Compare { op, to: result.register, a: a.register, b: b.register }, span);
        Ok(result)
    }

    pub fn arithmetic(
        &mut self,
        op: Arithmetic,
        a: &Place,
        b: &Place,
        span: Span,
    ) -> Result<Place> {
        self.expect(&b.ty, &a.ty, || span)?;
        let result = self.allocate(a.ty.clone(), span)?;
        let (to, a, b) = (result.register, a.register, b.register);
        match result.ty {
            Type::Word("usize") => self.emit(Op::Integer { op, to, a, b }, span),
            Type::Word("f32") => self.emit(Op::Float { op, to, a, b }, span),
            _ => return self.error(span, format!("there is no arithmetic on `{}`", result.ty)),
        };
        Ok(result)
    }
}
