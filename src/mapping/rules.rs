//! What decides which rows become which reports.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::selection::Selection;
use super::template::{ID, PAGE, Placeholder};
use super::types::Types;
use crate::json::is_within;
use crate::source::{Dialect, Reading};
use crate::storage::NameRules;

/// Stored with a generation, so that every worker reads it the way it was checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    pub key_field: String,
    pub key_case: KeyCase,
    /// There is at least one.
    pub endpoints: Vec<Endpoint>,
    #[serde(default)]
    pub selection: Selection,
    /// In a name, `7.0` is not made `7`.
    pub numbers_as_spelled: bool,
    #[serde(default)]
    pub types: Types,
    #[serde(default)]
    pub csv: Dialect,
    pub max_line_bytes: usize,
    pub max_rejected_percent: f64,
    /// So many rejected rows are within any limit. Only a generation that an earlier release began has any.
    pub always_tolerated: u64,
    /// The destination is a local folder, which allows fewer names than blob storage.
    pub file_names: bool,
    /// How much of a blob's name the destination's own path takes up: characters, and segments.
    pub path_length: (usize, usize),
    pub duplicates: Duplicates,
    pub cache_control: Option<String>,
    pub gzip: bool,
    pub manifest: Option<String>,
    #[serde(default)]
    pub open_api: Option<String>,
    #[serde(default)]
    pub field_guard: bool,
    /// The public members that the guard leaves alone.
    #[serde(default)]
    pub unguarded: Vec<String>,
}

/// What becomes of rows that give one name, in an endpoint that is no list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Duplicates {
    Last,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyCase {
    Lower,
    Preserve,
}

/// NuGet's.
#[cfg(test)]
impl Default for Rules {
    fn default() -> Self {
        Self {
            key_field: crate::json::ORIGINAL_KEY.into(),
            key_case: KeyCase::Lower,
            endpoints: vec![Endpoint::of(super::NameTemplate::original())],
            selection: Selection::default(),
            numbers_as_spelled: true,
            types: Types::default(),
            csv: Dialect::default(),
            max_line_bytes: 64 << 20,
            max_rejected_percent: 1.0,
            always_tolerated: 0,
            file_names: false,
            path_length: (0, 0),
            duplicates: Duplicates::Last,
            cache_control: None,
            gzip: false,
            manifest: None,
            open_api: None,
            field_guard: false,
            unguarded: Vec::new(),
        }
    }
}

impl Rules {
    pub fn name_rules(&self) -> NameRules {
        let (path_chars, path_segments) = self.path_length;
        if self.file_names { NameRules::Files } else { NameRules::Blobs { path_chars, path_segments } }
    }

    /// The bytes that are stored for a row. The check and the publishing both ask here, so their hashes agree.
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

    /// Those that every row must have.
    pub fn key_members(&self) -> Vec<String> {
        self.endpoints.iter().filter(|it| !it.may_leave_rows_out()).flat_map(|it| self.name_members(it)).collect()
    }

    /// How to read a part from its start to its end.
    pub fn reading(&self) -> Reading {
        let (rules, csv) = (self.clone(), self.csv.clone());
        let is_needless = Some(Arc::new(move |member: &str| !rules.depends_on(member)) as _);
        Reading { max_row_bytes: self.max_line_bytes, bytes: None, csv, needed: self.key_members(), is_needless }
    }

    /// Whether this endpoint's reports are the rows, byte for byte.
    pub fn leave_rows_as_they_are(&self, endpoint: &Endpoint) -> bool {
        let Selection { fields, exclude, .. } = &self.selection;
        self.types.members.is_empty()
            && fields.is_empty()
            && exclude.is_empty()
            && endpoint.fields.is_empty()
            && endpoint.list.is_none()
    }

    /// Without what concerns only judging or writing, and so leaves the rows' names, bodies and counts as they are.
    pub fn for_converting(&self) -> Self {
        let (max_rejected_percent, always_tolerated, cache_control) = Default::default();
        Self { max_rejected_percent, always_tolerated, cache_control, duplicates: Duplicates::Last, ..self.clone() }
    }

    /// A page, a list with a `Limit` and a renamed member may each pass `MaxLineBytes`.
    pub fn longest_report(&self) -> u64 {
        let is_bounded = |it: &Endpoint| it.fields.is_empty() && it.keeps_every_row();
        if self.selection.fields.is_empty() && self.endpoints.iter().all(is_bounded) {
            self.max_line_bytes as u64
        } else {
            u32::MAX.into()
        }
    }

    /// The names of the files that describe a generation, and are no reports.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.manifest.iter().chain(&self.open_api).map(String::as_str)
    }

    pub fn need_a_profile(&self) -> bool {
        self.field_guard || self.open_api.is_some()
    }

    pub fn guards(&self, member: &str) -> bool {
        !self.unguarded.iter().any(|exempt| is_within(member, exempt))
    }

    pub fn have_lists(&self) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.list.is_some())
    }

    /// Whether both give the same reports from the same rows, if they give any.
    pub fn give_the_same_reports(&self, other: &Self) -> bool {
        let rest = Self {
            // It follows from the template, or else from the release that began the generation.
            numbers_as_spelled: self.numbers_as_spelled,
            max_rejected_percent: self.max_rejected_percent,
            always_tolerated: self.always_tolerated,
            duplicates: self.duplicates,
            path_length: self.path_length,
            manifest: self.manifest.clone(),
            open_api: self.open_api.clone(),
            field_guard: self.field_guard,
            unguarded: self.unguarded.clone(),
            ..other.clone()
        };
        *self == rest
    }
}
