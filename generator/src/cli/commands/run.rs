//! `run`: one launch with values and hazard checks, and its verification.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use catlass_runtime::{Device, SimdLevel, text};
use serde_json::json;

use crate::cli::display::{micros, simulated};
use crate::cli::{Context, Outcome, complain, merged, table};
use crate::tools::shape::{Details, Sizes, assignment, lookup, shape};
use crate::tools::simulate::{Files, Output, TensorFile, Trial, Verify, Workload};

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

    /// Seeds the random inputs. Beside --output and --input, it also allows them [default: 0]
    #[arg(long)]
    seed: Option<u64>,

    /// alpha or beta of a linear combination; each is 1 by default
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = scalar)]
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
    context.other_inputs.extend(files.iter().map(|(_, file)| file.path().to_owned()));
    context.check_outputs(arguments.output.iter().map(|path| ("--output", path)))?;
    let random = random_inputs(&workload, &files);
    refuse_to_invent(arguments, &workload, &files, &random)?;
    let output = arguments.output.as_deref().map(Output::prepare).transpose()?;
    if let Some(threads) = arguments.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }

    let (mut npu, seed) = (Device::with_soc(recipe.soc.clone()), arguments.seed.unwrap_or(0));
    let verify = if arguments.no_verify { Verify::No } else { Verify::EndToEnd };
    let trial = Trial::run(&mut npu, &gemm, &workload, &mut files, seed, verify)?;
    if let Some(output) = output.filter(|_| trial.report.hazards.is_empty()) {
        output.write(&mut npu, &trial.output)?;
    }
    for (name, desc) in workload.inputs() {
        if let Some(file) = lookup(&files, name).filter(|file| !file.names_its_type()) {
            let signed = if desc.dtype().is_integer() { "signed " } else { "" };
            complain(format!(
                "note: {file} does not name its type, and is read as {signed}{}",
                desc.dtype()
            ));
        }
    }
    trial.losses.iter().for_each(|loss| complain(format!("warning: {loss}")));
    if recipe.op.groups().is_some() && workload.share_touched("a") < 1.0 {
        complain("warning: the groups end before A does, and the rest of it is left out");
    }
    trial.problems().iter().for_each(|problem| complain(format!("error: {problem}")));

    let (report, comparison) = (&trial.report, trial.comparison.as_ref());
    let tflops = if report.time_us > 0.0 { workload.flops() / report.time_us / 1e6 } else { 0.0 };
    let (simd, threads) = (SimdLevel::best(), rayon::current_num_threads());
    let hazards = match report.hazards.len() {
        0 => "none".to_owned(),
        count => count.to_string(),
    };
    let time =
        format!("{} µs {}; {tflops:.1} TFLOPS", micros(report.time_us), simulated(&recipe.soc));
    let mut rows = describe_values(&trial);
    if !random.is_empty() {
        rows.push(("random", format!("{}, from seed {seed}", text::list(&random))));
    }
    rows.extend([
        ("hazards", hazards),
        ("time", time),
        ("host", format!("{:.3} s, {simd} × {threads}", report.host_seconds)),
    ]);
    let title = format!("{} at {workload} on {}\n", recipe.name, recipe.soc.name());
    let json = json!({
        "ok": trial.problems().is_empty(),
        "verified": (!arguments.no_verify).then(|| trial.problems().is_empty()),
        "max_error": comparison.map(|comparison| comparison.max_error),
        // JSON has no infinity.
        "end_to_end_error": comparison.filter(|it| it.mismatch.is_none()).map(|it| it.end_to_end_error.min(f64::MAX)),
        "mismatch": comparison.and_then(|comparison| comparison.mismatch.as_ref()),
        "losses": Vec::from_iter(trial.losses.iter().map(|loss| loss.json())),
        "random_inputs": random,
        "seed": seed,
        "hazards": report.hazards,
        "time_us": report.time_us,
        "tflops": tflops,
        "instructions": report.instructions,
        "host_seconds": report.host_seconds,
        "simd": simd.to_string(),
        "threads": threads,
    });
    let text =
        title + &table(rows.into_iter().map(|(name, value)| vec![format!("  {name}"), value]));
    Ok(Outcome { ok: trial.problems().is_empty(), text, json: merged(workload.json(), json) })
}

/// A kernel takes its numbers as f32, so one that would vanish or overflow there is refused.
fn scalar(text: &str) -> Result<(String, f32), String> {
    let (name, exact) = assignment::<f64>(text)?;
    let held = exact as f32;
    let fits = held.is_normal() || f64::from(held) == exact || exact.is_nan();
    if fits { Ok((name, held)) } else { Err(format!("f32 cannot hold {exact:e}")) }
}

/// The inputs that the kernel reads and no file gives.
fn random_inputs<'a>(workload: &'a Workload, files: &Files) -> Vec<&'a str> {
    let names = workload.inputs().map(|(name, _)| name);
    names.filter(|name| workload.reads(name) && lookup(files, name).is_none()).collect()
}

/// A saved result of real inputs looks real, even if an input that was forgotten is random.
fn refuse_to_invent(
    arguments: &Arguments,
    workload: &Workload,
    files: &Files,
    random: &[&str],
) -> Result<()> {
    if arguments.output.is_none() || files.is_empty() || arguments.seed.is_some() {
        return Ok(());
    }
    ensure!(
        random.is_empty(),
        "--output would save a result of random values, since no --input gives {}; \
         add the missing inputs, or --seed N to have them random",
        text::list(random.iter().map(|name| format!("`{name}`")))
    );
    let has_groups = arguments.details.groups.is_some() || lookup(files, "group_list").is_some();
    ensure!(
        has_groups || workload.recipe.op.groups().is_none(),
        "--output would save a result of made-up groups; add --groups or --input group_list=FILE, \
         or --seed N for an even split"
    );
    Ok(())
}

/// The rows that say whether the kernel is right, and how near its result is to the exact one.
fn describe_values(trial: &Trial) -> Vec<(&'static str, String)> {
    let mut rows = match &trial.comparison {
        None => vec![("values", "not verified".to_owned())],
        Some(comparison) if comparison.mismatch.is_some() => vec![("values", "WRONG".to_owned())],
        Some(comparison) => {
            let (error, exact) = (comparison.max_error, comparison.end_to_end_error);
            let verdict = if trial.losses.is_empty() {
                format!("verified against an f64 reference; largest error {error:.2e}")
            } else {
                "verified, as far as the recipe's types hold them".to_owned()
            };
            let end_to_end = format!(
                "largest error {exact:.2e} against exact arithmetic on the inputs, in values up to {:.2e}",
                comparison.largest_value
            );
            vec![("values", verdict), ("end to end", end_to_end)]
        }
    };
    if !trial.losses.is_empty() {
        let places = trial.losses.iter().map(|loss| format!("{} in {}", loss.kind(), loss.place()));
        rows.push(("lost", text::list(places)));
    }
    rows
}
