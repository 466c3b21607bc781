//! Takes a JSON object apart, one level at a time and with no tree, and finds members in it.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::scanner::Scanner;

/// Each level takes stack, and reads its value again.
const MOST_LEVELS: usize = 64;

/// The member that NuGet's job names reports by, in any letter case.
pub const ORIGINAL_KEY: &str = "PackageId";
/// What to do if the rows have `id` in its place.
pub const ID_AS_KEY: &str = "to name reports by id, set KeyField=id and KeyCase=preserve, or run `init`";

/// A name, and the JSON of its value.
pub type Member<'a> = (Cow<'a, str>, &'a str);

/// A value that has to be looked into, and cannot be.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a member that a setting names is nested too deeply, or has half a surrogate pair in a name")]
pub struct Opaque;

/// The level below `level`.
pub fn deeper(level: usize) -> Result<usize, Opaque> {
    if level < MOST_LEVELS { Ok(level + 1) } else { Err(Opaque) }
}

/// What a dotted path leads to.
#[derive(Debug, PartialEq)]
pub enum Found<'a> {
    Nothing,
    One(&'a str),
    /// The path goes through an array.
    Many(Vec<&'a str>),
}

impl<'a> Found<'a> {
    /// Each value that is no array, within any arrays.
    pub fn items(&self) -> Result<Vec<&'a str>, Opaque> {
        let values = match self {
            Self::Nothing => &[][..],
            Self::One(json) => std::slice::from_ref(json),
            Self::Many(values) => values,
        };
        let mut items = Vec::new();
        values.iter().try_for_each(|json| add_items(json, 0, &mut items)).map(|()| items)
    }
}

fn add_items<'a>(json: &'a str, level: usize, items: &mut Vec<&'a str>) -> Result<(), Opaque> {
    if json.starts_with('[') {
        return items_of(json).try_for_each(|item| add_items(item, deeper(level)?, items));
    }
    items.push(json);
    Ok(())
}

pub fn is_spelled_as(name: &str, wanted: &str) -> bool {
    name == wanted || (wanted == ORIGINAL_KEY && name.eq_ignore_ascii_case(wanted))
}

/// The ways in which a name can match, from the closest to the loosest.
const SPELLINGS: [fn(&str, &str) -> bool; 2] = [is_spelled_as, str::eq_ignore_ascii_case];

fn last<'a>(members: &[Member<'a>], wanted: &str, is_it: fn(&str, &str) -> bool) -> Option<&'a str> {
    members.iter().rfind(|(name, _)| is_it(name, wanted)).map(|(_, json)| *json)
}

/// The last member of this very name, or else the last that has it in another letter case.
pub fn member<'a>(members: &[Member<'a>], wanted: &str) -> Option<&'a str> {
    SPELLINGS.into_iter().find_map(|is_it| last(members, wanted, is_it))
}

/// A name as it is spelled beats a path, and both beat another letter case.
pub fn find<'a>(members: &[Member<'a>], path: &str) -> Result<Found<'a>, Opaque> {
    for is_it in SPELLINGS {
        if let Some(json) = last(members, path, is_it) {
            return Ok(Found::One(json));
        }
        let Some((outer, rest)) = path.split_once('.') else { continue };
        match last(members, outer, is_it).map(|json| find_within(json, rest)).transpose()? {
            None | Some(Found::Nothing) => {}
            Some(found) => return Ok(found),
        }
    }
    Ok(Found::Nothing)
}

fn find_within<'a>(json: &'a str, path: &str) -> Result<Found<'a>, Opaque> {
    if json.starts_with('{') {
        return find(&members_within(json)?, path);
    }
    let mut values = Vec::new();
    for object in Found::One(json).items()?.into_iter().filter(|item| item.starts_with('{')) {
        match find_within(object, path)? {
            Found::Nothing => {}
            Found::One(json) => values.push(json),
            Found::Many(more) => values.extend(more),
        }
    }
    Ok(if values.is_empty() { Found::Nothing } else { Found::Many(values) })
}

/// The names of a row's members, in its order. `None` if it is no JSON object.
pub fn member_names(row: &[u8]) -> Option<Vec<String>> {
    Some(members_of(str::from_utf8(row).ok()?)?.into_iter().map(|(name, _)| name.into_owned()).collect())
}

/// Each member's name and JSON, repeated ones too. `None` if it is no JSON object.
pub fn members_of(json: &str) -> Option<Vec<Member<'_>>> {
    let (members, outcome) = members_up_to_error(json);
    outcome.ok().map(|()| members)
}

pub fn members_up_to_error(json: &str) -> (Vec<Member<'_>>, serde_json::Result<()>) {
    let (mut parser, mut members) = (serde_json::Deserializer::from_str(json), Vec::with_capacity(16));
    let outcome = parser.deserialize_map(AllMembers { json, members: &mut members }).and_then(|()| parser.end());
    if let Some((_, rest)) = members.last_mut() {
        let first_value = || serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok();
        let before_brace = || rest.trim_ascii_end().strip_suffix('}').map(str::trim_ascii_end);
        *rest = if outcome.is_ok() { before_brace() } else { first_value().map(RawValue::get) }.unwrap_or("null");
    }
    (members, outcome)
}

/// Adds `"name":` to an object that is being written.
pub fn write_name(object: &mut Vec<u8>, name: &str) {
    object.extend((object.last() != Some(&b'{')).then_some(b','));
    serde_json::to_writer(&mut *object, name).expect("writing to memory cannot fail");
    object.push(b':');
}

/// As [`members_of`], for an object that is known to be valid, which is quicker.
pub fn members_within(object: &str) -> Result<Vec<Member<'_>>, Opaque> {
    let (mut contents, mut members) = (contents_of(object, "{"), Vec::new());
    while let Some((name, json)) = contents.next().zip(contents.next()) {
        members.push((text_of(name).map_err(|_| Opaque)?, json));
    }
    Ok(members)
}

/// The JSON of each item of a valid array. Any other value has none.
pub fn items_of(json: &str) -> impl Iterator<Item = &str> {
    contents_of(json, "[")
}

/// The names and values that stand between the brackets, if `json` starts with `bracket`.
fn contents_of<'a>(json: &'a str, bracket: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let mut scanner = Scanner::new(json.strip_prefix(bracket).unwrap_or_default().as_bytes());
    std::iter::from_fn(move || {
        scanner.peek().filter(|byte| !matches!(byte, b']' | b'}'))?;
        let start = json.len() - scanner.bytes_left();
        scanner.skip_value();
        json.get(start..json.len() - scanner.bytes_left()).filter(|value| !value.is_empty())
    })
}

/// It finds each value between two names, since the parser would read it twice to give it as a `RawValue`.
/// The last value is left with all that follows it.
struct AllMembers<'v, 'a> {
    json: &'a str,
    members: &'v mut Vec<Member<'a>>,
}

impl<'a> Visitor<'a> for AllMembers<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<(), M::Error> {
        while let Some(name) = members.next_key::<&RawValue>()?.map(RawValue::get) {
            let from_name = &self.json[name.as_ptr().addr() - self.json.as_ptr().addr()..];
            if let Some((_, rest)) = self.members.last_mut() {
                *rest = rest[..rest.len() - from_name.len()].trim_ascii_end().trim_end_matches(',').trim_ascii_end();
            }
            let rest = from_name[name.len()..].trim_ascii_start().trim_start_matches(':').trim_ascii_start();
            self.members.push((text_of(name).map_err(|_| de::Error::custom("half a surrogate pair in a name"))?, rest));
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// Why a member's value cannot be part of a name.
#[derive(Debug, PartialEq)]
pub enum NotText {
    OtherType,
    HalfSurrogatePair,
}

/// A string's text, or a number as it is spelled.
pub fn text_of(json: &str) -> Result<Cow<'_, str>, NotText> {
    match json.as_bytes() {
        [b'"', ..] if !json.contains('\\') => Ok(json[1..json.len() - 1].into()),
        [b'"', ..] => serde_json::from_str(json).map_err(|_| NotText::HalfSurrogatePair),
        [b'-' | b'0'..=b'9', ..] => Ok(json.into()),
        _ => Err(NotText::OtherType),
    }
}

/// The JSON of each name in a valid object. Any other value has none.
pub fn keys_of(json: &str) -> impl Iterator<Item = &str> {
    contents_of(json, "{").step_by(2)
}

/// The JSON of an object with these members.
pub fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let mut object = vec![b'{'];
    for (name, json) in members {
        write_name(&mut object, name);
        object.extend_from_slice(json.as_bytes());
    }
    object.push(b'}');
    object
}

/// The members of an object, for looking up many names. Each lookup gives the few among which to [`find`] the name.
pub struct ByName<'m, 'a>(Cow<'m, [Member<'a>]>);

fn compare_in_any_case(a: &str, b: &str) -> std::cmp::Ordering {
    let lowercase = |byte: u8| byte.to_ascii_lowercase();
    a.len().cmp(&b.len()).then_with(|| a.bytes().map(lowercase).cmp(b.bytes().map(lowercase)))
}

impl<'m, 'a> ByName<'m, 'a> {
    /// For fewer lookups, going through all members each time is quicker than sorting them.
    const FEWEST_LOOKUPS: usize = 64;

    pub fn new(members: &'m [Member<'a>], lookups: usize) -> Self {
        let mut members = Cow::from(members);
        if lookups >= Self::FEWEST_LOOKUPS {
            members.to_mut().sort_by(|(a, _), (b, _)| compare_in_any_case(a, b));
        }
        Self(members)
    }

    /// At least those members that `path` may be, or may lead into.
    pub fn near(&self, path: &str) -> Cow<'_, [Member<'a>]> {
        let Cow::Owned(sorted) = &self.0 else { return Cow::Borrowed(&self.0) };
        let named = |wanted: &str| {
            let rest = &sorted[sorted.partition_point(|(name, _)| compare_in_any_case(name, wanted).is_lt())..];
            &rest[..rest.iter().take_while(|(name, _)| name.eq_ignore_ascii_case(wanted)).count()]
        };
        path.split_once('.').map_or(named(path).into(), |(outer, _)| [named(path), named(outer)].concat().into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn find<'a>(row: &'a str, name: &str) -> Option<Cow<'a, str>> {
        let Ok(Found::One(json)) = super::find(&members_of(row)?, name) else { return None };
        text_of(json).ok()
    }

    #[test]
    fn a_path_goes_through_arrays_to_each_object() {
        let members = members_of(r#"{"a":[{"b":1},7,[{"b":[2,[3]]},{"c":4}]]}"#).unwrap();
        let found = super::find(&members, "a.b").unwrap();
        assert_eq!((found.items().unwrap(), found), (vec!["1", "2", "3"], Found::Many(vec!["1", "[2,[3]]"])));
    }

    #[test]
    fn the_closest_spelling_counts_and_of_those_the_last() {
        for (row, name, value) in [
            (r#" {"ID" : "a\u00e9"} "#, "id", Some("aé")),
            (r#"{"i\u0064":-1.50E2}"#, "id", Some("-1.50E2")),
            (r#"{"id":null,"id":"b","x":{"id":"c"}}"#, "id", Some("b")),
            (r#"{"id":"exact","ID":"other"}"#, "id", Some("exact")),
            (r#"{"PackageId":"exact","PACKAGEID":"last"}"#, "PackageId", Some("last")),
            (r#"{"a":{"b":"nested"},"a.b":"flat"}"#, "a.b", Some("flat")),
            (r#"{"A.B":"flat","a":{"b":"nested"}}"#, "a.b", Some("nested")),
            (r#"{"A":{"b":{"C":1}}}"#, "a.b.c", Some("1")),
            (r#"{"a":["b"]}"#, "a.b", None),
        ] {
            assert_eq!(find(row, name).as_deref(), value, "{row}");
        }
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let line = format!(r#"{{"x":{}{},"id":1}}"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
        assert_eq!(find(&line, "id").as_deref(), Some("1"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn valid_json_is_taken_apart_as_a_parser_does(object in crate::testing::json_object()) {
            for json in [object.to_string(), format!("{object:#}")] {
                prop_assert_eq!(members_within(&json).ok(), members_of(&json));
                let array = format!(r#"[ {json} ,"]\\",-1e999,[[],{json}] ]"#);
                let wanted: Vec<&RawValue> = serde_json::from_str(&array).unwrap();
                prop_assert_eq!(Vec::from_iter(items_of(&array)), Vec::from_iter(wanted.iter().map(|it| it.get())));
                prop_assert_eq!(items_of(&json).count(), 0);
            }
        }

        #[test]
        fn agrees_with_a_full_parse(object in crate::testing::json_object(), damage in any::<Option<prop::sample::Index>>()) {
            let mut chars: Vec<char> = object.to_string().chars().collect();
            if let Some(at) = damage {
                chars.remove(at.index(chars.len()));
            }
            let line = String::from_iter(chars);
            let wanted = match serde_json::from_str::<Value>(&line).ok().as_ref().and_then(|it| it.get("id")) {
                Some(Value::String(id)) => Some(id.clone()),
                Some(Value::Number(id)) => Some(id.to_string()),
                _ => None,
            };
            prop_assert_eq!(find(&line, "id").map(Cow::into_owned), wanted, "{}", line);
        }
    }
}
