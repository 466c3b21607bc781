//! Makes the profile of rows, one after another.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{MOST_PROFILED_MEMBERS, Profile, Shape, is_a_map, weight_of};
use crate::json::{JsonTypes, Scanner, is_within};

const LEVELS: usize = 3;

pub struct Profiler<'a> {
    /// The members that are not looked into.
    exempt: &'a [String],
    row: Node,
    weight: usize,
}

/// A [`Shape`] in the making. Its members stand in the order in which they were first seen, since the next object
/// most likely has them in that order too, and then needs no lookup.
#[derive(Default)]
struct Node {
    /// Its members are kept in `members` instead.
    shape: Shape,
    /// Each with its name as JSON.
    members: Vec<(Box<[u8]>, Node)>,
    places: BTreeMap<String, usize>,
}

impl Node {
    fn weight(&self) -> usize {
        self.places.iter().map(|(name, at)| weight_of(name) + self.members[*at].1.weight()).sum()
    }

    fn close(&mut self) {
        (self.shape.is_opaque, self.members, self.places) = (true, Vec::new(), BTreeMap::new());
    }

    fn into_shape(mut self) -> Shape {
        let mut take = |at: usize| std::mem::take(&mut self.members[at].1).into_shape();
        Shape { members: self.places.into_iter().map(|(name, at)| (name, take(at))).collect(), ..self.shape }
    }
}

impl<'a> Profiler<'a> {
    pub fn new(exempt: &'a [String]) -> Self {
        Self { exempt, row: Node::default(), weight: 0 }
    }

    /// `row` must be a valid JSON object.
    pub fn see(&mut self, row: &[u8]) {
        let Self { exempt, row: node, weight } = self;
        RowWalk { json: Scanner::new(row), path: [&[]; LEVELS], exempt, weight }.value(node, 0);
        if *weight > MOST_PROFILED_MEMBERS {
            node.close();
        }
    }

    /// The profile of the rows since the last call.
    pub fn take(&mut self) -> Profile {
        let Self { row, weight, .. } = std::mem::replace(self, Self::new(self.exempt));
        Profile { row: row.into_shape(), is_too_wide: weight > MOST_PROFILED_MEMBERS }
    }
}

/// Adds one row to a profile, token by token.
struct RowWalk<'w, 'r> {
    json: Scanner<'r>,
    /// For each level down to the value at hand, the name that leads there, as JSON.
    path: [&'r [u8]; LEVELS],
    exempt: &'w [String],
    weight: &'w mut usize,
}

impl<'r> RowWalk<'_, 'r> {
    /// Returns the value's type.
    #[inline]
    fn value(&mut self, node: &mut Node, level: usize) -> JsonTypes {
        let token = self.json.token();
        let kind = JsonTypes::of(token);
        let is_filled =
            if kind == JsonTypes::ARRAY { self.array(node, level) } else { self.single(token, node, level) };
        node.shape.types |= kind;
        node.shape.filled += u64::from(is_filled);
        kind
    }

    /// Returns whether the array has items.
    fn array(&mut self, node: &mut Node, level: usize) -> bool {
        let (mut depth, mut has_items) = (1_usize, false);
        while depth > 0 {
            let token = self.json.token();
            match token {
                b"]" | b"" => {
                    depth -= 1;
                    continue;
                }
                b"[" => depth += 1,
                _ => _ = self.single(token, node, level),
            }
            node.shape.item_types |= JsonTypes::of(token);
            has_items = true;
        }
        has_items
    }

    /// Returns whether the value that starts with `token` is not empty.
    #[inline]
    fn single(&mut self, token: &[u8], node: &mut Node, level: usize) -> bool {
        match JsonTypes::of(token) {
            JsonTypes::OBJECT => self.object(node, level),
            JsonTypes::NUMBER => {
                let number = number_of(token);
                node.shape.numbers.add(number);
                number != 0.0
            }
            _ => token != b"null" && token != b"\"\"",
        }
    }

    /// Returns whether the object has a member that is not null.
    fn object(&mut self, node: &mut Node, level: usize) -> bool {
        let (mut has_values, mut at) = (false, 0);
        node.shape.objects += 1;
        loop {
            let expected = node.members.get(at).and_then(|(key, _)| self.json.token_if(key));
            let key @ [b'"', ..] = expected.unwrap_or_else(|| self.json.token()) else { return has_values };
            if expected.is_none() {
                let Some(place) = self.place_of(key, node, level) else {
                    has_values |= self.json.peek() != Some(b'n');
                    self.json.skip_value();
                    continue;
                };
                at = place;
            }
            self.path[level] = key;
            has_values |= self.value(&mut node.members[at].1, level + 1) != JsonTypes::NULL;
            at += 1;
        }
    }

    /// Adds the member if it is new. `None` if the node's members are not looked at.
    fn place_of(&mut self, key: &'r [u8], node: &mut Node, level: usize) -> Option<usize> {
        if node.shape.is_opaque || level == LEVELS || *self.weight > MOST_PROFILED_MEMBERS {
            return None;
        }
        let name = name_of(key);
        if let Some(at) = node.places.get(&*name) {
            return Some(*at);
        } else if is_a_map(level, node.members.len() + 1) {
            *self.weight -= node.weight();
            node.close();
            return None;
        }
        let path = Vec::from_iter(self.path[..level].iter().chain([&key]).map(|key| name_of(key))).join(".");
        let shape = Shape { is_opaque: self.exempt.iter().any(|it| is_within(&path, it)), ..Shape::default() };
        *self.weight += weight_of(&name);
        node.places.insert(name.into_owned(), node.members.len());
        node.members.push((key.into(), Node { shape, ..Node::default() }));
        Some(node.members.len() - 1)
    }
}

/// Half a surrogate pair stays as it is spelled.
fn name_of(key: &[u8]) -> Cow<'_, str> {
    let spelled = || String::from_utf8_lossy(&key[1..key.len() - 1]);
    if key.contains(&b'\\') { serde_json::from_slice(key).unwrap_or_else(|_| spelled()) } else { spelled() }
}

fn number_of(token: &[u8]) -> f64 {
    // Most are small whole numbers, which a float holds exactly.
    if token.len() <= f64::DIGITS as usize && token.iter().all(u8::is_ascii_digit) {
        return token.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')) as f64;
    }
    str::from_utf8(token).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0)
}
