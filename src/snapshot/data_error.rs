//! What makes data bad, so that it gives no snapshot.

use std::fmt;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::list_sizes::MOST_GROUPS;
use super::tally::{PartTally, Rejection};
use super::totals::Counts;
use crate::source::{Corruption, Part};
use crate::text::counted;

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
        example: Option<Box<RejectedRow>>,
    },
    TooManyRejected {
        counts: Counts,
        limit_percent: f64,
        example: Option<Box<RejectedRow>>,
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
    TooManyGroups {
        endpoint: String,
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
    pub fn of(parts: &[Part], tallies: &[PartTally]) -> Option<Box<Self>> {
        let worst = tallies.iter().rev().max_by_key(|tally| tally.counts.rejected)?;
        Some(Self { part: parts.get(worst.part)?.name.clone(), rejection: worst.rejections.first()?.clone() }.into())
    }
}

impl DataError {
    /// What the counts alone show. Up to `tolerated_rows` are within any limit.
    pub fn in_counts(parts: &[Part], catalog: &Catalog, limit_percent: f64, tolerated_rows: u64) -> Option<Self> {
        let (tallies, counts) = (catalog.tallies(), catalog.counts());
        let (accepted, rejected) = (counts.rows() - counts.rejected, counts.rejected);
        let is_past_limit = rejected as f64 * 100.0 > (accepted + rejected) as f64 * limit_percent;
        let outputs: u64 = catalog.reports().chain(catalog.items()).map(|(_, it)| it.count).sum();
        let corrupt = catalog.pieces.iter().flat_map(|piece| &piece.corrupt).next();
        let other_header = catalog
            .unrelated_headers()
            .map(|(first, other)| (other, Corruption::OtherHeader(parts[first].name.clone())));
        let cut_short = tallies.iter().find(|it| it.is_cut_short && it.counts.rows() > it.counts.rejected);
        if let Some((part, corruption)) =
            corrupt.cloned().or(other_header).or(cut_short.map(|it| (it.part, Corruption::CutShort)))
        {
            Some(Self::Corrupt { part: parts[part].name.clone(), corruption })
        } else if counts.total_lines.max(outputs) > u32::MAX.into() {
            Some(Self::TooManyLines)
        } else if accepted == 0 && rejected > 0 {
            Some(Self::NothingAccepted { example: RejectedRow::of(parts, &tallies) })
        } else if is_past_limit && rejected > tolerated_rows {
            Some(Self::TooManyRejected { counts, limit_percent, example: RejectedRow::of(parts, &tallies) })
        } else {
            None
        }
    }
}

pub fn in_brackets(example: &Option<Box<RejectedRow>>) -> String {
    example.as_ref().map(|it| format!(" ({}, {})", it.part, it.rejection)).unwrap_or_default()
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::Described(words) => return f.write_str(words),
            Self::Corrupt { part, corruption } if corruption.names_a_remedy() => {
                format!("{part} {corruption}")
            }
            Self::Corrupt { part, corruption } => format!("{part} {corruption}; have upstream write it again"),
            Self::SharedNames(shared) => format!("Duplicates is fail, and {shared}"),
            Self::GroupTooLarge { name, limit } => {
                format!(
                    "the rows of {name} together are longer than MaxLineBytes ({limit}); raise that, give the list smaller pages or a Limit, or name reports by more members"
                )
            }
            Self::LimitTooHigh { name } => format!("the list {name} may be longer than 1 GiB; lower its Limit"),
            Self::TooManyGroups { endpoint } => {
                format!("{endpoint} has more than {}; group by fewer members", counted(MOST_GROUPS as u64, "group"))
            }
            Self::NameGivenTwice(name) => {
                format!("two endpoints or lists give the name {name}; change a Name in Endpoints")
            }
            Self::NameClash(clash) => format!("{clash}; change NameTemplate or Endpoints"),
            Self::NoRoom(cause) => format!(
                "the data is too large for the free space on the work area's disk ({cause}); \
                 make room there, and the next run tries again"
            ),
            Self::TooManyLines => format!("the data has more than the limit of {}", counted(u32::MAX.into(), "line")),
            Self::NothingAccepted { example } => {
                format!(
                    "no row was accepted{}; mend the data, or check the settings, which `init` can choose",
                    in_brackets(example)
                )
            }
            Self::TooManyRejected { counts, limit_percent, example } => format!(
                "{} of {} were rejected{}; mend the data, or raise MaxRejectedPercent from {limit_percent}",
                HumanCount(counts.rejected),
                counted(counts.rows(), "row"),
                in_brackets(example),
            ),
        };
        write!(f, "nothing was published, because {cause}")
    }
}

impl fmt::Display for SharedNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way_out = match self.differ_in_case {
            true => "some keys differ only in letter case, and KeyCase=preserve keeps those apart",
            false => "name reports by more members, or set Duplicates=group",
        };
        write!(
            f,
            "a later, different row has the name of {} ({}); {way_out}",
            counted(self.count, "row"),
            self.names.join(", ")
        )
    }
}

impl fmt::Display for NameClash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FileAndFolder { file, inside } => write!(f, "{file} is both a report and the folder of {inside}"),
            Self::Case(name) => {
                write!(
                    f,
                    "{name} differs from another name only in letter case, which the destination's file system ignores"
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::piece::{Piece, Segment};

    #[test]
    fn data_is_bad_past_the_limit_or_with_nothing_accepted() {
        for (accepted, rejected, bad) in
            [(0, 0, false), (0, 1, true), (99, 1, false), (98, 1, true), (19_800, 200, false), (19_799, 200, true)]
        {
            // Blank lines do not dilute the share.
            let counts = Counts { total_lines: 1_000_000, accepted, rejected, ..Counts::default() };
            let segment = Segment { tally: vec![PartTally { counts, ..PartTally::default() }], ..Segment::default() };
            let catalog = Catalog {
                pieces: vec![Piece { parts: 0..1, segments: vec![segment], ..Piece::default() }],
                ..Catalog::default()
            };
            assert_eq!(DataError::in_counts(&[], &catalog, 1.0, 0).is_some(), bad, "{counts:?}");
        }
    }
}
