//! Finds the separator and the header in a part's first lines.

use std::cmp::Reverse;
use std::ops::Range;

use super::cells::{Cells, line_ends};
use crate::source::formats::corruption::Corruption;
use crate::source::formats::reading::ReadOptions;
use crate::source::formats::table::header::{self, FIRST_LINES, FirstLine};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How a part's rows are split, and where they start.
pub struct Header {
    pub separator: u8,
    pub names: Vec<String>,
    pub line: u64,
    /// The bytes of the header itself, without its line end. The rows come after them.
    pub bytes: Range<usize>,
    /// Each of its separators is followed by a space, as when a person types the file.
    pub is_spaced: bool,
}

/// The first lines, as one separator splits them.
struct Split {
    separator: u8,
    lines: Vec<FirstLine>,
    /// For each line, its bytes and whether it is spaced.
    places: Vec<(Range<usize>, bool)>,
}

impl Header {
    /// `usual` is the separator that wins a tie, as in a table of one column. `None` if the part is blank.
    pub fn find(head: &[u8], is_all: bool, usual: u8, options: &ReadOptions) -> Result<Option<Self>, Corruption> {
        let (declared, start) = declared_separator(head).unzip();
        let others = SEPARATORS.into_iter().filter(|it| *it != usual);
        let separators = options
            .csv
            .separator
            .or(declared)
            .map_or_else(|| [usual].into_iter().chain(others).collect(), |it| vec![it]);
        let start = start.unwrap_or(0);
        let splits = Vec::from_iter(separators.into_iter().map(|it| Split::of(head, start, is_all, it, options)));
        if !options.csv.header.is_empty() {
            let names = options.csv.header.clone();
            let fitting = |split: &&Split| split.lines.iter().filter(|line| line.cells.len() == names.len()).count();
            let separator = splits.iter().rev().max_by_key(fitting).map_or(usual, |it| it.separator);
            return Ok(Some(Self { separator, names, line: 0, bytes: start..start, is_spaced: false }));
        }
        let Some(split) = best_of(&splits, &options.needed) else {
            return if is_all { Ok(None) } else { Err(Corruption::NoHeader(options.needed.clone())) };
        };
        let at = header::find(&split.lines, options)?;
        let (FirstLine { number: line, cells: names, .. }, (bytes, is_spaced)) =
            (split.lines[at].clone(), split.places[at].clone());
        let splits_it_too = |other: &&Split| {
            other.separator != split.separator
                && other.lines.iter().any(|it| it.number == line && it.width() > 1 && !it.has_open_quote)
        };
        // `init` may go by the rows, since it writes down what it has found.
        let is_a_rival = |other: &&Split| !options.wants_clear_header || other.agreement() == split.agreement();
        match splits.iter().filter(splits_it_too).find(is_a_rival).filter(|_| options.needed.is_empty()) {
            Some(other) => {
                Err(Corruption::TwoSeparators { line, separators: [split.separator, other.separator].map(char::from) })
            }
            None => Ok(Some(Self { separator: split.separator, names, line, bytes, is_spaced })),
        }
    }
}

/// Excel takes a first line `sep=X` for the separator. Returns that, and where the line ends.
fn declared_separator(head: &[u8]) -> Option<(u8, usize)> {
    let line = head.split(|byte| b"\r\n".contains(byte)).next()?;
    let unquoted = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(line);
    let (word, [separator]) = unquoted.split_at_checked(4)? else { return None };
    word.eq_ignore_ascii_case(b"sep=").then_some((*separator, line.len()))
}

/// The split with the first and widest line that has the needed members, or else the one that most lines agree on.
fn best_of<'a>(splits: &'a [Split], needed: &[String]) -> Option<&'a Split> {
    let with_header = |split: &'a Split| {
        let line = split.lines.iter().find(|line| !needed.is_empty() && line.has_all(needed))?;
        Some(((line.number, line.has_open_quote, Reverse(line.cells.len())), split))
    };
    let by_needed = splits.iter().filter_map(with_header).min_by_key(|(rank, _)| *rank).map(|(_, split)| split);
    let splits_the_first = |split: &Split| split.lines.first().is_some_and(|line| line.width() > 1);
    let with_lines = splits.iter().filter(|split| !split.lines.is_empty());
    by_needed.or_else(|| with_lines.min_by_key(|split| Reverse((split.agreement(), splits_the_first(split)))))
}

impl Split {
    /// Each line is read on its own, since a quote in a title need have no partner.
    fn of(head: &[u8], first_byte: usize, is_all: bool, separator: u8, options: &ReadOptions) -> Self {
        let mut split = Self { separator, lines: Vec::new(), places: Vec::new() };
        let (mut cells, mut read_until) = (Cells::new(separator, &options.csv), first_byte);
        for (number, start) in (1..).zip([0].into_iter().chain(line_ends(head)).take(FIRST_LINES)) {
            cells.is_spaced = false;
            let is_new_line = start >= read_until && head.get(start).is_some_and(|byte| !b"\r\n".contains(byte));
            let Some(mut record) = is_new_line.then(|| cells.read(&head[start..], is_all)).flatten() else { continue };
            cells.is_spaced = cells.iter().len() > 1 && cells.iter().skip(1).all(|cell| cell.starts_with(b" "));
            if cells.is_spaced {
                record = cells.read(&head[start..], is_all).unwrap_or(record);
            }
            let names = cells.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
            let line =
                FirstLine { number, cells: names, has_open_quote: cells.quoted_cells(record).any(|it| !it.is_closed) };
            read_until = start + if line.has_open_quote { 0 } else { record.len() };
            if line.width() > 0 {
                split.lines.push(line);
                split.places.push((start..start + record.len(), cells.is_spaced));
            }
        }
        split
    }

    /// The true separator gives many lines the same number of cells. One that only occurs in the text does not.
    fn agreement(&self) -> usize {
        let counts =
            || self.lines.iter().filter(|it| it.cells.len() > 1 && !it.has_open_quote).map(|it| it.cells.len());
        counts().map(|count| counts().filter(|other| *other == count).count()).max().unwrap_or(0)
    }
}
