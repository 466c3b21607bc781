//! How a pass ended, for people and for `--json`.

use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;

use crate::release::{Decision, Generation, GenerationSettings, PendingRetry, Published, Purpose, Release, SkipReason};
use crate::snapshot::{SnapshotId, Totals};
use crate::text::printable;
use crate::work::WorkArea;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Published,
    UpToDate,
    Waiting,
    Due,
    /// Only `status` says this: a generation is begun and not finished.
    Working,
    Paused,
    Blocked,
    #[default]
    Failed,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub state: Verdict,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
    /// The number of the generation that the counts are of.
    pub generation: Option<u64>,

    /// This and `deleted` are for the whole deployment, whoever did the work.
    pub written: u64,
    pub deleted: u64,
    pub warnings: Vec<String>,
    /// Whether the source has newer data that is not ready. A warning then says why.
    pub newer_data_not_ready: bool,
    #[serde(flatten)]
    pub changes: Option<Forecast>,
    /// The snapshot whose warnings are not yet among `warnings`.
    #[serde(skip)]
    pub snapshot: Option<SnapshotId>,
}

/// What a dry run found in the destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub new: u64,
    pub changed: u64,
    pub unchanged: u64,
    pub stale: u64,
    /// The first few of the stale reports, if a run would delete them.
    pub would_prune: Vec<String>,
}

impl Verdict {
    /// Whether a person has to act.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Blocked | Self::Failed)
    }
}

impl Outcome {
    pub fn new(state: Verdict, totals: Totals) -> Self {
        Self { state, totals, ..Self::default() }
    }

    pub fn of_generation(state: Verdict, generation: &Generation) -> Self {
        Self {
            generation: Some(generation.number),
            snapshot: generation.snapshot.clone(),
            ..Self::new(state, generation.totals)
        }
    }

    /// It has no counts if nothing is published.
    pub fn of_published(state: Verdict, release: &Release) -> Self {
        let Some(Published { generation, written, deleted, warnings, .. }) = release.published.clone() else {
            return Self::new(state, Totals::default());
        };
        Self { written, deleted, warnings, ..Self::of_generation(state, &release[generation]) }
    }

    /// Adds the warnings that the snapshot has. An outcome is worth telling even if those cannot be read.
    pub async fn with_data_warnings(mut self, work: &WorkArea) -> Self {
        if let Some(id) = self.snapshot.take()
            && let Ok(snapshot) = id.load(work).await
        {
            self.warnings.splice(0..0, snapshot.warnings.iter().map(ToString::to_string));
        }
        self
    }

    pub fn warning_of(mut self, warnings: &[impl ToString]) -> Self {
        self.warnings.extend(warnings.iter().map(ToString::to_string));
        self
    }

    pub fn beside_newer_data(self, not_ready: Option<String>) -> Self {
        Self { newer_data_not_ready: not_ready.is_some(), ..self }.warning_of(not_ready.as_slice())
    }

    pub fn because(self, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..self }
    }

    /// What to tell the user of a decision, before any work on it.
    pub fn of_decision(decision: &Decision, release: &Release, source: &str) -> Self {
        let of = |verdict, generation: Option<&Generation>| {
            generation.map_or(Self::new(verdict, Totals::default()), |it| Self::of_generation(verdict, it))
        };
        let (outcome, reason) = match decision {
            Decision::Begin(_) | Decision::Defer | Decision::Reconsider | Decision::InHand => {
                (of(Verdict::Due, None), None)
            }
            Decision::Waiting(reason) => (of(Verdict::Waiting, None), Some(reason)),
            Decision::Blocked(reason @ SkipReason::Held(_)) => {
                (of(Verdict::Blocked, release.guard_hold().map(|(it, _)| it)), Some(reason))
            }
            Decision::Blocked(reason) => (of(Verdict::Blocked, None), Some(reason)),
            Decision::Failed(reason) => (of(Verdict::Failed, release.candidate_generation()), Some(reason)),
            Decision::Paused(reason) => (of(Verdict::Paused, None), Some(reason)),
            Decision::UpToDate | Decision::DropHold => (Self::of_published(Verdict::UpToDate, release), None),
        };
        Self { reason: reason.map(|reason| reason.in_words(source)), ..outcome }
    }

    /// Nothing is well while the destination refuses part of the published generation.
    pub fn minding_refusals(mut self, release: &Release) -> Self {
        let Some(PendingRetry { refused, .. }) = release.pending_retry() else { return self };
        if matches!(self.state, Verdict::Published | Verdict::UpToDate | Verdict::Waiting) {
            return Self::of_published(Verdict::Failed, release).because(refused);
        }
        self.warnings.push(refused.to_string());
        self
    }

    /// Nothing is well while something that is hidden may still be public.
    pub fn minding_exposure(self, release: &Release, settings: &GenerationSettings) -> Self {
        let Some(exposure) = release.exposure(settings).in_words() else { return self };
        let reason = self.reason.iter().fold(exposure, |exposure, reason| {
            format!("{exposure}; besides, {}: {reason}", self.state.to_string().to_lowercase())
        });
        Self { state: if self.state.needs_a_person() { self.state } else { Verdict::Blocked }, ..self }.because(reason)
    }

    pub fn failed(error: impl ToString) -> Self {
        Self::new(Verdict::Failed, Totals::default()).because(error)
    }
}

/// What a deployment of this purpose has done to the generation of this number, unless it has only published it.
pub fn purpose_in_words(purpose: Purpose, number: u64) -> Option<String> {
    match purpose {
        Purpose::Rollback { .. } => Some(format!("generation {number} is restored")),
        Purpose::Hide | Purpose::Withdraw => {
            Some(format!("generation {number} is served without what has been hidden"))
        }
        Purpose::Publish | Purpose::Repair | Purpose::Refill => None,
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Published => "Published",
            Self::UpToDate => "Up to date",
            Self::Waiting => "Waiting",
            Self::Due => "Due",
            Self::Working => "Working",
            Self::Paused => "Paused",
            Self::Blocked => "Blocked",
            Self::Failed => "Failed",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.state)?;
        let has_counts = matches!(self.state, Verdict::Published | Verdict::Due) || self.totals.counts.total_lines > 0;
        if has_counts && !self.state.needs_a_person() {
            write!(f, ": {}", self.totals)?;
        }
        if self.state == Verdict::Published {
            write!(f, "; {} written, {} deleted", HumanCount(self.written), HumanCount(self.deleted))?;
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {}", printable(reason))?;
        }
        if let Some(changes) = &self.changes {
            let [new, changed, unchanged, stale] =
                [changes.new, changes.changed, changes.unchanged, changes.stale].map(HumanCount);
            write!(f, ".\nBeside the destination: {new} new, {changed} changed, {unchanged} unchanged, {stale} stale")?;
            if !changes.would_prune.is_empty() {
                write!(f, ".\nThose would be deleted, such as {}", printable(&changes.would_prune.join(", ")))?;
            }
        }
        f.write_str(".")?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nWarning: {}.", printable(warning)))
    }
}
