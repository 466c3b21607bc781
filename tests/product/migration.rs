//! Work areas of format 1, as its last release left them at each point of a generation's life.
//!
//! All began with `a` and `b` in one part, and `c` and `d` in another. Only `adopted` still has its empty lock files.
//!
//! - `published`: that data is published.
//! - `half-published`: the write of `d` failed.
//! - `bad`: it was published, and the next day's data was bad.
//! - `adopted`: NuGet's job published it, and format 1 carried that work area on.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::formats::restore;
use crate::program::{Site, lines, long_lines};

const ALL: [&str; 4] = ["a", "b", "c", "d"];
const FIRST_DAY: &str = "2024-01-01T00:00:00.0000000+00:00\n";

/// The work area, with the source and the reports that went with it.
pub fn site(fixture: &str) -> Site {
    let site = restore(&format!("format-1-{fixture}"));
    let (day, parts) = match fixture {
        "bad" => (1, vec!["nonsense\n".to_owned()]),
        _ => (0, vec![lines(["a", "b"]), lines(["c", "d"])]),
    };
    site.deliver(&parts.iter().map(String::as_str).collect::<Vec<_>>());
    // A file's ETag is its time and size, and the fixture knows the source by its ETags.
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_704_067_200 + day * 86_400);
    site.files("in").keys().for_each(|name| site.set_modified(name, time));
    for id in ALL.into_iter().filter(|id| (fixture, *id) != ("half-published", "d")) {
        site.write(&format!("out/recentpopularitydetail_{id}.json"), lines([id]).trim());
    }
    site
}

async fn expect_verified(site: &Site, reports: usize) {
    let ended = site.call("verify --json").await;
    assert_eq!((ended.code, &ended.json()["reports"]), (Some(0), &json!(reports)), "{ended:?}");
}

#[tokio::test]
async fn looking_writes_nothing() {
    for (fixture, foretold, verify_code) in
        [("published", "upToDate", 0), ("half-published", "due", 1), ("bad", "failed", 0), ("adopted", "upToDate", 0)]
    {
        let site = site(fixture);
        let before = site.files(".");
        assert!(site.call("status --json").await.json()["generation"].is_object(), "{fixture}");
        assert_eq!(site.call("verify").await.code, Some(verify_code), "{fixture}");
        assert_eq!(site.call("run --dry-run --json").await.json()["state"], foretold, "{fixture}");
        assert_eq!(site.files("."), before, "{fixture}");
    }
}

#[tokio::test]
async fn published_data_stays_published_and_is_the_first_to_be_kept() {
    for fixture in ["published", "adopted"] {
        let site = site(fixture);
        let reports = site.files("out");
        for _ in 0..2 {
            expect_verified(&site, 4).await;
            assert_eq!(site.run("upToDate").await["reason"], Value::Null, "{fixture}");
            assert_eq!(site.kept(), [1], "{fixture}");
        }
        assert_eq!(site.files("out"), reports, "{fixture}");
        assert_eq!(site.call("cursor get").await.out, FIRST_DAY);

        site.deliver(&[&lines(["e"])]);
        site.run("published").await;
        assert_eq!(site.kept(), [1, 2], "{fixture}");
        assert!(!site.path("work/part-1.json").exists(), "{fixture}: a copy of the earlier data is left");
    }
}

#[tokio::test]
async fn half_published_data_is_finished_without_the_source() {
    let site = site("half-published");
    fs::remove_dir_all(site.path("in")).unwrap();
    site.run("published").await;
    assert_eq!(site.published(), ALL);
    assert_eq!(site.call("cursor get").await.out, FIRST_DAY);
    expect_verified(&site, 4).await;
}

#[tokio::test]
async fn bad_data_stays_failed_until_there_is_new_data() {
    let site = site("bad");
    let reports = site.files("out");
    for _ in 0..2 {
        site.fails_with("was accepted (part-0.json, line 1").await;
        expect_verified(&site, 4).await;
    }
    assert_eq!(site.files("out"), reports);
    assert_eq!(site.call("cursor get").await.out, FIRST_DAY);

    site.deliver(&[&lines(["e"])]);
    site.run("published").await;
    expect_verified(&site, 1).await;
}

#[tokio::test]
async fn an_old_message_is_dropped_and_the_timer_finishes_its_work() {
    let site = site("half-published");
    let before = site.files("work");
    assert_eq!(site.drain_queue(r#"{"format":1,"epoch":1,"part":1}"#).await, 0);
    assert!(site.files("work") == before);
    site.fire_timer().await;
    assert_eq!(site.published(), ALL);
    assert_eq!(site.call("cursor get").await.out, FIRST_DAY);
    site.run("upToDate").await;
}

#[tokio::test]
async fn the_first_timer_also_leads_to_the_data_that_came_since() {
    let site = site("half-published");
    site.deliver(&[&long_lines(0..150)]);
    assert!(site.fire_timer().await > 0);
    assert_eq!((site.published().len(), site.kept()), (ALL.len() + 150, vec![1, 2]));
    site.run("upToDate").await;
}
