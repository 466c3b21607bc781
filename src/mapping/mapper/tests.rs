use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::*;
use crate::mapping::withdrawn::NONE_WITHDRAWN;
use crate::settings::Output;

/// Each name with its body, or why the row is rejected.
fn map(settings: &[(&str, &str)], row: &str) -> Result<Vec<(String, String)>, String> {
    let (rules, mut outputs) = (Output::of(settings).rules, Vec::new());
    let mut mapper = Mapper::new(&rules, &NONE_WITHDRAWN, None);
    let mapped =
        mapper.map(row.as_bytes(), |_, name, body| outputs.push((name.into(), String::from_utf8_lossy(body).into())));
    mapped.map(|_| outputs).map_err(|rejected| mapper.explain(rejected, row.as_bytes()).0)
}

fn body(settings: &[(&str, &str)], row: &str) -> String {
    let settings = [settings, &[("Endpoints", r#"[{"Name":"all","List":true}]"#)]].concat();
    map(&settings, row).map_or_else(|reason| reason, |mut outputs| outputs.remove(0).1)
}

#[test]
fn an_excluded_member_stays_out_however_it_is_spelled() {
    for (row, rest) in [
        (r#"{"a":{"\u00e9":1,"n":1.10}}"#, r#"{"a":{"n":1.10}}"#),
        (r#"{"a":{"é":1,"É":2},"A":{"é":3}}"#, r#"{"a":{},"A":{}}"#),
        (r#"{"A.É":1,"a.é.x":2,"a.éé":3}"#, r#"{"a.éé":3}"#),
        (r#"{"a":[[{"é":1}],7,{"é":{"x":1}}]}"#, r#"{"a":[[{}],7,{}]}"#),
        (r#"{ "é" : 1 }"#, r#"{ "é" : 1 }"#),
    ] {
        assert_eq!(body(&[("Exclude", "a.é")], row), rest);
    }
}

#[test]
fn what_cannot_be_looked_into_is_rejected_and_not_let_through() {
    let deep = format!(r#"{{"a":{}{{"b":1}}{}}}"#, "[".repeat(10_000), "]".repeat(10_000));
    for row in [&*deep, r#"{"a":{"\ud800":0,"b":1}}"#] {
        for setting in [("Exclude", "a.b"), ("Fields", "a.c"), ("Where", r#"{"a.b":{"not":1}}"#)] {
            assert!(body(&[setting], row).contains("nested too deeply"), "{setting:?}");
        }
    }
}

#[test]
fn fields_keep_their_order_their_nesting_and_their_bytes() {
    let row = r#"{"n":1e400,"s":{"x":1,"y":2},"v":[{"x":1},"secret",null],"f.x":3,"t":"secret","old":"\u0061"}"#;
    assert_eq!(
        body(&[("Fields", "new=old,s.y,N,s.x,v.x,f.x,t.x,xs=v.x,absent")], row),
        r#"{"new":"\u0061","s":{"y":2,"x":1},"N":1e400,"v":[{"x":1},null],"f.x":3,"xs":[1]}"#
    );
    assert_eq!(body(&[("Fields", "new=old,s"), ("Exclude", "old,s.x")], row), r#"{"s":{"y":2}}"#);
}

#[test]
fn a_rejection_shows_no_private_value() {
    let (types, row) = (("Types", r#"{"cost":"number"}"#), r#"{"cost":"secret"}"#);
    assert!(body(&[types], row).contains("secret"));
    for hidden in [("Exclude", "cost"), ("Fields", "sku")] {
        assert_eq!(body(&[types, hidden], row), "cost is text, which Types cannot read as number");
    }
}

#[test]
fn a_list_leaves_out_a_row_with_no_name_and_rejects_one_with_a_bad_name() {
    let endpoints = [("Endpoints", r#"[{"Name":"{tags|each|lower}/{kind}","List":true}]"#)];
    for (row, names) in [
        (r#"{"kind":1,"tags":["A","b","a",null," "]}"#, Some("a/1 b/1")),
        (r#"{"kind":1,"tags":"a"}"#, Some("a/1")),
        (r#"{"kind":1,"tags":[]}"#, Some("")),
        (r#"{"kind":null,"tags":["a"]}"#, Some("")),
        (r#"{"kind":" ","tags":["a"]}"#, Some("")),
        (r#"{"tags":["a"]}"#, Some("")),
        (r#"{"kind":1,"tags":["a/b"]}"#, None),
        (r#"{"kind":[1],"tags":["a"]}"#, None),
    ] {
        let given = map(&endpoints, row).map(|all| Vec::from_iter(all.into_iter().map(|it| it.0)).join(" "));
        assert_eq!(given.as_deref().ok(), names, "{row}");
    }
    let many = json!({ "a": Vec::from_iter(0..200), "b": Vec::from_iter(0..200) }).to_string();
    assert!(map(&[("NameTemplate", "{a|each}-{b|each}")], &many).unwrap_err().contains("too many names"));
}

/// The model of `Exclude`.
fn without(value: &Value, outer: &str, excluded: &[String]) -> Value {
    let is_excluded =
        |path: &str| excluded.iter().any(|it| path.to_lowercase().starts_with(&format!("{}.", it.to_lowercase())));
    match value {
        Value::Array(items) => items.iter().map(|item| without(item, outer, excluded)).collect(),
        Value::Object(members) => {
            let with_paths = members.iter().map(|(name, value)| (name, value, format!("{outer}{name}.")));
            let kept = with_paths.filter(|(.., path)| !is_excluded(path));
            kept.map(|(name, value, path)| (name, without(value, &path, excluded))).collect()
        }
        other => other.clone(),
    }
}

/// The model of `Fields`, for names in one letter case.
fn only(value: &Value, paths: &[&str]) -> Option<Value> {
    let member = |(name, value): (&String, &Value)| {
        let inner = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(&format!("{name}."))));
        let kept = if paths.contains(&name.as_str()) {
            value.clone()
        } else {
            only(value, &inner).filter(|_| !inner.is_empty())?
        };
        Some((name.clone(), kept))
    };
    match value {
        Value::Array(items) => Some(items.iter().filter_map(|item| only(item, paths)).collect()),
        Value::Object(members) => Some(members.iter().filter_map(member).collect::<Map<_, _>>().into()),
        Value::Null => Some(Value::Null),
        _ => None,
    }
}

fn row(names: &'static str) -> impl Strategy<Value = Value> {
    let object = move |value| prop::collection::btree_map(names, value, 0..4).prop_map(Value::from_iter);
    let value = any::<Option<u8>>().prop_map(Value::from).prop_recursive(4, 20, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, ..crate::testing::seeded() })]

    #[test]
    fn exclude_agrees_with_a_plain_model(
        row in row(r"[abAB](\.[ab])?"),
        excluded in prop::collection::vec(r"[abA](\.[abB]){0,2}", 1..3),
    ) {
        let escaped = row.to_string().replace('a', r"\u0061");
        let kept: Value = serde_json::from_str(&body(&[("Exclude", &excluded.join(","))], &escaped)).unwrap();
        prop_assert_eq!(kept, without(&row, "", &excluded));
    }

    #[test]
    fn fields_agree_with_a_plain_model_and_never_beat_exclude(
        row in row("[abc]"),
        fields in prop::collection::vec(r"[abc](\.[abc]){0,2}", 1..4),
        excluded in r"[abc](\.[abc]){0,2}",
    ) {
        let kept = body(&[("Fields", &fields.join(",")), ("Exclude", &excluded)], &row.to_string());
        let wanted = only(&without(&row, "", &[excluded]), &Vec::from_iter(fields.iter().map(String::as_str)));
        prop_assert_eq!(serde_json::from_str::<Value>(&kept).ok(), wanted);
    }

    #[test]
    fn where_agrees_with_a_plain_model(row in row("[ab]"), listed in any::<Option<u8>>(), is_negated: bool) {
        fn leaves<'a>(value: &'a Value, path: &[&str]) -> Vec<&'a Value> {
            match (value, path) {
                (Value::Array(items), _) => items.iter().flat_map(|item| leaves(item, path)).collect(),
                (_, []) => vec![value],
                (_, [name, rest @ ..]) => value.get(name).map_or_else(Vec::new, |inner| leaves(inner, rest)),
            }
        }
        let values = leaves(&row, &["a", "b"]);
        let listed = values.first().filter(|it| it.is_number()).map_or(json!(listed), |it| (*it).clone());
        let has_it = values.contains(&&listed) || (values.is_empty() && listed.is_null());
        let condition = json!({ "a.b": if is_negated { json!({ "not": listed }) } else { listed } }).to_string();
        let outputs = map(&[("Where", &condition), ("Endpoints", r#"[{"Name":"all","List":true}]"#)], &row.to_string());
        prop_assert_eq!(outputs.unwrap().len(), usize::from(has_it != is_negated));
    }
}
