//! Numbers and dates as people write them in text.

use chrono::NaiveDate;
use serde::de::IgnoredAny;

const NULL_WORDS: [&str; 6] = ["NA", "N/A", "NULL", "NaN", "#N/A", "-"];
/// These may stand between groups of three digits, whatever the decimal mark is.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
const DATES_WITH_NAMED_MONTH: [&str; 4] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    /// Decimals follow a point, and no digits are grouped.
    Unset,
    Point,
    Comma,
}

/// Whether the word stands for a missing number, boolean or date.
pub fn is_null_word(word: &str) -> bool {
    NULL_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// The JSON of a numeral that may have a sign, groups and an exponent. It keeps its digits.
pub fn plain_number(word: &str, mark: DecimalMark) -> Option<String> {
    let (point, other_mark) = if mark == DecimalMark::Comma { (',', '.') } else { ('.', ',') };
    let (sign, digits) = word.strip_prefix('-').map_or(("", word), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once(point).map_or((digits, None), |(whole, it)| (whole, Some(it)));
    let mut json = String::from(sign);
    match whole.chars().find(|c| *c == other_mark || GROUP_MARKS.contains(c)) {
        None => json.push_str(whole),
        Some(_) if mark == DecimalMark::Unset => return None,
        Some(group_mark) => {
            for (at, group) in whole.split(group_mark).enumerate() {
                let is_full = group.len() == 3 || (at == 0 && (1..3).contains(&group.len()));
                json.push_str(Some(group).filter(|it| is_full && it.bytes().all(|byte| byte.is_ascii_digit()))?);
            }
        }
    }
    json.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    let is_number =
        digits.starts_with(|c: char| c.is_ascii_digit()) && serde_json::from_str::<IgnoredAny>(&json).is_ok();
    is_number.then_some(json)
}

/// As [`plain_number`], but it also takes a currency sign, `+1` and `.5`.
pub fn written_number(word: &str, mark: DecimalMark) -> Option<String> {
    plain_number(word, mark).or_else(|| {
        let is_currency = |c: char| matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20cf}');
        let bare = word.split_once(is_currency).map_or(Some(word.to_owned()), |(before, after)| {
            let is_at_an_end = after.is_empty() || ["", "-", "+", "−"].contains(&before);
            is_at_an_end.then(|| [before.trim(), after.trim()].concat())
        })?;
        let digits = bare.strip_prefix(['-', '+', '−']).unwrap_or(&bare);
        let sign = if bare.starts_with(['-', '−']) { "-" } else { "" };
        let zero = if digits.starts_with(if mark == DecimalMark::Comma { ',' } else { '.' }) { "0" } else { "" };
        plain_number(&format!("{sign}{zero}{digits}"), mark).filter(|_| !digits.starts_with('-'))
    })
}

/// Whether a person would take the word for a number, under either decimal mark.
pub fn is_numeral(word: &str) -> bool {
    let word = word.trim().trim_end_matches('%');
    let is_digits = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    let may_be = word.bytes().any(|byte| byte.is_ascii_digit());
    is_digits
        || (may_be && [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| written_number(word, *mark).is_some()))
}

/// Whether the text starts with a date that has its year first, and so sorts rightly as text.
pub fn is_year_first_date(text: &str) -> bool {
    date_parts(text).is_some_and(|[year, month, day]| year.len() == 4 && is_up_to(month, 12) && is_up_to(day, 31))
}

/// Whether the text starts with a date that has its day or its month first.
pub fn is_year_last_date(text: &str) -> bool {
    let Some([a, b, year]) = date_parts(text) else {
        let has_year = text.len() <= 40 && text.bytes().any(|byte| byte.is_ascii_digit());
        return has_year
            && DATES_WITH_NAMED_MONTH.iter().any(|format| NaiveDate::parse_from_str(text.trim(), format).is_ok());
    };
    // 1.2.10 is more likely a version.
    let has_year = year.len() == 4 || (year.len() == 2 && (!text.contains('.') || a.len() + b.len() == 4));
    has_year && ((is_up_to(a, 31) && is_up_to(b, 12)) || (is_up_to(a, 12) && is_up_to(b, 31)))
}

pub fn is_numeral_or_date(text: &str) -> bool {
    is_numeral(text) || is_year_first_date(text) || is_year_last_date(text)
}

/// Three runs of digits with one separator, before any time of day.
fn date_parts(text: &str) -> Option<[&str; 3]> {
    let text = text.trim();
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0"));
    let mut parts = date.split(date.chars().find(|c| matches!(c, '-' | '/' | '.'))?);
    let found = [parts.next()?, parts.next()?, parts.next()?];
    let are_digits = found.iter().all(|it| it.bytes().all(|byte| byte.is_ascii_digit()));
    (are_digits && parts.next().is_none() && time.starts_with(|c: char| c.is_ascii_digit())).then_some(found)
}

fn is_up_to(digits: &str, most: u8) -> bool {
    digits.len() <= 2 && digits.parse().is_ok_and(|number| (1..=most).contains(&number))
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point, Unset};
    use super::*;

    #[test]
    fn each_decimal_mark_has_its_own_reading_or_none() {
        for (word, readings) in [
            ("1.200", [Some("1.200"), Some("1.200"), Some("1200")]),
            ("1,200", [None, Some("1200"), Some("1.200")]),
            ("-12,000.50", [None, Some("-12000.50"), None]),
            ("1 104,25 €", [None, None, Some("1104.25")]),
            ("-$.5", [Some("-0.5"), Some("-0.5"), None]),
            ("+1e3", [Some("1e3"); 3]),
            ("0,200", [None, None, Some("0.200")]),
            ("12,34,567", [None; 3]),
            ("1$2", [None; 3]),
            ("+-1", [None; 3]),
            ("007", [None; 3]),
            ("$", [None; 3]),
        ] {
            let found = [Unset, Point, Comma].map(|mark| written_number(word, mark));
            assert_eq!(found.each_ref().map(Option::as_deref), readings, "{word}");
        }
    }

    #[test]
    fn dates_are_told_from_versions_and_words() {
        for text in ["31/12/2025", "1/2/26", "02.01.26", "12-31-2025 10:00", "2 Jan 2026", "January 2, 2026"] {
            assert!(is_year_last_date(text) && !is_year_first_date(text), "{text}");
        }
        assert!(is_year_first_date("2026-01-02T03:04:05Z"));
        for text in ["1.2.10", "13/13/2025", "1/2/2026 and on", "May", "1.2.3.4", ""] {
            assert!(!is_numeral_or_date(text), "{text}");
        }
    }
}
