//! Data that shrinks or changes too much is held until someone lets it pass.

use serde_json::json;

use crate::program::{Site, lines, lines_of_day};

/// Ten reports are published, and generation 2, with four, is held by a limit that the site no longer sets.
async fn held() -> Site {
    let site = Site::new();
    site.publish(&lines(0..10)).await;
    site.deliver(&[&lines_of_day(2, 0..4)]);
    assert_eq!(site.exits(1, "run --json --set MaxShrinkPercent=20").await.json()["state"], "blocked");
    site
}

#[tokio::test]
async fn each_limit_holds_with_its_figures_and_nothing_becomes_public() {
    let shrunk = "4 reports, 60.0% fewer than the 10 published before (MaxShrinkPercent is 20)";
    let changed = "changes or drops 7 of 10 published reports, 70.0% (MaxChangedPercent is 20)";
    let (shrink, change) = (("MaxShrinkPercent", shrunk), ("MaxChangedPercent", changed));
    for limits in [&[shrink][..], &[change], &[shrink, change]] {
        let site = limits.iter().fold(Site::new(), |site, (setting, _)| site.set(setting, 20));
        site.publish(&lines(0..10)).await;
        let public = || (site.files("out"), site.read("work/_state/cursor.json"), site.read("work/part-0.json"));
        let before = public();

        site.deliver(&[&(lines(0..3) + &lines_of_day(2, [3]))]);
        let phrases = Vec::from_iter(limits.iter().map(|(_, figures)| *figures).chain(["`approve 2`"]));
        site.says("blocked", &phrases).await;
        assert_eq!(public(), before);
        let status = site.exits(0, "status --json").await.json();
        assert_eq!([&status["state"], &status["generation"]["phase"]], ["blocked", "held"]);
        assert_eq!(status["reason"].as_str().unwrap().matches("Percent is").count(), limits.len());
    }
}

#[tokio::test]
async fn added_reports_are_no_change_and_the_limit_itself_passes() {
    let site = Site::new().set("MaxChangedPercent", 20);
    site.publish(&lines(0..10)).await;
    site.publish(&(lines_of_day(2, 0..2) + &lines(2..20))).await;
    site.deliver(&[&(lines_of_day(3, 0..5) + &lines(5..20))]);
    site.says("blocked", &["5 of 20"]).await;
}

#[tokio::test]
async fn held_data_is_not_read_again() {
    let site = held().await.set("MaxShrinkPercent", 20);
    let before = site.files("work");
    let ended = site.exits(1, "run --json").await;
    assert_eq!([&ended.json()["state"], &ended.json()["generation"]], [&json!("blocked"), &json!(2)]);
    assert!(!ended.log.contains("checked:"), "{ended:?}");
    assert_eq!(site.files("work"), before);
}

#[tokio::test]
async fn a_wider_limit_releases_a_hold_and_an_unset_one_does_not() {
    let site = held().await;
    site.says("blocked", &["MaxShrinkPercent is 20"]).await;
    for too_little in ["MaxChangedPercent=100", "MaxShrinkPercent=50"] {
        assert_eq!(site.exits(1, &format!("run --json --set {too_little}")).await.json()["state"], "blocked");
    }
    assert_eq!(site.report("0").get("day"), None);
    assert_eq!(site.exits(0, "run --json --set MaxShrinkPercent=70").await.json()["generation"], 2);
    assert_eq!(site.report("0")["day"], 2);
}

#[tokio::test]
async fn force_releases_no_hold() {
    let site = held().await.set("MaxShrinkPercent", 20);
    assert!(site.exits(1, "run --force").await.out.contains("`approve 2`"));
    assert_eq!(site.report("0").get("day"), None);
}

#[tokio::test]
async fn approve_lets_the_next_run_publish_and_covers_nothing_after_it() {
    let site = held().await.set("MaxShrinkPercent", 20);
    assert!(site.exits(0, "approve").await.out.contains("generation 2"));
    assert_eq!(site.report("0").get("day"), None, "approve itself writes no report");
    assert_eq!(site.run("published").await["generation"], 2);
    site.deliver(&[&lines_of_day(3, [0])]);
    site.says("blocked", &["fewer than the 4"]).await;
    assert_eq!(site.report("0")["day"], 2);
}

#[tokio::test]
async fn an_unused_approval_does_not_pass_to_newer_data() {
    let site = held().await.set("MaxShrinkPercent", 20);
    site.exits(0, "approve").await;
    site.deliver(&[&lines_of_day(3, [0])]);
    site.says("blocked", &["has 1 report,"]).await;
    assert_ne!(site.report("0")["day"], 3);
}

#[tokio::test]
async fn newer_data_replaces_held_data() {
    let site = held().await.set("MaxShrinkPercent", 20);
    site.publish(&lines_of_day(3, 0..9)).await;
    assert_eq!(site.report("0")["day"], 3);
    site.refuses("approve", "no generation is held").await;
}

#[tokio::test]
async fn without_a_limit_more_than_half_fewer_is_a_warning() {
    let site = Site::new();
    site.publish(&lines(0..20)).await;
    assert_eq!(site.publish(&lines(0..10)).await["warnings"], json!([]));
    let warnings = site.publish(&lines(0..4)).await["warnings"].take();
    let warning = warnings[0].as_str().unwrap();
    assert!(warning.contains("60.0% fewer") && warning.contains("MaxShrinkPercent"), "{warning}");
    assert_eq!(site.exits(0, "status --json").await.json()["warnings"], warnings);
    assert!(site.exits(0, "status").await.out.contains(warning));
}

#[tokio::test]
async fn a_dry_run_names_the_guard_and_holds_nothing() {
    let site = Site::new();
    site.publish(&lines(0..10)).await;
    site.deliver(&[&lines(0..4)]);
    for setting in ["MaxShrinkPercent", "MaxChangedPercent"] {
        let before = [site.files("work"), site.files("out")];
        let outcome = site.exits(1, &format!("run --dry-run --json --set {setting}=20")).await.json();
        let reason = outcome["reason"].as_str().unwrap();
        assert!(outcome["state"] == "blocked" && reason.contains(setting) && reason.contains("60.0%"), "{outcome}");
        assert_eq!([site.files("work"), site.files("out")], before);
    }
    site.run("published").await;
}

#[tokio::test]
async fn a_dry_run_names_a_few_of_the_reports_that_it_would_prune() {
    let site = Site::new().set("NameTemplate", "{id}.json").set("MaxPrunePercent", 100).set("MaxShrinkPercent", 100);
    site.publish(&lines(0..60)).await;
    site.deliver(&[&lines(0..10)]);
    assert_eq!(site.exits(0, "run --dry-run --json --set Prune=false").await.json()["wouldPrune"], json!([]));

    let outcome = site.exits(0, "run --dry-run --json").await.json();
    let names: Vec<String> = serde_json::from_value(outcome["wouldPrune"].clone()).unwrap();
    let is_stale = |name: &String| (10..60).any(|id| *name == format!("{id}.json"));
    assert!(outcome["stale"] == 50 && (1..50).contains(&names.len()) && names.iter().all(is_stale), "{outcome}");
    assert!(site.exits(0, "run --dry-run").await.out.contains(&names[0]));
    assert_eq!(site.served().len(), 60);
}
