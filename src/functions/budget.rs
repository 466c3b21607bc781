//! How long an invocation may work. Past its timeout the host kills every invocation in the process.

use std::path::Path;
use std::time::Duration;

use chrono::{NaiveTime, Timelike};

use crate::settings::{Error, Result, Values};

const OVERRIDE: &str = "AzureFunctionsJobHost__functionTimeout";
/// The least of the plans' defaults.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Even with no timeout a task goes back to the queue now and then, so that others get their turn.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// Event Grid sends an event again after 30 s.
const EVENT_TIMEOUT: Duration = Duration::from_secs(20);
/// This much time is left for the writes in flight, the checkpoint and the metrics.
const WIND_DOWN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    timeout: Duration,
}

impl Budget {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_TIMEOUT) }
    }

    /// Requests do not carry the timeout, so we look where the host does.
    pub fn read(values: &Values) -> Result<Self> {
        let file = Path::new(values.top_level("FUNCTIONS_APP_ROOT_PATH")?.unwrap_or(".")).join("host.json");
        let host = Values::new([], [], file.exists().then_some(&*file))?;
        let (name, text) = match (values.top_level(OVERRIDE)?, host.top_level("functionTimeout")?) {
            (Some(text), _) => (OVERRIDE, text),
            (None, Some(text)) => ("functionTimeout in host.json", text),
            (None, None) => return Ok(Self::new(DEFAULT_TIMEOUT)),
        };
        let timeout = time_span(text).filter(|timeout| !timeout.is_zero());
        timeout.map(Self::new).ok_or_else(|| Error::new(name, format!("{text:?} is not a time like 00:10:00")))
    }

    pub fn for_event(self) -> Self {
        Self::new(self.timeout.min(EVENT_TIMEOUT))
    }

    /// When to wind down and hand the rest to the queue.
    pub fn working_time(self) -> Duration {
        self.timeout.mul_f64(0.8).min(self.answer_time().saturating_sub(WIND_DOWN)).max(self.timeout / 2)
    }

    /// When to fail, if storage does not even let us wind down.
    pub fn answer_time(self) -> Duration {
        self.timeout.mul_f64(0.95)
    }
}

/// .NET's `[days.]hh:mm[:ss]`, or `-1` for no limit.
fn time_span(text: &str) -> Option<Duration> {
    if text == "-1" {
        return Some(Duration::MAX);
    }
    let (days, time) = text.split_once('.').filter(|(days, _)| !days.contains(':')).unwrap_or(("0", text));
    let (days, time) = (days.parse::<u32>().ok()?, time.parse::<NaiveTime>().ok()?);
    Some(Duration::from_secs(u64::from(days) * 86_400 + u64::from(time.num_seconds_from_midnight())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(in_host_json: &str, in_environment: &str) -> Result<u64> {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("host.json"), format!(r#"{{"functionTimeout":"{in_host_json}"}}"#)).unwrap();
        let environment = [("FUNCTIONS_APP_ROOT_PATH", root.path().to_str().unwrap()), (OVERRIDE, in_environment)];
        let values = Values::new([], environment.map(|(key, value)| (key.into(), value.into())), None)?;
        Ok(Budget::read(&values)?.timeout.as_secs())
    }

    #[test]
    fn the_setting_beats_host_json_which_beats_the_default() {
        for (host, setting, seconds) in [
            ("00:10:00", "00:00:10", 10),
            ("00:10", "", 600),
            ("", "", 300),
            ("-1", "", 3600),
            ("1.00:00:00", "", 3600),
        ] {
            assert_eq!(read(host, setting).unwrap(), seconds, "{host} {setting}");
        }
        assert!(read("", "soon").unwrap_err().to_string().starts_with(OVERRIDE));
        assert!(read("00:00:00", "").unwrap_err().to_string().contains("host.json"));
    }

    #[test]
    fn work_ends_in_time_to_answer() {
        let seconds = |budget: Budget| (budget.working_time().as_secs(), budget.answer_time().as_secs());
        let ten_minutes = Budget::new(Duration::from_secs(600));
        assert_eq!(seconds(ten_minutes), (480, 570));
        assert_eq!(seconds(ten_minutes.for_event()), (14, 19));
        assert_eq!(seconds(Budget::new(Duration::from_secs(10)).for_event()), (5, 9));
    }
}
