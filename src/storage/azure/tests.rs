//! What Azurite does not do: fail, stall, and send sparse listings.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use crate::storage::*;
use crate::testing::azurite::{AZURITE, fresh_container};
use crate::testing::mock::{BLOB_HEADERS, Mock, refused, stored};

const SIGNATURE: &str = "s3cr3t";

fn account_at(url: &str) -> String {
    format!("{url}/account?sv=1&sig={SIGNATURE}")
}

fn storage_at(url: &str) -> Storage {
    Storage::azure(&account_at(url), "container", "in").unwrap()
}

async fn write(storage: &Storage, condition: Condition) -> Result<Version> {
    storage.put("a", "ours", &PutOptions::document(condition)).await
}

fn listing(items: &str, marker: &str) -> Option<Response> {
    let xml = format!(
        "\u{feff}<EnumerationResults><Blobs>{items}</Blobs><NextMarker>{marker}</NextMarker></EnumerationResults>"
    );
    Some(xml.into_response())
}

fn item(name: &str, properties: &str, metadata: &str) -> String {
    format!(
        "<Blob>{name}<Properties><Last-Modified>Tue, 02 Jan 2024 03:04:05 GMT</Last-Modified><Etag>0x1</Etag>\
         <Content-Length>7</Content-Length>{properties}</Properties>{metadata}</Blob>"
    )
}

#[tokio::test]
async fn one_connection_serves_writes_and_refusals_alike() {
    let mock = Mock::start(|asked| if asked.number % 2 == 0 { refused(503, "ServerBusy") } else { stored() }).await;
    let storage = storage_at(&mock.url);
    for _ in 0..5 {
        write(&storage, Condition::None).await.unwrap();
        // The connection goes back to the pool in a task of its own.
        tokio::task::yield_now().await;
    }
    assert_eq!(mock.asked().len(), 10);
    assert_eq!(mock.asked().iter().map(|asked| asked.peer).collect::<BTreeSet<_>>().len(), 1);
}

#[tokio::test]
async fn a_write_carries_its_type_and_cache_control() {
    let mock = Mock::start(|_| stored()).await;
    write(&storage_at(&mock.url), Condition::None).await.unwrap();
    let [asked] = &mock.asked()[..] else { panic!("not one request") };
    assert_eq!(asked.header("x-ms-blob-content-type"), Some("application/json"));
    assert_eq!(asked.header("x-ms-blob-cache-control"), Some("no-store"));
    assert_eq!(asked.body, "ours");
}

#[tokio::test]
async fn no_layer_below_ours_retries() {
    let mock = Mock::start(|_| refused(503, "ServerBusy")).await;
    let storage = storage_at(&mock.url);
    let (backend, content) = (&storage.0, Content::Bytes("ours".into()));
    assert_eq!(backend.stat("a").await.unwrap_err().kind, Kind::Busy);
    assert_eq!(backend.delete("a", &Condition::None).await.unwrap_err().kind, Kind::Busy);
    assert_eq!(backend.put("a", &content, &PutOptions::default()).await.unwrap_err().kind, Kind::Busy);
    assert_eq!(mock.asked().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_never_answers_is_a_failure_within_two_minutes() {
    let storage = storage_at(&Mock::start(|_| None).await.url);
    let started = Instant::now();
    let (written, listed) = tokio::join!(write(&storage, Condition::None), storage.list(Query::default()));
    assert_eq!([written.unwrap_err().kind(), listed.unwrap_err().kind()], [Kind::Unanswered; 2]);
    assert!((Duration::from_secs(60)..Duration::from_secs(120)).contains(&started.elapsed()));
}

#[tokio::test]
async fn a_refusal_fails_at_once_with_the_blob_and_the_status_but_no_secret() {
    let mock = Mock::start(|asked| Some((axum::http::StatusCode::FORBIDDEN, asked.uri.clone()).into_response())).await;
    let storage = storage_at(&mock.url);
    for error in [write(&storage, Condition::None).await.unwrap_err(), storage.stat("a").await.unwrap_err()] {
        assert_eq!((error.kind(), error.status()), (Kind::Refused, Some(403)));
        let text = format!("{error} {error:?} {storage:?}");
        assert!(text.contains("/account/container/in/a: HTTP 403") && !text.contains(SIGNATURE), "{text}");
    }
    assert_eq!(mock.asked().len(), 2);
}

#[tokio::test]
async fn a_broken_connection_tells_no_secret() {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let storage = storage_at(&format!("http://{}", socket.local_addr().unwrap()));
    let (result, ()) = tokio::join!(storage.0.stat("a"), async { drop(socket.accept().await) });
    let fault = result.unwrap_err();
    assert!(fault.is_transient() && !format!("{fault:?}").contains(SIGNATURE), "{fault:?}");
}

#[tokio::test]
async fn a_conditional_write_whose_reply_was_lost_is_known_as_our_own() {
    for (found, is_ours) in [("ours", true), ("a rival's", false)] {
        let mock = Mock::start(move |asked| match asked.number {
            0 => refused(500, "OperationTimedOut"),
            1 => refused(409, "BlobAlreadyExists"),
            _ => Some((BLOB_HEADERS, found).into_response()),
        });
        assert_eq!(write(&storage_at(&mock.await.url), Condition::Absent).await.is_ok(), is_ours);
    }
}

#[tokio::test]
async fn a_cut_read_resumes_at_its_offset_in_the_same_version() {
    let mock = Mock::start(|asked| {
        let cut = stream::once(tokio::task::yield_now()).map(|()| Err(std::io::Error::other("cut")));
        let body = match asked.number {
            0 => Body::from_stream(stream::iter([Ok("0123")]).chain(cut)),
            _ => Body::from("456789"),
        };
        Some((BLOB_HEADERS, body).into_response())
    })
    .await;
    let chunks = storage_at(&mock.url).pin("a", &ETag::new("0x1"), 10).stream(0..10);
    assert_eq!(chunks.map_ok(Vec::from).try_concat().await.unwrap(), b"0123456789");
    let resumed = &mock.asked()[1];
    assert_eq!((resumed.header("x-ms-range"), resumed.header("if-match")), (Some("bytes=4-9"), Some("\"0x1\"")));
}

#[tokio::test]
async fn a_blob_with_gzip_encoding_is_read_as_it_is_stored() {
    let storage = Storage::azure(&AZURITE.connection_string(), &fresh_container(), "").unwrap();
    let (options, body) = (PutOptions { gzip_encoded: true, ..PutOptions::default() }, crate::testing::gzipped(b"{}"));
    storage.put("a", body.clone(), &options).await.unwrap();
    assert!(storage.list(Query::default()).await.unwrap().blobs[0].gzip_encoded);
    assert_eq!(storage.get("a").await.unwrap().body, body);
}

#[tokio::test]
async fn a_listing_goes_on_past_empty_pages_and_needs_few_properties() {
    let mock = Mock::start(|asked| match asked.number {
        0 => listing("", "first+"),
        1 => {
            let empty = "<Content-MD5 /><Content-Encoding/><Content-Type></Content-Type><Unknown>1</Unknown>";
            let items = [
                item("<Name>in/bare </Name>", "", ""),
                "<BlobPrefix><Name>in/c/</Name></BlobPrefix>".into(),
                item("<Name>in/empty</Name>", empty, "<Metadata />"),
                item("<Name>in/hadoop</Name>", "", "<Metadata><Hdi_IsFolder>true</Hdi_IsFolder></Metadata>"),
                item("<Name>in/lake</Name>", "<ResourceType>directory</ResourceType>", ""),
            ];
            listing(&items.concat(), "second")
        }
        2 => listing("", "third"),
        _ => {
            let metadata = "<Metadata><TotalLines>3</TotalLines></Metadata>";
            listing(
                &item("<Name Encoded=\"true\">in%2Fodd%EF%BF%BF</Name>", "<CopyStatus>pending</CopyStatus>", metadata),
                "",
            )
        }
    })
    .await;
    let listing = storage_at(&mock.url).list(Query::default()).await.unwrap();
    let [bare, empty, odd] = &listing.blobs[..] else { panic!("{listing:?}") };
    assert_eq!([&bare.name, &empty.name, &odd.name], ["bare ", "empty", "odd\u{ffff}"]);
    assert_eq!((empty.size, empty.md5, empty.gzip_encoded), (7, None, false));
    assert_eq!(empty.headers, Some(Headers::default()));
    assert_eq!((odd.metadata["totallines"].as_str(), &odd.copy), ("3", &CopyState::Pending));
    assert_eq!(listing.folders, ["c", "hadoop", "lake"]);
    assert!(mock.asked()[1].uri.contains("marker=first%2B"));
}

#[tokio::test]
async fn a_web_page_is_not_an_empty_listing() {
    let mock = Mock::start(|_| Some("<html><body>Sign in</body></html>".into_response())).await;
    assert_eq!(storage_at(&mock.url).list(Query::default()).await.unwrap_err().kind(), Kind::Refused);
}

#[tokio::test]
async fn a_web_page_is_not_a_stored_blob() {
    let mock = Mock::start(|_| Some("<html><body>Sign in</body></html>".into_response())).await;
    let error = write(&storage_at(&mock.url), Condition::None).await.unwrap_err();
    assert!(error.kind() == Kind::Refused && error.to_string().contains("no valid ETag"), "{error}");
}

#[tokio::test]
async fn a_new_container_is_private_where_the_account_forbids_public_ones() {
    let mock = Mock::start(|asked| match asked.number {
        0 => refused(404, "ContainerNotFound"),
        1 => refused(409, "PublicAccessNotPermitted"),
        _ => stored(),
    })
    .await;
    let account = Account::parse(&account_at(&mock.url), Identity::default()).unwrap();
    let location = Location::Blobs(BlobFolder::new(account, "container", "").unwrap());
    write(&Storage::open(&location, Access::Public, &Connector::default()).unwrap(), Condition::None).await.unwrap();
    let asked = mock.asked();
    let access: Vec<_> = asked.iter().map(|asked| asked.header("x-ms-blob-public-access")).collect();
    assert_eq!(access, [None, Some("blob"), None, None]);
}

#[tokio::test]
async fn a_copy_is_streamed_after_any_refusal() {
    for (status, code) in [(400, "FeatureNotSupported"), (403, "AuthorizationFailure"), (409, "Other"), (501, "")] {
        let mock = Mock::start(move |asked| match asked.number {
            0 => refused(status, code),
            1 => Some((BLOB_HEADERS, "rows").into_response()),
            _ => stored(),
        })
        .await;
        let account = format!("AccountName=account;AccountKey=a2V5;BlobEndpoint={}/account", mock.url);
        let storage = Storage::azure(&account, "container", "in").unwrap();
        let source = storage.pin("a", &ETag::new("0x1"), 4);
        storage.copy_in("b", &source, &PutOptions::default(), &Upload::default()).await.unwrap();
        assert_eq!(mock.asked()[2].body, "rows");
    }
}

#[tokio::test]
async fn a_refusal_of_one_blob_is_told_from_one_of_them_all() {
    for (status, code, kind) in [
        (400, "InvalidUri", Kind::BlobRefused),
        (409, "BlobImmutableDueToPolicy", Kind::BlobRefused),
        (409, "SnapshotsPresent", Kind::BlobRefused),
        (412, "LeaseIdMissing", Kind::BlobRefused),
        (412, "LeaseLost", Kind::BlobRefused),
        (412, "ConditionNotMet", Kind::ConditionFailed),
        (412, "LeaseIdMismatchWithContainerOperation", Kind::Refused),
        (400, "InvalidAuthenticationInfo", Kind::Refused),
        (400, "AccountRequiresHttps", Kind::Refused),
        (409, "ContainerDisabled", Kind::Refused),
    ] {
        let storage = storage_at(&Mock::start(move |_| refused(status, code)).await.url);
        assert_eq!(write(&storage, Condition::None).await.unwrap_err().kind(), kind, "{code}");
        assert_eq!(storage.delete("a", &Condition::None).await.unwrap_err().kind(), kind, "{code}");
    }
}

#[tokio::test]
async fn only_a_public_container_answers_anonymous_reads() {
    let account = Account::parse(&format!("{}?{}", AZURITE.endpoint, AZURITE.sas("rwdlc")), Identity::default());
    for access in [Access::Private, Access::Public] {
        let location = Location::Blobs(BlobFolder::new(account.clone().unwrap(), &fresh_container(), "in").unwrap());
        let storage = Storage::open(&location, access, &Connector::default()).unwrap();
        assert!(!storage.answers_anonymous_reads("").await.unwrap(), "it does not exist yet");
        write(&storage, Condition::None).await.unwrap();
        storage.delete("a", &Condition::None).await.unwrap();
        assert_eq!(storage.answers_anonymous_reads("").await.unwrap(), access == Access::Public);
    }
}

#[tokio::test]
async fn a_stranger_is_turned_away_in_several_ways_but_never_by_a_website() {
    for (status, code) in
        [(404, "ResourceNotFound"), (401, "NoAuthenticationInformation"), (409, "PublicAccessNotPermitted")]
    {
        let mock = Mock::start(move |_| refused(status, code)).await;
        assert!(!storage_at(&mock.url).answers_anonymous_reads("").await.unwrap(), "{code}");
        assert!(Storage::azure(&account_at(&mock.url), "$web", "").unwrap().answers_anonymous_reads("").await.unwrap());
        let [asked] = &mock.asked()[..] else { panic!("not one request") };
        assert!(!asked.uri.contains(SIGNATURE) && asked.header("authorization").is_none());
    }
}

#[tokio::test]
async fn a_source_that_needs_a_signature_is_streamed() {
    let mock =
        Mock::start(|asked| if asked.number == 0 { Some((BLOB_HEADERS, "rows").into_response()) } else { stored() });
    let mock = mock.await;
    let storage = storage_at(&mock.url);
    let source = storage.pin("a", &ETag::new("0x1"), 4);
    storage.copy_in("b", &source, &PutOptions::default(), &Upload::default()).await.unwrap();
    assert!(mock.asked().iter().all(|asked| asked.header("x-ms-copy-source").is_none()));
    assert_eq!(mock.asked()[1].body, "rows");
}
