//! Reads one version of a file.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};

use super::version::stamped_version_of;
use crate::storage::{Attempt, ETag, Fault, Kind};

/// Just below the size from which the allocator asks the system for fresh pages each time.
const CHUNK_BYTES: u64 = 120 << 10;

/// The file at the start of `range`, and limited to that. It fails if the file is no longer `pin`.
pub(super) fn open(path: &Path, range: Option<Range<u64>>, pin: Option<ETag>) -> Attempt<(Take<File>, fs::Metadata)> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Fault::new(Kind::BlobRefused, "it is not a regular file"));
    }
    let mut file = File::open(path)?;
    let properties = file.metadata()?;
    let current = stamped_version_of(&properties)?.etag;
    if pin.is_some_and(|pin| !pin.matches(&current)) {
        return Err(Fault::new(Kind::ConditionFailed, "it has changed"));
    }
    let range = range.unwrap_or(0..properties.len());
    file.seek(SeekFrom::Start(range.start))?;
    Ok((file.take(range.end - range.start), properties))
}

/// Tokio's own file would copy each chunk once more.
pub(super) fn chunks(file: Take<File>) -> BoxStream<'static, Attempt<Bytes>> {
    let next = |mut file: Take<File>| async move {
        let length = file.limit().min(CHUNK_BYTES);
        if length == 0 {
            return Ok(None);
        }
        #[cfg(target_os = "linux")]
        if let Some(chunk) = read_cached(&mut file, length as usize) {
            tokio::task::coop::consume_budget().await;
            return Ok(Some((chunk, file)));
        }
        // Allocated here, so that no blocking thread grows a heap of its own.
        let mut chunk = Vec::with_capacity(length as usize);
        let read = tokio::task::spawn_blocking(move || {
            file.by_ref().take(length).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then(|| (chunk.into(), file)))
        });
        read.await.map_err(|error| Fault::new(Kind::Refused, error))?
    };
    stream::try_unfold(file, next).boxed()
}

/// What the system has in memory of the next bytes. That cannot block, and so needs no hop to another thread.
#[cfg(target_os = "linux")]
fn read_cached(file: &mut Take<File>, length: usize) -> Option<Bytes> {
    const AT_THE_FILES_POSITION: u64 = u64::MAX;
    let mut chunk = vec![0; length];
    let (buffers, flags) = (&mut [std::io::IoSliceMut::new(&mut chunk)], rustix::io::ReadWriteFlags::NOWAIT);
    let read = rustix::io::preadv2(file.get_ref(), buffers, AT_THE_FILES_POSITION, flags).ok().filter(|it| *it > 0)?;
    file.set_limit(file.limit() - read as u64);
    chunk.truncate(read);
    Some(chunk.into())
}
