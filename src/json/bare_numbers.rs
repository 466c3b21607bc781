//! `NaN` and `Infinity`, which Python's `json.dump` writes unless told not to.

/// What to do about a syntax error at `column` of `row`, if such a word stands there.
pub fn bare_number_hint(row: &[u8], column: usize) -> Option<String> {
    // The parser counts columns from 1, and may have stopped at a minus sign before the word.
    let from = |back| row.get(column.saturating_sub(back)..).unwrap_or_default();
    let word =
        ["NaN", "Infinity"].into_iter().find(|it| [1, 0].iter().any(|back| from(*back).starts_with(it.as_bytes())))?;
    Some(format!("a bare {word} is not JSON; write null or a string"))
}
