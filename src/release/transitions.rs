//! How the steps change the state. What an operator can change is in [`control`](super::control).

use super::candidate::{Candidate, CandidatePhase};
use super::generation::Generation;
use super::guards::hold_reason::HoldReason;
use super::live::{Live, LivePhase, Purpose};
use super::outbox::Event;
use super::published::{Fate, HistoryEntry, Past, PendingRetry, Published};
use super::settings::Recipe;
use super::state::State;
use super::warning::Warning;
use crate::deploy::{Ledger, StoredList};
use crate::snapshot::DataError;
use crate::storage::{RefusedBlobs, Time};

const HISTORY: usize = 20;

impl State {
    /// Makes `candidate` the candidate. Its `id` must be the next epoch.
    pub fn begin(&mut self, mut candidate: Candidate) {
        let generation = &candidate.generation;
        if let Some(earlier) = &self.candidate {
            candidate.protected = earlier.is_under_way() || earlier.phase == CandidatePhase::Abandoned;
            // Reading the same data again under other settings is no way around its limits.
            if earlier.generation.fingerprint == generation.fingerprint {
                candidate.limits = candidate.limits.keeping(earlier.limits);
            }
        }
        candidate.objections = self.objection_to(generation).into_iter().collect();
        self.epoch = generation.id;
        self.last_number = self.last_number.max(generation.number);
        self.untidy |= self.candidate.is_some() || self.undone().next().is_some();
        if candidate.options.forced {
            self.forgive(|it| it.fingerprint == generation.fingerprint);
        }
        self.candidate = Some(candidate);
    }

    /// What speaks against data that the job has seen before, under these settings.
    fn objection_to(&self, Generation { fingerprint, recipe, .. }: &Generation) -> Option<HoldReason> {
        let Some(published) = self.published.as_ref().filter(|it| it.generation.fingerprint == *fingerprint) else {
            let undone = self.undone().rfind(|it| it.fingerprint == *fingerprint);
            return undone.map(|it| HoldReason::HasUndoneData(it.number));
        };
        let goes_back = published.replaced_recipe.as_ref().is_some_and(|replaced| recipe.gives_the_site_of(replaced));
        (goes_back && !recipe.gives_the_site_of(&published.generation.recipe)).then_some(HoldReason::SettingsTakeTurns)
    }

    pub fn set_candidate_phase(&mut self, phase: CandidatePhase) {
        if let Some(candidate) = &mut self.candidate {
            candidate.phase = phase;
        }
    }

    /// The judge has added to what is known of the candidate, and found that it goes on in `phase`.
    pub fn advance_candidate(&mut self, generation: &Generation, phase: &CandidatePhase, now: Time) {
        let Some(candidate) = &mut self.candidate else { return };
        (candidate.generation, candidate.phase) = (generation.clone(), phase.clone());
        if let CandidatePhase::Bad(flaw) = phase {
            let entry = HistoryEntry::new(generation, candidate.options.began, now);
            self.record(entry);
            self.outbox.post(generation.number, Event::Bad(flaw.clone()));
        }
    }

    /// The destination may no longer be as the candidate has listed it.
    pub fn list_again(&mut self) {
        self.candidate.iter_mut().for_each(|candidate| candidate.listing += 1);
    }

    /// The source and the settings give the published site again, so the held generation is not wanted.
    pub fn withdraw_held(&mut self) {
        (self.candidate, self.untidy) = (None, true);
    }

    pub fn give_up_for_lack_of_room(&mut self, cause: &str) {
        let Some(Candidate { generation, phase, .. }) = &mut self.candidate else { return };
        let flaw = DataError::NoRoom(cause.to_owned());
        self.outbox.post(generation.number, Event::Bad(flaw.clone()));
        // The catalog and the profile were deleted with the data.
        (*phase, generation.catalog, generation.profile) = (CandidatePhase::Bad(flaw), None, None);
        self.untidy = true;
    }

    /// Pieces are shared between generations, so damage in one file may concern any that is listed now.
    pub fn note_damage(&mut self) {
        self.damage_found_in = self.epoch;
    }

    /// The candidate goes live. The new epoch tells the workers on the last live generation to stop.
    pub fn promote(&mut self, candidate: Candidate, warnings: Vec<Warning>, compared: Option<String>) {
        let protected = self.live.is_some();
        let compared = compared.filter(|_| !protected && !self.must_delete_again);
        let Candidate { generation, options, .. } = candidate;
        self.forgive(|it| it.number == generation.number);
        (self.epoch, self.last_held) = (self.epoch + 1, None);
        let live = Live::starting(generation, self.epoch, Purpose::Publish, options);
        self.live = Some(Live { protected, compared, warnings, ..live });
    }

    /// The live generation is written again from its start, whoever wrote it before.
    pub fn restart_live(&mut self) {
        let Some(live) = &mut self.live else { return };
        self.epoch += 1;
        (live.epoch, live.phase, live.options.adoption) = (self.epoch, LivePhase::Starting, None);
        (live.restarts, live.compared, live.started) = (live.restarts + 1, None, None);
    }

    /// A power cut may have kept the record of a write and lost the write, so only the reports themselves can tell.
    pub fn restart_live_after_boot(&mut self) {
        self.restart_live();
        self.live.iter_mut().for_each(|live| (live.restarts, live.options.skip_unchanged) = (0, true));
    }

    /// The work of this epoch cannot be finished as things stand, so newer data need not wait for it.
    pub fn unprotect(&mut self, epoch: u64) {
        if let Some(candidate) = self.candidate.as_mut().filter(|it| it.generation.id == epoch) {
            candidate.protected = false;
        }
        if let Some(live) = self.live.as_mut().filter(|it| it.epoch == epoch) {
            live.protected = false;
        }
    }

    pub fn finish_live(&mut self, written: u64, deleted: &StoredList, refused: &RefusedBlobs, now: Time) {
        let Some(Live { generation, epoch, purpose, options, warnings, .. }) = self.live.take() else { return };
        self.untidy = true;
        self.list_again();
        let remainder =
            (refused.count > 0).then(|| PendingRetry { refused: refused.clone(), purpose, forced: options.forced });
        if purpose != Purpose::Repair || warnings.contains(&Warning::SiteWasGone) {
            let is_restored = matches!(purpose, Purpose::Rollback { .. });
            let published =
                Event::Published { reports: generation.totals.reports, written, deleted: deleted.length, is_restored };
            self.outbox
                .post(generation.number, if refused.count > 0 { Event::Refused(refused.clone()) } else { published });
        }
        let same = self.published.as_mut().filter(|it| it.generation.id == generation.id);
        let is_retry = same.as_ref().is_some_and(|it| it.remainder.as_ref().is_some_and(|it| it.purpose == purpose));
        match purpose {
            Purpose::Repair => {
                // A repair does not prune, and so does not settle what an earlier attempt has left.
                if let Some(published) = same.filter(|it| is_retry || it.remainder.is_none()) {
                    published.remainder = remainder;
                    if warnings.contains(&Warning::SiteWasGone) {
                        (published.epoch, published.written, published.deleted) = (epoch, written, 0);
                        published.warnings = warnings;
                    }
                }
                return;
            }
            Purpose::Rollback { .. } => {}
            Purpose::Publish => {
                self.forgive(|it| it.time <= generation.time);
                if !generation.recipe.prune {
                    self.ledger.left_behind_before = epoch;
                }
            }
        }
        let by_rollback = purpose != Purpose::Publish;
        if !is_retry {
            let entry = HistoryEntry::new(&generation, options.began, now);
            self.record(HistoryEntry { published: true, rollback: by_rollback, pruned: deleted.length, ..entry });
        }
        self.keep(generation.clone(), epoch, options.keep_generations);
        let replaced_recipe = self.recipe_replaced_by(&generation).filter(|_| !by_rollback);
        let (deleted_names, deleted) = (self.note_replaced(&generation, by_rollback, deleted), deleted.length);
        self.published = Some(Published {
            generation,
            epoch,
            by_rollback,
            deleted_names,
            replaced_recipe,
            written,
            deleted,
            remainder,
            warnings,
        });
    }

    fn recipe_replaced_by(&self, finished: &Generation) -> Option<Recipe> {
        let published = self.published.as_ref().filter(|it| it.generation.fingerprint == finished.fingerprint)?;
        let is_replaced = !finished.recipe.gives_the_site_of(&published.generation.recipe);
        if is_replaced { Some(published.generation.recipe.clone()) } else { published.replaced_recipe.clone() }
    }

    /// Notes what `changes` compares `finished` with, and returns the names deleted since. That is usually the published
    /// generation. If `finished` is that very one again, the comparison stays as it was, or after a rollback is with the
    /// unfinished one that was undone.
    fn note_replaced(&mut self, finished: &Generation, by_rollback: bool, deleted: &StoredList) -> StoredList {
        let is_comparable = |it: &Generation| it.recipe.destination.is(&finished.recipe.destination);
        let interrupted = self.past.extract_if(.., |it| it.fate == Fate::Interrupted).map(|it| it.generation);
        let mut interrupted =
            Vec::from_iter(interrupted.filter(|it| is_comparable(it) && it.number != finished.number));
        let published =
            self.published.take().filter(|it| it.generation.catalog.is_some() && is_comparable(&it.generation));
        let previous = match published {
            Some(Published { generation, mut deleted_names, .. })
                if generation.number == finished.number && interrupted.is_empty() =>
            {
                deleted_names.blobs.extend(deleted.blobs.iter().cloned());
                deleted_names.length += deleted.length;
                return deleted_names;
            }
            Some(published) if published.generation.number == finished.number && by_rollback => interrupted.pop(),
            published => published.map(|it| it.generation),
        };
        let replaced =
            |was_interrupted| move |generation| Past { generation, fate: Fate::Replaced { was_interrupted } };
        self.past.retain(|it| !matches!(it.fate, Fate::Replaced { .. }));
        self.past.extend(previous.map(replaced(false)).into_iter().chain(interrupted.into_iter().map(replaced(true))));
        deleted.clone()
    }

    /// The live generation may write from now on. `ledger` has it as its latest.
    pub fn start_live(&mut self, ledger: Ledger, now: Time) {
        let Some(live) = &mut self.live else { return };
        (live.phase, live.started) = (LivePhase::Planning, Some(now));
        let (live, published) = (live.generation.id, self.published.as_ref().map(|it| it.generation.number));
        let last = std::mem::replace(&mut self.ledger, ledger).latest.map(|it| it.generation);
        let is_new =
            |it: &Generation| self.with_fate(|fate| fate == Fate::Interrupted).all(|known| known.number != it.number);
        let unfinished = last.filter(|it| Some(it.number) != published && it.id != live && is_new(it));
        self.past.extend(unfinished.map(|generation| Past { generation, fate: Fate::Interrupted }));
    }

    /// False if there is nothing to delete, or it is asked for already.
    pub fn ask_to_delete_again(&mut self) -> bool {
        let is_new = self.ledger.deleted.length > 0 && !self.must_delete_again;
        self.must_delete_again |= is_new;
        is_new
    }

    /// The ledger's deleted names have been deleted again: all of them since that time, or with `None` not all.
    pub fn finish_deleting_again(&mut self, all_gone_since: Option<Time>) {
        self.must_delete_again = false;
        self.list_again();
        if self.ledger.late_writes_until <= all_gone_since {
            (self.ledger.deleted, self.untidy) = (StoredList::default(), true);
        }
    }

    fn keep(&mut self, generation: Generation, epoch: u64, limit: usize) {
        self.past.retain(|it| !(it.fate.is_kept() && it.generation.number == generation.number));
        while self.kept().count() >= limit.max(1) {
            let undone = self.past.iter().position(|it| matches!(it.fate, Fate::Kept { was_undone: true, .. }));
            self.past.remove(undone.or(self.past.iter().position(|it| it.fate.is_kept())).unwrap_or(0));
        }
        self.past.push(Past { generation, fate: Fate::Kept { epoch, was_undone: false } });
    }

    fn record(&mut self, entry: HistoryEntry) {
        self.history.push(entry);
        self.history.drain(..self.history.len().saturating_sub(HISTORY));
    }
}

impl HistoryEntry {
    fn new(generation: &Generation, began: Time, now: Time) -> Self {
        Self {
            generation: Some(generation.number),
            time: generation.time,
            published: false,
            rollback: false,
            seconds: (now - began).num_milliseconds().max(0) as f64 / 1000.0,
            totals: generation.totals,
            pruned: 0,
        }
    }
}
