//! Which keys a block's attention sees.

use super::Config;
use super::family::Spans;

const WIDTH: usize = 4096;
const MAX_WINDOW_LAYERS: usize = 28;

/// The keys that a query sees, of those up to its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// All of them.
    Full,
    /// The latest so many.
    Sliding(usize),
    /// Those in its own chunk of so many.
    Chunked(usize),
    /// So many that an indexer selects.
    Selected(usize),
}

impl Span {
    /// The span that has the same effect on a sequence of this length.
    pub fn within(self, length: usize) -> Self {
        match self {
            Self::Sliding(keys) | Self::Chunked(keys) | Self::Selected(keys) if keys < length => {
                self
            }
            Self::Full | Self::Sliding(_) | Self::Chunked(_) | Self::Selected(_) => Self::Full,
        }
    }

    /// The earliest key that the query at this position may see.
    pub fn first_key(self, query: usize) -> usize {
        match self {
            Self::Full | Self::Selected(_) => 0,
            Self::Sliding(keys) => (query + 1).saturating_sub(keys),
            Self::Chunked(keys) => query / keys * keys,
        }
    }

    /// The span of each block. `rotates` says for each whether RoPE applies.
    pub(super) fn of_blocks(
        config: &Config,
        rule: Spans,
        rotates: &[bool],
    ) -> Result<Vec<Self>, String> {
        let is_used = || config.flag("use_sliding_window", false);
        let window = |is_on: bool, default: Option<usize>| {
            let width = if is_on { config.optional_or("sliding_window", default)? } else { None };
            Ok::<_, String>(width.map(Self::Sliding))
        };
        let (span, reads_list) = match rule {
            Spans::Full => (None, false),
            Spans::Mistral | Spans::AllButEvery(..) => (window(true, Some(WIDTH))?, true),
            Spans::Mixtral => (window(true, None)?, false),
            Spans::Qwen | Spans::Qwen2Moe => (window(is_used()?, Some(WIDTH))?, true),
            Spans::Qwen3Moe => (window(is_used()?, Some(WIDTH))?, false),
            Spans::UnrotatedSlide => (window(is_used()?, None)?, true),
            Spans::RotatedChunks => {
                (config.optional_or("attention_chunk_size", 8192)?.map(Self::Chunked), true)
            }
            Spans::Selected => {
                return Ok(vec![
                    Self::Selected(config.size_or("index_topk", 2048)?);
                    rotates.len()
                ]);
            }
        };
        let (word, key) = match rule {
            Spans::RotatedChunks => ("chunked_attention", "`attention_chunk_size` is null"),
            _ => ("sliding_attention", "`sliding_window` is null or `use_sliding_window` is off"),
        };
        let listed =
            if reads_list { config.list_of_blocks("layer_types", rotates.len())? } else { None };
        let edge = || {
            Ok::<_, String>(
                config.optional_or("max_window_layers", MAX_WINDOW_LAYERS)?.unwrap_or(0),
            )
        };
        let is_limited = |block: usize| {
            Ok(match (listed.map(|kinds| &kinds[block]), rule) {
                (Some(kind), _) if kind == "full_attention" || kind == "attention" => false,
                (Some(kind), _) if kind == word => true,
                (Some(kind), _) => {
                    return Err(format!(
                        "`layer_types` has {kind}; this family has only \"full_attention\" and \"{word}\""
                    ));
                }
                _ if span.is_none() => false,
                (None, Spans::Qwen) => block >= edge()?,
                (None, Spans::Qwen2Moe) => block.is_multiple_of(2) && block < edge()?,
                (None, Spans::AllButEvery(every, key)) => !(block + 1)
                    .is_multiple_of(key.map_or(Ok(every), |key| config.size_or(key, every))?),
                (None, Spans::UnrotatedSlide) => !rotates[block],
                (None, Spans::RotatedChunks) => rotates[block],
                (
                    None,
                    Spans::Full
                    | Spans::Mistral
                    | Spans::Mixtral
                    | Spans::Qwen3Moe
                    | Spans::Selected,
                ) => true,
            })
        };
        let of_block = |block| match span {
            _ if !is_limited(block)? => Ok(Self::Full),
            Some(Self::Sliding(0)) => Err("`sliding_window` is 0, which hides every token".into()),
            Some(Self::Chunked(0)) => {
                Err("`attention_chunk_size` is 0, which hides every token".into())
            }
            span => span.ok_or_else(|| format!("`layer_types` has \"{word}\", but {key}")),
        };
        (0..rotates.len()).map(of_block).collect()
    }
}
