//! Where reports are public: paced and fenced writes and deletes.

use std::num::NonZeroU32;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::scope::Scope;
use crate::mapping::Rules;
use crate::snapshot::LetterCase;
use crate::storage::paced::open_files;
use crate::storage::retry::{limit_for, with_retry, with_timeout};
use crate::storage::{
    self, Answer, Attempt, Blob, Condition, Content, ETag, Fault, Fence, Kind, Limiter, Marker, Page, Permit,
    PutOptions, Result, Storage, Time, optional,
};

const CONTENT_TYPE: &str = "application/json";
/// How many renewals of the claim a refused write waits through.
const FENCE_ROUNDS: usize = 30;

pub struct Destination {
    storage: Storage,
    limiter: Limiter,
    turn: tokio::sync::Mutex<()>,
}

/// The right to make one write, with its first attempt already paced.
pub struct Admission<'a> {
    permit: Permit<'a>,
    first_attempt: Mutex<Option<SemaphorePermit<'a>>>,
}

impl Destination {
    pub fn new(storage: Storage, parallelism: Option<u32>, max_per_second: NonZeroU32) -> Self {
        Self {
            storage,
            limiter: Limiter::new(parallelism, open_files::room_for_writes(), max_per_second),
            turn: Default::default(),
        }
    }

    pub fn address(&self) -> String {
        self.storage.address("")
    }

    pub fn is_local(&self) -> bool {
        self.storage.is_local()
    }

    pub async fn sweep(&self) -> Result<()> {
        self.storage.sweep().await
    }

    pub async fn sync(&self) -> Result<()> {
        self.storage.sync().await
    }

    pub fn last_restart(&self) -> Option<Time> {
        self.storage.last_restart()
    }

    /// For one batch at a time, in the order in which they ask.
    pub async fn turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// Waits until a write of so many bytes may start. So nothing queues but the caller, and a stop is prompt.
    pub async fn admit(&self, bytes: usize) -> Admission<'_> {
        let permit = self.limiter.admit(bytes).await;
        Admission { first_attempt: permit.pace().await.into(), permit }
    }

    pub async fn write(
        &self,
        name: &str,
        body: Bytes,
        rules: &Rules,
        admission: Admission<'_>,
        fence: Option<&Fence>,
    ) -> Result<ETag> {
        self.put(name, &Content::Bytes(body), &put_options(rules), admission, fence).await
    }

    /// Writes a file that may be too large to hold. It is never compressed.
    pub async fn write_stream<E: From<storage::Error>>(
        &self,
        name: &str,
        chunks: impl Stream<Item = Result<Vec<u8>, E>>,
        rules: &Rules,
        fence: &Fence,
    ) -> Result<(), E> {
        let content = self.storage.gather(name, chunks).await?;
        let size = if let Content::Bytes(body) = &content { body.len() } else { 0 };
        let options = PutOptions { gzip_encoded: false, ..put_options(rules) };
        self.put(name, &content, &options, self.admit(size).await, Some(fence)).await?;
        Ok(())
    }

    /// Creates a file that is no report, at the same pace. All but a small one goes in blocks.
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
                    )
                    .await?
            }
        };
        let put = || with_timeout(limit_for(body.len()), self.storage.backend().put(name, &content, options));
        send(&admission, put).await.map(drop).map_err(|fault| self.storage.error("write", name, fault))
    }

    /// How many writes may come to be in flight at once.
    pub fn most_in_flight(&self) -> u64 {
        self.limiter.most_in_flight()
    }

    async fn put(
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
            with_timeout(limit, self.storage.backend().put(name, content, &options)).await.map(|version| version.etag)
        };
        let written = async {
            let Some(fence) = fence else { return send(&admission, || put(Condition::None)).await };
            for _ in 0..FENCE_ROUNDS {
                // We may freeze here, or the request may linger on its way. A successor writes only after
                // this expiry, so once it has written, the service refuses this write.
                match send(&admission, || fenced(fence, |expiry| put(Condition::Fence(expiry)))).await {
                    // A folder judges by the clock alone, so there the claim has expired.
                    Err(fault) if fault.kind == Kind::ConditionFailed && self.storage.is_local() => {
                        fence.renewal().await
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
            let why = "HTTP 412: it is dated after our claim; the clocks of work area and destination disagree";
            Err(Fault::new(Kind::Refused, why))
        };
        written.await.map_err(|fault| self.storage.error("write", name, fault))
    }

    /// Deletes a stale report, unless it has been written since the claim expired.
    pub async fn delete(&self, name: &str, admission: Admission<'_>, fence: &Fence) -> Result<()> {
        let delete = |expiry| async move {
            with_timeout(limit_for(0), self.storage.backend().delete(name, &Condition::Fence(expiry))).await
        };
        let deleted = send(&admission, || fenced(fence, delete)).await;
        optional(deleted.map_err(|fault| self.storage.error("delete", name, fault))).map(drop)
    }

    /// `None` if there is no such report.
    pub async fn version_of(&self, name: &str) -> Result<Option<ETag>> {
        Ok(optional(self.storage.stat(name).await)?.map(|blob| blob.version.etag))
    }

    /// A report's bytes as they are stored, or `None` if there is none.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(optional(self.storage.get(name).await)?.map(|stored| stored.body))
    }

    /// Whether the file starts with these bytes. `None` if there is no such file.
    pub async fn starts_with(&self, name: &str, start: &[u8]) -> Result<Option<(bool, ETag)>> {
        let Some(Blob { version, size, .. }) = optional(self.storage.stat(name).await)? else { return Ok(None) };
        let first = self.storage.pin(name, &version.etag, size).bytes(0..start.len() as u64).await;
        // One that has changed or gone meanwhile is being written by someone, and the caller will look again.
        let first = first.or_else(|error| if error.is_conflict() { Ok(Bytes::new()) } else { Err(error) });
        Ok(optional(first)?.map(|first| (first == start, version.etag)))
    }

    pub async fn letter_case(&self) -> LetterCase {
        if self.storage.backend().ignores_case().await { LetterCase::Ignored } else { LetterCase::Matters }
    }

    /// A destination that does not exist yet has no pages.
    pub fn pages(
        &self,
        scope: &Scope,
        with_hashes: bool,
        from: Option<Marker>,
    ) -> impl Stream<Item = Result<Page>> + Send + use<> {
        let query = scope.query(with_hashes);
        self.storage.pages(query, from).filter_map(|page| async { optional(page).transpose() })
    }
}

impl Rules {
    /// Whether a write would leave the file's headers as they are. A file in a folder has none.
    pub fn give_the_headers_of(&self, file: &Blob) -> bool {
        let wanted = storage::Headers::new(Some(CONTENT_TYPE), self.cache_control.as_deref());
        file.headers.as_ref().is_none_or(|headers| *headers == wanted && file.gzip_encoded == self.gzip)
    }
}

fn put_options(rules: &Rules) -> PutOptions {
    PutOptions {
        content_type: Some(CONTENT_TYPE),
        cache_control: rules.cache_control.clone(),
        gzip_encoded: rules.gzip,
        is_report: true,
        ..PutOptions::default()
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
        let (destination, fence) = (Destination::new(storage, None, NonZeroU32::MAX), Fence::default());
        fence.extend(chrono::Utc::now(), Instant::now() + Duration::from_secs(600));

        let (rules, admission) = (Rules::default(), destination.admit(2).await);
        let write = destination.write("new", "{}".into(), &rules, admission, Some(&fence));
        tokio::time::timeout(Duration::from_secs(30), write).await.expect("it waits for a renewal").unwrap();
        assert_eq!(service.asked().len(), 2);
    }

    #[tokio::test]
    async fn in_a_folder_a_claim_that_expired_while_the_machine_slept_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (destination, fence) =
            (Destination::new(Storage::folder(folder.path()), None, NonZeroU32::MAX), Fence::default());
        fence.extend(Time::default(), Instant::now() + Duration::from_secs(600));

        let (rules, admission) = (Rules::default(), destination.admit(2).await);
        let write = destination.write("new", "{}".into(), &rules, admission, Some(&fence));
        assert!(tokio::time::timeout(Duration::from_millis(500), write).await.is_err());
        assert!(!folder.path().join("new").exists());
    }
}
