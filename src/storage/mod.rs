//! Places to keep a [`DurableCursor`](crate::cursor::DurableCursor): an S3 bucket, Azure Blob Storage, a local
//! folder or memory.
//!
//! Every request has a time limit, and failures that may pass are retried for a little over a minute.

mod account;
mod azure;
mod backend;
mod capabilities;
pub(crate) mod conformance;
mod connector;
mod error;
mod extras;
mod folder;
mod handle;
mod location;
mod memory;
mod names;
#[cfg(feature = "cli")]
mod paced;
#[cfg(feature = "cli")]
mod refused;
pub(crate) mod retry;
#[cfg(feature = "s3")]
mod s3;
#[cfg(test)]
mod tests;
mod token_cache;
mod transfer;

pub use error::{Error, Kind};
pub use handle::Storage;

pub(crate) use account::{Account, Credential, Identity, Secret, is_loopback, is_url};
pub(crate) use azure::Access;
pub(crate) use backend::{
    Attempt, Backend, Blob, Blocks, Condition, Content, CopySource, CopyState, Download, ETag, Headers, Marker,
    Metadata, Page, PutOptions, Query, ReportFilter, Time, Version,
};
pub(crate) use capabilities::{Capabilities, FenceKind};
pub(crate) use connector::Connector;
pub(crate) use error::{Fault, Result, optional};
pub(crate) use extras::{Copying, Exposure, FileSystem, PublicAccess};
pub(crate) use handle::Listing;
pub(crate) use location::{Address, BlobFolder, BucketFolder, Location, STATE_FOLDER, split_path};
pub(crate) use names::{NameRules, UnfitName};
pub(crate) use transfer::{Pinned, Upload};

#[cfg(feature = "cli")]
pub(crate) use folder::temporary_folder;
#[cfg(test)]
pub(crate) use memory::Memory;
#[cfg(feature = "cli")]
pub(crate) use {
    paced::{Admission, Fence, PacedStorage},
    refused::RefusedBlobs,
};
