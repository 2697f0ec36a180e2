//! What one step of an epilogue computes, as a tree.

use super::{Extent, Step};

/// An expression over the result so far and the epilogue's inputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    /// The result so far.
    X,
    /// An input tensor.
    Input(String, Extent),
    /// A constant.
    Number(f32),
    /// A function of one value.
    Unary(Unary, Box<Formula>),
    /// A function of two values.
    Binary(Binary, Box<[Formula; 2]>),
    /// A step other than `expr`, applied to a value. The kernel and the verifier each have their
    /// own definition of every such step.
    Step(Step, Box<Formula>),
    /// One value from all of a row's. Only a reference has it.
    Fold(Fold, Box<Formula>),
    /// An element of the same row of A, inside a fold.
    A,
}

/// How the values of a row become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the function of its name")]
pub enum Fold {
    Sum,
    Mean,
    Max,
}

/// A function of one value that is a single vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the function of its name")]
pub enum Unary {
    Abs,
    Exp,
    Ln,
    Sqrt,
}

/// A function of two values that is a single vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the function of its name")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
}

impl Formula {
    /// This node and all below it, each before its arguments.
    pub fn nodes(&self) -> Vec<&Self> {
        self.walk(true)
    }

    /// The same, but for those inside a fold.
    pub fn nodes_outside_folds(&self) -> Vec<&Self> {
        self.walk(false)
    }

    /// Each fold's node, kind and term, after the folds that are inside it.
    pub fn folds(&self) -> Vec<(&Self, Fold, &Self)> {
        let folds = self.nodes().into_iter().rev().filter_map(|node| match node {
            Self::Fold(fold, term) => Some((node, *fold, &**term)),
            _ => None,
        });
        folds.collect()
    }

    /// Whether, as a fold's term, it runs along a row of A and not of C.
    pub fn runs_along_a(&self) -> bool {
        self.nodes_outside_folds().contains(&&Self::A)
    }

    fn walk(&self, enters_folds: bool) -> Vec<&Self> {
        let (mut nodes, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            nodes.push(node);
            match node {
                Self::X | Self::A | Self::Input(..) | Self::Number(_) => {}
                Self::Fold(_, term) => pending.extend(enters_folds.then_some(&**term)),
                Self::Unary(_, argument) | Self::Step(_, argument) => pending.push(argument),
                Self::Binary(_, arguments) => pending.extend(arguments.iter().rev()),
            }
        }
        nodes
    }

    /// The tensors that the formula reads, as often as it names them.
    pub fn inputs(&self) -> Vec<(&str, Extent)> {
        let inputs = self.nodes().into_iter().filter_map(|node| match node {
            Self::Input(name, extent) => Some((name.as_str(), *extent)),
            Self::Step(step, _) => step.input(),
            Self::X | Self::A | Self::Number(_) => None,
            Self::Unary(..) | Self::Binary(..) | Self::Fold(..) => None,
        });
        inputs.collect()
    }

    /// The number of values that the formula starts from.
    pub(super) fn leaf_count(&self) -> usize {
        let leaves = |node: &Self| match node {
            Self::X | Self::A | Self::Input(..) | Self::Number(_) => 1,
            Self::Step(step, _) => step.numbers().len(),
            Self::Unary(..) | Self::Binary(..) | Self::Fold(..) => 0,
        };
        self.nodes().into_iter().map(leaves).sum()
    }
}
