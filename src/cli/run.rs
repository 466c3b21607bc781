//! `run`: one pass, or one after another.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use super::arguments::Run;
use super::output::{Exit, Failure};
use super::signals;
use crate::inspect::dry_run::dry_run;
use crate::runtime::{self, Job, Outcome};
use crate::settings::Settings;
use crate::storage::Connector;
use crate::telemetry::{Insights, Metrics, Progress};

pub async fn run(options: &Run) -> Exit {
    let (stop, connector) = (signals::listen()?, Connector::default());
    match (pass(options, &connector, &stop).await, options.every) {
        // A service that never had good settings should not look as if it had started.
        (Err(failure), _) if failure.is_wrong_setting() => options.format.conclude(Err(failure)),
        (result, None) => options.format.conclude(result),
        (result, Some(pause)) => repeat(options, &connector, &stop, pause, result).await,
    }
}

async fn repeat(
    options: &Run,
    connector: &Connector,
    stop: &CancellationToken,
    pause: Duration,
    mut result: Result<Outcome, Failure>,
) -> Exit {
    while !matches!(result, Err(Failure::Stopped)) {
        if let Err(failure) = options.format.conclude(result) {
            tracing::error!("{failure}");
        }
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            break;
        }
        result = pass(options, connector, stop).await;
    }
    Ok(ExitCode::SUCCESS)
}

async fn pass(options: &Run, connector: &Connector, stop: &CancellationToken) -> Result<Outcome, Failure> {
    let values = options.settings.values()?;
    let settings = if options.dry_run { Settings::read_for_dry_run(&values)? } else { Settings::read(&values)? };
    let (metrics, progress) = (Metrics::new(Insights::read(&values)?), Progress::on_terminal());
    let job =
        Arc::new(Job::open(&settings, connector, metrics.clone(), progress.clone())?.sending_on(network_thread()?));
    let result = if options.dry_run {
        stop.run_until_cancelled(dry_run(&job, options.force)).await
    } else {
        signals::wind_down(stop, runtime::run::run(&job, options.force, stop)).await.and_then(Result::transpose)
    };
    progress.clear();
    metrics.flush().await;
    Ok(result.ok_or(Failure::Stopped)??)
}

/// It lasts as long as the process, since the pool's connections live on it.
fn network_thread() -> std::io::Result<Handle> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    let runtime = match RUNTIME.get() {
        Some(runtime) => runtime,
        None => {
            let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
            RUNTIME.get_or_init(|| runtime)
        }
    };
    Ok(runtime.handle().clone())
}
