//! One set of cases that every back end passes. Azurite stands in for Azure, and SeaweedFS for S3.

use bytes::Bytes;
use chrono::TimeDelta;
use futures::TryStreamExt;

use super::conformance::labelled;
use super::*;
use crate::testing::azurite::{AZURITE, fresh_container};

macro_rules! for_every_back_end {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[tokio::test]
            async fn memory() {
                $case(Storage::memory()).await;
            }

            #[tokio::test]
            async fn folder() {
                let parent = tempfile::tempdir().unwrap();
                $case(Storage::folder(parent.path().join("not/yet"))).await;
            }

            #[cfg(feature = "s3")]
            #[tokio::test]
            #[ignore = "needs SeaweedFS"]
            async fn bucket() {
                let variables = crate::testing::seaweed::SEAWEED.variables();
                $case(s3::tests::open(&variables, &format!("{}/a b/ü%", fresh_container()))).await;
            }

            #[tokio::test]
            async fn azure_with_a_key() {
                $case(Storage::azure(&AZURITE.connection_string(), &fresh_container(), "/a b/ü%/").unwrap()).await;
            }

            #[tokio::test]
            async fn azure_with_a_sas() {
                let account = format!("{}?{}", AZURITE.endpoint, AZURITE.sas("rwdlc"));
                $case(Storage::azure(&account, &fresh_container(), "").unwrap()).await;
            }
        }
    )*};
}

for_every_back_end!(
    a_missing_blob_is_missing_to_every_operation,
    an_expired_fence_on_a_missing_blob,
    a_folder_goes_with_its_last_blob,
    a_listing_has_the_properties_and_the_clock,
    a_listing_goes_on_from_a_stored_marker,
    a_streamed_copy_goes_on_from_its_last_block,
    a_long_stream_is_stored_whole,
    odd_names_stay_literal,
    an_empty_blob_can_be_read_and_copied,
    a_pinned_read_starts_anywhere_and_refuses_another_version,
    a_listing_folds_interleaved_folders,
    a_copy_takes_the_pinned_version_without_its_metadata,
    a_large_blob_is_copied_from_another_store_in_blocks,
    only_a_folder_has_restarted,
    a_sync_and_a_durable_write_need_no_container,
    a_listing_of_reports_has_only_names_that_fit,
    a_blob_shows_its_headers_unless_it_is_a_file,
    metadata_belongs_to_one_version,
    conditions_refuse,
);

/// The cases that `doctor` shares.
macro_rules! conforming {
    ($($case:ident),* $(,)?) => {
        $(async fn $case(storage: Storage) {
            conformance::$case(&storage).await.unwrap();
        })*
        for_every_back_end!($($case),*);
    };
}

conforming!(
    a_write_replaces_the_blob_and_its_version,
    absent_holds_only_without_a_blob,
    a_version_holds_only_while_it_is_current,
    of_racing_writers_one_wins,
    a_fence_protects_what_was_written_after_it,
    deletes_are_conditional_too,
    a_listing_gives_hashes_on_request,
    a_deleted_blob_is_gone,
    a_listing_shows_a_new_blob_at_once,
    a_fence_lets_a_missing_blob_be_created,
    a_copy_is_whole,
);

async fn put_if(storage: &Storage, name: &str, body: &str, condition: Condition) -> Result<Version, Kind> {
    conformance::put_if(storage, name, body, condition).await.map_err(|error| error.kind())
}

async fn put(storage: &Storage, name: &str, body: &str) -> Version {
    put_if(storage, name, body, Condition::None).await.unwrap()
}

async fn text(storage: &Storage, name: &str) -> Option<String> {
    optional(storage.get(name).await).unwrap().map(|it| String::from_utf8(it.body).unwrap())
}

async fn read(blob: &Pinned, offset: u64) -> Result<Vec<u8>, Kind> {
    blob.stream(offset..u64::MAX).map_ok(Vec::from).try_concat().await.map_err(|error| error.kind())
}

async fn list(storage: &Storage, prefix: &str, deep: bool) -> (Vec<String>, Vec<String>) {
    let listing = storage.list(Query { prefix: prefix.into(), deep, reports: None }).await.unwrap();
    (listing.blobs.into_iter().map(|blob| blob.name).collect(), listing.folders)
}

async fn a_missing_blob_is_missing_to_every_operation(storage: Storage) {
    for container_exists in [false, true] {
        if container_exists {
            put(&storage, "other", "").await;
        }
        assert!(storage.stat("a").await.unwrap_err().is_missing());
        assert_eq!(text(&storage, "a").await, None);
        storage.delete("a", &Condition::None).await.unwrap();
    }
    assert_eq!(list(&storage, "none/", true).await, (vec![], vec![]));
}

async fn odd_names_stay_literal(storage: Storage) {
    let mut names = vec![" a b", "100%", "%41", "%2F", "c#", "a+b", "a&b=c;d", "'[x]'", "İé📦", "[]{}^`~"];
    if !cfg!(windows) {
        names.extend(["what?", "<\"|*:>", "space "]);
    }
    for name in &names {
        put(&storage, name, name).await;
    }
    for name in &names {
        assert_eq!(text(&storage, name).await.as_deref(), Some(*name));
    }
    names.sort_unstable();
    assert_eq!(list(&storage, "", false).await.0, names);
    assert_eq!(list(&storage, "a+", false).await.0, ["a+b"]);
}

async fn an_empty_blob_can_be_read_and_copied(storage: Storage) {
    let source = Storage::memory();
    let empty = source.pin("a", &put(&source, "a", "").await.etag, 0);
    storage.copy_in("a", &empty, &labelled("from", "test"), &Upload::default()).await.unwrap();
    assert_eq!(text(&storage, "a").await.unwrap(), "");
    assert_eq!(read(&storage.pin("a", &storage.stat("a").await.unwrap().version.etag, 0), 0).await, Ok(vec![]));
}

async fn a_pinned_read_starts_anywhere_and_refuses_another_version(storage: Storage) {
    let blob = storage.pin("a", &put(&storage, "a", "0123456789").await.etag, 10);
    for (offset, rest) in [(0, "0123456789"), (7, "789"), (10, ""), (99, "")] {
        assert_eq!(read(&blob, offset).await, Ok(rest.into()));
    }
    assert_eq!(blob.bytes(2..5).await.unwrap(), "234");
    put(&storage, "a", "abcdefghij").await;
    assert_eq!(read(&blob, 7).await, Err(Kind::ConditionFailed));
}

async fn a_listing_folds_interleaved_folders(storage: Storage) {
    // `.` sorts before `/`, and `0` after. There are enough for several of the memory store's pages.
    let named = |ending: &str| ('a'..='f').map(|letter| format!("{letter}{ending}")).collect::<Vec<_>>();
    for name in [".json", "/x", "/y/z", "0"].into_iter().flat_map(named) {
        put(&storage, &name, "").await;
    }
    let mut top_level = [named(".json"), named("0")].concat();
    top_level.sort();
    assert_eq!(list(&storage, "", false).await, (top_level, named("")));
    assert_eq!(list(&storage, "b/", false).await, (vec!["b/x".into()], vec!["b/y".into()]));
    assert_eq!(list(&storage, "b", true).await.0, ["b.json", "b/x", "b/y/z", "b0"]);
}

async fn a_copy_takes_the_pinned_version_without_its_metadata(storage: Storage) {
    let in_azure = Storage::azure(&AZURITE.connection_string(), &fresh_container(), "in").unwrap();
    for (source, name) in [(Storage::memory(), "from memory #1"), (in_azure, "from azure #1")] {
        let blob = source.pin(name, &source.put(name, "one", &labelled("theirs", "1")).await.unwrap().etag, 3);
        let ours = labelled("ours", "2");
        storage.copy_in(name, &blob, &ours, &Upload::default()).await.unwrap();
        assert_eq!(storage.stat(name).await.unwrap().metadata, ours.metadata);

        put(&source, name, "two").await;
        assert!(storage.copy_in(name, &blob, &ours, &Upload::default()).await.unwrap_err().is_conflict());
        assert_eq!(text(&storage, name).await.unwrap(), "one");
    }
}

async fn a_large_blob_is_copied_from_another_store_in_blocks(storage: Storage) {
    let parent = tempfile::tempdir().unwrap();
    let (source, body) = (Storage::folder(parent.path()), Bytes::from_iter((0..9 << 20).map(|n| (n % 251) as u8)));
    let version = source.put("a", body.clone(), &PutOptions::default()).await.unwrap();
    let blob = source.pin("a", &version.etag, body.len() as u64);
    let once = PutOptions { condition: Condition::Absent, ..labelled("from", "test") };
    storage.copy_in("a", &blob, &once, &Upload::default()).await.unwrap();
    assert!(storage.get("a").await.unwrap().body == body);
    assert_eq!(storage.stat("a").await.unwrap().metadata, once.metadata);
    assert!(storage.copy_in("a", &blob, &once, &Upload::default()).await.unwrap_err().is_conflict());
}

/// A blob service ignores the condition there. A folder and a bucket judge by the clock alone, and so are stricter.
async fn an_expired_fence_on_a_missing_blob(storage: Storage) {
    let now = put(&storage, "other", "").await.modified;
    let is_strict = storage.capabilities().fence.goes_by_the_clock();
    let late = put_if(&storage, "late", "new", Condition::Fence(now - TimeDelta::seconds(60))).await;
    assert_eq!(late.err(), is_strict.then_some(Kind::ConditionFailed));
    assert_eq!(text(&storage, "late").await.is_some(), !is_strict);
}

async fn a_listing_goes_on_from_a_stored_marker(storage: Storage) {
    // A test can afford to fill the pages of a folder and a bucket. Azure's come whole.
    let count = if storage.capabilities().lists_headers { 20 } else { 1_100 };
    let names: Vec<_> = (0..count).map(|n| format!("{}/{n:04}", n * 2 / count)).collect();
    for name in &names {
        put(&storage, name, "").await;
    }
    let (mut listed, mut stored) = (Vec::new(), "null".to_owned());
    while listed.is_empty() || stored != "null" {
        let pages = storage.pages(Query { deep: true, ..Query::default() }, serde_json::from_str(&stored).unwrap());
        let page = std::pin::pin!(pages).try_next().await.unwrap().unwrap();
        listed.extend(page.blobs.into_iter().map(|blob| blob.name));
        stored = serde_json::to_string(&page.next).unwrap();
    }
    listed.sort();
    assert_eq!(listed, names);
}

async fn a_streamed_copy_goes_on_from_its_last_block(storage: Storage) {
    let (source, body) = (Storage::memory(), Bytes::from(vec![1; 5 << 20]));
    let blob = source.pin("a", &source.put("a", body.clone(), &PutOptions::default()).await.unwrap().etag, 5 << 20);
    let begun = Blocks::none_yet();
    storage.0.put_block("copy", &begun, Bytes::from(vec![0; 3]), &labelled("from", "test")).await.unwrap();

    let uploaded = Upload::new(Some(Blocks { count: 1, size: 3, ..begun }));
    storage.copy_in("copy", &blob, &labelled("from", "test"), &uploaded).await.unwrap();
    assert!(storage.get("copy").await.unwrap().body == [&[0; 3], &body[3..]].concat());
}

async fn a_long_stream_is_stored_whole(storage: Storage) {
    let chunks = [vec![1; 4 << 20], vec![2; 7 << 20], vec![3; 9], vec![]];
    let content = storage
        .gather::<Error>("a", futures::stream::iter(chunks.clone().map(Ok)), &PutOptions::default())
        .await
        .unwrap();
    assert!(matches!(content, Content::Blocks(_)));
    storage.0.put("a", &content, &PutOptions::default()).await.unwrap();
    assert!(storage.get("a").await.unwrap().body == chunks.concat());
}

async fn a_folder_goes_with_its_last_blob(storage: Storage) {
    storage.delete("d/a", &Condition::Is(put(&storage, "d/a", "one").await.etag)).await.unwrap();
    let (blobs, folders) = list(&storage, "d", false).await;
    // SeaweedFS takes an emptied folder away only later.
    assert!(blobs.is_empty() && (folders.is_empty() || storage.capabilities().needs_trial));
}

async fn a_listing_has_the_properties_and_the_clock(storage: Storage) {
    let written = put(&storage, "a", "one").await.modified;
    let listing = storage.list(Query::default()).await.unwrap();
    let found = storage.stat("a").await.unwrap();
    assert_eq!(
        listing.blobs,
        [Blob { headers: found.headers.clone().filter(|_| storage.capabilities().lists_headers), ..found }]
    );
    assert!((listing.now - written).abs() < TimeDelta::minutes(1));
}

async fn a_blob_shows_its_headers_unless_it_is_a_file(storage: Storage) {
    for cache_control in [Some("max-age=60"), None] {
        let options =
            PutOptions { cache_control: cache_control.map(String::from), ..PutOptions::document(Condition::None) };
        storage.put("a", "{}", &options).await.unwrap();
        let wanted =
            storage.capabilities().keeps_headers.then(|| Headers::new(Some("application/json"), cache_control));
        assert_eq!(storage.stat("a").await.unwrap().headers, wanted);
        assert_eq!(
            storage.list(Query::default()).await.unwrap().blobs[0].headers,
            wanted.filter(|_| storage.capabilities().lists_headers)
        );
    }
}

async fn a_listing_of_reports_has_only_names_that_fit(storage: Storage) {
    for name in ["a.json", "a.txt", "d/b.json", "d/b.txt"] {
        put(&storage, name, "{}").await;
    }
    let filter =
        ReportFilter { fits: std::sync::Arc::new(|name| name.ends_with(".json")), ..ReportFilter::any_name(2) };
    for (deep, wanted) in [(true, &["a.json", "d/b.json"][..]), (false, &["a.json"])] {
        let listing = storage.list(Query { deep, reports: Some(filter.clone()), ..Query::default() }).await.unwrap();
        assert_eq!(Vec::from_iter(listing.blobs.iter().map(|blob| &blob.name)), wanted);
        assert!(listing.blobs.iter().all(|blob| blob.md5.is_some()) && listing.folders.is_empty());
    }
}

#[tokio::test]
async fn a_full_store_in_memory_takes_more_after_a_delete() {
    let mut memory = Memory::new(Time::default());
    memory.capacity = Some(5);
    let storage = Storage::new(memory);
    put(&storage, "a", "123").await;
    assert_eq!(put_if(&storage, "b", "123", Condition::None).await, Err(Kind::Full));
    storage.delete("a", &Condition::None).await.unwrap();
    put(&storage, "b", "12345").await;
}

#[tokio::test]
async fn a_store_in_memory_that_ignores_case_keeps_the_first_spelling() {
    let mut memory = Memory::new(Time::default());
    memory.ignores_case = true;
    let storage = Storage::new(memory);
    for name in ["Dir/Ab", "dir/aB", "DIR/c"] {
        put(&storage, name, name).await;
    }
    assert_eq!(list(&storage, "", true).await.0, ["Dir/Ab", "Dir/c"]);
    assert_eq!(text(&storage, "DIR/AB").await.unwrap(), "dir/aB");
    assert_eq!(put_if(&storage, "dir/ab", "", Condition::Absent).await, Err(Kind::AlreadyExists));
    storage.delete("dir/ab", &Condition::None).await.unwrap();
    assert_eq!(list(&storage, "dir/", true).await.0, ["dir/c"]);
}

async fn a_sync_and_a_durable_write_need_no_container(storage: Storage) {
    storage.sync().await.unwrap();
    let durable = PutOptions { is_durable: true, ..PutOptions::when(Condition::Absent) };
    let version = storage.put("d/a", "one", &durable).await.unwrap();
    storage.sync().await.unwrap();
    assert!(conformance::is_of_write(&storage.stat("d/a").await.unwrap().version, &version));
    assert!(storage.put("d/a", "two", &durable).await.unwrap_err().is_conflict());
}

async fn metadata_belongs_to_one_version(storage: Storage) {
    match (conformance::metadata_belongs_to_one_version(&storage).await, storage.0.copying()) {
        (result, Some(_)) => result.unwrap(),
        (result, None) => assert!(result.unwrap_err().to_string().contains("this store cannot do that")),
    }
}

async fn conditions_refuse(storage: Storage) {
    conformance::conditions_refuse(&storage, "a").await.unwrap();
}

async fn only_a_folder_has_restarted(storage: Storage) {
    let is_past = storage.last_restart().map(|time| Time::default() < time && time <= chrono::Utc::now());
    assert_eq!(is_past, storage.local_path("").map(|_| true));
}
