//! A generation is known by its reports, whatever files they came from.

use crate::program::{Site, lines, lines_of_day};

const IDS: [&str; 4] = ["a", "b", "c", "d"];

/// Delivers the rows backwards and one to a part, as a compaction might.
fn rewrite(site: &Site, rows: &str) {
    site.deliver(&Vec::from_iter(rows.lines().rev()));
}

async fn two_days() -> Site {
    let site = Site::standard();
    site.publish(&lines_of_day(1, IDS)).await;
    site.publish(&lines_of_day(2, IDS)).await;
    site
}

async fn rolled_back() -> Site {
    let site = two_days().await;
    site.exits(0, "rollback").await;
    site
}

async fn expect_no_second_reading(site: &Site, state: &str) {
    let before = site.files("work");
    site.run(state).await;
    assert!(before == site.files("work"), "the work area has changed");
}

#[tokio::test]
async fn the_published_reports_keep_their_number_and_take_no_further_place() {
    let site = two_days().await;
    for copies in 1..=3 {
        rewrite(&site, &lines_of_day(2, IDS).repeat(copies));
        let outcome = site.run("published").await;
        assert_eq!(["generation", "written", "totalLines"].map(|name| &outcome[name]), [2, 0, 4 * copies]);
        assert_eq!(site.kept(), [1, 2]);
    }
    expect_no_second_reading(&site, "upToDate").await;
    assert_eq!(site.publish(&lines_of_day(3, IDS)).await["generation"], 3);
    assert_eq!(site.exits(0, "rollback --json").await.json()["generation"], 2);
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn the_published_reports_end_a_hold() {
    let site = two_days().await;
    site.deliver(&[&lines(["a"])]);
    site.run("blocked").await;
    rewrite(&site, &lines_of_day(2, IDS));
    assert_eq!(site.run("published").await["generation"], 2);
    site.refuses("approve 3", "neither held nor undone").await;
}

#[tokio::test]
async fn the_held_reports_stay_held_under_their_number() {
    let site = two_days().await;
    site.deliver(&[&lines(["x", "y"])]);
    site.says("blocked", &["`approve 3`"]).await;
    rewrite(&site, &lines(["x", "y"]));
    site.says("blocked", &["`approve 3`"]).await;
    expect_no_second_reading(&site, "blocked").await;
    site.exits(0, "approve").await;
    assert_eq!(site.run("published").await["generation"], 3);
}

#[tokio::test]
async fn an_approval_outlasts_a_rewrite_of_its_reports() {
    let site = two_days().await;
    site.deliver(&[&lines(["x", "y"])]);
    site.run("blocked").await;
    site.exits(0, "approve 3").await;
    rewrite(&site, &lines(["x", "y"]));
    assert_eq!(site.run("published").await["generation"], 3);
}

#[tokio::test]
async fn the_undone_reports_stay_undone() {
    let site = rolled_back().await;
    let restored = site.served();
    rewrite(&site, &lines_of_day(2, IDS));
    site.says("waiting", &["generation 2", "rollback"]).await;
    expect_no_second_reading(&site, "waiting").await;
    assert_eq!(site.served(), restored);
    site.exits(0, "approve 2").await;
    assert_eq!(site.run("published").await["generation"], 2);
    site.run("upToDate").await;
}

#[tokio::test]
async fn undone_data_under_other_settings_is_held() {
    let site = rolled_back().await.set("KeyCase", "preserve").set("Duplicates", "group");
    let restored = site.served();
    site.says("blocked", &["generation 3", "the data of generation 2"]).await;
    assert_eq!(site.served(), restored);
}

#[tokio::test]
async fn undone_data_under_other_settings_is_not_held_if_the_restored_generation_has_it_too() {
    let site = Site::standard().set("MaxPrunePercent", 100);
    site.publish(&lines(IDS)).await;
    let site = site.set("NameTemplate", "wrong/{id}.json");
    site.run("published").await;
    site.exits(0, "rollback").await;
    site.set("NameTemplate", "right/{id}.json").run("published").await;
}

#[tokio::test]
async fn nothing_is_undone_once_newer_data_is_published() {
    let site = rolled_back().await;
    site.publish(&lines_of_day(3, IDS)).await;
    site.refuses("approve 2", "neither held nor undone").await;
    assert_eq!(site.publish(&lines_of_day(2, IDS)).await["generation"], 4);
}
