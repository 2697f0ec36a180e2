//! `run`: prints the verdict on one launch.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use catlass_base::epilogue::ROW_SCALES;
use catlass_runtime::text;

use crate::cli::display::table;
use crate::cli::options::{Code, Details};
use crate::cli::{Outcome, terminal};
use crate::tools::format::micros;
use crate::tools::shape::{assignment, shape};
use crate::tools::{RunOptions, RunReport, Session, Sizes};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d; BxHxQxKV for attention. Without it, sizes come from the inputs, and the rest from 256x512x1024
    #[arg(long, value_parser = shape)]
    shape: Option<Sizes>,

    /// a, b or another input, from x.npy or model.safetensors:NAME; add .T to transpose. The rest are random
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = assignment::<String>, num_args = 1..)]
    inputs: Vec<(String, String)>,

    /// Seeds the random inputs. Beside --output and --input, it also allows them [default: 0]
    #[arg(long)]
    seed: Option<u64>,

    /// alpha or beta of a linear combination; each is 1 by default. For attention, scale or softcap
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = scalar)]
    scalars: Vec<(String, f32)>,

    #[command(flatten)]
    details: Details,

    /// Write C to a .npy (bf16 and fp8 are widened to f32) or .safetensors file; c_scale=FILE writes the scales of quantize_rows
    #[arg(long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,

    /// Skip the comparison with the CPU reference
    #[arg(long)]
    no_verify: bool,

    #[command(flatten)]
    code: Code,
    /// Host threads; results do not depend on them [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub(in crate::cli) fn execute(arguments: Arguments, session: &Session) -> Result<Outcome> {
    let Arguments {
        recipe,
        shape,
        inputs,
        seed,
        scalars,
        details,
        outputs,
        no_verify,
        code,
        threads,
    } = arguments;
    if let Some(threads) = threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    let details = details.into();
    let [output, c_scale] = by_tensor(outputs)?;
    let options = RunOptions { shape, details, inputs, seed, scalars, output, c_scale, no_verify };
    let report = code.apply_to(session).run(recipe, &options)?;
    report.hazards.iter().for_each(terminal::error);
    report.mismatch.iter().for_each(terminal::error);
    Outcome::new(report.ok, describe(&report), &report)
}

/// The files for C and for its scales. Only those two names are read as names, since a path may hold `=`.
fn by_tensor(outputs: Vec<PathBuf>) -> Result<[Option<PathBuf>; 2]> {
    let (names, mut files) = (["c", ROW_SCALES], [None, None]);
    for output in outputs {
        let named =
            output.to_str().and_then(|text| text.split_once('=')).and_then(|(name, path)| {
                Some((names.iter().position(|known| *known == name)?, PathBuf::from(path)))
            });
        let (index, path) = named.unwrap_or((0, output));
        let is_first = files[index].replace(path).is_none();
        ensure!(
            is_first,
            "--output gives two files for `{}`; the outputs are c and {ROW_SCALES}",
            names[index]
        );
    }
    Ok(files)
}

/// A kernel takes its numbers as f32, so one that would vanish or overflow there is refused.
fn scalar(text: &str) -> Result<(String, f32), String> {
    let (name, exact) = assignment::<f64>(text)?;
    let held = exact as f32;
    let fits = held.is_normal() || f64::from(held) == exact || exact.is_nan();
    if fits { Ok((name, held)) } else { Err(format!("f32 cannot hold {exact:e}")) }
}

fn describe(report: &RunReport) -> String {
    let RunReport { problem, seed, tflops, host_seconds, simd, threads, .. } = report;
    let mut rows = describe_values(report);
    if !report.losses.is_empty() {
        let places = report.losses.iter().map(|loss| format!("{} in {}", loss.kind, loss.place));
        rows.push(("lost", text::list(places)));
    }
    if !report.random_inputs.is_empty() {
        rows.push(("random", format!("{}, from seed {seed}", text::list(&report.random_inputs))));
    }
    let hazards = match report.hazards.len() {
        0 => "none".to_owned(),
        count => count.to_string(),
    };
    rows.extend([
        ("hazards", hazards),
        (
            "time",
            format!("{} µs {}; {tflops:.1} TFLOPS", micros(report.time_us), problem.time_label),
        ),
        ("host", format!("{host_seconds:.3} s, {simd} × {threads}")),
    ]);
    let rows = rows.into_iter().map(|(name, value)| vec![format!("  {name}"), value]);
    format!("{}\n{}", problem.title(), table(rows))
}

/// The rows that say whether the kernel is right, and how near its result is to the exact one.
fn describe_values(report: &RunReport) -> Vec<(&'static str, String)> {
    let (Some(error), Some(exact), Some(largest)) =
        (report.max_error, report.end_to_end_error, report.largest_value)
    else {
        let verdict = if report.mismatch.is_some() { "WRONG" } else { "not verified" };
        return vec![("values", verdict.to_owned())];
    };
    let verdict = if report.losses.is_empty() {
        format!("verified against an f64 reference; largest error {error:.2e}")
    } else {
        "verified, as far as the recipe's types hold them".to_owned()
    };
    let end_to_end = format!(
        "largest error {exact:.2e} against exact arithmetic on the inputs, in values up to {largest:.2e}"
    );
    vec![("values", verdict), ("end to end", end_to_end)]
}
