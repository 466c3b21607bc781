//! What conversion records of each body. With it, deployment needs to parse nothing.

use bytes::{Buf, BufMut, Bytes};
use xxhash_rust::xxh3::xxh3_64;

use super::md5_batch::Md5Batch;
use crate::mapping::{Item, Shaping};

/// The bytes of the fields that are stored before `detail`.
const DETAIL_OFFSET: usize = 4 + 8 + 4 + 8;

/// Stored as these fields in order, big-endian, with the name's length in two bytes before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    /// The row's line in its segment, from 0. For a list, the number of its items.
    pub line: u32,
    /// Where the row lies in the file of bodies.
    pub offset: u64,
    pub length: u32,
    /// XXH3 of the row, which tells whether it is still as it was stored.
    pub checksum: u64,
    pub detail: Detail,
    pub name: &'a str,
}

/// Sixteen bytes, whose meaning depends on what the bundle holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detail([u8; 16]);

impl Detail {
    pub fn of_report(md5: [u8; 16]) -> Self {
        Self(md5)
    }

    fn of_item(json_length: usize) -> Self {
        Self((json_length as u128).to_be_bytes())
    }
}

impl<'a> Entry<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_u32(self.line);
        out.put_u64(self.offset);
        out.put_u32(self.length);
        out.put_u64(self.checksum);
        out.put_slice(&self.detail.0);
        out.put_u16(self.name.len() as u16);
        out.put_slice(self.name.as_bytes());
    }

    fn read(rest: &mut &'a [u8]) -> Option<Self> {
        Some(Self {
            line: rest.try_get_u32().ok()?,
            offset: rest.try_get_u64().ok()?,
            length: rest.try_get_u32().ok()?,
            checksum: rest.try_get_u64().ok()?,
            detail: Detail(rest.split_off(..16)?.try_into().ok()?),
            name: {
                let length = rest.try_get_u16().ok()?;
                str::from_utf8(rest.split_off(..usize::from(length))?).ok()?
            },
        })
    }

    /// A report's MD5 as it is served, to compare with a listing.
    pub fn md5(&self) -> [u8; 16] {
        self.detail.0
    }

    /// What an item adds to its list, which is less than `length` if it has a sort key.
    pub fn item_length(&self) -> u64 {
        // The items of format 2 have an MD5 here, and no sort key.
        u128::from_be_bytes(self.detail.0).min(self.length.into()) as u64
    }

    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }
}

/// The entries of one segment, in the order of its rows.
#[derive(Clone, Default)]
pub struct Entries(pub Bytes);

impl Entries {
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Entry::read(&mut rest))
    }

    /// The entry that starts at `offset`, which is moved on to the next.
    pub fn next_from(&self, offset: &mut usize) -> Option<Entry<'_>> {
        let mut rest = self.0.get(*offset..)?;
        let entry = Entry::read(&mut rest)?;
        *offset = self.0.len() - rest.len();
        Some(entry)
    }
}

/// Bodies of one endpoint with their entries, before they are stored.
#[derive(Default)]
pub struct Bundled {
    /// One after another. Empty if they were left in their part.
    pub bodies: Vec<u8>,
    pub entries: Vec<u8>,
    pub count: u64,
    /// Of the bodies, wherever they are.
    pub bytes: u64,
    /// The rows that the endpoint's own `Where` has left out.
    pub filtered: u64,
}

#[derive(Default)]
pub struct Bundler {
    bundled: Bundled,
    md5s: Md5Batch,
}

impl Bundler {
    /// What was added since the last call.
    pub fn take(&mut self) -> Bundled {
        self.md5s.flush(&mut self.bundled.entries);
        std::mem::take(&mut self.bundled)
    }

    /// `in_place` is where the body lies in its part, if it is to stay there.
    pub fn add_report(&mut self, name: &str, body: &[u8], line: u32, in_place: Option<u64>, shaping: &Shaping) {
        let at = self.bundled.entries.len() + DETAIL_OFFSET;
        self.add(name, body, line, in_place, Detail::of_report([0; 16]));
        self.md5s.add(&shaping.body_of(body), &mut self.bundled.entries, at);
    }

    pub fn add_item(&mut self, name: &str, item: &Item) {
        self.add(name, &item.bytes, item.line, None, Detail::of_item(item.json().len()));
    }

    fn add(&mut self, name: &str, body: &[u8], line: u32, in_place: Option<u64>, detail: Detail) {
        let Bundled { bodies, entries, count, bytes, .. } = &mut self.bundled;
        let offset = in_place.unwrap_or(bodies.len() as u64);
        if in_place.is_none() {
            bodies.extend_from_slice(body);
            bodies.push(b'\n');
        }
        Entry { line, offset, length: body.len() as u32, checksum: xxh3_64(body), detail, name }.write(entries);
        (*count, *bytes) = (*count + 1, *bytes + body.len() as u64);
    }
}
