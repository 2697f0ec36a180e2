//! Runs sequences of tokens through a model.

use std::collections::HashMap;
use std::fmt;

use catlass_models::{Architecture, Mlp};
use catlass_runtime::{DType, Device, Machine, Registry, Tensor, bf16, f16, text};

use crate::checkpoint::Checkpoint;
use crate::network::Network;
use crate::places::Work;
use crate::rank::{Rank, Share};
use crate::rotary::Rotary;
use crate::{Costs, Error, Memory, Model, Result, Setup};

/// Prompts share a pass up to this many tokens, as a server's scheduler has them do. It is also the largest batch.
const PASS_TOKENS: usize = 4096;

/// The result of one forward pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// The logits of the next token, indexed by token id. In a batch, they are those of the last sequence.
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

/// A model loaded onto its devices, with a KV cache for a batch of sequences.
pub struct Session {
    machine: Machine,
    /// One entry per device.
    ranks: Vec<Rank>,
    /// `None` in a timing-only session.
    rotary: Option<Rotary>,
    setup: Setup,
    /// Those of the weights and of the KV cache, on the fullest device.
    bytes: [u64; 2],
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
        model.check_runs(setup)?;
        let ((mut architecture, dtype), rotary) = (model.deployed(setup)?, model.rotary()?);
        let fitting = |architecture: &Architecture, dtype| {
            let shares = Self::shares(model, setup, (architecture, dtype), positions)?;
            Memory::check_host(shares.iter().flat_map(Share::bytes).sum()).map(|()| shares)
        };
        // Check memory before downloading anything, then again with the checkpoint's own type and
        // tying.
        fitting(&architecture, dtype)?;
        let checkpoint = Checkpoint::open(model)?;
        architecture.ties_embeddings = checkpoint.ties_embeddings;
        let shares = fitting(&architecture, setup.dtype.map_or_else(|| model.stored_dtype(), Ok)?)?;
        shares[0].weights().try_for_each(|weight| checkpoint.check(&weight))?;
        let session = Self::new(registry, setup, (shares, positions), Some(&checkpoint))?;
        Ok(Self { rotary: Some(rotary), ..session })
    }

    pub(crate) fn without_values(
        model: &Model,
        registry: &Registry,
        setup: &Setup,
        positions: usize,
    ) -> Result<Self> {
        let (architecture, dtype) = model.deployed(setup)?;
        let shares = Self::shares(model, setup, (&architecture, dtype), positions)?;
        Self::new(registry, setup, (shares, positions), None)
    }

    /// Splits the model into one share per device, and checks that they fit. The first share is the
    /// largest.
    fn shares(
        model: &Model,
        setup: &Setup,
        (architecture, dtype): (&Architecture, DType),
        positions: usize,
    ) -> Result<Vec<Share>> {
        let (ranks, positions) = (setup.topology.devices(), model.positions(positions, 0)?);
        if !(1..=PASS_TOKENS).contains(&setup.batch) {
            return Err(Error::Invalid(format!(
                "a batch has from 1 to {PASS_TOKENS} sequences, not {}",
                setup.batch
            )));
        }
        let share = |rank| {
            let network = Network {
                model: architecture.clone(),
                epsilon: model.epsilon,
                dtype,
                shard: setup.shard(rank),
            };
            Share::new(network, setup.batch, positions)
        };
        let words = match model.quantisation() {
            Some(scheme) if setup.dtype.is_none() => ["the model", &format!("with {scheme}")],
            Some(_) => ["the unquantised model", &format!("in {dtype}")],
            None => ["the model", &format!("in {dtype}")],
        };
        Memory::new(&setup.soc, setup.batch, share(0).bytes(), 0)
            .check_fits(&setup.soc, ranks, words)?;
        Ok((0..ranks).map(share).collect())
    }

    fn new(
        registry: &Registry,
        setup: &Setup,
        (shares, positions): (Vec<Share>, usize),
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Self> {
        let machine = if checkpoint.is_some() { Machine::new } else { Machine::timing_only };
        let (mut machine, bytes) = (machine(&setup.soc, &setup.topology), shares[0].bytes());
        let mut alike: Vec<(_, Vec<usize>)> = Vec::new();
        for (rank, weights) in shares.iter().map(Share::descs).enumerate() {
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
        Ok(Self { machine, ranks, rotary: None, setup: setup.clone(), bytes, positions, fed: 0 })
    }

    pub(crate) fn network(&self) -> &Network {
        &self.ranks[0].network
    }

    /// Returns the memory use of the fullest device.
    pub fn memory(&self) -> Memory {
        let peaks = self.machine.devices().iter().map(|npu| npu.memory().peak);
        Memory::new(&self.setup.soc, self.setup.batch, self.bytes, peaks.max().unwrap_or(0))
    }

    /// Appends tokens to every sequence and runs them through the model. Feed the prompt first, then each
    /// generated token.
    pub fn feed(&mut self, ids: &[u32]) -> Result<Pass> {
        let (vocabulary, room) = (self.network().model.vocabulary, self.positions - self.fed);
        if let Some(id) = ids.iter().find(|&&id| id as usize >= vocabulary) {
            return Err(Error::Invalid(format!(
                "token id {id} is outside the model's vocabulary of {vocabulary} tokens"
            )));
        } else if !(1..=room).contains(&ids.len()) {
            let given = text::count(ids.len(), "token");
            return Err(Error::Invalid(format!("the session has room for {room}, not {given}")));
        }
        self.skip_to(self.fed + ids.len())?;
        let (batch, together) = (self.setup.batch, (PASS_TOKENS / ids.len()).max(1));
        let (mut costs, mut latest) = (Costs::default(), (0, Costs::default()));
        for first in (0..batch).step_by(together) {
            let count = together.min(batch - first);
            if latest.0 != count || self.rotary.is_some() {
                latest = (count, self.pass(ids, first as u64..(first + count) as u64)?);
            }
            costs.add(&latest.1, 1.0);
        }
        Ok(Pass { costs, logits: self.logits()? })
    }

    /// Skips ahead as if the tokens before `position` had been fed. Timing stays valid; values do
    /// not.
    pub(crate) fn skip_to(&mut self, position: usize) -> Result<()> {
        let skipped = position - std::mem::replace(&mut self.fed, position);
        self.ranks.iter().try_for_each(|rank| rank.extend(self.setup.batch, skipped))
    }

    fn pass(&mut self, ids: &[u32], sequences: std::ops::Range<u64>) -> Result<Costs> {
        let (network, rows) = (self.network(), sequences.clone().count() * ids.len());
        // Without values no router chooses. The others wait for the busiest device, so each takes its share.
        let routing = network.model.blocks.iter().find_map(|block| match block.mlp {
            Mlp::Sparse(experts) if self.rotary.is_none() => {
                Some(experts.route(rows, network.shard, self.fed as u64))
            }
            Mlp::Sparse(_) | Mlp::Dense { .. } => None,
        });
        let work = Work {
            ids,
            sequences,
            new: self.fed - ids.len()..self.fed,
            window: network.window(self.fed),
            routing,
        };
        for (rank, npu) in self.ranks.iter_mut().zip(self.machine.devices_mut()) {
            rank.begin_pass(npu, &work, self.rotary.as_ref())?;
        }
        self.run_stages()
    }

    fn run_stages(&mut self) -> Result<Costs> {
        let (mut costs, mut from_hbm) = (Costs::default(), 0);
        // The cost of each kind of stage once L2 holds no useful data from the previous pass.
        let mut settled = HashMap::new();
        for stage in self.network().stages() {
            let kind = self.network().first_like(stage);
            if let Some(known) = settled.get(&kind) {
                costs.add(known, 1.0);
                continue;
            }
            let ranks = self.ranks.iter_mut().zip(self.machine.devices_mut());
            let runs = ranks
                .map(|(rank, npu)| rank.enqueue(npu, stage, self.setup.graphs))
                .collect::<Result<Vec<_>>>()?;
            let (reports, npu) = (self.machine.synchronize()?, &self.machine.devices()[0]);
            let own = Costs::of(&runs[0].report().nodes);
            costs.add(&own, 1.0);
            if from_hbm > npu.soc().l2_bytes() && !npu.has_values() {
                settled.insert(kind, own);
            }
            from_hbm += reports[0].iter().map(|report| report.traffic.from_hbm).sum::<u64>();
        }
        Ok(costs)
    }

    /// Downloads the logits, which are empty in a timing-only session.
    fn logits(&mut self) -> Result<Vec<f32>> {
        let vocabulary = self.network().model.vocabulary;
        let npu = &mut self.machine.devices_mut()[0];
        if !npu.has_values() {
            return Ok(Vec::new());
        }
        let (rows, mut logits) = (download(npu, self.ranks[0].output())?, vec![0.0; vocabulary]);
        for (rank, rows) in rows.chunks(rows.len() / self.ranks.len()).enumerate() {
            let own = &mut logits[self.setup.shard(rank).of_vocabulary(vocabulary)];
            own.copy_from_slice(&rows[rows.len() - own.len()..]);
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

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { fed, positions, .. } = self;
        f.debug_struct("Session")
            .field("fed", fed)
            .field("positions", positions)
            .finish_non_exhaustive()
    }
}
