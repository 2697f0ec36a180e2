//! Text to tokens, and back.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use catlass_runtime::text;
use serde::de::IgnoredAny;

use crate::{Error, Result};

/// About three times the size of the largest known tokenizer file.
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
        // A file may keep padding and truncation from training, which would silently change the
        // prompt.
        inner.with_padding(None).with_truncation(None).map_err(Error::in_file(&path))?;
        Ok(Self { path, inner })
    }

    /// Encodes `text` as token ids, including any special tokens that the tokenizer adds, such as
    /// BOS.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(guarded(&self.path, || self.inner.encode(text, true))?.get_ids().to_vec())
    }

    /// Returns a stream that decodes the tokens following `prompt`, one at a time.
    pub fn stream(&self, prompt: &[u32]) -> Result<TextStream<'_>> {
        let mut decoder = self.inner.decode_stream(true);
        let mut push = move |id| guarded(&self.path, || decoder.step(id));
        prompt.iter().try_for_each(|&id| push(id).map(drop))?;
        Ok(TextStream(Box::new(push)))
    }
}

/// Turns a panic into an error: the `tokenizers` crate panics on some files that are valid JSON but
/// not valid tokenizers.
fn guarded<T>(path: &Path, work: impl FnOnce() -> tokenizers::Result<T>) -> Result<T> {
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    done.unwrap_or_else(|_| Err("it is not a usable tokenizer".into()))
        .map_err(Error::in_file(path))
}

/// Decodes the tokens generated after a prompt, one at a time.
pub struct TextStream<'a>(Box<dyn FnMut(u32) -> Result<Option<String>> + 'a>);

impl TextStream<'_> {
    /// Returns the text that token `id` adds. The text is empty for a special token, or while a
    /// multi-byte character is incomplete.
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
