//! The work area's top level: the original's two flags, and which of the other files are ours to delete.

use std::collections::BTreeSet;

use crate::snapshot::Counts;
use crate::storage::{Blob, Condition, Listing, Metadata, PutOptions};
use crate::work::copy::STAGED_FROM;
use crate::work::{Error, Result, WorkArea, unless_damaged};

pub const COPIED_FLAG: &str = "_WorkCopySucceeded";
pub const FINISHED_FLAG: &str = "_JobSucceeded";
/// The names that the job has written or adopted at the top level.
const OWN_NAMES: &str = "_state/mirror.json";
const COUNT_NAMES: [&str; 3] = ["totallines", "filescreated", "linesfailed"];

/// Flags and copies keep their names from day to day, so only a store that can delete one version of a blob has them.
pub fn is_kept_in(work: &WorkArea) -> bool {
    work.storage().capabilities().deletes_conditionally
}

/// The counts on a copy that has been published.
pub fn counts_of(copy: &Blob) -> Option<Counts> {
    let [total_lines, accepted, rejected] = COUNT_NAMES.map(|name| copy.metadata.get(name)?.parse().ok());
    Some(Counts { total_lines: total_lines?, accepted: accepted?, rejected: rejected?, ..Counts::default() })
}

pub fn as_metadata(counts: Counts) -> Metadata {
    let values = [counts.total_lines, counts.accepted, counts.rejected].map(|count| count.to_string());
    COUNT_NAMES.map(str::to_owned).into_iter().zip(values).collect()
}

pub fn flags(listing: &Listing) -> impl Iterator<Item = &Blob> {
    [COPIED_FLAG, FINISHED_FLAG].into_iter().filter_map(|flag| listing.find(flag))
}

pub fn visible_files(listing: &Listing) -> impl Iterator<Item = &Blob> {
    listing.blobs.iter().filter(|blob| !blob.name.starts_with(['_', '.']))
}

/// The original leaves its flags empty, and reads only their names. The text tells ours from its.
pub async fn raise(work: &WorkArea, flag: &str) -> Result<()> {
    let options = PutOptions { content_type: Some("text/plain"), ..PutOptions::default() };
    if is_kept_in(work) {
        work.storage().put(flag, "report-fanout\n", &options).await?;
    }
    Ok(())
}

/// Remembers each name before a file of ours has it, since a folder's metadata is easily lost.
pub struct OwnNames(BTreeSet<String>);

impl OwnNames {
    /// Without a readable list, only the copies that carry our label are ours.
    pub async fn read(work: &WorkArea) -> Result<Self> {
        Ok(Self(unless_damaged(work.read(OWN_NAMES).await)?.unwrap_or_default()))
    }

    pub fn includes(&self, file: &Blob) -> bool {
        self.0.contains(&file.name) || file.metadata.contains_key(STAGED_FROM)
    }

    pub async fn add(&mut self, work: &WorkArea, names: impl IntoIterator<Item = String>) -> Result<()> {
        let names = self.0.iter().cloned().chain(names).collect();
        self.replace(work, names).await
    }

    pub async fn replace(&mut self, work: &WorkArea, names: BTreeSet<String>) -> Result<()> {
        if names != self.0 {
            work.write(OWN_NAMES, &names, Condition::None).await?;
            self.0 = names;
        }
        Ok(())
    }
}

/// Refuses a folder with no state that holds someone else's files.
pub async fn expect_unused(work: &WorkArea) -> Result<()> {
    let listing = work.list_level("").await?;
    if flags(&listing).next().is_some() || visible_files(&listing).next().is_none() {
        return Ok(());
    }
    let own = OwnNames::read(work).await?;
    match visible_files(&listing).find(|file| !own.includes(file)) {
        Some(file) => Err(Error::ForeignFile { work: work.storage().address(""), file: file.name.clone() }),
        None => Ok(()),
    }
}
