//! The work area's `_state/` folder, through which workers share everything. `docs/formats.md` describes each file.
//!
//! [`WorkArea`] reads and writes documents in an `envelope`, and `data` files that never change. A worker does a [`Task`]
//! under a [`Claim`], and leaves one of the `results`. Nothing here knows what the files mean.

mod cache;
mod claim;
pub mod claim_record;
pub mod copy;
pub mod data;
pub mod envelope;
mod error;
pub mod results;
pub mod stored_list;
mod task;

pub use self::claim::Claim;
#[cfg(test)]
pub use self::claim_record::ClaimRecord;
pub use self::claim_record::{MARGIN, StoredClaim};
pub use self::data::{File, NewDocument};
pub use self::envelope::FORMAT;
pub use self::error::{Error, Result, unless_damaged};
pub use self::stored_list::StoredList;
pub use self::task::{Step, Task};

use std::num::NonZeroU32;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use self::cache::Cache;
use crate::cursor::{DurableCursor, Timestamp};
use crate::storage::{
    self, Blob, Condition, ETag, Kind, Listing, PacedStorage, PutOptions, Query, Storage, Version, optional,
    temporary_folder,
};

pub const FOLDER: &str = "_state/";
pub const CURSOR: &str = "_state/cursor.json";
/// How many small requests one task makes at once.
pub const REQUESTS_AT_ONCE: usize = 32;
/// Each may be megabytes long.
const UPLOADS_AT_ONCE: u32 = 16;

/// Reads and writes the work area's files. Clones share what they remember.
#[derive(Clone)]
pub struct WorkArea {
    storage: Storage,
    /// Paces large writes to a slow link.
    uploads: Arc<PacedStorage>,
    cache: Arc<Mutex<Cache>>,
    scratch: Option<Arc<Scratch>>,
}

/// A temporary folder that takes the writes of a command that only looks. It is deleted with the last clone.
struct Scratch {
    /// Where the files are that the folder lacks.
    work: WorkArea,
    source: Storage,
    _folder: TempDir,
}

/// Whatever belongs to an epoch has that number at the start of its name within a folder of `_state/`.
pub fn epoch_of(name: &str) -> Option<u64> {
    name.strip_prefix(FOLDER)?.split_once('/')?.1.split_once(['-', '/'])?.0.parse().ok()
}

/// The cursor of the job that works in `work`.
pub fn own_cursor(work: Storage) -> DurableCursor {
    DurableCursor::new(work, CURSOR, Timestamp::MIN)
}

impl WorkArea {
    pub fn new(storage: Storage) -> Self {
        let uploads =
            PacedStorage::new(storage.clone(), Some(UPLOADS_AT_ONCE), NonZeroU32::MIN.saturating_add(999_999));
        Self { storage, uploads: uploads.into(), cache: Arc::default(), scratch: None }
    }

    /// A work area that has the same data, and whose writes change nothing here. Its rows may lie in `source`.
    pub fn scratch(&self, source: &Storage) -> Result<Self> {
        let folder = temporary_folder().map_err(Error::Scratch)?;
        let (storage, work, source) = (Storage::folder(folder.path()), self.clone(), source.clone());
        Ok(Self { scratch: Some(Scratch { work, source, _folder: folder }.into()), ..Self::new(storage) })
    }

    pub fn is_scratch(&self) -> bool {
        self.scratch.is_some()
    }

    /// Empties the cache.
    pub fn forget(&self) {
        *self.cache.lock() = Cache::default();
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    pub fn cursor(&self) -> DurableCursor {
        own_cursor(self.storage.clone())
    }

    pub fn damaged(&self, name: &str) -> Error {
        Error::Damaged { address: self.storage.address(name) }
    }

    /// Data files never change. So one that does so while it is read, or goes, is damaged.
    pub fn damage_behind(&self, cause: &storage::Error) -> Option<Error> {
        let has_changed = matches!(cause.kind(), Kind::ConditionFailed | Kind::NotFound);
        let is_ours = cause.address().starts_with(&self.storage.address(FOLDER));
        (has_changed && is_ours).then(|| Error::Damaged { address: cause.address().to_owned() })
    }

    /// Reads a document that must be there, and that may have changed.
    pub async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let stored = optional(self.storage.get(name).await)?.ok_or_else(|| self.damaged(name))?;
        // The state alone says which format the work area has, so here any other is damage.
        envelope::decode(name, &stored.body).ok_or_else(|| self.damaged(name))
    }

    /// `None` if the condition does not hold.
    pub async fn write(&self, name: &str, content: &impl Serialize, condition: Condition) -> Result<Option<Version>> {
        self.write_json(name, &envelope::to_json(content), &PutOptions::document(condition)).await
    }

    pub async fn write_json(&self, name: &str, json: &str, options: &PutOptions) -> Result<Option<Version>> {
        match self.storage.put(name, envelope::encode(name, json), options).await {
            Err(error) if error.is_conflict() => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    /// The first to be written stands. A second comes only from a worker that lost its claim, and is as good.
    pub async fn put_once(&self, name: &str, body: impl Into<bytes::Bytes>, options: PutOptions) -> Result<()> {
        match self.storage.put(name, body, &PutOptions { condition: Condition::Absent, ..options }).await {
            Err(error) if !error.is_conflict() => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub async fn exists(&self, name: &str) -> Result<bool> {
        Ok(optional(self.storage.stat(name).await)?.is_some())
    }

    /// False if the blob has changed, and so was left alone. A bucket deletes any version, so there the name must be done with.
    pub async fn delete(&self, name: &str, etag: &ETag) -> Result<bool> {
        let is_conditional = self.storage.capabilities().deletes_conditionally;
        match self
            .storage
            .delete(name, &if is_conditional { Condition::Is(etag.clone()) } else { Condition::None })
            .await
        {
            Err(error) if error.is_conflict() => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    /// Deletes those of `blobs` that have not changed since they were listed.
    pub async fn delete_all(&self, blobs: Vec<Blob>) -> Result<()> {
        let delete = |blob: Blob| async move { self.delete(&blob.name, &blob.version.etag).await.map(drop) };
        stream::iter(blobs).map(Ok).try_for_each_concurrent(REQUESTS_AT_ONCE, delete).await
    }

    /// Everything below `prefix`. A work area that does not exist yet is empty.
    pub async fn list_all(&self, prefix: &str) -> Result<Vec<Blob>> {
        let query = Query { prefix: prefix.to_owned(), deep: true, reports: None };
        Ok(optional(self.storage.list(query).await)?.unwrap_or_default().blobs)
    }

    /// The files and folders directly in `prefix`.
    pub async fn list_level(&self, prefix: &str) -> Result<Listing> {
        let query = Query { prefix: prefix.to_owned(), ..Query::default() };
        Ok(optional(self.storage.list(query).await)?.unwrap_or_default())
    }
}
