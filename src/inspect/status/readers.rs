//! What readers get, and what waits. Both forms of the status start with this.

use std::fmt;

use serde::Serialize;

use super::Status;
use crate::cursor::Timestamp;
use crate::release::Release;
use crate::storage::Time;
use crate::text::{age, counted};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Readers {
    /// The published generation.
    pub generation: Option<u64>,
    pub since: Option<Timestamp>,
    /// The generation whose reports are replacing that one's.
    pub incoming: Option<u64>,
    /// The destination has none of the few reports that were looked for.
    pub is_gone: bool,
    /// A few words on each thing that has not reached readers.
    pub waiting: Vec<String>,
    #[serde(skip)]
    reports: u64,
    #[serde(skip)]
    now: Time,
}

impl Readers {
    pub fn of(release: &Release, now: Time) -> Self {
        let number = |id| release[id].number;
        let candidate = release.candidate.iter().filter_map(|it| {
            let state = match it.error() {
                Some(_) => "is bad, and stays out",
                None if !it.is_under_way() => return None,
                None if it.is_approved => "is approved",
                None => "is being checked",
            };
            Some((number(it.generation), state))
        });
        let held = release.guard_hold().map(|(it, _)| (it.number, "is held, and waits for a person"));
        let undone = release.undone().next_back().map(|it| (it.number, "is undone, and stays out"));
        let generations = held.into_iter().chain(candidate).chain(undone);
        let mut waiting = Vec::from_iter(generations.map(|(number, state)| format!("Generation {number} {state}")));
        waiting.extend(
            release
                .pending_retry()
                .map(|it| format!("The destination has refused {}", counted(it.refused.count, "report"))),
        );
        waiting.extend(release.pause.as_ref().map(|_| "The job is paused".to_owned()));
        let published = release.published_generation();
        Self {
            generation: published.map(|it| it.number),
            since: release.published.as_ref().and_then(|it| it.since).map(Timestamp::clamped),
            incoming: release.live.as_ref().filter(|it| !it.purpose.only_mends()).map(|it| number(it.generation)),
            is_gone: false,
            waiting,
            reports: published.map_or(0, |it| it.totals.reports),
            now,
        }
    }

    pub fn waiting_in_words(&self) -> String {
        if self.waiting.is_empty() { "Nothing waits".to_owned() } else { self.waiting.join(". ") }
    }
}

impl fmt::Display for Readers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.generation, self.incoming) {
            (None, None) => f.write_str("Readers get nothing from this job yet"),
            (None, Some(incoming)) => write!(f, "Readers get generation {incoming} as it is written"),
            (Some(old), Some(incoming)) if old != incoming => {
                write!(f, "Readers get generation {old}, while generation {incoming} replaces it")
            }
            (Some(number), _) if self.is_gone => {
                write!(f, "Readers get nothing: generation {number} is gone from the destination")
            }
            (Some(number), _) => {
                write!(f, "Readers get generation {number}, with {}", counted(self.reports, "report"))?;
                let Some(since) = self.since else { return Ok(()) };
                let seconds = (self.now - Time::from(since)).num_seconds().max(0);
                write!(f, ", since {} ({} ago)", Status::short_time(&since), age(seconds as u64))
            }
        }
    }
}
