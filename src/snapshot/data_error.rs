//! What makes a generation bad, so that nothing of it is published.

use serde::{Deserialize, Serialize};

use super::segment_builder::{PartTally, Rejection};
use super::totals::Counts;
use crate::mapping::Rules;
use crate::source::{Corruption, Part};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DataError {
    Corrupt {
        part: String,
        corruption: Corruption,
    },
    TooManyLines,
    /// The work area ran out of room, in the words of its store. Its data is deleted, and each run tries again.
    NoRoom(String),
    NothingAccepted {
        example: Option<RejectedRow>,
    },
    TooManyRejected {
        counts: Counts,
        limit_percent: f64,
        example: Option<RejectedRow>,
    },
    SharedNames(SharedNames),
    GroupTooLarge {
        name: String,
        limit: usize,
    },
    /// Its `Limit` lets more through than one file may have.
    LimitTooHigh {
        name: String,
    },
    /// Two endpoints or two lists give it.
    NameGivenTwice(String),
    NameClash(NameClash),
    /// An earlier release stored no more than its words.
    Described(String),
}

/// The first rejected line of the part that has the most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RejectedRow {
    pub part: String,
    pub rejection: Rejection,
}

/// Rows that lost to a later one of the same name and another body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedNames {
    pub count: u64,
    /// The first few.
    pub names: Vec<String>,
    /// `KeyCase=preserve` would keep some of those apart.
    pub differ_in_case: bool,
}

/// Two names that a file system cannot hold side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NameClash {
    FileAndFolder {
        file: String,
        inside: String,
    },
    /// Another name is this one in another letter case.
    Case(String),
}

impl RejectedRow {
    pub fn of(parts: &[Part], tallies: &[PartTally]) -> Option<Self> {
        let worst = tallies.iter().rev().max_by_key(|tally| tally.counts.rejected)?;
        Some(Self { part: parts.get(worst.part)?.name.clone(), rejection: worst.rejections.first()?.clone() })
    }
}

impl DataError {
    /// `outputs` counts the reports and the items of lists.
    pub fn find(
        parts: &[Part],
        corrupt: Option<&(usize, Corruption)>,
        tallies: &[PartTally],
        outputs: u64,
        rules: &Rules,
    ) -> Option<Self> {
        let counts: Counts = tallies.iter().map(|it| it.counts).sum();
        let (accepted, rejected) = (counts.accepted + counts.filtered, counts.rejected);
        let limit_percent = rules.max_rejected_percent;
        let is_past_limit = rejected as f64 * 100.0 > (accepted + rejected) as f64 * limit_percent;
        let cut_short = tallies.iter().find(|it| it.is_cut_short && it.counts.accepted + it.counts.filtered > 0);
        if let Some((part, corruption)) = corrupt.cloned().or(cut_short.map(|it| (it.part, Corruption::CutShort))) {
            Some(Self::Corrupt { part: parts[part].name.clone(), corruption })
        } else if counts.total_lines.max(outputs) > u32::MAX.into() {
            Some(Self::TooManyLines)
        } else if accepted == 0 && rejected > 0 {
            Some(Self::NothingAccepted { example: RejectedRow::of(parts, tallies) })
        } else if is_past_limit && rejected > rules.always_tolerated {
            Some(Self::TooManyRejected { counts, limit_percent, example: RejectedRow::of(parts, tallies) })
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_bad_past_the_limit_or_with_nothing_accepted() {
        for (accepted, rejected, bad) in
            [(0, 0, false), (0, 1, true), (99, 1, false), (98, 1, true), (19_800, 200, false), (19_799, 200, true)]
        {
            // Blank lines do not dilute the share.
            let counts = Counts { total_lines: 1_000_000, accepted, rejected, filtered: 0 };
            let tallies = [PartTally { counts, ..PartTally::default() }];
            assert_eq!(DataError::find(&[], None, &tallies, 0, &Rules::default()).is_some(), bad, "{counts:?}");
        }
    }
}
