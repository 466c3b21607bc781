//! A complete snapshot, and what the state knows it by.

use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::warning::DataWarning;
use crate::mapping::{MemberUsage, Profile, Rules};
use crate::work::{NewDocument, Result, StoredList, WorkArea};

/// It is stored once and never changes. It names its other files, which later snapshots may share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The rules that its reports follow.
    pub rules: Rules,
    pub layout: String,
    pub catalog: String,
    /// Only `FieldGuard` and `OpenApi` ask for a profile.
    pub profile: Option<String>,
    /// The names of a few reports, from anywhere in the table.
    pub sample_names: Vec<String>,
    /// What the rows have of each member that the rules name. With no rows, it is empty.
    pub member_usage: Vec<MemberUsage>,
    pub warnings: Vec<DataWarning>,
    /// The names of the reports that are hidden. A deployment deletes them, whatever it does with other stale reports.
    pub hidden_names: StoredList,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SnapshotId {
    pub file: String,
    /// Snapshots with the same names and bodies have the same digest, whatever the order of their rows.
    pub digest: String,
}

impl SnapshotId {
    pub async fn load(&self, work: &WorkArea) -> Result<Snapshot> {
        work.load(&self.file).await
    }

    /// Loads the snapshot and its catalog.
    pub async fn open(&self, work: &WorkArea) -> Result<(Snapshot, Catalog)> {
        let snapshot = self.load(work).await?;
        let catalog = work.load(&snapshot.catalog).await?;
        Ok((snapshot, catalog))
    }
}

impl Snapshot {
    pub fn document(&self, epoch: u64, digest: String) -> (SnapshotId, NewDocument) {
        let document = NewDocument::new(epoch, "snapshot", self);
        (SnapshotId { file: document.name.clone(), digest }, document)
    }

    pub async fn load_profile(&self, work: &WorkArea) -> Result<Option<Profile>> {
        let Some(name) = &self.profile else { return Ok(None) };
        work.load(name).await.map(Some)
    }
}
