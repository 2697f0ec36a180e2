//! The typed tree. It keeps the source's names, comments and structure, so that it can be printed
//! in another language as well as run. Every name is resolved, and every expression has its type.

use std::collections::BTreeSet;
use std::sync::Arc;

use catlass_runtime::kernel::binding::{self, Value};

use crate::Result;
pub use crate::operators::{Arithmetic, Comparison};
use crate::types::{Struct, Type};

/// The comment lines above an item or a statement, each with its slashes. A blank line is an empty string.
pub type Comments = Vec<String>;

/// A position in a module's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// An index into [`Program::modules`].
    pub module: usize,
    /// The line, counted from 1.
    pub line: usize,
    /// The characters before the position in its line.
    pub column: usize,
}

/// The checked modules of one kernel.
#[derive(Default)]
pub struct Program {
    /// The modules, in the order in which they were given.
    pub modules: Vec<Module>,
    /// The constants of all modules. Each comes after the constants that it uses.
    pub constants: Vec<Constant>,
    /// The functions of all modules. Each comes after the functions that it calls.
    pub functions: Vec<Function>,
}

/// One source file.
pub struct Module {
    /// The name of the file.
    pub name: String,
    /// The lines that come from a user's template.
    pub user_lines: BTreeSet<usize>,
    /// The `//!` lines, which hold a kernel's buffer map.
    pub heading: Comments,
    /// The items, in the order of the source.
    pub items: Vec<Item>,
}

/// A definition at the top level of a module.
#[derive(Clone)]
pub enum Item {
    /// A struct.
    Struct(Arc<Struct>),
    /// An index into [`Program::constants`].
    Constant(usize),
    /// An index into [`Program::functions`].
    Function(usize),
}

/// A `const` item.
pub struct Constant {
    /// The constant's name, which is `_` for a compile-time assertion.
    pub name: String,
    /// The comments above the constant.
    pub comments: Comments,
    /// The expression that defines the constant.
    pub body: Body,
    /// The scalars that the body evaluates to.
    pub value: Vec<Value>,
}

/// A `fn` item.
pub struct Function {
    /// The function's name.
    pub name: String,
    /// The comments above the function.
    pub comments: Comments,
    /// Where the name stands.
    pub site: Site,
    /// Whether other modules can call the function.
    pub is_public: bool,
    /// The number of parameters. They are the first of the body's variables.
    pub arity: usize,
    /// The return type.
    pub result: Type,
    /// The function's block.
    pub body: Body,
}

/// The code of a function or a constant.
pub struct Body {
    /// One variable for each binding, so two may have the same name. A `_` counts too.
    pub variables: Vec<Variable>,
    /// The expression that gives the result.
    pub value: Expr,
}

/// A parameter, a `let` binding or a loop's variable.
pub struct Variable {
    /// The variable's name.
    pub name: String,
    /// The variable's type.
    pub ty: Type,
    /// Whether the variable is declared `mut`.
    pub is_mutable: bool,
}

/// A typed expression.
pub struct Expr {
    /// The operation and its operands.
    pub kind: Kind,
    /// The type of the result.
    pub ty: Type,
    /// The position that a report on this expression names.
    pub site: Site,
}

/// The forms of expression. Operands are evaluated in the order in which they are declared here.
pub enum Kind {
    /// A number, `true`, `false` or `()`.
    Literal {
        /// The literal's text. A number is in decimal, with its sign and without a suffix.
        text: String,
        /// The literal's value.
        value: Value,
    },
    /// An index into [`Body::variables`].
    Variable(usize),
    /// An index into [`Program::constants`].
    Constant(usize),
    /// A constant or an enum variant of the kernel API.
    ApiConstant {
        /// The constant's name, such as `Pipe::Cube`.
        path: String,
        /// The constant's value.
        value: Value,
    },
    /// A struct, and the index of one of its fields.
    Field(Box<Expr>, usize),
    /// An array and an index. The element is read after the index has been evaluated.
    Index(Box<[Expr; 2]>),
    /// A struct literal.
    Struct {
        /// The values that are written out, each with the index of its field.
        fields: Vec<(usize, Expr)>,
        /// The struct after `..`, which gives the other fields.
        rest: Option<Box<Expr>>,
    },
    /// `[a, b, c]`.
    Array(Vec<Expr>),
    /// `[element; length]`. The type has the length.
    Repeat(Box<Expr>),
    /// `array.len()`.
    Length(Box<Expr>),
    /// `!condition`.
    Not(Box<Expr>),
    /// `-number`.
    Negate(Box<Expr>),
    /// `value as T`, where `T` is the expression's type.
    Cast(Box<Expr>),
    /// An arithmetic operator, or a method such as `min`.
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    /// A comparison of two values.
    Compare(Comparison, Box<[Expr; 2]>),
    /// `a && b`.
    And(Box<[Expr; 2]>),
    /// `a || b`.
    Or(Box<[Expr; 2]>),
    /// `target = value`, or a compound assignment such as `target += value`.
    Assign {
        /// The operator of a compound assignment.
        op: Option<Arithmetic>,
        /// The right-hand side.
        value: Box<Expr>,
        /// A variable, or a field or an element of one.
        target: Box<Expr>,
    },
    /// An index into [`Program::functions`], and the arguments.
    Call(usize, Vec<Expr>),
    /// A call of the kernel API. A method's receiver is its first argument, even if it is the core.
    Api(&'static binding::Function, Vec<Expr>),
    /// Statements in braces.
    Block(Vec<Statement>),
    /// `if condition { then } else { otherwise }`.
    If {
        /// A `bool`.
        condition: Box<Expr>,
        /// The block that runs if the condition holds.
        then: Box<Expr>,
        /// The block or the further `if` after `else`.
        otherwise: Option<Box<Expr>>,
    },
    /// `for variable in over { body }`.
    For {
        /// An index into [`Body::variables`].
        variable: usize,
        /// The values that the variable takes.
        over: Box<Sequence>,
        /// The loop's block.
        body: Box<Expr>,
    },
    /// `break`, which leaves the innermost loop.
    Break,
    /// `continue`, which starts the innermost loop's next iteration.
    Continue,
    /// `return`, with the function's result if it has one.
    Return(Option<Box<Expr>>),
    /// `assert!(condition, message)`.
    Assert {
        /// A `bool`.
        condition: Box<Expr>,
        /// What is reported if the condition fails.
        message: Vec<Piece<Expr>>,
    },
}

/// One statement of a block.
pub struct Statement {
    /// The comments above the statement.
    pub comments: Comments,
    /// What becomes of the value.
    pub role: Role,
    /// The expression that is evaluated.
    pub value: Expr,
}

/// What becomes of a statement's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A `let` binds the value to this index into [`Body::variables`].
    Let(usize),
    /// The value is dropped.
    Discarded,
    /// The value is the result of the block.
    Tail,
}

/// What a `for` runs over. It is evaluated once, so the loop's body cannot change it.
#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
pub enum Sequence {
    /// `start..end` or `start..=end`.
    Range {
        /// The first value.
        start: Expr,
        /// The upper bound.
        end: Expr,
        /// Whether the range includes its upper bound.
        is_inclusive: bool,
        /// The argument of `step_by`.
        step: Option<Expr>,
    },
    /// The elements of an array.
    Array(Expr),
}

/// A part of an assertion's message.
pub enum Piece<T> {
    /// Literal text.
    Text(String),
    /// `{name}`.
    Display(T),
    /// `{name:?}`.
    Debug(T),
}

impl Site {
    pub(crate) fn of(module: usize, span: proc_macro2::Span) -> Self {
        let proc_macro2::LineColumn { line, column } = span.start();
        Self { module, line, column }
    }
}

impl Program {
    /// Whether a position lies in a user's template.
    pub(crate) fn is_by_user(&self, site: Site) -> bool {
        self.modules[site.module].user_lines.contains(&site.line)
    }

    /// Finds a function by its name in the module with this index.
    pub fn function(&self, module: usize, name: &str) -> Option<&Function> {
        self.modules[module].items.iter().find_map(|item| match *item {
            Item::Function(index) => Some(&self.functions[index]).filter(|it| it.name == name),
            Item::Struct(_) | Item::Constant(_) => None,
        })
    }
}

impl Function {
    /// The variables that a call passes values for.
    pub fn parameters(&self) -> &[Variable] {
        &self.body.variables[..self.arity]
    }
}

impl Expr {
    /// The variable that this expression is, or selects a part of.
    pub(crate) fn root(&self) -> Option<usize> {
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
    pub(crate) fn try_for_each_part(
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
