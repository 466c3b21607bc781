//! What an operator should know of a generation, though it is no reason to stop.

use serde::{Deserialize, Serialize};

use super::guards::evidence::{Comparison, Files};
use crate::snapshot::{NameClash, RejectedRow, SharedNames};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Warning {
    Rejected {
        count: u64,
        example: Option<RejectedRow>,
    },
    NoRows,
    AllFiltered,
    Shrunk(Comparison),
    /// The first few of so many files and folders in the source that are no parts.
    Ignored {
        names: Vec<String>,
        count: u64,
    },
    SharedNames(SharedNames),
    NameClash(NameClash),
    NotPruned(PruneDoubt),
    /// They fit the template, and are not the job's.
    OthersFiles(Files),
    SiteWasGone,
    IgnoredBySplit {
        setting: String,
    },
    /// This file is damaged, and listed names that the job has written.
    NamesForgotten {
        address: String,
    },
    /// A file of someone else's has this part's name in the work area.
    NotMirrored {
        part: String,
    },
}

impl Warning {
    pub fn of_ignored(names: &[String]) -> Option<Self> {
        const SHOWN: usize = 10;
        (!names.is_empty())
            .then(|| Self::Ignored { names: names.iter().take(SHOWN).cloned().collect(), count: names.len() as u64 })
    }
}

/// Why stale reports are left alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PruneDoubt {
    PublishedByTheOriginal,
    UnreadableLines,
    /// That release began it, so no guard has seen what it would delete.
    EarlierRelease,
}
