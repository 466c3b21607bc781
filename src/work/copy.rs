//! Copies into the work area. The service may answer a copy at once and make it later.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::WorkArea;
use super::error::{Error, Result};
use crate::storage::{Blob, Condition, CopyState, Kind, Metadata, Pinned, PutOptions, Upload, optional};

/// Each copy of ours has this metadata, with the id of its generation.
pub const STAGED_FROM: &str = "stagedfrom";
pub const POLL: Duration = Duration::from_secs(1);
/// The service promises no time for a copy. One that takes longer goes on, and the next run waits for it.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub fn label(generation: u64) -> Metadata {
    Metadata::from([(STAGED_FROM.to_owned(), generation.to_string())])
}

/// Never replaces a blob, so a superseded worker's late copy cannot spoil a newer one.
pub async fn start(work: &WorkArea, name: &str, from: &Pinned, options: PutOptions, uploaded: &Upload) -> Result<()> {
    let options = PutOptions { condition: Condition::Absent, ..options };
    match work.storage.copy_in(name, from, &options, uploaded).await {
        Err(error) if error.kind() != Kind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

/// Whether `copy` is whole. One that has failed is deleted, so that the next run makes it again.
pub async fn is_complete(work: &WorkArea, copy: &Blob, waiting_since: Instant) -> Result<bool> {
    let address = || work.storage.address(&copy.name);
    match &copy.copy {
        CopyState::Complete => Ok(true),
        CopyState::Pending if waiting_since.elapsed() > PATIENCE => Err(Error::CopyPending { address: address() }),
        CopyState::Pending => Ok(false),
        CopyState::Failed(cause) => {
            work.delete(&copy.name, &copy.version.etag).await?;
            Err(Error::CopyFailed { address: address(), cause: cause.clone() })
        }
    }
}

/// Makes a copy unless an earlier worker has begun it, and waits until it is whole.
pub async fn make(work: &WorkArea, name: &str, from: &Pinned, options: PutOptions, uploaded: &Upload) -> Result<Blob> {
    let label = options.metadata.clone();
    if !work.exists(name).await? {
        start(work, name, from, options, uploaded).await?;
    }
    let waiting_since = Instant::now();
    loop {
        let copy = optional(work.storage.stat(name).await)?.ok_or_else(|| work.damaged(name))?;
        if is_complete(work, &copy, waiting_since).await? {
            // Its ETag is trusted from now on. Until now, only the loss of its label shows that it was overwritten.
            let is_as_copied = copy.size == from.size() && copy.metadata == label;
            return if is_as_copied { Ok(copy) } else { Err(work.damaged(name)) };
        }
        sleep(POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Storage;

    #[tokio::test]
    async fn a_copy_that_was_overwritten_before_it_was_sealed_is_damaged() {
        let (work, from) = (WorkArea::new(Storage::memory()), crate::testing::pinned("rows").await);
        let (options, uploaded) = (PutOptions { metadata: label(1), ..PutOptions::default() }, Upload::default());
        make(&work, "copy", &from, options.clone(), &uploaded).await.unwrap();
        work.storage.put("copy", "ROWS", &PutOptions::default()).await.unwrap();
        assert!(matches!(make(&work, "copy", &from, options, &uploaded).await, Err(Error::Damaged { .. })));
    }
}
