//! Small facts about values, which come out the same in whatever order the values are seen.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Whether values differ. Of a single one, only the hash is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Variety {
    #[default]
    None,
    One(u64),
    Many,
}

impl Variety {
    #[inline(always)]
    pub fn add(&mut self, value: &[u8]) {
        if *self != Self::Many {
            self.merge(Self::One(xxh3_64(value)));
        }
    }

    pub fn merge(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (own, other) if own == other => own,
            _ => Self::Many,
        };
    }
}

/// How often something was seen, with the least name of a report that has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Occurrences {
    pub count: u64,
    pub example: Option<String>,
}

impl Occurrences {
    pub fn add(&mut self, name: &str) {
        self.merge(Self { count: 1, example: Some(name.to_owned()).filter(|it| !it.is_empty()) });
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.example = self.example.take().into_iter().chain(other.example).min();
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signs {
    plus: bool,
    minus: bool,
}

impl Signs {
    pub fn add(&mut self, number: f64) {
        (self.plus, self.minus) = (self.plus || number > 0.0, self.minus || number < 0.0);
    }

    pub fn are_both(self) -> bool {
        self.plus && self.minus
    }

    /// A number of each sign that was seen.
    pub fn examples(self) -> impl Iterator<Item = f64> {
        [(self.plus, 1.0), (self.minus, -1.0)].into_iter().filter_map(|(is_seen, number)| is_seen.then_some(number))
    }
}
