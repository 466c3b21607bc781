//! Runs a step under its claim, for as long as the state calls for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::job::Job;
use super::schedule::Phase;
use super::state::State;
use crate::deploy::{DeployCheckpoint, Deployer};
use crate::snapshot::ConvertCheckpoint;
use crate::storage::Upload;
use crate::work::{self, Claim, Task, claim_record, results};

/// A claim is renewed this often while its checkpoint moves, and this often while it does not.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const IDLE_RENEWAL_INTERVAL: Duration = Duration::from_secs(4);
/// Once work has to end, the writes in flight get this long to be answered.
const GRACE: Duration = Duration::from_secs(2);
/// If the claim cannot be released within this time, it is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// How an attempt at a task ended, if it did not fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Done,
    /// Another worker has the claim.
    Busy,
    /// The state has moved on, or another worker has taken the claim over.
    Superseded,
    /// This worker was asked to stop.
    Stopped,
}

/// How far a task has come. Each renewal of its claim saves this.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub convert: ConvertCheckpoint,
    pub deploy: DeployCheckpoint,
    /// The copy of a large part that is on its way to the work area's top level.
    pub copy: Upload,
}

pub struct ClaimedTask<'a> {
    pub job: &'a Job,
    pub claim: Claim<'a>,
    pub checkpoint: Checkpoint,
    /// The task was once found not to be current. The step may have left things out since, so a `resume` comes too late.
    has_lapsed: AtomicBool,
    /// What the step is doing. Once the state is in another phase, the step has nothing more to say.
    phase: Mutex<Option<Phase>>,
    /// The token of the state that the step works from.
    premise: Mutex<String>,
    /// What the step's last change has made of the state.
    new_state: Mutex<Option<State>>,
}

impl<'a> ClaimedTask<'a> {
    /// `None` if another worker has the task.
    pub async fn take(job: &'a Job, task: Task) -> Result<Option<Self>> {
        let Some(claim) = Claim::take(&job.work, task).await? else { return Ok(None) };
        let (checkpoint, (has_lapsed, phase, premise, new_state)) =
            (claim.first_record.checkpoint(), Default::default());
        Ok(Some(Self { job, claim, checkpoint, has_lapsed, phase, premise, new_state }))
    }

    pub fn deployer<'s>(&'s self, state: &'s State) -> Deployer<'s> {
        let Job { work, destination, .. } = self.job;
        Deployer { work, destination, state: &state.deploy, claim: &self.claim, checkpoint: &self.checkpoint.deploy }
    }

    pub fn enter(&self, phase: Phase, state: &State) {
        (*self.phase.lock(), *self.premise.lock()) = (Some(phase), state.token.clone());
    }

    fn is_in_its_phase(&self, state: &State) -> bool {
        state.phase_of(self.claim.task).is_some_and(|phase| Some(phase) == *self.phase.lock())
    }

    /// Whether the job is still in the phase that the step has entered.
    pub async fn is_current(&self) -> work::Result<bool> {
        Ok(self.confirm(&|state| self.is_in_its_phase(state)).await?.is_some())
    }

    async fn confirm(&self, is_fit: &(dyn Fn(&State) -> bool + Sync)) -> work::Result<Option<State>> {
        let state = Some(self.job.state.current().await?).filter(is_fit);
        let had_lapsed = self.has_lapsed.fetch_or(state.is_none(), Ordering::Relaxed);
        Ok(state.filter(|_| !had_lapsed))
    }

    /// Changes the state, unless it has moved on.
    pub async fn update_state(&self, change: &(dyn Fn(&mut State) + Sync)) -> Result<()> {
        if !self.has_lapsed.load(Ordering::Relaxed) {
            let new_state = self.job.state.update(&|state| self.is_in_its_phase(state), change).await?;
            *self.new_state.lock() = new_state;
        }
        Ok(())
    }

    /// The state that the step has just written, if it has.
    pub fn take_new_state(&self) -> Option<State> {
        self.new_state.lock().take()
    }

    /// Runs `step` on the present state while renewing the claim, and releases the claim however that ends.
    pub async fn run<F>(&self, stop: &CancellationToken, step: impl FnOnce(State) -> F) -> Result<Ending>
    where
        F: Future<Output = Result<()>>,
    {
        let ending = match self.supervise(stop, step).await {
            Err(error) => self.excuse_if_superseded(error, stop).await,
            ending => ending,
        };
        let (is_complete, failure) =
            (matches!(ending, Ok(Ending::Done)), ending.as_ref().err().map(ToString::to_string));
        let released = timeout(RELEASE_TIMEOUT, self.claim.release(is_complete, failure, self.progress())).await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::debug!("could not release {}; it will expire", claim_record::name(self.claim.task));
        }
        ending
    }

    fn progress(&self) -> Box<RawValue> {
        serde_json::value::to_raw_value(&self.checkpoint).expect("stored types have text keys")
    }

    /// What the state no longer lists is deleted, be it the step's own snapshot or one that it compares with.
    /// So a missing file is damage only if the state is still the one that the step works from.
    async fn excuse_if_superseded(&self, error: Error, stop: &CancellationToken) -> Result<Ending> {
        let is_current = if error.damaged_file().is_some() {
            // A report of damage advises `--force`, so it is never made on a guess.
            let is_unchanged = |state: &State| state.token == *self.premise.lock();
            let Some(state) = stop.run_until_cancelled(self.confirm(&is_unchanged)).await else {
                return Ok(Ending::Stopped);
            };
            state?.is_some()
        } else {
            !matches!(timeout(RELEASE_TIMEOUT, self.is_current()).await, Ok(Ok(false)))
        };
        if is_current { Err(error) } else { Ok(Ending::Superseded) }
    }

    /// Drops `step` on return, which marks its unanswered writes on the fence.
    async fn supervise<F>(&self, stop: &CancellationToken, step: impl FnOnce(State) -> F) -> Result<Ending>
    where
        F: Future<Output = Result<()>>,
    {
        // A finished task has no claim, so getting one proves nothing. The result is asked for before the state:
        // tidying deletes it only once the task is over, which the state then shows.
        let Some(is_done) = stop.run_until_cancelled(self.has_result()).await else { return Ok(Ending::Stopped) };
        if is_done? {
            return Ok(Ending::Done);
        }
        let Some(state) = stop.run_until_cancelled(self.open_fence()).await else { return Ok(Ending::Stopped) };
        // The job may only be paused, so what an earlier owner has saved must stay.
        let Some(state) = state? else {
            return Ok(if self.claim.is_inherited { Ending::Superseded } else { Ending::Done });
        };
        let mut step = Box::pin(step(state));
        let interruption = tokio::select! {
            biased;
            renewing = self.renew_until_lost() => renewing.map(|()| Ending::Superseded),
            () = stop.cancelled() => Ok(Ending::Stopped),
            result = &mut step => return result.map(|()| Ending::Done),
        };
        self.claim.halt.cancel();
        self.claim.fence.close();
        let _ = timeout(GRACE, step).await;
        interruption
    }

    async fn has_result(&self) -> Result<bool> {
        Ok(!self.claim.task.step.is_leading() && results::exists(&self.job.work, self.claim.task).await?)
    }

    /// Lets writes go on until the claim's present expiry. `None` if the task no longer stands.
    async fn open_fence(&self) -> Result<Option<State>> {
        // A successor changes the state and then reads the claims; we write the claim and then read the
        // state. So either it sees this expiry and waits it out, or we see its change and never use the expiry.
        let (expiry, deadline) = self.claim.expiry();
        let state = self.confirm(&|state| state.calls_for(self.claim.task)).await?;
        state.iter().for_each(|_| self.claim.fence.extend(expiry, deadline));
        Ok(state)
    }

    async fn renew_until_lost(&self) -> Result<()> {
        let mut saved = self.progress();
        loop {
            let renewed = self.claim.last_renewed();
            sleep(RENEWAL_INTERVAL.saturating_sub(renewed.elapsed())).await;
            while renewed.elapsed() < IDLE_RENEWAL_INTERVAL && self.progress().get() == saved.get() {
                sleep(RENEWAL_INTERVAL).await;
            }
            saved = self.progress();
            if !self.claim.renew(saved.clone()).await? || self.open_fence().await?.is_none() {
                return Ok(());
            }
        }
    }
}
