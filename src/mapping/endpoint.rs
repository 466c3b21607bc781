//! One kind of report: how its files are named, and what they hold.

use serde::{Deserialize, Serialize};

use super::fields::Field;
use super::template::NameTemplate;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub name: NameTemplate,
    /// Chosen among the public members. With none, it has them all.
    pub fields: Vec<Field>,
    /// With `None`, each report is one row.
    pub list: Option<List>,
}

/// Each report is the array of the rows that give its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct List {
    pub sort_by: Vec<SortMember>,
    pub limit: Option<usize>,
    pub page_size: Option<usize>,
    /// `Duplicates=group` made it a list. A row with no name is then rejected, and shared names are counted.
    pub is_group: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SortMember {
    pub member: String,
    pub is_descending: bool,
}

impl Endpoint {
    /// What `NameTemplate` alone gives.
    pub fn of(name: NameTemplate) -> Self {
        Self { name, fields: Vec::new(), list: None }
    }

    pub fn grouped(self) -> Self {
        Self { list: self.list.or(Some(List { is_group: true, ..List::default() })), ..self }
    }

    /// Whether a name stands for a row, or for a group of rows with one key, and not for a list.
    pub fn names_rows(&self) -> bool {
        self.list.as_ref().is_none_or(|list| list.is_group)
    }

    /// Whether a row may be without a name here.
    pub fn may_leave_rows_out(&self) -> bool {
        self.list.as_ref().is_some_and(|list| !list.is_group)
    }

    /// Whether each report stands for all the rows that give its name.
    pub fn keeps_every_row(&self) -> bool {
        self.list.as_ref().is_none_or(|list| list.limit.is_none() && list.page_size.is_none())
    }
}
