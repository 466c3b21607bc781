//! Databricks leaves uncommitted and overwritten files in the folder. Its markers say which.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub const STARTED: &str = "_started_";
pub const COMMITTED: &str = "_committed_";

/// The body of `_committed_<id>`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Commit {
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
    pub fn record(&mut self, id: &str, commit: Commit) {
        self.added.entry(id.to_owned()).or_default().extend(commit.added);
        self.removed.extend(commit.removed);
    }

    pub fn hides(&self, name: &str) -> bool {
        let id = name.split_once("-tid-").and_then(|(_, rest)| rest.split_once('-')).map(|(id, _)| id);
        self.removed.contains(name) || id.and_then(|id| self.added.get(id)).is_some_and(|added| !added.contains(name))
    }
}
