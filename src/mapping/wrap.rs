//! `Wrap`: the JSON around a report, with slots for its content, its counts and the members of its name.

use serde::{Deserialize, Serialize};

use crate::json::{JsonTypes, Scanner, deeper, items_of, members_of, text_of};

/// It is stored as its JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Wrap {
    json: String,
    /// Each slot, with the text before it.
    slots: Vec<(String, Slot)>,
    end: String,
    /// The members that slots name, as the template of the name spells them.
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Row,
    Items,
    Total,
    Page,
    Pages,
    Next,
    Previous,
    /// One of [`Wrap::members`].
    Member(usize),
}

#[derive(Debug, thiserror::Error)]
pub enum WrapError {
    #[error("has {0}, which stands for nothing")]
    UnknownWord(String),
    #[error("is nested too deeply, or is no valid JSON")]
    Unreadable,
}

impl Wrap {
    pub const WORDS: [(&str, Slot); 7] = [
        ("#row", Slot::Row),
        ("#items", Slot::Items),
        ("#total", Slot::Total),
        ("#page", Slot::Page),
        ("#pages", Slot::Pages),
        ("#next", Slot::Next),
        ("#previous", Slot::Previous),
    ];

    /// `json` must be valid.
    pub fn parse(json: &str) -> Result<Self, WrapError> {
        let mut wrap = Self { json: String::new(), slots: Vec::new(), end: String::new(), members: Vec::new() };
        wrap.add(json.trim(), 0).map(|()| wrap)
    }

    fn add(&mut self, json: &str, level: usize) -> Result<(), WrapError> {
        let (inner, [open, close]): (Vec<_>, _) = match JsonTypes::of(json) {
            JsonTypes::OBJECT => {
                let members = members_of(json).ok_or(WrapError::Unreadable)?.into_iter();
                (members.map(|(name, json)| (format!("{}:", serde_json::json!(name)), json)).collect(), ["{", "}"])
            }
            JsonTypes::ARRAY => (items_of(json).map(|json| (String::new(), json)).collect(), ["[", "]"]),
            _ => return self.add_scalar(json),
        };
        self.add_text(open);
        for (at, (label, json)) in inner.into_iter().enumerate() {
            self.add_text(&[if at > 0 { "," } else { "" }, &label].concat());
            self.add(json, deeper(level).map_err(|_| WrapError::Unreadable)?)?;
        }
        self.add_text(close);
        Ok(())
    }

    fn add_scalar(&mut self, json: &str) -> Result<(), WrapError> {
        let text = text_of(json).unwrap_or_default();
        self.members
            .extend(member_in(&text).filter(|member| !self.members.iter().any(|it| it == member)).map(str::to_owned));
        match self.slot_of(json) {
            Some(slot) => {
                self.json += json;
                self.slots.push((std::mem::take(&mut self.end), slot));
            }
            None if text.starts_with('#') => return Err(WrapError::UnknownWord(text.into_owned())),
            None => self.add_text(json),
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        self.json += text;
        self.end += text;
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// What this value in its JSON stands for.
    pub fn slot_of(&self, json: &str) -> Option<Slot> {
        let text = text_of(json).ok()?;
        let of_member = || self.members.iter().position(|it| Some(&**it) == member_in(&text)).map(Slot::Member);
        Self::WORDS.iter().find(|(word, _)| *word == text).map(|(_, slot)| *slot).or_else(of_member)
    }

    /// A word that it has, and that only a list, or only a single row, can fill.
    pub fn word_unfit_for(&self, is_list: bool) -> Option<&'static str> {
        let is_unfit = |slot: Slot| (slot == Slot::Row) == is_list && self.slots.iter().any(|(_, it)| *it == slot);
        Self::WORDS.iter().find(|(_, slot)| is_unfit(*slot)).map(|(word, _)| *word)
    }

    /// `write` adds the JSON for each slot in turn.
    pub fn fill(&self, mut write: impl FnMut(Slot, &mut Vec<u8>)) -> Vec<u8> {
        let mut body = Vec::new();
        for (text, slot) in &self.slots {
            body.extend_from_slice(text.as_bytes());
            write(*slot, &mut body);
        }
        body.extend_from_slice(self.end.as_bytes());
        body
    }

    /// The report of one row. `values` has the JSON of each of its members.
    pub fn around_row(&self, row: &[u8], values: &[impl AsRef<str>]) -> Vec<u8> {
        self.fill(|slot, body| {
            body.extend_from_slice(match slot {
                Slot::Member(at) => values.get(at).map_or("null", AsRef::as_ref).as_bytes(),
                _ => row.trim_ascii(),
            });
        })
    }

    /// What stands in a slot of a body that it has made.
    pub fn value_in<'a>(&self, mut body: &'a [u8], wanted: Slot) -> Option<&'a [u8]> {
        for (text, slot) in &self.slots {
            body = body.strip_prefix(text.as_bytes())?;
            let mut scanner = Scanner::new(body);
            scanner.skip_value();
            let value = body.split_off(..body.len() - scanner.bytes_left());
            if *slot == wanted {
                return value;
            }
        }
        None
    }

    /// A wrap need not have the row.
    pub fn row_in<'a>(&self, body: &'a [u8]) -> &'a [u8] {
        self.value_in(body, Slot::Row).unwrap_or(b"{}")
    }
}

/// `sku` for `{sku}`.
fn member_in(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix('}').map(str::trim).filter(|it| !it.is_empty() && !it.contains(['{', '}']))
}

impl TryFrom<String> for Wrap {
    type Error = WrapError;

    fn try_from(json: String) -> Result<Self, WrapError> {
        Self::parse(&json)
    }
}

impl From<Wrap> for String {
    fn from(wrap: Wrap) -> Self {
        wrap.json
    }
}
