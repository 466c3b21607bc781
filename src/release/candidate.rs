//! A generation while it is read and judged. It touches nothing but its own files.

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::guards::hold_reason::{HoldReason, Waiver};
use crate::settings::Limits;
use crate::snapshot::DataError;
use crate::storage::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    /// Its `id` is the candidate's epoch.
    pub generation: Generation,
    pub phase: CandidatePhase,
    /// The catalog that it takes pieces over from.
    pub donor: Option<String>,
    /// A rollback undid it, and `approve` has brought it back with its data.
    pub was_undone: bool,
    pub options: Options,
    pub limits: Limits,
    /// Those that its history raises. The others come from the evidence.
    pub objections: Vec<HoldReason>,
    pub waiver: Waiver,
    /// It replaced an unfinished candidate, so newer data waits until it is bad or live.
    pub protected: bool,
    /// Counts its listings of the destination. A new one is due whenever the last may no longer be true.
    pub listing: usize,
}

/// Outlasts the candidate, so that data with the same reports is judged as that was. Its data is not kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastHeld {
    pub generation: Generation,
    pub limits: Limits,
    /// As the candidate's.
    pub objections: Vec<HoldReason>,
    pub waiver: Waiver,
    /// A person may have reviewed another generation, so `approve` needs this one's number.
    pub replaced_another: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CandidatePhase {
    Converting {
        tasks: usize,
    },
    /// Rows that give one name are being brought together. The source is no longer needed.
    Shuffling {
        round: usize,
        tasks: usize,
    },
    /// It is ruled on as soon as the live generation gives way.
    Passed,
    /// It waits for a person, or for newer data.
    Held(Vec<HoldReason>),
    Bad(DataError),
    /// Its parts changed before they were read, or its files were lost.
    Abandoned,
}

impl Candidate {
    pub fn new(generation: Generation, phase: CandidatePhase, options: Options) -> Self {
        let (donor, was_undone, limits, objections, waiver, protected, listing) = Default::default();
        Self { generation, phase, donor, was_undone, options, limits, objections, waiver, protected, listing }
    }

    pub fn has_no_room(&self) -> bool {
        matches!(self.phase, CandidatePhase::Bad(DataError::NoRoom(_)))
    }

    /// Whether a guard or the plan has to know what is in the destination.
    pub fn needs_listing(&self) -> bool {
        let is_wanted = self.compares_contents() || self.generation.recipe.prune;
        // An undone generation is approved already, and tidying may be at work in its epoch.
        is_wanted && !self.was_undone
    }

    pub fn compares_contents(&self) -> bool {
        self.options.skip_unchanged || !self.generation.recipe.adopt
    }

    pub fn is_under_way(&self) -> bool {
        matches!(
            self.phase,
            CandidatePhase::Converting { .. } | CandidatePhase::Shuffling { .. } | CandidatePhase::Passed
        )
    }
}

/// What was asked for when a generation was begun.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub began: Time,
    pub forced: bool,
    pub skip_unchanged: bool,
    pub keep_generations: usize,
    pub adoption: Option<Adoption>,
}

/// How far NuGet's job had come with this very data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Adoption {
    Partial,
    Finished,
}
