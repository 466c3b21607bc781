//! What a claim lends to the writes made under it.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::storage::{Attempt, Kind, Time};

/// Hands out the claim's expiry, and remembers the latest expiry on a write that may still land.
#[derive(Default)]
pub struct Fence {
    state: Mutex<Expiries>,
    extended: Notify,
}

#[derive(Default)]
struct Expiries {
    /// The expiry by the store's clock, and a moment by ours that is safely before it.
    lease: Option<(Time, Instant)>,
    unsettled_until: Option<Time>,
}

impl Fence {
    pub fn extend(&self, expiry: Time, usable_until: Instant) {
        self.state.lock().lease = Some((expiry, usable_until));
        self.extended.notify_waiters();
    }

    /// No further write starts, though one may be waiting for a retry.
    pub fn close(&self) {
        self.state.lock().lease = None;
    }

    pub fn unsettled_until(&self) -> Option<Time> {
        self.state.lock().unsettled_until
    }

    /// Returns at the next renewal, which also shows that the claim still holds.
    pub async fn renewal(&self) {
        self.extended.notified().await;
    }

    /// The expiry to put on a write. Waits while renewals are overdue.
    pub async fn expiry(&self) -> Time {
        loop {
            let extended = self.extended.notified();
            if let Some((expiry, _)) = self.state.lock().lease.filter(|(_, until)| Instant::now() < *until) {
                return expiry;
            }
            extended.await;
        }
    }

    /// Runs a write that carries `expiry`. If it gets no clear answer, or is dropped, it is unsettled.
    pub async fn watch<T>(&self, expiry: Time, write: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        let mut sent = SentWrite { fence: self, expiry, is_answered: false };
        let result = write.await;
        sent.is_answered = match &result {
            Ok(_) => true,
            Err(fault) => fault.kind != Kind::Unanswered,
        };
        result
    }
}

/// Marks the fence when it is dropped without an answer.
struct SentWrite<'a> {
    fence: &'a Fence,
    expiry: Time,
    is_answered: bool,
}

impl Drop for SentWrite<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            let mut state = self.fence.state.lock();
            state.unsettled_until = state.unsettled_until.max(Some(self.expiry));
        }
    }
}
