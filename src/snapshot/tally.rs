//! How many rows of each part were accepted, and why others were rejected.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::totals::Counts;

/// So many rejected lines are recorded for each part.
pub const MAX_REJECTIONS: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// Lines are counted from 1.
    pub line: u64,
    pub reason: String,
    /// The value of the template's first placeholder, if the row has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.as_ref().map(|key| format!(" ({key})")).unwrap_or_default();
        write!(f, "line {}{key}: {}", self.line, self.reason)
    }
}

/// What conversion found in a part, or in as much of it as one segment holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartTally {
    pub part: usize,
    pub counts: Counts,
    /// The rejected lines that are JSON objects. Any other could have been any report.
    #[serde(default)]
    pub nameless: u64,
    /// The first thousand rejected rows.
    pub rejections: Vec<Rejection>,
    /// Its last line is unfinished JSON, with no line end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
    /// Its last row has no line end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_line_end: bool,
}

impl PartTally {
    /// Adds what was found in the part's next lines.
    pub fn append(&mut self, next: &Self) {
        let renumbered = |it: &Rejection| Rejection { line: self.counts.total_lines + it.line, ..it.clone() };
        let room = MAX_REJECTIONS.saturating_sub(self.rejections.len());
        self.rejections.extend(next.rejections.iter().take(room).map(renumbered));
        self.is_cut_short |= next.is_cut_short;
        self.lacks_line_end |= next.lacks_line_end;
        self.nameless += next.nameless;
        self.counts = [self.counts, next.counts].into_iter().sum();
    }
}

/// What conversion found in some rows, part by part.
pub type Tally = Vec<PartTally>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parts_rejections_are_numbered_through_its_batches_and_capped() {
        let rejections = (1..=600).map(|line| Rejection { line, reason: String::new(), key: None }).collect();
        let batch = PartTally {
            lacks_line_end: false,
            nameless: 0,
            part: 0,
            counts: Counts { total_lines: 700, ..Counts::default() },
            rejections,
            is_cut_short: false,
        };
        let mut part = PartTally::default();
        (0..2).for_each(|_| part.append(&batch));
        assert_eq!((part.rejections.len(), part.rejections[600].line), (1_000, 701));
    }
}
