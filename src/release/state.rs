//! The part of the job's state that says which generations there are, and what each is for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::generation::{Generation, GenerationId};
use super::history::HistoryEntry;
use super::hold::Holds;
use super::live::Live;
use super::outbox::Outbox;
use super::published::{Kept, Published};
use super::seen::SeenByReaders;
use super::settings::GenerationSettings;
use crate::cursor::Timestamp;
use crate::mapping::{Selection, Withdrawn};
use crate::source::Fingerprint;
use crate::storage::{Address, ETag, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// Every generation that another member refers to.
    pub generations: BTreeMap<GenerationId, Generation>,
    /// The highest number that a generation has had.
    pub last_number: u64,
    pub pause: Option<Pause>,
    pub candidate: Option<Candidate>,
    pub holds: Holds,
    pub live: Option<Live>,
    pub published: Option<Published>,
    /// The generations that a rollback can restore, the one that was published last at the end.
    pub kept: Vec<Kept>,
    pub seen: SeenByReaders,
    /// No generation is deployed with these rows.
    pub withdrawn: Withdrawn,
    /// What earlier generations selected, whose rows may still be in the destination because pruning was put off.
    pub unpruned: Vec<Selection>,
    /// The settings that those of the newest served generation replaced, on the same data.
    pub replaced_settings: Option<Box<GenerationSettings>>,
    /// What the job last saved as its cursor.
    pub cursor: Option<Timestamp>,
    /// Oldest first.
    pub history: Vec<HistoryEntry>,
    pub outbox: Outbox,
}

/// During a pause, no task is current but those of a rollback or a withdrawal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Time,
    pub reason: Option<String>,
}

impl Index<GenerationId> for Release {
    type Output = Generation;

    fn index(&self, id: GenerationId) -> &Generation {
        &self.generations[&id]
    }
}

impl Release {
    pub(super) fn generation_mut(&mut self, id: GenerationId) -> &mut Generation {
        self.generations.get_mut(&id).expect("a generation stays for as long as the state refers to it")
    }

    pub fn candidate_generation(&self) -> Option<&Generation> {
        self.candidate.as_ref().map(|it| &self[it.generation])
    }

    pub fn live_generation(&self) -> Option<&Generation> {
        self.live.as_ref().map(|it| &self[it.generation])
    }

    pub fn published_generation(&self) -> Option<&Generation> {
        self.published.as_ref().map(|it| &self[it.generation])
    }

    /// The published generation, if it is in this destination.
    pub fn published_in(&self, destination: &Address) -> Option<&Generation> {
        self.published_generation().filter(|it| it.settings.destination.is(destination))
    }

    /// Oldest first.
    pub fn kept_generations(&self) -> impl DoubleEndedIterator<Item = &Generation> {
        self.kept.iter().map(|it| &self[it.generation])
    }

    /// The newest generation that is begun and not finished.
    pub fn unfinished(&self) -> Option<&Generation> {
        self.coming().map(|it| &self[it.generation]).or(self.live_generation())
    }

    /// The generations whose reports readers may get: the live one, and then the published one.
    pub fn served(&self) -> impl Iterator<Item = &Generation> {
        self.live_generation().into_iter().chain(self.published_generation())
    }

    /// The generations whose data the source may still have: the candidate, and the served and held ones.
    pub fn current_generations(&self) -> impl Iterator<Item = &Generation> {
        let held = self.holds.waiting.iter().map(|it| &self[it.generation]);
        self.candidate_generation().into_iter().chain(self.served()).chain(held)
    }

    pub fn knows_marker(&self, marker: &ETag) -> bool {
        self.current_generations().any(|generation| generation.data.marker.as_ref() == Some(marker))
    }

    /// The number that a new candidate has until its reports are known.
    pub fn number_for(&self, data: &Fingerprint, settings: &GenerationSettings) -> u64 {
        let mut known = self.current_generations().chain(self.kept_generations());
        let same = known.find(|it| it.data.fingerprint == *data && settings.give_the_site_of(&it.settings));
        same.map_or(self.last_number + 1, |generation| generation.number)
    }

    /// The generations that may yet be deployed, and so need all their files.
    pub fn deployable(&self) -> BTreeSet<GenerationId> {
        let candidate = self.coming().map(|it| &self[it.generation]);
        let held = self.holds.waiting.iter().map(|it| &self[it.generation]);
        self.served().chain(candidate).chain(held).chain(self.kept_generations()).map(|it| it.id).collect()
    }

    /// Drops each generation that nothing refers to any more. Call it after every change.
    pub fn drop_unused_generations(&mut self) {
        let mut used = self.deployable();
        used.extend(
            self.candidate.iter().map(|it| it.generation).chain(self.holds.last.iter().map(|it| it.generation)),
        );
        used.extend(self.seen.generations());
        self.generations.retain(|id, _| used.contains(id));
    }
}
