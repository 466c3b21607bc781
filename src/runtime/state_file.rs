//! Reads `_state/job.json`, and changes it by compare-and-swap alone.

use super::error::{Error, Result};
use crate::release::State;
use crate::storage::{Condition, ETag, PutOptions, Time, optional};
use crate::work::{FORMAT, WorkArea, envelope};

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

pub async fn read(work: &WorkArea) -> Result<StoredState> {
    let Some(stored) = optional(work.storage().get(STATE).await)? else { return Ok(StoredState::default()) };
    let stored_state = StoredState { etag: Some(stored.version.etag), now: stored.now, ..StoredState::default() };
    // Workers that wait read it again and again.
    if let Some(known) = work.last_state.lock().as_ref().filter(|it| it.etag == stored_state.etag) {
        return Ok(StoredState { state: known.state.clone(), ..stored_state });
    }
    match envelope::format_of(&stored.body).ok_or_else(|| damaged(work))? {
        FORMAT => {
            let state = envelope::decode(STATE, &stored.body).ok_or_else(|| damaged(work))?;
            Ok(work.last_state.lock().insert(StoredState { state, ..stored_state }).clone())
        }
        format if format > FORMAT => Err(Error::NewerFormat { address: work.storage().address(STATE), format }),
        format => Ok(StoredState { older: Some((format, stored.body)), ..stored_state }),
    }
}

/// The state after some work on `before`. A version that the work itself wrote or read saves a round trip.
pub async fn after(work: &WorkArea, before: &State) -> Result<State> {
    let known = work.last_state.lock().clone().filter(|it| it.state.token != before.token);
    match known {
        Some(stored_state) => Ok(stored_state.state),
        None => Ok(read(work).await?.state),
    }
}

pub fn damaged(work: &WorkArea) -> Error {
    Error::StateDamaged { address: work.storage().address(STATE) }
}

/// Replaces the version that was read as `from`. Of workers that race here one wins, and gets the state as it is stored.
pub async fn replace(work: &WorkArea, from: &StoredState, state: State) -> Result<Option<State>> {
    let state = State { token: uuid::Uuid::new_v4().to_string(), ..state };
    // The state vouches for the files that were written before it.
    work.storage().sync().await?;
    let options = PutOptions { is_durable: true, ..PutOptions::document(Condition::unchanged(from.etag.as_ref())) };
    let Some(version) = work.write_json(STATE, &envelope::to_json(&state), &options).await? else { return Ok(None) };
    let stored = StoredState { state, etag: Some(version.etag), now: version.modified, older: None };
    Ok(Some(work.last_state.lock().insert(stored).state.clone()))
}

/// Applies `change` to whatever the state is by now, if that `is_fit`. Returns the new state.
///
/// The candidate and the live generation change the state side by side, so losing a race is no reason to give up.
pub async fn update(
    work: &WorkArea,
    is_fit: impl Fn(&State) -> bool,
    change: impl Fn(&mut State),
) -> Result<Option<State>> {
    let mut known = work.last_state.lock().clone().filter(|it| is_fit(&it.state));
    loop {
        let stored_state = match known.take() {
            Some(stored_state) => stored_state,
            None => read(work).await?,
        };
        if !is_fit(&stored_state.state) {
            return Ok(None);
        }
        let mut state = stored_state.state.clone();
        change(&mut state);
        if let Some(stored) = Box::pin(replace(work, &stored_state, state)).await? {
            return Ok(Some(stored));
        }
    }
}

/// For a worker that asks whether its task still stands. Whoever looks at a damaged state next says what is wrong.
pub async fn current(work: &WorkArea) -> Result<State> {
    match read(work).await {
        Err(Error::StateDamaged { .. } | Error::NewerFormat { .. }) => Ok(State::default()),
        stored_state => Ok(stored_state?.state),
    }
}
