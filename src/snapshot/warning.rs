//! What an operator should know of the data, though it is no reason to stop.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::data_error::{NameClash, RejectedRow, SharedNames, in_brackets};
use crate::text::counted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DataWarning {
    Rejected {
        count: u64,
        example: Option<Box<RejectedRow>>,
    },
    NoRows,
    AllFiltered,
    /// The first few of so many files and folders in the source that are no parts.
    Ignored {
        names: Vec<String>,
        count: u64,
    },
    SharedNames(SharedNames),
    NameClash(NameClash),
}

impl DataWarning {
    pub fn of_ignored(names: &[String]) -> Option<Self> {
        const SHOWN: usize = 10;
        (!names.is_empty())
            .then(|| Self::Ignored { names: names.iter().take(SHOWN).cloned().collect(), count: names.len() as u64 })
    }
}

impl fmt::Display for DataWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected { count, example } => {
                write!(f, "{} rejected{}", counted(*count, "row"), in_brackets(example))
            }
            Self::NoRows => f.write_str("the Source has no rows"),
            Self::AllFiltered => f.write_str("Where leaves out every row"),
            Self::Ignored { names, count } => {
                let more = count - names.len() as u64;
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                write!(f, "the Source holds {}{more}, which is no part and is not read", names.join(", "))
            }
            Self::SharedNames(shared) => {
                write!(f, "Duplicates is last, so only the last row of each name is published: {shared}")
            }
            Self::NameClash(clash) => {
                write!(f, "under this NameTemplate {clash}, which a hierarchical namespace refuses")
            }
        }
    }
}
