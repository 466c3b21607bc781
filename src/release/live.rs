//! The generation that is being deployed, and why.

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Options};
use super::generation::{Generation, GenerationId};
use super::state::Release;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub generation: GenerationId,
    /// The epoch in which it went live.
    pub epoch: u64,
    pub purpose: Purpose,
    pub options: Options,
    /// The next generation waits until this one is finished.
    pub protected: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Purpose {
    Publish,
    /// It is restored, and what epochs after its own last one have added is deleted.
    Rollback {
        last_epoch: u64,
    },
    /// It is the published generation, and a person has asked for its missing and different reports to be written.
    Repair,
    /// It is the published generation, and a run has found the destination empty.
    Refill,
    /// It is the published generation, and a setting has hidden some of its members.
    Hide,
    /// It is the published generation, and a person has withdrawn some of its rows.
    Withdraw,
}

impl Purpose {
    /// Whether it only mends the reports of the published generation.
    pub fn only_mends(self) -> bool {
        matches!(self, Self::Repair | Self::Refill | Self::Hide | Self::Withdraw)
    }

    pub fn takes_down(self) -> bool {
        matches!(self, Self::Hide | Self::Withdraw)
    }

    /// Whether it goes on during a pause, and gives way not even to `--force`.
    pub fn is_urgent(self) -> bool {
        matches!(self, Self::Rollback { .. } | Self::Withdraw)
    }
}

impl Live {
    pub fn new(generation: GenerationId, epoch: u64, purpose: Purpose, options: Options) -> Self {
        Self { generation, epoch, purpose, options, protected: false, warnings: Vec::new() }
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self.purpose, Purpose::Rollback { .. })
    }
}

impl Release {
    /// The generation that a rollback is restoring.
    pub fn restoring(&self) -> Option<&Generation> {
        self.live.as_ref().filter(|live| live.is_rollback()).map(|live| &self[live.generation])
    }

    /// The live generation, if it is on its way to being published.
    pub fn publishing(&self) -> Option<GenerationId> {
        self.live.as_ref().filter(|live| live.purpose == Purpose::Publish).map(|live| live.generation)
    }

    /// Whether the deployment must go on although the source cannot be read.
    pub fn must_go_on(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.purpose.only_mends()) || self.live_reduction().is_some()
    }

    /// Whether the candidate, once it has passed, may take the live generation's place.
    pub fn may_supersede(&self) -> bool {
        let is_forced = self.candidate.as_ref().is_some_and(|it| it.options.forced);
        self.live.as_ref().is_none_or(|live| !live.protected || (is_forced && !live.purpose.is_urgent()))
    }

    /// The candidate goes live.
    pub(super) fn promote(&mut self, candidate: &Candidate, is_approved: bool, warnings: Vec<String>, epoch: u64) {
        let generation = &self[candidate.generation];
        let number = generation.number;
        let replaced_settings = match self.served().next().filter(|it| it.has_the_data_of(generation)) {
            Some(same) if generation.settings.give_the_site_of(&same.settings) => self.replaced_settings.clone(),
            same => same.map(|it| it.settings.clone().into()),
        };
        self.replaced_settings = replaced_settings;
        self.end_undone_holds(|it| it.number == number);
        if self.guard_hold().is_none() {
            self.holds.last = None;
        }
        // Data may come faster than it can be deployed, so a generation that supersedes another is finished.
        let protected = self.live.is_some() || is_approved;
        let live = Live::new(candidate.generation, epoch, Purpose::Publish, candidate.options);
        self.live = Some(Live { protected, warnings, ..live });
    }
}
