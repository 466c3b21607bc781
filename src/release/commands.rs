//! What an operator can ask for. Each request is one change of the state, which any worker then carries out.

use std::collections::BTreeSet;

use super::candidate::{Candidate, CandidatePhase, Options};
use super::generation::Generation;
use super::guards::evidence::Files;
use super::guards::hold_reason::Waiver;
use super::live::{Live, Purpose};
use super::published::{Fate, Past};
use super::settings::{Address, Recipe};
use super::skip_reason::Hold;
use super::state::{Pause, State};
use super::warning::Warning;
use crate::settings::{Limits, Writing};
use crate::storage::Time;

/// Why a request cannot be met.
#[derive(Clone, Debug, PartialEq)]
pub enum CommandError {
    NeverRan,
    NothingHeld,
    /// The generation of this number is neither held nor undone. `held` is the one that is held.
    NotHeld {
        asked: u64,
        held: Option<u64>,
    },
    /// The held generation, of this number, took the place of another that was held.
    NumberNeeded(u64),
    NotPaused,
    Paused,
    NothingToRestore,
    NotKept {
        asked: u64,
        kept: BTreeSet<u64>,
    },
    /// A rollback would replace these files, which are someone else's.
    InTheWay(Files),
    /// A rollback would publish these members, which a setting has hidden since.
    Hidden(Vec<String>),
    Unfinished,
    /// The published generation has no data in this work area, or went to another destination.
    NothingToRepairFrom,
}

/// What the one who asks brings along.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub now: Time,
    pub destination: &'a Address,
    pub writing: &'a Writing,
}

impl Request<'_> {
    fn options(self, skip_unchanged: bool) -> Options {
        let keep_generations = self.writing.keep_generations;
        Options { began: self.now, forced: false, skip_unchanged, keep_generations, adoption: None }
    }
}

impl State {
    pub fn held(&self) -> Option<(&Candidate, Hold)> {
        let candidate = self.candidate.as_ref()?;
        let CandidatePhase::Held(objections) = &candidate.phase else { return None };
        Some((candidate, Hold { number: candidate.generation.number, objections: objections.clone() }))
    }

    /// Lets a held or undone generation go live: that of this number, or else the newest. Returns its number.
    pub fn approve(&mut self, asked: Option<u64>, request: Request) -> Result<u64, CommandError> {
        let held = self.held().map(|(_, hold)| hold.number);
        let Some(number) = held.filter(|held| asked.is_none_or(|asked| asked == *held)) else {
            let refusal = asked.map_or(CommandError::NothingHeld, |asked| CommandError::NotHeld { asked, held });
            return self.approve_undone(asked, request).ok_or(refusal);
        };
        if asked.is_none() && self.last_held.as_ref().is_some_and(|it| it.replaced_another) {
            return Err(CommandError::NumberNeeded(number));
        }
        self.last_held.iter_mut().for_each(|it| it.waiver = Waiver::Approval);
        self.candidate.iter_mut().for_each(|it| (it.phase, it.waiver) = (CandidatePhase::Passed, Waiver::Approval));
        Ok(number)
    }

    fn approve_undone(&mut self, asked: Option<u64>, request: Request) -> Option<u64> {
        // Only a number shows that the person means the undone data, and not the newer that is held or bad.
        let is_in_the_way =
            |it: &Candidate| it.is_under_way() || (asked.is_none() && it.phase != CandidatePhase::Abandoned);
        let is_publishing = self.live.as_ref().is_some_and(|live| live.purpose == Purpose::Publish);
        if is_publishing || self.candidate.as_ref().is_some_and(is_in_the_way) {
            return None;
        }
        let generation = self.undone().rfind(|it| asked.is_none_or(|number| number == it.number))?.clone();
        self.forgive(|it| it.fingerprint == generation.fingerprint);
        let (number, keep_generations) = (generation.number, request.writing.keep_generations.max(self.kept().count()));
        let options = Options { keep_generations, ..request.options(request.writing.skip_unchanged) };
        let candidate = Candidate::new(generation, CandidatePhase::Passed, options);
        self.candidate = Some(Candidate { was_undone: true, waiver: Waiver::Approval, ..candidate });
        self.untidy = true;
        Some(number)
    }

    /// Has the held generation ruled on again, under these settings.
    pub fn reconsider(&mut self, recipe: &Recipe, limits: Limits, waiver: Waiver) {
        let Some(candidate) = &mut self.candidate else { return };
        let held = &mut candidate.generation.recipe;
        if recipe.reads_as(held) {
            *held = recipe.with_defaults_of(held);
        }
        (candidate.phase, candidate.waiver) = (CandidatePhase::Passed, waiver);
        candidate.limits = limits.keeping(candidate.limits);
    }

    /// Pausing again keeps the time, and the reason unless there is a new one.
    pub fn pause(&mut self, reason: Option<&str>, now: Time) {
        let pause = self.pause.get_or_insert(Pause { since: now, reason: None });
        pause.reason = reason.map(str::to_owned).or(pause.reason.take());
        // Whoever pauses may go on to change the destination.
        self.list_again();
    }

    pub fn resume(&mut self) -> Result<(), CommandError> {
        self.pause.take().map(drop).ok_or(CommandError::NotPaused)
    }

    /// Makes a kept generation live again, unless that is done or under way. Returns its number.
    pub fn roll_back(&mut self, to: Option<u64>, request: Request) -> Result<u64, CommandError> {
        let (generation, last_epoch) = self.to_restore(to, request.destination)?;
        let number = generation.number;
        if let Some(approved) = self.candidate.take_if(|it| it.was_undone) {
            self.undo(approved.generation);
        }
        let is_served = match &self.live {
            Some(live) => live.is_rollback() && live.generation.number == number,
            None => self.published.as_ref().is_some_and(|it| it.generation.number == number),
        };
        if is_served {
            self.retry(request);
            return Ok(number);
        }

        let finished_since = self.with_fate(|fate| matches!(fate, Fate::Kept { epoch, .. } if epoch > last_epoch));
        for undone in
            Vec::from_iter(finished_since.cloned()).into_iter().chain(self.live.take().map(|it| it.generation))
        {
            self.undo(undone);
        }
        // After a rollback to newer data, `approve` must not bring the older back.
        self.forgive(|it| it.number == number || it.time < generation.time);
        self.epoch += 1;
        // It is often run from a laptop, which may lack the job's `KeepGenerations`.
        let options = Options { keep_generations: self.kept().count(), ..request.options(true) };
        let live = Live::starting(generation, self.epoch, Purpose::Rollback { last_epoch }, options);
        self.live = Some(Live { protected: true, ..live });
        Ok(number)
    }

    /// With the epoch in which it was last live.
    fn to_restore(&self, to: Option<u64>, destination: &Address) -> Result<(Generation, u64), CommandError> {
        let mut kept = self.past.iter().filter_map(|it| match it.fate {
            Fate::Kept { epoch, was_undone } if it.generation.recipe.destination.is(destination) => {
                Some((&it.generation, epoch, was_undone))
            }
            _ => None,
        });
        let live = self.live.as_ref().filter(|live| live.purpose != Purpose::Repair);
        let newest = live.map(|it| (it.generation.number, it.is_rollback()));
        let served = newest.or(self.published.as_ref().map(|it| (it.generation.number, it.by_rollback)));
        let refusal = to.map_or(CommandError::NothingToRestore, |asked| CommandError::NotKept {
            asked,
            kept: kept.clone().map(|(it, ..)| it.number).collect(),
        });
        let restored = match (to, served) {
            (Some(number), _) | (None, Some((number, true))) => kept.find(|(it, ..)| it.number == number),
            (None, Some((number, false))) => kept.rfind(|(it, _, was_undone)| it.number != number && !was_undone),
            (None, None) => None,
        };
        restored.map(|(generation, epoch, _)| (generation.clone(), epoch)).ok_or(refusal)
    }

    fn undo(&mut self, generation: Generation) {
        // It may be on its way a second time, after `--force` or a rewind.
        self.candidate.take_if(|it| it.generation.number == generation.number);
        for past in self.past.iter_mut().filter(|it| it.generation.number == generation.number) {
            if let Fate::Kept { was_undone, .. } = &mut past.fate {
                *was_undone = true;
            }
        }
        self.add_undone(generation);
    }

    pub fn add_undone(&mut self, generation: Generation) {
        self.forgive(|it| it.number == generation.number);
        let is_later = |it: &Past| {
            it.fate == Fate::Undone && (it.generation.time, it.generation.id) > (generation.time, generation.id)
        };
        let at = self.past.iter().position(is_later).unwrap_or(self.past.len());
        self.past.insert(at, Past { generation, fate: Fate::Undone });
        self.untidy = true;
    }

    /// Makes the published generation live again, for the reports that a listing shows to be wrong.
    pub fn repair(&mut self, request: Request) -> Result<(), CommandError> {
        let published = self.published.as_ref().filter(|it| self.kept().any(|kept| kept.id == it.generation.id));
        let published = published.filter(|it| it.generation.recipe.destination.is(request.destination));
        let generation = published.ok_or(CommandError::NothingToRepairFrom)?.generation.clone();
        if self.pause.is_some() {
            return Err(CommandError::Paused);
        } else if self.live.as_ref().is_some_and(|live| live.purpose != Purpose::Repair) {
            return Err(CommandError::Unfinished);
        }
        self.epoch += 1;
        self.live = Some(Live::starting(generation, self.epoch, Purpose::Repair, request.options(true)));
        Ok(())
    }

    /// A repair that nobody asked for, and so is reported as a publication.
    pub fn restore_site(&mut self, request: Request) -> bool {
        let is_begun = self.repair(request).is_ok();
        self.live.iter_mut().filter(|_| is_begun).for_each(|live| live.warnings.push(Warning::SiteWasGone));
        is_begun
    }

    /// Makes the published generation live again for what the destination refused. False if there is no such thing.
    pub fn retry(&mut self, request: Request) -> bool {
        let published = self.published.as_ref().filter(|_| self.live.is_none());
        let Some((published, remainder)) = published.zip(self.remainder()) else { return false };
        let options =
            Options { forced: remainder.forced, keep_generations: self.kept().count(), ..request.options(true) };
        let live = Live::starting(published.generation.clone(), self.epoch + 1, remainder.purpose, options);
        self.live = Some(Live { warnings: published.warnings.clone(), ..live });
        self.epoch += 1;
        true
    }
}
