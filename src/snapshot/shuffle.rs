//! Brings together the items of each unit of a [`ListPlan`], through the work area. [`Shuffle`] says who reads what.
//!
//! A task of any round but the last leaves a [`SortedRun`]. A task of the last leaves a bundle of reports for each of its
//! units. Each task cuts its lists to their `Limit` and merges their groups, so such a list never grows past that.

use std::collections::BTreeMap;
use std::ops::Range;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::entries::{Bundled, Bundler};
use super::list_plan::ListPlan;
use super::list_units::{Content, Locator};
use super::piece::{Bundle, Reusable};
use super::row_set::RowSet;
use super::shuffle_plan::Shuffle;
use super::sorted_runs::{self, SortedRun};
use super::stored_rows::{NamedRow, StoredRows};
use super::totals::EndpointSize;
use crate::mapping::{Item, List, Lists, Pager, Rules, Stretch};
use crate::work::{REQUESTS_AT_ONCE, Result, Step, Task, WorkArea, results};

/// Each task holds its items twice over.
pub const TASKS_AT_ONCE: usize = 2;

/// What a task of the last round has made.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MadeLists {
    pub bundles: Vec<Bundle>,
    /// A report that is longer than `MaxLineBytes`.
    pub too_long: Option<String>,
}

/// The tasks of one round.
pub fn steps_of(catalog: &Catalog, plan: &ListPlan, round: usize) -> Vec<Step> {
    (0..plan.batches.len()).map(|at| step_of(catalog, plan, round, at)).collect()
}

fn step_of(catalog: &Catalog, plan: &ListPlan, round: usize, at: usize) -> Step {
    Step::Shuffle(catalog.first_task + round * plan.batches.len() + at)
}

/// How many items each unit has, once the first round is done.
pub async fn count_items(work: &WorkArea, epoch: u64, catalog: &Catalog, plan: &ListPlan) -> Result<Vec<u64>> {
    let read = |step| results::read::<SortedRun>(work, Task { epoch, step });
    let (mut runs, mut counts) =
        (stream::iter(steps_of(catalog, plan, 0)).map(read).buffered(REQUESTS_AT_ONCE), vec![0; plan.units.len()]);
    while let Some(run) = runs.try_next().await? {
        run.counts().for_each(|(unit, count)| counts[unit] += count);
    }
    Ok(counts)
}

/// Does one task and saves its result. `number` counts through the tasks of all rounds.
pub async fn shuffle(work: &WorkArea, epoch: u64, catalog: &Catalog, number: usize, rules: &Rules) -> Result<()> {
    let Some(plan) = &catalog.list_plan else { return Ok(()) };
    let (tasks, shuffle) = (plan.batches.len(), Shuffle::of(plan.batches.len()));
    let (round, at) = (number / tasks, number % tasks);
    let (sorter, task) =
        (Sorter { work, epoch, catalog, plan, rules, round }, Task { epoch, step: step_of(catalog, plan, round, at) });
    let units = match round {
        0 => sorter.read_batch(at).await?,
        _ => sorter.read_runs(at, plan.units_of(shuffle.buckets(round, at))).await?,
    };
    if round + 1 < shuffle.rounds() {
        results::save(work, task, &SortedRun::save(work, epoch, units).await?).await
    } else {
        results::save(work, task, &sorter.make_lists(units).await?).await
    }
}

#[derive(Clone, Copy)]
struct Sorter<'a> {
    work: &'a WorkArea,
    epoch: u64,
    catalog: &'a Catalog,
    plan: &'a ListPlan,
    rules: &'a Rules,
    round: usize,
}

/// The reports of one unit, while they are made.
#[derive(Default)]
struct Reports {
    bundler: Bundler,
    size: EndpointSize,
    too_long: Option<String>,
}

impl Sorter<'_> {
    fn list_of(&self, endpoint: usize) -> &List {
        self.rules.shaping.endpoints[endpoint].list.as_ref().expect("only lists have items")
    }

    fn lists_in<'u>(&self, units: &'u mut BTreeMap<usize, Lists>, unit: usize) -> &'u mut Lists {
        units.entry(unit).or_insert_with(|| Lists::new(self.list_of(self.plan.units[unit].endpoint)))
    }

    async fn read_batch(&self, batch: usize) -> Result<BTreeMap<usize, Lists>> {
        let (locator, mut units) = (Locator::new(&self.plan.units), BTreeMap::new());
        for (endpoint, name) in
            self.rules.shaping.endpoints.iter().enumerate().filter_map(|(at, it)| Some((at, it.name.constant()?)))
        {
            locator.unit_of(endpoint, &name, &[], 0).inspect(|unit| self.lists_in(&mut units, *unit).add(&name, []));
        }
        let stored = StoredRows::new(self.work, self.catalog.items());
        let wanted = RowSet(RowSet::of(self.plan.batches[batch].clone()).0 & &self.plan.items.0);
        let mut items = stored.read(&wanted);
        while let Some(NamedRow { number, name, json }) = items.try_next().await? {
            let endpoint = stored.endpoint_of(number).unwrap_or_default();
            if let Some(unit) =
                locator.unit_of(endpoint, &name, if self.list_of(endpoint).is_sorted() { &json } else { &[] }, number)
            {
                self.lists_in(&mut units, unit).add(&name, [Item::new(0, json)]);
            }
        }
        Ok(units)
    }

    /// `wanted` are some of the units of the task `at` of this round.
    async fn read_runs(&self, at: usize, wanted: Range<usize>) -> Result<BTreeMap<usize, Lists>> {
        let (Self { work, epoch, catalog, plan, round, .. }, wanted, mut units) = (*self, &wanted, BTreeMap::new());
        let read = |input: usize| async move {
            let run: SortedRun =
                results::read(work, Task { epoch, step: step_of(catalog, plan, round - 1, input) }).await?;
            run.read(work, wanted.clone()).await
        };
        let inputs = Vec::from_iter(Shuffle::of(plan.batches.len()).inputs(round, at).filter(|_| !wanted.is_empty()));
        let mut inputs = stream::iter(inputs).map(read).buffered(REQUESTS_AT_ONCE);
        while let Some(input) = inputs.try_next().await? {
            input.into_iter().for_each(|(unit, bytes)| sorted_runs::add_to(self.lists_in(&mut units, unit), &bytes));
        }
        Ok(units)
    }

    async fn make_lists(&self, units: BTreeMap<usize, Lists>) -> Result<MadeLists> {
        let (mut made, mut too_long) = (Vec::<(usize, EndpointSize, Bundled)>::new(), None);
        for (unit, mut lists) in units {
            let mut reports = Reports::default();
            for (name, items) in lists.take() {
                self.make_list(unit, &name, items, &mut reports).await?;
            }
            too_long = too_long.or(reports.too_long);
            made.extend((reports.size.reports > 0).then(|| (unit, reports.size, reports.bundler.take())));
        }
        let reusable = &Reusable::of(&self.plan.earlier);
        let save = |(unit, size, bundled): (usize, EndpointSize, Bundled)| async move {
            let (unit, bundle) =
                (&self.plan.units[unit], Bundle::save(self.work, self.epoch, bundled, None, reusable).await?);
            Result::<_>::Ok(Bundle { by_endpoint: [(unit.endpoint, size)].into(), inputs: Some(unit.inputs), ..bundle })
        };
        Ok(MadeLists { bundles: try_join_all(made.into_iter().map(save)).await?, too_long })
    }

    /// A slice makes the pages that start in it, so it may need the first items of the next slices.
    async fn make_list(&self, unit: usize, name: &str, mut items: Vec<Item>, reports: &mut Reports) -> Result<()> {
        let (Rules { reading, shaping }, own) = (self.rules, &self.plan.units[unit]);
        let (pager, list) = (Pager { shaping, endpoint: &shaping.endpoints[own.endpoint] }, self.list_of(own.endpoint));
        let add = |name: &str, body: &[u8], items: usize| {
            reports.size = EndpointSize { reports: reports.size.reports + 1, items: reports.size.items + items as u64 };
            reports.bundler.add_report(name, body, items as u32, None, shaping);
            if list.limit.is_none() && body.len() > reading.max_line_bytes {
                reports.too_long.get_or_insert_with(|| name.to_owned());
            }
        };
        let (Content::Slice { .. }, Some(size)) = (&own.content, list.page_size) else {
            pager.each_report(name, items, add);
            return Ok(());
        };
        let slices = Vec::from_iter(
            (0..self.plan.units.len())
                .filter(|at| self.plan.units[*at].inputs == own.inputs && self.plan.counts[*at] > 0),
        );
        let count = |is_counted: &dyn Fn(usize) -> bool| {
            slices.iter().filter(|at| is_counted(**at)).map(|at| self.plan.counts[*at] as usize).sum::<usize>()
        };
        let (total, before) = (count(&|_| true).min(list.limit.unwrap_or(usize::MAX)), count(&|at| at < unit));
        let (start, end) = (before.next_multiple_of(size), total.min((before + items.len()).next_multiple_of(size)));
        if start >= end {
            return Ok(());
        }
        items.drain(..start - before);
        for next in slices.iter().filter(|at| **at > unit) {
            if items.len() < end - start {
                items.extend(self.read_slice(*next).await?.into_iter().take(end - start - items.len()));
            }
        }
        items.truncate(end - start);
        let needs_first = start > 0 && pager.endpoint.wrap.as_ref().is_some_and(|it| !it.members.is_empty());
        let first = if needs_first { self.read_slice(slices[0]).await?.into_iter().next() } else { None };
        pager.each_page(name, Stretch { items: &items, start, total, first: first.as_ref().or(items.first()) }, add);
        Ok(())
    }

    /// The items of a slice of any task, in their order.
    async fn read_slice(&self, unit: usize) -> Result<Vec<Item>> {
        let task = self.plan.bucket_starts.partition_point(|start| *start <= unit) - 1;
        let lists = self.read_runs(task, unit..unit + 1).await?.remove(&unit);
        Ok(lists.and_then(|mut lists| lists.take().next()).map(|(_, items)| items).unwrap_or_default())
    }
}
