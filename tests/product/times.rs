//! The times of files do not mislead, and a file that is being written is not published.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::program::{Ended, Site, lines, lines_of_day};

const HOUR: Duration = Duration::from_secs(3_600);

fn one_file() -> Site {
    Site::standard().set("Source", "in/rows.jsonl")
}

/// Renames a new file into place, as careful writers do.
fn replace(site: &Site, rows: &str, time: SystemTime) {
    site.write("in/new", rows);
    site.set_modified("in/new", time);
    fs::rename(site.path("in/new"), site.path("in/rows.jsonl")).unwrap();
}

fn deliver_folder(site: &Site, day: u32, time: SystemTime) {
    for (name, text) in [("part-0.json", lines_of_day(day, ["a"])), ("_SUCCESS", String::new())] {
        site.write(&format!("in/2024-01-0{day}/{name}"), text);
        site.set_modified(&format!("in/2024-01-0{day}/{name}"), time);
    }
}

#[tokio::test]
async fn a_backfill_does_not_replace_a_later_day() {
    let site = Site::standard().set("Source", "in/*");
    deliver_folder(&site, 2, SystemTime::now() - HOUR);
    site.run("published").await;
    deliver_folder(&site, 1, SystemTime::now());
    site.call("run").await;
    assert!(site.read("out/a.json").contains("\"day\":2"));

    fs::remove_dir_all(site.path("in/2024-01-02")).unwrap();
    site.says("waiting", &["2024-01-01", "2024-01-02", "--force"]).await;
    site.exits(0, "run --force").await;
    site.run("upToDate").await;
    assert!(site.read("out/a.json").contains("\"day\":1"));
}

#[tokio::test]
async fn another_dated_folder_is_new_data_with_the_same_sizes_and_times() {
    let (site, time) = (Site::standard().set("Source", "in/*"), SystemTime::now() - HOUR);
    for day in 1..=2 {
        deliver_folder(&site, day, time);
        assert_eq!(site.run("published").await["generation"], day);
    }
}

#[tokio::test]
async fn a_replaced_file_with_the_same_time_is_new_data_even_at_time_zero() {
    for time in [SystemTime::now() - HOUR, SystemTime::UNIX_EPOCH] {
        let site = one_file();
        for day in 1..=2 {
            replace(&site, &lines_of_day(day, ["a"]), time);
            assert_eq!(site.run("published").await["generation"], day);
            site.run("upToDate").await;
        }
    }
}

#[tokio::test]
async fn a_marker_from_the_future_is_published_once_and_blocks_nothing() {
    let site = Site::standard();
    site.deliver(&[&lines(["a"])]);
    site.set_modified("in/_SUCCESS", SystemTime::now() + 1_000 * HOUR);
    site.run("published").await;
    site.run("upToDate").await;
    assert_eq!(site.publish(&lines(["a", "b"])).await["generation"], 2);
}

#[tokio::test]
async fn a_run_sleeps_until_a_fresh_file_has_settled() {
    let (site, saved) = (one_file(), SystemTime::now());
    replace(&site, &lines(["a"]), saved);
    site.run("published").await;
    assert!(saved.elapsed().unwrap() >= Duration::from_secs(3));
}

#[tokio::test]
async fn a_run_does_not_sleep_through_a_long_settle() {
    let site = one_file().set("Settle", "10m");
    replace(&site, &lines(["a"]), SystemTime::now());
    site.says("waiting", &["Settle is 10m"]).await;
}

#[tokio::test]
async fn a_file_that_keeps_growing_is_waited_for() {
    let site = one_file();
    site.write("in/rows.jsonl", lines(["a"]));
    let grow = async {
        for count in 2.. {
            tokio::time::sleep(Duration::from_millis(100)).await;
            site.write("in/rows.jsonl", lines(0..count));
        }
    };
    tokio::select! {
        ended = Ended::of(site.command("run --json").spawn().unwrap()) => assert_eq!(ended.json()["state"], "waiting"),
        () = grow => {}
    }
    assert!(site.served().is_empty());
}

#[tokio::test]
async fn a_missing_file_is_a_failure_only_until_one_was_published() {
    let site = one_file();
    fs::create_dir(site.path("in")).unwrap();
    site.fails_with("rows.jsonl does not exist").await;
    replace(&site, &lines(["a"]), SystemTime::now() - HOUR);
    site.run("published").await;
    fs::remove_file(site.path("in/rows.jsonl")).unwrap();
    site.says("waiting", &["rows.jsonl does not exist"]).await;
}
