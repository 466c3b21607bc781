//! Results go to standard output, failures to standard error, and both decide the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::arguments::Format;
use crate::job::{self, Outcome};
use crate::text::printable;
use crate::{cursor, settings, storage};

pub type Exit = Result<ExitCode, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Setting(#[from] settings::Error),
    #[error(transparent)]
    Job(#[from] job::Error),
    #[error(transparent)]
    Cursor(#[from] cursor::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let _ = writeln!(io::stderr(), "error: {}", printable(&self.to_string()));
        ExitCode::from(if matches!(self, Self::Setting(_)) { 2 } else { 1 })
    }

    pub fn of_file(path: &std::path::Path, error: io::Error) -> Self {
        Self::Other(format!("cannot read {}: {error}", path.display()))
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

impl Format {
    pub fn print(self, result: &(impl Display + Serialize)) -> io::Result<()> {
        if self.json { print(serde_json::to_string(result)?) } else { print(result) }
    }

    /// With `--json` there is one object, however the pass ended.
    pub fn conclude(self, result: Result<Outcome, Failure>) -> Exit {
        match result {
            Ok(outcome) => {
                self.print(&outcome)?;
                Ok(exit_code(!outcome.state.is_trouble()))
            }
            Err(failure) if self.json => {
                self.print(&Outcome::failed(&failure))?;
                Err(failure)
            }
            Err(failure) => Err(failure),
        }
    }
}
