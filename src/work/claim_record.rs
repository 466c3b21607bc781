//! `_state/claims/<epoch>-<step>.json`: who is on a task, until when, and how far it has come.

use std::time::Duration;

use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::Result;
use super::task::{Step, Task};
use super::{REQUESTS_AT_ONCE, WorkArea, envelope};
use crate::storage::{Blob, Time, Version, optional};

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
    /// How far the task has come.
    pub checkpoint: Option<Box<RawValue>>,
}

impl ClaimRecord {
    /// A task that has no checkpoint starts from the beginning.
    pub fn checkpoint<T: DeserializeOwned + Default>(&self) -> T {
        self.checkpoint.as_ref().and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
    }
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
    Some(Task { epoch: epoch.parse().ok()?, step: Step::parse(step).unwrap_or(Step::Deploy) })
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
