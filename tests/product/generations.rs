//! How a generation is finished, followed and kept when something goes wrong on the way.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::IntoResponse;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;

use crate::azurite::AZURITE;
use crate::container::holding;
use crate::mock::refused;
use crate::program::{Site, lines, long_lines};
use crate::relay;

#[tokio::test]
async fn bad_data_lets_the_unfinished_generation_finish_and_then_fails_the_run() {
    let site = Site::new();
    site.deliver(&[&lines(["a", "b", "c"])]);
    site.publish_all_but("c").await;
    site.deliver(&[&(lines(["x"]) + &"nonsense\n".repeat(101))]);
    for _ in 0..2 {
        site.fails_with("MaxRejectedPercent").await;
        assert_eq!(site.published(), ["a", "b", "c"]);
        assert!(site.path("work/_JobSucceeded").exists() && site.path("work/_state/cursor.json").exists());
        assert_eq!(site.read("work/part-0.json"), lines(["a", "b", "c"]));
    }
    assert_eq!(site.call("verify").await.code, Some(0));
}

#[tokio::test]
async fn a_destination_that_vanishes_on_the_way_is_published_again() {
    let site = Site::new();
    site.deliver(&[&lines(["a", "b", "c"])]);
    site.publish_all_but("c").await;
    fs::remove_dir_all(site.path("out")).unwrap();
    site.run("published").await;
    assert_eq!(site.published(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_refused_report_does_not_hold_up_the_others() {
    // The first report is written before all others, so it takes another path than the rest.
    for name in ["_0.json", "_50.json"] {
        let (is_mended, writes) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (accepts_all, log) = (Arc::clone(&is_mended), Arc::clone(&writes));
        let endpoint = relay::start(move |request| {
            let is_it = request.uri.path().ends_with(name);
            log.lock().extend((request.method == Method::PUT).then_some(is_it));
            let is_refused = is_it && request.method == Method::PUT && !accepts_all.load(Ordering::SeqCst);
            async move {
                if is_refused { refused(400, "InvalidUri").unwrap() } else { request.forward().await.into_response() }
            }
        });
        let destination = format!("{}/{}?{}", endpoint.await, holding(&[]).await, AZURITE.sas("rwdlc"));
        let site = Site::new().set("Destination", destination);
        site.deliver(&[&long_lines(0..300)]);
        site.fails_with(name).await;
        assert_eq!(writes.lock().drain(..).filter(|is_it| !is_it).count(), 299);
        assert!(!site.path("work/_state/cursor.json").exists());

        is_mended.store(true, Ordering::SeqCst);
        site.run("published").await;
        assert_eq!(*writes.lock(), [true]);
    }
}

#[tokio::test]
async fn only_the_last_generations_are_kept_and_forcing_adds_none() {
    let site = Site::new().set("KeepGenerations", 2);
    let catalogs = || site.data_files(".catalog.json").len();
    for (id, kept) in [("a", &[1][..]), ("b", &[1, 2]), ("c", &[2, 3]), ("d", &[3, 4])] {
        site.deliver(&[&lines([id])]);
        site.run("published").await;
        assert_eq!((&site.kept()[..], catalogs()), (kept, kept.len()));
        assert_eq!(site.call("run --force").await.code, Some(0));
        assert_eq!((&site.kept()[..], catalogs()), (kept, kept.len()), "after --force");
    }
}

#[tokio::test]
async fn settings_that_fail_do_not_count_as_published() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    site.run("published").await;
    for arguments in ["run --set KeyField=sku", "run --force --set KeyField=sku"] {
        assert!(site.exits(1, arguments).await.out.contains("sku is empty or missing"));
    }
    assert_eq!(site.run("upToDate").await["reason"], Value::Null);
}
