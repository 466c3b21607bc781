//! Cuts the rows of a share into chunks where their content says, so that a row which comes or goes moves no later cut.
//!
//! Each chunk can be converted on its own. One that is as it was yesterday gives yesterday's bundles.

use std::ops::Range;

use bytes::BytesMut;
use xxhash_rust::xxh3::xxh3_64;

use super::piece::{Reusable, Segment};
use super::segment_builder::SegmentBuilder;
use crate::mapping::{Profiling, Rules, Withdrawn};
use crate::source::Record;
use crate::storage::{self, Pinned};
use crate::work::{File, Result, WorkArea};

/// What a row takes in memory besides its bytes.
const ROW_OVERHEAD: u64 = 64;
/// Each segment has a profile, which takes about a quarter of this for each member.
const LEAST_BYTES_PER_MEMBER: u64 = 1 << 10;
const WIDEST_WINDOW: u64 = 64 << 10;
const BLOCK_BYTES: usize = 64 << 10;

/// Rows that are held until another core converts them.
pub struct Chunk {
    /// The columns of the header, if these rows are the first after it.
    columns: Option<Vec<String>>,
    rows: Vec<Record>,
    /// The rest of the block that the next rows go to.
    block: BytesMut,
}

impl Chunk {
    pub fn new(columns: Option<Vec<String>>) -> Self {
        Self { columns, rows: Vec::new(), block: BytesMut::with_capacity(BLOCK_BYTES) }
    }

    /// Rows are copied to large blocks, since it is slow to free many small ones on another thread.
    pub fn add(&mut self, mut record: Record) {
        if let Ok(row) = &mut record.row {
            self.block.extend_from_slice(row);
            *row = self.block.split().freeze();
        }
        self.rows.push(record);
    }
}

pub struct Cutter {
    /// Chunks have so many bytes on average, and at most four times that unless their rows are very wide.
    usual_bytes: u64,
    /// No row is so wide that its chunk needs more.
    enough_bytes: u64,
    bytes: u64,
}

impl Cutter {
    pub fn new(usual_bytes: u64, enough_bytes: u64) -> Self {
        Self { usual_bytes, enough_bytes, bytes: 0 }
    }

    /// Call it for each row in turn.
    pub fn cuts_after(&mut self, record: &Record) -> bool {
        let row = record.row.as_deref().unwrap_or_default();
        let (bytes, half) = (row.len() as u64 + record.lines_skipped + ROW_OVERHEAD, self.usual_bytes.div_ceil(2));
        self.bytes += bytes;
        let outweighs_its_profile = || {
            let most_members = memchr::memchr_iter(b':', row).count() as u64;
            self.bytes >= self.enough_bytes.min(most_members * LEAST_BYTES_PER_MEMBER)
        };
        let is_last = self.bytes >= half
            && (xxh3_64(row) % half < bytes || self.bytes >= 4 * self.usual_bytes)
            && outweighs_its_profile();
        if is_last {
            self.bytes = 0;
        }
        is_last
    }
}

/// All that converting a chunk needs.
pub struct ChunkConverter {
    pub work: WorkArea,
    pub epoch: u64,
    pub rules: Rules,
    pub withdrawn: Withdrawn,
    pub profiling: Option<Profiling>,
    pub reusable: Reusable,
    /// A chunk that gives more than this gives several segments.
    pub segment_bytes: u64,
}

impl ChunkConverter {
    pub fn builder(&self, has_their_part: bool) -> SegmentBuilder<'_> {
        SegmentBuilder::new(&self.rules, &self.withdrawn, self.profiling.as_ref(), has_their_part)
    }

    pub fn is_full(&self, builder: &SegmentBuilder) -> bool {
        builder.weight() >= self.segment_bytes
    }

    /// `in_place` is the part itself or its copy, if rows can stay where they are in that.
    pub async fn save(&self, builder: &mut SegmentBuilder<'_>, in_place: Option<&File>) -> Result<Segment> {
        Segment::save(&self.work, self.epoch, builder.take(), in_place, &self.reusable).await
    }

    pub async fn convert(
        &self,
        part: usize,
        Chunk { columns, rows, .. }: Chunk,
        in_place: Option<File>,
    ) -> Result<Vec<Segment>> {
        let (mut builder, mut segments, last) = (self.builder(in_place.is_some()), Vec::new(), rows.len());
        columns.inspect(|columns| builder.see_columns(columns));
        for (number, record) in (1..).zip(rows) {
            builder.add_row(part, &record);
            if number == last || self.is_full(&builder) {
                segments.push(self.save(&mut builder, in_place.as_ref()).await?);
            }
        }
        Ok(segments)
    }
}

/// Moves both ends of a range of lines to where the content says. Ranges of `usual_length` that met still meet.
pub async fn align(part: &Pinned, range: Range<u64>, usual_length: u64) -> storage::Result<Range<u64>> {
    let after_least_line = |start: u64| async move {
        if start == 0 {
            return Ok(0);
        }
        let window = part.bytes(start..start + WIDEST_WINDOW.min(usual_length / 16)).await?;
        let ends = Vec::from_iter(memchr::memchr_iter(b'\n', &window));
        let least = ends.windows(2).min_by_key(|line| xxh3_64(&window[line[0]..line[1]]));
        Ok(start + least.map_or(0, |line| line[1] as u64 + 1))
    };
    futures::try_join!(after_least_line(range.start), after_least_line(range.end)).map(|(start, end)| start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_rows_get_larger_chunks_than_long_ones_since_each_chunk_has_a_profile() {
        let chunks = |rest: &str| {
            let mut cutter = Cutter::new(1 << 20, 4 << 20);
            let rows = (0..1_000).map(|id| Ok(format!(r#"{{"id":{id}{rest}}}"#).into()));
            let records = rows.map(|row| Record { lines_skipped: 0, row, offset: None, lacks_line_end: false });
            records.filter(|record| cutter.cuts_after(record)).count()
        };
        let wide = String::from_iter((1_000..5_000).map(|n| format!(r#","m{n}":1"#)));
        let long = format!(r#","text":"{}""#, "x".repeat(wide.len()));
        assert!((8..=10).contains(&chunks(&wide)) && (30..50).contains(&chunks(&long)));
    }
}
