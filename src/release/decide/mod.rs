//! What to do about the source's data: a pure function of what is in storage.
//!
//! Work that is already begun goes on whatever is decided here, unless a new candidate replaces it.

use super::generation::{Generation, PruningPutOff};
use super::guards::hold_reason::HoldReason;
use super::guards::wording::Held;
use super::hold::is_wanted_by_another_worker;
use super::settings::GenerationSettings;
use super::skip_reason::SkipReason;
use super::state::Release;
use crate::cursor::{Timestamp, Window};
use crate::source::{NotReady, Signal, Survey};

/// When a worker may read data that it has seen before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RestartPolicy {
    /// Nothing is read again, so that two workers with different settings do not take turns for ever.
    Never,
    /// Data that was begun with other settings is read again.
    OnNewSettings,
    Force,
}

impl RestartPolicy {
    /// The policy for the first look of a pass.
    pub fn first(force: bool) -> Self {
        if force { Self::Force } else { Self::OnNewSettings }
    }
}

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub release: &'a Release,
    pub survey: &'a Survey,
    pub window: Window,
    pub settings: &'a GenerationSettings,
    pub policy: RestartPolicy,
    /// A part that has gone, with no new marker or part to show that upstream meant it to.
    pub gone_part: Option<&'a str>,
    /// The source's path ends with a `*`.
    pub has_wildcard: bool,
    /// A file that was in the held generation's way has gone or changed.
    pub has_way_changed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The data becomes the candidate.
    Begin(Signal),
    /// The data becomes the candidate, but only once the present candidate is bad or live.
    Defer,
    /// The held generation is reviewed again.
    Reconsider,
    /// The held generation is dropped, since the source and the settings give what is published.
    DropHold,
    /// The data is already being worked on, or newer data is.
    InHand,
    UpToDate,
    Waiting(SkipReason),
    Blocked(SkipReason),
    Failed(SkipReason),
    Paused(SkipReason),
}

impl Facts<'_> {
    fn is_forced(&self) -> bool {
        self.policy == RestartPolicy::Force
    }

    fn is_data_of(&self, generation: &Generation) -> bool {
        generation.data.fingerprint == self.survey.fingerprint
    }

    /// Whether a change of the settings may take effect at this look.
    fn heeds_settings(&self) -> bool {
        self.policy != RestartPolicy::Never
    }

    fn would_build_otherwise(&self, generation: &Generation) -> bool {
        self.heeds_settings() && (!self.settings.build_as(&generation.settings) || self.has_rows_back(generation))
    }

    /// Whether the generation lacks rows that are no longer withdrawn.
    fn has_rows_back(&self, generation: &Generation) -> bool {
        !generation.left_out.rows.beyond(&self.release.withdrawn).is_empty()
    }

    fn would_publish_otherwise(&self, generation: &Generation) -> bool {
        let is_pruning_newly_given = generation.pruning_put_off == Some(PruningPutOff::EarlierDefault)
            && !self.settings.holding.switches.left_behind_reports;

        self.heeds_settings()
            && (!self.settings.give_the_site_of(&generation.settings)
                || is_pruning_newly_given
                || self.lacks_something(generation))
    }

    /// Whether reading its data again could give rows or members that have been taken out of it.
    fn lacks_something(&self, generation: &Generation) -> bool {
        generation.left_out.has_lost_members || self.has_rows_back(generation)
    }

    /// The published generation, if this is its data.
    fn published(&self) -> Option<&Generation> {
        self.release.published_generation().filter(|it| self.is_data_of(it))
    }
}

/// A pause needs no look at the source, which may be the very thing that is broken.
pub fn decide_on_pause(release: &Release) -> Option<Decision> {
    release.pause.clone().map(|pause| Decision::Paused(SkipReason::Paused(pause)))
}

pub fn decide(facts: Facts) -> Decision {
    if let Some(paused) = decide_on_pause(facts.release) {
        return paused;
    }
    if let Some(blocked) = by_destination(facts) {
        return blocked;
    }
    match (decide_on_source(facts), facts.release.guard_hold()) {
        // Until newer data is ready, the held data is what a person has to know of.
        (Decision::Waiting(_), Some((held, reasons))) => decide_on_hold(facts, held, reasons),
        (Decision::UpToDate, Some((_, reasons))) if ends_hold(facts, reasons) => Decision::DropHold,
        (decision, _) => decision,
    }
}

/// A work area serves one destination. Only `--force` begins on another, which any run may then finish.
fn by_destination(facts: Facts) -> Option<Decision> {
    let (release, asked) = (facts.release, &facts.settings.destination);
    let served = &release.published_generation()?.settings.destination;
    let held = release.guard_hold().map(|(it, _)| it);
    let mut begun = release.candidate_generation().into_iter().chain(held).chain(release.live_generation());
    let is_allowed = served.is(asked) || facts.is_forced() || begun.any(|it| it.settings.destination.is(asked));
    let reason = || SkipReason::OtherDestination { served: served.absolute.clone(), asked: asked.absolute.clone() };
    (!is_allowed).then(|| Decision::Blocked(reason()))
}

fn decide_on_hold(facts: Facts, held: &Generation, reasons: &[HoldReason]) -> Decision {
    let (now, then) = (facts.settings, &held.settings);
    let has_other_terms =
        now.build_as(then) && (now.serving != then.serving || now.holding.switches != then.holding.switches);
    let may_be_mended = has_other_terms || now.holding.limits.change(then.holding.limits) || facts.has_way_changed;
    // An approved generation is not to be replaced.
    if facts.heeds_settings() && may_be_mended && facts.release.coming().is_none() {
        Decision::Reconsider
    } else {
        Decision::Blocked(SkipReason::Held(Held { number: held.number, reasons: reasons.into() }))
    }
}

fn ends_hold(facts: Facts, reasons: &[HoldReason]) -> bool {
    facts.heeds_settings()
        && facts.survey.signal.is_ok()
        && facts.published().is_some()
        && !is_wanted_by_another_worker(reasons)
}

fn decide_on_source(facts: Facts) -> Decision {
    let signal = match &facts.survey.signal {
        Ok(signal) => signal,
        Err(_) if stays_published_without_marker(facts) => return Decision::UpToDate,
        // Once the file has been there, upstream may be replacing it. Until then its name is more likely mistyped.
        Err(missing @ NotReady::NoFile(_))
            if facts.release.published.is_none() && facts.release.unfinished().is_none() =>
        {
            return Decision::Failed(SkipReason::NotReady(missing.clone()));
        }
        Err(not_ready) => return Decision::Waiting(SkipReason::NotReady(not_ready.clone())),
    };
    let time = Timestamp::clamped(signal.time);
    if let Some(decision) = by_readiness(facts, time) {
        return decision;
    }
    if let Some(decision) = by_undone_holds(facts) {
        return decision;
    }
    if !facts.is_forced()
        && let Some(decision) =
            by_name(facts).or_else(|| by_cursor(facts, signal, time)).or_else(|| by_unfinished_work(facts, time))
    {
        return decision;
    }
    if facts.release.candidate_holds_up(facts.is_forced()) {
        return Decision::Defer;
    }
    Decision::Begin(signal.clone())
}

fn stays_published_without_marker(facts: Facts) -> bool {
    let is_not_rewound = facts.published().is_some_and(|published| facts.window.front >= published.data.time);
    is_not_rewound && !facts.survey.parts.is_empty() && !facts.is_forced()
}

/// The data is not due, or may not be whole.
fn by_readiness(facts: Facts, time: Timestamp) -> Option<Decision> {
    let Facts { survey, window: Window { back, .. }, .. } = facts;
    if time > back {
        return Some(Decision::Waiting(SkipReason::UpstreamBehind { time, back }));
    }
    let is_marked = survey.signal.as_ref().is_ok_and(|signal| signal.marker.is_some());
    if let Some(part) = facts.gone_part.filter(|_| is_marked || !facts.is_forced()) {
        return Some(Decision::Waiting(SkipReason::PartGone { part: part.to_owned(), is_marked }));
    }
    if let Some(part) = survey.late_part.as_ref().filter(|_| facts.published().is_none() && !facts.is_forced()) {
        return Some(Decision::Blocked(SkipReason::LatePart(part.clone())));
    }
    survey.problem.clone().map(|problem| Decision::Blocked(SkipReason::Unreadable(problem)))
}

/// A rollback has undone this data under these settings.
fn by_undone_holds(facts: Facts) -> Option<Decision> {
    let is_asked_for = |it: &Generation| facts.is_data_of(it) && facts.settings.give_the_site_of(&it.settings);
    let undone = facts.release.undone().rfind(|it| is_asked_for(it))?;
    let served = facts.release.restoring().or(facts.release.published_generation());
    // What a rollback has undone may be just the return of a row.
    let is_as_good =
        |served: &Generation| is_asked_for(served) && (!facts.lacks_something(served) || facts.lacks_something(undone));
    (!served.is_some_and(is_as_good)).then_some(Decision::Waiting(SkipReason::Undone(undone.number)))
}

/// A backfill has an earlier name and a later time.
fn by_name(facts: Facts) -> Option<Decision> {
    let found = facts.survey.path();
    let segments = |path: &str| Vec::from_iter(path.split_terminator('/').map(str::to_owned));
    let is_later = |path: &&String| segments(path).len() == segments(&found).len() && segments(path) > segments(&found);
    let served = facts.release.served().next()?;
    let published = Some(&served.data.path).filter(|_| facts.has_wildcard).filter(is_later)?.clone();
    Some(Decision::Waiting(SkipReason::EarlierName { found, published }))
}

/// The job's own cursor says that the data is done with.
fn by_cursor(facts: Facts, signal: &Signal, time: Timestamp) -> Option<Decision> {
    let front = facts.window.front;
    if let Some(published) = facts.published() {
        let is_rewound = front < published.data.time && facts.release.pending_retry().is_none();
        let is_set_ahead = front > time && Some(front) > facts.release.cursor;
        let is_marked_again = signal.marker.is_some() && signal.marker != published.data.marker && time > front;
        if !(is_rewound || is_set_ahead || is_marked_again) {
            // Work under other settings is about to change the site, so it has to be replaced.
            let unfinished = facts.release.coming().map(|it| it.generation).or(facts.release.publishing());
            let mut of_this_data = unfinished
                .map(|id| &facts.release[id])
                .into_iter()
                .filter(|it| facts.is_data_of(it))
                .chain([published]);
            return of_this_data.all(|it| !facts.would_publish_otherwise(it)).then_some(Decision::UpToDate);
        }
    }
    if time < front {
        return Some(Decision::Blocked(SkipReason::BeforeCursor { time, front }));
    }
    // Before the first generation, a cursor at this very time can only have been set to say that it is published.
    (time == front && facts.release.last_number == 0).then_some(Decision::UpToDate)
}

/// The data has been begun already, or newer data has.
fn by_unfinished_work(facts: Facts, time: Timestamp) -> Option<Decision> {
    let release = facts.release;
    let has_new_settings = |it: &Generation| facts.would_build_otherwise(it) || facts.would_publish_otherwise(it);
    if let Some((candidate, generation)) = release.candidate.as_ref().zip(release.candidate_generation())
        && let Some(error) = candidate.error()
        && facts.is_data_of(generation)
        && !has_new_settings(generation)
        && !(candidate.has_no_room() && facts.heeds_settings())
    {
        return Some(Decision::Failed(SkipReason::Bad(error.clone())));
    }
    if let Some((held, reasons)) = release.guard_hold()
        && facts.is_data_of(held)
        && !facts.would_build_otherwise(held)
    {
        return Some(decide_on_hold(facts, held, reasons));
    }
    let unfinished = release.unfinished()?;
    let is_in_hand =
        if facts.is_data_of(unfinished) { !has_new_settings(unfinished) } else { time < unfinished.data.time };
    is_in_hand.then_some(Decision::InHand)
}

#[cfg(test)]
mod tests;
