//! Reads shares of the source, once, and stores what each gives as a [`Piece`].

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::build::BuildSettings;
use super::layout::{Layout, Share};
use super::piece::{Piece, Segment};
use super::segment_builder::SegmentBuilder;
use crate::source::{self, Body, ReadOptions, Source, TableHead};
use crate::storage::{PutOptions, Upload};
use crate::telemetry::Progress;
use crate::work::{Error, File, REQUESTS_AT_ONCE, Result, WorkArea, copy, data};

/// Each share in progress holds its parts and a segment.
const SHARES_AT_ONCE: usize = 4;

pub struct Conversion<'a> {
    pub work: &'a WorkArea,
    pub source: &'a Source,
    pub epoch: u64,
    pub layout: &'a Layout,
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
    piece: Piece,
    builder: SegmentBuilder<'a>,
    /// The part itself or its copy, if rows can stay where they are in that.
    in_place: Option<File>,
}

impl Conversion<'_> {
    /// The pieces of one task. They are not whole if it was halted.
    pub async fn convert(&self, task: usize) -> Result<Vec<Piece>> {
        let shares = self.layout.conversions.get(task).map_or(&[][..], Vec::as_slice);
        stream::iter(0..shares.len()).map(|at| self.piece(at, &shares[at])).buffered(SHARES_AT_ONCE).try_collect().await
    }

    async fn piece(&self, number: usize, share: &Share) -> Result<Piece> {
        let resumed = self.checkpoint.converted.lock().get(&number).cloned();
        let Converted { piece, part: first_part, rows: rows_done } = resumed.unwrap_or_else(|| {
            let (parts, inputs) = (share.parts.clone(), self.layout.inputs(share.parts.clone(), self.settings));
            Converted { piece: Piece { inputs, parts, ..Piece::default() }, part: share.parts.start, rows: 0 }
        });
        let in_place = share.bytes.as_ref().and_then(|_| self.whole_part(share.parts.start));
        let profiling = self.settings.profiling();
        let builder =
            SegmentBuilder::new(self.settings.rules, self.settings.withdrawn, profiling.as_ref(), in_place.is_some());
        let mut partial = PartialPiece { number, piece, builder, in_place };

        let fetch = |part| async move { Result::<_>::Ok((part, self.fetch(part, share).await?)) };
        let mut bodies = stream::iter(first_part..share.parts.end).map(fetch).buffered(REQUESTS_AT_ONCE);
        while let Some((part, body)) = bodies.try_next().await? {
            match self.read(&mut partial, share, part, body, if part == first_part { rows_done } else { 0 }).await {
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
        self.end_segment(&mut partial, share.parts.end, 0).await?;
        Ok(partial.piece)
    }

    /// Leaves out the first `rows_done`, which an earlier worker has converted.
    async fn read(
        &self,
        partial: &mut PartialPiece<'_>,
        share: &Share,
        part: usize,
        body: Option<Body>,
        rows_done: u64,
    ) -> Result<()> {
        let reading =
            ReadOptions { bytes: share.bytes.clone(), ..self.settings.rules.read_options(self.settings.withdrawn) };
        let mut rows = self.source.rows(&self.layout.place, &self.layout.parts[part], body, reading).await?;
        if let Some(TableHead { columns, is_guessed, .. }) = rows.head() {
            partial.builder.see_columns(columns);
            let headers = &mut partial.piece.guessed_headers;
            if *is_guessed && headers.iter().all(|(_, known)| known != columns) {
                headers.push((part, columns.clone()));
            }
        }
        let (full, mut rows_read) = (self.layout.sizes.held(self.layout.size), 0);
        while let Some(record) = rows.next().await?.filter(|_| !self.halt.is_cancelled()) {
            rows_read += 1;
            if rows_read > rows_done {
                partial.builder.add_row(part, &record);
            }
            if partial.builder.weight() >= full {
                drop(record);
                self.end_segment(partial, part, rows_read).await?;
            }
        }
        Ok(())
    }

    /// Stores the rows so far, and notes that the piece goes on after so many `rows` of `part`.
    async fn end_segment(&self, partial: &mut PartialPiece<'_>, part: usize, rows: u64) -> Result<()> {
        let built = partial.builder.take();
        if !built.tally.is_empty() {
            partial.piece.segments.push(Segment::save(self.work, self.epoch, built, partial.in_place.as_ref()).await?);
        }
        self.checkpoint.converted.lock().insert(partial.number, Converted { piece: partial.piece.clone(), part, rows });
        Ok(())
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
