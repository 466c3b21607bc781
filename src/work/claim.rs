//! The right to do one task, for as long as it is renewed.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::WorkArea;
use super::claim_record::{self, ClaimRecord, LEASE, StoredClaim};
use super::error::Result;
use super::task::Task;
use crate::storage::{Condition, Fence, Time, Version};

/// The lease, less the second that the store's clock may have rounded off.
const USABLE: Duration = Duration::from_secs(14);

pub struct Claim<'a> {
    work: &'a WorkArea,
    pub task: Task,
    name: String,
    /// Whether the task has had another owner.
    pub is_inherited: bool,
    /// As it was taken, with the checkpoint and the unanswered writes that earlier owners left.
    pub first_record: ClaimRecord,
    last_write: Mutex<Written>,
    pub fence: Fence,
    /// Cancelled when the work should wind down. A step then returns without its result.
    pub halt: CancellationToken,
}

#[derive(Clone)]
struct Written {
    version: Version,
    beat: u64,
    sent: Instant,
}

impl<'a> Claim<'a> {
    /// `None` if another worker has the task.
    pub async fn take(work: &'a WorkArea, task: Task) -> Result<Option<Self>> {
        let name = claim_record::name(task);
        // Most tasks have never been claimed, so trying saves a round trip.
        if let Some(claim) = Self::take_from(work, task, None).await? {
            return Ok(Some(claim));
        }
        match claim_record::read(work, &name).await? {
            Some(previous) if previous.is_live() => Ok(None),
            previous => Self::take_from(work, task, previous).await,
        }
    }

    async fn take_from(work: &'a WorkArea, task: Task, previous: Option<StoredClaim>) -> Result<Option<Self>> {
        let name = claim_record::name(task);
        let record = ClaimRecord {
            owner: uuid::Uuid::new_v4().to_string(),
            held: true,
            unsettled_until: previous.as_ref().and_then(|claim| claim.open_until()),
            checkpoint: previous.as_ref().and_then(|claim| claim.record.checkpoint.clone()),
            ..ClaimRecord::default()
        };
        // Several workers may have seen it free, and its owner may be about to wake and renew it.
        // All write on the condition that it is as they read it, so one wins.
        let unchanged = Condition::unchanged(previous.as_ref().map(|claim| &claim.version.etag));
        let sent = Instant::now();
        let Some(version) = work.write(&name, &record, unchanged).await? else { return Ok(None) };
        Ok(Some(Self {
            work,
            task,
            name,
            is_inherited: previous.is_some(),
            first_record: record,
            last_write: Mutex::new(Written { version, beat: 0, sent }),
            fence: Fence::default(),
            halt: CancellationToken::new(),
        }))
    }

    /// The store's clock.
    pub fn now(&self) -> Time {
        let written = self.last_write.lock();
        written.version.modified + written.sent.elapsed()
    }

    pub fn last_renewed(&self) -> Instant {
        self.last_write.lock().sent
    }

    /// The claim's present expiry by the store's clock, and a moment by ours that is safely before it.
    pub fn expiry(&self) -> (Time, Instant) {
        let written = self.last_write.lock();
        (written.version.modified + LEASE, written.sent + USABLE)
    }

    /// False if another worker has taken the claim over.
    pub async fn renew(&self, checkpoint: Box<RawValue>) -> Result<bool> {
        self.save(ClaimRecord { held: true, checkpoint: Some(checkpoint), ..ClaimRecord::default() }).await
    }

    /// The record stays if the task is not complete, or if one of its writes may still land.
    pub async fn release(&self, complete: bool, failure: Option<String>, checkpoint: Box<RawValue>) -> Result<()> {
        if complete && self.unsettled_until().is_none() {
            return self.remove().await;
        }
        let checkpoint = Some(checkpoint);
        self.save(ClaimRecord { complete, failure, checkpoint, ..ClaimRecord::default() }).await.map(drop)
    }

    fn unsettled_until(&self) -> Option<Time> {
        self.fence.unsettled_until().max(self.first_record.unsettled_until)
    }

    /// Writes the claim with the flags and the checkpoint of `record`. False if it is no longer ours.
    async fn save(&self, record: ClaimRecord) -> Result<bool> {
        loop {
            let Written { version, beat, .. } = self.last_write.lock().clone();
            let record = ClaimRecord {
                owner: self.first_record.owner.clone(),
                beat: beat + 1,
                unsettled_until: self.unsettled_until(),

                ..record.clone()
            };
            let sent = Instant::now();
            if let Some(version) = self.work.write(&self.name, &record, Condition::Is(version.etag)).await? {
                *self.last_write.lock() = Written { version, beat: record.beat, sent };
                return Ok(true);
            }
            if !self.catch_up().await? {
                return Ok(false);
            }
        }
    }

    async fn remove(&self) -> Result<()> {
        // Without a condition, a late delete could take away a successor's claim.
        if !self.work.storage().capabilities().deletes_conditionally {
            return self.save(ClaimRecord { complete: true, ..ClaimRecord::default() }).await.map(drop);
        }
        loop {
            let etag = self.last_write.lock().version.etag.clone();
            if self.work.delete(&self.name, &etag).await? || !self.catch_up().await? {
                return Ok(());
            }
        }
    }

    /// The claim is not as we last wrote it. If it is still ours, a renewal that we abandoned has landed.
    async fn catch_up(&self) -> Result<bool> {
        let found = claim_record::read(self.work, &self.name).await?;
        let Some(ours) = found.filter(|claim| claim.record.owner == self.first_record.owner) else { return Ok(false) };
        let mut written = self.last_write.lock();
        (written.version, written.beat) = (ours.version, ours.record.beat);
        Ok(true)
    }
}
