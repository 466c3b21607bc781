//! `OpenApi` goes with its generation, and describes its reports.

use serde_json::{Value, json};

use crate::program::{Site, rows};

fn table(price: Value) -> String {
    rows([
        json!({ "sku": "a", "price": price, "cost": 1, "sizes": [{ "n": 1, "m": "x" }] }),
        json!({ "sku": "b", "price": null }),
    ])
}

#[tokio::test]
async fn each_endpoint_has_a_path_with_the_types_of_its_own_members() {
    let endpoints = r#"[{"Name":"a b/{sku}/{sku|slug}"},{"Name":"all/{#page}","PageSize":1,"Fields":["p=price","sizes.n","ns=sizes.n"]}]"#;
    let site = Site::new().set("Endpoints", endpoints).set("OpenApi", "docs/api.json").set("Exclude", "cost");
    site.publish(&table(json!(12_345))).await;
    let text = site.read("out/docs/api.json");
    assert!(!text.contains("12345") && !text.contains("cost"), "{text}");
    let api: Value = serde_json::from_str(&text).unwrap();
    let schema = |path: &str| &api["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"];
    assert_eq!(
        schema("/a%20b/{sku}/{sku_}")["properties"]["sizes"]["items"]["properties"]["m"],
        json!({ "type": "string" })
    );
    let sizes = json!({ "type": "array", "items": { "type": "object", "properties": { "n": { "type": "number" } } } });
    let wanted = json!({ "p": { "type": ["null", "number"] }, "sizes": sizes });
    assert_eq!(schema("/all/{page}")["properties"]["items"]["items"]["properties"], wanted);
    assert_eq!(api["servers"], json!([{ "url": ".." }]));
}

#[tokio::test]
async fn the_document_is_published_verified_rolled_back_and_pruned_with_its_generation() {
    let site = Site::new().set("NameTemplate", "{sku}.json").set("FieldGuard", false);
    site.publish(&table(json!(1))).await;
    let site = site.set("OpenApi", "api.json");
    site.write("out/api.json", "someone else's");
    site.says("blocked", &["api.json"]).await;
    std::fs::remove_file(site.path("out/api.json")).unwrap();
    site.run("published").await;
    let first = site.read("out/api.json");

    site.publish(&table(json!("text"))).await;
    assert_ne!(site.read("out/api.json"), first);
    site.exits(0, "rollback").await;
    assert_eq!(site.read("out/api.json"), first);

    site.write("out/api.json", "{}");
    assert_eq!(site.exits(1, "verify --json").await.json()["different"], json!(["api.json"]));
    assert_eq!(site.exits(0, "verify --repair --json").await.json()["extra"], json!([]));
    let site = site.unset("OpenApi");
    site.publish(&table(json!(2))).await;
    assert_eq!(site.ids(), ["a", "b"]);
}
