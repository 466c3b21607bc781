//! What a column's values mean, and how each is taken from its Arrow array. It is decided once for a file.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, TimeUnit};

use super::time::{Calendar, NANOS_IN_DAY};

/// Takes the value at a position from an array of the type that it was chosen for.
pub type Read<T> = fn(&dyn Array, usize) -> T;
pub type ReadBytes = fn(&dyn Array, usize) -> &[u8];

/// A member of each row's object, or of a struct's.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Parquet's field id.
    #[cfg_attr(not(feature = "delta"), expect(dead_code, reason = "only Delta finds a column by it"))]
    pub id: Option<String>,
    pub values: Origin,
    pub form: Form,
}

#[derive(Clone)]
pub enum Origin {
    /// The value is in the child array of this number.
    Stored(usize),
    /// The one value of this array, for every row.
    #[cfg_attr(not(feature = "delta"), expect(dead_code, reason = "only Delta's partition values are such"))]
    Constant(ArrayRef),
    /// Integers that count through the file's rows.
    Counted { start: i64, step: i64 },
}

#[derive(Clone)]
pub enum Form {
    Null,
    Boolean(Read<bool>),
    /// A decimal that has been widened gets `zeros` more decimals.
    Integer {
        read: Read<i128>,
        zeros: usize,
    },
    Decimal {
        read: Read<String>,
        scale: usize,
        zeros: usize,
    },
    Single(Read<f64>),
    Double(Read<f64>),
    Bytes(ReadBytes, Holds),
    Date(Ticks, Calendar),
    Timestamp {
        ticks: Ticks,
        decimals: usize,
        is_utc: bool,
        calendar: Calendar,
    },
    TimeOfDay(Ticks),
    Duration(Ticks),
    Months(Read<i128>),
    Struct(Vec<Column>),
    List(Box<Form>),
    Map(Box<[Form; 2]>),
    /// No report depends on it. It is written as null, to show that the rows have it.
    Withheld,
    /// What it is, in words.
    Refused(String),
}

/// What a string of bytes holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Binary,
    Text,
    Json,
    Uuid,
    /// Months, days and milliseconds. Parquet's are unsigned, but Arrow's writers store signed ones there.
    Interval {
        is_signed: bool,
    },
}

/// An integer that counts a unit of time.
#[derive(Clone, Copy)]
pub struct Ticks {
    pub read: Read<i128>,
    pub nanos_each: i128,
}

impl Ticks {
    pub fn new(read: Read<i128>, unit: TimeUnit) -> Self {
        Self { read, nanos_each: 10_i128.pow(9 - decimals_of(unit) as u32) }
    }

    pub fn nanos(self, array: &dyn Array, at: usize) -> i128 {
        (self.read)(array, at) * self.nanos_each
    }
}

fn decimals_of(unit: TimeUnit) -> usize {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn integer<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, at: usize) -> i128 {
    array.as_primitive::<T>().value(at).into()
}

fn float<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &dyn Array, at: usize) -> f64 {
    array.as_primitive::<T>().value(at).into()
}

fn decimal<T: DecimalType>(scale: i8) -> Form {
    let read: Read<String> = |array, at| array.as_primitive::<T>().value_as_string(at);
    Form::Decimal { read, scale: scale.max(0) as usize, zeros: 0 }
}

impl Form {
    /// Of an array that has no children, by its type alone.
    pub fn of_leaf(data_type: &DataType, calendar: Calendar) -> Self {
        let whole = |read| Self::Integer { read, zeros: 0 };
        match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean(|array, at| array.as_boolean().value(at)),
            DataType::Int8 => whole(integer::<Int8Type>),
            DataType::Int16 => whole(integer::<Int16Type>),
            DataType::Int32 => whole(integer::<Int32Type>),
            DataType::Int64 => whole(integer::<Int64Type>),
            DataType::UInt8 => whole(integer::<UInt8Type>),
            DataType::UInt16 => whole(integer::<UInt16Type>),
            DataType::UInt32 => whole(integer::<UInt32Type>),
            DataType::UInt64 => whole(integer::<UInt64Type>),
            DataType::Float16 => Self::Single(float::<Float16Type>),
            DataType::Float32 => Self::Single(float::<Float32Type>),
            DataType::Float64 => Self::Double(float::<Float64Type>),
            DataType::Decimal128(_, scale) => decimal::<Decimal128Type>(*scale),
            DataType::Decimal256(_, scale) => decimal::<Decimal256Type>(*scale),
            DataType::Utf8 => Self::Bytes(|it, at| it.as_string::<i32>().value(at).as_bytes(), Holds::Text),
            DataType::Utf8View => Self::Bytes(|it, at| it.as_string_view().value(at).as_bytes(), Holds::Text),
            DataType::Binary => Self::Bytes(|it, at| it.as_binary::<i32>().value(at), Holds::Binary),
            DataType::BinaryView => Self::Bytes(|it, at| it.as_binary_view().value(at), Holds::Binary),
            DataType::FixedSizeBinary(_) => Self::Bytes(|it, at| it.as_fixed_size_binary().value(at), Holds::Binary),
            DataType::Date32 => Self::Date(Ticks { read: integer::<Date32Type>, nanos_each: NANOS_IN_DAY }, calendar),
            DataType::Time32(unit @ TimeUnit::Millisecond) => {
                Self::TimeOfDay(Ticks::new(integer::<Time32MillisecondType>, *unit))
            }
            DataType::Time64(unit @ TimeUnit::Microsecond) => {
                Self::TimeOfDay(Ticks::new(integer::<Time64MicrosecondType>, *unit))
            }
            DataType::Time64(unit @ TimeUnit::Nanosecond) => {
                Self::TimeOfDay(Ticks::new(integer::<Time64NanosecondType>, *unit))
            }
            DataType::Timestamp(unit, zone) => {
                let read: Read<i128> = match unit {
                    TimeUnit::Second => integer::<TimestampSecondType>,
                    TimeUnit::Millisecond => integer::<TimestampMillisecondType>,
                    TimeUnit::Microsecond => integer::<TimestampMicrosecondType>,
                    TimeUnit::Nanosecond => integer::<TimestampNanosecondType>,
                };
                Self::timestamp(read, *unit, zone.is_some(), calendar)
            }
            // The reader gives these only when it is asked to, and we do not ask.
            DataType::Date64
            | DataType::Time32(_)
            | DataType::Time64(_)
            | DataType::Duration(_)
            | DataType::Interval(_)
            | DataType::Decimal32(..)
            | DataType::Decimal64(..)
            | DataType::LargeUtf8
            | DataType::LargeBinary
            | DataType::List(_)
            | DataType::ListView(_)
            | DataType::FixedSizeList(..)
            | DataType::LargeList(_)
            | DataType::LargeListView(_)
            | DataType::Struct(_)
            | DataType::Map(..)
            | DataType::Union(..)
            | DataType::Dictionary(..)
            | DataType::RunEndEncoded(..) => Self::Refused(format!("the type {data_type}")),
        }
    }

    pub fn timestamp(read: Read<i128>, unit: TimeUnit, is_utc: bool, calendar: Calendar) -> Self {
        // Spark never stored a timestamp with no zone in its legacy calendar.
        let calendar = if is_utc { calendar } else { Calendar::Gregorian };
        Self::Timestamp { ticks: Ticks::new(read, unit), decimals: decimals_of(unit).max(3), is_utc, calendar }
    }

    /// Withholds each column below `path` that is needless, so that its values cannot be refused.
    pub fn withhold(&mut self, path: &str, is_needless: &dyn Fn(&str) -> bool) {
        match self {
            Self::Struct(columns) => columns.iter_mut().for_each(|column| {
                let path = if path.is_empty() { column.name.clone() } else { format!("{path}.{}", column.name) };
                column.form.withhold(&path, is_needless);
            }),
            Self::List(item) => item.withhold(path, is_needless),
            // A setting may name one of its keys.
            Self::Map(entry) if is_needless(path) => entry[1].withhold(path, &|_| true),
            _ if is_needless(path) => *self = Self::Withheld,
            _ => {}
        }
    }

    /// The dotted path from here to the first column that is refused, and what that is.
    pub fn refusal(&self) -> Option<(Vec<&str>, &str)> {
        match self {
            Self::Refused(what) => Some((Vec::new(), what)),
            Self::Struct(columns) => columns.iter().find_map(|column| {
                let (path, what) = column.form.refusal()?;
                Some(([&[column.name.as_str()], &path[..]].concat(), what))
            }),
            Self::List(item) => item.refusal(),
            Self::Map(entry) => entry.iter().find_map(Self::refusal),
            _ => None,
        }
    }
}
