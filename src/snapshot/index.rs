//! All reports of a snapshot by name, in 33 bytes each.
//!
//! Accepted rows are numbered from 0, through all segments. Where several give one name the last wins.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::entries::Entries;
use super::name_hash::{LetterCase, NameHash};
use super::row_set::RowSet;

/// Sorting more than this takes long enough to hold up the renewal of a claim.
const SORTED_IN_PLACE: usize = 20_000;

const SAMPLES: usize = 3;
const REPORTS_IN_A_BUCKET: usize = 4;

#[inline]
fn as_number([a, b, c, d, e, f, g, h, i, j, k, l]: NameHash) -> u128 {
    u128::from_be_bytes([a, b, c, d, e, f, g, h, i, j, k, l, 0, 0, 0, 0])
}

/// Hashes are spread evenly, so one's size says about where it stands among all.
fn bucket_of(hash: NameHash, buckets: usize) -> usize {
    (((as_number(hash) >> 64) * buckets as u128) >> 64) as usize
}

/// The row that a report comes from.
#[derive(Clone, Copy)]
pub struct Indexed {
    pub name: NameHash,
    pub row: u32,
    pub md5: [u8; 16],
}

pub struct IndexBuilder {
    rows: Vec<Indexed>,
    case: LetterCase,
    /// The names with the least hashes.
    samples: BTreeMap<NameHash, String>,
}

impl IndexBuilder {
    pub fn new(rows: u64, case: LetterCase) -> Self {
        Self { rows: Vec::with_capacity(rows as usize), case, samples: BTreeMap::new() }
    }

    /// Call for each segment in turn.
    pub fn add(&mut self, entries: &Entries) {
        for entry in entries.iter() {
            let hash = self.case.hash_of(entry.name);
            self.push(hash, entry.md5());
            if self.samples.len() < SAMPLES
                || self.samples.last_key_value().is_some_and(|(it, _)| as_number(hash) < as_number(*it))
            {
                self.samples.insert(hash, entry.name.to_owned());
                if self.samples.len() > SAMPLES {
                    self.samples.pop_last();
                }
            }
        }
    }

    pub fn push(&mut self, name: NameHash, md5: [u8; 16]) {
        self.rows.push(Indexed { name, row: self.rows.len() as u32, md5 });
    }

    pub async fn build(self) -> Index {
        if self.rows.len() <= SORTED_IN_PLACE {
            return self.sort();
        }
        let sorted = tokio::task::spawn_blocking(|| self.sort()).await;
        sorted.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    fn sort(self) -> Index {
        let (mut winners, mut losers, mut lost) = (self.rows, Vec::new(), Vec::new());
        winners.sort_unstable_by_key(|it| (as_number(it.name), Reverse(it.row)));
        winners.dedup_by(|earlier, winner| {
            let same_name = earlier.name == winner.name;
            if same_name {
                losers.push(earlier.row);
                lost.extend((earlier.md5 != winner.md5).then_some(earlier.row));
            }
            same_name
        });
        let [losers, lost] = [losers, lost].map(|mut rows| {
            rows.sort_unstable();
            RowSet(rows.into_iter().collect())
        });
        let (buckets, mut bucket_starts) = (winners.len().div_ceil(REPORTS_IN_A_BUCKET), Vec::new());
        for (at, report) in (0..).zip(&winners) {
            bucket_starts.resize(bucket_of(report.name, buckets) + 1, at);
        }
        bucket_starts.resize(buckets, winners.len() as u32);
        Index { winners, bucket_starts, losers, lost, case: self.case, samples: self.samples.into_values().collect() }
    }
}

#[derive(Default)]
pub struct Index {
    winners: Vec<Indexed>,
    /// Where in `winners` each range of hashes begins.
    bucket_starts: Vec<u32>,
    losers: RowSet,
    lost: RowSet,
    case: LetterCase,
    samples: Vec<String>,
}

impl Index {
    /// How it matches names.
    pub fn letter_case(&self) -> LetterCase {
        self.case
    }

    /// A hash of all names and bodies, whatever the order of the rows.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for report in &self.winners {
            hash.update(report.name);
            hash.update(report.md5);
        }
        hex::encode(&hash.finalize()[..16])
    }

    /// A few names, from anywhere in the table.
    pub fn sample_names(&self) -> Vec<String> {
        self.samples.clone()
    }

    pub fn find(&self, name: &str) -> Option<&Indexed> {
        self.position(name).map(|at| &self.winners[at])
    }

    /// The name's place in [`reports`](Self::reports).
    pub fn position(&self, name: &str) -> Option<usize> {
        let hash = self.case.hash_of(name);
        let start = *self.bucket_starts.get(bucket_of(hash, self.bucket_starts.len()))? as usize;
        let at = start + self.winners[start..].iter().position(|it| as_number(it.name) >= as_number(hash))?;
        (self.winners[at].name == hash).then_some(at)
    }

    /// The reports, in the order of their names' hashes.
    pub fn reports(&self) -> &[Indexed] {
        &self.winners
    }

    /// The rows that become reports.
    pub fn winners(&self) -> RowSet {
        let mut rows = RowSet::default();
        rows.insert_range(0..(self.winners.len() as u64 + self.losers.len()) as u32);
        RowSet(rows.0 - &self.losers.0)
    }

    /// The rows that a later one of the same name beats.
    pub fn losers(&self) -> &RowSet {
        &self.losers
    }

    /// The losers that differ from their winner, so that no report says what they say.
    pub fn lost(&self) -> &RowSet {
        &self.lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builder(names: impl IntoIterator<Item = impl ToString>) -> IndexBuilder {
        let mut builder = IndexBuilder::new(0, LetterCase::Matters);
        names.into_iter().for_each(|name| builder.push(crate::snapshot::hash_of(&name.to_string()), [0; 16]));
        builder
    }

    #[tokio::test]
    async fn the_last_row_of_a_name_wins() {
        let index = builder(["a", "b", "a", "b", "c"]).build().await;
        assert_eq!(
            [index.losers(), &index.winners()].map(|rows| Vec::from_iter(rows.iter())),
            [&[0, 1][..], &[2, 3, 4]]
        );
        assert_eq!(["b", "d"].map(|name| index.find(name).map(|it| it.row)), [Some(3), None]);
    }

    #[test]
    fn a_long_sort_leaves_the_task_free_to_renew_its_claim() {
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
        runtime.block_on(async {
            // The one spare thread is busy, so only a sort in this very task could end.
            let (release, wait) = std::sync::mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || wait.recv());
            let mut sort = Box::pin(builder(0..=SORTED_IN_PLACE).build());
            assert!(futures::poll!(&mut sort).is_pending());
            drop(release);
            assert!(sort.await.find("7").is_some());
        });
    }

    #[tokio::test]
    async fn every_name_is_found_and_no_other() {
        for count in [0, 1, 5, 1_000] {
            let index = builder(0..count).build().await;
            let found = (0..count + 1_000).map(|name| index.find(&name.to_string()).map(|it| it.row));
            assert!(found.eq((0..count).map(Some).chain([None; 1_000])), "{count}");
        }
    }
}
