//! `Where`, `Fields` and `Exclude` fail closed.

use serde_json::{Value, json};

use crate::program::{Site, rows};

fn site() -> Site {
    Site::new().set("NameTemplate", "{sku}.json")
}

fn products(more: Value) -> String {
    rows((0..4).map(|sku| {
        let mut row = more.clone();
        (row["sku"], row["price"]) = (sku.into(), 5.into());
        row
    }))
}

fn holds_secret(site: &Site, folder: &str) -> bool {
    site.files(folder).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("SECRET"))
}

#[tokio::test]
async fn a_private_value_reaches_neither_the_site_nor_the_work_area() {
    let table = products(json!({ "cost": "SECRET" })) + r#"{"sku":9,"cost":"SECRET","seen":{"SECRET":1},"n":"SECRET"}"#;
    for (setting, value) in
        [("Exclude", "cost,seen,n"), ("Fields", "price"), ("Endpoints", r#"[{"Name":"{sku}.json","Fields":"price"}]"#)]
    {
        let site = Site::new().set("Types", r#"{"n":"number"}"#).set("MaxRejectedPercent", 50).set(setting, value);
        let site = if setting == "Endpoints" { site } else { site.set("NameTemplate", "{sku}.json") };
        site.deliver(&[&(table.clone() + "\n" + r#"{"sku":8,"n":"1","seen":{}}"#)]);
        assert_eq!(site.run("published").await["linesFailed"], 1);
        assert!(!holds_secret(&site, "out") && !holds_secret(&site, "work"), "{setting}");
    }
}

#[tokio::test]
async fn a_member_that_no_row_has_holds_the_generation_and_suggests_the_nearest() {
    for (setting, value, words) in [
        ("Exclude", "emial", "Exclude names emial, which no row has (did you mean email?)"),
        ("Exclude", "supplier", "(did you mean parts.supplier?)"),
        ("Fields", "sku,prise", "Fields names prise, which no row has (did you mean price?)"),
        ("Where", r#"{"emial":{"not":null}}"#, "Where names emial"),
        ("Types", r#"{"prise":"number"}"#, "Types names prise"),
    ] {
        let site = site().set(setting, value);
        site.deliver(&[&products(json!({ "email": "a", "parts": [{ "supplier": 1 }] }))]);
        site.says("blocked", &[words]).await;
        site.exits(1, "run --force").await;
        assert!(site.served().is_empty());
        site.exits(0, "approve 1").await;
        site.run("published").await;
    }
}

#[tokio::test]
async fn an_empty_day_does_not_let_a_typo_through_and_an_old_name_may_be_absent() {
    let site = site().set("Exclude", "emial");
    site.publish("").await;
    site.deliver(&[&products(json!({ "email": "SECRET" }))]);
    site.says("blocked", &["emial"]).await;

    let site = site.set("Exclude", "email");
    site.run("published").await;
    site.publish(&products(json!({}))).await;
}

#[tokio::test]
async fn split_publishes_nothing_under_a_mistyped_exclude() {
    let site = site();
    site.write("a.json", products(json!({ "email": "SECRET" })));
    assert!(site.exits(1, "split a.json --exclude emial").await.out.contains("did you mean email?"));
    site.exits(0, "split a.json --exclude email --exclude price").await;
    assert_eq!(site.read("out/0.json"), r#"{"sku":0}"#);
}

#[tokio::test]
async fn a_hidden_member_comes_back_neither_by_a_dropped_setting_nor_by_a_rollback() {
    let site = site();
    site.publish(&products(json!({ "email": "SECRET" }))).await;
    site.exits(0, "run --exclude email").await;
    site.deliver(&[&products(json!({ "email": "SECRET too" }))]);
    assert!(site.exits(1, "run --force").await.out.contains("email"));
    assert!(!holds_secret(&site, "out"));
    site.exits(0, "rollback --force").await;
    assert!(!holds_secret(&site, "out"));
}

#[tokio::test]
async fn where_takes_rows_down_and_never_fails_open() {
    let site = site().set("Fields", "sku").set("Where", r#"{"private":{"not":true}}"#);
    let table = |member: &str, yes: Value, no: Value| {
        products(json!({ member: no })) + &rows([json!({ member: yes, "sku": 9 })])
    };
    site.publish(&table("private", json!(false), json!(false))).await;
    let outcome = site.publish(&table("private", json!(true), json!(false))).await;
    assert_eq!([&outcome["filtered"], &outcome["linesFailed"], &outcome["deleted"]], [1, 0, 1]);
    for (table, words) in [
        (table("hidden", json!(true), json!(false)), "Where names private"),
        (table("private", json!(null), json!(null)), "Where names private"),
        (table("private", json!("true"), json!("false")), "it is always a string"),
    ] {
        site.deliver(&[&table]);
        site.says("blocked", &[words]).await;
    }
    assert_eq!(site.ids(), ["0", "1", "2", "3"]);
}

#[tokio::test]
async fn init_shows_what_will_be_public_and_names_nothing_by_a_private_member() {
    let site = Site::without_settings();
    site.deliver(&[&rows((0..3).map(|n| json!({ "a": n, "id": format!("SECRET{n}"), "item_id": n + 7 })))]);
    let said = site.exits(0, "init --source in --destination out --exclude id,cots").await.out;
    for words in ["public: a, item_id.", r#"7.json will hold {"a":0,"item_id":7}"#, "Exclude names cots"] {
        assert!(said.contains(words) && !said.contains("SECRET"), "{said}");
    }
    assert!(site.read("report-fanout.json").contains(r#""Exclude": "id,cots""#));
    std::fs::remove_file(site.path("report-fanout.json")).unwrap();
    assert!(site.exits(0, "init --source in --destination out --fields a").await.out.contains("named {a}.json"));
}

#[cfg(feature = "parquet")]
#[tokio::test]
async fn a_column_with_no_json_form_may_be_left_out() {
    use std::sync::Arc;

    use arrow_array::{Int32Array, RecordBatch};
    use arrow_schema::{DataType, Field, Schema};

    let period = Field::new("period", DataType::Int32, false)
        .with_metadata([("ARROW:extension:name".to_owned(), "pandas.period".to_owned())]);
    let schema = Arc::new(Schema::new(vec![Field::new("sku", DataType::Int32, false), period]));
    let batch = RecordBatch::try_new(Arc::clone(&schema), vec![Arc::new(Int32Array::from(vec![1])) as _; 2]).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), schema, None).unwrap();
    writer.write(&batch).unwrap();
    let file = writer.into_inner().unwrap();
    for (flags, code) in
        [("", 1), (" --exclude period", 0), (" --fields sku", 0), (r#" --fields sku --set Where={"period":1}"#, 1)]
    {
        let site = site();
        site.write("in/a.parquet", &file);
        site.write("in/_SUCCESS", "");
        let said = site.exits(code, &format!("run{flags}")).await.out;
        assert!(
            if code == 0 { site.read("out/1.json") == r#"{"sku":1}"# } else { said.contains("column period") },
            "{said}"
        );
    }
}

#[tokio::test]
async fn filtered_rows_come_back_neither_by_a_dropped_setting_nor_by_a_rollback() {
    let site = site();
    site.publish(&(products(json!({ "draft": false })) + r#"{"sku":9,"price":1,"draft":true}"#)).await;
    site.exits(0, r#"run --set Where={"draft":false}"#).await;
    site.refuses("rollback", "rows of another draft").await;
    assert!(site.exits(1, "run --force").await.out.contains("Where no longer names draft"));
    assert_eq!(site.ids(), ["0", "1", "2", "3"]);
}

#[tokio::test]
async fn a_private_member_that_sorts_a_list_cannot_go_unnoticed() {
    let site = Site::new().set("Endpoints", r#"[{"Name":"top.json","Fields":"sku","SortBy":"-sales"}]"#);
    site.publish(&products(json!({ "sales": 1 }))).await;
    site.deliver(&[&products(json!({ "sale": 1 }))]);
    site.says("blocked", &["SortBy names sales, which no row has (did you mean sale?)"]).await;
}

#[cfg(unix)]
#[tokio::test]
async fn other_users_cannot_read_what_is_saved_from_a_pipe() {
    use std::os::unix::fs::PermissionsExt;

    let site = site();
    site.write("tmp/.keep", "");
    let mut split = site.command("split -");
    let _waiting_for_input = split.env("TMPDIR", site.path("tmp")).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let folder = || site.path("tmp").read_dir().unwrap().map(|it| it.unwrap().path()).find(|it| it.is_dir());
    crate::program::until(|| folder().is_some()).await;
    assert_eq!(folder().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn init_takes_no_privacy_setting_for_a_secret() {
    let site = Site::without_settings();
    site.deliver(&[&products(json!({ "ean": 1, "cost": "SECRET", "url": "a" }))]);
    let flags = r#"--fields sku,barcode=ean --set Where={"url":{"not":"http://a/?b"}}"#;
    site.exits(0, &format!("init --source in --destination out {flags}")).await;
    assert!(site.read("report-fanout.json").contains("Where"));
    site.run("published").await;
    assert_eq!(site.read("out/0.json"), r#"{"sku":0,"barcode":1}"#);
}

#[tokio::test]
async fn a_rejection_quotes_no_value_that_is_partly_private() {
    for (setting, value) in [("Exclude", "parts.supplier"), ("Fields", "sku,parts.size")] {
        let site = site().set("Types", r#"{"parts":"json"}"#).set(setting, value);
        site.deliver(&[&products(json!({ "parts": r#"[{"size":1,"supplier":"SECRET""# }))]);
        let ended = site.exits(1, "run").await;
        assert!(ended.out.contains("parts is text") && !format!("{ended:?}").contains("SECRET"), "{ended:?}");
        assert!(!holds_secret(&site, "work"), "{setting}");
    }
}

#[tokio::test]
async fn an_empty_flag_lifts_nothing() {
    let site = site().set("Exclude", "cost");
    site.deliver(&[&products(json!({ "cost": "SECRET" }))]);
    for command in ["run --exclude=", "run --fields=,"] {
        assert!(site.exits(2, command).await.log.contains("names no member"));
    }
}

#[tokio::test]
async fn another_spelling_of_an_unwanted_value_waits_for_a_person() {
    let table = |status: &str| products(json!({ "status": "ok" })) + &rows([json!({ "sku": 9, "status": status })]);
    for (unwanted, status) in [("draft", "Draft"), ("draft", " draft"), ("draft,hidden", "hidden"), ("true", "TRUE")] {
        let site = site().set("Where", json!({ "status": { "not": unwanted } }));
        site.publish(&table(unwanted)).await;
        site.deliver(&[&table(status)]);
        site.says("blocked", &[&format!("status is exactly {unwanted:?}")]).await;
        site.exits(1, "run --force").await;
        assert_eq!(site.ids(), ["0", "1", "2", "3"]);
        site.exits(0, "approve 2").await;
        site.run("published").await;
        site.publish(&(table(status) + &rows([json!({ "sku": 8 })]))).await;
    }
}

#[tokio::test]
async fn a_private_member_that_names_a_list_cannot_go_unnoticed() {
    let endpoints = r#"[{"Name":"{sku}.json"},{"Name":"by/{kind}.json","List":true}]"#;
    let site = Site::new().set("Endpoints", endpoints).set("Fields", "sku");
    site.publish(&products(json!({ "kind": "a" }))).await;
    site.deliver(&[&products(json!({ "kinds": "a" }))]);
    site.says("blocked", &["Endpoints names kind, which no row has"]).await;
}

#[tokio::test]
async fn a_rollback_restores_no_row_that_a_narrower_where_has_hidden() {
    let table = products(json!({ "status": "ok" })) + r#"{"sku":9,"price":1,"status":"draft"}"#;
    for (wide, narrow) in [(r#"["ok","draft"]"#, r#""ok""#), (r#"{"not":"x"}"#, r#"{"not":["x","draft"]}"#)] {
        let site = site().set("Where", format!(r#"{{"status":{wide}}}"#));
        site.publish(&table).await;
        let site = site.set("Where", format!(r#"{{"status":{narrow}}}"#));
        site.run("published").await;
        site.refuses("rollback", "rows of another status").await;
        assert_eq!(site.ids(), ["0", "1", "2", "3"]);
    }
}
