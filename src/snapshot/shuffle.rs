//! Brings together the items of each list, through the work area. [`Shuffle`] says who reads what.
//!
//! A task of any round but the last leaves a run: its lists so far, bucket by bucket. A task of the last leaves a
//! bundle of reports. Each task cuts its lists to their `Limit`, so such a list never grows past that.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::Catalog;
use super::data_error::DataError;
use super::entries::Bundler;
use super::name_hash::{NameHash, hash_of};
use super::piece::Bundle;
use super::row_set::RowSet;
use super::shuffle_plan::Shuffle;
use super::stored_rows::{NamedRow, StoredRows};
use super::totals::EndpointSize;
use crate::mapping::{Item, Lists, PAGE_MARK, Pager, Rules};
use crate::work::{File, REQUESTS_AT_ONCE, Result, Step, Task, WorkArea, results};

/// Each task holds its items twice over.
pub const TASKS_AT_ONCE: usize = 2;
const MOST_LIMITED_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct SortedRun {
    file: File,
    /// The length and the XXH3 of each bucket's lists.
    buckets: Vec<(u64, u64)>,
}

pub struct Buckets {
    pub starts: Vec<NameHash>,
    /// The rows of `Duplicates=group` that are not the first of their name.
    pub grouped_rows: u64,
}

/// Cuts the lists' names into a bucket for each batch, of about even size. The inner error is a list that is too long.
pub async fn cut_buckets(work: &WorkArea, catalog: &Catalog, rules: &Rules) -> Result<Result<Buckets, DataError>> {
    let (mut sizes, mut grouped_rows) = (Vec::new(), 0);
    for (endpoint, list) in
        rules.shaping.endpoints.iter().enumerate().filter_map(|(at, it)| Some((at, it.list.as_ref()?)))
    {
        let (items, mut lists) = (StoredRows::new(work, catalog.outputs_of(endpoint)), BTreeMap::new());
        let mut bundles = items.entries();
        while let Some((_, entries)) = bundles.try_next().await? {
            for entry in entries.iter() {
                // An array has one bracket, and a comma or a bracket for each item.
                let (size, longest) = lists.entry(hash_of(entry.name)).or_insert((1, 0));
                *longest = (entry.item_length() + 1).max(*longest);
                let most = list.limit.map_or(u64::MAX, |limit| longest.saturating_mul(limit as u64));
                *size = most.min(*size + entry.item_length() + 1);
                let (name, limit) = (|| entry.name.replace(PAGE_MARK, "{#page}"), rules.reading.max_line_bytes);
                match list.limit {
                    None if *size > limit as u64 && list.grouping.is_none() => {
                        return Ok(Err(DataError::GroupTooLarge { name: name(), limit }));
                    }
                    Some(_) if *size > MOST_LIMITED_BYTES => return Ok(Err(DataError::LimitTooHigh { name: name() })),
                    None | Some(_) => {}
                }
            }
        }
        grouped_rows += if list.is_of_duplicates { u64::from(items.count()) - lists.len() as u64 } else { 0 };
        sizes.extend(lists.into_iter().map(|(name, (size, _))| (name, size)));
    }
    sizes.sort_unstable();
    let bucket_bytes = sizes.iter().map(|(_, size)| size).sum::<u64>().div_ceil(catalog.batches.len() as u64);
    let (mut starts, mut before) = (Vec::new(), 0);
    for (name, size) in sizes {
        starts.resize((before / bucket_bytes) as usize, name);
        before += size;
    }
    Ok(Ok(Buckets { starts, grouped_rows }))
}

/// The tasks of one round.
pub fn steps_of(catalog: &Catalog, round: usize) -> Vec<Step> {
    (0..catalog.batches.len()).map(|at| step_of(catalog, round, at)).collect()
}

fn step_of(catalog: &Catalog, round: usize, at: usize) -> Step {
    Step::Shuffle(catalog.first_task + round * catalog.batches.len() + at)
}

/// Does one task and saves its result. `number` counts through the tasks of all rounds.
pub async fn shuffle(work: &WorkArea, epoch: u64, catalog: &Catalog, number: usize, rules: &Rules) -> Result<()> {
    let tasks = catalog.batches.len();
    let (round, at) = (number / tasks, number % tasks);
    let task = Task { epoch, step: step_of(catalog, round, at) };
    let mut sorter = Sorter {
        work,
        epoch,
        catalog,
        lists: rules.shaping.endpoints.iter().map(|it| it.list.as_ref().map(Lists::new)).collect(),
    };
    if round == 0 {
        sorter.read_batch(at, rules).await?;
    } else {
        sorter.read_runs(round, at).await?;
    }
    if round + 1 < Shuffle::of(tasks).rounds() {
        return results::save(work, task, &sorter.save_run(round, at).await?).await;
    }
    let (mut reports, mut by_endpoint) = (Bundler::default(), BTreeMap::<_, EndpointSize>::new());
    for (endpoint, lists) in sorter.lists.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.as_mut()?))) {
        for (name, items) in lists.take() {
            Pager { shaping: &rules.shaping, endpoint: &rules.shaping.endpoints[endpoint] }.each_report(
                &name,
                items,
                |name, body, items| {
                    let size = by_endpoint.entry(endpoint).or_default();
                    (size.reports, size.items) = (size.reports + 1, size.items + items as u64);
                    reports.add_report(name, body, items as u32, None, &rules.shaping);
                },
            );
        }
    }
    results::save(work, task, &Bundle { by_endpoint, ..Bundle::save(work, epoch, reports.take(), None).await? }).await
}

/// One task's lists.
struct Sorter<'a> {
    work: &'a WorkArea,
    epoch: u64,
    catalog: &'a Catalog,
    /// For each endpoint that has any.
    lists: Vec<Option<Lists>>,
}

impl Sorter<'_> {
    fn add(&mut self, endpoint: usize, name: &str, items: impl IntoIterator<Item = Item>) {
        if let Some(Some(lists)) = self.lists.get_mut(endpoint) {
            lists.add(name, items);
        }
    }

    async fn read_batch(&mut self, batch: usize, rules: &Rules) -> Result<()> {
        for (endpoint, name) in
            rules.shaping.endpoints.iter().enumerate().filter_map(|(at, it)| Some((at, it.name.constant()?)))
        {
            self.add(endpoint, &name, []);
        }
        let (stored, wanted) =
            (StoredRows::new(self.work, self.catalog.items()), RowSet::of(self.catalog.batches[batch].clone()));
        let mut items = stored.read(&wanted);
        while let Some(NamedRow { number, name, json }) = items.try_next().await? {
            self.add(stored.endpoint_of(number).unwrap_or_default(), &name, [Item::new(0, json)]);
        }
        Ok(())
    }

    async fn read_runs(&mut self, round: usize, at: usize) -> Result<()> {
        let Self { work, epoch, catalog, .. } = *self;
        let shuffle = Shuffle::of(catalog.batches.len());
        let wanted = &shuffle.buckets(round, at);
        let read = |input: usize| async move {
            let run: SortedRun = results::read(work, Task { epoch, step: step_of(catalog, round - 1, input) }).await?;
            let held = || shuffle.buckets(round - 1, input).zip(&run.buckets);
            let bytes_before =
                |end: usize| held().take_while(|(bucket, _)| *bucket < end).map(|(_, (length, _))| length).sum::<u64>();
            let bytes: Bytes =
                work.open(&run.file).await?.bytes(bytes_before(wanted.start)..bytes_before(wanted.end)).await?;
            let (mut rest, mut buckets) = (&bytes[..], held().filter(|(bucket, _)| wanted.contains(bucket)));
            let is_intact = buckets
                .all(|(_, (length, checksum))| rest.split_off(..*length as usize).map(xxh3_64) == Some(*checksum));
            if is_intact { Ok(bytes) } else { Err(work.damaged(&run.file.name)) }
        };
        let mut inputs = stream::iter(Vec::from_iter(shuffle.inputs(round, at))).map(read).buffered(REQUESTS_AT_ONCE);
        while let Some(bytes) = inputs.try_next().await? {
            let rest = &mut &bytes[..];
            while let (Ok(endpoint), Ok(count), Some(name)) = (rest.try_get_u32(), rest.try_get_u32(), field(rest)) {
                let items = (0..count)
                    .map_while(|_| Some(Item { line: 0, rows: rest.try_get_u32().ok()?, bytes: field(rest)?.into() }));
                self.add(endpoint as usize, str::from_utf8(name).unwrap_or_default(), items);
            }
        }
        Ok(())
    }

    /// Each list is its endpoint, the number of its items, its name and those items.
    async fn save_run(&mut self, round: usize, at: usize) -> Result<SortedRun> {
        let held = Shuffle::of(self.catalog.batches.len()).buckets(round, at);
        let mut buckets = vec![Vec::new(); held.len()];
        for (endpoint, lists) in (0..).zip(&mut self.lists) {
            for (name, items) in lists.iter_mut().flat_map(Lists::take) {
                let hash = hash_of(&name);
                let bucket =
                    &mut buckets[self.catalog.bucket_starts.partition_point(|start| *start <= hash) - held.start];
                bucket.put_u32(endpoint);
                bucket.put_u32(items.len() as u32);
                bucket.put_u32(name.len() as u32);
                bucket.put_slice(name.as_bytes());
                for item in items {
                    bucket.put_u32(item.rows);
                    bucket.put_u32(item.bytes.len() as u32);
                    bucket.put_slice(&item.bytes);
                }
            }
        }
        let (table, bytes) = (buckets.iter().map(|it| (it.len() as u64, xxh3_64(it))).collect(), buckets.concat());
        drop(buckets);
        Ok(SortedRun { file: self.work.save_bytes(self.epoch, "run", bytes).await?, buckets: table })
    }
}

/// Takes bytes that follow their length.
fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_u32().ok()?;
    rest.split_off(..length as usize)
}
