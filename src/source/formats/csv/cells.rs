//! Splits one record into cells. The `csv` parser takes any input, so what it would mend is refused here.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::source::formats::reading::{Dialect, Escape};

pub struct Cells {
    parser: Reader,
    has_quotes: bool,
    has_escapes: bool,
    /// Spaces after a separator belong to no cell.
    pub is_spaced: bool,
    /// The cells, one after another, and then spare room.
    text: Vec<u8>,
    /// Where each ends, likewise.
    ends: Vec<usize>,
    count: usize,
}

/// A cell that starts with a quote.
pub struct QuotedCell {
    /// Where it starts in its record.
    pub offset: usize,
    /// It is just as a writer would quote its text.
    pub is_closed: bool,
    pub has_backslash: bool,
}

impl Cells {
    pub fn new(separator: u8, dialect: &Dialect) -> Self {
        let (has_quotes, has_escapes) = (dialect.has_quotes, dialect.escape == Escape::Backslash);
        let parser =
            ReaderBuilder::new().delimiter(separator).quoting(has_quotes).escape(has_escapes.then_some(b'\\')).build();
        Self { parser, has_quotes, has_escapes, is_spaced: false, text: vec![0; 1_024], ends: vec![0; 64], count: 0 }
    }

    /// Reads the record that `input` starts with, which must be no empty line. Returns it without its line end, or
    /// `None` if it goes on past `input`.
    pub fn read<'a>(&mut self, input: &'a [u8], is_all: bool) -> Option<&'a [u8]> {
        self.parser.reset();
        // A fresh parser would drop a byte order mark, which here is part of a cell.
        self.parser.read_record(b"\n", &mut self.text, &mut self.ends);
        let (mut read, mut written) = (0, 0);
        self.count = 0;
        loop {
            let rest = &input[read..];
            if rest.is_empty() && !is_all {
                return None;
            }
            if self.count == self.ends.len() {
                self.ends.resize(2 * self.count, 0);
            }
            // With room for one end, the parser stops after each separator.
            let room = self.count..if self.is_spaced { self.count + 1 } else { self.ends.len() };
            let (result, bytes_in, bytes_out, cells) =
                self.parser.read_record(rest, &mut self.text[written..], &mut self.ends[room]);
            (read, written, self.count) = (read + bytes_in, written + bytes_out, self.count + cells);
            match result {
                ReadRecordResult::InputEmpty | ReadRecordResult::OutputEndsFull => {}
                ReadRecordResult::OutputFull => self.text.resize((2 * written).min(input.len() + 1), 0),
                ReadRecordResult::Record | ReadRecordResult::End => {
                    return Some(&input[..read - usize::from(!rest.is_empty())]);
                }
            }
            if cells > 0 {
                read += self.padding(&input[read..]);
            }
        }
    }

    /// How many bytes after a separator come before the next cell.
    fn padding(&self, rest: &[u8]) -> usize {
        rest.iter().take_while(|byte| self.is_spaced && **byte == b' ').count()
    }

    /// Those of the record that was read last.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        (0..self.count).map(|at| &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]])
    }

    /// Those of `record`, which was read last, up to the first that is not closed.
    pub fn quoted_cells<'s>(&'s self, record: &'s [u8]) -> impl Iterator<Item = QuotedCell> + 's {
        let mut rest = Some(record).filter(|_| self.has_quotes && memchr::memchr(b'"', record).is_some());
        let look_at = move |cell: &[u8]| {
            let input = rest?;
            let is_quoted = input.starts_with(b"\"");
            let after = if is_quoted { after_quoted(input, cell, self.has_escapes) } else { input.get(cell.len()..) };
            rest = after.map(|it| it.get(1..).unwrap_or_default()).map(|it| &it[self.padding(it)..]);
            // The parser has dropped a backslash that it took for an escape.
            let as_written = if after.is_some() { cell } else { &input[..input.len().min(cell.len() + 2)] };
            let (offset, has_backslash) = (record.len() - input.len(), is_quoted && as_written.contains(&b'\\'));
            Some(is_quoted.then_some(QuotedCell { offset, is_closed: after.is_some(), has_backslash }))
        };
        self.iter().map_while(look_at).flatten()
    }
}

/// What follows, if `input` starts with `cell` as a writer would quote it.
fn after_quoted<'a>(input: &'a [u8], cell: &[u8], has_escapes: bool) -> Option<&'a [u8]> {
    let (mut rest, mut copied) = (input.strip_prefix(b"\"")?, 0);
    for at in memchr::memchr2_iter(b'"', if has_escapes { b'\\' } else { b'"' }, cell) {
        let (first, after) = rest.strip_prefix(&cell[copied..at])?.split_first()?;
        let is_escape = *first == cell[at] || (has_escapes && *first == b'\\');
        (rest, copied) = (Some(after).filter(|_| is_escape)?, at);
    }
    rest.strip_prefix(&cell[copied..])?.strip_prefix(b"\"")
}

/// A line ends with LF, CRLF or CR. Gives the offset after each such end.
pub fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).map(|at| at + 1)
}
