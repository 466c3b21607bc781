//! Ends a deployment, and then tells the world that every report is stored, unless the destination has refused some.

use futures::{FutureExt, TryFutureExt};

use super::claimed_task::ClaimedTask;
use super::error::{Error, Result};
use super::find::hours_between;
use super::job::Job;
use super::state::State;
use crate::compat::nuget::top_level;
use crate::compat::{Copies, FINISHED_FLAG};
use crate::cursor::{self, Timestamp};
use crate::deploy::{DeployState, Deployment};
use crate::release::{Deployed, Generation, Purpose};
use crate::snapshot::{Layout, PartTally, Totals};
use crate::source::Part;
use crate::storage::{Condition, ETag, RefusedBlobs, Time};
use crate::telemetry::Metrics;
use crate::telemetry::logs::IN_SUMMARY;
use crate::text::counted;

/// After so many fresh starts in a row the run fails, so that a person looks.
const MAX_RESTARTS: u32 = 3;

/// `refused` is what the destination refused in all batches.
pub async fn finish(task: &ClaimedTask<'_>, state: &State, refused: RefusedBlobs) -> Result<()> {
    let (Job { work, metrics, .. }, deployer) = (task.job, task.deployer(state));
    let (live, deployment) = state.release.live.as_ref().zip(state.deploy.current.as_ref()).ok_or(Error::Overtaken)?;
    let (generation, target) = (&state.release[live.generation], &deployment.target);
    let (plan, layout, (_, catalog)) = futures::try_join!(
        deployment.load_plan(work),
        work.load::<Layout>(&generation.data.layout),
        target.snapshot.open(work)
    )?;

    let (label, are_adopted) = (generation.id.0, target.skips_inherited_parts);
    let copies = Copies { work, label, are_adopted, parts: &layout.parts, catalog: &catalog };
    let is_current = || task.is_current().boxed();
    let (has_vanished, copy_warnings, cursor) = futures::try_join!(
        deployer.has_destination_vanished(&plan).err_into::<Error>(),
        copies.replace(&is_current, &task.checkpoint.copy).err_into(),
        async { Ok(work.cursor().load_versioned().await?) },
    )?;
    let Some(copy_warnings) = copy_warnings else { return Ok(()) };
    if has_vanished {
        return start_again(task, deployment).await;
    }

    let Some(finished) = deployer.finish(deployment, &plan, refused).await? else { return Ok(()) };
    let is_complete = finished.refused.count == 0;
    if is_complete {
        copies.label_published().await?;
    }
    if !task.is_current().await? {
        return Ok(());
    }
    if is_complete {
        top_level::raise(work, FINISHED_FLAG).await?;
    }
    let moves_cursor = is_complete && live.purpose == Purpose::Publish;
    let warnings =
        deployment.warnings.iter().map(ToString::to_string).chain(copy_warnings.iter().map(ToString::to_string));
    let deployed = Deployed {
        epoch: deployment.epoch,
        written: finished.written,
        deleted: finished.deleted.clone(),
        refused: finished.refused.clone(),
        warnings: warnings.collect(),
        has_saved_cursor: moves_cursor && save_cursor(task, cursor, target.time, live.options.forced).await?,
    };
    // The state comes last, because a worker that reads "published" and then an earlier cursor takes it for a rewind.
    let enter = |state: &mut State| {
        state.deploy.finish(&finished);
        state.change_release(|release, _| release.finish(deployed.clone(), task.claim.now()));
        state.untidy = true;
    };
    task.update_state(&enter).await?;

    live.warnings.iter().chain(&deployed.warnings).for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    if deployed.deleted.length > 0 {
        tracing::info!("pruned {}", counted(deployed.deleted.length, "stale report"));
    }
    tracing::info!("published the data of {}", target.time);
    if !live.purpose.only_mends() {
        record_metrics(metrics, generation, &layout.parts, &catalog.tallies(), task.claim.now());
    }
    Ok(())
}

async fn start_again(task: &ClaimedTask<'_>, deployment: &Deployment) -> Result<()> {
    let destination = task.job.destination.address();
    if deployment.restarts >= MAX_RESTARTS {
        task.update_state(&|state| state.deploy.current.iter_mut().for_each(|it| it.restarts = 0)).await?;
        return Err(Error::DestinationKeepsVanishing(destination));
    }
    tracing::warn!("a report has gone from {destination}, so all are written again");
    task.update_state(&|state| state.restart_deployment(DeployState::restart)).await
}

/// `loaded` must be from before the claim was last confirmed. False if the cursor is left as it is.
async fn save_cursor(
    task: &ClaimedTask<'_>,
    mut loaded: (Timestamp, Option<ETag>),
    time: Timestamp,
    may_move_back: bool,
) -> Result<bool> {
    let cursor = task.job.cursor();
    // We may freeze after confirming, while a successor finishes or an operator rewinds.
    // Either changes the version that we loaded before, so our write then fails.
    while loaded.0 <= time || may_move_back {
        match cursor.save_if(time, Condition::unchanged(loaded.1.as_ref())).await {
            Err(cursor::Error::Storage(error)) if error.is_conflict() => loaded = cursor.load_versioned().await?,
            saved => return Ok(saved.map(|()| true)?),
        }
        if !task.is_current().await? {
            break;
        }
    }
    Ok(false)
}

fn record_metrics(metrics: &Metrics, generation: &Generation, parts: &[Part], tallies: &[PartTally], now: Time) {
    for (part, tally) in parts.iter().zip(tallies) {
        metrics.record_for_part(&part.name, "FileLines", tally.counts.total_lines as f64);
        metrics.record_for_part(&part.name, "FilesCreated", tally.counts.accepted as f64);
        metrics.record_for_part(&part.name, "LinesFailed", tally.counts.rejected as f64);
    }
    let Totals { parts, counts, .. } = generation.totals;
    metrics.record("TotalInputFilesProcessed", parts as f64);
    metrics.record("TotalLinesProcessed", counts.total_lines as f64);
    metrics.record("TotalFilesCreated", counts.accepted as f64);
    metrics.record("TotalLinesFailed", counts.rejected as f64);
    metrics.record("PublishedAgeHours", hours_between(generation.data.time, now));
}
