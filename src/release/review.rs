//! Where a candidate that has passed the check is told from earlier generations, and goes live or waits.

use super::candidate::{Candidate, CandidatePhase, LastHeld};
use super::generation::Generation;
use super::guards::hold_reason::{self, Evidence, HoldReason, Waiver};
use super::guards::named_members;
use super::outbox::Event;
use super::published::Fate;
use super::state::State;
use super::warning::Warning;

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Pass,
    Hold(Vec<HoldReason>),
    /// It has the very reports of a generation that a rollback has undone.
    Undone,
}

impl State {
    /// The candidate as the generation that its reports make it: with that one's number, limits and approval.
    pub fn identify(&self, candidate: &Candidate) -> Candidate {
        let mut candidate = candidate.clone();
        let generation = &mut candidate.generation;
        let mut known = self.served().chain(self.last_held.iter().map(|it| &it.generation)).chain(self.undone());
        if let Some(same) = known.find(|it| it.has_the_reports_of(generation)) {
            generation.number = same.number;
        } else if self.numbered(generation.number).any(|it| it.contents.is_some() && !it.has_the_reports_of(generation))
        {
            generation.number = self.last_number + 1;
        }
        if let Some(held) = self.last_held.as_ref().filter(|it| it.generation.has_the_reports_of(generation)) {
            candidate.limits = candidate.limits.keeping(held.limits);
            if generation.recipe.gives_the_site_of(&held.generation.recipe) {
                candidate.objections = held.objections.clone();
                candidate.waiver = candidate.waiver.max(held.waiver);
            }
        }
        candidate
    }

    /// `candidate` must be [identified](Self::identify).
    pub fn ruling_on(&self, candidate: &Candidate, evidence: &Evidence) -> (Ruling, Vec<Warning>) {
        let Candidate { generation, waiver, .. } = candidate;
        let limits = candidate.limits.in_force();
        let of_members = named_members::objections(generation, self.published.as_ref().map(|it| &it.generation));
        let mut objections = [
            of_members,
            evidence.review.objections.clone(),
            HoldReason::find(generation, limits, evidence),
            candidate.objections.clone(),
        ]
        .concat();
        objections.retain(|objection| objection.waiver() > *waiver);
        let ruling = if *waiver == Waiver::None && self.undone().any(|it| it.number == generation.number) {
            Ruling::Undone
        } else if objections.is_empty() {
            Ruling::Pass
        } else {
            Ruling::Hold(objections)
        };
        (ruling, hold_reason::warnings(generation, limits, evidence))
    }

    /// Carries the ruling on the candidate out. `compared` names the comparison that the evidence is from.
    pub fn rule(&mut self, evidence: &Evidence, compared: Option<String>) {
        let Some(unknown) = self.candidate.take() else { return };
        let mut candidate = self.identify(&unknown);
        candidate.generation.known_members = evidence.review.known_members.clone();
        self.renumber(unknown.generation.number, candidate.generation.number);
        match self.ruling_on(&candidate, evidence) {
            (Ruling::Pass, warnings) => self.promote(candidate, warnings, compared),
            (Ruling::Hold(objections), _) => {
                self.note_hold(&candidate);
                self.outbox.post(candidate.generation.number, Event::Held(objections.clone()));
                (candidate.phase, candidate.waiver) = (CandidatePhase::Held(objections), Waiver::None);
                self.candidate = Some(candidate);
                self.list_again();
            }
            // In place of the undone one, so that this data is known from now on and is not read again.
            (Ruling::Undone, _) => self.add_undone(candidate.generation),
        }
    }

    fn numbered(&self, number: u64) -> impl Iterator<Item = &Generation> {
        let past = self.with_fate(Fate::may_be_published);
        let held = self.last_held.iter().map(|it| &it.generation);
        self.served().chain(past).chain(held).filter(move |it| it.number == number)
    }

    /// A number that only this candidate has had is given back, so that people see no gaps.
    fn renumber(&mut self, from: u64, to: u64) {
        let is_known =
            self.numbered(from).next().is_some() || self.history.iter().any(|it| it.generation == Some(from));
        if from == self.last_number && !is_known {
            self.last_number -= 1;
        }
        self.last_number = self.last_number.max(to);
    }

    fn note_hold(&mut self, candidate: &Candidate) {
        let Candidate { generation, limits, objections, .. } = candidate.clone();
        let replaced_another =
            self.last_held.as_ref().is_some_and(|it| it.replaced_another || it.generation.number != generation.number);
        self.last_held =
            Some(LastHeld { generation, limits, objections, waiver: Waiver::None, replaced_another }.into());
    }
}
