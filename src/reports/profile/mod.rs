//! What the public members of some rows are like. It is the guard's evidence, the diff's figures and the public schema.

mod numbers;
mod scanner;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::numbers::Numbers;
use self::scanner::Scanner;
use super::JsonTypes;
use super::paths::is_within;

const LEVELS: usize = 3;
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

/// What one member has been in all rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    pub types: JsonTypes,
    /// Of all that its arrays hold, and the arrays within those.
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

    /// By dotted path.
    pub fn members(&self) -> Vec<(String, Profiled<'_>)> {
        let mut members = Vec::new();
        self.row.list("", &mut members);
        members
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
        if self.is_opaque || other.is_opaque || self.is_a_map(level) {
            self.close();
        }
    }

    fn is_a_map(&self, level: usize) -> bool {
        level > 0 && self.members.len() > MOST_MEMBERS_IN_RECORD
    }

    fn close(&mut self) {
        (self.is_opaque, self.members) = (true, BTreeMap::new());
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

fn weight_of(name: &str) -> usize {
    1 + name.len() / NAME_BYTES
}

pub struct Profiler<'a> {
    /// The members that are not looked into.
    exempt: &'a [String],
    profile: Profile,
    weight: usize,
}

impl<'a> Profiler<'a> {
    pub fn new(exempt: &'a [String]) -> Self {
        Self { exempt, profile: Profile::default(), weight: 0 }
    }

    /// `row` must be a valid JSON object.
    pub fn see(&mut self, row: &[u8]) {
        let mut walk =
            RowWalk { json: Scanner::new(row), path: Vec::new(), exempt: self.exempt, weight: &mut self.weight };
        walk.value(&mut self.profile.row);
        if self.weight > MOST_PROFILED_MEMBERS {
            self.profile.is_too_wide = true;
            self.profile.row.close();
        }
    }

    /// Of the rows since the last call.
    pub fn take(&mut self) -> Profile {
        std::mem::replace(self, Self::new(self.exempt)).profile
    }
}

/// Adds one row to a profile, token by token.
struct RowWalk<'w, 'r> {
    json: Scanner<'r>,
    /// The names that lead to the value at hand.
    path: Vec<Cow<'r, str>>,
    exempt: &'w [String],
    weight: &'w mut usize,
}

impl RowWalk<'_, '_> {
    fn value(&mut self, shape: &mut Shape) {
        let token = self.json.token();
        shape.types |= JsonTypes::of(token);
        let is_filled = if token == b"[" { self.array(shape) } else { self.single(token, shape) };
        shape.filled += u64::from(is_filled);
    }

    /// Returns whether the array has items.
    fn array(&mut self, shape: &mut Shape) -> bool {
        let (mut depth, mut has_items) = (1_usize, false);
        while depth > 0 {
            let token = self.json.token();
            match token {
                b"]" | b"" => {
                    depth -= 1;
                    continue;
                }
                b"[" => depth += 1,
                _ => _ = self.single(token, shape),
            }
            shape.item_types |= JsonTypes::of(token);
            has_items = true;
        }
        has_items
    }

    /// Returns whether the value that starts with `token` is not empty.
    fn single(&mut self, token: &[u8], shape: &mut Shape) -> bool {
        match JsonTypes::of(token) {
            JsonTypes::OBJECT => self.object(shape),
            JsonTypes::NUMBER => {
                let number = str::from_utf8(token).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0);
                shape.numbers.add(number);
                number != 0.0
            }
            _ => token != b"null" && token != b"\"\"",
        }
    }

    /// Returns whether the object has a member that is not null.
    fn object(&mut self, shape: &mut Shape) -> bool {
        let mut has_values = false;
        shape.objects += 1;
        while let key @ [b'"', text @ .., b'"'] = self.json.token() {
            has_values |= self.json.peek() != Some(b'n');
            if shape.is_opaque || self.path.len() == LEVELS || *self.weight > MOST_PROFILED_MEMBERS {
                self.json.skip_value();
                continue;
            }
            let name = match str::from_utf8(text) {
                Ok(plain) if !text.contains(&b'\\') => Cow::from(plain),
                _ => serde_json::from_slice(key).map_or_else(|_| String::from_utf8_lossy(text), Cow::Owned),
            };
            let member = match shape.members.get_mut(&*name) {
                Some(member) => member,
                None => shape.members.entry(name.to_string()).or_insert(self.new_shape(&name)),
            };
            self.path.push(name);
            self.value(member);
            self.path.pop();
            if shape.is_a_map(self.path.len()) {
                *self.weight -= shape.weight();
                shape.close();
            }
        }
        has_values
    }

    fn new_shape(&mut self, name: &str) -> Shape {
        *self.weight += weight_of(name);
        let path = Vec::from_iter(self.path.iter().map(|it| &**it).chain([name])).join(".");
        Shape { is_opaque: self.exempt.iter().any(|exempt| is_within(&path, exempt)), ..Shape::default() }
    }
}
