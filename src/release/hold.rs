//! Generations that wait for a person: one that a guard has stopped, and those that a rollback has undone.

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Options, Stage};
use super::generation::{Generation, GenerationId};
use super::guards::hold_reason::HoldReason;
use super::guards::wording::Held;
use super::outbox::Event;
use super::settings::GenerationSettings;
use super::state::Release;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holds {
    /// The undone generations come in the order of their data. At most one generation is held by the guards.
    pub waiting: Vec<Hold>,
    pub last: Option<LastHold>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub generation: GenerationId,
    pub cause: HoldCause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldCause {
    /// The hold ends when newer data is begun. The options are those that the generation was begun with.
    Guards { reasons: Vec<HoldReason>, options: Options },
    /// The hold ends when newer data is published.
    Undone,
}

/// The last generation that the guards held. It is remembered until one goes live, though its files are not kept, so that
/// data with the same reports is reviewed as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastHold {
    pub generation: GenerationId,
    /// The reasons that came from the job's history, which would not show in other data with the same reports.
    pub reasons_in_history: Vec<HoldReason>,
    pub is_approved: bool,
    /// A person may have reviewed another generation, so `approve` needs this one's number.
    pub replaced_another: bool,
}

/// If another worker has other settings, its hold must stay, or it would read the data again at each look.
pub fn is_wanted_by_another_worker(reasons: &[HoldReason]) -> bool {
    reasons.contains(&HoldReason::SettingsTakeTurns)
}

impl Hold {
    pub fn is_undone(&self) -> bool {
        matches!(self.cause, HoldCause::Undone)
    }
}

impl Release {
    /// The generation that the guards hold, with their reasons.
    pub fn guard_hold(&self) -> Option<(&Generation, &[HoldReason])> {
        self.holds.waiting.iter().find_map(|hold| match &hold.cause {
            HoldCause::Guards { reasons, .. } => Some((&self[hold.generation], &reasons[..])),
            HoldCause::Undone => None,
        })
    }

    /// The same hold, as it is told to a person.
    pub fn held(&self) -> Option<Held> {
        self.guard_hold().map(|(generation, reasons)| Held { number: generation.number, reasons: reasons.into() })
    }

    pub fn last_held(&self) -> Option<&Generation> {
        self.holds.last.as_ref().map(|it| &self[it.generation])
    }

    /// Oldest first.
    pub fn undone(&self) -> impl DoubleEndedIterator<Item = &Generation> {
        self.holds.waiting.iter().filter(|it| it.is_undone()).map(|it| &self[it.generation])
    }

    pub(super) fn hold_for_guards(&mut self, candidate: &Candidate, reasons: Vec<HoldReason>) {
        let (generation, number) = (candidate.generation, self[candidate.generation].number);
        let replaced_another =
            self.holds.last.as_ref().is_some_and(|it| it.replaced_another || self[it.generation].number != number);
        let reasons_in_history = reasons.iter().filter(|it| it.is_from_history()).cloned().collect();
        self.holds.last = Some(LastHold { generation, reasons_in_history, is_approved: false, replaced_another });
        self.outbox.post(number, Event::Held(reasons.clone()));
        self.holds.waiting.push(Hold { generation, cause: HoldCause::Guards { reasons, options: candidate.options } });
    }

    /// It takes the place of any undone generation of the same number.
    pub(super) fn hold_as_undone(&mut self, generation: GenerationId) {
        let number = self[generation].number;
        self.end_undone_holds(|it| it.number == number);
        let mut waiting = std::mem::take(&mut self.holds.waiting);
        waiting.push(Hold { generation, cause: HoldCause::Undone });
        waiting.sort_by_key(|it| (self[it.generation].data.time, it.generation));
        self.holds.waiting = waiting;
    }

    pub fn end_guard_hold(&mut self) {
        self.holds.waiting.retain(Hold::is_undone);
    }

    pub(super) fn end_undone_holds(&mut self, is_ended: impl Fn(&Generation) -> bool) {
        self.holds.waiting.retain(|it| !(it.is_undone() && is_ended(&self.generations[&it.generation])));
    }

    /// Makes the generation that the guards hold the candidate again, for another review.
    pub(super) fn reopen_guard_hold(&mut self, epoch: u64) -> Option<&mut Candidate> {
        let Hold { generation, cause } = self.holds.waiting.iter().find(|it| !it.is_undone())?.clone();
        let HoldCause::Guards { options, .. } = cause else { return None };
        self.end_guard_hold();
        Some(self.candidate.insert(Candidate::new(generation, epoch, Stage::Built, options)))
    }

    /// Has the generation that the guards hold reviewed again, with the limits and the way of serving of `settings`.
    pub fn reconsider(&mut self, settings: &GenerationSettings, epoch: u64) {
        let Some(candidate) = self.reopen_guard_hold(epoch) else { return };

        let id = candidate.generation;
        let held = &mut self.generation_mut(id).settings;
        if settings.build_as(held) {
            (held.serving, held.holding.switches) = (settings.serving.clone(), settings.holding.switches);
        }
        held.holding.limits = settings.holding.limits.keeping(held.holding.limits);
    }
}
