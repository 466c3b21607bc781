//! The generation that is being built, or that is ready for its review. It touches nothing but its own files.

use serde::{Deserialize, Serialize};

use super::generation::{Generation, GenerationId, PruningPutOff};
use super::history::HistoryEntry;
use super::hold::is_wanted_by_another_worker;
use super::outbox::Event;
use super::settings::GenerationSettings;
use super::state::Release;
use crate::snapshot::{Assembled, Build, BuildOutcome, DataError};
use crate::storage::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub generation: GenerationId,
    /// A generation gets a new epoch each time that it becomes the candidate.
    pub epoch: u64,
    pub stage: Stage,
    pub options: Options,
    /// A person has let it pass the guards.
    pub is_approved: bool,
    /// Newer data waits until this candidate is bad, held or live.
    pub protected: bool,
    /// It has been live before. A rollback undid it, and `approve` has brought it back.
    pub was_live: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Building(Build),
    /// It is reviewed as soon as the live generation gives way.
    Built,
    /// It has no catalog if its files were deleted to make room.
    Bad {
        error: DataError,
        catalog: Option<String>,
    },
    /// Its parts or the settings changed, or its files were lost. It is remembered for its limits.
    Abandoned,
}

/// What was asked for when a generation was begun.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub began: Time,
    pub forced: bool,
    pub skip_unchanged: bool,
    pub keep_generations: usize,
    pub adoption: Option<Adoption>,
}

/// How far NuGet's job had come with this very data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Adoption {
    Partial,
    Finished,
}

impl Candidate {
    pub fn new(generation: GenerationId, epoch: u64, stage: Stage, options: Options) -> Self {
        Self { generation, epoch, stage, options, is_approved: false, protected: false, was_live: false }
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.stage, Stage::Building(_) | Stage::Built)
    }

    pub fn error(&self) -> Option<&DataError> {
        let Stage::Bad { error, .. } = &self.stage else { return None };
        Some(error)
    }

    pub fn has_no_room(&self) -> bool {
        matches!(self.error(), Some(DataError::NoRoom(_)))
    }

    /// The catalog that it needs while it has no snapshot.
    pub fn catalog(&self) -> Option<&String> {
        match &self.stage {
            Stage::Building(build) => build.catalog(),
            Stage::Bad { catalog, .. } => catalog.as_ref(),
            Stage::Built | Stage::Abandoned => None,
        }
    }

    /// The catalog of its own pieces, while it has no snapshot.
    pub fn own_catalog(&self) -> Option<&String> {
        self.catalog().filter(|_| !matches!(self.stage, Stage::Building(Build::Converting { .. })))
    }
}

impl Release {
    /// The candidate, unless it is over.
    pub fn coming(&self) -> Option<&Candidate> {
        self.candidate.as_ref().filter(|it| it.is_under_way())
    }

    /// Whether newer data has to wait for the candidate.
    pub fn candidate_holds_up(&self, forced: bool) -> bool {
        self.coming().is_some_and(|candidate| {
            let waits_for_live = candidate.stage == Stage::Built && !self.may_supersede();
            candidate.protected && !waits_for_live && !forced
        })
    }

    /// Makes `generation` the candidate, in the place of any other and of any that a guard holds.
    pub fn begin(&mut self, mut generation: Generation, mut candidate: Candidate) {
        // A source that changes faster than it is read must not replace one candidate after another for ever.
        candidate.protected = self.candidate.as_ref().is_some_and(|it| it.error().is_none());
        // Reading the same data again under other settings is no way around its limits.
        let earlier =
            self.candidate_generation().into_iter().chain(self.last_held()).find(|it| it.has_the_data_of(&generation));
        if let Some(earlier) = earlier {
            let limits = &mut generation.settings.holding.limits;
            *limits = limits.keeping(earlier.settings.holding.limits);
        }
        self.end_guard_hold();

        self.last_number = self.last_number.max(generation.number);
        self.generations.insert(generation.id, generation);
        self.candidate = Some(candidate);
    }

    /// Enters the outcome of one phase of the candidate's build.
    pub fn advance(&mut self, Assembled { totals, outcome }: Assembled, now: Time) {
        let Some(Candidate { generation: id, options, .. }) = self.candidate else { return };
        let generation = self.generation_mut(id);
        generation.totals = totals;
        let stage = match outcome {
            BuildOutcome::Unfinished(build) => Stage::Building(build),
            BuildOutcome::Complete { snapshot, has_unreadable_lines } => {
                if has_unreadable_lines {
                    generation.pruning_put_off.get_or_insert(PruningPutOff::UnreadableLines);
                }
                generation.snapshot = Some(snapshot);
                Stage::Built
            }
            BuildOutcome::Bad { error, catalog } => {
                self.record(HistoryEntry::new(&self[id], options.began, now));
                return self.fail_candidate(error, Some(catalog));
            }
        };
        self.candidate.iter_mut().for_each(|candidate| candidate.stage = stage.clone());
    }

    /// `catalog` is what the build has left, if anything.
    pub fn fail_candidate(&mut self, error: DataError, catalog: Option<String>) {
        let Some(candidate) = &mut self.candidate else { return };
        candidate.stage = Stage::Bad { error: error.clone(), catalog };
        let id = candidate.generation;
        self.generation_mut(id).snapshot = None;
        self.outbox.post(self[id].number, Event::Bad(error));
    }

    pub fn abandon_candidate(&mut self) {
        let Some(candidate) = &mut self.candidate else { return };
        candidate.stage = Stage::Abandoned;
        let id = candidate.generation;
        self.generation_mut(id).snapshot = None;
    }

    /// Drops a generation that has never been live and was begun under other rules. Returns its number.
    ///
    /// Otherwise a run would publish what its own settings hide.
    pub fn drop_outdated(&mut self, settings: &GenerationSettings) -> Option<u64> {
        if let Some(number) = self.outdated_candidate(settings) {
            self.abandon_candidate();
            return Some(number);
        }
        let (held, reasons) = self.guard_hold()?;
        let number =
            Some(held).filter(|it| settings.outdate(&it.settings) && !is_wanted_by_another_worker(reasons))?.number;
        self.end_guard_hold();
        Some(number)
    }

    /// The candidate's number, if it has never been live and was begun under other rules.
    pub fn outdated_candidate(&self, settings: &GenerationSettings) -> Option<u64> {
        let candidate = self.coming().filter(|it| !it.was_live).map(|it| &self[it.generation]);
        candidate.filter(|it| settings.outdate(&it.settings)).map(|it| it.number)
    }
}
