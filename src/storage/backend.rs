//! The trait that each kind of storage implements, and the types that cross it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::{Capabilities, Copying, Fault, FileSystem, Kind, PublicAccess};

pub type Time = DateTime<Utc>;
pub type Attempt<T> = Result<T, Fault>;

/// One folder of blobs. Each call is a single attempt: [`Storage`](super::Storage) adds timeouts and retries.
///
/// What only some stores have is in the [extras](super::extras).
#[async_trait]
pub trait Backend: Send + Sync {
    /// A blob's URL or path, for messages.
    fn address(&self, name: &str) -> String;

    fn capabilities(&self) -> Capabilities;

    /// One page of a listing. Pages may be empty, and are in no promised order.
    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page>;

    async fn stat(&self, name: &str) -> Attempt<Blob>;

    /// The whole blob, or a range that is not empty and lies within it. Fails if it is no longer `pin`.
    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download>;

    /// Replaces the whole blob at once. Creates a missing container or folder, but no bucket.
    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version>;

    /// Stores a piece of a later [`Content::Blocks`]. `blocks` is the upload so far, without this piece.
    ///
    /// `options` are those of that later write, as a bucket wants its headers first.
    async fn put_block(&self, name: &str, blocks: &Blocks, data: Bytes, options: &PutOptions) -> Attempt<()>;

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()>;

    fn file_system(&self) -> Option<&dyn FileSystem> {
        None
    }

    fn copying(&self) -> Option<&dyn Copying> {
        None
    }

    fn public_access(&self) -> Option<&dyn PublicAccess> {
        None
    }
}

const STAMP: &str = "~changed-";

/// One version of a blob. Always held without quotes, which listings omit and headers have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ETag(String);

impl ETag {
    pub fn new(text: &str) -> Self {
        Self(text.trim_matches('"').to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A local source adds the file's change time, which no program can set back.
    pub(super) fn with_stamp(&self, changed: Time) -> Self {
        Self(format!("{}{STAMP}{}.{:09}", self.0, changed.timestamp(), changed.timestamp_subsec_nanos()))
    }

    pub fn without_stamp(&self) -> Self {
        Self::new(self.0.split_once(STAMP).map_or(&self.0, |(plain, _)| plain))
    }

    /// Whether `current` is this version. An ETag that was stored without a stamp says nothing about one.
    pub fn matches(&self, current: &Self) -> bool {
        self == current || *self == current.without_stamp()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub etag: ETag,
    pub modified: Time,
}

/// Names are lowercase, as they match in any case.
pub type Metadata = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Blob {
    /// Relative to the back end's folder.
    pub name: String,
    pub version: Version,
    pub size: u64,
    /// Stored with `Content-Encoding: gzip`.
    pub gzip_encoded: bool,
    /// Unless the store [lists hashes](Capabilities::lists_hashes), it may be no MD5 at all.
    pub md5: Option<[u8; 16]>,
    pub metadata: Metadata,
    pub copy: CopyState,
    /// `None` in a folder, which keeps none, and in the listing of a bucket.
    pub headers: Option<Headers>,
}

/// What a blob is served with. An empty header counts as none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Headers {
    pub content_type: Option<String>,
    pub cache_control: Option<String>,
}

impl Headers {
    pub fn new(content_type: Option<&str>, cache_control: Option<&str>) -> Self {
        let filled = |value: Option<&str>| value.filter(|it| !it.is_empty()).map(str::to_owned);
        Self { content_type: filled(content_type), cache_control: filled(cache_control) }
    }
}

impl Blob {
    pub fn new(name: impl Into<String>, version: Version, size: u64) -> Self {
        Self {
            name: name.into(),
            version,
            size,
            gzip_encoded: false,
            md5: None,
            metadata: Metadata::new(),
            copy: CopyState::Complete,
            headers: None,
        }
    }

    /// Hadoop and Data Lake stand in for a folder with an empty blob.
    pub fn is_folder_marker(&self) -> bool {
        marks_a_folder(&self.metadata)
    }
}

pub(super) fn marks_a_folder(metadata: &Metadata) -> bool {
    ["hdi_isfolder", "asv_isfolder"].iter().any(|key| metadata.contains_key(*key))
}

/// A server-side copy goes on after its request is answered.
#[derive(Clone, Debug, PartialEq)]
pub enum CopyState {
    Complete,
    Pending,
    Failed(String),
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub prefix: String,
    /// Lists blobs in subfolders too, in place of the subfolders.
    pub deep: bool,
    /// Lists only what could be a report, and with hashes rather than metadata.
    pub reports: Option<ReportFilter>,
}

/// Keeps a listing away from other people's files. A local folder would have to read each for its hash.
#[derive(Clone)]
pub struct ReportFilter {
    /// Whether to list a blob or a folder of this name.
    pub fits: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Whether a name that fits could lie in this folder, which has no slash at its end.
    pub may_enter: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// A larger local file gets no hash. With 0, none does.
    pub max_hashed_bytes: u64,
}

impl ReportFilter {
    pub fn any_name(max_hashed_bytes: u64) -> Self {
        Self { fits: Arc::new(|_| true), may_enter: Arc::new(|_| true), max_hashed_bytes }
    }
}

impl fmt::Debug for ReportFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReportFilter").field("max_hashed_bytes", &self.max_hashed_bytes).finish_non_exhaustive()
    }
}

/// Where a listing goes on. Only the back end that made it looks inside.
#[derive(Clone, Serialize, Deserialize)]
pub struct Marker {
    /// Enough to go on in another process.
    pub(super) token: String,
    /// A quicker way to go on in this one.
    #[serde(skip)]
    pub(super) shortcut: Option<Arc<dyn Any + Send + Sync>>,
}

impl Marker {
    pub(super) fn new(token: impl ToString) -> Self {
        Self { token: token.to_string(), shortcut: None }
    }
}

pub struct Page {
    pub blobs: Vec<Blob>,
    pub folders: Vec<String>,
    pub next: Option<Marker>,
    /// The store's own clock.
    pub now: Time,
}

impl Page {
    /// A back end that cannot filter as it lists asks this for each name.
    pub(super) fn filtered_for(mut self, query: &Query) -> Self {
        if let Some(ReportFilter { fits, .. }) = &query.reports {
            self.blobs.retain(|blob| fits(&blob.name));
            self.folders.retain(|name| fits(name));
        }
        self
    }
}

pub struct Download {
    pub version: Version,
    /// The store's own clock.
    pub now: Time,
    pub body: BoxStream<'static, Attempt<Bytes>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Condition {
    #[default]
    None,
    Absent,
    /// The blob exists, in this version.
    Is(ETag),
    /// A claim's expiry. The call never touches a blob written after that time (given a
    /// [`sweep`](FileSystem::sweep) in between), and succeeds on any older blob until then.
    Fence(Time),
}

impl Condition {
    /// "Still as I read it", where `None` means that it was absent.
    pub fn unchanged(etag: Option<&ETag>) -> Self {
        etag.cloned().map_or(Self::Absent, Self::Is)
    }

    /// Decides as the blob service does, for back ends that have to do so themselves.
    pub(super) fn check(&self, current: Option<&Version>) -> Attempt<()> {
        let failed = || Err(Fault::new(Kind::ConditionFailed, "it has changed"));
        match (self, current) {
            (Self::Absent, Some(_)) => Err(Fault::new(Kind::AlreadyExists, "it already exists")),
            (Self::Is(etag), _) if current.is_none_or(|it| it.etag != *etag) => failed(),
            (Self::Fence(expiry), Some(it)) if it.modified > *expiry => failed(),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Bytes),
    Blocks(Blocks),
    CopyOf(CopySource),
}

/// An upload in pieces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocks {
    pub upload: uuid::Uuid,
    pub count: u32,
    pub size: u64,
}

impl Blocks {
    pub fn none_yet() -> Self {
        Self { upload: uuid::Uuid::new_v4(), count: 0, size: 0 }
    }
}

#[derive(Clone, Debug)]
pub struct CopySource {
    pub folder: crate::storage::BlobFolder,
    pub name: String,
    pub pin: ETag,
}

#[derive(Clone, Debug, Default)]
pub struct PutOptions {
    pub condition: Condition,
    pub content_type: Option<&'static str>,
    pub cache_control: Option<String>,
    pub gzip_encoded: bool,
    pub metadata: Metadata,
    /// A report has no metadata, and nobody changes it by its ETag. There are many, so a folder has a quicker way for them.
    pub is_report: bool,
    /// In a folder, a power cut neither tears this write nor undoes it once it is answered. Blobs are always so.
    pub is_durable: bool,
}

impl PutOptions {
    pub fn when(condition: Condition) -> Self {
        Self { condition, ..Self::default() }
    }

    /// A JSON document that changes, and so must not be cached.
    pub fn document(condition: Condition) -> Self {
        Self { content_type: Some("application/json"), cache_control: Some("no-store".into()), ..Self::when(condition) }
    }
}
