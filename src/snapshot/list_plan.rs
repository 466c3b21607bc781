//! Decides which lists have to be made, and shares that work out.
//!
//! A unit whose items and rules are those of an earlier bundle takes that over, so it is exactly what a fresh run gives.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::catalog::Catalog;
use super::data_error::DataError;
use super::layout::Sizes;
use super::list_sizes::{self, ListSize, hash_of_list};
use super::list_units::{Bound, Content, Unit};
use super::piece::Bundle;
use super::row_set::RowSet;
use super::stored_rows::StoredRows;
use crate::mapping::{List, Rules};
use crate::work::{Result, WorkArea, envelope};

/// A changed list costs its shard, so several of those make one task.
const SHARDS_IN_A_TASK: u64 = 4;
const SAMPLES_IN_A_SLICE: u64 = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPlan {
    /// The slices of one list stand together, in their order.
    pub units: Vec<Unit>,
    /// The items of those units.
    pub items: RowSet,
    /// For each task of the first round, the range of the items that it reads.
    pub batches: Vec<Range<u32>>,
    /// For each task of the last round, its first unit, and then the number of units.
    pub bucket_starts: Vec<usize>,
    /// How many items each unit has. It is known after the first round, and only slices need it.
    pub counts: Vec<u64>,
    /// The earlier bundles that are not taken over. A unit may still come out the same as one.
    pub earlier: Vec<Bundle>,
}

impl ListPlan {
    pub fn units_of(&self, buckets: Range<usize>) -> Range<usize> {
        self.bucket_starts[buckets.start]..self.bucket_starts[buckets.end]
    }

    pub fn has_slices(&self) -> bool {
        self.units.iter().any(|unit| matches!(unit.content, Content::Slice { .. }))
    }
}

/// The outcome of planning.
#[derive(Default)]
pub struct Planned {
    /// It has no units if nothing is to be made.
    pub plan: ListPlan,
    pub taken_over: Vec<Bundle>,
    /// The rows of `Duplicates=group` that are not the first of their name.
    pub grouped_rows: u64,
}

struct Planner<'a> {
    planned: Planned,
    earlier: BTreeMap<Option<u64>, Vec<&'a Bundle>>,
    /// What a task holds, in bytes.
    held: u64,
    /// About how many bytes each unit has.
    unit_bytes: Vec<u64>,
    /// The bytes of the items in the last batch.
    batch_bytes: u64,
}

/// One endpoint's items, and the lists that they give.
struct Measured<'a> {
    endpoint: usize,
    list: &'a List,
    items: StoredRows<'a>,
    /// The number of its first item among those of all endpoints.
    first_item: u32,
    sizes: HashMap<u64, ListSize>,
    /// A digest of the rules.
    seed: u64,
}

/// The items that show where a long list can be cut, each with how many bytes it stands for.
#[derive(Default)]
struct Samples {
    rows: BTreeMap<u32, (u64, u64)>,
    /// For each unsorted list, the bytes since its last sample.
    passed: HashMap<u64, u64>,
}

/// `earlier` are the lists of another snapshot. The inner error is a list that is too long.
pub async fn plan(
    work: &WorkArea,
    catalog: &Catalog,
    rules: &Rules,
    sizes: Sizes,
    earlier: &[Bundle],
) -> Result<Result<Planned, DataError>> {
    let held = sizes.held(catalog.items().map(|(_, it)| it.bytes).sum());
    let mut planner =
        Planner { planned: Planned::default(), earlier: BTreeMap::new(), held, unit_bytes: Vec::new(), batch_bytes: 0 };
    earlier.iter().for_each(|bundle| planner.earlier.entry(bundle.inputs).or_default().push(bundle));
    let (digest, mut first_item) = (xxh3_64(envelope::to_json(rules).as_bytes()), 0);
    for (at, endpoint) in rules.shaping.endpoints.iter().enumerate() {
        let Some(list) = &endpoint.list else { continue };
        let items = StoredRows::new(work, catalog.outputs_of(at));
        let sizes = match list_sizes::measure(&items, (endpoint, list), rules.reading.max_line_bytes, held).await? {
            Ok(sizes) => sizes,
            Err(too_long) => return Ok(Err(too_long)),
        };
        let count = items.count();
        planner.planned.grouped_rows += if list.is_of_duplicates { u64::from(count) - sizes.len() as u64 } else { 0 };
        planner
            .add(Measured { endpoint: at, list, items, first_item, sizes, seed: digest_of(digest, &[at as u64]) })
            .await?;
        first_item += count;
    }
    Ok(Ok(planner.finish()))
}

fn digest_of(seed: u64, numbers: &[u64]) -> u64 {
    numbers.iter().fold(seed, |digest, number| xxh3_64_with_seed(&number.to_le_bytes(), digest))
}

impl Planner<'_> {
    async fn add(&mut self, measured: Measured<'_>) -> Result<()> {
        let Measured { endpoint, list, sizes, seed, .. } = &measured;
        let stored: u64 = sizes.values().filter(|it| it.long_name.is_none()).map(|it| it.stored).sum();
        let of = (stored * SHARDS_IN_A_TASK).div_ceil(self.held).next_power_of_two();
        // Each has its digest, and a shard its bytes too.
        let (mut shards, mut long) = (BTreeMap::<u64, (u64, u64)>::new(), BTreeMap::new());
        for (hash, size) in sizes {
            let digest = digest_of(*seed, &[*hash, size.count, size.digest]);
            if size.long_name.is_some() {
                long.insert(*hash, digest);
            } else {
                let (sum, bytes) = shards.entry(hash % of).or_default();
                (*sum, *bytes) = (sum.wrapping_add(digest), *bytes + size.held(list));
            }
        }
        shards.retain(|_, (digest, _)| !self.takes_over(*digest));
        long.retain(|_, digest| !self.takes_over(*digest));
        if shards.is_empty() && long.is_empty() {
            return Ok(());
        }
        let is_wanted = |hash: u64| {
            if sizes[&hash].long_name.is_some() { long.contains_key(&hash) } else { shards.contains_key(&(hash % of)) }
        };
        let samples = self.add_items(&measured, is_wanted).await?;
        let mut bounds = self.bounds(&measured, samples).await?;
        for (number, (inputs, bytes)) in shards {
            self.add_unit(Unit { endpoint: *endpoint, inputs, content: Content::Shard { number, of } }, bytes);
        }
        for (hash, inputs) in long {
            for first in [Bound::default()].into_iter().chain(bounds.remove(&hash).unwrap_or_default()) {
                let name = sizes[&hash].long_name.clone().unwrap_or_default();
                self.add_unit(Unit { endpoint: *endpoint, inputs, content: Content::Slice { name, first } }, self.held);
            }
        }
        Ok(())
    }

    fn takes_over(&mut self, inputs: u64) -> bool {
        let same = self.earlier.remove(&Some(inputs)).unwrap_or_default();
        self.planned.taken_over.extend(same.iter().copied().cloned());
        !same.is_empty()
    }

    fn add_unit(&mut self, unit: Unit, bytes: u64) {
        self.planned.plan.units.push(unit);
        self.unit_bytes.push(bytes.max(1));
    }

    /// Puts the items of the lists that are wanted into batches.
    async fn add_items(&mut self, measured: &Measured<'_>, is_wanted: impl Fn(u64) -> bool) -> Result<Samples> {
        let (ListPlan { items, batches, .. }, mut samples) = (&mut self.planned.plan, Samples::default());
        let (mut bundles, stride) = (measured.items.entries(), self.held.div_ceil(SAMPLES_IN_A_SLICE));
        while let Some((first_row, entries)) = bundles.try_next().await? {
            let numbered = Vec::from_iter((first_row..).zip(entries.iter()));
            for same_name in numbered.chunk_by(|(_, a), (_, b)| a.name == b.name) {
                let hash = hash_of_list(same_name[0].1.name);
                if !is_wanted(hash) {
                    continue;
                }
                let (start, is_long) =
                    (measured.first_item + same_name[0].0, measured.sizes[&hash].long_name.is_some());
                items.insert_range(start..start + same_name.len() as u32);
                for equal in same_name.chunk_by(|(_, a), (_, b)| a.checksum == b.checksum) {
                    for (repeat, (row, entry)) in (0..).zip(equal) {
                        let (number, bytes) = (measured.first_item + row, u64::from(entry.length));
                        if batches.is_empty() || self.batch_bytes + bytes > self.held {
                            batches.push(number..number);
                            self.batch_bytes = 0;
                        }
                        self.batch_bytes += bytes;
                        batches.last_mut().into_iter().for_each(|batch| batch.end = number + 1);
                        // A sorted list is sampled by content, so that its slices stay much the same from day to day.
                        let is_sampled = is_long
                            && match measured.list.is_sorted() {
                                true => digest_of(entry.checksum, &[repeat]) % stride < bytes,
                                false => samples.has_passed(hash, bytes, stride),
                            };
                        samples.rows.extend(is_sampled.then_some((*row, (hash, bytes.max(stride)))));
                    }
                }
            }
        }
        Ok(samples)
    }

    /// For each long list, where its slices but the first begin.
    async fn bounds(&self, measured: &Measured<'_>, samples: Samples) -> Result<HashMap<u64, Vec<Bound>>> {
        let (mut by_list, mut rest) = (HashMap::<u64, Vec<(Bound, u64)>>::new(), samples.rows.iter().peekable());
        while rest.peek().is_some() {
            // A sample is far shorter than what it stands for, unless items are very long.
            let (mut rows, mut bytes) = (RowSet::default(), 0);
            while bytes < SAMPLES_IN_A_SLICE * self.held
                && let Some((row, (_, weight))) = rest.next()
            {
                rows.insert(*row);
                bytes += weight;
            }
            let items = if measured.list.is_sorted() { measured.items.pick(&rows).await? } else { Vec::new() };
            for (at, row) in rows.iter().enumerate() {
                let (bound, (hash, weight)) = (
                    Bound::at(items.get(at).map_or(&[], |it| &it.json), measured.first_item + row),
                    samples.rows[&row],
                );
                by_list.entry(hash).or_default().push((bound, weight));
            }
        }
        let cut = |mut samples: Vec<(Bound, u64)>| {
            samples.sort();
            let mut bytes = 0;
            samples.retain(|(_, weight)| {
                let starts_a_slice = bytes >= self.held;
                bytes = weight + if starts_a_slice { 0 } else { bytes };
                starts_a_slice
            });
            samples.into_iter().map(|(bound, _)| bound).collect()
        };
        Ok(by_list.into_iter().map(|(hash, samples)| (hash, cut(samples))).collect())
    }

    /// Gives the last round as many tasks as the first, with about even shares.
    fn finish(mut self) -> Planned {
        let plan = &mut self.planned.plan;
        // A list may exist even when it has no items.
        plan.batches.resize(plan.batches.len().max(1), 0..0);
        let (bucket_bytes, mut before) = (self.unit_bytes.iter().sum::<u64>().div_ceil(plan.batches.len() as u64), 0);
        for (unit, bytes) in self.unit_bytes.iter().enumerate() {
            plan.bucket_starts.resize((before / bucket_bytes) as usize + 1, unit);
            before += bytes;
        }
        plan.bucket_starts.resize(plan.batches.len() + 1, plan.units.len());
        plan.earlier = self.earlier.into_values().flatten().cloned().collect();
        self.planned
    }
}

impl Samples {
    /// Whether the list has had `stride` bytes since its last sample, with these.
    fn has_passed(&mut self, list: u64, bytes: u64, stride: u64) -> bool {
        let passed = self.passed.entry(list).or_default();
        *passed = if *passed + bytes >= stride { 0 } else { *passed + bytes };
        *passed == 0
    }
}
