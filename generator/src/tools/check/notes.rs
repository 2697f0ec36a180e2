//! The checker's decisions that cost time and that the recipe does not show.

use catlass_runtime::text;

use crate::check::{self, Config, Destination, Route};
use crate::recipe::{Depth, OPERANDS, Op, Stage};

pub(super) fn notes(config: &Config) -> Vec<String> {
    let (recipe, placement, dataflow) = (&config.recipe, config.placement(), config.dataflow());
    let unit = if recipe.soc.is_coupled() { "the vector unit" } else { "the vector cores" };
    let mut notes = Vec::new();
    for (side, name) in OPERANDS[..2].iter().map(|name| name.to_uppercase()).enumerate() {
        notes.extend(match dataflow.routes[side] {
            Route::Direct => None,
            Route::Padded => {
                Some(format!("{name} is first copied by {unit}, if its pitch is slow"))
            }
            Route::Blocked => Some(format!("{name} is first copied into NC1HWC0 by {unit}")),
            Route::Widened => Some(format!(
                "{name} is widened to {} by {unit}, slice by slice",
                dataflow.factors[side]
            )),
        });
    }
    if recipe.sizes.l1_a_k == Some(Depth::Full) && recipe.op != Op::Conv2d {
        notes.push(format!("A's whole strip stays in L1, so k may be at most {}", config.a_k()));
    }
    if recipe.policy.prefetch && config.prefetches() == [false; 2] {
        notes.push("prefetch does nothing, as neither A nor B has a second stage in L1".to_owned());
    }
    notes.extend(
        placement
            .table_bias
            .map(|_| "bias initialises the accumulators, from the bias table".to_owned()),
    );
    notes.extend(
        placement
            .bias_obstacle
            .map(|why| format!("bias does not initialise the accumulators: {why}")),
    );
    notes.extend(placement.fixpipe_relu.then(|| "relu runs in the fixpipe".to_owned()));
    if !placement.vector.is_empty() {
        notes.push(format!(
            "on {unit}: {}",
            text::list(placement.vector.iter().map(|step| step.step.name()))
        ));
    } else if check::clamps_f32(recipe) {
        notes.push(format!("C is stored by {unit}, as the fixpipe does not saturate f32"));
    } else if placement.destination != Destination::Direct {
        notes.push(format!("C is stored by {unit}, as no fixpipe gives its type and layout"));
    }
    notes.extend(
        (placement.destination == Destination::Partners)
            .then(|| "the accumulators go straight from L0C to UB".to_owned()),
    );
    notes.extend(
        placement
            .reduces
            .then(|| format!("partial sums are added by {unit}, in {}", dataflow.accumulator)),
    );
    for stage in [Stage::L1a, Stage::L1b, Stage::L0a, Stage::L0b, Stage::Ub] {
        let is_meant = stage == Stage::L1a && recipe.sizes.l1_a_k == Some(Depth::Full);
        if recipe.sizes.stages[stage].is_none() && config.stages[stage] == 1 && !is_meant {
            notes.push(format!(
                "{} has only one stage, to fit; its copies cannot overlap their use",
                stage.name()
            ));
        }
    }
    notes
}
