//! `run`: one launch with values and hazard checks, and its verification.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use catlass_runtime::{Device, SimdLevel};
use serde_json::json;

use crate::cli::display::{micros, simulated};
use crate::cli::shape::{Details, Sizes, assignment, shape};
use crate::cli::simulate::{Output, TensorFile, Trial, Workload};
use crate::cli::{Context, Outcome, complain, merged, table};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d. Without it, sizes come from the inputs, and the rest from 256x512x1024
    #[arg(long, value_parser = shape)]
    shape: Option<Sizes>,

    /// a, b or another input, from x.npy or model.safetensors:NAME; add .T to transpose. The rest are random
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = assignment::<String>, num_args = 1..)]
    inputs: Vec<(String, String)>,

    /// Seeds the random inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// alpha or beta of a linear combination; each is 1 by default
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = assignment::<f32>)]
    scalars: Vec<(String, f32)>,

    #[command(flatten)]
    details: Details,

    /// Write C to a .npy (bf16 and fp8 are widened to f32) or .safetensors file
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
    let (plan, gemm) = context.kernel(&arguments.recipe)?;
    let recipe = &plan.config.recipe;
    let open = |(name, source): &(String, String)| Ok((name.clone(), TensorFile::open(source)?));
    let mut files = arguments.inputs.iter().map(open).collect::<Result<Vec<_>>>()?;
    let workload = Workload::new(
        recipe,
        arguments.shape.as_ref(),
        &arguments.details,
        &mut files,
        &arguments.scalars,
    )?;
    for (name, file) in &files {
        let is_output = arguments.output.as_ref().is_some_and(|output| file.is_at(output));
        ensure!(!is_output, "--output would replace {file}, which is the input `{name}`");
    }
    let output = arguments.output.as_deref().map(Output::prepare).transpose()?;
    if let Some(threads) = arguments.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }

    let mut npu = Device::with_soc(recipe.soc.clone());
    let trial =
        Trial::run(&mut npu, &gemm, &workload, &mut files, arguments.seed, !arguments.no_verify)?;
    if let Some(output) = output.filter(|_| trial.report.hazards.is_empty()) {
        output.write(&mut npu, &trial.output)?;
    }
    for name in &trial.overflowed {
        complain(format!(
            "warning: `{name}` has values too large for its type; they become infinite or NaN"
        ));
    }
    if recipe.op.groups().is_some() && workload.share_touched("a") < 1.0 {
        complain("warning: the groups end before A does, and the rest of it is left out");
    }
    trial.problems().iter().for_each(|problem| complain(format!("error: {problem}")));

    let report = &trial.report;
    let tflops = if report.time_us > 0.0 { workload.flops() / report.time_us / 1e6 } else { 0.0 };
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
        (
            "time",
            format!("{} µs {}; {tflops:.1} TFLOPS", micros(report.time_us), simulated(&recipe.soc)),
        ),
        ("host", format!("{:.3} s, {simd} × {threads}", report.host_seconds)),
    ];
    let title = format!("{} at {workload} on {}\n", recipe.name, recipe.soc.name());
    let json = json!({
        "ok": trial.problems().is_empty(),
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
    Ok(Outcome { ok: trial.problems().is_empty(), text, json: merged(workload.json(), json) })
}
