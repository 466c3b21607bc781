//! Tables whose folders also hold deleted or uncommitted rows, so that only a log says which files are live.

use futures::future::try_join_all;

use super::listing;
use crate::source::{Error, Result};
use crate::storage::{Kind, Storage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Logged {
    Delta,
    Hudi,
    Iceberg,
    /// The file sink of Spark's Structured Streaming.
    StreamingSink,
}

impl Logged {
    /// By the name of the folder that its log is in.
    pub fn of_folder(name: &str) -> Option<Self> {
        match name {
            "_delta_log" => Some(Self::Delta),
            ".hoodie" => Some(Self::Hudi),
            "_spark_metadata" => Some(Self::StreamingSink),
            _ => None,
        }
    }
}

/// Such as `metadata/v2.metadata.json` and `metadata/00002-ID.gz.metadata.json`.
fn is_iceberg_metadata(path: &str) -> bool {
    let name = path.strip_prefix("metadata/").unwrap_or_default();
    name.contains(".metadata.json") && name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
}

/// The table that the folder `path` is or lies in, with the address of its log.
///
/// A folder's own Delta log is no problem, unless just one file of that folder is wanted.
pub async fn table_around(storage: &Storage, path: &str, is_one_file: bool) -> Result<Option<(Logged, String)>> {
    let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
    // A folder above the source may hold any number of other things, so only these starts of names are listed.
    let looks = folders.flat_map(|folder| ["_", ".hoodie", "metadata/"].map(|start| log_in(storage, folder, start)));
    let found = try_join_all(Vec::from_iter(looks)).await?.into_iter().flatten().next();
    let is_own =
        |(kind, log): &(Logged, String)| *kind == Logged::Delta && log.strip_suffix("_delta_log") == Some(path);
    Ok(found.filter(|it| is_one_file || !is_own(it)).map(|(kind, log)| (kind, storage.address(&log))))
}

async fn log_in(storage: &Storage, folder: &str, start: &str) -> Result<Option<(Logged, String)>> {
    let listing = match listing::list(storage, folder, start, false).await {
        Err(Error::Storage(error)) if !matches!(error.kind(), Kind::Busy | Kind::Unanswered) => return Ok(None),
        listing => listing?,
    };
    let hidden = listing.folders.iter().find_map(|name| Some((Logged::of_folder(name)?, name.as_str())));
    let iceberg = listing.blobs.iter().any(|it| is_iceberg_metadata(&it.name)).then_some((Logged::Iceberg, "metadata"));
    Ok(hidden.or(iceberg).map(|(kind, log)| (kind, format!("{folder}{log}"))))
}
