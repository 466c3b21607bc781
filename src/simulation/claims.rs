//! The referee's part that watches claims: a batch has one writer, and what a claim has saved is not written again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;
use tokio::time::Instant;

use super::World;
use crate::mapping::Withdrawn;
use crate::release::Generation;
use crate::snapshot::{Entries, catalog};
use crate::work::{ClaimRecord, Step, Task, claim_record, envelope};

#[derive(Default)]
pub struct Claims {
    /// The process that last wrote each claim.
    owners: BTreeMap<Task, u32>,
    /// The live epoch in which each process last wrote a claim.
    epochs: BTreeMap<u32, u64>,
    /// For each live epoch, the batch that each report comes from.
    batches: BTreeMap<u64, BTreeMap<String, usize>>,
    /// When each claim was last taken. What its owner sent before then, under an earlier claim, it has forgotten.
    taken: BTreeMap<Task, Instant>,
    /// For each process, the writes that it has seen answered, with their epoch and from when to when they took.
    answered: BTreeMap<u32, Vec<(u64, String, Range<Instant>)>>,
    /// When each claim's text was first sent. What its owner knew before then is in it.
    drafted: BTreeMap<Bytes, Instant>,
    saved: BTreeSet<(u64, String)>,
    /// For each process, the rows that were withdrawn when it last claimed a task that was current.
    pub withdrawn_before: BTreeMap<u32, Withdrawn>,
    /// Claims and indexes can no longer be trusted.
    pub is_damaged: bool,
}

pub fn task_of(name: &str) -> Option<Task> {
    let (epoch, step) = name.strip_prefix("_state/claims/")?.strip_suffix(".json")?.split_once('-')?;
    Some(Task { epoch: epoch.parse().ok()?, step: Step::parse(step)? })
}

impl Claims {
    pub fn see_live(&mut self, world: &World, generation: &Generation, epoch: u64) {
        let catalog = world.catalog(generation).unwrap_or_default();
        let bundles = Vec::from_iter(catalog.reports().map(|(_, bundle)| bundle));
        let mut batches = BTreeMap::new();
        for (rows, bundle) in catalog::ranges(bundles.iter().map(|it| it.count)).into_iter().zip(&bundles) {
            let entries =
                world.work.peek(&bundle.entries).and_then(|sealed| envelope::unseal(&bundle.entries, &sealed));
            for (row, entry) in rows.zip(Entries(entries.unwrap_or_default()).iter()) {
                batches.insert(entry.name.to_owned(), catalog.batches.partition_point(|batch| batch.end <= row));
            }
        }
        self.batches.insert(epoch, batches);
    }

    pub fn see_document_sent(&mut self, name: &str, body: &Bytes) {
        if matches!(task_of(name), Some(Task { step: Step::Write(_), .. })) {
            self.drafted.entry(body.clone()).or_insert_with(Instant::now);
        }
    }

    pub fn see_claim(&mut self, world: &World, process: u32, task: Task, body: &Bytes) {
        if envelope::decode::<ClaimRecord>(&claim_record::name(task), body).is_some_and(|claim| claim.beat == 0) {
            self.taken.insert(task, Instant::now());
        }
        // In a superseded epoch a claim can still be taken, but never used.
        if !task.step.is_deploying() || world.state().unpaused_phase_of(task).is_none() {
            return;
        }
        self.withdrawn_before.insert(process, world.state().release.withdrawn.clone());
        self.owners.insert(task, process);
        self.epochs.insert(process, task.epoch);
        let Step::Write(batch) = task.step else { return };
        let is_covered = |(epoch, name, time): &&(u64, String, Range<Instant>)| {
            let is_in_time = self.taken[&task] <= time.start && time.end < self.drafted[body];
            *epoch == task.epoch && is_in_time && self.batches[epoch].get(name) == Some(&batch)
        };
        let covered = self.answered.get(&process).into_iter().flatten().filter(is_covered);
        self.saved.extend(covered.map(|(epoch, name, _)| (*epoch, name.clone())));
    }

    /// The live epoch that the process works in.
    pub fn epoch_of(&self, process: u32) -> u64 {
        self.epochs.get(&process).copied().unwrap_or_default()
    }

    /// A batch may change hands, but a process that sends its reports is the last to have taken its claim.
    pub fn see_write_sent(&mut self, world: &World, process: u32, name: &str) {
        if self.is_damaged {
            return;
        }
        let epoch = self.epoch_of(process);
        let batch = self.batches.get(&epoch).and_then(|batches| batches.get(name));
        let owns = |step| self.owners.get(&Task { epoch, step }) == Some(&process);
        let is_owner = owns(Step::Deploy) || batch.is_some_and(|batch| owns(Step::Write(*batch)));
        world.require(is_owner, format_args!("{name} was written by a worker that does not hold its batch"));
        let is_saved = self.saved.contains(&(epoch, name.to_owned()));
        world.require(!is_saved, format_args!("{name} was written again, though a checkpoint could have covered it"));
    }

    pub fn see_write_answered(&mut self, process: u32, name: String, sent: Instant) {
        let epoch = self.epoch_of(process);
        self.answered.entry(process).or_default().push((epoch, name, sent..Instant::now()));
    }
}
