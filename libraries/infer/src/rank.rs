//! One device's share of a model, and its work in a forward pass.

use std::collections::HashMap;
use std::sync::Arc;

use catlass_atb::{Run, Runner, Settings};
use catlass_runtime::boost_comm::{BlockPool, Context, KV_CACHE_BLOCK_POOL};
use catlass_runtime::{DType, Device, Registry, Tensor, TensorDesc};

use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::network::{Gating, Input, Network, Part, Phase, Place, Stage, Weight};
use crate::places::{PAGE_TOKENS, Work};
use crate::rotary::Rotary;

/// A weight, and the block that it belongs to.
type Owned = (Option<usize>, Weight);

/// Describes everything that one device will hold, before it is allocated.
pub(crate) struct Share {
    network: Network,
    /// The distinct weights. A tied embedding is listed once.
    weights: Vec<Owned>,
    /// The pages, the heads and the tokens of a page, in each cache.
    pages: [usize; 3],
    positions: usize,
}

impl Share {
    pub fn new(network: Network, batch: usize, positions: usize) -> Self {
        let (mut weights, mut of_kind) = (Vec::<Owned>::new(), HashMap::new());
        for stage in network.stages() {
            let own =
                of_kind.entry(network.first_like(stage)).or_insert_with(|| network.weights(stage));
            let is_known = |it: &Weight| stage == Stage::Head && weights[0].1 == *it;
            let new = Vec::from_iter(
                own.iter().filter(|it| !is_known(it)).map(|it| (stage.block(), it.clone())),
            );
            weights.extend(new);
        }
        let pages = [batch * positions.div_ceil(PAGE_TOKENS), network.cache_heads(), PAGE_TOKENS];
        Self { network, weights, pages, positions }
    }

    /// The weights, under their full names.
    pub fn weights(&self) -> impl Iterator<Item = Weight> {
        self.weights.iter().map(|(block, weight)| weight.clone().in_block(*block))
    }

    /// What shows whether two devices do the same work.
    pub fn descs(&self) -> Vec<TensorDesc> {
        self.weights.iter().map(|(_, weight)| weight.desc()).collect()
    }

    fn cache_widths(&self) -> Vec<[usize; 2]> {
        self.network.model.blocks.iter().map(|block| self.network.cache_widths(block)).collect()
    }

    /// The bytes of the weights and of the KV cache.
    pub fn bytes(&self) -> [u64; 2] {
        let [pages, heads, tokens] = self.pages;
        let width = self.cache_widths().as_flattened().iter().sum();
        let caches = vec![TensorDesc::new(self.network.dtype, [pages, heads, tokens, width])];
        [self.descs(), caches].map(|all| {
            all.iter().map(|it| it.bytes().unwrap_or(u64::MAX)).fold(0, u64::saturating_add)
        })
    }

    /// Allocates the share on `npu` and loads its weights. Without a checkpoint, the tensors stay
    /// uninitialised.
    pub fn place(
        self,
        npu: &mut Device,
        registry: &Registry,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Rank> {
        let (widths, mut weights) = (self.cache_widths(), HashMap::new());
        let Self { network, pages, positions, .. } = self;
        for (block, weight) in self.weights {
            let tensor = npu.empty(weight.desc())?;
            checkpoint
                .map_or(Ok(()), |it| it.load(&weight.clone().in_block(block), npu, &tensor))?;
            weights.insert((block, weight), tensor);
        }
        let wave = TensorDesc::new(DType::F32, [positions, network.model.rotary / 2]);
        let waves = [npu.empty(wave.clone())?, npu.empty(wave)?];
        let context = Context::new(registry);
        context.state().set(
            KV_CACHE_BLOCK_POOL,
            BlockPool::with_widths(npu, network.dtype, pages, &widths)?,
        )?;
        let (runners, phase, x, places) = Default::default();
        Ok(Rank { network, context, weights, waves, runners, phase, x, places })
    }
}

/// A graph that is set up, and what for.
struct Ready {
    phase: Phase,
    inputs: Vec<Input>,
    descs: Vec<TensorDesc>,
    runner: Runner,
}

pub(crate) struct Rank {
    pub network: Network,
    context: Context,
    weights: HashMap<Owned, Tensor>,
    waves: [Tensor; 2],
    /// For the first stage of each kind.
    runners: HashMap<Stage, Ready>,
    phase: Phase,
    /// The output of the latest stage.
    x: Option<Tensor>,
    places: HashMap<Place, Tensor>,
}

impl Rank {
    fn pool(&self) -> Result<Arc<BlockPool>> {
        Ok(self.context.state().get(KV_CACHE_BLOCK_POOL)?)
    }

    /// Allocates cache pages for more tokens of each sequence.
    pub fn extend(&self, batch: usize, tokens: usize) -> Result<()> {
        let pool = self.pool()?;
        Ok((0..batch as u64).try_for_each(|sequence| pool.extend(sequence, tokens).map(drop))?)
    }

    pub fn begin_pass(
        &mut self,
        npu: &mut Device,
        work: &Work,
        rotary: Option<&Rotary>,
    ) -> Result<()> {
        // Each pass fills its own rows, since dynamic scaling depends on the length so far.
        let waves = rotary.into_iter().flat_map(|rotary| rotary.tables(work.new.clone()));
        for (table, wave) in self.waves.iter().zip(waves) {
            npu.write(&table.narrow(0, work.new.clone())?, &wave)?;
        }
        (self.phase, self.places) = (work.phase(), work.upload(npu, &*self.pool()?)?);
        let ids = bytemuck::cast_slice::<_, i32>(work.ids).repeat(self.phase.sequences);
        self.x = Some(npu.upload(&ids, [ids.len()])?);
        Ok(())
    }

    pub fn enqueue(&mut self, npu: &mut Device, stage: Stage, settings: Settings) -> Result<Run> {
        let kind = self.network.first_like(stage);
        let is_current = |ready: &Ready| {
            ready.phase == self.phase
                && self.descs(stage, &ready.inputs).is_ok_and(|descs| descs == ready.descs)
        };
        if !self.runners.get(&kind).is_some_and(is_current) {
            // Free the old runner's buffers before allocating new ones.
            self.runners.remove(&kind);
            let gated = if settings.fuses() { self.gated(npu, stage) } else { Vec::new() };
            let ready =
                self.set_up(npu, stage, self.network.part(stage, &self.phase, &gated), settings)?;
            self.runners.insert(kind, ready);
        }
        let Ready { inputs, runner, .. } = &self.runners[&kind];
        let run = runner.execute(npu, &Vec::from_iter(&self.tensors(stage, inputs)?))?;
        self.x = Some(run.outputs()[0].clone());
        Ok(run)
    }

    /// The MLPs for which a kernel fuses `swiglu` with the product of `gate` and `up`, and ranks no lower than the
    /// kernel for `gate` alone. So tuned kernels for those keep their place.
    fn gated(&self, npu: &mut Device, stage: Stage) -> Vec<Gating> {
        let mut priority = |part| {
            let ready = self.set_up(npu, stage, part, Settings::new().enable_fusion(false)).ok()?;
            let mut nodes = ready.runner.report().nodes.iter();
            let choice =
                &nodes.find(|it| it.choice.kernel().signature.name().ends_with("MatMul"))?.choice;
            choice.unfused_epilogue().is_none().then(|| choice.kernel().priority)
        };
        let mut has_kernel = |gating: &Gating| {
            let [alone, fused] = self.network.gating_choice(stage, &self.phase, *gating);
            priority(fused).is_some_and(|fused| Some(fused) >= priority(alone))
        };
        let mlps = self.network.gatings(stage, &self.phase).into_iter();
        mlps.filter_map(|ways| ways.into_iter().find(&mut has_kernel)).collect()
    }

    fn set_up(
        &self,
        npu: &mut Device,
        stage: Stage,
        Part { graph, inputs }: Part,
        settings: Settings,
    ) -> Result<Ready> {
        let descs = self.descs(stage, &inputs)?;
        let runner = graph.setup(&self.context, npu, &descs, settings)?;
        Ok(Ready { phase: self.phase.clone(), inputs, descs, runner })
    }

    fn descs(&self, stage: Stage, inputs: &[Input]) -> Result<Vec<TensorDesc>> {
        Ok(self.tensors(stage, inputs)?.iter().map(|tensor| tensor.desc().clone()).collect())
    }

    fn tensors(&self, stage: Stage, inputs: &[Input]) -> Result<Vec<Tensor>> {
        let pool = self.pool()?;
        let tensor = |input: &Input| match input {
            Input::X => self.output(),
            Input::Cache(index) => {
                &pool.layers()[stage.block().expect("only blocks have a cache")][*index]
            }
            Input::Wave(index) => &self.waves[*index],
            Input::Place(place) => &self.places[place],
            Input::Weight(weight) => &self.weights[&(stage.block(), weight.clone())],
        };
        Ok(inputs.iter().map(tensor).cloned().collect())
    }

    /// The output of the latest stage, which after a pass is the logits.
    pub fn output(&self) -> &Tensor {
        self.x.as_ref().expect("a pass has begun")
    }
}
