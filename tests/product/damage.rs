//! Damage in the work area is never published and never causes a delete.

use crate::program::{Site, lines};

/// The live generation has yet to write `c` and to prune `z`.
async fn unfinished() -> Site {
    let site = Site::new().set("Prune", true).set("MaxPrunePercent", 100);
    site.deliver(&[&lines(["a", "z"])]);
    site.run("published").await;
    site.deliver(&[&lines(["a", "b", "c"])]);
    site.publish_all_but("c").await;
    site
}

/// The file under `_state/` that was written last, of those with `fragment` in their name.
fn newest(site: &Site, fragment: &str) -> String {
    let files = site.files("work/_state").into_iter().filter(|(name, _)| name.contains(fragment));
    files.max_by_key(|(_, (_, modified))| *modified).expect(fragment).0
}

fn edit(site: &Site, name: &str, from: &str, to: &str) {
    assert!(site.read(name).contains(from), "{name} has no {from}");
    site.write(name, site.read(name).replace(from, to));
}

/// Runs name the file and leave exactly the reports of `ids`, until `--force` recovers.
async fn expect_named_and_recovered(site: &Site, name: &str, ids: &[&str]) {
    let cursor = site.read("work/_state/cursor.json");
    for _ in 0..2 {
        site.fails_with(&format!("{name} is missing or damaged")).await;
        assert_eq!(site.published(), ids);
        assert_eq!(site.read("work/_state/cursor.json"), cursor);
    }
    let ended = site.call("run --force").await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    assert_eq!(site.published(), ["a", "b", "c"]);
    assert_eq!(site.read("out/recentpopularitydetail_c.json"), lines(["c"]).trim());
    assert_eq!(site.call("verify").await.code, Some(0));
    site.run("upToDate").await;
}

#[tokio::test]
async fn an_edited_row_is_not_published() {
    let site = unfinished().await;
    let rows = newest(&site, ".jsonl");
    edit(&site, &rows, "\"c\"", "\"C\"");
    expect_named_and_recovered(&site, &rows, &["a", "b", "z"]).await;
}

#[tokio::test]
async fn a_zeroed_index_is_not_believed() {
    let site = unfinished().await;
    let index = newest(&site, ".entries");
    site.write(&index, vec![0; std::fs::read(site.path(&index)).unwrap().len()]);
    expect_named_and_recovered(&site, &index, &["a", "b", "z"]).await;
}

#[tokio::test]
async fn an_edited_list_of_stale_reports_deletes_nothing() {
    let site = unfinished().await;
    let stale = site.data_files("names.json").into_iter().find(|it| site.read(it).contains("_z.json\"]")).unwrap();
    edit(&site, &stale, "_z.json", "_a.json");
    expect_named_and_recovered(&site, &stale, &["a", "b", "c", "z"]).await;
}

#[tokio::test]
async fn an_edited_list_of_batches_is_not_followed() {
    let site = unfinished().await;
    let batches = newest(&site, ".catalog.json");
    edit(&site, &batches, "\"start\":0", "\"start\":1");
    expect_named_and_recovered(&site, &batches, &["a", "b", "z"]).await;
}

#[tokio::test]
async fn empty_metadata_stops_nothing() {
    let site = Site::new();
    site.deliver(&[&lines(["a"]), &lines(["b"])]);
    site.run("published").await;
    let metadata = site.files("work/_state/metadata");
    assert!(!metadata.is_empty());
    metadata.keys().for_each(|name| site.write(name, ""));

    site.run("upToDate").await;
    site.deliver(&[&lines(["c"])]);
    site.run("published").await;
    assert_eq!(site.read("work/part-0.json"), lines(["c"]));
    assert!(!site.path("work/part-1.json").exists());
}

#[tokio::test]
async fn damage_in_the_published_generation_keeps_no_data_out_under_max_changed_percent() {
    let site = Site::standard().set("MaxChangedPercent", 50);
    site.publish(&lines(0..4)).await;
    site.write(&newest(&site, ".entries"), "nonsense");
    site.exits(0, "run --force").await;
    site.write(&newest(&site, ".entries"), "nonsense");
    site.deliver(&[&lines(0..5)]);
    site.says("blocked", &["MaxChangedPercent"]).await;
    site.exits(0, "approve").await;
    site.run("published").await;
    assert_eq!(site.ids().len(), 5);
}
