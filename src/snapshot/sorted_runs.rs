//! What a round of the shuffle hands on to the next: some lists so far, unit by unit.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::mapping::{Item, Lists};
use crate::work::{File, Result, WorkArea};

#[derive(Serialize, Deserialize)]
pub struct SortedRun {
    file: File,
    /// Only the units that it has any list of.
    units: BTreeMap<usize, Extent>,
}

/// Where a unit's lists lie in the file, their XXH3, and the number of their items.
#[derive(Serialize, Deserialize)]
struct Extent(Range<u64>, u64, u64);

impl SortedRun {
    /// Each list is the number of its items, its name, and those items, each after the number of its rows.
    pub async fn save(work: &WorkArea, epoch: u64, by_unit: BTreeMap<usize, Lists>) -> Result<Self> {
        let (mut bytes, mut units) = (Vec::new(), BTreeMap::new());
        for (unit, mut lists) in by_unit {
            let (start, mut count) = (bytes.len(), 0);
            for (name, items) in lists.take() {
                count += items.len() as u64;
                bytes.put_u32(items.len() as u32);
                put_field(&mut bytes, name.as_bytes());
                for item in items {
                    bytes.put_u32(item.rows);
                    put_field(&mut bytes, &item.bytes);
                }
            }
            units.insert(unit, Extent(start as u64..bytes.len() as u64, xxh3_64(&bytes[start..]), count));
        }
        Ok(Self { file: work.save_bytes(epoch, "run", bytes).await?, units })
    }

    /// Each unit with the number of its items.
    pub fn counts(&self) -> impl Iterator<Item = (usize, u64)> {
        self.units.iter().map(|(unit, Extent(.., count))| (*unit, *count))
    }

    /// The bytes of each of these units that it has, in one request.
    pub async fn read(&self, work: &WorkArea, wanted: Range<usize>) -> Result<Vec<(usize, Bytes)>> {
        let units = || self.units.range(wanted.clone());
        let Some(span) = units().map(|(_, it)| it.0.clone()).reduce(|first, last| first.start..last.end) else {
            return Ok(Vec::new());
        };
        let all = work.open(&self.file).await?.bytes(span.clone()).await?;
        let own = |(unit, Extent(range, checksum, _)): (&usize, &Extent)| {
            let bytes = all.get((range.start - span.start) as usize..(range.end - span.start) as usize);
            Some((*unit, all.slice_ref(bytes.filter(|it| xxh3_64(it) == *checksum)?)))
        };
        units().map(own).collect::<Option<_>>().ok_or_else(|| work.damaged(&self.file.name))
    }
}

/// Adds the lists in a unit's bytes.
pub fn add_to(lists: &mut Lists, mut rest: &[u8]) {
    let rest = &mut rest;
    while let (Ok(count), Some(name)) = (rest.try_get_u32(), field(rest)) {
        let items = (0..count)
            .map_while(|_| Some(Item { line: 0, rows: rest.try_get_u32().ok()?, bytes: field(rest)?.into() }));
        lists.add(str::from_utf8(name).unwrap_or_default(), items);
    }
}

fn put_field(out: &mut Vec<u8>, field: &[u8]) {
    out.put_u32(field.len() as u32);
    out.put_slice(field);
}

/// Takes bytes that follow their length.
fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_u32().ok()?;
    rest.split_off(..length as usize)
}
