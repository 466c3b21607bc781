//! A destination that ignores letter case, as NTFS and APFS do.

use super::*;

fn site(settings: &[(&str, &str)]) -> Site {
    let mut out = memory();
    out.ignores_case = true;
    Site::new(memory(), out, settings)
}

#[tokio::test(start_paused = true)]
async fn a_key_that_changes_only_its_case_keeps_its_report_through_prune_and_rollback() {
    for (before, after) in [("Readme", "README"), ("Docs/a", "docs/a")] {
        let site = site(&[("NameTemplate", "{id|path}.json")]);
        let (first, second) = (rows(1, [before, "x", "y"]), rows(2, [after, "x"]));
        site.publish(&first).await;
        assert_eq!(site.publish(&second).await.deleted, 1);
        site.expect_served(&second).await;
        assert_eq!(site.roll_back().await.unwrap().unwrap().deleted, 0);
        site.expect_served(&first).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_is_pruned_under_the_spelling_that_it_was_first_given() {
    let site = site(&[]);
    for (day, id) in [(1, "Readme"), (2, "README")] {
        site.publish(&rows(day, [id, "x"])).await;
    }
    site.publish(&rows(3, ["x"])).await;
    site.expect_served(&rows(3, ["x"])).await;
}

#[tokio::test(start_paused = true)]
async fn a_users_file_is_in_the_way_in_any_spelling() {
    for name in ["Config.json", "config.JSON"] {
        let site = site(&[]);
        put(&site.out, name, "mine").await;
        site.deliver(&rows(1, ["config"])).await;
        assert!(site.run(Verdict::Blocked).await.reason.unwrap().contains(name));
    }
}

#[tokio::test(start_paused = true)]
async fn a_users_file_is_in_the_way_of_a_rollback_in_any_spelling() {
    let site = site(&[]);
    site.publish(&rows(1, ["config", "x"])).await;
    site.publish(&rows(2, ["x"])).await;
    put(&site.out, "Config.json", "mine").await;
    assert!(site.roll_back().await.unwrap_err().to_string().contains("Config.json"));
}

#[tokio::test(start_paused = true)]
async fn a_manifest_that_changes_only_its_case_stays() {
    let mut site = site(&[("Manifest", "Index.json")]);
    site.publish(&rows(1, ["x"])).await;
    Arc::get_mut(&mut site.job).unwrap().settings.rules.shaping.manifest = Some("index.json".into());
    site.publish(&rows(2, ["x"])).await;
    assert_eq!(names(&site.out).await, ["Index.json", "x.json"]);
}
