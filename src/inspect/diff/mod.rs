//! What a held generation would change, or what the published one has changed. It reads the work area alone.

mod members;
mod redaction;
mod text;

use futures::TryStreamExt;
use serde::Serialize;
use serde_json::value::RawValue;

use self::members::MemberDiff;
use super::snapshot_of;
use crate::mapping::Shaping;
use crate::release::Generation;
use crate::runtime::upgrade::look;
use crate::runtime::{Error, Job, Result, View};
use crate::snapshot::{Entry, LetterCase, Reports, RowSet, StoredRows};
use crate::work::WorkArea;

/// So many of the changed reports are shown, and then one that is added and one that is removed.
const CHANGED_SAMPLES: usize = 3;
/// A longer report is shown only if it is asked for.
const LONGEST_SAMPLE: u32 = 256 << 10;

#[derive(Serialize)]
pub struct Diff {
    /// `None` if nothing was published before.
    pub from: Option<u64>,
    pub to: u64,
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    /// Those that changed most come first.
    pub fields: Vec<MemberDiff>,
    pub samples: Vec<ReportDiff>,
    #[serde(skip)]
    pub is_held: bool,
    #[serde(skip)]
    is_of_one_report: bool,
}

#[derive(Serialize)]
pub struct ReportDiff {
    pub name: String,
    before: Option<Box<RawValue>>,
    after: Option<Box<RawValue>>,
}

/// `name` is the one report to show.
pub async fn diff(job: &Job, name: Option<&str>) -> Result<Diff> {
    look(job, |view| compare(job, view, name)).await
}

/// `None` if no generation is held.
pub async fn of_hold(job: &Job) -> Result<Option<Diff>> {
    let read = |view: View| async move {
        if view.stored.state.release.guard_hold().is_none() {
            Ok(None)
        } else {
            compare(job, view, None).await.map(Some)
        }
    };
    look(job, read).await
}

async fn compare(job: &Job, view: View, name: Option<&str>) -> Result<Diff> {
    let (work, release) = (&view.work, &view.stored.state.release);
    let (held, published) = (release.guard_hold().map(|(it, _)| it), release.published_generation());
    let (from, to) = match held {
        Some(held) => (published, held),
        None => (release.seen.previous.map(|id| &release[id]), published.ok_or(Error::NothingPublished)?),
    };
    let (before, after) = futures::try_join!(Side::of(work, from), Side::of(work, Some(to)))?;
    // This worker may lack the job's settings, or have newer ones.
    let in_force = [&job.settings.rules.shaping, &to.settings.rules.shaping];
    let mut diff = Diff {
        from: from.map(|it| it.number),
        to: to.number,
        added: 0,
        changed: 0,
        removed: 0,
        fields: members::compare(work, from, to, &in_force).await?,
        samples: Vec::new(),
        is_held: held.is_some(),
        is_of_one_report: name.is_some(),
    };
    let sampled = diff.count(&before, &after).await?;
    for sample in name.map_or(sampled, |name| vec![name.to_owned()]) {
        match futures::try_join!(before.body(&sample, &in_force), after.body(&sample, &in_force)) {
            // Of a generation that is not kept, only the names and hashes are left.
            Err(error)
                if error.damaged_file().is_some()
                    && !from.is_some_and(|from| release.deployable().contains(&from.id)) => {}
            Ok((None, None)) => return Err(Error::NoSuchReport(sample)),
            bodies => diff.samples.push(bodies.map(|(before, after)| ReportDiff { name: sample, before, after })?),
        }
    }
    Ok(diff)
}

impl Diff {
    /// Returns the names of the samples.
    async fn count(&mut self, before: &Side<'_>, after: &Side<'_>) -> Result<Vec<String>> {
        let (mut changed, mut added, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        let note = |count: &mut u64, samples: &mut Vec<String>, most: usize, entry: &Entry| {
            *count += 1;
            if samples.len() < most && entry.length <= LONGEST_SAMPLE {
                samples.push(entry.name.to_owned());
            }
        };
        let see_after = |_, entry: Entry| {
            match before.reports.index.find(entry.name) {
                None => note(&mut self.added, &mut added, 1, &entry),
                Some(old) if old.md5 != entry.md5() => note(&mut self.changed, &mut changed, CHANGED_SAMPLES, &entry),
                Some(_) => {}
            }
            Result::<_>::Ok(())
        };
        after.rows().each_report(see_after).await?;
        let see_before = |_, entry: Entry| {
            if after.reports.index.find(entry.name).is_none() {
                note(&mut self.removed, &mut removed, 1, &entry);
            }
            Result::<_>::Ok(())
        };
        before.rows().each_report(see_before).await?;
        Ok([changed, added, removed].concat())
    }
}

/// The reports of one generation, or of none.
struct Side<'a> {
    work: &'a WorkArea,
    rules: Option<&'a Shaping>,
    reports: Reports,
}

impl<'a> Side<'a> {
    async fn of(work: &'a WorkArea, generation: Option<&'a Generation>) -> Result<Self> {
        let reports = match generation {
            Some(generation) => Reports::load(work, snapshot_of(generation)?, LetterCase::Matters).await?,
            None => Reports::default(),
        };
        Ok(Self { work, rules: generation.map(|it| &it.settings.rules.shaping), reports })
    }

    fn rows(&self) -> StoredRows<'_> {
        self.reports.rows(self.work)
    }

    async fn body(&self, name: &str, in_force: &[&Shaping]) -> Result<Option<Box<RawValue>>> {
        let Some((report, rules)) = self.reports.index.find(name).zip(self.rules) else { return Ok(None) };
        let (reports, wanted) = (self.rows(), RowSet::of(report.row..report.row + 1));
        let row = reports.read(&wanted).try_next().await?.map(|row| String::from_utf8_lossy(&row.json).into_owned());
        Ok(row.and_then(|json| {
            RawValue::from_string(redaction::without_private(json.trim(), name, rules, in_force)).ok()
        }))
    }
}
