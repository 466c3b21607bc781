//! The commands that steer the job.

use std::process::ExitCode;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::arguments::{JobFlags, Printing};
use super::inspect::open;
use super::output::{Exit, Failure, exit_code, print};
use super::signals;
use crate::inspect::verify::verify;
use crate::runtime::rollback;
use crate::runtime::withdraw;
use crate::runtime::{self, Job, Outcome, operator};
use crate::settings::Settings;
use crate::storage::Connector;
use crate::telemetry::{Metrics, Progress};
use crate::text::counted;

pub async fn approve(flags: &JobFlags, number: Option<u64>) -> Exit {
    let number = operator::approve(&open(flags)?, number).await?;
    print(format_args!("Approved generation {number}. The next run or timer publishes it."))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn pause(flags: &JobFlags, reason: Option<&str>) -> Exit {
    operator::pause(&open(flags)?, reason).await?;
    print("Paused. Until `resume`, no worker starts a write except for a rollback or a withdrawal.")?;
    Ok(ExitCode::SUCCESS)
}

pub async fn resume(flags: &JobFlags) -> Exit {
    operator::resume(&open(flags)?).await?;
    print("Resumed. The next run or timer carries on.")?;
    Ok(ExitCode::SUCCESS)
}

pub async fn roll_back(flags: &JobFlags, to: Option<u64>, dry_run: bool, force: bool) -> Result<Outcome, Failure> {
    if dry_run {
        return Ok(rollback::dry_run(&open(flags)?, to, force).await?);
    }
    work(flags, async |job, stop| operator::roll_back(job, to, force, stop).await).await
}

pub async fn withdraw(flags: &JobFlags, reports: &[String], undo: bool) -> Result<Outcome, Failure> {
    if undo {
        return Ok(withdraw::undo(&open(flags)?, reports).await?);
    }
    work(flags, async |job, stop| withdraw::withdraw(job, reports, stop).await).await
}

pub async fn repair(flags: &JobFlags, format: Printing) -> Exit {
    let job = open(flags)?;
    let mut verification = verify(&job).await?;
    if !verification.holds() {
        let wrong = verification.missing_count + verification.different_count;
        work(flags, operator::repair).await?;
        verification = verify(&job).await?;
        // A pause or newer data may have cut the repair short.
        if verification.holds() && !format.json {
            print(format_args!("Wrote {} again.", counted(wrong as u64, "report")))?;
        }
    }
    format.print(&verification)?;
    Ok(exit_code(verification.holds()))
}

/// Does a worker's job, with a progress bar and winding down on a signal.
async fn work<T>(
    flags: &JobFlags,
    drive: impl AsyncFnOnce(&Arc<Job>, &CancellationToken) -> runtime::Result<Option<T>>,
) -> Result<T, Failure> {
    let (settings, stop, progress) = (Settings::read(&flags.values()?)?, signals::listen()?, Progress::on_terminal());
    let job = Arc::new(Job::open(&settings, &Connector::default(), Metrics::default(), progress.clone())?);
    let result = signals::wind_down(&stop, drive(&job, &stop)).await.and_then(Result::transpose);
    progress.clear();
    Ok(result.ok_or(Failure::Stopped)??)
}
