//! What a listing of the destination has shown, and what the live generation makes of it.

use serde::{Deserialize, Serialize};

use super::state::StoredList;
use crate::release::Impact;
use crate::snapshot::RowSet;
use crate::storage::{ETag, Marker, Time};

/// A generation beside the destination, as far as that has been listed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    /// Which of the candidate's listings it is.
    pub number: usize,
    pub began: Time,
    /// When its last page came, and where the listing goes on.
    pub updated: Time,
    pub next: Option<Marker>,
    /// No report of this time or older was taken for unchanged.
    pub distrust_until: Option<Time>,
    pub unchanged: RowSet,
    /// One of those.
    pub witness: Option<Canary>,
    /// The names to delete.
    pub stale: StoredList,
    pub impact: Impact,
}

/// What the live generation writes and deletes.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The rows that the batches leave out.
    pub skip: RowSet,
    pub written: u64,
    /// The names to delete.
    pub stale: StoredList,
    /// When the listing that those are from was begun.
    pub listed_since: Time,
    pub witness: Option<Canary>,
}

/// A report that was in the destination before any batch was published. While it is, the destination has not vanished.
#[derive(Clone, Serialize, Deserialize)]
pub struct Canary {
    pub name: String,
    pub etag: ETag,
}
