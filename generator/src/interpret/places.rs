//! The `file:line` that a report gives for a position in an interpreted kernel.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use catlass_runtime::kernel::isa::Purpose;

use catlass_language::Refusal;
use catlass_language::tree::Site;
use proc_macro2::LineColumn;

use super::{KERNEL, TILING};
use crate::Error;
use crate::emit::device::DeviceFiles;
use crate::emit::print::Printed;

/// Names a line of a user's template, or else the line of the file that `generate` would write. For a
/// hazard, that file is saved in the user's cache folder, so that the line can be opened.
pub(super) struct Places {
    pub files: DeviceFiles,
    /// Most kernels never get a report, so the files are printed only when one needs a line.
    printed: OnceLock<[Printed; 2]>,
    saved: [OnceLock<Option<PathBuf>>; 2],
}

impl Places {
    pub fn new(files: DeviceFiles) -> Self {
        Self { files, printed: OnceLock::new(), saved: Default::default() }
    }

    pub fn of(&self, Site { module, line, column }: Site, purpose: Purpose) -> String {
        let (index, file) = match module {
            TILING => (0, &self.files.tiling),
            KERNEL => (1, &self.files.kernel),
            _ => return super::RUNTIME_NAME.to_owned(),
        };
        file.body.origins.get(&line).cloned().unwrap_or_else(|| {
            let print = || self.files.print().expect("the files have been parsed before");
            let printed = &self.printed.get_or_init(print)[index];
            let saved = match purpose {
                Purpose::Hazard => {
                    self.saved[index].get_or_init(|| save(&file.name, &printed.text)).as_deref()
                }
                Purpose::Label => None,
            };
            let path = saved.unwrap_or(Path::new(&file.name));
            format!("{}:{}", path.display(), printed.line_of(LineColumn { line, column }))
        })
    }

    pub fn error(&self, Refusal { site, problem }: Refusal) -> Error {
        Error::Template { place: self.of(site, Purpose::Label), problem }
    }
}

/// Saves a file in a folder that is named for its text, so that a path always shows the same lines.
fn save(name: &str, text: &str) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let path =
        dirs::cache_dir()?.join(format!("catlass-gen/kernels/{:016x}/{name}", hasher.finish()));
    let folder = path.parent()?;
    std::fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(text.as_bytes()).ok()?;
    file.persist(&path).ok().map(|_| path)
}
