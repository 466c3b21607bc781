//! Work areas of format 3, as the program of 08cdf74 left them in folders and in blobs. Never edit a fixture.
//!
//! Their settings were [`ENDPOINTS`], and in blobs `CacheControl=max-age=60`. All began by publishing `a` to `d` of day 1,
//! and went on with the data of day 2:
//!
//! | Fixture | Day 2 | Then |
//! | --- | --- | --- |
//! | `published` | `a` to `c` | A run |
//! | `half-published` | `a` to `c`, and `e` | A run at one write a second, which Ctrl-C stopped |
//! | `held` | `a` | A run |
//! | `approved` | `a` | A run, and `approve` |
//! | `paused` | `a` to `d` | `pause --reason maintenance`, and no run |
//! | `rolled-back` | `a` to `e` | A run, and `rollback` |

use std::fs;

use serde_json::{Value, json};

use crate::old_blobs::OldSite;
use crate::old_folders;
use crate::program::{Site, lines_of_day};

pub const ENDPOINTS: &str =
    r#"[{"Name":"{id}.json"},{"Name":"lists/{#page}.json","SortBy":["-PackageId"],"PageSize":2}]"#;

/// Restoring a folder gives its files new change times, so its data is read again and known by its reports.
fn in_folders(fixture: &str) -> Site {
    old_folders::restore(Site::new().set("Endpoints", ENDPOINTS), &format!("format-3/{fixture}"))
}

async fn in_blobs(fixture: &str) -> OldSite {
    OldSite::restore(&format!("3-{fixture}")).await
}

/// The ids on the pages, with their days.
fn listed(site: &Site) -> String {
    let pages = site.served().into_iter().filter(|(name, _)| name.starts_with("lists/"));
    let items =
        pages.flat_map(|(_, page)| serde_json::from_str::<Value>(&page).unwrap()["items"].as_array().unwrap().clone());
    Vec::from_iter(items.map(|item| format!("{}{}", item["PackageId"].as_str().unwrap(), item["day"]))).join(" ")
}

/// For each fixture: the state of a run, the command that then releases day 2, and the reports of that day.
const WAYS_ON: [(&str, &str, Option<&str>, &str); 6] = [
    ("published", "upToDate", None, "a2 b2 c2"),
    ("half-published", "published", None, "a2 b2 c2 e2"),
    ("held", "blocked", Some("approve 2"), "a2"),
    ("approved", "published", None, "a2"),
    ("paused", "paused", Some("resume"), "a2 b2 c2 d2"),
    ("rolled-back", "waiting", Some("approve 2"), "a2 b2 c2 d2 e2"),
];

#[tokio::test]
async fn each_work_area_in_blobs_goes_on_where_it_was_and_keeps_its_first_day() {
    for (fixture, state, command, reports) in WAYS_ON {
        let old = in_blobs(fixture).await;
        let before = old.etags("").await;
        assert_eq!(old.site.exits(0, "status --json").await.json()["history"][0]["kept"], true, "{fixture}");
        old.site.exits(i32::from(fixture == "half-published"), "verify").await;
        assert_eq!(old.etags("").await, before, "{fixture}");

        old.site.run(state).await;
        if let Some(command) = command {
            assert_eq!(old.reports().await, "a1 b1 c1 d1", "{fixture}");
            old.site.exits(0, command).await;
            old.site.run("published").await;
        }
        assert_eq!(old.site.run("upToDate").await["generation"], 2, "{fixture}");
        assert_eq!(old.reports().await.replace('*', ""), reports, "{fixture}");
        assert_eq!(old.site.exits(0, "rollback --json").await.json()["generation"], 1, "{fixture}");
        assert_eq!(old.reports().await, "a1* b1* c1* d1*", "{fixture}");
        old.site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn each_work_area_in_a_folder_goes_on_where_it_was_and_keeps_its_first_day() {
    for (fixture, state, command, reports) in WAYS_ON {
        let site = in_folders(fixture);
        site.run(if state == "upToDate" { "published" } else { state }).await;
        if let Some(command) = command {
            assert_eq!(listed(&site), "d1 c1 b1 a1", "{fixture}");
            site.exits(0, command).await;
            site.run("published").await;
        }
        assert_eq!(site.run("upToDate").await["generation"], 2, "{fixture}");
        assert_eq!(listed(&site), Vec::from_iter(reports.rsplit(' ')).join(" "), "{fixture}");
        assert_eq!(site.exits(0, "rollback --json").await.json()["generation"], 1, "{fixture}");
        assert_eq!(listed(&site), "d1 c1 b1 a1", "{fixture}");
        site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn unfinished_and_approved_data_needs_no_source() {
    for (fixture, items) in [("half-published", "e2 c2 b2 a2"), ("approved", "a2")] {
        let site = in_folders(fixture);
        fs::remove_dir_all(site.path("in")).unwrap();
        assert_eq!(site.run("published").await["generation"], 2, "{fixture}");
        assert_eq!(listed(&site), items);
    }
}

#[tokio::test]
async fn what_the_last_day_changed_is_still_known() {
    let old = in_blobs("published").await;
    old.site.run("upToDate").await;
    assert_eq!(old.site.exits(0, "changes --json").await.json()["removed"], json!(["d.json"]));
    assert_eq!(old.site.exits(0, "diff --json").await.json()["from"], 1);
}

#[tokio::test]
async fn the_members_that_were_public_are_still_known() {
    let site = in_folders("published");
    site.deliver(&[&lines_of_day(3, ["a", "b", "c"]).replace('}', r#","email":"x"}"#)]);
    site.says("blocked", &["email is a new member"]).await;
}
