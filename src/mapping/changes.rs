//! How each member has changed between two versions of the same reports.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::endpoint::Endpoint;
use super::naming::read_row;
use super::profile::{ANY_KEY, Occurrences, Profile, Profiler, Signs, Variety};
use crate::json::written::{DecimalMark, is_numeral_or_date, written_number};
use crate::json::{Decimal, JsonTypes, deeper, items_of, members_within, text_of};
use crate::text::shortened;

/// With fewer rows, shares say little.
pub const SMALL_TABLE: u64 = 20;
/// It is a little under ten, since floats and rounded prices are not exact.
const LEAST_FACTOR: f64 = 9.9;

/// One report in two generations.
pub struct VersionPair {
    pub name: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

#[derive(Default)]
pub struct Changes {
    /// By public path. A member that no row which was read has is missing.
    pub members: BTreeMap<String, MemberChanges>,
    /// The profiles of the rows that both have, before and after, if all of those were read.
    pub profiles: Option<[Profile; 2]>,
}

/// All counts are of rows.
#[derive(Default)]
pub struct MemberChanges {
    pub sampled_rows: u64,
    /// The sampled rows that were not read, since they have not changed.
    pub unread_rows: u64,
    /// It has a value in both versions.
    pub kept: u64,
    /// It differs in any way.
    pub changed: u64,
    /// The first such report's name, and the member's JSON before and after.
    pub example: Option<(String, [String; 2])>,
    /// One value has taken the place of another.
    pub replaced: Occurrences,
    /// A word has done so, and not a number or a date.
    pub replaced_words: u64,
    pub multiplied: Occurrences,
    pub divided: Occurrences,
    pub sign_turned: Occurrences,
    pub emptied_in: Option<String>,
    pub before: Variety,
    pub signs_before: Signs,
}

/// The values of one body that are neither null nor blank, sorted, under their paths.
type Values<'a> = BTreeMap<String, Vec<Cow<'a, str>>>;

impl Changes {
    /// Adds the members of one endpoint that no other has had. `profile` says which of them are maps.
    pub fn add(&mut self, endpoint: &Endpoint, pairs: &[VersionPair], unread_rows: u64, profile: &Profile) {
        let maps = HashSet::<String>::from_iter(
            profile.members().into_iter().filter(|(_, it)| it.shape.is_map).map(|(path, _)| path),
        );
        let mut members = BTreeMap::<String, MemberChanges>::new();
        for VersionPair { name, before, after } in pairs {
            let [before, after] = [before, after].map(|body| values_of(body, endpoint, &maps));
            for path in BTreeSet::from_iter(before.keys().chain(after.keys())) {
                let [was, now] = [&before, &after].map(|values| values.get(path).map_or(&[][..], Vec::as_slice));
                members.entry(path.clone()).or_default().see(name, was, now);
            }
        }
        for (path, changes) in members {
            self.members.entry(path).or_insert(MemberChanges {
                sampled_rows: pairs.len() as u64 + unread_rows,
                unread_rows,
                ..changes
            });
        }
        if unread_rows == 0 && self.profiles.is_none() {
            let of = |body: fn(&VersionPair) -> &[u8]| {
                profile_of(pairs.iter().map(body)).with_maps(&|path| maps.contains(path))
            };
            self.profiles = Some([of(|it| &it.before), of(|it| &it.after)]);
        }
    }
}

fn profile_of<'a>(bodies: impl Iterator<Item = &'a [u8]>) -> Profile {
    let mut profiler = Profiler::new(&[]);
    bodies.for_each(|body| profiler.see(&read_row(body).ok().flatten().unwrap_or_default(), body, ""));
    profiler.take()
}

fn values_of<'a>(body: &'a [u8], endpoint: &Endpoint, maps: &HashSet<String>) -> Values<'a> {
    let mut values = Values::new();
    for (name, json) in read_row(body).ok().flatten().unwrap_or_default() {
        let renamed = endpoint.fields.iter().find(|it| it.is_renamed() && it.name == name);
        add_values(renamed.map_or(&*name, |it| &it.source), json, 0, maps, &mut values);
    }
    values.values_mut().for_each(|values| values.sort_unstable());
    values
}

fn add_values<'a>(path: &str, json: &'a str, level: usize, maps: &HashSet<String>, values: &mut Values<'a>) {
    match (JsonTypes::of(json), deeper(level)) {
        (JsonTypes::ARRAY, Ok(level)) => items_of(json).for_each(|item| add_values(path, item, level, maps, values)),
        (JsonTypes::OBJECT, Ok(level)) => {
            for (name, json) in members_within(json).unwrap_or_default() {
                add_values(
                    &format!("{path}.{}", if maps.contains(path) { ANY_KEY } else { &name }),
                    json,
                    level,
                    maps,
                    values,
                );
            }
        }
        _ if json == "null" || json == "\"\"" => {}
        (kind, _) => values.entry(path.to_owned()).or_default().push(one_spelling(json, kind)),
    }
}

/// Another writer may spell the same value otherwise.
fn one_spelling(json: &str, kind: JsonTypes) -> Cow<'_, str> {
    let respelled = match kind {
        JsonTypes::NUMBER => Decimal::parse(json).plain(),
        _ if json.contains('\\') => text_of(json).ok().map(|text| serde_json::json!(text).to_string()),
        _ => None,
    };
    respelled.map_or(json.into(), Cow::from)
}

/// The mean, if all are numbers or numerals.
fn mean_of(values: &[Cow<str>]) -> Option<f64> {
    let number = |json: &Cow<str>| {
        let word = json.trim_matches('"').trim();
        [DecimalMark::Point, DecimalMark::Comma]
            .into_iter()
            .find_map(|mark| written_number(word, mark))?
            .parse::<f64>()
            .ok()
    };
    Some(values.iter().map(number).sum::<Option<f64>>()? / values.len().max(1) as f64)
}

impl MemberChanges {
    fn see(&mut self, name: &str, was: &[Cow<str>], now: &[Cow<str>]) {
        was.iter().for_each(|value| self.before.add(value.as_bytes()));
        self.kept += u64::from(!was.is_empty() && !now.is_empty());
        let mean_before = mean_of(was);
        self.signs_before.add(mean_before.unwrap_or(0.0));
        if was == now {
            return;
        }
        self.changed += 1;
        let shown =
            |values: &[Cow<str>]| if values.is_empty() { "empty".into() } else { shortened(&values.join(", ")) };
        self.example.get_or_insert_with(|| (name.to_owned(), [shown(was), shown(now)]));
        if now.iter().all(|value| value == "0") {
            self.emptied_in.get_or_insert_with(|| name.to_owned());
        }
        // An array that only gains or only loses items has had no value replaced.
        let newcomer = now.iter().find(|value| was.binary_search(value).is_err());
        let Some(newcomer) = newcomer.filter(|_| was.iter().any(|value| now.binary_search(value).is_err())) else {
            return;
        };
        self.replaced.add(name);
        self.replaced_words += u64::from(!is_numeral_or_date(newcomer.trim_matches('"')));
        match mean_before
            .zip(mean_of(now))
            .filter(|(before, after)| before * after != 0.0)
            .map(|(before, after)| after / before)
        {
            Some(..0.0) => self.sign_turned.add(name),
            Some(LEAST_FACTOR..) => self.multiplied.add(name),
            Some(factor) if factor * LEAST_FACTOR <= 1.0 => self.divided.add(name),
            _ => {}
        }
    }
}
