//! What became of the last generations, for `status`.

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::state::Release;
use crate::cursor::Timestamp;
use crate::snapshot::Totals;
use crate::storage::Time;

const MOST_ENTRIES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// The generation's number, if it had one.
    #[serde(default)]
    pub generation: Option<u64>,
    pub time: Timestamp,
    pub published: bool,
    /// A rollback restored it.
    #[serde(default)]
    pub rollback: bool,
    /// A rollback has undone it since.
    #[serde(default)]
    pub undone: bool,
    pub seconds: f64,
    #[serde(flatten)]
    pub totals: Totals,
    pub pruned: u64,
}

impl HistoryEntry {
    pub(super) fn new(generation: &Generation, began: Time, now: Time) -> Self {
        Self {
            generation: Some(generation.number),
            time: generation.data.time,
            published: false,
            rollback: false,
            undone: false,
            seconds: (now - began).num_milliseconds().max(0) as f64 / 1000.0,
            totals: generation.totals,
            pruned: 0,
        }
    }
}

impl Release {
    pub(super) fn record(&mut self, entry: HistoryEntry) {
        self.history.push(entry);
        self.history.drain(..self.history.len().saturating_sub(MOST_ENTRIES));
    }
}
