//! One version of the table, under the settings that it was begun with.

use serde::{Deserialize, Serialize};

use super::guards::precedents::Precedents;
use super::hiding::LeftOut;
use super::settings::{GenerationSettings, Pruning};
use crate::cursor::Timestamp;
use crate::mapping::Visibility;
use crate::snapshot::{BuildSettings, SnapshotId, Totals};
use crate::source::Fingerprint;
use crate::storage::ETag;

/// The epoch in which a generation was begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GenerationId(pub u64);

/// The state has each generation once, and refers to it by its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub id: GenerationId,
    /// What people know it by. Generations with the same reports share it, so it is settled only at the review.
    pub number: u64,
    pub data: DataVersion,
    pub settings: GenerationSettings,
    /// Only `parts` is known until the parts are read.
    pub totals: Totals,
    /// `None` until it is built.
    pub snapshot: Option<SnapshotId>,
    /// The name of the list of members that it or an earlier generation has published, once it is reviewed.
    pub known_members: Option<String>,
    pub precedents: Precedents,
    pub pruning_put_off: Option<PruningPutOff>,
    pub left_out: LeftOut,
    /// Its snapshot must lose the members that these do not show, before it is deployed.
    pub to_hide: Vec<Visibility>,
}

/// What was found in the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataVersion {
    pub time: Timestamp,
    /// The version of `_SUCCESS`, if that is what made the data ready.
    pub marker: Option<ETag>,
    pub fingerprint: Fingerprint,
    /// The data's folder or file within the source, by which a `*` orders it.
    pub path: String,
    /// The name of the list of its parts.
    pub layout: String,
    /// The size of the parts, as they are stored.
    pub size: u64,
    /// Whether some of the parts are not read, as the pieces of an earlier snapshot are taken over.
    pub takes_pieces_over: bool,
}

/// Why a generation leaves stale reports alone, though `Prune` is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PruningPutOff {
    PublishedByTheOriginal,
    UnreadableLines,
    /// That release began it, so no guard has seen what it would delete.
    EarlierRelease,
    /// `Prune` was off by default in the release that began it.
    EarlierDefault,
}

impl Generation {
    pub fn for_build(&self) -> BuildSettings<'_> {
        self.settings.for_build(&self.left_out.rows)
    }

    pub fn prunes(&self) -> bool {
        self.settings.serving.pruning != Pruning::Off && self.pruning_put_off.is_none()
    }

    /// Whether stale reports stay because `Prune` is off for this generation.
    pub fn leaves_stale_reports_behind(&self) -> bool {
        self.settings.serving.pruning == Pruning::Off || self.pruning_put_off == Some(PruningPutOff::EarlierDefault)
    }

    pub fn has_the_data_of(&self, other: &Self) -> bool {
        self.data.fingerprint == other.data.fingerprint
    }

    /// Whether both are known to have the very same reports, with the same headers and in the same place.
    pub fn has_the_reports_of(&self, other: &Self) -> bool {
        self.snapshot.as_ref().zip(other.snapshot.as_ref()).is_some_and(|(own, others)| own.digest == others.digest)
            && self.settings.serving.cache_control == other.settings.serving.cache_control
            && self.settings.destination.is(&other.settings.destination)
    }
}
