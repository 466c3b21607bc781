//! Input at and past the stated limits.

use std::io::Write;

use serde_json::{Value, json};

use crate::program::{Site, rows};

#[tokio::test]
async fn a_row_is_rejected_for_its_bodies_in_all_endpoints_and_not_for_equal_items() {
    let endpoints = Value::from_iter((0..10).map(|n| json!({ "Name": format!("{n}/{{tags|each}}"), "List": true })));
    let site = Site::new().set("Endpoints", endpoints);
    site.deliver(&[&rows([json!({ "tags": Vec::from_iter(0..4_000) })])]);
    site.fails_with("256 MiB").await;
    assert_eq!(site.publish(&rows([json!({ "tags": vec!["a"; 20_000] })])).await["reports"], 10);
}

#[tokio::test]
async fn over_200_endpoints_are_refused() {
    let endpoints = Value::from_iter((0..201).map(|n| json!({ "Name": format!("{n}/{{id}}") })));
    assert!(Site::new().set("Endpoints", endpoints).exits(2, "run").await.log.contains("limit of 200"));
}

#[tokio::test]
async fn many_fields_are_found_as_a_few_are() {
    let fields = Vec::from_iter((0..80).map(|n| format!("M{n}")).chain(["a.b".into(), "flat=x.y".into()]));
    let site = Site::standard().set("KeyField", "m0").set("Fields", fields.join(","));
    let members = String::from_iter((0..80).rev().map(|n| format!(r#""m{n}":{n},"#)));
    site.publish(&format!(r#"{{"M7":"exact",{members}"m8":"last","a":{{"b":1,"c":2}},"x.y":3}}"#)).await;
    let report: Value = serde_json::from_str(&site.served()["0.json"]).unwrap();
    assert_eq!(
        json!([report["M7"], report["M8"], report["M79"], report["a"], report["flat"]]),
        json!(["exact", "last", 79, { "b": 1 }, 3])
    );
}

#[tokio::test]
async fn a_part_that_expands_to_nothing_but_blank_lines_is_given_up() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(format!("{}\n", " ".repeat(999)).repeat(20_000).as_bytes()).unwrap();
    let site = Site::standard().set("Source", "t.json.gz").set("Settle", "0s");
    site.write("t.json.gz", member.finish().unwrap().repeat(60));
    site.fails_with("expands to over 1 GiB").await;
}
