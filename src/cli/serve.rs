//! `serve` and `package`: the function app.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tokio::net::TcpListener;

use super::arguments::JobFlags;
use super::output::{Exit, Failure, print};
use super::signals;
use crate::functions::{self, Budget, Handler};
use crate::runtime::Job;
use crate::settings::{self, Settings};
use crate::storage::Connector;
use crate::telemetry::{Insights, Metrics, Progress};
use crate::text::printable;

const PORT: &str = "FUNCTIONS_CUSTOMHANDLER_PORT";

pub async fn serve(flags: &JobFlags) -> Exit {
    let values = flags.values()?;
    let port = values.top_level(PORT)?.and_then(|port| port.parse().ok());
    let port: u16 =
        port.ok_or_else(|| settings::Error::new(PORT, "must be a port number; the Functions host sets it"))?;
    let (settings, budget) = (Settings::read(&values)?, Budget::read(&values)?);
    let metrics = Metrics::new(Insights::read(&values)?);
    let job = Job::open(&settings, &Connector::default(), metrics.clone(), Progress::default())?;

    let stop = signals::listen()?;
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let socket = socket.map_err(|cause| Failure::Listen { port, cause })?;
    tracing::info!("listening on {}", socket.local_addr()?);
    let handler = Handler::new(job, settings.source.location().cloned(), metrics, budget, stop.clone());
    signals::wind_down(&stop, handler.serve(socket)).await;
    Ok(ExitCode::SUCCESS)
}

pub fn package(folder: &Path, binary: Option<PathBuf>) -> Exit {
    let archive = functions::package(folder, &binary.map_or_else(std::env::current_exe, Ok)?)?;
    print(printable(&format!("Wrote {} for `func start`, and {} to deploy.", folder.display(), archive.display())))?;
    Ok(ExitCode::SUCCESS)
}
