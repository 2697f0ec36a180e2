//! `profile`: time, without values or hazards.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::{Device, Soc};
use serde_json::json;

use crate::cli::shape::{ShapeArgument, assignment};
use crate::cli::simulate::Workload;
use crate::cli::{Context, Outcome, gauge, table};
use crate::emit::Templates;
use crate::load;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    /// MxNxK
    #[arg(long)]
    shape: ShapeArgument,

    /// Use only this many cube cores
    #[arg(long, value_name = "N")]
    cores: Option<usize>,

    /// What L2 holds at the start
    #[arg(long, value_enum, default_value_t = Cache::Cold, ignore_case = true)]
    cache: Cache,

    /// The elements from one line of a matrix to the next, as in a=4100
    #[arg(long = "pitch", value_name = "NAME=N", value_parser = assignment::<usize>, value_delimiter = ',')]
    pitches: Vec<(String, usize)>,

    /// alpha or beta of a linear combination; each is 1 by default
    #[arg(long = "set", value_name = "NAME=NUMBER", value_parser = assignment::<f32>)]
    scalars: Vec<(String, f32)>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Cache {
    /// Nothing
    Cold,
    /// What an identical launch has left
    Warm,
}

pub(in crate::cli) fn execute(arguments: &Arguments, context: &mut Context) -> Result<Outcome> {
    let plan = context.plan(&arguments.recipe)?;
    let (recipe, shape) = (&plan.config.recipe, arguments.shape.shape()?);
    let soc = &recipe.soc;
    let gemm = load::kernel(&plan, &Templates::built_in()?)?;
    let workload = Workload::new(recipe, shape, &arguments.pitches, &arguments.scalars)?;

    let mut npu = Device::timing_only(soc.clone());
    npu.set_cores(arguments.cores.unwrap_or(soc.cube_cores()))?;
    let call = workload.allocate(&mut npu)?;
    let (cache, launches) = if arguments.cache == Cache::Warm { ("warm", 2) } else { ("cold", 1) };
    for _ in 0..launches {
        gemm.call(&mut npu, &call)?;
    }
    let report = npu.synchronize()?.pop().unwrap_or_default();

    let peak = soc.peak_tflops(recipe.dtypes[0]).unwrap_or(f64::NAN) * npu.cores() as f64
        / soc.cube_cores() as f64;
    let compute_us = shape.flops() / peak / 1e6;
    let launched = report.time_us > 0.0;
    let floor_us =
        if launched { compute_us.max(memory_us(&workload, soc, arguments.cache)) } else { 0.0 };
    let peak_fraction = if launched { compute_us / report.time_us } else { 0.0 };

    let summary = [
        (
            "time",
            format!("{:.2} µs simulated, of which launch {:.1}", report.time_us, report.launch_us),
        ),
        ("floor", format!("{floor_us:.2} µs, by the roofline")),
        (
            "rate",
            format!("{:.1} TFLOPS, {:.0} % of peak", peak_fraction * peak, peak_fraction * 100.0),
        ),
        ("bound", report.bound().to_owned()),
    ];
    let shares = report.pipes.iter().chain([("hbm", report.hbm_busy), ("l2 hits", report.l2_hit)]);
    let rows = summary.into_iter().chain(shares.map(|(name, share)| (name, gauge(share))));
    let text = format!(
        "{} at {shape} on {}, {} of {} cores, {cache} cache\n{}",
        recipe.name,
        soc.name(),
        report.blocks,
        soc.cube_cores(),
        table(rows.map(|(name, value)| vec![format!("  {name}"), value]))
    );
    let json = json!({
        "ok": true,
        "name": recipe.name,
        "soc": soc.name(),
        "shape": [shape.m, shape.n, shape.k],
        "cache": cache,
        "blocks": report.blocks,
        "time_us": report.time_us,
        "floor_us": floor_us,
        "tflops": peak_fraction * peak,
        "peak_fraction": peak_fraction,
        "bound": report.bound(),
        "pipes": report.pipes,
        "hbm_busy": report.hbm_busy,
        "l2_hit": report.l2_hit,
        "instructions": report.instructions,
        "host_seconds": report.host_seconds,
    });
    Ok(Outcome { ok: true, text, json })
}

/// The least that HBM must carry: what L2 cannot hold, and when cold every input once.
fn memory_us(workload: &Workload, soc: &Soc, cache: Cache) -> f64 {
    let bytes = |desc: &catlass_runtime::TensorDesc| desc.dtype().bytes(desc.elements()) as f64;
    let read: f64 = workload
        .inputs
        .iter()
        .filter(|input| workload.reads(input.name))
        .map(|input| bytes(&input.desc))
        .sum();
    let overflow = read + bytes(&workload.output) - soc.l2_bytes() as f64;
    overflow.max(if cache == Cache::Cold { read } else { 0.0 }) / (soc.hbm_gb_s() * 1e3)
}
