//! Walks through JSON that is known to be valid, in one pass.
//!
//! A parser would either read each nested value again, or refuse some that a row may have, such as `1e999`.

pub struct Scanner<'a> {
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub fn new(json: &'a [u8]) -> Self {
        Self { rest: json }
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    /// The first byte of the next token. Commas and colons are none.
    pub fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\r' | b'\n' | b',' | b':', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.first().copied()
    }

    /// A bracket, a string with its quotes, a number or a word. It is empty at the end.
    #[inline]
    pub fn token(&mut self) -> &'a [u8] {
        let length = match self.peek() {
            None => 0,
            Some(b'[' | b']' | b'{' | b'}') => 1,
            Some(b'"') => self.string_length(),
            Some(_) => {
                self.rest.iter().position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' ')).unwrap_or(usize::MAX)
            }
        };
        let (token, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.rest = rest;
        token
    }

    /// The next token, if it is the string `wanted`.
    pub fn token_if(&mut self, wanted: &[u8]) -> Option<&'a [u8]> {
        self.peek()?;
        let token = self.rest.get(..wanted.len()).filter(|token| *token == wanted)?;
        self.rest = &self.rest[token.len()..];
        Some(token)
    }

    fn string_length(&self) -> usize {
        let mut at = 1;
        while let Some(found) = self.rest.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            if self.rest[at + found] == b'"' {
                return at + found + 1;
            }
            at += found + 2;
        }
        usize::MAX
    }

    pub fn skip_value(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.token() {
                b"[" | b"{" => depth += 1,
                b"]" | b"}" | b"" => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                return;
            }
        }
    }
}
