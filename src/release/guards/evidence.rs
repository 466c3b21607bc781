//! What is found out about a candidate, for the guards.

use serde::{Deserialize, Serialize};

use super::hold_reason::HoldReason;
use crate::mapping::{MemberUsage, Rules};
use crate::release::generation::Generation;
use crate::snapshot::{EndpointSize, Impact};

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub comparison: Comparison,
    pub impact: Impact,
    pub fields: FieldFindings,
    /// The number of an undone generation that has the same reports, once both lack what is hidden.
    pub like_undone: Option<u64>,
    /// What the candidate's rows have of the members that its rules name.
    pub members: Vec<MemberUsage>,
    /// The same for the published generation, with its rules.
    pub published_members: Option<(Vec<MemberUsage>, Rules)>,
    /// The endpoints that both have.
    pub endpoints: Vec<SizedEndpoint>,
    pub cut_part: Option<CutPart>,
}

#[derive(Clone, Debug)]
pub struct SizedEndpoint {
    pub name: String,
    pub before: EndpointSize,
    pub after: EndpointSize,
    /// The rows that its own `Where` leaves out, before and after.
    pub filtered: [u64; 2],
}

/// A CSV part that no longer ends with a line end, and has fewer rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutPart {
    pub name: String,
    pub before: u64,
    pub after: u64,
}

impl Evidence {
    /// The most rows, or reports of one endpoint, that the generation loses.
    pub fn loss(&self, published: Option<&Generation>, generation: &Generation) -> u64 {
        let rows =
            published.map_or(0, |it| it.totals.counts.accepted.saturating_sub(generation.totals.counts.accepted));
        let reports = self.endpoints.iter().map(|it| it.before.reports.saturating_sub(it.after.reports));
        reports.chain([rows, self.impact.most_stale_of_an_endpoint()]).max().unwrap_or(0)
    }
}

/// What `FieldGuard` has found.
#[derive(Clone, Debug, Default)]
pub struct FieldFindings {
    pub reasons: Vec<HoldReason>,
    /// The members that are new, and have no value yet.
    pub empty_members: Vec<String>,
    /// The name of the candidate's list of known members.
    pub known_members: Option<String>,
}

/// A candidate beside the published generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub published: u64,
    pub reports: u64,
    /// The published reports that it changes or drops. They are counted only if a guard asks.
    pub changed: u64,
    /// The accepted rows of both, if lists hold them, so that the number of reports says little.
    #[serde(default)]
    pub rows: Option<(u64, u64)>,
}

impl Comparison {
    /// What it has lost the greater share of, with the numbers before and after.
    pub fn shrinkage(self) -> (&'static str, u64, u64) {
        match self.rows {
            Some((before, after)) if percent_lost(before, after) > percent_lost(self.published, self.reports) => {
                ("row", before, after)
            }
            _ => ("report", self.published, self.reports),
        }
    }

    pub fn shrink_percent(self) -> f64 {
        let (_, before, after) = self.shrinkage();
        percent_lost(before, after)
    }

    pub fn changed_percent(self) -> f64 {
        percent(self.changed, self.published)
    }
}

pub fn percent(some: u64, all: u64) -> f64 {
    some as f64 * 100.0 / all.max(1) as f64
}

pub fn percent_lost(before: u64, after: u64) -> f64 {
    percent(before.saturating_sub(after), before)
}
