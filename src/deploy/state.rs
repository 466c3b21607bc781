//! Which names in the destination are the job's.

use serde::{Deserialize, Serialize};

use crate::release::{Address, Generation};
use crate::storage::Time;

/// A generation, and the epoch in which it was last live.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Writer {
    pub generation: Generation,
    pub epoch: u64,
}

/// Each name that the job may have written and has not deleted: those of one generation, and the leftovers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    /// The generation that last began to write.
    pub latest: Option<Writer>,
    /// The names that earlier ones had and it has not.
    pub leftovers: StoredList,
    /// The last epoch to be finished with `Prune` off. It left the leftovers of earlier epochs behind.
    pub left_behind_before: u64,
    /// Until then an unanswered write may still create a report. No condition on it can prevent that.
    pub late_writes_until: Option<Time>,
    /// The names that were deleted before then. They stay the job's, and each run deletes them again.
    pub deleted: StoredList,
}

impl Ledger {
    /// `None` if it is the record of another destination, or of none.
    pub fn latest_in(&self, destination: &Address) -> Option<&Writer> {
        self.latest.as_ref().filter(|it| it.generation.recipe.destination.is(destination))
    }
}

/// A long list, stored in the work area a chunk at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredList {
    pub blobs: Vec<String>,
    pub length: u64,
}
