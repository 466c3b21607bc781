//! Makes an operator's requests, each by one compare-and-swap. So they are safe beside running workers.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::Job;
use super::notify::notifying;
use super::outcome::{Outcome, Verdict};
use super::state::State;
use super::state_file::StoredState;
use super::worker::Worker;
use super::{rollback, upgrade};
use crate::release::{CommandError, Purpose, Release, Request};
use crate::storage::Time;
use crate::work::{Task, claim_record};

/// Returns the number of the generation that the next run or timer publishes.
pub async fn approve(job: &Job, number: Option<u64>) -> Result<u64> {
    Ok(ask(job, |release, request| release.approve(number, request)).await?.0)
}

/// Returns once no worker will start another write, other than for a rollback or a withdrawal.
pub async fn pause(job: &Job, reason: Option<&str>) -> Result<()> {
    let pause = |state: &mut State, now| {
        state.release.pause(reason, now);
        // Whoever pauses may go on to change the destination.
        state.deploy.expire_listings();
        Ok(())
    };
    let ((), mut state) = change_state(job, pause).await?;
    // A worker writes its claim and then reads the state. So either we see its claim, or it sees the pause.
    loop {
        let must_stop = |task: Task| task.step.is_deploying() && !state.calls_for(task);
        if !claim_record::read_all(&job.work, must_stop).await?.iter().any(|(_, claim)| claim.is_live()) {
            return Ok(());
        }
        tokio::time::sleep(claim_record::POLL).await;
        state = job.state.read().await?.state;
        if state.release.pause.is_none() {
            return Err(Error::Overtaken);
        }
    }
}

pub async fn resume(job: &Job) -> Result<()> {
    ask(job, |release, _| release.resume()).await.map(drop)
}

/// `None` if it was stopped. Any worker then finishes it.
pub async fn roll_back(
    job: &Arc<Job>,
    to: Option<u64>,
    force: bool,
    stop: &CancellationToken,
) -> Result<Option<Outcome>> {
    rollback::expect_no_loss(job, to, force).await?;
    let (number, state) = ask(job, |release, request| release.roll_back(to, force, request)).await?;
    let is_over = |now: &State| {
        now.release.live.as_ref().is_none_or(|live| live.purpose == Purpose::Publish && live.epoch > state.epoch)
    };
    let has_work = state.release.live.is_some();
    let Some(state) = Worker::for_live_only(job, stop).work_until(state.clone(), is_over).await? else {
        return Ok(None);
    };
    let restored = state.release.published_generation().filter(|it| it.number == number).ok_or(Error::Overtaken)?;
    let before = state.release.seen.previous.filter(|_| has_work).map(|id| &state.release[id]);
    let brought_back = rollback::brought_back(&job.work, restored, before).await?;
    let outcome = Outcome::of_published(Verdict::Published, &state.release)
        .because(format_args!("generation {number} is restored{brought_back}"));
    notifying(job, Ok(Some(outcome.minding_refusals(&state.release).with_data_warnings(&job.work).await))).await
}

/// Writes the reports that are missing or different. `None` if it was stopped.
pub async fn repair(job: &Arc<Job>, stop: &CancellationToken) -> Result<Option<()>> {
    let ((), state) = ask(job, Release::repair).await?;
    let is_over = |state: &State| state.release.live.as_ref().is_none_or(|live| live.purpose != Purpose::Repair);
    let Some(state) = Worker::for_live_only(job, stop).work_until(state, is_over).await? else { return Ok(None) };
    state.release.pending_retry().map_or(Ok(Some(())), |retry| Err(Error::BlobsRefused(retry.refused.clone())))
}

/// Returns what `command` has answered, and the state after it.
pub(super) async fn ask<T>(
    job: &Job,
    command: impl Fn(&mut Release, Request) -> Result<T, CommandError>,
) -> Result<(T, State)> {
    change_state(job, |state, now| state.change_release(|release, epoch| command(release, job.request(now, epoch))))
        .await
}

/// A refusal changes nothing, not even the work area's format.
async fn change_state<T>(
    job: &Job,
    change: impl Fn(&mut State, Time) -> Result<T, CommandError>,
) -> Result<(T, State)> {
    loop {
        let StoredState { mut state, etag, now, older } = upgrade::view(job).await?.stored;
        let etag = etag.ok_or(Error::Refused(CommandError::NeverRan))?;
        let result = change(&mut state, now).map_err(Error::Refused)?;
        if older.is_some() {
            upgrade::open(job).await?;
        } else if job.state.replace(Some(&etag), state.clone()).await?.is_some() {
            return Ok((result, state));
        }
    }
}
