//! The SoC file that a fit is written to.

use std::path::{Path, PathBuf};

use crate::emit::BANNER;
use crate::emit::folder::{Output, Update};
use crate::emit::inputs::Inputs;
use crate::emit::ownership::Writer;
use crate::tools::error::Result;

pub(crate) struct SocFile<'a> {
    writer: Writer<'a>,
    name: &'a Path,
}

impl<'a> SocFile<'a> {
    /// Fails before the fit, not after it, if the file may not be replaced.
    pub fn claim(path: &'a Path, inputs: &'a Inputs, force: bool) -> Result<Self> {
        let writer = Writer {
            command: "calibrate",
            folder: path.parent().unwrap_or(path),
            inputs,
            force,
            wrote_unstamped: &|_, text| text.contains(&format!("{BANNER} calibrate, ")),
        };
        let file = Self { writer, name: path.file_name().unwrap_or_default().as_ref() };
        file.update("").map(|_| file)
    }

    /// Returns the backups.
    pub fn write(&self, keys: &str) -> Result<Vec<PathBuf>> {
        let output = Output::open(self.writer.folder)?;
        Ok(output.apply(&self.update(keys)?)?)
    }

    fn update(&self, keys: &str) -> Result<Update> {
        let text = format!("# {BANNER} calibrate, which replaces it unless you edit it.\n{keys}");
        Ok(self.writer.propose(&[(self.name.to_owned(), text)].into(), &[])?.approve()?)
    }
}
