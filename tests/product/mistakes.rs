//! Mistyped locations and settings.

use crate::program::{Site, lines};

#[tokio::test]
async fn a_mistyped_url_becomes_no_folder_and_its_secret_is_not_repeated() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    let before = site.files(".");
    for place in
        ["dbfs:/mnt/site", "'http://127.0.0.1:9/account/site?sig=s3cr3t'", "127.0.0.1:9/account/site?sig=s3cr3t"]
    {
        for command in ["run --destination", "run --work", "run --config", "split", "cursor get", "cursor set min"] {
            let ended = site.exits(2, &format!("{command} {place}")).await;
            assert!(!format!("{ended:?}").contains("s3cr3t"), "{command}: {ended:?}");
        }
    }
    assert_eq!(site.files("."), before);
}

#[tokio::test]
async fn a_mistyped_setting_is_refused_and_is_only_a_warning_in_nugets_file() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    assert!(site.exits(2, "run --set NameTemplat={id}").await.log.contains("did you mean NameTemplate"));
    site.write("report-fanout.json", r#"{"NameTemplate":"{id}.json","Prun":true}"#);
    assert!(site.exits(2, "run").await.log.contains("did you mean Prune"));
    site.write("report-fanout.json", r#"{"Prun":true}"#);
    assert!(site.exits(0, "run").await.log.contains("did you mean Prune"));
    assert_eq!(site.published(), ["a"]);
}

#[tokio::test]
async fn only_a_dry_run_can_do_without_a_work_area() {
    let site = Site::new().set("Work", "");
    site.deliver(&[&lines(["a"])]);
    assert!(site.exits(2, "run").await.log.starts_with("error: --work: "));
    assert_eq!(site.exits(0, "run --dry-run --json").await.json()["new"], 1);
}
