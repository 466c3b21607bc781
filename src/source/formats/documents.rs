//! Cuts JSON documents into rows, as they stream by: each object at the top level, and each item of an array there.

use bytes::{Buf, Bytes};
use serde::de::IgnoredAny;

use super::corruption::Corruption;
use super::reading::Row;
use crate::json::bare_number_hint;

/// What may come next, between rows.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Document,
    ItemOrEnd,
    Item,
    CommaOrEnd,
}

pub struct DocumentSplitter {
    max_bytes: usize,
    chunk: Bytes,
    expect: Expect,
    row: Option<OpenRow>,
    rows_before: u64,
}

#[derive(Default)]
struct OpenRow {
    /// The row has no white space between tokens. It stops growing just past the limit.
    text: Vec<u8>,
    length: u64,
    depth: u64,
    in_string: bool,
    after_backslash: bool,
    after_space: bool,
}

/// Whether text that starts so is JSON documents, and not JSON Lines.
pub fn starts_documents(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let first_line = head.split(|byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
    head.starts_with(b"[") || first_line.trim_ascii_end() == b"{"
}

impl DocumentSplitter {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, chunk: Bytes::new(), expect: Expect::Document, row: None, rows_before: 0 }
    }

    /// Call when [`next_row`](Self::next_row) has given `None`.
    pub fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    /// The length so far of the row that has not ended.
    pub fn open_length(&self) -> u64 {
        self.row.as_ref().map_or(0, |row| row.length)
    }

    pub fn next_row(&mut self) -> Result<Option<Row>, Corruption> {
        while let Some(&byte) = self.chunk.first() {
            match &mut self.row {
                Some(row) => {
                    let (used, has_ended) = row.take(&self.chunk, self.max_bytes);
                    self.chunk.advance(used);
                    if has_ended {
                        return self.end_row().map(Some);
                    }
                }
                None => self.see_between_rows(byte)?,
            }
        }
        Ok(None)
    }

    /// Call at the end of the input.
    pub fn finish(&self) -> Result<(), Corruption> {
        if self.row.is_none() && self.expect == Expect::Document {
            Ok(())
        } else {
            Err(self.syntax_error("it ends too soon"))
        }
    }

    fn see_between_rows(&mut self, byte: u8) -> Result<(), Corruption> {
        self.expect = match (self.expect, byte) {
            (expect, b' ' | b'\t' | b'\n' | b'\r') => expect,
            (Expect::Document, b'[') => Expect::ItemOrEnd,
            (Expect::ItemOrEnd | Expect::CommaOrEnd, b']') => Expect::Document,
            (Expect::CommaOrEnd, b',') => Expect::Item,
            (Expect::CommaOrEnd, _) | (_, b',' | b']' | b'}') => {
                return Err(self.syntax_error("a comma or bracket is missing or out of place"));
            }
            (Expect::Document, b'{') | (Expect::ItemOrEnd | Expect::Item, _) => {
                self.row = Some(OpenRow::default());
                return Ok(());
            }
            (Expect::Document, _) => return Err(self.syntax_error("neither an object nor an array starts there")),
        };
        self.chunk.advance(1);
        Ok(())
    }

    fn end_row(&mut self) -> Result<Row, Corruption> {
        let text = self.row.take().map(|row| row.text).filter(|text| text.len() <= self.max_bytes);
        if let Some(cause) = text.as_deref().and_then(syntax_fault) {
            return Err(self.syntax_error(&cause));
        }
        if self.expect != Expect::Document {
            self.expect = Expect::CommaOrEnd;
        }
        self.rows_before += 1;
        Ok(text.map(Bytes::from))
    }

    fn syntax_error(&self, cause: &str) -> Corruption {
        Corruption::Syntax { row: self.rows_before + 1, cause: cause.into() }
    }
}

/// The parser's position is left out: it counts in a row that has lost its white space, so it is not the file's.
fn syntax_fault(row: &[u8]) -> Option<String> {
    let error = serde_json::from_slice::<IgnoredAny>(row).err()?;
    let position = format!(" at line {} column {}", error.line(), error.column());
    bare_number_hint(row, error.column()).or_else(|| Some(error.to_string().replace(&position, "")))
}

impl OpenRow {
    /// Returns how many bytes belong to the row, and whether it has ended.
    fn take(&mut self, bytes: &[u8], max_bytes: usize) -> (usize, bool) {
        for (at, &byte) in bytes.iter().enumerate() {
            if self.in_string {
                self.in_string = byte != b'"' || self.after_backslash;
                self.after_backslash = byte == b'\\' && !self.after_backslash;
                self.keep(byte, max_bytes);
                continue;
            }
            match byte {
                b',' | b']' | b'}' if self.depth == 0 => return (at, true),
                b' ' | b'\t' | b'\n' | b'\r' => self.after_space = true,
                _ => self.keep_outside_string(byte, max_bytes),
            }
            if self.depth == 0 && matches!(byte, b']' | b'}') {
                return (at + 1, true);
            }
        }
        (bytes.len(), false)
    }

    fn keep_outside_string(&mut self, byte: u8, max_bytes: usize) {
        // Dropping the space in `1 2` would mend a syntax error into other data.
        let is_word = |byte: &u8| !b"{}[],:\"".contains(byte);
        if std::mem::take(&mut self.after_space) && is_word(&byte) && self.text.last().is_some_and(is_word) {
            self.keep(b' ', max_bytes);
        }
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.keep(byte, max_bytes);
    }

    fn keep(&mut self, byte: u8, max_bytes: usize) {
        self.length += 1;
        if self.text.len() <= max_bytes {
            self.text.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::testing::json_object;

    fn split(text: &[u8], chunk_bytes: usize, max_bytes: usize) -> Result<Vec<Row>, Corruption> {
        let (mut splitter, mut rows) = (DocumentSplitter::new(max_bytes), Vec::new());
        for chunk in text.chunks(chunk_bytes) {
            splitter.feed(Bytes::copy_from_slice(chunk));
            while let Some(row) = splitter.next_row()? {
                rows.push(row);
            }
        }
        splitter.finish().map(|()| rows)
    }

    #[test]
    fn a_syntax_error_is_corruption() {
        for text in [
            "[{},]",
            "[{} {}]",
            "[,]",
            "[{}",
            "[{\"a\":1 2}]",
            "[{\"a\":NaN}]",
            "[{]}]",
            "{\n}\n7",
            "[{}]]",
            "[\"a\nb\"]",
        ] {
            assert!(matches!(split(text.as_bytes(), 1, 100), Err(Corruption::Syntax { .. })), "{text}");
        }
    }

    #[test]
    fn a_syntax_error_gives_its_row_and_names_a_bare_number() {
        for (value, words) in
            [("NaN", "row 2 (a bare NaN"), ("-Infinity", "a bare Infinity"), ("'a'", "(expected value)")]
        {
            let said = split(format!("[{{}},\n{{ \"a\": {value} }}]").as_bytes(), 1, 100).unwrap_err().to_string();
            assert!(said.contains(words), "{said}");
        }
    }

    #[test]
    fn any_item_is_a_row_and_a_long_one_is_not_held() {
        let rows = split(br#"[ 1.5 , "a]" , { "long" : 123 } , [ ] ] []"#, 3, 8).unwrap();
        assert_eq!(rows, [Some("1.5"), Some("\"a]\""), None, Some("[]")].map(|row| row.map(Bytes::from)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_chunking_gives_the_same_rows(objects in prop::collection::vec(json_object(), 0..4), as_array: bool, chunk_bytes in 1..40_usize) {
            let pretty = |value: &Value| serde_json::to_string_pretty(value).unwrap();
            let text = if as_array { pretty(&objects.clone().into()) } else { objects.iter().map(pretty).collect() };
            let wanted: Vec<Row> = objects.iter().map(|object| Some(object.to_string().into())).collect();
            prop_assert_eq!(split(text.as_bytes(), chunk_bytes, usize::MAX), Ok(wanted));
        }
    }
}
