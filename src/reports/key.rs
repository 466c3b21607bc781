//! Finds a line's id while checking that the line is one JSON object. No tree is built.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

/// The top-level member `field`, in any ASCII case: a string, or a number as it is spelled.
/// The error is a reason for the operator, and quotes nothing from the line.
pub fn find<'a>(line: &'a str, field: &str) -> Result<Cow<'a, str>, String> {
    let mut parser = serde_json::Deserializer::from_str(line);
    let found = parser.deserialize_map(Object(field)).and_then(|found| parser.end().map(|()| found));
    let found = found.map_err(|error| match error.classify() {
        Category::Data => "not a JSON object".to_owned(),
        Category::Eof => "the JSON is cut short".to_owned(),
        Category::Syntax | Category::Io => format!("not valid JSON at byte {}", error.column()),
    })?;
    let json = found.ok_or_else(|| format!("no top-level {field}"))?;
    match json.as_bytes() {
        [b'"', ..] if !json.contains('\\') => Ok(json[1..json.len() - 1].into()),
        [b'"', ..] => serde_json::from_str(json).map_err(|_| format!("{field} holds half a surrogate pair")),
        [b'-' | b'0'..=b'9', ..] => Ok(json.into()),
        _ => Err(format!("{field} is neither a string nor a number")),
    }
}

struct Object<'f>(&'f str);

impl<'a> Visitor<'a> for Object<'_> {
    type Value = Option<&'a str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<Self::Value, M::Error> {
        let mut found: Option<&str> = None;
        while let Some(is_id) = members.next_key_seed(IsNamed(self.0))? {
            // The last one counts, but an object or array in any place spoils the line.
            if is_id && !found.is_some_and(|json| json.starts_with(['{', '['])) {
                found = Some(members.next_value::<&RawValue>()?.get());
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

struct IsNamed<'f>(&'f str);

impl<'a> DeserializeSeed<'a> for IsNamed<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'a>>(self, name: D) -> Result<bool, D::Error> {
        name.deserialize_str(self)
    }
}

impl Visitor<'_> for IsNamed<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a member's name")
    }

    fn visit_str<E>(self, name: &str) -> Result<bool, E> {
        Ok(name.eq_ignore_ascii_case(self.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_last_top_level_member_counts() {
        for (line, id) in [
            (r#" {"ID" : "a\u00e9"} "#, "aé"),
            (r#"{"i\u0064":-1.50E2}"#, "-1.50E2"),
            (r#"{"id":null,"Id":"b","x":{"id":"c"}}"#, "b"),
        ] {
            assert_eq!(find(line, "id").as_deref(), Ok(id), "{line}");
        }
    }

    #[test]
    fn each_flaw_has_its_reason() {
        for (line, reason) in [
            (r#"{"id":[],"id":"a"}"#, "id is neither a string nor a number"),
            (r#"{"id":"a","id":false}"#, "id is neither a string nor a number"),
            (r#"{"id":"\udc00"}"#, "id holds half a surrogate pair"),
            (r#"{"x":{"id":"a"}}"#, "no top-level id"),
            (r#"[{"id":"a"}]"#, "not a JSON object"),
            (r#"{"id":"a","x":["#, "the JSON is cut short"),
            (r#"{"id":"a"},"#, "not valid JSON at byte 11"),
        ] {
            assert_eq!(find(line, "id"), Err(reason.into()), "{line}");
        }
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let line = format!(r#"{{"x":{}{},"id":1}}"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
        assert_eq!(find(&line, "id").as_deref(), Ok("1"));
    }

    fn object(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
        prop::collection::btree_map("id|[xyz\"\\\\]{0,2}", value, 0..4).prop_map(Value::from_iter)
    }

    fn value() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            "(.|[\"\\\\\n]){0,4}".prop_map(Value::from),
        ];
        scalar.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn agrees_with_a_full_parse(object in object(value()), damage in any::<Option<prop::sample::Index>>()) {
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
            prop_assert_eq!(find(&line, "id").ok().map(Cow::into_owned), wanted, "{}", line);
        }
    }
}
