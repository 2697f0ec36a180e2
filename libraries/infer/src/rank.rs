//! What one device holds of a model, and its part in a pass.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use catlass_atb::{Run, Runner, Settings};
use catlass_runtime::boost_comm::{BlockPool, Context, KV_CACHE_BLOCK_POOL};
use catlass_runtime::{DType, Device, Registry, Tensor, TensorDesc};

use crate::checkpoint::Checkpoint;
use crate::network::{Network, Shard, Stage, Weight, cache_shape, rotary_width};
use crate::rotary::Rotary;
use crate::{Memory, Model, Result};

/// As vLLM's Ascend backend has it.
const PAGE_TOKENS: usize = 128;
const SEQUENCE: u64 = 0;

/// All that a device is to hold, before any of it is allocated.
pub(crate) struct Share {
    network: Network,
    dtype: DType,
    /// Of the keys of one block, and of its values.
    pages: [usize; 4],
    blocks: usize,
    /// Of the cosines, and of the sines.
    table: TensorDesc,
}

/// The values of a model's constants.
pub(crate) struct Constants {
    pub checkpoint: Checkpoint,
    pub rotary: Rotary,
}

impl Share {
    pub fn new(model: &Model, shard: Shard, dtype: DType, positions: usize) -> Self {
        let [heads, width] = cache_shape(&model.architecture, shard);
        Self {
            network: Network::of(model, shard),
            dtype,
            pages: [positions.div_ceil(PAGE_TOKENS), heads, PAGE_TOKENS, width],
            blocks: model.architecture.blocks.len(),
            table: TensorDesc::new(DType::F32, [positions, rotary_width(&model.architecture) / 2]),
        }
    }

    /// Each once.
    pub fn weights(&self) -> impl Iterator<Item = Weight> {
        let all = self.network.stages.iter().flat_map(|stage| self.network.weights(stage));
        let mut seen = HashSet::new();
        all.filter(move |weight| seen.insert(weight.clone()))
    }

    /// Before any pass.
    pub fn memory(&self) -> Memory {
        let bytes = |desc: TensorDesc| desc.bytes().unwrap_or(u64::MAX);
        let weights = self.weights().map(|weight| bytes(weight.desc(self.dtype)));
        let weights = weights.fold(0, u64::saturating_add);
        let kv_cache =
            bytes(TensorDesc::new(self.dtype, self.pages)).saturating_mul(2 * self.blocks as u64);
        Memory { weights, kv_cache, peak: weights.saturating_add(kv_cache) }
    }

    /// Without constants, tensors stay unwritten.
    pub fn place(
        self,
        npu: &mut Device,
        registry: &Registry,
        constants: Option<&Constants>,
    ) -> Result<Rank> {
        let mut placed = HashMap::new();
        for weight in self.weights() {
            let tensor = npu.empty(weight.desc(self.dtype))?;
            constants.map_or(Ok(()), |it| it.checkpoint.load(&weight, npu, &tensor))?;
            placed.insert(weight, tensor);
        }
        let of_stage = |stage| self.network.weights(stage).map(|it| placed[&it].clone()).collect();
        let weights = self.network.stages.iter().map(of_stage).collect();

        let tables = [npu.empty(self.table.clone())?, npu.empty(self.table.clone())?];
        let waves = constants.into_iter().flat_map(|it| it.rotary.tables(self.table.shape()[0]));
        tables.iter().zip(waves).try_for_each(|(table, wave)| npu.write(table, &wave))?;

        let context = Context::new(registry);
        let pool = BlockPool::new(npu, self.dtype, self.blocks, self.pages)?;
        context.state().set(KV_CACHE_BLOCK_POOL, pool)?;
        let (runners, x, places) = Default::default();
        Ok(Rank { network: self.network, context, weights, tables, runners, x, places })
    }
}

pub(crate) struct Rank {
    pub network: Network,
    context: Context,
    /// For each stage.
    weights: Vec<Vec<Tensor>>,
    tables: [Tensor; 2],
    /// For each part, and the inputs that it is set up for.
    runners: HashMap<usize, (Vec<TensorDesc>, Runner)>,
    /// What the last stage gave.
    x: Option<Tensor>,
    /// The pass's block table, lengths and positions.
    places: Vec<Tensor>,
}

impl Rank {
    fn pool(&self) -> Result<Arc<BlockPool>> {
        Ok(self.context.state().get(KV_CACHE_BLOCK_POOL)?)
    }

    /// Takes pages for more tokens, and gives the sequence's length with them.
    pub fn extend(&self, tokens: usize) -> Result<usize> {
        Ok(self.pool()?.extend(SEQUENCE, tokens)?)
    }

    pub fn begin_pass(&mut self, npu: &mut Device, ids: &[i32]) -> Result<()> {
        let end = self.extend(ids.len())? as i32;
        let positions = Vec::from_iter(end - ids.len() as i32..end);
        self.places = self.pool()?.tables(npu, &[SEQUENCE])?.into();
        self.places.push(npu.upload(&positions, [1, ids.len()])?);
        self.x = Some(npu.upload(ids, [ids.len()])?);
        Ok(())
    }

    pub fn enqueue(&mut self, npu: &mut Device, stage: usize, settings: Settings) -> Result<Run> {
        let (pool, &Stage { part, block }) = (self.pool()?, &self.network.stages[stage]);
        let mut inputs = Vec::from_iter(&self.x);
        if let Some(block) = block {
            inputs.extend(pool.layers()[block].iter().chain(&self.places).chain(&self.tables));
        }
        inputs.extend(&self.weights[stage]);

        let descs = inputs.iter().map(|input| input.desc());
        if self.runners.get(&part).is_none_or(|(known, _)| known.iter().ne(descs.clone())) {
            // The old one's buffers go first.
            self.runners.remove(&part);
            let descs: Vec<_> = descs.cloned().collect();
            let runner =
                self.network.parts[part].graph.setup(&self.context, npu, &descs, settings)?;
            self.runners.insert(part, (descs, runner));
        }
        let run = self.runners[&part].1.execute(npu, &inputs)?;
        self.x = Some(run.outputs()[0].clone());
        Ok(run)
    }

    /// Those of the pass that has just ended.
    pub fn logits(&self) -> &Tensor {
        self.x.as_ref().expect("a pass has begun")
    }
}
