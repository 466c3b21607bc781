//! Files written by the `parquet` crate, read back as JSON.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn file_of(columns: Vec<(&str, ArrayRef)>) -> Bytes {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(3)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap().into()
}

pub async fn rows_of(file: &Bytes, max_row_bytes: usize, bytes: Option<Range<u64>>) -> Result<Vec<Row>> {
    let mut rows = ParquetRows::open(
        Body::Held(file.clone()),
        ReadOptions { max_row_bytes, bytes, ..ReadOptions::default() },
        Projection::default(),
        Footers::default(),
    );
    let mut all = Vec::new();
    while let Some(row) = rows.next().await? {
        all.push(row);
    }
    Ok(all)
}

#[derive(Clone, Debug)]
struct Sample {
    integer: Option<i64>,
    float: f64,
    cents: i128,
    micros: i64,
    text: Option<String>,
    binary: Vec<u8>,
    list: Vec<Option<f64>>,
    map: std::collections::BTreeMap<i32, Option<String>>,
}

fn sample() -> impl Strategy<Value = Sample> {
    let float = || prop_oneof![any::<f64>(), Just(f64::NAN), Just(f64::INFINITY), Just(f64::NEG_INFINITY)];
    let text = || prop::option::of("(.|[\"\\\\\n]){0,20}");
    let years_1_to_9999 = -62_135_596_800_000_000..253_402_300_800_000_000_i64;
    let (list, map) = (
        prop::collection::vec(prop::option::of(float()), 0..3),
        prop::collection::btree_map(any::<i32>(), text(), 0..3),
    );
    (
        any::<Option<i64>>(),
        float(),
        0..10_i128.pow(38),
        years_1_to_9999,
        text(),
        prop::collection::vec(any::<u8>(), 0..20),
        list,
        map,
    )
        .prop_map(|(integer, float, cents, micros, text, binary, list, map)| Sample {
            integer,
            float,
            cents,
            micros,
            text,
            binary,
            list,
            map,
        })
}

fn table_of(samples: &[Sample]) -> Bytes {
    let (mut list, mut map) =
        (ListBuilder::new(Float64Builder::new()), MapBuilder::new(None, Int32Builder::new(), StringBuilder::new()));
    for sample in samples {
        list.append_value(sample.list.clone());
        for (key, value) in &sample.map {
            map.keys().append_value(*key);
            map.values().append_option(value.as_ref());
        }
        map.append(true).unwrap();
    }
    let all = || samples.iter();
    let micros = TimestampMicrosecondArray::from_iter_values(all().map(|it| it.micros));
    let text: ArrayRef = Arc::new(StringArray::from_iter(all().map(|it| it.text.clone())));
    file_of(vec![
        ("integer", Arc::new(Int64Array::from_iter(all().map(|it| it.integer)))),
        ("float", Arc::new(Float64Array::from_iter_values(all().map(|it| it.float)))),
        (
            "price",
            Arc::new(
                Decimal128Array::from_iter_values(all().map(|it| it.cents)).with_precision_and_scale(38, 2).unwrap(),
            ),
        ),
        ("utc", Arc::new(micros.clone().with_timezone("+02:00"))),
        ("local", Arc::new(micros)),
        ("inner", Arc::new(StructArray::try_from(vec![("text", text)]).unwrap())),
        ("binary", Arc::new(BinaryArray::from_iter_values(all().map(|it| &it.binary)))),
        ("list", Arc::new(list.finish())),
        ("map", Arc::new(map.finish())),
    ])
}

fn expect_json_of(sample: &Sample, row: &str) {
    let float = |number: f64| {
        if number.is_finite() { json!(number) } else { json!(number.to_string().replace("inf", "Infinity")) }
    };
    let json: Value = serde_json::from_str(row).unwrap();
    let time = DateTime::parse_from_rfc3339(json["utc"].as_str().unwrap()).unwrap();
    assert_eq!(
        (time.timestamp_micros(), json["utc"].as_str().unwrap().strip_suffix('Z')),
        (sample.micros, json["local"].as_str())
    );
    assert_eq!((json.get("integer"), &json["float"]), (sample.integer.map(Value::from).as_ref(), &float(sample.float)));
    assert!(row.contains(&format!("\"price\":{}.{:02},", sample.cents / 100, sample.cents % 100)), "{row}");
    assert_eq!(json["inner"], sample.text.as_ref().map_or(json!({}), |text| json!({ "text": text })));
    assert_eq!(BASE64_STANDARD.decode(json["binary"].as_str().unwrap()).unwrap(), sample.binary);
    assert_eq!(
        (&json["list"], &json["map"]),
        (&sample.list.iter().map(|it| it.map(float)).collect(), &json!(sample.map))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::testing::seeded() })]

    #[test]
    fn any_table_survives_to_the_microsecond_however_the_file_is_shared(samples in prop::collection::vec(sample(), 1..8), cut: prop::sample::Index) {
        let (file, runtime) = (table_of(&samples), tokio::runtime::Builder::new_current_thread().build().unwrap());
        let cut = cut.index(file.len()) as u64;
        let rows = [0..cut, cut..file.len() as u64].map(|bytes| runtime.block_on(rows_of(&file, 1 << 20, Some(bytes))).unwrap()).concat();
        prop_assert_eq!(rows.len(), samples.len());
        samples.iter().zip(rows).for_each(|(sample, row)| expect_json_of(sample, str::from_utf8(&row.unwrap()).unwrap()));
    }
}

#[tokio::test]
async fn a_file_that_is_spoiled_anywhere_is_read_or_is_corrupt() {
    let file = file_of(vec![("a", Arc::new(StringArray::from(vec![Some("one"), None, Some("one"), Some("two")])))]);
    let mut corrupt = 0;
    for (at, byte) in (0..file.len()).flat_map(|at| [(at, 0x7F), (at, 0xFF)]) {
        let spoiled = [&file[..at], &[byte], &file[at + 1..]].concat().into();
        match rows_of(&spoiled, 100, None).await {
            Ok(_) => {}
            Err(Error::Corrupt(_)) => corrupt += 1,
            Err(other) => panic!("{other}"),
        }
    }
    assert!(corrupt > 100);
}

#[tokio::test]
async fn what_cannot_be_json_is_named() {
    let far = file_of(vec![("at", Arc::new(TimestampMicrosecondArray::from(vec![i64::MAX])))]);
    let schema = "message m { optional group extra (VARIANT) { required binary metadata; required binary value; } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let variant = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap().into_inner().unwrap().into();
    for (file, words) in
        [(variant, "variant in the column extra"), (far, "range in the column at"), ("PAREPARE".into(), "encrypted")]
    {
        let said = rows_of(&file, 100, None).await.unwrap_err().to_string();
        assert!(said.contains(words), "{said}");
    }
}

#[tokio::test]
async fn a_row_past_the_limit_is_not_held() {
    let file = file_of(vec![("a", Arc::new(StringArray::from(vec!["x".repeat(93), "x".repeat(92)])))]);
    let lengths: Vec<_> =
        rows_of(&file, 100, None).await.unwrap().iter().map(|row| row.as_ref().map(Bytes::len)).collect();
    assert_eq!(lengths, [None, Some(100)]);
}
