//! Gives each column its [`Form`], from three accounts of it: as it is decoded, as Parquet types it, and as its writer
//! had it. Every type is matched by name, so that a new one cannot be misread.

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::{BasicTypeInfo, Type as Node};

use super::form::{Column, Form, Holds, Origin, Ticks};
use super::notes::Notes;
use super::time::Calendar;

/// What Parquet's schema says of one stored column, beyond the type that it is decoded to.
struct Leaf {
    content: Result<Option<Holds>, &'static str>,
    calendar: Calendar,
}

/// `written` may be empty.
pub fn columns(decoded: &Fields, root: &Node, written: &Fields, notes: &Notes) -> Vec<Column> {
    let mut leaves = Vec::new();
    add_leaves(root, None, notes, &mut leaves);
    columns_of(decoded, written, &mut leaves.into_iter())
}

/// `refusal` is that of a group above `node`.
fn add_leaves(node: &Node, refusal: Option<&'static str>, notes: &Notes, leaves: &mut Vec<Leaf>) {
    let content = refusal.map_or_else(|| content_of(node.get_basic_info()), Err);
    if node.is_group() {
        node.get_fields().iter().for_each(|field| add_leaves(field, content.err(), notes, leaves));
    } else {
        leaves.push(Leaf { content, calendar: notes.calendar(node.get_physical_type() == PhysicalType::INT96) });
    }
}

/// `None` if the decoded type says it all.
fn content_of(node: &BasicTypeInfo) -> Result<Option<Holds>, &'static str> {
    use {ConvertedType as Old, LogicalType as New};
    match node.logical_type_ref() {
        Some(New::Enum) => Ok(Some(Holds::Text)),
        Some(New::Json) => Ok(Some(Holds::Json)),
        Some(New::Uuid) => Ok(Some(Holds::Uuid)),
        Some(New::Bson) => Err("BSON"),
        Some(New::Variant(_)) => Err("a variant"),
        Some(New::Geometry(_) | New::Geography(_)) => Err("a geometry"),
        Some(New::File) => Err("a reference to a file"),
        Some(New::_Unknown { .. }) => Err("a type that is newer than this program"),
        Some(New::String | New::Integer(_) | New::Decimal(_) | New::Float16 | New::Unknown) => Ok(None),
        Some(New::Date | New::Time(_) | New::Timestamp(_) | New::List | New::Map) => Ok(None),
        None => match node.converted_type() {
            Old::ENUM => Ok(Some(Holds::Text)),
            Old::JSON => Ok(Some(Holds::Json)),
            Old::INTERVAL => Ok(Some(Holds::Interval { is_signed: false })),
            Old::BSON => Err("BSON"),
            Old::NONE | Old::UTF8 | Old::DECIMAL | Old::LIST | Old::MAP | Old::MAP_KEY_VALUE => Ok(None),
            Old::DATE | Old::TIME_MILLIS | Old::TIME_MICROS | Old::TIMESTAMP_MILLIS | Old::TIMESTAMP_MICROS => Ok(None),
            Old::INT_8 | Old::INT_16 | Old::INT_32 | Old::INT_64 => Ok(None),
            Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64 => Ok(None),
        },
    }
}

/// `leaves` come in the order in which this walk meets them.
fn columns_of(decoded: &Fields, written: &Fields, leaves: &mut dyn Iterator<Item = Leaf>) -> Vec<Column> {
    let column = |(at, field): (usize, &std::sync::Arc<Field>)| {
        let mut same_name = written.get(at).into_iter().chain(written).filter(|it| it.name() == field.name());
        Column {
            name: field.name().clone(),
            id: field.metadata().get(PARQUET_FIELD_ID_META_KEY).cloned(),
            values: Origin::Stored(at),
            form: form_of(field, same_name.next().map(AsRef::as_ref), leaves),
        }
    };
    decoded.iter().enumerate().map(column).collect()
}

fn form_of(decoded: &Field, written: Option<&Field>, leaves: &mut dyn Iterator<Item = Leaf>) -> Form {
    let written_type = written.map_or(&DataType::Null, |it| without_encoding(it.data_type()));
    let inner = children(written_type);
    let mut child = |at: usize, field: &Field| form_of(field, inner.get(at).map(AsRef::as_ref), leaves);
    let form = match (decoded.data_type(), &children(decoded.data_type())[..]) {
        (DataType::List(_), [item]) => Form::List(child(0, item).into()),
        (DataType::Map(..), [key, value]) => Form::Map([child(0, key), child(1, value)].into()),
        (DataType::Struct(fields), _) => Form::Struct(columns_of(fields, &inner, leaves)),
        (data_type, _) => {
            let Leaf { content, calendar } =
                leaves.next().unwrap_or(Leaf { content: Ok(None), calendar: Calendar::Gregorian });
            match (Form::of_leaf(data_type, calendar), content) {
                (_, Err(what)) => Form::Refused(what.into()),
                (Form::Bytes(read, _), Ok(Some(content))) => as_written(Form::Bytes(read, content), written_type),
                (form, Ok(_)) => as_written(form, written_type),
            }
        }
    };
    match (written.and_then(Field::extension_type_name), form) {
        (None, form) => form,
        (Some("arrow.uuid"), Form::Bytes(read, _)) => Form::Bytes(read, Holds::Uuid),
        (Some("arrow.json"), Form::Bytes(read, _)) => Form::Bytes(read, Holds::Json),
        (Some("arrow.bool8"), _) if *decoded.data_type() == DataType::Int8 => {
            Form::Boolean(|array, at| array.as_primitive::<Int8Type>().value(at) != 0)
        }
        (Some(name), _) => Form::Refused(format!("the extension type {name}")),
    }
}

fn without_encoding(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => without_encoding(values),
        DataType::RunEndEncoded(_, values) => without_encoding(values.data_type()),
        plain => plain,
    }
}

/// A struct's members, a list's item, or a map's key and value.
fn children(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::Map(entry, _) => children(entry.data_type()),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => [item.clone()].into(),
        _ => Fields::empty(),
    }
}

/// Parquet has no type for some of Arrow's, and so stores them as bare integers or bytes.
fn as_written(stored: Form, written: &DataType) -> Form {
    use DataType as T;
    match (written, stored) {
        (T::Duration(unit), Form::Integer { read, .. }) => Form::Duration(Ticks::new(read, *unit)),
        (T::Duration(_), Form::TimeOfDay(ticks)) => Form::Duration(ticks),
        (T::Interval(_), Form::Integer { read, .. }) => Form::Months(read),
        (T::Interval(_), Form::Bytes(read, _)) => Form::Bytes(read, Holds::Interval { is_signed: true }),
        (T::Timestamp(unit, zone), Form::Integer { read, .. }) => {
            Form::timestamp(read, *unit, zone.is_some(), Calendar::Gregorian)
        }
        (T::Time32(unit) | T::Time64(unit), Form::Integer { read, .. }) => Form::TimeOfDay(Ticks::new(read, *unit)),
        (T::Date64, Form::Integer { read, .. }) => {
            Form::Date(Ticks::new(read, TimeUnit::Millisecond), Calendar::Gregorian)
        }
        (T::Utf8 | T::LargeUtf8 | T::Utf8View, Form::Bytes(read, Holds::Binary)) => Form::Bytes(read, Holds::Text),
        (T::Union(..), _) => Form::Refused("a union".into()),
        (T::Duration(_) | T::Interval(_) | T::Timestamp(..) | T::Time32(_) | T::Time64(_), stored)
        | (T::Date32 | T::Date64 | T::Null | T::Boolean | T::Float16 | T::Float32 | T::Float64, stored)
        | (T::Int8 | T::Int16 | T::Int32 | T::Int64 | T::UInt8 | T::UInt16 | T::UInt32 | T::UInt64, stored)
        | (T::Decimal32(..) | T::Decimal64(..) | T::Decimal128(..) | T::Decimal256(..), stored)
        | (T::Utf8 | T::LargeUtf8 | T::Utf8View, stored)
        | (T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_), stored)
        | (T::List(_) | T::LargeList(_) | T::ListView(_) | T::LargeListView(_) | T::FixedSizeList(..), stored)
        | (T::Struct(_) | T::Map(..) | T::Dictionary(..) | T::RunEndEncoded(..), stored) => stored,
    }
}
