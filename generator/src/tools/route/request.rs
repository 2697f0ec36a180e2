//! Completes a request from the options that are given and the recipes that there are.

use std::sync::Arc;

use catlass_runtime::{DType, Operator, Order, Soc, text};

use super::RouteOptions;
use crate::recipe::{DEFAULT_SOC, EpilogueStep, OPERANDS, Recipe, named_orders};
use crate::tools::Result;
use crate::tools::error::bail;
use crate::tools::shape::{check_names, lookup};

/// The request, as a recipe that would serve it.
pub(super) fn wanted(
    options: &RouteOptions,
    all: Vec<&Recipe>,
    device: Option<Soc>,
) -> Result<Recipe> {
    let details = &options.details;
    let implied = [
        (details.is_for_conv(), Operator::Conv2d),
        (details.groups.is_some(), Operator::Grouped),
        (details.kv_heads.is_some(), Operator::Attention),
    ];
    let implied =
        implied.into_iter().find_map(|(is_implied, operator)| is_implied.then_some(operator));
    let mut likely = Likely(all.clone());
    if let Some(operator) =
        implied.filter(|_| !likely.narrow(implied, |recipe| recipe.op.operator()))
    {
        bail!("the options ask for {}, and no recipe is one", operator.name());
    }
    likely.narrow(options.variant.as_ref(), |recipe| &recipe.name);
    let operator = likely.settle(Operator::MatMul, |recipe| recipe.op.operator());

    check_names("--layout", &options.layouts, &OPERANDS)?;
    let dtypes = options.dtypes;
    let mut orders = [None; 3];
    for (order, name) in orders.iter_mut().zip(OPERANDS) {
        *order =
            lookup(&options.layouts, name).map(|name| parse_order(name, operator)).transpose()?;
    }
    let epilogue =
        options.epilogue.as_deref().map(|names| find_epilogue(names, &all)).transpose()?;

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
    /// Keeps only the recipes that have `value`, unless none has it. Returns whether any has it.
    fn narrow<T: PartialEq>(&mut self, value: Option<T>, of: impl Fn(&'a Recipe) -> T) -> bool {
        let has = |recipe: &&'a Recipe| value.as_ref() == Some(&of(recipe));
        let found = self.0.iter().any(has);
        self.0.retain(|recipe| !found || has(recipe));
        found
    }

    /// Keeps only the recipes with the `usual` value or, if none has it, with the first recipe's
    /// value.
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
