//! Lowercases as the site that reads the reports does, which is not as Unicode does today.

use std::collections::HashMap;
use std::sync::LazyLock;

static PAIRS: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
    let code_point = |hex| u32::from_str_radix(hex, 16).ok().and_then(char::from_u32);
    let pairs = include_str!("lowercase.txt").lines().filter_map(|line| line.split_once(' '));
    pairs.filter_map(|(upper, lower)| code_point(upper).zip(code_point(lower))).collect()
});

pub fn lowercase(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { PAIRS.get(&c).copied().unwrap_or(c) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_table_loads_and_is_part_of_unicode() {
        assert_eq!(PAIRS.len(), 973);
        assert!(PAIRS.iter().all(|(upper, lower)| upper.to_lowercase().eq([*lower])));
    }

    #[test]
    fn what_windows_leaves_alone_stays() {
        let text = "AÉΣЖ İ\u{212A}ẞᏣ𐐀";
        assert_eq!(text.chars().map(lowercase).collect::<String>(), "aéσж İ\u{212A}ẞᏣ𐐀");
    }
}
