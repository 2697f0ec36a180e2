//! Mixtures of experts: their sizes, and the share of the tokens that each expert gets.

use serde_json::Value;

use super::family::{Mixture, Placement, Shared};
use super::{Config, Shard};

/// The most experts, which is the most groups of a product, and the most for one token.
const MOST: [usize; 2] = [4096, 64];

/// The deviation of the logarithm of an expert's popularity. The busiest of 256 experts then gets three to
/// four times the mean.
const UNEVENNESS: f64 = 0.5;

/// With more tokens than this, the experts' shares have settled.
const SAMPLED_TOKENS: usize = 1 << 16;

/// The sizes of a mixture-of-experts layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Experts {
    /// The number of routed experts.
    pub count: usize,
    /// The number of experts that each token is routed to.
    pub per_token: usize,
    /// The intermediate width of one routed expert.
    pub width: usize,
    /// The combined intermediate width of the shared experts, which process every token; 0 if there
    /// are none.
    pub shared_width: usize,
    /// Whether a token's routing weights are normalised to sum to 1.
    pub normalises: bool,
}

/// Where a router sends some tokens. The experts are numbered so that the busiest device has the first of them.
#[derive(Clone, Debug)]
pub struct Routing {
    /// The experts of each token in turn.
    pub chosen: Vec<usize>,
    /// The rows of each expert on that device.
    pub sizes: Vec<usize>,
}

impl Experts {
    /// Returns the experts of one of `blocks` blocks, or `None` if the block is dense.
    pub(crate) fn of(
        config: &Config,
        mixture: Mixture,
        block: usize,
        blocks: usize,
    ) -> Result<Option<Self>, String> {
        let Mixture { count_keys, count, per_token, width, shared, normalises, placement } =
            mixture;
        let key = count_keys.iter().find(|key| config.get(key).is_some()).or(count_keys.last());
        let count = config.optional_or(key.expect("a mixture has a key"), count)?.unwrap_or(0);
        if count == 0 || !has_experts(config, placement, block, blocks)? {
            return Ok(None);
        }
        let (per_token, [most, most_per_token]) =
            (config.size_or("num_experts_per_tok", per_token)?, MOST);
        if per_token > count {
            return Err(format!(
                "`num_experts_per_tok` is {per_token}, but there are only {count} experts"
            ));
        } else if count > most || per_token > most_per_token {
            return Err(format!(
                "a token goes to {per_token} of {count} experts, but the limit is {most_per_token} of {most}"
            ));
        }
        let width = match width {
            Some(width) => config.size_or("moe_intermediate_size", width)?,
            None => config.size("intermediate_size")?,
        };
        let shared_width = match shared {
            Shared::None => None,
            Shared::One => Some(width),
            Shared::Width(default) => {
                config.optional_or("shared_expert_intermediate_size", default)?
            }
            Shared::Count(default) => {
                config.optional_or("n_shared_experts", default)?.map(|count| count * width)
            }
        };
        let (shared_width, normalises) = (shared_width.unwrap_or(0), normalises.is_on(config)?);
        Ok(Some(Self { count, per_token, width, shared_width, normalises }))
    }

    /// Draws different experts for each token. Their popularities are log-normal, and the same for every seed.
    pub fn route(self, tokens: usize, shard: Shard, seed: u64) -> Routing {
        let (mut random, mut total) = (fastrand::Rng::with_seed(0), 0.0);
        let bounds = Vec::from_iter((0..self.count).map(|_| {
            let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
            total += (UNEVENNESS * radius * (std::f64::consts::TAU * random.f64()).cos()).exp();
            total
        }));
        let (mut random, mut sizes) = (fastrand::Rng::with_seed(seed + 1), vec![0; self.count]);
        let mut chosen = Vec::new();
        while chosen.len() < tokens * self.per_token {
            let point = random.f64() * total;
            let expert = bounds.partition_point(|&bound| bound < point);
            if !chosen[chosen.len() / self.per_token * self.per_token..].contains(&expert) {
                chosen.push(expert);
                sizes[expert] += 1;
            }
        }

        let own = shard.of_experts(self.count);
        let load = |first: &usize| sizes[*first..][..own].iter().sum::<usize>();
        let first = (0..self.count).step_by(own).max_by_key(load).unwrap_or(0);
        chosen.iter_mut().for_each(|expert| *expert = (*expert + self.count - first) % self.count);
        Routing { chosen, sizes: sizes[first..][..own].to_vec() }
    }

    /// The rows of each expert on the busiest device, in a time that does not grow with the tokens.
    pub fn sizes(self, tokens: usize, shard: Shard) -> Vec<usize> {
        let sample = tokens.min(SAMPLED_TOKENS);
        let mut end = 0;
        let scaled = |size: usize| {
            end += size;
            end * tokens / sample - (end - size) * tokens / sample
        };
        self.route(sample, shard, 0).sizes.into_iter().map(scaled).collect()
    }
}

fn has_experts(
    config: &Config,
    placement: Placement,
    block: usize,
    blocks: usize,
) -> Result<bool, String> {
    let every = |key| Ok::<_, String>(config.optional(key)?.unwrap_or(1).max(1));
    Ok(match placement {
        Placement::All => true,
        Placement::Stepped => {
            let dense = config.list("mlp_only_layers")?.unwrap_or_default();
            !dense.contains(&Value::from(block))
                && (block + 1).is_multiple_of(every("decoder_sparse_step")?)
        }
        Placement::Interleaved => match config.list("moe_layers")? {
            Some(sparse) => sparse.contains(&Value::from(block)),
            None => (block + 1).is_multiple_of(every("interleave_moe_layer_step")?),
        },
        Placement::Listed(_)
            if let Some(is_sparse) = config.choice_of_block(
                "mlp_layer_types",
                block,
                blocks,
                ["dense", "sparse"],
            )? =>
        {
            is_sparse
        }
        // Only the code that DeepSeek publishes with its models reads `moe_layer_freq`.
        Placement::From(first) | Placement::Listed(first) => {
            block >= config.optional_or("first_k_dense_replace", first)?.unwrap_or(0)
                && block.is_multiple_of(every("moe_layer_freq")?)
        }
    })
}
