//! The job on SeaweedFS, a real S3 server.

use std::time::Duration;

use serde_json::json;

use crate::azurite::fresh_container;
use crate::program::{Site, rows};
use crate::seaweed::{SEAWEED, SECRET};

/// A job whose three locations lie in one fresh folder of a bucket.
struct InBucket {
    site: Site,
    folder: String,
}

impl InBucket {
    fn new() -> Self {
        let (mut site, folder) = (Site::standard(), format!("data/{}", fresh_container()));
        for (setting, name) in [("Source", "in"), ("Work", "work"), ("Destination", "out")] {
            site = site.set(setting, format!("s3://{folder}/{name}"));
        }
        Self {
            site: SEAWEED
                .variables()
                .into_iter()
                .fold(site.set("KeyField", "id"), |site, (name, value)| site.env(name, value)),
            folder,
        }
    }

    fn put(&self, name: &str, body: &str) {
        SEAWEED.ask("PUT", &format!("{}/{name}", self.folder), body.as_bytes()).unwrap();
    }

    fn get(&self, name: &str) -> Option<(String, String)> {
        SEAWEED.ask("GET", &format!("{}/{name}", self.folder), b"")
    }

    /// The marker is empty, so only its time tells one delivery from the last.
    async fn deliver(&self, ids: std::ops::Range<u32>) {
        tokio::time::sleep(Duration::from_millis(1_100)).await;
        self.put("in/a.json", &rows(ids.map(|id| json!({ "id": id }))));
        self.put("in/_SUCCESS", "");
    }
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn a_site_follows_its_table_and_can_be_repaired_and_rolled_back() {
    let job = InBucket::new();
    job.deliver(0..9).await;
    assert_eq!(job.site.run("published").await["written"], 9);
    job.deliver(1..10).await;
    let outcome = job.site.run("published").await;
    assert_eq!([&outcome["written"], &outcome["deleted"]], [1, 1]);
    job.put("out/3.json", r#"{"id":4}"#);
    assert!(job.site.exits(1, "verify").await.out.contains("3.json"));
    for command in ["verify --repair", "verify", "rollback", "withdraw 5.json"] {
        assert!(!job.site.exits(0, command).await.log.contains(SECRET));
    }
    let served = Vec::from_iter((0..10).filter(|id| job.get(&format!("out/{id}.json")).is_some()));
    assert_eq!(served, [0, 1, 2, 3, 4, 6, 7, 8]);
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn a_marker_is_new_if_its_time_is() {
    let job = InBucket::new();
    for _ in 0..2 {
        job.deliver(0..3).await;
        assert!(job.site.fire_timer().await > 0);
        job.site.run("upToDate").await;
    }
    assert!(job.get("out/2.json").is_some());
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn a_new_header_reaches_every_report() {
    let job = InBucket::new();
    job.deliver(0..3).await;
    job.site.run("published").await;
    let outcome = job.site.exits(0, "run --json --set CacheControl=max-age=7 --set ContentEncoding=gzip").await.json();
    assert_eq!(outcome["written"], 3);
    assert!(job.get("out/1.json").unwrap().0.contains("max-age=7"));
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn a_cursor_in_a_bucket_is_waited_for() {
    let job = InBucket::new();
    let upstream = format!("s3://{}/upstream", job.folder);
    let run = format!("run --json --set DependencyCursorUrls={upstream}/_state/cursor.json");
    job.deliver(0..3).await;
    assert!(job.site.exits(1, &run).await.out.contains("cursor.json"));
    for (year, state) in [(2001, "waiting"), (2999, "published")] {
        job.site.exits(0, &format!("cursor set {year}-01-01 --work {upstream}")).await;
        assert_eq!(job.site.exits(0, &run).await.json()["state"], state);
    }
    assert!(job.site.exits(0, &format!("cursor get {upstream}/_state/cursor.json")).await.out.starts_with("2999"));
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn init_and_doctor_take_buckets_and_doctor_names_a_missing_permission() {
    let job = InBucket::new();
    job.deliver(0..3).await;
    job.site.exits(0, &format!("init --source s3://{0}/in --destination s3://{0}/out", job.folder)).await;
    assert!(job.site.exits(0, "doctor").await.out.contains("a late write is refused"));
    let said = job.site.env("AWS_ACCESS_KEY_ID", "reader").exits(1, "doctor").await.out;
    assert!(said.contains("AccessDenied") && said.contains("s3:PutObject"), "{said}");
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn a_work_area_that_anyone_can_read_is_refused() {
    let job = InBucket::new();
    job.deliver(0..3).await;
    assert!(
        job.site.exits(2, &format!("run --work s3://open/{}", fresh_container())).await.log.contains("anyone can read")
    );
    assert!(job.get("out/1.json").is_none());
}

#[tokio::test]
async fn a_work_area_that_ignores_conditions_is_refused() {
    use axum::response::IntoResponse;
    let store = crate::mock::Mock::start(|asked| {
        Some(match &*asked.uri {
            uri if uri.contains("list-type") => {
                "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>".into_response()
            }
            uri if uri.contains("trial-") => [("etag", "1")].into_response(),
            _ => axum::http::StatusCode::NOT_FOUND.into_response(),
        })
    })
    .await;
    let site = Site::standard().set("Work", "s3://data/work").env("AWS_ENDPOINT_URL", &store.url);
    let site = site.env("AWS_ACCESS_KEY_ID", "key").env("AWS_SECRET_ACCESS_KEY", "secret");
    site.deliver(&[r#"{"id":1}"#]);
    assert!(site.exits(2, "run").await.log.contains("ignores conditional writes"));
}
