//! The store in which reports are public.

use std::num::NonZeroU32;

use bytes::Bytes;
use futures::{Stream, StreamExt};

use super::scope::Scope;
use crate::mapping::Shaping;
use crate::snapshot::LetterCase;
use crate::storage::{
    self, Admission, Blob, Capabilities, Content, ETag, Fence, Kind, Marker, PacedStorage, Page, PutOptions, Result,
    Storage, Time, optional,
};

const CONTENT_TYPE: &str = "application/json";

/// No more of a file is held, whatever someone has put in the place of a report.
const LARGEST_READ: u64 = 256 << 20;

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

    pub fn root_id(&self) -> Option<u64> {
        self.storage.root_id()
    }

    pub async fn write(
        &self,
        name: &str,
        body: Bytes,
        headers: ReportHeaders<'_>,
        admission: Admission<'_>,
        fence: Option<&Fence>,
    ) -> Result<ETag> {
        self.writes.put(name, &Content::Bytes(body), &headers.put_options(), admission, fence).await
    }

    /// Writes a file that may be too large to hold. It is never compressed.
    pub async fn write_stream<E: From<storage::Error>>(
        &self,
        name: &str,
        chunks: impl Stream<Item = Result<Vec<u8>, E>>,
        headers: ReportHeaders<'_>,
        fence: &Fence,
    ) -> Result<(), E> {
        let options = PutOptions { gzip_encoded: false, ..headers.put_options() };
        let content = self.storage.gather(name, chunks, &options).await?;
        // A bucket sends the last of the blocks only now.
        let size = if let Content::Bytes(body) = &content { body.len() } else { 8 << 20 };
        self.writes.put(name, &content, &options, self.writes.admit(size).await, Some(fence)).await?;
        Ok(())
    }

    /// Whether none of these reports is there. One alone may have been deleted on purpose.
    pub async fn has_lost_all(&self, names: &[String]) -> Result<bool> {
        for name in names {
            if self.version_of(name).await?.is_some() {
                return Ok(false);
            }
        }
        Ok(!names.is_empty())
    }

    /// `None` if there is no such report.
    pub async fn version_of(&self, name: &str) -> Result<Option<ETag>> {
        Ok(optional(self.storage.stat(name).await)?.map(|blob| blob.version.etag))
    }

    /// A report's bytes as they are stored, or `None` if there is none.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(Blob { version, size, .. }) = optional(self.storage.stat(name).await)? else { return Ok(None) };
        match self.storage.pin(name, &version.etag, size).bytes(0..size.min(LARGEST_READ)).await {
            Err(error) if error.is_conflict() => Ok(None),
            read => Ok(optional(read)?.map(Vec::from)),
        }
    }

    /// Reads a listed file for its MD5. `None` if it has changed or gone since, or may not be read.
    pub async fn md5_of(&self, file: &Blob) -> Result<Option<[u8; 16]>> {
        match self.storage.pin(&file.name, &file.version.etag, file.size).md5().await {
            Err(error) if matches!(error.kind(), Kind::Busy | Kind::Unanswered) => Err(error),
            hash => Ok(hash.ok()),
        }
    }

    pub async fn now(&self) -> Result<Time> {
        self.storage.now().await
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
        let query = scope.query(with_hashes);
        self.storage.pages(query, from).filter_map(|page| async { optional(page).transpose() })
    }
}

/// The headers that reports are served with.
#[derive(Clone, Copy)]
pub struct ReportHeaders<'a> {
    pub cache_control: Option<&'a str>,
    pub gzip: bool,
}

impl<'a> ReportHeaders<'a> {
    pub fn new(shaping: &Shaping, cache_control: &'a Option<String>) -> Self {
        Self { cache_control: cache_control.as_deref(), gzip: shaping.gzip }
    }

    /// Whether a write would leave the file's headers as they are. `None` if the listing does not show them.
    pub fn are_those_of(self, file: &Blob) -> Option<bool> {
        let wanted = storage::Headers::new(Some(CONTENT_TYPE), self.cache_control);
        Some(*file.headers.as_ref()? == wanted && file.gzip_encoded == self.gzip)
    }

    fn put_options(self) -> PutOptions {
        PutOptions {
            content_type: Some(CONTENT_TYPE),
            cache_control: self.cache_control.map(str::to_owned),
            gzip_encoded: self.gzip,
            is_report: true,
            ..PutOptions::default()
        }
    }
}
