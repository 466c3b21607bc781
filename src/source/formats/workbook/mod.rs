//! The rows of one sheet of an `.xlsx` file. The reader blocks, so it has a thread of its own.

mod values;

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use calamine::{Reader, SheetType, Xlsx, XlsxCellReader};
use tokio::sync::{mpsc, oneshot};
use zip::ZipArchive;

use self::values::Value;
use super::corruption::Corruption;
use super::isolation;
use super::reading::{Body, ReadOptions, Record};
use super::table::TableHead;
use super::table::columns::Columns;
use super::table::header::{self, FIRST_LINES, FirstLine};
use crate::source::Result;

/// The file and its shared texts are held in memory.
const MOST_BYTES: u64 = 200 << 20;
const MOST_EXPANDED_BYTES: u64 = 2 << 30;
/// Excel has no more.
const MOST_COLUMNS: usize = 16_384;
const WAITING_ROWS: usize = 256;

type Workbook = Xlsx<Cursor<Bytes>>;

pub struct WorkbookRows {
    pub head: TableHead,
    records: mpsc::Receiver<Result<Record, Corruption>>,
}

impl WorkbookRows {
    pub async fn open(body: Body, options: ReadOptions) -> Result<Self> {
        if body.size() > MOST_BYTES {
            return Err(Corruption::WorkbookTooLarge("200 MiB".into()).into());
        }
        let bytes = body.bytes(0..body.size()).await?;
        let ((head_sender, head), (sender, records)) = (oneshot::channel(), mpsc::channel(WAITING_ROWS));
        tokio::task::spawn_blocking(move || {
            let read = || read(bytes, options, head_sender, |record| sender.blocking_send(Ok(record)).is_ok());
            if let Err(corruption) = isolation::catch(read).map_err(Corruption::Workbook).flatten() {
                let _ = sender.blocking_send(Err(corruption));
            }
        });
        // If there is no head, the first call of `next` says why.
        Ok(Self { head: head.await.unwrap_or_default(), records })
    }

    pub async fn next(&mut self) -> Result<Option<Record>> {
        Ok(self.records.recv().await.transpose()?)
    }
}

fn unreadable(cause: impl ToString) -> Corruption {
    Corruption::Workbook(cause.to_string())
}

/// Stops early once `send` says that nobody listens.
fn read(
    bytes: Bytes,
    mut options: ReadOptions,
    head: oneshot::Sender<TableHead>,
    send: impl Fn(Record) -> bool,
) -> Result<(), Corruption> {
    expect_bounded(&bytes)?;
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(unreadable)?;
    let Some(sheet) = choose_sheet(&mut workbook, options.sheet.as_deref())? else { return Ok(()) };
    let mut rows = SheetRows::of(&mut workbook, &sheet)?;
    let mut first_rows = rows.by_ref().take(FIRST_LINES).collect::<Result<Vec<_>, _>>()?;
    let (mut names, mut line) = (options.csv.header.clone(), 0);
    if names.is_empty() && !first_rows.is_empty() {
        let lines = Vec::from_iter(first_rows.iter().map(SheetRow::as_first_line));
        let at = header::find(&lines, &options)?;
        (names, line) = (lines[at].cells.clone(), lines[at].number);
        first_rows.drain(..=at);
    }
    // A sheet stores no empty cells, so any row may be short.
    options.csv.has_short_rows = true;
    let columns = Columns::new(names.clone(), line, &options)?;
    let _ = head.send(TableHead { columns: names, is_guessed: line > 0 && options.needed.is_empty(), separator: None });
    let mut last_line = 0;
    for row in first_rows.into_iter().map(Ok).chain(rows) {
        let SheetRow { number, values } = row?;
        let Some(row) = columns.row(&Vec::from_iter(values.iter().map(Value::as_cell)), 0) else { continue };
        let lines_skipped = number.saturating_sub(std::mem::replace(&mut last_line, number) + 1);
        if !send(Record { lines_skipped, row, offset: None, lacks_line_end: false }) {
            break;
        }
    }
    Ok(())
}

/// The sizes that the archive states are checked first, and then that each file keeps to its own.
fn expect_bounded(bytes: &Bytes) -> Result<(), Corruption> {
    let not_xlsx = |_| unreadable("it is cut short, has a password, or is of the older kind, .xls");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(not_xlsx)?;
    let sizes = (0..archive.len()).map(|at| archive.by_index_raw(at).map(|file| file.size()).map_err(unreadable));
    let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
    if sizes.iter().copied().fold(0, u64::saturating_add) > MOST_EXPANDED_BYTES {
        return Err(Corruption::WorkbookTooLarge("2 GiB when it is expanded".into()));
    }
    for (at, size) in sizes.into_iter().enumerate() {
        let file = archive.by_index(at).map_err(unreadable)?;
        if io::copy(&mut file.take(size + 1), &mut io::sink()).map_err(unreadable)? > size {
            return Err(unreadable("a file in it is larger than it says"));
        }
    }
    Ok(())
}

/// `None` if no sheet has rows.
fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>, Corruption> {
    let sheets = workbook.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
    let found = Vec::from_iter(sheets.map(|it| it.name.clone()));
    if let Some(wanted) = wanted {
        let name = found.iter().find(|name| name.trim().to_lowercase() == wanted.to_lowercase()).cloned();
        return name.map(Some).ok_or(Corruption::NoSuchSheet { wanted: wanted.into(), found });
    }
    let mut with_rows = Vec::new();
    for name in found {
        let has_rows = SheetRows::of(workbook, &name)?.next().transpose()?.is_some();
        with_rows.extend(has_rows.then_some(name));
    }
    if with_rows.len() > 1 { Err(Corruption::SeveralSheets(with_rows)) } else { Ok(with_rows.pop()) }
}

struct SheetRow {
    /// Rows are counted from 1, as the sheet shows them.
    number: u64,
    values: Vec<Value>,
}

impl SheetRow {
    fn as_first_line(&self) -> FirstLine {
        let cells = self.values.iter().map(|value| value.as_cell().text().trim().to_owned()).collect();
        FirstLine { number: self.number, cells, has_open_quote: false }
    }
}

/// The rows of a sheet that have a value.
struct SheetRows<'a> {
    cells: Option<XlsxCellReader<'a, Cursor<Bytes>>>,
    open_row: Option<SheetRow>,
}

impl<'a> SheetRows<'a> {
    fn of(workbook: &'a mut Workbook, sheet: &str) -> Result<Self, Corruption> {
        Ok(Self { cells: Some(workbook.worksheet_cells_reader(sheet).map_err(unreadable)?), open_row: None })
    }

    fn next_row(&mut self) -> Result<Option<SheetRow>, Corruption> {
        while let Some(cells) = &mut self.cells
            && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)?
        {
            let Some(value) = Value::of(cell.value, cell.formula.is_some()) else { continue };
            let (number, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
            if column >= MOST_COLUMNS {
                return Err(unreadable("it has a cell past the last column"));
            }
            let finished = self.open_row.take_if(|row| row.number != number);
            let values = &mut self.open_row.get_or_insert(SheetRow { number, values: Vec::new() }).values;
            values.resize_with(values.len().max(column + 1), || Value::Text(String::new()));
            values[column] = value;
            if finished.is_some() {
                return Ok(finished);
            }
        }
        self.cells = None;
        Ok(self.open_row.take())
    }
}

impl Iterator for SheetRows<'_> {
    type Item = Result<SheetRow, Corruption>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_row().transpose()
    }
}
