//! Databricks leaves uncommitted and overwritten files in the folder. Its markers say which.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use crate::source::{Error, Result};
use crate::storage::{Blob, Storage, optional};

pub const STARTED: &str = "_started_";
pub const COMMITTED: &str = "_committed_";

/// The body of `_committed_<id>`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Commit {
    added: BTreeSet<String>,
    removed: BTreeSet<String>,
}

#[derive(Default)]
pub struct Commits {
    /// The files of each transaction that has a marker. One that has only started has none.
    added: BTreeMap<String, BTreeSet<String>>,
    removed: BTreeSet<String>,
}

impl Commits {
    /// `files` are those in `folder`, each with its name there.
    /// `None` if a commit marker has gone since the listing, which then tells us nothing.
    pub async fn read(storage: &Storage, folder: &str, files: &[(&str, &Blob)]) -> Result<Option<Self>> {
        let (mut commits, mut reads) = (Self::default(), Vec::new());
        for (name, blob) in files {
            if let Some(id) = name.strip_prefix(STARTED) {
                commits.record(id, Commit::default());
            } else if let Some(id) = name.strip_prefix(COMMITTED).filter(|_| blob.size > 0) {
                reads
                    .push(async move { Ok::<_, Error>((id, read_commit(storage, &format!("{folder}{name}")).await?)) });
            }
        }
        let mut reads = stream::iter(reads).buffered(8);
        while let Some((id, commit)) = reads.try_next().await? {
            let Some(commit) = commit else { return Ok(None) };
            commits.record(id, commit);
        }
        Ok(Some(commits))
    }

    fn record(&mut self, id: &str, commit: Commit) {
        self.added.entry(id.to_owned()).or_default().extend(commit.added);
        self.removed.extend(commit.removed);
    }

    pub fn hides(&self, name: &str) -> bool {
        let id = name.split_once("-tid-").and_then(|(_, rest)| rest.split_once('-')).map(|(id, _)| id);
        self.removed.contains(name) || id.and_then(|id| self.added.get(id)).is_some_and(|added| !added.contains(name))
    }
}

async fn read_commit(storage: &Storage, name: &str) -> Result<Option<Commit>> {
    let Some(document) = optional(storage.get(name).await)? else { return Ok(None) };
    let commit = serde_json::from_str(&encoding_rs::UTF_8.decode(&document.body).0);
    commit.map(Some).map_err(|cause| Error::CommitMarker { address: storage.address(name), cause })
}
