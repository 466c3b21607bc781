//! What the public members of some rows are like. It is the guard's evidence, the diff's figures and the public schema.

mod garbled;
mod numbers;
mod profiler;
mod tallies;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::numbers::Numbers;
pub use self::profiler::Profiler;
pub use self::tallies::{Occurrences, Signs, Variety};
use crate::json::JsonTypes;

/// A member whose objects have more distinct members than this is a map.
const MOST_MEMBERS_IN_RECORD: usize = 100;
/// An object with so many members, which are all objects of one shape, is a map too.
const FEWEST_LIKE_MEMBERS: usize = 5;
/// Stands in a path for all keys of a map.
pub const ANY_KEY: &str = "*";
/// Past this many in all, a profile gives up.
pub const MOST_PROFILED_MEMBERS: usize = 20_000;
/// A name counts as one more member for each so many bytes.
const NAME_BYTES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub row: Shape,
    /// The rows have too many members or levels, and nothing is known of any.
    pub is_too_wide: bool,
    /// The public members that are columns of a header.
    #[serde(default)]
    pub columns: BTreeSet<String>,
    /// The profiles of format 3 end at the third level and at maps, and say nothing of values.
    #[serde(default)]
    is_deep: bool,
}

/// How a profile is made.
#[derive(Clone, Debug, Serialize)]
pub struct Profiling {
    /// The members that are not looked into.
    pub exempt: Vec<String>,
}

/// What one member has been in all rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Shape {
    pub types: JsonTypes,
    /// The types of all that its arrays hold, and the arrays within those.
    pub item_types: JsonTypes,
    /// Its values that are not empty.
    filled: u64,
    /// Its objects, within arrays too: the parents of its members.
    pub objects: u64,
    pub numbers: Numbers,
    /// Its values that are zero, and so are not `filled`.
    zeros: u64,
    pub variety: Variety,
    pub garbled: Occurrences,
    /// It is exempt, so its members are not looked at.
    pub is_opaque: bool,
    /// Its keys are data. Its one member is [`ANY_KEY`].
    pub is_map: bool,
    pub members: BTreeMap<String, Shape>,
}

/// A member in its place.
#[derive(Clone, Copy)]
pub struct Profiled<'a> {
    pub shape: &'a Shape,
    pub parents: u64,
}

impl Profiled<'_> {
    pub fn empty_percent(self) -> f64 {
        self.parents.saturating_sub(self.shape.filled) as f64 * 100.0 / self.parents.max(1) as f64
    }

    pub fn is_mostly_zero_where_empty(self) -> bool {
        let zeros = self.shape.numbers.count.saturating_sub(self.shape.filled);
        self.shape.types.but_null() == JsonTypes::NUMBER && zeros * 2 > self.parents.saturating_sub(self.shape.filled)
    }

    /// JSON writes the nulls that Parquet leaves out, so a member that is always null is as good as absent.
    pub fn has_values(self) -> bool {
        !self.shape.types.but_null().is_empty()
    }
}

impl Profile {
    pub fn merge(&mut self, other: Self) {
        self.is_too_wide |= other.is_too_wide;
        self.is_deep |= other.is_deep;
        self.columns.extend(other.columns);
        self.row.merge(other.row, 0);
        self.give_up_if_too_wide();
    }

    fn give_up_if_too_wide(&mut self) {
        self.is_too_wide |= self.row.weight() > MOST_PROFILED_MEMBERS;
        if self.is_too_wide {
            self.row.close();
        }
    }

    /// All members, each under its dotted path.
    pub fn members(&self) -> Vec<(String, Profiled<'_>)> {
        let mut members = Vec::new();
        self.row.list("", &mut members);
        members
    }

    pub fn is_shallow(&self) -> bool {
        !self.is_deep
    }

    /// Makes a map of each object that looks like one in all rows, or whose path `is_known` as one.
    pub fn with_maps(mut self, is_known: &dyn Fn(&str) -> bool) -> Self {
        self.row.find_maps("", 0, is_known);
        self
    }

    /// About how many of the rows have a value at this path, from 0 to 1.
    pub fn share_of_rows_with(&self, path: &str) -> f64 {
        let (mut parent, mut rest, mut share) = (&self.row, path, 1.0);
        loop {
            let mut splits =
                rest.match_indices('.').map(|(dot, _)| (&rest[..dot], &rest[dot + 1..])).chain([(rest, "")]);
            let Some((shape, inner)) = splits.find_map(|(name, inner)| Some((parent.members.get(name)?, inner))) else {
                return share;
            };
            share *= (shape.values() as f64 / parent.objects.max(1) as f64).min(1.0);
            (parent, rest) = (shape, inner);
        }
    }

    /// Forgets each member whose dotted path is not wanted.
    pub fn retain(&mut self, is_wanted: &dyn Fn(&str) -> bool) {
        self.row.retain("", is_wanted);
        self.columns.retain(|column| is_wanted(column));
    }
}

impl Shape {
    /// Whether it has objects of which nothing is known.
    pub fn hides_members(&self) -> bool {
        self.is_map || (self.objects > 0 && self.members.is_empty())
    }

    /// Whether its members are all of one type, and none is in most of its objects.
    pub fn has_varying_keys(&self) -> bool {
        let mut pairs = self.members.values().zip(self.members.values().skip(1));
        let are_alike = pairs.all(|(a, b)| a.types.but_null() == b.types.but_null());
        self.members.len() > 1 && are_alike && self.members.values().all(|it| it.values() * 2 <= self.filled)
    }

    /// Its values that are zero or not empty.
    pub fn values(&self) -> u64 {
        self.filled + self.zeros
    }

    fn merge(&mut self, other: Self, level: usize) {
        self.types |= other.types;
        self.item_types |= other.item_types;
        (self.filled, self.objects) = (self.filled + other.filled, self.objects + other.objects);
        self.numbers.merge(&other.numbers);
        self.zeros += other.zeros;
        self.variety.merge(other.variety);
        self.garbled.merge(other.garbled);
        for (name, member) in other.members {
            self.members.entry(name).or_default().merge(member, level + 1);
        }
        if self.is_opaque || other.is_opaque {
            self.close();
        } else if self.is_map || other.is_map || has_too_many_keys(level, self.members.len()) {
            self.make_map(level);
        }
    }

    fn make_map(&mut self, level: usize) {
        let mut values = Self::default();
        // One exempt key must not hide the values of all others.
        let members =
            std::mem::take(&mut self.members).into_iter().filter(|(name, it)| !it.is_opaque || name == ANY_KEY);
        members.for_each(|(_, member)| values.merge(member, level + 1));
        (self.is_map, self.members) = (true, [(ANY_KEY.to_owned(), values)].into());
    }

    fn find_maps(&mut self, outer: &str, level: usize, is_known: &dyn Fn(&str) -> bool) {
        for (name, shape) in self.members.iter_mut().filter(|(_, it)| !it.members.is_empty()) {
            let path = format!("{outer}{name}");
            if is_known(&path) || shape.looks_like_a_map() {
                shape.make_map(level + 1);
            }
            shape.find_maps(&format!("{path}."), level + 1, is_known);
        }
    }

    fn looks_like_a_map(&self) -> bool {
        let is_object = |it: &Self| it.types.but_null() == JsonTypes::OBJECT;
        let mut pairs = self.members.values().zip(self.members.values().skip(1));
        let are_alike = pairs.all(|(a, b)| is_object(a) && is_object(b) && a.members.keys().eq(b.members.keys()));
        (self.members.len() >= FEWEST_LIKE_MEMBERS && are_alike)
            || self.members.keys().all(|key| key.starts_with(|c: char| c.is_ascii_digit()))
    }

    fn close(&mut self) {
        (self.is_opaque, self.is_map, self.members) = (true, false, BTreeMap::new());
    }

    fn retain(&mut self, outer: &str, is_wanted: &dyn Fn(&str) -> bool) {
        self.members.retain(|name, shape| {
            shape.retain(&format!("{outer}{name}."), is_wanted);
            is_wanted(&format!("{outer}{name}"))
        });
    }

    fn weight(&self) -> usize {
        self.members.iter().map(|(name, member)| weight_of(name) + member.weight()).sum()
    }

    fn list<'a>(&'a self, outer: &str, all: &mut Vec<(String, Profiled<'a>)>) {
        for (name, shape) in &self.members {
            all.push((format!("{outer}{name}"), Profiled { shape, parents: self.objects }));
            shape.list(&format!("{outer}{name}."), all);
        }
    }
}

pub fn is_in_a_map(path: &str) -> bool {
    path.split('.').any(|name| name == ANY_KEY)
}

fn has_too_many_keys(level: usize, members: usize) -> bool {
    level > 0 && members > MOST_MEMBERS_IN_RECORD
}

fn weight_of(name: &str) -> usize {
    1 + name.len() / NAME_BYTES
}
