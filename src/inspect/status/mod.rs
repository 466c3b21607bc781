//! What the job is doing, or why it is not. Reading it writes nothing.

mod digest;
mod parts;
mod readers;
mod text;

use parking_lot::Mutex;
use serde::Serialize;

use crate::cursor::{ReadCursor, Timestamp};
use crate::release::{
    Decision, Exposure, Generation, HistoryEntry, Release, RestartPolicy, SkipReason, newer_data_in_words,
};
use crate::runtime::upgrade::look;
use crate::runtime::{Assessment, Job, Outcome, Result, Verdict, View, hours_between};
use crate::snapshot::{DataError, Totals};
use crate::source::Fingerprint;
use crate::storage::Time;
use crate::text::counted;
use crate::work::{StoredClaim, Task, claim_record};

pub use self::parts::GenerationProgress;
use self::readers::Readers;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// `None` if the work area could not be read.
    pub readers: Option<Readers>,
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
    /// This and the next two counts are those of the published generation.
    pub reports: u64,
    pub written: u64,
    pub deleted: u64,
    /// The warnings of the published generation, and of a newer one.
    pub warnings: Vec<String>,
    /// The names that `withdraw` has taken down.
    pub withdrawn: Vec<String>,
    /// Oldest first.
    pub history: Vec<PastGeneration>,
    /// Whether a worker is to be expected to change any of this soon.
    #[serde(skip)]
    pub has_work: bool,
    /// Whether something that is hidden may still be public.
    #[serde(skip)]
    pub is_exposed: bool,
    #[serde(skip)]
    pub has_failing_notice: bool,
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
    let latest = Mutex::new((unknown(job), Release::default()));
    let read = |view: View| async {
        let (mut status, release) = (unknown(job), view.stored.state.release.clone());
        let result = fill_in(&mut status, job, view).await;
        *latest.lock() = (status, release);
        result
    };
    let (result, (mut status, release)) = (look(job, read).await, latest.into_inner());
    if let Err(error) = result {
        status.note_waiting("It is not known whether new data waits");
        (status.state, status.reason, status.readable) = (Verdict::Failed, Some(error.to_string()), false);
    }
    if release.exposure(&job.settings) != Exposure::default() {
        status.note_waiting("Something hidden may still be public");
        let is_on_its_way = matches!(status.state, Verdict::Due | Verdict::Working);
        let outcome = Outcome { reason: status.reason.take(), ..Outcome::new(status.state, Totals::default()) };
        let Outcome { state, reason, .. } = outcome.minding_exposure(&release, &job.settings);
        (status.state, status.reason, status.is_exposed) =
            (if is_on_its_way { status.state } else { state }, reason, true);
    }
    status
}

fn unknown(job: &Job) -> Status {
    let (source, work, destination) = (job.source.address(), job.work.storage().address(""), job.destination.address());
    Status { readable: true, locations: Locations { source, work, destination }, ..Status::default() }
}

/// The work area comes first, so that it is shown even if the source or an upstream cursor is out of reach.
async fn fill_in(status: &mut Status, job: &Job, View { work, stored }: View) -> Result<()> {
    let (state, release) = (&stored.state, &stored.state.release);
    // Whoever asks for the status may have no right to read the destination.
    let is_gone = job.finder().is_site_gone(release, true).await.unwrap_or(false);
    let mut readers = Readers::of(release, stored.now);
    readers.is_gone = is_gone;
    status.readers = Some(readers);
    status.withdrawn = release.withdrawn.names().into_iter().cloned().collect();
    status.history = release.history.iter().map(|entry| PastGeneration::of(entry, release)).collect();
    let Outcome { totals, written, deleted, warnings, .. } =
        Outcome::of_published(Verdict::Published, release).with_data_warnings(&work).await;
    (status.reports, status.written, status.deleted, status.warnings) = (totals.reports, written, deleted, warnings);
    if let Some(cause) = release.outbox.lasting_failure() {
        status
            .warnings
            .push(format!("NotifyUrl keeps failing, because {cause}; mend it, and test it with `doctor --notify`"));
        status.has_failing_notice = true;
    }
    let published = release.published_generation();
    let newer = release.guard_hold().map(|(it, _)| it).or(release.unfinished());
    if let Some(newer) = newer.filter(|it| published.is_none_or(|published| published.number != it.number)) {
        let warnings = Outcome::of_generation(Verdict::Due, newer).with_data_warnings(&work).await.warnings;
        status.warnings.extend(warnings.iter().map(|warning| format!("in generation {}, {warning}", newer.number)));
    }
    status.published = published.map(|it| Data::new(it.data.time, stored.now));
    // The claims of paused tasks still say how far those have come.
    let claims = claim_record::read_all(&job.work, |task| state.unpaused_phase_of(task).is_some()).await?;
    status.cursor = job.cursor().load().await.ok().filter(|front| *front > Timestamp::MIN);
    let restoring = release.restoring().map(|it| it.number);
    status.has_work = restoring.is_some() || (release.pause.is_none() && release.unfinished().is_some());
    status.generation = parts::progress(&work, state, &claims).await.map_err(|error| error.beside(release.held()))?;

    let found = job.finder().assess(&stored, RestartPolicy::OnNewSettings).await?;
    status.warnings.extend(newer_data_in_words(&found.survey));
    if let Some(words) = of_source(&found) {
        status.note_waiting(words);
    }
    status.upstream_cursor = Some(found.window.back).filter(|back| *back < Timestamp::MAX);
    status.source = found.survey.signal.ok().map(|signal| Data::new(Timestamp::clamped(signal.time), found.survey.now));
    let source = job.source.address();
    let outcome = Outcome::of_decision(&found.decision, release, &source);
    (status.state, status.reason) = match (found.decision, restoring) {
        (Decision::Paused(reason), Some(number)) => {
            (Verdict::Paused, Some(format!("{}; meanwhile {}", reason.in_words(&source), being_restored(number))))
        }
        (Decision::Paused(_), None) => (outcome.state, outcome.reason),
        (Decision::Begin(_), _) if let Some(error) = lack_of_room(release, &found.survey.fingerprint) => {
            (Verdict::Failed, Some(error.to_string()))
        }
        (Decision::Begin(_) | Decision::Reconsider, _) => {
            (Verdict::Due, Some("the next run, event or timer starts on the source's data".into()))
        }
        (decision, _) if release.unfinished().is_some() => {
            let (verdict, activity) = activity(&claims, release);
            let waits = matches!(decision, Decision::Blocked(SkipReason::Held(_)));
            let waiting = outcome.reason.filter(|_| waits).map(|reason| format!("; meanwhile {reason}"));
            (
                if waits && verdict != Verdict::Failed { Verdict::Blocked } else { verdict },
                Some(activity + &waiting.unwrap_or_default()),
            )
        }
        (Decision::UpToDate, _) if is_gone => {
            (Verdict::Due, Some("the next run or timer writes the site again".into()))
        }
        _ => {
            let outcome = outcome.minding_refusals(release);
            (outcome.state, outcome.reason)
        }
    };

    status.has_work |= status.state == Verdict::Due;
    if status.state == Verdict::UpToDate {
        status.published = status.published.or(status.source);
    }
    Ok(())
}

impl Status {
    /// Whether `--check` fails.
    pub fn needs_a_person(&self) -> bool {
        self.state.needs_a_person()
            || self.state == Verdict::Paused
            || self.is_exposed
            || self.has_failing_notice
            || self.is_site_gone()
    }

    pub fn is_site_gone(&self) -> bool {
        self.readers.as_ref().is_some_and(|it| it.is_gone)
    }

    fn note_waiting(&mut self, words: &str) {
        self.readers.iter_mut().for_each(|readers| readers.waiting.push(words.to_owned()));
    }
}

impl PastGeneration {
    fn of(entry: &HistoryEntry, release: &Release) -> Self {
        let is_it = |it: &Generation| Some(it.number) == entry.generation;
        Self { entry: entry.clone(), kept: entry.published && release.kept_generations().any(is_it) }
    }
}

/// What waits in the source, unless it is a generation already.
fn of_source(Assessment { decision, survey, .. }: &Assessment) -> Option<&'static str> {
    match decision {
        Decision::Begin(_) | Decision::Defer => Some("New data waits for the next run"),
        Decision::Waiting(SkipReason::Undone(_))
        | Decision::Blocked(SkipReason::Held(_))
        | Decision::Failed(SkipReason::Bad(_)) => None,
        Decision::Waiting(_) => Some("The source is not ready"),
        Decision::Blocked(_) | Decision::Failed(_) => Some("The source's data cannot be published"),
        _ => survey.passed_over.as_ref().map(|_| "Newer data is not ready"),
    }
}

/// Each run tries data again for which there was no room, but a person most likely has to act.
fn lack_of_room<'a>(release: &'a Release, data: &Fingerprint) -> Option<&'a DataError> {
    release
        .candidate
        .as_ref()
        .filter(|it| it.has_no_room() && release[it.generation].data.fingerprint == *data)?
        .error()
}

/// What the claims on an unfinished generation say of it.
fn activity(claims: &[(Task, StoredClaim)], release: &Release) -> (Verdict, String) {
    let restoring = release.restoring().map(|it| it.number);
    let approved = release.coming().filter(|it| it.is_approved).map(|it| release[it.generation].number);
    let workers = claims.iter().filter(|(_, claim)| claim.is_live()).count() as u64;
    match (claims.iter().find_map(|(_, claim)| claim.record.failure.as_ref()), restoring, workers) {
        (Some(failure), ..) => (Verdict::Failed, format!("the last attempt failed: {failure}")),
        (_, Some(number), _) => (Verdict::Working, being_restored(number)),
        (_, _, 0) if let Some(number) = approved => {
            (Verdict::Due, format!("generation {number} is approved; the next run or timer publishes it"))
        }
        (_, _, 0) => (Verdict::Working, "no worker is on it now; the next run, message or timer carries on".into()),
        (_, _, count) => (Verdict::Working, format!("{} under way", counted(count, "task"))),
    }
}

fn being_restored(number: u64) -> String {
    format!("generation {number} is being restored; any run, message or timer carries on")
}
