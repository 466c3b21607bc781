//! A back end with timeouts, retries and errors that name the blob.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};

use super::azure::Access;
use super::connector::Connector;
use super::folder::Folder;
use super::memory::Memory;
use super::retry::{BRIEF, LONG, limit_for, with_retry, with_timeout};
use super::{
    Attempt, Backend, Blob, Capabilities, Condition, Content, ETag, Error, Exposure, Fault, Kind, Marker, Metadata,
    Page, PutOptions, Query, Result, Time, Version, optional,
};
use crate::storage::{Account, BlobFolder, Identity, Location};

/// The most that is ever read whole.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// A folder of blobs: in an S3 bucket, in Azure Blob Storage, on disk or in memory. Clones share it.
#[derive(Clone)]
pub struct Storage(pub(super) Arc<dyn Backend>);

/// A small blob, read whole.
pub(crate) struct Document {
    pub body: Vec<u8>,
    pub version: Version,
    /// The store's own clock.
    pub now: Time,
}

/// A whole listing, sorted by name.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub blobs: Vec<Blob>,
    pub folders: Vec<String>,
    /// The store's own clock when the listing began.
    pub now: Time,
}

impl Listing {
    pub fn has_blob_in(&self, folder: &str) -> bool {
        let first = self.blobs.partition_point(|blob| blob.name.as_str() < folder);
        self.blobs.get(first).is_some_and(|blob| blob.name.starts_with(folder))
    }

    pub fn find(&self, name: &str) -> Option<&Blob> {
        let at = self.blobs.binary_search_by(|blob| blob.name.as_str().cmp(name));
        at.ok().map(|at| &self.blobs[at])
    }
}

impl Storage {
    /// A local folder. It is created by the first write.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self::new(Folder::new(path.into()))
    }

    /// An empty store that lasts as long as its clones do.
    pub fn memory() -> Self {
        Self::new(Memory::new(chrono::Utc::now()))
    }

    /// The blobs under `path` in a container, which is created, private, by the first write.
    ///
    /// `account` is a connection string or a blob endpoint. If it holds neither a key nor a SAS, the
    /// app's managed identity is used on Azure Functions and App Service, and `az login` elsewhere.
    ///
    /// # Errors
    /// If an argument is malformed. No request is made here.
    pub fn azure(account: &str, container: &str, path: &str) -> Result<Self> {
        let folder = Account::parse(account, Identity::default())
            .and_then(|account| BlobFolder::new(account, container, path))
            .map_err(|why| Error {
                operation: "use",
                address: "this storage account".into(),
                fault: Fault::new(Kind::Refused, why),
            })?;
        Self::open(&Location::Blobs(folder), Access::Private, &Connector::default())
    }

    /// The objects under `path` in a bucket of S3, or of a store like it. The bucket must exist.
    ///
    /// Credentials, region and endpoint come from the environment and the files that AWS's own tools read.
    ///
    /// # Errors
    /// If an argument is malformed. No request is made here.
    #[cfg(feature = "s3")]
    pub fn s3(bucket: &str, path: &str) -> Result<Self> {
        let folder = super::BucketFolder::new(bucket, path).map_err(|why| Error {
            operation: "use",
            address: "this bucket".into(),
            fault: Fault::new(Kind::Refused, why),
        })?;
        Self::open(&Location::Bucket(folder), Access::Private, &Connector::default())
    }

    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self(Arc::new(backend))
    }

    pub(crate) fn open(location: &Location, access: Access, connector: &Connector) -> Result<Self> {
        let address = location.to_string();
        connector.connect(location, access).map_err(|fault| Error { operation: "connect to", address, fault })
    }

    /// For reading what another program writes. A local file's ETag then has a [stamp](ETag::without_stamp).
    pub(crate) fn open_source(location: &Location, connector: &Connector) -> Result<Self> {
        match location {
            Location::Folder(path) => Ok(Self::new(Folder::of_source(path.clone()))),
            Location::Blobs(_) | Location::Bucket(_) => Self::open(location, Access::Private, connector),
        }
    }

    pub(crate) fn address(&self, name: &str) -> String {
        self.0.address(name)
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    #[cfg(test)]
    pub(crate) fn file_system(&self) -> Option<&dyn super::FileSystem> {
        self.0.file_system()
    }

    /// The path of a blob that is a local file.
    pub(crate) fn local_path(&self, name: &str) -> Option<PathBuf> {
        self.0.file_system()?.path(name)
    }

    /// The blob's address with symbolic links followed.
    pub(crate) fn real_address(&self, name: &str) -> String {
        let real = self.local_path(name).and_then(|path| path.canonicalize().ok());
        real.map_or_else(|| self.address(name), |path| path.display().to_string())
    }

    /// Whether names that differ only in letter case are one blob.
    pub(crate) async fn ignores_case(&self) -> bool {
        let Some(files) = self.0.file_system() else { return false };
        files.ignores_case().await
    }

    pub(super) fn error(&self, operation: &'static str, name: &str, fault: Fault) -> Error {
        Error { operation, address: self.address(name), fault }
    }

    pub(super) async fn call<T, F>(
        &self,
        (operation, name): (&'static str, &str),
        limit: Duration,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Attempt<T>>,
    {
        let result = with_retry(|| with_timeout(limit, attempt())).await;
        result.map_err(|fault| self.error(operation, name, fault))
    }

    /// A listing, from its start or from a page's [`next`](Page::next).
    pub(crate) fn pages(&self, query: Query, from: Option<Marker>) -> impl Stream<Item = Result<Page>> + Send + use<> {
        stream::try_unfold((self.clone(), query, Some(from)), |(storage, query, from)| async move {
            let Some(from) = from else { return Ok(None) };
            let list = || storage.0.list(&query, from.as_ref());
            let page = storage.call(("list", &query.prefix), LONG, list).await?;
            let next = page.next.clone().map(Some);
            Ok(Some((page, (storage, query, next))))
        })
    }

    pub(crate) async fn list(&self, query: Query) -> Result<Listing> {
        let mut pages = std::pin::pin!(self.pages(query, None));
        let (mut listing, mut began) = (Listing::default(), None);
        while let Some(page) = pages.try_next().await? {
            listing.now = *began.get_or_insert(page.now);
            listing.blobs.extend(page.blobs);
            listing.folders.extend(page.folders);
        }
        listing.blobs.sort_by(|a, b| a.name.cmp(&b.name));
        listing.folders.sort();
        listing.folders.dedup();
        Ok(listing)
    }

    pub(crate) async fn stat(&self, name: &str) -> Result<Blob> {
        self.call(("read", name), BRIEF, || self.0.stat(name)).await
    }

    /// Whether there is a folder that would outlast its files: on a disk, or as Hadoop and Data Lake mark one.
    pub(crate) async fn is_folder(&self, name: &str) -> Result<bool> {
        match self.local_path(name) {
            Some(path) => Ok(tokio::fs::metadata(path).await.is_ok_and(|it| it.is_dir())),
            None => Ok(optional(self.stat(name).await)?.is_some_and(|blob| blob.is_folder_marker())),
        }
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Document> {
        let attempt = || async {
            let mut download = with_timeout(BRIEF, self.0.read(name, None, None)).await?;
            let mut body = Vec::new();
            while let Some(chunk) = download.body.try_next().await? {
                body.extend_from_slice(&chunk);
                if body.len() > MAX_DOCUMENT_BYTES {
                    return Err(Fault::new(Kind::Refused, "it is larger than 256 MiB"));
                }
            }
            Ok(Document { body, version: download.version, now: download.now })
        };
        self.call(("read", name), LONG, attempt).await
    }

    /// Writes a blob. If the write is conditional, no rival may write the same `body` and mean something else.
    pub(crate) async fn put(&self, name: &str, body: impl Into<Bytes>, options: &PutOptions) -> Result<Version> {
        let body = body.into();
        let (limit, content) = (limit_for(body.len()), Content::Bytes(body.clone()));
        let mut attempts = 0;
        let attempt = || {
            attempts += 1;
            self.0.put(name, &content, options)
        };
        let result = self.call(("write", name), limit, attempt).await;
        match result {
            // An earlier attempt may have landed and lost its reply. Then we collided with ourselves.
            Err(conflict) if conflict.is_conflict() && attempts > 1 => match optional(self.get(name).await)? {
                Some(stored) if stored.body == body => Ok(stored.version),
                _ => Err(conflict),
            },
            result => result,
        }
    }

    pub(crate) async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Result<()> {
        let operation = "set the metadata of";
        let unable = || self.error(operation, name, Fault::new(Kind::Refused, "this store cannot do that"));
        let store = self.0.copying().ok_or_else(unable)?;
        self.call((operation, name), BRIEF, || store.set_metadata(name, metadata, pin)).await
    }

    /// Deletes a blob. One that is already gone is no error.
    pub(crate) async fn delete(&self, name: &str, condition: &Condition) -> Result<()> {
        optional(self.call(("delete", name), BRIEF, || self.0.delete(name, condition)).await).map(drop)
    }

    pub(crate) async fn exposure(&self, name: &str) -> Result<Option<Exposure>> {
        let Some(service) = self.0.public_access() else { return Ok(None) };
        self.call(("read", name), LONG, || service.exposure(name)).await.map(Some)
    }

    /// Whether anyone can read a blob here who knows its name. A bucket can only tell by `known`, which must exist.
    pub(crate) async fn answers_anonymous_reads(&self, known: &str) -> Result<bool> {
        let Some(service) = self.0.public_access() else { return Ok(false) };
        self.call(("read", ""), BRIEF, || service.answers_anonymous_reads(known)).await
    }

    /// Whether strangers could read the blobs here by a way that we cannot try.
    pub(crate) async fn may_be_public_elsewhere(&self) -> Result<bool> {
        let Some(service) = self.0.public_access() else { return Ok(false) };
        self.call(("read", ""), BRIEF, || service.may_be_public_elsewhere()).await
    }

    /// A time by the store's own clock, such that no later change is dated before it.
    pub(crate) async fn now(&self) -> Result<Time> {
        if self.capabilities().has_no_clock {
            // A file system's clock moves in ticks.
            return Ok(chrono::Utc::now() - chrono::TimeDelta::milliseconds(20));
        }
        Ok(self.list(Query { prefix: "_clock/".into(), ..Query::default() }).await?.now)
    }

    /// What tells one writing of a blob from the next, even if both have the same content.
    pub(crate) fn mark_of(&self, etag: &ETag, modified: Time) -> ETag {
        if self.capabilities().etags_follow_content { etag.with_stamp(modified) } else { etag.clone() }
    }

    /// Makes a local folder that is missing or empty its owner's alone, with a `.gitignore`. Any other stays as it is.
    pub(crate) async fn make_private(&self) -> Result<()> {
        let Some(files) = self.0.file_system() else { return Ok(()) };
        self.call(("create", ""), LONG, || files.make_private()).await
    }

    /// Puts all that any process has written, renamed or deleted in a folder on its disk.
    pub(crate) async fn sync(&self) -> Result<()> {
        let Some(files) = self.0.file_system() else { return Ok(()) };
        // No time limit: a slow disk may need minutes, and a second call would only wait behind the first.
        optional(with_retry(|| files.sync()).await.map_err(|fault| self.error("sync", "", fault))).map(drop)
    }

    /// For a folder, when this machine last booted. Earlier changes that were not synced may be lost.
    pub(crate) fn last_restart(&self) -> Option<Time> {
        self.0.file_system()?.last_restart()
    }

    /// For a folder, a number that changes when another folder is moved into its place.
    pub(crate) fn root_id(&self) -> Option<u64> {
        self.0.file_system()?.root_id()
    }

    pub(crate) async fn sweep(&self) -> Result<()> {
        let Some(files) = self.0.file_system() else { return Ok(()) };
        optional(self.call(("tidy", ""), LONG, || files.sweep()).await).map(drop)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Storage").field(&self.address("")).finish()
    }
}
