//! `split`: one file or stream to reports.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};

use super::arguments::Split;
use super::output::{Exit, Failure};
use super::signals;
use crate::job::{self, Error, Outcome};
use crate::settings::Output;
use crate::telemetry::Progress;

pub async fn split(options: &Split) -> Exit {
    options.format.conclude(attempt(options).await)
}

async fn attempt(Split { file, settings, .. }: &Split) -> Result<Outcome, Failure> {
    let output = Output::read(&settings.values()?)?;
    let stop = signals::listen()?;
    let opened = stop.run_until_cancelled(rereadable(file)).await.ok_or(Error::Stopped)?;
    let (path, _spool) = opened.map_err(|error| Failure::of_file(file, error))?;
    let shown = if file == "-" { "standard input".into() } else { file.to_string_lossy() };

    let progress = Progress::on_terminal();
    let result = signals::wind_down(&stop, job::split(&path, &shown, &output, &progress, &stop)).await;
    progress.clear();
    Ok(result.unwrap_or(Err(Error::Stopped))?)
}

/// The input is read twice, so a pipe is first saved to a temporary file.
async fn rereadable(file: &Path) -> io::Result<(PathBuf, Option<TempPath>)> {
    let spool = if file == "-" {
        spool(tokio::io::stdin()).await?
    } else if file.is_file() {
        return Ok((file.canonicalize()?, None));
    } else {
        spool(tokio::fs::File::open(file).await?).await?
    };
    Ok((spool.canonicalize()?, Some(spool)))
}

async fn spool(stream: impl AsyncRead + Unpin) -> io::Result<TempPath> {
    let (file, path) = NamedTempFile::new()?.into_parts();
    let mut file = tokio::fs::File::from_std(file);
    tokio::io::copy_buf(&mut BufReader::with_capacity(256 << 10, stream), &mut file).await?;
    file.flush().await?;
    Ok(path)
}
