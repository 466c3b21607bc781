//! What to do about the source's data: a pure function of what is in storage.
//!
//! Work that is already begun goes on whatever is decided here, unless a new candidate replaces it.

use super::candidate::{Candidate, CandidatePhase};
use super::generation::Generation;
use super::guards::hold_reason::{HoldReason, Waiver};
use super::settings::Recipe;
use super::skip_reason::{Hold, SkipReason};
use super::state::State;
use crate::cursor::{Timestamp, Window};
use crate::settings::Limits;
use crate::source::{NotReady, Signal, Survey};

/// When a worker may read data that it has seen before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RestartPolicy {
    /// Never, so that two workers with different settings do not take turns for ever.
    Never,
    /// If it was begun with other settings.
    OnNewSettings,
    Force,
}

impl RestartPolicy {
    /// For the first look of a pass.
    pub fn first(force: bool) -> Self {
        if force { Self::Force } else { Self::OnNewSettings }
    }

    pub fn waiver(self) -> Waiver {
        if self == Self::Force { Waiver::Force } else { Waiver::None }
    }
}

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub state: &'a State,
    pub survey: &'a Survey,
    pub window: Window,
    pub recipe: &'a Recipe,
    pub limits: Limits,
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
    /// Make it the candidate.
    Begin(Signal),
    /// The same, but only once the present candidate is bad or live.
    Defer,
    /// The held candidate is ruled on again.
    Reconsider,
    /// The held candidate is dropped, since the source and the settings give what is published.
    Withdraw,
    /// It is already being worked on, or newer data is.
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
        generation.fingerprint == self.survey.fingerprint
    }

    /// Whether a change of the settings may take effect at this look.
    fn heeds_settings(&self) -> bool {
        self.policy != RestartPolicy::Never
    }

    fn would_read_otherwise(&self, generation: &Generation) -> bool {
        self.heeds_settings() && !self.recipe.reads_as(&generation.recipe)
    }

    fn would_publish_otherwise(&self, generation: &Generation) -> bool {
        self.heeds_settings() && !self.recipe.gives_the_site_of(&generation.recipe)
    }

    /// The published generation, if this is its data.
    fn published(&self) -> Option<&Generation> {
        self.state.published.as_ref().map(|it| &it.generation).filter(|it| self.is_data_of(it))
    }
}

/// It needs no look at the source, which may be the very thing that is broken.
pub fn decide_on_pause(state: &State) -> Option<Decision> {
    state.pause.clone().map(|pause| Decision::Paused(SkipReason::Paused(pause)))
}

pub fn decide(facts: Facts) -> Decision {
    if let Some(paused) = decide_on_pause(facts.state) {
        return paused;
    }
    if let Some(blocked) = destination_objection(facts) {
        return blocked;
    }
    match (decide_on_source(facts), facts.state.held()) {
        // Until newer data is ready, the held data is what a person has to know of.
        (Decision::Waiting(_), Some((held, hold))) => decide_on_hold(facts, held, hold),
        (Decision::UpToDate, Some((_, hold))) if ends_hold(facts, &hold) => Decision::Withdraw,
        (decision, _) => decision,
    }
}

/// A work area serves one destination. Only `--force` begins on another, which any run may then finish.
fn destination_objection(facts: Facts) -> Option<Decision> {
    let (state, asked) = (facts.state, &facts.recipe.destination);
    let served = &state.published.as_ref()?.generation.recipe.destination;
    let mut begun = state.candidate.iter().map(|it| &it.generation).chain(state.unfinished());
    let is_allowed = served.is(asked) || facts.is_forced() || begun.any(|it| it.recipe.destination.is(asked));
    let reason = || SkipReason::OtherDestination { served: served.absolute.clone(), asked: asked.absolute.clone() };
    (!is_allowed).then(|| Decision::Blocked(reason()))
}

fn decide_on_hold(facts: Facts, held: &Candidate, hold: Hold) -> Decision {
    let recipe = &held.generation.recipe;
    let has_new_policy = facts.recipe.reads_as(recipe) && facts.recipe.with_defaults_of(recipe) != *recipe;
    let may_be_mended = has_new_policy || facts.limits.change(held.limits) || facts.has_way_changed;
    if facts.is_forced() || (facts.heeds_settings() && may_be_mended) {
        Decision::Reconsider
    } else {
        Decision::Blocked(SkipReason::Held(hold))
    }
}

/// If another worker has other settings, its hold must stay, or it would read the data again at each look.
fn ends_hold(facts: Facts, hold: &Hold) -> bool {
    let is_wanted_by_another = hold.objections.contains(&HoldReason::SettingsTakeTurns);
    facts.heeds_settings() && facts.survey.signal.is_ok() && facts.published().is_some() && !is_wanted_by_another
}

fn decide_on_source(facts: Facts) -> Decision {
    let signal = match &facts.survey.signal {
        Ok(signal) => signal,
        Err(_) if stays_published_without_marker(facts) => return Decision::UpToDate,
        // Once the file has been there, upstream may be replacing it. Until then its name is more likely mistyped.
        Err(missing @ NotReady::NoFile(_)) if facts.state.published.is_none() && facts.state.unfinished().is_none() => {
            return Decision::Failed(SkipReason::NotReady(missing.clone()));
        }
        Err(not_ready) => return Decision::Waiting(SkipReason::NotReady(not_ready.clone())),
    };
    let time = Timestamp::clamped(signal.time);
    if let Some(decision) = source_objection(facts, time) {
        return decision;
    }
    if !facts.is_forced()
        && let Some(decision) = undone_objection(facts)
            .or_else(|| name_objection(facts))
            .or_else(|| cursor_objection(facts, signal, time))
            .or_else(|| state_objection(facts, time))
    {
        return decision;
    }
    if facts.state.candidate_holds_up(facts.is_forced()) {
        return Decision::Defer;
    }
    Decision::Begin(signal.clone())
}

fn stays_published_without_marker(facts: Facts) -> bool {
    let is_not_rewound = facts.published().is_some_and(|published| facts.window.front >= published.time);
    is_not_rewound && !facts.survey.parts.is_empty() && !facts.is_forced()
}

/// The data is not due, or may not be whole.
fn source_objection(facts: Facts, time: Timestamp) -> Option<Decision> {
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
fn undone_objection(facts: Facts) -> Option<Decision> {
    let is_asked_for = |it: &Generation| facts.is_data_of(it) && facts.recipe.gives_the_reports_of(&it.recipe);
    let undone = facts.state.undone().rfind(|it| is_asked_for(it))?;
    (!facts.published().is_some_and(is_asked_for)).then_some(Decision::Waiting(SkipReason::Undone(undone.number)))
}

/// A backfill has an earlier name and a later time.
fn name_objection(facts: Facts) -> Option<Decision> {
    let found = facts.survey.path();
    let segments = |path: &str| Vec::from_iter(path.split_terminator('/').map(str::to_owned));
    let is_later = |path: &&String| segments(path).len() == segments(&found).len() && segments(path) > segments(&found);
    let served = facts.state.served().next()?;
    let published = Some(&served.path).filter(|_| facts.has_wildcard).filter(is_later)?.clone();
    Some(Decision::Waiting(SkipReason::EarlierName { found, published }))
}

/// The job's own cursor says that the data is done with.
fn cursor_objection(facts: Facts, signal: &Signal, time: Timestamp) -> Option<Decision> {
    let front = facts.window.front;
    if let Some(published) = facts.published() {
        let is_rewound = front < published.time && facts.state.remainder().is_none();
        let is_set_ahead = front > time && Some(front) > facts.state.cursor;
        let is_marked_again = signal.marker.is_some() && signal.marker != published.marker && time > front;
        if !(is_rewound || is_set_ahead || is_marked_again) {
            return (!facts.would_publish_otherwise(published)).then_some(Decision::UpToDate);
        }
    }
    if time < front {
        return Some(Decision::Blocked(SkipReason::BeforeCursor { time, front }));
    }
    // Before the first generation, a cursor at this very time can only have been set to say that it is published.
    (time == front && facts.state.last_number == 0).then_some(Decision::UpToDate)
}

/// The data has been begun already, or newer data has.
fn state_objection(facts: Facts, time: Timestamp) -> Option<Decision> {
    if let Some(candidate) = &facts.state.candidate
        && let CandidatePhase::Bad(flaw) = &candidate.phase
        && facts.is_data_of(&candidate.generation)
        && !facts.would_read_otherwise(&candidate.generation)
        && !(candidate.has_no_room() && facts.heeds_settings())
    {
        return Some(Decision::Failed(SkipReason::Bad(flaw.clone())));
    }
    if let Some((held, hold)) = facts.state.held()
        && facts.is_data_of(&held.generation)
        && !facts.would_read_otherwise(&held.generation)
    {
        return Some(decide_on_hold(facts, held, hold));
    }
    let unfinished = facts.state.unfinished()?;
    let has_new_settings = facts.would_read_otherwise(unfinished) || facts.would_publish_otherwise(unfinished);
    let is_in_hand = if facts.is_data_of(unfinished) { !has_new_settings } else { time < unfinished.time };
    is_in_hand.then_some(Decision::InHand)
}

#[cfg(test)]
mod tests;
