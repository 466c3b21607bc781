//! Parquet rows as JSON. The reader blocks, so it has a thread of its own, and passes rows on in small bundles.
//!
//! It holds one page of each column and one small batch of rows, never a row group.

mod file;
pub mod form;
mod json;
mod meaning;
pub mod notes;
mod schema;
#[cfg(test)]
mod tests;
pub mod time;
#[cfg(test)]
mod type_tests;

use std::ops::Range;

use arrow_array::{Array, StructArray};
use arrow_schema::Fields;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use tokio::sync::mpsc;

use self::file::{AHEAD_BYTES, ParquetFile};
use self::form::{Column, Form};
use self::json::Encoder;
use self::schema::Footer;
pub use self::schema::Footers;
use super::corruption::Corruption;
use super::isolation;
use super::reading::{Body, ReadOptions, Row};
use crate::source::{Error, Result};

const BATCH_BYTES: u64 = 2 << 20;
const MOST_BATCH_ROWS: u64 = 1_024;
/// What one value takes in memory once it is decoded, besides its text.
const VALUE_BYTES: u64 = 16;
const BUNDLE_BYTES: usize = 512 << 10;

/// How a table's rows differ from those in its file.
#[derive(Default)]
pub struct Projection {
    /// The deleted rows are known by their places in the file.
    pub deleted_rows: roaring::RoaringTreemap,
    pub reshape: Option<Reshape>,
}

/// Turns the file's columns into the table's.
pub type Reshape = Box<dyn Fn(Vec<Column>) -> Vec<Column> + Send>;

pub struct ParquetRows {
    bundles: mpsc::Receiver<Result<Vec<Row>>>,
    bundle: std::vec::IntoIter<Row>,
}

impl ParquetRows {
    pub fn open(body: Body, reading: ReadOptions, projection: Projection, footers: Footers) -> Self {
        let (sender, bundles) = mpsc::channel(2);
        let (key, file) = (body.identity(), ParquetFile::new(body));
        tokio::task::spawn_blocking(move || {
            let send = |bundle| sender.blocking_send(Ok(bundle)).is_ok();
            let read = isolation::catch(|| read(&file, &*footers.of(&file, key)?, &reading, &projection, send))
                .unwrap_or_else(|panic| Err(Corruption::of_parquet(panic)));
            // A failure of the store is no fault of the file's, though the reader cannot tell them apart.
            if let Some(error) = file.take_failure().map(Error::Storage).or(read.err().map(Error::Corrupt)) {
                let _ = sender.blocking_send(Err(error));
            }
        });
        Self { bundles, bundle: Vec::new().into_iter() }
    }

    pub async fn next(&mut self) -> Result<Option<Row>> {
        loop {
            if let Some(row) = self.bundle.next() {
                return Ok(Some(row));
            }
            let Some(bundle) = self.bundles.recv().await else { return Ok(None) };
            self.bundle = bundle?.into_iter();
        }
    }
}

/// Stops early once `send` says that nobody listens.
fn read(
    file: &ParquetFile,
    footer: &Footer,
    reading: &ReadOptions,
    projection: &Projection,
    send: impl Fn(Vec<Row>) -> bool,
) -> Result<(), Corruption> {
    let (columns, metadata) = (columns(footer, projection, reading)?, &footer.metadata);
    let (mut groups, mut next_row) = (Vec::new(), 0);
    for (number, group) in metadata.metadata().row_groups().iter().enumerate() {
        let rows = next_row..next_row + u64::try_from(group.num_rows()).map_err(Corruption::of_parquet)?;
        next_row = rows.end;
        if !rows.is_empty() && starts_in(group, reading.bytes.as_ref(), file.size()) {
            groups.push((number, group, rows));
        }
    }
    let (mut encoder, mut held) = (Encoder::new(reading), 0..0);
    for (at, (number, group, rows)) in groups.iter().cloned().enumerate() {
        let span = span_of(group);
        if span.end - span.start > AHEAD_BYTES {
            file.expect(group.columns().iter().map(stretch_of));
            held = 0..0;
        } else if span.start < held.start || span.end > held.end {
            // Small row groups are fetched together, or 10,000 of them would take as many requests.
            let ends = groups[at..].iter().map(|(_, group, _)| span_of(group).end);
            held = span.start..ends.take_while(|end| *end <= span.start + AHEAD_BYTES).max().unwrap_or(span.end);
            file.hold(held.clone()).map_err(Corruption::of_parquet)?;
        }
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
        let batches = reader.with_row_groups(vec![number]).with_batch_size(batch_rows(group, reading)?).build();
        let mut numbers = rows;
        for batch in batches.map_err(Corruption::of_parquet)? {
            let table = StructArray::from(batch.map_err(Corruption::of_parquet)?);
            let kept =
                (0..table.len()).zip(numbers.by_ref()).filter(|(_, number)| !projection.deleted_rows.contains(*number));
            let (mut bundle, mut bytes) = (Vec::new(), 0);
            for (at, number) in kept {
                let row = encoder.row(&columns, &table, at, number)?;
                bytes += row.as_ref().map_or(0, Bytes::len);
                bundle.push(row);
                if bytes >= BUNDLE_BYTES {
                    bytes = 0;
                    if !send(std::mem::take(&mut bundle)) {
                        return Ok(());
                    }
                }
            }
            if !send(bundle) {
                return Ok(());
            }
        }
        if !numbers.is_empty() {
            return Err(Corruption::of_parquet("a row group has fewer rows than it says"));
        }
    }
    Ok(())
}

fn stretch_of(column: &ColumnChunkMetaData) -> Range<u64> {
    let (start, length) = column.byte_range();
    start..start + length
}

fn span_of(group: &RowGroupMetaData) -> Range<u64> {
    let stretches = group.columns().iter().map(stretch_of);
    stretches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Each row group starts in just one of the ranges that a file is cut into.
fn starts_in(group: &RowGroupMetaData, bytes: Option<&Range<u64>>, file_size: u64) -> bool {
    let start = group.columns().first().map_or(0, |column| column.data_page_offset().max(0) as u64);
    bytes.is_none_or(|bytes| bytes.contains(&start.min(file_size - 1)))
}

/// Refuses a row group whose rows are too large on average, before any is decoded.
fn batch_rows(group: &RowGroupMetaData, reading: &ReadOptions) -> Result<usize, Corruption> {
    let decoded = |column: &ColumnChunkMetaData| {
        (column.num_values() as u64).saturating_mul(VALUE_BYTES).saturating_add(column.uncompressed_size() as u64)
    };
    let row_bytes = group.columns().iter().map(decoded).fold(0, u64::saturating_add) / group.num_rows() as u64;
    if row_bytes > reading.most_wasted_bytes() {
        return Err(Corruption::Expands(reading.max_row_bytes));
    }
    Ok((BATCH_BYTES / row_bytes.max(1)).clamp(1, MOST_BATCH_ROWS) as usize)
}

/// A file with a column that has no JSON form is refused before any row is read.
fn columns(footer: &Footer, projection: &Projection, reading: &ReadOptions) -> Result<Vec<Column>, Corruption> {
    let mut columns = match &projection.reshape {
        Some(reshape) => reshape(footer.columns_with(&Fields::empty())),
        None => footer.columns()?,
    };
    if let Some(is_needless) = &reading.is_needless {
        columns.iter_mut().for_each(|column| column.form.withhold(&column.name, &**is_needless));
    }
    match Form::Struct(columns.clone()).refusal() {
        Some((path, what)) => Err(Corruption::NoJsonForm { column: path.join("."), what: what.into() }),
        None => Ok(columns),
    }
}
