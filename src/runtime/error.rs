//! Why work failed.

use crate::release::CommandError;
use crate::snapshot::DataError;
use crate::storage::{self, RefusedBlobs};
use crate::{cursor, source};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Cursor(#[from] cursor::Error),
    #[error(transparent)]
    Source(source::Error),
    /// For a look at the source that is no run, and so has no verdict to give.
    #[error("{0}")]
    Unreadable(String),
    #[error("cannot make a temporary folder: {0}")]
    Scratch(std::io::Error),

    #[error("{address} is missing or damaged; run with --force to start again from the source")]
    Damaged { address: String },
    #[error("{address} is damaged; stop all workers and delete it, then run with --force")]
    StateDamaged { address: String },
    #[error("{0}; `cursor set min` mends it, and the data is then published again")]
    CursorDamaged(cursor::Error),
    #[error("{address} has format {format}, from a newer report-fanout; upgrade this one")]
    NewerFormat { address: String, format: u32 },

    #[error("Work: {work} holds {file}, and is no work area of report-fanout or NuGet's job; give it an empty folder")]
    ForeignWorkArea { work: String, file: String },
    #[error("Work: anyone can read {0}, and it would hold all your rows; give it a private container")]
    PublicWorkArea(String),
    #[error("Source and Work: {part} is a link into the work area; give each a folder of its own")]
    LinkIntoWorkArea { part: String },
    #[error(
        "the unfinished data was begun for the destination {0}; set that again, or give this destination a work area of its own"
    )]
    OtherDestination(String),

    #[error("{0}")]
    BlobsRefused(RefusedBlobs),
    #[error("the copy to {address} failed: {cause}; the next run tries again")]
    CopyFailed { address: String, cause: String },
    #[error("the copy to {address} is still pending; the next run waits on")]
    CopyPending { address: String },
    #[error("the source keeps changing while it is copied; run again once upstream has finished")]
    SourceKeepsChanging,
    #[error("something else keeps changing the work area; is NuGet's job running?")]
    WorkAreaKeepsChanging,
    #[error("{0} keeps losing reports while they are written; stop whatever deletes them")]
    DestinationKeepsVanishing(String),

    /// For a function, which can fail in no other way.
    #[error("{0}")]
    BadData(DataError),
    #[error("{0}")]
    Refused(CommandError),
    #[error("another command or newer data has overtaken this one; see `status`")]
    Overtaken,
    #[error("nothing has been published from this work area")]
    NothingPublished,
    #[error("neither generation has a report called {0}")]
    NoSuchReport(String),
    #[error("NuGet's job published this data, and its copies have been replaced")]
    NoIndex,
    #[error("a report would replace {0} itself; choose another destination")]
    WouldReplaceInput(String),
}

impl Error {
    /// Whether it is the settings that are wrong.
    pub fn is_wrong_setting(&self) -> bool {
        matches!(self, Self::ForeignWorkArea { .. } | Self::PublicWorkArea(_) | Self::LinkIntoWorkArea { .. })
    }

    /// Whether it concerns one task alone, and would come again. Other tasks can go on, and newer data may help.
    pub fn is_confined_to_task(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::OtherDestination(_))
    }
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
