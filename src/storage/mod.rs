//! Places to keep a [`DurableCursor`](crate::cursor::DurableCursor): Azure Blob Storage, a local
//! folder or memory.
//!
//! Every request has a time limit, and failures that may pass are retried for a little over a minute.

mod account;
mod azure;
mod backend;
pub(crate) mod conformance;
mod error;
mod folder;
mod handle;
mod location;
mod memory;
#[cfg(feature = "cli")]
pub(crate) mod paced;
#[cfg(feature = "cli")]
mod refused;
pub(crate) mod retry;
#[cfg(test)]
mod tests;
mod transfer;

pub use error::{Error, Kind};
pub use handle::Storage;

pub(crate) use self::paced::fence::Fence;
pub(crate) use self::paced::limiter::Answer;
pub(crate) use self::paced::limiter::Limiter;
pub(crate) use self::paced::limiter::Permit;
pub(crate) use self::refused::RefusedBlobs;
pub(crate) use account::{Account, Credential, Identity, Secret, is_loopback, is_url};
pub(crate) use azure::{Access, Connector};
pub(crate) use backend::{
    Attempt, Backend, Blob, Blocks, Condition, Content, CopySource, CopyState, Download, ETag, Exposure, Headers,
    Marker, Metadata, Page, PutOptions, Query, ReportFilter, Time, Version,
};
pub(crate) use error::{Fault, Result, optional};
pub(crate) use folder::is_file_name;
#[cfg(feature = "cli")]
pub(crate) use folder::temporary_folder;
pub(crate) use handle::Listing;
pub(crate) use location::{BlobFolder, Location, STATE_FOLDER, split_path};
#[cfg(test)]
pub(crate) use memory::Memory;
pub(crate) use transfer::{Pinned, Upload};
