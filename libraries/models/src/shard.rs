//! Tensor and expert parallelism: each device gets some of the heads, a slice of each MLP's width, and either a slice
//! of every expert or some experts whole.

use std::ops::Range;

use super::{Architecture, Attention, Mlp};

/// One of the devices that share a model.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// Its number.
    pub rank: usize,
    /// How many there are.
    pub ranks: usize,
    /// Whether each has some experts whole.
    pub is_expert_parallel: bool,
}

impl Shard {
    /// Checks that any experts can be divided as asked.
    pub fn check_experts(self, model: &Architecture) -> Result<(), String> {
        let ranks = self.ranks;
        let mut counts = model.blocks.iter().filter_map(|block| match block.mlp {
            Mlp::Dense { .. } => None,
            Mlp::Sparse(experts) => Some(experts.count),
        });
        match counts.next() {
            None if self.is_expert_parallel => {
                Err("the model has no experts to divide among devices".into())
            }
            Some(count) if self.is_expert_parallel && !count.is_multiple_of(ranks) => {
                Err(format!("the model's {count} experts do not divide among {ranks} devices"))
            }
            None | Some(_) => Ok(()),
        }
    }

    /// Checks that each device can have whole query heads, and the key heads that those read.
    pub fn check_heads(self, model: &Architecture) -> Result<(), String> {
        let ranks = self.ranks;
        let kv_heads = match model.attention {
            Attention::Grouped { kv_heads, .. } => kv_heads,
            Attention::Latent(_) => model.heads,
        };
        let suits = |ranks: usize| {
            model.heads.is_multiple_of(ranks)
                && (kv_heads.is_multiple_of(ranks) || ranks.is_multiple_of(kv_heads))
        };
        suits(ranks).then_some(()).ok_or_else(|| {
            let fitting = catlass_base::text::list((1..=model.heads.min(128)).filter(|&ranks| suits(ranks)));
            format!(
                "the model's {} heads, with {kv_heads} KV heads, do not divide among {ranks} devices; these device counts work: {fitting}",
                model.heads
            )
        })
    }

    /// This device's slice of `0..width`. Slices differ in length by at most one.
    pub fn of(self, width: usize) -> Range<usize> {
        (self.rank * width).div_ceil(self.ranks)..((self.rank + 1) * width).div_ceil(self.ranks)
    }

    /// How many of `count` experts this device has, whole or in part.
    pub fn of_experts(self, count: usize) -> usize {
        if self.is_expert_parallel { count / self.ranks } else { count }
    }

    /// The elements of this device's heads. With fewer heads than devices, heads are replicated.
    pub fn of_heads(self, [heads, width]: [usize; 2]) -> Range<usize> {
        let first = self.rank * heads / self.ranks;
        first * width..(first + heads.div_ceil(self.ranks)) * width
    }

    /// This device's rows of the vocabulary. All-gather needs equal sizes, so the last devices'
    /// rows may overlap.
    pub fn of_vocabulary(self, vocabulary: usize) -> Range<usize> {
        let share = vocabulary.div_ceil(self.ranks);
        let first = (self.rank * share).min(vocabulary - share);
        first..first + share
    }
}
