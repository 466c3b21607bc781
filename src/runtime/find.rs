//! Looks at the job, and sets going whatever is due: new data, another review, a retry or a refill.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::assess::Assessment;
use super::error::Result;
use super::job::Job;
use super::state::State;
use super::state_file::StoredState;
use super::upgrade;
use crate::release::{Decision, Release, RestartPolicy, decide_on_pause, newer_data_in_words};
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
    /// Says that the source has newer data, which is not ready.
    pub not_ready: Option<String>,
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
                return Ok(Decided { decision, state: stored.state, not_ready: None });
            }
            let dropped = stored
                .state
                .change_release(|release, _| is_first_look.then(|| release.drop_outdated(settings)))
                .flatten();
            let (assessment, is_site_gone) = futures::join!(
                Box::pin(self.assess(&stored, policy)),
                self.is_site_gone(&stored.state.release, is_first_look)
            );
            let Assessment { decision, survey, .. } = match assessment {
                Ok(assessment) => assessment,
                // The published generation does not depend on the source.
                Err(error) => {
                    let mends = is_first_look && self.mend_published(&mut stored, is_site_gone.unwrap_or(false));
                    if mends && self.job.state.replace(stored.etag.as_ref(), stored.state).await?.is_none() {
                        continue;
                    }
                    return Err(error);
                }
            };
            if let Ok(signal) = &survey.signal {
                metrics.record("SourceReportAgeHours", hours_between(signal.time, survey.now));
            }

            let (mut announcement, not_ready) = (None, newer_data_in_words(&survey));
            match &decision {
                Decision::Begin(signal) => {
                    announcement = Some(Box::pin(self.begin(&mut stored, survey, signal, policy)).await?)
                }
                Decision::Reconsider => stored.state.change_release(|it, epoch| it.reconsider(settings, epoch)),
                Decision::DropHold => stored.state.change_release(|it, _| it.end_guard_hold()),
                _ => {}
            }
            let mends = is_first_look && self.mend_published(&mut stored, is_site_gone?);
            let is_changed = matches!(decision, Decision::Begin(_) | Decision::Reconsider | Decision::DropHold);
            if !(is_changed || mends || dropped.is_some()) {
                return Ok(Decided { decision, state: stored.state, not_ready });
            }
            if self.job.state.replace(stored.etag.as_ref(), stored.state.clone()).await?.is_some() {
                dropped.into_iter().for_each(warn_of_dropped);
                announcement.inspect(|words| tracing::info!("{words}"));
                return Ok(Decided { decision, state: stored.state, not_ready });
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

    /// New data needs the published snapshot too, so this also fetches that while the source is surveyed.
    pub async fn is_site_gone(&self, release: &Release, is_first_look: bool) -> Result<bool> {
        let published =
            release.published_in(&self.job.settings.destination).filter(|_| is_first_look && release.live.is_none());
        let Some(id) = published.and_then(|it| it.snapshot.as_ref()) else { return Ok(false) };
        let samples = unless_damaged(id.load(&self.job.work).await)?.map(|it| it.sample_names).unwrap_or_default();
        Ok(self.job.destination.has_lost_all(&samples).await?)
    }

    /// Calls for what the served generation needs, whatever the source holds. Returns whether the state has changed.
    ///
    /// New data that passes its review takes the place of such a deployment, and so is tried first.
    fn mend_published(&self, StoredState { state, now, .. }: &mut StoredState, is_site_gone: bool) -> bool {
        let is_ours = state.release.published_in(&self.job.settings.destination).is_some();
        let deletes_again = is_ours && state.deploy.late_writes.ask_for_deletion();
        let mend = |release: &mut Release, epoch| {
            let request = self.job.request(*now, epoch);
            let retries = is_ours && release.unfinished().is_none() && release.retry(request);
            let refills = is_site_gone && release.refill(request);
            release.hide_members(request) || retries || refills
        };
        state.change_release(mend) || deletes_again
    }
}

pub fn warn_of_dropped(number: u64) {
    tracing::warn!("generation {number} is dropped, because it was begun under other settings than these");
}
