//! `socs`: the chips.

use anyhow::Result;
use catlass_runtime::kernel::Space;
use catlass_runtime::{DType, Provenance, Soc, text};
use serde_json::{Map, Value, json};

use crate::cli::Outcome;
use crate::cli::display::table;
use crate::tools::Session;
use crate::tools::check::key_of;

pub(in crate::cli) fn execute(session: &Session) -> Result<Outcome> {
    let socs = match session.chip() {
        Some(soc) => vec![soc.clone()],
        None => Soc::names().map(Soc::named).collect::<Result<_, _>>()?,
    };
    let header = ["chip", "cubes", "MHz", "f16 TFLOPS"].map(String::from).into_iter();
    let header = header
        .chain(Space::ALL.iter().map(Space::to_string))
        .chain(["L2", "HBM", "times"].map(String::from));
    let text = table(std::iter::once(header.collect()).chain(socs.iter().map(row)));
    Ok(Outcome {
        ok: true,
        text,
        json: json!({"socs": socs.iter().map(describe).collect::<Vec<_>>()}),
    })
}

fn row(soc: &Soc) -> Vec<String> {
    let peak =
        soc.peak_tflops(DType::F16).map_or_else(|| "-".to_owned(), |peak| format!("{peak:.0}"));
    let sizes = Space::ALL
        .iter()
        .map(|&space| soc.capacity(space) as u64)
        .chain([soc.l2_bytes(), soc.hbm_bytes()]);
    let basics = [soc.name().to_owned(), soc.cube_cores().to_string(), soc.mhz().to_string(), peak];
    let (provenance, lender) = provenance(soc);
    let times = lender.map_or(provenance.to_owned(), |it| format!("{provenance} from {it}"));
    basics.into_iter().chain(sizes.map(text::size)).chain([times]).collect()
}

/// Where the chip's timing parameters come from in a word, and the chip that lends them.
fn provenance(soc: &Soc) -> (&'static str, Option<&str>) {
    match soc.provenance() {
        Provenance::Fitted(_) => ("fitted", None),
        Provenance::Borrowed(lender) => ("borrowed", Some(lender)),
        Provenance::Uncalibrated => ("uncalibrated", None),
    }
}

fn describe(soc: &Soc) -> Value {
    let peak = |&dtype: &DType| Some((dtype.to_string(), json!(soc.peak_tflops(dtype)?)));
    let mut bytes: Map<_, _> =
        Space::ALL.iter().map(|&space| (key_of(space), json!(soc.capacity(space)))).collect();
    bytes.extend([
        ("l2".to_owned(), json!(soc.l2_bytes())),
        ("hbm".to_owned(), json!(soc.hbm_bytes())),
    ]);
    let (provenance, lender) = provenance(soc);
    json!({
        "name": soc.name(),
        "architecture": soc.architecture(),
        "cube_cores": soc.cube_cores(),
        "vector_cores": soc.cube_cores() * soc.vectors_per_cube(),
        "mhz": soc.mhz(),
        "calibration": soc.calibration(),
        "provenance": provenance,
        "borrowed_from": lender,
        "event_ids": soc.event_ids(),
        "bytes": bytes,
        "peak_tflops": DType::ALL.iter().filter_map(peak).collect::<Map<_, _>>(),
    })
}
