//! Cuts the rows of a share into chunks where their content says, so that a row which comes or goes moves no later cut.
//!
//! Each chunk is converted on its own, on any core. One that is as it was yesterday gives yesterday's bundles.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::piece::{Reusable, Segment};
use super::segment_builder::SegmentBuilder;
use crate::mapping::{Profiling, Rules, Withdrawn};
use crate::source::Record;
use crate::storage::{self, Pinned};
use crate::work::{File, Result, WorkArea};

/// What a row takes in memory besides its bytes.
const ROW_OVERHEAD: u64 = 64;
const WIDEST_WINDOW: u64 = 64 << 10;

#[derive(Default)]
pub struct Chunk {
    /// The columns of each header that these rows follow.
    pub headers: Vec<Vec<String>>,
    /// Each with the number of its part.
    rows: Vec<(usize, Record)>,
    bytes: u64,
}

impl Chunk {
    /// Returns whether the chunk ends with this row. Chunks have `usual_bytes` on average, and at most four times that.
    pub fn add(&mut self, part: usize, record: Record, usual_bytes: u64) -> bool {
        let row = record.row.as_deref().unwrap_or_default();
        let (bytes, half) = (row.len() as u64 + record.lines_skipped + ROW_OVERHEAD, usual_bytes.div_ceil(2));
        self.bytes += bytes;
        let is_last = self.bytes >= half && (xxh3_64(row) % half < bytes || self.bytes >= 4 * usual_bytes);
        self.rows.push((part, record));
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
    /// `in_place` is the part itself or its copy, if rows can stay where they are in that.
    pub async fn convert(&self, Chunk { headers, rows, .. }: Chunk, in_place: Option<File>) -> Result<Vec<Segment>> {
        let mut builder =
            SegmentBuilder::new(&self.rules, &self.withdrawn, self.profiling.as_ref(), in_place.is_some());
        headers.iter().for_each(|columns| builder.see_columns(columns));
        let (mut rows, mut segments) = (rows.into_iter(), Vec::new());
        while rows.len() > 0 {
            while builder.weight() < self.segment_bytes
                && let Some((part, record)) = rows.next()
            {
                builder.add_row(part, &record);
            }
            segments
                .push(Segment::save(&self.work, self.epoch, builder.take(), in_place.as_ref(), &self.reusable).await?);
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
