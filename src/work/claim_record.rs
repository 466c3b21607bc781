//! `_state/claims/<epoch>-<step>.json`: who is on a task, until when, and how far it has come.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{REQUESTS_AT_ONCE, WorkArea, envelope};
use crate::deploy::Compared;
use crate::runtime::{Result, Step, Task};
use crate::snapshot::{Piece, RowSet};
use crate::storage::{Blob, Time, Upload, Version, optional};

const CLAIMS: &str = "_state/claims/";
/// A claim expires this long after it was last written, by the store's clock.
pub const LEASE: TimeDelta = TimeDelta::seconds(15);
/// Others wait this much longer, which covers a destination whose clock is behind the work area's.
pub const MARGIN: TimeDelta = TimeDelta::seconds(5);
pub const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClaimRecord {
    /// With `beat`, makes each write unlike any other.
    pub owner: String,
    pub beat: u64,
    pub held: bool,
    /// The task was done to its end.
    pub complete: bool,
    /// The latest expiry on a write that was never answered, and so may still land.
    pub unsettled_until: Option<Time>,
    /// Why the last owner gave up.
    pub failure: Option<String>,
    /// Shared with the running step, which keeps it current.
    pub progress: Arc<Checkpoint>,
}

/// How far a task has come. Each step uses the fields that concern it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// For each share of the task that is begun.
    pub converted: Mutex<BTreeMap<usize, Converted>>,
    pub upload: Upload,
    pub compared: Mutex<Option<Compared>>,
    pub published: Mutex<RowSet>,
    /// By their places in the plan's list.
    pub deleted: Mutex<RowSet>,
}

/// A piece so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Converted {
    pub piece: Piece,
    /// The part to go on with, and how many of its rows are in the piece.
    pub part: usize,
    pub rows: u64,
}

/// A claim as it was read.
pub struct StoredClaim {
    pub record: ClaimRecord,
    pub version: Version,
    /// The store's own clock.
    pub now: Time,
}

impl StoredClaim {
    /// Whether its owner may still be at work.
    pub fn is_live(&self) -> bool {
        self.record.held && self.now < self.version.modified + LEASE + MARGIN
    }

    /// The latest expiry that a write from under this claim could yet arrive with.
    pub fn open_until(&self) -> Option<Time> {
        let own_expiry = self.record.held.then(|| self.version.modified + LEASE);
        own_expiry.max(self.record.unsettled_until)
    }
}

pub fn name(task: Task) -> String {
    format!("{CLAIMS}{}-{}.json", task.epoch, task.step)
}

pub fn task_of(name: &str) -> Option<Task> {
    let (epoch, step) = name.strip_prefix(CLAIMS)?.strip_suffix(".json")?.split_once('-')?;
    // A step that is not known may have written anything.
    Some(Task { epoch: epoch.parse().ok()?, step: Step::parse(step).unwrap_or(Step::Finish) })
}

pub async fn read(work: &WorkArea, name: &str) -> Result<Option<StoredClaim>> {
    let Some(stored) = optional(work.storage.get(name).await)? else { return Ok(None) };
    // A damaged claim may have been held. Once it has expired, its task is done again from the start.
    let record = envelope::decode(name, &stored.body).unwrap_or(ClaimRecord { held: true, ..ClaimRecord::default() });
    Ok(Some(StoredClaim { record, version: stored.version, now: stored.now }))
}

async fn list(work: &WorkArea, wanted: impl Fn(Task) -> bool) -> Result<Vec<(Task, Blob)>> {
    let with_task = |blob: Blob| Some((task_of(&blob.name).filter(|task| wanted(*task))?, blob));
    Ok(work.list_all(CLAIMS).await?.into_iter().filter_map(with_task).collect())
}

pub async fn read_all(work: &WorkArea, wanted: impl Fn(Task) -> bool) -> Result<Vec<(Task, StoredClaim)>> {
    let read_one =
        |(task, blob): (Task, Blob)| async move { Result::<_>::Ok(read(work, &blob.name).await?.map(|it| (task, it))) };
    let claims: Vec<_> =
        stream::iter(list(work, wanted).await?).map(read_one).buffered(REQUESTS_AT_ONCE).try_collect().await?;
    Ok(claims.into_iter().flatten().collect())
}

/// The latest expiries on the requests of earlier epochs that may still land.
#[derive(Clone, Copy)]
pub struct Unanswered {
    /// A report of this time or older may yet be replaced or deleted.
    pub changes: Option<Time>,
    /// Any write may create a report that has been deleted meanwhile.
    pub writes: Option<Time>,
}

/// Waits until any report written from now on is safe from the writes of earlier epochs.
pub async fn outlast_writers_before(work: &WorkArea, epoch: u64) -> Result<Unanswered> {
    let is_earlier_writer = |task: Task| task.epoch < epoch && task.step.is_live();
    let is_open =
        |(_, claim): &(Task, StoredClaim)| claim.open_until().is_some_and(|expiry| claim.now < expiry + MARGIN);
    let mut earlier = read_all(work, is_earlier_writer).await?;
    if earlier.iter().any(is_open) {
        tracing::info!("waiting for the workers on earlier data to stop, at most 20 s");
    }
    while earlier.iter().any(is_open) {
        tokio::time::sleep(POLL).await;
        earlier = read_all(work, is_earlier_writer).await?;
    }
    // In a batch that was completed, a late write only repeats what is there.
    let may_change_a_report =
        |(task, claim): &&(Task, StoredClaim)| task.step == Step::Finish || !claim.record.complete;
    Ok(Unanswered {
        changes: earlier.iter().filter(may_change_a_report).filter_map(|(_, claim)| claim.open_until()).max(),
        writes: earlier.iter().filter_map(|(_, claim)| claim.open_until()).max(),
    })
}
