//! Endpoints with their own `Where`, groups, links and wraps.

use serde_json::{Value, json};

use crate::program::{Site, rows};

const KINDS: &str = "kinds/{kind|url}/{#page}.json";

fn api() -> Value {
    json!([
        { "Name": "p/{sku}.json", "Links": { "alias": "ean/{ean}.json", "tagUrls": "tags/{tags|each}.json" }, "Wrap": { "data": "#row", "sku": "{sku}" } },
        { "Name": "ean/{ean}.json", "Fields": ["sku"], "Optional": true },
        { "Name": "kinds.json", "GroupBy": ["kind"], "SortBy": ["-count"], "Links": { "url": KINDS } },
        { "Name": KINDS, "Fields": ["sku"], "SortBy": ["title|url"], "PageSize": 2, "Wrap": { "name": "{kind}", "next": "#next", "results": "#items" } },
        { "Name": "tags/{tags|each}.json", "Fields": ["sku"], "List": true, "Wrap": ["{tags}", "#total"] },
        { "Name": "sale/{sale}.json", "Fields": ["sku"], "Where": { "kind": "Tea & Café" }, "List": true },
    ])
}

fn table() -> String {
    rows([
        json!({ "sku": "a 1", "title": "Zinc", "kind": "Tea & Café", "ean": 40, "tags": ["dark red", "red"], "sale": true }),
        json!({ "sku": "b", "title": "Éclair", "kind": "Tea & Café", "tags": ["red", "red"], "sale": false }),
        json!({ "sku": "c", "title": "apple", "kind": "Tea & Café", "sale": true }),
        json!({ "sku": "d", "title": "Ink", "kind": "Office", "sale": true }),
    ])
}

async fn published() -> Site {
    let site = Site::new().set("Endpoints", api());
    site.publish(&table()).await;
    site
}

#[tokio::test]
async fn groups_links_and_wraps_give_the_reports_that_the_manual_describes() {
    let site = published().await;
    for (name, wanted) in [
        (
            "kinds.json",
            r#"[{"kind":"Tea & Café","count":3,"url":"/kinds/tea-cafe/1.json"},{"kind":"Office","count":1,"url":"/kinds/office/1.json"}]"#,
        ),
        (
            "kinds/tea-cafe/1.json",
            r#"{"name":"Tea & Café","next":"/kinds/tea-cafe/2.json","results":[{"sku":"c"},{"sku":"b"}]}"#,
        ),
        ("p/d.json", r#"{"data":{"kind":"Office","sale":true,"sku":"d","title":"Ink"},"sku":"d"}"#),
        ("tags/red.json", r#"["red",2]"#),
        ("sale/true.json", r#"[{"sku":"a 1"},{"sku":"c"}]"#),
    ] {
        assert_eq!(site.served()[name], wanted);
    }
    assert!(
        site.served()["p/a 1.json"]
            .ends_with(r#""alias":"/ean/40.json","tagUrls":["/tags/dark%20red.json","/tags/red.json"]},"sku":"a 1"}"#)
    );
    assert!(site.exits(0, "explain kinds.json").await.out.contains("is published"));
}

#[tokio::test]
async fn a_wrap_keeps_the_order_that_the_settings_file_gives() {
    let site = Site::new();
    site.write("report-fanout.json", r##"{Endpoints: [{Name: "{sku}", Fields: "sku", Wrap: {z: 1, a: "#row"}}]}"##);
    site.publish(&table()).await;
    assert_eq!(site.served()["b"], r#"{"z":1,"a":{"sku":"b"}}"#);
}

#[tokio::test]
async fn a_member_that_is_hidden_leaves_groups_wraps_and_links_without_the_source() {
    let site = published().await.set("Endpoints", r#"[{"Name":"p/{sku}.json"}]"#).set("Exclude", "kind,ean");
    std::fs::remove_dir_all(site.path("in")).unwrap();
    site.call("run").await;
    let served = site.served();
    assert!(served.values().all(|body| !body.contains("Café") && !body.contains("ean")), "{served:?}");
    assert!(served["kinds.json"] == "[]" && served["p/a 1.json"].contains("/tags/red.json"), "{served:?}");
}

#[tokio::test]
async fn wrapped_values_and_an_endpoints_where_are_guarded() {
    let endpoints = json!([{ "Name": "{id}.json", "Wrap": { "data": "#row" } }, { "Name": "all.json", "List": true, "Where": { "draft": { "not": "yes" } } }]);
    let site = Site::new().set("Endpoints", endpoints).set("KeyField", "id");
    let day = |factor: u32, yes: &str| {
        rows((1..=30).map(|id| json!({ "id": id, "price": id * factor, "draft": if id < 9 { yes } else { "no" } })))
    };
    site.publish(&day(1, "yes")).await;
    for (data, words) in [(day(100, "yes"), "price"), (day(1, "y"), "Where leaves out 0 rows, down from 8")] {
        site.deliver(&[&data]);
        site.says("blocked", &[words]).await;
    }
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_endpoint_and_the_nearest_word() {
    for (keys, words) in [
        (json!({ "Links": { "url": "p/{skus}.json" } }), "p/{sku}.json"),
        (json!({ "Wrap": { "results": "#itmes" } }), "#items"),
        (json!({ "Wrap": "#row" }), "#items"),
        (json!({ "Wrap": "{kind}" }), "no member of the Name"),
        (json!({ "GroupBy": ["cost"] }), "keep private"),
        (json!({ "GroupBy": ["kind"], "SortBy": ["-cuont"] }), "count"),
        (json!({ "GroupBy": ["kind"], "Links": { "url": "p/{sku}.json" } }), "not in GroupBy"),
        (json!({ "GroupBy": ["title|words"] }), "`each` must follow"),
        (json!({ "Optional": "maybe" }), "true or false"),
    ] {
        let mut endpoint = keys.clone();
        (endpoint["Name"], endpoint["List"]) = (json!("all.json"), json!(true));
        let site = Site::new().set("Exclude", "cost").set("Endpoints", json!([{ "Name": "p/{sku}.json" }, endpoint]));
        let said = site.exits(2, "run").await.log;
        assert!(said.contains("all.json") && said.contains(words), "{keys}: {said}");
    }
}
