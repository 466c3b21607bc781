//! What a listing of the destination has shown.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::snapshot::{Impact, RowSet};
use crate::storage::{ETag, Marker, Time};
use crate::work::StoredList;

/// A listing may have lain idle after a failure, while someone changed the destination.
const OLDEST_LISTING: TimeDelta = TimeDelta::minutes(15);

/// A snapshot beside the destination, as far as that has been listed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    /// The [revision](super::DeployState::revision) that it was begun in.
    pub revision: u64,
    pub began: Time,
    /// When its last page came, and where the listing goes on.
    pub updated: Time,
    pub next: Option<Marker>,
    /// No report of this time or older was taken for unchanged.
    pub may_replace_up_to: Option<Time>,
    pub unchanged: RowSet,
    /// One of the unchanged reports.
    pub canary: Option<Canary>,
    /// The names to delete.
    pub stale: StoredList,
    pub impact: Impact,
}

/// A report that was in the destination before any batch was published. While it is, the destination has not vanished.
#[derive(Clone, Serialize, Deserialize)]
pub struct Canary {
    pub name: String,
    pub etag: ETag,
}

impl Compared {
    pub fn still_holds(&self, revision: u64, may_replace_up_to: Option<Time>, now: Time) -> bool {
        (self.revision, self.may_replace_up_to) == (revision, may_replace_up_to)
            && now - self.updated.max(self.began) < OLDEST_LISTING
    }
}
