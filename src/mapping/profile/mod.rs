//! What the public members of some rows are like. It is the guard's evidence, the diff's figures and the public schema.

mod numbers;
mod profiler;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::numbers::Numbers;
pub use self::profiler::Profiler;
use crate::json::JsonTypes;

/// A member whose objects have more distinct members than this is a map.
const MOST_MEMBERS_IN_RECORD: usize = 100;
/// Past this many in all, a profile gives up.
pub const MOST_PROFILED_MEMBERS: usize = 20_000;
/// A name counts as one more member for each so many bytes.
const NAME_BYTES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub row: Shape,
    /// The rows have too many members, and nothing is known of any.
    pub is_too_wide: bool,
}

/// How a profile is made.
#[derive(Clone, Debug, Serialize)]
pub struct Profiling {
    /// The members that are not looked into.
    pub exempt: Vec<String>,
}

/// What one member has been in all rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    pub types: JsonTypes,
    /// The types of all that its arrays hold, and the arrays within those.
    pub item_types: JsonTypes,
    /// Its values that are not empty.
    filled: u64,
    /// Its objects, within arrays too: the parents of its members.
    pub objects: u64,
    pub numbers: Numbers,
    /// It is a map or is exempt, so its members are not looked at.
    pub is_opaque: bool,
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

    /// Forgets each member whose dotted path is not wanted.
    pub fn retain(&mut self, is_wanted: &dyn Fn(&str) -> bool) {
        self.row.retain("", is_wanted);
    }
}

impl Shape {
    /// Whether it has objects of which nothing is known.
    pub fn hides_members(&self) -> bool {
        self.objects > 0 && self.members.is_empty()
    }

    fn merge(&mut self, other: Self, level: usize) {
        self.types |= other.types;
        self.item_types |= other.item_types;
        (self.filled, self.objects) = (self.filled + other.filled, self.objects + other.objects);
        self.numbers.merge(&other.numbers);
        for (name, member) in other.members {
            self.members.entry(name).or_default().merge(member, level + 1);
        }
        if self.is_opaque || other.is_opaque || is_a_map(level, self.members.len()) {
            self.close();
        }
    }

    fn close(&mut self) {
        (self.is_opaque, self.members) = (true, BTreeMap::new());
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

fn is_a_map(level: usize, members: usize) -> bool {
    level > 0 && members > MOST_MEMBERS_IN_RECORD
}

fn weight_of(name: &str) -> usize {
    1 + name.len() / NAME_BYTES
}
