//! What each run and timer does for the published generation, whatever the source holds.

use futures::TryStreamExt;
use parking_lot::Mutex;

use super::destination::Destination;
use super::ledger::{self, Leftover};
use super::prune;
use crate::release::{Request, State};
use crate::runtime::Result;
use crate::work::{Claim, WorkArea};

/// Has `state` call for the upkeep that is due. Returns whether that has changed it.
pub async fn begin(state: &mut State, destination: &Destination, request: Request<'_>) -> Result<bool> {
    if !state.published.as_ref().is_some_and(|it| it.generation.recipe.destination.is(request.destination)) {
        return Ok(false);
    }
    let has_asked = state.ask_to_delete_again();
    if state.unfinished().is_some() {
        return Ok(has_asked);
    }
    Ok(state.retry(request) || (is_site_gone(state, destination).await? && state.restore_site(request)) || has_asked)
}

/// Deletes the names that a late write may have created since they were pruned or undone.
pub async fn delete_again(work: &WorkArea, destination: &Destination, state: &State, claim: &Claim<'_>) -> Result<()> {
    let began = claim.now();
    let names = ledger::read(work, &state.ledger.deleted, |_| true).map_ok(|Leftover(name, _)| name);
    // With no checkpoint, since only a delete that is made after `began` counts.
    let not_deleted = prune::delete(destination, names, &Mutex::default(), claim).await?;
    if claim.halt.is_cancelled() {
        return Ok(());
    } else if not_deleted.refused.count > 0 {
        tracing::warn!("{}", not_deleted.refused);
    }
    let all_gone_since = not_deleted.names.is_empty().then_some(began);
    claim.update_state(|state| state.finish_deleting_again(all_gone_since)).await
}

/// One report may have been deleted on purpose. That none of a few is there means that the destination was emptied.
async fn is_site_gone(state: &State, destination: &Destination) -> Result<bool> {
    let contents = state.published.as_ref().and_then(|it| it.generation.contents.as_ref());
    let samples = contents.map_or(&[][..], |it| &it.samples);
    for name in samples {
        if destination.version_of(name).await?.is_some() {
            return Ok(false);
        }
    }
    Ok(!samples.is_empty())
}
