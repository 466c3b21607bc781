//! Splits one record into cells. The `csv` parser takes any input, so what it would mend is refused here.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub struct Cells {
    parser: Reader,
    has_quotes: bool,
    /// Spaces after a separator belong to no cell.
    pub is_spaced: bool,
    /// The cells, one after another, and then spare room.
    text: Vec<u8>,
    /// Where each ends, likewise.
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    pub fn new(separator: u8, has_quotes: bool) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).quoting(has_quotes).build();
        Self { parser, has_quotes, is_spaced: false, text: vec![0; 1_024], ends: vec![0; 64], count: 0 }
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

    /// Where in `record` the first cell is that starts with a quote and does not end with it.
    pub fn open_quote_in(&self, record: &[u8]) -> Option<usize> {
        memchr::memchr(b'"', record).filter(|_| self.has_quotes)?;
        let mut rest = record;
        for cell in self.iter() {
            let after = if rest.starts_with(b"\"") { after_quoted(rest, cell) } else { rest.get(cell.len()..) };
            let Some(after) = after else { return Some(record.len() - rest.len()) };
            rest = after.get(1..).unwrap_or_default();
            rest = &rest[self.padding(rest)..];
        }
        None
    }
}

/// What follows, if `input` starts with `cell` as a writer would quote it.
fn after_quoted<'a>(input: &'a [u8], cell: &[u8]) -> Option<&'a [u8]> {
    let mut rest = input;
    for (number, piece) in cell.split(|byte| *byte == b'"').enumerate() {
        rest = rest.strip_prefix(if number == 0 { &b"\""[..] } else { b"\"\"" })?.strip_prefix(piece)?;
    }
    rest.strip_prefix(b"\"")
}

/// A line ends with LF, CRLF or CR. Gives the offset after each such end.
pub fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).map(|at| at + 1)
}
