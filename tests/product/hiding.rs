//! What a person hides leaves the site at once, and stays out.

use std::fs;

use serde_json::{Value, json};

use crate::old_folders;
use crate::program::{Site, rows, warnings};

const ENDPOINTS: &str = r#"[{"Name":"p/{sku}.json"},{"Name":"top.json","SortBy":["-sku"],"Limit":2},
    {"Name":"all/{#page}.json","Fields":["sku","contact=email"],"SortBy":["sku"],"PageSize":3}]"#;

fn table(skus: impl IntoIterator<Item = u32>) -> String {
    rows(skus.into_iter().map(|sku| json!({ "sku": sku, "email": format!("SECRET{sku}"), "open": sku != 1 })))
}

async fn shop() -> Site {
    let site = Site::new().set("Endpoints", ENDPOINTS).set("Manifest", "index.json").set("OpenApi", "openapi.json");
    site.publish(&table(0..4)).await;
    site
}

async fn shop_with_a_held_day() -> Site {
    let site = shop().await;
    site.deliver(&[&table(0..4).replace("\"open\"", "\"new\":1,\"open\"")]);
    site.run("blocked").await;
    site
}

fn shows(site: &Site, text: &str) -> bool {
    site.served().values().any(|body| body.contains(text))
}

fn json_of(site: &Site, name: &str) -> Value {
    serde_json::from_str(&site.read(&format!("out/{name}"))).unwrap()
}

#[tokio::test]
async fn a_hidden_member_leaves_every_report_although_the_source_is_gone() {
    let site = shop().await.set("Exclude", "email");
    fs::remove_dir_all(site.path("in")).unwrap();
    assert!(site.exits(1, "status --check").await.out.contains("the settings hide email"));
    site.exits(1, "verify").await;
    site.run("failed").await;
    assert!(!shows(&site, "SECRET") && !shows(&site, "email") && !shows(&site, "contact"));
    assert_eq!(json_of(&site, "p/2.json"), json!({ "sku": 2, "open": true }));

    fs::remove_dir_all(site.path("out")).unwrap();
    site.run("failed").await;
    assert!(shows(&site, "sku") && !shows(&site, "SECRET"));
}

#[tokio::test]
async fn a_hidden_member_leaves_the_site_while_new_data_is_held_and_stays_out_of_that_too() {
    let site = shop_with_a_held_day().await.set("Exclude", "email");
    site.run("blocked").await;
    assert!(!shows(&site, "SECRET") && !shows(&site, "new"));
    assert!(!site.exits(0, "diff").await.out.contains("SECRET"));
    site.exits(0, "approve 3").await;
    site.run("published").await;
    assert!(!shows(&site, "SECRET") && shows(&site, "new"));
}

#[tokio::test]
async fn a_paused_job_writes_nothing_and_says_that_a_hidden_member_is_still_public() {
    let site = shop().await.set("Exclude", "email");
    site.exits(0, "pause").await;
    let before = site.files("out");
    assert!(site.exits(1, "run").await.out.contains("email"));
    assert!(before == site.files("out"));
}

#[tokio::test]
async fn the_function_app_takes_a_hidden_member_down_on_its_timer() {
    let site = shop().await.set("Exclude", "email");
    fs::remove_dir_all(site.path("in")).unwrap();
    site.fire_timer().await;
    assert!(shows(&site, "sku") && !shows(&site, "SECRET"));
}

#[tokio::test]
async fn a_rollback_keeps_hidden_what_the_served_generation_hides() {
    let site = shop().await.set("Exclude", "email");
    site.publish(&table(0..3)).await;
    let site = site.unset("Exclude");
    assert!(site.exits(0, "rollback").await.out.contains("p/3.json"));
    assert_eq!(json_of(&site, "p/3.json"), json!({ "sku": 3, "open": true }));
    assert!(!shows(&site, "SECRET"));
}

#[tokio::test]
async fn a_withdrawn_row_leaves_every_endpoint_and_a_held_day_stays_held() {
    let site = shop_with_a_held_day().await;
    let untouched = site.files("out/p")["out/p/0.json"].clone();
    assert_eq!(site.exits(0, "withdraw 3 --json").await.json()["state"], "published");
    assert!(!shows(&site, "SECRET3") && !site.path("out/all/2.json").exists());
    assert_eq!(json_of(&site, "all/1.json")["total"], 3);
    assert_eq!(json_of(&site, "top.json")[0]["sku"], 2);
    assert_eq!(site.files("out/p")["out/p/0.json"], untouched);
    assert_eq!(site.call("status --json").await.json()["withdrawn"], json!(["p/3.json"]));
    assert_eq!(site.call("explain 3 --json").await.json()["state"], "withdrawn");
    assert_eq!(site.exits(0, "changes --json").await.json()["removed"], json!(["p/3.json", "all/2.json"]));
    site.exits(0, "withdraw 3").await;
    site.run("blocked").await;

    site.exits(0, "approve").await;
    site.run("published").await;
    assert!(shows(&site, "new") && !shows(&site, "SECRET3"));
}

#[tokio::test]
async fn a_withdrawn_row_stays_out_of_new_data_a_rollback_and_a_repair_until_that_is_undone() {
    let site = shop().await;
    site.publish(&table(0..5)).await;
    site.exits(0, "withdraw p/2.json").await;
    for command in ["verify --repair", "rollback"] {
        site.exits(0, command).await;
        assert!(!shows(&site, "SECRET2"), "{command}");
    }
    site.publish(&table(0..6)).await;
    assert!(shows(&site, "SECRET5") && !shows(&site, "SECRET2"));
    site.exits(0, "withdraw --undo 2").await;
    site.run("published").await;
    assert!(shows(&site, "SECRET2"));
}

#[tokio::test]
async fn a_row_can_be_withdrawn_while_the_job_is_paused() {
    let site = shop().await;
    site.exits(0, "pause").await;
    site.deliver(&[&table(0..5)]);
    site.exits(0, "withdraw 2").await;
    site.run("paused").await;
    assert!(!shows(&site, "SECRET2") && !shows(&site, "SECRET4"));
}

#[tokio::test]
async fn a_list_or_a_name_that_is_not_served_cannot_be_withdrawn() {
    let site = shop().await;
    site.refuses("withdraw top.json", "list").await;
    site.refuses("withdraw 2 77", "77").await;
    site.refuses("withdraw --undo 2", "withdrawn").await;
}

#[tokio::test]
async fn what_earlier_releases_stored_can_lose_a_row_and_a_member_without_the_source() {
    let site = Site::new().set("Endpoints", crate::format_3::ENDPOINTS).set("Exclude", "day");
    let site = old_folders::restore(site, "format-3/held");
    fs::remove_dir_all(site.path("in")).unwrap();
    site.exits(0, "withdraw b").await;
    assert!(shows(&site, "\"a\"") && !shows(&site, "\"b\"") && !shows(&site, "day"));
}

#[tokio::test]
async fn a_stricter_where_needs_a_person_until_new_data_is_published_under_it() {
    let site = shop().await.set("Where", r#"{"open":true}"#);
    fs::remove_dir_all(site.path("in")).unwrap();
    for command in ["run", "status --check"] {
        assert!(site.exits(1, command).await.out.contains("use `withdraw`"), "{command}");
    }
    fs::remove_file(site.path("out/p/1.json")).unwrap();
    site.exits(1, "verify --repair").await;
    assert!(!site.path("out/p/1.json").exists());
    site.publish(&table(0..4)).await;
    site.exits(0, "status --check").await;
}

#[tokio::test]
async fn a_stale_report_that_is_not_pruned_is_named_once_a_member_is_hidden() {
    let site = shop().await.set("Prune", false).set("Exclude", "email");
    assert!(warnings(&site.publish(&table(0..3)).await).contains("p/3.json"));
}

#[tokio::test]
async fn an_undone_generation_is_restored_only_by_force() {
    let site = shop().await.set("KeepGenerations", 4);
    site.publish(&table(0..5)).await;
    site.exits(0, "rollback").await;
    site.publish(&table(0..6)).await;
    site.refuses("rollback --to 2", "--force").await;
    site.exits(0, "rollback --to 2 --force").await;
}

fn checkout(settings: Value) -> Site {
    let site = Site::without_settings();
    let mut file = json!({ "Source": "in", "Work": "work", "Destination": "out", "NameTemplate": "{sku}.json" });
    file.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    site.write("report-fanout.json", file.to_string());
    site.deliver(&[&table(0..4)]);
    site
}

#[tokio::test]
async fn a_slip_in_the_settings_or_the_command_publishes_nothing_private() {
    assert!(checkout(json!({ "Hide": "email" })).exits(2, "run").await.log.contains("Hide"));
    checkout(json!({ "Destination": "." })).exits(2, "run").await;

    let site = checkout(json!({ "Exclude": ["email"] }));
    site.exits(0, "run --exclude open").await;
    site.exits(2, "split in/part-0.json").await;
    assert_eq!(site.read("out/1.json"), r#"{"sku":1}"#);
}

#[tokio::test]
async fn a_second_checkout_can_roll_back_and_is_filled_again() {
    let (first, second) = (checkout(json!({})), checkout(json!({})));
    let work = first.path("work");
    let [first, second] = [first, second].map(|site| site.set("Work", work.display()));
    first.run("published").await;
    first.publish(&table(0..5)).await;
    second.exits(0, "rollback").await;
    assert_eq!(second.ids(), ["0", "1", "2", "3"]);
    fs::remove_dir_all(first.path("out")).unwrap();
    first.exits(0, "run").await;
    assert_eq!(first.served(), second.served());
}

#[tokio::test]
async fn the_return_of_a_row_can_be_rolled_back_and_then_waits_for_approval() {
    let site = Site::standard().set("KeyField", "id");
    site.publish(&rows((1..=4).map(|id| json!({ "id": id })))).await;
    for command in ["withdraw 2", "withdraw --undo 2", "run", "rollback"] {
        site.exits(0, command).await;
    }
    site.says("waiting", &["approve"]).await;
    assert_eq!(site.ids(), ["1", "3", "4"]);
}
