//! The `file:line` that a report gives for a position in an interpreted kernel.

use std::sync::OnceLock;

use catlass_language::Refusal;
use catlass_language::tree::Site;
use proc_macro2::LineColumn;

use super::{KERNEL, TILING};
use crate::Error;
use crate::emit::device::DeviceFiles;
use crate::emit::print::Printed;

/// Names a line of a user's template, or else the line of the file that `generate` would write.
pub(super) struct Places {
    pub files: DeviceFiles,
    /// Most kernels never get a report, so the files are printed only when one needs a line.
    printed: OnceLock<[Printed; 2]>,
}

impl Places {
    pub fn new(files: DeviceFiles) -> Self {
        Self { files, printed: OnceLock::new() }
    }

    pub fn of(&self, Site { module, line, column }: Site) -> String {
        let (index, file) = match module {
            TILING => (0, &self.files.tiling),
            KERNEL => (1, &self.files.kernel),
            _ => return super::RUNTIME_NAME.to_owned(),
        };
        file.body.origins.get(&line).cloned().unwrap_or_else(|| {
            let print = || self.files.print().expect("the files have been parsed before");
            let line = self.printed.get_or_init(print)[index].line_of(LineColumn { line, column });
            format!("{}:{line}", file.name)
        })
    }

    pub fn error(&self, Refusal { site, problem }: Refusal) -> Error {
        Error::Template { place: self.of(site), problem }
    }
}
