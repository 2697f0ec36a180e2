//! Sliding windows: blocks whose attention sees only the latest tokens.

use super::Config;
use super::family::Sliding;

const WIDTH: usize = 4096;
const MAX_WINDOW_LAYERS: usize = 28;

/// A model's sliding attention window, and the blocks that use it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// The number of tokens that a query can see, including itself.
    pub width: usize,
    /// For each block, whether it uses the window.
    pub slides: Vec<bool>,
}

impl Window {
    /// Reads the window, or returns `None` if no block uses one.
    pub(super) fn of(
        config: &Config,
        sliding: Sliding,
        blocks: usize,
    ) -> Result<Option<Self>, String> {
        let is_used = || config.flag("use_sliding_window", false);
        let edge = || config.optional_or("max_window_layers", MAX_WINDOW_LAYERS);
        let (is_on, listed) = match sliding {
            Sliding::None => return Ok(None),
            Sliding::Mistral => (true, layer_types(config, blocks)?),
            Sliding::Mixtral => (config.get("sliding_window").is_some(), None),
            Sliding::Qwen | Sliding::Qwen2Moe => (is_used()?, layer_types(config, blocks)?),
            Sliding::Qwen3Moe => (is_used()?, None),
        };
        let width = if is_on { config.optional_or("sliding_window", WIDTH)? } else { None };
        let by_rule = |block: usize| {
            Ok::<_, String>(match sliding {
                _ if width.is_none() => false,
                Sliding::Qwen => block >= edge()?.unwrap_or(0),
                Sliding::Qwen2Moe => block.is_multiple_of(2) && block < edge()?.unwrap_or(0),
                Sliding::None | Sliding::Mistral | Sliding::Mixtral | Sliding::Qwen3Moe => true,
            })
        };
        let slides = listed.map_or_else(|| (0..blocks).map(by_rule).collect(), Ok)?;
        match width {
            _ if !slides.contains(&true) => Ok(None),
            Some(0) => Err("`sliding_window` is 0, which hides every token".into()),
            Some(width) => Ok(Some(Self { width, slides })),
            None => Err(
                "`layer_types` has \"sliding_attention\", but `sliding_window` is null or `use_sliding_window` is off".into(),
            ),
        }
    }
}

fn layer_types(config: &Config, blocks: usize) -> Result<Option<Vec<bool>>, String> {
    let Some(types) = config.list("layer_types")? else { return Ok(None) };
    if types.len() != blocks {
        return Err(format!(
            "`layer_types` has {} entries, but `num_hidden_layers` is {blocks}",
            types.len()
        ));
    }
    let slides = types.iter().map(|kind| match kind.as_str() {
        Some("full_attention" | "attention") => Ok(false),
        Some("sliding_attention") => Ok(true),
        _ => {
            Err(format!("`layer_types` has {kind}; only full and sliding attention are supported"))
        }
    });
    slides.collect::<Result<_, _>>().map(Some)
}
