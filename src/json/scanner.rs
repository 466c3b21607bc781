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
    #[inline(always)]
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
        let token = self.rest.get(..wanted.len()).filter(|token| are_equal(token, wanted))?;
        self.rest = &self.rest[token.len()..];
        Some(token)
    }

    #[inline]
    fn string_length(&self) -> usize {
        // Most strings are short, and a search that is made for long ones takes longer to start than this to finish.
        let stops = |bytes: &[u8; 16]| first_of(b'"', bytes).min(first_of(b'\\', bytes));
        match self.rest[1..].first_chunk().map(|bytes| (stops(bytes), bytes)) {
            Some((at, bytes)) if bytes.get(at) == Some(&b'"') => at + 2,
            _ => self.long_string_length(),
        }
    }

    fn long_string_length(&self) -> usize {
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

/// Where `wanted` first is, or 16. All bytes are compared at once, as one number.
#[inline]
fn first_of(wanted: u8, bytes: &[u8; 16]) -> usize {
    let each = |byte| u128::from_le_bytes([byte; 16]);
    let differences = u128::from_le_bytes(*bytes) ^ each(wanted);
    // Subtracting 1 newly sets the top bit only in a byte that was 0, or in one after it.
    (differences.wrapping_sub(each(1)) & !differences & each(0x80)).trailing_zeros() as usize / 8
}

/// The two have one length. For that of most names, two comparisons of words are quicker than a call.
#[inline]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_of_any_length_ends_at_its_own_quote_and_equals_only_itself() {
        for (length, mark) in (0..40).flat_map(|length| ["#", "é", r#"\""#, r"\\"].map(|mark| (length, mark))) {
            for at in 0..=length {
                let with = |mark: &str| format!(r#""{}{mark}{}""#, "a".repeat(at), "a".repeat(length - at));
                let (string, other) = (with(mark), with(&"b".repeat(mark.len())));
                let json = format!(r#"{string},"and some more text""#);
                let scanner = || Scanner::new(json.as_bytes());
                assert_eq!(scanner().token(), string.as_bytes());
                assert_eq!(scanner().token_if(string.as_bytes()), Some(string.as_bytes()));
                assert_eq!(scanner().token_if(other.as_bytes()), None);
            }
        }
    }
}
