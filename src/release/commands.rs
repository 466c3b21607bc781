//! What an operator can ask for. Each command is one change of the state, which any worker then carries out.

use std::collections::BTreeSet;

use super::candidate::{Candidate, Options, Stage};
use super::command_error::CommandError;
use super::generation::{Generation, GenerationId};
use super::hiding::Exposure;
use super::live::{Live, Purpose};
use super::published::Kept;
use super::settings::GenerationSettings;
use super::state::{Pause, Release};
use super::warning::ReleaseWarning;
use crate::mapping::stricter_than;
use crate::storage::{Address, Time};

/// What the one who asks brings along.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub now: Time,
    /// The epoch for whatever the command sets going.
    pub epoch: u64,
    pub settings: &'a GenerationSettings,
    pub skip_unchanged: bool,
    pub keep_generations: usize,
}

impl Release {
    /// A command is often run from a laptop that lacks the job's `KeepGenerations`, and must drop no kept generation.
    pub(super) fn options_for(&self, request: Request) -> Options {
        let keep_generations = self.kept.len();
        Options { began: request.now, forced: false, skip_unchanged: true, keep_generations, adoption: None }
    }

    /// Lets a held or undone generation go live: that of this number, or else the newest. Returns its number.
    pub fn approve(&mut self, asked: Option<u64>, request: Request) -> Result<u64, CommandError> {
        let is_asked_for = |it: &&Generation| asked.is_none_or(|number| number == it.number);
        let held = self.guard_hold().map(|(it, _)| it);
        // Only a number shows that the person means the undone data, and not the newer that is bad.
        let is_clear = asked.is_some() || self.candidate.as_ref().is_none_or(|it| it.stage == Stage::Abandoned);
        let undone = self.undone().rfind(is_asked_for).filter(|_| is_clear);
        let refusal = asked
            .map_or(CommandError::NothingHeld, |asked| CommandError::NotHeld { asked, held: held.map(|it| it.number) });
        let Generation { id, number, data, .. } = held.filter(is_asked_for).or(undone).ok_or(refusal)?.clone();
        let is_undone = held.is_none_or(|it| it.id != id);
        if let Some(other) = self.coming().map(|it| it.generation).or(self.publishing().filter(|_| is_undone)) {
            return Err(CommandError::OtherUnderWay(self[other].number));
        }
        self.expect_traceable(&self[id])?;
        if is_undone {
            self.carry_hiding_over(id, request.settings);
            self.end_undone_holds(|it| it.data.fingerprint == data.fingerprint);
            let keep_generations = request.keep_generations.max(self.kept.len());
            let options =
                Options { skip_unchanged: request.skip_unchanged, keep_generations, ..self.options_for(request) };
            self.candidate =
                Some(Candidate { was_live: true, ..Candidate::new(id, request.epoch, Stage::Built, options) });
        } else if asked.is_none() && self.holds.last.as_ref().is_some_and(|it| it.replaced_another) {
            return Err(CommandError::NumberNeeded(number));
        } else {
            self.holds.last.iter_mut().for_each(|it| it.is_approved = true);
            self.reopen_guard_hold(request.epoch);
        }
        // Newer data waits, or it would take the candidate's place and the approval would come to nothing.
        self.candidate.iter_mut().for_each(|it| (it.is_approved, it.protected) = (true, true));
        Ok(number)
    }

    /// Pausing again keeps the time, and the reason unless there is a new one.
    pub fn pause(&mut self, reason: Option<&str>, now: Time) {
        let pause = self.pause.get_or_insert(Pause { since: now, reason: None });
        pause.reason = reason.map(str::to_owned).or(pause.reason.take());
    }

    pub fn resume(&mut self) -> Result<(), CommandError> {
        self.pause.take().map(drop).ok_or(CommandError::NotPaused)
    }

    /// Makes a kept generation live again, unless that is done or under way. Returns its number.
    ///
    /// `force` restores one that was undone, or that has rows which `Where` has hidden since.
    pub fn roll_back(&mut self, to: Option<u64>, force: bool, request: Request) -> Result<u64, CommandError> {
        let Kept { generation, epoch: last_epoch, was_undone } = self.to_restore(to, &request.settings.destination)?;
        let (number, time) = (self[generation].number, self[generation].data.time);
        if let Some(approved) = self.candidate.take_if(|it| it.was_live) {
            self.undo(approved.generation);
        }
        let is_changing = self.live.as_ref().is_some_and(|live| !live.purpose.only_mends());
        let served = if is_changing { self.restoring() } else { self.published_generation() };
        if served.is_some_and(|it| it.number == number) {
            self.retry(request);
            self.hide_members(request);
            return Ok(number);
        }
        self.expect_traceable(&self[generation])?;
        if !force {
            self.expect_no_stricter_where(generation, request.settings)?;
            if was_undone {
                return Err(CommandError::WasUndone(number));
            }
        }
        self.carry_hiding_over(generation, request.settings);
        self.live.take_if(|_| !is_changing);

        let finished_since =
            Vec::from_iter(self.kept.iter().filter(|it| it.epoch > last_epoch).map(|it| it.generation));
        for undone in finished_since.into_iter().chain(self.live.take().map(|it| it.generation)) {
            self.undo(undone);
        }
        // After a rollback to newer data, `approve` must not bring the older back.
        self.end_undone_holds(|it| it.number == number || it.data.time < time);
        self.replaced_settings = None;
        let live = Live::new(generation, request.epoch, Purpose::Rollback { last_epoch }, self.options_for(request));
        self.live = Some(Live { protected: true, ..live });
        Ok(number)
    }

    fn to_restore(&self, to: Option<u64>, destination: &Address) -> Result<Kept, CommandError> {
        let number_of = |kept: &Kept| self[kept.generation].number;
        let mut kept = self.kept.iter().filter(|it| self[it.generation].settings.destination.is(destination));
        let live = self.live.as_ref().filter(|live| !live.purpose.only_mends());
        let newest = live.map(|it| (it.generation, it.is_rollback()));
        let served = newest.or(self.published.as_ref().map(|it| (it.generation, it.by_rollback)));
        let refusal = to.map_or(CommandError::NothingToRestore, |asked| CommandError::NotKept {
            asked,
            kept: kept.clone().map(number_of).collect(),
        });
        let restored = match (to, served.map(|(id, by_rollback)| (self[id].number, by_rollback))) {
            (Some(number), _) | (None, Some((number, true))) => kept.find(|it| number_of(it) == number),
            (None, Some((number, false))) => kept.rfind(|it| number_of(it) != number && !it.was_undone),
            (None, None) => None,
        };
        restored.cloned().ok_or(refusal)
    }

    /// The worker that asks may lack the job's settings, or have newer ones.
    fn expect_no_stricter_where(
        &self,
        restored: GenerationId,
        settings: &GenerationSettings,
    ) -> Result<(), CommandError> {
        let shaping = &self[restored].settings.rules.shaping;
        let later = self.served().map(|it| &it.settings).chain([settings]);
        let members = BTreeSet::from_iter(
            later
                .flat_map(|it| it.rules.shaping.requirements_beside(shaping))
                .flat_map(|[now, earlier]| Vec::from_iter(stricter_than(&now, &earlier).map(str::to_owned))),
        );
        if members.is_empty() { Ok(()) } else { Err(CommandError::StricterWhere(members)) }
    }

    /// The published generation, if it is in the destination of `settings` and its rows are kept.
    pub(super) fn mendable(&self, settings: &GenerationSettings) -> Result<GenerationId, CommandError> {
        let published = self.published_in(&settings.destination).map(|it| it.id);
        published.filter(|id| self.kept.iter().any(|kept| kept.generation == *id)).ok_or(CommandError::NoDataKept)
    }

    pub(super) fn undo(&mut self, generation: GenerationId) {
        let number = self[generation].number;
        let has_its_number = |id: GenerationId| self.generations[&id].number == number;
        // It may be on its way a second time, after `--force` or a rewind.
        self.candidate.take_if(|it| has_its_number(it.generation));
        self.kept.iter_mut().for_each(|kept| kept.was_undone |= has_its_number(kept.generation));
        self.history.iter_mut().for_each(|entry| entry.undone |= entry.generation == Some(number));
        self.hold_as_undone(generation);
    }

    /// Makes the published generation live again, for the reports that a listing shows to be wrong.
    pub fn repair(&mut self, request: Request) -> Result<(), CommandError> {
        let generation = self.mendable(request.settings)?;
        if self.pause.is_some() {
            return Err(CommandError::Paused);
        } else if self.live.as_ref().is_some_and(|live| !live.purpose.only_mends() || live.purpose == Purpose::Withdraw)
        {
            return Err(CommandError::Unfinished);
        }
        let stricter_by = self.exposure(request.settings).stricter_by;
        if !stricter_by.is_empty() {
            return Err(CommandError::StillPublic(Exposure { stricter_by, ..Exposure::default() }));
        }
        self.generation_mut(generation).hide(request.settings.rules.shaping.visibility());
        self.live = Some(Live::new(generation, request.epoch, Purpose::Repair, self.options_for(request)));
        Ok(())
    }

    /// Repairs a destination that was found empty. False if the published generation cannot be repaired now.
    pub fn refill(&mut self, request: Request) -> bool {
        let is_begun = self.live.is_none() && self.repair(request).is_ok();
        if let Some(live) = self.live.as_mut().filter(|_| is_begun) {
            live.purpose = Purpose::Refill;
            live.warnings.push(ReleaseWarning::SiteWasGone.to_string());
        }
        is_begun
    }

    /// Makes the published generation live again for what the destination refused. False if there is no such thing.
    pub fn retry(&mut self, request: Request) -> bool {
        let published = self.published.as_ref().filter(|_| self.live.is_none());
        let Some((published, retry)) = published.zip(self.pending_retry()) else { return false };
        let options = Options { forced: retry.forced, ..self.options_for(request) };
        let live = Live::new(published.generation, request.epoch, retry.purpose, options);
        self.live = Some(Live { warnings: published.warnings.clone(), ..live });
        true
    }
}
