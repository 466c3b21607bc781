//! The part of the job's state that says what is in the destination, and how far a deployment has come.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::finish::Finished;
use super::late_writes::LateWrites;
use super::ledger::Ledger;
use super::start::Started;
use super::target::Target;
use crate::storage::{Address, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeployState {
    pub current: Option<Deployment>,
    pub ledger: Ledger,
    pub late_writes: LateWrites,
    /// Rises whenever the destination may have changed behind a listing, which then has to be made again.
    pub revision: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub target: Target,
    /// A new epoch tells the workers of the last one to stop.
    pub epoch: u64,
    pub phase: DeployPhase,
    /// When it left [`DeployPhase::Starting`].
    pub started: Option<Time>,
    /// How often the destination has vanished under it.
    pub restarts: u32,
    /// The name of a [`Compared`] of this snapshot that was made beforehand, and may save a listing.
    pub compared: Option<String>,
    pub warnings: Vec<DeployWarning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeployPhase {
    /// Workers of earlier epochs may still be writing.
    Starting,
    Planning,
    Writing(Workload),
}

/// The name of a [`Plan`], and as much of its size as a worker needs to choose tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub plan: String,
    pub batches: usize,
    /// The rows in all batches, those that are skipped included.
    pub rows: u64,
    pub bytes: u64,
    pub is_compressed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeployWarning {
    /// This file is damaged, and listed names that the job has written.
    NamesForgotten { address: String },
}

impl DeployState {
    /// Takes the place of any unfinished deployment.
    pub fn begin(&mut self, target: Target, epoch: u64) {
        if self.current.is_some() || self.late_writes.is_deletion_due {
            self.expire_listings();
        }
        let (started, restarts, compared, warnings) = Default::default();
        self.current =
            Some(Deployment { target, epoch, phase: DeployPhase::Starting, started, restarts, compared, warnings });
    }

    /// The destination may no longer be as anyone has listed it.
    pub fn expire_listings(&mut self) {
        self.revision += 1;
    }

    /// The deployment may write from now on.
    pub fn start(&mut self, started: Started, now: Time) {
        let Some(deployment) = &mut self.current else { return };
        (deployment.phase, deployment.started) = (DeployPhase::Planning, Some(now));
        deployment.warnings.extend(started.warning);
        (self.ledger, self.late_writes) = (started.ledger, started.late_writes);
    }

    /// The target is written again from its start, whoever wrote it before.
    pub fn restart(&mut self, epoch: u64) {
        let Some(Deployment { target, restarts, warnings, .. }) = self.current.clone() else { return };
        self.begin(Target { skips_inherited_parts: false, ..target }, epoch);
        self.current.iter_mut().for_each(|it| (it.restarts, it.warnings) = (restarts + 1, warnings.clone()));
    }

    /// A power cut may have kept the record of a write and lost the write, so only the reports themselves can tell.
    pub fn restart_after_boot(&mut self, epoch: u64) {
        self.restart(epoch);
        self.current.iter_mut().for_each(|it| (it.restarts, it.target.skips_unchanged) = (0, true));
    }

    pub fn finish(&mut self, finished: &Finished) {
        (self.current, self.ledger) = (None, finished.ledger.clone());
        self.late_writes.deleted = finished.deleted_lately.clone();
        self.expire_listings();
    }

    pub fn workload(&self) -> Option<&Workload> {
        let DeployPhase::Writing(workload) = &self.current.as_ref()?.phase else { return None };
        Some(workload)
    }

    /// The last epoch that has written or is about to, and its destination.
    pub fn last_writer(&self) -> Option<(u64, &Address)> {
        let current = self.current.as_ref().map(|it| (it.epoch, &it.target.destination));
        current.or(self.ledger.latest.as_ref().map(|it| (it.epoch, &it.destination)))
    }
}

impl fmt::Display for DeployWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::NamesForgotten { address } = self;
        write!(f, "{address} is missing or damaged, so the reports that it listed will not be pruned")
    }
}
