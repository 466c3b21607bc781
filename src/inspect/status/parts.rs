//! How far each part of the latest generation has come.

use std::ops::Range;

use serde::Serialize;

use crate::cursor::Timestamp;
use crate::deploy::Deployment;
use crate::release::{Candidate, Generation, Release, Stage};
use crate::runtime::{Checkpoint, Result, State};
use crate::snapshot::{Build, Catalog, Counts, Layout, PartTally, Rejection, RowSet, Totals};
use crate::source::Part;
use crate::work::{Step, StoredClaim, Task, WorkArea, results};

#[derive(Debug, Serialize)]
pub struct GenerationProgress {
    pub number: u64,
    pub time: Timestamp,
    pub phase: ShownPhase,
    pub totals: Totals,
    pub parts: Vec<PartProgress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ShownPhase {
    Staging,
    Checking,
    Approved,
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
    /// How much of it is in the destination, while it is being written.
    pub fn percent(&self) -> Option<u64> {
        let published: u64 = self.parts.iter().map(|part| part.lines_published).sum();
        (self.phase == ShownPhase::Publishing).then(|| published * 100 / self.totals.counts.total_lines.max(1))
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
    let release = &state.release;
    let Some((generation, phase)) = latest(release) else { return Ok(None) };
    let parts = work.load::<Layout>(&generation.data.layout).await?.parts;
    let catalog = match (
        &generation.snapshot,
        release.candidate.as_ref().filter(|it| it.generation == generation.id).and_then(Candidate::own_catalog),
    ) {
        (Some(snapshot), _) => snapshot.open(work).await?.1,
        (None, Some(name)) => work.load(name).await?,
        (None, None) => Catalog::default(),
    };
    let (mut tallies, mut rows) = (catalog.tallies(), catalog.rows_by_part());
    tallies.resize(parts.len(), PartTally::default());
    rows.resize(parts.len(), 0..0);
    let mut stored = None;
    if let Some(deployment) = state.deploy.current.as_ref().filter(|_| phase == ShownPhase::Publishing) {
        let reports = stored_rows(work, deployment, &catalog, claims).await?;
        // A list has rows of any part and a row may give several reports, so each part shows the share of all.
        let share = reports.len() as f64 / generation.totals.reports.max(1) as f64;
        let shares = rows.iter().flat_map(|rows| rows.clone().take((rows.len() as f64 * share) as usize));
        stored = Some(if catalog.has_a_report_for_each_row() { reports } else { RowSet(shares.collect()) });
    }
    let parts = parts.into_iter().zip(tallies).zip(rows);
    let parts = parts.map(|((part, tally), rows)| part_progress(part, tally, phase, rows, stored.as_ref())).collect();
    Ok(Some(GenerationProgress {
        number: generation.number,
        time: generation.data.time,
        phase,
        totals: generation.totals,
        parts,
    }))
}

/// The generation that is being worked on, or else the last to have ended.
fn latest(release: &Release) -> Option<(&Generation, ShownPhase)> {
    let coming = release.coming().map(|candidate| match candidate.stage {
        Stage::Building(Build::Converting { .. }) => (&release[candidate.generation], ShownPhase::Staging),
        _ if candidate.is_approved => (&release[candidate.generation], ShownPhase::Approved),
        _ => (&release[candidate.generation], ShownPhase::Checking),
    });
    let live = release.live_generation().map(|it| (it, ShownPhase::Publishing));
    let held = release.guard_hold().map(|(it, _)| (it, ShownPhase::Held));
    let bad = release
        .candidate
        .as_ref()
        .filter(|it| it.error().is_some())
        .map(|it| (&release[it.generation], ShownPhase::Bad));
    coming.or(live).or(held).or(bad).or(release.published_generation().map(|it| (it, ShownPhase::Done)))
}

/// The rows that need no more work.
async fn stored_rows(
    work: &WorkArea,
    deployment: &Deployment,
    catalog: &Catalog,
    claims: &[(Task, StoredClaim)],
) -> Result<RowSet> {
    let (plan, done) = futures::try_join!(deployment.load_plan(work), results::done(work, deployment.epoch))?;
    let mut rows = plan.skip;
    for (batch, range) in catalog.batches.iter().cloned().enumerate() {
        if done.contains(&Task { epoch: deployment.epoch, step: Step::Write(batch) }) {
            rows.insert_range(range);
        }
    }
    for (_, claim) in claims.iter().filter(|(task, _)| task.step.is_deploying()) {
        rows.0 |= claim.record.checkpoint::<Checkpoint>().deploy.written.into_inner().0;
    }
    Ok(rows)
}

fn part_progress(
    part: Part,
    tally: PartTally,
    phase: ShownPhase,
    rows: Range<u32>,
    stored: Option<&RowSet>,
) -> PartProgress {
    let PartTally { counts, rejections, .. } = tally;
    let rows_stored = stored.map(|stored| stored.range_cardinality(rows));
    let step = match (phase, rows_stored) {
        (ShownPhase::Done, _) => PartStep::Published,
        (_, Some(stored)) if stored == counts.accepted => PartStep::Published,
        (_, Some(1..)) => PartStep::Publishing,
        (ShownPhase::Staging, _) => PartStep::Waiting,
        _ => PartStep::Checked,
    };
    let lines_published = if step == PartStep::Published { counts.total_lines } else { rows_stored.unwrap_or(0) };
    PartProgress { name: part.name, size: part.size, step, counts, lines_published, rejections }
}
