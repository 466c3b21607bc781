//! One pass of the whole job, by a worker that stays until there is a result.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::find::Decided;
use super::job::Job;
use super::notify::notifying;
use super::outcome::{Outcome, Verdict, purpose_in_words};
use super::state::State;
use super::worker::Worker;
use crate::deploy::DeployPhase;
use crate::release::{Decision, GenerationId, Release, RestartPolicy, SkipReason, Stage, decide_on_pause};

/// How often one pass looks at a source that keeps changing.
const LOOKS: usize = 5;

/// `None` if it was stopped. It has then saved its progress and released its claims.
pub async fn run(job: &Arc<Job>, force: bool, stop: &CancellationToken) -> Result<Option<Outcome>> {
    let result = Box::pin(pass(job, force, stop)).await;
    if result.is_err()
        && let Err(error) = finish_without_the_source(job, stop).await
    {
        tracing::warn!("{error}");
    }
    notifying(job, result.or_else(|error| beside_exposure(job, error).map(Some))).await
}

/// A failure must not hide that something hidden may still be public.
fn beside_exposure(job: &Job, error: Error) -> Result<Outcome> {
    let is_exposed = |state: &State| state.release.exposure(&job.settings).in_words().is_some();
    match job.state.last_seen().filter(|state| is_exposed(state) && !error.is_wrong_setting()) {
        Some(state) => Ok(Outcome::failed(error).minding_exposure(&state.release, &job.settings)),
        None => Err(error),
    }
}

/// New data has failed before the published generation had its turn. That may have to be refilled, or to lose something.
async fn finish_without_the_source(job: &Arc<Job>, stop: &CancellationToken) -> Result<()> {
    let Some(state) = job.state.last_seen().filter(|it| it.release.must_go_on()) else { return Ok(()) };
    if state.deploy.current.as_ref().is_some_and(|it| it.phase == DeployPhase::Starting) {
        Worker::for_live_only(job, stop).work_until(state, |state| state.release.live.is_none()).await?;
    }
    Ok(())
}

async fn pass(job: &Arc<Job>, force: bool, stop: &CancellationToken) -> Result<Option<Outcome>> {
    job.forget();
    let (mut policy, mut published_at_first) = (RestartPolicy::first(force), None);
    for _ in 0..LOOKS {
        let Some(found) = stop.run_until_cancelled(Box::pin(job.patient_finder().find(policy))).await.transpose()?
        else {
            return Ok(None);
        };
        let published_before = *published_at_first.get_or_insert(published_epoch(&found.state));
        let worker = Worker::new(job, stop);
        if found.decision == Decision::Defer {
            let is_our_turn = |state: &State| !state.release.candidate_holds_up(force);
            match worker.work_until(found.state, is_our_turn).await {
                Ok(None) => return Ok(None),
                Err(error) if !error.is_confined_to_task() => return Err(error),
                // The data that we waited for has given way to ours.
                _ => continue,
            }
        }
        policy = RestartPolicy::Never;
        let state = match worker.work_until(found.state.clone(), |state| is_done_with(state, found.state.epoch)).await {
            Ok(Some(state)) => state,
            Ok(None) => return Ok(None),
            Err(error) if error.damaged_file().is_some() => {
                return Err(error.beside(waiting_data(job, &found.decision).await));
            }
            Err(error) => return Err(error),
        };
        if let Some(outcome) = conclude(job, &found, &state.release, published_epoch(&state) != published_before) {
            let outcome = outcome.minding_refusals(&state.release).minding_exposure(&state.release, &job.settings);
            return Ok(Some(outcome.beside_newer_data(found.not_ready).with_data_warnings(&job.work).await));
        }
        tracing::info!("the source has changed");
    }
    Err(Error::SourceKeepsChanging)
}

fn published_epoch(state: &State) -> Option<u64> {
    state.release.published.as_ref().map(|published| published.epoch)
}

/// Whether all that was begun by `epoch` is finished or replaced. A pass does not stay for data that came later.
fn is_done_with(state: &State, epoch: u64) -> bool {
    published_epoch(state) > Some(epoch) && state.release.coming().is_none_or(|candidate| candidate.epoch > epoch)
}

/// Says which data waits for a person, if any does.
async fn waiting_data(job: &Job, decision: &Decision) -> Option<String> {
    let held = job.state.current().await.ok().and_then(|state| state.release.held()).map(|held| held.to_string());
    let Decision::Waiting(undone @ SkipReason::Undone(_)) = decision else { return held };
    held.or(Some(undone.in_words(&job.source.address())))
}

/// The result of a pass. `None` if the data that it followed is gone, and it must look again.
///
/// It is read from the state, since any step may have been another worker's.
fn conclude(job: &Job, found: &Decided, release: &Release, has_published: bool) -> Option<Outcome> {
    let is_followed = |generation: GenerationId| is_followed(found, generation, has_published);
    let candidate = release.candidate.as_ref().filter(|it| is_followed(it.generation));
    let held = release.guard_hold().filter(|(it, _)| is_followed(it.id)).and(release.held());
    let decision = match (decide_on_pause(release).filter(|_| !has_published), candidate.map(|it| &it.stage), held) {
        (Some(paused), ..) => paused,
        (_, Some(Stage::Abandoned), _) => return None,
        (_, Some(Stage::Bad { error, .. }), _) => Decision::Failed(SkipReason::Bad(error.clone())),
        (_, _, Some(held)) => Decision::Blocked(SkipReason::Held(held)),
        _ => match &found.decision {
            // What the pass has found to be bad, held or paused is so no longer.
            Decision::Failed(SkipReason::Bad(_)) | Decision::Blocked(SkipReason::Held(_)) | Decision::Paused(_) => {
                Decision::InHand
            }
            decision => decision.clone(),
        },
    };
    let outcome = Outcome::of_decision(&decision, release, &job.source.address());
    let Some(published) = release.published.as_ref().filter(|_| has_published) else {
        return (outcome.state != Verdict::Due).then_some(outcome);
    };
    if outcome.state.needs_a_person() {
        return Some(Outcome { written: published.written, deleted: published.deleted, ..outcome });
    }
    let reason = purpose_in_words(published.purpose, release[published.generation].number);
    Some(Outcome { reason, ..Outcome::of_published(Verdict::Published, release) })
}

/// Whether what became of a generation is the result: the pass has found it, or it came later and nothing was published.
fn is_followed(Decided { decision, state, .. }: &Decided, generation: GenerationId, has_published: bool) -> bool {
    let release = &state.release;
    let reported = match decision {
        Decision::Failed(SkipReason::Bad(_)) => release.candidate_generation(),
        Decision::Blocked(SkipReason::Held(_)) => release.guard_hold().map(|(it, _)| it),
        _ => None,
    };
    let mut found = release.coming().map(|it| it.generation).into_iter().chain(reported.map(|it| it.id));
    found.any(|it| it == generation) || (generation.0 > state.epoch && !has_published)
}
