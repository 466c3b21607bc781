//! Seeded Spark output: most reports are about 1 KB and a few are far larger, for a mean near 2 KB.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder, StructBuilder, UInt32Builder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

use crate::programs::scratch;

const ROWS_IN_GROUP: usize = 65_536;
const TEXT_MEMBERS: [&str; 3] = ["Version", "ClientName", "Operation"];

struct Row {
    id: String,
    /// For each version.
    downloads: Vec<u32>,
}

impl Row {
    /// From one day to the next, one row in twenty changes.
    fn draw(number: u64, day: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(number);
        let versions = (8.0 / random.f64().powf(0.7)).min(3_000.0) as u32;
        let growth = if number.is_multiple_of(20) { day } else { 0 };
        let downloads = (0..versions).map(|_| random.u32(..100_000) + growth).collect();
        Self { id: format!("Example.Package{number}"), downloads }
    }

    fn items(&self) -> impl Iterator<Item = ([String; 3], u32)> {
        let texts = |minor| [format!("2.{minor}.0"), "Example CLI".into(), "Restore".into()];
        self.downloads.iter().enumerate().map(move |(minor, downloads)| (texts(minor), *downloads))
    }

    fn json(&self) -> String {
        let item = |([version, client, operation], downloads): ([String; 3], u32)| {
            format!(
                r#"{{"Version":"{version}","ClientName":"{client}","Operation":"{operation}","Downloads":{downloads}}}"#
            )
        };
        format!(r#"{{"PackageId":"{}","Items":[{}]}}"#, self.id, Vec::from_iter(self.items().map(item)).join(","))
    }
}

pub fn json_lines(reports: u64, parts: u64) -> TempDir {
    json_lines_of_day(0, reports, parts)
}

pub fn json_lines_of_day(day: u32, reports: u64, parts: u64) -> TempDir {
    folder_of(day, reports, parts, "json", |file, rows| {
        let mut file = BufWriter::new(file);
        rows.for_each(|row| writeln!(file, "{}", row.json()).unwrap());
        file.flush().unwrap();
    })
}

pub fn one_part(rows: impl Iterator<Item = String>) -> TempDir {
    let folder = scratch();
    let mut file = BufWriter::new(File::create(folder.path().join("part-0.json")).unwrap());
    rows.for_each(|row| writeln!(file, "{row}").unwrap());
    file.flush().unwrap();
    File::create(folder.path().join("_SUCCESS")).unwrap();
    folder
}

/// Products of about 200 bytes and their `text`, in five categories.
pub fn shop(rows: u64, text_bytes: usize) -> TempDir {
    one_part(products(rows, text_bytes, 5))
}

/// Each part has a run of the rows.
pub fn shop_in_parts(rows: u64, parts: u64, categories: u16) -> TempDir {
    let (folder, mut products) = (scratch(), products(rows, 100, categories));
    for part in 0..parts {
        let text = String::from_iter(products.by_ref().take((rows / parts) as usize).map(|row| row + "\n"));
        std::fs::write(folder.path().join(format!("part-{part}.json")), text).unwrap();
    }
    File::create(folder.path().join("_SUCCESS")).unwrap();
    folder
}

fn products(rows: u64, text_bytes: usize, categories: u16) -> impl Iterator<Item = String> {
    let (mut random, text) = (fastrand::Rng::with_seed(1), "x".repeat(text_bytes));
    (0..rows).map(move |sku| {
        let title = String::from_iter((0..12).map(|_| random.lowercase()));
        let variants = ["S", "M"].map(|size| serde_json::json!({ "size": size, "supplier": "Example Ltd" }));
        let (category, tags) = (format!("Category {}", random.u16(..categories)), [random.u8(..10), random.u8(..10)]);
        let (price, sales) = (f64::from(random.u16(..)) / 100.0, random.u32(..));
        serde_json::json!({
            "sku": sku, "title": title, "category": category, "tags": tags, "price": price, "cost": 1, "sales": sales,
            "variants": variants, "text": text,
        })
        .to_string()
    })
}

/// The same rows, compressed as Spark does.
pub fn parquet(reports: u64, parts: u64) -> TempDir {
    folder_of(0, reports, parts, "parquet", |file, rows| {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        let properties = properties.set_max_row_group_row_count(Some(ROWS_IN_GROUP)).build();
        let mut writer = ArrowWriter::try_new(file, record_batch(&[]).schema(), Some(properties)).unwrap();
        while let some @ [_, ..] = &Vec::from_iter(rows.take(500))[..] {
            writer.write(&record_batch(some)).unwrap();
        }
        writer.close().unwrap();
    })
}

/// A flat table of about 200 bytes a row, as CSV and as the JSON Lines that it gives.
pub fn flat_table(rows: u64) -> [TempDir; 2] {
    const NAMES: [&str; 5] = ["PackageId", "Title", "Owner", "Summary", "Downloads"];
    let cells = |row: Row| {
        let summary =
            format!("Version {} of a package, with \"{}\" and much more to say of it", row.downloads.len(), row.id);
        [row.id.clone(), format!("The {}", row.id), "Example Ltd".into(), summary, row.downloads[0].to_string()]
    };
    let csv = folder_of(0, rows, 1, "csv", |file, rows| {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(NAMES).unwrap();
        rows.for_each(|row| writer.write_record(cells(row)).unwrap());
    });
    let json = folder_of(0, rows, 1, "json", |file, rows| {
        let mut file = BufWriter::new(file);
        let object = |row| serde_json::Value::from_iter(NAMES.into_iter().zip(cells(row)));
        rows.for_each(|row| writeln!(file, "{}", object(row)).unwrap());
    });
    [csv, json]
}

fn folder_of(
    day: u32,
    reports: u64,
    parts: u64,
    ending: &str,
    write: impl Fn(File, &mut dyn Iterator<Item = Row>),
) -> TempDir {
    let folder = scratch();
    for part in 0..parts {
        let file = File::create(folder.path().join(format!("part-{part}.{ending}"))).unwrap();
        write(file, &mut (part..reports).step_by(parts as usize).map(|number| Row::draw(number, day)));
    }
    File::create(folder.path().join("_SUCCESS")).unwrap();
    folder
}

fn record_batch(rows: &[Row]) -> RecordBatch {
    let texts = TEXT_MEMBERS.map(|name| Field::new(name, DataType::Utf8, true));
    let fields = Vec::from_iter(texts.into_iter().chain([Field::new("Downloads", DataType::UInt32, true)]));
    let mut lists = ListBuilder::new(StructBuilder::from_fields(fields, 0));
    for row in rows {
        for (texts, downloads) in row.items() {
            let item = lists.values();
            for (at, text) in texts.iter().enumerate() {
                item.field_builder::<StringBuilder>(at).unwrap().append_value(text);
            }
            item.field_builder::<UInt32Builder>(texts.len()).unwrap().append_value(downloads);
            item.append(true);
        }
        lists.append(true);
    }
    let ids = StringArray::from_iter_values(rows.iter().map(|row| &row.id));
    RecordBatch::try_from_iter([("PackageId", Arc::new(ids) as ArrayRef), ("Items", Arc::new(lists.finish()))]).unwrap()
}
