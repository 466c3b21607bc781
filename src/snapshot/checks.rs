//! What a build checks, and what it records for the guards. None of it changes a report.

use serde::{Deserialize, Serialize};

use crate::json::is_within;
use crate::mapping::{Profiling, Shaping};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checks {
    pub max_rejected_percent: f64,
    pub duplicates: Duplicates,
    pub field_guard: bool,
    /// The public members that `FieldGuard` leaves alone.
    pub unguarded: Vec<String>,
}

/// What becomes of rows that give one name, in an endpoint that is no list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Duplicates {
    Last,
    Fail,
}

impl Checks {
    /// `None` if nothing needs a profile.
    pub fn profiling(&self, shaping: &Shaping) -> Option<Profiling> {
        (self.field_guard || shaping.open_api.is_some()).then(|| Profiling { exempt: self.unguarded.clone() })
    }

    pub fn guards(&self, member: &str) -> bool {
        !self.unguarded.iter().any(|exempt| is_within(member, exempt))
    }
}

/// The tests start from NuGet's set-up.
#[cfg(test)]
impl Default for Checks {
    fn default() -> Self {
        Self { max_rejected_percent: 1.0, duplicates: Duplicates::Last, field_guard: false, unguarded: Vec::new() }
    }
}
