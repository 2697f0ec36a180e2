//! Checks calls: of the kernel's own functions, of the kernel API, and of a few methods of integers.

use catlass_runtime::kernel::binding::{self, Borrow};
use catlass_runtime::text;
use syn::punctuated::Punctuated;

use super::Checker;
use super::inference::Hint;
use super::syntax::{name_of, path_span};
use crate::tree::{Arithmetic, Comparison, Expr, Item, Kind, Site};
use crate::types::{Number, Type};
use crate::{Result, refuse};

type Arguments = Punctuated<syn::Expr, syn::Token![,]>;

/// The methods of the trait `Ord`. Any integer has them, and they are not `const`.
const OF_ORD: [Arithmetic; 2] = [Arithmetic::Min, Arithmetic::Max];
/// With `is_multiple_of`, the methods of `usize` itself. They are `const`.
const OF_USIZE: [Arithmetic; 3] =
    [Arithmetic::DivCeil, Arithmetic::NextMultipleOf, Arithmetic::SaturatingSub];

/// What is being called.
struct Callee<'c> {
    name: &'c str,
    /// How it borrows the core, if a parameter is one.
    borrow: Borrow,
    site: Site,
}

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Expr> {
        let syn::Expr::Path(path) = &*call.func else {
            return self.outside(call, "a call of a value");
        };
        let (words, site) =
            (self.words(&path.qself, &path.path)?, self.site(path_span(&path.path)));
        let name = words.join("::");
        if words.len() > 1 && self.is_api_type(&words[0]) {
            return self.api_call(&name, None, &call.args, site);
        }
        if self.scope.find(&name).is_some() {
            let problem =
                format!("`{name}` is a variable here, which hides any function of that name");
            return refuse(site, problem);
        }
        self.refuse_in_constant(&name, site)?;
        let Some(Item::Function(index)) = self.item_named(&name, site)? else {
            return self.unresolved(site, "function", &name);
        };
        let function = &self.program.functions[index];
        let wanted: Vec<Type> = function.parameters().iter().map(|it| it.ty.clone()).collect();
        let ty = function.result.clone();
        let callee = Callee { name: &name, borrow: Borrow::Mutable, site };
        let arguments = self.arguments(&callee, None, &call.args, &wanted)?;
        Ok(Expr { kind: Kind::Call(index, arguments), ty, site })
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Expr> {
        if let Some(types) = &call.turbofish {
            return self.outside(types, "a method with `::<…>`");
        }
        let (name, site) = (name_of(&call.method), self.site(call.method.span()));
        if let Some(core) = self.as_core(&call.receiver)? {
            return self.api_call(&format!("Core::{name}"), Some(core), &call.args, site);
        }
        let receiver = self.operand(&call.receiver, Hint::None)?;
        let callee = Callee { name: &name, borrow: Borrow::None, site };
        if receiver.ty.number() == Some(Number::Integer) {
            return self.integer_method(&callee, receiver, &call.args);
        }
        if receiver.ty.length().is_some() && name == "len" {
            self.arguments(&callee, None, &call.args, &[])?;
            self.scope.usage.borrowed.extend(receiver.root());
            return Ok(Expr { kind: Kind::Length(Box::new(receiver)), ty: Type::USIZE, site });
        }
        let path = format!("{}::{name}", receiver.ty);
        if !matches!(receiver.ty, Type::Scalar(_)) {
            return refuse(
                site,
                format!("there is no function in the kernel subset named `{path}`"),
            );
        }
        self.api_call(&path, Some(receiver), &call.args, site)
    }

    fn integer_method(
        &mut self,
        callee: &Callee,
        receiver: Expr,
        given: &Arguments,
    ) -> Result<Expr> {
        let (&Callee { name, site, .. }, ty) = (callee, receiver.ty.clone());
        let op = OF_ORD.into_iter().chain(OF_USIZE).find(|op| op.symbol() == name);
        if op.is_none() && name != "is_multiple_of" {
            return self.api_call(&format!("usize::{name}"), Some(receiver), given, site);
        }
        if op.is_some_and(|op| OF_ORD.contains(&op)) {
            self.refuse_in_constant(name, site)?;
        } else if ty != Type::USIZE {
            let problem = format!(
                "`{name}` needs to know that this integer is a `usize`, and nothing before it says \
                 so; write a suffix on the literal that it comes from, as in `0_usize`"
            );
            return refuse(site, problem);
        }
        let other = self.arguments(callee, None, given, std::slice::from_ref(&ty))?.remove(0);
        let operands = Box::new([receiver, other]);
        Ok(match op {
            Some(op) => Expr { kind: Kind::Arithmetic(op, operands), ty, site },
            None => Expr {
                kind: Kind::Compare(Comparison::IsMultipleOf, operands),
                ty: Type::BOOL,
                site,
            },
        })
    }

    fn api_call(
        &mut self,
        path: &str,
        receiver: Option<Expr>,
        given: &Arguments,
        site: Site,
    ) -> Result<Expr> {
        let Some(function) = binding::FUNCTIONS.iter().find(|function| function.path == path)
        else {
            let known = binding::FUNCTIONS.iter().map(|function| function.path);
            return self.unknown(site, "function in the kernel subset named", path, known);
        };
        let core = (function.borrow != Borrow::None).then_some(Type::Core);
        let others = function.parameters.iter().map(|&word| Type::Scalar(word));
        let wanted: Vec<Type> = core.into_iter().chain(others).collect();
        if receiver.as_ref().is_some_and(|receiver| receiver.ty != wanted[0]) {
            return refuse(site, format!("`{path}` is not a method"));
        }
        let callee = Callee { name: path, borrow: function.borrow, site };
        let arguments = self.arguments(&callee, receiver, given, &wanted)?;
        Ok(Expr { kind: Kind::Api(function, arguments), ty: Type::Scalar(function.result), site })
    }

    /// All arguments of a call, starting with the receiver if there is one.
    fn arguments(
        &mut self,
        &Callee { name, borrow, site }: &Callee,
        receiver: Option<Expr>,
        given: &Arguments,
        wanted: &[Type],
    ) -> Result<Vec<Expr>> {
        let mut arguments = Vec::from_iter(receiver);
        let wanted = &wanted[arguments.len()..];
        if wanted.len() != given.len() {
            let wanted = text::count(wanted.len(), "argument");
            return refuse(site, format!("`{name}` takes {wanted}, not {}", given.len()));
        }
        let holder = self.scope.borrows.holder.clone();
        if arguments.first().is_some_and(|receiver| receiver.ty == Type::Core) {
            self.lend_core(name, borrow, site)?;
        }
        for (argument, ty) in given.iter().zip(wanted) {
            arguments.push(match self.as_core(argument)? {
                Some(core) => {
                    self.coerce(&core.ty, ty, core.site)?;
                    self.lend_core(name, borrow, core.site)?;
                    core
                }
                None => self.expect(argument, ty)?,
            });
        }
        self.scope.borrows.holder = holder;
        Ok(arguments)
    }
}
