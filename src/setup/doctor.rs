//! Tries on the user's own storage all that the job relies on, before a run needs it.

use std::fmt;

use chrono::TimeDelta;
use futures::future::join_all;
use serde::Serialize;

use super::finding::{Finding, Health};
use super::sample::Sample;
use super::table::Table;
use super::trial::{FOR_DESTINATION, FOR_WORK, Trial};
use crate::compat::nuget::top_level;
use crate::cursor::{CursorUrl, ReadCursor};
use crate::mapping::NONE_WITHDRAWN;
use crate::runtime::{Job, Result, notify, upgrade};
use crate::settings::Settings;
use crate::storage::{Access, Connector, Exposure};
use crate::text::counted;
use crate::work::MARGIN;

#[derive(Serialize)]
pub struct Diagnosis {
    checks: Vec<Finding>,
}

/// `notifies` sends a test notice.
pub async fn doctor(settings: &Settings, connector: &Connector, notifies: bool) -> Result<Diagnosis> {
    let job = Job::open(settings, connector, Default::default(), Default::default())?;
    let work = async {
        let Some(work) = &settings.work else { return Ok(Trial::default()) };
        Trial::of("work area", work, Access::Private, FOR_WORK, connector).await
    };
    let (destination, access) = (&settings.output.destination, settings.destination_access());
    let (mut checks, state, work, destination, cursors) = futures::join!(
        source(&job),
        work_area_state(&job),
        work,
        Trial::of("destination", destination, access, FOR_DESTINATION, connector),
        join_all(settings.dependency_cursors.iter().map(|url| upstream_cursor(url, connector))),
    );
    let (work, destination) = (work?, destination?);

    checks.extend(
        connector.ways_signed_in().iter().map(|way| Finding::new("signing in", Health::Ok, format!("through {way}"))),
    );
    checks.push(state);
    checks.extend(work.findings);
    checks.extend(work.exposure.into_iter().flat_map(of_work_account));
    checks.extend(destination.findings);
    checks.extend(destination.exposure.into_iter().flat_map(of_destination_account));
    checks.extend(clocks(&[work.clocks, destination.clocks].concat()));
    checks.extend(cursors);
    checks.extend(notices(&job, notifies).await);
    Ok(Diagnosis { checks })
}

async fn notices(job: &Job, notifies: bool) -> Option<Finding> {
    let tried = match (&job.webhook, notifies) {
        (None, false) => return None,
        (None, true) => Err("there is nowhere to send a test".to_owned()),
        (Some(webhook), false) => {
            notify::probe(webhook).await.map(|()| "NotifyUrl's host answers; `doctor --notify` sends a test")
        }
        (Some(webhook), true) => notify::send_test(webhook, &job.destination.address())
            .await
            .map(|()| "NotifyUrl has taken a test; see that it shows in the chat"),
    };
    Some(match tried {
        Ok(detail) => Finding::new("notices", Health::Ok, detail),
        Err(cause) => Finding::new("notices", Health::Failed, format!("{cause}; check NotifyUrl")),
    })
}

async fn source(job: &Job) -> Vec<Finding> {
    let reading = |health, detail: String| Finding::new("source: reading", health, detail);
    let look = async {
        let table = Table::of(&job.source).await?;
        Result::<_>::Ok((Sample::of(&table, job.settings.rules.read_options(&NONE_WITHDRAWN)).await?, table.waiting()))
    };
    let (sample, waiting) = match look.await {
        Ok(found) => found,
        Err(error) => return vec![reading(Health::Failed, error.to_string())],
    };
    let rows = counted(sample.rows.len() as u64, "row");
    let read = match waiting {
        Some(reason) => reading(Health::Warning, format!("a run would wait: {reason}")),
        None => reading(Health::Ok, format!("its data is ready, and {rows} could be read")),
    };

    let tried = sample.try_rules(&job.settings.rules);
    let (health, detail) = match (tried.reports.first().map(|it| &it.name), tried.rejections.first()) {
        (None, None) => return vec![read],
        (Some(name), None) => (Health::Ok, format!("the first is {name}")),
        (Some(_), Some(reason)) => (Health::Warning, format!("some rows would be rejected: {reason}")),
        (None, Some(reason)) => (Health::Failed, format!("no row has one: {reason}; set NameTemplate or KeyField")),
    };
    vec![read, Finding::new("source: names", health, detail)]
}

async fn work_area_state(job: &Job) -> Finding {
    let look = async {
        if upgrade::view(job).await?.stored.etag.is_some() {
            return Ok("it can be read");
        }
        top_level::expect_unused(&job.work).await?;
        job.expect_work_apart_from_site().await?;
        Result::<_>::Ok("there is none yet, and nothing is in the way")
    };
    match look.await {
        Ok(detail) => Finding::new("work area: state", Health::Ok, detail),
        Err(error) => Finding::new("work area: state", Health::Failed, error),
    }
}

async fn upstream_cursor(url: &CursorUrl, connector: &Connector) -> Finding {
    let load = async { url.open(connector)?.load().await };
    let (health, detail) = match load.await {
        Ok(time) => (Health::Ok, format!("{url} is at {time}")),
        Err(error) => (Health::Failed, format!("{error}; check DependencyCursorUrls")),
    };
    Finding::new("upstream cursor", health, detail)
}

fn warning_unless(is_fine: bool, name: &str, fine: &str, warning: &str) -> Finding {
    if is_fine { Finding::new(name, Health::Ok, fine) } else { Finding::new(name, Health::Warning, warning) }
}

fn of_work_account(exposure: Exposure) -> [Finding; 2] {
    let public =
        "anyone can read it, so a run will refuse to store your data there; give it a private bucket or container";
    let versioned = "it is on, so each renewal of a claim is kept; add the lifecycle rule in docs/deploying.md";
    [
        warning_unless(!exposure.is_public, "work area: anonymous reads", "it is private", public),
        warning_unless(!exposure.is_versioned, "work area: versioning", "it is off", versioned),
    ]
}

fn of_destination_account(exposure: Exposure) -> [Finding; 3] {
    let private = "it is private, so readers need a CDN that signs in, a public domain of the bucket, or the static website endpoint";
    let no_cors = "no rule lets every origin read, so a page on another host needs a rule that names it";
    let versioned = "it is on, so each report that is replaced is kept; add the lifecycle rule in docs/deploying.md";
    [
        warning_unless(exposure.is_public, "destination: anonymous reads", "anyone can read a report", private),
        warning_unless(exposure.allows_any_origin, "destination: CORS", "a page on any host can read", no_cors),
        warning_unless(!exposure.is_versioned, "destination: versioning", "it is off", versioned),
    ]
}

/// Claims and the fence compare the stores' times with each other, and never with this machine's.
fn clocks(leads: &[TimeDelta]) -> Option<Finding> {
    let (least, most) = (*leads.iter().min()?, *leads.iter().max()?);
    let (apart, off) = (most - least, least.abs().max(most.abs()));
    let (health, detail) = if apart > MARGIN {
        let remedy = "a late write could replace a newer report; set the clock, or keep both in one account";
        (Health::Failed, format!("those of work area and destination are {} s apart: {remedy}", apart.num_seconds()))
    } else if off > MARGIN {
        let remedy = "its signatures may be refused; set this machine's clock";
        (Health::Warning, format!("this machine's is {} s from the storage's: {remedy}", off.num_seconds()))
    } else {
        (Health::Ok, format!("they agree to within {} s", MARGIN.num_seconds()))
    };
    Some(Finding::new("clocks", health, detail))
}

impl Diagnosis {
    fn count(&self, health: Health) -> u64 {
        self.checks.iter().filter(|check| check.state == health).count() as u64
    }

    pub fn holds(&self) -> bool {
        self.count(Health::Failed) == 0
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks.iter().try_for_each(|check| writeln!(f, "{check}"))?;
        let (checks, warnings) =
            (counted(self.checks.len() as u64, "check"), counted(self.count(Health::Warning), "warning"));
        write!(f, "{checks}: {} failed, {warnings}.", self.count(Health::Failed))
    }
}
