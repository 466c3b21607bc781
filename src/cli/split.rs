//! `split`: one file or stream to reports.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};

use super::arguments::Split;
use super::output::{Exit, Failure};
use super::signals;
use crate::runtime::split::Input;
use crate::runtime::{self, Outcome};
use crate::settings::{self, Output, parse_location};
use crate::source::WebFile;
use crate::storage::{Access, Connector, Storage, is_url, temporary_folder};
use crate::telemetry::Progress;

pub async fn split(options: &Split) -> Exit {
    options.format.conclude(attempt(options).await)
}

async fn attempt(Split { file, settings, .. }: &Split) -> Result<Outcome, Failure> {
    let values = settings.values()?;
    let output = Output::read(&values)?;
    settings::expect_no_job_at(&values, &output.destination)?;
    let stop = signals::listen()?;
    let progress = Progress::on_terminal();
    let connector = &Connector::default();
    let work = async {
        if let Some(url) = settings::web_file(&values, "FILE", &file.to_string_lossy())? {
            let input = Input::on_the_web(WebFile::new(url)).await?;
            return Ok(runtime::split::split(&input, &output, connector, &progress).await?);
        } else if let Some(url) = file.to_str().filter(|text| is_url(text) || text.starts_with("file:")) {
            let location = parse_location(&values, "FILE", url)?.split_last();
            let (folder, name) =
                location.ok_or_else(|| settings::Error::new("FILE", "names a container, and no file in it"))?;
            let input = Input::stored(Storage::open(&folder, Access::Private, connector)?, &name).await?;
            return Ok(runtime::split::split(&input, &output, connector, &progress).await?);
        }
        settings::expect_local_path("FILE", &file.to_string_lossy())?;
        let (path, _spool) = rereadable(file).await.map_err(|error| Failure::of_file(file, error))?;
        let name = path.file_name().and_then(|name| name.to_str());
        let (folder, name) = path.parent().zip(name).ok_or_else(|| Failure::NotUnicode(file.clone()))?;
        let input = Input::stored(Storage::folder(folder), name).await?;
        Ok(runtime::split::split(&input, &output, connector, &progress).await?)
    };
    let result = stop.run_until_cancelled(work).await;
    progress.clear();
    result.ok_or(Failure::Stopped)?
}

/// The input is read twice, so a pipe is first saved in a temporary folder.
async fn rereadable(file: &Path) -> io::Result<(PathBuf, Option<TempDir>)> {
    if file != "-" && file.is_file() {
        return Ok((std::path::absolute(file)?, None));
    }
    let folder = temporary_folder()?;
    let path = folder.path().join(file.file_name().filter(|_| file != "-").unwrap_or("standard input".as_ref()));
    if file == "-" {
        spool(tokio::io::stdin(), &path).await?;
    } else {
        spool(tokio::fs::File::open(file).await?, &path).await?;
    }
    Ok((path, Some(folder)))
}

async fn spool(stream: impl AsyncRead + Unpin, path: &Path) -> io::Result<()> {
    let mut file = tokio::fs::File::create(path).await?;
    tokio::io::copy_buf(&mut BufReader::with_capacity(256 << 10, stream), &mut file).await?;
    file.flush().await
}
