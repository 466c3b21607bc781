//! Results go to standard output, failures to standard error, and both decide the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::arguments::Printing;
use crate::inspect::status::Data;
use crate::runtime::{self, Outcome};
use crate::settings::{self, DEFAULT_FILE};
use crate::setup::guess;
use crate::text::printable;
use crate::{cursor, storage, work};

pub type Exit = Result<ExitCode, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Setting(#[from] settings::Error),
    #[error(transparent)]
    Job(#[from] runtime::Error),
    #[error(transparent)]
    Cursor(#[from] cursor::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("stopped on request")]
    Stopped,
    #[error("{DEFAULT_FILE} is there already; edit it, or delete it to start again")]
    AlreadySetUp,
    #[error("{0}")]
    CannotGuess(String),
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("the name of {} is not valid Unicode", .0.display())]
    NotUnicode(PathBuf),
    #[error("{0} is not a valid cursor: it is larger than 64 KiB")]
    CursorTooLarge(String),
    #[error("{} holds other JSON than a cursor, so it is left alone", .0.display())]
    NotACursor(PathBuf),
    #[error("nothing has been published, and --max-age asks for fresh data")]
    NeverPublished,
    #[error("the published data is {0}, which is past --max-age")]
    TooOld(Data),
    #[error("cannot listen on 127.0.0.1:{port}: {cause}")]
    Listen { port: u16, cause: io::Error },
}

impl From<guess::Error> for Failure {
    fn from(error: guess::Error) -> Self {
        match error {
            guess::Error::Setting(error) => Self::Setting(error),
            guess::Error::Job(error) => Self::Job(error),
            other => Self::CannotGuess(other.to_string()),
        }
    }
}

impl From<work::Error> for Failure {
    fn from(error: work::Error) -> Self {
        Self::Job(error.into())
    }
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let _ = writeln!(io::stderr(), "error: {}", printable(&self.to_string()));
        ExitCode::from(if self.is_wrong_setting() { 2 } else { 1 })
    }

    pub fn is_wrong_setting(&self) -> bool {
        match self {
            Self::Job(error) => error.is_wrong_setting(),
            other => matches!(other, Self::Setting(_)),
        }
    }

    pub fn of_file(path: &Path, cause: io::Error) -> Self {
        Self::File { path: path.to_owned(), cause }
    }
}

pub fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        // As with `| head`: the reader has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

impl Printing {
    pub fn print(self, result: &(impl Display + Serialize)) -> io::Result<()> {
        if self.json { print(serde_json::to_string(result)?) } else { print(result) }
    }

    /// With `--json` there is one object, however the pass ended.
    pub fn conclude(self, result: Result<Outcome, Failure>) -> Exit {
        match result {
            Ok(outcome) => {
                self.print(&outcome)?;
                Ok(exit_code(!outcome.state.needs_a_person()))
            }
            Err(failure) if self.json => {
                self.print(&Outcome::failed(&failure))?;
                Err(failure)
            }
            Err(failure) => Err(failure),
        }
    }
}
