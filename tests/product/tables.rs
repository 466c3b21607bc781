//! Parquet files, in a folder, alone, and as the input of `split`.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use reqwest::Method;
use serde_json::{Value, json};

use crate::azurite::AZURITE;
use crate::container;
use crate::mock::{Asked, BLOB_HEADERS, Mock};
use crate::program::{Site, until};

/// A row for each id, all with the same `text`. Values are stored plain, in pages of one row.
fn parquet_with(ids: impl IntoIterator<Item = impl ToString>, text: &str, group_rows: usize) -> Vec<u8> {
    let ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    let texts: ArrayRef = Arc::new(StringArray::from(vec![text; ids.len()]));
    let rows = RecordBatch::try_from_iter([("PackageId", Arc::new(StringArray::from(ids)) as _), ("text", texts)]);
    let rows = rows.unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_write_batch_size(1);
    let properties = properties.set_data_page_row_count_limit(1).set_max_row_group_row_count(Some(group_rows));
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

/// A row for each id, with the `text` "t".
pub fn parquet(ids: &[&str]) -> Vec<u8> {
    parquet_with(ids, "t", usize::MAX)
}

#[tokio::test]
async fn a_folder_of_parquet_is_published_with_its_partition_values() {
    let site = Site::new();
    site.write("in/day=1/part-0.snappy.parquet", parquet(&["a", "b"]));
    site.write("in/day=2/part-0.snappy.parquet", parquet(&["b", "c"]));
    site.write("in/_SUCCESS", "");
    assert_eq!(site.run("published").await["duplicates"], 1);

    assert_eq!(site.published(), ["a", "b", "c"]);
    assert_eq!(site.report("a"), json!({ "PackageId": "a", "text": "t", "day": 1 }));
    assert_eq!(site.report("b")["day"], 2, "the later path wins");
    site.run("upToDate").await;
}

#[tokio::test]
async fn one_file_needs_no_marker_and_its_neighbours_are_not_read() {
    let site = Site::new().set("Source", "in/rows.parquet");
    site.write("in/rows.parquet", parquet(&["a"]));
    site.write("in/other.parquet", parquet(&["other"]));
    site.run("published").await;
    site.run("upToDate").await;

    site.write("in/rows.parquet", parquet(&["a", "b"]));
    site.run("published").await;
    assert_eq!(site.published(), ["a", "b"]);
}

#[tokio::test]
async fn a_file_that_is_shared_by_row_groups_gives_each_row_once() {
    let site = Site::new().set("Source", "rows.parquet");
    site.write("rows.parquet", parquet_with(0..200, &"x".repeat(1_000), 7));
    let outcome = site.run("published").await;
    assert_eq!([&outcome["totalLines"], &outcome["duplicates"]], [200, 0]);
    assert_eq!(site.published().len(), 200);
}

#[tokio::test]
async fn a_corrupt_file_is_named_and_nothing_is_published() {
    let whole = parquet(&["b"]);
    let without_magic = &whole[..whole.len() - 4];
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "cannot be read as Parquet"),
        ([&whole[..4], &[0xFF; 16], &whole[20..]].concat(), "cannot be read as Parquet"),
        (Vec::new(), "cannot be read as Parquet"),
        ([without_magic, b"PARE"].concat(), "is an encrypted Parquet file"),
        (b"{\"PackageId\":\"b\"}\n".to_vec(), "looks like plain text"),
    ] {
        let site = Site::new();
        site.write("in/part-0.parquet", parquet(&["a"]));
        site.write("in/part-1.parquet", bytes);
        site.write("in/_SUCCESS", "");
        site.fails_with(&format!("part-1.parquet {cause}")).await;
        assert!(site.published().is_empty());
    }
}

#[tokio::test]
async fn split_reads_a_file_and_a_url() {
    let blob = format!("{}/in/rows.parquet", container::holding(&[]).await);
    let bytes = parquet(&["a", "b"]);
    container::signed(Method::PUT, &blob, bytes.clone()).send().await.unwrap().error_for_status().unwrap();

    for input in ["rows.parquet".to_owned(), format!("{}/{blob}?{}", AZURITE.endpoint, AZURITE.sas("r"))] {
        let site = Site::new();
        if input == "rows.parquet" {
            site.write(&input, &bytes);
        }
        let ended = site.call(&format!("split {input}")).await;
        assert_eq!(ended.code, Some(0), "{ended:?}");
        assert_eq!(site.published(), ["a", "b"]);
        assert_eq!(site.report("b"), json!({ "PackageId": "b", "text": "t" }));
    }
}

/// The first and last byte that a request asks for.
fn range_of(asked: &Asked) -> Option<(usize, usize)> {
    let (first, last) = asked.header("x-ms-range")?.strip_prefix("bytes=")?.split_once('-')?;
    Some((first.parse().ok()?, last.parse().ok()?))
}

/// The blob service's reply to a read of `blob`, or of its properties.
fn read_of(blob: &[u8], asked: &Asked) -> Response {
    let Some((first, last)) = range_of(asked) else { return (BLOB_HEADERS, blob.to_vec()).into_response() };
    let range = [("content-range", format!("bytes {first}-{last}/{}", blob.len()))];
    (StatusCode::PARTIAL_CONTENT, BLOB_HEADERS, range, blob[first..=last].to_vec()).into_response()
}

fn has_saved_converted_rows(site: &Site) -> bool {
    let claims = fs::read_dir(site.path("work/_state/claims")).into_iter().flatten().flatten();
    claims
        .filter_map(|claim| serde_json::from_slice::<Value>(&fs::read(claim.path()).ok()?).ok())
        .any(|claim| claim["content"]["checkpoint"]["convert"]["converted"]["0"]["rows"].as_u64() > Some(0))
}

/// The blob's text changes at the kill while its ETag stays, so each report shows which run converted its row.
#[tokio::test]
async fn conversion_goes_on_within_a_row_group_after_a_kill() {
    let [before, after] = ["x", "y"].map(|letter| parquet_with(0..100, &letter.repeat(200_000), usize::MAX));
    let stalls = before.len() * 3 / 10..before.len() * 9 / 10;
    let was_killed = Arc::new(AtomicBool::new(false));
    let source = Mock::start({
        let was_killed = Arc::clone(&was_killed);
        move |asked| match range_of(asked) {
            _ if was_killed.load(Ordering::SeqCst) => Some(read_of(&after, asked)),
            Some((first, _)) if stalls.contains(&first) => None,
            _ => Some(read_of(&before, asked)),
        }
    })
    .await;
    let site = Site::new().set("Source", format!("{}/account/container/rows.parquet?sv=2019-12-12&sig=s", source.url));

    let mut killed = site.command("run").spawn().unwrap();
    until(|| has_saved_converted_rows(&site)).await;
    killed.kill().await.unwrap();
    was_killed.store(true, Ordering::SeqCst);
    assert!(site.published().is_empty());
    // This saves waiting for the dead worker's claims to expire.
    site.files("work/_state/claims").keys().for_each(|claim| site.set_modified(claim, SystemTime::UNIX_EPOCH));

    let outcome = site.run("published").await;
    assert_eq!([&outcome["totalLines"], &outcome["reports"]], [100, 100]);
    let letter_of = |id| site.report(id)["text"].as_str().unwrap().chars().next().unwrap();
    assert_eq!(["0", "99"].map(letter_of), ['x', 'y']);
}
