//! What readers and their caches may have seen besides the published generation, for `changes` and `diff`.

use serde::{Deserialize, Serialize};

use super::generation::GenerationId;
use super::state::Release;
use crate::work::StoredList;

/// Of these generations, only the names and the hashes of the reports are kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SeenByReaders {
    /// The generation that the published one replaced.
    pub previous: Option<GenerationId>,
    /// The generations that wrote some of their reports between those two.
    pub interrupted: Vec<GenerationId>,
    /// The names that were deleted since `previous`.
    pub deleted: StoredList,
    /// The generations that have begun to write since the published one was finished.
    pub since_published: Vec<GenerationId>,
}

impl SeenByReaders {
    pub fn generations(&self) -> impl Iterator<Item = GenerationId> {
        self.previous.iter().chain(&self.interrupted).chain(&self.since_published).copied()
    }
}

impl Release {
    /// The live generation may write from now on.
    pub fn note_writing(&mut self) {
        let Some(live) = self.live_generation() else { return };
        let known = self.seen.since_published.iter().map(|id| &self[*id]).chain(self.published_generation());
        if known.filter(|it| it.number == live.number).count() == 0 {
            self.seen.since_published.push(live.id);
        }
    }

    /// `finished` is about to become the published generation, and has deleted these names.
    pub(super) fn note_replaced_by(&mut self, finished: GenerationId, by_rollback: bool, deleted: StoredList) {
        let mut interrupted = std::mem::take(&mut self.seen.since_published);
        let (number, destination) = (self[finished].number, &self[finished].settings.destination);
        interrupted.retain(|id| self[*id].settings.destination.is(destination) && self[*id].number != number);
        let previous = match self.published_in(destination).filter(|it| it.snapshot.is_some()) {
            // Readers have seen no change, so the last one stays what they are told of.
            Some(published) if published.number == number && interrupted.is_empty() => {
                self.seen.deleted.blobs.extend(deleted.blobs);
                self.seen.deleted.length += deleted.length;
                return;
            }
            // The rollback has undone an unfinished generation.
            Some(published) if published.number == number && by_rollback => interrupted.pop(),
            published => published.map(|it| it.id),
        };
        self.seen = SeenByReaders { previous, interrupted, deleted, since_published: Vec::new() };
    }
}
