//! Why the job's own data could not be read or written.

use crate::mapping::Untraceable;
use crate::{source, storage};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Source(source::Error),
    #[error("a generation cannot be deployed: {0}")]
    Untraceable(#[from] Untraceable),
    #[error("cannot make a temporary folder: {0}")]
    Scratch(std::io::Error),
    #[error("{address} is missing or damaged; use `run --force` to start again from the source")]
    Damaged { address: String },
    #[error("Work: {work} holds {file}, and is no work area of report-fanout or NuGet's job; give it an empty folder")]
    ForeignFile { work: String, file: String },
    #[error("something else keeps changing the work area; is NuGet's job running?")]
    KeepsChanging,
    #[error("the copy to {address} failed: {cause}; the next run tries again")]
    CopyFailed { address: String, cause: String },
    #[error("the copy to {address} is still pending; the next run waits on")]
    CopyPending { address: String },
}

impl From<source::Error> for Error {
    fn from(error: source::Error) -> Self {
        match error {
            source::Error::Storage(error) => Self::Storage(error),
            other => Self::Source(other),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `None` if what was read is missing or damaged.
pub fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Damaged { .. }) => Ok(None),
        other => other.map(Some),
    }
}
