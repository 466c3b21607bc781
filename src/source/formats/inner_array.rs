//! `Rows`: finds the arrays within JSON documents as they stream by, and passes on the one that holds the rows.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::corruption::Corruption;
use super::decode::Chunks;
use crate::source::Result;

const MOST_LEVELS: usize = 64;
const LONGEST_NAME: usize = 1_024;
/// `init` names at most so many arrays.
const MOST_ARRAYS: usize = 10;

/// Knows where in a document each byte is. It follows objects, and does not look into arrays.
#[derive(Default)]
struct Position {
    /// For each open object, the member that is being read.
    names: Vec<String>,
    /// The JSON of a member's name while it is read.
    name: Option<Vec<u8>>,
    expects_name: bool,
    /// The brackets that are open within an array.
    depth: u64,
    in_string: bool,
    after_backslash: bool,
}

#[derive(PartialEq)]
enum Mark {
    ArrayStart,
    ArrayEnd,
    DocumentEnd,
}

impl Position {
    fn see(&mut self, byte: u8) -> Option<Mark> {
        if self.in_string {
            self.see_in_string(byte);
            return None;
        }
        match byte {
            b'"' => (self.in_string, self.name) = (true, std::mem::take(&mut self.expects_name).then(|| vec![byte])),
            b'[' if self.depth == 0 => {
                (self.depth, self.expects_name) = (1, false);
                return Some(Mark::ArrayStart);
            }
            b'[' | b'{' if self.depth > 0 || self.names.len() == MOST_LEVELS => self.depth += 1,
            b']' | b'}' if self.depth > 0 => {
                self.depth -= 1;
                return (self.depth == 0).then_some(Mark::ArrayEnd);
            }
            b'{' => {
                self.names.push(String::new());
                self.expects_name = true;
            }
            b'}' => {
                (_, self.expects_name) = (self.names.pop(), false);
                return self.names.is_empty().then_some(Mark::DocumentEnd);
            }
            b',' => self.expects_name = self.depth == 0,
            _ => {}
        }
        None
    }

    fn see_in_string(&mut self, byte: u8) {
        self.in_string = byte != b'"' || self.after_backslash;
        self.after_backslash = byte == b'\\' && !self.after_backslash;
        self.name.iter_mut().filter(|name| name.len() < LONGEST_NAME).for_each(|name| name.push(byte));
        if let Some((json, name)) = self.name.take_if(|_| !self.in_string).zip(self.names.last_mut()) {
            *name = serde_json::from_slice(&json).unwrap_or_default();
        }
    }

    fn is_between_documents(&self) -> bool {
        self.names.is_empty() && self.depth == 0 && !self.in_string
    }

    fn path(&self) -> String {
        self.names.join(".")
    }
}

struct Selector {
    path: String,
    position: Position,
    is_in_array: bool,
    /// The document at hand has had the array.
    has_array: bool,
}

impl Selector {
    fn select(&mut self, chunk: &[u8]) -> Result<Bytes> {
        let mut selected = Vec::with_capacity(chunk.len());
        for &byte in chunk {
            let is_stray = self.position.is_between_documents() && byte != b'{' && !byte.is_ascii_whitespace();
            let mark = self.position.see(byte);
            if is_stray || (mark == Some(Mark::DocumentEnd) && !std::mem::take(&mut self.has_array)) {
                return Err(Corruption::NoArray(self.path.clone()).into());
            } else if mark == Some(Mark::ArrayStart) && self.position.path().eq_ignore_ascii_case(&self.path) {
                (self.is_in_array, self.has_array) = (true, true);
            }
            selected.extend(self.is_in_array.then_some(byte));
            self.is_in_array &= mark != Some(Mark::ArrayEnd);
        }
        Ok(selected.into())
    }

    fn finish(&self) -> Result<Bytes> {
        if self.position.is_between_documents() { Ok(Bytes::new()) } else { Err(Corruption::CutShort.into()) }
    }
}

/// The text of the array at `path` in each document.
pub fn select(text: Chunks, path: String) -> Chunks {
    let mut selector = Selector { path, position: Position::default(), is_in_array: false, has_array: false };
    let with_end = text.map_ok(Some).chain(stream::iter([Ok(None)]));
    let select = move |chunk: Result<Option<Bytes>>| match chunk? {
        Some(chunk) => selector.select(&chunk),
        None => selector.finish(),
    };
    with_end.map(select).boxed()
}

/// The paths of the arrays of objects, if the text is one object. Any other text is read only until that is clear.
pub async fn arrays_in_lone_document(mut text: Chunks) -> Result<Vec<String>> {
    let (mut position, mut arrays, mut opened, mut has_ended) = (Position::default(), Vec::new(), None, false);
    while let Some(chunk) = text.try_next().await? {
        for &byte in &chunk {
            if !byte.is_ascii_whitespace() {
                if has_ended || (position.is_between_documents() && byte != b'{') {
                    return Ok(Vec::new());
                }
                arrays.extend(opened.take().filter(|_| byte == b'{' && arrays.len() < MOST_ARRAYS));
            }
            match position.see(byte) {
                Some(Mark::ArrayStart) => opened = Some(position.path()),
                mark => has_ended |= mark == Some(Mark::DocumentEnd),
            }
        }
    }
    Ok(arrays)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str =
        r#"{"note":"\"items\":[{","tags":["]"],"data":{"n":{},"items":[{"items":[1]},{}]},"items":1}"#;

    fn bytewise(text: &str) -> Chunks {
        stream::iter(Vec::from_iter(text.bytes().map(|byte| Ok(Bytes::from(vec![byte]))))).boxed()
    }

    async fn selected(text: &str) -> Result<String> {
        let chunks: Vec<_> = select(bytewise(text), "data.items".into()).try_collect().await?;
        Ok(String::from_utf8(chunks.concat()).unwrap())
    }

    #[tokio::test]
    async fn only_the_named_array_of_each_document_is_passed_on() {
        assert_eq!(selected(&format!("{DOCUMENT}\n{DOCUMENT}")).await.unwrap(), r#"[{"items":[1]},{}]"#.repeat(2));
    }

    #[tokio::test]
    async fn a_document_that_lacks_the_array_or_its_end_is_refused() {
        for (text, words) in
            [(r#"{"error":"busy"}"#, "no array"), ("[{}]", "no array"), (&DOCUMENT[..DOCUMENT.len() - 1], "cut short")]
        {
            assert!(selected(text).await.unwrap_err().to_string().contains(words), "{text}");
        }
    }

    #[tokio::test]
    async fn arrays_of_objects_are_found_in_a_lone_document_only() {
        assert_eq!(arrays_in_lone_document(bytewise(DOCUMENT)).await.unwrap(), ["data.items"]);
        for text in [format!("{DOCUMENT}\n{{}}"), format!("[{DOCUMENT}]")] {
            assert!(arrays_in_lone_document(bytewise(&text)).await.unwrap().is_empty());
        }
    }
}
