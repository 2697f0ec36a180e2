//! Keeps what one core's pipes did, in bounded room, for a [`Timeline`].

use std::sync::Arc;

use catlass_base::{Pipe, Result, Soc, Span, Timeline, Track};

use super::Answers;
use crate::sim::isa::{CoreId, PIPES, Purpose};
use crate::sim::launch::Launch;
use crate::sim::stream::Stream;

/// The most intervals that an overview has. At least half of them are used.
const BINS: usize = 1024;

pub(super) struct Recorder {
    room: usize,
    /// The start and end of each pipe's first instructions.
    spans: [Vec<[f64; 2]>; PIPES],
    is_last_kept: [bool; PIPES],
    /// The earliest start of an instruction that found no room.
    first_lost: f64,
    /// Each pipe's busy cycles in intervals of `bin_cycles`, which doubles as the launch goes on.
    bins: [Vec<f64>; PIPES],
    bin_cycles: f64,
}

impl Recorder {
    pub fn new(room: usize) -> Self {
        let (spans, bins) = (Default::default(), std::array::from_fn(|_| vec![0.0; BINS]));
        Self {
            room,
            spans,
            is_last_kept: [false; _],
            first_lost: f64::INFINITY,
            bins,
            bin_cycles: 1.0,
        }
    }

    #[inline(never)]
    pub fn record(&mut self, pipe: usize, start: f64, end: f64) {
        match self.room.checked_sub(1) {
            Some(room) => {
                self.room = room;
                self.spans[pipe].push([start, end]);
            }
            None => self.first_lost = self.first_lost.min(start),
        }
        self.is_last_kept[pipe] = self.spans[pipe].last() == Some(&[start, end]);
        self.add_to_bins(pipe, start, end);
    }

    /// Adds a further instruction of a run to the span of its first.
    #[inline(never)]
    pub fn extend(&mut self, pipe: usize, start: f64, end: f64) {
        if let Some([_, last_end]) = self.spans[pipe].last_mut().filter(|_| self.is_last_kept[pipe])
        {
            *last_end = end;
        }
        self.add_to_bins(pipe, start, end);
    }

    fn add_to_bins(&mut self, pipe: usize, start: f64, end: f64) {
        self.widen_to(end);
        let width = self.bin_cycles;
        for bin in (start / width) as usize..=(end / width) as usize {
            let from = bin as f64 * width;
            self.bins[pipe][bin] += end.min(from + width) - start.max(from);
        }
    }

    fn widen_to(&mut self, end: f64) {
        while end >= self.bin_cycles * BINS as f64 {
            for bins in &mut self.bins {
                *bins = bins.chunks(2).map(|pair| pair[0] + pair[1]).collect();
                bins.resize(BINS, 0.0);
            }
            self.bin_cycles *= 2.0;
        }
    }
}

/// `end` is the cycle at which the last core finished.
pub(super) fn timeline(
    launch: &Arc<Launch>,
    soc: &Soc,
    recorders: Vec<Recorder>,
    launch_us: f64,
    end: f64,
    answers: Answers,
) -> Result<Timeline> {
    let time_us = |cycle: f64| launch_us + cycle / soc.mhz();
    let cut = recorders.iter().fold(f64::INFINITY, |cut, recorder| cut.min(recorder.first_lost));
    let mut timeline = Timeline::default();
    (timeline.start_us, timeline.cut_us) = (launch_us, cut.is_finite().then(|| time_us(cut)));
    for (core, mut recorder) in launch.cores(soc).into_iter().zip(recorders) {
        recorder.widen_to(end);
        recorder.spans.iter_mut().for_each(|spans| spans.retain(|[start, _]| *start < cut));
        let width = recorder.bin_cycles;
        timeline.interval_us = width / soc.mhz();
        let mut spans = describe(launch, soc, core, &recorder.spans, time_us, answers)?;
        for pipe in Pipe::IN_FLOW {
            let bins = &recorder.bins[pipe as usize][..=(end / width) as usize];
            if bins.iter().any(|&busy| busy > 0.0) {
                let spans = std::mem::take(&mut spans[pipe as usize]);
                let busy = bins.iter().map(|busy| busy / width).collect();
                timeline.tracks.push(Track::new(core.block, core.lane, pipe, spans, busy));
            }
        }
    }
    Ok(timeline)
}

/// Time keeps no more of an instruction than its cost, so the program is run again to name them.
fn describe(
    launch: &Arc<Launch>,
    soc: &Soc,
    core: CoreId,
    times: &[Vec<[f64; 2]>; PIPES],
    time_us: impl Fn(f64) -> f64,
    answers: Answers,
) -> Result<[Vec<Span>; PIPES]> {
    let mut spans: [Vec<Span>; PIPES] = Default::default();
    let mut left: usize = times.iter().map(Vec::len).sum();
    let mut stream = Stream::open(launch, soc, core, None)?;
    let mut reads = 0..;
    while left > 0
        && let Ok(Some(instruction)) = stream.peek()
    {
        let pipe = instruction.pipe as usize;
        if instruction.op.has_data()
            && let Some(&[start, end]) = times[pipe].get(spans[pipe].len())
        {
            let (op, source) =
                (&instruction.op, instruction.site.describe(&*launch.places, Purpose::Label));
            spans[pipe].push(Span::new(
                time_us(start)..time_us(end),
                op.name(),
                op.to_string(),
                source,
            ));
            left -= 1;
        }
        if instruction.op.is_answered() {
            stream.answer = reads.next().and_then(|read| answers(core, read)).unwrap_or(0);
        }
        stream.advance();
    }
    Ok(spans)
}
