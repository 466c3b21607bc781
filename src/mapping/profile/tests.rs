use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn profile(rows: impl IntoIterator<Item = impl ToString>, exempt: &[String]) -> Profile {
    let mut profiler = Profiler::new(exempt);
    rows.into_iter().for_each(|row| {
        let row = row.to_string();
        profiler.see(&crate::json::members_of(&row).unwrap(), row.as_bytes(), "")
    });
    profiler.take()
}

fn described(profile: &Profile) -> Vec<String> {
    profile.members().iter().map(|(path, it)| format!("{path} {} {}", it.shape.types, it.empty_percent())).collect()
}

#[test]
fn members_are_seen_at_any_depth_and_through_arrays() {
    let rows = [
        r#" { "\u0061" : [[{"b":0}], {"b":-2.5e0}, {}, {"b":{"c":{"d":"}\"\\"}}}], "e":"", "f":false } "#,
        r#"{"a":[],"e":{"x":null},"f":null}"#,
    ];
    let wanted = [
        "a array 50",
        "a.b number or object 50",
        "a.b.c object 0",
        "a.b.c.d string 0",
        "e object or string 100",
        "e.x null 100",
        "f boolean or null 50",
    ];
    assert_eq!(described(&profile(rows, &[])), wanted);
}

#[test]
fn the_mean_is_exact_and_no_number_is_too_large() {
    let figures = |numbers: &str| {
        profile([format!(r#"{{"n":[{numbers}]}}"#)], &[]).row.members["n"].numbers.least_mean_greatest().unwrap()
    };
    assert_eq!(figures("1,2,-0.0,99"), [0.0, 25.5, 99.0]);
    assert_eq!(figures("1e100,3,-1e100")[1], 1.0);
    assert_eq!(figures("1e999,1e999"), [f64::MAX; 3]);
    assert_eq!(figures("5e-324")[1], 5e-324);
}

#[test]
fn maps_exempt_members_and_very_wide_rows_take_bounded_room() {
    let with_keys = |count| (0..count).map(|key| json!({ "map": { format!("k{key}"): 1 }, "own": { "a": 1 } }));
    assert_eq!(profile(with_keys(100), &[]).members().len(), 103);
    assert_eq!(
        described(&profile(with_keys(101), &["OWN".into()])),
        ["map object 0", "map.* number 0", "own object 0"]
    );

    let wide = |count| profile((0..count).map(|key| json!({ format!("k{key}"): 1 })), &[]);
    assert_eq!(wide(MOST_PROFILED_MEMBERS).members().len(), MOST_PROFILED_MEMBERS);
    let too_wide = wide(MOST_PROFILED_MEMBERS + 1);
    assert!(too_wide.is_too_wide && too_wide.members().is_empty());
}

fn row() -> impl Strategy<Value = Value> {
    let map = prop::collection::btree_map(
        "[a-z]{2}",
        prop::collection::btree_map("[a-k]{2}", 0..2, 0..3).prop_map(Value::from_iter),
        0..25,
    )
    .prop_map(Value::from_iter);
    (crate::testing::json_object(), prop::num::f64::NORMAL, -9.0..9.0, map).prop_map(|(mut row, large, small, map)| {
        (row["large"], row["small"], row["map"]) = (large.into(), json!(small), map);
        row
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, ..crate::testing::seeded() })]

    #[test]
    fn merging_gives_the_same_in_any_order_and_however_the_rows_are_shared(
        rows in prop::collection::vec((row(), 0..4), 1..14),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
    ) {
        let mut merged = Profile::default();
        for share in order {
            let piece = profile(rows.iter().filter(|(_, it)| *it == share).map(|(row, _)| row), &[]);
            merged.merge(serde_json::from_str(&serde_json::to_string(&piece).unwrap()).unwrap());
        }
        prop_assert_eq!(merged, profile(rows.iter().map(|(row, _)| row), &[]));
    }
}

#[test]
fn an_object_is_a_map_if_its_keys_start_with_digits_or_five_members_are_alike() {
    let alike = |count| Value::from_iter(('a'..).take(count).map(|key| (key, json!({ "n": 1 }))));
    let row = json!({ "days": { "2026-01-02": 1 }, "five": alike(5), "four": alike(4), "mixed": { "2fa": 1, "a": 1 } });
    let profile = profile([row], &[]).with_maps(&|_| false);
    let maps = profile.members().into_iter().filter(|(_, it)| it.shape.is_map).map(|(path, _)| path);
    assert_eq!(Vec::from_iter(maps), ["days", "five"]);
    assert!(described(&profile).contains(&"five.*.n number 0".into()));
}

#[test]
fn rows_that_are_nested_too_deeply_make_a_profile_that_gives_up_and_can_be_read_back() {
    for (levels, gives_up) in [(40, false), (41, true)] {
        let profile = profile([format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))], &[]);
        assert_eq!(profile.is_too_wide, gives_up);
        assert_eq!(serde_json::from_str::<Profile>(&serde_json::to_string(&profile).unwrap()).unwrap(), profile);
    }
}
