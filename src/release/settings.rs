//! The settings that shape the site. Each generation stores its own, so that every worker applies the same.

use serde::{Deserialize, Serialize};

use crate::mapping::Rules;
use crate::settings::{Unset, Writing};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub rules: Rules,
    pub destination: Address,
    pub prune: bool,
    pub adopt: bool,
    /// Whether the work area's top level gets a copy of each part, as NuGet's job leaves it.
    pub copies: bool,
    pub unset: Unset,
}

/// Where the destination is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub absolute: String,
    /// The path from the work area, if both are local. It stays the same when they move together.
    pub from_work: Option<String>,
}

impl Address {
    pub fn is(&self, other: &Self) -> bool {
        self.absolute == other.absolute || (self.from_work.is_some() && self.from_work == other.from_work)
    }
}

impl Recipe {
    pub fn new(rules: &Rules, destination: Address, writing: &Writing) -> Self {
        let Writing { prune, adopt, copies, unset, .. } = *writing;
        Self { rules: rules.clone(), destination, prune, adopt, copies, unset }
    }

    /// This recipe with the defaults that `earlier` had. A default that a release has changed is no changed setting.
    pub fn with_defaults_of(&self, earlier: &Self) -> Self {
        let mut recipe = Self { copies: earlier.copies, ..self.clone() };
        recipe.rules.always_tolerated = earlier.rules.always_tolerated;
        recipe.rules.numbers_as_spelled = earlier.rules.numbers_as_spelled;
        if self.unset.max_rejected_percent && earlier.unset.max_rejected_percent {
            recipe.rules.max_rejected_percent = earlier.rules.max_rejected_percent;
        }
        if self.unset.duplicates && earlier.unset.duplicates {
            recipe.rules.duplicates = earlier.rules.duplicates;
        }
        if self.unset.field_guard && earlier.unset.field_guard {
            recipe.rules.field_guard = earlier.rules.field_guard;
        }
        if self.unset.prune && earlier.unset.prune {
            recipe.prune = earlier.prune;
        }
        if self.unset.adopt && earlier.unset.adopt {
            recipe.adopt = earlier.adopt;
        }
        if self.destination.is(&earlier.destination) {
            recipe.destination = earlier.destination.clone();
        }
        recipe
    }

    /// Whether both give the same names, bodies and headers from the same rows, if they give any.
    pub fn gives_the_reports_of(&self, earlier: &Self) -> bool {
        self.destination.is(&earlier.destination) && self.rules.give_the_same_reports(&earlier.rules)
    }

    /// Whether both also leave the same other files in the destination.
    pub fn gives_the_site_of(&self, earlier: &Self) -> bool {
        let Self { rules, prune, adopt, .. } = self.with_defaults_of(earlier);
        let prunes_alike = prune == earlier.prune && (adopt == earlier.adopt || !prune);
        self.gives_the_reports_of(earlier)
            && (&rules.manifest, &rules.open_api) == (&earlier.rules.manifest, &earlier.rules.open_api)
            && prunes_alike
    }

    /// Whether reading the same data again could not end otherwise.
    pub fn reads_as(&self, earlier: &Self) -> bool {
        self.destination.is(&earlier.destination) && self.with_defaults_of(earlier).rules == earlier.rules
    }
}
