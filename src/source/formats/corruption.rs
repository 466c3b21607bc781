//! Why a part cannot be read.

use serde::{Deserialize, Serialize};

use super::codec::Codec;

/// Each message follows the part's name in a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Corruption {
    #[error("is not a whole {} file ({cause})", codec.name())]
    Compression { codec: Codec, cause: String },
    #[error("looks like {0}, which is not what its name says")]
    Misnamed(String),
    #[error("is cut short in its last line")]
    CutShort,
    #[error("is not valid JSON at row {row} ({cause})")]
    Syntax { row: u64, cause: String },
    #[error("expands to a row that is many times MaxLineBytes ({0})")]
    Expands(usize),
    #[error("is not {encoding} at line {line}; set Encoding to that of the file, such as windows-1252")]
    Encoding { line: u64, encoding: String },
    #[error(
        "has a cell at line {0} that starts with a quote and does not end with it; if quotes are mere text, set Quote=none"
    )]
    OpenQuote(u64),
    #[error(
        "has a row at line {line} that is longer than MaxLineBytes ({limit}); if a quote is mere text there, set Quote=none"
    )]
    EndlessRow { line: u64, limit: usize },
    #[error("has no header with {} in its first 20 lines", .0.join(" and "))]
    NoHeader(Vec<String>),
    #[error("has the column {name} twice in its header, at line {line}")]
    RepeatedColumn { name: String, line: u64 },
    #[error("cannot be read as Parquet ({0})")]
    Parquet(String),
    #[error("is an encrypted Parquet file")]
    Encrypted,
    #[error("has {what} in the column {column}, which has no JSON form; Exclude leaves it out")]
    NoJsonForm { column: String, what: String },
    #[error("is in the Delta log but not in the source, as after a vacuum")]
    Missing,
    #[error("cannot be read as the Delta log describes it ({0})")]
    Table(String),
}

impl Corruption {
    pub fn may_be_mended_by_a_setting(&self) -> bool {
        matches!(self, Self::Encoding { .. } | Self::OpenQuote(_) | Self::EndlessRow { .. } | Self::NoHeader(_))
    }

    #[cfg(feature = "parquet")]
    pub fn of_parquet(cause: impl ToString) -> Self {
        Self::Parquet(cause.to_string())
    }
}
