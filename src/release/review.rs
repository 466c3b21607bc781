//! Tells the built candidate from earlier generations by its reports, and has it go live or wait.

use super::candidate::Candidate;
use super::generation::{Generation, GenerationId};
use super::guards::evidence::Evidence;
use super::guards::hold_reason::HoldReason;
use super::guards::limits::Limits;
use super::guards::precedents::Precedents;
use super::guards::{self, named_members, rows};
use super::hold::LastHold;
use super::settings::GenerationSettings;
use super::state::Release;
use super::warning::ReleaseWarning;

#[derive(Clone, Debug, PartialEq)]
pub enum ReviewOutcome {
    Pass,
    Hold(Vec<HoldReason>),
    /// It has the very reports of a generation that a rollback has undone.
    Undone,
}

pub struct Review {
    pub number: u64,
    pub outcome: ReviewOutcome,
    pub warnings: Vec<ReleaseWarning>,
    /// What the guards remember once it is published.
    pub precedents: Precedents,
}

/// What a candidate is held to.
#[derive(Clone, Copy)]
pub struct Terms {
    pub limits: Limits,
    pub is_approved: bool,
}

impl Release {
    /// The last hold, if that was of a generation with the same reports.
    fn last_hold_like(&self, generation: &Generation) -> Option<(&LastHold, &Generation)> {
        self.holds.last.as_ref().zip(self.last_held()).filter(|(_, held)| held.has_the_reports_of(generation))
    }

    /// The last hold, if that was of a generation that gives the same site.
    fn last_hold_of_site(&self, generation: &Generation) -> Option<&LastHold> {
        let (hold, held) = self.last_hold_like(generation)?;
        generation.settings.give_the_site_of(&held.settings).then_some(hold)
    }

    pub fn precedents(&self) -> Precedents {
        self.published_generation().map(|it| it.precedents.clone()).unwrap_or_default()
    }

    /// A candidate with the reports of the last held generation has that one's limits and approval.
    pub fn terms_of(&self, candidate: &Candidate) -> Terms {
        let generation = &self[candidate.generation];
        let own = generation.settings.holding.limits;
        let limits = self.last_hold_like(generation).map_or(own, |(_, held)| own.keeping(held.settings.holding.limits));
        let is_approved = self.last_hold_of_site(generation).is_some_and(|hold| hold.is_approved);
        Terms { limits, is_approved: is_approved || candidate.is_approved }
    }

    pub fn review(&self, candidate: &Candidate, evidence: &Evidence) -> Review {
        let (generation, Terms { limits, is_approved }) = (&self[candidate.generation], self.terms_of(candidate));
        let published = self.published_in(&generation.settings.destination);
        let mut reasons = [
            named_members::reasons(&generation.settings, &evidence.members, evidence.published_members.as_ref()),
            evidence.fields.reasons.clone(),
            guards::reasons_in(evidence, generation, limits.in_force()),
            published.map_or_else(Vec::new, |it| rows::reasons(it, generation, evidence)),
            self.reasons_in_history(generation),
        ]
        .concat();
        let (earlier, loss) = (self.precedents(), evidence.loss(published, generation));
        reasons.retain(|reason| !earlier.excuse(reason, loss, limits));
        let precedents = match published {
            _ if candidate.was_live => generation.precedents.clone(),
            Some(published) if published.has_the_reports_of(generation) => earlier,
            _ => earlier.after(&reasons, loss),
        };
        let by_reports = self.number_by_reports(generation);
        let is_served = self.served().any(|it| it.has_the_reports_of(generation));
        let undone = self
            .undone()
            .map(|it| it.number)
            .find(|it| *it == by_reports)
            .or(evidence.like_undone.filter(|_| !is_served));
        let of_last_hold = self.last_hold_like(generation).map(|(_, held)| held.number);
        let (number, outcome) = match undone {
            _ if is_approved && candidate.was_live => (generation.number, ReviewOutcome::Pass),
            // A person who has approved a number looks for that number.
            _ if is_approved => (of_last_hold.unwrap_or(by_reports), ReviewOutcome::Pass),
            Some(number) => (number, ReviewOutcome::Undone),
            None if reasons.is_empty() => (by_reports, ReviewOutcome::Pass),
            None => (of_last_hold.unwrap_or_else(|| self.own_number(generation)), ReviewOutcome::Hold(reasons)),
        };
        Review { number, outcome, precedents, warnings: guards::warnings_in(evidence, generation, limits.in_force()) }
    }

    /// Carries out the review of the candidate. If it passes, it goes live in `epoch`.
    pub fn apply_review(&mut self, evidence: &Evidence, epoch: u64) {
        let Some(candidate) = self.candidate.take() else { return };
        let (Review { number, outcome, warnings, precedents }, terms) =
            (self.review(&candidate, evidence), self.terms_of(&candidate));
        self.renumber(candidate.generation, number);
        let generation = self.generation_mut(candidate.generation);
        generation.settings.holding.limits = terms.limits;
        (generation.known_members, generation.precedents) = (evidence.fields.known_members.clone(), precedents);
        match outcome {
            ReviewOutcome::Pass => {
                let warnings = warnings.iter().map(ToString::to_string).collect();
                self.promote(&candidate, terms.is_approved, warnings, epoch);
            }
            ReviewOutcome::Hold(reasons) => self.hold_for_guards(&candidate, reasons),
            // From now on this data is known as the undone one, and is not read again.
            ReviewOutcome::Undone => self.hold_as_undone(candidate.generation),
        }
    }

    /// What speaks against data that the job has seen before, under these settings.
    fn reasons_in_history(&self, generation: &Generation) -> Vec<HoldReason> {
        let gives_its_site = |other: &GenerationSettings| generation.settings.give_the_site_of(other);
        let reason = match self.served().next().filter(|it| it.has_the_data_of(generation)) {
            Some(_) => {
                let goes_back = self.replaced_settings.as_deref().is_some_and(gives_its_site);
                let is_served = self.served().any(|it| it.has_the_data_of(generation) && gives_its_site(&it.settings));
                (goes_back && !is_served).then_some(HoldReason::SettingsTakeTurns)
            }
            None => {
                self.undone().rfind(|it| it.has_the_data_of(generation)).map(|it| HoldReason::HasUndoneData(it.number))
            }
        };
        let of_last_hold = || self.last_hold_of_site(generation).map(|hold| hold.reasons_in_history.clone());
        reason.map(|it| vec![it]).or_else(of_last_hold).unwrap_or_default()
    }

    /// The number of a known generation with the same reports, or else a number that no other reports have.
    fn number_by_reports(&self, generation: &Generation) -> u64 {
        // Hiding may have given an unfinished generation the published reports, and readers know those by the published number.
        let served = self.restoring().into_iter().chain(self.published_generation()).chain(self.live_generation());
        let mut known = served.chain(self.last_held()).chain(self.undone());
        let has_other_reports = |it: &Generation| it.snapshot.is_some() && !it.has_the_reports_of(generation);
        match known.find(|it| it.has_the_reports_of(generation)) {
            Some(same) => same.number,
            None if self.others_with_the_number_of(generation).any(has_other_reports) => self.last_number + 1,
            None => generation.number,
        }
    }

    /// A number that no other generation has, so that nobody takes held data for what is published.
    fn own_number(&self, generation: &Generation) -> u64 {
        self.others_with_the_number_of(generation).next().map_or(generation.number, |_| self.last_number + 1)
    }

    /// Renumbers a generation that shares its number with another.
    pub fn give_own_number(&mut self, id: GenerationId) {
        self.renumber(id, self.own_number(&self[id]));
    }

    fn others_with_the_number_of(&self, generation: &Generation) -> impl Iterator<Item = &Generation> {
        self.generations.values().filter(move |it| it.number == generation.number && it.id != generation.id)
    }

    /// A number that only this generation has had is given back, so that people see no gaps.
    fn renumber(&mut self, id: GenerationId, to: u64) {
        let from = self[id].number;
        let is_known = self.others_with_the_number_of(&self[id]).next().is_some()
            || self.history.iter().any(|it| it.generation == Some(from));
        if from == self.last_number && !is_known {
            self.last_number -= 1;
        }
        self.last_number = self.last_number.max(to);
        self.generation_mut(id).number = to;
    }
}
