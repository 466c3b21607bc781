//! Reads `_state/job.json`, and changes it by compare-and-swap alone.

use super::error::{Error, Result};
use crate::release::State;
use crate::storage::{Condition, ETag, PutOptions, Time, optional};
use crate::work::{FORMAT, WorkArea, envelope};

pub const STATE: &str = "_state/job.json";

/// One version of the state.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub state: State,
    /// `None` in a work area that has no state yet.
    pub etag: Option<ETag>,
    /// The store's own clock when it was read.
    pub now: Time,
    /// The stored document with its format, if that is an earlier one. `state` is then empty.
    pub older: Option<(u32, Vec<u8>)>,
}

pub async fn read(work: &WorkArea) -> Result<Snapshot> {
    let Some(stored) = optional(work.storage().get(STATE).await)? else { return Ok(Snapshot::default()) };
    let snapshot = Snapshot { etag: Some(stored.version.etag), now: stored.now, ..Snapshot::default() };
    // Workers that wait read it again and again.
    if let Some(known) = work.last_state.lock().as_ref().filter(|it| it.etag == snapshot.etag) {
        return Ok(Snapshot { state: known.state.clone(), ..snapshot });
    }
    match envelope::format_of(&stored.body).ok_or_else(|| damaged(work))? {
        FORMAT => {
            let state = envelope::decode(STATE, &stored.body).ok_or_else(|| damaged(work))?;
            Ok(work.last_state.lock().insert(Snapshot { state, ..snapshot }).clone())
        }
        format if format > FORMAT => Err(Error::NewerFormat { address: work.storage().address(STATE), format }),
        format => Ok(Snapshot { older: Some((format, stored.body)), ..snapshot }),
    }
}

/// The state after some work on `before`. A version that the work itself wrote or read saves a round trip.
pub async fn after(work: &WorkArea, before: &State) -> Result<State> {
    let known = work.last_state.lock().clone().filter(|it| it.state.token != before.token);
    match known {
        Some(snapshot) => Ok(snapshot.state),
        None => Ok(read(work).await?.state),
    }
}

pub fn damaged(work: &WorkArea) -> Error {
    Error::StateDamaged { address: work.storage().address(STATE) }
}

/// Replaces the version that was read as `from`. Of workers that race here one wins, and gets the state as it is stored.
pub async fn replace(work: &WorkArea, from: &Snapshot, state: State) -> Result<Option<State>> {
    let state = State { token: uuid::Uuid::new_v4().to_string(), ..state };
    // The state vouches for the files that were written before it.
    work.storage().sync().await?;
    let options = PutOptions { is_durable: true, ..PutOptions::document(Condition::unchanged(from.etag.as_ref())) };
    let Some(version) = work.write_json(STATE, &envelope::to_json(&state), &options).await? else { return Ok(None) };
    let stored = Snapshot { state, etag: Some(version.etag), now: version.modified, older: None };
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
        let snapshot = match known.take() {
            Some(snapshot) => snapshot,
            None => read(work).await?,
        };
        if !is_fit(&snapshot.state) {
            return Ok(None);
        }
        let mut state = snapshot.state.clone();
        change(&mut state);
        if let Some(stored) = Box::pin(replace(work, &snapshot, state)).await? {
            return Ok(Some(stored));
        }
    }
}

/// For a worker that asks whether its task still stands. Whoever looks at a damaged state next says what is wrong.
pub async fn current(work: &WorkArea) -> Result<State> {
    match read(work).await {
        Err(Error::StateDamaged { .. } | Error::NewerFormat { .. }) => Ok(State::default()),
        snapshot => Ok(snapshot?.state),
    }
}
