//! Reads shares of the source, once, and stores what each gives as a [`Piece`].

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::build::BuildSettings;
use super::catalog::Catalog;
use super::chunk::{self, Chunk, ChunkConverter, Cutter};
use super::layout::{Layout, Share};
use super::piece::{Piece, Reusable, Segment};
use super::segment_builder::SegmentBuilder;
use crate::source::{self, Body, Format, ReadOptions, Rows, Source, TableHead};
use crate::storage::{PutOptions, Upload};
use crate::telemetry::Progress;
use crate::work::{Error, File, REQUESTS_AT_ONCE, Result, WorkArea, copy, data};

/// Each share in progress holds its parts and a segment.
const SHARES_AT_ONCE: usize = 4;
const MOST_CHUNKS_AHEAD: usize = 4;

pub struct Conversion<'a> {
    pub work: &'a WorkArea,
    pub source: &'a Source,
    pub epoch: u64,
    pub layout: &'a Layout,
    /// A bundle that this has already is not stored again.
    pub previous: &'a Catalog,
    pub settings: BuildSettings<'a>,
    pub checkpoint: &'a ConvertCheckpoint,
    pub halt: &'a CancellationToken,
    pub progress: &'a Progress,
}

/// How far one task has come.
#[derive(Default, Serialize, Deserialize)]
pub struct ConvertCheckpoint {
    /// Each share that is begun, by its place in the task.
    converted: Mutex<BTreeMap<usize, Converted>>,
    upload: Upload,
}

/// The segments of a piece that are stored so far.
#[derive(Clone, Serialize, Deserialize)]
struct Converted {
    piece: Piece,
    /// The part to go on with, and how many of its rows are in the piece.
    part: usize,
    rows: u64,
}

/// A piece while it is made.
struct PartialPiece<'a> {
    /// Its share's place in the task.
    number: usize,
    share: &'a Share,
    piece: Piece,
    converter: &'a Arc<ChunkConverter>,
    /// The part itself or its copy, if the share's rows can stay where they are in that.
    in_place: Option<File>,
    builder: SegmentBuilder<'a>,
    cutter: Cutter,
}

struct PendingChunk {
    converting: AbortOnDropHandle<Result<Vec<Segment>>>,
    /// It ends after so many rows of its part.
    rows: u64,
}

impl Conversion<'_> {
    /// The pieces of one task. They are not whole if it was halted.
    pub async fn convert(&self, task: usize) -> Result<Vec<Piece>> {
        let converter = Arc::new(ChunkConverter {
            work: self.work.clone(),
            epoch: self.epoch,
            rules: self.settings.rules.clone(),
            withdrawn: self.settings.withdrawn.clone(),
            profiling: self.settings.profiling(),
            reusable: Reusable::of(self.previous.segments().flat_map(|it| &it.outputs)),
            segment_bytes: self.layout.sizes.held(self.layout.size),
        });
        let shares = self.layout.conversions.get(task).map_or(&[][..], Vec::as_slice);
        stream::iter(0..shares.len())
            .map(|at| self.piece(at, &shares[at], &converter))
            .buffered(SHARES_AT_ONCE)
            .try_collect()
            .await
    }

    async fn piece(&self, number: usize, share: &Share, converter: &Arc<ChunkConverter>) -> Result<Piece> {
        let resumed = self.checkpoint.converted.lock().get(&number).cloned();
        let Converted { piece, part: first_part, rows: rows_done } = resumed.unwrap_or_else(|| {
            let (parts, inputs) = (share.parts.clone(), self.layout.inputs(share.parts.clone(), self.settings));
            Converted { piece: Piece { inputs, parts, ..Piece::default() }, part: share.parts.start, rows: 0 }
        });
        let in_place = share.bytes.as_ref().and_then(|_| self.whole_part(share.parts.start));
        let builder = converter.builder(in_place.is_some());
        let cutter = Cutter::new(self.layout.chunk_bytes(), self.layout.sizes.segment);
        let mut partial = PartialPiece { number, share, piece, converter, in_place, builder, cutter };

        let fetch = |part| async move { Result::<_>::Ok((part, self.fetch(part, share).await?)) };
        let mut bodies = stream::iter(first_part..share.parts.end).map(fetch).buffered(REQUESTS_AT_ONCE);
        while let Some((part, body)) = bodies.try_next().await? {
            match self.read(&mut partial, part, body, if part == first_part { rows_done } else { 0 }).await {
                Err(Error::Source(source::Error::Corrupt(why))) => partial.piece.corrupt.push((part, why)),
                result => result?,
            }
            if self.halt.is_cancelled() {
                return Ok(partial.piece);
            }
            self.progress.advance(share.bytes.as_ref().map_or(self.layout.parts[part].size, |it| it.end - it.start));
        }
        let copied = share.parts.clone().filter(|_| self.copies_for(share));
        partial.piece.copies = copied.map(|part| (part, self.copy_name(part))).collect();
        if partial.builder.weight() > 0 {
            self.end_segment(&mut partial, share.parts.end, 0).await?;
        }
        Ok(partial.piece)
    }

    /// Leaves out the first `rows_done`, which an earlier worker has converted.
    async fn read(&self, partial: &mut PartialPiece<'_>, at: usize, body: Option<Body>, rows_done: u64) -> Result<()> {
        let (Layout { place, parts, .. }, rules, mut bytes) =
            (self.layout, self.settings.rules, partial.share.bytes.clone());
        let (part, is_shared) = (&parts[at], self.layout.can_be_cut(&parts[at]));
        let (is_range_of_lines, is_alone) =
            (bytes.is_some() && is_shared && place.format_of(part) != Format::Parquet, bytes.is_some() && !is_shared);
        // Rows that stay in place are not stored, so they gain nothing from small segments that a later snapshot can share.
        let is_stored = !(is_range_of_lines
            && partial.in_place.is_some()
            && rules.shaping.endpoints.iter().all(|it| rules.leave_rows_as_they_are(it)));
        if let Some(range) = bytes.as_mut().filter(|_| is_range_of_lines && is_stored) {
            *range =
                chunk::align(&self.source.folder_of(place).pin(part), range.clone(), self.layout.range_bytes()).await?;
        }
        let reading = ReadOptions { bytes, ..rules.read_options(self.settings.withdrawn) };
        let mut rows = self.source.rows(place, part, body, reading).await?;
        if let Some(TableHead { columns, is_guessed, .. }) = rows.head() {
            partial.builder.see_columns(columns);
            let headers = &mut partial.piece.guessed_headers;
            if *is_guessed && headers.iter().all(|(_, known)| known != columns) {
                headers.push((at, columns.clone()));
            }
        }
        for _ in 0..rows_done {
            rows.next().await?;
            rows.note_good_row();
            if self.halt.is_cancelled() {
                return Ok(());
            }
        }
        if is_alone {
            return self.convert_on_other_cores(partial, at, rows, rows_done).await;
        }
        let mut rows_read = rows_done;
        while let Some(record) = rows.next().await?.filter(|_| !self.halt.is_cancelled()) {
            partial.builder.add_row(at, &record);
            rows_read += 1;
            let is_cut =
                (is_stored && partial.cutter.cuts_after(&record)) || partial.converter.is_full(&partial.builder);
            if is_cut && self.end_segment(partial, at, rows_read).await? {
                rows.note_good_row();
            }
        }
        Ok(())
    }

    /// For a large part that only one task can read. This one finds the rows, and goes on while its chunks are converted.
    async fn convert_on_other_cores(
        &self,
        partial: &mut PartialPiece<'_>,
        part: usize,
        mut rows: Rows,
        mut rows_read: u64,
    ) -> Result<()> {
        let most_pending = std::thread::available_parallelism().map_or(1, |cores| MOST_CHUNKS_AHEAD.min(cores.get()));
        let (mut chunk, mut pending) = (Chunk::new(rows.head().map(|it| it.columns.clone())), VecDeque::new());
        while !self.halt.is_cancelled() {
            let record = rows.next().await?;
            let (is_over, is_cut) = (record.is_none(), record.as_ref().is_none_or(|it| partial.cutter.cuts_after(it)));
            if let Some(record) = record {
                chunk.add(record);
                rows_read += 1;
            }
            if !is_cut {
                continue;
            }
            let (converter, whole, in_place) = (
                Arc::clone(partial.converter),
                std::mem::replace(&mut chunk, Chunk::new(None)),
                partial.in_place.clone(),
            );
            let converting = tokio::spawn(async move {
                // Tokio starts a new task on its parent's thread, where it would keep the parent waiting.
                tokio::task::yield_now().await;
                converter.convert(part, whole, in_place).await
            });
            pending.push_back(PendingChunk { converting: AbortOnDropHandle::new(converting), rows: rows_read });
            while (is_over || pending.len() > most_pending)
                && let Some(oldest) = pending.pop_front()
            {
                let segments =
                    oldest.converting.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
                if self.add_segments(partial, segments, part, oldest.rows) {
                    rows.note_good_row();
                }
            }
            if is_over {
                break;
            }
        }
        Ok(())
    }

    /// Stores what the builder has. It returns as [`add_segments`](Self::add_segments) does.
    async fn end_segment(&self, partial: &mut PartialPiece<'_>, part: usize, rows: u64) -> Result<bool> {
        let segment = partial.converter.save(&mut partial.builder, partial.in_place.as_ref()).await?;
        Ok(self.add_segments(partial, vec![segment], part, rows))
    }

    /// The piece then goes on after so many `rows` of `part`. Returns whether the segments have a row that was not rejected.
    fn add_segments(&self, partial: &mut PartialPiece<'_>, segments: Vec<Segment>, part: usize, rows: u64) -> bool {
        let has_good_rows = segments.iter().flat_map(|it| &it.tally).any(|it| it.counts.rows() > it.counts.rejected);
        partial.piece.segments.extend(segments);
        self.checkpoint.converted.lock().insert(partial.number, Converted { piece: partial.piece.clone(), part, rows });
        has_good_rows
    }

    /// A file that has the part's bytes for as long as the piece is needed.
    fn whole_part(&self, at: usize) -> Option<File> {
        let (part, is_in_source) = (&self.layout.parts[at], self.work.is_scratch());
        let name = match is_in_source {
            true => self.source.folder_of(&self.layout.place).name_of(part),
            false => self.layout.keeps_copies.then(|| self.copy_name(at))?,
        };
        Some(File { name, size: part.size, is_in_source })
    }

    /// Of the ranges of one part, the first makes the copy.
    fn copies_for(&self, share: &Share) -> bool {
        self.layout.keeps_copies && share.bytes.as_ref().is_none_or(|range| range.start == 0)
    }

    fn copy_name(&self, part: usize) -> String {
        format!("{}part-{part}.copy", data::prefix(self.epoch))
    }

    /// Makes any copy. Gives the part's bytes if it is small, and so is read in one request.
    async fn fetch(&self, at: usize, share: &Share) -> Result<Option<Body>> {
        let (part, name) = (&self.layout.parts[at], self.copy_name(at));
        let original = self.source.folder_of(&self.layout.place).pin(part);
        let options = PutOptions { gzip_encoded: part.is_gzip_encoded(), ..PutOptions::default() };
        if share.bytes.is_some() || self.layout.place.lacks(part) || self.layout.place.is_on_the_web() {
            if self.copies_for(share) {
                let options = PutOptions { metadata: copy::label(self.epoch), ..options };
                copy::make(self.work, &name, &original, options, &self.checkpoint.upload).await?;
            }
            return Ok(None);
        }
        let bytes = original.bytes(0..part.size).await?;
        if self.copies_for(share) {
            self.work.put_once(&name, bytes.clone(), options).await?;
        }
        Ok(Some(Body::Held(bytes)))
    }
}
