//! Runs one sequence of tokens through a model.

use std::collections::HashMap;
use std::fmt;

use catlass_models::Attention;
use catlass_runtime::{DType, Device, Machine, Registry, Tensor, bf16, f16, text};
use serde::Serialize;

use crate::checkpoint::Checkpoint;
use crate::network::Shard;
use crate::rank::{Rank, Share};
use crate::rotary::Rotary;
use crate::{Costs, Error, Model, Result, Setup};

/// The device memory that a model uses, in bytes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// The bytes of the weights.
    pub weights: u64,
    /// The bytes of the KV cache, in whole pages.
    pub kv_cache: u64,
    /// The peak total so far, including activations and workspaces.
    pub peak: u64,
}

/// The result of one forward pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// The logits of the next token, indexed by token id.
    pub logits: Vec<f32>,
    /// The simulated time of the pass, by node.
    pub costs: Costs,
}

impl Pass {
    /// Returns the `count` most likely tokens with their logits, best first. The lower id wins a
    /// tie.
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

/// A model loaded onto its devices, with a KV cache for one sequence.
pub struct Session {
    machine: Machine,
    /// One entry per device.
    ranks: Vec<Rank>,
    /// `None` in a timing-only session.
    rotary: Option<Rotary>,
    graphs: catlass_atb::Settings,
    memory: Memory,
    vocabulary: usize,
    positions: usize,
    fed: usize,
}

impl Session {
    /// Loads the weights and allocates a KV cache for this many [positions](Model::positions).
    pub fn load(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        positions: usize,
    ) -> Result<Self> {
        let dtype = setup.dtype.map_or_else(|| model.dtype(), Ok)?;
        if let Attention::Latent(_) = model.architecture.attention {
            let problem = format!("{} can only be estimated", model.architecture.family);
            return Err(Error::in_file(&model.config_path)(problem));
        }
        let rotary = model.rotary()?;
        let fitting = |dtype, ties_embeddings| {
            let shares = Self::shares(model, setup, dtype, positions, ties_embeddings)?;
            check_host(shares.iter().map(|share| share.memory().peak).sum()).map(|()| shares)
        };
        // Check memory before downloading anything, then again with the checkpoint's own type and
        // tying.
        fitting(dtype, model.ties_embeddings)?;
        let checkpoint = Checkpoint::open(model)?;
        let dtype = setup.dtype.map_or_else(|| model.stored_dtype(), Ok)?;
        let shares = fitting(dtype, checkpoint.ties_embeddings)?;
        shares[0].weights().try_for_each(|weight| checkpoint.check(&weight))?;
        let session = Self::new(model, registry, setup, (shares, positions), Some(&checkpoint))?;
        Ok(Self { rotary: Some(rotary), ..session })
    }

    pub(crate) fn without_values(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        positions: usize,
    ) -> Result<Self> {
        let dtype = setup.dtype.map_or_else(|| model.dtype(), Ok)?;
        let shares = Self::shares(model, setup, dtype, positions, model.ties_embeddings)?;
        Self::new(model, registry, setup, (shares, positions), None)
    }

    /// Splits the model into one share per device, and checks that they fit. The first share is the
    /// largest.
    fn shares(
        model: &Model,
        setup: &Setup,
        dtype: DType,
        positions: usize,
        ties_embeddings: bool,
    ) -> Result<Vec<Share>> {
        if !matches!(dtype, DType::F32 | DType::F16 | DType::Bf16) {
            return Err(Error::Invalid(format!("a model runs in f32, f16 or bf16, not {dtype}")));
        }
        let (ranks, positions) = (setup.topology.devices(), model.positions(positions, 0)?);
        Shard::check(&model.architecture, ranks).map_err(Error::Invalid)?;
        let shares = Vec::from_iter((0..ranks).map(|rank| {
            Share::new(model, Shard { rank, ranks }, dtype, positions, ties_embeddings)
        }));
        let (Memory { weights, kv_cache, peak }, soc) = (shares[0].memory(), &setup.soc);
        if peak > soc.hbm_bytes() {
            let [weights, kv_cache, held] = [weights, kv_cache, soc.hbm_bytes()].map(text::size);
            let each =
                if ranks > 1 { format!(" on each of {ranks} devices") } else { String::new() };
            let form = if model.is_quantised() { "unquantised " } else { "" };
            return Err(Error::Invalid(format!(
                "the {form}model is too large for the chip: in {dtype} it needs {weights} for weights and {kv_cache} for the KV cache{each}, but {} has {held}; split it across more devices",
                soc.name()
            )));
        }
        Ok(shares)
    }

    fn new(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        (shares, positions): (Vec<Share>, usize),
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Self> {
        let machine = if checkpoint.is_some() { Machine::new } else { Machine::timing_only };
        let (mut machine, memory) = (machine(&setup.soc, &setup.topology), shares[0].memory());
        let mut alike: Vec<(_, Vec<usize>)> = Vec::new();
        for (rank, share) in shares.iter().enumerate() {
            let weights = Vec::from_iter(share.weights().map(|weight| weight.desc(DType::F32)));
            match alike.iter_mut().find(|(known, _)| *known == weights) {
                Some((_, ranks)) => ranks.push(rank),
                None => alike.push((weights, vec![rank])),
            }
        }
        alike.iter().for_each(|(_, ranks)| machine.make_twins(ranks));
        let places = shares.into_iter().zip(machine.devices_mut());
        let ranks = places
            .map(|(share, npu)| share.place(npu, registry, checkpoint))
            .collect::<Result<_>>()?;
        let vocabulary = model.architecture.vocabulary;
        Ok(Self {
            machine,
            ranks,
            rotary: None,
            graphs: setup.graphs,
            memory,
            vocabulary,
            positions,
            fed: 0,
        })
    }

    /// Returns the memory use of the fullest device.
    pub fn memory(&self) -> Memory {
        let peaks = self.machine.devices().iter().map(|npu| npu.memory().peak);
        Memory { peak: peaks.max().unwrap_or(0), ..self.memory }
    }

    /// Appends tokens to the sequence and runs one forward pass. Feed the prompt first, then each
    /// generated token.
    pub fn feed(&mut self, ids: &[u32]) -> Result<Pass> {
        let (vocabulary, room) = (self.vocabulary, self.positions - self.fed);
        if let Some(id) = ids.iter().find(|&&id| id as usize >= vocabulary) {
            return Err(Error::Invalid(format!(
                "token id {id} is outside the model's vocabulary of {vocabulary} tokens"
            )));
        } else if !(1..=room).contains(&ids.len()) {
            let given = text::count(ids.len(), "token");
            return Err(Error::Invalid(format!("the session has room for {room}, not {given}")));
        }
        self.fed += ids.len();
        for (rank, npu) in self.ranks.iter_mut().zip(self.machine.devices_mut()) {
            rank.begin_pass(npu, bytemuck::cast_slice(ids), self.rotary.as_ref())?;
        }
        Ok(Pass { costs: self.run_stages()?, logits: self.logits()? })
    }

    /// Skips ahead as if the tokens before `position` had been fed. Timing stays valid; values do
    /// not.
    pub(crate) fn skip_to(&mut self, position: usize) -> Result<()> {
        let skipped = position - std::mem::replace(&mut self.fed, position);
        self.ranks.iter().try_for_each(|rank| rank.extend(skipped).map(drop))
    }

    fn run_stages(&mut self) -> Result<Costs> {
        let (mut costs, mut from_hbm) = (Costs::default(), 0);
        // The cost of each part once L2 holds no useful data from the previous pass.
        let mut settled = HashMap::new();
        for stage in 0..self.ranks[0].network.stages.len() {
            let part = self.ranks[0].network.stages[stage].part;
            if let Some(known) = settled.get(&part) {
                costs.add(known, 1.0);
                continue;
            }
            let ranks = self.ranks.iter_mut().zip(self.machine.devices_mut());
            let runs = ranks
                .map(|(rank, npu)| rank.enqueue(npu, stage, self.graphs))
                .collect::<Result<Vec<_>>>()?;
            let (reports, npu) = (self.machine.synchronize()?, &self.machine.devices()[0]);
            let own = Costs::of(&runs[0].report().nodes);
            costs.add(&own, 1.0);
            if from_hbm > npu.soc().l2_bytes() && !npu.has_values() {
                settled.insert(part, own);
            }
            from_hbm += reports[0].iter().map(|report| report.traffic.from_hbm).sum::<u64>();
        }
        Ok(costs)
    }

    /// Downloads the logits, which are empty in a timing-only session.
    fn logits(&mut self) -> Result<Vec<f32>> {
        let (npu, ranks) = (&mut self.machine.devices_mut()[0], self.ranks.len());
        if !npu.has_values() {
            return Ok(Vec::new());
        }
        let (rows, mut logits) =
            (download(npu, self.ranks[0].logits())?, vec![0.0; self.vocabulary]);
        for (rank, row) in rows.chunks(rows.len() / ranks).enumerate() {
            logits[Shard { rank, ranks }.of_vocabulary(self.vocabulary)].copy_from_slice(row);
        }
        Ok(logits)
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

fn check_host(needed: u64) -> Result<()> {
    if let Some(free) = catlass_models::host_memory::free().filter(|&free| needed > free) {
        let [needed, free] = [needed, free].map(text::size);
        return Err(Error::Invalid(format!(
            "a run with values needs {needed} of the host's memory, but only {free} is free; an estimate needs none"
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
