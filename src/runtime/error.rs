//! Why work failed.

use crate::release::CommandError;
use crate::snapshot::DataError;
use crate::storage::{self, RefusedBlobs};
use crate::work::{self, WorkArea};
use crate::{cursor, source};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Work(#[from] work::Error),
    #[error(transparent)]
    Cursor(#[from] cursor::Error),

    /// A look at the source has failed that is no run, and so has no verdict to give.
    #[error("{0}")]
    Unreadable(String),
    /// Reading the source again would not help, since its data waits for a person.
    #[error("{address} is missing or damaged; meanwhile {waiting}")]
    DamagedWhileHeld { address: String, waiting: String },
    #[error("{address} is damaged; stop all workers and delete it, then use `run --force`")]
    StateDamaged { address: String },
    #[error("{0}; `cursor set min` mends it, and the data is then published again")]
    CursorDamaged(cursor::Error),
    #[error("{address} has format {format}, from a newer report-fanout; upgrade this one")]
    NewerFormat { address: String, format: u32 },

    #[error("Work: anyone can read {0}, and it would hold all your rows; give it a private bucket or container")]
    PublicWorkArea(String),
    #[error(
        "Work: {0} is in the site's bucket, and this store does not show what is public; give it a private bucket of its own"
    )]
    WorkBesideSite(String),
    #[error(
        "Work: {0} ignores conditional writes, so workers could undo each other's work; give it another store or a folder"
    )]
    NoConditions(String),
    #[error("Source and Work: {part} is a link into the work area; give each a folder of its own")]
    LinkIntoWorkArea { part: String },
    #[error(
        "the unfinished data was begun for the destination {0}; set that again, or give this destination a work area of its own"
    )]
    OtherDestination(String),

    #[error("{0}")]
    BlobsRefused(RefusedBlobs),

    #[error("the source keeps changing while it is copied; run again once upstream has finished")]
    SourceKeepsChanging,

    #[error("{0} keeps losing reports while they are written; stop whatever deletes them")]
    DestinationKeepsVanishing(String),

    /// A function has no other way to say that the data is bad.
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
        matches!(
            self,
            Self::Work(work::Error::ForeignFile { .. })
                | Self::PublicWorkArea(_)
                | Self::WorkBesideSite(_)
                | Self::NoConditions(_)
                | Self::LinkIntoWorkArea { .. }
        )
    }

    /// Whether it concerns one task alone, and would come again. Other tasks can go on, and newer data may help.
    pub fn is_confined_to_task(&self) -> bool {
        self.damaged_file().is_some()
            || matches!(self, Self::OtherDestination(_) | Self::Work(work::Error::Untraceable(_)))
    }

    /// The address of the file in the work area that is missing or damaged, if that is the cause.
    pub fn damaged_file(&self) -> Option<&str> {
        let Self::Work(work::Error::Damaged { address }) = self else { return None };
        Some(address)
    }

    pub fn of_storage(&self) -> Option<&storage::Error> {
        let Self::Work(work::Error::Storage(cause)) = self else { return None };
        Some(cause)
    }

    /// Tells damage in `work` from other failures of its store.
    pub fn diagnosed(self, work: &WorkArea) -> Self {
        self.of_storage().and_then(|cause| work.damage_behind(cause)).map_or(self, Self::Work)
    }

    /// Damage must not hide that data is `waiting` for a person, since approving that data may be the way out.
    pub fn beside(self, waiting: Option<impl ToString>) -> Self {
        let both = self.damaged_file().zip(waiting).map(|(address, waiting)| (address.to_owned(), waiting.to_string()));
        both.map_or(self, |(address, waiting)| Self::DamagedWhileHeld { address, waiting })
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        Self::Work(error.into())
    }
}

impl From<source::Error> for Error {
    fn from(error: source::Error) -> Self {
        Self::Work(error.into())
    }
}
