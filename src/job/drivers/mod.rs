//! The ways to get the job's tasks done: to completion, by queue message, for one file, or at an operator's request.

mod claimant;
pub mod control;
pub(super) mod perform;
pub mod queue;
pub mod run;
pub mod split;
mod worker;

use super::model::decide::RestartPolicy;
use super::steps::find::{Decided, Finder};
use super::{Job, Outcome, Result, notify, upgrade};
use crate::telemetry::logs::IN_SUMMARY;

/// The first step, in a work area of any released format.
pub(super) async fn find(job: &Job, finder: Finder<'_>, policy: RestartPolicy) -> Result<Decided> {
    let (snapshot, has_upgraded) = upgrade::open(job).await?;
    let found = finder.find(snapshot, policy).await?;
    Ok(Decided { is_news: found.is_news || has_upgraded, ..found })
}

/// Sends the notices that wait, however the work ended, unless it was stopped.
async fn notifying(job: &Job, mut result: Result<Option<Outcome>>) -> Result<Option<Outcome>> {
    if !matches!(result, Ok(None))
        && let Some(warning) = Box::pin(notify::deliver(job)).await
    {
        tracing::warn!(target: IN_SUMMARY, "{warning}");
        result.iter_mut().flatten().for_each(|outcome| outcome.warnings.push(warning.clone()));
    }
    result
}
