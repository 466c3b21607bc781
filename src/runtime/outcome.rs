//! How a pass ended, for people and for `--json`.

use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;

use crate::release::{Decision, Generation, Published, SkipReason, State, Warning, wording};
use crate::snapshot::Totals;
use crate::text::printable;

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
pub struct Outcome {
    pub state: Verdict,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
    /// Its number.
    pub generation: Option<u64>,

    /// For the whole generation, whoever did the work.
    pub written: u64,
    pub deleted: u64,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub changes: Option<Forecast>,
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
            ..Self::new(state, generation.totals).warning_of(&generation.warnings)
        }
    }

    pub fn of_published(state: Verdict, published: &Published) -> Self {
        let outcome = Self::of_generation(state, &published.generation).warning_of(&published.warnings);
        Self { written: published.written, deleted: published.deleted, ..outcome }
    }

    pub fn warning_of(mut self, warnings: &[Warning]) -> Self {
        self.warnings.extend(warnings.iter().map(Warning::to_string));
        self
    }

    pub fn because(self, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..self }
    }

    /// What to tell the user of a decision, before any work on it.
    pub fn of_decision(decision: &Decision, state: &State, source: &str) -> Self {
        let bare = |verdict| Self::new(verdict, Totals::default());
        let of_candidate =
            |verdict| state.candidate.as_ref().map_or(bare(verdict), |it| Self::of_generation(verdict, &it.generation));
        let (outcome, reason) = match (decision, &state.published) {
            (Decision::Begin(_) | Decision::Defer | Decision::Reconsider | Decision::InHand, _) => {
                (bare(Verdict::Due), None)
            }
            (Decision::Waiting(reason), _) => (bare(Verdict::Waiting), Some(reason)),
            (Decision::Blocked(reason @ SkipReason::Held(_)), _) => (of_candidate(Verdict::Blocked), Some(reason)),
            (Decision::Blocked(reason), _) => (bare(Verdict::Blocked), Some(reason)),
            (Decision::Failed(reason), _) => (of_candidate(Verdict::Failed), Some(reason)),
            (Decision::Paused(reason), _) => (bare(Verdict::Paused), Some(reason)),
            (Decision::UpToDate | Decision::Withdraw, None) => (bare(Verdict::UpToDate), None),
            (Decision::UpToDate | Decision::Withdraw, Some(it)) => (Self::of_published(Verdict::UpToDate, it), None),
        };
        Self { reason: reason.map(|reason| wording::of(reason, source)), ..outcome }
    }

    /// Nothing is well while the destination refuses part of the published generation.
    pub fn minding_refusals(mut self, state: &State) -> Self {
        let Some((published, remainder)) = state.published.as_ref().zip(state.remainder()) else { return self };
        if matches!(self.state, Verdict::Published | Verdict::UpToDate | Verdict::Waiting) {
            return Self::of_published(Verdict::Failed, published).because(&remainder.refused);
        }
        self.warnings.push(remainder.refused.to_string());
        self
    }

    pub fn failed(error: impl ToString) -> Self {
        Self::new(Verdict::Failed, Totals::default()).because(error)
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
