//! `status`, `verify`, `diff` and `explain`, which write nothing.

use std::time::Duration;

use super::arguments::{JobFlags, Printing};
use super::output::{Exit, Failure, exit_code};
use crate::inspect;
use crate::inspect::explain::ReportState;
use crate::runtime::Job;
use crate::settings::Settings;
use crate::storage::Connector;
use crate::telemetry::{Metrics, Progress};

pub async fn status(flags: &JobFlags, check: bool, max_age: Option<Duration>, format: Printing) -> Exit {
    let status = inspect::status::status(&open(flags)?).await;
    format.print(&status)?;
    let is_well = status.readable && !(check && status.needs_a_person());
    let Some(max_age) = max_age.filter(|_| is_well) else { return Ok(exit_code(is_well)) };
    match status.published {
        None => Err(Failure::NeverPublished),
        Some(data) if data.age_hours * 3600.0 > max_age.as_secs_f64() => Err(Failure::TooOld(data)),
        Some(_) => Ok(exit_code(true)),
    }
}

pub async fn verify(flags: &JobFlags, format: Printing) -> Exit {
    let verification = inspect::verify::verify(&open(flags)?).await?;
    format.print(&verification)?;
    Ok(exit_code(verification.holds()))
}

pub async fn diff(flags: &JobFlags, name: Option<&str>, format: Printing) -> Exit {
    format.print(&inspect::diff::diff(&open(flags)?, name).await?)?;
    Ok(exit_code(true))
}

pub async fn explain(flags: &JobFlags, name: &str, format: Printing) -> Exit {
    let explanation = inspect::explain::explain(&open(flags)?, name).await?;
    format.print(&explanation)?;
    Ok(exit_code(explanation.state == ReportState::Published))
}

pub fn open(flags: &JobFlags) -> Result<Job, Failure> {
    let settings = Settings::read(&flags.values()?)?;
    Ok(Job::open(&settings, &Connector::default(), Metrics::default(), Progress::default())?)
}
