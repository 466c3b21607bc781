//! CSV and TSV rows as JSON objects of strings.
//!
//! A quoted cell may hold what looks like a row, so a part is always read from its start.

mod cells;
mod header;
#[cfg(test)]
mod tests;

use bytes::{Buf, BytesMut};
use encoding_rs::{Encoding, UTF_8};
use futures::stream::Fuse;
use futures::{StreamExt, TryStreamExt};

use self::cells::{Cells, QuotedCell, line_ends};
use self::header::Header;
use super::corruption::Corruption;
use super::decode::{self, Chunks};
use super::reading::{Escape, ReadOptions, Record};
use super::table::TableHead;
use super::table::columns::{Cell, Columns};
use crate::source::Result;

/// The header must end within this much text.
const HEAD_BYTES: usize = 1 << 20;

pub struct CsvRows {
    text: Text,
    cells: Cells,
    columns: Columns,
    pub head: TableHead,
    escape: Escape,
    /// The part is named as Spark names them.
    may_be_from_spark: bool,
    has_quoted_cells: bool,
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
    pub async fn open(
        bytes: Chunks,
        usual_separator: u8,
        may_be_from_spark: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let stated = options.csv.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        let (encoding, chunks) = decode::text(bytes, stated.unwrap_or(UTF_8)).await?;
        let mut text = Text { chunks: chunks.fuse(), unread: BytesMut::new(), line: 1, encoding };
        text.fill(HEAD_BYTES).await?;
        let blank = Header { separator: usual_separator, names: Vec::new(), line: 0, bytes: 0..0, is_spaced: false };
        let Header { separator, names, line, bytes, is_spaced } =
            text.find_header(usual_separator, options)?.unwrap_or(blank);
        let mut rows = Self {
            text,
            cells: Cells::new(separator, &options.csv),
            columns: Columns::new(names.clone(), line, options)?,
            head: TableHead {
                columns: names,
                is_guessed: line > 0 && options.needed.is_empty(),
                separator: Some(separator),
            },
            escape: options.csv.escape,
            may_be_from_spark,
            has_quoted_cells: false,
            max_row_bytes: options.max_row_bytes,
            last_line: 0,
        };
        rows.cells.is_spaced = is_spaced;
        rows.text.advance(bytes.start);
        if !bytes.is_empty() {
            rows.cells.read(&rows.text.unread[..bytes.len()], true);
            rows.expect_sound_quotes(bytes.len())?;
            rows.text.advance(bytes.len());
        }
        Ok(rows)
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
            let length = record.len();
            let lacks_line_end = length == unread.len();
            self.expect_sound_quotes(length)?;
            self.text.advance(length);
            let cells =
                Vec::from_iter(self.cells.iter().map(|cell| Cell::Text(str::from_utf8(cell).unwrap_or_default())));
            if let Some(row) = self.columns.row(&cells, length) {
                let lines_skipped = line - std::mem::replace(&mut self.last_line, line) - 1;
                return Ok(Some(Record { lines_skipped, row, offset: None, lacks_line_end }));
            }
        }
    }

    /// Checks the record that was read last, which is the first `length` bytes of what is unread.
    fn expect_sound_quotes(&mut self, length: usize) -> Result<(), Corruption> {
        let mut open_quote = None;
        for QuotedCell { offset, is_closed, has_backslash } in self.cells.quoted_cells(&self.text.unread[..length]) {
            let line = || self.text.line_at(offset);
            match (self.escape, is_closed) {
                (Escape::Unset, _) if has_backslash && (self.may_be_from_spark || !is_closed) => {
                    return Err(Corruption::Backslash(line()));
                }
                (Escape::Backslash, false) if has_backslash => return Err(Corruption::LoneBackslash(line())),
                (_, false) => open_quote = Some(line()),
                (_, true) => self.has_quoted_cells = true,
            }
        }
        match open_quote {
            None => Ok(()),
            Some(line) if self.has_quoted_cells || self.has_quoted_cell_ahead() => Err(Corruption::BrokenQuote(line)),
            Some(line) => Err(Corruption::OpenQuote(line)),
        }
    }

    /// Each later line that is at hand is read on its own.
    fn has_quoted_cell_ahead(&mut self) -> bool {
        let lines = self.text.unread[..].split(|byte| b"\r\n".contains(byte)).skip(1).filter(|line| !line.is_empty());
        lines
            .into_iter()
            .any(|line| self.cells.read(line, true).is_some() && self.cells.quoted_cells(line).any(|it| it.is_closed))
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
            let run = self.unread.iter().position(|byte| !b"\r\n".contains(byte)).unwrap_or(self.unread.len());
            if run == 0 {
                return Ok(());
            }
            let may_split_an_end = run == self.unread.len() && run > 1 && self.unread[run - 1] == b'\r';
            self.advance(run - usize::from(may_split_an_end));
        }
    }

    /// `start` is the start of what is unread.
    fn expect_valid(&self, start: &[u8]) -> Result<(), Corruption> {
        str::from_utf8(start).map(drop).map_err(|error| self.wrong_encoding(error.valid_up_to()))
    }

    fn wrong_encoding(&self, offset: usize) -> Corruption {
        Corruption::Encoding { line: self.line_at(offset), encoding: self.encoding.name().into() }
    }

    /// `None` if the part is blank, as Spark leaves one that has no rows.
    fn find_header(&self, usual_separator: u8, options: &ReadOptions) -> Result<Option<Header>, Corruption> {
        let (head, is_all) = (&self.unread[..self.unread.len().min(HEAD_BYTES)], self.chunks.is_done());
        match head {
            [1..=255, 0, ..] => return Err(Corruption::Utf16("utf-16le".into())),
            [0, 1..=255, ..] => return Err(Corruption::Utf16("utf-16be".into())),
            _ => self.expect_valid(&head[..if is_all { head.len() } else { line_ends(head).last().unwrap_or(0) }])?,
        }
        let header = Header::find(head, is_all, usual_separator, options);
        let end = header.as_ref().ok().and_then(Option::as_ref).map_or(head.len(), |it| it.bytes.end);
        memchr::memchr(0, &head[..end]).map_or(header, |at| Err(self.wrong_encoding(at)))
    }
}
