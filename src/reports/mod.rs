//! Lines to names to writes. Nothing here knows of generations, claims or cursors.
//!
//! A part is read twice. [`Checker`] counts and indexes it, and writes nothing. Once the [`Index`] of all parts
//! has said which lines to leave out, [`Publisher`] streams the rest to the [`Destination`].

mod check;
mod checkpoint;
mod decode;
mod destination;
mod fence;
mod index;
mod key;
mod limiter;
mod lines;
mod lowercase;
mod naming;
mod publish;
mod split;
mod totals;

pub use check::{Checker, Rejection, Tally, check_all};
pub use checkpoint::Checkpoint;
pub use destination::{Destination, Found};
pub use fence::Fence;
pub use index::{Index, Unsorted};
pub use lines::{Lines, Position};
pub use naming::name_of;
pub use publish::Publisher;
pub use totals::{Counts, Totals, why_bad};

use crate::storage::{self, Pinned};

/// One JSON Lines file.
#[derive(Clone, Debug)]
pub struct Input {
    pub blob: Pinned,
    pub gzip: bool,
}

pub fn is_gzip_name(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".gz")
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("is not a whole gzip file ({0})")]
    Corrupt(String),
    #[error("stopped on request")]
    Halted,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[cfg(test)]
pub(crate) async fn input_of(bytes: impl Into<bytes::Bytes>, gzip: bool) -> Input {
    let (storage, bytes) = (storage::Storage::memory(), bytes.into());
    let version = storage.put("part", bytes.clone(), &storage::PutOptions::default()).await.unwrap();
    Input { blob: storage.pin("part", &version.etag, bytes.len() as u64), gzip }
}

#[cfg(test)]
pub(crate) fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
