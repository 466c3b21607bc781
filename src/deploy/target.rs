//! What the destination is to become.

use serde::{Deserialize, Serialize};

use super::ledger::HIDDEN;
use crate::cursor::Timestamp;
use crate::snapshot::SnapshotId;
use crate::storage::Address;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub snapshot: SnapshotId,
    pub destination: Address,
    /// The time of the data, which the manifest gives.
    pub time: Timestamp,
    pub cache_control: Option<String>,
    pub stale: StaleReports,
    /// Whether every file that fits a template is the job's.
    pub adopts: bool,
    pub skips_unchanged: bool,
    /// Whether a file is read even if its time says that nobody has changed it.
    pub rereads: bool,
    /// Whether the reports of the layout's inherited parts are there already.
    pub skips_inherited_parts: bool,
}

/// What becomes of the job's reports that the snapshot does not have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StaleReports {
    Delete,
    /// Only those that were written after this epoch are deleted.
    DeleteWrittenAfter(u64),
    /// They stay for a later deployment to delete.
    Keep,
    /// They stay, and the ledger notes that they were meant to.
    LeaveBehind,
}

impl StaleReports {
    /// Whether a report is deleted that this epoch was the last to have. An adopted report has no epoch.
    pub fn deletes(self, epoch: Option<u64>) -> bool {
        match self {
            _ if epoch == Some(HIDDEN) => true,
            Self::Delete => true,
            Self::DeleteWrittenAfter(last_epoch) => epoch > Some(last_epoch),
            Self::Keep | Self::LeaveBehind => false,
        }
    }

    pub fn deletes_any(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteWrittenAfter(_))
    }
}
