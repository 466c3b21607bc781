//! Failures, sorted by what the caller can do about them.

use std::fmt;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// There is no such blob.
    NotFound,
    /// The container, or the root of a local folder, does not exist.
    NoContainer,
    /// The blob was to be created, and is there already.
    AlreadyExists,
    /// The blob has changed, so a condition on the request did not hold.
    ConditionFailed,
    /// The service cannot fetch the source of a copy itself.
    CannotCopy,
    /// Turned away for now, with no effect.
    Busy,
    /// No clear answer: the request may have taken effect, or still may.
    Unanswered,
    /// Trying again will not help with this blob, though others may be taken.
    BlobRefused,
    /// The disk has no room for it, or a quota or a limit on a file's size is reached.
    Full,
    /// Trying again will not help.
    Refused,
}

/// What a back end reports: an [`Error`] less the operation and the blob.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub kind: Kind,
    /// Free of secrets. Names the HTTP status, if there was one.
    pub detail: String,
    pub status: Option<u16>,
}

impl Fault {
    pub fn new(kind: Kind, detail: impl fmt::Display) -> Self {
        Self { kind, detail: detail.to_string(), status: None }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Busy | Kind::Unanswered)
    }
}

/// A storage operation failed. The message names the blob and the cause, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("cannot {operation} {address}: {fault}")]
pub struct Error {
    pub(super) operation: &'static str,
    pub(super) address: String,
    pub(super) fault: Fault,
}

impl Error {
    /// What went wrong, in terms of what the caller can do about it.
    pub fn kind(&self) -> Kind {
        self.fault.kind
    }

    /// The HTTP status with which the service refused the request. `None` for a folder, or if there was no reply.
    pub fn status(&self) -> Option<u16> {
        self.fault.status
    }

    #[cfg(feature = "cli")]
    pub(crate) fn of_temporary_file(cause: &std::io::Error) -> Self {
        Self { operation: "read", address: "a temporary file".into(), fault: Fault::new(Kind::Refused, cause) }
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn is_missing(&self) -> bool {
        matches!(self.kind(), Kind::NotFound | Kind::NoContainer)
    }

    /// Someone else changed the blob first.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self.kind(), Kind::AlreadyExists | Kind::ConditionFailed)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Turns "there is no such blob" into `None`.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_missing() => Ok(None),
        other => other.map(Some),
    }
}
