//! Tells the header from a title above it and from the rows below it.

use crate::json::ORIGINAL_KEY;
use crate::json::written::{is_null_word, is_numeral_or_date};
use crate::source::formats::corruption::Corruption;
use crate::source::formats::reading::ReadOptions;

/// The header is one of so many first lines.
pub const FIRST_LINES: usize = 20;

/// One of the first lines that is not blank.
#[derive(Clone, Default)]
pub struct FirstLine {
    /// Lines are counted from 1.
    pub number: u64,
    /// Each is trimmed.
    pub cells: Vec<String>,
    pub has_open_quote: bool,
}

impl FirstLine {
    /// A spreadsheet pads a title with empty cells.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// A dotted member may lie within a cell of JSON.
    fn has(&self, member: &str) -> bool {
        let mut outer = member.match_indices('.').map(|(dot, _)| &member[..dot]).chain([member]);
        outer.any(|outer| self.cells.iter().any(|cell| cell.eq_ignore_ascii_case(outer)))
    }

    pub fn has_all(&self, members: &[String]) -> bool {
        members.iter().all(|member| self.has(member))
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn is_text(&self) -> bool {
        !self.cells.iter().any(|cell| is_numeral_or_date(cell))
    }
}

/// The header's place among `lines`, which are not empty.
pub fn find(lines: &[FirstLine], options: &ReadOptions) -> Result<usize, Corruption> {
    if !options.needed.is_empty() {
        return lines
            .iter()
            .position(|line| line.has_all(&options.needed))
            .ok_or_else(|| not_found(lines, &options.needed));
    }
    let at = (0..lines.len()).find(|at| !is_a_title(&lines[*at], &lines[at + 1..])).unwrap_or(0);
    let (header, above) = (&lines[at], &lines[..at]);
    let may_be_the_header = |line: &&FirstLine| options.wants_clear_header || line.number + 1 == header.number;
    let broken = above.iter().filter(may_be_the_header).find(|line| line.has_open_quote);
    let doubt = broken.map(|line| format!("line {} has a quote that is not closed", line.number));
    match doubt.or_else(|| doubt_about(header, &lines[at + 1..]).filter(|_| options.wants_clear_header)) {
        Some(doubt) => Err(Corruption::UnclearHeader(doubt)),
        None => Ok(at),
    }
}

fn not_found(lines: &[FirstLine], needed: &[String]) -> Corruption {
    match needed.iter().any(|it| it == ORIGINAL_KEY) && lines.iter().any(|line| line.has("id")) {
        true => Corruption::IdIsNoKey,
        false => Corruption::NoHeader(needed.into()),
    }
}

/// A title has fewer cells than most lines below it, or than a line of text that comes next.
fn is_a_title(line: &FirstLine, below: &[FirstLine]) -> bool {
    let mut widths = Vec::from_iter(below.iter().filter(|it| !it.has_open_quote).map(FirstLine::width));
    widths.sort_unstable();
    let usual_width = widths.get(widths.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    let heads_more = |next: &FirstLine| next.is_text() && next.filled() > line.filled() + 1;
    line.has_open_quote || line.width() < usual_width || below.first().is_some_and(heads_more)
}

/// Why `line` may be a row or a title instead.
fn doubt_about(line: &FirstLine, below: &[FirstLine]) -> Option<String> {
    let rows = Vec::from_iter(below.iter().filter(|it| it.cells != line.cells));
    let values = |rows: &[&FirstLine], column: usize| {
        let cells = rows.iter().filter_map(|row| row.cells.get(column));
        Vec::from_iter(cells.filter(|cell| !cell.is_empty() && !is_null_word(cell) && *cell != r"\N").cloned())
    };
    let is_like_its_column = |(column, cell): (usize, &String)| {
        let others = values(&rows, column);
        let is_a_code = cell.contains(|c: char| c.is_ascii_digit() || c == '@');
        others.contains(cell)
            || (is_a_code && !others.is_empty() && others.iter().all(|it| pattern(it) == pattern(cell)))
    };
    if !line.is_text() {
        return Some(format!("line {} holds a number or a date", line.number));
    } else if line.cells.iter().enumerate().any(is_like_its_column) {
        return Some(format!("line {} is like the rows below it", line.number));
    }
    let (next, rest) = rows.split_first()?;
    let is_text_above_figures = |column: usize| {
        let others = values(rest, column);
        !values(&[next], column).is_empty() && !others.is_empty() && others.iter().all(|it| is_numeral_or_date(it))
    };
    let is_second_header =
        next.is_text() && next.filled() >= line.filled() && (0..line.width()).any(is_text_above_figures);
    let stands_apart = next.number > line.number + 1 && rest.first().is_some_and(|it| it.number == next.number + 1);
    (is_second_header || (line.width() == 1 && stands_apart))
        .then(|| format!("it may be line {} or line {}", line.number, next.number))
}

/// The same for texts that differ only in their runs of letters and of digits.
fn pattern(text: &str) -> Vec<char> {
    let kind = |c: char| match c {
        '0'..='9' => '0',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut kinds = Vec::from_iter(text.chars().map(kind));
    kinds.dedup();
    kinds
}
