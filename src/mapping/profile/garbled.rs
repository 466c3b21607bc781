//! Tells text that has been decoded wrongly: UTF-8 that was read as Windows-1252, or bytes that were replaced.

/// What Windows-1252 has for the bytes from 0x80 to 0x9F.
const UPPER_CONTROLS: &str = "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ";
/// These may rightly follow a letter with an accent, as in `“MAÇÃ”`.
const ENDS_OF_WORDS: &str = "’”“»«›…–—®™\u{a0}";

/// Whether the character stands for a byte that continues a sequence of UTF-8.
fn continues(c: char) -> bool {
    matches!(c, '\u{80}'..='\u{bf}') || (!c.is_ascii() && UPPER_CONTROLS.contains(c))
}

pub fn is_garbled(text: &str) -> bool {
    let is_start = |c: char| matches!(c, 'Â'..='Å' | 'Î'..='Ñ' | 'Ø' | 'Ù' | 'à'..='ð' | '\u{fffd}');
    text.match_indices(is_start).any(|(at, _)| {
        let (mut rest, follows_a_capital) = (text[at..].chars(), text[..at].ends_with(char::is_uppercase));
        match [rest.next(), rest.next(), rest.next()].map(Option::unwrap_or_default) {
            ['\u{fffd}', ..] | ['â', '€', _] => true,
            ['à'..='ð', second, third] => continues(second) && continues(third) && !ENDS_OF_WORDS.contains(second),
            [_, second, _] => continues(second) && !(follows_a_capital && ENDS_OF_WORDS.contains(second)),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_garbled_once_it_is_read_as_windows_1252_and_not_before() {
        for text in ["Café", "it’s", "“MAÇÃ”", "« café »", "SÃO PAULO", "Łódź", "Москва", "東京", "🙂", "café…”", "£5"]
        {
            let misread = encoding_rs::WINDOWS_1252.decode(text.as_bytes()).0;
            assert!(!is_garbled(text) && is_garbled(&misread), "{text} {misread}");
        }
        assert!(is_garbled(&String::from_utf8_lossy(b"Caf\xE9")));
    }
}
