//! The rows of one endpoint whose names have the least hashes. Two days pick the same rows, and pieces can be merged.
//!
//! It is made from the entries, which have each body's checksum. So only the bodies that have changed are ever read.

use std::collections::{BTreeMap, HashMap};

use futures::TryStreamExt;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::Catalog;
use super::entries::Entry;
use super::row_set::RowSet;
use super::stored_rows::{NamedRow, StoredRows};
use crate::mapping::{Changes, Profile, SMALL_TABLE, Shaping, VersionPair};
use crate::work::{Result, WorkArea};

const ROWS: usize = 1_000;
/// The sample ends where the bodies to be compared would take more.
const MOST_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
struct Sample(BTreeMap<u64, SampledRow>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct SampledRow {
    number: u32,
    checksum: u64,
    length: u32,
}

impl Sample {
    /// Of rows that have one name the last counts, as in the site.
    fn add(&mut self, hash: u64, row: SampledRow) {
        if self.0.len() < ROWS || self.0.last_key_value().is_some_and(|(greatest, _)| hash <= *greatest) {
            let known = self.0.entry(hash).or_insert(row);
            *known = if row.number > known.number { row } else { *known };
            if self.0.len() > ROWS {
                self.0.pop_last();
            }
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(hash, row)| self.add(hash, row));
    }

    async fn of(rows: &StoredRows<'_>) -> Result<Self> {
        let (mut bundles, mut whole) = (rows.entries(), Self::default());
        while let Some((first_row, entries)) = bundles.try_next().await? {
            let (mut own, greatest) = (Self::default(), whole.0.keys().nth(ROWS - 1).copied().unwrap_or(u64::MAX));
            for (number, Entry { name, checksum, length, .. }) in (first_row..).zip(entries.iter()) {
                let hash = xxh3_64(name.as_bytes());
                (hash <= greatest).then(|| own.add(hash, SampledRow { number, checksum, length }));
            }
            whole.merge(own);
        }
        Ok(whole)
    }
}

/// A snapshot's shaping and catalog, and the work area that has its files.
#[derive(Clone, Copy)]
pub struct Sampled<'a> {
    pub work: &'a WorkArea,
    pub shaping: &'a Shaping,
    pub catalog: &'a Catalog,
}

/// How the sampled rows that both have differ. `None` if they share no endpoint whose reports are single rows.
pub async fn changes(before: Sampled<'_>, after: Sampled<'_>, profile: &Profile) -> Result<Option<Changes>> {
    let mut changes = None::<Changes>;
    for (at, endpoint) in after.shaping.endpoints.iter().enumerate().filter(|(_, it)| it.list.is_none()) {
        let Some(earlier) =
            before.shaping.endpoints.iter().position(|it| it.name == endpoint.name && it.list.is_none())
        else {
            continue;
        };
        let rows = [
            StoredRows::new(before.work, before.catalog.outputs_of(earlier)),
            StoredRows::new(after.work, after.catalog.outputs_of(at)),
        ];
        let (mut pairs, unread_rows) = changed_rows(&rows[0], &rows[1]).await?;
        for pair in &mut pairs {
            pair.before = before.shaping.endpoints[earlier].row_in(&pair.before).into();
            pair.after = endpoint.row_in(&pair.after).into();
        }
        changes.get_or_insert_default().add(endpoint, &pairs, unread_rows, profile);
        if endpoint.is_plain() && !endpoint.may_leave_rows_out() {
            break;
        }
    }
    Ok(changes)
}

/// Returns them with the number of the unchanged ones. Of a small table, it returns all.
async fn changed_rows(before: &StoredRows<'_>, after: &StoredRows<'_>) -> Result<(Vec<VersionPair>, u64)> {
    let (earlier, present) = futures::try_join!(Sample::of(before), Sample::of(after))?;
    let is_small = u64::from(before.count().min(after.count())) < SMALL_TABLE;
    let (mut wanted, mut unread_rows, mut bytes) = ([RowSet::default(), RowSet::default()], 0, 0);
    for (was, now) in earlier.0.iter().filter_map(|(hash, was)| Some((was, present.0.get(hash)?))) {
        if was.checksum == now.checksum && !is_small {
            unread_rows += 1;
            continue;
        }
        bytes += u64::from(was.length) + u64::from(now.length);
        if bytes > MOST_BYTES {
            break;
        }
        wanted[0].insert(was.number);
        wanted[1].insert(now.number);
    }
    let (earlier, present) = futures::try_join!(before.pick(&wanted[0]), after.pick(&wanted[1]))?;
    let mut earlier = HashMap::<_, _>::from_iter(earlier.into_iter().map(|row| (row.name, row.json)));
    let pair = |NamedRow { name, json, .. }| Some(VersionPair { before: earlier.remove(&name)?, after: json, name });
    Ok((present.into_iter().filter_map(pair).collect(), unread_rows))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    use super::*;

    fn sample_of<'a>(rows: impl Iterator<Item = (u32, &'a (u64, usize))>) -> Sample {
        let mut sample = Sample::default();
        rows.for_each(|(number, (hash, _))| {
            sample.add(*hash, SampledRow { number, checksum: number.into(), length: 0 })
        });
        sample
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30, ..crate::testing::seeded() })]

        #[test]
        fn merging_gives_the_same_in_any_order_and_however_the_rows_are_shared(
            rows in prop::collection::vec((0..4_000_u64, 0..3_usize), 0..6_000),
            order in Just(vec![0, 1, 2]).prop_shuffle(),
        ) {
            let mut merged = Sample::default();
            for share in order {
                merged.merge(sample_of((0..).zip(&rows).filter(|(_, row)| row.1 == share)));
            }
            let last_rows = BTreeMap::from_iter(rows.iter().map(|(hash, _)| *hash).zip(0_u32..));
            prop_assert!(merged.0.iter().map(|(hash, row)| (*hash, row.number)).eq(last_rows.into_iter().take(ROWS)));
            prop_assert_eq!(merged, sample_of((0..).zip(&rows)));
        }
    }
}
