//! Why the job does nothing with the source's data.

use std::time::Duration;

use super::guards::wording::Held;
use super::state::Pause;
use crate::cursor::Timestamp;
use crate::snapshot::DataError;
use crate::source::{Logged, MARKER, NotReady, SourceProblem, Survey};
use crate::text::{age, counted};

#[derive(Clone, Debug, PartialEq)]
pub enum SkipReason {
    NotReady(NotReady),
    UpstreamBehind {
        time: Timestamp,
        back: Timestamp,
    },
    PartGone {
        part: String,
        is_marked: bool,
    },
    LatePart(String),
    Unreadable(SourceProblem),
    BeforeCursor {
        time: Timestamp,
        front: Timestamp,
    },
    Bad(DataError),
    Held(Held),
    /// A rollback undid the generation of this number.
    Undone(u64),
    Paused(Pause),
    /// The work area serves one destination, and another is set.
    OtherDestination {
        served: String,
        asked: String,
    },
    /// Under `*`, the greatest name that is ready is less than the one that is published.
    EarlierName {
        found: String,
        published: String,
    },
}

impl SkipReason {
    /// Says what was seen, and the way out. `source` is the source's address.
    pub fn in_words(&self, source: &str) -> String {
        match self {
            Self::NotReady(why) => of_waiting(why, source),
            Self::UpstreamBehind { time, back } => {
                format!("the data is from {time}, but DependencyCursorUrls have reached only {back}")
            }
            Self::PartGone { part, is_marked: false } => {
                format!(
                    "{part} has gone from {source}, so upstream may be clearing it; a new part or `run --force` starts the next run"
                )
            }
            Self::PartGone { part, is_marked: true } => {
                format!("{part} has gone from {source}, so upstream is clearing it; a new {MARKER} starts the next run")
            }
            Self::LatePart(part) => format!(
                "{part} is over 60 s newer than {MARKER} in {source}, so upstream may be rewriting it; \
             wait for a new {MARKER}, or use `run --force`"
            ),
            Self::Unreadable(SourceProblem::NoPart(entry)) => {
                format!(
                    "{source} holds {entry} but no CSV, JSON or Parquet part; for dated folders, end the path with /*"
                )
            }
            Self::Unreadable(SourceProblem::Unsupported(file)) => format!(
                "{file} in {source} is data that cannot be read, and publishing without it would lose rows; \
             have upstream write CSV, JSON or Parquet, or remove it"
            ),
            Self::Unreadable(SourceProblem::Mixed { csv, other }) => {
                format!(
                    "{source} holds CSV ({csv}) beside another format ({other}); remove one, or point Source at one file"
                )
            }
            Self::Unreadable(SourceProblem::DeadRows { kind, log }) => {
                let export =
                    "read it with its own engine, and write the live rows to another folder as Parquet or Delta";
                let (table, advice) = match kind {
                    Logged::Delta => ("a Delta table", "point Source at the folder that holds that log"),
                    Logged::Hudi => ("a Hudi table", export),
                    Logged::Iceberg => ("an Iceberg table", export),
                    Logged::StreamingSink => ("a streaming sink of Spark's", export),
                };
                format!("{source} has files of {table} ({log}), which include deleted or uncommitted rows; {advice}")
            }
            Self::Unreadable(SourceProblem::Delta { version, cause }) => {
                format!("version {version} of the _delta_log in {source} cannot be read: {cause}")
            }
            Self::BeforeCursor { time, front } => format!(
                "the data in {source} is from {time}, before the cursor ({front}); \
             to publish it, use `run --force` or rewind with `cursor set`"
            ),
            Self::Bad(error) => error.to_string(),
            Self::Held(hold) => hold.to_string(),
            Self::Undone(number) => format!(
                "the data in {source} is generation {number}, which a rollback has undone; have upstream write the right data, or if the rollback was a mistake run `approve {number}`"
            ),
            Self::Paused(Pause { since, reason }) => {
                let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                format!("since {}{reason}; `resume` lets the job go on", since.format("%Y-%m-%d %H:%M:%S UTC"))
            }
            Self::OtherDestination { served, asked } => format!(
                "this work area serves {served}, but Destination is {asked}; \
             give that a work area of its own, or move this one over with `run --force`"
            ),
            Self::EarlierName { found, published } => format!(
                "the newest that is ready in {source} is {found}, which comes before the published {published}; \
             to publish it, use `run --force`"
            ),
        }
    }
}

fn of_waiting(why: &NotReady, source: &str) -> String {
    let time = |time: &Duration| age(time.as_secs());
    match why {
        NotReady::Empty => format!("{source} holds nothing, and no {MARKER}; if upstream has run, check the path"),
        NotReady::NoFile(address) => format!("{address} does not exist; if upstream has run, check the path"),
        NotReady::NoMarker { parts, age } => format!(
            "{source} has held {} for {}, but no {MARKER}; if upstream writes none, set Settle (such as 10m)",
            counted(*parts, "part"),
            time(age)
        ),
        NotReady::NoMarkerOrPart(entry) => {
            format!(
                "{source} holds {entry}, but no part and no {MARKER}; to take the newest of its folders, end the path with /*"
            )
        }
        NotReady::Unsettled { age, settle } => {
            format!("{source} changed {} ago, and Settle is {}", time(age), humantime::format_duration(*settle))
        }
        NotReady::Uncommitted(start) => format!("{source} has no {MARKER}, and Databricks has not committed {start}"),
        NotReady::NotDue => format!("{source} is ahead of DependencyCursorUrls"),
        NotReady::NoFolder(count) => {
            format!(
                "of {} at {source} none has a {MARKER}; if upstream writes none, set Settle",
                counted(*count, "folder")
            )
        }
    }
}

/// Says that the source has newer data than what the survey has found, if it has.
pub fn newer_data_in_words(survey: &Survey) -> Option<String> {
    survey.passed_over.as_ref().map(|(address, why)| format!("newer data is not ready: {}", of_waiting(why, address)))
}
