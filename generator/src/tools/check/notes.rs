//! The checker's decisions that cost time and that the recipe does not show.

use catlass_base::isa::{Form, Memory, Mnemonic, Number};
use catlass_base::soc::CastRoute;
use catlass_runtime::text;

use crate::check::{self, Config, Destination, Route};
use crate::recipe::{Depth, OPERANDS, Op, Stage};

pub(super) fn notes(config: &Config) -> Vec<String> {
    let (recipe, placement, dataflow) = (&config.recipe, config.placement(), config.dataflow());
    let unit = if recipe.soc.is_coupled() { "the vector unit" } else { "the vector cores" };
    let mut notes = Vec::new();
    if recipe.op.attention().is_some() {
        let is_single = recipe.sizes.stages[Stage::L1a].is_none() && config.stages[Stage::L1a] == 1;
        notes.extend(is_single.then(|| "q has only one stage in L1, to fit".to_owned()));
        notes.extend(
            placement
                .reduces
                .then(|| "where tasks are few, their keys are split among cores".to_owned()),
        );
        return notes;
    }
    for (side, name) in OPERANDS[..2].iter().map(|name| name.to_uppercase()).enumerate() {
        notes.extend(match dataflow.routes[side] {
            Route::Direct => None,
            Route::Padded => {
                Some(format!("{name} is first copied by {unit}, if its pitch is slow"))
            }
            Route::Blocked => Some(format!("{name} is first copied into NC1HWC0 by {unit}")),
            Route::Transposed => Some(format!(
                "{name} is first transposed by {unit}, as no load of this chip transposes {} there",
                dataflow.factors[side]
            )),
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
    } else if let Some(why) = check::obstacle_to_fixpipe(recipe) {
        notes.push(format!("C is stored by {unit}, as {why}"));
    }
    if let Some([rows, cols]) = recipe.sizes.ub.filter(|&given| given != config.ub) {
        notes.push(format!(
            "pieces are {}x{}, not {rows}x{cols}, to leave room in UB for scratch and for the ways around the chip",
            config.ub[0],
            config.ub[1],
        ));
    }
    if let Some(given) = recipe.sizes.stages[Stage::Ub].filter(|&it| it != config.stages[Stage::Ub])
    {
        notes.push(format!(
            "UB has {} stages, not {given}, for lack of event ids",
            config.stages[Stage::Ub]
        ));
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
    notes.extend(stand_ins(config));
    notes
}

/// The instructions that the kernel needs, and that the chip's documents give no way to.
fn stand_ins(config: &Config) -> Option<String> {
    use Memory::{BiasTable, Global, L0c, L1, Ub};
    let (soc, placement, dataflow) = (&config.recipe.soc, config.placement(), config.dataflow());
    let lent = |mnemonic, from, to| soc.stands_in(mnemonic, Form::Path(from, to));
    let uses_ub = placement.uses_vector_unit() || dataflow.conversion(&config.recipe).is_some();
    let copies = [
        (lent(Mnemonic::Nd2Nz, Global, L1), "Nd2Nz"),
        (lent(Mnemonic::DataCopyPad, Ub, Global) && uses_ub, "DataCopyPad"),
        (
            lent(Mnemonic::DataCopy, L1, BiasTable) && placement.table_bias.is_some(),
            "the copy to the bias table",
        ),
        (lent(Mnemonic::Unload, L0c, Ub), "the copy from L0C to rows in UB"),
        (
            soc.is_coupled() && (placement.reduces || dataflow.repacks()),
            "the barrier between cores",
        ),
    ];
    let mut lent: Vec<String> = copies.iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect();
    for [from, to] in check::casts(config) {
        let (from, to) = (Number::of(from), Number::of(to));
        let cast = format!("the cast from {from} to {to}");
        if from != to && soc.cast_route(from, to) == CastRoute::StandIn && !lent.contains(&cast) {
            lent.push(cast);
        }
    }
    (!lent.is_empty()).then(|| {
        format!(
            "simulated with stand-ins, as the documents of {} give no way: {}",
            soc.name(),
            text::list(lent)
        )
    })
}
