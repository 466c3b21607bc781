//! `explain`: where one report comes from, or why it is not there.

use std::fs;

use serde_json::{Value, json};

use crate::program::{Site, lines, lines_of_day, long_lines};

async fn explain(site: &Site, code: i32, asked: &str) -> Value {
    site.exits(code, &format!("explain {asked} --json")).await.json()
}

#[tokio::test]
async fn a_report_is_found_by_its_name_or_its_key() {
    let site = Site::new();
    site.deliver(&[&lines(["a"]), &format!("\n{}", lines(["b", "Some.Key"]))]);
    site.run("published").await;
    let name = "recentpopularitydetail_some.key.json";
    let wanted = json!({ "name": name, "state": "published", "part": "part-1.json", "line": 3, "rows": 1 });
    for asked in [name, "Some.Key", "some.key"] {
        assert_eq!(explain(&site, 0, asked).await, wanted);
    }
    assert!(site.exits(0, "explain Some.Key").await.out.contains("line 3 of part-1.json"));
}

#[tokio::test]
async fn a_missing_different_or_absent_report_is_exit_1() {
    let site = Site::new().set("NameTemplate", "{id}.json");
    site.publish(&lines(["missing", "different"])).await;
    fs::remove_file(site.path("out/missing.json")).unwrap();
    site.write("out/different.json", site.read("out/different.json").to_uppercase());
    site.write("out/absent.json", "not the job's");
    for (state, line, rows) in [("missing", Some(1), 1), ("different", Some(2), 1), ("absent", None, 0)] {
        let (name, part) = (format!("{state}.json"), line.map(|_| "part-0.json"));
        let wanted = json!({ "name": name, "state": state, "part": part, "line": line, "rows": rows });
        assert_eq!(explain(&site, 1, state).await, wanted);
        assert_eq!(explain(&site, 1, &name).await, wanted);
    }
}

#[tokio::test]
async fn a_rejected_key_has_its_place_and_reason() {
    let site = Site::new().set("MaxRejectedPercent", 50).set("NameTemplate", "{id}.json").set("Manifest", "index.json");
    site.deliver(&[&lines(0..20), &lines(["a", "Index", "../up"])]);
    site.run("published").await;
    for (asked, line) in [("Index", 2), ("index.json", 2), ("../up", 3)] {
        let found = explain(&site, 1, asked).await;
        assert_eq!(json!([found["state"], found["part"], found["line"]]), json!(["rejected", "part-1.json", line]));
        assert_eq!(found["reason"].as_str().unwrap().contains("Manifest"), line == 2, "{found}");
    }
}

#[tokio::test]
async fn rows_that_share_a_name_are_counted_and_the_last_is_named() {
    for duplicates in ["last", "group"] {
        let site = Site::new().set("NameTemplate", "{id}.json").set("Duplicates", duplicates);
        site.deliver(&[&lines(["a", "a"]), &lines_of_day(1, ["b", "a", "c"])]);
        site.run("published").await;
        let wanted = json!({ "name": "a.json", "state": "published", "part": "part-1.json", "line": 2, "rows": 3 });
        assert_eq!(explain(&site, 0, "a").await, wanted, "{duplicates}");
        site.write("out/a.json", lines(["a"]).trim());
        assert_eq!(explain(&site, 1, "a").await["state"], "different", "{duplicates}");
    }
}

#[tokio::test]
async fn a_line_in_a_later_piece_is_counted_from_the_start_of_its_part() {
    let site = Site::new();
    site.deliver(&[&lines(["first"]), &(long_lines(1..=1_200) + &lines(["a/../b"]))]);
    site.run("published").await;
    assert!(site.data_files(".entries").len() > 2, "the part must span pieces");
    for (asked, code, line) in [("1", 0, 1), ("100", 0, 100), ("1200", 0, 1_200), ("a/../b", 1, 1_201)] {
        let found = explain(&site, code, asked).await;
        assert_eq!(json!([found["part"], found["line"]]), json!(["part-1.json", line]));
    }
}

#[tokio::test]
async fn a_row_that_is_filtered_is_explained_by_where() {
    let site = Site::standard().set("Where", r#"{"PackageId":["a"]}"#);
    for (ids, is_filtered) in [(&["a"][..], false), (&["a", "b"], true)] {
        site.publish(&crate::program::lines(ids)).await;
        assert_eq!(site.exits(1, "explain b").await.out.contains("Where leaves its row out"), is_filtered);
    }
}
