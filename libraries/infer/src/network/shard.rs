//! Tensor parallelism: each device has some heads, and a slice of each perceptron's width.

use std::ops::Range;

use catlass_models::{Architecture, Attention};

/// One of the devices that share a model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    pub rank: usize,
    pub ranks: usize,
}

impl Shard {
    /// Whether a model's heads can be shared out.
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
                "the model's {} heads, with {kv_heads} of keys, do not divide among {ranks} devices; these numbers do: {fitting}",
                model.heads
            )
        })
    }

    /// Its share of a width. Shares differ by at most one.
    pub fn of(self, width: usize) -> Range<usize> {
        (self.rank * width).div_ceil(self.ranks)..((self.rank + 1) * width).div_ceil(self.ranks)
    }

    /// The elements of its heads. Of fewer heads than devices, several devices have each.
    pub fn of_heads(self, [heads, width]: [usize; 2]) -> Range<usize> {
        let first = self.rank * heads / self.ranks;
        first * width..(first + heads.div_ceil(self.ranks)) * width
    }

    /// Its rows of the vocabulary. All have as many, to be gathered, so the last ones may overlap.
    pub fn of_vocabulary(self, vocabulary: usize) -> Range<usize> {
        let share = vocabulary.div_ceil(self.ranks);
        let first = (self.rank * share).min(vocabulary - share);
        first..first + share
    }
}
