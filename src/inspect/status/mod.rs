//! What the job is doing, or why it is not. Reading it writes nothing.

mod digest;
mod parts;
mod text;

use parking_lot::Mutex;
use serde::Serialize;

pub use self::parts::GenerationProgress;
use super::look;
use crate::compat::View;
use crate::cursor::{ReadCursor, Timestamp};
use crate::release::{CandidatePhase, Decision, HistoryEntry, RestartPolicy, SkipReason, State, wording};
use crate::runtime::{Job, Outcome, Result, Task, Verdict, hours_between};
use crate::snapshot::DataError;
use crate::source::Fingerprint;
use crate::storage::Time;
use crate::work::{StoredClaim, claim_record};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: Verdict,
    pub reason: Option<String>,
    /// False if storage or a cursor could not be read. The rest is then what could be.
    pub readable: bool,
    pub locations: Locations,
    pub cursor: Option<Timestamp>,
    /// The least of the upstream cursors, if there are any.
    pub upstream_cursor: Option<Timestamp>,
    pub source: Option<Data>,
    pub published: Option<Data>,
    /// The generation that was last begun.
    pub generation: Option<GenerationProgress>,
    /// Of the published generation.
    pub reports: u64,
    pub written: u64,
    pub deleted: u64,
    /// Of the published generation, and of a newer one.
    pub warnings: Vec<String>,
    /// Oldest first.
    pub history: Vec<PastGeneration>,
    /// Whether a worker is to be expected to change any of this soon.
    #[serde(skip)]
    pub has_work: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Locations {
    pub source: String,
    pub work: String,
    pub destination: String,
}

#[derive(Debug, Serialize)]
pub struct PastGeneration {
    #[serde(flatten)]
    pub entry: HistoryEntry,
    /// Whether `rollback --to` can restore it.
    pub kept: bool,
    pub undone: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    pub time: Timestamp,
    pub age_hours: f64,
}

impl Data {
    fn new(time: Timestamp, now: Time) -> Self {
        Self { time, age_hours: hours_between(time, now) }
    }
}

pub async fn status(job: &Job) -> Status {
    let latest = Mutex::new(unknown(job));
    let read = |view| async {
        let mut status = unknown(job);
        let result = fill_in(&mut status, job, view).await;
        *latest.lock() = status;
        result
    };
    let (result, status) = (look(job, read).await, latest.into_inner());
    match result {
        Ok(()) => status,
        Err(error) => Status { state: Verdict::Failed, reason: Some(error.to_string()), readable: false, ..status },
    }
}

fn unknown(job: &Job) -> Status {
    let (source, work, destination) = (job.source.address(), job.work.storage().address(""), job.destination.address());
    Status { readable: true, locations: Locations { source, work, destination }, ..Status::default() }
}

/// The work area comes first, so that it is shown even if the source or an upstream cursor is out of reach.
async fn fill_in(status: &mut Status, job: &Job, View { work, stored_state }: View) -> Result<()> {
    let state = &stored_state.state;
    let is_kept = |entry: &HistoryEntry| entry.published && state.kept().any(|it| Some(it.number) == entry.generation);
    let is_undone = |entry: &HistoryEntry| state.undone().any(|it| Some(it.number) == entry.generation);
    status.history = state
        .history
        .iter()
        .map(|entry| PastGeneration { entry: entry.clone(), kept: is_kept(entry), undone: is_undone(entry) })
        .collect();
    if let Some(published) = &state.published {
        let Outcome { totals, written, deleted, warnings, .. } = Outcome::of_published(Verdict::Published, published);
        (status.reports, status.written, status.deleted, status.warnings) =
            (totals.reports, written, deleted, warnings);
    }
    if let Some(newer) = state.held().map(|(it, _)| &it.generation).or(state.unfinished()) {
        let is_published = state.published.as_ref().is_some_and(|it| it.generation.number == newer.number);
        let warnings = newer.warnings.iter().filter(|_| !is_published);
        status.warnings.extend(warnings.map(|warning| format!("in generation {}, {warning}", newer.number)));
    }
    status.published = state.published.as_ref().map(|it| Data::new(it.generation.time, stored_state.now));
    // The claims of paused tasks still say how far those have come.
    let unpaused = State { pause: None, ..state.clone() };
    let claims = claim_record::read_all(&job.work, |task| task.is_current(&unpaused)).await?;
    status.generation = parts::progress(&work, state, &claims).await?;
    status.cursor = job.cursor().load().await.ok().filter(|front| *front > Timestamp::MIN);

    let restoring = state.live.as_ref().filter(|live| live.is_rollback()).map(|live| live.generation.number);
    status.has_work = restoring.is_some() || (state.pause.is_none() && state.unfinished().is_some());

    let found = job.finder().assess(&stored_state, RestartPolicy::OnNewSettings).await?;
    status.upstream_cursor = Some(found.window.back).filter(|back| *back < Timestamp::MAX);
    status.source = found.survey.signal.ok().map(|signal| Data::new(Timestamp::clamped(signal.time), found.survey.now));
    let source = job.source.address();
    let in_words = |(verdict, reason): (Verdict, SkipReason)| (verdict, Some(wording::of(&reason, &source)));
    (status.state, status.reason) = match found.decision {
        Decision::Paused(reason) => in_words((Verdict::Paused, reason)),
        Decision::Begin(_) if let Some(flaw) = lack_of_room(state, &found.survey.fingerprint) => {
            in_words((Verdict::Failed, SkipReason::Bad(flaw.clone())))
        }
        Decision::Begin(_) | Decision::Reconsider => in_words((Verdict::Due, SkipReason::NextRunStarts)),
        _ if state.unfinished().is_some() => in_words(activity(&claims, restoring)),
        decision => {
            let outcome = Outcome::of_decision(&decision, state, &source).minding_refusals(state);
            (outcome.state, outcome.reason)
        }
    };
    status.has_work |= status.state == Verdict::Due;
    if let (Verdict::Paused, Some(reason), Some(number)) = (status.state, &mut status.reason, restoring) {
        *reason += &format!("; meanwhile {}", wording::of(&SkipReason::RollingBack(number), &source));
    }
    if status.state == Verdict::UpToDate {
        status.published = status.published.or(status.source);
    }
    Ok(())
}

/// Each run tries such data again, but a person most likely has to act.
fn lack_of_room<'a>(state: &'a State, data: &Fingerprint) -> Option<&'a DataError> {
    match &state.candidate.as_ref().filter(|it| it.generation.fingerprint == *data)?.phase {
        CandidatePhase::Bad(flaw @ DataError::NoRoom(_)) => Some(flaw),
        _ => None,
    }
}

/// What the claims on an unfinished generation say of it.
fn activity(claims: &[(Task, StoredClaim)], restoring: Option<u64>) -> (Verdict, SkipReason) {
    let workers = claims.iter().filter(|(_, claim)| claim.is_live()).count() as u64;
    match claims.iter().find_map(|(_, claim)| claim.record.failure.clone()) {
        Some(failure) => (Verdict::Failed, SkipReason::LastAttemptFailed(failure)),
        None => (Verdict::Working, restoring.map_or(SkipReason::Workers(workers), SkipReason::RollingBack)),
    }
}
