//! A table as people save it gives the clean table's reports, or a refusal whose advice gives them.

use serde_json::{Value, json};

use crate::program::{Ended, Site};

const HEAD: &str = "sku,title,price\n";
const BODY: &str = "a1,Lamp,12\na2,Rug,104\na3,Vase,9\n";

pub fn goods() -> Value {
    json!([{"sku":"a1","title":"Lamp","price":12}, {"sku":"a2","title":"Rug","price":104}, {"sku":"a3","title":"Vase","price":9}])
}

pub fn bodies(site: &Site) -> Value {
    site.served().values().map(|body| body.parse::<Value>().unwrap()).collect()
}

/// Runs `init` with these flags, and then the job. The error is what either has refused with.
pub async fn published(name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Result<Value, String> {
    let site = Site::without_settings().set("Settle", "0s");
    site.write(name, bytes);
    let mut init = site.command(&format!("init --source {name} --destination out"));
    let mut ended = Ended::of(init.args(flags).spawn().unwrap()).await;
    if ended.code == Some(0) {
        ended = site.call("run").await;
    }
    assert_eq!(ended.code == Some(0), !site.served().is_empty(), "{ended:?}");
    if ended.code == Some(0) { Ok(bodies(&site)) } else { Err(ended.out + &ended.log) }
}

/// The file must be refused with these words, and give `rows` once their `advice` is taken.
async fn is_mended(name: &str, bytes: impl AsRef<[u8]>, flags: &[&str], words: &str, advice: &[&str], rows: Value) {
    let refusal = published(name, &bytes, flags).await.unwrap_err();
    assert!(refusal.contains(words), "no {words} in {refusal}");
    assert_eq!(published(name, &bytes, &[flags, advice].concat()).await, Ok(rows), "{refusal}");
}

fn utf_16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[tokio::test]
async fn each_way_to_save_the_table_gives_the_same_reports_with_init_and_with_fixed_settings() {
    let clean = format!("{HEAD}{BODY}");
    for saved in [
        format!("Printed,2026-03-02,\n\n{clean}"),
        format!("Stock list\n{clean}\n,,\n"),
        format!("sep=~\n{}", clean.replace(',', "~")),
        format!("{HEAD}{}", BODY.replace('\n', ",,\n")),
        format!("sku,title,price,\n{BODY}"),
        clean.replace('\n', "\r\r\n"),
        clean.replace(',', ";").replace("104", " 104 "),
    ] {
        for flags in [&[][..], &["--name", "{sku}.json", "--set", r#"Types={"price":"number"}"#]] {
            assert_eq!(published("t.csv", &saved, flags).await, Ok(goods()), "{saved}");
        }
    }
    let unicode_text = utf_16(&format!("\u{feff}{}", clean.replace(',', "\t")), u16::to_le_bytes);
    assert_eq!(published("t.txt", unicode_text, &[]).await, Ok(goods()));
}

#[tokio::test]
async fn a_file_with_no_header_loses_no_row() {
    is_mended("t.csv", BODY, &[], "Header", &["--set", "Header=sku,title,price"], goods()).await;
    is_mended("t.csv", BODY, &["--key", "sku"], "Header", &["--set", "Header=sku,title,price"], goods()).await;
    let rows = json!([{"sku":"a1","title":"Lamp"}, {"sku":"a2","title":"Rug"}]);
    is_mended("t.csv", "a1,Lamp\na2,Rug\n", &[], "line 1 is like the rows", &["--set", "Header=sku,title"], rows).await;
}

#[tokio::test]
async fn an_unclear_header_is_refused_by_its_line() {
    assert!(published("t.csv", format!("\"{HEAD}{BODY}"), &[]).await.unwrap_err().contains("line 1 has a quote"));
    is_mended("t.csv", format!("Our,best,goods\n{HEAD}{BODY}"), &[], "line 1 or line 2", &["--key", "sku"], goods())
        .await;
    is_mended("t.csv", "sku,2026\na,1\n", &[], "--key", &["--key", "sku"], json!([{"sku":"a","2026":1}])).await;
}

#[tokio::test]
async fn totals_units_and_notes_are_refused_with_the_where_that_leaves_them_out() {
    for (saved, words, label) in [
        (format!("{HEAD}{BODY}Total,,125\n"), "line 5 of t.csv looks like a row of totals", "Total"),
        (format!("{HEAD}{BODY}All,,125\n"), "line 5 of t.csv looks like a row of totals", "All"),
        (format!("{HEAD}-,text,EUR\n{BODY}"), "line 2 of t.csv looks like a row of units", "-"),
        (format!("{HEAD}{BODY}Source: our till\n"), "line 5 of t.csv looks like a note", "Source: our till"),
    ] {
        let advice = format!(r#"Where={{"sku":{{"not":"{label}"}}}}"#);
        is_mended(
            "t.csv",
            saved,
            &["--key", "sku"],
            &format!("{words}; delete it, or leave it out with --set '{advice}'"),
            &["--set", &advice],
            goods(),
        )
        .await;
    }
    let rows = json!([{"name":"Shell","wells":3}, {"name":"Total","wells":4}]);
    is_mended("t.csv", "name,wells\nShell,3\nTotal,4\n", &[], "Where={}", &["--set", "Where={}"], rows).await;
}

#[tokio::test]
async fn the_third_of_three_numbered_rows_is_no_total() {
    let rows = json!([{"id":1,"note":"new"}, {"id":2,"note":"old"}, {"id":3}]);
    assert_eq!(published("t.csv", "id,note\n1,new\n2,old\n3,\n", &[]).await, Ok(rows));
}

#[tokio::test]
async fn a_backslash_in_quotes_needs_escape_where_spark_may_have_written_it() {
    let (saved, rows) = ("sku,title\na1,\"24\\\" C:\\\\dir\"\n", json!([{"sku":"a1","title":"24\" C:\\dir"}]));
    for name in ["part-0.csv", "t.csv"] {
        is_mended(name, saved, &[], "Escape=\\", &["--set", "Escape=\\"], rows.clone()).await;
    }
    let (saved, rows) = ("sku,title\na1,\"C:\\dir\"\n", json!([{"sku":"a1","title":"C:\\dir"}]));
    is_mended("part-0.csv", saved, &[], "Escape=none", &["--set", "Escape=none"], rows.clone()).await;
    assert!(published("t.csv", saved, &["--set", "Escape=\\"]).await.unwrap_err().contains("check Escape"));
    assert_eq!(published("t.csv", saved, &[]).await, Ok(rows));
}

#[tokio::test]
async fn quote_none_is_advised_only_where_it_garbles_no_other_cell() {
    let rows = json!([{"sku":"a","title":"\"Big\" lamp"}]);
    is_mended("t.csv", "sku,title\na,\"Big\" lamp\n", &[], "Quote=none", &["--set", "Quote=none"], rows).await;
    let refusal = published("t.csv", "sku,title\na,\"Big\" lamp\nb,\"Rug\"\n", &[]).await.unwrap_err();
    assert!(refusal.contains("line 2") && !refusal.contains("Quote=none"), "{refusal}");
}

#[tokio::test]
async fn utf_16_with_no_mark_is_advised_its_own_encoding() {
    for (advice, to_bytes) in
        [("Encoding=utf-16le", u16::to_le_bytes as fn(_) -> _), ("Encoding=utf-16be", u16::to_be_bytes)]
    {
        let saved = utf_16(&format!("{HEAD}{BODY}"), to_bytes);
        is_mended("t.csv", saved, &["--set", "Encoding=windows-1252"], advice, &["--set", advice], goods()).await;
    }
}

#[tokio::test]
async fn init_types_a_number_only_if_it_has_one_reading() {
    for (saved, row) in [
        ("sku;sold;price\na;1.200;12,50\n", json!({"sku":"a","sold":1200,"price":12.5})),
        ("sku,sold,price\na,\"1,200\",12.5\n", json!({"sku":"a","sold":1200,"price":12.5})),
        ("sku;sold\na;1.200\n", json!({"sku":"a","sold":"1.200"})),
        ("sku,zip,lot,note\na,94107,1E5,\\N\n", json!({"sku":"a","zip":"94107","lot":"1E5"})),
    ] {
        assert_eq!(published("t.csv", saved, &[]).await, Ok(json!([row])), "{saved}");
    }
    let (flags, words) = (
        ["--set", r#"Types={"sold":"number"}"#],
        "Types: fit none of the first rows: sold is \"1,200\", which Types cannot read as number; it is 1200 with DecimalMark=. and 1.200 with DecimalMark=,",
    );
    is_mended(
        "t.csv",
        "sku,sold\na,\"1,200\"\n",
        &flags,
        words,
        &["--set", "DecimalMark=."],
        json!([{"sku":"a","sold":1200}]),
    )
    .await;
}

#[tokio::test]
async fn types_read_booleans_dates_lists_and_words_for_null() {
    let types = r#"Types={"sold":"boolean","day":"date:%d/%m/%Y","tags":"list:;","price":"number"}"#;
    let saved = "sku,sold,day,tags,price,land\na,t,31/12/2025,red; wool;,$12.5,NA\nb,n/a,-,,#N/A,x\n";
    let rows = json!([
        {"sku":"a","sold":true,"day":"2025-12-31","tags":["red","wool"],"price":12.5,"land":"NA"},
        {"sku":"b","sold":null,"day":null,"price":null,"land":"x"},
    ]);
    assert_eq!(published("t.csv", saved, &["--set", types, "--set", "Nulls=[]"]).await, Ok(rows));
    let saved = "{\"sku\":\"a\",\"sold\":0,\"tags\":[\"a;b\"]}\n";
    let flags = ["--set", r#"Types={"sold":"boolean","tags":"list:;"}"#];
    assert_eq!(published("t.jsonl", saved, &flags).await, Ok(json!([{"sku":"a","sold":false,"tags":["a;b"]}])));
}

#[tokio::test]
async fn short_rows_are_read_if_init_has_seen_few_or_a_person_says_so() {
    let rows = json!([{"sku":"a","title":"Lamp"}, {"sku":"b"}]);
    assert_eq!(published("t.csv", "sku,title\na,Lamp\nb\n", &[]).await, Ok(rows));
    let rows = json!([{"sku":"a"}, {"sku":"b"}]);
    is_mended("t.csv", "sku,title\na\nb\n", &[], "ShortRows=true", &["--set", "ShortRows=true"], rows).await;
}

#[tokio::test]
async fn a_repeated_or_unnamed_column_matters_only_if_it_is_public() {
    let saved = "sku,x,title,x,price\na1,1,Lamp,2,12\na2,1,Rug,2,104\na3,1,Vase,2,9\n";
    is_mended("t.csv", saved, &[], "Exclude", &["--exclude", "x"], goods()).await;
    let rows = json!([{"sku":"a"}]);
    is_mended("t.csv", "sku,,note\na,x,\n", &[], "no name in the header", &["--fields", "sku,note"], rows).await;
}

#[tokio::test]
async fn a_document_is_never_taken_for_a_row() {
    let wrapped = json!({"count":3,"data":{"items":goods()}}).to_string();
    assert_eq!(published("t.json", &wrapped, &[]).await, Ok(goods()));
    assert_eq!(published("t.geojson", format!("{:#}", json!({"features":goods()})), &[]).await, Ok(goods()));
    let two = json!({"errors":[{"code":1}],"items":goods()}).to_string();
    is_mended("t.json", two, &[], "(errors, items)", &["--set", "Rows=items"], goods()).await;

    let site = Site::new().set("NameTemplate", "{sku}.json");
    site.deliver(&[&wrapped]);
    site.fails_with("Rows=data.items").await;
    let site = site.set("Rows", "data.items");
    site.run("published").await;
    assert_eq!(bodies(&site), goods());
}

#[tokio::test]
async fn a_table_with_id_gets_or_is_told_the_settings_that_it_needs() {
    for (name, saved) in [("t.csv", "id,title\nA1,Lamp\n"), ("t.jsonl", "{\"id\":\"A1\",\"title\":\"Lamp\"}\n")] {
        assert_eq!(published(name, saved, &["--name", "{id}.json"]).await, Ok(json!([{"id":"A1","title":"Lamp"}])));
        let site = Site::standard().set("Source", name).set("Settle", "0s");
        site.write(name, saved);
        site.fails_with("set KeyField=id and KeyCase=preserve, or run `init`").await;
        let site = site.set("KeyField", "id").set("KeyCase", "preserve");
        site.run("published").await;
        assert_eq!(site.ids(), ["A1"]);
    }
}

#[tokio::test]
async fn init_names_the_true_cause() {
    assert!(published("t.csv", HEAD, &[]).await.unwrap_err().contains("has a header and nothing below it"));
    let rows = json!([[{"sku":"a","n":1}, {"sku":"a","n":2}]]);
    is_mended(
        "t.csv",
        "sku,n\na,1\na,2\n",
        &["--key", "sku"],
        "Duplicates=group",
        &["--set", "Duplicates=group"],
        rows,
    )
    .await;
}

fn site_with_csv(endpoint: Value, parts: &[&str]) -> Site {
    let site = Site::new().set("Endpoints", json!([endpoint]));
    parts.iter().enumerate().for_each(|(n, text)| site.write(&format!("in/part-{n}.csv"), text));
    site.write("in/_SUCCESS", "");
    site
}

#[tokio::test]
async fn a_run_whose_names_need_no_member_refuses_a_header_that_it_cannot_be_sure_of() {
    let list = json!({"Name":"all.json","List":true});
    let site = site_with_csv(list.clone(), &["name;size, cm\nLamp;1,5\n"]);
    site.fails_with("set Separator").await;
    let site = site.set("Separator", ";");
    site.run("published").await;
    assert_eq!(bodies(&site), json!([[{"name":"Lamp","size, cm":"1,5"}]]));

    let site = site_with_csv(list, &["a,Lamp\n", "b,Rug\n"]);
    site.fails_with("shares no column with that of part-0.csv").await;
    let site = site.set("Header", "sku,title");
    site.run("published").await;
    assert_eq!(bodies(&site), json!([[{"sku":"a","title":"Lamp"}, {"sku":"b","title":"Rug"}]]));
}

#[tokio::test]
async fn a_row_that_where_leaves_out_is_neither_rejected_nor_quoted() {
    let site = site_with_csv(json!({"Name":"{sku}.json"}), &["sku,price,open\na,1,yes\nSECRET,TBD,no\n"]);
    let site = site.set("Types", r#"{"price":"number","open":"boolean"}"#).set("Where", r#"{"open":true}"#);
    assert!(!site.run("published").await.to_string().contains("SECRET"));
    site.write("in/part-0.csv", "sku,price,open\na,1,maybe\n");
    site.fails_with("open is \"maybe\"").await;
}

#[tokio::test]
async fn text_that_is_sorted_as_numbers_or_split_as_a_list_waits_for_a_type_or_one_approval() {
    let top = json!({"Name":"top.json","SortBy":["-v"]});
    for (endpoint, saved, types, first) in [
        (&top, "v\n950\n1500\nNA\n", "number", json!(1500)),
        (&top, "v\n31/12/2025\n02/01/2026\n", "date:%d/%m/%Y", json!("2026-01-02")),
        (&json!({"Name":"{v|each}.json","List":true}), "v\n\"red, wool\"\n", "list", json!(["red", "wool"])),
    ] {
        let site = site_with_csv(endpoint.clone(), &[saved]).set("Separator", ",");
        site.says("blocked", &["Types"]).await;
        let site = site.set("Types", json!({ "v": types }));
        site.run("published").await;
        assert_eq!(bodies(&site)[0][0]["v"], first);
    }
    let site = site_with_csv(top, &["v\n950\n1500\n"]);
    site.run("blocked").await;
    site.exits(0, "approve").await;
    site.run("published").await;
    site.write("in/part-0.csv", "v\n950\n1500\n87\n");
    site.run("published").await;
}
