//! `_state/tasks/<epoch>-<step>.json`: what each shared task has produced. The first to be written stands.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Result;
use super::task::{Step, Task};
use super::{REQUESTS_AT_ONCE, WorkArea};
use crate::storage::Condition;

fn prefix(epoch: u64) -> String {
    format!("_state/tasks/{epoch}-")
}

fn name(task: Task) -> String {
    format!("{}{}.json", prefix(task.epoch), task.step)
}

pub async fn save(work: &WorkArea, task: Task, result: &impl Serialize) -> Result<()> {
    work.write(&name(task), result, Condition::Absent).await.map(drop)
}

pub async fn exists(work: &WorkArea, task: Task) -> Result<bool> {
    work.exists(&name(task)).await
}

pub async fn read<T: DeserializeOwned>(work: &WorkArea, task: Task) -> Result<T> {
    work.load(&name(task)).await
}

/// The results come in the order of `steps`.
pub async fn read_all<T: DeserializeOwned>(work: &WorkArea, epoch: u64, steps: Vec<Step>) -> Result<Vec<T>> {
    stream::iter(steps).map(|step| read(work, Task { epoch, step })).buffered(REQUESTS_AT_ONCE).try_collect().await
}

/// The tasks of one epoch that have a result.
pub async fn done(work: &WorkArea, epoch: u64) -> Result<BTreeSet<Task>> {
    let prefix = prefix(epoch);
    let step = |name: &str| Step::parse(name.strip_prefix(&prefix)?.strip_suffix(".json")?);
    Ok(work.list_all(&prefix).await?.iter().filter_map(|blob| Some(Task { epoch, step: step(&blob.name)? })).collect())
}
