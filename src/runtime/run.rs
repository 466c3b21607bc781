//! One pass of the whole job, by a worker that stays until there is a result.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::find::Decided;
use super::job::Job;
use super::outcome::{Outcome, Verdict};
use super::upgrade::{find, notifying};
use super::worker::Worker;
use crate::release::{Candidate, CandidatePhase, Decision, RestartPolicy, SkipReason, State, decide_on_pause};

/// How often one pass looks at a source that keeps changing.
const LOOKS: usize = 5;

/// `None` if it was stopped. It has then saved its progress and released its claims.
pub async fn run(job: &Arc<Job>, force: bool, stop: &CancellationToken) -> Result<Option<Outcome>> {
    notifying(job, pass(job, force, stop).await).await
}

async fn pass(job: &Arc<Job>, force: bool, stop: &CancellationToken) -> Result<Option<Outcome>> {
    job.work.forget();
    let mut policy = RestartPolicy::first(force);
    let mut published_at_first = None;
    for _ in 0..LOOKS {
        let Some(found) =
            stop.run_until_cancelled(Box::pin(find(job, job.patient_finder(), policy))).await.transpose()?
        else {
            return Ok(None);
        };
        let published_before = *published_at_first.get_or_insert(published_epoch(&found.state));
        let worker = Worker::new(job, stop);
        if found.decision == Decision::Defer {
            let is_our_turn = |state: &State| !state.candidate_holds_up(force);
            match worker.work_until(found.state, is_our_turn).await {
                Ok(None) => return Ok(None),
                // The data that we waited for has given way to ours.
                Err(error) if !error.is_confined_to_task() => return Err(error),
                _ => continue,
            }
        }
        policy = RestartPolicy::Never;

        let Some(state) =
            worker.work_until(found.state.clone(), |state| is_done_with(state, found.state.epoch)).await?
        else {
            return Ok(None);
        };
        if let Some(outcome) = conclude(job, &found, &state, published_epoch(&state) != published_before) {
            return Ok(Some(outcome.minding_refusals(&state)));
        }
        tracing::info!("the source has changed");
    }
    Err(Error::SourceKeepsChanging)
}

fn published_epoch(state: &State) -> Option<u64> {
    state.published.as_ref().map(|published| published.epoch)
}

/// Whether all that was begun by `epoch` is finished or replaced. A pass does not stay for data that came later.
fn is_done_with(state: &State, epoch: u64) -> bool {
    published_epoch(state) > Some(epoch) && state.coming().is_none_or(|candidate| candidate.generation.id > epoch)
}

/// The result of a pass. `None` if the data that it followed is gone, and it must look again.
///
/// It is read from the state, since any step may have been another worker's.
fn conclude(job: &Job, found: &Decided, state: &State, has_published: bool) -> Option<Outcome> {
    let of_decision = |decision: &Decision| Some(Outcome::of_decision(decision, state, &job.source.address()));
    let published = state.published.as_ref().filter(|it| has_published && it.is_news());
    if let Some(paused) = &decide_on_pause(state).filter(|_| published.is_none()) {
        return of_decision(paused);
    }
    if let Some(Candidate { phase, generation, .. }) = followed(found, state, has_published) {
        match phase {
            CandidatePhase::Bad(flaw) => {
                return Some(Outcome::of_generation(Verdict::Failed, generation).because(flaw));
            }
            CandidatePhase::Held(_) => {
                return Some(Outcome::of_generation(Verdict::Blocked, generation).because(state.held()?.1));
            }
            CandidatePhase::Abandoned => return None,
            CandidatePhase::Converting { .. } | CandidatePhase::Shuffling { .. } | CandidatePhase::Passed => {}
        }
    }
    match (published, &found.decision) {
        (Some(published), _) => Some(Outcome::of_published(Verdict::Published, published)),
        (None, Decision::Begin(_) | Decision::Reconsider | Decision::InHand | Decision::Paused(_)) => None,
        (None, decision) => of_decision(decision),
    }
}

/// The candidate whose fate is the result: the one that the pass found, or a later one if nothing was published.
fn followed<'a>(found: &Decided, state: &'a State, has_published: bool) -> Option<&'a Candidate> {
    let candidate = state.candidate.as_ref()?;
    if candidate.generation.id > found.state.epoch {
        return (!has_published).then_some(candidate);
    }
    let at_first = found.state.candidate.as_ref().filter(|it| it.generation.id == candidate.generation.id)?;
    let was_reported = matches!(found.decision, Decision::Failed(_) | Decision::Blocked(SkipReason::Held(_)));
    (at_first.is_under_way() || was_reported).then_some(candidate)
}
