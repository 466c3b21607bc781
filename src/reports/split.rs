//! Cuts chunks of bytes into lines.

use bytes::{Buf, Bytes};

/// A line without its end.
#[derive(Debug, PartialEq)]
pub struct Piece {
    /// How many bytes came before it.
    pub start: u64,
    /// `None` if it is too long.
    pub text: Option<Vec<u8>>,
}

/// A line ends with LF, CRLF or CR. One that is too long is passed over without being held.
pub struct Splitter {
    max_bytes: usize,
    chunk: Bytes,
    consumed: u64,
    after_cr: bool,
    current: Option<Piece>,
}

impl Splitter {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, chunk: Bytes::new(), consumed: 0, after_cr: false, current: None }
    }

    /// Call when [`next_piece`](Self::next_piece) has given `None`.
    pub fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    pub fn next_piece(&mut self) -> Option<Piece> {
        if !self.chunk.is_empty() && std::mem::take(&mut self.after_cr) && self.chunk[0] == b'\n' {
            self.consume(1);
        }
        if self.chunk.is_empty() {
            return None;
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.chunk);
        let more = &self.chunk[..end.unwrap_or(self.chunk.len())];
        // Copied, so that one slow write cannot keep a whole network buffer alive.
        let current = self.current.get_or_insert(Piece { start: self.consumed, text: Some(Vec::new()) });
        current.text.take_if(|text| text.len() + more.len() > self.max_bytes);
        if let Some(text) = &mut current.text {
            text.extend_from_slice(more);
        }
        self.consume(more.len());
        end?;
        self.after_cr = self.chunk[0] == b'\r';
        self.consume(1);
        self.current.take()
    }

    /// The last line, if it had no end.
    pub fn finish(&mut self) -> Option<Piece> {
        self.current.take()
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.advance(bytes);
        self.consumed += bytes as u64;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(chunks: &[String], max_bytes: usize) -> Vec<Piece> {
        let (mut splitter, mut pieces) = (Splitter::new(max_bytes), Vec::new());
        for chunk in chunks {
            splitter.feed(chunk.clone().into());
            pieces.extend(std::iter::from_fn(|| splitter.next_piece()));
        }
        pieces.extend(splitter.finish());
        pieces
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
            let wanted: Vec<_> = unified.lines().map(|it| (it.len() <= max_bytes).then(|| it.into())).collect();

            let pieces = split(&chunks, max_bytes);
            prop_assert_eq!(&pieces, &split(std::slice::from_ref(&whole), max_bytes));
            prop_assert_eq!(pieces.into_iter().map(|piece| piece.text).collect::<Vec<_>>(), wanted);
        }
    }
}
