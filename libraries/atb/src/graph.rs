//! A graph as the user builds it, before shapes, kernels and memory are known.

use std::sync::atomic::{AtomicU64, Ordering};

use catlass_runtime::boost_comm::EPILOGUE;
use catlass_runtime::{Registry, Step, TensorDesc, text};

use crate::program::Program;
use crate::{Error, Op, Result, View};

/// A tensor in a graph: an input, a node's result, or a view of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    graph: u64,
    pub(crate) index: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Input,
    Empty(TensorDesc),
    View(Value, View),
    Node(Box<Node>),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<Value>,
}

/// A graph of operators. Nodes run in the order they were added. A node that contributes to no
/// output is dropped, unless it updates a graph input in place.
///
/// The methods that build a graph never fail: a mistake is reported when the graph is first used.
#[derive(Debug)]
pub struct Graph {
    id: u64,
    pub(crate) name: String,
    pub(crate) input_names: Vec<String>,
    /// Where each value comes from, indexed by `Value::index`.
    pub(crate) sources: Vec<Source>,
    pub(crate) outputs: Vec<Value>,
    flaw: Option<String>,
}

impl Graph {
    /// Creates an empty graph.
    pub fn new(name: &str) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: name.to_owned(),
            input_names: Vec::new(),
            sources: Vec::new(),
            outputs: Vec::new(),
            flaw: None,
        }
    }

    /// Adds an input. Callers pass tensors in the order the inputs were added.
    pub fn input(&mut self, name: &str) -> Value {
        self.input_names.push(name.to_owned());
        self.push(Source::Input)
    }

    /// Adds one input for each name.
    pub fn inputs<const N: usize>(&mut self, names: [&str; N]) -> [Value; N] {
        names.map(|name| self.input(name))
    }

    /// Adds a node and returns its result. Any values in `inputs` beyond the operator's required
    /// inputs fill its named inputs, in the order of its signature.
    pub fn node(&mut self, name: &str, op: impl Into<Op>, inputs: &[Value]) -> Value {
        let op: Op = op.into();
        let named = op.named_inputs.iter().map(|(_, value)| value);
        inputs.iter().chain(named).for_each(|&value| self.check(value, name));
        let node = Node { name: name.to_owned(), op, inputs: inputs.to_vec() };
        self.push(Source::Node(Box::new(node)))
    }

    /// Adds a node that adds a bias vector, one value per column, to `x`. Unlike with `Add`, the
    /// bias may have any float type.
    pub fn bias(&mut self, name: &str, x: Value, bias: Value) -> Value {
        self.node(name, Op::new(EPILOGUE.name()).epilogue([Step::Bias]).input("bias", bias), &[x])
    }

    /// Adds a tensor for a node's second output. Give it first to the node that writes it, as an input such as
    /// `c_scale`, and then to the nodes that read it.
    pub fn empty(&mut self, desc: TensorDesc) -> Value {
        self.push(Source::Empty(desc))
    }

    /// Returns a view of `value`, which needs no launch and no memory.
    pub fn view(&mut self, value: Value, view: View) -> Value {
        self.check(value, "a view");
        self.push(Source::View(value, view))
    }

    /// Inlines the graph `inner` and returns its outputs. Its nodes are renamed `name.node`, and
    /// take part in fusion and memory planning like any other node.
    pub fn graph(&mut self, name: &str, inner: &Self, inputs: &[Value]) -> Vec<Value> {
        inputs.iter().for_each(|&value| self.check(value, name));
        if let Err(error) = inner.check_call(inputs.len()) {
            self.flaw.get_or_insert(format!("`{name}` is {error}"));
            return vec![Value { graph: self.id, index: 0 }; inner.outputs.len()];
        }
        let (mut given, mut ours) = (inputs.iter(), Vec::<Value>::new());
        for source in &inner.sources {
            let value = match source.clone() {
                Source::Input => *given.next().expect("they have been counted"),
                Source::Empty(desc) => self.empty(desc),
                Source::View(value, view) => self.view(ours[value.index], view),
                Source::Node(mut node) => {
                    let named = node.op.named_inputs.iter_mut().map(|(_, value)| value);
                    node.inputs.iter_mut().chain(named).for_each(|it| *it = ours[it.index]);
                    node.name = format!("{name}.{}", node.name);
                    self.push(Source::Node(node))
                }
            };
            ours.push(value);
        }
        inner.outputs.iter().map(|output| ours[output.index]).collect()
    }

    /// Appends `value` to the graph's outputs.
    pub fn output(&mut self, value: Value) {
        self.check(value, "an output");
        self.outputs.push(value);
    }

    /// Infers the types and shapes of the outputs for these inputs, on a single device.
    pub fn infer(&self, registry: &Registry, inputs: &[TensorDesc]) -> Result<Vec<TensorDesc>> {
        let program = Program::infer(self, &self.signatures(registry)?, inputs, 1)?;
        Ok(program.outputs.into_iter().map(|output| output.desc).collect())
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.sources.iter().filter_map(|source| match source {
            Source::Node(node) => Some(&**node),
            _ => None,
        })
    }

    /// Checks that the graph is well formed and takes this many inputs.
    pub(crate) fn check_call(&self, inputs: usize) -> Result<()> {
        let problem = match &self.flaw {
            Some(flaw) => flaw.clone(),
            None if inputs == self.input_names.len() => return Ok(()),
            None => {
                let given = text::count(inputs, "input");
                format!("it takes ({}), but was given {given}", text::list(&self.input_names))
            }
        };
        Err(Error::of(&self.name, problem))
    }

    fn check(&mut self, value: Value, user: &str) {
        if value.graph != self.id {
            self.flaw.get_or_insert(format!("{user} is given a value of another graph"));
        }
    }

    fn push(&mut self, source: Source) -> Value {
        self.sources.push(source);
        Value { graph: self.id, index: self.sources.len() - 1 }
    }
}
