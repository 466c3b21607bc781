//! What a generation holds, in 32 bytes a report.
//!
//! An entry is 12 bytes of the name's SHA-256, the line's number (big-endian) and the body's MD5. So entries
//! sort by name and then by line. In a stored segment lines count within the part; here, through all parts.

use md5::{Digest, Md5};
use roaring::RoaringBitmap;
use sha2::Sha256;

type Entry = [u8; 32];
const NAME: std::ops::Range<usize> = 0..12;
const LINE: std::ops::Range<usize> = 12..16;
const BODY: std::ops::Range<usize> = 16..32;

pub(super) fn entry(name: &str, line: u64, body: &[u8]) -> Entry {
    let mut entry = [0; 32];
    entry[NAME].copy_from_slice(&Sha256::digest(name)[NAME]);
    entry[BODY].copy_from_slice(&Md5::digest(body));
    with_line(entry, line)
}

/// Data with more lines than fit is refused by [`why_bad`](super::why_bad) before its index is used.
fn with_line(mut entry: Entry, line: u64) -> Entry {
    entry[LINE].copy_from_slice(&(line as u32).to_be_bytes());
    entry
}

fn line_of(entry: &Entry) -> u32 {
    entry[LINE].iter().fold(0, |line, byte| line << 8 | u32::from(*byte))
}

/// An index being put together.
#[derive(Default)]
pub struct Unsorted(Vec<Entry>);

impl Unsorted {
    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    /// `lines_before` counts the lines of all earlier parts.
    pub fn add(&mut self, lines_before: u64, segment: &[u8]) {
        let entries = segment.as_chunks().0.iter();
        self.0.extend(entries.map(|entry| with_line(*entry, lines_before + u64::from(line_of(entry)))));
    }

    pub fn sort(self) -> Index {
        let (mut winners, mut losers) = (self.0, RoaringBitmap::new());
        winners.sort_unstable();
        winners.dedup_by(|later, kept| {
            let same_name = later[NAME] == kept[NAME];
            if same_name {
                losers.insert(line_of(kept));
                *kept = *later;
            }
            same_name
        });
        Index { winners, losers }
    }
}

pub struct Index {
    winners: Vec<Entry>,
    losers: RoaringBitmap,
}

/// The line that a report comes from.
pub struct Indexed<'a> {
    pub line: u32,
    pub md5: &'a [u8],
}

impl Index {
    pub fn find(&self, name: &str) -> Option<Indexed<'_>> {
        let hash = Sha256::digest(name);
        let entry = &self.winners[self.winners.binary_search_by(|it| it[NAME].cmp(&hash[NAME])).ok()?];
        Some(Indexed { line: line_of(entry), md5: &entry[BODY] })
    }

    /// The lines that become reports.
    pub fn winners(&self) -> RoaringBitmap {
        self.winners.iter().map(line_of).collect()
    }

    /// The lines that a later one of the same name beats.
    pub fn losers(&self) -> &RoaringBitmap {
        &self.losers
    }
}
