//! Files in the destination that the job did not write.

use std::fs;

use crate::program::{Site, lines, lines_of_day, warnings};

/// The first generation is held, as it would replace the user's `config.json`.
async fn held() -> Site {
    let site = Site::standard();
    site.write("out/config.json", "mine");
    site.deliver(&[&lines(["a", "config"])]);
    site.says("blocked", &["config.json", "Adopt", "`approve 1`"]).await;
    site
}

#[tokio::test]
async fn force_does_not_replace_one_but_approve_does() {
    let site = held().await;
    assert!(site.exits(1, "run --force").await.out.contains("config.json"));
    assert_eq!((site.ids(), site.read("out/config.json")), (vec!["config".into()], "mine".into()));
    site.exits(0, "approve").await;
    site.run("published").await;
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn moving_it_away_ends_the_hold_and_editing_it_does_not() {
    let site = held().await;
    site.write("out/config.json", "still mine");
    site.run("blocked").await;
    fs::rename(site.path("out/config.json"), site.path("out/config.txt")).unwrap();
    assert_eq!(site.run("published").await["generation"], 1);
}

#[tokio::test]
async fn the_hold_lasts_until_the_last_of_them_has_gone() {
    let site = Site::standard();
    site.deliver(&[&lines(["a", "b"])]);
    site.write("out/a.json", "mine");
    site.write("out/b.json", "mine");
    for name in ["a.json", "b.json"] {
        site.says("blocked", &[name]).await;
        fs::remove_file(site.path("out").join(name)).unwrap();
    }
    site.run("published").await;
}

#[tokio::test]
async fn adopt_ends_the_hold_and_prunes_what_fits_the_template() {
    let site = held().await.set("Adopt", true);
    site.write("out/old.json", "from another tool");
    site.write("out/index.html", "mine");
    assert_eq!(site.run("published").await["deleted"], 1);
    assert_eq!(Vec::from_iter(site.served().into_keys()), ["a.json", "config.json", "index.html"]);
}

#[tokio::test]
async fn a_users_file_that_is_already_right_becomes_the_jobs() {
    let site = Site::standard();
    site.write("out/b.json", lines(["b"]).trim());
    assert_eq!(site.publish(&lines(["a", "b"])).await["written"], 1);
    site.publish(&lines(["a"])).await;
    assert_eq!(site.ids(), ["a"]);
}

#[tokio::test]
async fn users_files_that_fit_the_template_are_counted_and_stay() {
    let site = Site::standard();
    ["x.json", "y.json", "index.html"].iter().for_each(|name| site.write(&format!("out/{name}"), "mine"));
    for day in 1..=2 {
        let outcome = site.publish(&lines_of_day(day, ["a"])).await;
        assert!(warnings(&outcome).contains("2 files") && !warnings(&outcome).contains("html"), "{outcome}");
        assert_eq!(site.served().len(), 4);
    }
}

#[tokio::test]
async fn a_users_file_at_the_manifests_name_is_in_the_way() {
    let site = Site::standard().set("Manifest", "meta/list.txt");
    site.write("out/meta/list.txt", "mine");
    site.deliver(&[&lines(["a"])]);
    site.says("blocked", &["meta/list.txt"]).await;
    fs::remove_file(site.path("out/meta/list.txt")).unwrap();
    site.run("published").await;
    site.publish(&lines(["a", "b"])).await;
}

#[tokio::test]
async fn a_users_file_at_a_pruned_name_stops_a_rollback_and_the_rows_return() {
    let site = Site::standard();
    site.publish(&lines(["a", "b"])).await;
    site.publish(&lines(["a"])).await;
    site.write("out/b.json", "mine");
    site.refuses("rollback --dry-run", "b.json").await;
    site.refuses("rollback", "b.json").await;
    site.deliver(&[&lines(["a", "b"])]);
    site.says("blocked", &["b.json"]).await;
}

#[tokio::test]
async fn a_lost_work_area_does_not_turn_the_protection_off() {
    let site = Site::standard();
    site.publish(&lines(["a", "b"])).await;
    fs::remove_dir_all(site.path("work")).unwrap();
    site.deliver(&[&lines_of_day(2, ["a"])]);
    site.says("blocked", &["a.json", "Adopt"]).await;
}

#[tokio::test]
async fn split_has_no_record_of_files_and_so_no_guard() {
    let site = held().await;
    site.exits(0, "split in/part-0.json").await;
    assert_eq!(site.read("out/config.json"), lines(["config"]).trim());
}
