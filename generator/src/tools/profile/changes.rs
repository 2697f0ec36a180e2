//! The changes of one key that advice tries on a recipe.

use std::fmt;

use catlass_base::epilogue::Formula;
use catlass_runtime::{ImageLayout, Order, Step, text};

use crate::check::Plan;
use crate::recipe::{
    Along, Depth, EpilogueStep, M, Mainloop, N, Op, PerStage, Preset, Recipe, Schedule, Stage,
    Swizzle, name_of,
};
use crate::tools::resolved::{flow, policy, resolved};
use crate::tools::tune::{Choice, attention_neighbours};

pub(crate) struct Change {
    /// A line that replaces the recipe's key.
    pub yaml: String,
    /// What else it changes, if the kernel then takes other tensors or gives other values.
    pub caveat: Option<String>,
}

/// The legal changes that give a different kernel, the most promising first.
pub(super) fn legal_changes(plan: &Plan) -> Vec<(Change, Plan)> {
    let mut seen = vec![resolved(&plan.config)];
    let recipe = &plan.config.recipe;
    let all = if recipe.op.attention().is_some() { of_attention(plan) } else { of_product(plan) };
    let legal = all.into_iter().filter_map(|(change, recipe)| {
        let changed = plan.changed_to(&recipe)?;
        let keys = resolved(&changed.config);
        (!seen.contains(&keys)).then(|| seen.push(keys))?;
        Some((change, changed))
    });
    legal.collect()
}

fn of_product(plan: &Plan) -> Vec<(Change, Recipe)> {
    let (recipe, mut all) = (&plan.config.recipe, of_policy(plan));
    // A large launch leaves time for few changes, and no policy spares the vector cores these jobs.
    all.splice(1..1, to_gelu_tanh(recipe).into_iter().chain(of_image_layout(recipe)));
    all.push(to_blocked_b(recipe));
    all
}

fn of_attention(plan: &Plan) -> Vec<(Change, Recipe)> {
    let recipe = &plan.config.recipe;
    let change = |choice: Choice| {
        let changed = choice.apply_to(recipe);
        let (old, new) = (policy(&plan.config), policy(&plan.with_recipe(&changed).config));
        let differing = new.iter().filter(|&(key, value)| old.get(key) != Some(value));
        let lines = Vec::from_iter(differing.map(|(key, value)| format!("{key}: {}", flow(value))));
        // Where a tile changes the default stages, no one line says all of it.
        let [yaml] = lines.try_into().ok()?;
        Some((Change { yaml, caveat: None }, changed))
    };
    attention_neighbours(Choice::of(recipe), &plan.config).into_iter().filter_map(change).collect()
}

/// Changes to policy keys. The kernel takes the same tensors, and only its order of accumulation
/// may differ.
fn of_policy(plan: &Plan) -> Vec<(Change, Recipe)> {
    let (config, mut all) = (&plan.config, Vec::new());
    let recipe @ Recipe { policy, .. } = &config.recipe;
    let mut add = |change: &str, edit: &dyn Fn(&mut Recipe)| {
        let mut changed = recipe.clone();
        edit(&mut changed);
        all.push((Change { yaml: change.to_owned(), caveat: None }, changed));
    };
    let stages = |l1, l0| {
        PerStage(Stage::ALL.map(|stage| match stage {
            Stage::L1a | Stage::L1b => Some(l1),
            Stage::L0a | Stage::L0b => Some(l0),
            _ => None,
        }))
    };
    let owns = |role| policy.templates.iter().any(|template| template.role == role);

    add("buffering: double", &|recipe| recipe.sizes.stages = stages(2, 2));
    if !owns("mainloop") {
        add("mainloop: pipelined", &|recipe| recipe.policy.mainloop = Mainloop::Pipelined);
    }
    // Without `l1_a_k: full`, other keys would have other defaults.
    if recipe.sizes.l1_a_k != Some(Depth::Full) {
        for (l1, l0) in other_tiles(plan) {
            add(&format!("tile: {{l1: {l1:?}, l0: {l0:?}}}"), &|Recipe { sizes, .. }| {
                (sizes.l1, sizes.l0, sizes.ub, sizes.l1_a_k) = (Some(l1), Some(l0), None, None);
            });
        }
        let (l1, l0, depth) = (config.l1, config.l0, 2 * config.a_k());
        add(
            &format!("tile: {{l1: {l1:?}, l0: {l0:?}, l1_a_k: {depth}}}"),
            &|Recipe { sizes, .. }| {
                (sizes.l1, sizes.l0, sizes.ub) = (Some(l1), Some(l0), None);
                sizes.l1_a_k = Some(Depth::Of(depth));
            },
        );
    }
    if !owns("prologue") {
        for [prefetch, pad] in [[policy.prefetch, !policy.pad], [!policy.prefetch, policy.pad]] {
            let names = [("prefetch", prefetch), ("pad", pad)].into_iter().filter(|name| name.1);
            let names = text::list(names.map(|(name, _)| name));
            add(&format!("prologue: [{names}]"), &|Recipe { policy, .. }| {
                (policy.prefetch, policy.pad) = (prefetch, pad);
            });
        }
    }
    for (name, schedule) in Schedule::NAMED {
        add(&format!("schedule: {name}"), &|recipe| recipe.policy.schedule = schedule);
    }
    for (offset, along) in [(3, Along::Auto), (8, Along::M), (8, Along::N)] {
        let change =
            format!("swizzle: {{offset: {offset}, along: {}}}", name_of(&Along::NAMED, along));
        add(&change, &|recipe| recipe.policy.swizzle = Some(Swizzle { offset, along }));
    }
    add("unit_flag: true", &|recipe| recipe.sizes.unit_flag = Some(true));
    add("shuffle_k: true", &|recipe| recipe.policy.shuffle_k = true);
    add("buffering: {l1: 3, l0: 2}", &|recipe| recipe.sizes.stages = stages(3, 2));
    all
}

/// The L1 and L0 tiles of each preset; and the recipe's own, halved to occupy more cores.
fn other_tiles(plan: &Plan) -> Vec<([usize; 3], [usize; 3])> {
    let of_preset = |(_, preset): (&str, Preset)| {
        let mut recipe = Recipe { preset, ..plan.config.recipe.clone() };
        (recipe.sizes.l1, recipe.sizes.l0, recipe.sizes.l1_a_k) = (None, None, None);
        plan.changed_to(&recipe).map(|plan| (plan.config.l1, plan.config.l0))
    };
    let halved = |axis: usize| {
        let (mut l1, mut l0) = (plan.config.l1, plan.config.l0);
        l1[axis] = l1[axis].div_ceil(2);
        l0[axis] = l0[axis].min(l1[axis]);
        (l1, l0)
    };
    Preset::NAMED.into_iter().filter_map(of_preset).chain([N, M].map(halved)).collect()
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.yaml)
    }
}

fn with_caveat(yaml: String, caveat: impl Into<String>, recipe: Recipe) -> (Change, Recipe) {
    (Change { yaml, caveat: Some(caveat.into()) }, recipe)
}

/// The layouts that leave the vector cores less to re-lay: nothing, or only the filter.
fn of_image_layout(recipe: &Recipe) -> Vec<(Change, Recipe)> {
    let change = |layout: ImageLayout| {
        let caveat = format!(
            "the input and the filter must then be stored as {layout}, and the output is too; converting them is not counted"
        );
        let changed = Recipe { orders: [layout.order(); 3], ..recipe.clone() };
        with_caveat(format!("layout: {layout}"), caveat, changed)
    };
    let layouts = [ImageLayout::Nc1hwc0, ImageLayout::Nhwc].into_iter();
    layouts.filter(|_| recipe.op == Op::Conv2d).map(change).collect()
}

/// Weights are constant, so they can be packed once even where the other tensors cannot.
fn to_blocked_b(recipe: &Recipe) -> (Change, Recipe) {
    let orders = [recipe.orders[0], Order::Zn, recipe.orders[2]];
    let [a, b, c] = orders.map(|order| recipe.op.operator().order_name(order));
    let weights = if recipe.op == Op::Conv2d { "the filter" } else { "B" };
    let caveat = format!("{weights} must then be packed as {b} beforehand, which is not counted");
    let yaml = format!("layout: {{a: {a}, b: {b}, c: {c}}}");
    with_caveat(yaml, caveat, Recipe { orders, ..recipe.clone() })
}

/// Every GELU of the epilogue as its approximation, in formulas too.
fn to_gelu_tanh(recipe: &Recipe) -> Option<(Change, Recipe)> {
    let approximated = |EpilogueStep { step, formula }: &EpilogueStep| EpilogueStep {
        step: match step.formula() {
            Some(text) => Step::expr(&text.to_lowercase().replace("gelu(", "gelu_tanh(")),
            None if *step == Step::Gelu => Step::GeluTanh,
            None => step.clone(),
        },
        formula: with_gelu_tanh(formula),
    };
    let differs = |step: &EpilogueStep| with_gelu_tanh(&step.formula) != step.formula;
    // A reference must go on saying what its template does.
    (recipe.reference().is_none() && recipe.epilogue.iter().any(differs)).then_some(())?;
    let changed =
        Recipe { epilogue: recipe.epilogue.iter().map(approximated).collect(), ..recipe.clone() };
    let caveat = "the values then change: the tanh form differs from GELU by up to 0.0005";
    Some(with_caveat(format!("epilogue: [{}]", text::list(changed.steps())), caveat, changed))
}

fn with_gelu_tanh(formula: &Formula) -> Formula {
    match formula {
        Formula::X | Formula::A | Formula::Fold(..) | Formula::Input(..) | Formula::Number(_) => {
            formula.clone()
        }
        Formula::Unary(function, argument) => {
            Formula::Unary(*function, with_gelu_tanh(argument).into())
        }
        Formula::Binary(function, arguments) => {
            Formula::Binary(*function, arguments.each_ref().map(with_gelu_tanh).into())
        }
        Formula::Step(step, argument) => {
            let step = if *step == Step::Gelu { Step::GeluTanh } else { step.clone() };
            Formula::Step(step, with_gelu_tanh(argument).into())
        }
    }
}
