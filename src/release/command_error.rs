//! Why an operator's command is refused.

use std::collections::BTreeSet;
use std::fmt;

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
    /// A rollback would publish these members, which a setting has hidden since.
    Hidden(Vec<String>),
    Unfinished,
    /// The published generation has no data in this work area, or went to another destination.
    NothingToRepairFrom,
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
            Self::Hidden(members) => {
                let hidden = members.join(", ");
                write!(f, "that would publish {hidden}, which a setting has hidden since; --force overrides that")
            }
            Self::Unfinished => {
                f.write_str("a generation is half published; `run` finishes it, and `rollback` undoes it")
            }
            Self::NothingToRepairFrom => {
                f.write_str("the work area keeps no data of this destination, so there is nothing to repair from")
            }
        }
    }
}
