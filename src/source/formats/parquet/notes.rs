//! What writers note in a file's footer, where Parquet's own types say too little.

use std::collections::HashMap;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Fields, IntervalUnit, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use super::form::{Column, Form, Origin};
use super::time::Calendar;

const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_VERSION: &str = "org.apache.spark.version";

pub struct Notes<'a> {
    entries: HashMap<&'a str, &'a str>,
    rows: i64,
}

impl<'a> Notes<'a> {
    pub fn of(file: &'a FileMetaData) -> Self {
        let entries = file.key_value_metadata().into_iter().flatten();
        let entries = entries.map(|it| (it.key.as_str(), it.value.as_deref().unwrap_or_default())).collect();
        Self { entries, rows: file.num_rows() }
    }

    /// Null if there is no such entry.
    fn json(&self, key: &str) -> Result<Value, String> {
        let parse = |text: &&str| serde_json::from_str(text).map_err(|error| format!("its entry {key}: {error}"));
        self.entries.get(key).map_or(Ok(Value::Null), parse)
    }

    /// The columns as the writer had them in memory. A type that adds nothing may be given as null.
    pub fn written_columns(&self) -> Result<Fields, String> {
        if let Some(text) = self.entries.get(ARROW_SCHEMA_META_KEY) {
            let spoiled = |cause: &dyn std::fmt::Display| format!("its entry {ARROW_SCHEMA_META_KEY}: {cause}");
            let bytes = BASE64_STANDARD.decode(text).map_err(|error| spoiled(&error))?;
            return Ok(arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).map_err(|error| spoiled(&error))?.fields);
        }
        let (spark, pandas) = (self.json(SPARK_SCHEMA)?, self.json("pandas")?);
        let is_duration = |column: &&Value| text(&column["numpy_type"]).starts_with("timedelta");
        // fastparquet stores these as times of day, in microseconds.
        let duration = |it: &Value| Field::new(text(&it["name"]), DataType::Duration(TimeUnit::Microsecond), true);
        Ok(spark_fields(&spark).chain(items(&pandas["columns"]).filter(is_duration).map(duration)).collect())
    }

    /// The calendar is decided as Spark decides it. Only a Spark before 2.4.1 leaves its schema and no version.
    pub fn calendar(&self, is_int96: bool) -> Calendar {
        let (mark, first_gregorian) = if is_int96 { ("legacyINT96", "3.1.0") } else { ("legacyDateTime", "3.0.0") };
        let is_old = match self.entries.get(SPARK_VERSION) {
            Some(version) => *version < first_gregorian,
            None => self.entries.contains_key(SPARK_SCHEMA),
        };
        let is_marked = self.entries.contains_key(format!("org.apache.spark.{mark}").as_str());
        if is_old || is_marked { Calendar::Legacy } else { Calendar::Gregorian }
    }

    /// Adds pandas' index if that is a named range, which no column stores. Takes away an index with no name.
    pub fn with_index(&self, mut columns: Vec<Column>) -> Result<Vec<Column>, String> {
        columns.retain(|it| !is_unnamed_index(&it.name));
        let pandas = self.json("pandas")?;
        for range in items(&pandas["index_columns"]).filter(|it| it["kind"] == "range" && !it["name"].is_null()) {
            let name = range["name"].as_str().map_or_else(|| range["name"].to_string(), str::to_owned);
            if columns.iter().any(|it| it.name == name) {
                continue;
            }
            let [start, stop, step] = ["start", "stop", "step"].map(|part| range[part].as_i64().unwrap_or(0));
            let length = (i128::from(stop) - i128::from(start) + i128::from(step - step.signum()))
                .checked_div(step.into())
                .map(|length| length.max(0));
            let form = match length == Some(self.rows.into()) {
                true => Form::Null,
                false => Form::Refused("an index of pandas' that was made for other rows".into()),
            };
            columns.insert(0, Column { name, id: None, values: Origin::Counted { start, step }, form });
        }
        Ok(columns)
    }
}

/// pandas stores its row labels under such a name, though nobody made them a column.
pub fn is_unnamed_index(column: &str) -> bool {
    column
        .strip_prefix("__index_level_")
        .and_then(|it| it.strip_suffix("__"))
        .is_some_and(|it| it.parse::<u32>().is_ok())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn spark_fields(of_struct: &Value) -> impl Iterator<Item = Field> {
    items(&of_struct["fields"]).map(|field| spark_field(text(&field["name"]), &field["type"]))
}

/// Spark stores an interval as a bare integer, and a variant as a struct of bytes.
fn spark_field(name: &str, kind: &Value) -> Field {
    let words = Vec::from_iter(kind.as_str().unwrap_or_else(|| text(&kind["type"])).split(' '));
    let field = |data_type| Field::new(name, data_type, true);
    match words[..] {
        ["struct"] => field(DataType::Struct(spark_fields(kind).collect())),
        ["array"] => field(DataType::List(spark_field("item", &kind["elementType"]).into())),
        ["map"] => {
            let (key, value) = (spark_field("key", &kind["keyType"]), spark_field("value", &kind["valueType"]));
            Field::new_map(name, "entry", key, value, false, true)
        }
        ["interval", "year" | "month", ..] => field(DataType::Interval(IntervalUnit::YearMonth)),
        ["interval", _, ..] => field(DataType::Duration(TimeUnit::Microsecond)),
        ["variant"] => field(DataType::Null)
            .with_metadata(HashMap::from([(EXTENSION_TYPE_NAME_KEY.to_owned(), "variant".to_owned())])),
        _ => field(DataType::Null),
    }
}
