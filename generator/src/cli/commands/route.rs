//! `route`: which recipe serves a request, and why not the others.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use catlass_runtime::boost_comm::{Candidate, Selection};
use catlass_runtime::{DType, Operator, Order, Registry, Soc, text};
use serde_json::json;

use crate::Loaded;
use crate::check::Plan;
use crate::cli::{Context, Outcome};
use crate::recipe::{DEFAULT_SOC, EpilogueStep, OPERANDS, Recipe, named_orders};
use crate::tools::shape::{Details, Sizes, assignment, check_names, lookup, shape};
use crate::tools::simulate::Workload;

/// What the options leave open is the usual (gemm, f16, row-major, no epilogue) if a recipe has that, and
/// otherwise what the first recipe has.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,

    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d
    #[arg(long, value_parser = shape)]
    shape: Sizes,

    /// The type of A [default: f16 if a recipe takes it, else the first recipe's]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,

    /// The type of B [default: that of A, likewise]
    #[arg(long, value_name = "TYPE")]
    weight_dtype: Option<String>,

    /// The type of C [default: that of the product, likewise]
    #[arg(long, value_name = "TYPE")]
    output_dtype: Option<String>,

    /// How A, B or C is stored, as in b=col_major [default: row_major, likewise]
    #[arg(long = "layout", value_name = "NAME=ORDER", value_parser = assignment::<String>, value_delimiter = ',')]
    layouts: Vec<(String, String)>,

    /// The names of the epilogue's steps, as in bias,gelu; or none [default: none, likewise]
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    epilogue: Option<Vec<String>>,

    #[command(flatten)]
    details: Details,

    /// Force a library
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// Force a recipe
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    // Here `--soc` is the device, and each recipe keeps its own chip.
    let device = context.soc.take();
    let templates = context.templates()?;
    let plans = context.plans(&arguments.paths, &templates)?;
    let mut registry = Registry::new();
    Loaded::from_plans(&plans, &templates)?.register(&mut registry)?;

    let recipes = plans.iter().flat_map(Plan::all).map(|plan| &plan.config.recipe);
    let wanted = wanted(arguments, recipes.collect(), device)?;
    let request =
        Workload::new(&wanted, Some(&arguments.shape), &arguments.details, &mut [], &[])?.request;

    let selection = Selection::new().backend(arguments.backend.as_deref().unwrap_or("auto"));
    let selection = arguments.variant.iter().fold(selection, |it, name| it.variant(name));
    let route = registry.route(wanted.op.operator().name(), &request, &selection)?;

    let describe = |candidate: &Candidate| {
        json!({
            "name": candidate.kernel.name,
            "library": candidate.kernel.library,
            "version": candidate.kernel.version,
            "priority": candidate.kernel.priority,
            "rejected": candidate.rejected,
            "outranked": candidate.outranked,
            "estimate_us": candidate.estimate_us,
        })
    };
    let json = json!({
        "ok": route.chosen().is_some(),
        "request": route.request,
        "chosen": route.chosen().map(|chosen| &chosen.name),
        "candidates": route.candidates.iter().map(describe).collect::<Vec<_>>(),
    });
    if route.chosen().is_none() {
        crate::cli::complain("error: every recipe is rejected");
    }
    Ok(Outcome { ok: route.chosen().is_some(), text: format!("{route}\n"), json })
}

/// The request, as a recipe that would serve it.
fn wanted(arguments: &Arguments, all: Vec<&Recipe>, device: Option<Soc>) -> Result<Recipe> {
    let details = &arguments.details;
    let implied =
        [(details.groups.is_some(), Operator::Grouped), (details.is_for_conv(), Operator::Conv2d)];
    let implied =
        implied.into_iter().find_map(|(is_implied, operator)| is_implied.then_some(operator));
    let mut likely = Likely(all.clone());
    if let Some(operator) =
        implied.filter(|_| !likely.narrow(implied, |recipe| recipe.op.operator()))
    {
        bail!("the options ask for {}, and no recipe is one", operator.name());
    }
    likely.narrow(arguments.variant.as_ref(), |recipe| &recipe.name);
    let operator = likely.settle(Operator::MatMul, |recipe| recipe.op.operator());

    check_names("--layout", &arguments.layouts, &OPERANDS)?;
    let mut dtypes = [None; 3];
    let mut orders = [None; 3];
    for (side, given) in
        [&arguments.dtype, &arguments.weight_dtype, &arguments.output_dtype].into_iter().enumerate()
    {
        dtypes[side] = given.as_deref().map(str::parse::<DType>).transpose()?;
        orders[side] = lookup(&arguments.layouts, OPERANDS[side])
            .map(|name| parse_order(name, operator))
            .transpose()?;
    }
    let epilogue =
        arguments.epilogue.as_deref().map(|names| find_epilogue(names, &all)).transpose()?;

    // What is given narrows the recipes first, so that the defaults come from those that fit it.
    likely.narrow(device.as_ref().map(Soc::architecture), |recipe| recipe.soc.architecture());
    for side in 0..3 {
        likely.narrow(dtypes[side], |recipe| recipe.dtypes[side]);
        likely.narrow(orders[side], |recipe| recipe.orders[side]);
    }
    likely.narrow(epilogue.clone(), |recipe| recipe.epilogue.clone());

    let a = likely.settle(DType::F16, |recipe| recipe.dtypes[0]);
    likely.settle(a, |recipe| recipe.dtypes[1]);
    likely.settle(true, |recipe| recipe.epilogue.is_empty() && !recipe.saturates);
    likely.settle(a.product(), |recipe| recipe.dtypes[2]);
    for side in 0..3 {
        likely.settle(Order::RowMajor, |recipe| recipe.orders[side]);
    }
    likely.settle(DEFAULT_SOC, |recipe| recipe.soc.name());

    let mut recipe = likely.0[0].clone();
    if let Some(given) = dtypes[0].filter(|&given| given != a) {
        recipe.dtypes = [given, given, given.product()];
    }
    for side in 0..3 {
        recipe.dtypes[side] = dtypes[side].unwrap_or(recipe.dtypes[side]);
        recipe.orders[side] = orders[side].unwrap_or(recipe.orders[side]);
    }
    Ok(Recipe {
        soc: device.unwrap_or(recipe.soc.clone()),
        epilogue: epilogue.unwrap_or(recipe.epilogue.clone()),
        ..recipe
    })
}

/// The recipes that a request most likely means. There is always at least one.
struct Likely<'a>(Vec<&'a Recipe>);

impl<'a> Likely<'a> {
    /// Keeps those that have a value, if any does, and says whether one does.
    fn narrow<T: PartialEq>(&mut self, value: Option<T>, of: impl Fn(&'a Recipe) -> T) -> bool {
        let has = |recipe: &&'a Recipe| value.as_ref() == Some(&of(recipe));
        let found = self.0.iter().any(has);
        self.0.retain(|recipe| !found || has(recipe));
        found
    }

    /// Keeps those that have the usual value or, failing that, the first one's.
    fn settle<T: PartialEq>(&mut self, usual: T, of: impl Fn(&'a Recipe) -> T) -> T {
        if !self.narrow(Some(usual), &of) {
            self.narrow(Some(of(self.0[0])), &of);
        }
        of(self.0[0])
    }
}

fn parse_order(name: &str, operator: Operator) -> Result<Order> {
    let (named, folded) = (named_orders(operator), text::fold(name).replace("column", "col"));
    match named.iter().find(|(known, _)| text::fold(known) == folded) {
        Some(&(_, order)) => Ok(order),
        None => bail!(
            "--layout takes one of {}, not `{name}`",
            text::list(named.iter().map(|(known, _)| known))
        ),
    }
}

/// The first recipe's epilogue that has steps of these names, which also settles their numbers.
fn find_epilogue(names: &[String], recipes: &[&Recipe]) -> Result<Arc<[EpilogueStep]>> {
    let folded: Vec<String> =
        names.iter().map(|name| text::fold(name)).filter(|name| name != "none").collect();
    match recipes.iter().find(|recipe| {
        recipe.steps().map(|step| text::fold(step.name())).eq(folded.iter().cloned())
    }) {
        Some(recipe) => Ok(recipe.epilogue.clone()),
        None if folded.is_empty() => Ok(Arc::default()),
        None => bail!("no recipe has the epilogue [{}]", text::list(names)),
    }
}
