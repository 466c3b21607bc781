//! One output of the upstream job, with all that shapes its reports.

use serde::{Deserialize, Serialize};

use super::settings::Recipe;
use super::warning::{PruneDoubt, Warning};
use crate::cursor::Timestamp;
use crate::mapping::MemberUsage;
use crate::snapshot::{Contents, Totals};
use crate::source::{Fingerprint, Part};
use crate::storage::ETag;

/// Small enough to stand in the state. Its parts and its pieces are listed in files of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    /// What people know it by. Generations with the same reports share it, so it is settled only at the ruling.
    pub number: u64,
    /// The epoch in which it was begun, which starts the names of the files that it made.
    pub id: u64,
    pub time: Timestamp,
    /// The version of `_SUCCESS`, if that is what made it ready.
    pub marker: Option<ETag>,
    pub fingerprint: Fingerprint,
    /// The name of its list of parts.
    pub layout: String,
    /// The name of its list of pieces, once it is judged.
    pub catalog: Option<String>,
    /// Its folder or file within the source, by which a `*` orders it.
    pub path: String,
    pub recipe: Recipe,
    /// Of its parts, as they are stored.
    pub size: u64,
    /// How many it is published in, once it has passed the check.
    pub batches: usize,
    /// All but `parts` are known once it is judged.
    pub totals: Totals,
    /// Known once it has passed the check.
    pub contents: Option<Contents>,
    /// Of the members that its settings name. It has none if it has no rows.
    #[serde(default)]
    pub sightings: Vec<MemberUsage>,
    /// The name of its profile, if its settings ask for one.
    pub profile: Option<String>,
    /// The name of the list of members that it or an earlier generation has published, once it is ruled on.
    pub known_members: Option<String>,
    pub prune_doubt: Option<PruneDoubt>,
    pub warnings: Vec<Warning>,
}

impl Generation {
    /// Of which nothing is known but its parts.
    pub fn new(parts: &[Part], recipe: Recipe) -> Self {
        Self {
            number: 0,
            id: 0,
            time: Timestamp::MIN,
            marker: None,
            fingerprint: Fingerprint::of(parts),
            layout: String::new(),
            catalog: None,
            path: String::new(),
            recipe,
            size: parts.iter().map(|part| part.size).sum(),
            batches: 0,
            totals: Totals { parts: parts.len() as u64, ..Totals::default() },
            contents: None,
            sightings: Vec::new(),
            profile: None,
            known_members: None,
            prune_doubt: None,
            warnings: Vec::new(),
        }
    }

    pub fn prunes(&self) -> bool {
        self.recipe.prune && self.prune_doubt.is_none()
    }

    /// Whether both are known to have the very same reports, in the same place.
    pub fn has_the_reports_of(&self, other: &Self) -> bool {
        let digest = |it: &Self| it.contents.as_ref().map(|contents| contents.digest.clone());
        digest(self).is_some() && digest(self) == digest(other) && self.recipe.destination.is(&other.recipe.destination)
    }
}
