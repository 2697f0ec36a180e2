//! The pages of a KV cache, and which sequence has which.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use catlass_base::{DType, Error, Result, TensorDesc, text};

use crate::sim::{Device, Tensor};

/// Keys and values in blocks of a few tokens, which sequences take as they grow. A block has the same
/// number in every layer. It is shared as [`KV_CACHE_BLOCK_POOL`](super::KV_CACHE_BLOCK_POOL).
#[derive(Debug)]
pub struct BlockPool {
    layers: Vec<[Tensor; 2]>,
    block_tokens: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Debug)]
struct Ledger {
    free: Vec<i32>,
    sequences: BTreeMap<u64, Sequence>,
}

#[derive(Debug, Default)]
struct Sequence {
    blocks: Vec<i32>,
    tokens: usize,
}

impl BlockPool {
    /// Allocates two tensors for each layer, of [blocks, heads, tokens in a block, a head's width].
    pub fn new(npu: &mut Device, dtype: DType, layers: usize, shape: [usize; 4]) -> Result<Self> {
        let [blocks, heads, block_tokens, width] = shape;
        if width == 0 {
            return Err(Error::Invalid(format!("a pool of {shape:?} is empty")));
        }
        Self::with_widths(npu, dtype, [blocks, heads, block_tokens], &vec![[width; 2]; layers])
    }

    /// The same, where each layer's two tensors have their own widths, as in latent attention. A width may be 0.
    pub fn with_widths(
        npu: &mut Device,
        dtype: DType,
        shape: [usize; 3],
        widths: &[[usize; 2]],
    ) -> Result<Self> {
        let [blocks, heads, block_tokens] = shape;
        if shape.contains(&0) || i32::try_from(blocks.saturating_mul(block_tokens)).is_err() {
            return Err(Error::Invalid(format!("a pool of {shape:?} is empty, or has 2³¹ tokens")));
        }
        let mut empty =
            |width| npu.empty(TensorDesc::new(dtype, [blocks, heads, block_tokens, width]));
        let layers =
            widths.iter().map(|&[k, v]| Ok([empty(k)?, empty(v)?])).collect::<Result<_>>()?;
        let ledger =
            Ledger { free: (0..blocks as i32).rev().collect(), sequences: BTreeMap::new() };
        Ok(Self { layers, block_tokens, ledger: Mutex::new(ledger) })
    }

    /// The keys and the values of each layer.
    pub fn layers(&self) -> &[[Tensor; 2]] {
        &self.layers
    }

    /// The blocks that no sequence has.
    pub fn free_blocks(&self) -> usize {
        self.ledger().free.len()
    }

    /// Makes room for more tokens in a sequence, which may be new, and gives its length with them.
    /// If the blocks run out, nothing changes.
    pub fn extend(&self, sequence: u64, tokens: usize) -> Result<usize> {
        let Ledger { free, sequences } = &mut *self.ledger();
        let (held, before) =
            sequences.get(&sequence).map_or((0, 0), |it| (it.blocks.len(), it.tokens));
        let tokens = before.saturating_add(tokens);
        let needed = tokens.div_ceil(self.block_tokens) - held;
        let Some(kept) = free.len().checked_sub(needed) else {
            let (needed, free) = (text::count(needed, "more block"), free.len());
            return Err(Error::Invalid(format!(
                "the KV cache is full: {tokens} tokens need {needed}, and it has {free}"
            )));
        };
        let sequence = sequences.entry(sequence).or_default();
        sequence.blocks.extend(free.drain(kept..).rev());
        sequence.tokens = tokens;
        Ok(tokens)
    }

    /// Gives a sequence's blocks back.
    pub fn release(&self, sequence: u64) {
        let Ledger { free, sequences } = &mut *self.ledger();
        free.extend(sequences.remove(&sequence).iter().flat_map(|it| it.blocks.iter().rev()));
    }

    /// Uploads a table with a row of blocks for each of these sequences, and their lengths.
    pub fn tables(&self, npu: &mut Device, sequences: &[u64]) -> Result<[Tensor; 2]> {
        let ledger = self.ledger();
        let find = |id: &u64| {
            let known = || Error::unknown("sequence", &id.to_string(), ledger.sequences.keys());
            ledger.sequences.get(id).ok_or_else(known)
        };
        let found = sequences.iter().map(find).collect::<Result<Vec<_>>>()?;
        let width = found.iter().map(|it| it.blocks.len()).max().unwrap_or(0);
        let rows =
            found.iter().flat_map(|it| (0..width).map(|at| *it.blocks.get(at).unwrap_or(&0)));
        let lengths = Vec::from_iter(found.iter().map(|it| it.tokens as i32));
        let table = npu.upload(&Vec::from_iter(rows), [found.len(), width])?;
        Ok([table, npu.upload(&lengths, [found.len()])?])
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
