//! `route`: which recipe serves a request, and why not the others.

use std::path::PathBuf;

use anyhow::{Result, bail};
use catlass_runtime::boost_comm::{Candidate, Request, Selection};
use catlass_runtime::kernel::gemm::MATMUL;
use catlass_runtime::{DType, Order, Registry, Soc, Step, text};
use serde_json::json;

use crate::Loaded;
use crate::cli::shape::{ShapeArgument, assignment, check_names, lookup};
use crate::cli::simulate::Workload;
use crate::cli::{Context, Outcome};
use crate::recipe::{DEFAULT_SOC, Recipe};

/// What the options leave open is the usual (f16, row-major, no epilogue) if a recipe has that, and
/// otherwise what the first recipe has.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,

    /// MxNxK
    #[arg(long)]
    shape: ShapeArgument,

    /// The type of A and B [default: f16 if a recipe takes it, else the first recipe's]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,

    /// The type of C [default: that of A if a recipe gives it, else the first fitting recipe's]
    #[arg(long, value_name = "TYPE")]
    output_dtype: Option<String>,

    /// How A or B is stored, as in b=col_major [default: row_major, likewise]
    #[arg(long = "layout", value_name = "NAME=ORDER", value_parser = assignment::<String>, value_delimiter = ',')]
    layouts: Vec<(String, String)>,

    /// The names of the epilogue's steps, as in bias,gelu; or none [default: none, likewise]
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    epilogue: Option<Vec<String>>,

    /// The elements from one line of a matrix to the next, as in a=4100
    #[arg(long = "pitch", value_name = "NAME=N", value_parser = assignment::<usize>, value_delimiter = ',')]
    pitches: Vec<(String, usize)>,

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
    let plans = context.plans(&arguments.paths)?;
    let mut registry = Registry::new();
    Loaded::from_plans(&plans)?.register(&mut registry)?;

    let mut wanted = wanted(arguments, plans.iter().map(|plan| &plan.config.recipe).collect())?;
    wanted.soc = device.unwrap_or(wanted.soc);
    let workload = Workload::new(&wanted, arguments.shape.shape()?, &arguments.pitches, &[])?;
    let (operands, others) = workload.inputs.split_at(2);
    let mut request = Request::new(
        &MATMUL,
        &wanted.soc,
        operands.iter().map(|input| input.desc.clone()).collect(),
    )?;
    request.epilogue_inputs =
        others.iter().map(|input| (input.name.to_owned(), input.desc.clone())).collect();
    (request.epilogue, request.output) = (wanted.epilogue.clone(), workload.output.clone());

    let mut selection = Selection::default();
    (selection.backend, selection.variant) = (arguments.backend.clone(), arguments.variant.clone());
    let route = registry.route(MATMUL.name(), &request, &selection)?;

    let describe = |candidate: &Candidate| {
        json!({
            "name": candidate.name,
            "library": candidate.library,
            "version": candidate.version,
            "priority": candidate.priority,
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
fn wanted(arguments: &Arguments, all: Vec<&Recipe>) -> Result<Recipe> {
    let dtype = |name: &Option<String>| name.as_deref().map(str::parse::<DType>).transpose();
    check_names("--layout", &arguments.layouts, &["a", "b"])?;
    let order = |name| lookup(&arguments.layouts, name).map(|order| parse_order(order)).transpose();
    let epilogue =
        arguments.epilogue.as_deref().map(|names| find_epilogue(names, &all)).transpose()?;
    let given =
        (dtype(&arguments.dtype)?, dtype(&arguments.output_dtype)?, order("a")?, order("b")?);

    // What is given narrows the recipes first, so that the defaults come from those that fit it.
    let mut likely = Likely(all);
    likely.narrow(given.0, |recipe| recipe.dtypes[0]);
    likely.narrow(given.1, |recipe| recipe.dtypes[2]);
    likely.narrow(given.2, |recipe| recipe.orders[0]);
    likely.narrow(given.3, |recipe| recipe.orders[1]);
    likely.narrow(epilogue.clone(), |recipe| recipe.epilogue.clone());

    let input = likely.settle(given.0, DType::F16, |recipe| recipe.dtypes[0]);
    let epilogue = likely.settle(epilogue, Vec::new(), |recipe| recipe.epilogue.clone());
    let output = likely.settle(given.1, input, |recipe| recipe.dtypes[2]);
    let a = likely.settle(given.2, Order::RowMajor, |recipe| recipe.orders[0]);
    let b = likely.settle(given.3, Order::RowMajor, |recipe| recipe.orders[1]);
    let soc = likely.settle(None, Soc::named(DEFAULT_SOC)?, |recipe| recipe.soc.clone());
    let output = if given.1.is_none() && likely.0[0].dtypes[0] != input { input } else { output };
    Ok(Recipe {
        soc,
        dtypes: [input, input, output],
        orders: [a, b, Order::RowMajor],
        epilogue,
        ..likely.0[0].clone()
    })
}

/// The recipes that a request most likely means. There is always at least one.
struct Likely<'a>(Vec<&'a Recipe>);

impl Likely<'_> {
    /// Keeps those that have a value, if any does, and says whether one does.
    fn narrow<T: PartialEq>(&mut self, value: Option<T>, of: impl Fn(&Recipe) -> T) -> bool {
        let has = |recipe: &&Recipe| value.as_ref() == Some(&of(recipe));
        let found = self.0.iter().any(has);
        self.0.retain(|recipe| !found || has(recipe));
        found
    }

    fn settle<T: PartialEq + Clone>(
        &mut self,
        given: Option<T>,
        usual: T,
        of: impl Fn(&Recipe) -> T,
    ) -> T {
        given.unwrap_or_else(|| {
            let value = if self.narrow(Some(usual.clone()), &of) { usual } else { of(self.0[0]) };
            self.narrow(Some(value.clone()), &of);
            value
        })
    }
}

fn parse_order(name: &str) -> Result<Order> {
    match text::fold(name).as_str() {
        "rowmajor" => Ok(Order::RowMajor),
        "colmajor" | "columnmajor" => Ok(Order::ColMajor),
        _ => bail!("--layout takes row_major or col_major, not `{name}`"),
    }
}

/// The first recipe's epilogue that has steps of these names, which also settles their numbers.
fn find_epilogue(names: &[String], recipes: &[&Recipe]) -> Result<Vec<Step>> {
    let folded: Vec<String> =
        names.iter().map(|name| text::fold(name)).filter(|name| name != "none").collect();
    let matches = |steps: &&Vec<Step>| {
        steps.iter().map(|step| text::fold(step.name())).eq(folded.iter().cloned())
    };
    match recipes.iter().map(|recipe| &recipe.epilogue).find(matches) {
        Some(steps) => Ok(steps.clone()),
        None if folded.is_empty() => Ok(Vec::new()),
        None => bail!("no recipe has the epilogue [{}]", text::list(names)),
    }
}
