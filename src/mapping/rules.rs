//! How rows are read, and how reports are shaped from them.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::requirement::Requirement;
use super::selection::Selection;
use super::template::{ID, PAGE, Placeholder};
use super::types::Types;
use super::withdrawn::Withdrawn;
use crate::source::{Dialect, ReadOptions};
use crate::storage::NameRules;

/// All that decides which reports the rows give. Equal rules give equal reports from equal rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(Default))]
pub struct Rules {
    pub reading: Reading,
    pub shaping: Shaping,
}

/// How the source's text becomes rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    pub csv: Dialect,
    pub types: Types,
    pub max_line_bytes: usize,
    /// The dotted path of the array that has a JSON document's rows.
    pub rows: Option<String>,
    pub sheet: Option<String>,
}

/// Which files the rows give, under which names and with which bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shaping {
    pub key_field: String,
    pub key_case: KeyCase,
    /// There is at least one.
    pub endpoints: Vec<Endpoint>,
    pub selection: Selection,
    /// In a name, `7.0` is not made `7`.
    pub numbers_as_spelled: bool,
    /// The names that the destination can hold.
    pub names: NameRules,
    pub gzip: bool,
    pub manifest: Option<String>,
    pub open_api: Option<String>,
    /// What links start with. It ends with a slash.
    pub base_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyCase {
    Lower,
    Preserve,
}

#[cfg(test)]
impl Default for Reading {
    fn default() -> Self {
        Self { csv: Dialect::default(), types: Types::default(), max_line_bytes: 64 << 20, rows: None, sheet: None }
    }
}

/// The tests start from NuGet's set-up, in blobs.
#[cfg(test)]
impl Default for Shaping {
    fn default() -> Self {
        Self {
            key_field: crate::json::ORIGINAL_KEY.into(),
            key_case: KeyCase::Lower,
            endpoints: vec![Endpoint::of(super::NameTemplate::original())],
            selection: Selection::default(),
            numbers_as_spelled: true,
            names: NameRules::Blobs { path_chars: 0, path_segments: 0 },
            gzip: false,
            manifest: None,
            open_api: None,
            base_url: None,
        }
    }
}

impl Rules {
    /// How to read a part from its start to its end. The keys of `withdrawn` rows are read too.
    pub fn read_options(&self, withdrawn: &Withdrawn) -> ReadOptions {
        let (matters, Reading { csv, max_line_bytes, rows, sheet, .. }) =
            (self.shaping.dependence(withdrawn.key_members()), self.reading.clone());
        let is_needless = Some(Arc::new(move |member: &str| !matters(member)) as _);
        ReadOptions {
            max_row_bytes: max_line_bytes,
            bytes: None,
            csv,
            rows,
            sheet,
            wants_clear_header: false,
            needed: self.shaping.key_members(),
            is_needless,
        }
    }

    /// Whether this endpoint's reports are the rows, byte for byte.
    pub fn leave_rows_as_they_are(&self, endpoint: &Endpoint) -> bool {
        let Selection { fields, exclude, .. } = &self.shaping.selection;
        self.reading.types.members.is_empty()
            && fields.is_empty()
            && exclude.is_empty()
            && endpoint.is_plain()
            && endpoint.list.is_none()
    }

    /// A page, a list with a `Limit` and a renamed member may each pass `MaxLineBytes`.
    pub fn longest_report(&self) -> u64 {
        let is_bounded = |it: &Endpoint| it.is_plain() && it.keeps_every_row();
        if self.shaping.selection.fields.is_empty() && self.shaping.endpoints.iter().all(is_bounded) {
            self.reading.max_line_bytes as u64
        } else {
            u32::MAX.into()
        }
    }
}

impl Shaping {
    /// The bytes that are stored for a row. Conversion and deployment both ask here, so their hashes agree.
    pub fn body_of<'a>(&self, row: impl Into<Cow<'a, [u8]>>) -> Cow<'a, [u8]> {
        let row = row.into();
        if !self.gzip {
            return row;
        }
        // Its header has no time, so the same row always gives the same bytes.
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&row).and_then(|()| encoder.finish()).expect("writing to memory cannot fail").into()
    }

    #[cfg(test)]
    pub fn naming(template: &str) -> Self {
        Self { endpoints: vec![Endpoint::of(super::NameTemplate::parse(template).unwrap())], ..Self::default() }
    }

    pub fn member_of<'a>(&'a self, placeholder: &'a Placeholder) -> &'a str {
        if placeholder.member == ID { &self.key_field } else { &placeholder.member }
    }

    /// The members that an endpoint's names are made of.
    pub fn name_members(&self, endpoint: &Endpoint) -> Vec<String> {
        let placeholders = endpoint.name.placeholders.iter().map(|(it, _)| it).filter(|it| it.member != PAGE);
        placeholders.map(|it| self.member_of(it).to_owned()).collect()
    }

    /// The members that every row must have.
    pub fn key_members(&self) -> Vec<String> {
        self.endpoints.iter().filter(|it| !it.may_leave_rows_out()).flat_map(|it| self.name_members(it)).collect()
    }

    /// The names of the files that describe a generation, and are no reports.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.manifest.iter().chain(&self.open_api).map(String::as_str)
    }

    /// The `Where` of the job and those of its endpoints.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.selection.requirements.iter().chain(self.endpoints.iter().flat_map(|it| &it.requirements))
    }

    pub fn has_lists(&self) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.list.is_some())
    }
}
