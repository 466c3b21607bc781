//! Reads a catalog's rows and entries back, and gives out only what is still as it was stored.

use std::ops::Range;

use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Catalog, ranges};
use super::document::SnapshotId;
use super::entries::{Entries, Entry};
use super::index::{Index, IndexBuilder};
use super::name_hash::LetterCase;
use super::piece::Bundle;
use super::row_set::RowSet;
use crate::storage;
use crate::work::{Error, Result, WorkArea};

/// Their entries may be a few megabytes each, unless the bundles are small.
const BUNDLES_AHEAD: [usize; 2] = [4, 32];
const SMALL_BUNDLE_ROWS: usize = 500;
/// Fetching so many bytes that are not wanted is cheaper than another request.
const LONGEST_GAP: u64 = 32 << 10;

/// A report or a list's item, as it was stored.
pub struct NamedRow {
    /// Its place among all that were asked for by one [`StoredRows`].
    pub number: u32,
    pub name: String,
    pub json: Vec<u8>,
}

/// A run of bundles, with their rows numbered through.
pub struct StoredRows<'a> {
    work: &'a WorkArea,
    bundles: Vec<(Range<u32>, &'a Bundle)>,
    /// For each bundle, its endpoint if it has just one.
    endpoints: Vec<Option<usize>>,
    /// The rows that give no report.
    pub losers: RowSet,
}

impl<'a> StoredRows<'a> {
    /// What is published. Lists are among them once the shuffle has made those.
    pub fn of_reports(work: &'a WorkArea, catalog: &'a Catalog) -> Self {
        Self { losers: catalog.losers.clone(), ..Self::new(work, catalog.reports()) }
    }

    pub fn new(work: &'a WorkArea, all: impl Iterator<Item = (Option<usize>, &'a Bundle)>) -> Self {
        let (endpoints, bundles): (_, Vec<&Bundle>) = all.unzip();
        let bundles = ranges(bundles.iter().map(|it| it.count)).into_iter().zip(bundles).collect();
        Self { work, bundles, endpoints, losers: RowSet::default() }
    }

    pub fn endpoint_of(&self, row: u32) -> Option<usize> {
        *self.endpoints.get(self.bundles.partition_point(|(rows, _)| rows.end <= row))?
    }

    pub fn count(&self) -> u32 {
        self.bundles.last().map_or(0, |(rows, _)| rows.end)
    }

    /// Those of the bundles that are wanted.
    pub fn within(&self, is_wanted: impl Fn(&Bundle) -> bool) -> RowSet {
        RowSet(self.bundles.iter().filter(|(_, it)| is_wanted(it)).flat_map(|(rows, _)| rows.clone()).collect())
    }

    fn ahead(&self) -> usize {
        BUNDLES_AHEAD[usize::from(self.bundles.iter().all(|(rows, _)| rows.len() <= SMALL_BUNDLE_ROWS))]
    }

    /// Each bundle's entries in turn, with the number of its first row.
    pub fn entries(&self) -> BoxStream<'_, Result<(u32, Entries)>> {
        let read = move |at: usize| async move {
            let (rows, bundle) = &self.bundles[at];
            Ok((rows.start, bundle.load_entries(self.work).await?))
        };
        stream::iter(0..self.bundles.len()).map(read).buffered(self.ahead()).boxed()
    }

    /// Those of a bundle's entries that become reports, each with the number of its row.
    pub fn winners<'e>(&self, (first_row, entries): &'e (u32, Entries)) -> impl Iterator<Item = (u32, Entry<'e>)> {
        (*first_row..).zip(entries.iter()).filter(|(row, _)| !self.losers.contains(*row))
    }

    /// Visits the entry of each row that becomes a report.
    pub async fn each_report<E: From<Error>>(
        &self,
        mut visit: impl FnMut(u32, Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut bundles = self.entries();
        while let Some(bundle) = bundles.try_next().await? {
            self.winners(&bundle).try_for_each(|(row, entry)| visit(row, entry))?;
        }
        Ok(())
    }

    /// The name of each report.
    pub fn names(&self) -> BoxStream<'_, Result<String>> {
        let names_in = |bundle| Vec::from_iter(self.winners(&bundle).map(|(_, entry)| entry.name.to_owned()));
        self.entries().map_ok(move |bundle| stream::iter(names_in(bundle)).map(Ok)).try_flatten().boxed()
    }

    /// An index that matches names as such a destination does.
    pub async fn index(&self, case: LetterCase) -> Result<Index> {
        let (mut index, mut bundles) = (IndexBuilder::new(self.count().into(), case), self.entries());
        while let Some((_, entries)) = bundles.try_next().await? {
            index.add(&entries);
        }
        Ok(index.build().await)
    }

    /// A few rows from anywhere, in order. What lies far between them is not fetched.
    pub async fn pick(&self, wanted: &RowSet) -> Result<Vec<NamedRow>> {
        let bundles = (0..self.bundles.len()).filter(|at| wanted.range_cardinality(self.bundles[*at].0.clone()) > 0);
        let picked = stream::iter(Vec::from_iter(bundles)).map(|at| self.pick_from(at, wanted)).buffered(self.ahead());
        picked.try_concat().await
    }

    async fn pick_from(&self, at: usize, wanted: &RowSet) -> Result<Vec<NamedRow>> {
        let (rows, bundle) = &self.bundles[at];
        let (entries, file) = futures::try_join!(bundle.load_entries(self.work), self.work.open(&bundle.bodies))?;
        let places = Vec::from_iter(rows.clone().zip(entries.iter()).filter(|(row, _)| wanted.contains(*row)));
        let mut reads = Vec::new();
        for run in places.chunk_by(|(_, a), (_, b)| b.offset < a.end() + LONGEST_GAP) {
            let (file, start) = (&file, run[0].1.offset);
            reads.push(async move {
                let bytes = file.bytes(start..run[run.len() - 1].1.end()).await?;
                let row = |(number, entry): &(u32, Entry)| {
                    let json = bytes.get((entry.offset - start) as usize..(entry.end() - start) as usize);
                    let json = json
                        .filter(|it| xxh3_64(it) == entry.checksum)
                        .ok_or_else(|| self.work.missing(&bundle.bodies.name))?;
                    Ok(NamedRow { number: *number, name: entry.name.to_owned(), json: json.into() })
                };
                run.iter().map(row).collect::<Result<Vec<_>>>()
            });
        }
        stream::iter(reads).buffered(8).try_concat().await
    }

    /// The rows of these numbers, in order.
    pub fn read<'s>(&'s self, wanted: &'s RowSet) -> BoxStream<'s, Result<NamedRow>> {
        let bundles = (0..self.bundles.len()).filter(|at| wanted.range_cardinality(self.bundles[*at].0.clone()) > 0);
        let open = move |at: usize| async move {
            let reader = BundleReader::open(self.work, &self.bundles[at], wanted).await?;
            let next =
                |mut reader: BundleReader<'s>| async { Result::<_>::Ok(reader.next().await?.map(|row| (row, reader))) };
            Result::<_>::Ok(stream::try_unfold(reader, next))
        };
        stream::iter(Vec::from_iter(bundles)).map(open).buffered(self.ahead().min(8)).try_flatten().boxed()
    }
}

/// A snapshot's reports, and their names as a destination of some letter case matches them.
#[derive(Default)]
pub struct Reports {
    pub catalog: Catalog,
    pub index: Index,
}

impl Reports {
    pub async fn load(work: &WorkArea, snapshot: &SnapshotId, case: LetterCase) -> Result<Self> {
        let (_, catalog) = snapshot.open(work).await?;
        Ok(Self { index: StoredRows::of_reports(work, &catalog).index(case).await?, catalog })
    }

    pub fn rows<'a>(&'a self, work: &'a WorkArea) -> StoredRows<'a> {
        StoredRows::of_reports(work, &self.catalog)
    }
}

struct BundleReader<'a> {
    work: &'a WorkArea,
    bundle: &'a Bundle,
    wanted: &'a RowSet,
    entries: Entries,
    /// The next entry: where it starts, and the number of its row.
    next_entry: usize,
    rows: Range<u32>,
    chunks: BoxStream<'static, storage::Result<Bytes>>,
    chunk: Bytes,
    /// Where `chunk` starts in the file.
    offset: u64,
}

impl<'a> BundleReader<'a> {
    /// Reads no byte before the first row that is wanted, or after the last.
    async fn open(work: &'a WorkArea, (rows, bundle): &(Range<u32>, &'a Bundle), wanted: &'a RowSet) -> Result<Self> {
        let (entries, file) = futures::try_join!(bundle.load_entries(work), work.open(&bundle.bodies))?;
        let places = rows.clone().zip(entries.iter()).filter(|(row, _)| wanted.contains(*row));
        let span =
            places.map(|(_, it)| it.offset..it.end()).reduce(|first, last| first.start..last.end).unwrap_or_default();
        let (offset, chunks, rows) = (span.start, file.stream(span), rows.clone());
        Ok(Self { work, bundle, wanted, entries, next_entry: 0, rows, chunks, chunk: Bytes::new(), offset })
    }

    async fn next(&mut self) -> Result<Option<NamedRow>> {
        let damaged = || self.work.missing(&self.bundle.bodies.name);
        let (number, entry) = loop {
            match self.rows.next().zip(self.entries.next_from(&mut self.next_entry)) {
                Some((number, entry)) if self.wanted.contains(number) => break (number, entry),
                Some(_) => {}
                None => return Ok(None),
            }
        };
        // Copied, so that one slow write cannot keep a whole network buffer alive.
        let mut json = Vec::with_capacity(entry.length as usize);
        while self.offset < entry.end() {
            if self.chunk.is_empty() {
                self.chunk = self.chunks.try_next().await?.ok_or_else(damaged)?;
            }
            let is_within_row = self.offset >= entry.offset;
            let boundary = if is_within_row { entry.end() } else { entry.offset };
            let length = self.chunk.len().min((boundary - self.offset) as usize);
            if is_within_row {
                json.extend_from_slice(&self.chunk[..length]);
            }
            self.chunk.advance(length);
            self.offset += length as u64;
        }
        let is_intact = xxh3_64(&json) == entry.checksum;
        is_intact.then(|| Some(NamedRow { number, name: entry.name.to_owned(), json })).ok_or_else(damaged)
    }
}
