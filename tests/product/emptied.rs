//! `upToDate` has looked at the destination.

use std::fs;

use serde_json::json;

use crate::program::{Site, lines, lines_of_day, warnings};

async fn published() -> Site {
    let site = Site::standard().set("UnguardedFields", "day").set("Manifest", "index.json");
    site.publish(&lines(0..10)).await;
    site
}

#[tokio::test]
async fn a_run_writes_an_emptied_destination_again_and_warns() {
    let site = published().await;
    let wanted = site.served();
    fs::remove_dir_all(site.path("out")).unwrap();
    let outcome = site.run("published").await;
    assert!(warnings(&outcome).contains("had gone"), "{outcome}");
    assert_eq!([&outcome["generation"], &outcome["written"]], [1, 10]);
    assert_eq!(site.served(), wanted);
    site.run("upToDate").await;
}

#[tokio::test]
async fn a_timer_refills_an_emptied_destination() {
    let site = published().await;
    let wanted = site.served();
    fs::remove_dir_all(site.path("out")).unwrap();
    site.invoke("AdvanceCursor", json!({ "timer": {} })).await;
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn an_emptied_destination_gets_the_restored_generation_back() {
    let site = published().await;
    let wanted = site.served();
    site.publish(&lines_of_day(2, 0..10)).await;
    site.exits(0, "rollback").await;
    fs::remove_dir_all(site.path("out")).unwrap();
    site.run("published").await;
    site.run("waiting").await;
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn a_report_that_was_taken_down_stays_down() {
    let site = Site::standard().set("UnguardedFields", "day");
    site.publish(&lines(0..3)).await;
    fs::remove_file(site.path("out/0.json")).unwrap();
    site.run("upToDate").await;
    assert_eq!(site.ids(), ["1", "2"]);
}

#[tokio::test]
async fn nothing_comes_back_while_the_job_is_paused() {
    let site = published().await;
    site.exits(0, "pause").await;
    fs::remove_dir_all(site.path("out")).unwrap();
    site.run("paused").await;
    assert!(site.served().is_empty());
}
