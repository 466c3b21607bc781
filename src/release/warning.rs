//! What an operator should know of a release, though it holds nothing back.

use std::fmt;

use serde::Deserialize;

use super::generation::PruningPutOff;
use super::guards::evidence::Comparison;
use crate::snapshot::Files;
use crate::text::shortened;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReleaseWarning {
    Shrunk(Comparison),
    NotPruned(PruningPutOff),
    /// These files fit the template, and are not the job's.
    OthersFiles(Files),
    SiteWasGone,
    /// These members are new, and have no value yet.
    EmptyMembers(Vec<String>),
    /// Pruning is off, so these reports stay as they were written.
    StaleMayShowHidden(Files),
}

impl fmt::Display for ReleaseWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shrunk(comparison) => write!(f, "{comparison}; set MaxShrinkPercent to hold such data back"),
            Self::NotPruned(cause) => write!(f, "Prune is on, but nothing is pruned, because {cause}"),
            Self::OthersFiles(files) => {
                write!(f, "the destination has {files} that NameTemplate fits but the job did not write; see Adopt")
            }
            Self::StaleMayShowHidden(files) => write!(
                f,
                "no row gives {files} any more, and nothing is pruned, so a member that is hidden now may still be public there"
            ),
            Self::EmptyMembers(members) => write!(
                f,
                "{} is new and has no value yet; its values will be published unless Exclude hides it",
                shortened(&members.join(", "))
            ),
            Self::SiteWasGone => f.write_str("the reports had gone from the destination, and were written again"),
        }
    }
}

impl fmt::Display for PruningPutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PublishedByTheOriginal => f.write_str("NuGet's job published this data"),
            Self::UnreadableLines => f.write_str("a line could not be read, and may have been any report"),
            Self::EarlierRelease | Self::EarlierDefault => {
                f.write_str("an earlier release began this generation; the next one prunes")
            }
        }
    }
}
