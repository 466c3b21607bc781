//! Makes a job's many writes at the pace that the store allows, and behind the fence that the store has.
//!
//! A write is first admitted by the `limiter`. Each attempt then takes the claim's expiry from the `fence`.

mod fence;
mod limiter;
mod open_files;

use std::num::NonZeroU32;

use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

pub use self::fence::Fence;
use self::limiter::{Answer, Limiter, Permit};
use super::retry::{limit_for, with_retry, with_timeout};
use super::{Attempt, Condition, Content, ETag, Fault, Kind, PutOptions, Result, Storage, Time, optional};

/// How many renewals of the claim a refused write waits through.
const FENCE_ROUNDS: usize = 30;

pub struct PacedStorage {
    storage: Storage,
    limiter: Limiter,
    turn: tokio::sync::Mutex<()>,
}

/// The right to make one write, with its first attempt already paced.
pub struct Admission<'a> {
    permit: Permit<'a>,
    first_attempt: Mutex<Option<SemaphorePermit<'a>>>,
}

impl PacedStorage {
    pub fn new(storage: Storage, parallelism: Option<u32>, max_per_second: NonZeroU32) -> Self {
        Self {
            storage,
            limiter: Limiter::new(parallelism, open_files::room_for_writes(), max_per_second),
            turn: Default::default(),
        }
    }

    /// Batches of writes get their turns one at a time, in the order in which they ask.
    pub async fn turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// Waits until a write of so many bytes may start. So nothing queues but the caller, and a stop is prompt.
    pub async fn admit(&self, bytes: usize) -> Admission<'_> {
        let permit = self.limiter.admit(bytes).await;
        Admission { first_attempt: permit.pace().await.into(), permit }
    }

    /// How many writes may come to be in flight at once.
    pub fn most_in_flight(&self) -> u64 {
        self.limiter.most_in_flight()
    }

    /// Creates a file with no fence. All but a small one goes in blocks.
    pub async fn upload(&self, name: &str, body: &Bytes, options: &PutOptions) -> Result<()> {
        const MOST_IN_ONE_REQUEST: usize = 8 << 20;
        let admission = self.admit(body.len()).await;
        let content = match body.len() {
            ..=MOST_IN_ONE_REQUEST => Content::Bytes(body.clone()),
            _ => {
                self.storage
                    .gather(
                        name,
                        futures::stream::iter(body.chunks(1 << 20)).map(|it| Result::<_>::Ok(it.to_vec())).boxed(),
                        options,
                    )
                    .await?
            }
        };
        let put = || with_timeout(limit_for(body.len()), self.storage.0.put(name, &content, options));
        send(&admission, put).await.map(drop).map_err(|fault| self.storage.error("write", name, fault))
    }

    /// Makes a write that was admitted. With a `fence`, it cannot replace what a successor has written.
    pub async fn put(
        &self,
        name: &str,
        content: &Content,
        options: &PutOptions,
        admission: Admission<'_>,
        fence: Option<&Fence>,
    ) -> Result<ETag> {
        let limit = limit_for(admission.permit.size() as usize);
        let put = |condition| async move {
            let options = PutOptions { condition, ..options.clone() };
            with_timeout(limit, self.storage.0.put(name, content, &options)).await.map(|version| version.etag)
        };
        let written = async {
            let Some(fence) = fence else { return send(&admission, || put(Condition::None)).await };
            for _ in 0..FENCE_ROUNDS {
                // We may freeze here, or the request may linger on its way. A successor writes only after
                // this expiry, so once it has written, the service refuses this write.
                match send(&admission, || fenced(fence, |expiry| put(Condition::Fence(expiry)))).await {
                    Err(fault) if self.has_expired(&fault) => {
                        fence.renewal().await;
                        continue;
                    }
                    Err(fault) if fault.kind == Kind::ConditionFailed => {}
                    result => return result,
                }
                // Perhaps the service refuses that condition for a missing blob. Creating one replaces nothing.
                match send(&admission, || fenced(fence, |_| put(Condition::Absent))).await {
                    Err(fault) if fault.kind == Kind::AlreadyExists => fence.renewal().await,
                    result => return result,
                }
            }
            Err(clocks_disagree())
        };
        written.await.map_err(|fault| self.storage.error("write", name, fault))
    }

    /// Deletes a blob, unless it has been written since the claim expired.
    pub async fn delete(&self, name: &str, admission: Admission<'_>, fence: &Fence) -> Result<()> {
        let delete = |expiry| async move {
            with_timeout(limit_for(0), self.storage.0.delete(name, &Condition::Fence(expiry))).await
        };
        let deleted = async {
            for _ in 0..FENCE_ROUNDS {
                match send(&admission, || fenced(fence, delete)).await {
                    Err(fault) if self.has_expired(&fault) => fence.renewal().await,
                    result => return result,
                }
            }
            Err(clocks_disagree())
        };
        optional(deleted.await.map_err(|fault| self.storage.error("delete", name, fault))).map(drop)
    }

    /// Whether a fenced request was refused only because it came after the claim's expiry.
    fn has_expired(&self, fault: &Fault) -> bool {
        fault.kind == Kind::ConditionFailed && self.storage.capabilities().fence.goes_by_the_clock()
    }
}

/// Retries a request, pacing each attempt and telling the limiter how it went.
async fn send<T, F: Future<Output = Attempt<T>>>(admission: &Admission<'_>, request: impl Fn() -> F) -> Attempt<T> {
    let Admission { permit, first_attempt } = admission;
    with_retry(|| async {
        let paced = first_attempt.lock().take();
        let _share_of_link = match paced {
            Some(share) => Some(share),
            None => permit.pace().await,
        };
        let (sent, limit) = (Instant::now(), limit_for(permit.size() as usize));
        let result = request().await;
        permit.report(match &result {
            Err(fault) if fault.is_transient() && sent.elapsed() >= limit => Answer::TimedOut,
            Err(fault) if fault.is_transient() => Answer::Refused,
            _ if sent.elapsed() < limit / 4 => Answer::Quick,
            _ => Answer::Slow,
        });
        result
    })
    .await
}

async fn fenced<T, F: Future<Output = Attempt<T>>>(fence: &Fence, request: impl FnOnce(Time) -> F) -> Attempt<T> {
    let expiry = fence.expiry().await;
    fence.watch(expiry, request(expiry)).await
}

fn clocks_disagree() -> Fault {
    Fault::new(Kind::Refused, "the store's time is after our claim's; the clocks of work area and destination disagree")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::mock::{Mock, refused, stored};

    #[tokio::test]
    async fn a_fence_that_is_refused_on_a_missing_blob_costs_one_request_and_no_renewal() {
        let service = Mock::start(|asked| match asked.header("if-none-match") {
            Some("*") => stored(),
            _ => refused(412, "ConditionNotMet"),
        })
        .await;
        let storage = Storage::azure(&format!("{}/account?sig=s", service.url), "container", "").unwrap();
        let (destination, fence) = (PacedStorage::new(storage, None, NonZeroU32::MAX), Fence::default());
        fence.extend(chrono::Utc::now(), Instant::now() + Duration::from_secs(600));

        let (content, options) = (Content::Bytes("{}".into()), PutOptions { is_report: true, ..PutOptions::default() });
        let write = destination.put("new", &content, &options, destination.admit(2).await, Some(&fence));
        tokio::time::timeout(Duration::from_secs(30), write).await.expect("it waits for a renewal").unwrap();
        assert_eq!(service.asked().len(), 2);
    }

    #[tokio::test]
    async fn in_a_folder_a_claim_that_expired_while_the_machine_slept_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (destination, fence) =
            (PacedStorage::new(Storage::folder(folder.path()), None, NonZeroU32::MAX), Fence::default());
        fence.extend(Time::default(), Instant::now() + Duration::from_secs(600));

        let (content, options) = (Content::Bytes("{}".into()), PutOptions { is_report: true, ..PutOptions::default() });
        let write = destination.put("new", &content, &options, destination.admit(2).await, Some(&fence));
        assert!(tokio::time::timeout(Duration::from_millis(500), write).await.is_err());
        assert!(!folder.path().join("new").exists());
    }
}
