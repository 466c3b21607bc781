//! `changes`: the names that a cache in front of the destination must forget.

use serde_json::{Value, json};

use crate::program::{Site, lines, lines_of_day};

/// Generation 2 keeps `same`, changes `changed`, drops `dropped` and adds `added`.
async fn two_days(site: Site) -> Site {
    let site = site.set("NameTemplate", "{id}.json").set("FieldGuard", false);
    site.publish(&lines(["same", "changed", "dropped"])).await;
    site.publish(&(lines(["added", "same"]) + &lines_of_day(2, ["changed"]))).await;
    site
}

fn of_second_day() -> Value {
    json!({ "generation": 2, "added": ["added.json"], "changed": ["changed.json"], "removed": ["dropped.json"] })
}

/// With each list in order.
async fn changes(site: &Site) -> Value {
    let mut changes = site.exits(0, "changes --json").await.json();
    for kind in ["added", "changed", "removed"] {
        changes[kind].as_array_mut().unwrap().sort_by_key(Value::to_string);
    }
    changes
}

#[tokio::test]
async fn changes_are_listed_as_text_and_json_even_if_only_one_generation_is_kept() {
    for kept in [3, 1] {
        let site = two_days(Site::new().set("KeepGenerations", kept)).await;
        assert_eq!(changes(&site).await, of_second_day());
        assert_eq!(site.exits(0, "changes").await.out, "A\tadded.json\nM\tchanged.json\nD\tdropped.json\n");
    }
}

#[tokio::test]
async fn the_first_generation_adds_each_name_once() {
    let site = Site::new().set("NameTemplate", "{id}.json").set("FieldGuard", false);
    site.publish(&lines(["a", "b", "a"])).await;
    let wanted = json!({ "generation": 1, "added": ["a.json", "b.json"], "changed": [], "removed": [] });
    assert_eq!(changes(&site).await, wanted);
}

#[tokio::test]
async fn publishing_the_same_data_again_leaves_them_as_they_were() {
    for kept in [3, 1] {
        let site = two_days(Site::new().set("KeepGenerations", kept)).await;
        site.exits(0, "run --force").await;
        assert_eq!(changes(&site).await, of_second_day(), "after --force");
        site.exits(0, "cursor set min").await;
        site.run("published").await;
        assert_eq!(changes(&site).await, of_second_day(), "after a rewind");
        site.write("out/same.json", "wrong");
        site.exits(0, "verify --repair").await;
        assert_eq!(changes(&site).await, of_second_day(), "after a repair");
    }
}

#[tokio::test]
async fn what_an_unfinished_generation_may_have_written_counts() {
    let site = Site::new();
    site.publish(&lines(["a"])).await;
    site.deliver(&[&lines_of_day(2, ["a", "b", "c"])]);
    site.publish_all_but("c").await;
    site.publish(&lines(["a", "d"])).await;
    let name = |id| format!("recentpopularitydetail_{id}.json");
    let wanted =
        json!({ "generation": 3, "added": [name("d")], "changed": [name("a")], "removed": [name("b"), name("c")] });
    assert_eq!(changes(&site).await, wanted);
}

#[tokio::test]
async fn a_pruned_name_is_removed_though_the_last_generation_lacked_it_too() {
    let site = two_days(Site::new().set("Prune", false)).await.set("Prune", true).set("MaxPrunePercent", 100);
    assert_eq!(site.publish(&lines(["added", "same"])).await["deleted"], 2);
    let wanted = json!({ "generation": 3, "added": [], "changed": [], "removed": ["changed.json", "dropped.json"] });
    assert_eq!(changes(&site).await, wanted);
}

#[tokio::test]
async fn after_a_rollback_they_are_the_difference_from_what_was_undone() {
    let site = two_days(Site::new()).await;
    let wanted =
        json!({ "generation": 1, "added": ["dropped.json"], "changed": ["changed.json"], "removed": ["added.json"] });
    for _ in 0..2 {
        site.exits(0, "rollback").await;
        assert_eq!(changes(&site).await, wanted);
    }
}
