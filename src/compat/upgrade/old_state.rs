//! The state as format 3 stored it, with a copy of a generation wherever it has a part to play.

use serde::{Deserialize, Serialize};

use super::old_settings::Recipe;
use crate::compat::nuget::copies::CopyWarning;
use crate::cursor::Timestamp;
use crate::deploy::DeployWarning;
use crate::mapping::MemberUsage;
use crate::release::{
    HistoryEntry, HoldReason, Limits, Options, Outbox, Pause, PendingRetry, PruningPutOff, Purpose, ReleaseWarning,
};
use crate::snapshot::{DataError, DataWarning, Totals};
use crate::source::Fingerprint;
use crate::storage::{ETag, Time};
use crate::work::StoredList;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    pub epoch: u64,
    pub last_number: u64,
    pub pause: Option<Pause>,
    pub candidate: Option<Candidate>,
    pub last_held: Option<LastHeld>,
    pub live: Option<Live>,
    pub published: Option<Published>,
    pub past: Vec<Past>,
    pub damage_found_in: u64,
    pub ledger: Ledger,
    pub cursor: Option<Timestamp>,
    pub distrust_until: Option<Time>,
    pub history: Vec<HistoryEntry>,
    pub outbox: Outbox,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub number: u64,
    pub id: u64,
    pub time: Timestamp,
    pub marker: Option<ETag>,
    pub fingerprint: Fingerprint,
    pub layout: String,
    pub catalog: Option<String>,
    pub path: String,
    pub recipe: Recipe,
    pub size: u64,
    pub totals: Totals,
    pub contents: Option<Contents>,
    #[serde(default, rename = "sightings")]
    pub member_usage: Vec<MemberUsage>,
    pub profile: Option<String>,
    pub known_members: Option<String>,
    #[serde(rename = "pruneDoubt")]
    pub pruning_put_off: Option<PruningPutOff>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Deserialize)]
pub struct Contents {
    pub samples: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Warning {
    Data(DataWarning),
    Release(ReleaseWarning),
    Deploy(DeployWarning),
    Copy(CopyWarning),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub generation: Generation,
    pub phase: Phase,
    #[serde(rename = "donor")]
    pub previous_catalog: Option<String>,
    pub was_undone: bool,
    pub options: Options,
    pub limits: Limits,
    pub waiver: Waiver,
    pub protected: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Converting { tasks: usize },
    Shuffling {},
    Passed,
    Held(Vec<HoldReason>),
    Bad(DataError),
    Abandoned,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastHeld {
    pub generation: Generation,
    pub limits: Limits,
    #[serde(rename = "objections")]
    pub reasons_in_history: Vec<HoldReason>,
    pub waiver: Waiver,
    pub replaced_another: bool,
}

#[derive(Deserialize)]
pub struct Live {
    pub generation: Generation,
    pub purpose: Purpose,
    pub options: Options,
    pub protected: bool,
    pub warnings: Vec<Warning>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub generation: Generation,
    pub epoch: u64,
    pub by_rollback: bool,
    pub deleted_names: StoredList,
    pub replaced_recipe: Option<Recipe>,
    pub written: u64,
    pub deleted: u64,
    #[serde(rename = "remainder")]
    pub pending_retry: Option<PendingRetry>,
    pub warnings: Vec<Warning>,
}

#[derive(Deserialize)]
pub struct Past {
    pub generation: Generation,
    #[serde(rename = "fate")]
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Role {
    Kept { epoch: u64, was_undone: bool },
    Undone,
    Interrupted,
    Replaced { was_interrupted: bool },
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    pub latest: Option<Writer>,
    pub leftovers: StoredList,
    pub left_behind_before: u64,
    pub late_writes_until: Option<Time>,
    pub deleted: StoredList,
}

#[derive(Deserialize)]
pub struct Writer {
    pub generation: Generation,
    pub epoch: u64,
}

impl State {
    /// Every copy of every generation. The first copy of each is the one that was changed last.
    pub fn generations_mut(&mut self) -> impl Iterator<Item = &mut Generation> {
        let candidate = self.candidate.iter_mut().map(|it| &mut it.generation);
        let live = self.live.iter_mut().map(|it| &mut it.generation);
        let published = self.published.iter_mut().map(|it| &mut it.generation);
        let past = self.past.iter_mut().map(|it| &mut it.generation);
        let latest = self.ledger.latest.iter_mut().map(|it| &mut it.generation);
        let last_held = self.last_held.iter_mut().map(|it| &mut it.generation);
        candidate.chain(live).chain(published).chain(past).chain(latest).chain(last_held)
    }

    /// Formats 1 and 2 stored neither the job's own cursor nor a count of reports.
    pub fn fill_in_counts(&mut self) {
        self.cursor = self.history.iter().rfind(|it| it.published && !it.rollback).map(|it| it.time);
        // Each accepted row gave one report, or was a duplicate.
        let count_reports = |it: &mut Totals| it.reports = it.counts.accepted.saturating_sub(it.duplicates);
        self.history.iter_mut().for_each(|entry| count_reports(&mut entry.totals));
        self.generations_mut().for_each(|generation| count_reports(&mut generation.totals));
    }
}

impl Candidate {
    pub fn new(generation: Generation, phase: Phase, options: Options) -> Self {
        let (previous_catalog, was_undone, limits, waiver, protected) = Default::default();
        Self { generation, phase, previous_catalog, was_undone, options, limits, waiver, protected }
    }
}

impl Published {
    /// It has written and deleted nothing.
    pub fn of(generation: Generation, epoch: u64) -> Self {
        let (by_rollback, deleted_names, replaced_recipe, written, deleted, pending_retry, warnings) =
            Default::default();
        Self {
            generation,
            epoch,
            by_rollback,
            deleted_names,
            replaced_recipe,
            written,
            deleted,
            pending_retry,
            warnings,
        }
    }
}

impl Warning {
    pub fn in_words(&self) -> String {
        match self {
            Self::Data(warning) => warning.to_string(),
            Self::Release(warning) => warning.to_string(),
            Self::Deploy(warning) => warning.to_string(),
            Self::Copy(warning) => warning.to_string(),
        }
    }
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
