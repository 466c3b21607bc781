//! JSON that a writer has put inside a string, made fit to stand in a row.

use serde::de::IgnoredAny;

/// `text` without the white space between its tokens, which keep their bytes. `None` if it is not JSON.
pub fn compact_json(text: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    let (mut in_string, mut after_backslash) = (false, false);
    let is_kept = |c: &char| {
        in_string ^= *c == '"' && !after_backslash;
        after_backslash = *c == '\\' && !after_backslash;
        in_string || !c.is_ascii_whitespace()
    };
    Some(text.chars().filter(is_kept).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_the_white_space_between_tokens_goes(object in crate::testing::json_object()) {
            prop_assert_eq!(compact_json(&format!("{object:#}\r\n")), Some(object.to_string()));
        }
    }

    #[test]
    fn what_is_not_json_is_not_mended() {
        assert_eq!(["[1 2]", "", "{"].map(compact_json), [None, None, None]);
    }
}
