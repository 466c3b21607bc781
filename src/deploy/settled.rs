//! Fills in what a listing does not show, from what the last whole deployment left.
//!
//! A bucket lists no headers, and its ETags may be no hashes. A folder would have to read each file. A report that has not
//! changed since that deployment ended has the body that it was given then. Only the other reports are read.

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::target::Target;
use crate::snapshot::{Entry, Index, RowSet, SnapshotId, StoredRows};
use crate::storage::{Blob, Capabilities, Time};
use crate::work::{Result, WorkArea, unless_damaged};

const READS_AT_ONCE: usize = 64;

/// At `time`, by its own clock, the destination had every report of this snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    pub snapshot: SnapshotId,
    time: Time,
    /// The times of files in another folder say nothing.
    root_id: Option<u64>,
    cache_control: Option<String>,
    /// A deployment with other headers has begun since.
    has_mixed_headers: bool,
}

/// What [`Settled`] says of the reports of another snapshot.
#[derive(Default)]
pub struct Expected {
    /// A file that was last changed before then is as it was left.
    until: Option<Time>,
    root_id: Option<u64>,
    /// The rows whose names had a report.
    present: RowSet,
    /// Those of them whose bodies are the same now.
    same: RowSet,
    has_same_headers: bool,
}

impl Settled {
    /// The record of a deployment that has just ended whole. `None` if listings say all.
    pub async fn of(destination: &Destination, target: &Target) -> Result<Option<Self>> {
        let Capabilities { lists_hashes, reads_to_hash, .. } = destination.capabilities();
        if (lists_hashes && !reads_to_hash) || target.skips_inherited_parts {
            return Ok(None);
        }
        let (snapshot, cache_control) = (target.snapshot.clone(), target.cache_control.clone());
        let (time, root_id) = (destination.now().await?, destination.root_id());
        Ok(Some(Self { snapshot, time, root_id, cache_control, has_mixed_headers: false }))
    }

    /// A deployment is about to write.
    pub fn note(&mut self, target: &Target) {
        self.has_mixed_headers |= self.cache_control != target.cache_control;
    }

    /// `index` is that of the target's snapshot.
    pub async fn expected(&self, work: &WorkArea, target: &Target, index: &Index) -> Result<Expected> {
        let (mut present, mut same) = (RowSet::default(), RowSet::default());
        if self.snapshot == target.snapshot {
            (present, same) = (index.winners(), index.winners());
        } else {
            let visit = |_, entry: Entry| {
                if let Some(report) = index.find(entry.name) {
                    present.insert(report.row);
                    same.extend((report.md5 == entry.md5()).then_some(report.row));
                }
                Result::<_>::Ok(())
            };
            let read =
                async { StoredRows::of_reports(work, &self.snapshot.open(work).await?.1).each_report(visit).await };
            unless_damaged(read.await)?;
        }
        let has_same_headers = !self.has_mixed_headers && self.cache_control == target.cache_control;
        let until = Some(self.time).filter(|_| !target.rereads);
        Ok(Expected { until, root_id: self.root_id, present, same, has_same_headers })
    }
}

impl Expected {
    /// For a check that cannot see headers, and so finds no fault with them.
    pub fn with_right_headers(index: &Index) -> Self {
        Self { present: index.winners(), has_same_headers: true, ..Self::default() }
    }

    /// Whether this is to give the files their hashes, in place of the store's listing.
    pub fn gives_hashes(&self, store: Capabilities) -> bool {
        !store.lists_hashes || (store.reads_to_hash && self.until.is_some())
    }

    pub fn has_headers(&self, row: u32) -> bool {
        self.has_same_headers && self.present.contains(row)
    }

    /// Gives each of the files that has its report's body that body's MD5. No report is larger than `longest`.
    pub async fn fill_in_hashes(
        &self,
        destination: &Destination,
        index: &Index,
        longest: u64,
        files: &mut [Blob],
    ) -> Result<()> {
        let with_reports = files.iter_mut().filter_map(|file| Some((index.find(&file.name)?, file)));
        let (right, doubtful): (Vec<_>, Vec<_>) = with_reports.partition(|(report, file)| file.md5 == Some(report.md5));
        let (mut unknown, until) = (Vec::new(), self.until.filter(|_| self.root_id == destination.root_id()));
        for (report, file) in doubtful.into_iter().filter(|(_, file)| file.size <= longest) {
            let is_as_left = Some(file.version.modified) < until && self.present.contains(report.row);
            match (is_as_left, self.same.contains(report.row)) {
                (true, false) => {}
                // Where other files show that ETags are hashes, a wrong one is worth a look.
                (true, true) if right.is_empty() => file.md5 = Some(report.md5),
                _ => unknown.push(file),
            }
        }
        let reads = Vec::from_iter(unknown.into_iter().map(|file| read_hash(destination, file)));
        stream::iter(reads).buffer_unordered(READS_AT_ONCE).try_collect().await
    }
}

async fn read_hash(destination: &Destination, file: &mut Blob) -> Result<()> {
    file.md5 = destination.md5_of(file).await?;
    Ok(())
}
