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

#[tokio::test]
async fn the_keys_of_a_small_map_are_no_properties() {
    let site = Site::new()
        .set("OpenApi", "api.json")
        .set("Endpoints", r#"[{"Name":"{sku}"},{"Name":"in/{prices|keys|each}","List":true}]"#);
    let row = |name: &str| json!({ "sku": name.len(), "prices": { "EUR": 1 }, "buyers": { name: 1 }, "size": { "width": 1 } });
    site.publish(&rows(["ann", "bo", "chris"].map(row))).await;
    let text = site.read("out/api.json");
    assert!(!text.contains("EUR") && !text.contains("chris") && text.contains("width"), "{text}");
}

#[tokio::test]
#[ignore = "needs npm, and fetches openapi-typescript"]
async fn a_generated_client_has_the_types_and_fetches_a_report() {
    use axum::response::IntoResponse;
    let endpoints = r##"[{"Name":"p/{sku}.json"},
        {"Name":"all/{#page}.json","PageSize":1,"Links":{"url":"p/{sku}.json"},"Wrap":{"next":"#next","results":"#items"}}]"##;
    let site = Site::new().set("Endpoints", endpoints).set("OpenApi", "api.json");
    site.publish(&table(json!(7))).await;
    let served = site.served();
    let server = crate::mock::Mock::start(move |asked| Some(served[&asked.uri[1..]].clone().into_response())).await;
    let client = r#"import createClient from "openapi-fetch";
        import type { paths } from "./api.js";
        const api = createClient<paths>({ baseUrl: "SERVER" });
        const { data } = await api.GET("/all/{page}.json", { params: { path: { page: 1 } } });
        const next: string | null = data!.next;
        // @ts-expect-error A price is no string.
        const price: string = data!.results[0].price;
        console.log(next, price, data!.results[0].url);"#;
    site.write("client.mts", client.replace("SERVER", &server.url));
    let script = "echo {} >package.json && npm install --no-audit openapi-typescript@7 openapi-fetch@0 typescript@5 >&2 \
        && npx openapi-typescript out/api.json -o api.d.ts >&2 \
        && npx tsc --strict --skipLibCheck --module nodenext --target es2022 client.mts >&2 && node client.mjs";
    let output =
        tokio::process::Command::new("sh").args(["-c", script]).current_dir(site.path("")).output().await.unwrap();
    assert_eq!(output.stdout, b"/all/2.json 7 /p/a.json\n", "{}", String::from_utf8_lossy(&output.stderr));
}
