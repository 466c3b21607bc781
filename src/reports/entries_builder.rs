//! Makes the entries of a batch. MD5 cannot be sped up within one report, so several are hashed side by side.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{Entries, Entry, Rules};

/// Enough for many reports of a like length, and little enough to stay in the processor's cache.
const BYTES_HASHED_TOGETHER: usize = 256 << 10;

pub struct EntriesBuilder<'a> {
    rules: &'a Rules,
    entries: Vec<u8>,
    /// The reports whose entries still lack their MD5.
    waiting: Vec<Waiting>,
    bodies: Vec<u8>,
}

struct Waiting {
    /// Where its entry starts in `entries`.
    entry: usize,
    /// Where it lies in `bodies`.
    body: Range<usize>,
}

impl<'a> EntriesBuilder<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, entries: Vec::new(), waiting: Vec::new(), bodies: Vec::new() }
    }

    /// Adds the row that is this `line` of its batch, and lies at `offset` in the batch's file.
    pub fn push(&mut self, row: &[u8], name: &str, line: u32, offset: u64) {
        let body = self.rules.body_of(row);
        let mut entry = Entry { line, offset, length: row.len() as u32, checksum: xxh3_64(row), md5: [0; 16], name };
        if body.len() > BYTES_HASHED_TOGETHER {
            entry.md5 = md5_many::md5(&body);
        } else {
            if self.bodies.len() + body.len() > BYTES_HASHED_TOGETHER {
                self.hash_waiting();
            }
            let start = self.bodies.len();
            self.bodies.extend_from_slice(&body);
            self.waiting.push(Waiting { entry: self.entries.len(), body: start..self.bodies.len() });
        }
        entry.write(&mut self.entries);
    }

    pub fn finish(mut self) -> Entries {
        self.hash_waiting();
        Entries(self.entries.into())
    }

    fn hash_waiting(&mut self) {
        // Neighbours are hashed in step, and take as long as the longest of them.
        self.waiting.sort_unstable_by_key(|it| it.body.len());
        let bodies = Vec::from_iter(self.waiting.iter().map(|it| &self.bodies[it.body.clone()]));
        let mut hashes = vec![[0; 16]; bodies.len()];
        md5_many::md5_many(&bodies, &mut hashes);
        for (Waiting { entry, .. }, md5) in self.waiting.drain(..).zip(hashes) {
            Entry::set_md5(&mut self.entries[entry..], md5);
        }
        self.bodies.clear();
    }
}

#[cfg(test)]
mod tests {
    use md5::{Digest, Md5};
    use proptest::prelude::*;

    use super::*;

    fn length() -> impl Strategy<Value = usize> {
        let around_the_limit = BYTES_HASHED_TOGETHER - 2..BYTES_HASHED_TOGETHER + 2;
        prop_oneof![40 => 0..200_usize, 40 => Just(1_000), 20 => 0..20_000_usize, 1 => around_the_limit]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30, ..crate::testing::seeded() })]

        #[test]
        fn each_entry_has_the_md5_that_another_library_gives_its_report(
            lengths in prop::collection::vec(length(), 0..200),
            gzip in prop::bool::weighted(0.2),
        ) {
            let (rules, mut dice) = (Rules { gzip, ..Rules::default() }, fastrand::Rng::with_seed(1));
            let (mut builder, mut wanted) = (EntriesBuilder::new(&rules), Vec::new());
            for (line, length) in (0..).zip(lengths) {
                let mut row = vec![0; length];
                dice.fill(&mut row);
                builder.push(&row, &line.to_string(), line, 0);
                wanted.push((line.to_string(), xxh3_64(&row), <[u8; 16]>::from(Md5::digest(rules.body_of(&row)))));
            }
            let made = Vec::from_iter(builder.finish().iter().map(|it| (it.name.to_owned(), it.checksum, it.md5)));
            prop_assert_eq!(made, wanted);
        }
    }
}
