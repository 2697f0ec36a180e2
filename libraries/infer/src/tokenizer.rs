//! Text to tokens, and back.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use catlass_runtime::text;
use serde::de::IgnoredAny;

use crate::{Error, Result};

/// The largest that models have are a third of this.
const MAX_BYTES: u64 = 100 << 20;

/// A model's own tokenizer.
pub struct Tokenizer {
    path: PathBuf,
    inner: tokenizers::Tokenizer,
}

impl Tokenizer {
    pub(crate) fn read(path: PathBuf) -> Result<Self> {
        let json = text::read_at_most(&path, MAX_BYTES).map_err(Error::in_file(&path))?;
        serde_json::from_str::<IgnoredAny>(&json).map_err(Error::in_file(&path))?;
        let mut inner: tokenizers::Tokenizer = guarded(&path, || json.parse())?;
        // A file may keep these from training, and they would change the prompt in silence.
        inner.with_padding(None).with_truncation(None).map_err(Error::in_file(&path))?;
        Ok(Self { path, inner })
    }

    /// With any tokens that the tokenizer adds by itself, such as a first one.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(guarded(&self.path, || self.inner.encode(text, true))?.get_ids().to_vec())
    }

    /// Turns the tokens that follow a prompt into text, as they come.
    pub fn stream(&self, prompt: &[u32]) -> Result<TextStream<'_>> {
        let mut decoder = self.inner.decode_stream(true);
        let mut push = move |id| guarded(&self.path, || decoder.step(id));
        prompt.iter().try_for_each(|&id| push(id).map(drop))?;
        Ok(TextStream(Box::new(push)))
    }
}

/// The `tokenizers` crate panics on some files that are JSON but make no sense.
fn guarded<T>(path: &Path, work: impl FnOnce() -> tokenizers::Result<T>) -> Result<T> {
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    done.unwrap_or_else(|_| Err("it is not a usable tokenizer".into()))
        .map_err(Error::in_file(path))
}

/// The text after a prompt.
pub struct TextStream<'a>(Box<dyn FnMut(u32) -> Result<Option<String>> + 'a>);

impl TextStream<'_> {
    /// The text that a token adds. That is none for a special token, or while a character is incomplete.
    pub fn push(&mut self, id: u32) -> Result<String> {
        Ok((self.0)(id)?.unwrap_or_default())
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Tokenizer").field(&self.path).finish()
    }
}

impl fmt::Debug for TextStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("TextStream").finish_non_exhaustive()
    }
}
