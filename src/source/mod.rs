//! Finds a version of the table in the upstream job's output, and reads its rows. Nothing here can write.
//!
//! [`Source`] is the way in. Each of the `kinds` of source has `discover` find the [`Part`]s that are ready, and `formats`
//! give each part's rows as lines of JSON.

#[cfg(feature = "delta")]
mod delta;
mod discover;
mod formats;
mod handle;
mod kinds;
mod part;
mod partition;

#[cfg(test)]
mod local_tests;
#[cfg(test)]
mod tests;

pub use self::discover::logged::Logged;
pub use self::discover::survey::{NotReady, Signal, SourceProblem, Survey};
pub use self::formats::corruption::Corruption;
pub use self::formats::format::{Format, may_name_a_file};
pub use self::formats::lines::Lines;
pub use self::formats::reading::{Body, Dialect, Escape, ReadOptions, Record, Unreadable};
pub use self::formats::rows::Rows;
pub use self::formats::table::TableHead;
pub use self::handle::{EventMeaning, Source};
pub use self::kinds::{DeltaVersion, Place, SourceKind, WebFile};
pub use self::part::{Fingerprint, Part, PartFolder};
use crate::storage;

/// Rises with each change to what a part gives, so that rows which an earlier reader made are not used again.
pub const READER_VERSION: u32 = 3;

pub const MARKER: &str = "_SUCCESS";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("{address} is no Databricks commit marker ({cause}), so the parts are not known")]
    CommitMarker { address: String, cause: serde_json::Error },
    #[error("{address} cannot be fetched, because {cause}")]
    Download { address: String, cause: String },
    #[error("the source has changed while it was read")]
    Changed,
    #[error("a part {0}")]
    Corrupt(#[from] Corruption),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
