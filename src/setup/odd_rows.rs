//! Finds the rows of a sheet that are no data: units below the header, and totals or a note at the end.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::json;

use crate::json::written::{DecimalMark, is_null_word, is_numeral_or_date, written_number};
use crate::setup::table::RowPlace;
use crate::text::shell_word;

const TOTAL_WORDS: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "insgesamt",
    "totaal",
    "totale",
    "totalt",
    "合計",
];

/// Each cell with its column's name.
pub type Cells = BTreeMap<String, String>;

/// A row that is most likely no data.
pub struct OddRow {
    place: String,
    what: &'static str,
    /// The row's first cell that is not empty, with its column's name.
    label: (String, String),
}

/// Sees the rows that would be published.
#[derive(Default)]
pub struct OddRowFinder<'a> {
    first: Option<(RowPlace<'a>, Cells)>,
    last: Option<(RowPlace<'a>, Cells)>,
    rows: u64,
    columns: BTreeMap<String, Figures>,
}

/// One column in all rows but the first.
#[derive(Default)]
struct Figures {
    filled: u64,
    words: u64,
    /// The sums under a decimal point and under a comma.
    sums: [f64; 2],
}

fn numbers_in(cell: &str) -> [f64; 2] {
    [DecimalMark::Point, DecimalMark::Comma]
        .map(|mark| written_number(cell, mark).and_then(|it| it.parse().ok()).unwrap_or(0.0))
}

fn is_a_word(cell: &str) -> bool {
    !is_null_word(cell) && !is_numeral_or_date(cell)
}

impl<'a> OddRowFinder<'a> {
    pub fn see(&mut self, place: RowPlace<'a>, cells: Cells) {
        self.rows += 1;
        if self.first.is_none() {
            self.first = Some((place, cells));
            return;
        }
        for (name, cell) in &cells {
            let column = self.columns.entry(name.clone()).or_default();
            column.filled += 1;
            // Two words are enough to know that the column is text.
            if column.words < 2 {
                column.words += u64::from(is_a_word(cell));
                column.sums.iter_mut().zip(numbers_in(cell)).for_each(|(sum, number)| *sum += number);
            }
        }
        self.last = Some((place, cells));
    }

    /// `columns` are in the header's order. With `needs_proof`, only sums that add up count.
    pub fn finish(&self, columns: &[String], needs_proof: bool) -> Option<OddRow> {
        let (first, last) = self.first.as_ref().zip(self.last.as_ref())?;
        let is_named_total =
            last.1.values().any(|cell| TOTAL_WORDS.contains(&cell.to_lowercase().trim_end_matches([':', ' '])));
        let has_gap = self
            .columns
            .iter()
            .any(|(name, it)| it.words > 0 && it.filled + 2 == self.rows && !last.1.contains_key(name));
        let is_a_note =
            last.1.len() == 1 && columns.len() > 1 && last.1.values().all(|cell| cell.contains(' ')) && self.rows > 2;
        let has_full_column =
            self.columns.iter().any(|(name, it)| it.filled + 2 == self.rows && !last.1.contains_key(name));
        let mut sums = last.1.iter().filter(|(name, cell)| self.is_sum(name, cell, &first.1));
        // In a column that numbers the rows, 3 follows 1 and 2 and is not their sum.
        let numbers_rows = |name: &str, cell: &str| {
            first.1.get(name).is_some_and(|start| numbers_in(cell)[0] - numbers_in(start)[0] == (self.rows - 1) as f64)
        };
        let is_proven_total = sums.any(|(name, cell)| is_named_total || has_gap && !numbers_rows(name, cell));
        let ((place, cells), what) = match is_proven_total {
            true => (last, "a row of totals"),
            _ if needs_proof => return None,
            _ if is_named_total && last.1.values().any(|cell| is_numeral_or_date(cell)) => (last, "a row of totals"),
            _ if is_a_note && has_full_column => (last, "a note"),
            _ if self.has_units(&first.1) => (first, "a row of units"),
            _ => return None,
        };
        let label = columns.iter().find_map(|name| Some((name.clone(), cells.get(name)?.clone())))?;
        Some(OddRow { place: format!("line {} of {}", place.line, place.part), what, label })
    }

    /// Whether a cell of the last row is the sum of two or more above it.
    fn is_sum(&self, name: &str, cell: &str, first: &Cells) -> bool {
        let (column, firsts) = (&self.columns[name], numbers_in(first.get(name).map_or("", String::as_str)));
        let adds_up =
            |(at, total): (usize, f64)| total != 0.0 && ((firsts[at] + column.sums[at]) / total - 2.0).abs() < 1e-6;
        column.filled >= 2 && numbers_in(cell).into_iter().enumerate().any(adds_up)
    }

    /// Whether the row has words, and no number, where all later rows have numbers.
    fn has_units(&self, row: &Cells) -> bool {
        let of_figures =
            self.columns.iter().filter(|(_, it)| it.words == 0 && it.filled >= 2).filter_map(|(name, _)| row.get(name));
        of_figures.clone().any(|cell| is_a_word(cell)) && !of_figures.into_iter().any(|cell| is_numeral_or_date(cell))
    }
}

impl fmt::Display for OddRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, what, label: (column, cell) } = self;
        let leaving_it_out = shell_word(&format!("Where={}", json!({ column: { "not": cell } })));
        write!(
            f,
            "{place} looks like {what}; delete it, or leave it out with --set {leaving_it_out}, or keep it with --set 'Where={{}}'"
        )
    }
}
