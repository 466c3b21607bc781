//! Streams one batch of a snapshot into reports.

use super::deployer::Deployer;
use super::destination::ReportHeaders;
use super::state::Deployment;
use super::writer::ReportWriter;
use crate::snapshot::{RowSet, StoredRows};
use crate::storage::RefusedBlobs;
use crate::telemetry::Progress;
use crate::work::Result;

impl Deployer<'_> {
    /// Returns what the destination refused.
    pub async fn write_batch(
        self,
        deployment: &Deployment,
        batch: usize,
        progress: &Progress,
    ) -> Result<Option<RefusedBlobs>> {
        let (Self { work, destination, claim, checkpoint, .. }, target) = (self, &deployment.target);
        let ((snapshot, catalog), plan) = futures::try_join!(target.snapshot.open(work), deployment.load_plan(work))?;
        let rows = catalog.batches.get(batch).cloned().unwrap_or_default();
        let wanted = RowSet(RowSet::of(rows.clone()).0 - &plan.skip.0 - &checkpoint.written.lock().0);
        progress.skip(rows.len() as u64 - wanted.len());
        let on_stored = &|row| {
            checkpoint.written.lock().insert(row);
            progress.advance(1);
        };
        let shaping = &snapshot.rules.shaping;
        let headers = ReportHeaders::new(shaping, &target.cache_control);
        let writer = ReportWriter { destination, shaping, headers, fence: Some(&claim.fence), on_stored };
        let refused = writer.write_all(StoredRows::of_reports(work, &catalog).read(&wanted), &claim.halt).await?;
        Ok(Some(refused).filter(|_| !claim.halt.is_cancelled()))
    }
}
