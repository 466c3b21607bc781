//! Prunes, and then tells the world that every report is stored, unless the destination has refused some.

use std::future::ready;

use futures::{StreamExt, TryStreamExt};

use super::error::{Error, Result};
use super::find::hours_between;
use crate::compat::nuget::top_level;
use crate::compat::{Copies, FINISHED_FLAG};
use crate::cursor::{self, Timestamp};
use crate::deploy::{Canary, Destination, NotDeleted, StoredList, batch, documents, ledger, prune};
use crate::release::{Generation, Live, Purpose, State};
use crate::snapshot::{PartTally, Totals};
use crate::source::Part;
use crate::storage::{Condition, ETag, RefusedBlobs, Time};
use crate::telemetry::Metrics;
use crate::telemetry::logs::IN_SUMMARY;
use crate::text::counted;
use crate::work::{Claim, WorkArea, stored_list};

/// After so many fresh starts in a row the run fails, so that a person looks.
const MAX_RESTARTS: u32 = 3;

/// `refused` is what the destination refused in all batches.
pub async fn finish(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    live: &Live,
    mut refused: RefusedBlobs,
    metrics: &Metrics,
    claim: &Claim<'_>,
) -> Result<()> {
    let generation = &live.generation;
    let (plan, layout, catalog) =
        futures::try_join!(batch::plan_of(work, live), work.layout(generation), work.catalog(generation))?;
    let copies = Copies { work, live, parts: &layout.parts, catalog: &catalog };
    let cursor = async { Ok(work.cursor().load_versioned().await?) };
    let (has_vanished, copy_warnings, cursor) =
        futures::try_join!(has_vanished(destination, plan.witness.as_ref()), copies.replace(claim), cursor)?;
    let Some(copy_warnings) = copy_warnings else { return Ok(()) };
    if has_vanished {
        return start_again(destination, live, claim).await;
    }
    let written = plan.written.saturating_sub(refused.count);
    // First, so that the manifest never lists a report that is gone.
    let manifest = documents::write_manifest(work, generation, destination, &claim.fence);
    for written in
        <[_; 2]>::from(futures::join!(manifest, documents::write_open_api(work, generation, destination, &claim.fence)))
    {
        match written {
            Err(Error::Storage(error)) => refused.absorb(error)?,
            result => result?,
        }
    }
    let not_deleted =
        prune::delete(destination, stored_list::read(work, &plan.stale), &claim.checkpoint.deleted, claim).await?;
    if claim.halt.is_cancelled() {
        return Ok(());
    }
    let deleted = without(work, &plan.stale, &not_deleted, live.epoch).await?;
    let ledger = ledger::strike_out(work, &state.ledger, live, &not_deleted.names, plan.listed_since).await?;
    refused.add(not_deleted.refused);
    let is_complete = refused.count == 0;
    if is_complete {
        copies.label_published().await?;
    }
    destination.sweep().await?;
    destination.sync().await?;

    if !claim.is_current().await? {
        return Ok(());
    }
    if is_complete {
        top_level::raise(work, FINISHED_FLAG).await?;
    }
    let (time, forced) = (live.generation.time, live.options.forced);
    let has_saved_cursor =
        is_complete && live.purpose == Purpose::Publish && save_cursor(work, cursor, time, forced, claim).await?;
    let warnings = [&live.warnings[..], &copy_warnings].concat();
    // The state comes last, because a worker that reads "published" and then an earlier cursor takes it for a rewind.
    claim
        .update_state(|state| {
            state.ledger = ledger.clone();
            state.cursor = has_saved_cursor.then_some(time).or(state.cursor);
            state.live.iter_mut().for_each(|live| live.warnings = warnings.clone());
            state.finish_live(written, &deleted, &refused, claim.now());
        })
        .await?;

    warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
    if deleted.length > 0 {
        tracing::info!("pruned {}", counted(deleted.length, "stale report"));
    }
    tracing::info!("published the data of {}", live.generation.time);
    if live.purpose != Purpose::Repair {
        record_metrics(metrics, &live.generation, &layout.parts, &catalog.tallies(), claim.now());
    }
    Ok(())
}

/// A missing destination is created again by the next write, so only what was there before tells.
async fn has_vanished(destination: &Destination, witness: Option<&Canary>) -> Result<bool> {
    let Some(Canary { name, etag }) = witness else { return Ok(false) };
    Ok(destination.version_of(name).await?.as_ref() != Some(etag))
}

async fn start_again(destination: &Destination, live: &Live, claim: &Claim<'_>) -> Result<()> {
    if live.restarts >= MAX_RESTARTS {
        claim.update_state(|state| state.live.iter_mut().for_each(|live| live.restarts = 0)).await?;
        return Err(Error::DestinationKeepsVanishing(destination.address()));
    }
    tracing::warn!("a report has gone from {}, so all are written again", destination.address());
    claim.update_state(State::restart_live).await
}

async fn without(work: &WorkArea, stale: &StoredList, not_deleted: &NotDeleted, epoch: u64) -> Result<StoredList> {
    if not_deleted.names.is_empty() {
        return Ok(stale.clone());
    }
    let deleted = stored_list::read::<String>(work, stale).try_filter(|name| ready(!not_deleted.names.contains(name)));
    stored_list::append(work, epoch, StoredList::default(), deleted.boxed()).await
}

/// `loaded` must be from before the claim was last confirmed. False if the cursor is left as it is.
async fn save_cursor(
    work: &WorkArea,
    mut loaded: (Timestamp, Option<ETag>),
    time: Timestamp,
    may_move_back: bool,
    claim: &Claim<'_>,
) -> Result<bool> {
    let cursor = work.cursor();
    // We may freeze after confirming, while a successor finishes or an operator rewinds.
    // Either changes the version that we loaded before, so our write then fails.
    while loaded.0 <= time || may_move_back {
        match cursor.save_if(time, Condition::unchanged(loaded.1.as_ref())).await {
            Err(cursor::Error::Storage(error)) if error.is_conflict() => loaded = cursor.load_versioned().await?,
            saved => return Ok(saved.map(|()| true)?),
        }
        if !claim.is_current().await? {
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
    metrics.record("PublishedAgeHours", hours_between(generation.time, now));
}
