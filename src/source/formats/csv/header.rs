//! Finds the header and the separator in a part's first lines.

use std::cmp::Reverse;

use super::cells::{Cells, line_ends};
use crate::source::formats::reading::Dialect;

const LINES: usize = 20;

/// One way to read one of the first lines.
pub struct Header {
    pub separator: u8,
    /// The offsets of the line's first byte, and of its line end.
    pub start: usize,
    pub end: usize,
    pub names: Vec<String>,
    pub has_open_quote: bool,
    /// Each of its separators is followed by a space, as when a person types the file.
    pub is_spaced: bool,
}

impl Header {
    /// `usual` is the separator that wins a tie, as in a table of one column.
    pub fn find(head: &[u8], is_all: bool, dialect: &Dialect, usual: u8, needed: &[String]) -> Option<Self> {
        let others = [b',', b';', b'\t', b'|'].into_iter().filter(|it| *it != usual);
        let separators = dialect.separator.map_or_else(|| [usual].into_iter().chain(others).collect(), |it| vec![it]);
        let ways = separators.into_iter().map(|it| first_lines(head, is_all, it, dialect.has_quotes));
        if needed.is_empty() {
            let widest = |lines: Vec<Self>| {
                let agreement = most_of_one_width(&lines);
                Some((Reverse(agreement), lines.into_iter().min_by_key(|it| (it.has_open_quote, Reverse(it.width())))?))
            };
            return ways.filter_map(widest).min_by_key(|(agreement, it)| (*agreement, it.start)).map(|(_, it)| it);
        }
        let fitting = ways.flatten().filter(|it| needed.iter().all(|member| it.has(member)));
        fitting.min_by_key(|it| (it.start, it.has_open_quote, Reverse(it.names.len())))
    }

    /// A spreadsheet pads a title with empty cells.
    fn width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    /// A dotted member may lie within a cell of JSON.
    fn has(&self, member: &str) -> bool {
        let mut outer = member.match_indices('.').map(|(dot, _)| &member[..dot]).chain([member]);
        outer.any(|outer| self.names.iter().any(|name| name.eq_ignore_ascii_case(outer)))
    }
}

/// Each line is read on its own, since a quote in a title need have no partner.
fn first_lines(head: &[u8], is_all: bool, separator: u8, has_quotes: bool) -> Vec<Header> {
    let mut cells = Cells::new(separator, has_quotes);
    let starts = [0].into_iter().chain(line_ends(head)).take(LINES);
    let read = |start: usize| {
        cells.is_spaced = false;
        let mut record = cells.read(&head[start..], is_all)?;
        let is_spaced = cells.iter().len() > 1 && cells.iter().skip(1).all(|cell| cell.starts_with(b" "));
        if is_spaced {
            cells.is_spaced = true;
            record = cells.read(&head[start..], is_all)?;
        }
        let names = cells.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        let has_open_quote = cells.open_quote_in(record).is_some();
        Some(Header { separator, start, end: start + record.len(), names, has_open_quote, is_spaced })
    };
    starts.filter(|start| head.get(*start).is_some_and(|byte| !b"\r\n".contains(byte))).filter_map(read).collect()
}

/// The true separator gives many lines the same number of cells. One that only occurs in the text does not.
fn most_of_one_width(lines: &[Header]) -> usize {
    let split = || lines.iter().filter(|it| it.names.len() > 1 && !it.has_open_quote).map(|it| it.names.len());
    split().map(|width| split().filter(|other| *other == width).count()).max().unwrap_or(0)
}
