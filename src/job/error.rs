//! Why work ended early.

use crate::{cursor, reports, storage};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Cursor(#[from] cursor::Error),
    #[error("stopped on request")]
    Stopped,
    /// Another worker has taken the task, ended the step or begun a newer generation. Look again.
    #[error("another worker has taken over")]
    Overtaken,
    #[error("the source keeps changing while it is copied; run again once upstream has finished")]
    SourceChanged,
    #[error("{0}")]
    Other(String),
}

impl From<reports::Error> for Error {
    fn from(error: reports::Error) -> Self {
        match error {
            reports::Error::Storage(error) => Self::Storage(error),
            reports::Error::Halted => Self::Stopped,
            reports::Error::Corrupt(_) => Self::Other(format!("a part has changed since it was checked: it {error}")),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
