//! What tells one version of a file from another.

use std::fs::Metadata;
use std::io;

use chrono::{SubsecRound, TimeDelta, Utc};

use crate::storage::{ETag, Time, Version};

/// A program that sets a file's time to the present has a finer clock than the file system.
const CLOCK_TICK: TimeDelta = TimeDelta::milliseconds(50);

/// By time and size, which a copy of the folder can keep. Enough for the files that we write ourselves.
pub(super) fn version_of(file: &Metadata) -> io::Result<Version> {
    let time = Time::from(file.modified()?);
    let etag = format!("{}.{:09}-{}", time.timestamp(), time.timestamp_subsec_nanos(), file.len());
    Ok(Version { etag: ETag::new(&etag), modified: in_cursor_steps(time) })
}

/// For another program's file, which may be replaced by one of the same time and size.
///
/// One that was dated ahead has the time at which that was done, which is the same at each look.
pub(super) fn stamped_version_of(file: &Metadata) -> io::Result<Version> {
    let version = version_of(file)?;
    let Some(changed) = change_time(file) else { return Ok(version) };
    // Elsewhere `changed` is the creation, which any file that grows is dated after.
    let latest_true_time = if cfg!(unix) { changed } else { Utc::now() };
    let is_dated_ahead = version.modified - latest_true_time > CLOCK_TICK;
    let modified = if is_dated_ahead { in_cursor_steps(changed) } else { version.modified };
    Ok(Version { etag: version.etag.with_stamp(changed), modified })
}

/// A cursor counts in steps of 100 ns, and must be able to equal a marker's time.
fn in_cursor_steps(time: Time) -> Time {
    time.trunc_subsecs(7)
}

#[cfg(unix)]
pub(super) fn change_time(file: &Metadata) -> Option<Time> {
    use std::os::unix::fs::MetadataExt;
    Time::from_timestamp(file.ctime(), file.ctime_nsec().try_into().ok()?)
}

/// The nearest that the standard library gives.
#[cfg(not(unix))]
pub(super) fn change_time(file: &Metadata) -> Option<Time> {
    file.created().ok().map(Time::from)
}

/// When a folder was renamed, unless its entries have changed since. Its files' own times do not show that.
pub(super) fn time_of_move(folder: &Metadata) -> Option<Time> {
    change_time(folder).filter(|changed| folder.modified().is_ok_and(|modified| Time::from(modified) < *changed))
}
