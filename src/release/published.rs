//! The published generation, and what became of those before it.

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::live::Purpose;
use super::settings::Recipe;
use super::warning::Warning;
use crate::cursor::Timestamp;
use crate::deploy::StoredList;
use crate::snapshot::Totals;
use crate::storage::RefusedBlobs;

/// The last generation to be finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub generation: Generation,
    /// The epoch in which it was live.
    pub epoch: u64,
    pub by_rollback: bool,
    /// The names that were deleted since the generations that it replaced.
    pub deleted_names: StoredList,
    /// The settings that it replaced on this same data.
    pub replaced_recipe: Option<Recipe>,
    pub written: u64,
    pub deleted: u64,
    pub remainder: Option<PendingRetry>,
    /// Of its publishing. Those of its data are in `generation`.
    pub warnings: Vec<Warning>,
}

/// What the destination refused. The cursor and the flag wait for it, and each run tries again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingRetry {
    pub refused: RefusedBlobs,
    /// Of the attempt that is to be repeated.
    pub purpose: Purpose,
    pub forced: bool,
}

impl Published {
    /// Whether a run that sees it finished says `published`. A rollback is the result of its own command.
    pub fn is_news(&self) -> bool {
        !self.by_rollback || self.warnings.contains(&Warning::SiteWasGone)
    }

    /// With nothing written, deleted or left over.
    pub fn of(generation: Generation, epoch: u64) -> Self {
        let (by_rollback, deleted_names, replaced_recipe, written, deleted, remainder, warnings) = Default::default();
        Self { generation, epoch, by_rollback, deleted_names, replaced_recipe, written, deleted, remainder, warnings }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Past {
    pub generation: Generation,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Fate {
    /// It was published, last in this epoch, and can be restored. One that a rollback has undone since is the first to
    /// be dropped, and is restored only by its number.
    Kept { epoch: u64, was_undone: bool },
    /// By a rollback, since newer data was last finished. No run begins on its data again unasked.
    Undone,
    /// It began to write since the published generation was finished, and gave way to another.
    Interrupted,
    /// Readers saw it before the published generation: all of it, or if it was interrupted perhaps only some.
    Replaced { was_interrupted: bool },
}

impl Fate {
    pub fn is_kept(self) -> bool {
        matches!(self, Self::Kept { .. })
    }

    /// The others are only compared with, for which their entries are enough.
    pub fn may_be_published(self) -> bool {
        self.is_kept() || self == Self::Undone
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// The generation's number, if it had one.
    #[serde(default)]
    pub generation: Option<u64>,
    pub time: Timestamp,
    pub published: bool,
    /// It was restored.
    #[serde(default)]
    pub rollback: bool,
    pub seconds: f64,
    #[serde(flatten)]
    pub totals: Totals,
    pub pruned: u64,
}
