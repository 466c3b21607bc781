//! A file with no name, which is gone with its last reader, however the process ends.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use crate::storage;

const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct TemporaryFile {
    file: Arc<Mutex<File>>,
    pub size: u64,
}

impl TemporaryFile {
    pub fn new(file: File, size: u64) -> Self {
        Self { file: Arc::new(Mutex::new(file)), size }
    }

    /// `range` must lie within the file. It has just been written, so reading it does not block for long.
    pub fn bytes(&self, range: Range<u64>) -> storage::Result<Bytes> {
        let (mut file, mut bytes) = (self.file.lock(), vec![0; (range.end - range.start) as usize]);
        let read = file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes.into()).map_err(|cause| storage::Error::of_temporary_file(&cause))
    }

    pub fn stream(&self, range: Range<u64>) -> BoxStream<'static, storage::Result<Bytes>> {
        let (file, starts) = (self.clone(), range.clone().step_by(CHUNK_BYTES as usize));
        stream::iter(starts).map(move |start| file.bytes(start..range.end.min(start + CHUNK_BYTES))).boxed()
    }
}
