//! Streams one batch into reports.

use super::destination::Destination;
use super::listing::Plan;
use super::writer::ReportWriter;
use crate::release::{Live, LivePhase};
use crate::runtime::Result;
use crate::snapshot::{RowSet, StoredRows};
use crate::storage::RefusedBlobs;
use crate::telemetry::Progress;
use crate::work::{Claim, WorkArea};

/// Empty until the live generation is planned.
pub async fn plan_of(work: &WorkArea, live: &Live) -> Result<Plan> {
    match &live.phase {
        LivePhase::Publishing { plan } => work.load(plan).await,
        LivePhase::Starting | LivePhase::Planning => Ok(Plan::default()),
    }
}

/// Returns what the destination refused. That is not all if it was halted.
pub async fn publish(
    work: &WorkArea,
    destination: &Destination,
    live: &Live,
    batch: usize,
    progress: &Progress,
    claim: &Claim<'_>,
) -> Result<RefusedBlobs> {
    let (catalog, plan) = futures::try_join!(work.catalog(&live.generation), plan_of(work, live))?;
    let (rows, done) = (catalog.batches.get(batch).cloned().unwrap_or_default(), &claim.checkpoint.published);
    let wanted = RowSet(RowSet::of(rows.clone()).0 - &plan.skip.0 - &done.lock().0);
    progress.skip(rows.len() as u64 - wanted.len());
    let on_stored = &|row| {
        done.lock().insert(row);
        progress.advance(1);
    };
    let writer =
        ReportWriter { destination, rules: &live.generation.recipe.rules, fence: Some(&claim.fence), on_stored };
    writer.publish(StoredRows::of_reports(work, &catalog).read(&wanted), &claim.halt).await
}
