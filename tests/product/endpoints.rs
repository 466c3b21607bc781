//! Details, lists and pages from one table, as one generation.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::program::{Site, rows};

const ENDPOINTS: &str = r#"[
    {"Name": "items/{sku}.json", "Fields": ["sku", "cost=price"]},
    {"Name": "shelves/{shelf}/{#page}.json", "Fields": ["sku"], "SortBy": ["price"], "PageSize": 3},
    {"Name": "tags/{tags|each}.json", "Fields": ["sku"], "List": true},
    {"Name": "top.json", "Fields": ["sku"], "SortBy": ["-price"], "Limit": 2}]"#;

fn table(skus: Range<u32>) -> String {
    let tags = |sku| if sku % 3 == 0 { vec!["a", "a"] } else { vec![] };
    rows(skus.map(|sku| json!({ "sku": sku, "price": 1_000 - sku, "shelf": sku % 2, "tags": tags(sku), "text": "x".repeat(1_000) })))
}

fn site_of(skus: Range<u32>) -> BTreeMap<String, Value> {
    let list = |skus: &[u32]| Value::from_iter(skus.iter().map(|sku| json!({ "sku": sku })));
    let mut site = BTreeMap::from([
        ("top.json".into(), list(&[skus.start, skus.start + 1])),
        ("tags/a.json".into(), list(&Vec::from_iter(skus.clone().filter(|sku| sku % 3 == 0)))),
    ]);
    site.extend(skus.clone().map(|sku| (format!("items/{sku}.json"), json!({ "sku": sku, "cost": 1_000 - sku }))));
    for shelf in 0..2 {
        let all = Vec::from_iter(skus.clone().rev().filter(|sku| sku % 2 == shelf));
        for (page, items) in (1..).zip(all.chunks(3)) {
            let body =
                json!({ "page": page, "pages": all.len().div_ceil(3), "total": all.len(), "items": list(items) });
            site.insert(format!("shelves/{shelf}/{page}.json"), body);
        }
    }
    site
}

fn served(site: &Site) -> BTreeMap<String, Value> {
    site.served().into_iter().map(|(name, text)| (name, serde_json::from_str(&text).unwrap())).collect()
}

#[tokio::test]
async fn all_endpoints_are_published_pruned_and_undone_as_one() {
    let site = Site::new().set("Endpoints", ENDPOINTS);
    site.deliver(&[&table(0..5), &table(5..14)]);
    assert_eq!(site.exits(0, "run --dry-run --json").await.json()["new"], site_of(0..14).len());
    let outcome = site.run("published").await;
    assert_eq!((served(&site), &outcome["reports"], &outcome["duplicates"]), (site_of(0..14), &json!(22), &json!(0)));

    site.publish(&table(0..12)).await;
    assert_eq!(served(&site), site_of(0..12));
    assert!(site.exits(0, "changes").await.out.contains("D\tshelves/1/3.json"));
    site.exits(0, "verify").await;
    for (asked, words) in
        [("top.json", "It lists 2 rows."), ("tags/a.json", "4 rows give it, the last at line 10"), ("7", "line 8")]
    {
        assert!(site.exits(0, &format!("explain {asked}")).await.out.contains(words), "{asked}");
    }

    site.exits(0, "rollback").await;
    assert_eq!(served(&site), site_of(0..14));
}

#[tokio::test]
async fn lists_are_made_again_from_the_pieces_that_are_taken_over() {
    let site = Site::new().set("Endpoints", ENDPOINTS);
    site.deliver(&[&table(0..50), &table(50..100), &table(100..150)]);
    site.invoke("AdvanceCursor", json!({})).await;
    let before = site.data_files(".entries").len();
    site.write("in/part-0.json", table(10..50));
    site.set_modified("in/_SUCCESS", SystemTime::now());
    site.run("published").await;
    assert_eq!(served(&site), site_of(10..150));
    // One for each endpoint in the changed piece, and one for each endpoint that is a list.
    assert_eq!(site.data_files(".entries").len(), before + 4 + 3);
}

#[tokio::test]
async fn a_list_with_no_placeholder_exists_when_it_is_empty() {
    let endpoints =
        r#"[{"Name":"all.json","List":true},{"Name":"{#page}.json","PageSize":5},{"Name":"by/{a}.json","List":true}]"#;
    let site = Site::new().set("Endpoints", endpoints);
    site.publish("").await;
    let page = json!({ "page": 1, "pages": 1, "total": 0, "items": [] });
    assert_eq!(served(&site), BTreeMap::from([("1.json".into(), page), ("all.json".into(), json!([]))]));
}

#[tokio::test]
async fn a_name_that_is_given_twice_makes_the_generation_bad_whatever_duplicates_says() {
    for (endpoints, name) in [
        (r#"[{"Name":"{a}"},{"Name":"{b}"}]"#, "1"),
        (r#"[{"Name":"{a}"},{"Name":"11","Limit":1}]"#, "11"),
        (r#"[{"Name":"{a}{#page}","PageSize":1}]"#, "111"),
    ] {
        let site = Site::new().set("Endpoints", endpoints).set("Duplicates", "last");
        site.deliver(&[&rows([1; 11].into_iter().chain([11]).map(|a| json!({ "a": a, "b": 1 })))]);
        site.fails_with(&format!("give the name {name};")).await;
    }
}

#[tokio::test]
async fn a_list_past_its_limit_is_refused_by_name_unless_it_has_a_limit_of_its_own() {
    let endpoint =
        |more| format!(r#"[{{"Name":"{{#page}}.json","Fields":["sku"],"SortBy":["text"],"PageSize":200{more}}}]"#);
    let site = Site::new().set("Endpoints", endpoint("")).set("MaxLineBytes", 1_100);
    site.deliver(&[&table(100..200)]);
    site.says("failed", &["{#page}.json", "MaxLineBytes", "Limit"]).await;
    // A sort key adds nothing to a list's length.
    site.publish(&table(100..187)).await;
    let site = site.set("Endpoints", endpoint(r#","Limit":99"#));
    site.publish(&table(100..200)).await;
    assert_eq!(served(&site)["1.json"]["total"], 99);
    site.exits(0, "verify").await;
}

#[tokio::test]
async fn a_list_that_loses_most_of_its_rows_is_held() {
    let table = |count: u32, status: &str| rows((0..count).map(|sku| json!({ "sku": sku, "status": status })));
    let site = Site::new().set("Endpoints", r#"[{"Name":"all.json","List":true}]"#).set("Where", r#"{"status":"ok"}"#);
    site.publish(&table(12, "ok")).await;
    site.publish(&table(6, "ok")).await;
    for (day, words) in [(table(2, "ok"), "2 items, 66.7% fewer than the 6"), (table(6, "OK"), "0 items")] {
        site.deliver(&[&day]);
        site.says("blocked", &[words, "MaxShrinkPercent"]).await;
    }
    assert!(crate::program::warnings(&site.run("blocked").await).contains("Where leaves out every row"));
}
