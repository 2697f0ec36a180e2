//! Sets a graph up for a device, and executes it.

use std::sync::Arc;

use catlass_runtime::boost_comm::{Call, Context, Plan};
use catlass_runtime::{Device, Event, Tensor, TensorDesc};

use crate::fuse::fuse;
use crate::memory::{Home, Memory};
use crate::program::{Chip, Place, Program, Task};
use crate::{Error, Graph, Report, Result};

/// Options for [`Graph::setup`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Settings {
    forbids_fusion: bool,
}

impl Settings {
    /// Returns the default settings, with fusion enabled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Turns fusion on or off. Without fusion, every node is a separate operator call.
    pub fn enable_fusion(self, is_enabled: bool) -> Self {
        Self { forbids_fusion: !is_enabled }
    }

    /// Whether fusion is on.
    pub fn fuses(self) -> bool {
        !self.forbids_fusion
    }
}

impl Graph {
    /// Prepares the graph for a device: infers shapes, fuses nodes, routes and tiles each node, and
    /// allocates the intermediate buffers. Kernels registered later do not affect the runner.
    pub fn setup(
        &self,
        context: &Context,
        npu: &mut Device,
        inputs: &[TensorDesc],
        settings: Settings,
    ) -> Result<Runner> {
        let registry = context.registry();
        let chip = Chip { soc: npu.soc(), cores: npu.cores(), rank: npu.rank() };
        let mut program =
            Program::infer(self, &self.signatures(registry)?, inputs, chip.rank.count())?;
        if settings.fuses() {
            fuse(&mut program, registry, chip);
        }
        let plan = |task @ Task { op, .. }: &Task| {
            let context = context.with_registry(op.registry(registry));
            let plan = |request| context.plan(&op.operator, &request, &op.selection);
            task.request(chip).and_then(plan).map_err(Error::at(&task.name))
        };
        let plans = program.tasks.iter().map(plan).collect::<Result<Vec<_>>>()?;
        let memory = Memory::plan(&program)?;
        let buffers = memory.buffers.iter().map(|desc| Ok(npu.empty(desc.clone())?));
        Ok(Runner {
            buffers: buffers.collect::<Result<_>>()?,
            report: Arc::new(Report::new(&program.tasks, &plans, &memory)),
            name: self.name.clone(),
            input_names: self.input_names.clone(),
            homes: memory.homes,
            program,
            plans,
        })
    }
}

/// A graph that is ready to execute on one device. Its inputs must have the types, shapes and
/// strides that were given to [`Graph::setup`].
#[derive(Debug)]
pub struct Runner {
    name: String,
    input_names: Vec<String>,
    program: Program,
    /// One plan per task.
    plans: Vec<Plan>,
    homes: Vec<Home>,
    buffers: Vec<Tensor>,
    report: Arc<Report>,
}

impl Runner {
    /// Returns the nodes that will run and their kernels. The report has no times.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Enqueues every node. The outputs are valid once the device has synchronised, and later
    /// executions do not overwrite them.
    pub fn execute(&self, npu: &mut Device, inputs: &[&Tensor]) -> Result<Run> {
        self.check(inputs)?;
        let mut tensors = Vec::new();
        for (index, (home, desc)) in self.homes.iter().zip(&self.program.tensors).enumerate() {
            tensors.push(match *home {
                Home::None => None,
                Home::Input => Some(inputs[index].clone()),
                Home::Output => Some(npu.empty(desc.clone())?),
                Home::Buffer(buffer) => Some(self.buffers[buffer].reuse_as(desc.clone())?),
            });
        }
        let bind = |Place { tensor, offset, desc }: &Place| {
            let whole = tensors[*tensor].as_ref().expect("what is used has a home");
            whole.view_at(*offset, desc.clone())
        };

        let mut events = vec![npu.record_event()];
        for (task, plan) in self.program.tasks.iter().zip(&self.plans) {
            let mut enqueue = || {
                let mut call = Call::default().output(&bind(&task.output)?);
                call.inputs = task.inputs.iter().map(bind).collect::<Result<_, _>>()?;
                call.scalars.clone_from(&task.op.scalars);
                for (name, place) in &task.named_inputs {
                    call = call.input(name, &bind(place)?);
                }
                plan.run_with(npu, &call)
            };
            enqueue().map_err(Error::at(&task.name))?;
            events.push(npu.record_event());
        }
        let outputs = self.program.outputs.iter().map(bind).collect::<Result<_, _>>()?;
        Ok(Run { outputs, events, report: self.report.clone() })
    }

    fn check(&self, inputs: &[&Tensor]) -> Result<()> {
        let misfit = |what: String| Err(Error::of(&self.name, format!("it is set up for {what}")));
        if inputs.len() != self.input_names.len() {
            return misfit(format!("{} inputs, not {}", self.input_names.len(), inputs.len()));
        }
        for ((name, planned), given) in
            self.input_names.iter().zip(&self.program.tensors).zip(inputs)
        {
            if !planned.is_like(given.desc()) {
                let [planned, given] = [planned, given.desc()]
                    .map(|desc| format!("{desc} with strides {:?}", desc.strides()));
                return misfit(format!("`{name}` as {planned}, not {given}"));
            }
        }
        Ok(())
    }
}

/// One execution of a graph.
#[derive(Debug)]
pub struct Run {
    outputs: Vec<Tensor>,
    /// Events recorded before the first node and after each node.
    events: Vec<Event>,
    report: Arc<Report>,
}

impl Run {
    /// Returns the graph's outputs, in the order they were added.
    pub fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    /// Returns the report of this execution. A node's time is filled in once the device has run it.
    pub fn report(&self) -> Report {
        let mut report = Report::clone(&self.report);
        for (node, around) in report.nodes.iter_mut().zip(self.events.windows(2)) {
            let passed =
                |clock: fn(&Event) -> Option<f64>| Some(clock(&around[1])? - clock(&around[0])?);
            (node.time_us, node.communication_us) =
                (passed(Event::time_us), passed(Event::communication_us));
        }
        report
    }
}
