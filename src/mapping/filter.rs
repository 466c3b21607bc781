//! The filters that a name, `GroupBy` and `SortBy` put a value through.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use serde::{Deserialize, Serialize};

use super::lowercase::lowercase;
use crate::json::{Found, Opaque, keys_of, text_of};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Filter {
    Lower,
    Slug,
    Url,
    First(NonZeroUsize),
    Path,
    Words,
    Keys,
    Each,
}

impl Filter {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "lower" => Some(Self::Lower),
            "slug" => Some(Self::Slug),
            "url" => Some(Self::Url),
            "path" => Some(Self::Path),
            "words" => Some(Self::Words),
            "keys" => Some(Self::Keys),
            "each" => Some(Self::Each),
            _ => word.strip_prefix("first:")?.parse().ok().map(Self::First),
        }
    }

    pub fn gives_an_array(&self) -> bool {
        matches!(self, Self::Words | Self::Keys)
    }

    /// `value` is one of those that [`expand`] gives, so `words` has only one word left to see.
    fn apply(self, value: Cow<'_, str>, is_path: bool) -> Cow<'_, str> {
        match self {
            Self::Lower if value.is_ascii() => value.to_ascii_lowercase().into(),
            Self::Lower => value.chars().map(lowercase).collect(),
            Self::Slug => {
                let is_separator =
                    |c: char| matches!(c, '-' | '_' | '.') || c.is_whitespace() || (c == '/' && !is_path);
                let mut slug: Vec<_> =
                    value.chars().map(|c| if is_separator(c) { '-' } else { lowercase(c) }).collect();
                slug.dedup_by(|a, b| *a == '-' && *b == '-');
                slug.into_iter().collect()
            }
            Self::Url if is_path => {
                Vec::from_iter(value.split('/').map(|segment| words(segment).join("-"))).join("/").into()
            }
            Self::Url => words(&value).join("-").into(),
            Self::Words => words(&value).into_iter().next().unwrap_or_default().into(),
            Self::First(count) => value.chars().take(count.get()).collect(),
            Self::Path | Self::Keys | Self::Each => value,
        }
    }
}

pub fn apply_all<'a>(filters: &[Filter], value: Cow<'a, str>) -> Cow<'a, str> {
    let is_path = filters.contains(&Filter::Path);
    filters.iter().fold(value, |value, filter| filter.apply(value, is_path))
}

/// The JSON of each value that `each` makes of what was found: its items, its keys or its words.
pub fn expand<'a>(found: &Found<'a>, filters: &[Filter]) -> Result<Vec<Cow<'a, str>>, Opaque> {
    let mut values = found.items()?;
    if filters.first() == Some(&Filter::Keys) {
        values = values.into_iter().flat_map(keys_of).collect();
    }
    let Some(at) = filters.iter().position(|it| *it == Filter::Words) else {
        return Ok(values.into_iter().map(Cow::from).collect());
    };
    let texts = values.into_iter().filter_map(|json| text_of(json).ok());
    // A word has nothing that JSON would escape.
    Ok(texts
        .flat_map(|text| words(&apply_all(&filters[..at], text)))
        .map(|word| format!("\"{word}\"").into())
        .collect())
}

/// The runs of letters and digits, in lower case and without their marks.
fn words(text: &str) -> Vec<String> {
    let is_in = |group: GeneralCategoryGroup, c| group.contains(CodePointMapData::<GeneralCategory>::new().get(c));
    let plain = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize(text);
        decomposed.replace(|c| is_in(GeneralCategoryGroup::Mark, c), "").to_lowercase()
    };
    let letters_and_digits = GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Number);
    let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || (!c.is_ascii() && is_in(letters_and_digits, c));
    plain.split(|c| !is_in_a_word(c)).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn url_is_what_the_manuals_line_of_javascript_gives() {
        let line = include_str!("../../docs/names.md").lines().find(|line| line.starts_with("const url = ")).unwrap();
        let characters = ('\0'..'\u{3400}')
            .chain('\u{abf0}'..'\u{ac40}')
            .chain('\u{fb00}'..'\u{10500}')
            .chain('\u{1d400}'..'\u{1f700}');
        let texts = Vec::from_iter(characters.map(|c| format!(" A{c}b_{c}")).chain(["ΟΔΟΣ Σ".into(), "İthal".into()]));
        let input = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&input, serde_json::to_vec(&texts).unwrap()).unwrap();
        // Node.js may know an earlier Unicode than we do.
        let script = format!(
            "{line} const texts = JSON.parse(require('fs').readFileSync(0));\
             console.log(JSON.stringify(texts.map((it) => (/\\p{{Cn}}/u.test(it) ? null : url(it)))));"
        );
        let output = Command::new("node").args(["-e", &script]).stdin(input.reopen().unwrap()).output().unwrap();
        let theirs: Vec<Option<String>> = serde_json::from_slice(&output.stdout).unwrap();
        assert!(theirs.iter().flatten().count() > 15_000);
        for (text, theirs) in texts.iter().zip(theirs).filter_map(|(text, theirs)| Some((text, theirs?))) {
            assert_eq!(apply_all(&[Filter::Url], text.into()), theirs, "{text:?}");
        }
    }
}
