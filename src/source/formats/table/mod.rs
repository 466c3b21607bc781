//! What CSV and workbooks have in common: `header` finds the line that names the columns, and `columns` makes rows of cells.

pub mod columns;
pub mod header;

/// What a table's first lines have shown.
#[derive(Clone, Debug, Default)]
pub struct TableHead {
    /// A column with no name has an empty one.
    pub columns: Vec<String>,
    /// No member was needed, so the header is known by its place alone.
    pub is_guessed: bool,
    /// A workbook has no separator.
    pub separator: Option<u8>,
}
