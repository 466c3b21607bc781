//! The units in which lists are made and stored: each gives one bundle, and fits in memory.
//!
//! An endpoint's lists are spread over shards by their names. A long list is cut into slices, by its order.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::list_sizes::hash_of_list;

/// A slice is told from the one before by at most so much of an item.
const LONGEST_BOUND: usize = 1 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub endpoint: usize,
    /// It becomes the bundle's [`inputs`](super::Bundle::inputs). All slices of a list have the same.
    pub inputs: u64,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    /// The lists whose names' hashes leave `number` when they are divided by `of`.
    Shard { number: u64, of: u64 },
    /// The items of this list from `first` on, up to the next slice.
    Slice { name: String, first: Bound },
}

/// A place in a list's order: an item's start in hexadecimal, and its number. In an unsorted list the number alone counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bound(String, u32);

impl Bound {
    pub fn at(item: &[u8], number: u32) -> Self {
        Self(hex::encode(&item[..item.len().min(LONGEST_BOUND)]), number)
    }
}

/// Finds the unit of each item.
#[derive(Default)]
pub struct Locator<'a> {
    shard_counts: HashMap<usize, u64>,
    shards: HashMap<(usize, u64), usize>,
    slices: HashMap<(usize, &'a str), Slices>,
}

struct Slices {
    first_unit: usize,
    bounds: Vec<(Vec<u8>, u32)>,
}

impl<'a> Locator<'a> {
    pub fn new(units: &'a [Unit]) -> Self {
        let mut locator = Self::default();
        for (at, Unit { endpoint, content, .. }) in units.iter().enumerate() {
            match content {
                Content::Shard { number, of } => {
                    locator.shard_counts.insert(*endpoint, *of);
                    locator.shards.insert((*endpoint, *number), at);
                }
                Content::Slice { name, first: Bound(start, number) } => {
                    let slices = locator
                        .slices
                        .entry((*endpoint, name))
                        .or_insert(Slices { first_unit: at, bounds: Vec::new() });
                    slices.bounds.push((hex::decode(start).unwrap_or_default(), *number));
                }
            }
        }
        locator
    }

    /// `item` must be empty if its list is not sorted. `None` if its list is not to be made.
    pub fn unit_of(&self, endpoint: usize, name: &str, item: &[u8], number: u32) -> Option<usize> {
        match self.slices.get(&(endpoint, name)) {
            Some(Slices { first_unit, bounds }) => {
                Some(first_unit + bounds[1..].partition_point(|(start, first)| (&start[..], *first) <= (item, number)))
            }
            None => self.shards.get(&(endpoint, hash_of_list(name) % self.shard_counts.get(&endpoint)?)).copied(),
        }
    }
}
