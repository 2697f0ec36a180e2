//! A graph after shape inference: a list of tasks and the tensors they read and write.

use catlass_runtime::boost_comm::{Rank, Request, Signature};
use catlass_runtime::{Registry, Soc, Step, TensorDesc};

use crate::graph::{Node, Source};
use crate::{Error, Graph, Op, Result};

/// A view of one of a program's tensors.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub tensor: usize,
    /// The view's offset into the tensor, in bytes.
    pub offset: usize,
    pub desc: TensorDesc,
}

/// One call of an operator.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub name: String,
    /// The names of the nodes fused into this task's epilogue.
    pub fused: Vec<String>,
    pub op: Op,
    pub signature: Signature,
    pub inputs: Vec<Place>,
    pub named_inputs: Vec<(String, Place)>,
    pub output: Place,
    /// The empty tensors that it is the first to be given, and so writes.
    pub written: Vec<usize>,
}

impl Task {
    pub fn reads(&self) -> impl Iterator<Item = &Place> {
        self.inputs.iter().chain(self.named_inputs.iter().map(|(_, place)| place))
    }

    pub fn request(&self, chip: Chip) -> catlass_runtime::Result<Request> {
        let inputs = self.inputs.iter().map(|input| input.desc.clone()).collect();
        let mut request = Request::new(&self.signature, chip.soc, inputs, self.op.options.clone())?;
        let named = self.named_inputs.iter().map(|(name, it)| (name.clone(), it.desc.clone()));
        let offsets = self.reads().chain([&self.output]).map(|place| place.offset);
        let bits = offsets.fold(request.alignment, |bits, offset| bits | offset);
        (request.cores, request.alignment) = (chip.cores, 1 << bits.trailing_zeros());
        (request.epilogue, request.named_inputs) = (self.op.epilogue.clone(), named.collect());
        request.rank = chip.rank.clone();
        request.output = self.output.desc.clone();
        Ok(request)
    }
}

/// The device that a program is planned for.
#[derive(Clone, Copy)]
pub(crate) struct Chip<'a> {
    pub soc: &'a Soc,
    pub cores: usize,
    pub rank: &'a Rank,
}

#[derive(Debug)]
pub(crate) struct Program {
    /// The graph's inputs, followed by the tasks' results.
    pub tensors: Vec<TensorDesc>,
    pub inputs: usize,
    pub tasks: Vec<Task>,
    pub outputs: Vec<Place>,
    /// The empty tensors that no node has been given yet.
    unwritten: Vec<usize>,
}

impl Graph {
    /// Looks up the signature of each node's operator.
    pub(crate) fn signatures(&self, registry: &Registry) -> Result<Vec<Signature>> {
        let find = |Node { name, op, .. }: &Node| {
            op.registry(registry).signature(&op.operator).map_err(Error::at(name))
        };
        self.nodes().map(find).collect()
    }
}

impl Program {
    /// Infers every shape in `graph`. `ranks` is the number of devices that its collectives span.
    pub fn infer(
        graph: &Graph,
        signatures: &[Signature],
        inputs: &[TensorDesc],
        ranks: usize,
    ) -> Result<Self> {
        graph.check_call(inputs.len())?;
        let (tasks, outputs, unwritten) = Default::default();
        let mut program =
            Self { tensors: inputs.to_vec(), inputs: inputs.len(), tasks, outputs, unwritten };
        // Each value's place, and the name of the input or node that it comes from.
        let (mut places, mut names) = (Vec::<Place>::new(), Vec::<&str>::new());
        let mut given = graph.input_names.iter().enumerate();
        for source in &graph.sources {
            let (place, name) = match source {
                Source::Input => {
                    let (tensor, name) = given.next().expect("each input has a name");
                    (program.whole(tensor), name.as_str())
                }
                Source::Empty(desc) => {
                    let place = program.new_tensor(desc.clone());
                    program.unwritten.push(place.tensor);
                    (place, "an empty tensor")
                }
                Source::View(value, view) => {
                    let (of, name) = (&places[value.index], names[value.index]);
                    let refusal =
                        |why| Error::of(&graph.name, format!("a view of `{name}`: {why}"));
                    let (desc, skipped) = view.of(&of.desc).map_err(refusal)?;
                    (Place { offset: of.offset + skipped, desc, ..*of }, name)
                }
                Source::Node(node) => {
                    let signature = signatures[program.tasks.len()];
                    let output = program.add(node, signature, &places, ranks);
                    (output.map_err(Error::at(&node.name))?, node.name.as_str())
                }
            };
            places.push(place);
            names.push(name);
        }
        program.outputs = graph.outputs.iter().map(|value| places[value.index].clone()).collect();
        program.drop_unused();
        Ok(program)
    }

    pub fn new_tensor(&mut self, desc: TensorDesc) -> Place {
        self.tensors.push(desc);
        self.whole(self.tensors.len() - 1)
    }

    pub fn whole(&self, tensor: usize) -> Place {
        Place { tensor, offset: 0, desc: self.tensors[tensor].clone() }
    }

    fn add(
        &mut self,
        Node { name, op, inputs }: &Node,
        signature: Signature,
        places: &[Place],
        ranks: usize,
    ) -> catlass_runtime::Result<Place> {
        let mut inputs: Vec<Place> = inputs.iter().map(|it| places[it.index].clone()).collect();
        let (own, optional) = (signature.inputs().len(), signature.named_inputs());
        let fits = (own..=own + optional.len()).contains(&inputs.len());
        let beyond = inputs.split_off(if fits { own } else { inputs.len() });
        let beyond = optional.iter().map(|&name| name.to_owned()).zip(beyond);
        let named =
            op.named_inputs.iter().map(|(name, it)| (name.clone(), places[it.index].clone()));
        let named_inputs = beyond.chain(named).collect();

        let descs: Vec<_> = inputs.iter().map(|input| input.desc.clone()).collect();
        let op = Op { options: signature.options_among(ranks, op.options.clone()), ..op.clone() };
        let inferred = signature.infer_with(&descs, &op.options, &op.epilogue)?;
        let output = match (inputs.first(), op.output_dtype) {
            (Some(first), _) if signature.updates_first_input() => first.clone(),
            (_, Some(dtype)) => self.new_tensor(inferred.dense_as(dtype)),
            (_, None) => self.new_tensor(inferred),
        };
        let (name, fused) = (name.clone(), Vec::new());
        let mut task =
            Task { name, fused, op, signature, inputs, named_inputs, output, written: Vec::new() };
        task.written = self
            .unwritten
            .extract_if(.., |&mut tensor| task.reads().any(|it| it.tensor == tensor))
            .collect();
        let is_written = |name| {
            task.named_inputs.iter().any(|it| it.0 == name && task.written.contains(&it.1.tensor))
        };
        if let Some(name) =
            task.op.epilogue.iter().filter_map(Step::output).find(|&name| !is_written(name))
        {
            let problem = format!(
                "its epilogue has two outputs, so `{name}` must be a new tensor from `Graph::empty`"
            );
            return Err(catlass_runtime::Error::Invalid(problem));
        }
        Ok(self.tasks.push_mut(task).output.clone())
    }

    /// Removes tasks whose results are never read. In-place updates of graph inputs stay, because
    /// the caller sees them.
    fn drop_unused(&mut self) {
        let mut is_used = vec![false; self.tensors.len()];
        is_used[..self.inputs].fill(true);
        self.outputs.iter().for_each(|output| is_used[output.tensor] = true);
        self.tasks.reverse();
        self.tasks.retain(|task| {
            let stays =
                task.written.iter().chain([&task.output.tensor]).any(|&tensor| is_used[tensor]);
            task.reads().for_each(|input| is_used[input.tensor] |= stays);
            stays
        });
        self.tasks.reverse();
    }
}
