//! The names that a row gives one endpoint, or why it gives none.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde_json::error::Category;
use serde_json::value::RawValue;

use super::endpoint::Endpoint;
use super::filter::{Filter, apply_all, expand};
use super::rules::{KeyCase, Shaping};
use super::template::{ID, NameTemplate, PAGE, PAGE_MARK, Placeholder};
use crate::json::{
    Decimal, Found, ID_AS_KEY, JsonTypes, Member, NotText, ORIGINAL_KEY, Opaque, bare_number_hint, find, is_spelled_as,
    items_of, member, members_up_to_error, members_within, text_of,
};
use crate::storage::UnfitName;
use crate::text::shortened;

/// One row gives one endpoint at most so many names.
const MAX_NAMES: usize = 10_000;
/// No list has so many pages, so the name of each fits if this one does.
const LAST_PAGE: &str = "9999999999";
const MAX_ID_CHARS: usize = 128;

/// Why a line gives no report.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RowError {
    #[error("longer than MaxLineBytes ({0})")]
    TooLong(usize),
    #[error("not valid UTF-8 at byte {0}")]
    NotUtf8(usize),
    #[error("not a JSON object")]
    NotAnObject,
    #[error("the JSON is cut short")]
    CutShort,
    #[error("not valid JSON at byte {0}")]
    Syntax(usize),
    #[error("{0} is empty or missing")]
    NoMember(String),
    #[error("{member} {error}")]
    Value { member: String, error: ValueError },
    #[error("its name {0}")]
    Name(NameError),
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    WrongType(String),
    #[error("{0}")]
    Opaque(Opaque),
    #[error("it has too many names: at most {MAX_NAMES} in an endpoint, with 256 MiB of bodies in all")]
    TooManyNames,
}

impl RowError {
    /// Whether the line could be read, and only lacks a name.
    pub fn is_of_an_object(&self) -> bool {
        match self {
            Self::NoMember(_)
            | Self::Value { .. }
            | Self::Name(_)
            | Self::WrongType(_)
            | Self::Opaque(_)
            | Self::TooManyNames => true,
            Self::Unreadable(_)
            | Self::TooLong(_)
            | Self::NotUtf8(_)
            | Self::NotAnObject
            | Self::CutShort
            | Self::Syntax(_) => false,
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("is not a string, a number or a boolean")]
    OtherType,
    #[error("holds half a surrogate pair")]
    HalfSurrogatePair,
    #[error("is empty")]
    Blank,
    #[error("is longer than {MAX_ID_CHARS} characters")]
    TooLong,
    #[error("holds a slash, which only the filter `path` lets through")]
    Slash,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NameError {
    #[error(transparent)]
    Unfit(#[from] UnfitName),
    #[error("is that of the Manifest or of OpenApi")]
    Document,
}

/// The members of a line, or `None` if it is blank.
pub fn read_row(line: &[u8]) -> Result<Option<Vec<Member<'_>>>, RowError> {
    let line = str::from_utf8(line).map_err(|error| RowError::NotUtf8(error.valid_up_to() + 1))?;
    if line.trim_start().is_empty() {
        return Ok(None);
    }
    let (members, outcome) = members_up_to_error(line);
    outcome.map(|()| Some(members)).map_err(|error| match error.classify() {
        Category::Data => RowError::NotAnObject,
        Category::Eof => RowError::CutShort,
        Category::Syntax | Category::Io => RowError::Syntax(error.column()),
    })
}

pub struct Namer<'a> {
    shaping: &'a Shaping,
    endpoint: &'a Endpoint,
}

impl<'a> Namer<'a> {
    pub fn new(shaping: &'a Shaping, endpoint: &'a Endpoint) -> Self {
        Self { shaping, endpoint }
    }

    /// Each is distinct. That of a list with pages has [`PAGE_MARK`] for the page.
    pub fn names(&self, row: &[Member]) -> Result<Vec<String>, RowError> {
        let template = &self.endpoint.name;
        let mut names = vec![String::with_capacity(96) + template.prefix()];
        for (placeholder, text) in &template.placeholders {
            match &self.values(placeholder, row)?[..] {
                [value] => names.iter_mut().for_each(|name| name.extend([&**value, text])),
                values if values.len() * names.len() > MAX_NAMES => return Err(RowError::TooManyNames),
                values => {
                    names = names
                        .iter()
                        .flat_map(|name| values.iter().map(move |value| format!("{name}{value}{text}")))
                        .collect()
                }
            }
        }
        names.sort_unstable();
        names.dedup();
        for name in &names {
            let last_page = template.has_page().then(|| name.replace(PAGE_MARK, LAST_PAGE));
            check_name(last_page.as_ref().unwrap_or(name), self.shaping).map_err(RowError::Name)?;
        }
        Ok(names)
    }

    /// What may stand for one placeholder, with its filters applied.
    fn values<'r>(&self, placeholder: &Placeholder, row: &[Member<'r>]) -> Result<Vec<Cow<'r, str>>, RowError> {
        if placeholder.member == PAGE {
            return Ok(vec![PAGE_MARK.into()]);
        }
        let (member, may_lack) = (self.shaping.member_of(placeholder), self.endpoint.tolerates_missing_members());
        let mut values = Vec::new();
        for json in self.found(placeholder, row)? {
            let value = match json {
                Cow::Borrowed(json) => self.value_of(placeholder, json),
                Cow::Owned(json) => self.value_of(placeholder, &json).map(|it| it.into_owned().into()),
            };
            match value {
                Err(RowError::Value { error: ValueError::Blank, .. }) if may_lack => {}
                value => values.push(value?),
            }
        }
        values.sort_unstable();
        values.dedup();
        if values.is_empty() && !may_lack {
            Err(RowError::Value { member: member.into(), error: ValueError::Blank })
        } else {
            Ok(values)
        }
    }

    /// The JSON of each value that the row has for a placeholder, before the filters that change text.
    fn found<'r>(&self, placeholder: &Placeholder, row: &[Member<'r>]) -> Result<Vec<Cow<'r, str>>, RowError> {
        let member = self.shaping.member_of(placeholder);
        // Of repeated members the last counts, but an object or array in the place of a value spoils the row.
        let is_spoiled = || row.iter().any(|(name, json)| json.starts_with(['{', '[']) && is_spelled_as(name, member));
        match find(row, member).map_err(RowError::Opaque)? {
            Found::Nothing if self.endpoint.tolerates_missing_members() => Ok(Vec::new()),
            Found::Nothing => Err(RowError::NoMember(member.into())),
            found if placeholder.has_each() => expand(&found, &placeholder.filters).map_err(RowError::Opaque),
            Found::One(json) if json == "null" || !is_spoiled() => Ok(vec![json.into()]),
            Found::One(_) | Found::Many(_) => {
                Err(RowError::Value { member: member.into(), error: ValueError::OtherType })
            }
        }
    }

    /// What stands in a name for one value.
    fn value_of<'j>(&self, placeholder: &Placeholder, json: &'j str) -> Result<Cow<'j, str>, RowError> {
        let blame = |error| RowError::Value { member: self.shaping.member_of(placeholder).into(), error };
        let text = match JsonTypes::of(json) {
            // NuGet's job rejects such a row.
            JsonTypes::BOOLEAN if self.shaping.numbers_as_spelled => return Err(blame(ValueError::OtherType)),
            JsonTypes::NUMBER if !self.shaping.numbers_as_spelled => {
                Decimal::parse(json).plain().ok_or(RowError::Name(UnfitName::TooLong.into()))?.into()
            }
            _ => text_for_a_name(json).map_err(blame)?,
        };
        let value = self.shaping.filtered(placeholder, text).map_err(blame)?;
        if value.contains(PAGE_MARK) { Err(RowError::Name(UnfitName::OddCharacter.into())) } else { Ok(value) }
    }

    /// The name for which `json_of` gives each placeholder's one value. It also gets the placeholder's number.
    pub fn name_from<'j>(&self, json_of: impl Fn(usize, &Placeholder) -> Option<&'j str>) -> Option<String> {
        let mut name = self.endpoint.name.prefix().to_owned();
        for (at, (placeholder, text)) in self.endpoint.name.placeholders.iter().enumerate() {
            let is_page = placeholder.member == PAGE;
            name +=
                &if is_page { PAGE_MARK.into() } else { self.value_of(placeholder, json_of(at, placeholder)?).ok()? };
            name += text;
        }
        Some(name)
    }

    /// For each of the row's names, the JSON of the values that give it, for these members of the template.
    pub fn values_by_name(
        &self,
        row: &[Member],
        members: &[String],
    ) -> Result<BTreeMap<String, Vec<String>>, RowError> {
        let (placeholders, mut found) = (&self.endpoint.name.placeholders, Vec::new());
        for (placeholder, _) in placeholders {
            let mut values = if placeholder.member == PAGE { vec!["1".into()] } else { self.found(placeholder, row)? };
            let mut seen = HashSet::new();
            values.retain(|json| seen.insert(self.value_of(placeholder, json).ok().map(Cow::into_owned)));
            found.push(values);
        }
        let of_name = |values: Vec<Cow<str>>| {
            let value = |member: &String| {
                Some(values[placeholders.iter().position(|(it, _)| it.member == *member)?].to_string())
            };
            Some((self.name_from(|at, _| Some(&values[at]))?, members.iter().filter_map(value).collect()))
        };
        Ok(combinations(found)?.into_iter().filter_map(of_name).collect())
    }

    /// The name that a row with this key would ask for, if one key is all that a name needs. It may be refused.
    pub fn name_for_key(&self, key: &str) -> Option<String> {
        let template = &self.endpoint.name;
        let [(placeholder, text)] = &template.placeholders[..] else { return None };
        let value = self.shaping.filtered(placeholder, key.into()).ok().filter(|_| template.has_members())?;
        Some([template.prefix(), &value, text].concat())
    }

    /// A reason that helps to mend the row, and its key if it has one. This reads the row again.
    pub fn explain(&self, error: RowError, line: &[u8]) -> (String, Option<String>) {
        let line = str::from_utf8(line).unwrap_or_default();
        let (row, first) = (members_up_to_error(line).0, self.shaping.name_members(self.endpoint).into_iter().next());
        let key = match first.map(|member| find(&row, &member)) {
            Some(Ok(Found::One(json))) => text_of(json).ok().map(|key| shortened(&key)),
            _ => None,
        };
        let members = || serde_json::from_str::<BTreeMap<String, &RawValue>>(line).unwrap_or_default();
        let is_column_wise =
            || !members().is_empty() && members().values().all(|json| json.get().starts_with("{\"0\":"));
        let hint = match &error {
            RowError::Syntax(column) => bare_number_hint(line.as_bytes(), *column),
            RowError::NoMember(_) | RowError::Value { .. } if is_column_wise() => {
                Some("it holds whole columns, as pandas writes by default; write it with orient=\"records\"".into())
            }
            RowError::NoMember(key) if key == ORIGINAL_KEY && member(&row, ID).is_some() => Some(ID_AS_KEY.into()),
            RowError::NoMember(_) if let Some(array) = array_of_objects(&row) => Some(format!(
                "the row has {}; if {array} holds the rows, set Rows={array}",
                shortened(&Vec::from_iter(members().into_keys()).join(", "))
            )),
            RowError::NoMember(_) => Some(members())
                .filter(|it| !it.is_empty())
                .map(|it| format!("the row has {}", shortened(&Vec::from_iter(it.into_keys()).join(", ")))),
            _ => None,
        };
        (hint.map_or_else(|| error.to_string(), |hint| format!("{error}: {hint}")), key)
    }
}

/// A string's text, or a number or a boolean as it is spelled.
pub fn text_for_a_name(json: &str) -> Result<Cow<'_, str>, ValueError> {
    match (json, text_of(json)) {
        (_, Ok(text)) => Ok(text),
        ("true" | "false", _) => Ok(json.into()),
        ("null", _) => Err(ValueError::Blank),
        (_, Err(NotText::OtherType)) => Err(ValueError::OtherType),
        (_, Err(NotText::HalfSurrogatePair)) => Err(ValueError::HalfSurrogatePair),
    }
}

/// Each way to take one value from every list.
pub fn combinations<T: Clone>(lists: Vec<Vec<T>>) -> Result<Vec<Vec<T>>, RowError> {
    lists.into_iter().try_fold(vec![Vec::new()], |starts, values| {
        let longer =
            starts.iter().flat_map(|start| values.iter().map(move |it| [start, std::slice::from_ref(it)].concat()));
        if starts.len() * values.len() > MAX_NAMES { Err(RowError::TooManyNames) } else { Ok(longer.collect()) }
    })
}

/// The path of the first array of objects, within two levels.
fn array_of_objects(row: &[Member]) -> Option<String> {
    let is_one = |json: &str| items_of(json).next().is_some_and(|item| item.starts_with('{'));
    row.iter().find_map(|(name, json)| {
        let inner = || members_within(json).ok()?.into_iter().find(|(_, json)| is_one(json));
        is_one(json).then(|| shortened(name)).or_else(|| Some(shortened(&format!("{name}.{}", inner()?.0))))
    })
}

impl Shaping {
    fn filtered<'v>(&self, placeholder: &Placeholder, value: Cow<'v, str>) -> Result<Cow<'v, str>, ValueError> {
        let is_id = placeholder.member == ID;
        if value.trim_start().is_empty() {
            return Err(ValueError::Blank);
        }
        if is_id && value.len() > MAX_ID_CHARS && value.chars().count() > MAX_ID_CHARS {
            return Err(ValueError::TooLong);
        }
        let key_case: &[_] = if is_id && self.key_case == KeyCase::Lower { &[Filter::Lower] } else { &[] };
        match apply_all(&placeholder.filters, apply_all(key_case, value)) {
            value if value.is_empty() => Err(ValueError::Blank),
            value if value.contains('/') && !placeholder.is_path() => Err(ValueError::Slash),
            value => Ok(value),
        }
    }

    /// Whether some row would give this name. Anything else in the destination is not ours to judge or delete.
    pub fn could_give(&self, name: &str) -> bool {
        self.endpoints.iter().any(|endpoint| self.fits(&endpoint.name, name))
    }

    /// The names that a person may mean by a name or a key, the likeliest first.
    pub fn names_meant_by(&self, asked: &str) -> Vec<String> {
        let by_key = self.endpoints.iter().filter_map(|endpoint| Namer::new(self, endpoint).name_for_key(asked));
        self.could_give(asked).then(|| asked.to_owned()).into_iter().chain(by_key).collect()
    }

    pub fn fits(&self, template: &NameTemplate, name: &str) -> bool {
        let Some(rest) = name.strip_prefix(template.prefix()) else { return false };
        // Where each placeholder's value could start, as what is left of the name.
        let mut rests = vec![rest];
        for (placeholder, text) in &template.placeholders {
            let is_value = |value: &str| match &*placeholder.member {
                PAGE => !value.starts_with('0') && value.bytes().all(|byte| byte.is_ascii_digit()),
                _ => self.filtered(placeholder, value.into()).is_ok_and(|filtered| filtered == value),
            };
            let splits = rests.iter().flat_map(|rest| (1..=rest.len()).filter_map(|end| rest.split_at_checked(end)));
            rests = splits
                .filter_map(|(value, rest)| rest.strip_prefix(text.as_str()).filter(|_| is_value(value)))
                .collect();
            rests.sort_unstable_by_key(|rest| rest.len());
            rests.dedup();
        }
        rests.contains(&"") && check_name(name, self).is_ok()
    }
}

/// Whether a report may have this name.
pub fn check_name(name: &str, shaping: &Shaping) -> Result<(), NameError> {
    shaping.names.check(name)?;
    if shaping.documents().any(|document| document == name) { Err(NameError::Document) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::storage::NameRules;

    fn shaping(template: &str) -> Shaping {
        Shaping::naming(template)
    }

    fn name_of_line(line: &str, shaping: &Shaping) -> Result<String, RowError> {
        Ok(Namer::new(shaping, &shaping.endpoints[0]).names(&read_row(line.as_bytes())?.unwrap())?.remove(0))
    }

    fn name_of(row: &Value, shaping: &Shaping) -> Result<String, RowError> {
        name_of_line(&row.to_string(), shaping)
    }

    fn name(id: &str, shaping: &Shaping) -> Result<String, RowError> {
        name_of(&json!({ "PackageId": id }), shaping)
    }

    #[test]
    fn ids_are_lowercased_and_otherwise_literal() {
        assert_eq!(name(" C# %2F?", &Shaping::default()).unwrap(), "recentpopularitydetail_ c# %2f?.json");
        assert_eq!(name("Ab", &Shaping { key_case: KeyCase::Preserve, ..shaping("X/{id}") }).unwrap(), "X/Ab");
    }

    #[test]
    fn filters_apply_from_left_to_right() {
        let row = json!({ "name": "Ü_. b/C", "package": { "version": 1.5 } });
        for (template, wanted) in [
            ("{name|path}-{package.version}", "Ü_. b/C-1.5"),
            ("{name|slug|first:3}", "ü-b"),
            ("{name|slug}", "ü-b-c"),
            ("{name|slug|path}", "ü-b/c"),
            ("{name|first:3|slug}", "ü-"),
            ("{name|lower|first:1}/{name|lower|path}", "ü/ü_. b/c"),
        ] {
            assert_eq!(name_of(&row, &shaping(template)).unwrap(), wanted);
        }
    }

    #[test]
    fn a_number_is_in_plain_decimal_unless_the_rules_are_nugets() {
        for (numbers_as_spelled, wanted) in [(false, "70-7.0"), (true, "7.0E1-7.0")] {
            let shaping = Shaping { numbers_as_spelled, ..shaping("{n}-{text}") };
            assert_eq!(name_of_line(r#"{"n":7.0E1,"text":"7.0"}"#, &shaping).unwrap(), wanted);
        }
    }

    #[test]
    fn white_space_alone_is_blank() {
        assert_eq!(read_row(" \t\u{a0}".as_bytes()), Ok(None));
    }

    #[test]
    fn each_error_has_its_reason() {
        let shaping = Shaping { manifest: Some("index".into()), ..shaping("{k}") };
        for (line, reason) in [
            (r#"{"k":null}"#, "k is empty"),
            (r#"{"k":false}"#, "k is not a string, a number or a boolean"),
            (r#"{"k":[],"k":"a"}"#, "k is not a string, a number or a boolean"),
            (r#"{"k":"\udc00"}"#, "k holds half a surrogate pair"),
            (r#"{"x":{"k":"a"}}"#, "k is empty or missing"),
            (r#"[{"k":"a"}]"#, "not a JSON object"),
            (r#"{"k":"a","x":["#, "the JSON is cut short"),
            (r#"{"k":"a"},"#, "not valid JSON at byte 10"),
            (r#"{"k":"a/b"}"#, "holds a slash"),
            (r#"{"k":"Inc."}"#, "ends in a dot"),
            (r#"{"k":"\ufffd"}"#, "blob storage refuses"),
            (r#"{"k":"\ud83f\udfff"}"#, "blob storage refuses"),
            (r#"{"k":"index"}"#, "Manifest"),
        ] {
            let said = name_of_line(line, &shaping).unwrap_err().to_string();
            assert!(said.contains(reason), "{line}: {said}");
        }
    }

    #[test]
    fn a_rejection_says_how_to_mend_the_row() {
        let shaping = shaping("{k}");
        let namer = Namer::new(&shaping, &shaping.endpoints[0]);
        for (line, words, key) in [
            (r#"{"k":"@a/b"}"#, "`path`", Some("@a/b")),
            (r#"{"k":"a","x":NaN}"#, "a bare NaN", Some("a")),
            (r#"{"x":[-Infinity],"k":"a"}"#, "a bare Infinity", None),
            (r#"{"sku":1,"stock":2}"#, "the row has sku, stock", None),
            (r#"{"k":{"0":"a"},"n":{"0":1}}"#, "orient=\"records\"", None),
        ] {
            let said = namer.explain(name_of_line(line, &shaping).unwrap_err(), line.as_bytes());
            assert!(said.0.contains(words) && said.1.as_deref() == key, "{line}: {said:?}");
        }
    }

    #[test]
    fn length_counts_in_characters_and_for_a_folder_in_bytes_too() {
        let (blobs, folder) = (shaping("{id}"), Shaping { names: NameRules::Files, ..shaping("{id}") });
        assert!(name(&"é".repeat(128), &blobs).is_ok());
        assert!(name(&"e".repeat(129), &blobs).is_err());
        assert!(name(&"é".repeat(127), &folder).is_ok());
        assert!(name(&"é".repeat(128), &folder).is_err());

        let deep =
            Shaping { names: NameRules::Blobs { path_chars: 24, path_segments: 4 }, ..shaping("{PackageId|path}") };
        let fits = |text: String| name(&text, &deep).is_ok();
        assert_eq!([1_000, 1_001].map(|length| fits("é".repeat(length))), [true, false]);
        assert_eq!([249, 250].map(|folders| fits("a/".repeat(folders) + "a")), [true, false]);
    }

    #[test]
    fn only_names_that_a_row_gives_are_ours() {
        let shaping = shaping("p/{id}.json");
        assert!(shaping.could_give("p/a.json.json"));
        for name in ["p/.json", "p/A.json", "p/old/a.json", "p/a.html", "a.json"] {
            assert!(!shaping.could_give(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_value_under_any_template_leaves_the_destination(
            template in r"([./x]{0,2}\{[ab](\|(path|path|lower|slug|first:[12])){0,2}\}){1,3}[./x]{0,2}",
            a in r"(\.|\.\.|/|/|\\|x|É|_state|\.report-fanout-|\x00){1,4}",
            b in r"[./x]{1,2}",
            file_names: bool,
        ) {
            let Ok(template) = NameTemplate::parse(&template) else { return Ok(()) };
            let mut shaping = shaping(template.as_str());
            shaping.names = if file_names { NameRules::Files } else { shaping.names };
            let Ok(name) = name_of(&json!({ "a": a, "b": b }), &shaping) else { return Ok(()) };

            let path: Vec<_> = Path::new(&name).components().collect();
            prop_assert!(path.iter().all(|it| matches!(it, Component::Normal(_))) && path.len() == name.split('/').count());
            prop_assert!(!name.contains(['\\', '\0']));
            prop_assert!(!file_names || !(name.starts_with(".report-fanout-") || name.starts_with("_state/")));
            prop_assert!(shaping.could_give(&name));
        }
    }
}
