//! CSV and TSV rows as JSON objects of strings.
//!
//! A quoted cell may hold what looks like a row, so a part is always read from its start.

mod cells;
mod header;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use bytes::{Buf, BytesMut};
use encoding_rs::{Encoding, UTF_8};
use futures::stream::Fuse;
use futures::{StreamExt, TryStreamExt};

use self::cells::{Cells, line_ends};
use self::header::Header;
use super::corruption::Corruption;
use super::decode::{self, Chunks};
use super::reading::{ReadOptions, Record, Unreadable};
use crate::source::Result;

/// The header must end within this much text.
const HEAD_BYTES: usize = 1 << 20;

pub struct CsvRows {
    text: Text,
    cells: Cells,
    /// Each column's name as JSON, with a colon. `None` if it has no name.
    keys: Vec<Option<String>>,
    header: Vec<String>,
    max_row_bytes: usize,
    /// The line on which the last row started.
    last_line: u64,
}

/// The part as UTF-8, from the first byte that is not yet read.
struct Text {
    chunks: Fuse<Chunks>,
    unread: BytesMut,
    /// That byte's line, from 1.
    line: u64,
    encoding: &'static Encoding,
}

impl CsvRows {
    /// `usual_separator` is the one that the part's name suggests.
    pub async fn open(bytes: Chunks, usual_separator: u8, reading: &ReadOptions) -> Result<Self> {
        let stated = reading.csv.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        let (encoding, chunks) = decode::text(bytes, stated.unwrap_or(UTF_8)).await?;
        let mut text = Text { chunks: chunks.fuse(), unread: BytesMut::new(), line: 1, encoding };
        text.fill(HEAD_BYTES).await?;
        let header = text.take_header(usual_separator, reading)?;
        let (separator, names, is_spaced) =
            header.map_or((usual_separator, Vec::new(), false), |it| (it.separator, it.names, it.is_spaced));
        let key = |name: &String| (!name.is_empty()).then(|| format!("{}:", serde_json::json!(name)));
        let (mut cells, keys) = (Cells::new(separator, reading.csv.has_quotes), names.iter().map(key).collect());
        cells.is_spaced = is_spaced;
        Ok(Self { text, cells, keys, header: names, max_row_bytes: reading.max_row_bytes, last_line: 0 })
    }

    pub async fn next(&mut self) -> Result<Option<Record>> {
        let limit = self.max_row_bytes;
        loop {
            self.text.skip_line_ends().await?;
            let (Text { unread, line, chunks, .. }, cells) = (&self.text, &mut self.cells);
            if unread.is_empty() {
                return Ok(None);
            }
            let line = *line;
            let record = cells.read(&unread[..unread.len().min(limit + 1)], chunks.is_done() && unread.len() <= limit);
            let Some(record) = record else {
                if unread.len() > limit {
                    return Err(Corruption::EndlessRow { line, limit }.into());
                }
                // The record is parsed again from its start, so doubling keeps the time in line with its length.
                self.text.fill((2 * unread.len()).min(limit + 1)).await?;
                continue;
            };
            self.text.expect_valid(record)?;
            if let Some(at) = cells.open_quote_in(record) {
                return Err(Corruption::OpenQuote(self.text.line_at(at)).into());
            }
            let length = record.len();
            self.text.advance(length);
            if self.cells.iter().any(|cell| !cell.trim_ascii().is_empty()) && !self.repeats_the_header() {
                let lines_skipped = line - std::mem::replace(&mut self.last_line, line) - 1;
                return Ok(Some(Record { lines_skipped, row: self.row(length).map(Into::into), ..None.into() }));
            }
        }
    }

    /// As where exports were joined. In a table of one column, such a row may well be data.
    fn repeats_the_header(&self) -> bool {
        let names = self.cells.iter().map(|cell| cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii());
        self.header.len() > 1 && names.eq(self.header.iter().map(String::as_bytes))
    }

    /// `length` is that of the record.
    fn row(&self, length: usize) -> Result<Vec<u8>, Unreadable> {
        if self.cells.iter().len() != self.keys.len() {
            return Err(Unreadable::CellCount { found: self.cells.iter().len(), wanted: self.keys.len() });
        }
        let mut row = Vec::with_capacity(length + 24 * self.keys.len());
        row.push(b'{');
        for (at, (key, cell)) in self.keys.iter().zip(self.cells.iter()).enumerate().filter(|(_, it)| !it.1.is_empty())
        {
            match key {
                Some(key) => {
                    row.extend((row.len() > 1).then_some(b','));
                    row.extend_from_slice(key.as_bytes());
                    let text = str::from_utf8(cell).unwrap_or_default();
                    serde_json::to_writer(&mut row, text).expect("writing to memory cannot fail");
                }
                // pandas and R put their row labels there.
                None if at == 0 => {}
                None => return Err(Unreadable::NamelessCell(at + 1)),
            }
        }
        row.push(b'}');
        if row.len() > self.max_row_bytes { Err(Unreadable::TooLong) } else { Ok(row) }
    }
}

impl Text {
    /// Until so many bytes are unread, or all.
    async fn fill(&mut self, bytes: usize) -> Result<()> {
        while self.unread.len() < bytes
            && let Some(chunk) = self.chunks.try_next().await?
        {
            self.unread.extend_from_slice(&chunk);
            // Inflating may never have to wait, and the claim is renewed by the same task.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    fn line_at(&self, offset: usize) -> u64 {
        self.line + line_ends(&self.unread[..offset]).count() as u64
    }

    fn advance(&mut self, bytes: usize) {
        self.line = self.line_at(bytes);
        self.unread.advance(bytes);
    }

    async fn skip_line_ends(&mut self) -> Result<()> {
        loop {
            // So that CRLF is seen whole.
            self.fill(2).await?;
            match self.unread[..] {
                [b'\r', b'\n', ..] => self.unread.advance(2),
                [b'\r' | b'\n', ..] => self.unread.advance(1),
                _ => return Ok(()),
            }
            self.line += 1;
        }
    }

    /// `start` is the start of what is unread.
    fn expect_valid(&self, start: &[u8]) -> Result<(), Corruption> {
        str::from_utf8(start).map(drop).map_err(|error| self.wrong_encoding(error.valid_up_to()))
    }

    fn wrong_encoding(&self, offset: usize) -> Corruption {
        Corruption::Encoding { line: self.line_at(offset), encoding: self.encoding.name().into() }
    }

    /// Takes any title too. `None` if the part is blank, as Spark leaves one that has no rows.
    fn take_header(&mut self, usual_separator: u8, reading: &ReadOptions) -> Result<Option<Header>, Corruption> {
        let head = &self.unread[..self.unread.len().min(HEAD_BYTES)];
        let whole_lines = &head[..if self.chunks.is_done() { head.len() } else { line_ends(head).last().unwrap_or(0) }];
        self.expect_valid(whole_lines)?;
        let header = Header::find(head, self.chunks.is_done(), &reading.csv, usual_separator, &reading.needed);
        // UTF-16 with no byte order mark passes for UTF-8.
        if let Some(at) = memchr::memchr(0, &head[..header.as_ref().map_or(head.len(), |it| it.end)]) {
            return Err(self.wrong_encoding(at));
        }
        let Some(header) = header else {
            let is_blank = self.chunks.is_done() && head.trim_ascii().is_empty();
            return if is_blank { Ok(None) } else { Err(Corruption::NoHeader(reading.needed.clone())) };
        };
        let (line, mut seen) = (self.line_at(header.start), HashSet::new());
        if header.has_open_quote {
            return Err(Corruption::OpenQuote(line));
        } else if let Some(name) = header.names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(Corruption::RepeatedColumn { name: name.clone(), line });
        }
        self.advance(header.end);
        Ok(Some(header))
    }
}
