//! Why an operator's command is refused.

use std::collections::BTreeSet;
use std::fmt;

use super::hiding::Exposure;
use crate::mapping::Untraceable;
use crate::snapshot::Files;

#[derive(Clone, Debug, PartialEq)]
pub enum CommandError {
    NeverRan,
    NothingHeld,
    /// The generation of this number is neither held nor undone. `held` is the one that is held.
    NotHeld {
        asked: u64,
        held: Option<u64>,
    },
    /// The held generation, of this number, took the place of another that was held.
    NumberNeeded(u64),
    /// The generation of this number is being built or deployed, and would take the approved one's place.
    OtherUnderWay(u64),
    NotPaused,
    Paused,
    NothingToRestore,
    NotKept {
        asked: u64,
        kept: BTreeSet<u64>,
    },
    /// A rollback would replace these files, which are someone else's.
    InTheWay(Files),
    /// A rollback would publish rows that `Where` has hidden since, by these members.
    StricterWhere(BTreeSet<String>),
    /// A rollback has undone the generation of this number before.
    WasUndone(u64),
    /// A repair would write again what is hidden.
    StillPublic(Exposure),
    Untraceable {
        number: u64,
        cause: Untraceable,
    },
    /// No served report has this name or key.
    NotServed(String),
    /// This report is a list, and so stands for no row.
    IsAList(String),
    NotWithdrawn(String),
    Unfinished,
    /// The published generation has no data in this work area, or went to another destination.
    NoDataKept,
}

impl fmt::Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverRan => f.write_str("the job has never run in this work area; check Work"),
            Self::NothingHeld => f.write_str("no generation is held, so there is nothing to approve"),
            Self::NotHeld { asked, held: None } => {
                write!(f, "generation {asked} is neither held nor undone; see `status`")
            }
            Self::NotHeld { asked, held: Some(held) } => {
                write!(f, "generation {asked} is not the one that is held; review generation {held}, and approve that")
            }
            Self::NumberNeeded(number) => write!(
                f,
                "generation {number} has taken the place of another that was held; review it, and run `approve {number}`"
            ),
            Self::OtherUnderWay(number) => {
                write!(f, "generation {number} is on its way; approve another once a run has dealt with it")
            }
            Self::NotPaused => f.write_str("the job is not paused"),
            Self::Paused => f.write_str("the job is paused; `resume` it first"),
            Self::NothingToRestore => {
                f.write_str("no earlier generation of this destination is kept, so there is nothing to restore")
            }
            Self::NotKept { asked, kept } if kept.is_empty() => {
                write!(f, "generation {asked} is not kept, nor is any other")
            }
            Self::NotKept { asked, kept } => {
                let kept = Vec::from_iter(kept.iter().map(u64::to_string)).join(", ");
                write!(f, "generation {asked} is not kept, but only {kept}; KeepGenerations says how many are")
            }
            Self::InTheWay(files) => {
                write!(f, "that would replace {files}, which the job did not write; move that away, or set Adopt=true")
            }
            Self::StricterWhere(members) => {
    let members = Vec::from_iter(members.iter().cloned()).join(" and ");
    write!(f, "that would publish rows of another {members}, which Where has hidden since; --force overrides that")
}
Self::WasUndone(number) => write!(f, "generation {number} was undone by a rollback; --force restores it all the same"),
Self::StillPublic(exposure) => write!(f, "nothing is repaired, because {}", exposure.in_words().unwrap_or_default()),
Self::Untraceable { number, cause } => write!(f, "generation {number} cannot be deployed: {cause}"),
Self::NotServed(asked) => write!(f, "no report that is served has the name or the key {asked}; see `explain`"),
Self::IsAList(name) => write!(f, "{name} is a list; give the name or the key of a row's own report"),
Self::NotWithdrawn(asked) => write!(f, "{asked} is not withdrawn; `status --json` lists what is"),
            Self::Unfinished => {
                f.write_str("a generation is half published; `run` finishes it, and `rollback` undoes it")
            }
            Self::NoDataKept => {
                f.write_str("the work area keeps no data of this destination, so there is nothing to repair from, or to take rows out of")
            }
        }
    }
}
