//! What the router is told of a kernel. Generated code and loaded recipes both start from the one
//! list of settings here, so they cannot disagree.

use catlass_runtime::kernel::Space;
use catlass_runtime::{DType, Order, Step};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::buffers::variant;
use super::literal::{float, integer, numbers};
use crate::check::{Input, Plan};
use crate::recipe::{AXES, Preferred, Stage};

/// One call of a method of the runtime's `Spec`.
pub(crate) enum Setting {
    /// Which of A, B and C.
    Operand(usize, DType, Order),
    Tiles([usize; 3], [usize; 3]),
    Stages(usize, usize),
    Step(Step),
    Input(&'static str, DType),
    Needs(Space, usize),
    Priority(i32),
    Prefer(Preferred),
}

pub(crate) fn settings(Plan { config, buffers, .. }: &Plan) -> Vec<Setting> {
    let (recipe, stages) = (&config.recipe, config.stages);
    let mut settings: Vec<Setting> = (0..3)
        .map(|index| Setting::Operand(index, recipe.dtypes[index], recipe.orders[index]))
        .collect();
    settings.push(Setting::Tiles(config.l1, config.l0));
    settings.push(Setting::Stages(
        stages[Stage::L1a].min(stages[Stage::L1b]),
        stages[Stage::L0a].min(stages[Stage::L0b]),
    ));
    settings.extend(recipe.epilogue.iter().copied().map(Setting::Step));
    settings.extend(
        Input::of(recipe, &recipe.epilogue)
            .iter()
            .map(|input| Setting::Input(input.name, input.dtype)),
    );
    let needs = Space::ALL
        .iter()
        .map(|&space| (space, buffers.used(space)))
        .filter(|&(_, bytes)| bytes > 0);
    settings.extend(needs.map(|(space, bytes)| Setting::Needs(space, bytes)));
    settings.push(Setting::Priority(recipe.registration.priority));
    settings.extend(recipe.registration.prefer.iter().cloned().map(Setting::Prefer));
    settings
}

/// The expression that builds the `Spec`.
pub(super) fn expression(plan: &Plan) -> TokenStream {
    let recipe = &plan.config.recipe;
    let (name, architecture) = (&recipe.name, recipe.soc.architecture());
    let calls = settings(plan).into_iter().map(call);
    quote!(Spec::new(#name, #architecture) #(.#calls)*)
}

fn call(setting: Setting) -> TokenStream {
    match setting {
        Setting::Operand(index, dtype, order) => {
            let method = format_ident!("{}", ["a", "b", "c"][index]);
            let (dtype, order) = (variant("DType", dtype), variant("Order", order));
            quote!(#method(#dtype, #order))
        }
        Setting::Tiles(l1, l0) => {
            let (l1, l0) = (l1.map(integer), l0.map(integer));
            quote!(tiles([#(#l1),*], [#(#l0),*]))
        }
        Setting::Stages(l1, l0) => {
            let (l1, l0) = (integer(l1), integer(l0));
            quote!(stages(#l1, #l0))
        }
        Setting::Step(step) => {
            let debug = format!("{step:?}");
            let name = format_ident!("{}", debug.split('(').next().unwrap_or(&debug));
            let numbers: Vec<_> = numbers(&step).into_iter().map(float).collect();
            let arguments = (!numbers.is_empty()).then(|| quote!((#(#numbers),*)));
            quote!(step(Step::#name #arguments))
        }
        Setting::Input(name, dtype) => {
            let dtype = variant("DType", dtype);
            quote!(input(#name, #dtype))
        }
        Setting::Needs(space, bytes) => {
            let (space, bytes) = (variant("Space", space), integer(bytes));
            quote!(needs(#space, #bytes))
        }
        Setting::Priority(priority) => {
            let priority = Literal::i32_unsuffixed(priority);
            quote!(priority(#priority))
        }
        Setting::Prefer(ranges) => {
            let limits = AXES.iter().zip(ranges).filter_map(|(axis, range)| {
                let (axis, (low, high)) = (format_ident!("{axis}"), range?.into_inner());
                let (low, high) = (integer(low), integer(high));
                Some(quote!(.#axis(#low..=#high)))
            });
            quote!(prefer(Ranges::ANY #(#limits)*))
        }
    }
}
