//! Gives a data file's columns the table's names, order and types, and adds its partition values.

use std::collections::HashMap;

use arrow_schema::TimeUnit;
use delta_kernel::Snapshot;
use delta_kernel::schema::{DataType, PrimitiveType, SchemaRef, StructField};
use delta_kernel::table_features::ColumnMappingMode;

use super::KernelResult;
use crate::source::formats::parquet::form::{Column, Form, Holds, Origin, Ticks};
use crate::source::formats::parquet::notes::is_unnamed_index;
use crate::source::formats::parquet::time::Calendar;
use crate::source::part::hash;

const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
const MAPPED_ID: &str = "delta.columnMapping.id";

pub struct Columns {
    schema: SchemaRef,
    mapping: ColumnMappingMode,
    /// A hash of the schema and the mapping.
    pub digest: String,
}

impl Columns {
    pub fn of(snapshot: &Snapshot) -> KernelResult<Self> {
        let schema = snapshot.schema();
        if let Some(field) = schema.fields().find(|field| holds_variant(field.data_type())) {
            return Err(format!("the column {} is a variant, which has no JSON form here", field.name()).into());
        }
        let mapping = snapshot.table_properties().column_mapping_mode.unwrap_or(ColumnMappingMode::None);
        let mut described = serde_json::to_value((&*schema, format!("{mapping:?}")))?;
        described.sort_all_objects();
        Ok(Self { schema, mapping, digest: hash([&*described.to_string()]) })
    }

    /// `partition_values` are by physical name.
    pub fn reshape(&self, stored: &[Column], partition_values: &HashMap<String, String>) -> Vec<Column> {
        let column = |field: &StructField| match (partition_values.get(&self.physical_name(field)), field.data_type()) {
            (Some(text), DataType::Primitive(kind)) => Some(constant(field.name(), text, kind)),
            _ => self.column(stored, field),
        };
        self.schema.fields().filter(|field| !is_unnamed_index(field.name())).filter_map(column).collect()
    }

    /// A column that the file lacks is null, and so is left out.
    fn column(&self, stored: &[Column], field: &StructField) -> Option<Column> {
        let id =
            field.metadata().get(MAPPED_ID).filter(|_| self.mapping == ColumnMappingMode::Id).map(ToString::to_string);
        let name = self.physical_name(field);
        let found = stored.iter().find(|stored| match (&id, &stored.id) {
            (Some(wanted), Some(found)) => wanted == found,
            // Delta's names match in any letter case.
            _ => stored.name.eq_ignore_ascii_case(&name),
        })?;
        Some(Column { name: field.name().clone(), form: self.form(&found.form, field.data_type()), ..found.clone() })
    }

    fn form(&self, stored: &Form, data_type: &DataType) -> Form {
        let form = match (data_type, stored) {
            (_, Form::Null | Form::Refused(_)) => Some(stored.clone()),
            (DataType::Primitive(kind), _) => cast(stored.clone(), kind),
            (DataType::Struct(inner), Form::Struct(columns)) => {
                Some(Form::Struct(inner.fields().filter_map(|field| self.column(columns, field)).collect()))
            }
            (DataType::Array(inner), Form::List(item)) => {
                Some(Form::List(self.form(item, inner.element_type()).into()))
            }
            (DataType::Map(inner), Form::Map(entry)) => Some(Form::Map(
                [self.form(&entry[0], inner.key_type()), self.form(&entry[1], inner.value_type())].into(),
            )),
            (DataType::Struct(_) | DataType::Array(_) | DataType::Map(_) | DataType::Variant(_), _) => None,
        };
        form.unwrap_or_else(|| mismatch(data_type))
    }

    fn physical_name(&self, field: &StructField) -> String {
        let mapped = field.metadata().get(PHYSICAL_NAME).filter(|_| self.mapping != ColumnMappingMode::None);
        mapped.map_or_else(|| field.name().clone(), ToString::to_string)
    }
}

fn mismatch(wanted: &dyn std::fmt::Display) -> Form {
    Form::Refused(format!("a value that is not of the table's type ({wanted})"))
}

fn constant(name: &str, text: &str, kind: &PrimitiveType) -> Column {
    let (values, form) = match kind.parse_scalar(text).and_then(|scalar| scalar.to_array(1)) {
        Ok(value) => {
            let form = cast(Form::of_leaf(value.data_type(), Calendar::Gregorian), kind);
            (Origin::Constant(value), form)
        }
        Err(_) => (Origin::Stored(0), None),
    };
    Column { name: name.into(), id: None, values, form: form.unwrap_or_else(|| mismatch(kind)) }
}

/// A file keeps the type that a column had when it was written, and its writer may have chosen a near one.
/// `None` if the stored values cannot be of the table's type.
fn cast(stored: Form, wanted: &PrimitiveType) -> Option<Form> {
    use PrimitiveType as T;
    match (wanted, stored) {
        (T::Void, _) => Some(Form::Null),
        (T::Boolean, form @ Form::Boolean(_)) => Some(form),
        (T::Byte | T::Short | T::Integer | T::Long, form @ Form::Integer { .. }) => Some(form),
        (T::Float, Form::Single(read) | Form::Double(read)) => Some(Form::Single(read)),
        (T::Double, Form::Single(read) | Form::Double(read)) => Some(Form::Double(read)),
        (T::Float | T::Double, Form::Integer { read, .. }) => Some(Form::Integer { read, zeros: 1 }),
        (T::Decimal(wanted), Form::Integer { read, .. }) => Some(Form::Integer { read, zeros: wanted.scale().into() }),
        (T::Decimal(wanted), Form::Decimal { read, scale, .. }) => {
            Some(Form::Decimal { read, scale, zeros: usize::from(wanted.scale()).checked_sub(scale)? })
        }
        (T::String, form @ Form::Bytes(_, Holds::Uuid)) => Some(form),
        (T::String, Form::Bytes(read, _)) => Some(Form::Bytes(read, Holds::Text)),
        (T::Binary, Form::Bytes(read, _)) => Some(Form::Bytes(read, Holds::Binary)),
        (T::Date, form @ Form::Date(..)) => Some(form),
        (T::Timestamp | T::TimestampNtz, Form::Date(ticks, calendar) | Form::Timestamp { ticks, calendar, .. }) => {
            Some(Form::Timestamp { ticks, decimals: 6, is_utc: *wanted == T::Timestamp, calendar })
        }
        (T::IntervalYearMonth, Form::Integer { read, .. }) => Some(Form::Months(read)),
        (T::IntervalDayTime, Form::Integer { read, .. }) => {
            Some(Form::Duration(Ticks::new(read, TimeUnit::Microsecond)))
        }
        (T::Boolean | T::Byte | T::Short | T::Integer | T::Long | T::Float | T::Double | T::Decimal(_), _)
        | (T::String | T::Binary | T::Date | T::Timestamp | T::TimestampNtz, _)
        | (T::IntervalYearMonth | T::IntervalDayTime, _) => None,
    }
}

fn holds_variant(data_type: &DataType) -> bool {
    match data_type {
        DataType::Variant(_) => true,
        DataType::Struct(inner) => inner.fields().any(|field| holds_variant(field.data_type())),
        DataType::Array(inner) => holds_variant(inner.element_type()),
        DataType::Map(inner) => holds_variant(inner.value_type()),
        DataType::Primitive(_) => false,
    }
}
