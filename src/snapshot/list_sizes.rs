//! Measures each list from the entries of its items, and refuses one that is too long.

use std::collections::{HashMap, HashSet};

use futures::TryStreamExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::data_error::DataError;
use super::entries::Entry;
use super::stored_rows::StoredRows;
use crate::mapping::{Endpoint, List, shown_name};
use crate::work::Result;

const MOST_LIMITED_BYTES: u64 = 1 << 30;
/// The groups of a list are sorted in memory.
pub const MOST_GROUPS: usize = 1_000_000;

#[derive(Default)]
pub struct ListSize {
    pub count: u64,
    /// The bytes of its items as they are stored.
    pub stored: u64,
    /// The bytes of its items' JSON, with a comma for each. Of equal items of a group, one counts.
    bytes: u64,
    longest: u64,
    /// It is the same for any items that give the same reports in the same way.
    pub digest: u64,
    /// Only a list that is too long to be held has its name here.
    pub long_name: Option<String>,
}

pub fn hash_of_list(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

impl ListSize {
    /// About how many bytes its reports have.
    pub fn held(&self, list: &List) -> u64 {
        let limit = list.limit.filter(|_| list.grouping.is_none());
        self.bytes.min(limit.map_or(u64::MAX, |limit| self.longest.saturating_mul(limit as u64)))
    }

    fn add(&mut self, entry: &Entry, list: &List, is_new: bool) {
        let bytes = entry.item_length() + 1;
        (self.count, self.stored) = (self.count + 1, self.stored + u64::from(entry.length));
        (self.bytes, self.longest) = (self.bytes + if is_new { bytes } else { 0 }, self.longest.max(bytes));
        self.digest = match list.is_sorted() {
            true => self.digest.wrapping_add(entry.checksum),
            false => xxh3_64_with_seed(&entry.checksum.to_le_bytes(), self.digest),
        };
    }

    /// Whether one of its reports is too long, however its items fall into pages.
    fn is_too_long(&self, list: &List, max_line_bytes: usize) -> bool {
        let pages = list.page_size.map_or(1, |size| self.count.div_ceil(size as u64));
        list.limit.is_none() && list.grouping.is_none() && self.bytes / pages + 1 > max_line_bytes as u64
    }
}

/// Each list of one endpoint, by the hash of its name. A list with pages is long if it has over `most_held` bytes.
pub async fn measure(
    items: &StoredRows<'_>,
    (endpoint, list): (&Endpoint, &List),
    max_line_bytes: usize,
    most_held: u64,
) -> Result<Result<HashMap<u64, ListSize>, DataError>> {
    let mut sizes = HashMap::from_iter(endpoint.name.constant().map(|name| (hash_of_list(&name), ListSize::default())));
    let (mut bundles, mut groups, mut too_long) = (items.entries(), HashSet::new(), HashMap::new());
    while let Some((_, entries)) = bundles.try_next().await? {
        for same_name in Vec::from_iter(entries.iter()).chunk_by(|a, b| a.name == b.name) {
            let (name, hash) = (same_name[0].name, hash_of_list(same_name[0].name));
            let size: &mut ListSize = sizes.entry(hash).or_default();
            for entry in same_name {
                size.add(entry, list, list.grouping.is_none() || groups.insert(hash ^ entry.checksum));
            }
            let is_paged = list.page_size.is_some() && list.grouping.is_none();
            if is_paged && size.count > 1 && size.held(list) > most_held {
                size.long_name.get_or_insert_with(|| name.to_owned());
            }
            let page_bytes =
                size.held(list).min(size.longest.saturating_mul(list.page_size.unwrap_or(usize::MAX) as u64));
            if groups.len() > MOST_GROUPS {
                return Ok(Err(DataError::TooManyGroups { endpoint: endpoint.name.as_str().into() }));
            } else if list.limit.is_some() && page_bytes > MOST_LIMITED_BYTES {
                return Ok(Err(DataError::LimitTooHigh { name: shown_name(name) }));
            } else if size.is_too_long(list, max_line_bytes) {
                too_long.entry(hash).or_insert_with(|| shown_name(name));
            }
        }
    }
    // Later items may have brought the mean length of a list's pages down.
    let name = too_long
        .into_iter()
        .filter(|(hash, _)| sizes[hash].is_too_long(list, max_line_bytes))
        .map(|(_, name)| name)
        .min();
    Ok(name.map_or(Ok(sizes), |name| Err(DataError::GroupTooLarge { name, limit: max_line_bytes })))
}
