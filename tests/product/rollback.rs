//! `rollback`, and what becomes of the data that it undoes.

use std::fs;

use serde_json::{Value, json};

use crate::program::{Ended, Site, lines, lines_of_day};

/// Generation 1 has `a` and `b`. Generation 2 keeps `a`, changes `b` and adds `c`.
async fn two_days() -> Site {
    let site = Site::new();
    site.publish(&lines(["a", "b"])).await;
    site.publish(&(lines(["a"]) + &lines_of_day(2, ["b", "c"]))).await;
    site
}

async fn roll_back(site: &Site) -> Value {
    site.exits(0, "rollback --json").await.json()
}

#[tokio::test]
async fn a_rollback_writes_what_differs_and_deletes_what_was_added_but_never_a_users_file() {
    let site = two_days().await;
    site.write("out/recentpopularitydetail_mine.json", "mine");
    site.write("out/index.html", "mine too");
    let unchanged = || site.files("out").remove("out/recentpopularitydetail_a.json");
    let before = (unchanged(), site.read("work/_state/cursor.json"));

    let outcome = roll_back(&site).await;
    assert_eq!(["generation", "reports", "written", "deleted"].map(|name| &outcome[name]), [1, 2, 1, 1]);
    assert_eq!(site.published(), ["a", "b", "mine"]);
    assert_eq!((site.report("b"), site.read("out/index.html")), (json!({ "PackageId": "b" }), "mine too".into()));
    assert_eq!((unchanged(), site.read("work/_state/cursor.json")), before);
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn a_rollback_brings_back_pruned_reports_while_paused_and_without_a_source() {
    let site = Site::new().set("Prune", true).set("MaxPrunePercent", 100);
    site.publish(&lines(["a", "b", "c"])).await;
    let wanted = site.served();
    assert_eq!(site.publish(&lines(["a"])).await["deleted"], 2);
    site.exits(0, "pause").await;
    fs::remove_dir_all(site.path("in")).unwrap();
    assert_eq!(roll_back(&site).await["written"], 2);
    assert_eq!(site.served(), wanted);
    site.run("paused").await;
}

#[tokio::test]
async fn half_published_data_is_undone_and_not_finished_later() {
    let site = two_days().await;
    let wanted = site.served();
    site.deliver(&[&lines_of_day(3, ["a", "b", "d", "e"])]);
    site.publish_all_but("e").await;
    assert_eq!(site.report("d")["day"], 3);
    assert_eq!(roll_back(&site).await["generation"], 2);
    assert_eq!(site.served(), wanted);
    site.says("waiting", &["generation 3", "rollback"]).await;
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn a_rollback_undoes_an_unfinished_generation_that_a_finished_one_replaced() {
    let site = Site::new();
    site.publish(&lines(["a"])).await;
    let wanted = site.served();
    site.deliver(&[&lines_of_day(2, ["a", "b", "c"])]);
    site.publish_all_but("c").await;
    site.publish(&lines_of_day(3, ["a", "d"])).await;
    assert_eq!(roll_back(&site).await["generation"], 1);
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn a_rollback_deletes_the_names_of_another_template() {
    let site = Site::new();
    site.publish(&lines(["a", "b"])).await;
    site.write("out/v2/mine.json", "mine");
    let wanted = site.served();
    let site = site.set("NameTemplate", "v2/{id}.json").set("MaxPrunePercent", 100);
    site.publish(&lines_of_day(2, ["a", "c"])).await;
    assert_eq!(roll_back(&site).await["deleted"], 2);
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn a_rollback_restores_the_manifest() {
    let site = Site::new().set("Manifest", "index.json");
    site.publish(&lines(["a", "b"])).await;
    let wanted = site.served();
    site.publish(&lines_of_day(2, ["a", "c"])).await;
    assert_ne!(site.served()["index.json"], wanted["index.json"]);
    roll_back(&site).await;
    assert_eq!(site.served(), wanted);
}

#[tokio::test]
async fn a_rollback_restores_whole_groups() {
    let site = Site::new().set("Duplicates", "group");
    site.deliver(&[&lines(["a", "b"]), &lines_of_day(1, ["a"])]);
    site.run("published").await;
    let wanted = site.served();
    site.publish(&lines_of_day(2, ["a", "c", "c"])).await;
    roll_back(&site).await;
    assert_eq!(site.served(), wanted);
    assert_eq!(site.report("a").as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn repeating_it_goes_no_further_back_but_naming_a_generation_does() {
    let site = two_days().await;
    let second = site.served();
    site.publish(&lines_of_day(3, ["a", "d"])).await;
    for _ in 0..2 {
        assert_eq!(roll_back(&site).await["generation"], 2);
        assert_eq!(site.served(), second);
    }
    assert_eq!(site.exits(0, "rollback --to 1 --json").await.json()["generation"], 1);
    assert_eq!(site.published(), ["a", "b"]);
    site.run("waiting").await;
}

#[tokio::test]
async fn naming_a_generation_undoes_all_later_ones() {
    let site = two_days().await;
    site.publish(&lines_of_day(3, ["a", "d"])).await;
    assert_eq!(site.exits(0, "rollback --to 1 --json").await.json()["deleted"], 2);
    assert_eq!(site.published(), ["a", "b"]);
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn undone_data_waits_whatever_the_cursor_says_and_approve_needs_no_source() {
    let site = two_days().await;
    let undone = site.served();
    roll_back(&site).await;
    site.exits(0, "cursor set min").await;
    site.says("waiting", &["generation 2", "`approve 2`"]).await;
    assert_eq!(site.published(), ["a", "b"]);

    fs::remove_dir_all(site.path("in")).unwrap();
    fs::create_dir(site.path("in")).unwrap();
    site.exits(0, "approve").await;
    assert_eq!(site.run("published").await["generation"], 2);
    assert_eq!(site.served(), undone);
}

#[tokio::test]
async fn force_releases_no_undone_data() {
    let site = two_days().await;
    roll_back(&site).await;
    let restored = site.served();
    site.exits(0, "run --force").await;
    assert_eq!(site.served(), restored);
    site.run("waiting").await;
}

#[tokio::test]
async fn after_newer_data_it_restores_what_was_served_and_not_what_was_undone() {
    let site = two_days().await;
    roll_back(&site).await;
    let first = site.served();
    site.publish(&lines_of_day(3, ["a", "b", "d"])).await;
    assert_eq!(roll_back(&site).await["generation"], 1);
    assert_eq!(site.served(), first);
}

#[tokio::test]
async fn an_undone_generation_is_dropped_before_an_older_good_one() {
    let site = two_days().await;
    site.publish(&lines_of_day(3, ["a"])).await;
    roll_back(&site).await;
    site.publish(&lines_of_day(4, ["a"])).await;
    assert_eq!(site.kept(), [1, 2, 4]);
}

#[tokio::test]
async fn an_undone_generation_is_restored_only_by_its_number() {
    let site = Site::new().set("Source", "in/*");
    for day in 1..=2 {
        site.write(&format!("in/{day}.json"), lines_of_day(day, ["a"]));
        site.set_modified(&format!("in/{day}.json"), std::time::SystemTime::now());
        site.run("published").await;
    }
    roll_back(&site).await;
    fs::remove_file(site.path("in/2.json")).unwrap();
    site.exits(0, "run --force").await;
    site.refuses("rollback", "nothing to restore").await;
    site.exits(0, "rollback --to 2 --force").await;
    assert_eq!(site.report("a")["day"], 2);
}

#[tokio::test]
async fn repeating_it_takes_back_an_approval_of_what_it_undid() {
    let site = two_days().await;
    roll_back(&site).await;
    site.exits(0, "approve").await;
    roll_back(&site).await;
    site.says("waiting", &["generation 2"]).await;
}

#[tokio::test]
async fn an_approval_of_undone_data_takes_effect_while_newer_data_is_held_or_bad() {
    for (newer, state) in [(lines_of_day(3, ["a"]), "blocked"), ("broken\n".into(), "failed")] {
        let site = Site::standard();
        for day in 1..=2 {
            site.publish(&lines_of_day(day, ["a", "b", "c"])).await;
        }
        site.exits(0, "rollback").await;
        site.deliver(&[&newer]);
        site.run(state).await;
        site.exits(0, "approve 2").await;
        assert_eq!(site.run(state).await["written"], 3);
        assert_eq!(site.read("out/a.json"), lines_of_day(2, ["a"]).trim());
    }
}

#[tokio::test]
async fn a_hold_is_shown_while_damage_stops_a_rollback() {
    let site = Site::standard();
    site.publish(&lines_of_day(1, ["a", "b"])).await;
    let first_rows = site.data_files(".jsonl");
    site.publish(&lines_of_day(2, ["a", "b"])).await;
    first_rows.iter().for_each(|name| std::fs::remove_file(site.path(name)).unwrap());
    site.exits(1, "rollback").await;
    site.deliver(&[&lines_of_day(3, ["a", "b"]).replace('}', r#","surprise":1}"#)]);
    for command in ["run", "run --force", "status --check"] {
        let Ended { out, log, .. } = site.exits(1, command).await;
        assert!([out, log].concat().contains("surprise is a new member"), "{command}");
    }
    site.exits(0, "approve").await;
    site.run("published").await;
}
