//! Dates, times and durations in ISO 8601. `None` stands for a value that is out of range.

use chrono::{DateTime, Days, NaiveDate, NaiveTime};

pub const NANOS_IN_SECOND: i128 = 1_000_000_000;
pub const NANOS_IN_DAY: i128 = 86_400 * NANOS_IN_SECOND;
/// 1582-10-15, in days since 1970.
const FIRST_GREGORIAN_DAY: i128 = -141_427;
/// 1900-01-01, likewise.
const FIRST_DAY_OF_1900: i128 = -25_567;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Calendar {
    Gregorian,
    /// Spark's before 3.0: Julian until 1582, and with Java's old time zones.
    Legacy,
}

impl Calendar {
    /// Whether a timestamp can be read without knowing its writer's time zone.
    pub fn is_clear_at(self, nanos: i128) -> bool {
        self == Self::Gregorian || nanos >= FIRST_DAY_OF_1900 * NANOS_IN_DAY
    }
}

pub fn date(nanos: i128, calendar: Calendar) -> Option<String> {
    let days = nanos.div_euclid(NANOS_IN_DAY);
    let date = match calendar {
        Calendar::Legacy if days < FIRST_GREGORIAN_DAY => julian_date(days),
        Calendar::Legacy | Calendar::Gregorian => NaiveDate::from_epoch_days(days.try_into().ok()?),
    };
    Some(date?.to_string())
}

/// The year, month and day that the Julian calendar gives. As in Spark, a leap day that ours lacks is 1 March.
fn julian_date(days: i128) -> Option<NaiveDate> {
    // Years are counted from 1 March of the year 0, so that the leap day comes last.
    let days = days + 719_470;
    let year = (4 * days + 3).div_euclid(1_461);
    let day_of_year = days - (1_461 * year).div_euclid(4);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5;
    let first = NaiveDate::from_ymd_opt((year + month / 10).try_into().ok()?, ((month + 2) % 12 + 1) as u32, 1)?;
    first.checked_add_days(Days::new(day as u64))
}

pub fn timestamp(nanos: i128, decimals: usize, is_utc: bool) -> Option<String> {
    let time = DateTime::from_timestamp_secs(nanos.div_euclid(NANOS_IN_SECOND).try_into().ok()?)?;
    let fraction = nanos.rem_euclid(NANOS_IN_SECOND) / 10_i128.pow(9 - decimals as u32);
    Some(format!("{}T{}.{fraction:0decimals$}{}", time.date_naive(), time.time(), if is_utc { "Z" } else { "" }))
}

pub fn time_of_day(nanos: i128) -> Option<String> {
    let (seconds, fraction) = (nanos.div_euclid(NANOS_IN_SECOND), nanos.rem_euclid(NANOS_IN_SECOND));
    Some(NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, fraction as u32)?.to_string())
}

/// One sign stands before it all, unless the parts have different signs.
pub fn duration(months: i128, days: i128, nanos: i128) -> String {
    let parts = [months, days, nanos];
    let is_negative = parts.iter().all(|part| *part <= 0) && parts != [0; 3];
    let [months, days, nanos] = parts.map(|part| if is_negative { -part } else { part });
    let mut text = String::from(if is_negative { "-P" } else { "P" });
    for (count, unit) in [(months, 'M'), (days, 'D')].into_iter().filter(|(count, _)| *count != 0) {
        text += &format!("{count}{unit}");
    }
    if nanos != 0 || parts == [0; 3] {
        let seconds = format!("{}.{:09}", nanos.abs() / NANOS_IN_SECOND, nanos.abs() % NANOS_IN_SECOND);
        let sign = if nanos < 0 { "-" } else { "" };
        text += &format!("T{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_leaves_out_what_is_zero() {
        for ((months, days, millis), wanted) in [
            ((1, 2, 3_500), "P1M2DT3.5S"),
            ((0, 0, 90_000), "PT90S"),
            ((0, 0, -1_000), "-PT1S"),
            ((0, 0, 0), "PT0S"),
            ((14, 0, 0), "P14M"),
            ((0, 1, -500), "P1DT-0.5S"),
        ] {
            assert_eq!(duration(months, days, millis * 1_000_000), wanted);
        }
    }

    #[test]
    fn a_legacy_date_is_the_one_that_its_writer_saw() {
        for (days, wanted) in [
            (-719_164, "0001-01-01"),
            (-354_280, "1000-01-01"),
            (-354_221, "1000-03-01"),
            (-141_428, "1582-10-04"),
            (-141_427, "1582-10-15"),
            (0, "1970-01-01"),
        ] {
            assert_eq!(date(days * NANOS_IN_DAY, Calendar::Legacy).unwrap(), wanted);
        }
    }
}
