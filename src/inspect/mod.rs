//! Questions about the job, one in each file. Answering them writes nothing to the work area or the destination.
//!
//! Each starts from a [`View`](crate::runtime::View) of the state, and reads the snapshots that it refers to.

pub mod changes;
pub mod diff;
pub mod dry_run;
pub mod explain;
pub mod status;
pub mod verify;

use crate::release::Generation;
use crate::runtime::{Error, Result};
use crate::snapshot::SnapshotId;

/// Format 1 may have left nothing of a generation that NuGet's job published.
pub fn snapshot_of(generation: &Generation) -> Result<&SnapshotId> {
    generation.snapshot.as_ref().ok_or(Error::NoIndex)
}
