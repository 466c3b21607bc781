//! Reads `_state/job.json`, and changes it by compare-and-swap alone.

use parking_lot::Mutex;

use super::error::{Error, Result};
use super::state::State;
use crate::storage::{Condition, ETag, PutOptions, Time, optional};
use crate::work::{self, FORMAT, WorkArea, envelope};

pub const STATE: &str = "_state/job.json";

/// One version of the state.
#[derive(Clone, Default)]
pub struct StoredState {
    pub state: State,
    /// `None` in a work area that has no state yet.
    pub etag: Option<ETag>,
    /// The store's own clock when it was read.
    pub now: Time,
    /// The stored document with its format, if that is an earlier one. `state` is then empty.
    pub older: Option<(u32, Vec<u8>)>,
}

pub struct StateFile {
    work: WorkArea,
    /// The version that this worker has last read or written.
    last: Mutex<Option<StoredState>>,
}

impl StateFile {
    pub fn new(work: WorkArea) -> Self {
        Self { work, last: Mutex::default() }
    }

    pub fn forget(&self) {
        *self.last.lock() = None;
    }

    pub fn last_seen(&self) -> Option<State> {
        self.last.lock().as_ref().map(|it| it.state.clone())
    }

    pub async fn read(&self) -> Result<StoredState> {
        let Some(stored) = optional(self.work.storage().get(STATE).await)? else { return Ok(StoredState::default()) };
        let found = StoredState { etag: Some(stored.version.etag), now: stored.now, ..StoredState::default() };
        // Workers that wait read the same version again and again.
        if let Some(known) = self.last.lock().as_ref().filter(|it| it.etag == found.etag) {
            return Ok(StoredState { state: known.state.clone(), ..found });
        }
        match envelope::format_of(&stored.body).ok_or_else(|| self.damaged())? {
            FORMAT => {
                let state = envelope::decode(STATE, &stored.body).ok_or_else(|| self.damaged())?;
                Ok(self.last.lock().insert(StoredState { state, ..found }).clone())
            }
            format if format > FORMAT => {
                Err(Error::NewerFormat { address: self.work.storage().address(STATE), format })
            }
            format => Ok(StoredState { older: Some((format, stored.body)), ..found }),
        }
    }

    /// The state after some work on `before`. A version that the work itself wrote or read saves a round trip.
    pub async fn after(&self, before: &State) -> Result<State> {
        let known = self.last.lock().clone().filter(|it| it.state.token != before.token);
        match known {
            Some(stored) => Ok(stored.state),
            None => Ok(self.read().await?.state),
        }
    }

    /// For a worker that asks whether its task still stands. Whoever looks at a damaged state next says what is wrong.
    pub async fn current(&self) -> work::Result<State> {
        match self.read().await {
            Err(Error::Work(error)) => Err(error),
            stored => Ok(stored.unwrap_or_default().state),
        }
    }

    pub fn damaged(&self) -> Error {
        Error::StateDamaged { address: self.work.storage().address(STATE) }
    }

    /// Replaces the version that has `etag`. Of workers that race here one wins, and gets the state as it is stored.
    pub async fn replace(&self, etag: Option<&ETag>, state: State) -> Result<Option<State>> {
        let state = State { token: uuid::Uuid::new_v4().to_string(), ..state };
        // The state vouches for the files that were written before it.
        self.work.storage().sync().await?;
        let options = PutOptions { is_durable: true, ..PutOptions::document(Condition::unchanged(etag)) };
        let Some(version) = self.work.write_json(STATE, &envelope::to_json(&state), &options).await? else {
            return Ok(None);
        };
        let stored = StoredState { state, etag: Some(version.etag), now: version.modified, older: None };
        Ok(Some(self.last.lock().insert(stored).state.clone()))
    }

    /// Applies `change` to whatever the state is by now, if that `is_fit`. Returns the new state.
    ///
    /// The candidate and the deployment change the state side by side, so losing a race is no reason to give up.
    pub async fn update(
        &self,
        is_fit: &(dyn Fn(&State) -> bool + Sync),
        change: &(dyn Fn(&mut State) + Sync),
    ) -> Result<Option<State>> {
        let mut known = self.last.lock().clone().filter(|it| is_fit(&it.state));
        loop {
            let StoredState { mut state, etag, .. } = match known.take() {
                Some(stored) => stored,
                None => self.read().await?,
            };
            if !is_fit(&state) {
                return Ok(None);
            }
            change(&mut state);
            if let Some(stored) = Box::pin(self.replace(etag.as_ref(), state)).await? {
                return Ok(Some(stored));
            }
        }
    }
}
