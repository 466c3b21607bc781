//! The types that Parquet's schema or a writer's notes give a meaning, each read back at several depths.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::types::{Int8Type, IntervalDayTime};
use arrow_array::*;
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use serde_json::json;

use super::tests::rows_of;

/// With `message` as its Parquet schema, it has no Arrow schema. `notes` are further entries of its footer.
fn file(columns: Vec<(Field, ArrayRef)>, message: Option<&str>, notes: &[(&str, String)]) -> Bytes {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let batch = RecordBatch::try_new(Schema::new(fields).into(), arrays).unwrap();
    let notes = notes.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.clone())).collect();
    let properties = WriterProperties::builder().set_key_value_metadata(Some(notes));
    let mut options =
        ArrowWriterOptions::new().with_properties(properties.set_max_row_group_row_count(Some(2)).build());
    if let Some(columns) = message {
        let schema = SchemaDescriptor::new(parse_message_type(&format!("message m {{ {columns} }}")).unwrap().into());
        options = options.with_parquet_schema(schema).with_skip_arrow_metadata(true);
    }
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap().into()
}

fn column(name: &str, values: impl Array + 'static) -> (Field, ArrayRef) {
    (Field::new(name, values.data_type().clone(), false), Arc::new(values))
}

fn extension(name: &str, values: impl Array + 'static) -> (Field, ArrayRef) {
    let (field, values) = column("v", values);
    (field.with_metadata(HashMap::from([("ARROW:extension:name".to_owned(), name.to_owned())])), values)
}

/// Its rows, one to a line, or why it is refused.
async fn read(file: Bytes) -> String {
    match rows_of(&file, 1_000, None).await {
        Ok(rows) => Vec::from_iter(rows.iter().flatten().map(|row| str::from_utf8(row).unwrap())).join("\n"),
        Err(error) => error.to_string(),
    }
}

/// A struct `s` with a list `l` of one item.
fn nested((field, values): (Field, ArrayRef)) -> (Field, ArrayRef) {
    let list = FixedSizeListArray::new(field.into(), 1, values, None);
    let (field, list) = column("l", list);
    column("s", StructArray::from(vec![(field.into(), list)]))
}

fn sixteen_bytes() -> FixedSizeBinaryArray {
    FixedSizeBinaryArray::try_from_iter([[0xAB; 16]].into_iter()).unwrap()
}

const UUID: &str = r#""abababab-abab-abab-abab-abababababab""#;

#[tokio::test]
async fn arrow_types_keep_their_meaning_at_any_depth() {
    let durations = Arc::new(DurationSecondArray::from(vec![90]));
    for (column, wanted) in [
        (column("v", DurationMillisecondArray::from(vec![-1_500])), r#""-PT1.5S""#),
        (column("v", DurationNanosecondArray::from(vec![1])), r#""PT0.000000001S""#),
        (column("v", DictionaryArray::<Int8Type>::new(vec![0].into(), durations)), r#""PT90S""#),
        (column("v", IntervalYearMonthArray::from(vec![-14])), r#""-P14M""#),
        (column("v", IntervalDayTimeArray::from(vec![IntervalDayTime::new(2, 3_500)])), r#""P2DT3.5S""#),
        (column("v", TimestampSecondArray::from(vec![-1]).with_timezone("+02:00")), r#""1969-12-31T23:59:59.000Z""#),
        (column("v", Date64Array::from(vec![86_400_000])), r#""1970-01-02""#),
        (column("v", Time32SecondArray::from(vec![61])), r#""00:01:01""#),
        (column("v", UInt64Array::from(vec![u64::MAX])), "18446744073709551615"),
        (column("v", Decimal32Array::from(vec![-5]).with_precision_and_scale(4, 2).unwrap()), "-0.05"),
        (column("v", Float32Array::from(vec![0.1])), "0.1"),
        (column("v", LargeStringArray::from(vec!["é"])), r#""é""#),
        (extension("arrow.uuid", sixteen_bytes()), UUID),
        (extension("arrow.json", StringArray::from(vec!["{\n \"a\": [1.10]}"])), r#"{"a":[1.10]}"#),
        (extension("arrow.bool8", Int8Array::from(vec![2])), "true"),
    ] {
        assert_eq!(read(file(vec![column.clone()], None, &[])).await, format!(r#"{{"v":{wanted}}}"#));
        assert_eq!(read(file(vec![nested(column)], None, &[])).await, format!(r#"{{"s":{{"l":[{wanted}]}}}}"#));
    }
}

#[tokio::test]
async fn parquet_types_keep_their_meaning_or_are_refused() {
    let bytes = |text: &[u8]| column("v", BinaryArray::from(vec![text]));
    let interval = [1_u32, 2, u32::MAX].map(u32::to_le_bytes).concat();
    let interval = FixedSizeBinaryArray::try_from_iter([interval].into_iter()).unwrap();
    for (column, stored, wanted) in [
        (column("v", sixteen_bytes()), "fixed_len_byte_array(16) v (UUID)", UUID),
        (column("v", interval), "fixed_len_byte_array(12) v (INTERVAL)", r#""P1M2DT4294967.295S""#),
        (bytes(b"RED"), "binary v (ENUM)", r#""RED""#),
        (bytes(b"[1, null]"), "binary v (JSON)", "[1,null]"),
        (bytes(b"[1,"), "binary v (JSON)", "a syntax error in the column "),
        (bytes(b"\xFF"), "binary v (ENUM)", "not UTF-8 in the column "),
        (bytes(b"x"), "binary v (BSON)", "BSON in the column "),
    ] {
        let deep = format!(
            "required group s {{ required group l (LIST) {{ repeated group list {{ required {stored}; }} }} }}"
        );
        for (column, message, path) in
            [(column.clone(), format!("required {stored};"), "v"), (nested(column), deep, "s.l")]
        {
            let said = read(file(vec![column], Some(&message), &[])).await;
            let wanted = if wanted.ends_with(' ') { format!("{wanted}{path},") } else { wanted.into() };
            assert!(said.contains(&wanted), "{stored}: {said}");
        }
    }
}

#[tokio::test]
async fn a_maps_keys_and_values_keep_their_meaning() {
    let (key, value) = (extension("arrow.uuid", sixteen_bytes()), column("value", DurationSecondArray::from(vec![1])));
    let entries = StructArray::from(vec![(Arc::new(key.0), key.1), (Arc::new(value.0), value.1)]);
    let offsets = ListArray::from_iter_primitive::<Int8Type, _, _>([Some([None])]).offsets().clone();
    let map =
        MapArray::new(Field::new("entries", entries.data_type().clone(), false).into(), offsets, entries, None, false);
    assert_eq!(read(file(vec![column("m", map)], None, &[])).await, format!(r#"{{"m":{{{UUID}:"PT1S"}}}}"#));
}

#[tokio::test]
async fn an_unknown_extension_type_is_refused_by_its_column() {
    let said = read(file(vec![nested(extension("pandas.period", Int64Array::from(vec![672])))], None, &[])).await;
    assert!(said.contains("pandas.period in the column s.l"), "{said}");
}

#[tokio::test]
async fn pandas_index_is_a_column_only_if_it_has_a_name() {
    for (name, stop, wanted) in [
        (json!("sku"), 4, "{\"sku\":10,\"n\":1}\n{\"sku\":8,\"n\":2}\n{\"sku\":6,\"n\":3}"),
        (json!(null), 4, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}"),
        (json!("n"), 4, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}"),
        (json!("sku"), 0, "made for other rows in the column sku"),
    ] {
        let index =
            json!({ "index_columns": [{ "kind": "range", "name": name, "start": 10, "stop": stop, "step": -2 }] });
        let columns = ["n", "__index_level_0__"].map(|name| column(name, Int8Array::from(vec![1, 2, 3])));
        let said = read(file(columns.into(), None, &[("pandas", index.to_string())])).await;
        assert!(said.contains(wanted), "{said}");
    }
}

#[tokio::test]
async fn sparks_own_schema_tells_an_interval_from_an_integer() {
    for (kind, wanted) in
        [("interval day to second", "\"PT90S\""), ("interval month", "\"P90000000M\""), ("variant", "variant in the")]
    {
        let schema = json!({ "type": "struct", "fields": [{ "name": "v", "type": kind }] }).to_string();
        let notes = [("org.apache.spark.sql.parquet.row.metadata", schema)];
        let said =
            read(file(vec![column("v", Int64Array::from(vec![90_000_000]))], Some("required int64 v;"), &notes)).await;
        assert!(said.contains(wanted), "{said}");
    }
}

#[tokio::test]
async fn sparks_legacy_calendar_is_rebased_or_refused() {
    let date = || column("v", Date32Array::from(vec![-719_164]));
    let time = |seconds: i64| column("v", TimestampMillisecondArray::from(vec![seconds * 1_000]).with_timezone("UTC"));
    for (column, version, mark, wanted) in [
        (date(), "2.4.8", "other", "0001-01-01"),
        (date(), "3.5.0", "legacyDateTime", "0001-01-01"),
        (date(), "3.5.0", "legacyINT96", "0000-12-30"),
        (time(-2_208_988_800), "2.4.8", "other", "1900-01-01T00:00:00.000Z"),
        (time(-2_208_988_801), "2.4.8", "other", "legacy calendar in the column v"),
        (time(-2_208_988_801), "3.0.0", "other", "1899-12-31T23:59:59.000Z"),
    ] {
        let mark = format!("org.apache.spark.{mark}");
        let said =
            read(file(vec![column], None, &[("org.apache.spark.version", version.into()), (&mark, "".into())])).await;
        assert!(said.contains(wanted), "{version} {mark}: {said}");
    }
}

/// The `parquet` crate writes no checksums, so one is put into a page's header by hand.
#[tokio::test]
async fn a_page_whose_checksum_does_not_match_is_corrupt() {
    let batch = RecordBatch::try_from_iter([("v", Arc::new(Int64Array::from(vec![7])) as ArrayRef)]).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let whole = writer.into_inner().unwrap();
    assert_eq!(read(whole.clone().into()).await, r#"{"v":7}"#);

    // In Thrift: after the fields 1 to 3, the field 4 is 1, and the next is one further on and no longer two.
    let (start, rest) = whole.split_at(10);
    assert_eq!(rest[0], 0x2C);
    let (page, after) = rest[1..].split_at(rest.iter().position(|byte| *byte == 7).unwrap() + 7);
    // The page loses two bytes, so that the footer's offsets stay true.
    let start = [&start[..7], &[start[7] - 4, start[8], start[9] - 4]].concat();
    let spoiled = [&start, &[0x15, 0x02, 0x1C][..], &page[..page.len() - 2], after].concat();
    assert!(read(spoiled.into()).await.contains("checksum"));
}
