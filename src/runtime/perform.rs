//! Does one task under its claim, and has the state deal with a failure that would only come again.

use futures::TryFutureExt;
use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::Job;
use super::schedule::{Step, Task};
use super::steps::Steps;
use super::{state_file, tidy};
use crate::release::{Candidate, CandidatePhase, State};
use crate::storage::Kind;
use crate::work::{Claim, Ending, data};

/// Other tasks of the generation may take the room that one has just given back.
const ROOM_ATTEMPTS: usize = 10;

/// `task` is one of the next tasks of `state`.
pub async fn perform(job: &Job, state: &State, task: Task, stop: &CancellationToken) -> Result<Ending> {
    if stop.is_cancelled() {
        return Ok(Ending::Stopped);
    }
    let booted = job.work.storage().last_restart().max(job.destination.last_restart());
    let live = state.live.as_ref().filter(|_| task.step.is_live());
    if live.and_then(|it| it.started).is_some_and(|started| booted > Some(started)) {
        tracing::warn!("the machine has restarted, so every report is compared again");
        return supersede(job, task, State::restart_live_after_boot).await;
    }
    let ending = Box::pin(attempt(job, state, task, stop)).await;
    // The source still has what such a candidate needs, or has newer data.
    let candidate = state.candidate.as_ref().filter(|it| it.generation.id == task.epoch && !it.was_undone);
    match (&ending, candidate) {
        (Err(Error::Damaged { address }), Some(it)) if it.donor.is_some() || booted > Some(it.options.began) => {
            tracing::warn!("{address} is missing or damaged, so the data is read again");
            let abandon = |state: &mut State| {
                state.note_damage();
                state.set_candidate_phase(CandidatePhase::Abandoned);
            };
            supersede(job, task, abandon).await
        }
        (Err(Error::Storage(cause)), Some(candidate)) if cause.kind() == Kind::Full => {
            give_room_back(job, task, candidate, &cause.to_string()).await
        }
        (Err(error), _) if error.is_confined_to_task() => {
            let stand_back = |state: &mut State| {
                state.unprotect(task.epoch);
                if matches!(error, Error::Damaged { .. }) {
                    state.note_damage();
                }
            };
            supersede(job, task, stand_back).await.and(ending)
        }
        _ => ending,
    }
}

/// The data goes first, since even the state needs room to be written.
async fn give_room_back(job: &Job, task: Task, candidate: &Candidate, cause: &str) -> Result<Ending> {
    let mut attempts = 1..ROOM_ATTEMPTS;
    // The data of a candidate that has gone live meanwhile must stay.
    while task.is_current(&state_file::current(&job.work).await?) {
        let mut files = job.work.list_all(&data::prefix(task.epoch)).await?;
        files.retain(|file| file.name != candidate.generation.layout);
        job.work.delete_all(files).await?;
        match supersede(job, task, |state| state.give_up_for_lack_of_room(cause)).await {
            Err(Error::Storage(error)) if error.kind() == Kind::Full && attempts.next().is_some() => {
                job.work.storage().sweep().await?
            }
            ending => return ending,
        }
    }
    Ok(Ending::Superseded)
}

async fn supersede(job: &Job, task: Task, change: impl Fn(&mut State)) -> Result<Ending> {
    state_file::update(&job.work, |state| task.is_current(state), change).await.map(|_| Ending::Superseded)
}

async fn attempt(job: &Job, seen: &State, task: Task, stop: &CancellationToken) -> Result<Ending> {
    let generation = match task.step {
        Step::Tidy => {
            let tidied = stop.run_until_cancelled(Box::pin(tidy::tidy(&job.work, seen))).await;
            return tidied.map_or(Ok(Ending::Stopped), |result| result.map(|()| Ending::Done));
        }
        Step::Convert(_) | Step::Shuffle(_) => None,
        Step::Judge => seen.candidate.as_ref().map(|it| &it.generation),
        Step::Publish(_) | Step::Finish => {
            seen.live.as_ref().map(|it| &it.generation).or(seen.ledger.latest.as_ref().map(|it| &it.generation))
        }
    };
    if let Some(other) = generation.map(|it| &it.recipe.destination).filter(|it| !it.is(&job.recipe.destination)) {
        return Err(Error::OtherDestination(other.absolute.clone()));
    }
    let Some(claim) = Claim::take(&job.work, task).await? else { return Ok(Ending::Busy) };
    let worker = Steps { job, claim: &claim };
    claim.hold(stop, |state| worker.work(state, task.phase(seen)).map_err(|error| job.work.diagnose(error))).await
}
