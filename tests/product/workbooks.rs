//! `.xlsx` files, which another crate writes.

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use serde_json::json;

use crate::program::Site;
use crate::saved::published;

/// Each sheet has a title, an empty line, a header, and the row that `fill` makes in line 4.
fn workbook(sheets: &[&str], header: &[&str], fill: impl Fn(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for name in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        sheet.write(0, 0, "Stock list").unwrap().write_row(2, 0, header.iter().copied()).unwrap();
        fill(sheet);
    }
    workbook.add_worksheet().set_name("Empty").unwrap();
    workbook.save_to_buffer().unwrap()
}

#[tokio::test]
async fn cells_keep_their_types() {
    let bytes = workbook(&["Stock"], &["sku", "whole", "sum", "sold", "day", "at", "time", "text", "none"], |sheet| {
        sheet.write(3, 0, "007").unwrap().write_row(3, 1, [104.0, 0.1 + 0.2]).unwrap().write(3, 3, true).unwrap();
        for (column, time) in [(4, "2026-01-02"), (5, "2026-01-02 03:04:05"), (6, "03:04:05")] {
            let format = Format::new().set_num_format("dd/mm/yyyy hh:mm");
            sheet.write_with_format(3, column, ExcelDateTime::parse_from_str(time).unwrap(), &format).unwrap();
        }
        sheet.write(3, 7, "12").unwrap();
    });
    let row = json!({"sku":"007","whole":104,"sum":0.3,"sold":true,"day":"2026-01-02","at":"2026-01-02T03:04:05","time":"03:04:05","text":"12"});
    assert_eq!(published("t.xlsx", bytes, &[]).await, Ok(json!([row])));
}

#[tokio::test]
async fn nobody_guesses_which_sheet_is_meant() {
    let bytes = workbook(&["Stock", "Costs"], &["sku", "sheet"], |sheet| {
        _ = sheet.write_row(3, 0, ["a".into(), sheet.name()]).unwrap()
    });
    assert!(
        published("t.xlsx", &bytes, &[])
            .await
            .unwrap_err()
            .contains("several sheets (Stock, Costs); name one in Sheet")
    );
    assert!(
        published("t.xlsx", &bytes, &["--set", "Sheet=Stok"]).await.unwrap_err().contains("only Stock, Costs, Empty")
    );
    assert_eq!(published("t.xlsx", &bytes, &["--set", "Sheet=costs"]).await, Ok(json!([{"sku":"a","sheet":"Costs"}])));
}

#[tokio::test]
async fn an_error_cell_rejects_its_row_unless_where_leaves_that_out() {
    let bytes = workbook(&["Stock"], &["sku", "price"], |sheet| {
        sheet.write(3, 0, "a").unwrap().write(3, 1, Formula::new("=1/0").set_result("#DIV/0!")).unwrap();
        sheet.write_row(4, 0, ["b", "free"]).unwrap();
    });
    assert!(published("t.xlsx", &bytes, &["--key", "sku"]).await.unwrap_err().contains("line 4: price is #DIV/0!"));
    let flags = ["--key", "sku", "--set", r#"Where={"sku":"b"}"#];
    assert_eq!(published("t.xlsx", &bytes, &flags).await, Ok(json!([{"sku":"b","price":"free"}])));
}

#[tokio::test]
async fn a_workbook_is_a_part_of_a_folder_only_if_there_is_no_other() {
    let site = Site::new().set("NameTemplate", "{sku}.json");
    site.deliver(&[]);
    site.write("in/t.xlsx", workbook(&["Stock"], &["sku"], |sheet| _ = sheet.write(3, 0, "a").unwrap()));
    site.run("published").await;
    site.write("in/part-0.json", "{\"sku\":\"a\"}\n{\"sku\":\"b\"}\n");
    site.set_modified("in/_SUCCESS", std::time::SystemTime::now());
    assert!(site.run("published").await["warnings"].to_string().contains("t.xlsx"));
}

#[tokio::test]
async fn a_workbook_that_is_cut_or_expands_too_far_is_refused() {
    let mut bytes = workbook(&["Stock"], &["sku"], |_| {});
    assert!(published("t.xlsx", &bytes[..bytes.len() / 2], &[]).await.unwrap_err().contains("cut short"));
    // An entry of the archive's directory has the expanded size at offset 24.
    let entry = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    for (size, words) in [(u32::MAX - 1, "over the limit of 2 GiB"), (1, "cannot be read as a workbook")] {
        bytes[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
        assert!(published("t.xlsx", &bytes, &[]).await.unwrap_err().contains(words), "{size}");
    }
}
