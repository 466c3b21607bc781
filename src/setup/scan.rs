//! One pass over all rows of CSV or a workbook, since a single cell is enough to rule a type out.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use bytes::Bytes;

use super::table::Table;
use crate::json::written::DecimalMark;
use crate::json::{JsonTypes, members_of, text_of};
use crate::mapping::{Matcher, Rules, Type};
use crate::runtime::Result;
use crate::setup::column::Column;
use crate::setup::odd_rows::{Cells, OddRow, OddRowFinder};
use crate::source::{ReadOptions, Unreadable};

pub struct Scan {
    pub short_rows: u64,
    pub whole_rows: u64,
    /// In the rows that `Where` keeps.
    columns: BTreeMap<String, Column>,
    pub odd_row: Option<OddRow>,
    /// A workbook has none, and its text is meant as text.
    separator: Option<u8>,
}

impl Scan {
    /// `has_where` is whether the user has given `Where`, and so has thought about the rows.
    pub async fn of(table: &Table<'_>, rules: &Rules, options: ReadOptions, has_where: bool) -> Result<Self> {
        let (mut short_rows, mut whole_rows, mut columns) = (0, 0, BTreeMap::<String, Column>::new());
        let (mut odd_rows, requirements) = (OddRowFinder::default(), &rules.shaping.selection.requirements);
        // The types are not known yet, so only what `Where` compares with text can leave a row out.
        let matchers = Vec::from_iter(
            requirements.iter().filter(|it| it.types().but_null() == JsonTypes::STRING).map(Matcher::new),
        );
        let see = |place, row: Result<Bytes, Unreadable>| {
            short_rows += u64::from(matches!(row, Err(Unreadable::CellCount { found, wanted }) if found < wanted));
            whole_rows += u64::from(row.is_ok());
            let row = row.unwrap_or_default();
            let members = str::from_utf8(&row).ok().and_then(members_of);
            if let Some(members) = members.filter(|row| matchers.iter().all(|it| it.is_met_by(row).unwrap_or(true))) {
                let mut cells = Cells::new();
                for (name, json) in members {
                    let text = text_of(json).unwrap_or(json.into());
                    columns.entry(name.to_string()).or_insert_with(|| Column::new(&name)).see(&text);
                    cells.extend(Some((name.into(), text.into_owned())).filter(|(_, text)| !text.trim().is_empty()));
                }
                odd_rows.see(place, cells);
            }
            ControlFlow::Continue(())
        };
        let head = table.each_row(options, see).await?.unwrap_or_default();
        let keeps_all = has_where && requirements.is_empty();
        let odd_row = odd_rows.finish(&head.columns, has_where).filter(|_| !keeps_all);
        for name in requirements.iter().filter(|it| it.types().meets(JsonTypes::STRING)).map(|it| &it.member) {
            columns.retain(|column, _| !column.eq_ignore_ascii_case(name));
        }
        Ok(Self { short_rows, whole_rows, columns, odd_row, separator: head.separator })
    }

    /// The mark to write, if the numbers allow only one and cannot do without it.
    pub fn decimal_mark(&self) -> Option<DecimalMark> {
        let (separator, mut marks) = (self.separator?, self.columns.values().filter_map(Column::only_mark));
        let mark = marks.next().filter(|first| marks.all(|other| other == *first))?;
        let needs_it =
            |it: &Column| it.type_under(mark, separator, false) != it.type_under(DecimalMark::Unset, separator, false);
        Some(mark).filter(|_| self.columns.values().any(needs_it))
    }

    pub fn types(&self, rules: &Rules) -> BTreeMap<String, Type> {
        let (shaping, mark) = (&rules.shaping, rules.reading.types.decimal_mark());
        let keys = Vec::from_iter(shaping.endpoints.iter().flat_map(|it| shaping.name_members(it)));
        let type_of = |(name, column): (&String, &Column)| {
            let is_key = keys.iter().any(|key| key.eq_ignore_ascii_case(name));
            Some((name.clone(), column.type_under(mark, self.separator?, is_key)?))
        };
        self.in_use(rules).filter_map(type_of).collect()
    }

    /// The columns that are left as text because only `DecimalMark` could say what their numbers are.
    pub fn ambiguous_columns(&self, rules: &Rules) -> Vec<&str> {
        let separator = self.separator.filter(|_| rules.reading.types.decimal_mark() == DecimalMark::Unset);
        let is_ambiguous = |column: &Column| separator.is_some_and(|it| column.is_ambiguous(it));
        self.in_use(rules).filter(|(_, column)| is_ambiguous(column)).map(|(name, _)| name.as_str()).collect()
    }

    /// Text in a column that nothing uses must not reject its row one day.
    fn in_use(&self, rules: &Rules) -> impl Iterator<Item = (&String, &Column)> + use<'_> {
        let matters = rules.shaping.dependence(Vec::new());
        self.columns.iter().filter(move |(name, _)| matters(name))
    }
}
