//! Does one task under its claim, handing its step what that may touch.

use futures::TryFutureExt;
use tokio_util::sync::CancellationToken;

use crate::job::model::piece::Piece;
use crate::job::model::state::{Adoption, Candidate, CandidatePhase, Live, State};
use crate::job::model::task::{Phase, Step, Task};
use crate::job::steps::convert::Conversion;
use crate::job::steps::judge::Judge;
use crate::job::steps::{finish, plan, publish, rule, shuffle, tidy, upkeep};
use crate::job::store::claim::{Claim, Ending};
use crate::job::store::{data, results, state};
use crate::job::{Error, Job, Result};
use crate::reports::RefusedBlobs;
use crate::storage::Kind;
use crate::telemetry::logs::IN_SUMMARY;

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
    while task.is_current(&state::current(&job.work).await?) {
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
    state::update(&job.work, |state| task.is_current(state), change).await.map(|_| Ending::Superseded)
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
    let worker = Claimant { job, claim: &claim };
    claim.hold(stop, |state| worker.work(state, task.phase(seen)).map_err(|error| job.work.diagnose(error))).await
}

struct Claimant<'a> {
    job: &'a Job,
    claim: &'a Claim<'a>,
}

impl Claimant<'_> {
    /// Goes from phase to phase. `ready` is the one whose shared tasks were seen to be done, if it has any.
    async fn work(&self, state: State, ready: Option<Phase>) -> Result<()> {
        let (task, mut next) = (self.claim.task, Some(state));
        while let Some(state) = next
            && let Some(phase) = task.phase(&state).filter(|phase| !phase.is_shared() || Some(*phase) == ready)
        {
            self.claim.enter(phase);
            Box::pin(self.step(&state, phase)).await?;
            next = self.claim.take_new_state();
        }
        Ok(())
    }

    async fn save_result(&self, result: &impl serde::Serialize) -> Result<()> {
        if self.claim.halt.is_cancelled() {
            Ok(())
        } else {
            results::save(&self.job.work, self.claim.task, result).await
        }
    }

    async fn step(&self, state: &State, phase: Phase) -> Result<()> {
        let Job { work, destination, .. } = self.job;
        match (self.claim.task.step, &state.candidate, &state.live) {
            (Step::Convert(number), Some(candidate), _) => match self.convert(candidate, number).await? {
                Some(pieces) => self.save_result(&pieces).await,
                None => Ok(()),
            },
            (Step::Shuffle(number), Some(candidate), _) => self.shuffle(candidate, number).await,
            (Step::Judge, Some(candidate), _) => Box::pin(self.lead_candidate(state, candidate, phase)).await,
            (Step::Publish(batch), _, Some(live)) => self.save_result(&self.publish(live, batch).await?).await,
            (Step::Finish, _, Some(live)) => Box::pin(self.lead_live(state, live, phase)).await,
            (Step::Finish, _, None) => upkeep::delete_again(work, destination, state, self.claim).await,
            (Step::Convert(_) | Step::Shuffle(_) | Step::Judge, None, _)
            | (Step::Publish(_), _, None)
            | (Step::Tidy, ..) => Ok(()),
        }
    }

    async fn lead_candidate(&self, state: &State, candidate: &Candidate, phase: Phase) -> Result<()> {
        let Self { job: Job { work, destination, source, metrics, .. }, claim } = *self;
        let mut generation = candidate.generation.clone();
        let (epoch, is_public_already) = (generation.id, candidate.options.adoption == Some(Adoption::Finished));
        let next_phase = match phase {
            Phase::Converting { .. } => {
                let converted = match phase.is_shared() {
                    true => Some(results::read_all::<Vec<Piece>>(work, epoch, phase.steps()).await?.concat()),
                    false => self.convert(candidate, 0).await?,
                };
                let Some(converted) = converted.filter(|_| !claim.halt.is_cancelled()) else { return Ok(()) };
                let layout = &work.layout(&generation).await?;
                let judge = Judge { work, destination, layout, is_public_already };
                let judged = async {
                    let pieces = [judge.taken(candidate.donor.as_deref()).await?, converted].concat();
                    Ok(judge.judge(&mut generation, pieces).await?.phase)
                };
                let is_whole = async { Result::<_>::Ok(source.still_holds(&layout.place, &layout.parts).await?) };
                let (next_phase, true) = futures::try_join!(judged, is_whole)? else { return self.abandon().await };
                next_phase
            }
            Phase::Shuffling { round, tasks } => {
                if tasks == 1 {
                    self.shuffle(candidate, round).await?;
                }
                let layout = &work.layout(&generation).await?;
                Judge { work, destination, layout, is_public_already }
                    .end_round(&mut generation, round, tasks)
                    .await?
                    .phase
            }
            Phase::Ruling => return rule::rule(work, destination, state, candidate, metrics, claim).await,
            Phase::Starting | Phase::Planning | Phase::Publishing { .. } | Phase::DeletingAgain | Phase::Tidying => {
                return Ok(());
            }
        };
        if !matches!(next_phase, CandidatePhase::Shuffling { .. }) {
            tracing::info!("checked: {}", generation.totals);
            generation.warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
        }
        claim.update_state(|state| state.advance_candidate(&generation, &next_phase, claim.now())).await
    }

    /// `None` if the source has changed, and the candidate is given up.
    async fn convert(&self, candidate: &Candidate, number: usize) -> Result<Option<Vec<Piece>>> {
        let (Job { work, source, progress, .. }, generation) = (self.job, &candidate.generation);
        let (layout, rules) = (&work.layout(generation).await?, &generation.recipe.rules);
        let (epoch, checkpoint, halt) = (generation.id, &*self.claim.checkpoint, &self.claim.halt);
        match (Conversion { work, source, epoch, layout, rules, checkpoint, halt, progress }).convert(number).await {
            Err(Error::Storage(error))
                if (error.is_conflict() || error.is_missing())
                    && !source.still_holds(&layout.place, &layout.parts).await? =>
            {
                tracing::warn!("giving up on the data of {}, as it has changed: {error}", generation.time);
                self.abandon().await.map(|()| None)
            }
            pieces => pieces.map(Some),
        }
    }

    async fn abandon(&self) -> Result<()> {
        self.claim.update_state(|state| state.set_candidate_phase(CandidatePhase::Abandoned)).await
    }

    async fn shuffle(&self, Candidate { generation, .. }: &Candidate, number: usize) -> Result<()> {
        let (work, rules) = (&self.job.work, &generation.recipe.rules);
        shuffle::shuffle(work, generation.id, &work.catalog(generation).await?, number, rules).await?;
        self.job.progress.advance(1);
        Ok(())
    }

    async fn publish(&self, live: &Live, batch: usize) -> Result<RefusedBlobs> {
        let Job { work, destination, progress, .. } = self.job;
        publish::publish(work, destination, live, batch, progress, self.claim).await
    }

    async fn lead_live(&self, state: &State, live: &Live, phase: Phase) -> Result<()> {
        let Self { job: Job { work, destination, metrics, .. }, claim } = *self;
        match phase {
            Phase::Starting => plan::start(work, destination, state, live, claim).await,
            Phase::Planning => plan::plan(work, destination, state, live, claim).await,
            Phase::Publishing { .. } => {
                let mut refused = RefusedBlobs::default();
                match phase.is_shared() {
                    true => results::read_all(work, live.epoch, phase.steps())
                        .await?
                        .into_iter()
                        .for_each(|it| refused.add(it)),
                    false => refused = self.publish(live, 0).await?,
                }
                if claim.halt.is_cancelled() {
                    return Ok(());
                }
                finish::finish(work, destination, state, live, refused, metrics, claim).await
            }
            Phase::Converting { .. }
            | Phase::Shuffling { .. }
            | Phase::Ruling
            | Phase::DeletingAgain
            | Phase::Tidying => Ok(()),
        }
    }
}
