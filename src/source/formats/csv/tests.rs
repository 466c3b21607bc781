//! CSV as people and programs save it.

use futures::stream;
use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::source::formats::reading::Dialect;

fn reading(needed: &[&str]) -> ReadOptions {
    ReadOptions {
        max_row_bytes: 2_000,
        needed: needed.iter().map(|it| it.to_string()).collect(),
        ..ReadOptions::default()
    }
}

/// Each row's line, and its JSON or why it is rejected.
async fn read(bytes: &[u8], chunk_bytes: usize, reading: &ReadOptions) -> Result<Vec<(u64, String)>> {
    let chunks = Vec::from_iter(bytes.chunks(chunk_bytes).map(|chunk| Ok(bytes::Bytes::copy_from_slice(chunk))));
    let (mut rows, mut line, mut all) =
        (CsvRows::open(stream::iter(chunks).boxed(), b',', false, reading).await?, 0, Vec::new());
    while let Some(Record { lines_skipped, row, .. }) = rows.next().await? {
        line += lines_skipped + 1;
        all.push((line, row.map_or_else(|why| why.to_string(), |row| String::from_utf8(row.into()).unwrap())));
    }
    Ok(all)
}

#[tokio::test]
async fn one_table_gives_the_same_rows_however_it_was_saved() {
    let utf16 =
        "\u{feff}sku\tname\r\n007\té, x\r\nb\t\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for saved in [
        "sku,name\n007,\"é, x\"\nb,\n".as_bytes(),
        "\u{feff}sku;name\r\n007;é, x\r\nb;".as_bytes(),
        "sku|name\r007|é, x\rb|\"\"\r".as_bytes(),
        "sep=;\n sku ; name \n\n007;é, x\n;\n  \nb;\n;;;\n".as_bytes(),
        "\"Stock, 3 pipes\nExported,,,\n\n\"sku\",\"name\",,\n007,\"é, x\",,\nb,,,\n".as_bytes(),
        ",sku,name\n0,007,\"é, x\"\n1,b,\n".as_bytes(),
        "sku, name\n007, \"é, x\"\nb, \n".as_bytes(),
        "\"sku\";  \"name\"\n007;é, x\nb;  ".as_bytes(),
        "\u{feff}sku;name\n007;é, x\n\u{feff}sku;name\nb;\nsku;name\n".as_bytes(),
        &utf16,
    ] {
        for needed in [&["SKU"][..], &["name.inner", "sku"], &[]] {
            let rows = read(saved, 3, &reading(needed)).await.unwrap().into_iter().map(|(_, row)| row);
            let shown = String::from_utf8_lossy(saved);
            assert_eq!(
                Vec::from_iter(rows),
                [r#"{"sku":"007","name":"é, x"}"#, r#"{"sku":"b"}"#],
                "{shown} {needed:?}"
            );
        }
    }
}

#[tokio::test]
async fn decimal_commas_do_not_pass_for_the_separator() {
    let rows = read(b"sku;a;b\nx;1,5;2,5\ny;1,5;2,5,5,5\n", 100, &reading(&[])).await.unwrap();
    assert_eq!(rows[0].1, r#"{"sku":"x","a":"1,5","b":"2,5"}"#);
}

#[tokio::test]
async fn a_rejected_row_has_the_files_own_line() {
    let rows = read(b"Title\r\n\r\nsku,n,\r\n\"a\r\nb\",1,\r\n\r\nc,1,000,\r\nd\r\ne,1,x", 1, &reading(&["sku"]))
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|(line, said)| (*line, said.as_str()))),
        [
            (4, r#"{"sku":"a\r\nb","n":"1"}"#),
            (7, "it has 4 cells, and the header has 3"),
            (8, "it has 1 cell, and the header has 2; if a row may leave out its last cells, set ShortRows=true"),
            (9, "it has a value in column 3, which has no name in the header"),
        ]
    );
}

#[tokio::test]
async fn what_cannot_be_read_rightly_is_refused_by_line_and_cause() {
    let endless = format!("sku\na\n\"{}", "b\n".repeat(2_000));
    for (saved, words) in [
        (&b"sku,n\n\"a\nb\",\"open\nc,3\" pipe\n"[..], "line 3 that starts with a quote"),
        (b"sku\n\"a\"b\n", "line 2 that starts with a quote"),
        (b"sku,n\n\"a\"b\"\",\",x\"\n", "line 2 that starts with a quote"),
        (b"sku\n\"cut short\n", "Quote=none"),
        (b"sku,\"n\"x\n", "line 1 that starts with a quote"),
        (endless.as_bytes(), "line 3 that is longer than MaxLineBytes (2000)"),
        (b"sku\na\nCaf\xE9\n", "not UTF-8 at line 3; set Encoding"),
        (b"s\0k\0u\0\n\0", "set Encoding"),
        (b"\nsku,n, n\n", "column n twice in its header, at line 2"),
        (b"a,1\nb,2\n", "no header with sku"),
    ] {
        let said = read(saved, 5, &reading(&["sku"])).await.unwrap_err().to_string();
        assert!(said.contains(words), "{}: {said}", String::from_utf8_lossy(saved));
    }
}

#[tokio::test]
async fn the_settings_say_what_the_file_cannot() {
    let csv = Dialect {
        separator: Some(b':'),
        has_quotes: false,
        encoding: Some("windows-1252".into()),
        ..Dialect::default()
    };
    let rows = read(b"sku:a,b\n\"\x80:\xE9\n", 100, &ReadOptions { csv, ..reading(&["sku"]) }).await.unwrap();
    assert_eq!(rows, [(2, r#"{"sku":"\"€","a,b":"é"}"#.into())]);
}

#[tokio::test]
async fn a_blank_part_has_no_rows() {
    for saved in ["", "\r\n", "\u{feff}sku,n"] {
        assert_eq!(read(saved.as_bytes(), 1, &reading(&["sku"])).await.unwrap(), []);
    }
}

#[tokio::test]
async fn rows_past_the_head_are_whole_wherever_a_chunk_ends() {
    let row = format!("a,\"{}\r\n\"\"é\"\r\n", "x".repeat(1_500));
    let rows = read(format!("sku,n\r\n{}", row.repeat(2_500)).as_bytes(), 1_009, &reading(&["sku"])).await.unwrap();
    assert!(rows.iter().zip((2..).step_by(2)).all(|(found, line)| *found == (line, rows[0].1.clone())));
    assert_eq!(rows.len(), 2_500);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_table_that_is_written_is_read_back(
        rows in prop::collection::vec(prop::collection::vec("([,;|\t\"\r\n \\\\\u{feff}]|sku|.){0,6}", 3), 0..6),
        separator in prop::sample::select(&b",;\t|"[..]),
        terminator in prop::sample::select(vec![::csv::Terminator::CRLF, ::csv::Terminator::Any(b'\n')]),
        quoting in prop::sample::select(vec![::csv::QuoteStyle::Always, ::csv::QuoteStyle::Necessary]),
        chunk_bytes in 1..50_usize,
    ) {
        let names = ["sku", "a \"b\"\nc", "d,e"];
        let mut writer = ::csv::WriterBuilder::new().delimiter(separator).terminator(terminator).quote_style(quoting).from_writer(Vec::new());
        writer.write_record(names).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());

        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let found = runtime.block_on(read(&writer.into_inner().unwrap(), chunk_bytes, &reading(&["sku"]))).unwrap();
        let object = |row: &Vec<String>| Value::from_iter(names.into_iter().zip(row.clone()).filter(|(_, cell)| !cell.is_empty()));
        let wanted = rows.iter().filter(|row| !row.concat().trim_ascii().is_empty()).map(object);
        prop_assert_eq!(Vec::from_iter(found.iter().map(|(_, row)| row.parse::<Value>().unwrap())), Vec::from_iter(wanted));
    }
}
