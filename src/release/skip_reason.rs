//! Why the job does nothing with the source's data, or what it is doing.

use super::guards::hold_reason::HoldReason;
use super::state::Pause;
use crate::cursor::Timestamp;
use crate::snapshot::DataError;
use crate::source::{NotReady, SourceProblem};

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    /// The generation's.
    pub number: u64,
    pub objections: Vec<HoldReason>,
}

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
    Held(Hold),
    /// A rollback undid the generation of this number.
    Undone(u64),
    Paused(Pause),
    RollingBack(u64),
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
    NextRunStarts,
    Workers(u64),
    LastAttemptFailed(String),
}
