//! The names that a row gives one endpoint, or why it gives none.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::error::Category;
use serde_json::value::RawValue;

use super::endpoint::Endpoint;
use super::rules::{KeyCase, Shaping};
use super::template::{Filter, ID, NameTemplate, PAGE, PAGE_MARK, Placeholder};
use crate::json::{
    Decimal, Found, ID_AS_KEY, Member, NotText, ORIGINAL_KEY, Opaque, bare_number_hint, find, is_spelled_as, items_of,
    member, members_up_to_error, members_within, text_of,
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
    #[error("`each` gives it too many names: at most {MAX_NAMES}, with 256 MiB of bodies in all")]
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
    #[error("is neither a string nor a number")]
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
        let (member, may_lack) = (self.shaping.member_of(placeholder), self.endpoint.may_leave_rows_out());
        let blame = |error| RowError::Value { member: member.into(), error };
        // Of repeated members the last counts, but an object or array in the place of a value spoils the row.
        let is_spoiled = || row.iter().any(|(name, json)| json.starts_with(['{', '[']) && is_spelled_as(name, member));
        let items = match find(row, member).map_err(RowError::Opaque)? {
            Found::Nothing if may_lack => Vec::new(),
            Found::Nothing => return Err(RowError::NoMember(member.into())),
            found if placeholder.filters.first() == Some(&Filter::Each) => found.items().map_err(RowError::Opaque)?,
            Found::One("null") if !may_lack => return Err(blame(ValueError::Blank)),
            Found::One(json) if !is_spoiled() => vec![json],
            Found::One(_) | Found::Many(_) => return Err(blame(ValueError::OtherType)),
        };
        let mut values = Vec::with_capacity(items.len());
        for json in items.into_iter().filter(|json| !(may_lack && *json == "null")) {
            let text = match text_of(json) {
                Ok(text) if json.starts_with('"') || self.shaping.numbers_as_spelled => text,
                Ok(number) => Decimal::parse(&number).plain().ok_or(RowError::Name(UnfitName::TooLong.into()))?.into(),
                Err(NotText::OtherType) => return Err(blame(ValueError::OtherType)),
                Err(NotText::HalfSurrogatePair) => return Err(blame(ValueError::HalfSurrogatePair)),
            };
            match self.shaping.filtered(placeholder, text) {
                Ok(value) if value.contains(PAGE_MARK) => return Err(RowError::Name(UnfitName::OddCharacter.into())),
                Err(ValueError::Blank) if may_lack => {}
                value => values.push(value.map_err(blame)?),
            }
        }
        if values.is_empty() && !may_lack { Err(blame(ValueError::Blank)) } else { Ok(values) }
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
        let key_case = (is_id && self.key_case == KeyCase::Lower).then_some(&Filter::Lower);
        let filters = key_case.into_iter().chain(&placeholder.filters);
        let value = filters.fold(value, |value, filter| filter.apply(value, placeholder.is_path()));
        if value.contains('/') && !placeholder.is_path() { Err(ValueError::Slash) } else { Ok(value) }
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
            (r#"{"k":false}"#, "k is neither a string nor a number"),
            (r#"{"k":[],"k":"a"}"#, "k is neither a string nor a number"),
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
