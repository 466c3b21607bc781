//! Makes an operator's requests, each by one compare-and-swap. So they are safe beside running workers.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::Job;
use super::outcome::{Outcome, Verdict};
use super::schedule::Task;
use super::state_file;
use super::upgrade::notifying;
use super::worker::Worker;
use crate::compat::upgrade;
use crate::inspect::rollback;
use crate::release::{CommandError, Live, Purpose, Request, State};
use crate::work::claim_record;

/// Returns the number of the generation that the next run or timer publishes.
pub async fn approve(job: &Job, number: Option<u64>) -> Result<u64> {
    Ok(ask(job, |state, request| state.approve(number, request)).await?.0)
}

/// Returns once no worker will start another write, other than for a rollback.
pub async fn pause(job: &Job, reason: Option<&str>) -> Result<()> {
    let pause = |state: &mut State, request: Request| {
        state.pause(reason, request.now);
        Ok(())
    };
    let ((), mut state) = ask(job, pause).await?;
    // A worker writes its claim and then reads the state. So either we see its claim, or it sees the pause.
    loop {
        let must_stop = |task: Task| task.step.is_live() && !task.is_current(&state);
        if !claim_record::read_all(&job.work, must_stop).await?.iter().any(|(_, claim)| claim.is_live()) {
            return Ok(());
        }
        tokio::time::sleep(claim_record::POLL).await;
        state = state_file::read(&job.work).await?.state;
        if state.pause.is_none() {
            return Err(Error::Overtaken);
        }
    }
}

pub async fn resume(job: &Job) -> Result<()> {
    ask(job, |state, _| state.resume()).await.map(drop)
}

/// `None` if it was stopped. Any worker then finishes it.
pub async fn roll_back(
    job: &Arc<Job>,
    to: Option<u64>,
    force: bool,
    stop: &CancellationToken,
) -> Result<Option<Outcome>> {
    rollback::expect_no_loss(job, to, force).await?;
    let (number, state) = ask(job, |state, request| state.roll_back(to, request)).await?;
    let is_over = |state: &State| !state.live.as_ref().is_some_and(Live::is_rollback);
    let Some(state) = Worker::for_live_only(job, stop).work_until(state, is_over).await? else { return Ok(None) };
    let restored = state.published.as_ref().filter(|it| it.generation.number == number).ok_or(Error::Overtaken)?;
    let outcome = Outcome::of_published(Verdict::Published, restored);
    let outcome = outcome.because(format_args!("generation {number} is restored")).minding_refusals(&state);
    notifying(job, Ok(Some(outcome))).await
}

/// Writes the reports that are missing or different. `None` if it was stopped.
pub async fn repair(job: &Arc<Job>, stop: &CancellationToken) -> Result<Option<()>> {
    let ((), state) = ask(job, State::repair).await?;
    let is_over = |state: &State| state.live.as_ref().is_none_or(|live| live.purpose != Purpose::Repair);
    let Some(state) = Worker::for_live_only(job, stop).work_until(state, is_over).await? else { return Ok(None) };
    state.remainder().map_or(Ok(Some(())), |remainder| Err(Error::BlobsRefused(remainder.refused.clone())))
}

/// Returns what `change` did, and the state after it. A refusal changes nothing, not even the work area's format.
async fn ask<T>(job: &Job, change: impl Fn(&mut State, Request) -> Result<T, CommandError>) -> Result<(T, State)> {
    loop {
        let stored_state = upgrade::view(job).await?.stored_state;
        if stored_state.etag.is_none() {
            return Err(Error::Refused(CommandError::NeverRan));
        }
        let mut state = stored_state.state.clone();
        let request = Request { now: stored_state.now, destination: &job.recipe.destination, writing: &job.writing };
        let result = change(&mut state, request).map_err(Error::Refused)?;
        if stored_state.older.is_some() {
            upgrade::open(job).await?;
        } else if state_file::replace(&job.work, &stored_state, state.clone()).await?.is_some() {
            return Ok((result, state));
        }
    }
}
