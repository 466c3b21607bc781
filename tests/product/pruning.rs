//! A deleted row's report goes, unless there is doubt or no way back.

use crate::program::{Site, lines, lines_of_day, warnings};

async fn four_reports(site: Site) -> Site {
    site.publish(&lines(["a", "b", "c", "d"])).await;
    site
}

/// `d` was dropped while `Prune` was off. It is unset again.
async fn with_a_report_left_behind() -> Site {
    let site = four_reports(Site::standard().set("UnguardedFields", "day").set("Prune", false)).await;
    site.publish(&lines(["a", "b", "c"])).await;
    site.unset("Prune")
}

#[tokio::test]
async fn only_nugets_set_up_keeps_a_deleted_rows_report() {
    for (site, left) in [(Site::standard().set("UnguardedFields", "day"), 3), (Site::new(), 4)] {
        let site = four_reports(site).await;
        site.publish(&lines(["a", "b", "c"])).await;
        assert_eq!(site.served().len(), left);
    }
}

#[tokio::test]
async fn a_tolerated_row_with_no_key_does_not_put_it_off() {
    let site = four_reports(Site::standard().set("UnguardedFields", "day").set("MaxRejectedPercent", 50)).await;
    let outcome = site.publish(&(lines(["a", "b", "c"]) + "{\"PackageId\":null}\n{}\n")).await;
    assert_eq!([&outcome["linesFailed"], &outcome["deleted"]], [2, 1]);
}

#[tokio::test]
async fn an_unreadable_line_puts_it_off_until_the_next_generation() {
    for unreadable in ["{\"PackageId\":\"d\"\n".to_owned(), "7".into(), lines(["d".repeat(3_000)])] {
        let site = four_reports(
            Site::standard().set("UnguardedFields", "day").set("MaxRejectedPercent", 50).set("MaxLineBytes", 2_048),
        )
        .await;
        let outcome = site.publish(&(lines_of_day(2, ["a", "b", "c"]) + &unreadable)).await;
        assert!(warnings(&outcome).contains("nothing is pruned"), "{outcome}");
        assert_eq!(site.ids(), ["a", "b", "c", "d"]);
        site.publish(&lines_of_day(3, ["a", "b", "c"])).await;
        assert_eq!(site.ids(), ["a", "b", "c"]);
    }
}

#[tokio::test]
async fn mending_the_unreadable_line_prunes_though_the_reports_are_the_same() {
    let site = four_reports(Site::standard().set("UnguardedFields", "day").set("MaxRejectedPercent", 50)).await;
    site.publish(&(lines(["a", "b", "c"]) + "{\n")).await;
    let outcome = site.publish(&lines(["a", "b", "c"])).await;
    assert_eq!([&outcome["generation"], &outcome["linesFailed"], &outcome["deleted"]], [2, 0, 1]);
}

#[tokio::test]
async fn an_empty_generation_is_held_by_every_guard_and_then_prunes_all() {
    let site = four_reports(Site::standard().set("UnguardedFields", "day")).await;
    site.deliver(&[""]);
    site.says("blocked", &["MaxShrinkPercent is 50", "MaxPrunePercent is 50", "`approve 2`"]).await;
    assert_eq!(site.ids().len(), 4);
    site.exits(0, "approve 2").await;
    assert_eq!(site.run("published").await["deleted"], 4);
    site.run("upToDate").await;
    assert_eq!(site.exits(0, "rollback --json").await.json()["written"], 4);
}

#[tokio::test]
async fn new_keys_for_most_rows_are_held_and_for_half_are_not() {
    let site = four_reports(Site::standard().set("UnguardedFields", "day")).await;
    site.deliver(&[&lines(["a", "x", "y", "z"])]);
    site.says("blocked", &["delete 3 of 4", "MaxPrunePercent"]).await;
    assert_eq!(site.ids(), ["a", "b", "c", "d"]);
    assert_eq!(site.publish(&lines(["a", "b", "y", "z"])).await["deleted"], 2);
}

#[tokio::test]
async fn a_report_that_was_left_behind_is_not_deleted_unasked() {
    let site = with_a_report_left_behind().await;
    site.deliver(&[&lines_of_day(3, ["a", "b", "c"])]);
    site.says("blocked", &["d.json", "went while Prune was off"]).await;
    assert_eq!(site.ids(), ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn setting_prune_either_way_ends_that_hold() {
    for (prune, left) in [(true, 3), (false, 4)] {
        let site = with_a_report_left_behind().await;
        site.deliver(&[&lines_of_day(3, ["a", "b", "c"])]);
        site.run("blocked").await;
        let site = site.set("Prune", prune);
        site.run("published").await;
        assert_eq!(site.ids().len(), left);
    }
}

#[tokio::test]
async fn a_left_behind_report_whose_row_is_back_holds_nothing() {
    let site = with_a_report_left_behind().await;
    site.publish(&lines(["a", "b", "d"])).await;
    assert_eq!(site.ids(), ["a", "b", "d"]);
}
