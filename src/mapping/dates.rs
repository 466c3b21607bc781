//! Dates in a person's own format, as ISO 8601.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, SecondsFormat};

/// `format` is in chrono's notation. The result has a time and an offset only if the format has them.
pub fn iso_8601(text: &str, format: &str) -> Option<String> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let (year, iso) = if parsed.offset().is_some() || parsed.timestamp().is_some() {
        let time = parsed.to_datetime().ok()?;
        (time.year(), time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    } else if parsed.hour_mod_12().is_some() {
        let time = parsed.to_naive_datetime_with_offset(0).ok()?;
        (time.year(), format!("{}T{}", time.date(), time.time()))
    } else {
        let date = parsed.to_naive_date().ok()?;
        (date.year(), date.to_string())
    };
    // `%Y` would take 26 for the year 26.
    (year >= 1_000 || text.contains(&format!("{year:04}"))).then_some(iso)
}

/// Whether the format gives a whole date, and loses no zone. chrono skips the name that `%Z` stands for.
pub fn is_usable(format: &str) -> bool {
    let mut example = String::new();
    let is_valid = write!(example, "{}", DateTime::UNIX_EPOCH.format(format)).is_ok();
    is_valid && !format.contains("%Z") && iso_8601(&example, format).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_keeps_all_that_its_format_has() {
        for (text, format, iso) in [
            ("31/12/2025", "%d/%m/%Y", Some("2025-12-31")),
            ("1/2/26 3:04 PM", "%m/%d/%y %I:%M %p", Some("2026-01-02T15:04:00")),
            ("02.01.2026 03:04 +0100", "%d.%m.%Y %H:%M %z", Some("2026-01-02T03:04:00+01:00")),
            ("86400", "%s", Some("1970-01-02T00:00:00Z")),
            ("31/12/25", "%d/%m/%Y", None),
            ("12/31/2025", "%d/%m/%Y", None),
        ] {
            assert!(is_usable(format), "{format}");
            assert_eq!(iso_8601(text, format).as_deref(), iso, "{text}");
        }
        assert!(!["", "%d/%m", "%Q", "dd/mm/yyyy", "%F %R %Z"].into_iter().any(is_usable));
    }
}
