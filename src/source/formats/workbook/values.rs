//! A cell of a workbook, with the value that the sheet shows.

use calamine::{DataRef, ExcelDateTime};

use crate::source::formats::table::columns::Cell;

/// The day after 9999-12-31, as Excel counts days.
const END_OF_DATES: f64 = 2_958_466.0;

pub enum Value {
    Text(String),
    Json(String),
    Error(String),
}

impl Value {
    /// `None` if the cell is empty.
    pub fn of(data: DataRef, has_formula: bool) -> Option<Self> {
        let value = match data {
            DataRef::Empty if has_formula => Self::Error("a formula that was never calculated".into()),
            DataRef::Empty => return None,
            DataRef::Int(number) => Self::Json(number.to_string()),
            DataRef::Float(number) => number_of(number),
            DataRef::Bool(value) => Self::Json(value.to_string()),
            DataRef::String(text) | DataRef::DurationIso(text) => Self::Text(text),
            DataRef::SharedString(text) => Self::Text(text.into()),
            DataRef::DateTimeIso(text) => Self::Text(text.strip_suffix("T00:00:00").unwrap_or(&text).into()),
            DataRef::DateTime(time) => time_of(time),
            DataRef::Error(error) => Self::Error(error.to_string()),
        };
        Some(value).filter(|it| !it.as_cell().text().is_empty())
    }

    pub fn as_cell(&self) -> Cell<'_> {
        match self {
            Self::Text(text) => Cell::Text(text),
            Self::Json(json) => Cell::Json(json),
            Self::Error(error) => Cell::Error(error),
        }
    }
}

/// A sheet shows 15 digits of a fraction, so 0.1 + 0.2 is 0.3.
fn number_of(number: f64) -> Value {
    let shown = if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
    // Adding 0 turns -0 into 0.
    if shown.is_finite() { Value::Json((shown + 0.0).to_string()) } else { Value::Error("#NUM!".into()) }
}

fn time_of(time: ExcelDateTime) -> Value {
    let days = time.as_f64();
    if time.is_duration() && days.is_finite() {
        return Value::Text(format!(
            "{}PT{}S",
            if days < 0.0 { "-" } else { "" },
            (days.abs() * 86_400_000.0).round() / 1_000.0
        ));
    } else if !(0.0..END_OF_DATES).contains(&days) {
        return Value::Error("a date that is out of range".into());
    }
    let (year, month, day, hour, minute, second, millis) = time.to_ymd_hms_milli();
    let fraction = if millis == 0 { String::new() } else { format!(".{millis:03}") };
    let (date, clock) =
        (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}{fraction}"));
    Value::Text(match &*clock {
        _ if days < 1.0 => clock,
        "00:00:00" => date,
        _ => format!("{date}T{clock}"),
    })
}
