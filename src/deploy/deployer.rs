//! What each step of a deployment works with.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::listing::Compared;
use super::state::DeployState;
use crate::snapshot::RowSet;
use crate::work::{Claim, WorkArea};

/// Its steps return their outcomes, and the caller enters those in the state. A step that is halted returns `None`.
#[derive(Clone, Copy)]
pub struct Deployer<'a> {
    pub work: &'a WorkArea,
    pub destination: &'a Destination,
    pub state: &'a DeployState,
    pub claim: &'a Claim<'a>,
    pub checkpoint: &'a DeployCheckpoint,
}

/// How far one task has come.
#[derive(Default, Serialize, Deserialize)]
pub struct DeployCheckpoint {
    pub compared: Mutex<Option<Compared>>,
    pub written: Mutex<RowSet>,
    /// The stale reports that are deleted, by their places in the plan's list.
    pub deleted: Mutex<RowSet>,
}
