//! Work areas of format 2, as its last release left them. Never edit a fixture.
//!
//! Each file in `format-2/` holds a whole site, whose only setting was `NameTemplate={id}.json`.
//! All began by publishing `a` to `d` of day 1, and went on with the data of day 2:
//!
//! | Fixture | Day 2 | Then |
//! | --- | --- | --- |
//! | `published` | `a` to `c` | A run, which left `d` behind |
//! | `half-published` | `a` to `c`, and `e` | A run with a folder in the place of `e.json` |
//! | `held` | `a` | A run with `MaxShrinkPercent=50` |
//! | `paused` | `a` to `d` | `pause --reason maintenance`, and no run |
//! | `rolled-back` | `a` to `e` | A run, and `rollback` |
//! | `bad` | A line that is no JSON | A run |
//! | `staged` | `a` to `c`, and a null key | A run with a file in the place of the generation's `index` folder |

use std::fs;

use crate::old_folders;
use crate::program::{Site, lines_of_day};

pub fn site(fixture: &str) -> Site {
    old_folders::restore(Site::standard(), &format!("format-2/{fixture}"))
}

fn compact(site: &Site) {
    site.deliver(&Vec::from_iter(site.read("in/part-0.json").lines().rev()));
}

#[tokio::test]
async fn looking_writes_nothing() {
    for (fixture, foretold, verify_code, history) in [
        ("published", "upToDate", 0, 2),
        ("half-published", "due", 1, 1),
        ("held", "blocked", 0, 1),
        ("paused", "paused", 0, 1),
        ("rolled-back", "waiting", 0, 3),
        ("bad", "failed", 0, 2),
        ("staged", "due", 0, 1),
    ] {
        let site = site(fixture);
        let before = site.files(".");
        let status = site.call("status --json").await.json();
        assert_eq!(status["history"].as_array().unwrap().len(), history, "{fixture}: {status}");
        assert_eq!(site.call("verify").await.code, Some(verify_code), "{fixture}");
        let outcome = site.call("run --dry-run --json").await.json();
        assert_eq!(outcome["state"], foretold, "{fixture}: {outcome}");
        for command in ["changes", "explain a", "rollback --dry-run"] {
            site.call(command).await;
        }
        assert!(site.files(".") == before, "{fixture}");
    }
}

#[tokio::test]
async fn the_new_defaults_start_no_generation_and_the_history_stays() {
    let site = site("published");
    let (reports, history) = (site.files("out"), site.call("status --json").await.json()["history"].take());
    for _ in 0..2 {
        assert_eq!(site.run("upToDate").await["generation"], 2);
        site.exits(0, "verify").await;
    }
    assert_eq!((site.files("out"), site.call("status --json").await.json()["history"].take()), (reports, history));
}

#[tokio::test]
async fn a_kept_generation_can_be_restored() {
    let site = site("published");
    assert_eq!(site.exits(0, "rollback --json").await.json()["generation"], 1);
    assert_eq!(site.read("out/a.json"), lines_of_day(1, ["a"]).trim());
    site.says("waiting", &["generation 2"]).await;
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn the_next_generation_is_held_for_the_report_that_was_left_behind() {
    let site = site("published");
    site.deliver(&[&lines_of_day(3, ["a", "b", "c"])]);
    site.says("blocked", &["d.json", "went while Prune was off"]).await;
    site.exits(0, "approve 3").await;
    site.run("published").await;
    assert_eq!((site.ids().join(""), site.kept()), ("abc".into(), vec![1, 2, 3]));
    assert!(!site.path("work/part-0.json").exists(), "a copy of the earlier data is left");
}

#[tokio::test]
async fn a_compaction_is_known_by_its_reports() {
    for (fixture, state, kept) in
        [("published", "published", vec![1, 2]), ("held", "blocked", vec![1]), ("rolled-back", "waiting", vec![2, 1])]
    {
        let site = site(fixture).set("Prune", false);
        let reports = site.files("out");
        compact(&site);
        let outcome = site.run(state).await;
        assert!(outcome["generation"] == 2 || outcome.to_string().contains("generation 2"), "{outcome}");
        assert_eq!((site.files("out"), site.kept()), (reports, kept), "{fixture}");
    }
}

#[tokio::test]
async fn unfinished_data_is_finished_without_the_source_and_under_its_own_rules() {
    for (fixture, ids) in [("half-published", "abcde"), ("staged", "abcd")] {
        let site = site(fixture);
        fs::remove_dir_all(site.path("in")).unwrap();
        assert_eq!(site.run("published").await["generation"], 2);
        assert_eq!(site.ids().join(""), ids);
        assert_eq!(site.call("cursor get").await.out, "2024-01-02T00:00:00.0000000+00:00\n");
        site.exits(0, "verify").await;
    }
}

#[tokio::test]
async fn a_row_that_was_tolerated_when_it_was_staged_stays_tolerated() {
    let site = site("staged");
    assert_eq!(site.run("published").await["linesFailed"], 1);
    site.run("upToDate").await;
}

#[tokio::test]
async fn held_and_undone_data_waits_for_approve() {
    for (fixture, state, ids) in [("held", "blocked", "abcd"), ("rolled-back", "waiting", "abcde")] {
        let site = site(fixture);
        for _ in 0..2 {
            site.says(state, &["`approve 2`"]).await;
        }
        site.exits(0, "approve 2").await;
        assert_eq!(site.run("published").await["generation"], 2);
        assert_eq!(site.ids().join(""), ids);
        site.run("upToDate").await;
    }
}

#[tokio::test]
async fn a_pause_stays() {
    let site = site("paused");
    site.says("paused", &["maintenance"]).await;
    site.exits(0, "resume").await;
    assert_eq!(site.run("published").await["generation"], 2);
}

#[tokio::test]
async fn bad_data_stays_failed_until_there_is_new_data() {
    let site = site("bad");
    site.fails_with("no row was accepted").await;
    assert_eq!(site.publish(&lines_of_day(3, ["a", "b", "c"])).await["deleted"], 1);
}

#[tokio::test]
async fn the_first_timer_finishes_half_published_data() {
    let site = site("half-published");
    site.fire_timer().await;
    assert_eq!(site.ids().join(""), "abcde");
    site.run("upToDate").await;
}

#[tokio::test]
async fn a_file_that_only_this_release_reads_starts_no_generation() {
    let site = site("published");
    site.write("in/notes.csv", "id\nz\n");
    site.run("upToDate").await;
}
