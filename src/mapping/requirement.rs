//! `Where`: which rows are published.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::rules::Shaping;
use crate::json::{Decimal, JsonTypes, Member, Opaque, find, text_of};

/// What one member of a row must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Requirement {
    pub member: String,
    /// The JSON of each. None is an object or an array.
    pub values: Vec<String>,
    /// The member must have none of them.
    pub is_negated: bool,
}

impl Requirement {
    /// Whether every row that meets it meets `other` too.
    pub fn implies(&self, other: &Self) -> bool {
        let (fewer, more) = if self.is_negated { (other, self) } else { (self, other) };
        let listed = Matcher::new(more).listed;
        let is_alike = self.member.eq_ignore_ascii_case(&other.member) && self.is_negated == other.is_negated;
        is_alike && fewer.values.iter().all(|json| listed.contains(&Meaning::of(json)))
    }

    pub fn types(&self) -> JsonTypes {
        let mut types = JsonTypes::default();
        self.values.iter().for_each(|value| types |= JsonTypes::of(value));
        types
    }
}

/// A value by what it means, however it is spelled.
#[derive(PartialEq, Eq, Hash)]
enum Meaning<'a> {
    Number(Decimal),
    Text(Cow<'a, str>),
    Other(&'a str),
}

impl<'a> Meaning<'a> {
    fn of(json: &'a str) -> Self {
        match JsonTypes::of(json) {
            JsonTypes::NUMBER => Self::Number(Decimal::parse(json)),
            _ => text_of(json).map_or(Self::Other(json), Self::Text),
        }
    }
}

/// A [`Requirement`] that is ready for many rows.
pub struct Matcher<'a> {
    pub requirement: &'a Requirement,
    listed: HashSet<Meaning<'a>>,
    /// Under `not`, each listed text by its loose forms.
    unwanted: HashMap<String, &'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(requirement: &'a Requirement) -> Self {
        let mut unwanted = HashMap::new();
        for json in requirement.values.iter().filter(|json| requirement.is_negated && json.starts_with('"')) {
            // Other settings take a list with commas, so this may have been meant as one.
            let text = text_of(json).unwrap_or_default();
            unwanted.extend(text.split(',').chain([&*text]).map(|word| (loose(word), json.as_str())));
        }
        Self { requirement, listed: requirement.values.iter().map(|json| Meaning::of(json)).collect(), unwanted }
    }

    /// In an array, one item with a listed value is enough.
    pub fn is_met_by(&self, row: &[Member]) -> Result<bool, Opaque> {
        let items = find(row, &self.requirement.member)?.items()?;
        let items = if items.is_empty() { &["null"][..] } else { &items };
        Ok(items.iter().any(|item| self.listed.contains(&Meaning::of(item))) != self.requirement.is_negated)
    }

    /// The listed value that was most likely meant to keep `item` out, and does not.
    pub fn near_miss(&self, item: &str) -> Option<&'a str> {
        if self.unwanted.is_empty() {
            return None;
        }
        let listed = self.unwanted.get(&loose(&text_of(item).ok()?))?;
        (!self.listed.contains(&Meaning::of(item))).then_some(listed)
    }
}

fn loose(text: &str) -> String {
    text.trim().to_lowercase()
}

/// The members by which `own` may leave out a row that `other` keeps.
pub fn stricter_than<'a>(own: &'a [Requirement], other: &'a [Requirement]) -> impl Iterator<Item = &'a str> {
    own.iter().filter(|own| !other.iter().any(|it| it.implies(own))).map(|it| it.member.as_str())
}

/// The members by which `own` leaves rows out, and `other` does not.
pub fn required_beyond<'a>(own: &'a [Requirement], other: &'a [Requirement]) -> impl Iterator<Item = &'a str> {
    own.iter()
        .map(|it| it.member.as_str())
        .filter(|member| other.iter().all(|it| !it.member.eq_ignore_ascii_case(member)))
}

impl Shaping {
    /// What a row must meet here and under `other`: to be public at all, and to be in each endpoint that both have.
    pub fn requirements_beside(&self, other: &Self) -> Vec<[Vec<Requirement>; 2]> {
        let all = |shaping: &Self, own: &[Requirement]| [&shaping.selection.requirements, own].concat();
        let of_endpoint = |own: &Endpoint| {
            let others = other.endpoints.iter().find(|it| it.name == own.name)?;
            Some([all(self, &own.requirements), all(other, &others.requirements)])
        };
        [[all(self, &[]), all(other, &[])]].into_iter().chain(self.endpoints.iter().filter_map(of_endpoint)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::members_of;

    #[test]
    fn values_compare_by_what_they_mean() {
        for (row, value, is_met) in [
            (r#"{"v":1.0e1}"#, "10", true),
            (r#"{"v":9007199254740993}"#, "9007199254740992", false),
            (r#"{"v":"\u0061"}"#, r#""a""#, true),
            (r#"{"v":"A"}"#, r#""a""#, false),
            (r#"{"v":"true"}"#, "true", false),
            (r#"{"v":true,"v":false}"#, "true", false),
            (r#"{"V":["x",["a"]]}"#, r#""a""#, true),
            ("{}", "null", true),
        ] {
            for is_negated in [false, true] {
                let requirement = Requirement { member: "v".into(), values: vec![value.into()], is_negated };
                assert_eq!(
                    Matcher::new(&requirement).is_met_by(&members_of(row).unwrap()),
                    Ok(is_met != is_negated),
                    "{row}"
                );
            }
        }
    }
}
