//! `run`: one launch with values and hazard checks, and its verification.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::{Device, SimdLevel};
use serde_json::json;

use crate::cli::shape::{ShapeArgument, assignment, check_names};
use crate::cli::simulate::{Output, TensorFile, Trial, Workload, infer_shape, input_names};
use crate::cli::{Context, Outcome, complain, table};
use crate::emit::Templates;
use crate::load;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    /// MxNxK. Without it, sizes come from the inputs, and the rest from 256x512x1024
    #[arg(long)]
    shape: Option<ShapeArgument>,

    /// a, b or an epilogue's input, from x.npy or model.safetensors:NAME; add .T to transpose. The rest are random
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = assignment::<String>, num_args = 1..)]
    inputs: Vec<(String, String)>,

    /// Seeds the random inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// alpha or beta of a linear combination; each is 1 by default
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = assignment::<f32>)]
    scalars: Vec<(String, f32)>,

    /// The elements from one line of a matrix to the next, as in a=4100
    #[arg(long = "pitch", value_name = "NAME=N", value_parser = assignment::<usize>, value_delimiter = ',')]
    pitches: Vec<(String, usize)>,

    /// Write C to a .npy (bf16 is widened to f32) or .safetensors file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Skip the comparison with the CPU reference
    #[arg(long)]
    no_verify: bool,

    /// Host threads; results do not depend on them [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let plan = context.plan(&arguments.recipe)?;
    let recipe = &plan.config.recipe;
    check_names("--input", &arguments.inputs, &input_names(recipe))?;
    let open = |(name, source): &(String, String)| Ok((name.clone(), TensorFile::open(source)?));
    let files = arguments.inputs.iter().map(open).collect::<Result<Vec<_>>>()?;
    let shape = infer_shape(
        recipe,
        arguments.shape.as_ref().map(ShapeArgument::shape).transpose()?,
        &files,
    )?;
    let output = arguments.output.as_deref().map(Output::prepare).transpose()?;
    if let Some(threads) = arguments.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }

    let gemm = load::kernel(&plan, &Templates::built_in()?)?;
    let workload = Workload::new(recipe, shape, &arguments.pitches, &arguments.scalars)?;
    let mut npu = Device::with_soc(recipe.soc.clone());
    let trial =
        Trial::run(&mut npu, &gemm, &workload, files, arguments.seed, !arguments.no_verify)?;
    if let Some(output) = output.filter(|_| trial.report.hazards.is_empty()) {
        output.write(&mut npu, &trial.output)?;
    }
    trial.problems().iter().for_each(|problem| complain(format!("error: {problem}")));

    let report = &trial.report;
    let tflops = if report.time_us > 0.0 { shape.flops() / report.time_us / 1e6 } else { 0.0 };
    let (simd, threads) = (SimdLevel::best(), rayon::current_num_threads());
    let verdict = match &trial.comparison {
        None => "not verified".to_owned(),
        Some(comparison) if comparison.mismatch.is_some() => "WRONG".to_owned(),
        Some(comparison) => {
            format!("verified against an f64 reference; largest error {:.2e}", comparison.max_error)
        }
    };
    let rows = [
        ("values", verdict),
        (
            "hazards",
            if report.hazards.is_empty() {
                "none".to_owned()
            } else {
                report.hazards.len().to_string()
            },
        ),
        ("time", format!("{:.2} µs simulated, {tflops:.1} TFLOPS", report.time_us)),
        ("host", format!("{:.3} s, {simd} × {threads}", report.host_seconds)),
    ];
    let title = format!("{} at {shape} on {}\n", recipe.name, recipe.soc.name());
    let json = json!({
        "ok": trial.problems().is_empty(),
        "name": recipe.name,
        "soc": recipe.soc.name(),
        "shape": [shape.m, shape.n, shape.k],
        "verified": (!arguments.no_verify).then(|| trial.problems().is_empty()),
        "max_error": trial.comparison.as_ref().map(|comparison| comparison.max_error),
        "mismatch": trial.comparison.as_ref().and_then(|comparison| comparison.mismatch.as_ref()),
        "hazards": report.hazards,
        "time_us": report.time_us,
        "tflops": tflops,
        "instructions": report.instructions,
        "host_seconds": report.host_seconds,
        "simd": simd.to_string(),
        "threads": threads,
    });
    let text = title + &table(rows.map(|(name, value)| vec![format!("  {name}"), value]));
    Ok(Outcome { ok: trial.problems().is_empty(), text, json })
}
