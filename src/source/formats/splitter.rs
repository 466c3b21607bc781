//! Cuts chunks of bytes into lines.

use bytes::{Buf, Bytes};

/// A line without its end.
#[derive(Debug, PartialEq)]
pub struct Line {
    /// How many bytes came before it.
    pub offset: u64,
    /// `None` if it is too long.
    pub text: Option<Bytes>,
}

/// A line ends with LF, CRLF or CR. One that is too long is passed over without being held.
pub struct Splitter {
    max_bytes: usize,
    chunk: Bytes,
    offset: u64,
    after_cr: bool,
    /// A line that began in an earlier chunk: its offset, and its text so far unless that is too long.
    unfinished: Option<(u64, Option<Vec<u8>>)>,
}

impl Splitter {
    /// `offset` is that of the first byte to be fed.
    pub fn new(max_bytes: usize, offset: u64) -> Self {
        Self { max_bytes, chunk: Bytes::new(), offset, after_cr: false, unfinished: None }
    }

    /// Call when [`next_line`](Self::next_line) has given `None`.
    pub fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    /// The offset of the first byte that has not been looked at.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The length so far of the line that has not ended.
    pub fn open_length(&self) -> u64 {
        self.unfinished.as_ref().map_or(0, |(start, _)| self.offset - start)
    }

    pub fn next_line(&mut self) -> Option<Line> {
        if !self.chunk.is_empty() && std::mem::take(&mut self.after_cr) && self.chunk[0] == b'\n' {
            self.take(1);
        }
        if self.chunk.is_empty() {
            return None;
        }
        let offset = self.offset;
        let Some(length) = memchr::memchr2(b'\n', b'\r', &self.chunk) else {
            let rest = self.take(self.chunk.len());
            self.extend_unfinished(offset, &rest);
            return None;
        };
        let text = self.take(length);
        self.after_cr = self.chunk[0] == b'\r';
        self.chunk.advance(1);
        self.offset += 1;
        if self.unfinished.is_none() {
            return Some(Line { offset, text: (length <= self.max_bytes).then_some(text) });
        }
        self.extend_unfinished(offset, &text);
        self.finish()
    }

    /// Call only between two lines. It leaves the last of a run of blank lines, and returns the number of the others.
    pub fn skip_blank_lines(&mut self) -> u64 {
        let blank = &self.chunk[..self.chunk.len() - self.chunk.trim_ascii_start().len()];
        let is_end = |(byte, next): &(&u8, &u8)| **byte == b'\n' || (**byte == b'\r' && **next != b'\n');
        let last_end = memchr::memrchr2(b'\n', b'\r', blank).map_or(0, |at| at + 1);
        let ends = blank[..last_end].iter().zip(&blank[last_end.min(1)..last_end]);
        let Some(length) = ends.clone().rposition(|it| is_end(&it)).map(|at| at + 1) else { return 0 };
        // A line feed at the start may be the rest of the line end before.
        let count = ends.filter(is_end).count() - usize::from(std::mem::take(&mut self.after_cr) && blank[0] == b'\n');
        self.take(length);
        count as u64
    }

    /// The last line, if it had no end.
    pub fn finish(&mut self) -> Option<Line> {
        self.unfinished.take().map(|(offset, text)| Line { offset, text: text.map(Bytes::from) })
    }

    fn extend_unfinished(&mut self, offset: u64, more: &[u8]) {
        let (_, text) = self.unfinished.get_or_insert((offset, Some(Vec::new())));
        text.take_if(|text| text.len() + more.len() > self.max_bytes);
        if let Some(text) = text {
            text.extend_from_slice(more);
        }
    }

    fn take(&mut self, length: usize) -> Bytes {
        self.offset += length as u64;
        self.chunk.split_to(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(chunks: &[String], max_bytes: usize) -> Vec<Line> {
        let (mut splitter, mut lines) = (Splitter::new(max_bytes, 0), Vec::new());
        for chunk in chunks {
            splitter.feed(chunk.clone().into());
            lines.extend(std::iter::from_fn(|| splitter.next_line()));
        }
        lines.extend(splitter.finish());
        lines
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_chunking_gives_the_lines_of_the_whole(
            chunks in prop::collection::vec("[ab\r\n]{0,6}", 0..12),
            max_bytes in 0..8_usize,
        ) {
            let whole = chunks.concat();
            let unified = whole.replace("\r\n", "\n").replace('\r', "\n");
            let wanted: Vec<_> = unified.lines().map(|it| (it.len() <= max_bytes).then(|| it.to_owned().into())).collect();

            let lines = split(&chunks, max_bytes);
            prop_assert_eq!(&lines, &split(std::slice::from_ref(&whole), max_bytes));
            prop_assert_eq!(lines.into_iter().map(|line| line.text).collect::<Vec<_>>(), wanted);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn skipping_blank_lines_keeps_the_number_of_each_other_line(chunks in proptest::collection::vec("[\r\n a]{0,9}", 0..5)) {
            let numbered = |skips: bool| {
                let (mut splitter, mut number, mut lines) = (Splitter::new(99, 0), 0, Vec::new());
                for chunk in &chunks {
                    splitter.feed(chunk.clone().into());
                    while let Some(line) = splitter.next_line() {
                        number += 1;
                        lines.extend(line.text.filter(|it| it.contains(&b'a')).map(|text| (number, text)));
                        number += if skips { splitter.skip_blank_lines() } else { 0 };
                    }
                }
                (number, lines, splitter.finish())
            };
            proptest::prop_assert_eq!(numbered(true), numbered(false));
        }
    }
}
