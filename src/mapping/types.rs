//! `Types`: members that the source has as text, and that are meant as something else.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dates;
use crate::json::written::{DecimalMark, is_null_word, written_number};
use crate::json::{Opaque, Paths, compact_json, text_of};
use crate::text::shortened;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Types {
    pub members: BTreeMap<String, Type>,
    /// The source has a comma in place of the decimal point.
    pub decimal_comma: bool,
    /// `DecimalMark` is given as a point, so a comma groups digits.
    #[serde(default)]
    pub decimal_point: bool,
}

/// It is stored as its word in the setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Type {
    Number,
    Boolean,
    Json,
    String,
    /// The date has this format, in chrono's notation.
    Date(String),
    /// The items have this character between them.
    List(char),
}

const BOOLEANS: [(&str, [&str; 4]); 2] = [("true", ["true", "t", "yes", "1"]), ("false", ["false", "f", "no", "0"])];

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match word.split_once(':').map_or((&*word, None), |(name, detail)| (name, Some(detail))) {
            ("number", None) => Ok(Self::Number),
            ("boolean", None) => Ok(Self::Boolean),
            ("json", None) => Ok(Self::Json),
            ("string", None) => Ok(Self::String),
            ("list", None) => Ok(Self::List(',')),
            ("list", Some(separator)) if let Ok(separator) = separator.parse() => Ok(Self::List(separator)),
            ("date", Some(format)) if dates::is_usable(format) => Ok(Self::Date(format.into())),
            ("date", _) => {
                Err(format!("{word:?} needs the format of a whole date with no zone's name, as in date:%d/%m/%Y"))
            }
            _ => {
                Err(format!("{word:?} is none of number, boolean, json, string, date:FORMAT, list and list:CHARACTER"))
            }
        }
    }
}

impl From<Type> for String {
    fn from(kind: Type) -> Self {
        match kind {
            Type::Date(format) => format!("date:{format}"),
            Type::List(separator) => format!("list:{separator}"),
            Type::Number => "number".into(),
            Type::Boolean => "boolean".into(),
            Type::Json => "json".into(),
            Type::String => "string".into(),
        }
    }
}

impl Types {
    pub fn decimal_mark(&self) -> DecimalMark {
        match (self.decimal_comma, self.decimal_point) {
            (true, _) => DecimalMark::Comma,
            (false, true) => DecimalMark::Point,
            (false, false) => DecimalMark::Unset,
        }
    }

    /// The JSON that `text` stands for. `None` if it is not of that type.
    fn convert(&self, text: &str, wanted: &Type) -> Option<Cow<'static, str>> {
        let word = text.trim();
        match wanted {
            _ if word.is_empty() => Some("null".into()),
            Type::Number | Type::Boolean | Type::Date(_) if is_null_word(word) => Some("null".into()),
            Type::Number => written_number(word, self.decimal_mark()).map(Cow::from),
            Type::Boolean => {
                let found = BOOLEANS.iter().find(|(_, words)| words.iter().any(|it| it.eq_ignore_ascii_case(word)));
                found.map(|(json, _)| Cow::from(*json))
            }
            Type::Date(format) => dates::iso_8601(word, format).map(|date| json!(date).to_string().into()),
            Type::List(_) if is_json_array(word) => None,
            Type::List(separator) => {
                let items = word.split(*separator).map(str::trim).filter(|item| !item.is_empty());
                Some(Value::from_iter(items).to_string().into())
            }
            Type::Json => compact_json(word).map(Cow::from),
            Type::String => Some(json!(text).to_string().into()),
        }
    }

    fn rejection(&self, member: &str, text: &str, wanted: &Type, is_public: bool) -> String {
        let readings = [DecimalMark::Point, DecimalMark::Comma].map(|mark| written_number(text.trim(), mark));
        let advice = match (wanted, self.decimal_mark(), readings) {
            (Type::List(_), ..) => "; it is an array already, which the type json reads".into(),
            (Type::Number, DecimalMark::Unset, [Some(point), Some(comma)]) if is_public => {
                format!("; it is {point} with DecimalMark=. and {comma} with DecimalMark=,")
            }
            (Type::Number, DecimalMark::Unset, [Some(_), Some(_)]) => {
                "; set DecimalMark=. if its comma groups thousands, and DecimalMark=, if decimals follow it".into()
            }
            (Type::Number, DecimalMark::Unset, [Some(_), None]) => {
                "; if its digits are grouped, set DecimalMark=.".into()
            }
            (Type::Number, DecimalMark::Unset, [None, Some(_)]) => {
                "; if the comma is its decimal mark, set DecimalMark=,".into()
            }
            (Type::Number, DecimalMark::Point, [_, Some(_)]) => "; DecimalMark is a point".into(),
            (Type::Number, DecimalMark::Comma, [Some(_), _]) => "; DecimalMark is a comma".into(),
            _ => String::new(),
        };
        let value = if is_public { format!("{:?}", shortened(text)) } else { "text".into() };
        format!("{member} is {value}, which Types cannot read as {}{advice}", String::from(wanted.clone()))
    }
}

fn is_json_array(text: &str) -> bool {
    text.starts_with('[') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// A value that is not of its member's type.
#[derive(Debug)]
pub struct Mistyped<'a> {
    pub member: &'a str,
    pub reason: String,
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

    /// All else keeps its bytes: other members, the values that are returned as mistyped, and what is no JSON object.
    pub fn convert<'r>(&self, row: &'r [u8]) -> Result<(Cow<'r, [u8]>, Vec<Mistyped<'a>>), Opaque> {
        let text = (!self.members.is_empty()).then(|| str::from_utf8(row).ok()).flatten();
        let Some(row) = text.map(|text| text.trim_start_matches('\u{feff}')) else {
            return Ok((row.into(), Vec::new()));
        };
        let (mut converted, mut copied, mut mistyped) = (String::with_capacity(row.len()), 0, Vec::<Mistyped>::new());
        for found in self.paths.find(row)? {
            let (member, wanted, is_public) = self.members[found.path];
            let start = found.json.as_ptr().addr() - row.as_ptr().addr();
            let text = match (found.json.as_bytes(), wanted) {
                // Two paths that differ in letter case may have found the same value.
                _ if start < copied => continue,
                (_, Type::List(_)) if found.is_item => continue,
                ([b'"', ..], _) => text_of(found.json).map_err(|_| format!("{member} holds half a surrogate pair")),
                ([b't' | b'f', ..], Type::String | Type::List(_)) => Ok(found.json.into()),
                ([b'-' | b'0'..=b'9', ..], Type::String | Type::Boolean | Type::Date(_) | Type::List(_)) => {
                    Ok(found.json.into())
                }
                _ => continue,
            };
            let convert = |text: Cow<str>| {
                self.types.convert(&text, wanted).ok_or_else(|| self.types.rejection(member, &text, wanted, is_public))
            };
            match text.and_then(convert) {
                Ok(value) => {
                    converted.extend([&row[copied..start], &value]);
                    copied = start + found.json.len();
                }
                Err(_) if mistyped.iter().any(|it| it.member == member) => {}
                Err(reason) => mistyped.push(Mistyped { member, reason }),
            }
        }
        Ok(((converted + &row[copied..]).into_bytes().into(), mistyped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(row: &str, members: &[(&str, Type)], decimal_comma: bool) -> String {
        let types = Types {
            members: members.iter().map(|(name, it)| (name.to_string(), it.clone())).collect(),
            decimal_comma,
            decimal_point: false,
        };
        let (row, mistyped) = match Converter::new(&types, |_| true).convert(row.as_bytes()) {
            Ok(converted) => converted,
            Err(opaque) => return opaque.to_string(),
        };
        mistyped.into_iter().next().map_or_else(|| String::from_utf8(row.into()).unwrap(), |it| it.reason)
    }

    #[test]
    fn text_is_converted_or_rejects_its_row() {
        for (json, wanted, decimal_comma, result) in [
            (r#"" 12345678901234567890.10 ""#, Type::Number, false, ":12345678901234567890.10}"),
            (r#""-1,5e3""#, Type::Number, true, ":-1.5e3}"),
            (r#""007""#, Type::Number, false, r#"v is "007", which Types cannot read as number"#),
            (r#""1,50""#, Type::Number, false, "set DecimalMark=,"),
            (r#""1.000""#, Type::Number, true, ":1000}"),
            (r#""1.5""#, Type::Number, true, "DecimalMark is a comma"),
            (r#""[1,2]""#, Type::List(','), false, "which the type json reads"),
            (r#""TRUE""#, Type::Boolean, false, ":true}"),
            (r#""maybe""#, Type::Boolean, false, "as boolean"),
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
