use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, Timelike, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant as .NET keeps it: in steps of 100 ns, in the years 1 to 9999.
///
/// It is written in .NET's round-trip format. On reading, further digits are cut off, no offset
/// means UTC, a space may replace the `T`, and a date alone is midnight.
///
/// ```
/// use report_fanout::cursor::Timestamp;
///
/// let time: Timestamp = "2024-01-02 03:04:05.25+01:00".parse()?;
/// assert_eq!(time.to_string(), "2024-01-02T02:04:05.2500000+00:00");
/// assert!("01/02/2024".parse::<Timestamp>().is_err());
/// # Ok::<(), report_fanout::cursor::InvalidTimestamp>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(DateTime<Utc>);

/// The text or time is not a [`Timestamp`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a time like 2024-01-02T03:04:05Z, in the years 1 to 9999")]
#[non_exhaustive]
pub struct InvalidTimestamp;

impl Timestamp {
    /// The first instant of the year 1: before everything.
    pub const MIN: Self = Self(DateTime::from_timestamp(-62_135_596_800, 0).unwrap());
    /// The last instant of the year 9999: after everything.
    pub const MAX: Self = Self(DateTime::from_timestamp(253_402_300_799, 999_999_900).unwrap());

    /// The nearest timestamp that is not after `time`, or else the minimum.
    pub(crate) fn clamped(time: DateTime<Utc>) -> Self {
        Self(time.trunc_subsecs(7)).clamp(Self::MIN, Self::MAX)
    }
}

impl TryFrom<DateTime<Utc>> for Timestamp {
    type Error = InvalidTimestamp;

    fn try_from(time: DateTime<Utc>) -> Result<Self, InvalidTimestamp> {
        let is_leap_second = time.nanosecond() >= 1_000_000_000;
        let cut = Self(time.trunc_subsecs(7));
        if is_leap_second || !(Self::MIN..=Self::MAX).contains(&cut) {
            return Err(InvalidTimestamp);
        }
        Ok(cut)
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        time.0
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        // Chrono would take "01-02-03" for a day in the year 1.
        if !text.get(..4).is_some_and(|year| year.bytes().all(|digit| digit.is_ascii_digit())) {
            return Err(InvalidTimestamp);
        }
        let without_offset = || NaiveDateTime::from_str(&text.replacen(' ', "T", 1));
        let date_alone = || NaiveDate::from_str(text).map(|date| date.and_time(NaiveTime::MIN));
        let time = DateTime::<Utc>::from_str(text)
            .or_else(|_| without_offset().or_else(|_| date_alone()).map(|time| time.and_utc()));
        time.map_err(|_| InvalidTimestamp)?.try_into()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:07}+00:00", self.0.format("%Y-%m-%dT%H:%M:%S"), self.0.nanosecond() / 100)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
