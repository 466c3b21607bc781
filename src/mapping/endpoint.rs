//! One kind of report: how its files are named, and what they hold.

use serde::{Deserialize, Serialize};

use super::fields::Field;
use super::filter::Filter;
use super::groups::Grouping;
use super::links::Link;
use super::requirement::Requirement;
use super::template::NameTemplate;
use super::wrap::Wrap;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub name: NameTemplate,
    /// Chosen among the public members. With none, it has them all.
    pub fields: Vec<Field>,
    /// With `None`, each report is one row.
    pub list: Option<List>,
    /// Its own `Where`.
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    #[serde(default)]
    pub is_optional: bool,
    #[serde(default)]
    pub links: Vec<Link>,
    pub wrap: Option<Wrap>,
}

/// Each report is the array of the rows that give its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    pub sort_by: Vec<SortMember>,
    pub limit: Option<usize>,
    pub page_size: Option<usize>,
    /// `Duplicates=group` made it a list. A row with no name is then rejected, and shared names are counted.
    #[serde(rename = "isGroup")]
    pub is_of_duplicates: bool,
    /// Its items are groups of rows. `sort_by` and the endpoint's `fields` are then empty, as this has its own.
    pub grouping: Option<Grouping>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SortMember {
    pub member: String,
    #[serde(default)]
    pub filters: Vec<Filter>,
    pub is_descending: bool,
}

impl Endpoint {
    /// What `NameTemplate` alone gives.
    pub fn of(name: NameTemplate) -> Self {
        let (fields, list, requirements, is_optional, links, wrap) = Default::default();
        Self { name, fields, list, requirements, is_optional, links, wrap }
    }

    pub fn grouped(self) -> Self {
        Self { list: self.list.or(Some(List { is_of_duplicates: true, ..List::default() })), ..self }
    }

    pub fn grouping(&self) -> Option<&Grouping> {
        self.list.as_ref()?.grouping.as_ref()
    }

    /// Whether a name stands for a row, or for the rows with one key, and not for a list.
    pub fn names_rows(&self) -> bool {
        self.list.as_ref().is_none_or(|list| list.is_of_duplicates)
    }

    /// Whether a row that lacks a member of the name is left out here, and not rejected.
    pub fn tolerates_missing_members(&self) -> bool {
        self.is_optional || !self.names_rows()
    }

    pub fn may_leave_rows_out(&self) -> bool {
        self.tolerates_missing_members() || !self.requirements.is_empty()
    }

    /// Whether each report stands for all the rows that give its name.
    pub fn keeps_every_row(&self) -> bool {
        self.list.as_ref().is_none_or(|list| list.limit.is_none() && list.page_size.is_none())
    }

    /// Whether it has every public member of its rows.
    pub fn shows_whole_rows(&self) -> bool {
        self.fields.is_empty() && self.grouping().is_none()
    }

    /// Whether its bodies are the public rows and nothing more.
    pub fn is_plain(&self) -> bool {
        self.shows_whole_rows() && self.links.is_empty() && self.wrap.is_none()
    }

    /// The row within one of its stored bodies or items, with any links.
    pub fn row_in<'a>(&self, stored: &'a [u8]) -> &'a [u8] {
        match (&self.list, &self.wrap) {
            (Some(_), _) => super::lists::ItemParts::of(stored).json,
            (None, Some(wrap)) => wrap.row_in(stored),
            (None, None) => stored,
        }
    }
}
