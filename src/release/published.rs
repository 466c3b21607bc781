//! The generation that was finished last, and those that are kept for a rollback.

use serde::{Deserialize, Serialize};

use super::generation::GenerationId;
use super::history::HistoryEntry;
use super::live::{Live, Purpose};
use super::outbox::Event;
use super::state::Release;
use crate::storage::{RefusedBlobs, Time};
use crate::work::StoredList;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub generation: GenerationId,
    pub by_rollback: bool,
    /// When it was published or restored. Earlier formats did not record that.
    pub since: Option<Time>,
    /// This, the epoch and the counts are those of its last deployment.
    pub purpose: Purpose,
    pub epoch: u64,
    pub written: u64,
    pub deleted: u64,
    pub pending_retry: Option<PendingRetry>,
    /// The warnings of its review and its deployment. Those of its data are in its snapshot.
    pub warnings: Vec<String>,
}

/// What the destination refused. The cursor and the flag wait for it, and each run tries again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingRetry {
    pub refused: RefusedBlobs,
    /// The purpose of the deployment that is to be repeated.
    pub purpose: Purpose,
    pub forced: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    pub generation: GenerationId,
    /// The epoch in which it was last published.
    pub epoch: u64,
    /// A generation that a rollback has undone is the first to be dropped, and is restored only by its number.
    pub was_undone: bool,
}

/// How the deployment of the live generation has ended.
#[derive(Clone, Default)]
pub struct Deployed {
    pub epoch: u64,
    pub written: u64,
    pub deleted: StoredList,
    pub refused: RefusedBlobs,
    pub warnings: Vec<String>,
    pub has_saved_cursor: bool,
}

impl Release {
    pub fn pending_retry(&self) -> Option<&PendingRetry> {
        self.published.as_ref()?.pending_retry.as_ref()
    }

    /// The live generation becomes the published one.
    pub fn finish(&mut self, deployed: Deployed, now: Time) {
        let Some(live) = self.live.take() else { return };
        self.announce(&live, &deployed);
        let Live { generation, purpose, options, warnings, .. } = live;
        let Deployed { epoch, written, deleted, refused, .. } = deployed;
        let pending_retry = (refused.count > 0).then_some(PendingRetry { refused, purpose, forced: options.forced });
        let (warnings, time) = ([warnings, deployed.warnings].concat(), self[generation].data.time);
        let same = self.published.as_ref().filter(|it| it.generation == generation);
        let is_retry = same.and_then(|it| it.pending_retry.as_ref()).is_some_and(|it| it.purpose == purpose);
        let by_rollback = matches!(purpose, Purpose::Rollback { .. });
        let mut published = Published {
            generation,
            by_rollback,
            since: Some(now),
            purpose,
            epoch,
            written,
            deleted: deleted.length,
            pending_retry,
            warnings,
        };
        if purpose.only_mends() {
            let Some(before) = same.cloned() else { return };
            (published.by_rollback, published.since) = (before.by_rollback, before.since);
            // Mending does not prune, and so does not settle what an earlier deployment has left.
            if !is_retry && before.pending_retry.is_some() {
                published.pending_retry = before.pending_retry;
            }
            if purpose == Purpose::Repair {
                published.warnings = before.warnings;
            }
            if self.seen.before_hiding.is_some() || purpose.takes_down() {
                self.note_replaced_by(generation, false, deleted);
            }
            self.published = Some(published);
            return;
        }
        if !by_rollback {
            self.end_undone_holds(|it| it.data.time <= time);
            self.note_unpruned(generation);
        }
        if !is_retry {
            let entry = HistoryEntry::new(&self[generation], options.began, now);
            self.record(HistoryEntry { published: true, rollback: by_rollback, pruned: deleted.length, ..entry });
        }
        self.cursor = deployed.has_saved_cursor.then_some(time).or(self.cursor);
        self.keep(generation, epoch, options.keep_generations);
        self.note_replaced_by(generation, by_rollback, deleted);
        self.published = Some(published);
    }

    /// A repair is the result of its own command, and gets no notice.
    fn announce(&mut self, live: &Live, Deployed { written, deleted, refused, .. }: &Deployed) {
        let (number, reports) = (self[live.generation].number, self[live.generation].totals.reports);
        let event = match refused.count {
            0 if live.purpose.takes_down() => Event::TakenDown { written: *written, deleted: deleted.length },
            0 => Event::Published {
                reports,
                written: *written,
                deleted: deleted.length,
                is_restored: live.is_rollback(),
            },
            _ => Event::Refused(refused.clone()),
        };
        if live.purpose != Purpose::Repair {
            self.outbox.post(number, event);
        }
    }

    /// `finished` is about to become the published generation.
    fn note_unpruned(&mut self, finished: GenerationId) {
        let is_put_off = !self[finished].prunes() && !self[finished].leaves_stale_reports_behind();
        let replaced = self.published_generation().map(|it| it.settings.rules.shaping.selection.clone());
        self.unpruned.extend(replaced.filter(|it| !self.unpruned.contains(it)));
        self.unpruned.retain(|_| is_put_off);
    }

    fn keep(&mut self, generation: GenerationId, epoch: u64, limit: usize) {
        let number = self[generation].number;
        self.kept.retain(|it| self.generations[&it.generation].number != number);
        while self.kept.len() >= limit.max(1) {
            self.kept.remove(self.kept.iter().position(|it| it.was_undone).unwrap_or(0));
        }
        self.kept.push(Kept { generation, epoch, was_undone: false });
    }
}
