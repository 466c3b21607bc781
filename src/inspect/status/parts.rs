//! How far each part of the latest generation has come.

use std::ops::Range;

use serde::Serialize;

use crate::cursor::Timestamp;
use crate::deploy::batch;
use crate::release::{CandidatePhase, Generation, Live, State};
use crate::runtime::{Result, Step, Task};
use crate::snapshot::{Catalog, Counts, PartTally, Rejection, RowSet, Totals};
use crate::source::Part;
use crate::work::{StoredClaim, WorkArea, results};

#[derive(Debug, Serialize)]
pub struct GenerationProgress {
    pub number: u64,
    pub time: Timestamp,
    pub phase: Stage,
    pub totals: Totals,
    pub parts: Vec<PartProgress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Staging,
    Checking,
    Publishing,
    Done,
    Held,
    Bad,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PartProgress {
    pub name: String,
    pub size: u64,
    pub step: PartStep,
    #[serde(flatten)]
    pub counts: Counts,
    pub lines_published: u64,
    pub rejections: Vec<Rejection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PartStep {
    Waiting,
    Checked,
    Publishing,
    Published,
}

impl GenerationProgress {
    /// How much of it is in the destination.
    pub fn percent(&self) -> u64 {
        let published: u64 = self.parts.iter().map(|part| part.lines_published).sum();
        if self.phase == Stage::Done { 100 } else { published * 100 / self.totals.counts.total_lines.max(1) }
    }
}

impl PartProgress {
    pub fn percent(&self) -> u64 {
        match self.step {
            PartStep::Published => 100,
            _ => self.lines_published * 100 / self.counts.total_lines.max(1),
        }
    }
}

pub async fn progress(
    work: &WorkArea,
    state: &State,
    claims: &[(Task, StoredClaim)],
) -> Result<Option<GenerationProgress>> {
    let Some((generation, phase)) = latest(state) else { return Ok(None) };
    let parts = work.layout(generation).await?.parts;
    let catalog = if generation.catalog.is_some() { work.catalog(generation).await? } else { Catalog::default() };
    let (mut tallies, mut rows) = (catalog.tallies(), catalog.rows_by_part());
    tallies.resize(parts.len(), PartTally::default());
    rows.resize(parts.len(), 0..0);
    let mut stored = None;
    if let Some(live) = state.live.as_ref().filter(|_| phase == Stage::Publishing) {
        let reports = stored_rows(work, live, &catalog, claims).await?;
        // A list has rows of any part and a row may give several reports, so each part shows the share of all.
        let share = reports.len() as f64 / generation.totals.reports.max(1) as f64;
        let shares = rows.iter().flat_map(|rows| rows.clone().take((rows.len() as f64 * share) as usize));
        stored = Some(if catalog.has_a_report_for_each_row() { reports } else { RowSet(shares.collect()) });
    }
    let parts = parts.into_iter().zip(tallies).zip(rows);
    let parts = parts.map(|((part, tally), rows)| part_progress(part, tally, phase, rows, stored.as_ref())).collect();
    Ok(Some(GenerationProgress {
        number: generation.number,
        time: generation.time,
        phase,
        totals: generation.totals,
        parts,
    }))
}

/// The generation that is being worked on, or else the last to have ended.
fn latest(state: &State) -> Option<(&Generation, Stage)> {
    let coming = state.coming().map(|candidate| match candidate.phase {
        CandidatePhase::Converting { .. } => (&candidate.generation, Stage::Staging),
        _ => (&candidate.generation, Stage::Checking),
    });
    let live = state.live.as_ref().map(|it| (&it.generation, Stage::Publishing));
    let bad = state.candidate.as_ref().filter(|it| matches!(it.phase, CandidatePhase::Bad(_)));
    let published = state.published.as_ref().map(|it| (&it.generation, Stage::Done));
    let held = state.held().map(|(it, _)| (&it.generation, Stage::Held));
    coming.or(live).or(held).or(bad.map(|it| (&it.generation, Stage::Bad))).or(published)
}

/// The rows that need no more work.
async fn stored_rows(
    work: &WorkArea,
    live: &Live,
    catalog: &Catalog,
    claims: &[(Task, StoredClaim)],
) -> Result<RowSet> {
    let (plan, done) = futures::try_join!(batch::plan_of(work, live), results::done(work, live.epoch))?;
    let mut rows = plan.skip;
    for (batch, range) in catalog.batches.iter().cloned().enumerate() {
        if done.contains(&Task { epoch: live.epoch, step: Step::Publish(batch) }) {
            rows.insert_range(range);
        }
    }
    for (_, claim) in claims.iter().filter(|(task, _)| task.step.is_live()) {
        rows.0 |= &claim.record.progress.published.lock().0;
    }
    Ok(rows)
}

fn part_progress(
    part: Part,
    tally: PartTally,
    phase: Stage,
    rows: Range<u32>,
    stored: Option<&RowSet>,
) -> PartProgress {
    let PartTally { counts, rejections, .. } = tally;
    let rows_stored = stored.map(|stored| stored.range_cardinality(rows));
    let step = match (phase, rows_stored) {
        (Stage::Done, _) => PartStep::Published,
        (_, Some(stored)) if stored == counts.accepted => PartStep::Published,
        (_, Some(1..)) => PartStep::Publishing,
        (Stage::Checking | Stage::Publishing | Stage::Held | Stage::Bad, _) => PartStep::Checked,
        (Stage::Staging, _) => PartStep::Waiting,
    };
    let lines_published = if step == PartStep::Published { counts.total_lines } else { rows_stored.unwrap_or(0) };
    PartProgress { name: part.name, size: part.size, step, counts, lines_published, rejections }
}
