//! Finding a generation in the upstream job's output, and reading its rows. Nothing here can write.

// Finding.
mod databricks;
#[cfg(feature = "delta")]
mod delta;
mod delta_log;
mod folder;
mod handle;
mod listing;
mod logged;
mod part;
mod readiness;
mod survey;

// Reading.
mod bare_numbers;
mod codec;
mod compact;
mod corruption;
mod csv;
mod decode;
mod decompress;
mod documents;
mod format;
mod hadoop;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod reading;
mod rows;
mod splitter;

#[cfg(test)]
mod local_tests;
#[cfg(test)]
mod tests;

pub use self::bare_numbers::bare_number_hint;
pub use self::compact::compact_json;
pub use self::corruption::Corruption;
pub use self::format::{Format, may_name_a_file};
pub use self::handle::{EventMeaning, Source};
pub use self::lines::Lines;
pub use self::logged::Logged;
pub use self::part::{Fingerprint, Part, PartFolder, Place};
pub use self::reading::{Body, Dialect, Reading, Record, Row, Unreadable};
pub use self::rows::Rows;
pub use self::survey::{NotReady, Obstacle, Signal, Survey};
use crate::storage;

/// Rises with each change to what a part gives, so that rows which an earlier reader made are not used again.
pub const READER_VERSION: u32 = 2;

pub const MARKER: &str = "_SUCCESS";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("{address} is no Databricks commit marker ({cause}), so the parts are not known")]
    CommitMarker { address: String, cause: serde_json::Error },
    #[error("a part {0}")]
    Corrupt(#[from] Corruption),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
