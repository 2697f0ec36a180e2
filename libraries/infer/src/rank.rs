//! One device's share of a model, and its work in a forward pass.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use catlass_atb::{Run, Runner, Settings};
use catlass_runtime::boost_comm::{BlockPool, Context, KV_CACHE_BLOCK_POOL};
use catlass_runtime::{DType, Device, Registry, Tensor, TensorDesc};

use crate::checkpoint::Checkpoint;
use crate::network::{Network, Shard, Stage, Weight, cache_shape, rotary_width};
use crate::rotary::Rotary;
use crate::{Memory, Model, Result};

/// The page size of vLLM's Ascend backend.
const PAGE_TOKENS: usize = 128;
const SEQUENCE: u64 = 0;

/// Describes everything that one device will hold, before it is allocated.
pub(crate) struct Share {
    network: Network,
    dtype: DType,
    /// The shape of one block's key cache, and of its value cache.
    pages: [usize; 4],
    blocks: usize,
    /// The description of the rotary cosine table, and of the sine table.
    table: TensorDesc,
    /// The width of the sliding window, if the sequence can outgrow it.
    window: Option<usize>,
}

impl Share {
    pub fn new(
        model: &Model,
        shard: Shard,
        dtype: DType,
        positions: usize,
        ties_embeddings: bool,
    ) -> Self {
        let [heads, width] = cache_shape(&model.architecture, shard);
        let window = model.architecture.window.as_ref().filter(|it| it.width < positions);
        Self {
            network: Network::of(model, shard, window, ties_embeddings),
            window: window.map(|window| window.width),
            dtype,
            pages: [positions.div_ceil(PAGE_TOKENS), heads, PAGE_TOKENS, width],
            blocks: model.architecture.blocks.len(),
            table: TensorDesc::new(DType::F32, [positions, rotary_width(&model.architecture) / 2]),
        }
    }

    /// The distinct weights. A tied embedding is listed once.
    pub fn weights(&self) -> impl Iterator<Item = Weight> {
        let all = self.network.stages.iter().flat_map(|stage| self.network.weights(stage));
        let mut seen = HashSet::new();
        all.filter(move |weight| seen.insert(weight.clone()))
    }

    /// The memory needed before any pass: weights and KV cache.
    pub fn memory(&self) -> Memory {
        let bytes = |desc: TensorDesc| desc.bytes().unwrap_or(u64::MAX);
        let weights = self.weights().map(|weight| bytes(weight.desc(self.dtype)));
        let weights = weights.fold(0, u64::saturating_add);
        let kv_cache =
            bytes(TensorDesc::new(self.dtype, self.pages)).saturating_mul(2 * self.blocks as u64);
        Memory { weights, kv_cache, peak: weights.saturating_add(kv_cache) }
    }

    /// Allocates the share on `npu` and loads its weights. Without a checkpoint, the tensors stay
    /// uninitialised.
    pub fn place(
        self,
        npu: &mut Device,
        registry: &Registry,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Rank> {
        let mut placed = HashMap::new();
        for weight in self.weights() {
            let tensor = npu.empty(weight.desc(self.dtype))?;
            checkpoint.map_or(Ok(()), |it| it.load(&weight, npu, &tensor))?;
            placed.insert(weight, tensor);
        }
        let of_stage = |stage| self.network.weights(stage).map(|it| placed[&it].clone()).collect();
        let weights = self.network.stages.iter().map(of_stage).collect();

        let tables = [npu.empty(self.table.clone())?, npu.empty(self.table.clone())?];
        let context = Context::new(registry);
        let pool = BlockPool::new(npu, self.dtype, self.blocks, self.pages)?;
        context.state().set(KV_CACHE_BLOCK_POOL, pool)?;
        let (runners, x, places, visible) = Default::default();
        let Self { network, window, .. } = self;
        Ok(Rank { network, context, weights, tables, window, runners, x, places, visible })
    }
}

pub(crate) struct Rank {
    pub network: Network,
    context: Context,
    /// The weights of each stage.
    weights: Vec<Vec<Tensor>>,
    tables: [Tensor; 2],
    window: Option<usize>,
    /// The runner of each part, with the inputs that it was set up for.
    runners: HashMap<usize, (Vec<TensorDesc>, Runner)>,
    /// The output of the latest stage.
    x: Option<Tensor>,
    /// The pass's block table, lengths and positions.
    places: Vec<Tensor>,
    /// The current pass's block table, lengths and mask for sliding-window blocks.
    visible: Vec<Tensor>,
}

impl Rank {
    fn pool(&self) -> Result<Arc<BlockPool>> {
        Ok(self.context.state().get(KV_CACHE_BLOCK_POOL)?)
    }

    /// Allocates cache pages for more tokens, and returns the new sequence length.
    pub fn extend(&self, tokens: usize) -> Result<usize> {
        Ok(self.pool()?.extend(SEQUENCE, tokens)?)
    }

    pub fn begin_pass(
        &mut self,
        npu: &mut Device,
        ids: &[i32],
        rotary: Option<&Rotary>,
    ) -> Result<()> {
        let end = self.extend(ids.len())?;
        let new = end - ids.len()..end;
        // Each pass fills its own rows, since dynamic scaling depends on the length so far.
        let waves = rotary.into_iter().flat_map(|rotary| rotary.tables(new.clone()));
        for (table, wave) in self.tables.iter().zip(waves) {
            npu.write(&table.narrow(0, new.clone())?, &wave)?;
        }
        let positions = Vec::from_iter(new.clone().map(|position| position as i32));
        self.places = self.pool()?.tables(npu, &[SEQUENCE])?.into();
        self.places.push(npu.upload(&positions, [1, ids.len()])?);
        if let Some(width) = self.window {
            self.visible = visible(npu, &self.places[0], new, width)?.into();
        }
        self.x = Some(npu.upload(ids, [ids.len()])?);
        Ok(())
    }

    pub fn enqueue(&mut self, npu: &mut Device, stage: usize, settings: Settings) -> Result<Run> {
        let (pool, &Stage { part, block, slides }) = (self.pool()?, &self.network.stages[stage]);
        let mut inputs = Vec::from_iter(&self.x);
        if let Some(block) = block {
            inputs.extend(pool.layers()[block].iter().chain(&self.places).chain(&self.tables));
            inputs.extend(self.visible.iter().filter(|_| slides));
        }
        inputs.extend(&self.weights[stage]);

        let descs = inputs.iter().map(|input| input.desc());
        if self.runners.get(&part).is_none_or(|(known, _)| known.iter().ne(descs.clone())) {
            // Free the old runner's buffers before allocating new ones.
            self.runners.remove(&part);
            let descs: Vec<_> = descs.cloned().collect();
            let (of_part, registry) = (&self.network.parts[part], self.context.registry());
            let graph = if settings.fuses() {
                of_part.graph_for(&descs[0], npu, registry)
            } else {
                &of_part.graph
            };
            let runner = graph.setup(&self.context, npu, &descs, settings)?;
            self.runners.insert(part, (descs, runner));
        }
        let run = self.runners[&part].1.execute(npu, &inputs)?;
        self.x = Some(run.outputs()[0].clone());
        Ok(run)
    }

    /// The logits of the pass that has just finished.
    pub fn logits(&self) -> &Tensor {
        self.x.as_ref().expect("a pass has begun")
    }
}

/// Builds the inputs of sliding-window attention: the block table of the pages that any `new` token
/// can see, the number of keys in them, and the mask.
fn visible(
    npu: &mut Device,
    table: &Tensor,
    new: Range<usize>,
    width: usize,
) -> Result<[Tensor; 3]> {
    let pages = (new.start + 1).saturating_sub(width) / PAGE_TOKENS..new.end.div_ceil(PAGE_TOKENS);
    let keys = pages.start * PAGE_TOKENS..pages.end * PAGE_TOKENS;
    let lengths = npu.upload(&[(new.end - keys.start) as i32], [1])?;
    let mask = npu.empty(TensorDesc::new(DType::I8, [new.len(), keys.len()]))?;
    if npu.has_values() {
        let row = |query| keys.clone().map(move |key| i8::from(key + width > query));
        npu.write(&mask, &Vec::from_iter(new.flat_map(row)))?;
    }
    Ok([table.narrow(1, pages)?, lengths, mask])
}
