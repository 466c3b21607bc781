//! Every reason for which well-formed data waits for a person. A new guard is one more [`HoldReason`].

use serde::{Deserialize, Serialize};

use super::evidence::{Comparison, Files, Impact, percent};
use crate::json::JsonTypes;
use crate::mapping::Setting;
use crate::release::generation::Generation;
use crate::release::warning::Warning;
use crate::settings::Percents;
use crate::storage::ETag;

/// With no `MaxShrinkPercent`, data that shrinks by more than this gets a warning.
const NOTABLE_SHRINK_PERCENT: f64 = 50.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldReason {
    Shrinks {
        limit: f64,
        comparison: Comparison,
    },
    Changes {
        limit: f64,
        comparison: Comparison,
    },
    Prunes {
        limit: f64,
        stale: u64,
        own: u64,
    },
    /// No rollback would bring these back, and the user has not asked for pruning.
    PrunesLeftBehind(Files),
    /// `first` is the version of the first of them.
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
    /// `Exclude` has kept this member of the published rows private, and no longer does.
    Unhides(String),
    /// `Where` has left rows out by this member, and no longer does.
    Unfilters(String),
    /// `exclude` is the `Exclude` that would hide it.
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
    /// In percent of its parents.
    Emptier {
        member: String,
        before: f64,
        after: f64,
        limit: f64,
    },
    /// So many more are like those before.
    MoreMembers(usize),
    /// The rows have too many members to tell whether one is new.
    TooWide,
}

/// All that was found out about a candidate.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub comparison: Comparison,
    pub impact: Impact,
    pub review: Review,
}

/// What `FieldGuard` has found.
#[derive(Clone, Debug, Default)]
pub struct Review {
    pub objections: Vec<HoldReason>,
    /// The name of the candidate's list of known members.
    pub known_members: Option<String>,
}

/// How much a person has let pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Waiver {
    #[default]
    None,
    /// `--force`, which is given before anyone has seen what the data would do.
    Force,
    Approval,
}

impl HoldReason {
    /// All that the evidence shows.
    pub fn find(
        generation: &Generation,
        limits: Percents,
        Evidence { comparison, impact, .. }: &Evidence,
    ) -> Vec<Self> {
        let exceeded = |limit: Option<f64>, percent: f64| limit.filter(|limit| percent > *limit);
        let (comparison, stale, own) = (*comparison, impact.stale.count, impact.own);
        let prunes_unasked = generation.prunes() && generation.recipe.unset.prune;
        let objections = [
            exceeded(limits.shrink, comparison.shrink_percent()).map(|limit| Self::Shrinks { limit, comparison }),
            exceeded(limits.changed, comparison.changed_percent()).map(|limit| Self::Changes { limit, comparison }),
            exceeded(limits.prune.filter(|_| generation.prunes()), percent(stale, own)).map(|limit| Self::Prunes {
                limit,
                stale,
                own,
            }),
            (prunes_unasked && impact.left_behind.count > 0)
                .then(|| Self::PrunesLeftBehind(impact.left_behind.clone())),
            (impact.in_the_way.count > 0).then(|| Self::ReplacesOthersFiles {
                files: impact.in_the_way.clone(),
                first: impact.first_in_the_way.clone(),
            }),
        ];
        objections.into_iter().flatten().collect()
    }

    /// The least that lets it pass.
    pub fn waiver(&self) -> Waiver {
        match self {
            Self::ReplacesOthersFiles { .. }
            | Self::LacksMember { .. }
            | Self::WhereNeverFits { .. }
            | Self::WhereNearlyFits { .. }
            | Self::Unhides(_)
            | Self::Unfilters(_)
            | Self::NewMember { .. }
            | Self::TooWide => Waiver::Approval,
            Self::Shrinks { .. }
            | Self::Changes { .. }
            | Self::Prunes { .. }
            | Self::PrunesLeftBehind(_)
            | Self::NewType { .. }
            | Self::Emptier { .. }
            | Self::MoreMembers(_)
            | Self::SettingsTakeTurns
            | Self::HasUndoneData(_) => Waiver::Force,
        }
    }

    /// A file in the destination whose change may end the objection, in the version that was seen.
    pub fn file(&self) -> Option<(&str, &ETag)> {
        let Self::ReplacesOthersFiles { files, first } = self else { return None };
        Some((files.names.first()?, first))
    }
}

/// What is worth knowing in the evidence, though it holds nothing back.
pub fn warnings(
    generation: &Generation,
    limits: Percents,
    Evidence { comparison, impact, .. }: &Evidence,
) -> Vec<Warning> {
    let has_shrunk = limits.shrink.is_none() && comparison.shrink_percent() > NOTABLE_SHRINK_PERCENT;
    let warnings = [
        has_shrunk.then_some(Warning::Shrunk(*comparison)),
        generation.prune_doubt.clone().filter(|_| generation.recipe.prune).map(Warning::NotPruned),
        (impact.others.count > 0).then(|| Warning::OthersFiles(impact.others.clone())),
    ];
    warnings.into_iter().flatten().collect()
}
