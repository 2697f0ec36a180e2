//! The typed tree. It keeps the source's names, comments and structure, so that it can be printed
//! in another language as well as run. Every name is resolved, and every expression has its type.

use std::collections::BTreeMap;
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value};

pub(crate) use super::operators::{Arithmetic, Comparison};
use super::types::{Struct, Type};
use crate::{Error, Result};

/// The comment lines above something, each with its slashes. A blank line is an empty string.
pub(crate) type Comments = Vec<String>;

/// A line of a module, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub module: usize,
    pub line: usize,
}

#[derive(Default)]
pub(crate) struct Program {
    pub modules: Vec<Module>,
    /// Each constant comes after those that it uses.
    pub constants: Vec<Constant>,
    /// Each function comes after those that it calls.
    pub functions: Vec<Function>,
}

pub(crate) struct Module {
    /// The name of its file.
    pub name: String,
    /// For each line that comes from a user's template, its `file:line` there.
    pub origins: BTreeMap<usize, String>,
    /// Its `//!` lines, which hold a kernel's buffer map.
    #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
    pub heading: Comments,
    /// In the order of the source.
    pub items: Vec<Item>,
}

#[derive(Clone)]
pub(crate) enum Item {
    Struct(Arc<Struct>),
    /// An index into [`Program::constants`].
    Constant(usize),
    /// An index into [`Program::functions`].
    Function(usize),
}

#[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs all of it"))]
pub(crate) struct Constant {
    pub name: String,
    pub comments: Comments,
    pub body: Body,
    /// The scalars that the body evaluates to.
    pub value: Vec<Value>,
}

pub(crate) struct Function {
    pub name: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
    pub comments: Comments,
    pub site: Site,
    pub is_public: bool,
    /// The parameters are this many of the body's variables, from the first on.
    pub arity: usize,
    pub result: Type,
    pub body: Body,
}

pub(crate) struct Body {
    /// One for each binding, so two may have the same name. A `_` counts too.
    pub variables: Vec<Variable>,
    pub value: Expr,
}

pub(crate) struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_mutable: bool,
}

pub(crate) struct Expr {
    pub kind: Kind,
    pub ty: Type,
    pub site: Site,
}

/// Operands are evaluated in the order in which they stand here.
pub(crate) enum Kind {
    Literal {
        /// The number in decimal, with its sign and without a suffix; or `true`, `false` or `()`.
        text: String,
        value: Value,
    },
    /// An index into [`Body::variables`].
    Variable(usize),
    /// An index into [`Program::constants`].
    Constant(usize),
    ApiConstant {
        #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
        path: String,
        value: Value,
    },
    /// A struct, and the index of one of its fields.
    Field(Box<Expr>, usize),
    /// An array and an index. The element is read after the index has been evaluated.
    Index(Box<[Expr; 2]>),
    Struct {
        /// Each with the index of its field.
        fields: Vec<(usize, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Array(Vec<Expr>),
    /// `[element; length]`. The type has the length.
    Repeat(Box<Expr>),
    /// `array.len()`.
    Length(Box<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Cast(Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// `target = value`, or with an operator `target += value` and its like.
    Assign {
        op: Option<Arithmetic>,
        value: Box<Expr>,
        target: Box<Expr>,
    },
    /// An index into [`Program::functions`], and the arguments.
    Call(usize, Vec<Expr>),
    /// A call of the kernel API. A method's receiver is its first argument, even if it is the core.
    Api(&'static binding::Function, Vec<Expr>),
    Block(Vec<Statement>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    For {
        variable: usize,
        over: Box<Sequence>,
        body: Box<Expr>,
    },
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    Assert {
        condition: Box<Expr>,
        message: Vec<Piece<Expr>>,
    },
}

pub(crate) struct Statement {
    #[cfg_attr(not(test), expect(dead_code, reason = "only a printer of the tree needs it"))]
    pub comments: Comments,
    pub role: Role,
    pub value: Expr,
}

/// What becomes of a statement's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It is bound to this variable.
    Let(usize),
    Discarded,
    /// It is the value of the block.
    Tail,
}

/// What a `for` runs over. It is evaluated once, so the loop's body cannot change it.
#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
pub(crate) enum Sequence {
    Range { start: Expr, end: Expr, is_inclusive: bool, step: Option<Expr> },
    Array(Expr),
}

/// A part of an assertion's message.
pub(crate) enum Piece<T> {
    Text(String),
    /// `{name}`.
    Display(T),
    /// `{name:?}`.
    Debug(T),
}

impl Program {
    /// Where a line stands in a user's template, if it comes from one.
    pub fn origin(&self, site: Site) -> Option<&String> {
        self.modules[site.module].origins.get(&site.line)
    }

    /// The `file:line` that reports give for a site.
    pub fn place(&self, site: Site) -> String {
        let printed = || format!("{}:{}", self.modules[site.module].name, site.line);
        self.origin(site).cloned().unwrap_or_else(printed)
    }

    pub fn refuse<T>(&self, site: Site, problem: impl Into<String>) -> Result<T> {
        Err(Error::Template { place: self.place(site), problem: problem.into() })
    }

    pub fn function(&self, module: usize, name: &str) -> Option<&Function> {
        self.modules[module].items.iter().find_map(|item| match *item {
            Item::Function(index) => Some(&self.functions[index]).filter(|it| it.name == name),
            Item::Struct(_) | Item::Constant(_) => None,
        })
    }
}

impl Function {
    pub fn parameters(&self) -> &[Variable] {
        &self.body.variables[..self.arity]
    }
}

impl Expr {
    /// The variable that this expression is, or selects a part of.
    pub(super) fn root(&self) -> Option<usize> {
        if let Kind::Field(whole, _) = &self.kind {
            whole.root()
        } else if let Kind::Index(operands) = &self.kind {
            operands[0].root()
        } else if let Kind::Variable(variable) = self.kind {
            Some(variable)
        } else {
            None
        }
    }

    /// Visits the expressions directly inside this one.
    pub(super) fn try_for_each_part(
        &mut self,
        mut visit: impl FnMut(&mut Expr) -> Result<()>,
    ) -> Result<()> {
        match &mut self.kind {
            Kind::Literal { .. }
            | Kind::Variable(_)
            | Kind::Constant(_)
            | Kind::ApiConstant { .. }
            | Kind::Break
            | Kind::Continue
            | Kind::Return(None) => Ok(()),
            Kind::Field(part, _)
            | Kind::Repeat(part)
            | Kind::Length(part)
            | Kind::Not(part)
            | Kind::Negate(part)
            | Kind::Cast(part)
            | Kind::Return(Some(part)) => visit(part),
            Kind::Index(parts)
            | Kind::Arithmetic(_, parts)
            | Kind::Compare(_, parts)
            | Kind::And(parts)
            | Kind::Or(parts) => parts.iter_mut().try_for_each(visit),
            Kind::Array(parts) | Kind::Call(_, parts) | Kind::Api(_, parts) => {
                parts.iter_mut().try_for_each(visit)
            }
            Kind::Struct { fields, rest } => {
                let values = fields.iter_mut().map(|(_, value)| value);
                values.chain(rest.as_deref_mut()).try_for_each(visit)
            }
            Kind::Assign { value, target, .. } => visit(value).and_then(|()| visit(target)),
            Kind::Block(statements) => {
                statements.iter_mut().try_for_each(|statement| visit(&mut statement.value))
            }
            Kind::If { condition, then, otherwise } => {
                [condition, then].into_iter().chain(otherwise).try_for_each(|part| visit(part))
            }
            Kind::For { over, body, .. } => {
                match &mut **over {
                    Sequence::Range { start, end, step, .. } => {
                        [start, end].into_iter().chain(step).try_for_each(&mut visit)?;
                    }
                    Sequence::Array(array) => visit(array)?,
                }
                visit(body)
            }
            Kind::Assert { condition, message } => {
                visit(condition)?;
                message.iter_mut().try_for_each(|piece| match piece {
                    Piece::Text(_) => Ok(()),
                    Piece::Display(value) | Piece::Debug(value) => visit(value),
                })
            }
        }
    }
}
