//! Sees each write as it lands, and knows what must never happen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;

use super::World;
use super::claims::{Claims, task_of};
use super::data::{Site, Table};
use super::operator::Steering;
use crate::compat::FINISHED_FLAG;
use crate::cursor::{self, Timestamp};
use crate::release::{Candidate, CandidatePhase, Generation, Live, Purpose, State, Waiver};
use crate::runtime::{STATE, Step, Verdict};
use crate::snapshot::Catalog;
use crate::storage::Version;
use crate::work::{CURSOR, envelope};

#[derive(Default)]
pub struct Referee {
    /// Oldest first, each with its marker. A table's day is its place in this list.
    pub tables: Vec<(Table, Version)>,
    pub claims: Claims,
    pub steering: Steering,
    /// Someone has rewound the cursor, changed a setting or used `--force`.
    pub republishing_was_asked: bool,
    pub is_damaged: bool,
    pub damage_was_reported: bool,
    /// Until a person approves a generation that replaces one.
    pub users_files: BTreeSet<String>,
    pub were_leased: BTreeSet<String>,
    /// The day and the site of each epoch in which a generation was live.
    went_live: BTreeMap<u64, (usize, Site)>,
    /// Of the last generation to go live, repairs aside.
    last_purpose: Option<Purpose>,
    /// The live epoch that took an unfinished generation's place.
    must_be_finished: Option<u64>,
    /// The epochs in which all reports of the live generation have been in the destination at once.
    complete: BTreeSet<u64>,
    /// For each process, the epochs that it has set out to finish.
    finishers: BTreeSet<(u32, u64)>,
    /// Reports that a late write created, which no condition can prevent.
    created_late: BTreeSet<String>,
}

fn cursor_in(bytes: Option<Bytes>) -> Timestamp {
    bytes.map_or(Timestamp::MIN, |bytes| cursor::document::decode(&bytes, CURSOR).unwrap())
}

impl Referee {
    fn day_of(&self, generation: &Generation) -> usize {
        self.tables.iter().position(|(_, marker)| Some(&marker.etag) == generation.marker.as_ref()).unwrap()
    }

    fn site_of(&self, generation: &Generation) -> Site {
        self.tables[self.day_of(generation)].0.site(&generation.recipe.rules)
    }

    fn note_complete(&mut self, world: &World) {
        let Some((epoch, (_, site))) = self.went_live.last_key_value() else { return };
        if site.wrong_in(&world.destination).next().is_none() {
            self.complete.insert(*epoch);
        }
    }

    pub fn see_damage(&mut self) {
        (self.is_damaged, self.claims.is_damaged) = (true, true);
    }

    pub fn see_vanishing(&mut self, epoch: u64) {
        self.complete.remove(&epoch);
    }

    pub fn see_report(&mut self, world: &World, name: &str, epoch: u64, before: Option<Bytes>, body: &Bytes) {
        let gives_it = |(_, site): &(usize, Site)| site.reports.get(name) == Some(body);
        let is_wanted = self.went_live.values().any(gives_it);
        world.require(is_wanted, format_args!("{name} holds what no live generation gave"));
        world.require(!self.users_files.contains(name), format_args!("the user's {name} was replaced"));

        let last_epoch = self.steering.written_in.insert(name.to_owned(), epoch);
        let is_in_order = before.as_ref().is_none_or(|before| before == body || Some(epoch) >= last_epoch);
        world.require(is_in_order, format_args!("an older generation overwrote {name}"));
        if before.is_none() && !self.went_live.values().next_back().is_some_and(gives_it) {
            self.created_late.insert(name.to_owned());
        }
        self.note_complete(world);
    }

    pub fn see_bookkeeping(&mut self, world: &World, process: u32, name: &str, before: Option<Bytes>, body: &Bytes) {
        // A frozen worker's flag may land late, so it is judged by the epoch that the worker was finishing.
        let mut earned = self.finishers.iter().filter(|(it, epoch)| *it == process && self.complete.contains(epoch));
        match name {
            CURSOR => {
                let (from, to) = (cursor_in(before), cursor_in(Some(body.clone())));
                let time_of = |epoch| Timestamp::clamped(self.tables[self.went_live[epoch].0].1.modified);
                let is_earned = earned.any(|(_, epoch)| time_of(epoch) == to);
                world.require(is_earned, format_args!("the cursor passed unfinished work"));
                world.require(to >= from, format_args!("the cursor went backward"));
            }
            FINISHED_FLAG => {
                world.require(earned.next().is_some(), format_args!("{name} was written before the reports"))
            }
            STATE => {
                let state = Arc::new(envelope::decode(STATE, body).unwrap());
                let before = std::mem::replace(&mut *world.state.lock(), Arc::clone(&state));
                self.see_state(world, &before, &state);
            }
            _ => {
                let Some(task) = task_of(name) else { return };
                self.claims.see_claim(world, process, task, body);
                if task.step == Step::Finish {
                    self.finishers.insert((process, task.epoch));
                }
            }
        }
    }

    fn see_state(&mut self, world: &World, before: &State, state: &State) {
        if let Some(begun) = state.candidate.as_ref().filter(|it| it.generation.id > before.epoch) {
            let is_again = state.published.as_ref().is_some_and(|it| it.generation.marker == begun.generation.marker);
            // A rollback may restore a generation that a lease kept from moving the cursor.
            let has_cause = self.republishing_was_asked || (world.has_operator && !self.were_leased.is_empty());
            world.require(!is_again || has_cause, format_args!("a finished generation was begun again"));
        }
        if let Some(live) = state.live.as_ref().filter(|it| it.epoch > before.epoch) {
            self.see_going_live(world, before, live);
        }
        if before.pause.is_some() && state.pause.is_none() {
            self.steering.see_resumption();
        }
        if let Some(finished) = before.live.as_ref().filter(|_| state.live.is_none()) {
            self.see_finishing(world, finished, state.remainder().is_some());
        }
    }

    fn see_going_live(&mut self, world: &World, before: &State, live: &Live) {
        let (day, site) = (self.day_of(&live.generation), self.site_of(&live.generation));
        world.require(!self.tables[day].0.is_bad, format_args!("bad data went live"));
        if let Some(candidate) = before.candidate.as_ref().filter(|it| it.generation.id == live.generation.id) {
            self.see_ruling(world, before, candidate, live, &site);
        }
        if live.is_rollback() {
            self.steering.rollback_epochs.insert(live.epoch);
            self.must_be_finished = Some(live.epoch);
        } else if let Some(previous) = &before.live {
            let was_owed = self.must_be_finished == Some(previous.epoch);
            let is_restart = previous.generation.id == live.generation.id;
            let is_retry = before.remainder().is_some_and(|it| it.purpose == previous.purpose);
            let is_excused =
                is_restart || is_retry || (live.options.forced && !previous.is_rollback()) || self.is_damaged;
            world.require(!was_owed || is_excused, format_args!("two generations in a row were left unfinished"));
            self.must_be_finished = (was_owed || !is_restart).then_some(live.epoch);
        }
        let is_older = self.went_live.values().next_back().is_some_and(|(last, _)| day < *last);
        world.require(!is_older || !self.steering.rollback_epochs.is_empty(), format_args!("older data went live"));

        self.last_purpose = Some(live.purpose).filter(|it| *it != Purpose::Repair).or(self.last_purpose);
        self.went_live.insert(live.epoch, (day, site));
        self.claims.see_live(world, live);
        self.note_complete(world);
    }

    /// `candidate` has passed, and is now `live`.
    fn see_ruling(&mut self, world: &World, before: &State, candidate: &Candidate, live: &Live, site: &Site) {
        let approval = before.last_held.iter().map(|it| it.waiver).chain([candidate.waiver]).max();
        let is_approved = approval == Some(Waiver::Approval) && self.steering.approval_was_asked;
        let is_waived = is_approved || (candidate.waiver == Waiver::Force && self.republishing_was_asked);
        if is_approved {
            self.users_files.retain(|name| !site.reports.contains_key(name));
        }
        let Some(published) = before.published.as_ref().filter(|_| !live.is_rollback()) else { return };
        let published_site = self.site_of(&published.generation);
        // It takes the number that it would have had if a rollback that damage has stopped had been finished.
        let restored = before.live.as_ref().filter(|it| it.is_rollback() && self.site_of(&it.generation) == *site);
        let served = restored.map_or(&published.generation, |it| &it.generation);
        world.require(
            (live.generation.number == served.number) == (*site == self.site_of(served)),
            format_args!("the number does not go by the reports"),
        );
        if !is_waived {
            Steering::see_guards_passed(world, &published_site, site);
            let is_undone = *site != published_site && before.undone().any(|it| self.site_of(it) == *site);
            world.require(!is_undone, format_args!("undone reports went live unasked"));
        }
    }

    fn see_finishing(&self, world: &World, finished: &Live, has_remainder: bool) {
        let site = self.site_of(&finished.generation);
        let is_excused = |name: &String| has_remainder && self.were_leased.contains(name);
        let wrong = site.wrong_in(&world.destination).find(|name| !is_excused(name));
        world.require(wrong.is_none(), format_args!("a generation is no longer live, but {wrong:?} is wrong"));
        if let Purpose::Rollback { last_epoch } = finished.purpose {
            let mut left = self.steering.undone_names(world, &site, last_epoch);
            left.retain(|name| !is_excused(name) && !self.created_late.contains(name) && !self.is_damaged);
            world.require(left.is_empty(), format_args!("{left:?} of an undone generation was left"));
        }
    }

    /// Whether it is of the last table, under the settings that are deployed.
    fn is_last(&self, world: &World, generation: &Generation) -> bool {
        self.day_of(generation) + 1 == self.tables.len() && generation.recipe.rules == world.rules()
    }

    /// No lease may stand in the way of this.
    pub fn has_dealt_with_last_table(&self, world: &World) -> bool {
        let is_published = world.state().published.as_ref().is_some_and(|it| self.is_last(world, &it.generation));
        is_published || self.resting_verdict(world).is_some()
    }

    pub fn is_at_rest(&self, world: &World) -> bool {
        let state = world.state();
        let has_work = state.unfinished().is_some() || state.remainder().is_some() || state.untidy;
        self.resting_verdict(world).is_some() && !has_work
    }

    /// What a run should say, if the last table is published, bad, held or undone.
    pub fn resting_verdict(&self, world: &World) -> Option<Verdict> {
        let (state, cursor) = (world.state(), cursor_in(world.work.peek(CURSOR)));
        let published = state.published.as_ref().map(|it| &it.generation).filter(|it| self.is_last(world, it));
        let candidate = state.candidate.as_ref().filter(|it| self.is_last(world, &it.generation));
        let is_in_the_way = |name: &str| world.destination.peek(name).is_some();
        match candidate.map(|it| &it.phase) {
            _ if published.is_some_and(|it| it.time == cursor) => Some(Verdict::UpToDate),
            _ if published.is_none() && state.undone().any(|it| self.is_last(world, it)) => {
                Some(if state.held().is_some() { Verdict::Blocked } else { Verdict::Waiting })
            }
            Some(CandidatePhase::Bad(_)) => Some(Verdict::Failed),
            Some(CandidatePhase::Held(objections)) => {
                let mut files = objections.iter().filter_map(|it| it.file());
                files.all(|(name, _)| is_in_the_way(name)).then_some(Verdict::Blocked)
            }
            _ => None,
        }
    }

    /// The site says what the last table to go live says, and besides has only what nobody was to delete.
    pub fn judge_the_end(&self, world: &World) {
        let (state, files) = (world.state(), world.work.names());
        world.require(
            state.kept().count() <= world.writing.keep_generations,
            format_args!("too many generations are kept"),
        );
        let mut catalogs = state.kept().filter_map(|it| world.catalog(it));
        let is_whole =
            |it: Catalog| it.index_files().chain(it.data_files()).all(|name| name.is_empty() || files.contains(name));
        let has_all_data =
            state.kept().all(|it| it.catalog.iter().all(|name| files.contains(name))) && catalogs.all(is_whole);
        world.require(has_all_data, format_args!("a kept generation has lost its data"));

        let Some((day, site)) = self.went_live.values().next_back() else { return };
        let wrong = site.wrong_in(&world.destination).next();
        world.require(wrong.is_none(), format_args!("{wrong:?} differs from the table"));
        // A user's file stays theirs if the generation that was approved to replace it never got to write.
        let is_stale = |name: &String| !site.reports.contains_key(name) && self.steering.written_in.contains_key(name);
        let left = match self.last_purpose {
            _ if self.is_damaged => Vec::new(),
            Some(Purpose::Rollback { last_epoch }) => self.steering.undone_names(world, site, last_epoch),
            _ if !world.writing.prune || self.tables[*day].0.has_unreadable_lines() => Vec::new(),
            _ => world.destination.names().into_iter().filter(is_stale).collect(),
        };
        world.require(left.is_empty(), format_args!("{left:?} should have been deleted"));
    }
}
