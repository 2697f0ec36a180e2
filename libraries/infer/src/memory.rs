//! What a model needs of a device's memory.

use catlass_runtime::{Soc, text};
use serde::Serialize;

use crate::{Error, Result};

/// A larger batch has larger activations, so at least this share of the memory is kept for them.
const RESERVE: u64 = 20;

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
    /// How many sequences of this length have room for their cache.
    pub max_sequences: u64,
}

impl Memory {
    pub(crate) fn new(soc: &Soc, batch: usize, [weights, kv_cache]: [u64; 2], peak: u64) -> Self {
        let (held, all) = (weights.saturating_add(kv_cache), soc.hbm_bytes());
        let others = peak.saturating_sub(held).max(all / RESERVE);
        let room = all.saturating_sub(weights).saturating_sub(others);
        Self {
            weights,
            kv_cache,
            peak: peak.max(held),
            max_sequences: room / (kv_cache / batch as u64),
        }
    }

    /// `subject` names the model, and `form` its type.
    pub(crate) fn check_fits(
        self,
        soc: &Soc,
        devices: usize,
        [subject, form]: [&str; 2],
    ) -> Result<()> {
        if self.peak <= soc.hbm_bytes() {
            return Ok(());
        }
        let [weights, kv_cache, held] =
            [self.weights, self.kv_cache, soc.hbm_bytes()].map(text::size);
        let each =
            if devices > 1 { format!(" on each of {devices} devices") } else { String::new() };
        let smaller = match self.max_sequences {
            0 => String::new(),
            most => format!(", or take a batch of up to {most}"),
        };
        Err(Error::Invalid(format!(
            "{subject} is too large for the chip: {form} it needs {weights} for weights and {kv_cache} for the KV cache{each}, but {} has {held}; split it across more devices{smaller}",
            soc.name()
        )))
    }

    pub(crate) fn check_host(needed: u64) -> Result<()> {
        if let Some(free) = catlass_models::host_memory::free().filter(|&free| needed > free) {
            let [needed, free] = [needed, free].map(text::size);
            return Err(Error::Invalid(format!(
                "a run with values needs {needed} of the host's memory, but only {free} is free; an estimate needs none"
            )));
        }
        Ok(())
    }
}
