//! `SortBy` as bytes that compare as the values do, so that nothing is parsed to sort a list.
//!
//! No key is the start of another. So what follows a key counts only in a tie.

use super::endpoint::SortMember;
use super::filter::apply_all;
use crate::json::{Decimal, Found, JsonTypes, Member, Opaque, find, text_of};

const NUMBER: u8 = 1;
const STRING: u8 = 2;
/// Above the others, also when those are inverted.
const OTHER: u8 = u8::MAX;

pub fn of(row: &[Member], sort_by: &[SortMember]) -> Result<Vec<u8>, Opaque> {
    let mut key = Vec::new();
    for SortMember { member, filters, is_descending } in sort_by {
        let json = if let Found::One(json) = find(row, member)? { json } else { "null" };
        let ascending = match text_of(json) {
            Ok(_) if filters.is_empty() => of_value(json),
            Ok(text) => of_text(&apply_all(filters, text)),
            Err(_) => {
                key.push(OTHER);
                continue;
            }
        };
        key.extend(ascending.into_iter().map(|byte| if *is_descending { !byte } else { byte }));
    }
    Ok(key)
}

/// It is the same for all spellings of one value, and differs for any two values.
pub fn of_value(json: &str) -> Vec<u8> {
    match (JsonTypes::of(json), text_of(json)) {
        (JsonTypes::NUMBER, _) => [vec![NUMBER], Decimal::parse(json).ordered_bytes()].concat(),
        (_, Ok(text)) => of_text(&text),
        (_, Err(_)) => [vec![OTHER], of_text(json)].concat(),
    }
}

/// UTF-8 has no byte 255, so this makes room for 0 as the end.
fn of_text(text: &str) -> Vec<u8> {
    [STRING].into_iter().chain(text.bytes().map(|byte| byte + 1)).chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_by_exact_value_then_strings_and_the_rest_is_last_either_way() {
        let ascending = r#"-1e400 -10 -9.5 -9 -1e-400 0 0.1 0.11 1 9007199254740992 9007199254740993 1e400 "" "\u0000" "10" "Z" "a" "ab" "é" "\uffff" "😀""#;
        for is_descending in [false, true] {
            let key = |json| {
                of(&[("v".into(), json)], &[SortMember { member: "v".into(), filters: Vec::new(), is_descending }])
                    .unwrap()
            };
            let mut keys = Vec::from_iter(ascending.split(' ').map(key));
            if is_descending {
                keys.reverse();
            }
            keys.push(key("true"));
            assert!(keys.is_sorted_by(|a, b| a < b && !b.starts_with(a)), "{keys:?}");
            assert_eq!([key("1.0"), key("-0"), key("null")], [key("10e-1"), key("0"), key("[1]")]);
        }
    }
}
