//! The page, the trace and the tables that show one launch, of a recipe or of an Ascend C program.

use std::path::PathBuf;
use std::sync::Arc;

use catlass_runtime::kernel::Space;
use catlass_runtime::{Report, Soc, Timeline};

use super::{WrittenFile, page, trace, vendor};
use crate::tools::Result;
use crate::tools::format::micros;
use crate::tools::reader::{Extensions, save};

/// What the files say of a launch.
pub(crate) struct View<'a> {
    pub name: &'a str,
    pub title: String,
    pub soc: &'a Soc,
    pub report: &'a Report,
    /// Lines of text, each with its heading.
    pub summary: Vec<(&'static str, String)>,
    pub advice: Vec<(&'static str, String)>,
    /// The operations of the cube, and its peak in TFLOPS.
    pub cube: Option<[f64; 2]>,
    pub buffers: Vec<Occupant>,
    pub recipe: Option<String>,
}

/// Equal slots in one of a core's buffers.
pub(crate) struct Occupant {
    pub space: Space,
    pub holds: String,
    pub detail: String,
    pub stages: usize,
    /// Of all the stages.
    pub bytes: usize,
}

impl View<'_> {
    pub(super) fn describe_cut(&self, timeline: &Timeline) -> Option<String> {
        let spans: usize = timeline.tracks.iter().map(|track| track.spans.len()).sum();
        let (cut, all) = (micros(timeline.cut_us?), micros(self.report.time_us));
        Some(format!(
            "single instructions are cut after the first {spans}, at {cut} of {all} µs; the rest shows how busy each pipe is"
        ))
    }
}

type Render = fn(&View, &Timeline) -> Result<String>;

/// The files that have been asked for.
pub(crate) struct Files<'a> {
    /// Each with its option, and the most instructions that it shows.
    pictures: Vec<(&'static str, &'a PathBuf, usize, Render)>,
    tables: Option<&'a PathBuf>,
}

impl<'a> Files<'a> {
    pub fn new(
        html: &'a Option<PathBuf>,
        trace: &'a Option<PathBuf>,
        csv: &'a Option<PathBuf>,
    ) -> Result<Self> {
        Extensions::PAGE.check(html)?;
        Extensions::TRACE.check(trace)?;
        let page = html.iter().map(|path| ("--html", path, page::SPANS, page::render as Render));
        let trace =
            trace.iter().map(|path| ("--trace", path, trace::SPANS, trace::render as Render));
        Ok(Self { pictures: page.chain(trace).collect(), tables: csv.as_ref() })
    }

    /// Each file, with the option that names it.
    pub fn paths(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let tables = self
            .tables
            .into_iter()
            .flat_map(|folder| vendor::FILES.map(|name| ("--csv", folder.join(name))));
        self.pictures.iter().map(|&(option, path, ..)| (option, path.clone())).chain(tables)
    }

    pub fn most_spans(&self) -> Option<usize> {
        self.pictures.iter().map(|&(_, _, spans, _)| spans).max()
    }

    /// `timeline` gives the launch's timeline, with about so many instructions.
    pub fn write(
        &self,
        view: &View,
        timeline: impl Fn(usize) -> Result<Arc<Timeline>>,
    ) -> Result<Vec<WrittenFile>> {
        let mut files = Vec::new();
        for &(_, path, spans, render) in &self.pictures {
            let timeline = timeline(spans)?;
            save(path, &render(view, &timeline)?)?;
            files.push(WrittenFile { path: path.clone(), cut: view.describe_cut(&timeline) });
        }
        if let Some(folder) = self.tables {
            for (name, contents) in vendor::render(view)? {
                save(&folder.join(name), &contents)?;
                files.push(WrittenFile { path: folder.join(name), cut: None });
            }
        }
        Ok(files)
    }
}
