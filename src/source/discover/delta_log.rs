//! Lists the end of a Delta table's log, in a few requests however long the log is.

use serde::Deserialize;

use super::listing::{list, list_if_short};
use super::readiness::{DELTA_LOG, delta_version};
use crate::source::Result;
use crate::storage::{Listing, Storage, Time, optional};

/// A listing can only start at a prefix. So many versions share one, and their files fit one page.
const VERSIONS_IN_BLOCK: u64 = 1_000;

#[derive(Deserialize)]
struct LastCheckpoint {
    version: u64,
}

/// As much of the log of the table in `folder` as has its newest commit that is due.
pub async fn list_end(storage: &Storage, folder: &str, due_until: Time) -> Result<Listing> {
    if let Some(whole) = list_if_short(storage, folder, DELTA_LOG).await? {
        return Ok(whole);
    }
    let end = since_last_checkpoint(storage, folder).await?;
    if end.blobs.iter().any(|it| delta_version(&it.name).is_some() && it.version.modified <= due_until) {
        return Ok(end);
    }
    list(storage, folder, DELTA_LOG, false).await
}

/// Empty if the table names no checkpoint, or one whose commits have been cleaned up.
async fn since_last_checkpoint(storage: &Storage, folder: &str) -> Result<Listing> {
    let pointer = optional(storage.get(&format!("{folder}{DELTA_LOG}_last_checkpoint")).await)?;
    let checkpoint = pointer.and_then(|it| serde_json::from_slice::<LastCheckpoint>(&it.body).ok());
    let (mut end, mut block) = (Listing::default(), checkpoint.map(|it| it.version / VERSIONS_IN_BLOCK));
    while let Some(number) = block {
        let listing = list(storage, folder, &format!("{DELTA_LOG}{number:017}"), false).await?;
        // Versions have no gaps, so there is a next block only if this one is full.
        let mut versions = listing.blobs.iter().filter_map(|it| delta_version(&it.name));
        block = versions.any(|it| it % VERSIONS_IN_BLOCK == VERSIONS_IN_BLOCK - 1).then_some(number + 1);
        end.blobs.extend(listing.blobs);
        end.now = listing.now;
    }
    Ok(end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::PutOptions;

    async fn versions_listed(last_checkpoint: &'static str, due_until: Time) -> Vec<u64> {
        let (storage, options) = (Storage::memory(), PutOptions::default());
        for version in 1_990..=3_001 {
            storage.put(&format!("t/{DELTA_LOG}{version:020}.json"), "{}", &options).await.unwrap();
        }
        storage.put(&format!("t/{DELTA_LOG}_last_checkpoint"), last_checkpoint, &options).await.unwrap();
        let listing = list_end(&storage, "t/", due_until).await.unwrap();
        listing.blobs.iter().filter_map(|it| delta_version(&it.name)).collect()
    }

    #[tokio::test]
    async fn a_long_log_is_listed_from_its_last_checkpoint_if_that_finds_a_commit() {
        for (last_checkpoint, due_until, first) in [
            (r#"{"version":3000,"size":2}"#, Time::MAX_UTC, 3_000),
            (r#"{"version":2990}"#, Time::MAX_UTC, 2_000),
            (r#"{"version":3000}"#, Time::MIN_UTC, 1_990),
            (r#"{"version":10}"#, Time::MAX_UTC, 1_990),
            (r#"{"vers"#, Time::MAX_UTC, 1_990),
        ] {
            let wanted = Vec::from_iter(first..=3_001);
            assert_eq!(versions_listed(last_checkpoint, due_until).await, wanted, "{last_checkpoint}");
        }
    }
}
