//! The profile as one page that needs no network and no other file.

use std::collections::HashMap;

use catlass_runtime::kernel::Space;
use catlass_runtime::{Timeline, Track, text};
use serde_json::{Value, json};

use super::{Occupant, View, bytes_moved, rate, shares};
use crate::tools::chart::{self, COLOURS, Chart, Series};
use crate::tools::error::Result;

/// The most instructions that a page shows, which take about 2 MB.
pub(super) const SPANS: usize = 20_000;

const PAGE: &str = include_str!("../../../../templates/report/page.html.tera");
const STYLE: &str = include_str!("../../../../templates/report/page.css");
const SCRIPT: &str = include_str!("../../../../templates/report/timeline.js");

pub(super) fn render(view: &View, timeline: &Timeline) -> Result<String> {
    let share =
        |(name, share): (_, f64)| json!({"name": name, "percent": (share * 100.0).round() as u32});
    let row = |(name, text), is_advice| json!({"name": name, "text": text, "is_advice": is_advice});
    let summary = view.summary.iter().cloned().map(|it| row(it, false));
    let advice = view.advice.iter().cloned().map(|it| row(it, true));
    let data = json!({
        "title": view.title,
        "summary": summary.chain(advice).collect::<Vec<_>>(),
        "shares": shares(view.report).map(share).collect::<Vec<_>>(),
        "cut": view.describe_cut(timeline),
        // Nothing in a script element may look like its end.
        "timeline": timeline_data(view, timeline).to_string().replace('<', "\\u003c"),
        "roofline": view.cube.map(|cube| roofline(view, cube).svg()).transpose()?,
        "buffers": buffer_map(view),
        "recipe": view.recipe,
        "style": STYLE,
        "script": SCRIPT,
    });
    chart::render(PAGE, &data)
}

/// What `timeline.js` draws. Most instructions recur, so a span refers to its text by number.
fn timeline_data(view: &View, timeline: &Timeline) -> Value {
    let (mut texts, mut numbers) = (Vec::new(), HashMap::new());
    let mut track = |track: &Track| {
        let spans = track.spans.iter().map(|span| {
            let text = [span.instruction.clone(), span.source.clone()];
            let number = *numbers.entry(text).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() - 1
            });
            let [start, end] = [span.start_us, span.end_us].map(|us| (us * 1e4).round() / 1e4);
            json!([start, end, number])
        });
        let spans: Vec<Value> = spans.collect();
        let ninths = track.busy.iter().map(|busy| char::from(b'0' + (busy * 9.0).round() as u8));
        json!({
            "core": track.lane.map_or(format!("cube {}", track.block), |lane| format!("vector {}.{lane}", track.block)),
            "pipe": track.pipe,
            "spans": spans,
            "ninths": ninths.collect::<String>(),
        })
    };
    let tracks: Vec<Value> = timeline.tracks.iter().map(&mut track).collect();
    json!({
        "start": timeline.start_us,
        "end": view.report.time_us,
        "cut": timeline.cut_us,
        "interval": timeline.interval_us,
        "tracks": tracks,
        "texts": texts,
    })
}

/// A roof for L2 and one for HBM, and the kernel under each by the bytes that it moved there.
fn roofline(&View { soc, report, .. }: &View, [flops, peak]: [f64; 2]) -> Chart {
    let rate = rate(report, flops) / 1e6;
    let levels =
        [("L2", soc.l2_gb_s()), ("HBM", soc.hbm_gb_s())].into_iter().zip(bytes_moved(report));
    let mut chart = Chart { axes: ["FLOP per byte", "TFLOPS, simulated"], ..Chart::default() };
    let mut intensities = Vec::new();
    for (((name, gb_s), bytes), colour) in levels.zip(COLOURS) {
        let intensity = (bytes > 0 && flops > 0.0).then(|| flops / bytes as f64);
        let ridge = peak * 1e3 / gb_s;
        intensities.extend(intensity.into_iter().chain([ridge]));
        chart.lines.push((colour, vec![[ridge, peak], [f64::MAX, peak]]));
        chart.series.push(Series {
            name: format!("{name}: {gb_s:.0} GB/s, and this kernel's bytes there"),
            colour,
            points: Vec::from_iter(intensity.map(|intensity| [intensity, rate])),
        });
    }
    let least = intensities.iter().copied().fold(f64::MAX, f64::min) / 8.0;
    let most = intensities.iter().copied().fold(0.0, f64::max) * 8.0;
    let lowest = (least * soc.hbm_gb_s() / 1e3).min(if rate > 0.0 { rate / 4.0 } else { peak });
    for (_, line) in &mut chart.lines {
        let ridge = line[0][0];
        line.insert(0, [least, peak * least / ridge]);
    }
    Chart { ranges: [[least, most], [lowest, 2.0 * peak]], ..chart }
}

/// Each of the chip's buffers, with a box for each slot in it.
fn buffer_map(View { soc, buffers, .. }: &View) -> Vec<Value> {
    let space = |&space: &Space| {
        let capacity = Some(soc.capacity(space)).filter(|&bytes| bytes > 0)?;
        let within = || buffers.iter().filter(move |it| it.space == space);
        let slots = |Occupant { holds, detail, stages, bytes, .. }: &Occupant| {
            // The same data has the same colour in every buffer.
            let first = buffers.iter().position(|other| other.holds == *holds);
            json!({
                "holds": holds,
                "detail": detail,
                "stages": stages,
                "percent": 100.0 * (bytes / stages) as f64 / capacity as f64,
                "colour": COLOURS[first.unwrap_or(0) % COLOURS.len()],
            })
        };
        let used = within().map(|it| it.bytes).sum();
        let [used, capacity] = [used, capacity].map(|bytes| text::size(bytes as u64));
        Some(json!({
            "name": space.to_string(),
            "fill": format!("{used} of {capacity}"),
            "contents": within().map(slots).collect::<Vec<_>>(),
        }))
    };
    Space::ALL.iter().filter_map(space).collect()
}
