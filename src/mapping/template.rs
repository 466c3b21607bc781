//! `NameTemplate`: text with placeholders, such as `{ecosystem}/{package.name|path}.json`.

use serde::{Deserialize, Serialize};

use super::filter::Filter;

/// Stands for `KeyField` under `KeyCase`.
pub const ID: &str = "id";
/// Stands for the number of a list's page.
pub const PAGE: &str = "#page";
/// Takes that number's place in a list's name until the list is cut into pages. No other name has it.
pub const PAGE_MARK: &str = "\u{1}";
const ORIGINAL_PREFIX: &str = "recentpopularitydetail_";
const ORIGINAL_SUFFIX: &str = ".json";
const MAX_BYTES: usize = 256;

/// It is stored as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NameTemplate {
    text: String,
    /// The text before the first placeholder.
    prefix: String,
    /// Each with the text that follows it.
    pub placeholders: Vec<(Placeholder, String)>,
}

/// A member with its filters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placeholder {
    pub member: String,
    pub filters: Vec<Filter>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TemplateError {
    #[error("is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("at character {at}, {rest:?}: {mistake}")]
    At { at: usize, rest: String, mistake: Mistake },
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Mistake {
    #[error("this brace has no partner")]
    LoneBrace,
    #[error("the placeholder names no member")]
    NoMember,
    #[error("the filters are each, keys, words, url, lower, slug, first:N and path")]
    UnknownFilter,
    #[error("`each` must be the first filter, or follow `words` or `keys`")]
    LateEach,
    #[error(
        "`words` and `keys` give an array, so `each` must follow; `keys` must be the first filter, and `words` come once"
    )]
    LoneArray,
    #[error("write the page as {{#page}}, with no filter")]
    NotPage,
    #[error(
        "a name is a path inside the destination: no leading, final or doubled `/`, \
         and no `.`, `..`, drive, backslash or control character"
    )]
    LeavesDestination,
}

impl NameTemplate {
    pub fn original() -> Self {
        Self::around_id(ORIGINAL_PREFIX, ORIGINAL_SUFFIX)
    }

    pub fn around_id(prefix: &str, suffix: &str) -> Self {
        let placeholders = vec![(Placeholder { member: ID.into(), filters: Vec::new() }, suffix.into())];
        Self { text: format!("{prefix}{{{ID}}}{suffix}"), prefix: prefix.into(), placeholders }
    }

    pub fn parse(text: &str) -> Result<Self, TemplateError> {
        if text.len() > MAX_BYTES {
            return Err(TemplateError::TooLong);
        }
        let wrong = |at: usize, mistake| TemplateError::At {
            at: text[..at].chars().count() + 1,
            rest: text[at..].into(),
            mistake,
        };
        let next_brace = |from: usize| text[from..].find(['{', '}']).map_or(text.len(), |at| from + at);

        let (mut open, mut placeholders) = (next_brace(0), Vec::new());
        let prefix = text[..open].to_owned();
        while open < text.len() {
            let close = next_brace(open + 1);
            if !text[open..].starts_with('{') || !text[close..].starts_with('}') {
                return Err(wrong(open, Mistake::LoneBrace));
            }
            let placeholder =
                Placeholder::parse(&text[open + 1..close]).map_err(|(at, mistake)| wrong(open + 1 + at, mistake))?;
            open = next_brace(close + 1);
            placeholders.push((placeholder, text[close + 1..open].to_owned()));
        }
        let mut at = 0;
        for segment in text.split('/') {
            let is_odd = |c: char| c == '\\' || c.is_control();
            if matches!(segment, "" | "." | "..") || segment.ends_with(':') || segment.contains(is_odd) {
                return Err(wrong(at, Mistake::LeavesDestination));
            }
            at += segment.len() + 1;
        }
        Ok(Self { text: text.into(), prefix, placeholders })
    }

    pub fn is_original(&self) -> bool {
        self.text.strip_prefix(ORIGINAL_PREFIX).and_then(|rest| rest.strip_suffix(ORIGINAL_SUFFIX)) == Some("{id}")
    }

    /// Whether rows decide the name.
    pub fn has_members(&self) -> bool {
        self.placeholders.iter().any(|(placeholder, _)| placeholder.member != PAGE)
    }

    pub fn has_page(&self) -> bool {
        self.placeholders.iter().any(|(placeholder, _)| placeholder.member == PAGE)
    }

    /// The name of the one list that it gives, if rows do not decide that.
    pub fn constant(&self) -> Option<String> {
        let texts = [&*self.prefix].into_iter().chain(self.placeholders.iter().map(|(_, text)| &**text));
        (!self.has_members()).then(|| Vec::from_iter(texts).join(PAGE_MARK))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// What every name starts with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// What every name ends with.
    pub fn suffix(&self) -> &str {
        self.placeholders.last().map_or("", |(_, text)| text)
    }

    /// Whether names can lie in folders below the prefix.
    pub fn is_deep(&self) -> bool {
        self.placeholders.iter().any(|(placeholder, text)| placeholder.is_path() || text.contains('/'))
    }

    /// Whether a value can add folders, so that names differ in depth.
    pub fn has_path(&self) -> bool {
        self.placeholders.iter().any(|(placeholder, _)| placeholder.is_path())
    }

    /// Whether some row could give a name below these nested folders.
    pub fn can_enter(&self, folders: &[String]) -> bool {
        // Control characters are in no template, so they can stand for its placeholders.
        const VALUE: char = '\u{1}';
        const PATH: char = '\u{2}';
        let marked =
            self.placeholders.iter().map(|(it, text)| format!("{}{text}", if it.is_path() { PATH } else { VALUE }));
        // Lowercased, because many file systems ignore case.
        let pattern = std::iter::once(self.prefix.clone()).chain(marked).collect::<String>().to_lowercase();
        let mut segments = pattern.split('/');
        for folder in folders.iter().map(|folder| folder.to_lowercase()) {
            let Some(segment) = segments.next() else { return false };
            let texts: Vec<_> = segment.split([VALUE, PATH]).collect();
            match texts[..] {
                [first, ..] if segment.contains(PATH) => return folder.starts_with(first),
                [first, .., last] if folder.starts_with(first) && folder.ends_with(last) => {}
                [whole] if folder == whole => {}
                _ => return false,
            }
        }
        segments.next().is_some()
    }
}

impl Placeholder {
    /// The error has the offset of the mistake.
    pub fn parse(text: &str) -> Result<Self, (usize, Mistake)> {
        let mut words = text.split('|');
        let member = words.next().filter(|member| !member.trim().is_empty()).ok_or((0, Mistake::NoMember))?;
        let (mut at, mut filters) = (member.len() + 1, Vec::new());
        for word in words {
            let filter = Filter::parse(word.trim()).ok_or((at, Mistake::UnknownFilter))?;
            let follows_an_array = filters.last().is_some_and(Filter::gives_an_array);
            let is_misplaced = (filter == Filter::Keys && !filters.is_empty())
                || (filter == Filter::Words && filters.contains(&filter));
            if filter == Filter::Each && !filters.is_empty() && !follows_an_array {
                return Err((at, Mistake::LateEach));
            } else if is_misplaced || (follows_an_array && filter != Filter::Each) {
                return Err((at, Mistake::LoneArray));
            }
            filters.push(filter);
            at += word.len() + 1;
        }
        if filters.last().is_some_and(Filter::gives_an_array) {
            return Err((member.len() + 1, Mistake::LoneArray));
        }
        if member.trim().eq_ignore_ascii_case(PAGE) && (member.trim() != PAGE || !filters.is_empty()) {
            return Err((0, Mistake::NotPage));
        }
        Ok(Self { member: member.trim().into(), filters })
    }

    /// Whether one row may give it several values.
    pub fn has_each(&self) -> bool {
        self.filters.contains(&Filter::Each)
    }

    pub fn is_path(&self) -> bool {
        self.filters.contains(&Filter::Path)
    }
}

impl TryFrom<String> for NameTemplate {
    type Error = TemplateError;

    fn try_from(text: String) -> Result<Self, TemplateError> {
        Self::parse(&text)
    }
}

impl From<NameTemplate> for String {
    fn from(template: NameTemplate) -> Self {
        template.text
    }
}

/// A list's name, for a message.
pub fn shown_name(name: &str) -> String {
    name.replace(PAGE_MARK, "{#page}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_pointed_at() {
        for (text, at, mistake) in [
            ("é/{name.json", 3, Mistake::LoneBrace),
            ("{a}}", 4, Mistake::LoneBrace),
            ("{a{b}}", 1, Mistake::LoneBrace),
            ("x{|lower}", 3, Mistake::NoMember),
            ("{name|lower|upper}", 13, Mistake::UnknownFilter),
            ("{name|first:0}", 7, Mistake::UnknownFilter),
            ("{a|slug|each}", 9, Mistake::LateEach),
            ("{#page|slug}", 2, Mistake::NotPage),
            ("a/../{name}", 3, Mistake::LeavesDestination),
            ("{name}/", 8, Mistake::LeavesDestination),
        ] {
            let rest = text.chars().skip(at - 1).collect();
            assert_eq!(NameTemplate::parse(text), Err(TemplateError::At { at, rest, mistake }), "{text}");
        }
    }

    #[test]
    fn the_originals_is_the_same_parsed_or_built() {
        let parsed = NameTemplate::parse("recentpopularitydetail_{id}.json").unwrap();
        assert!(parsed.is_original() && parsed == NameTemplate::original());
    }
}
