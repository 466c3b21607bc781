//! Picks the member that reports are named by, for a user who has not said.

use std::collections::HashSet;

use chrono::{Datelike, NaiveDate, NaiveTime};

use super::sample::Sample;
use crate::json::{Member, members_of};
use crate::mapping::{Endpoint, KeyCase, NameTemplate, Reading, Rules, Shaping};

#[derive(Debug, PartialEq)]
pub struct Proposal {
    pub template: String,
    /// Set for a member that a placeholder cannot spell. `{id}` then stands for it, with its letter case preserved.
    pub key_field: Option<String>,
}

const KEY_NAMES: [&str; 5] = ["id", "key", "sku", "slug", "name"];

/// The members of the first row that may name reports, the likeliest first.
pub fn likely_keys(sample: &Sample, rules: &Rules) -> Vec<String> {
    let rows = Vec::from_iter(sample.rows.iter().filter_map(|row| members_of(str::from_utf8(row).ok()?)));
    // The rows of GeoJSON, and of many feeds, have their key one level down.
    let nested = Vec::from_iter(rows.iter().map(|row| row.iter().flat_map(keys_within).collect()));
    [ranked(&rows, rules), ranked(&nested, rules)].concat()
}

/// The members of an object that are named like keys, under their dotted names.
fn keys_within<'a>((outer, json): &Member<'a>) -> Vec<Member<'a>> {
    let keys = members_of(json).into_iter().flatten().filter(|(inner, _)| unlikeness(inner) != (true, true));
    keys.map(|(inner, json)| (format!("{outer}.{inner}").into(), json)).collect()
}

fn ranked(rows: &[Vec<Member>], rules: &Rules) -> Vec<String> {
    let measures = rows.iter().flatten().filter(|(_, json)| is_measure(json.trim_matches('"')));
    let changing = HashSet::<&str>::from_iter(measures.map(|(name, _)| name.as_ref()));
    let names = rows.first().into_iter().flatten().map(|(name, _)| name.to_string());
    // A name is public too.
    let visibility = rules.shaping.visibility();
    let mut names = Vec::from_iter(names.filter(|name| visibility.may_publish(name) && !changing.contains(&**name)));
    names.sort_by_key(|name| unlikeness(name.rsplit('.').next().unwrap_or(name)));
    names
}

/// Whether the name is not that of an id, and whether it is none of the usual ones.
fn unlikeness(name: &str) -> (bool, bool) {
    let name = name.to_lowercase();
    let is_an_id = KEY_NAMES[..4].contains(&&*name) || name.ends_with("id");
    (!is_an_id, !KEY_NAMES.contains(&&*name))
}

/// A number with a fraction, a date or a time.
fn is_measure(text: &str) -> bool {
    let has_fraction = text.parse::<f64>().is_ok_and(|number| number.is_finite() && number.fract() != 0.0);
    let is_date = NaiveDate::parse_and_remainder(text, "%Y-%m-%d")
        .is_ok_and(|(date, rest)| date.year() >= 1000 && !rest.starts_with('-'));
    has_fraction || is_date || NaiveTime::parse_and_remainder(text, "%H:%M").is_ok()
}

/// The first of `members` that gives every row of the sample a name: one of its own, unless they `may_share` names.
pub fn propose(sample: &Sample, members: &[String], rules: &Rules, may_share: bool) -> Option<Proposal> {
    let names_each_row = |rules: Rules| {
        let (tried, mut seen) = (sample.try_rules(&rules), HashSet::new());
        tried.rejections.len() == sample.rejections.len()
            && (may_share || tried.reports.into_iter().all(|it| seen.insert(it.name)))
    };
    let mut proposals = members.iter().flat_map(|member| ["", "|path"].map(|filter| Proposal::of(member, filter)));
    proposals.find(|proposal| proposal.applied_to(rules).is_some_and(names_each_row))
}

impl Proposal {
    fn of(member: &str, filter: &str) -> Self {
        let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let can_be_spelled = member != "id" && member.chars().all(is_plain);
        let placeholder = if can_be_spelled { member } else { "id" };
        Self {
            template: format!("{{{placeholder}{filter}}}.json"),
            key_field: (!can_be_spelled).then(|| member.into()),
        }
    }

    fn applied_to(&self, rules: &Rules) -> Option<Rules> {
        let shaping = Shaping {
            endpoints: vec![Endpoint::of(NameTemplate::parse(&self.template).ok()?)],
            selection: Default::default(),
            key_field: self.key_field.clone().unwrap_or_default(),
            key_case: KeyCase::Preserve,
            ..rules.shaping.clone()
        };
        // A row that `Types` rejects or `Where` leaves out says nothing against the name.
        Some(Rules { reading: Reading { types: Default::default(), ..rules.reading.clone() }, shaping })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_member_that_names_each_row_apart_is_proposed() {
        for (rows, wanted) in [
            ([r#"{"z":"a","b":1}"#, r#"{"z":"A","b":2}"#], Some(("{z}.json", None))),
            ([r#"{"same":1,"list":[],"k":"@a/b"}"#, r#"{"same":1,"list":[1],"k":"c"}"#], Some(("{k|path}.json", None))),
            ([r#"{"rare":1,"up":"..","id":"A"}"#, r#"{"up":"../a","id":"a"}"#], Some(("{id}.json", Some("id")))),
            ([r#"{"a|b":1}"#, r#"{"a|b":2}"#], Some(("{id}.json", Some("a|b")))),
            (
                [r#"{"n":1,"name":"a","shop_id":1}"#, r#"{"n":2,"name":"b","shop_id":2}"#],
                Some(("{shop_id}.json", None)),
            ),
            ([r#"{"p":1,"at":"2024-01-02"}"#, r#"{"p":"2.5","at":"2024-01-03T04:05"}"#], None),
            ([r#"{"a":1}"#, r#"{"a":1}"#], None),
            ([r#"{"p":{"n":1,"name":"a"}}"#, r#"{"p":{"n":2,"name":"b"}}"#], Some(("{p.name}.json", None))),
            ([r#"{"p":{"id":1},"n":1}"#, r#"{"p":{"id":2},"n":2}"#], Some(("{n}.json", None))),
        ] {
            let sample = Sample { rows: rows.map(Into::into).into(), ..Sample::default() };
            let proposal = propose(&sample, &likely_keys(&sample, &Rules::default()), &Rules::default(), false);
            assert_eq!(proposal.as_ref().map(|it| (it.template.as_str(), it.key_field.as_deref())), wanted, "{rows:?}");
        }
    }
}
