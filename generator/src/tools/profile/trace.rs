//! The timeline in the Trace Event Format, with the names that the vendor's simulator gives its tracks.

use catlass_runtime::kernel::Pipe;
use catlass_runtime::{Timeline, Track};
use serde_json::{Value, json};

use super::{View, vendor_name};
use crate::tools::error::Result;
use crate::tools::format::simulated;

/// The most instructions that a trace holds, which take about 15 MB.
pub(super) const SPANS: usize = 50_000;

/// The process of what belongs to no core.
const CHIP: usize = 1;

pub(super) fn render(view: &View, timeline: &Timeline) -> Result<String> {
    let title = format!("{} ({})", view.title, simulated(view.soc));
    let cut = view.describe_cut(timeline);
    let mut events = Vec::from(label("process", CHIP, CHIP, &title));
    events.extend(label("thread", CHIP, CHIP, "launch"));
    events.push(slice("launch", CHIP, CHIP, [0.0, timeline.start_us], json!({})));
    if let Some((cut, from)) = cut.as_ref().zip(timeline.cut_us) {
        events.push(slice(cut, CHIP, CHIP, [from, view.report.time_us], json!({})));
    }
    events.extend(counters(timeline));

    for (index, track) in timeline.tracks.iter().enumerate() {
        // Viewers want each thread's id to be its own across processes, and Perfetto sorts by name.
        let pid = 10 * (1 + 3 * track.block + track.lane.map_or(0, |lane| lane + 1));
        let tid = 100_000 + index;
        let core = vendor_name(track.lane, ["cubecore", "veccore"]);
        events.extend(label("process", pid, pid, &format!("core{:02}.{core}", track.block)));
        events.extend(label("thread", pid, tid, pipe_name(track.pipe)));
        events.extend(track.spans.iter().map(|span| {
            let arguments = json!({"detail": span.instruction, "code": span.source});
            slice(span.name, pid, tid, [span.start_us, span.end_us], arguments)
        }));
    }
    let notes = json!({"title": title, "cut": cut});
    Ok(json!({"displayTimeUnit": "ns", "otherData": notes, "traceEvents": events}).to_string())
}

fn pipe_name(pipe: Pipe) -> &'static str {
    match pipe {
        Pipe::Mte1 => "MTE1",
        Pipe::Mte2 => "MTE2",
        Pipe::Mte3 => "MTE3",
        Pipe::Cube => "CUBE",
        Pipe::Vector => "VECTOR",
        Pipe::Fixpipe => "FIXP",
        _ => "SCALAR",
    }
}

/// Names a process or a thread, and keeps it in the order of its id.
fn label(kind: &str, pid: usize, tid: usize, name: &str) -> [Value; 2] {
    [("name", json!({"name": name})), ("sort_index", json!({"sort_index": tid}))].map(|(what, args)| {
        json!({"ph": "M", "name": format!("{kind}_{what}"), "pid": pid, "tid": tid, "args": args})
    })
}

fn slice(name: &str, pid: usize, tid: usize, times: [f64; 2], args: Value) -> Value {
    // Viewers round the start and the length apart, and drop a slice that then overlaps the next.
    let [start, end] = times.map(|us| (us * 1e3).round());
    let (ts, dur) = (start / 1e3, (end - start) / 1e3);
    json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args})
}

/// How busy each kind of pipe is through the whole launch, as a mean over the cores.
fn counters(timeline: &Timeline) -> Vec<Value> {
    let kind = |track: &Track| (track.lane.is_some(), track.pipe);
    let mut tracks: Vec<&Track> = timeline.tracks.iter().collect();
    tracks.sort_by_key(|track| kind(track));
    let mut events = Vec::new();
    for alike in tracks.chunk_by(|a, b| kind(a) == kind(b)) {
        let core = if alike[0].lane.is_some() { "vector" } else { "cube" };
        let name = format!("{core} cores' {}", pipe_name(alike[0].pipe));
        for interval in 0..=alike[0].busy.len() {
            let busy: f64 = alike.iter().filter_map(|track| track.busy.get(interval)).sum();
            let ts = timeline.start_us + interval as f64 * timeline.interval_us;
            let args = json!({"% busy": (100.0 * busy / alike.len() as f64).round()});
            events.push(json!({"ph": "C", "name": name, "pid": CHIP, "ts": ts, "args": args}));
        }
    }
    events
}
