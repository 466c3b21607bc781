//! `cursor get` and `cursor set`.

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use futures::future::try_join_all;

use super::arguments::{CursorCommand, JobFlags};
use super::output::{Exit, Failure, print};
use crate::cursor::{CursorUrl, DurableCursor, ReadCursor, ReadWriteCursor, Timestamp, document};
use crate::settings::{self, Settings};
use crate::storage::{Access, Connector, Storage, is_url};
use crate::work::own_cursor;

pub async fn cursor(command: CursorCommand) -> Exit {
    let value = match command {
        CursorCommand::Get { cursors, settings } => match try_join_all(cursors.iter().map(load)).await?.iter().min() {
            Some(least) => *least,
            None => own_cursor(work_area(&settings)?).load().await?,
        },
        CursorCommand::Set { value, file: Some(file), .. } => in_file(&file)?.save(value).await.map(|()| value)?,
        CursorCommand::Set { value, file: None, settings } => {
            let work = work_area(&settings)?;
            work.make_private().await?;
            own_cursor(work).save(value).await.map(|()| value)?
        }
    };
    print(value)?;
    Ok(ExitCode::SUCCESS)
}

fn work_area(flags: &JobFlags) -> Result<Storage, Failure> {
    let work = Settings::work_only(&flags.values()?)?;
    Ok(Storage::open(&work, Access::Private, &Connector::default())?)
}

/// A cursor that the user named must exist.
async fn load(place: impl AsRef<str>) -> Result<Timestamp, Failure> {
    let place = place.as_ref();
    if is_url(place) {
        let url = CursorUrl::parse(place).map_err(|why| settings::Error::new("URL", why))?;
        return Ok(url.open(&Connector::default())?.load().await?);
    }
    settings::expect_local_path("FILE or URL", place)?;
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(place).and_then(|file| file.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Failure::of_file(place.as_ref(), error))? > document::MAX_BYTES {
        return Err(Failure::CursorTooLarge(place.to_owned()));
    }
    Ok(document::decode(&bytes, place)?)
}

fn in_file(file: &Path) -> Result<DurableCursor, Failure> {
    let refuse = |why| Err(settings::Error::new("FILE", why).into());
    if is_url(&file.to_string_lossy()) {
        return refuse(
            "must be a local file; to set a job's cursor in a bucket or a container, give its --work instead",
        );
    }
    settings::expect_local_path("FILE", &file.to_string_lossy())?;
    let path = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    if path.is_file() && holds_other_json(&path).map_err(|error| Failure::of_file(file, error))? {
        return Err(Failure::NotACursor(file.to_owned()));
    }
    match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(folder), Some(name)) if path.is_file() || !path.exists() => {
            Ok(DurableCursor::new(Storage::folder(folder), name, Timestamp::MIN))
        }
        _ => refuse("is not a regular file"),
    }
}

/// A file that is no JSON at all may be a damaged cursor, which `cursor set` is there to mend.
fn holds_other_json(path: &Path) -> std::io::Result<bool> {
    let bytes = std::fs::read(path)?;
    Ok(match json5::from_str::<serde_json::Value>(&encoding_rs::UTF_8.decode(&bytes).0) {
        Ok(json) => {
            let is_only_a_value = json.as_object().is_some_and(|members| members.keys().eq(["value"]));
            !is_only_a_value && document::decode::<Timestamp>(&bytes, "").is_err()
        }
        Err(_) => false,
    })
}
