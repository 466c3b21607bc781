//! What the guarantees need of a store. The tests hold every back end to these cases, and `doctor` the user's own.
//!
//! Each case uses names of its own, so that all can share one folder.

use std::time::Duration;

use chrono::TimeDelta;
use futures::future::join_all;
use md5::{Digest, Md5};

use super::{
    Condition, CopyState, Error, Kind, Metadata, PutOptions, Query, ReportFilter, Storage, Upload, Version, optional,
};

/// How long a copy of a few bytes may stay pending.
const COPY_SECONDS: usize = 30;

#[derive(Debug, thiserror::Error)]
pub enum Breach {
    #[error(transparent)]
    Storage(#[from] Error),
    #[error("{0}")]
    Wrong(&'static str),
}

pub type Conformity = Result<(), Breach>;

fn expect(holds: bool, otherwise: &'static str) -> Conformity {
    if holds { Ok(()) } else { Err(Breach::Wrong(otherwise)) }
}

/// Whether a request was refused for this reason. Any other failure is passed on.
fn is_refused<T>(result: Result<T, Error>, kind: Kind) -> Result<bool, Error> {
    match result {
        Err(error) if error.kind() == kind => Ok(true),
        other => other.map(|_| false),
    }
}

pub(super) async fn put_if(storage: &Storage, name: &str, body: &str, condition: Condition) -> Result<Version, Error> {
    storage.put(name, body.to_owned(), &PutOptions::when(condition)).await
}

async fn put(storage: &Storage, name: &str, body: &str) -> Result<Version, Error> {
    put_if(storage, name, body, Condition::None).await
}

/// `None` stands for no blob.
async fn holds(storage: &Storage, name: &str, body: Option<&str>) -> Result<bool, Error> {
    let stored = optional(storage.get(name).await)?;
    Ok(stored.as_ref().map(|it| &it.body[..]) == body.map(str::as_bytes))
}

pub(super) fn labelled(name: &str, value: &str) -> PutOptions {
    PutOptions { metadata: Metadata::from([(name.into(), value.into())]), ..PutOptions::default() }
}

/// The reply to a write may date it a little early.
pub(super) fn is_of_write(found: &Version, written: &Version) -> bool {
    found.etag == written.etag && (0..30).contains(&(found.modified - written.modified).num_seconds())
}

fn named(prefix: &str) -> Query {
    Query { prefix: prefix.into(), ..Query::default() }
}

pub async fn a_write_replaces_the_blob_and_its_version(storage: &Storage) -> Conformity {
    let (first, second) = (put(storage, "write", "one").await?, put(storage, "write", "two").await?);
    expect(first.etag != second.etag, "two writes got the same ETag")?;
    expect(holds(storage, "write", Some("two")).await?, "a read did not give what was last written")?;
    let found = storage.stat("write").await?;
    expect(
        is_of_write(&found.version, &second) && found.size == 3,
        "the blob's properties are not those of its last write",
    )
}

pub async fn a_deleted_blob_is_gone(storage: &Storage) -> Conformity {
    put(storage, "delete", "one").await?;
    storage.delete("delete", &Condition::None).await?;
    expect(holds(storage, "delete", None).await?, "a blob was still there after it was deleted")
}

pub async fn a_listing_shows_a_new_blob_at_once(storage: &Storage) -> Conformity {
    let version = put(storage, "list", "one").await?;
    let listing = storage.list(named("list")).await?;
    let is_listed = matches!(&listing.blobs[..], [blob] if is_of_write(&blob.version, &version) && blob.size == 3);
    expect(is_listed, "a listing did not show a blob as it had just been written")
}

pub async fn a_listing_gives_hashes_on_request(storage: &Storage) -> Conformity {
    put(storage, "hash", "body").await?;
    let listing = storage.list(Query { reports: Some(ReportFilter::any_name(u64::MAX)), ..named("hash") }).await?;
    expect(listing.blobs.first().and_then(|it| it.md5) == Some(Md5::digest("body").into()), "a listing has no MD5")
}

pub async fn absent_holds_only_without_a_blob(storage: &Storage) -> Conformity {
    put_if(storage, "absent", "one", Condition::Absent).await?;
    let is_refused = is_refused(put_if(storage, "absent", "two", Condition::Absent).await, Kind::AlreadyExists)?;
    expect(is_refused && holds(storage, "absent", Some("one")).await?, "If-None-Match: * did not protect a blob")
}

pub async fn a_version_holds_only_while_it_is_current(storage: &Storage) -> Conformity {
    let first = Condition::Is(put(storage, "match", "one").await?.etag);
    put_if(storage, "match", "two", first.clone()).await?;
    for (name, left) in [("match", Some("two")), ("match-missing", None)] {
        let is_refused = is_refused(put_if(storage, name, "three", first.clone()).await, Kind::ConditionFailed)?;
        expect(is_refused && holds(storage, name, left).await?, "If-Match let a write with an old ETag through")?;
    }
    Ok(())
}

pub async fn deletes_are_conditional_too(storage: &Storage) -> Conformity {
    let (old, current) = (put(storage, "unlink", "one").await?, put(storage, "unlink", "two").await?);
    let is_refused = is_refused(storage.delete("unlink", &Condition::Is(old.etag)).await, Kind::ConditionFailed)?;
    expect(
        is_refused && holds(storage, "unlink", Some("two")).await?,
        "If-Match let a delete with an old ETag through",
    )?;
    storage.delete("unlink", &Condition::Is(current.etag)).await?;
    expect(holds(storage, "unlink", None).await?, "a delete with the current ETag left the blob")
}

pub async fn of_racing_writers_one_wins(storage: &Storage) -> Conformity {
    let unchanged = Condition::Is(put(storage, "race-old", "").await?.etag);
    for (name, condition) in [("race-old", unchanged), ("race-new", Condition::Absent)] {
        let bodies = ["a", "b", "c", "d", "e", "f"];
        let results = join_all(bodies.map(|body| put_if(storage, name, body, condition.clone()))).await;
        let mut winners = Vec::new();
        for (body, result) in bodies.into_iter().zip(results) {
            match result {
                Ok(_) => winners.push(body),
                Err(error) if error.is_conflict() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let has_one_winner = winners.len() == 1 && holds(storage, name, winners.pop()).await?;
        expect(has_one_winner, "of several writes on one condition, not just one won")?;
    }
    Ok(())
}

pub async fn a_fence_protects_what_was_written_after_it(storage: &Storage) -> Conformity {
    let written = put(storage, "fence", "successor").await?.modified;
    let [expired, valid] = [-2, 60].map(|seconds| Condition::Fence(written + TimeDelta::seconds(seconds)));
    let is_protected = is_refused(put_if(storage, "fence", "late", expired.clone()).await, Kind::ConditionFailed)?
        && is_refused(storage.delete("fence", &expired).await, Kind::ConditionFailed)?
        && holds(storage, "fence", Some("successor")).await?;
    expect(is_protected, "the fence let a late write or delete through")?;
    put_if(storage, "fence", "in time", valid).await?;
    expect(holds(storage, "fence", Some("in time")).await?, "a write that was in time was not stored")
}

pub async fn a_fence_lets_a_missing_blob_be_created(storage: &Storage) -> Conformity {
    let now = put(storage, "create-clock", "").await?.modified;
    let created = put_if(storage, "create", "new", Condition::Fence(now + TimeDelta::seconds(60))).await;
    let is_created = !is_refused(created, Kind::ConditionFailed)? && holds(storage, "create", Some("new")).await?;
    expect(is_created, "If-Unmodified-Since is refused where there is no blob")
}

pub async fn metadata_belongs_to_one_version(storage: &Storage) -> Conformity {
    let (first, second) = (labelled("first", "1"), labelled("second", "2"));
    let old = storage.put("label", "one", &first).await?;
    expect(storage.stat("label").await?.metadata == first.metadata, "a blob lost its metadata")?;
    storage.set_metadata("label", &second.metadata, &old.etag).await?;
    let listed = storage.list(named("label")).await?.blobs.pop().map(|blob| blob.metadata);
    expect(listed == Some(second.metadata), "a listing does not show a blob's metadata")?;

    put(storage, "label", "two").await?;
    let is_refused =
        is_refused(storage.set_metadata("label", &first.metadata, &old.etag).await, Kind::ConditionFailed)?;
    expect(is_refused && storage.stat("label").await?.metadata.is_empty(), "metadata outlived its version")
}

pub async fn a_copy_is_whole(storage: &Storage) -> Conformity {
    let original = storage.pin("original", &put(storage, "original", "one").await?.etag, 3);
    storage.copy_in("copy", &original, &labelled("from", "original"), &Upload::default()).await?;
    for _ in 0..COPY_SECONDS {
        if storage.stat("copy").await?.copy != CopyState::Pending {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    expect(holds(storage, "copy", Some("one")).await?, "a copy failed, or is still pending")
}

/// The least that a work area needs, in three writes of one blob.
pub async fn conditions_refuse(storage: &Storage, name: &str) -> Conformity {
    put_if(storage, name, "one", Condition::Absent).await?;
    let other_version = Condition::Is(super::ETag::new(&"0".repeat(32)));
    let is_protected = is_refused(put_if(storage, name, "two", Condition::Absent).await, Kind::AlreadyExists)?
        && is_refused(put_if(storage, name, "three", other_version).await, Kind::ConditionFailed)?;
    expect(is_protected, "a condition was ignored")
}
