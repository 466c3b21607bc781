//! A generation while it is written to the destination.

use serde::{Deserialize, Serialize};

use super::candidate::Options;
use super::generation::Generation;
use super::warning::Warning;
use crate::storage::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub generation: Generation,
    pub epoch: u64,
    pub purpose: Purpose,
    pub phase: LivePhase,
    pub options: Options,
    /// It superseded an unfinished generation, so the next one waits until it is finished.
    pub protected: bool,
    /// When it left [`LivePhase::Starting`].
    pub started: Option<Time>,
    /// How often the destination has vanished under it.
    pub restarts: u32,
    /// The name of the comparison with the destination that it made as the candidate, if that still holds.
    pub compared: Option<String>,
    pub warnings: Vec<Warning>,
}

/// Why a generation is live.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Purpose {
    Publish,
    /// It is restored, and what epochs after its own last one have added is deleted.
    Rollback {
        last_epoch: u64,
    },
    /// It is the published generation, and its missing and different reports are written.
    Repair,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LivePhase {
    /// Workers of earlier epochs may still be writing.
    Starting,
    Planning,
    /// With the name of its plan.
    Publishing {
        plan: String,
    },
}

impl Live {
    pub fn starting(generation: Generation, epoch: u64, purpose: Purpose, options: Options) -> Self {
        let phase = LivePhase::Starting;
        Self {
            generation,
            epoch,
            purpose,
            phase,
            options,
            protected: false,
            started: None,
            restarts: 0,
            compared: None,
            warnings: Vec::new(),
        }
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self.purpose, Purpose::Rollback { .. })
    }

    pub fn prunes(&self) -> bool {
        self.purpose == Purpose::Publish && self.generation.prunes()
    }

    /// Whether it deletes a stale report that this epoch was the last to have. An adopted one has no epoch.
    pub fn deletes(&self, epoch: Option<u64>) -> bool {
        match self.purpose {
            Purpose::Publish => self.prunes(),
            Purpose::Rollback { last_epoch } => epoch > Some(last_epoch),
            Purpose::Repair => false,
        }
    }
}
