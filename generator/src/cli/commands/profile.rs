//! `profile`: time, without values or hazards.

use std::path::PathBuf;

use anyhow::Result;
use catlass_runtime::{Device, Soc, TensorDesc};
use serde_json::json;

use crate::cli::shape::{Details, Sizes, assignment, shape};
use crate::cli::simulate::Workload;
use crate::cli::{Context, Outcome, gauge, merged, table};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The recipe
    recipe: PathBuf,

    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d
    #[arg(long, value_parser = shape)]
    shape: Sizes,

    /// Use only this many cube cores
    #[arg(long, value_name = "N")]
    cores: Option<usize>,

    /// What L2 holds at the start
    #[arg(long, value_enum, default_value_t = Cache::Cold, ignore_case = true)]
    cache: Cache,

    #[command(flatten)]
    details: Details,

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
    let (plan, gemm) = context.kernel(&arguments.recipe)?;
    let (recipe, soc) = (&plan.config.recipe, &plan.config.recipe.soc);
    let workload = Workload::new(
        recipe,
        Some(&arguments.shape),
        &arguments.details,
        &mut [],
        &arguments.scalars,
    )?;

    let mut npu = Device::timing_only(soc.clone());
    npu.set_cores(arguments.cores.unwrap_or(soc.cube_cores()))?;
    let call = workload.allocate(&mut npu)?;
    let (cache, launches) = if arguments.cache == Cache::Warm { ("warm", 2) } else { ("cold", 1) };
    for _ in 0..launches {
        gemm.call(&mut npu, &call)?;
    }
    let report = npu.synchronize()?.pop().unwrap_or_default();

    let peak = soc.peak_tflops(plan.config.supply().factors[0]).unwrap_or(f64::NAN)
        * npu.cores() as f64
        / soc.cube_cores() as f64;
    let compute_us = workload.flops() / peak / 1e6;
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
        "{} at {workload} on {}, {} of {} cores, {cache} cache\n{}",
        recipe.name,
        soc.name(),
        report.blocks,
        soc.cube_cores(),
        table(rows.map(|(name, value)| vec![format!("  {name}"), value]))
    );
    let json = json!({
        "ok": true,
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
    Ok(Outcome { ok: true, text, json: merged(workload.json(), json) })
}

/// The least that HBM must carry: what L2 cannot hold, and when cold every input once.
fn memory_us(workload: &Workload, soc: &Soc, cache: Cache) -> f64 {
    let bytes = |(name, desc): (&str, &TensorDesc)| {
        desc.dtype().bytes(desc.elements()) as f64 * workload.share_touched(name)
    };
    let read: f64 = workload.inputs().map(bytes).sum();
    let overflow = read + bytes(("c", &workload.request.output)) - soc.l2_bytes() as f64;
    overflow.max(if cache == Cache::Cold { read } else { 0.0 }) / (soc.hbm_gb_s() * 1e3)
}
