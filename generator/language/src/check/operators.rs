//! Checks operators, casts and assignments.

use syn::BinOp;
use syn::spanned::Spanned;

use super::Checker;
use super::inference::Hint;
use crate::Type;
use crate::tree::{Arithmetic, Comparison, Expr, Kind, Site};
use crate::{Result, refuse};

impl Checker<'_> {
    pub(super) fn unary(&mut self, unary: &syn::ExprUnary, hint: Hint) -> Result<Expr> {
        let site = self.site(unary.op.span());
        if let syn::UnOp::Not(_) = unary.op {
            let operand = self.operand(&unary.expr, Hint::None)?;
            self.coerce(&operand.ty, &Type::BOOL, operand.site)?;
            return Ok(Expr { kind: Kind::Not(Box::new(operand)), ty: Type::BOOL, site });
        }
        let syn::UnOp::Neg(_) = unary.op else { return self.outside(unary, "this operator") };
        let mut operand = self.operand(&unary.expr, hint)?;
        self.require_number(&operand.ty, site)?;
        // The sign belongs to the literal, or the least `i32` could not be written.
        if let Kind::Literal { text, .. } = &mut operand.kind
            && !text.starts_with('-')
        {
            text.insert(0, '-');
            return Ok(operand);
        }
        Ok(Expr { ty: operand.ty.clone(), kind: Kind::Negate(Box::new(operand)), site })
    }

    /// A cast narrows no unknown type, so it is judged once all types are settled.
    pub(super) fn cast(&mut self, cast: &syn::ExprCast) -> Result<Expr> {
        let ty = self.resolve_type(&cast.ty)?;
        let operand = Box::new(self.operand(&cast.expr, Hint::CastTo(&ty))?);
        Ok(Expr { kind: Kind::Cast(operand), ty, site: self.site(cast.as_token.span) })
    }

    pub(super) fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Expr> {
        use {Arithmetic::*, Comparison::*};
        let (left, right, site) = (&*binary.left, &*binary.right, self.site(binary.op.span()));
        match binary.op {
            BinOp::And(_) => self.short_circuit(Kind::And, left, right, site),
            BinOp::Or(_) => self.short_circuit(Kind::Or, left, right, site),
            BinOp::Eq(_) => self.comparison(Equal, left, right, site),
            BinOp::Ne(_) => self.comparison(NotEqual, left, right, site),
            BinOp::Lt(_) => self.comparison(Less, left, right, site),
            BinOp::Le(_) => self.comparison(LessOrEqual, left, right, site),
            BinOp::Gt(_) => self.comparison(Greater, left, right, site),
            BinOp::Ge(_) => self.comparison(GreaterOrEqual, left, right, site),
            BinOp::Add(_) => self.arithmetic(Add, left, right, site),
            BinOp::Sub(_) => self.arithmetic(Sub, left, right, site),
            BinOp::Mul(_) => self.arithmetic(Mul, left, right, site),
            BinOp::Div(_) => self.arithmetic(Div, left, right, site),
            BinOp::Rem(_) => self.arithmetic(Rem, left, right, site),
            BinOp::AddAssign(_) => self.assign(Some(Add), left, right, site),
            BinOp::SubAssign(_) => self.assign(Some(Sub), left, right, site),
            BinOp::MulAssign(_) => self.assign(Some(Mul), left, right, site),
            BinOp::DivAssign(_) => self.assign(Some(Div), left, right, site),
            BinOp::RemAssign(_) => self.assign(Some(Rem), left, right, site),
            _ => self.outside(&binary.op, "an operator on bits"),
        }
    }

    fn short_circuit(
        &mut self,
        kind: fn(Box<[Expr; 2]>) -> Kind,
        left: &syn::Expr,
        right: &syn::Expr,
        site: Site,
    ) -> Result<Expr> {
        let left = self.expect(left, &Type::BOOL)?;
        let diverges = self.scope.diverges;
        let right = self.expect(right, &Type::BOOL)?;
        self.scope.diverges = diverges;
        Ok(Expr { kind: kind(Box::new([left, right])), ty: Type::BOOL, site })
    }

    /// The right side of an operator. It learns nothing from the left until it has been checked.
    fn right_side(&mut self, right: &syn::Expr, left: &Type, site: Site) -> Result<Expr> {
        let right = self.operand(right, Hint::None)?;
        self.coerce(&right.ty, left, site)?;
        Ok(right)
    }

    fn comparison(
        &mut self,
        op: Comparison,
        left: &syn::Expr,
        right: &syn::Expr,
        site: Site,
    ) -> Result<Expr> {
        let left = self.operand(left, Hint::None)?;
        let is_equality = matches!(op, Comparison::Equal | Comparison::NotEqual);
        if !(left.ty.number().is_some() || is_equality && matches!(left.ty, Type::Scalar(_))) {
            return refuse(site, format!("values of `{}` cannot be compared so", left.ty));
        }
        // On any other type, `==` calls a method that borrows both sides.
        let is_call = !left.ty.is_primitive();
        let outer = self.scope.borrows.compared.len();
        self.scope.borrows.compared.extend(left.root().filter(|_| is_call));
        let right = self.right_side(right, &left.ty, site)?;
        self.scope.borrows.compared.truncate(outer);
        if is_call {
            self.refuse_in_constant(&format!("{}::eq", left.ty), site)?;
            self.scope.usage.borrowed.extend(left.root().into_iter().chain(right.root()));
        }
        Ok(Expr { kind: Kind::Compare(op, Box::new([left, right])), ty: Type::BOOL, site })
    }

    fn arithmetic(
        &mut self,
        op: Arithmetic,
        left: &syn::Expr,
        right: &syn::Expr,
        site: Site,
    ) -> Result<Expr> {
        let left = self.operand(left, Hint::None)?;
        self.require_number(&left.ty, site)?;
        let right = self.right_side(right, &left.ty, site)?;
        Ok(Expr { ty: left.ty.clone(), kind: Kind::Arithmetic(op, Box::new([left, right])), site })
    }

    pub(super) fn assign(
        &mut self,
        op: Option<Arithmetic>,
        target: &syn::Expr,
        value: &syn::Expr,
        site: Site,
    ) -> Result<Expr> {
        let moves = self.scope.borrows.moved.len();
        let target = Box::new(self.operand(target, Hint::None)?);
        self.write_to(&target, site)?;
        let value = Box::new(if op.is_some() {
            self.require_number(&target.ty, site)?;
            self.right_side(value, &target.ty, site)?
        } else {
            self.expect(value, &target.ty)?
        });
        // The value is checked after the target, but evaluated before it.
        if self.scope.borrows.moved.len() > moves {
            return refuse(site, super::outside("moving `core` inside an assignment"));
        }
        Ok(Expr { kind: Kind::Assign { op, value, target }, ty: Type::UNIT, site })
    }

    fn require_number(&self, ty: &Type, site: Site) -> Result<()> {
        if ty.number().is_none() {
            return refuse(site, format!("there is no arithmetic on `{ty}`"));
        }
        Ok(())
    }
}
