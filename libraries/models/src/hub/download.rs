//! Resumable downloads, within one run or across runs.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use ureq::http::StatusCode;

use super::client::{Client, Failure, Retries, header};

/// Downloads the file into `draft`, resuming after any bytes that `draft` already holds.
pub(super) fn complete(
    client: &Client,
    url: &str,
    size: Option<u64>,
    draft: &Path,
) -> Result<(), Failure> {
    let unwritable =
        |cause| Failure::Permanent(format!("cannot write {}: {cause}", draft.display()));
    let file = OpenOptions::new().create(true).append(true).open(draft).map_err(unwritable)?;
    let style = ProgressStyle::with_template("{bar:24} {bytes}/{total_bytes} {msg}");
    let bar = ProgressBar::new(size.unwrap_or(0))
        .with_style(style.expect("the template is well formed"))
        .with_message(url.rsplit('/').next().unwrap_or_default().to_owned());
    let (mut retries, mut furthest) = (Retries::default(), 0);
    loop {
        let Err(failure) = append(client, url, size, &file, &bar).map_err(unwritable)? else {
            return file.sync_all().map_err(unwritable);
        };
        if bar.position() > furthest {
            (retries, furthest) = (Retries::default(), bar.position());
        }
        retries.wait(failure)?;
    }
}

/// Makes one download attempt. The outer error is from the disk, the inner one from the network.
fn append(
    client: &Client,
    url: &str,
    size: Option<u64>,
    mut file: &File,
    bar: &ProgressBar,
) -> io::Result<Result<(), Failure>> {
    let held = file.metadata()?.len();
    if size == Some(held) {
        return Ok(Ok(()));
    }
    let first = if size.is_some_and(|size| held < size) { held } else { 0 };
    let response = match client.get(url, first) {
        Ok(response) => response,
        Err(failure) => return Ok(Err(failure)),
    };
    let is_rest = response.status() == StatusCode::PARTIAL_CONTENT;
    let range = header(&response, "content-range").unwrap_or_default();
    if is_rest && !range.starts_with(&format!("bytes {first}-")) {
        file.set_len(0)?;
        return Ok(Err(Failure::Transient("the server sent the wrong byte range".into(), None)));
    }
    bar.set_position(if is_rest { first } else { 0 });
    file.set_len(bar.position())?;

    let (mut body, mut buffer) = (response.into_body().into_reader(), vec![0; 1 << 16]);
    loop {
        match body.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => file.write_all(&buffer[..count]).map(|()| bar.inc(count as u64))?,
            Err(cause) => return Ok(Err(Failure::Transient(cause.to_string(), None))),
        }
        if let Some(size) = size.filter(|&size| bar.position() > size) {
            file.set_len(0)?;
            return Ok(Err(Failure::Permanent(format!(
                "it has more than the {size} bytes announced"
            ))));
        }
    }
    let short = |size| {
        Failure::Transient(format!("it ends after {} of {size} bytes", bar.position()), None)
    };
    Ok(size.filter(|&size| bar.position() < size).map(short).map_or(Ok(()), Err))
}
