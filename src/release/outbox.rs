//! What has become of generations, until some worker has told `NotifyUrl`.
//!
//! A notice is posted in the very change of the state that it tells of, so none is lost with a worker.

use serde::{Deserialize, Serialize};

use super::guards::hold_reason::HoldReason;
use crate::snapshot::DataError;
use crate::storage::RefusedBlobs;

/// If more wait, the oldest are dropped.
const MOST_WAITING: usize = 10;
/// One try may fail by chance.
const LASTING_FAILURES: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outbox {
    /// Oldest first. The last stays when it is sent, so that it is not posted again.
    notices: Vec<Notice>,
    /// The id of the last that was sent. Until a worker has a `NotifyUrl`, only the newest notice is kept.
    sent: Option<u64>,
    /// How many tries in a row have failed, up to [`LASTING_FAILURES`], and why the last did.
    failures: Option<(u32, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub id: u64,
    /// Its number.
    pub generation: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Held(Vec<HoldReason>),
    Bad(DataError),
    /// All is published but these.
    Refused(RefusedBlobs),
    Published {
        reports: u64,
        written: u64,
        deleted: u64,
        is_restored: bool,
    },
    /// The published generation is served without what has been hidden.
    TakenDown {
        written: u64,
        deleted: u64,
    },
}

impl Outbox {
    pub fn post(&mut self, generation: u64, event: Event) {
        let last = self.notices.last();
        let is_like = |known: &Event| match &event {
            Event::Held(_) => *known == event,
            // Each run tries these again, and their words may differ.
            Event::Bad(_) | Event::Refused(_) => std::mem::discriminant(known) == std::mem::discriminant(&event),
            Event::Published { .. } | Event::TakenDown { .. } => false,
        };
        if last.is_some_and(|it| it.generation == generation && is_like(&it.event)) {
            return;
        }
        let id = last.map_or(1, |it| it.id + 1);
        self.notices.retain(|it| self.sent.is_some_and(|sent| it.id > sent) && it.id + MOST_WAITING as u64 > id);
        self.notices.push(Notice { id, generation, event });
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Notice> {
        self.notices.iter().filter(|it| Some(it.id) > self.sent)
    }

    /// A worker has sent the notices up to this id, and perhaps failed with the next.
    pub fn note_try(&mut self, sent: u64, failure: Option<&str>) {
        self.sent = self.sent.max(Some(sent));
        let count = self.failures.as_ref().map_or(1, |(count, _)| LASTING_FAILURES.min(count + 1));
        self.failures = failure.filter(|_| self.waiting().next().is_some()).map(|cause| (count, cause.to_owned()));
    }

    /// Why a notice keeps failing, if one does.
    pub fn lasting_failure(&self) -> Option<&str> {
        self.failures.as_ref().filter(|(count, _)| *count >= LASTING_FAILURES).map(|(_, cause)| cause.as_str())
    }

    pub fn forget_failures(&mut self) {
        self.failures = None;
    }
}
