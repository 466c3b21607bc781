//! Why a part cannot be read.

use serde::{Deserialize, Serialize};

use super::codec::Codec;
use crate::json::{ID_AS_KEY, ORIGINAL_KEY};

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
    #[error("expands to over 1 GiB in which no row is accepted or filtered")]
    Barren,
    #[error(
        "is not {encoding} at line {line}; set Encoding to that of the file{}",
        if encoding == "UTF-8" { ", such as windows-1252" } else { "" }
    )]
    Encoding { line: u64, encoding: String },
    #[error(
        "has a cell at line {0} that starts with a quote and does not end with it; if quotes are mere text, set Quote=none"
    )]
    OpenQuote(u64),
    /// Other cells are quoted rightly, so `Quote=none` would garble those.
    #[error("has a cell at line {0} that starts with a quote and does not end with it; mend that line")]
    BrokenQuote(u64),
    #[error(
        "has a backslash inside quotes at line {0}; set Escape=\\ if it is written as Spark does by default, \
         and Escape=none if a backslash is mere text"
    )]
    Backslash(u64),
    #[error("has a backslash at line {0} that escapes neither a quote nor a backslash; check Escape")]
    LoneBackslash(u64),
    #[error("is UTF-16 with no byte order mark; set Encoding={0}")]
    Utf16(String),
    #[error(
        "has a row at line {line} that is longer than MaxLineBytes ({limit}); if a quote is mere text there, set Quote=none"
    )]
    EndlessRow { line: u64, limit: usize },
    #[error("has no header with {} in its first 20 lines; {}", .0.join(" and "), way_to_a_header(.0))]
    NoHeader(Vec<String>),
    #[error("has the column id, and {{id}} stands for PackageId; {ID_AS_KEY}")]
    IdIsNoKey,
    #[error(
        "has no clear header, because {0}; if it has none, give the columns' names in Header, \
         and otherwise name one of its columns with --key"
    )]
    UnclearHeader(String),
    #[error("has a header at line {line} that both {:?} and {:?} split; set Separator", separators[0], separators[1])]
    TwoSeparators { line: u64, separators: [char; 2] },
    #[error(
        "has a header that shares no column with that of {0}; if the parts have none, give the columns' names in Header"
    )]
    OtherHeader(String),
    #[error("has a document with no array called {0}; check Rows")]
    NoArray(String),
    #[error("cannot be read as a workbook ({0})")]
    Workbook(String),
    #[error("is a workbook that is over the limit of {0}; save it as CSV")]
    WorkbookTooLarge(String),
    #[error("has rows in several sheets ({}); name one in Sheet", .0.join(", "))]
    SeveralSheets(Vec<String>),
    #[error("has no sheet called {wanted}, but only {}; check Sheet", found.join(", "))]
    NoSuchSheet { wanted: String, found: Vec<String> },
    #[error("has the column {name} twice in its header, at line {line}; rename one, or leave both out with Exclude")]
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

fn way_to_a_header(needed: &[String]) -> &'static str {
    match needed.iter().any(|it| it == ORIGINAL_KEY) {
        true => "run `init`, which chooses a column to name reports by",
        false => "if it has none, give the columns' names in Header",
    }
}

impl Corruption {
    /// Whether its message says how to mend it.
    pub fn names_a_remedy(&self) -> bool {
        !matches!(
            self,
            Self::Compression { .. }
                | Self::Misnamed(_)
                | Self::CutShort
                | Self::Syntax { .. }
                | Self::Expands(_)
                | Self::Barren
                | Self::Workbook(_)
                | Self::Parquet(_)
                | Self::Encrypted
                | Self::NoJsonForm { .. }
                | Self::Missing
                | Self::Table(_)
        )
    }

    #[cfg(feature = "parquet")]
    pub fn of_parquet(cause: impl ToString) -> Self {
        Self::Parquet(cause.to_string())
    }
}
