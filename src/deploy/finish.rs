//! Ends a deployment whose batches are all written.

use std::collections::HashSet;
use std::future::ready;

use futures::{StreamExt, TryStreamExt};

use super::deployer::Deployer;
use super::ledger::{self, Ledger};
use super::listing::Canary;
use super::plan::Plan;
use super::prune;
use super::settled::Settled;
use super::state::Deployment;
use super::target::StaleReports;
use crate::storage::RefusedBlobs;
use crate::work::{Error, Result, StoredList, WorkArea, stored_list};

pub struct Finished {
    pub written: u64,
    pub deleted: StoredList,
    pub refused: RefusedBlobs,
    pub(super) ledger: Ledger,
    pub(super) deleted_lately: StoredList,
}

impl Deployer<'_> {
    /// A missing destination is created again by the next write, so only what was there before tells.
    pub async fn has_destination_vanished(self, plan: &Plan) -> Result<bool> {
        let Some(Canary { name, etag }) = &plan.canary else { return Ok(false) };
        Ok(self.destination.version_of(name).await?.as_ref() != Some(etag))
    }

    /// Writes the documents and deletes the stale reports. `refused` is what the destination refused in all batches.
    pub async fn finish(
        self,
        deployment: &Deployment,
        plan: &Plan,
        mut refused: RefusedBlobs,
    ) -> Result<Option<Finished>> {
        let (Self { work, destination, state, claim, checkpoint }, target) = (self, &deployment.target);
        let (snapshot, written) = (&target.snapshot.load(work).await?, plan.written.saturating_sub(refused.count));
        // The documents come first, so that the manifest never lists a report that is gone.
        let (manifest, open_api) =
            futures::join!(self.write_manifest(target, snapshot), self.write_open_api(target, snapshot));
        for result in [manifest, open_api] {
            match result {
                Err(Error::Storage(error)) => refused.absorb(error)?,
                result => result?,
            }
        }
        let not_deleted =
            prune::delete(destination, stored_list::read(work, &plan.stale), &checkpoint.deleted, claim).await?;
        if claim.halt.is_cancelled() {
            return Ok(None);
        }
        let deleted = without(work, &plan.stale, &not_deleted.names, deployment.epoch).await?;
        let (leftovers, deleted_lately) =
            ledger::strike_out(work, state, deployment, &not_deleted.names, plan.listed_since).await?;
        refused.add(not_deleted.refused);
        destination.sweep().await?;
        destination.sync().await?;

        let has_hidden_names = state.ledger.has_hidden_names && !not_deleted.names.is_empty();
        let mut ledger = Ledger { leftovers, has_hidden_names, ..state.ledger.clone() };
        ledger.latest.iter_mut().for_each(|latest| latest.was_complete |= refused.count == 0);
        if refused.count == 0 {
            ledger.settled = Settled::of(destination, target).await?;
        }
        if target.stale == StaleReports::LeaveBehind {
            ledger.left_behind_before = deployment.epoch;
        }
        Ok(Some(Finished { written, deleted, refused, ledger, deleted_lately }))
    }
}

async fn without(work: &WorkArea, list: &StoredList, names: &HashSet<String>, epoch: u64) -> Result<StoredList> {
    if names.is_empty() {
        return Ok(list.clone());
    }
    let rest = stored_list::read::<String>(work, list).try_filter(|name| ready(!names.contains(name)));
    stored_list::append(work, epoch, StoredList::default(), rest.boxed()).await
}
