//! A dry run of a request, for its time and its workspace.

use catlass_base::{Result, Step};

use super::plan::{Bound, bind, launches_alone};
use super::{Call, Descriptor, Dispatch, Registry, Request, Tiling};
use crate::sim::Device;
use crate::sim::joint::Action;

/// A request's launches, on tensors without values and a device of their own.
pub(super) struct DryRun {
    npu: Device,
    steps: Vec<Bound>,
    scratch_bytes: u64,
}

impl DryRun {
    pub fn of(kernel: &Descriptor, request: &Request, registry: Registry) -> Result<Self> {
        let tile = |operands: &_, tiling: &mut _| kernel.kernel.tile(request, operands, tiling);
        Self::new(&Tiling::of(request, registry, tile)?, request)
    }

    pub fn new(tiling: &Tiling, request: &Request) -> Result<Self> {
        let npu = Device::timing_only(request.soc.clone());
        let given = request.tensors().map(|desc| npu.placeholder(desc, request.alignment));
        let mut tensors = given.collect::<Result<Vec<_>>>()?;
        let before = npu.memory().used;
        for desc in &tiling.scratch {
            tensors.push(npu.placeholder(desc, 0)?);
        }
        let scalars = request.epilogue.iter().flat_map(Step::scalars);
        let call = scalars.fold(Call::default(), |call, name| call.scalar(name, 1.0));
        let steps = bind(tiling, &Dispatch { tensors: &tensors, call: &call, state: None })?;
        Ok(Self { steps, scratch_bytes: npu.memory().used - before, npu })
    }

    pub fn workspace_bytes(&self) -> u64 {
        let own = |step: &Bound| {
            if let Action::Launch(it) = &step.action { it.workspace_bytes() } else { 0 }
        };
        self.scratch_bytes + self.steps.iter().map(own).max().unwrap_or(0)
    }

    /// The simulated time with a cold cache, or `None` if the plan has transfers, which need
    /// several devices.
    pub fn time_us(mut self) -> Result<Option<f64>> {
        let Ok(launches) = launches_alone(self.steps) else { return Ok(None) };
        self.npu.enqueue(launches)?;
        self.npu.synchronize()?;
        Ok(Some(self.npu.elapsed_us()))
    }
}
