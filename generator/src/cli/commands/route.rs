//! `route`: prints the router's choice and its reasons.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::options::Details;
use crate::cli::{Outcome, terminal};
use crate::tools::shape::{assignment, shape};
use crate::tools::{RouteOptions, Session, Sizes};

/// What the options leave open is the usual (gemm, f16, row-major, no epilogue) if a recipe has that, and
/// otherwise what the first recipe has.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recipes, or folders of them
    #[arg(value_name = "PATH", default_value = "recipes")]
    paths: Vec<PathBuf>,

    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d; BxHxQxKV for attention
    #[arg(long, value_parser = shape)]
    shape: Sizes,

    /// The type of A [default: f16 if a recipe takes it, else the first recipe's]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,

    /// The type of B [default: that of A if a recipe takes it]
    #[arg(long, value_name = "TYPE")]
    weight_dtype: Option<String>,

    /// The type of C [default: the product's if a recipe gives it]
    #[arg(long, value_name = "TYPE")]
    output_dtype: Option<String>,

    /// How A, B or C is stored, as in b=col_major [default: row_major if a recipe takes it]
    #[arg(long = "layout", value_name = "NAME=ORDER", value_parser = assignment::<String>, value_delimiter = ',')]
    layouts: Vec<(String, String)>,

    /// The names of the epilogue's steps, as in bias,gelu; or none [default: none if a recipe has none]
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

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments { paths, shape, layouts, epilogue, details, backend, variant, .. } = arguments;
    let [a, b, c] = [arguments.dtype, arguments.weight_dtype, arguments.output_dtype]
        .map(|name| name.as_deref().map(str::parse).transpose());
    let (details, dtypes) = (details.into(), [a?, b?, c?]);
    let options = RouteOptions { details, dtypes, layouts, epilogue, backend, variant };
    let report = session.route(paths, &shape, &options)?;
    let is_served = report.route.chosen().is_some();
    if !is_served {
        terminal::error("every recipe is rejected");
    }
    Outcome::new(is_served, format!("{}\n", report.route), &report)
}
