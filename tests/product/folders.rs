//! The job from folder to folder.

use std::fs;

use axum::response::IntoResponse;
use serde_json::json;

use crate::mock::Mock;
use crate::program::{Site, in_repository, lines};

fn modified(site: &Site, name: &str) -> std::time::SystemTime {
    fs::metadata(site.path(name)).unwrap().modified().unwrap()
}

#[tokio::test]
async fn the_sample_is_published_once() {
    let site = Site::new().set("Source", in_repository("examples/spark-output").display());
    let first = site.call("run").await;
    assert_eq!(
        first.out, "Published: 12 reports from 12 rows in 2 parts (0 rejected, 0 duplicates); 12 written, 0 deleted.\n",
        "{first:?}"
    );

    let part = fs::read_to_string(in_repository("examples/spark-output/part-00000.json")).unwrap();
    let report = fs::read_to_string(site.path("out/recentpopularitydetail_example.json.json")).unwrap();
    assert_eq!(Some(report.as_str()), part.lines().next());
    assert_eq!(fs::read_dir(site.path("out")).unwrap().count(), 12);

    let state_written = modified(&site, "work/_state/job.json");
    site.run("upToDate").await;
    assert_eq!(modified(&site, "work/_state/job.json"), state_written);
}

#[tokio::test]
async fn bad_lines_are_counted_and_the_last_duplicate_wins() {
    let site = Site::new().set("MaxRejectedPercent", 50);
    site.deliver(&[&(lines(["A", "b"]) + "\n{broken\n"), "{\"packageid\":\"a\",\"last\":1}\r\n{}"]);
    let wanted = json!({
        "state": "published", "reason": null,
        "parts": 2, "totalLines": 6, "filesCreated": 3, "linesFailed": 2, "filtered": 0, "duplicates": 1,
        "rowsWithdrawn": 0, "generation": 1, "reports": 2, "written": 2, "deleted": 0, "warnings": null,
        "newerDataNotReady": false,
    });
    let mut outcome = site.run("published").await;
    let warnings = outcome["warnings"].take().to_string();
    assert_eq!(outcome, wanted);
    assert!(["2 rows rejected", "_a.json", "KeyCase=preserve"].iter().all(|it| warnings.contains(it)), "{warnings}");
    assert!(fs::read_to_string(site.path("out/recentpopularitydetail_a.json")).unwrap().contains("last"));
    let status = site.call("status --json").await.json();
    assert_eq!(
        status["generation"]["parts"][1]["rejections"],
        json!([{ "line": 2, "reason": "PackageId is empty or missing" }])
    );
}

#[tokio::test]
async fn a_bad_generation_publishes_nothing_until_a_setting_allows_it() {
    let site = Site::new();
    site.deliver(&[&lines(["a"]), &"nonsense\n".repeat(101)]);
    assert!(site.run("failed").await["reason"].as_str().unwrap().contains("part-1.json, line 1"));
    site.run("failed").await;
    assert!(site.published().is_empty() && !site.path("work/_state/cursor.json").exists());
    site.set("MaxRejectedPercent", 100).run("published").await;
}

#[tokio::test]
async fn a_write_that_fails_leaves_the_cursor_and_the_next_run_finishes() {
    let site = Site::new();
    site.deliver(&[&lines(["a", "b"])]);
    site.write("out/recentpopularitydetail_b.json/in-the-way", "");
    assert!(site.run("failed").await["reason"].as_str().unwrap().contains("recentpopularitydetail_b.json"));
    assert!(!site.path("work/_JobSucceeded").exists() && !site.path("work/_state/cursor.json").exists());
    assert_eq!(site.call("status --json").await.json()["state"], "failed");

    fs::remove_dir_all(site.path("out/recentpopularitydetail_b.json")).unwrap();
    assert_eq!(site.run("published").await["linesFailed"], 0);
    assert_eq!(site.call("verify").await.code, Some(0));
}

#[tokio::test]
async fn data_waits_for_its_marker_and_its_upstream_cursor() {
    let times = ["2000-01-01", "2000-01-01", "9000-01-01"];
    let upstream = Mock::start(move |it| Some(json!({ "value": times[it.number] }).to_string().into_response())).await;
    let site = Site::new().set("DependencyCursorUrls", &upstream.url);
    site.write("in/part-0.json", lines(["a"]));
    assert!(site.run("waiting").await["reason"].as_str().unwrap().contains("no _SUCCESS"));
    site.write("in/_SUCCESS", "");
    assert!(site.run("waiting").await["reason"].as_str().unwrap().contains("2000-01-01"));
    site.run("published").await;
}

#[tokio::test]
async fn the_cursor_blocks_when_ahead_and_republishes_when_rewound() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    site.run("published").await;
    let reached = site.call("cursor get").await.out;
    for (value, state, arguments) in [("min", "published", "run"), ("9000-01-01", "blocked", "run --force")] {
        site.call(&format!("cursor set {value}")).await;
        site.run(state).await;
        assert_eq!(site.call(arguments).await.code, Some(0));
        assert_eq!(site.call("cursor get").await.out, reached);
    }
}

#[tokio::test]
async fn a_work_area_of_the_original_is_carried_on() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    site.write("work/part-0.json", lines(["a"]));
    site.write("out/recentpopularitydetail_a.json", "7");
    for flag in ["work/_WorkCopySucceeded", "work/_JobSucceeded"] {
        site.write(flag, "");
        site.set_modified(flag, modified(&site, "in/_SUCCESS"));
    }
    site.run("published").await;
    assert_eq!(site.report("a"), 7, "the original had written the reports");
    site.run("upToDate").await;
}

#[tokio::test]
async fn a_dry_run_foretells_what_skipping_and_pruning_then_do() {
    let site = Site::new().set("SkipUnchanged", true).set("Prune", true).set("MaxPrunePercent", 34);
    site.deliver(&[&lines(["same", "changed", "stale"])]);
    site.run("published").await;
    site.write("out/index.html", "not a report");
    let untouched = modified(&site, "out/recentpopularitydetail_same.json");

    site.deliver(&[&lines(["same", "CHANGED", "new"])]);
    let foretold = site.call("run --dry-run --json").await.json();
    assert_eq!(
        ["new", "changed", "unchanged", "stale"].map(|count| &foretold[count]),
        [1; 4].map(|n| json!(n)).each_ref()
    );
    assert_eq!(site.published(), ["changed", "same", "stale"]);

    site.run("published").await;
    assert_eq!(site.published(), ["changed", "new", "same"]);
    assert_eq!(modified(&site, "out/recentpopularitydetail_same.json"), untouched);
    assert!(site.path("out/index.html").exists());
}

#[tokio::test]
async fn an_adopted_report_is_pruned_neither_on_doubtful_data_nor_past_the_limit() {
    let site = Site::new().set("MaxRejectedPercent", 50).set("Prune", true);
    site.write("out/recentpopularitydetail_stale.json", "{}");
    site.deliver(&[&(lines(["a"]) + "{\n")]);
    assert!(site.exits(0, "run").await.log.contains("nothing is pruned"));
    site.deliver(&[&lines(["a"])]);
    site.says("blocked", &["MaxPrunePercent is 10"]).await;
    assert_eq!(site.published(), ["a", "stale"]);
}

#[tokio::test]
async fn verify_names_what_differs() {
    let site = Site::new();
    site.deliver(&[&lines(["a", "b"]), &lines(["c"])]);
    site.run("published").await;
    site.write("out/recentpopularitydetail_z.json", "{}");
    assert_eq!(site.call("verify").await.code, Some(0));

    site.write("out/recentpopularitydetail_a.json", "{}");
    fs::remove_file(site.path("out/recentpopularitydetail_c.json")).unwrap();
    let ended = site.call("verify --json").await;
    assert_eq!(ended.code, Some(1));
    for (kind, id) in [("different", "a"), ("missing", "c"), ("extra", "z")] {
        assert_eq!(ended.json()[kind], json!([format!("recentpopularitydetail_{id}.json")]));
    }
}
