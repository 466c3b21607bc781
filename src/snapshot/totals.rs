//! Counts of lines, rows and reports.

use std::fmt;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use crate::text::counted;

/// In JSON they are named as NuGet's job names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// All lines, the blank ones included.
    pub total_lines: u64,
    /// The accepted lines, duplicates included.
    #[serde(rename = "filesCreated")]
    pub accepted: u64,
    #[serde(rename = "linesFailed")]
    pub rejected: u64,
    /// The rows that `Where` leaves out.
    #[serde(default)]
    pub filtered: u64,
    #[serde(default, rename = "rowsWithdrawn")]
    pub withdrawn: u64,
}

impl Counts {
    /// The lines that are neither blank nor a header.
    pub fn rows(self) -> u64 {
        self.accepted + self.rejected + self.filtered + self.withdrawn
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            total_lines: a.total_lines.saturating_add(b.total_lines),
            accepted: a.accepted.saturating_add(b.accepted),
            rejected: a.rejected.saturating_add(b.rejected),
            filtered: a.filtered.saturating_add(b.filtered),
            withdrawn: a.withdrawn.saturating_add(b.withdrawn),
        })
    }
}

/// The counts of a whole generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub parts: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// Accepted lines that lost to a later line with the same name.
    pub duplicates: u64,
    #[serde(default)]
    pub reports: u64,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reports, rows) = (counted(self.reports, "report"), counted(self.counts.rows(), "row"));
        let (rejected, duplicates) = (HumanCount(self.counts.rejected), counted(self.duplicates, "duplicate"));
        write!(f, "{reports} from {rows} in {} ({rejected} rejected, {duplicates}", counted(self.parts, "part"))?;
        for (count, words) in [(self.counts.filtered, "filtered"), (self.counts.withdrawn, "withdrawn")] {
            if count > 0 {
                write!(f, ", {} {words}", HumanCount(count))?;
            }
        }
        f.write_str(")")
    }
}

/// What one endpoint publishes. Only lists have items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EndpointSize {
    pub reports: u64,
    pub items: u64,
}
