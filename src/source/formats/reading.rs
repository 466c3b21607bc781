//! What the reader of each format takes and gives.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::temporary_file::TemporaryFile;
use crate::storage::{self, Pinned};
use crate::text::counted;

/// One line of JSON. `None` if it is longer than allowed.
pub type Row = Option<Bytes>;

/// A row of any format.
#[derive(Debug, PartialEq)]
pub struct Record {
    /// The lines since the start of the row before, on which no row starts.
    pub lines_skipped: u64,
    /// One line of JSON, unless the part's own line is something else.
    pub row: Result<Bytes, Unreadable>,
    /// Where these very bytes lie in a part that is read by range.
    pub offset: Option<u64>,
    /// It is a plain part's last line, and has no line end. Nothing else shows that such a part was cut.
    pub lacks_line_end: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("longer than MaxLineBytes")]
    TooLong,
    #[error("it has {}, and the header has {wanted}{}", counted(*found as u64, "cell"), if found < wanted { SHORT_ROWS } else { "" })]
    CellCount { found: usize, wanted: usize },
    #[error("it has a value in column {0}, which has no name in the header")]
    NamelessCell(usize),
    /// `rest` is the row without the cells that are errors.
    #[error("{column} is {error}")]
    ErrorCell { column: String, error: String, rest: Bytes },
}

impl From<Row> for Record {
    fn from(row: Row) -> Self {
        Self { lines_skipped: 0, row: row.ok_or(Unreadable::TooLong), offset: None, lacks_line_end: false }
    }
}

const SHORT_ROWS: &str = "; if a row may leave out its last cells, set ShortRows=true";

/// How CSV is written. The header and the nulls also apply to a workbook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Dialect {
    /// If the separator is `None`, the header shows it.
    pub separator: Option<u8>,
    pub has_quotes: bool,
    /// Of text with no byte order mark, if that is not UTF-8.
    pub encoding: Option<String>,
    /// The columns' names. If there are none, the part has a header.
    pub header: Vec<String>,
    pub escape: Escape,
    /// The cells that count as empty.
    pub nulls: Vec<String>,
    pub has_short_rows: bool,
}

/// What a backslash means inside quotes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Escape {
    /// It is text, but a part that Spark may have written must have none.
    Unset,
    None,
    Backslash,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            separator: None,
            has_quotes: true,
            encoding: None,
            header: Vec::new(),
            escape: Escape::Unset,
            nulls: vec![r"\N".into()],
            has_short_rows: false,
        }
    }
}

/// A part's stored bytes.
#[derive(Clone)]
pub enum Body {
    Held(Bytes),
    Stored(Pinned),
    Temporary(TemporaryFile),
}

impl Body {
    pub fn size(&self) -> u64 {
        match self {
            Self::Held(bytes) => bytes.len() as u64,
            Self::Stored(blob) => blob.size(),
            Self::Temporary(file) => file.size,
        }
    }

    /// As much of `range` as there is.
    pub fn stream(&self, range: Range<u64>) -> BoxStream<'static, storage::Result<Bytes>> {
        let [start, end] = [range.start, range.end].map(|offset| offset.min(self.size()) as usize);
        match self {
            Self::Held(bytes) => stream::iter([Ok(bytes.slice(start..end))]).boxed(),
            Self::Stored(blob) => blob.stream(range),
            Self::Temporary(file) => file.stream(start as u64..end as u64),
        }
    }

    /// What tells it from any other, if it is too large to be held.
    #[cfg(feature = "parquet")]
    pub fn identity(&self) -> Option<String> {
        let Self::Stored(blob) = self else { return None };
        Some(format!("{} {}", blob.address(), blob.etag().as_str()))
    }

    /// As much of `range` as there is. It must not start past the end.
    pub async fn bytes(&self, range: Range<u64>) -> storage::Result<Bytes> {
        match self {
            Self::Held(bytes) => Ok(bytes.slice(range.start as usize..range.end.min(self.size()) as usize)),
            Self::Stored(blob) => blob.bytes(range).await,
            Self::Temporary(file) => file.bytes(range.start..range.end.min(file.size)),
        }
    }
}

/// How to read a part, and how much of it.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub max_row_bytes: usize,
    /// Only the lines or row groups that start in this range. A part that cannot be cut belongs to its first range.
    pub bytes: Option<Range<u64>>,
    pub csv: Dialect,
    /// The dotted path of the array that has a JSON document's rows.
    pub rows: Option<String>,
    pub sheet: Option<String>,
    /// With no needed member, a line is taken for the header only if it clearly is one.
    pub wants_clear_header: bool,
    /// The members that names need, by which a header is told from a title.
    pub needed: Vec<String>,
    /// Whether no report depends on the member at a dotted path. A reader may then give null in place of its value.
    pub is_needless: Option<MemberTest>,
}

pub type MemberTest = Arc<dyn Fn(&str) -> bool + Send + Sync>;

impl ReadOptions {
    pub fn has_no_use_for(&self, member: &str) -> bool {
        self.is_needless.as_ref().is_some_and(|is_needless| is_needless(member))
    }

    /// A row that is too long is only rejected. But a small file can expand almost for ever, so past this it is refused.
    pub fn most_wasted_bytes(&self) -> u64 {
        4 * (self.max_row_bytes as u64).max(64 << 20)
    }
}
