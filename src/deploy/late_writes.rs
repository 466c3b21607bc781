//! Writes of an earlier epoch that were never answered, and may yet land.
//!
//! The fence keeps one from replacing a report that was written after its claim expired. It cannot keep one from
//! replacing an older report, so such a report is never skipped as unchanged. Nor can it keep one from creating a report
//! that was deleted, so such a name is deleted again for a while.

use chrono::TimeDelta;
use futures::TryStreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::deployer::Deployer;
use super::destination::Destination;
use super::ledger::{self, Leftover};
use super::prune;
use super::state::DeployState;
use crate::storage::Time;
use crate::work::claim_record::{self, MARGIN, POLL};
use crate::work::{Result, Step, StoredClaim, StoredList, Task, WorkArea};

/// How long a write may be on its way.
const LONGEST_DELAY: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LateWrites {
    /// A report of this time or older may still be replaced or deleted.
    pub may_replace_up_to: Option<Time>,
    /// Until then a report that is missing may still be created.
    pub may_create_until: Option<Time>,
    /// The names that were deleted before then. They stay the job's, and each run deletes them again.
    pub deleted: StoredList,
    /// A run or timer has asked for that.
    pub is_deletion_due: bool,
}

impl LateWrites {
    /// False if there is nothing to delete, or it is asked for already.
    pub fn ask_for_deletion(&mut self) -> bool {
        let is_new = self.deleted.length > 0 && !self.is_deletion_due;
        self.is_deletion_due |= is_new;
        is_new
    }
}

/// The outcome of deleting the names again.
#[derive(Clone, Copy)]
pub struct DeletedAgain {
    /// `None` if the destination has refused to delete one.
    all_gone_since: Option<Time>,
}

impl DeployState {
    pub fn finish_deleting_again(&mut self, DeletedAgain { all_gone_since }: DeletedAgain) {
        self.late_writes.is_deletion_due = false;
        self.expire_listings();
        if self.late_writes.may_create_until <= all_gone_since {
            self.late_writes.deleted = StoredList::default();
        }
    }
}

/// Waits until any report written from now on is safe from the epochs before `epoch`. Adds what they left to `known`.
pub async fn wait_out(
    work: &WorkArea,
    destination: &Destination,
    known: &LateWrites,
    epoch: u64,
) -> Result<LateWrites> {
    let is_earlier_writer = |task: Task| task.epoch < epoch && task.step.is_deploying();
    let wait = MARGIN + destination.capabilities().fence.longest_stall();
    let is_open = |(_, claim): &(Task, StoredClaim)| claim.open_until().is_some_and(|expiry| claim.now < expiry + wait);
    let mut earlier = claim_record::read_all(work, is_earlier_writer).await?;
    if earlier.iter().any(is_open) {
        tracing::info!(
            "waiting for the workers on earlier data to stop, at most {} s",
            (claim_record::LEASE + wait).num_seconds()
        );
    }
    while earlier.iter().any(is_open) {
        tokio::time::sleep(POLL).await;
        earlier = claim_record::read_all(work, is_earlier_writer).await?;
    }
    // In a batch that was completed, a late write only repeats what is there.
    let may_change_a_report =
        |(task, claim): &&(Task, StoredClaim)| task.step == Step::Deploy || !claim.record.complete;
    let replacing = earlier.iter().filter(may_change_a_report).filter_map(|(_, claim)| claim.open_until()).max();
    let creating = earlier.iter().filter_map(|(_, claim)| claim.open_until()).max();
    let creating = creating.filter(|_| destination.capabilities().fence.lets_late_writes_create());
    Ok(LateWrites {
        may_replace_up_to: known.may_replace_up_to.max(replacing),
        may_create_until: known.may_create_until.max(creating.map(|expiry| expiry + LONGEST_DELAY)),
        ..known.clone()
    })
}

impl Deployer<'_> {
    /// Deletes the names that a late write may have created since they were deleted.
    pub async fn delete_again(self) -> Result<Option<DeletedAgain>> {
        let Self { work, destination, state, claim, .. } = self;
        let began = claim.now();
        let names = ledger::read(work, &state.late_writes.deleted, |_| true).map_ok(|Leftover(name, _)| name);
        // There is no checkpoint, since only a delete that is made after `began` counts.
        let not_deleted = prune::delete(destination, names, &Mutex::default(), claim).await?;
        if claim.halt.is_cancelled() {
            return Ok(None);
        } else if not_deleted.refused.count > 0 {
            tracing::warn!("{}", not_deleted.refused);
        }
        Ok(Some(DeletedAgain { all_gone_since: not_deleted.names.is_empty().then_some(began) }))
    }
}
