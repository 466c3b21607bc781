//! The first and the last thing that a pass does.

use super::error::Result;
use super::find::{Decided, Finder};
use super::job::Job;
use super::notify;
use super::outcome::Outcome;
use crate::compat::upgrade;
use crate::release::RestartPolicy;
use crate::telemetry::logs::IN_SUMMARY;

/// The first step, in a work area of any released format.
pub async fn find(job: &Job, finder: Finder<'_>, policy: RestartPolicy) -> Result<Decided> {
    let (stored_state, has_upgraded) = upgrade::open(job).await?;
    let found = finder.find(stored_state, policy).await?;
    Ok(Decided { is_news: found.is_news || has_upgraded, ..found })
}

/// Sends the notices that wait, however the work ended, unless it was stopped.
pub async fn notifying(job: &Job, mut result: Result<Option<Outcome>>) -> Result<Option<Outcome>> {
    if !matches!(result, Ok(None))
        && let Some(warning) = Box::pin(notify::deliver(job)).await
    {
        tracing::warn!(target: IN_SUMMARY, "{warning}");
        result.iter_mut().flatten().for_each(|outcome| outcome.warnings.push(warning.clone()));
    }
    result
}
