//! The first rows of the source, which are enough to tell how reports will be named.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::table::{RowPlace, Table};
use crate::json::member_names;
use crate::mapping::{Mapper, MemberUsage, NONE_WITHDRAWN, PAGE_MARK, RowError, Rules};
use crate::runtime::Result;
use crate::source::{ReadOptions, TableHead, Unreadable};

const MOST_ROWS: usize = 1_000;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Sample {
    /// Only those that are JSON objects, since no setting would give any other a name.
    pub rows: Vec<Bytes>,
    /// Why rows are rejected before they could be named.
    pub rejections: Vec<String>,
    /// The header of the first part, if it has one.
    pub head: Option<TableHead>,
}

impl Sample {
    pub async fn of(table: &Table<'_>, reading: ReadOptions) -> Result<Self> {
        let mut sample = Self::default();
        let (mut rows_seen, mut bytes) = (0, 0);
        let add = |_: RowPlace, row: Result<Bytes, Unreadable>| {
            (rows_seen, bytes) = (rows_seen + 1, bytes + row.as_ref().map_or(0, Bytes::len));
            match row {
                Ok(row) => sample.rows.extend(member_names(&row).map(|_| row)),
                Err(reason) => sample.rejections.push(reason.to_string()),
            }
            if rows_seen == MOST_ROWS || bytes > MOST_BYTES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let head = table.each_row(reading, add).await?;
        Ok(Self { head, ..sample })
    }

    pub fn has_member(&self, name: &str) -> bool {
        self.rows.iter().filter_map(|row| member_names(row)).flatten().any(|it| it.eq_ignore_ascii_case(name))
    }

    pub fn try_rules(&self, rules: &Rules) -> Tried {
        let (mut mapper, mut tried) = (
            Mapper::new(rules, &NONE_WITHDRAWN, None),
            Tried { rejections: self.rejections.clone(), ..Tried::default() },
        );
        self.head.iter().for_each(|head| mapper.see_columns(&head.columns));
        for row in &self.rows {
            let keep = |endpoint: usize, name: &str, bytes: &[u8]| {
                let (name, body) = (
                    name.replace(PAGE_MARK, "1"),
                    String::from_utf8_lossy(rules.shaping.endpoints[endpoint].row_in(bytes)).into_owned(),
                );
                tried.reports.push(TriedReport {
                    name,
                    body,
                    is_item: rules.shaping.endpoints[endpoint].list.is_some(),
                });
            };
            if let Err(rejected) = mapper.map(row, keep) {
                tried.has_mistyped_rows |= matches!(rejected.error, RowError::WrongType(_));
                tried.rejections.push(mapper.explain(rejected, row).0);
            }
        }
        Tried { member_usage: mapper.usage_tracker.take(), ..tried }
    }
}

/// What the sample gives under some rules.
#[derive(Default)]
pub struct Tried {
    pub reports: Vec<TriedReport>,
    pub rejections: Vec<String>,
    /// Whether `Types` has rejected a row.
    pub has_mistyped_rows: bool,
    pub member_usage: Vec<MemberUsage>,
}

pub struct TriedReport {
    pub name: String,
    pub body: String,
    /// The body is one item of the list that has this name.
    pub is_item: bool,
}
