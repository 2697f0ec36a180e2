//! A program's launch, as the profiler's files show it.

use catlass_runtime::kernel::Space;
use catlass_runtime::kernel::isa::Memory;
use catlass_runtime::program::Launched;
use catlass_runtime::{Soc, text};

use crate::tools::format::{micros, simulated};
use crate::tools::profile::{Occupant, View, describe_pipe, traffic_rows};

pub(super) fn of<'a>(Launched { report, usage }: &'a Launched, soc: &'a Soc) -> View<'a> {
    let time = format!(
        "{} µs, of which launch {:.1}; {}",
        micros(report.time_us),
        report.launch_us,
        simulated(soc)
    );
    let hazards = match &report.hazards[..] {
        [] => "none".to_owned(),
        all => text::list(all.iter().map(ToString::to_string)),
    };
    let mut summary = vec![("time", time), ("bound", describe_pipe(report.bound()))];
    summary.extend(traffic_rows(report));
    summary.push(("hazards", hazards));

    let occupant = |&space: &Space| {
        let bytes = usage.reach[Memory::of(space) as usize];
        let detail = format!("up to byte {bytes}");
        (bytes > 0).then(|| Occupant { space, holds: "touched".into(), detail, stages: 1, bytes })
    };
    View {
        name: &report.kernel,
        title: format!("{} on {}", report.kernel, soc.name()),
        soc,
        report,
        summary,
        advice: Vec::new(),
        cube: usage
            .factors
            .and_then(|dtype| soc.peak_tflops(dtype))
            .map(|peak| [usage.flops, peak]),
        buffers: Space::ALL.iter().filter_map(occupant).collect(),
        recipe: None,
    }
}
