//! Brings together the rows that give one name, through the work area. [`Shuffle`] says who reads what.
//!
//! A task of any round but the last leaves a run: its rows, bucket by bucket, each with its name. A task of the last
//! leaves a batch of reports.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::job::model::flaw::Flaw;
use crate::job::model::layout::{Batch, File, Seal, Staged};
use crate::job::model::shuffle::Shuffle;
use crate::job::model::summary::Summary;
use crate::job::model::task::{Step, Task};
use crate::job::store::generation::GenerationStore;
use crate::job::store::{REQUESTS_AT_ONCE, results};
use crate::job::{Error, Result};
use crate::reports::{Counts, EntriesBuilder, Entry, Index, NameHash, PartTally, RowReader, Rules, hash_of};
use crate::storage::PutOptions;
use crate::telemetry::Progress;

/// Each holds a batch's worth of rows twice over.
pub const TASKS_AT_ONCE: usize = 2;

#[derive(Serialize, Deserialize)]
struct Run {
    file: File,
    /// The length and the XXH3 of each bucket's rows.
    buckets: Vec<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
struct Groups {
    file: File,
    count: u64,
}

/// Cuts the names into one bucket for each batch, of about even size. The inner error is a group that is too large.
pub async fn cut_buckets(
    store: &GenerationStore,
    summary: &Summary,
    index: &Index,
    rules: &Rules,
) -> Result<Result<Vec<NameHash>, Flaw>> {
    // An array has one bracket, and a comma or a bracket for each row.
    let mut sizes = vec![1_u64; index.reports().len()];
    let mut batches = store.all_entries(summary);
    while let Some((_, entries)) = batches.try_next().await? {
        for (entry, at) in entries.iter().filter_map(|entry| Some((entry, index.position(entry.name)?))) {
            sizes[at] += u64::from(entry.length) + 1;
            if sizes[at] > rules.max_line_bytes as u64 {
                return Ok(Err(Flaw::GroupTooLarge { name: entry.name.to_owned(), limit: rules.max_line_bytes }));
            }
        }
    }
    let bucket_bytes = sizes.iter().sum::<u64>().div_ceil(summary.batches.len().max(1) as u64);
    let (mut starts, mut before) = (Vec::new(), 0);
    for (report, size) in index.reports().iter().zip(sizes) {
        starts.resize((before / bucket_bytes) as usize, report.name);
        before += size;
    }
    Ok(Ok(starts))
}

/// `number` counts through the tasks of all rounds.
pub async fn group(
    store: &GenerationStore,
    batches: usize,
    number: usize,
    rules: &Rules,
    progress: &Progress,
) -> Result<()> {
    let (round, at) = (number / batches, number % batches);
    let task = Task { epoch: store.id, step: Step::Group(number) };
    let buckets =
        if round == 0 { sort_batch(store, at, batches).await? } else { gather(store, batches, round, at).await? };
    if round + 1 < Shuffle::of(batches).rounds() {
        results::save(&store.work, task, &save_run(store, buckets).await?).await?;
    } else {
        let pieces = buckets.into_iter().flatten().collect();
        results::save(&store.work, task, &save_groups(&store.reports(rules), at, pieces, rules).await?).await?;
    }
    progress.advance(1);
    Ok(())
}

/// For each bucket, its rows in order, in one or more pieces.
type Buckets = Vec<Vec<Bytes>>;

async fn sort_batch(store: &GenerationStore, batch: usize, count: usize) -> Result<Buckets> {
    let (summary, staged, entries) = futures::try_join!(store.shared_summary(), store.staged(), store.entries(batch))?;
    let bucket_of = |entry: &Entry| {
        let hash = hash_of(entry.name);
        summary.bucket_starts.partition_point(|start| *start <= hash)
    };
    // Buckets that grew row by row would leave the heap in pieces, and twice as large.
    let mut sizes = vec![0; count];
    for entry in entries.iter() {
        sizes[bucket_of(&entry)] += 2 * size_of::<u32>() + entry.name.len() + entry.length as usize;
    }
    let mut room = BytesMut::zeroed(sizes.iter().sum());
    let mut buckets: Vec<_> = sizes.into_iter().map(|size| room.split_to(size)).collect();
    buckets.iter_mut().for_each(BytesMut::clear);

    if let Some((first, last)) = entries.iter().next().zip(entries.iter().last()) {
        let file = store.open(&staged.batches[batch].file).await?;
        let mut rows = RowReader::new(&file, &first, &last);
        for entry in entries.iter() {
            let row = rows.read(&entry).await.map_err(|trouble| Error::of_publishing(trouble, file.address()))?;
            let bucket = &mut buckets[bucket_of(&entry)];
            for field in [entry.name.as_bytes(), &row] {
                bucket.put_u32(field.len() as u32);
                bucket.put_slice(field);
            }
        }
    }
    Ok(buckets.into_iter().map(|rows| vec![rows.freeze()]).collect())
}

async fn gather(store: &GenerationStore, batches: usize, round: usize, at: usize) -> Result<Buckets> {
    let shuffle = Shuffle::of(batches);
    let wanted = &shuffle.buckets(round, at);
    let read = |input: usize| async move {
        let run: Run =
            results::read(&store.work, Task { epoch: store.id, step: Step::Group((round - 1) * batches + input) })
                .await?;
        let held = || shuffle.buckets(round - 1, input).zip(&run.buckets);
        let bytes_before =
            |end: usize| held().take_while(|(bucket, _)| *bucket < end).map(|(_, (length, _))| length).sum::<u64>();
        let mut bytes =
            store.open(&run.file).await?.bytes(bytes_before(wanted.start)..bytes_before(wanted.end)).await?;

        let mut pieces = Vec::new();
        for (bucket, (length, checksum)) in held().filter(|(bucket, _)| wanted.contains(bucket)) {
            let piece = bytes.split_to(bytes.len().min(*length as usize));
            if xxh3_64(&piece) != *checksum {
                return Err(store.work.damaged(&run.file.name));
            }
            pieces.push((bucket, piece));
        }
        Ok(pieces)
    };
    let mut buckets = vec![Vec::new(); wanted.len()];
    let inputs: Vec<_> = shuffle.inputs(round, at).collect();
    let mut inputs = stream::iter(inputs).map(read).buffered(REQUESTS_AT_ONCE);
    while let Some(pieces) = inputs.try_next().await? {
        pieces.into_iter().for_each(|(bucket, piece)| buckets[bucket - wanted.start].push(piece));
    }
    Ok(buckets)
}

async fn save_run(store: &GenerationStore, buckets: Buckets) -> Result<Run> {
    let mut bytes = Vec::with_capacity(buckets.iter().flatten().map(Bytes::len).sum());
    let mut table = Vec::new();
    for pieces in buckets {
        let start = bytes.len();
        pieces.iter().for_each(|piece| bytes.extend_from_slice(piece));
        table.push(((bytes.len() - start) as u64, xxh3_64(&bytes[start..])));
    }
    let (checksum, size) = (xxh3_64(&bytes), bytes.len() as u64);
    let name = format!("{}runs/{checksum:016x}", results::folder(store.id));
    store.work.put_once(&name, bytes, PutOptions::default()).await?;
    Ok(Run { file: File { name, size, seal: Seal::Checksum(checksum), in_place: false }, buckets: table })
}

async fn save_groups(reports: &GenerationStore, batch: usize, pieces: Vec<Bytes>, rules: &Rules) -> Result<Groups> {
    let mut rows_by_name = BTreeMap::<&str, Vec<&[u8]>>::new();
    for piece in &pieces {
        let mut rest = &piece[..];
        let mut next_field = || rest.try_get_u32().ok().and_then(|length| rest.split_off(..length as usize));
        while let Some((name, row)) = next_field().zip(next_field()) {
            rows_by_name.entry(str::from_utf8(name).unwrap_or_default()).or_default().push(row);
        }
    }
    let mut arrays = Vec::with_capacity(pieces.iter().map(Bytes::len).sum());
    let mut entries = EntriesBuilder::new(rules);
    for (line, (name, rows)) in (0..).zip(&rows_by_name) {
        let start = arrays.len();
        for (at, row) in rows.iter().enumerate() {
            arrays.push(if at == 0 { b'[' } else { b',' });
            arrays.extend_from_slice(row);
        }
        arrays.push(b']');
        entries.push(&arrays[start..], name, line, start as u64);
        arrays.push(b'\n');
    }
    let count = rows_by_name.len() as u64;
    drop(pieces);
    reports.save_entries(batch, &entries.finish()).await?;
    Ok(Groups { file: reports.save_rows(arrays.into()).await?, count })
}

/// Lists the batches of groups as staging lists those of rows, so that publishing cannot tell them apart.
pub async fn close(store: &GenerationStore, batches: usize, rules: &Rules) -> Result<Summary> {
    let first = (Shuffle::of(batches).rounds() - 1) * batches;
    let (mut staged, mut summary) = (Staged::default(), Summary::new(1));
    let mut all = results::read_all::<Groups>(&store.work, store.id, Step::Group, first..first + batches);
    while let Some(Groups { file, count }) = all.try_next().await? {
        staged.batches.push(Batch { range: 0..file.size, file, parts: vec![(0, 0)], unended: Vec::new() });
        let counts = Counts { total_lines: count, files_created: count, lines_failed: 0 };
        summary.add(&vec![PartTally { counts, ..PartTally::default() }]);
    }
    let reports = store.reports(rules);
    futures::try_join!(reports.save_staged(&staged), reports.save_summary(&summary))?;
    Ok(summary)
}
