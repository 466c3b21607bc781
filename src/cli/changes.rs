//! `changes`, which prints each name as it finds it.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use super::arguments::{JobFlags, Printing};
use super::inspect::open;
use super::output::{Exit, Failure};
use crate::inspect::changes::{self, Change, Changes};
use crate::text::printable;

const KINDS: [(Change, char, &str); 3] =
    [(Change::Added, 'A', "added"), (Change::Changed, 'M', "changed"), (Change::Removed, 'D', "removed")];

pub async fn changes(flags: &JobFlags, format: Printing) -> Exit {
    let (changes, mut out) = (changes::changes(&open(flags)?).await?, BufWriter::new(io::stdout()));
    let written = if format.json { as_json(&changes, &mut out).await } else { as_text(&changes, &mut out).await };
    match written.and_then(|()| Ok(out.flush()?)) {
        Err(Failure::Io(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        result => result.map(|()| ExitCode::SUCCESS),
    }
}

async fn as_text(changes: &Changes, out: &mut impl Write) -> Result<(), Failure> {
    for (kind, letter, _) in KINDS {
        changes.each(kind, |name| writeln!(out, "{letter}\t{}", printable(name)).map_err(Failure::from)).await?;
    }
    Ok(())
}

async fn as_json(changes: &Changes, out: &mut impl Write) -> Result<(), Failure> {
    write!(out, r#"{{"generation":{}"#, changes.generation)?;
    for (kind, _, member) in KINDS {
        write!(out, r#","{member}":["#)?;
        let mut separator = "";
        let write_name = |name: &str| {
            write!(out, "{}{}", std::mem::replace(&mut separator, ","), serde_json::json!(name)).map_err(Failure::from)
        };
        changes.each(kind, write_name).await?;
        write!(out, "]")?;
    }
    Ok(writeln!(out, "}}")?)
}
