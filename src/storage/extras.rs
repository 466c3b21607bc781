//! What only some back ends have. [`Storage`](super::Storage) knows what to do for one that lacks it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{Attempt, Blocks, CopySource, ETag, Metadata, Time};

/// A store whose blobs are files, with a disk's links, caches and temporary files.
#[async_trait]
pub trait FileSystem: Send + Sync {
    /// The file's path, if the name can be one.
    fn path(&self, name: &str) -> Option<PathBuf>;

    /// Stores a range of a local file as the next block, without passing it through this process. False if it cannot.
    async fn copy_block(&self, blocks: &Blocks, file: &Path, pin: &ETag, range: Range<u64>) -> Attempt<bool>;

    /// Whether names that differ only in letter case are one file.
    async fn ignores_case(&self) -> bool;

    /// Keeps other users and Git out of a folder that is missing or empty.
    async fn make_private(&self) -> Attempt<()>;

    /// Puts all changes so far, of any process, where a power cut cannot undo them.
    async fn sync(&self) -> Attempt<()>;

    /// Changes before this time that were not [synced](Self::sync) may be lost.
    fn last_restart(&self) -> Option<Time>;

    /// It changes when another folder is moved into the root's place.
    fn root_id(&self) -> Option<u64> {
        None
    }

    /// Discards writes that were begun and not completed, so that none of them can land later.
    async fn sweep(&self) -> Attempt<()>;
}

/// What NuGet's copies of the parts need.
#[async_trait]
pub trait Copying: Send + Sync {
    async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Attempt<()>;

    /// How the service could fetch this blob for a copy, without our help.
    fn copy_source(&self, _name: &str, _pin: &ETag) -> Option<CopySource> {
        None
    }
}

/// A service that strangers can reach.
#[async_trait]
pub trait PublicAccess: Send + Sync {
    /// How the account treats this blob.
    async fn exposure(&self, name: &str) -> Attempt<Exposure>;

    /// Whether anyone who knows a blob's name can read it. `known` is the name of one that exists.
    async fn answers_anonymous_reads(&self, known: &str) -> Attempt<bool>;

    /// Whether the store may also serve its blobs at hosts that we do not know.
    async fn may_be_public_elsewhere(&self) -> Attempt<bool> {
        Ok(false)
    }
}

/// What an account's own settings mean for a blob.
#[derive(Clone, Copy, Debug)]
pub struct Exposure {
    /// It can be read with no credential.
    pub is_public: bool,
    /// A CORS rule lets a page of any origin read it.
    pub allows_any_origin: bool,
    /// Each write keeps the content that it replaces.
    pub is_versioned: bool,
}
