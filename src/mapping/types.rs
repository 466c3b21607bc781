//! `Types`: members that the source has as text, and that are meant as something else.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::json::{Paths, compact_json, text_of};
use crate::text::shortened;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Types {
    pub members: BTreeMap<String, Type>,
    /// The source has a comma in place of the decimal point.
    pub decimal_comma: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    Number,
    Boolean,
    Json,
    String,
}

impl Types {
    /// The JSON that `text` stands for. `None` if it is not of that type.
    pub fn convert<'t>(&self, text: &'t str, wanted: Type) -> Option<Cow<'t, str>> {
        let word = text.trim();
        match wanted {
            _ if word.is_empty() => Some("null".into()),
            Type::Number if self.decimal_comma => {
                Some(word.replace(',', ".")).filter(|it| is_number(it) && !word.contains('.')).map(Cow::from)
            }
            Type::Number => is_number(word).then_some(word.into()),
            Type::Boolean => ["true", "false"].into_iter().find(|it| it.eq_ignore_ascii_case(word)).map(Cow::from),
            Type::Json => compact_json(word).map(Cow::from),
            Type::String => Some(serde_json::Value::from(text).to_string().into()),
        }
    }

    fn rejection(&self, member: &str, text: &str, wanted: Type, is_public: bool) -> String {
        let under_other_mark = Self { decimal_comma: !self.decimal_comma, ..Self::default() }.convert(text, wanted);
        let advice = match (under_other_mark, self.decimal_comma) {
            (None, _) => "",
            (Some(_), false) => "; if the comma is its decimal mark, set DecimalMark=,",
            (Some(_), true) => "; DecimalMark is a comma",
        };
        let kind = format!("{wanted:?}").to_lowercase();
        let value = if is_public { format!("{:?}", shortened(text)) } else { "text".into() };
        format!("{member} is {value}, which Types cannot read as {kind}{advice}")
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Applies [`Types`] to rows.
pub struct Converter<'a> {
    types: &'a Types,
    /// Each with whether a rejection may show its value.
    members: Vec<(&'a String, &'a Type, bool)>,
    paths: Paths,
}

impl<'a> Converter<'a> {
    pub fn new(types: &'a Types, is_public: impl Fn(&str) -> bool) -> Self {
        let members = types.members.iter().map(|(member, wanted)| (member, wanted, is_public(member))).collect();
        Self { types, members, paths: Paths::new(types.members.keys().map(|it| &**it)) }
    }

    /// All else keeps its bytes, and so does what is no JSON object. The error is why the row is rejected.
    pub fn convert<'r>(&self, row: &'r [u8]) -> Result<Cow<'r, [u8]>, String> {
        let text = (!self.members.is_empty()).then(|| str::from_utf8(row).ok()).flatten();
        let Some(row) = text.map(|text| text.trim_start_matches('\u{feff}')) else { return Ok(row.into()) };
        let (mut converted, mut copied) = (String::with_capacity(row.len()), 0);
        for found in self.paths.find(row).map_err(|opaque| opaque.to_string())? {
            let ((member, wanted, is_public), start) =
                (self.members[found.path], found.json.as_ptr().addr() - row.as_ptr().addr());
            let text = match (found.json.as_bytes(), wanted) {
                // Two paths that differ in letter case may have found the same value.
                _ if start < copied => continue,
                ([b'"', ..], _) => text_of(found.json).map_err(|_| format!("{member} holds half a surrogate pair"))?,
                ([b't' | b'f' | b'-' | b'0'..=b'9', ..], Type::String) => found.json.into(),
                _ => continue,
            };
            let value = self
                .types
                .convert(&text, *wanted)
                .ok_or_else(|| self.types.rejection(member, &text, *wanted, is_public))?;
            converted.extend([&row[copied..start], &value]);
            copied = start + found.json.len();
        }
        Ok((converted + &row[copied..]).into_bytes().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(row: &str, members: &[(&str, Type)], decimal_comma: bool) -> String {
        let types =
            Types { members: members.iter().map(|(name, it)| (name.to_string(), *it)).collect(), decimal_comma };
        Converter::new(&types, |_| true)
            .convert(row.as_bytes())
            .map_or_else(|why| why, |it| String::from_utf8(it.into()).unwrap())
    }

    #[test]
    fn text_is_converted_or_rejects_its_row() {
        for (json, wanted, decimal_comma, result) in [
            (r#"" 12345678901234567890.10 ""#, Type::Number, false, ":12345678901234567890.10}"),
            (r#""-1,5e3""#, Type::Number, true, ":-1.5e3}"),
            (r#""007""#, Type::Number, false, r#"v is "007", which Types cannot read as number"#),
            (r#""1,50""#, Type::Number, false, "set DecimalMark=,"),
            (r#""1.000""#, Type::Number, true, "DecimalMark is a comma"),
            (r#""TRUE""#, Type::Boolean, false, ":true}"),
            (r#""yes""#, Type::Boolean, false, "as boolean"),
            (r#""{\n \"a\": [1.0] }""#, Type::Json, false, r#":{"a":[1.0]}}"#),
            (r#""1,\"b\":2""#, Type::Json, false, "as json"),
            (r#"" ""#, Type::Json, false, ":null}"),
            ("1.10", Type::String, false, r#":"1.10"}"#),
            ("1.5", Type::Number, true, ":1.5}"),
        ] {
            let said = convert(&format!(r#"{{"v":{json}}}"#), &[("v", wanted)], decimal_comma);
            assert!(said.ends_with(result), "{json}: {said}");
        }
    }

    #[test]
    fn a_member_is_found_nested_flat_in_arrays_and_in_another_case() {
        for (row, wanted) in [
            (
                r#"{ "a" : [[{"b":"1"}],{"b":["2"],"c":"3"}], "a.b":"4" }"#,
                r#"{ "a" : [[{"b":1}],{"b":[2],"c":"3"}], "a.b":4 }"#,
            ),
            (r#"{"A":{"\u0042":"1"}}"#, r#"{"A":{"\u0042":1}}"#),
            (r#"{"a":{"B":"x","b":"1"}}"#, r#"{"a":{"B":"x","b":1}}"#),
            (r#"{"a.b":"1""#, r#"{"a.b":"1""#),
        ] {
            assert_eq!(convert(row, &[("a.b", Type::Number)], false), wanted);
        }
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert!(convert(&deep, &[("a", Type::Number)], false).contains("too deeply"));
    }
}
