//! The right to do one task, for as long as it is renewed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::claim_record::{self, Checkpoint, ClaimRecord, LEASE, StoredClaim};
use super::{WorkArea, envelope, results};
use crate::release::State;
use crate::runtime::{Error, Phase, Result, Task, state_file};
use crate::storage::{Condition, Fence, Time, Version};

/// While the checkpoint moves, and while it does not.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const IDLE_RENEWAL_INTERVAL: Duration = Duration::from_secs(4);
/// The lease, less the second that the store's clock may have rounded off.
const USABLE: Duration = Duration::from_secs(14);
/// For the writes in flight to be answered, once work has to end.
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

pub struct Claim<'a> {
    work: &'a WorkArea,
    pub task: Task,
    name: String,
    owner: String,
    is_inherited: bool,
    /// What earlier owners left unanswered.
    inherited_unsettled: Option<Time>,
    last_write: Mutex<Written>,
    /// The task was once found not to be current. The step may have left things out since, so a `resume` comes too late.
    has_lapsed: AtomicBool,
    /// What the step is doing. Once the state is in another phase, it has nothing more to say.
    phase: Mutex<Option<Phase>>,
    /// The token of the state that the step works from.
    premise: Mutex<String>,
    /// What the step's last change has made of the state.
    new_state: Mutex<Option<State>>,
    pub fence: Fence,
    /// Cancelled when the work should wind down. A step then returns without saving its result.
    pub halt: CancellationToken,
    /// As the last owner left it. Each renewal saves it.
    pub checkpoint: Arc<Checkpoint>,
}

#[derive(Clone)]
struct Written {
    version: Version,
    beat: u64,
    sent: Instant,
}

impl<'a> Claim<'a> {
    /// `None` if another worker has the task.
    pub async fn take(work: &'a WorkArea, task: Task) -> Result<Option<Self>> {
        let name = claim_record::name(task);
        // Most tasks have never been claimed, so trying saves a round trip.
        if let Some(claim) = Self::take_from(work, task, None).await? {
            return Ok(Some(claim));
        }
        match claim_record::read(work, &name).await? {
            Some(previous) if previous.is_live() => Ok(None),
            previous => Self::take_from(work, task, previous).await,
        }
    }

    async fn take_from(work: &'a WorkArea, task: Task, previous: Option<StoredClaim>) -> Result<Option<Self>> {
        let name = claim_record::name(task);
        let record = ClaimRecord {
            owner: uuid::Uuid::new_v4().to_string(),
            held: true,
            unsettled_until: previous.as_ref().and_then(|claim| claim.open_until()),
            progress: previous.as_ref().map(|claim| Arc::clone(&claim.record.progress)).unwrap_or_default(),
            ..ClaimRecord::default()
        };
        // Several workers may have seen it free, and its owner may be about to wake and renew it.
        // All write on the condition that it is as they read it, so one wins.
        let unchanged = Condition::unchanged(previous.as_ref().map(|claim| &claim.version.etag));
        let sent = Instant::now();
        let Some(version) = work.write(&name, &record, unchanged).await? else { return Ok(None) };
        Ok(Some(Self {
            work,
            task,
            name,
            owner: record.owner,
            is_inherited: previous.is_some(),
            inherited_unsettled: record.unsettled_until,
            last_write: Mutex::new(Written { version, beat: 0, sent }),
            has_lapsed: AtomicBool::new(false),
            phase: Mutex::default(),
            premise: Mutex::default(),
            new_state: Mutex::default(),
            fence: Fence::default(),
            halt: CancellationToken::new(),
            checkpoint: record.progress,
        }))
    }

    /// The store's clock.
    pub fn now(&self) -> Time {
        let written = self.last_write.lock();
        written.version.modified + written.sent.elapsed()
    }

    pub fn enter(&self, phase: Phase, state: &State) {
        (*self.phase.lock(), *self.premise.lock()) = (Some(phase), state.token.clone());
    }

    fn is_in_its_phase(&self, state: &State) -> bool {
        self.task.is_current(state) && self.task.phase(state) == *self.phase.lock()
    }

    /// Whether the job is still in the phase that the step has entered.
    pub async fn is_current(&self) -> Result<bool> {
        Ok(self.confirm(|state| self.is_in_its_phase(state)).await?.is_some())
    }

    async fn confirm(&self, is_fit: impl Fn(&State) -> bool) -> Result<Option<State>> {
        let state = Some(state_file::current(self.work).await?).filter(is_fit);
        let had_lapsed = self.has_lapsed.fetch_or(state.is_none(), Ordering::Relaxed);
        Ok(state.filter(|_| !had_lapsed))
    }

    /// Changes the state, unless it has moved on.
    pub async fn update_state(&self, change: impl Fn(&mut State)) -> Result<()> {
        if !self.has_lapsed.load(Ordering::Relaxed) {
            let new_state = state_file::update(self.work, |state| self.is_in_its_phase(state), change).await?;
            *self.new_state.lock() = new_state;
        }
        Ok(())
    }

    /// The state that the step has just written, if it has.
    pub fn take_new_state(&self) -> Option<State> {
        self.new_state.lock().take()
    }

    /// Runs `step` on the present state while renewing the claim, and releases it however that ends.
    pub async fn hold<F>(&self, stop: &CancellationToken, step: impl FnOnce(State) -> F) -> Result<Ending>
    where
        F: Future<Output = Result<()>>,
    {
        let ending = match self.supervise(stop, step).await {
            Err(error) => self.excuse_if_superseded(error, stop).await,
            ending => ending,
        };
        let released = timeout(RELEASE_TIMEOUT, self.release(&ending)).await;
        if !matches!(released, Ok(Ok(()))) {
            tracing::debug!("could not release {}; it will expire", self.name);
        }
        ending
    }

    /// What the state no longer lists is deleted, be it the step's own generation or one that it compares with.
    /// So a missing file is damage only if the state is still the one that the step works from.
    async fn excuse_if_superseded(&self, error: Error, stop: &CancellationToken) -> Result<Ending> {
        let is_current = if matches!(error, Error::Damaged { .. }) {
            // A report of damage advises `--force`, so it is never made on a guess.
            let unchanged = self.confirm(|state| state.token == *self.premise.lock());
            let Some(state) = stop.run_until_cancelled(unchanged).await else { return Ok(Ending::Stopped) };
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
        let Some(state) = state? else { return Ok(if self.is_inherited { Ending::Superseded } else { Ending::Done }) };
        let mut step = Box::pin(step(state));
        let interruption = tokio::select! {
            biased;
            renewing = self.renew_until_lost() => renewing.map(|()| Ending::Superseded),
            () = stop.cancelled() => Ok(Ending::Stopped),
            result = &mut step => return result.map(|()| Ending::Done),
        };
        self.halt.cancel();
        self.fence.close();
        let _ = timeout(GRACE, step).await;
        interruption
    }

    async fn has_result(&self) -> Result<bool> {
        Ok(!self.task.step.is_leading() && results::exists(self.work, self.task).await?)
    }

    /// Lets writes go on until the claim's present expiry. `None` if the task no longer stands.
    async fn open_fence(&self) -> Result<Option<State>> {
        // A successor changes the state and then reads the claims; we write the claim and then read the
        // state. So either it sees this expiry and waits it out, or we see its change and never use the expiry.
        let Written { version, sent, .. } = self.last_write.lock().clone();
        let state = self.confirm(|state| self.task.is_current(state)).await?;
        state.iter().for_each(|_| self.fence.extend(version.modified + LEASE, sent + USABLE));
        Ok(state)
    }

    async fn renew_until_lost(&self) -> Result<()> {
        let progress = || envelope::to_json(&self.checkpoint);
        let mut saved = progress();
        loop {
            let sent = self.last_write.lock().sent;
            sleep(RENEWAL_INTERVAL.saturating_sub(sent.elapsed())).await;
            while sent.elapsed() < IDLE_RENEWAL_INTERVAL && progress() == saved {
                sleep(RENEWAL_INTERVAL).await;
            }
            saved = progress();
            let is_still_ours = self.save(ClaimRecord { held: true, ..ClaimRecord::default() }).await?;
            if !is_still_ours || self.open_fence().await?.is_none() {
                return Ok(());
            }
        }
    }

    async fn release(&self, ending: &Result<Ending>) -> Result<()> {
        let complete = matches!(ending, Ok(Ending::Done));
        if complete && self.unsettled_until().is_none() {
            return self.remove().await;
        }
        let failure = ending.as_ref().err().map(ToString::to_string);
        self.save(ClaimRecord { complete, failure, ..ClaimRecord::default() }).await.map(drop)
    }

    fn unsettled_until(&self) -> Option<Time> {
        self.fence.unsettled_until().max(self.inherited_unsettled)
    }

    /// Writes the claim with the flags of `flags`. False if it is no longer ours.
    async fn save(&self, flags: ClaimRecord) -> Result<bool> {
        loop {
            let Written { version, beat, .. } = self.last_write.lock().clone();
            let record = ClaimRecord {
                owner: self.owner.clone(),
                beat: beat + 1,
                unsettled_until: self.unsettled_until(),
                progress: Arc::clone(&self.checkpoint),
                ..flags.clone()
            };
            let sent = Instant::now();
            if let Some(version) = self.work.write(&self.name, &record, Condition::Is(version.etag)).await? {
                *self.last_write.lock() = Written { version, beat: record.beat, sent };
                return Ok(true);
            }
            if !self.catch_up().await? {
                return Ok(false);
            }
        }
    }

    async fn remove(&self) -> Result<()> {
        loop {
            let etag = self.last_write.lock().version.etag.clone();
            if self.work.delete(&self.name, &etag).await? || !self.catch_up().await? {
                return Ok(());
            }
        }
    }

    /// The claim is not as we last wrote it. If it is still ours, a renewal that we abandoned has landed.
    async fn catch_up(&self) -> Result<bool> {
        let found = claim_record::read(self.work, &self.name).await?;
        let Some(ours) = found.filter(|claim| claim.record.owner == self.owner) else { return Ok(false) };
        let mut written = self.last_write.lock();
        (written.version, written.beat) = (ours.version, ours.record.beat);
        Ok(true)
    }
}
