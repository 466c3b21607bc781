//! Traces one report to its row. It reads the index and that one report, and no body.

use std::fmt;

use futures::TryStreamExt;
use md5::{Digest, Md5};
use serde::Serialize;

use super::snapshot_of;
use super::verify::inflates_to_its_row;
use crate::deploy::Destination;
use crate::mapping::{Namer, Shaping};
use crate::runtime::upgrade::look;
use crate::runtime::{Error, Job, Result, View};
use crate::snapshot::{Entry, Layout, Rejection, StoredRows};
use crate::text::{counted, printable};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub name: String,
    pub state: ReportState,
    /// Where the last row of that name is. A page, or a list with a `Limit`, does not say.
    pub part: Option<String>,
    pub line: Option<u64>,
    pub rows: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// False in a shadow run, where the destination is another job's.
    #[serde(skip)]
    can_repair: bool,
    /// Whether the job's or an endpoint's `Where` has left any row out.
    #[serde(skip)]
    may_be_filtered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ReportState {
    Published,
    Missing,
    Different,
    Rejected,
    Withdrawn,
    Absent,
}

/// The rows that give one name.
struct SameName {
    count: u64,
    /// The last one's bundle, and its entry without the name.
    bundle: usize,
    last: Entry<'static>,
}

/// `asked` is a report's name, or a key.
pub async fn explain(job: &Job, asked: &str) -> Result<Explanation> {
    look(job, |view| explain_in(job, view, asked)).await
}

async fn explain_in(job: &Job, View { work, stored }: View, asked: &str) -> Result<Explanation> {
    let release = stored.state.release;
    if release.live.is_some() {
        tracing::warn!("other data is being published, so a report may differ until that is finished or rolled back");
    }
    let published = release.published_generation().ok_or(Error::NothingPublished)?;
    let (layout, (snapshot, catalog)) =
        futures::try_join!(work.load::<Layout>(&published.data.layout), snapshot_of(published)?.open(&work))?;
    let (rules, can_repair) = (&snapshot.rules.shaping, published.settings.destination.is(&job.settings.destination));
    let names_for =
        |key: &str| Vec::from_iter(rules.endpoints.iter().filter_map(|it| Namer::new(rules, it).name_for_key(key)));
    let names = rules.names_meant_by(asked);
    let name = names.first().map_or(asked, String::as_str).to_owned();
    let may_be_filtered =
        catalog.counts().filtered > 0 || (0..rules.endpoints.len()).any(|it| catalog.filtered_from(it) > 0);
    let absent = Explanation {
        name,
        state: ReportState::Absent,
        part: None,
        line: None,
        rows: 0,
        reason: None,
        can_repair,
        may_be_filtered,
    };
    if let Some(name) = release.withdrawn.find(asked, rules) {
        return Ok(Explanation { name: name.clone(), state: ReportState::Withdrawn, ..absent });
    }
    for name in &names {
        let Some(SameName { last: report, .. }) = rows_of(&StoredRows::of_reports(&work, &catalog), name).await? else {
            continue;
        };
        let state = state_of(&job.destination, rules, &Entry { name, ..report }).await?;
        let (mut rows, mut place) = (report.line.into(), None);
        for (endpoint, _) in
            rules.endpoints.iter().enumerate().filter(|(_, it)| it.keeps_every_row() && rules.fits(&it.name, name))
        {
            if let Some(found) = rows_of(&StoredRows::new(&work, catalog.outputs_of(endpoint)), name).await? {
                (rows, place) = (found.count, catalog.place_of(found.bundle, found.last.line));
            }
        }
        let (part, line) = place.map(|(part, line)| (layout.parts[part].name.clone(), line)).unzip();
        return Ok(Explanation { name: name.clone(), state, part, line, rows, ..absent });
    }

    let is_meant =
        |key: &String| key == asked || names_for(key).iter().any(|name| name == asked || names.contains(name));
    let tallies = catalog.tallies();
    let rejections = tallies.iter().flat_map(|tally| tally.rejections.iter().map(|it| (tally.part, it)));
    let rejections = Vec::from_iter(rejections.filter(|(_, rejection)| rejection.key.as_ref().is_some_and(is_meant)));
    let Some((part, Rejection { line, reason, .. })) = rejections.last() else { return Ok(absent) };
    Ok(Explanation {
        state: ReportState::Rejected,
        part: Some(layout.parts[*part].name.clone()),
        line: Some(*line),
        rows: rejections.len() as u64,
        reason: Some(reason.clone()),
        ..absent
    })
}

async fn rows_of(stored: &StoredRows<'_>, name: &str) -> Result<Option<SameName>> {
    let (mut bundles, mut bundle, mut rows) = (stored.entries(), 0, None::<SameName>);
    while let Some((_, entries)) = bundles.try_next().await? {
        for Entry { line, offset, length, checksum, detail, .. } in entries.iter().filter(|entry| entry.name == name) {
            let last = Entry { line, offset, length, checksum, detail, name: "" };
            rows = Some(SameName { count: rows.map_or(1, |rows| rows.count + 1), bundle, last });
        }
        bundle += 1;
    }
    Ok(rows)
}

async fn state_of(destination: &Destination, rules: &Shaping, report: &Entry<'_>) -> Result<ReportState> {
    let Some(stored) = destination.read(report.name).await? else { return Ok(ReportState::Missing) };
    let is_right =
        Md5::digest(stored)[..] == report.md5() || (rules.gzip && inflates_to_its_row(destination, report).await?);
    Ok(if is_right { ReportState::Published } else { ReportState::Different })
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, part) = (printable(&self.name), printable(self.part.as_deref().unwrap_or_default()));
        let place = format!("line {} of {part}", self.line.unwrap_or_default());
        let origin = match self.rows {
            rows if self.part.is_none() => format!("It lists {}.", counted(rows, "row")),
            1 => format!("It comes from {place}."),
            rows => format!("{} give it, the last at {place}.", counted(rows, "row")),
        };
        let advice = if self.can_repair { "; `verify --repair` writes it" } else { "" };
        match self.state {
            ReportState::Published => write!(f, "{name} is published. {origin}"),
            ReportState::Missing => {
                write!(f, "{name} is missing from the destination{advice}. {origin}")
            }
            ReportState::Different => {
                write!(f, "{name} differs in the destination{advice}. {origin}")
            }
            ReportState::Rejected => {
                write!(f, "{name} was rejected at {place}: {}.", printable(self.reason.as_deref().unwrap_or_default()))
            }
            ReportState::Withdrawn => write!(f, "{name} is withdrawn. `withdraw --undo` lets its rows come back."),
            ReportState::Absent if self.may_be_filtered => write!(
                f,
                "{name} is absent: either Where leaves its row out, or the published data has no row that gives it."
            ),
            ReportState::Absent => write!(
                f,
                "{name} is absent: no accepted row of the published data gives it, and no recorded rejection."
            ),
        }
    }
}
