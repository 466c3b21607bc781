//! The settings that a generation stores, so that every worker applies the same.
//!
//! They are four values: how to read and how to shape, which together are the [`Rules`]; when to hold; and how to serve.

use serde::{Deserialize, Serialize};

use super::guards::limits::Limits;
use crate::mapping::{Rules, Withdrawn};
use crate::snapshot::{BuildSettings, Checks};
use crate::storage::Address;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GenerationSettings {
    pub rules: Rules,
    pub holding: Holding,
    pub serving: Serving,
    pub destination: Address,
}

/// When data is bad, and when it waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub checks: Checks,
    pub limits: Limits,
    pub switches: GuardSwitches,
}

/// Whether each of the guards that have no limit is on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GuardSwitches {
    /// `Adopt` turns this guard off.
    pub others_files: bool,
    /// Giving `Prune` turns this guard off.
    pub left_behind_reports: bool,
    /// `FieldGuard=false` turns this guard off.
    pub unhidden_members: bool,
}

/// How a snapshot is put into the destination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Serving {
    pub cache_control: Option<String>,
    pub pruning: Pruning,
}

/// Which files are deleted once no row gives them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Pruning {
    Off,
    OwnFiles,
    AllThatFitATemplate,
}

impl Pruning {
    pub fn of(prune: bool, adopt: bool) -> Self {
        match (prune, adopt) {
            (false, _) => Self::Off,
            (true, false) => Self::OwnFiles,
            (true, true) => Self::AllThatFitATemplate,
        }
    }
}

impl Holding {
    /// Whether every file that fits a template is the job's.
    pub fn adopts(&self) -> bool {
        !self.switches.others_files
    }
}

impl GenerationSettings {
    pub fn for_build<'a>(&'a self, withdrawn: &'a Withdrawn) -> BuildSettings<'a> {
        BuildSettings { rules: &self.rules, checks: &self.holding.checks, withdrawn }
    }

    /// Whether both make the same site of the same rows.
    pub fn give_the_site_of(&self, other: &Self) -> bool {
        self.destination.is(&other.destination) && self.rules == other.rules && self.serving == other.serving
    }

    /// Whether these settings read or shape otherwise than `earlier` ones for the same destination.
    pub fn outdate(&self, earlier: &Self) -> bool {
        self.destination.is(&earlier.destination) && self.rules != earlier.rules
    }

    /// Whether building the same data again could not end otherwise.
    pub fn build_as(&self, other: &Self) -> bool {
        self.destination.is(&other.destination)
            && self.rules == other.rules
            && self.holding.checks == other.holding.checks
    }
}
