//! `_state/job.json`: which generations there are, and how far each has come.
//!
//! A generation is first the [`Candidate`], which touches nothing but its own files. Once it has passed it is
//! [`Live`], and is written to the destination. Once all of it is there it is [`Published`].

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, CandidatePhase, LastHeld};
use super::generation::Generation;
use super::live::Live;
use super::outbox::Outbox;
use super::published::{Fate, HistoryEntry, Past, PendingRetry, Published};
use super::settings::Recipe;
use crate::cursor::Timestamp;
use crate::deploy::Ledger;
use crate::source::Fingerprint;
use crate::storage::{ETag, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    /// New in each write, so that a writer whose reply was lost can tell its own from a rival's.
    pub token: String,
    /// Rises with each candidate, and each time that a generation goes live. Every task belongs to one epoch.
    pub epoch: u64,
    /// The highest number that a generation has had.
    pub last_number: u64,
    pub pause: Option<Pause>,
    pub candidate: Option<Candidate>,
    /// The generation that was held last, until one goes live.
    pub last_held: Option<Box<LastHeld>>,
    pub live: Option<Live>,
    pub published: Option<Published>,
    /// The generations that still matter, each with what became of it. One may have had several fates. Oldest first.
    pub past: Vec<Past>,
    /// No piece is taken over from a generation that was begun by this epoch.
    pub damage_found_in: u64,
    pub ledger: Ledger,
    /// What the job last saved as its cursor.
    pub cursor: Option<Timestamp>,
    /// An abandoned write may still replace a report of this time or older, so `SkipUnchanged` cannot trust it.
    pub distrust_until: Option<Time>,
    /// A run or timer has asked for the ledger's deleted names to be deleted again.
    pub must_delete_again: bool,
    /// The work area holds data that nothing refers to any more.
    pub untidy: bool,
    /// Oldest first.
    pub history: Vec<HistoryEntry>,
    pub outbox: Outbox,
}

/// While it is there, no task is current but those of a rollback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Time,
    pub reason: Option<String>,
}

impl State {
    /// The candidate, unless it is over.
    pub fn coming(&self) -> Option<&Candidate> {
        self.candidate.as_ref().filter(|it| it.is_under_way())
    }

    /// The newest generation that is begun and not finished.
    pub fn unfinished(&self) -> Option<&Generation> {
        self.coming().map(|it| &it.generation).or(self.live.as_ref().map(|it| &it.generation))
    }

    /// Those whose reports readers may get: the live generation, and then the published one.
    pub fn served(&self) -> impl Iterator<Item = &Generation> {
        self.live.iter().map(|it| &it.generation).chain(self.published.iter().map(|it| &it.generation))
    }

    /// The candidate, the live and the published generation, as far as there are any, and the undone ones.
    pub fn current_generations(&self) -> impl Iterator<Item = &Generation> {
        self.candidate.iter().map(|it| &it.generation).chain(self.served()).chain(self.undone())
    }

    /// Oldest first.
    pub fn with_fate(&self, is_it: impl Fn(Fate) -> bool) -> impl DoubleEndedIterator<Item = &Generation> {
        self.past.iter().filter(move |it| is_it(it.fate)).map(|it| &it.generation)
    }

    pub fn kept(&self) -> impl DoubleEndedIterator<Item = &Generation> {
        self.with_fate(Fate::is_kept)
    }

    pub fn undone(&self) -> impl DoubleEndedIterator<Item = &Generation> {
        self.with_fate(|fate| fate == Fate::Undone)
    }

    /// These are no longer undone.
    pub fn forgive(&mut self, is_it: impl Fn(&Generation) -> bool) {
        self.past.retain(|it| !(it.fate == Fate::Undone && is_it(&it.generation)));
    }

    /// The catalog whose pieces new data is likeliest to have too.
    pub fn donor(&self) -> Option<&String> {
        let judged = self.current_generations().filter(|it| it.catalog.is_some() && it.id > self.damage_found_in);
        judged.max_by_key(|it| it.id)?.catalog.as_ref()
    }

    /// All that it lists.
    pub fn generations_mut(&mut self) -> impl Iterator<Item = &mut Generation> {
        let candidate = self.candidate.iter_mut().map(|it| &mut it.generation);
        let live = self.live.iter_mut().map(|it| &mut it.generation);
        let published = self.published.iter_mut().map(|it| &mut it.generation);
        let past = self.past.iter_mut().map(|it| &mut it.generation);
        let latest = self.ledger.latest.iter_mut().map(|it| &mut it.generation);
        let last_held = self.last_held.iter_mut().map(|it| &mut it.generation);
        candidate.chain(live).chain(published).chain(past).chain(latest).chain(last_held)
    }

    pub fn knows_marker(&self, marker: &ETag) -> bool {
        self.current_generations().any(|generation| generation.marker.as_ref() == Some(marker))
    }

    /// The number that a new candidate has until its reports are known.
    pub fn number_for(&self, data: &Fingerprint, recipe: &Recipe) -> u64 {
        let mut known = self.current_generations().chain(self.kept());
        let same = known.find(|it| it.fingerprint == *data && recipe.gives_the_reports_of(&it.recipe));
        same.map_or(self.last_number + 1, |generation| generation.number)
    }

    pub fn remainder(&self) -> Option<&PendingRetry> {
        self.published.as_ref()?.remainder.as_ref()
    }

    /// The published generation, if it is in this recipe's destination.
    pub fn published_for(&self, recipe: &Recipe) -> Option<&Published> {
        self.published.as_ref().filter(|it| it.generation.recipe.destination.is(&recipe.destination))
    }

    /// Whether the candidate, once it has passed, may take the live generation's place.
    pub fn may_supersede(&self) -> bool {
        let is_forced = self.candidate.as_ref().is_some_and(|it| it.options.forced);
        self.live.as_ref().is_none_or(|live| !live.protected || (is_forced && !live.is_rollback()))
    }

    /// Whether newer data has to wait for the candidate.
    pub fn candidate_holds_up(&self, forced: bool) -> bool {
        self.candidate.as_ref().is_some_and(|candidate| {
            let waits_for_live = candidate.phase == CandidatePhase::Passed && !self.may_supersede();
            candidate.protected && candidate.is_under_way() && !waits_for_live && !forced
        })
    }
}
