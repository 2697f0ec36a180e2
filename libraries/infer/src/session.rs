//! One sequence of tokens, on its way through a model.

use std::collections::HashMap;
use std::fmt;

use catlass_gen::model::Attention;
use catlass_runtime::{DType, Device, Registry, Tensor, bf16, f16, text};
use serde::Serialize;

use crate::checkpoint::Checkpoint;
use crate::network::rotary_width;
use crate::rank::{Constants, Rank, Share};
use crate::rotary::Rotary;
use crate::{Costs, Error, Model, Result, Setup};

/// The bytes of a device's memory that a model takes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its weights.
    pub weights: u64,
    /// Its keys and values, in whole pages.
    pub kv_cache: u64,
    /// The most in all so far, with activations and workspaces.
    pub peak: u64,
}

/// What one pass through the network gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// For each token that might come next.
    pub logits: Vec<f32>,
    /// Its simulated time.
    pub costs: Costs,
}

impl Pass {
    /// The likeliest tokens and their logits, best first. The lower id wins a tie.
    pub fn best(&self, count: usize) -> Vec<(u32, f32)> {
        let mut all: Vec<_> = (0..).zip(self.logits.iter().copied()).collect();
        let order = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if count < all.len() {
            all.select_nth_unstable_by(count, order);
            all.truncate(count);
        }
        all.sort_by(order);
        all
    }
}

/// A model on its device, with a cache for one sequence.
pub struct Session {
    npu: Device,
    rank: Rank,
    graphs: catlass_atb::Settings,
    memory: Memory,
    vocabulary: usize,
    positions: usize,
    fed: usize,
}

impl Session {
    /// Loads the weights, and makes room for this many [positions](Model::positions).
    pub fn load(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        positions: usize,
    ) -> Result<Self> {
        let refusal = Error::in_file(&model.config_path);
        if let Attention::Latent(_) = model.architecture.attention {
            return Err(refusal(format!("{} can only be estimated", model.architecture.family)));
        } else if model.is_quantised() {
            return Err(refusal("it has a `quantization_config`, and only floats are run".into()));
        }
        let rotary =
            Rotary::of(&model.config, rotary_width(&model.architecture)).map_err(refusal)?;
        let share = Self::share(model, setup, positions)?;
        check_host(share.memory().peak)?;
        let checkpoint = Checkpoint::open(&model.source)?;
        share.weights().try_for_each(|weight| checkpoint.check(&weight))?;
        let constants = Constants { checkpoint, rotary };
        Self::new(model, registry, setup, (share, positions), Some(&constants))
    }

    pub(crate) fn without_values(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        positions: usize,
    ) -> Result<Self> {
        Self::new(model, registry, setup, (Self::share(model, setup, positions)?, positions), None)
    }

    /// If it fits the chip.
    fn share(model: &Model, setup: &Setup, positions: usize) -> Result<Share> {
        let dtype = setup.dtype.map_or_else(|| model.dtype(), Ok)?;
        if !matches!(dtype, DType::F32 | DType::F16 | DType::Bf16) {
            return Err(Error::Invalid(format!("a model runs in f32, f16 or bf16, not {dtype}")));
        }
        let share = Share::new(model, dtype, model.positions(positions, 0)?);
        let (Memory { weights, kv_cache, peak }, soc) = (share.memory(), &setup.soc);
        if peak > soc.hbm_bytes() {
            let [weights, kv_cache, held] = [weights, kv_cache, soc.hbm_bytes()].map(text::size);
            return Err(Error::Invalid(format!(
                "the model is too large for the chip: in {dtype} it needs {weights} for weights and {kv_cache} for the KV cache, and {} has {held}",
                soc.name()
            )));
        }
        Ok(share)
    }

    fn new(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        (share, positions): (Share, usize),
        constants: Option<&Constants>,
    ) -> Result<Self> {
        let device = if constants.is_some() { Device::with_soc } else { Device::timing_only };
        let (mut npu, memory) = (device(setup.soc.clone()), share.memory());
        let rank = share.place(&mut npu, registry, constants)?;
        let vocabulary = model.architecture.vocabulary;
        Ok(Self { npu, rank, graphs: setup.graphs, memory, vocabulary, positions, fed: 0 })
    }

    /// What the model takes of its device.
    pub fn memory(&self) -> Memory {
        Memory { peak: self.npu.memory().peak, ..self.memory }
    }

    /// Appends tokens to the sequence in one pass: a prompt, or the token that the last pass has led to.
    pub fn feed(&mut self, ids: &[u32]) -> Result<Pass> {
        let (vocabulary, room) = (self.vocabulary, self.positions - self.fed);
        if let Some(id) = ids.iter().find(|&&id| id as usize >= vocabulary) {
            return Err(Error::Invalid(format!("the model has {vocabulary} tokens, and no {id}")));
        } else if !(1..=room).contains(&ids.len()) {
            let given = text::count(ids.len(), "token");
            return Err(Error::Invalid(format!("the session has room for {room}, not {given}")));
        }
        self.fed += ids.len();
        self.rank.begin_pass(&mut self.npu, bytemuck::cast_slice(ids))?;
        let costs = self.run_stages()?;
        let has_values = self.npu.has_values();
        let logits = has_values.then(|| download(&mut self.npu, self.rank.logits())).transpose()?;
        Ok(Pass { logits: logits.unwrap_or_default(), costs })
    }

    /// As if the tokens before this position had been fed. Only time stays right.
    pub(crate) fn skip_to(&mut self, position: usize) -> Result<()> {
        self.fed = self.rank.extend(position - self.fed)?;
        Ok(())
    }

    fn run_stages(&mut self) -> Result<Costs> {
        let (mut costs, mut from_hbm) = (Costs::default(), 0);
        // What each part costs once L2 holds nothing of use from the pass before.
        let mut settled = HashMap::new();
        for stage in 0..self.rank.network.stages.len() {
            let part = self.rank.network.stages[stage].part;
            if let Some(known) = settled.get(&part) {
                costs.add(known, 1.0);
                continue;
            }
            let run = self.rank.enqueue(&mut self.npu, stage, self.graphs)?;
            let reports = self.npu.synchronize()?;
            let own = Costs::of(&run.report().nodes);
            costs.add(&own, 1.0);
            if from_hbm > self.npu.soc().l2_bytes() && !self.npu.has_values() {
                settled.insert(part, own);
            }
            from_hbm += reports.iter().map(|report| report.traffic.from_hbm).sum::<u64>();
        }
        Ok(costs)
    }
}

fn download(npu: &mut Device, logits: &Tensor) -> Result<Vec<f32>> {
    let dtype = logits.dtype();
    let values: Vec<f32> = match dtype {
        DType::F16 => npu.download::<f16>(logits)?.into_iter().map(f32::from).collect(),
        DType::Bf16 => npu.download::<bf16>(logits)?.into_iter().map(f32::from).collect(),
        _ => npu.download(logits)?,
    };
    let advice = if dtype == DType::F16 { "; bf16 and f32 have a wider range" } else { "" };
    let overflow = || Error::Invalid(format!("the logits are not finite in {dtype}{advice}"));
    values.iter().all(|logit| logit.is_finite()).then_some(values).ok_or_else(overflow)
}

/// The host would promise the memory, and kill the process when it is used.
fn check_host(needed: u64) -> Result<()> {
    let Ok(mut host) = sysinfo::System::new() else { return Ok(()) };
    host.refresh_memory();
    let limit = host.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    let free = (host.available_memory() + host.free_swap()).min(limit);
    if needed > free {
        let [needed, free] = [needed, free].map(text::size);
        return Err(Error::Invalid(format!(
            "a run with values needs {needed} of the host's memory, and {free} is free; an estimate needs none"
        )));
    }
    Ok(())
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { fed, positions, .. } = self;
        f.debug_struct("Session")
            .field("fed", fed)
            .field("positions", positions)
            .finish_non_exhaustive()
    }
}
