//! Turns a graph into a registry operator that any caller can request by name.

use catlass_runtime::boost_comm::{
    Inference, Kernel, OpType, Operand, Operands, OptionType, Options, Request, Signature, Tiling,
};
use catlass_runtime::{Registry, TensorDesc};

use crate::fuse::fuse;
use crate::graph::Source;
use crate::memory::{Home, Memory};
use crate::program::{Chip, Place, Program, Task};
use crate::{Error, Graph, Result, Settings};

impl Graph {
    /// Turns the graph into a kernel that you can register in your own library. The operator takes
    /// the graph's name. The graph must have exactly one output, which is a node's result, and no
    /// node may update its input in place or have scalars.
    ///
    /// `registry` is only used to look up the nodes' signatures. The nodes are routed each time a
    /// call is planned, in the registry that the call goes through. The graph is leaked, because
    /// signatures must be `'static`.
    pub fn into_kernel(
        self,
        registry: &Registry,
        settings: Settings,
    ) -> Result<impl Kernel + Clone + use<>> {
        self.check_call(self.input_names.len())?;
        let signatures = self.signatures(registry)?;
        let is_result = |index: usize| matches!(self.sources[index], Source::Node(_));
        if !matches!(self.outputs[..], [only] if is_result(only.index)) {
            return Err(Error::of(
                &self.name,
                "an operator must have one output, which is a node's result",
            ));
        }
        for (node, signature) in self.nodes().zip(&signatures) {
            if signature.updates_first_input() || !node.op.scalars.is_empty() {
                let problem = format!("`{}` updates its input or has scalars", node.name);
                return Err(Error::of(&self.name, problem + ", so it cannot be in an operator"));
            }
        }
        let body: &'static Body = Box::leak(Box::new(Body { graph: self, signatures, settings }));
        let inputs = Vec::from_iter(body.graph.input_names.iter().map(String::as_str)).leak();
        let of_type = |op_type| Signature::inferred_by(&body.graph.name, op_type, inputs, body);
        let signature = match body.signatures.iter().any(|it| it.op_type() == OpType::Collective) {
            true => of_type(OpType::Collective).with_options(&[("ranks", OptionType::Size)]),
            false => of_type(OpType::Custom),
        };
        Ok(GraphKernel { signature, body })
    }
}

#[derive(Debug)]
struct Body {
    graph: Graph,
    signatures: Vec<Signature>,
    settings: Settings,
}

impl Inference for Body {
    fn infer(&self, inputs: &[TensorDesc], options: &Options) -> Result<TensorDesc, String> {
        let ranks = options.size("ranks").unwrap_or(1);
        let program = Program::infer(&self.graph, &self.signatures, inputs, ranks);
        Ok(program.map_err(|error| error.to_string())?.outputs.remove(0).desc)
    }
}

impl Body {
    fn tile(&self, request: &Request, operands: &Operands, tiling: &mut Tiling) -> Result<()> {
        let Request { soc, cores, rank, inputs, .. } = request;
        let mut program = Program::infer(&self.graph, &self.signatures, inputs, rank.count())?;
        let registry = tiling.registry().clone();
        if self.settings.fuses() {
            fuse(&mut program, &registry, Chip { soc, cores: *cores, rank });
        }
        let Memory { homes, buffers, .. } = Memory::plan(&program)?;
        let buffers: Vec<Operand> = buffers.into_iter().map(|desc| tiling.scratch(desc)).collect();
        let bind = |Place { tensor, offset, desc }: &Place| match homes[*tensor] {
            Home::Input => operands.inputs[*tensor].view_at(*offset, desc.clone()),
            Home::Buffer(buffer) => buffers[buffer].view_at(*offset, desc.clone()),
            // Only the last task touches the output, and writes it with the caller's type and
            // strides.
            Home::Output | Home::None => operands.output.clone(),
        };
        for task @ Task { op, signature, .. } in &program.tasks {
            let mut own = Operands::new(&[], &bind(&task.output));
            own.inputs.extend(task.inputs.iter().map(bind));
            own.named_inputs.extend(task.named_inputs.iter().map(|it| (it.0.clone(), bind(&it.1))));
            let mut include = || {
                let request = tiling.request(signature, &own, op.options.clone(), &op.epilogue)?;
                let choice =
                    op.registry(&registry).choose(&op.operator, &request, &op.selection)?;
                tiling.include_choice(&choice, &request, &own)
            };
            include().map_err(Error::at(&task.name))?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct GraphKernel {
    signature: Signature,
    body: &'static Body,
}

impl Kernel for GraphKernel {
    fn name(&self) -> &str {
        "graph"
    }

    fn signature(&self) -> Signature {
        self.signature
    }

    /// Accepts every request: whether the nodes have kernels depends on the registry, which only
    /// `tile` can see.
    fn supports(&self, _: &Request) -> Result<(), String> {
        Ok(())
    }

    fn tile(
        &self,
        request: &Request,
        operands: &Operands,
        tiling: &mut Tiling,
    ) -> catlass_runtime::Result<()> {
        let tiled = self.body.tile(request, operands, tiling);
        tiled.map_err(|error| catlass_runtime::Error::Invalid(error.to_string()))
    }
}
