//! Does one task under its claim, and has the state deal with a failure that would only come again.

use futures::TryFutureExt;
use tokio_util::sync::CancellationToken;

use super::claimed_task::{ClaimedTask, Ending};
use super::error::{Error, Result};
use super::job::Job;
use super::state::State;
use super::tidy;
use crate::deploy::DeployState;
use crate::snapshot::DataError;
use crate::storage::Kind;
use crate::work::{Step, Task, data};

/// Other tasks of the generation may take the room that one has just given back.
const ROOM_ATTEMPTS: usize = 10;

/// `task` is one of the next tasks of `state`.
pub async fn perform(job: &Job, state: &State, task: Task, stop: &CancellationToken) -> Result<Ending> {
    if stop.is_cancelled() {
        return Ok(Ending::Stopped);
    }
    let booted = job.work.storage().last_restart().max(job.destination.last_restart());
    let deployment = state.deploy.current.as_ref().filter(|_| task.step.is_deploying());
    if deployment.and_then(|it| it.started).is_some_and(|started| booted > Some(started)) {
        tracing::warn!("the machine has restarted, so every report is compared again");
        return supersede(job, task, &|state| state.restart_deployment(DeployState::restart_after_boot)).await;
    }
    let error = match Box::pin(attempt(job, state, task, stop)).await {
        Err(error) => error,
        ending => return ending,
    };
    // The source still has what a new candidate needs, or has newer data.
    if let Some(candidate) = state.release.candidate.as_ref().filter(|it| it.epoch == task.epoch && !it.was_live) {
        let data = &state.release[candidate.generation].data;
        let may_be_old_damage = data.takes_pieces_over || booted > Some(candidate.options.began);
        if let Some(address) = error.damaged_file().filter(|_| may_be_old_damage) {
            tracing::warn!("{address} is missing or damaged, so the data is read again");
            let abandon = |state: &mut State| {
                state.note_damage();
                state.change_release(|release, _| release.abandon_candidate());
            };
            return supersede(job, task, &abandon).await;
        } else if let Some(cause) = error.of_storage().filter(|it| it.kind() == Kind::Full) {
            return give_room_back(job, task, &data.layout, &cause.to_string()).await;
        }
    }
    if error.is_confined_to_task() {
        let stand_back = |state: &mut State| {
            state.unprotect(task.epoch);
            error.damaged_file().inspect(|_| state.note_damage());
        };
        supersede(job, task, &stand_back).await?;
    }
    Err(error)
}

/// The data goes first, since even the state needs room to be written.
async fn give_room_back(job: &Job, task: Task, layout: &str, cause: &str) -> Result<Ending> {
    let mut attempts = 1..ROOM_ATTEMPTS;
    let give_up =
        |state: &mut State| state.change_release(|it, _| it.fail_candidate(DataError::NoRoom(cause.to_owned()), None));
    // The data of a candidate that has gone live meanwhile must stay.
    while job.state.current().await?.calls_for(task) {
        let mut files = job.work.list_all(&data::prefix(task.epoch)).await?;
        files.retain(|file| file.name != layout);
        job.work.delete_all(files).await?;
        match supersede(job, task, &give_up).await {
            Err(error) if error.of_storage().is_some_and(|it| it.kind() == Kind::Full) && attempts.next().is_some() => {
                job.work.storage().sweep().await?
            }
            ending => return ending,
        }
    }
    Ok(Ending::Superseded)
}

async fn supersede(job: &Job, task: Task, change: &(dyn Fn(&mut State) + Sync)) -> Result<Ending> {
    job.state.update(&|state| state.calls_for(task), change).await.map(|_| Ending::Superseded)
}

async fn attempt(job: &Job, seen: &State, task: Task, stop: &CancellationToken) -> Result<Ending> {
    let destination = match task.step {
        Step::Tidy => {
            let tidied = stop.run_until_cancelled(Box::pin(tidy::tidy(job, seen))).await;
            return tidied.map_or(Ok(Ending::Stopped), |result| result.map(|()| Ending::Done));
        }
        Step::Convert(_) | Step::Shuffle(_) => None,
        Step::Prepare => seen.release.candidate_generation().map(|it| &it.settings.destination),
        Step::Write(_) | Step::Deploy => seen.deploy.last_writer().map(|(_, destination)| destination),
    };
    if let Some(other) = destination.filter(|it| !it.is(&job.settings.destination)) {
        return Err(Error::OtherDestination(other.absolute.clone()));
    }
    let Some(claimed) = ClaimedTask::take(job, task).await? else { return Ok(Ending::Busy) };
    claimed
        .run(stop, |state| claimed.work(state, seen.phase_of(task)).map_err(|error| error.diagnosed(&job.work)))
        .await
}
