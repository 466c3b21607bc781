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
    /// The published generation as it was finished, while a reduced snapshot of it is being deployed.
    pub before_hiding: Option<GenerationId>,
}

impl SeenByReaders {
    pub fn generations(&self) -> impl Iterator<Item = GenerationId> {
        self.previous.iter().chain(&self.interrupted).chain(&self.since_published).chain(&self.before_hiding).copied()
    }

    /// The generation `id` gets another snapshot, and the one that readers have seen is known as `old_id` from now on.
    pub(super) fn replace(&mut self, id: GenerationId, old_id: GenerationId, is_published: bool) {
        let seen = self.previous.iter_mut().chain(&mut self.interrupted).chain(&mut self.since_published);
        seen.filter(|it| **it == id).for_each(|it| *it = old_id);
        if is_published && *self.before_hiding.get_or_insert(old_id) != old_id {
            self.since_published.push(old_id);
        }
    }
}

impl Release {
    /// The live generation may write from now on.
    pub fn note_writing(&mut self) {
        let Some(live) = self.live_generation() else { return };
        let known = self.seen.since_published.iter().map(|id| &self[*id]).chain(self.published_generation());
        if known.filter(|it| it.has_the_reports_of(live)).count() == 0 {
            self.seen.since_published.push(live.id);
        }
    }

    /// `finished` is about to become the published generation, and has deleted these names.
    pub(super) fn note_replaced_by(&mut self, finished: GenerationId, by_rollback: bool, deleted: StoredList) {
        let mut interrupted = std::mem::take(&mut self.seen.since_published);
        let before_hiding = self.seen.before_hiding.take().map(|id| &self[id]);
        let (finished, destination) = (&self[finished], &self[finished].settings.destination);
        interrupted
            .retain(|id| self[*id].settings.destination.is(destination) && !self[*id].has_the_reports_of(finished));
        let previous = match before_hiding
            .or(self.published_generation())
            .filter(|it| it.snapshot.is_some() && it.settings.destination.is(destination))
        {
            // Readers have seen no change, so the last one stays what they are told of.
            Some(published) if published.has_the_reports_of(finished) && interrupted.is_empty() => {
                self.seen.deleted.blobs.extend(deleted.blobs);
                self.seen.deleted.length += deleted.length;
                return;
            }
            // The rollback has undone an unfinished generation.
            Some(published) if published.has_the_reports_of(finished) && by_rollback => interrupted.pop(),
            published => published.map(|it| it.id),
        };
        self.seen = SeenByReaders { previous, interrupted, deleted, ..SeenByReaders::default() };
    }
}
