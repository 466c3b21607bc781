//! A snapshot while it is built, and what comes of that.

use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::data_error::DataError;
use super::document::SnapshotId;
use super::totals::Totals;
use crate::mapping::{Profiling, Rules, Withdrawn};

/// The settings that a build follows.
#[derive(Clone, Copy)]
pub struct BuildSettings<'a> {
    pub rules: &'a Rules,
    pub checks: &'a Checks,
    pub withdrawn: &'a Withdrawn,
}

impl BuildSettings<'_> {
    pub fn profiling(self) -> Option<Profiling> {
        self.checks.profiling(&self.rules.shaping)
    }
}

/// How far a snapshot has come. Any worker can carry on from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Build {
    Converting {
        tasks: usize,
        /// The catalog that pieces are taken over from.
        previous_catalog: Option<String>,
    },
    /// The items of each list are being brought together. The source is no longer needed.
    Shuffling { round: usize, tasks: usize, catalog: String },
}

impl Build {
    /// The catalog whose files it needs.
    pub fn catalog(&self) -> Option<&String> {
        match self {
            Self::Converting { previous_catalog, .. } => previous_catalog.as_ref(),
            Self::Shuffling { catalog, .. } => Some(catalog),
        }
    }
}

/// The outcome of one phase of a build.
#[derive(Clone, Debug)]
pub struct Assembled {
    pub totals: Totals,
    pub outcome: BuildOutcome,
}

#[derive(Clone, Debug)]
pub enum BuildOutcome {
    Unfinished(Build),
    /// A line that could not be read may have been any report.
    Complete {
        snapshot: SnapshotId,
        has_unreadable_lines: bool,
    },
    /// The catalog has the rejected rows, and pieces that mended data can take over.
    Bad {
        error: DataError,
        catalog: String,
    },
}

impl BuildOutcome {
    /// The result of a build that was taken to its end in one call.
    pub fn into_snapshot(self) -> Result<SnapshotId, DataError> {
        match self {
            Self::Complete { snapshot, .. } => Ok(snapshot),
            Self::Bad { error, .. } => Err(error),
            Self::Unfinished(_) => unreachable!("a build in one call has no tasks left"),
        }
    }
}
