//! Makes other people's text safe to show.

use url::Url;

/// Escapes control characters, so that a blob's name cannot steer a terminal or forge a log line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The URL without the parts that may hold a secret.
pub fn redacted(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether the text has the mark of a SAS, a function key or an account key.
pub fn may_hold_a_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["sig=", "sig%3d", "code=", "accountkey="].iter().any(|mark| text.contains(mark))
}

/// Why a request failed, without its URL.
pub fn request_failure(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(feature = "cli")]
pub fn shortened(text: &str) -> String {
    const SHOWN_CHARS: usize = 200;
    text.char_indices().nth(SHOWN_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

/// For a command that a person may paste.
#[cfg(feature = "cli")]
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "_.,".contains(c));
    if is_plain && !text.is_empty() { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Replaces with look-alikes all that Slack or Teams would take for a mention, a link or markup.
///
/// Escaping is not enough: the two escape differently, and both make a link of anything like `example.org`.
#[cfg(feature = "cli")]
pub fn inert_in_chat(text: &str) -> String {
    let text = printable(text).replace("://", ":\u{2215}\u{2215}");
    let next_chars = text.chars().skip(1).chain([' ']);
    let inert = |(c, next): (char, char)| match c {
        '<' => '‹',
        '>' => '›',
        '@' => '＠',
        '&' => '＆',
        '[' => '［',
        ']' => '］',
        '#' if next.is_alphanumeric() => '＃',
        '.' if next.is_alphabetic() => '\u{2024}',
        other => other,
    };
    text.chars().zip(next_chars).map(inert).collect()
}

/// How many slips of the hand turn one name into the other, whatever their letter case.
#[cfg(feature = "cli")]
pub fn typos_between(a: &str, b: &str) -> usize {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}

/// Of names with their distances from `word`, the nearest, if it is near enough to have been meant.
#[cfg(feature = "cli")]
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = (usize, &'a str)>) -> Option<&'a str> {
    let is_near = |(distance, name): &(usize, &str)| *distance <= (word.len().max(name.len()) / 2).max(2);
    known.into_iter().filter(is_near).min().map(|(_, name)| name)
}

/// A suggestion in brackets and after a space, or nothing.
#[cfg(feature = "cli")]
pub fn did_you_mean(nearest: Option<&str>) -> String {
    nearest.map(|it| format!(" (did you mean {it}?)")).unwrap_or_default()
}

/// "1 part", "2 parts".
#[cfg(feature = "cli")]
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", indicatif::HumanCount(count))
}

/// A number of seconds in the unit that a person would use.
#[cfg(feature = "cli")]
pub fn age(seconds: u64) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, "second"));
    counted(seconds / length, unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("é\u{1b}[2J\n"), r"é\u{1b}[2J\n");
    }

    #[test]
    fn passwords_and_queries_are_dropped() {
        let url = "https://me:secret@example.org:8443/a/b?sig=secret#secret";
        assert_eq!(redacted(&url.parse().unwrap()), "https://example.org:8443/a/b");
    }

    #[test]
    fn an_age_is_in_the_largest_unit_that_fits_twice() {
        assert_eq!(
            [1, 119, 120, 36 * 3_600, 960 * 3_600].map(age),
            ["1 second", "119 seconds", "2 minutes", "36 hours", "40 days"]
        );
    }
}
