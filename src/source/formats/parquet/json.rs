//! Writes rows as JSON, by the [`Form`] of each column. Where Spark's own writer has a form, it is that one.

use std::fmt::Display;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use uuid::Uuid;

use super::form::{Column, Form, Holds, Origin};
use super::time;
use crate::json::compact_json;
use crate::source::formats::corruption::Corruption;
use crate::source::formats::reading::{ReadOptions, Row};

pub struct Encoder<'a> {
    reading: &'a ReadOptions,
    out: Vec<u8>,
    /// The row's place in its file.
    row_number: u64,
    /// What has been spent on rows that turned out too long.
    wasted_bytes: u64,
}

enum Unfit {
    TooLong,
    /// What the value is, and the path to its column as far as that is known.
    NoJsonForm(String, Vec<String>),
}

type Encoded = Result<(), Unfit>;

fn refused(what: &str) -> Unfit {
    Unfit::NoJsonForm(what.into(), Vec::new())
}

impl<'a> Encoder<'a> {
    pub fn new(reading: &'a ReadOptions) -> Self {
        Self { reading, out: Vec::new(), row_number: 0, wasted_bytes: 0 }
    }

    pub fn row(&mut self, columns: &[Column], rows: &StructArray, at: usize, number: u64) -> Result<Row, Corruption> {
        self.out.clear();
        self.row_number = number;
        match self.object(columns, rows, at).and_then(|()| self.expect_room(0)) {
            Ok(()) => Ok(Some(self.out.clone().into())),
            Err(Unfit::NoJsonForm(what, path)) => Err(Corruption::NoJsonForm { column: path.join("."), what }),
            Err(Unfit::TooLong) => {
                self.wasted_bytes += self.out.len() as u64;
                if self.wasted_bytes > self.reading.most_wasted_bytes() {
                    Err(Corruption::Expands(self.reading.max_row_bytes))
                } else {
                    Ok(None)
                }
            }
        }
    }

    fn expect_room(&self, bytes: usize) -> Encoded {
        if self.out.len() + bytes > self.reading.max_row_bytes { Err(Unfit::TooLong) } else { Ok(()) }
    }

    /// Writes `items` between two brackets, with commas.
    fn enclosed<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Encoded,
    ) -> Encoded {
        self.out.push(open);
        for (number, item) in items.enumerate() {
            self.expect_room(0)?;
            if number > 0 {
                self.out.push(b',');
            }
            write(self, item)?;
        }
        self.out.push(close);
        Ok(())
    }

    /// Null members are left out.
    fn object(&mut self, columns: &[Column], array: &StructArray, at: usize) -> Encoded {
        let has_value = |column: &&Column| match &column.values {
            _ if matches!(column.form, Form::Withheld) => true,
            Origin::Stored(child) => !is_null(&column.form, array.column(*child), at),
            Origin::Constant(value) => !is_null(&column.form, value, 0),
            Origin::Counted { .. } => true,
        };
        self.enclosed(*b"{}", columns.iter().filter(has_value), |this, column| {
            this.json(&column.name)?;
            this.out.push(b':');
            let mut written = match &column.values {
                Origin::Stored(child) => this.value(&column.form, array.column(*child), at),
                Origin::Constant(value) => this.value(&column.form, value, 0),
                Origin::Counted { start, step } => {
                    this.json(i128::from(*start) + i128::from(*step) * i128::from(this.row_number))
                }
            };
            if let Err(Unfit::NoJsonForm(_, path)) = &mut written {
                path.insert(0, column.name.clone());
            }
            written
        })
    }

    fn value(&mut self, form: &Form, array: &dyn Array, at: usize) -> Encoded {
        if is_null(form, array, at) {
            return self.json(());
        }
        let items = |offsets: &[i32]| offsets[at] as usize..offsets[at + 1] as usize;
        let in_range = |text: Option<String>| text.ok_or_else(|| refused("a date or time that is out of range"));
        match form {
            Form::Null | Form::Withheld => self.json(()),
            Form::Boolean(read) => self.json(read(array, at)),
            Form::Integer { read, zeros: 0 } => self.json(read(array, at)),
            Form::Integer { read, zeros } => self.decimal(read(array, at), 0, *zeros),
            Form::Decimal { read, scale, zeros } => self.decimal(read(array, at), *scale, *zeros),
            Form::Single(read) => self.float(read(array, at) as f32),
            Form::Double(read) => self.float(read(array, at)),
            Form::Bytes(read, content) => self.bytes(read(array, at), *content),
            Form::Date(ticks, calendar) => self.json(in_range(time::date(ticks.nanos(array, at), *calendar))?),
            Form::Timestamp { ticks, decimals, is_utc, calendar } => match ticks.nanos(array, at) {
                nanos if calendar.is_clear_at(nanos) => {
                    self.json(in_range(time::timestamp(nanos, *decimals, *is_utc))?)
                }
                _ => Err(refused("a time before 1900 in Spark's legacy calendar")),
            },
            Form::TimeOfDay(ticks) => self.json(in_range(time::time_of_day(ticks.nanos(array, at)))?),
            Form::Duration(ticks) => self.json(time::duration(0, 0, ticks.nanos(array, at))),
            Form::Months(read) => self.json(time::duration(read(array, at), 0, 0)),
            Form::Struct(columns) => self.object(columns, array.as_struct(), at),
            Form::List(form) => {
                let list = array.as_list::<i32>();
                self.enclosed(*b"[]", items(list.value_offsets()), |this, item| this.value(form, list.values(), item))
            }
            Form::Map(forms) => {
                let map = array.as_map();
                self.enclosed(*b"{}", items(map.value_offsets()), |this, entry| {
                    this.key(&forms[0], map.keys(), entry)?;
                    this.value(&forms[1], map.values(), entry)
                })
            }
            Form::Refused(what) => Err(refused(what)),
        }
    }

    fn bytes(&mut self, bytes: &[u8], content: Holds) -> Encoded {
        self.expect_room(bytes.len())?;
        let text = || str::from_utf8(bytes).map_err(|_| refused("text that is not UTF-8"));
        match content {
            Holds::Binary => self.json(BASE64_STANDARD.encode(bytes)),
            Holds::Text => self.json(text()?),
            Holds::Json => self.bare(compact_json(text()?).ok_or_else(|| refused("JSON with a syntax error"))?),
            Holds::Uuid => self.json(Uuid::from_slice(bytes).map_err(|_| refused("a UUID of the wrong length"))?),
            Holds::Interval { is_signed } => {
                let ([months, days, millis], []) = bytes.as_chunks() else {
                    return Err(refused("an interval of the wrong length"));
                };
                let count = |bytes: &[u8; 4]| -> i128 {
                    if is_signed { i32::from_le_bytes(*bytes).into() } else { u32::from_le_bytes(*bytes).into() }
                };
                self.json(time::duration(count(months), count(days), count(millis) * 1_000_000))
            }
        }
    }

    /// A key of another type becomes the text of its JSON.
    fn key(&mut self, form: &Form, keys: &dyn Array, at: usize) -> Encoded {
        let start = self.out.len();
        self.value(form, keys, at)?;
        if self.out[start] != b'"' {
            let json = self.out.split_off(start);
            self.json(String::from_utf8_lossy(&json))?;
        }
        self.out.push(b':');
        Ok(())
    }

    fn decimal(&mut self, number: impl Display, scale: usize, zeros: usize) -> Encoded {
        let point = if scale == 0 && zeros > 0 { "." } else { "" };
        self.bare(format_args!("{number}{point}{:0<zeros$}", ""))
    }

    fn float(&mut self, number: impl Serialize + Copy + Into<f64>) -> Encoded {
        match number.into() {
            f64::INFINITY => self.json("Infinity"),
            f64::NEG_INFINITY => self.json("-Infinity"),
            wide if wide.is_nan() => self.json("NaN"),
            _ => self.json(number),
        }
    }

    // Writing to memory cannot fail.
    fn json(&mut self, value: impl Serialize) -> Encoded {
        serde_json::to_writer(&mut self.out, &value).map_err(|_| Unfit::TooLong)
    }

    fn bare(&mut self, json: impl Display) -> Encoded {
        write!(self.out, "{json}").map_err(|_| Unfit::TooLong)
    }
}

fn is_null(form: &Form, array: &dyn Array, at: usize) -> bool {
    matches!(form, Form::Null) || array.is_null(at)
}
