//! The store in which reports are public.

use std::num::NonZeroU32;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::scope::Scope;
use crate::mapping::Rules;
use crate::snapshot::LetterCase;
use crate::storage::retry::{limit_for, with_retry, with_timeout};
use crate::storage::{
    self, Admission, Attempt, Blob, Capabilities, Condition, Content, ETag, Fault, Fence, Kind, Marker, PacedStorage,
    Page, PutOptions, Result, Storage, Time, optional,
};

const CONTENT_TYPE: &str = "application/json";

pub struct Destination {
    storage: Storage,
    pub writes: PacedStorage,
}

impl Destination {
    pub fn new(storage: Storage, parallelism: Option<u32>, max_per_second: NonZeroU32) -> Self {
        Self { writes: PacedStorage::new(storage.clone(), parallelism, max_per_second), storage }
    }

    pub fn address(&self) -> String {
        self.storage.address("")
    }

    pub fn capabilities(&self) -> Capabilities {
        self.storage.capabilities()
    }

    pub async fn sweep(&self) -> Result<()> {
        self.storage.sweep().await
    }

    pub async fn sync(&self) -> Result<()> {
        self.storage.sync().await
    }

    pub fn last_restart(&self) -> Option<Time> {
        self.storage.last_restart()
    }

    pub async fn write(
        &self,
        name: &str,
        body: Bytes,
        rules: &Rules,
        admission: Admission<'_>,
        fence: Option<&Fence>,
    ) -> Result<ETag> {
        self.writes.put(name, &Content::Bytes(body), &put_options(rules), admission, fence).await
    }

    /// Writes a file that may be too large to hold. It is never compressed.
    pub async fn write_stream<E: From<storage::Error>>(
        &self,
        name: &str,
        chunks: impl Stream<Item = Result<Vec<u8>, E>>,
        rules: &Rules,
        fence: &Fence,
    ) -> Result<(), E> {
        let content = self.storage.gather(name, chunks).await?;
        let size = if let Content::Bytes(body) = &content { body.len() } else { 0 };
        let options = PutOptions { gzip_encoded: false, ..put_options(rules) };
        self.writes.put(name, &content, &options, self.writes.admit(size).await, Some(fence)).await?;
        Ok(())
    }

    /// `None` if there is no such report.
    pub async fn version_of(&self, name: &str) -> Result<Option<ETag>> {
        Ok(optional(self.storage.stat(name).await)?.map(|blob| blob.version.etag))
    }

    /// A report's bytes as they are stored, or `None` if there is none.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(optional(self.storage.get(name).await)?.map(|stored| stored.body))
    }

    /// Whether the file starts with these bytes. `None` if there is no such file.
    pub async fn starts_with(&self, name: &str, start: &[u8]) -> Result<Option<(bool, ETag)>> {
        let Some(Blob { version, size, .. }) = optional(self.storage.stat(name).await)? else { return Ok(None) };
        let first = self.storage.pin(name, &version.etag, size).bytes(0..start.len() as u64).await;
        // One that has changed or gone meanwhile is being written by someone, and the caller will look again.
        let first = first.or_else(|error| if error.is_conflict() { Ok(Bytes::new()) } else { Err(error) });
        Ok(optional(first)?.map(|first| (first == start, version.etag)))
    }

    pub async fn letter_case(&self) -> LetterCase {
        if self.storage.ignores_case().await { LetterCase::Ignored } else { LetterCase::Matters }
    }

    /// A destination that does not exist yet has no pages.
    pub fn pages(
        &self,
        scope: &Scope,
        with_hashes: bool,
        from: Option<Marker>,
    ) -> impl Stream<Item = Result<Page>> + Send + use<> {
        let query = scope.query(with_hashes && self.capabilities().lists_hashes);
        self.storage.pages(query, from).filter_map(|page| async { optional(page).transpose() })
    }
}

impl Rules {
    /// Whether a write would leave the file's headers as they are. A file in a folder has none.
    pub fn give_the_headers_of(&self, file: &Blob) -> bool {
        let wanted = storage::Headers::new(Some(CONTENT_TYPE), self.cache_control.as_deref());
        file.headers.as_ref().is_none_or(|headers| *headers == wanted && file.gzip_encoded == self.gzip)
    }
}

fn put_options(rules: &Rules) -> PutOptions {
    PutOptions {
        content_type: Some(CONTENT_TYPE),
        cache_control: rules.cache_control.clone(),
        gzip_encoded: rules.gzip,
        is_report: true,
        ..PutOptions::default()
    }
}
