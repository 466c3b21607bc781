//! Makes the profile of rows, one after another.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::garbled::is_garbled;
use super::{ANY_KEY, MOST_PROFILED_MEMBERS, Profile, Shape, has_too_many_keys, weight_of};
use crate::json::{JsonTypes, Member, Scanner, is_within};

/// Each level takes stack, also when a stored profile is read. With more, a profile gives up.
const MOST_LEVELS: usize = 40;

pub struct Profiler<'a> {
    /// The members that are not looked into.
    exempt: &'a [String],
    row: Node,
    weight: usize,
    columns: BTreeSet<String>,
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
        (self.members, self.places) = Default::default();
        self.shape.close();
    }

    fn of(mut shape: Shape) -> Self {
        let members = std::mem::take(&mut shape.members);
        let places = members.keys().cloned().zip(0..).collect();
        let members = members.into_iter().map(|(name, it)| (json!(name).to_string().into_bytes().into(), Self::of(it)));
        Self { shape, members: members.collect(), places }
    }

    fn into_shape(mut self) -> Shape {
        let mut take = |at: usize| std::mem::take(&mut self.members[at].1).into_shape();
        Shape { members: self.places.into_iter().map(|(name, at)| (name, take(at))).collect(), ..self.shape }
    }
}

impl<'a> Profiler<'a> {
    pub fn new(exempt: &'a [String]) -> Self {
        Self { exempt, row: Node::default(), weight: 0, columns: BTreeSet::new() }
    }

    /// `members` are among those of the line `json`, and give the report `name`.
    pub fn see(&mut self, members: &[Member], json: &[u8], name: &str) {
        let Self { exempt, row: node, weight, .. } = self;
        let is_ascii = json.is_ascii() && memchr::memchr_iter(b'\\', json).all(|at| json.get(at + 1) != Some(&b'u'));
        RowWalk { json: Scanner::new(&[]), top: String::new(), path: Vec::new(), name, is_ascii, exempt, weight }
            .row(members, node);
        if *weight > MOST_PROFILED_MEMBERS {
            node.close();
        }
    }

    pub fn see_columns(&mut self, columns: impl IntoIterator<Item = String>) {
        self.columns.extend(columns);
    }

    /// The profile of the rows since the last call.
    pub fn take(&mut self) -> Profile {
        let Self { row, weight, columns, .. } = std::mem::replace(self, Self::new(self.exempt));
        Profile { row: row.into_shape(), is_too_wide: weight > MOST_PROFILED_MEMBERS, columns, is_deep: true }
    }
}

/// Adds one row to a profile, token by token. A call for each token would cost a fifth more, so they are inlined into `object`.
struct RowWalk<'w, 'r> {
    json: Scanner<'r>,
    /// The name of the row's member that is at hand.
    top: String,
    /// The names that lead from there to the value at hand, as JSON.
    path: Vec<&'r [u8]>,
    /// The name of the row's report.
    name: &'w str,
    /// Without a character beyond ASCII, no text in the row can be garbled.
    is_ascii: bool,
    exempt: &'w [String],
    weight: &'w mut usize,
}

impl<'r> RowWalk<'_, 'r> {
    /// The row's own members are apart already, so only those that hold others are scanned.
    fn row(&mut self, members: &[Member<'r>], node: &mut Node) {
        let mut at = 0;
        node.shape.objects += 1;
        node.shape.types |= JsonTypes::OBJECT;
        for (name, json) in members {
            let is_expected = node
                .members
                .get(at)
                .is_some_and(|(key, _)| key.get(1..key.len() - 1) == Some(name.as_bytes()) && !key.contains(&b'\\'));
            self.top.clear();
            let Some(place) = (if is_expected { Some(at) } else { self.place_of(name, node, 0) }) else { continue };
            let (member, mut token) = (&mut node.members[place].1, json.as_bytes());
            if json.starts_with(['{', '[']) {
                self.top.push_str(name);
                self.json = Scanner::new(token);
                token = self.json.token();
            }
            self.value(token, member, 1);
            at = place + 1;
        }
    }

    /// Adds the value that starts with `token`, and returns its type.
    #[inline(always)]
    fn value(&mut self, token: &[u8], node: &mut Node, level: usize) -> JsonTypes {
        let kind = JsonTypes::of(token);
        let is_filled =
            if kind == JsonTypes::ARRAY { self.array(node, level) } else { self.single(token, node, level) };
        node.shape.types |= kind;
        node.shape.filled += u64::from(is_filled);
        node.shape.zeros += u64::from(kind == JsonTypes::NUMBER && !is_filled);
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
    #[inline(always)]
    fn single(&mut self, token: &[u8], node: &mut Node, level: usize) -> bool {
        match JsonTypes::of(token) {
            JsonTypes::OBJECT => self.object(node, level),
            JsonTypes::NUMBER => {
                let number = number_of(token);
                node.shape.numbers.add(number);
                node.shape.variety.add(token);
                number != 0.0
            }
            JsonTypes::NULL => false,
            _ if token == b"\"\"" => false,
            kind => {
                node.shape.variety.add(token);
                if !self.is_ascii && kind == JsonTypes::STRING && is_garbled(&text_in(token)) {
                    node.shape.garbled.add(self.name);
                }
                true
            }
        }
    }

    /// Returns whether the object has a member that is not null.
    #[inline(never)]
    fn object(&mut self, node: &mut Node, level: usize) -> bool {
        let (mut has_values, mut at) = (false, 0);
        node.shape.objects += 1;
        loop {
            let expected = node.members.get(at).and_then(|(key, _)| self.json.token_if(key));
            let key @ [b'"', ..] = expected.unwrap_or_else(|| self.json.token()) else { return has_values };
            if expected.is_none() {
                let Some(place) = self.place_of(&text_in(key), node, level) else {
                    has_values |= self.json.peek() != Some(b'n');
                    self.json.skip_value();
                    continue;
                };
                at = place;
            }
            self.path.push(if node.shape.is_map { b"\"*\"" } else { key });
            let token = self.json.token();
            has_values |= self.value(token, &mut node.members[at].1, level + 1) != JsonTypes::NULL;
            self.path.pop();
            at += 1;
        }
    }

    /// Adds the member if it is new. `None` if the node's members are not looked at.
    fn place_of(&mut self, name: &str, node: &mut Node, level: usize) -> Option<usize> {
        if level == MOST_LEVELS && !node.shape.is_opaque {
            *self.weight += MOST_PROFILED_MEMBERS;
        }
        if node.shape.is_opaque || *self.weight > MOST_PROFILED_MEMBERS {
            return None;
        } else if let Some(at) = node.places.get(if node.shape.is_map { ANY_KEY } else { name }) {
            return Some(*at);
        } else if has_too_many_keys(level, node.members.len() + 1) {
            *self.weight -= node.weight();
            let mut shape = std::mem::take(node).into_shape();
            shape.make_map(level);
            *node = Node::of(shape);
            *self.weight += node.weight();
            return Some(0);
        }
        let outer =
            (level > 0).then(|| self.top.as_str().into()).into_iter().chain(self.path.iter().map(|key| text_in(key)));
        let path = Vec::from_iter(outer.chain([name.into()])).join(".");
        let shape = Shape { is_opaque: self.exempt.iter().any(|it| is_within(&path, it)), ..Shape::default() };
        *self.weight += weight_of(name);
        node.places.insert(name.to_owned(), node.members.len());
        node.members.push((json!(name).to_string().into_bytes().into(), Node { shape, ..Node::default() }));
        Some(node.members.len() - 1)
    }
}

/// Half a surrogate pair stays as it is spelled.
fn text_in(key: &[u8]) -> Cow<'_, str> {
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
