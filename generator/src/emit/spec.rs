//! What the router is told of a kernel. Generated code and loaded recipes both start from the one
//! list of settings here, so they cannot disagree.

use catlass_base::{DType, Extent, Operator, Order, Space, Step};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::buffers::variant;
use super::literal::{float, integer};
use crate::check::{Draft, Input, Plan, scale_inputs};
use crate::recipe::{AXES, Depth, K, M, N, Op, Preferred, Quant, Recipe, Schedule, Stage};

/// One call of a method of the runtime's `Spec`.
pub(crate) enum Setting {
    Operator(Operator),
    Option(&'static str, OptionValue),
    /// Which of A, B and C.
    Operand(usize, DType, Order),
    Tiles([usize; 3], [usize; 3]),
    Stages(usize, usize),
    Step(Step),
    Input(String, DType, Extent),
    Halved(String),
    ChannelGroups([usize; 2]),
    Heads([usize; 2]),
    Page(usize),
    General,
    GroupInput(&'static str, DType),
    WidensTo(DType),
    MostK(usize),
    ADepth(usize),
    SplitsStatically,
    SplitsK,
    StreamsK,
    SplitsTail,
    ShufflesK,
    Pads,
    Needs(Space, usize),
    Priority(i32),
    Prefer(Preferred),
}

#[derive(Clone, Copy)]
pub(crate) enum OptionValue {
    Yes,
    Size(usize),
    Block([usize; 2]),
    Word(&'static str),
}

/// The operator's options that are built into a recipe's kernel.
pub(crate) fn options(recipe: &Recipe) -> Vec<(&'static str, OptionValue)> {
    let words = recipe.op.groups().into_iter().flat_map(|groups| groups.words());
    let mut options: Vec<_> = words.map(|(name, word)| (name, OptionValue::Word(word))).collect();
    match recipe.quant {
        None => {}
        Some(Quant::Group(rows)) => options.push(("group_size", OptionValue::Size(rows))),
        Some(quant @ (Quant::Mx | Quant::Blocks(_))) => {
            let blocks = ["a_block", "b_block"].into_iter().zip(quant.blocks());
            options.extend(
                blocks.filter_map(|(name, block)| Some((name, OptionValue::Block(block?)))),
            );
        }
    }
    options.extend(
        recipe.op.attention().filter(|it| it.is_causal).map(|_| ("is_causal", OptionValue::Yes)),
    );
    options.extend(recipe.saturates.then_some(("saturate", OptionValue::Yes)));
    options
}

/// The policy keys that the estimate depends on. The tuner estimates far more of these than it checks.
pub(crate) struct Tiling<'a> {
    pub l1: [usize; 3],
    pub l0: [usize; 3],
    pub stages: &'a dyn Fn(Stage) -> usize,
    /// `l1_a_k`, as it is given and as a number.
    pub a_depth: Option<(Depth, usize)>,
    pub schedule: Schedule,
    pub shuffle_k: bool,
    pub pad: bool,
    /// Whether a block takes its tiles in pairs. The estimate takes a pair for one tile of twice the width.
    pub pairs_tiles: bool,
}

impl Tiling<'_> {
    pub fn settings(&self) -> impl Iterator<Item = Setting> + use<> {
        let Self { l1, l0, stages, a_depth, schedule, shuffle_k, pad, pairs_tiles } = *self;
        let l1 = [l1[M], l1[N] * (1 + usize::from(pairs_tiles)), l1[K]];
        let fewer = |a, b| stages(a).min(stages(b));
        let settings = [
            a_depth.map(|(given, depth)| match given {
                Depth::Full => Setting::MostK(depth),
                Depth::Of(_) => Setting::ADepth(depth),
            }),
            match schedule {
                Schedule::RoundRobin | Schedule::Greedy => None,
                Schedule::Static(_) => Some(Setting::SplitsStatically),
                Schedule::SplitK(_) => Some(Setting::SplitsK),
                Schedule::StreamK => Some(Setting::StreamsK),
                Schedule::SplitTail => Some(Setting::SplitsTail),
            },
            shuffle_k.then_some(Setting::ShufflesK),
            pad.then_some(Setting::Pads),
            Some(Setting::Tiles(l1, l0)),
            Some(Setting::Stages(fewer(Stage::L1a, Stage::L1b), fewer(Stage::L0a, Stage::L0b))),
        ];
        settings.into_iter().flatten()
    }
}

pub(crate) fn settings(Draft { config, buffers, .. }: &Draft) -> Vec<Setting> {
    let (recipe, stages) = (&config.recipe, config.stages);
    let mut settings = Vec::new();
    settings.extend((recipe.op != Op::Gemm).then(|| Setting::Operator(recipe.op.operator())));
    settings.extend(options(recipe).into_iter().map(|(name, value)| Setting::Option(name, value)));
    settings.extend(
        (0..3).map(|index| Setting::Operand(index, recipe.dtypes[index], recipe.orders[index])),
    );
    if let Some(attention) = recipe.op.attention() {
        settings.push(Setting::Heads([attention.head, attention.value_head]));
        settings.extend(attention.page.map(Setting::Page));
        settings.extend(attention.is_general.then_some(Setting::General));
    }
    let factors = config.dataflow().factors;
    settings.extend((factors != recipe.dtypes[..2]).then_some(Setting::WidensTo(factors[0])));
    settings.extend(
        scale_inputs(recipe).into_iter().map(|input| Setting::GroupInput(input.name, input.dtype)),
    );
    let a_depth = recipe.sizes.l1_a_k.filter(|_| recipe.op != Op::Conv2d);
    let tiling = Tiling {
        l1: config.l1,
        l0: config.l0,
        stages: &|stage| stages[stage],
        a_depth: a_depth.map(|depth| (depth, config.a_k())),
        schedule: recipe.policy.schedule,
        shuffle_k: recipe.policy.shuffle_k,
        pad: recipe.policy.pad,
        pairs_tiles: recipe.pairs_halves(),
    };
    settings.extend(tiling.settings());
    settings.extend(recipe.steps().cloned().map(Setting::Step));
    for Input { name, extent, dtype } in Input::of(recipe, &recipe.epilogue) {
        settings.push(Setting::Input(name.to_owned(), dtype, extent));
        settings.extend(recipe.is_halved(name).then(|| Setting::Halved(name.to_owned())));
    }
    settings.extend(config.dataflow().group_units(recipe).map(Setting::ChannelGroups));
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
        Setting::Operator(operator) => {
            let operator = variant("Operator", operator);
            quote!(operator(#operator))
        }
        Setting::Option(name, OptionValue::Yes) => quote!(option(#name, true)),
        Setting::Option(name, OptionValue::Size(size)) => quote!(option(#name, #size)),
        Setting::Option(name, OptionValue::Block([rows, cols])) => {
            quote!(option(#name, [#rows, #cols]))
        }
        Setting::Option(name, OptionValue::Word(word)) => quote!(option(#name, #word)),
        Setting::WidensTo(dtype) => {
            let dtype = variant("DType", dtype);
            quote!(widens_to(#dtype))
        }
        Setting::MostK(k) => {
            let k = integer(k);
            quote!(most_k(#k))
        }
        Setting::ADepth(depth) => {
            let depth = integer(depth);
            quote!(a_depth(#depth))
        }
        Setting::SplitsStatically => quote!(splits_statically()),
        Setting::SplitsK => quote!(splits_k()),
        Setting::StreamsK => quote!(streams_k()),
        Setting::SplitsTail => quote!(splits_tail()),
        Setting::ShufflesK => quote!(shuffles_k()),
        Setting::Pads => quote!(pads()),
        Setting::Step(ref step) if let Some(formula) = step.formula() => {
            let name = format_ident!("{}", step.name());
            quote!(step(Step::#name(#formula)))
        }
        Setting::Step(step) => {
            let debug = format!("{step:?}");
            let name = format_ident!("{}", debug.split('(').next().unwrap_or(&debug));
            let numbers: Vec<_> = step.numbers().into_iter().map(float).collect();
            let arguments = (!numbers.is_empty()).then(|| quote!((#(#numbers),*)));
            quote!(step(Step::#name #arguments))
        }
        Setting::Input(name, dtype, extent) => {
            let (dtype, extent) = (variant("DType", dtype), variant("Extent", extent));
            quote!(input(#name, #dtype, #extent))
        }
        Setting::ChannelGroups(units) => {
            let [channels, filters] = units.map(integer);
            quote!(channel_groups(#channels, #filters))
        }
        Setting::Heads(widths) => {
            let [head, value_head] = widths.map(integer);
            quote!(heads(#head, #value_head))
        }
        Setting::Page(keys) => {
            let keys = integer(keys);
            quote!(page(#keys))
        }
        Setting::General => quote!(general()),
        Setting::Halved(name) => quote!(halved(#name)),
        Setting::GroupInput(name, dtype) => {
            let dtype = variant("DType", dtype);
            quote!(group_input(#name, #dtype))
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
