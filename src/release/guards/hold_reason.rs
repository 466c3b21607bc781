//! Every reason for which well-formed data waits for a person. A new guard is one more [`HoldReason`].

use serde::{Deserialize, Serialize};

use super::evidence::{Comparison, CutPart};
use crate::json::JsonTypes;
use crate::mapping::Setting;
use crate::snapshot::Files;
use crate::storage::ETag;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldReason {
    Shrinks {
        limit: f64,
        comparison: Comparison,
    },
    EndpointShrinks {
        limit: f64,
        endpoint: String,
        of_items: bool,
        before: u64,
        after: u64,
    },
    /// `Where` leaves out far fewer rows than it did, and more pass.
    FewerFiltered {
        before: u64,
        after: u64,
    },
    CutShort(CutPart),
    Changes {
        limit: f64,
        comparison: Comparison,
    },
    Prunes {
        limit: f64,
        stale: u64,
        own: u64,
    },
    /// No rollback would bring these reports back, and the user has not asked for pruning.
    PrunesLeftBehind(Files),
    /// `first` is the version of the first of the files.
    ReplacesOthersFiles {
        files: Files,
        first: ETag,
    },
    /// It goes straight back to the settings that the published generation replaced.
    SettingsTakeTurns,
    /// It has the data of the undone generation of this number, under other settings.
    HasUndoneData(u64),
    /// No row has a member that a setting names.
    LacksMember {
        setting: Setting,
        member: String,
        nearest: Option<String>,
    },
    /// No value of a member has the type of one that `Where` lists.
    WhereNeverFits {
        member: String,
        found: JsonTypes,
        listed: JsonTypes,
    },
    /// A row that `Where` keeps has a value that is listed under `not`, but for its spelling.
    WhereNearlyFits {
        member: String,
        listed: String,
    },
    /// `SortBy` names this member, whose values are numerals or dates as text.
    SortedAsText(String),
    /// `each` is given this member, which is never an array.
    NeverAnArray(String),
    /// `Exclude` has kept this member of the published rows private, and no longer does.
    Unhides(String),
    /// A name newly has this member, which `Exclude` hides.
    NameShows(String),
    /// `Where` has left rows out by this member, and no longer does.
    Unfilters(String),
    /// `exclude` is what `Exclude` would need to hide it.
    NewMember {
        member: String,
        exclude: String,
        filled_percent: f64,
    },
    NewType {
        member: String,
        was: JsonTypes,
        now: JsonTypes,
        of_items: bool,
    },
    /// The figures are in percent of the objects that could have the member.
    Emptier {
        member: String,
        before: f64,
        after: f64,
        limit: f64,
        /// Most of the empty values are zeros.
        #[serde(default)]
        is_zero: bool,
        #[serde(default)]
        example: Option<String>,
    },
    /// `example` is the name of a report that shows it.
    Suspect {
        member: String,
        symptom: Symptom,
        example: Option<String>,
    },
    /// So many more members have a reason like those before.
    MoreMembers(usize),
    /// The rows have too many members to tell whether one is new.
    TooWide,
}

/// What looks wrong in a member's values. It has figures, and no text of any row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Symptom {
    /// This and the next three are seen in so many of the sampled rows that have the member.
    Replaced {
        rows: u64,
        of: u64,
    },
    Multiplied {
        rows: u64,
        of: u64,
    },
    Divided {
        rows: u64,
        of: u64,
    },
    SignTurned {
        rows: u64,
        of: u64,
    },
    Uniform {
        rows: u64,
    },
    NoLongerFull {
        percent: f64,
        is_zero: bool,
    },
    Gone {
        rows: u64,
    },
    ColumnGone,
    Garbled {
        values: u64,
    },
}

impl HoldReason {
    /// The public member that `FieldGuard` has found it in.
    pub fn member(&self) -> Option<&str> {
        match self {
            Self::NewMember { member, .. }
            | Self::NewType { member, .. }
            | Self::Emptier { member, .. }
            | Self::Suspect { member, .. } => Some(member),
            _ => None,
        }
    }

    /// Whether it comes from what the job has done before, and not from the reports.
    pub fn is_from_history(&self) -> bool {
        matches!(self, Self::SettingsTakeTurns | Self::HasUndoneData(_))
    }

    /// A file in the destination whose change may end the hold, in the version that was seen.
    pub fn file(&self) -> Option<(&str, &ETag)> {
        let Self::ReplacesOthersFiles { files, first } = self else { return None };
        Some((files.names.first()?, first))
    }
}
