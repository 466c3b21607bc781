//! What a blob event means for the source. It is only a hint to look: nothing it names is ever fetched.

use percent_encoding::percent_decode_str;
use url::Url;

use super::envelope::Invocation;
use crate::storage::{Location, is_loopback};

#[derive(Debug, PartialEq)]
pub enum Hint {
    /// A blob in the source, by its path there.
    Blob(String),
    /// The source itself, which may be one file, or a folder above it.
    Folder,
    Elsewhere,
}

/// `None` if the invocation names no blob.
pub fn hint(invocation: &Invocation, source: Option<&Location>) -> Option<Hint> {
    let (container, name) = from_subject(invocation).or_else(|| from_blob_trigger(invocation))?;
    let prefix = match source {
        Some(Location::Blobs(source)) if source.container == container => &source.prefix,
        _ => return Some(Hint::Elsewhere),
    };
    Some(match name.strip_prefix(prefix) {
        Some(name) => Hint::Blob(name.to_owned()),
        None if prefix.starts_with(&format!("{name}/")) => Hint::Folder,
        _ => Hint::Elsewhere,
    })
}

/// The subject is the one member that every schema and every kind of blob event has.
fn from_subject(invocation: &Invocation) -> Option<(String, String)> {
    let event = invocation.input("event")?;
    let path = event.get("subject")?.as_str()?.strip_prefix("/blobServices/default/containers/")?;
    let (container, rest) = path.split_once('/')?;
    Some((container.to_owned(), rest.strip_prefix("blobs/")?.to_owned()))
}

fn from_blob_trigger(invocation: &Invocation) -> Option<(String, String)> {
    let url = Url::parse(invocation.metadata("Uri")?.as_str()?).ok()?;
    let path = percent_decode_str(url.path()).decode_utf8().ok()?;
    // An emulator's URL has the account before the container.
    let mut segments = path.split('/').skip(if is_loopback(&url) { 2 } else { 1 });
    Some((segments.next()?.to_owned(), segments.collect::<Vec<_>>().join("/")))
}
