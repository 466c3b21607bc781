//! Sees each write as it lands, and knows what must never happen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;

use super::World;
use super::claims::{Claims, task_of};
use super::data::{Hidden, Site, Table};
use super::operator::Steering;
use crate::compat::FINISHED_FLAG;
use crate::cursor::{self, Timestamp};
use crate::deploy::DeployPhase;
use crate::mapping::{NONE_WITHDRAWN, Withdrawn};
use crate::release::{Candidate, Generation, LeftOut, Live, Pruning, Purpose, Release};
use crate::runtime::{STATE, State, Verdict};
use crate::settings::Output;
use crate::snapshot::Catalog;
use crate::storage::Version;
use crate::work::{CURSOR, Step, envelope};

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
    /// A file is the user's until a person approves a generation that replaces it.
    pub users_files: BTreeSet<String>,
    pub were_leased: BTreeSet<String>,
    /// The process that finished each deployment, oldest first.
    pub finished_by: Vec<u32>,
    /// The day and the site of each epoch in which a generation was live.
    went_live: BTreeMap<u64, (usize, Site)>,
    /// Why the last generation went live, repairs aside.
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
        self.tables.iter().position(|(_, marker)| Some(&marker.etag) == generation.data.marker.as_ref()).unwrap()
    }

    /// The site of the snapshot that the generation has now.
    fn site_of(&self, generation: &Generation) -> Site {
        let stored = Generation { to_hide: Vec::new(), ..generation.clone() };
        self.site_to_deploy(&stored, &NONE_WITHDRAWN)
    }

    fn site_to_deploy(&self, generation: &Generation, withdrawn: &Withdrawn) -> Site {
        let hidden = Hidden::of([&generation.left_out.rows, withdrawn], &generation.visibilities());
        self.tables[self.day_of(generation)].0.site(&generation.settings, &hidden)
    }

    /// A generation keeps its number when something is taken out of it.
    fn differ_only_in_what_is_hidden(&self, both: [&Generation; 2], release: &Release) -> bool {
        let mut rows = release.withdrawn.clone();
        both.iter().for_each(|it| rows.extend(&it.left_out.rows));
        let to_hide = both.map(Generation::visibilities).concat();
        let [one, other] =
            both.map(|it| self.site_to_deploy(&Generation { to_hide: to_hide.clone(), ..it.clone() }, &rows));
        one == other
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
                self.see_state(world, process, &before, &state);
            }
            _ => {
                let Some(task) = task_of(name) else { return };
                self.claims.see_claim(world, process, task, body);
                if task.step == Step::Deploy {
                    self.finishers.insert((process, task.epoch));
                }
            }
        }
    }

    /// A run has ended. `finished_before` is how many deployments were finished when it began.
    pub fn see_outcome(&self, world: &World, process: u32, finished_before: usize, verdict: Verdict) {
        let finishers = &self.finished_by[finished_before..];
        let hides_its_work = finishers.contains(&process) && verdict != Verdict::Published && !verdict.needs_a_person();
        world.require(!hides_its_work, format_args!("a run has finished a deployment, and says {verdict}"));
        let has_no_cause = verdict == Verdict::Published && finishers.is_empty();
        world.require(!has_no_cause, format_args!("a run says that it has published, and no deployment was finished"));
    }

    fn see_state(&mut self, world: &World, process: u32, before: &State, state: &State) {
        let release = &state.release;
        if let Some(begun) = release.candidate_generation().filter(|it| it.id.0 > before.epoch) {
            let is_again = release.published_generation().is_some_and(|it| it.data.marker == begun.data.marker);
            // A rollback may restore a generation that a lease kept from moving the cursor.
            let has_cause = self.republishing_was_asked || (world.has_operator && !self.were_leased.is_empty());
            world.require(!is_again || has_cause, format_args!("a finished generation was begun again"));
        }
        if let Some((live, deployment)) =
            release.live.as_ref().zip(state.deploy.current.as_ref()).filter(|(_, it)| it.epoch > before.epoch)
        {
            self.see_going_live(world, before, live, release, deployment.epoch);
        } else if let Some(deployment) = state.deploy.current.as_ref().filter(|it| it.phase == DeployPhase::Starting) {
            // Hiding may have given the live generation other batches.
            release.live_generation().inspect(|it| self.claims.see_live(world, it, deployment.epoch));
        }
        if before.release.pause.is_some() && release.pause.is_none() {
            self.steering.see_resumption();
        }
        if let Some(finished) = before.release.live.as_ref().filter(|_| release.live.is_none()) {
            self.see_finishing(
                world,
                finished.purpose,
                &before.release[finished.generation],
                release.pending_retry().is_some(),
            );
            self.finished_by.push(process);
        }
        let held = release.guard_hold().map(|(it, _)| it.number);
        let shares_number = held.is_some() && held == release.published_generation().map(|it| it.number);
        world.require(!shares_number, format_args!("held data has the published number"));
    }

    fn see_going_live(&mut self, world: &World, before: &State, live: &Live, release: &Release, epoch: u64) {
        let generation = &release[live.generation];
        let (day, site) = (self.day_of(generation), self.site_to_deploy(generation, &release.withdrawn));
        world.require(!self.tables[day].0.is_bad, format_args!("bad data went live"));
        let is_reviewed = |it: &&Candidate| it.generation == generation.id && live.purpose == Purpose::Publish;
        if let Some(candidate) = before.release.candidate.as_ref().filter(is_reviewed) {
            self.see_review(world, &before.release, candidate, generation.number, &self.site_of(generation));
        }
        if live.purpose.is_urgent() {
            self.steering.urgent_epochs.insert(epoch);
            self.must_be_finished = Some(epoch);
        } else if let Some(previous) = &before.release.live {
            let was_owed = self.must_be_finished == before.deploy.current.as_ref().map(|it| it.epoch);
            let is_restart = previous.generation == live.generation;
            let is_retry = before.release.pending_retry().is_some_and(|it| it.purpose == previous.purpose);
            let is_excused = is_restart
                || is_retry
                || (previous.purpose.only_mends() && previous.purpose != Purpose::Withdraw)
                || (live.options.forced && !previous.purpose.is_urgent())
                || self.is_damaged;
            world.require(!was_owed || is_excused, format_args!("two generations in a row were left unfinished"));
            self.must_be_finished = (was_owed || !is_restart).then_some(epoch);
        }
        let is_older = self.went_live.values().next_back().is_some_and(|(last, _)| day < *last);
        world.require(!is_older || !self.steering.urgent_epochs.is_empty(), format_args!("older data went live"));
        self.last_purpose = Some(live.purpose).filter(|it| !it.only_mends()).or(self.last_purpose);
        self.went_live.insert(epoch, (day, site));
        self.claims.see_live(world, generation, epoch);
        self.note_complete(world);
    }

    /// `candidate` has passed, and is now live under `number`.
    fn see_review(&mut self, world: &World, before: &Release, candidate: &Candidate, number: u64, site: &Site) {
        let has_approval = candidate.is_approved || before.holds.last.as_ref().is_some_and(|it| it.is_approved);
        let is_approved = has_approval && (self.steering.approval_was_asked || candidate.was_live);

        if is_approved {
            self.users_files.retain(|name| !site.reports.contains_key(name));
        }
        let Some(published) = before.published_generation() else { return };
        let published_site = self.site_of(published);
        // It takes the number that it would have had if a rollback that damage has stopped had been finished.
        let served = before.restoring().filter(|it| self.site_of(it) == *site).unwrap_or(published);
        // Approved data keeps the number that the person has approved.
        let (has_its_number, has_its_site) = (number == served.number, *site == self.site_of(served));
        let goes_by_reports = match has_its_site {
            true => has_its_number || is_approved,
            false => {
                !has_its_number || self.differ_only_in_what_is_hidden([&before[candidate.generation], served], before)
            }
        };
        world.require(goes_by_reports, format_args!("the number does not go by the reports"));
        if !is_approved {
            Steering::see_guards_passed(world, &published_site, site);
            let is_undone = *site != published_site && before.undone().any(|it| self.site_of(it) == *site);
            world.require(!is_undone, format_args!("undone reports went live unasked"));
        }
    }

    fn see_finishing(&self, world: &World, purpose: Purpose, finished: &Generation, has_retry: bool) {
        let site = self.site_of(finished);
        let is_excused = |name: &String| has_retry && self.were_leased.contains(name);
        let wrong = site.wrong_in(&world.destination).find(|name| !is_excused(name));
        world.require(wrong.is_none(), format_args!("a generation is no longer live, but {wrong:?} is wrong"));
        if let Purpose::Rollback { last_epoch } = purpose {
            let mut left = self.steering.undone_names(world, &site, last_epoch);
            left.retain(|name| !is_excused(name) && !self.created_late.contains(name) && !self.is_damaged);
            world.require(left.is_empty(), format_args!("{left:?} of an undone generation was left"));
        }
    }

    /// Whether a generation is of the last table, under the newest settings.
    fn is_last(&self, world: &World, generation: &Generation) -> bool {
        let (Output { rules, serving, .. }, own) = (world.settings(), &generation.settings);
        let LeftOut { rows, has_lost_members, .. } = &generation.left_out;
        let is_whole = !has_lost_members && rows.beyond(&world.state().release.withdrawn).is_empty();
        self.day_of(generation) + 1 == self.tables.len() && own.rules == rules && own.serving == serving && is_whole
    }

    /// No lease may stand in the way of this.
    pub fn has_dealt_with_last_table(&self, world: &World) -> bool {
        let is_published = world.state().release.published_generation().is_some_and(|it| self.is_last(world, it));
        is_published || self.resting_verdict(world).is_some()
    }

    pub fn is_at_rest(&self, world: &World) -> bool {
        let State { release, untidy, .. } = &*world.state();
        let has_work = release.unfinished().is_some() || release.pending_retry().is_some() || *untidy;
        self.resting_verdict(world).is_some() && !has_work
    }

    /// What a run should say, if the last table is published, bad, held or undone.
    pub fn resting_verdict(&self, world: &World) -> Option<Verdict> {
        let (State { release, .. }, cursor) = (&*world.state(), cursor_in(world.work.peek(CURSOR)));
        let published = release.published_generation().filter(|it| self.is_last(world, it));
        let is_bad = |it: &Candidate| it.error().is_some() && self.is_last(world, &release[it.generation]);
        if published.is_some_and(|it| it.data.time == cursor) {
            Some(Verdict::UpToDate)
        } else if published.is_none()
            && release
                .undone()
                .any(|it| self.is_last(world, &Generation { left_out: LeftOut::default(), ..it.clone() }))
        {
            Some(if release.guard_hold().is_some() { Verdict::Blocked } else { Verdict::Waiting })
        } else if release.candidate.as_ref().is_some_and(is_bad) {
            Some(Verdict::Failed)
        } else {
            let (_, reasons) = release.guard_hold().filter(|(it, _)| self.is_last(world, it))?;
            let mut files = reasons.iter().filter_map(|it| it.file());
            files.all(|(name, _)| world.destination.peek(name).is_some()).then_some(Verdict::Blocked)
        }
    }

    /// The site says what the last table to go live says, and besides has only what nobody was to delete.
    pub fn see_the_end(&self, world: &World) {
        let (State { release, .. }, files, settings) = (&*world.state(), world.work.names(), world.settings());
        world.require(
            release.kept.len() <= settings.writing.keep_generations,
            format_args!("too many generations are kept"),
        );
        let is_whole =
            |it: Catalog| it.index_files().chain(it.data_files()).all(|name| name.is_empty() || files.contains(name));
        let has_its_data = |it: &Generation| world.catalog(it).map_or(self.is_damaged, is_whole);
        world
            .require(release.kept_generations().all(has_its_data), format_args!("a kept generation has lost its data"));

        let Some((day, site)) = self.went_live.values().next_back() else { return };
        let wrong = site.wrong_in(&world.destination).next();
        world.require(wrong.is_none(), format_args!("{wrong:?} differs from the table"));
        let hidden = Hidden::of([&release.withdrawn], &[settings.rules.shaping.visibility()]);
        let exposed = site
            .reports
            .keys()
            .chain(release.withdrawn.names())
            .find(|name| world.destination.peek(name).is_some_and(|it| hidden.is_in(&it)));
        world.require(exposed.is_none() || self.is_damaged, format_args!("{exposed:?} still holds what is hidden"));
        // A user's file stays theirs if the generation that was approved to replace it never got to write.
        let is_stale = |name: &String| !site.reports.contains_key(name) && self.steering.written_in.contains_key(name);
        let left = match self.last_purpose {
            _ if self.is_damaged => Vec::new(),
            Some(Purpose::Rollback { last_epoch }) => self.steering.undone_names(world, site, last_epoch),
            _ if settings.serving.pruning == Pruning::Off || self.tables[*day].0.has_unreadable_lines() => Vec::new(),
            _ => world.destination.names().into_iter().filter(is_stale).collect(),
        };
        world.require(left.is_empty(), format_args!("{left:?} should have been deleted"));
    }
}
