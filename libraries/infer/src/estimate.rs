//! A model's speed and memory from its configuration alone.

use catlass_runtime::Registry;

use crate::{Costs, Memory, Model, Result, Session, Setup};

/// A step's time grows evenly with the context, so a few that are spread over it give the mean.
const SAMPLED_STEPS: usize = 3;

/// What continuing a prompt would cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The pass over the prompt, which gives the first token.
    pub prefill: Costs,
    /// The mean of the passes for each further token; empty if there is none.
    pub decode: Costs,
    /// What a device needs.
    pub memory: Memory,
}

/// Times the very launches that a run would make, without values. Once a pass has read more than L2
/// holds, further blocks are taken to cost what the last did.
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
    Ok(Estimate { prefill, decode: Costs::mean(passes.iter()), memory: session.memory() })
}
