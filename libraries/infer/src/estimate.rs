//! Estimates a model's speed and memory from its configuration alone.

use catlass_runtime::Registry;

use crate::{Costs, Memory, Model, Result, Session, Setup};

/// Decode time grows linearly with the context length, so a few evenly spaced steps give the mean.
const SAMPLED_STEPS: usize = 3;

/// The estimated cost of continuing a prompt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The prefill pass over all prompts, which produces their first tokens.
    pub prefill: Costs,
    /// The mean decode pass, which gives each sequence a further token. Empty if only one token is generated.
    pub decode: Costs,
    /// The memory needed on each device.
    pub memory: Memory,
    /// What these figures leave out or stand in for, as sentences.
    pub caveats: Vec<String>,
}

/// Estimates the cost of generating `tokens` tokens after a prompt of `prompt_tokens`.
///
/// Simulates the timing of the same launches as a real run, without computing values. Once a pass
/// has read more bytes than L2 holds, the time of one block is reused for the remaining blocks of
/// the same kind.
pub fn estimate(
    model: &Model,
    registry: &Registry,
    setup: &Setup,
    prompt_tokens: usize,
    tokens: usize,
) -> Result<Estimate> {
    let positions = model.positions(prompt_tokens, tokens)?;
    let mut session = Session::without_values(model, registry, setup, positions)?;
    let id = |position: usize| (position % model.architecture.vocabulary) as u32;
    let prefill = session.feed(&Vec::from_iter((0..prompt_tokens).map(id)))?.costs;

    let steps = positions - prompt_tokens;
    let (samples, mut passes) = (steps.min(SAMPLED_STEPS), Vec::new());
    for sample in 0..samples {
        let position = prompt_tokens + (2 * sample + 1) * steps / (2 * samples);
        session.skip_to(position)?;
        passes.push(session.feed(&[id(position)])?.costs);
    }
    let caveats = session.network().model.caveats.clone();
    Ok(Estimate { prefill, decode: Costs::mean(passes.iter()), memory: session.memory(), caveats })
}
