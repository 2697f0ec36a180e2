//! Tensor parallelism: each device gets some of the heads and a slice of each MLP's width.

use std::ops::Range;

use catlass_models::{Architecture, Attention};

/// One of the devices that share a model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    pub rank: usize,
    pub ranks: usize,
}

impl Shard {
    /// Checks that the model's heads can be split across `ranks` devices.
    pub fn check(model: &Architecture, ranks: usize) -> Result<(), String> {
        let kv_heads = match model.attention {
            Attention::Grouped { kv_heads, .. } => kv_heads,
            Attention::Latent(_) => model.heads,
        };
        let suits = |ranks: usize| {
            model.heads.is_multiple_of(ranks)
                && (kv_heads.is_multiple_of(ranks) || ranks.is_multiple_of(kv_heads))
        };
        suits(ranks).then_some(()).ok_or_else(|| {
            let fitting = catlass_runtime::text::list((1..=model.heads.min(128)).filter(|&ranks| suits(ranks)));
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
