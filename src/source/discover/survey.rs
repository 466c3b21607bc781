//! What one look at the source shows.

use std::time::Duration;

use super::logged::Logged;
use crate::source::kinds::Place;
use crate::source::part::{Fingerprint, Part};
use crate::storage::{ETag, Time};

#[derive(Clone, Debug)]
pub struct Survey {
    /// In name order, whether they are ready or not. Elsewhere a part is known by its place in this list.
    /// A Delta table has none until it is examined.
    pub parts: Vec<Part>,
    pub place: Place,
    pub fingerprint: Fingerprint,
    pub signal: Result<Signal, NotReady>,
    /// A part that is much newer than the marker.
    pub late_part: Option<String>,
    pub problem: Option<SourceProblem>,
    /// Under `*`, how long the greatest name that is still settling needs, if it was passed over for this one.
    pub newer_settles_in: Option<Duration>,
    /// Under `*`, the address of the greatest name that was passed over for this one, and why.
    pub passed_over: Option<(String, NotReady)>,
    /// Visible files and folders that are no parts.
    pub ignored: Vec<String>,
    /// The store's own clock.
    pub now: Time,
}

/// What says that the parts are complete.
#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub time: Time,
    /// The version of `_SUCCESS`, if that is the signal.
    pub marker: Option<ETag>,
    /// Only that nothing has changed for a while, which is also so while upstream clears the folder.
    pub is_only_quiet: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NotReady {
    Empty,
    /// The source names one file, and there is nothing at this address.
    NoFile(String),
    /// The newest part has been there for `age`.
    NoMarker {
        parts: u64,
        age: Duration,
    },
    /// There is no part, but this other file or folder.
    NoMarkerOrPart(String),
    Unsettled {
        age: Duration,
        settle: Duration,
    },
    /// This Databricks transaction has started, and not committed.
    Uncommitted(String),
    /// None of so many folders that fit the `*` is ready.
    NoFolder(u64),
    /// It is complete, but upstream cursors have not reached its time.
    NotDue,
}

/// Why data that is ready cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceProblem {
    /// There is this file or folder, but no part.
    NoPart(String),
    /// This file is named like a part, in a format that we do not read.
    Unsupported(String),
    /// CSV has no types, so its rows would not be like the others.
    Mixed { csv: String, other: String },
    /// The files belong to such a table, whose log has this address.
    DeadRows { kind: Logged, log: String },
    /// The Delta kernel refuses this version, for this cause.
    Delta { version: u64, cause: String },
}

impl Survey {
    pub fn of(parts: Vec<Part>, now: Time) -> Self {
        let (fingerprint, place) = (Fingerprint::of(&parts), Place::default());
        Self {
            parts,
            place,
            fingerprint,
            signal: Err(NotReady::Empty),
            late_part: None,
            problem: None,
            newer_settles_in: None,
            passed_over: None,
            ignored: Vec::new(),
            now,
        }
    }

    pub fn empty(now: Time) -> Self {
        Self::of(Vec::new(), now)
    }

    /// How soon another look may find data that only `Settle` holds back now.
    pub fn settles_in(&self) -> Option<Duration> {
        match self.signal {
            Err(NotReady::Unsettled { age, settle }) => Some(settle.saturating_sub(age)),
            _ => self.newer_settles_in,
        }
    }

    /// The folder or the one file within the source.
    pub fn path(&self) -> String {
        self.place.path(&self.parts)
    }

    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.binary_search_by(|part| part.name.as_str().cmp(name)).ok().map(|at| &self.parts[at])
    }
}

impl Signal {
    /// Upstream has committed the data at this time.
    pub fn committed(time: Time) -> Self {
        Self { time, marker: None, is_only_quiet: false }
    }
}
