//! A part for the blocking reader, which asks for a page header here and a page there. Each byte is fetched once.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use tokio::runtime::Handle;

use crate::source::formats::reading::Body;
use crate::storage;

/// What is fetched ahead of the reader, for all columns together.
pub const AHEAD_BYTES: u64 = 8 << 20;
const LEAST_FETCH_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub struct ParquetFile(Arc<Shared>);

struct Shared {
    body: Body,
    runtime: Handle,
    /// The fetched ranges are keyed by where they end.
    regions: Mutex<BTreeMap<u64, Region>>,
    failure: Mutex<Option<storage::Error>>,
}

/// A stretch of the file that is read from front to back, and the bytes of it that are at hand.
#[derive(Default)]
struct Region {
    start: u64,
    held_from: u64,
    held: Bytes,
}

impl ParquetFile {
    pub fn new(body: Body) -> Self {
        let (regions, failure) = Default::default();
        Self(Arc::new(Shared { body, runtime: Handle::current(), regions, failure }))
    }

    pub fn size(&self) -> u64 {
        self.0.body.size()
    }

    pub fn take_failure(&self) -> Option<storage::Error> {
        self.0.failure.lock().take()
    }

    /// These stretches are about to be read side by side.
    pub fn expect(&self, stretches: impl IntoIterator<Item = Range<u64>>) {
        let region = |it: Range<u64>| (it.end.min(self.size()), Region { start: it.start, ..Region::default() });
        *self.0.regions.lock() = stretches.into_iter().map(region).collect();
    }

    /// Fetches a small stretch in one request, to be read in any order.
    pub fn hold(&self, stretch: Range<u64>) -> io::Result<()> {
        self.expect([stretch.clone()]);
        self.bytes_from(stretch.start, 1).map(drop)
    }

    fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.0.runtime.block_on(self.0.body.bytes(range)).map_err(|error| {
            *self.0.failure.lock() = Some(error);
            io::Error::other("the store failed")
        })
    }

    /// At least `length` bytes from `offset`, if the file has them.
    fn bytes_from(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        if offset >= self.size() {
            return Ok(Bytes::new());
        }
        let (mut regions, end) = (self.0.regions.lock(), offset + length);
        let ahead = (AHEAD_BYTES / regions.len().max(1) as u64).max(LEAST_FETCH_BYTES);
        let Some((&region_end, region)) = regions.range_mut(offset + 1..).next().filter(|(_, it)| it.start <= offset)
        else {
            return self.fetch(offset..end);
        };
        let skipped = offset.checked_sub(region.held_from).filter(|skipped| *skipped <= region.held.len() as u64);
        let at_hand = skipped.map(|skipped| region.held.slice(skipped as usize..)).unwrap_or_default();
        if at_hand.len() as u64 >= length {
            return Ok(at_hand);
        }
        region.held = Bytes::new();
        let more = self.fetch(offset + at_hand.len() as u64..end.max(region_end.min(end + ahead)))?;
        region.held = if at_hand.is_empty() { more } else { [at_hand, more].concat().into() };
        region.held_from = offset;
        Ok(region.held.clone())
    }
}

impl Length for ParquetFile {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for ParquetFile {
    type T = RegionReader;

    fn get_read(&self, offset: u64) -> Result<RegionReader, ParquetError> {
        Ok(RegionReader { file: self.clone(), offset })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.size() {
            return Err(ParquetError::EOF("it points past its own end".into()));
        }
        let bytes = self.bytes_from(start, length as u64)?;
        // A page that is a slice would keep all that was fetched with it alive.
        Ok(if bytes.len() > 2 * length { Bytes::copy_from_slice(&bytes[..length]) } else { bytes.slice(..length) })
    }
}

pub struct RegionReader {
    file: ParquetFile,
    offset: u64,
}

impl Read for RegionReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (&self.file.bytes_from(self.offset, buffer.len() as u64)?[..]).read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}
