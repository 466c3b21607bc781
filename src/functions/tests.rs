//! The router, called in process as the host would call it, on blobs in Azurite.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::package::{FUNCTIONS, HOST};
use super::*;
use crate::settings::{Settings, Values};
use crate::storage::{Connector, PutOptions, Query, Storage, optional};
use crate::testing::azurite::{AZURITE, fresh_container};

const AMPLE: Duration = Duration::from_secs(600);

struct App {
    handler: Arc<Handler>,
    container: String,
    /// The whole container: the source under `in/`, the work area under `work/`, the reports under `out/`.
    blobs: Storage,
}

impl App {
    fn new(timeout: Duration, writes_per_second: u32) -> Self {
        let (account, container) = (AZURITE.connection_string(), fresh_container());
        let folder = |path| format!("{}/{container}/{path}", AZURITE.endpoint);
        let flags = [
            ("StorageAccount", account.clone()),
            ("Source", folder("in")),
            ("Work", folder("work")),
            ("Destination", folder("out")),
            ("MaxWritesPerSecond", writes_per_second.to_string()),
        ];
        let values = Values::new(flags.map(|(name, value)| (name.to_owned(), value)), [], None).unwrap();
        let settings = Settings::read(&values).unwrap();
        let job = Job::open(&settings, &Connector::default(), Metrics::default(), Default::default()).unwrap();
        let handler = Handler::new(
            job,
            settings.source.location().cloned(),
            Metrics::default(),
            Budget::new(timeout),
            Default::default(),
        );
        Self { handler, blobs: Storage::azure(&account, &container, "").unwrap(), container }
    }

    /// The source gets `part-0.json` and so on, each of so many lines.
    async fn with_parts(self, sizes: &[usize]) -> Self {
        for (part, lines) in sizes.iter().enumerate() {
            let text: String = (0..*lines).map(|line| format!("{{\"PackageId\":\"P{part}.{line}\"}}\n")).collect();
            self.put(&format!("in/part-{part}.json"), text).await;
        }
        self.put("in/_SUCCESS", String::new()).await;
        self
    }

    async fn put(&self, name: &str, text: String) {
        self.blobs.put(name, text, &PutOptions::default()).await.unwrap();
    }

    async fn count(&self, prefix: &str) -> usize {
        let listing = self.blobs.list(Query { prefix: prefix.into(), deep: true, reports: None }).await;
        optional(listing).unwrap().unwrap_or_default().blobs.len()
    }

    async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> (StatusCode, Value) {
        let request = Request::builder().method(method).uri(path).body(body.into()).unwrap();
        let reply = Arc::clone(&self.handler).router().oneshot(request).await.unwrap();
        let (status, body) = (reply.status(), to_bytes(reply.into_body(), usize::MAX).await.unwrap());
        (status, serde_json::from_slice(&body).unwrap_or_default())
    }

    /// Expects a success, and returns the messages to queue.
    async fn invoke(&self, function: &str, invocation: Value) -> Vec<String> {
        let (status, reply) = self.send("POST", &format!("/{function}"), invocation.to_string()).await;
        assert_eq!(status, StatusCode::OK, "{reply}");
        serde_json::from_value(reply["Outputs"]["tickets"].clone()).unwrap()
    }

    /// Delivers messages until there are none, and returns them all.
    async fn drain(&self, first: Vec<String>) -> Vec<String> {
        let (mut queue, mut delivered) = (VecDeque::from(first), Vec::new());
        while let Some(text) = queue.pop_front() {
            queue.extend(self.invoke("FanOutReport", message(&text)).await);
            delivered.push(text);
        }
        delivered
    }

    async fn state(&self) -> Value {
        self.send("GET", "/api/status", "").await.1["state"].take()
    }

    fn event(&self, kind: &str, name: &str, data: Value) -> Value {
        let subject = format!("/blobServices/default/containers/{}/blobs/{name}", self.container);
        json!({ "subject": subject, "eventType": format!("Microsoft.Storage.{kind}"), "data": data })
    }
}

fn timer(past_due: bool) -> Value {
    json!({ "Data": { "timer": { "ScheduleStatus": null, "IsPastDue": past_due } }, "Metadata": { "sys": {} } })
}

fn message(text: &str) -> Value {
    json!({ "Data": { "message": json!(text).to_string() }, "Metadata": { "DequeueCount": "1" } })
}

fn carrying(event: Value) -> Value {
    json!({ "Data": { "event": event }, "Metadata": {}, "AddedByALaterHost": 1 })
}

#[tokio::test]
async fn every_definition_is_packaged_and_has_its_route() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/function-definitions")).unwrap();
    let folders: BTreeSet<_> = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(folders, FUNCTIONS.map(|(name, _)| name.to_owned()).into());
    let host: Value = serde_json::from_str(HOST).unwrap();
    assert_eq!(host["customHandler"]["enableForwardingHttpRequest"], true);

    let mut queues = BTreeSet::new();
    for (name, definition) in FUNCTIONS {
        let app = App::new(AMPLE, 1_000).with_parts(&[1_500; 3]).await;
        let definition: Value = serde_json::from_str(definition).unwrap();
        let [trigger, output] = &definition["bindings"].as_array().unwrap()[..] else { panic!("{name}") };
        queues.extend([trigger, output].iter().filter_map(|it| it["queueName"].as_str().map(str::to_owned)));
        let input = match trigger["type"].as_str().unwrap() {
            "httpTrigger" => {
                let path = format!("/api/{}", trigger["route"].as_str().unwrap());
                assert_eq!(app.send("GET", &path, "").await.0, StatusCode::OK, "{name}");
                assert_eq!([&trigger["authLevel"], &output["type"]], ["function", "http"]);
                continue;
            }
            "eventGridTrigger" => app.event("BlobCreated", "in/_SUCCESS", json!({})),
            "queueTrigger" => {
                let first = app.invoke("AdvanceCursor", timer(false)).await;
                app.drain(first[1..].to_vec()).await;
                json!(first[0])
            }
            _ => json!({}),
        };
        let invocation = json!({ "Data": { trigger["name"].as_str().unwrap(): input } });
        let (_, reply) = app.send("POST", &format!("/{name}"), invocation.to_string()).await;
        assert!(reply["Outputs"][output["name"].as_str().unwrap()][0].is_string(), "{name}: {reply}");
    }
    assert_eq!(queues.len(), 1);
}

#[tokio::test]
async fn a_timer_and_its_messages_publish_everything_once() {
    let app = App::new(AMPLE, 1_000).with_parts(&[3, 0, 2]).await;
    assert_eq!(app.send("GET", "/api/cursor", "").await.1, json!({ "value": "0001-01-01T00:00:00.0000000+00:00" }));
    let delivered = app.drain(app.invoke("AdvanceCursor", timer(false)).await).await;
    assert_eq!((app.count("out/").await, app.state().await), (5, json!("upToDate")));
    let marker = app.blobs.stat("in/_SUCCESS").await.unwrap().version.modified;
    assert_eq!(
        app.send("GET", "/API/Cursor/", "").await.1["value"],
        crate::cursor::Timestamp::clamped(marker).to_string()
    );

    assert_eq!(app.drain(delivered.clone()).await, delivered);
    assert!(app.invoke("AdvanceCursor", timer(true)).await.is_empty());
}

#[tokio::test]
async fn every_shape_of_event_starts_the_job() {
    let shapes: [fn(&App) -> Value; 8] = [
        |app| carrying(app.event("BlobCreated", "in/_SUCCESS", json!({ "api": "PutBlob", "contentLength": 0 }))),
        |app| carrying(app.event("BlobCreated", "in/part-0.json", json!({ "api": "CreateFile", "contentLength": 0 }))),
        |app| carrying(app.event("BlobDeleted", "in/old.json", json!({ "url": "http://127.0.0.1:9/never" }))),
        |app| carrying(app.event("BlobRenamed", "in/part-0.json", json!({ "sourceUrl": "", "destinationUrl": "" }))),
        |app| carrying(app.event("DirectoryRenamed", "in", json!({ "api": "RenameDirectory" }))),
        |app| carrying(json!({ "specversion": "1.0", "subject": app.event("", "in/_SUCCESS", json!({}))["subject"] })),
        |app| carrying(app.event("BlobCreated", "in/_SUCCESS", json!({})).to_string().into()),
        |app| {
            let url = format!("\"https://account.blob.core.windows.net/{}/in/_SUCCESS\"", app.container);
            json!({ "Data": { "blob": "" }, "Metadata": { "Uri": url, "Properties": { "ETag": {} } } })
        },
    ];
    for shape in shapes {
        let app = App::new(AMPLE, 1_000).with_parts(&[2]).await;
        app.drain(app.invoke("BlobCreated", shape(&app)).await).await;
        assert_eq!(app.count("out/").await, 2, "{}", shape(&app));
    }
}

#[tokio::test]
async fn an_event_for_the_only_part_finishes_the_job_itself() {
    let app = App::new(AMPLE, 1_000).with_parts(&[2]).await;
    let queued = app.invoke("BlobCreated", carrying(app.event("BlobCreated", "in/part-0.json", json!({})))).await;
    assert_eq!((queued.len(), app.state().await), (0, json!("upToDate")));
}

#[tokio::test]
async fn events_for_parts_queue_nothing_while_the_marker_is_absent_or_known() {
    let app = App::new(AMPLE, 1_000);
    let part_event = || carrying(app.event("BlobCreated", "in/part-0.json", json!({})));
    for part in 0..3 {
        app.put(&format!("in/part-{part}.json"), "{\"PackageId\":1}\n".repeat(40_000)).await;
    }
    assert!(app.invoke("BlobCreated", part_event()).await.is_empty());
    app.put("in/_SUCCESS", String::new()).await;
    assert_eq!(app.invoke("BlobCreated", part_event()).await.len(), 3);
    assert!(app.invoke("BlobCreated", part_event()).await.is_empty());
}

#[tokio::test]
async fn what_is_not_ours_is_a_quiet_success() {
    let app = App::new(AMPLE, 1_000).with_parts(&[1]).await;
    for name in ["out/a.json", "in/_temporary/part-0.json", "inner/_SUCCESS"] {
        assert!(app.invoke("BlobCreated", carrying(app.event("BlobCreated", name, json!({})))).await.is_empty());
    }
    let elsewhere = json!({ "subject": "/blobServices/default/containers/other/blobs/in/_SUCCESS" });
    assert!(app.invoke("BlobCreated", carrying(elsewhere)).await.is_empty());
    for text in [
        "in/part-0.json",
        r#"{"blob":"in/part-0.json"}"#,
        r#"{"format":4,"epoch":7,"task":"convert-99"}"#,
        r#"{"format":3,"epoch":1,"task":"judge"}"#,
    ] {
        assert!(app.invoke("FanOutReport", message(text)).await.is_empty());
    }
    assert_eq!(app.count("work/").await, 0);
}

#[tokio::test]
async fn a_malformed_or_huge_call_is_refused() {
    let app = App::new(AMPLE, 1_000);
    assert_eq!(app.send("POST", "/AdvanceCursor", "[").await.0, StatusCode::BAD_REQUEST);
    assert_eq!(app.send("POST", "/BlobCreated", vec![b' '; MAX_BODY_BYTES + 1]).await.0, StatusCode::PAYLOAD_TOO_LARGE);
    assert_eq!(app.send("GET", "/", "").await.0, StatusCode::NOT_FOUND);
}

#[tokio::test]
async fn a_failure_is_no_success_and_names_its_cause() {
    let app = App::new(AMPLE, 1_000);
    let (status, reply) = app.send("POST", "/AdvanceCursor", timer(false).to_string()).await;
    assert!(status.is_server_error() && reply["error"].as_str().unwrap().contains("ContainerNotFound"), "{reply}");
    assert_eq!(app.send("GET", "/api/status", "").await.0, StatusCode::SERVICE_UNAVAILABLE);
}

#[tokio::test]
async fn a_part_that_outlasts_the_budget_goes_on_in_another_message() {
    // At this rate the part takes 5 s, and an invocation works for 4 s.
    let app = App::new(Duration::from_secs(8), 10).with_parts(&[50]).await;
    let delivered = app.drain(app.invoke("AdvanceCursor", timer(false)).await).await;
    assert!(delivered.len() > 1, "one message did it all: {delivered:?}");
    assert_eq!((app.count("out/").await, app.state().await), (50, json!("upToDate")));
}

#[tokio::test]
async fn a_caller_that_hangs_up_strands_nothing() {
    let app = App::new(AMPLE, 1_000).with_parts(&[2]).await;
    let event = carrying(app.event("BlobCreated", "in/part-0.json", json!({})));
    assert_eq!(futures::FutureExt::now_or_never(app.invoke("BlobCreated", event)), None);
    app.handler.invocations.close();
    app.handler.invocations.wait().await;
    assert_eq!(app.state().await, "upToDate");
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_stalls_is_dropped() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(App::new(AMPLE, 1).handler.serve(socket));
    for start in ["", "POST /BlobCreated HT", "POST /BlobCreated HTTP/1.1\r\ncontent-length: 9\r\n\r\n{"] {
        let mut caller = tokio::net::TcpStream::connect(address).await.unwrap();
        caller.write_all(start.as_bytes()).await.unwrap();
        // A second at a time, because a paused clock leaps to the next timer without waiting for sockets.
        let mut seconds = 0..2 * STALL.as_secs();
        while timeout(Duration::from_secs(1), caller.read_to_end(&mut Vec::new())).await.is_err() {
            assert!(seconds.next().is_some(), "still open after {start:?}");
        }
    }
}
