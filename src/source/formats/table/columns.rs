//! Makes a JSON object of each row's cells.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::json;

use crate::source::formats::corruption::Corruption;
use crate::source::formats::reading::{ReadOptions, Unreadable};
use crate::text::shortened;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a str),
    /// A number or a boolean.
    Json(&'a str),
    /// What the workbook shows in place of a value.
    Error(&'a str),
}

enum Column {
    /// It has this name, as JSON with a colon.
    Member(String),
    /// No report depends on it.
    Ignored,
    /// A value here would be lost.
    Nameless,
}

pub struct Columns {
    names: Vec<String>,
    columns: Vec<Column>,
    /// The number of columns up to the last that has a name.
    width: usize,
    nulls: Vec<String>,
    has_short_rows: bool,
    max_row_bytes: usize,
}

impl<'a> Cell<'a> {
    pub fn text(self) -> &'a str {
        let (Self::Text(text) | Self::Json(text) | Self::Error(text)) = self;
        text
    }

    fn is_blank(self) -> bool {
        self.text().trim_ascii().is_empty()
    }
}

impl Columns {
    /// `line` is that of the header.
    pub fn new(names: Vec<String>, line: u64, options: &ReadOptions) -> Result<Self, Corruption> {
        let mut counts = HashMap::<&str, usize>::new();
        names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        let column = |(at, name): (usize, &String)| match (name.is_empty(), counts[&**name]) {
            (false, 1) => Ok(Column::Member(format!("{}:", json!(name)))),
            // pandas and R put their row labels there.
            (true, _) if at == 0 => Ok(Column::Ignored),
            _ if options.has_no_use_for(name) => Ok(Column::Ignored),
            (true, _) => Ok(Column::Nameless),
            (false, _) => Err(Corruption::RepeatedColumn { name: name.clone(), line }),
        };
        Ok(Self {
            columns: names.iter().enumerate().map(column).collect::<Result<_, _>>()?,
            width: names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            names,
            nulls: options.csv.nulls.clone(),
            has_short_rows: options.csv.has_short_rows,
            max_row_bytes: options.max_row_bytes,
        })
    }

    /// `None` if the cells are blank or repeat the header. They have about `length` bytes.
    pub fn row(&self, cells: &[Cell], length: usize) -> Option<Result<Bytes, Unreadable>> {
        let is_row = !cells.iter().all(|cell| cell.is_blank()) && !self.repeat_the_header(cells);
        is_row.then(|| self.expect_count(cells).and_then(|()| self.object(cells, length)))
    }

    /// As where exports were joined. In a table of one column, such a row may well be data.
    fn repeat_the_header(&self, cells: &[Cell]) -> bool {
        let is_name = |(cell, name): (&Cell, &String)| {
            cell.text().trim_start_matches('\u{feff}').trim_ascii().eq_ignore_ascii_case(name)
        };
        self.width > 1 && cells.len() >= self.width && cells.iter().zip(&self.names).all(is_name)
    }

    /// In a row with too many cells, any value past the last named column shows that the others have moved.
    fn expect_count(&self, cells: &[Cell]) -> Result<(), Unreadable> {
        let found = cells.len();
        if found < self.width && !self.has_short_rows {
            Err(Unreadable::CellCount { found, wanted: self.width })
        } else if found > self.columns.len() && !cells[self.width..].iter().all(|cell| cell.is_blank()) {
            Err(Unreadable::CellCount { found, wanted: self.columns.len() })
        } else {
            Ok(())
        }
    }

    fn object(&self, cells: &[Cell], length: usize) -> Result<Bytes, Unreadable> {
        let (mut row, mut first_error) = (Vec::with_capacity(length + 24 * cells.len()), None);
        row.push(b'{');
        for (at, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            match (column, *cell) {
                _ if cell.text().is_empty() || self.nulls.iter().any(|null| null == cell.text()) => {}
                (Column::Ignored, _) => {}
                (Column::Nameless, _) if cell.is_blank() => {}
                (Column::Nameless, _) => return Err(Unreadable::NamelessCell(at + 1)),
                (Column::Member(_), Cell::Error(error)) => _ = first_error.get_or_insert((at, error)),
                (Column::Member(key), value) => {
                    row.extend((row.len() > 1).then_some(b','));
                    row.extend_from_slice(key.as_bytes());
                    match value {
                        Cell::Text(text) => {
                            serde_json::to_writer(&mut row, text).expect("writing to memory cannot fail")
                        }
                        json => row.extend_from_slice(json.text().as_bytes()),
                    }
                }
            }
        }
        row.push(b'}');
        match first_error {
            _ if row.len() > self.max_row_bytes => Err(Unreadable::TooLong),
            Some((at, error)) => {
                Err(Unreadable::ErrorCell { column: self.names[at].clone(), error: shortened(error), rest: row.into() })
            }
            None => Ok(row.into()),
        }
    }
}
