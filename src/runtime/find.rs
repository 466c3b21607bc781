//! Looks at the job, and sets going whatever is due: new data, another review, a retry or a refill.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::assess::Assessment;
use super::error::Result;
use super::job::Job;
use super::state::State;
use super::state_file::StoredState;
use super::upgrade;
use crate::release::{Decision, Release, RestartPolicy, decide_on_pause};
use crate::snapshot::Snapshot;
use crate::storage::Time;
use crate::work::unless_damaged;

#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub job: &'a Job,
    /// It sleeps through a `Settle` that has at most this long to go.
    pub patience: Duration,
}

pub struct Decided {
    pub decision: Decision,
    /// The state after the decision, with any new candidate.
    pub state: State,
}

pub fn hours_between(earlier: impl Into<DateTime<Utc>>, later: Time) -> f64 {
    (later - earlier.into()).num_seconds().max(0) as f64 / 3600.0
}

impl Finder<'_> {
    /// The first step of a pass, in a work area of any released format.
    pub async fn find(&self, policy: RestartPolicy) -> Result<Decided> {
        let Job { settings, metrics, .. } = self.job;
        let is_first_look = policy != RestartPolicy::Never;
        loop {
            let mut stored = upgrade::open(self.job).await?;
            self.record_metrics(&stored);
            if let Some(decision) = decide_on_pause(&stored.state.release) {
                return Ok(Decided { decision, state: stored.state });
            }
            let dropped = stored
                .state
                .change_release(|release, _| is_first_look.then(|| release.drop_outdated(settings)))
                .flatten();
            let (Assessment { decision, survey, .. }, published) = futures::try_join!(
                Box::pin(self.assess(&stored, policy)),
                self.published_snapshot(&stored.state.release)
            )?;
            if let Ok(signal) = &survey.signal {
                metrics.record("SourceReportAgeHours", hours_between(signal.time, survey.now));
            }

            let mut announcement = None;
            match &decision {
                Decision::Begin(signal) => {
                    announcement = Some(Box::pin(self.begin(&mut stored, survey, signal, policy)).await?)
                }
                Decision::Reconsider => {
                    stored.state.change_release(|it, epoch| it.reconsider(settings, policy.waiver(), epoch))
                }
                Decision::DropHold => stored.state.change_release(|it, _| it.end_guard_hold()),
                _ => {}
            }
            let mends = is_first_look && self.mend_published(&mut stored, published).await?;
            let is_changed = matches!(decision, Decision::Begin(_) | Decision::Reconsider | Decision::DropHold);
            if !(is_changed || mends || dropped.is_some()) {
                return Ok(Decided { decision, state: stored.state });
            }
            if self.job.state.replace(stored.etag.as_ref(), stored.state.clone()).await?.is_some() {
                dropped.into_iter().for_each(warn_of_dropped);
                announcement.inspect(|words| tracing::info!("{words}"));
                return Ok(Decided { decision, state: stored.state });
            }
        }
    }

    fn record_metrics(&self, StoredState { state: State { release, .. }, now, .. }: &StoredState) {
        let metrics = &self.job.metrics;
        if let Some(published) = release.published_generation() {
            metrics.record("PublishedAgeHours", hours_between(published.data.time, *now));
        }
        metrics.record("GenerationHeld", release.guard_hold().is_some().into());
        metrics.record("Paused", release.pause.is_some().into());
    }

    /// Nearly every look needs it, so it is fetched while the source is surveyed. `None` if it is damaged.
    async fn published_snapshot(&self, release: &Release) -> Result<Option<Snapshot>> {
        let Some(id) = release.published_generation().and_then(|it| it.snapshot.as_ref()) else { return Ok(None) };
        Ok(unless_damaged(id.load(&self.job.work).await)?)
    }

    /// Calls for what the published generation needs, whatever the source holds. Returns whether the state has changed.
    async fn mend_published(
        &self,
        StoredState { state, now, .. }: &mut StoredState,
        snapshot: Option<Snapshot>,
    ) -> Result<bool> {
        let job = self.job;
        if state.release.published_in(&job.settings.destination).is_none() {
            return Ok(false);
        }
        let deletes_again = state.deploy.late_writes.ask_for_deletion();
        if state.release.unfinished().is_some() {
            return Ok(deletes_again);
        } else if state.change_release(|it, epoch| it.retry(job.request(*now, epoch))) {
            return Ok(true);
        }
        let is_gone = job.destination.has_lost_all(&snapshot.map(|it| it.sample_names).unwrap_or_default()).await?;
        Ok((is_gone && state.change_release(|it, epoch| it.refill(job.request(*now, epoch)))) || deletes_again)
    }
}

pub fn warn_of_dropped(number: u64) {
    tracing::warn!("generation {number} is dropped, because it was begun under other settings than these");
}
