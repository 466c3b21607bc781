//! What a held generation would change, or what the published one has changed. It reads the work area alone.

mod members;
mod most_changed;
mod text;

use futures::TryStreamExt;
use serde::Serialize;
use serde_json::value::RawValue;

use self::members::MemberDiff;
use self::most_changed::{ChangedMember, most_changed};
use super::snapshot_of;
use crate::release::{Generation, Release};
use crate::runtime::upgrade::look;
use crate::runtime::{Error, Hider, Job, Result, View};
use crate::snapshot::sample::{self, Sampled};
use crate::snapshot::{Entry, LetterCase, Reports, RowSet, SnapshotId, StoredRows};
use crate::work::WorkArea;

/// So many of the changed reports are shown, and then one that is added and one that is removed.
const CHANGED_SAMPLES: usize = 3;
/// A longer report is shown only if it is asked for.
const LONGEST_SAMPLE: u32 = 256 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// `None` if nothing was published before.
    pub from: Option<u64>,
    pub to: u64,
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    pub most_changed: Vec<ChangedMember>,
    /// Those whose figures changed most come first.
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

/// `name` is the name or the key of the one report to show.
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

    // The counts are those of the generations as they are stored. All that is shown of them lacks what is hidden now.
    let in_force = [to.visibilities(), vec![job.settings.rules.shaping.visibility()]].concat();
    let has_to_lose = |it: &Generation| {
        release.reduction_for(it).is_some() || in_force.iter().any(|later| it.clone().hide(later.clone()))
    };
    let scratch =
        &if from.into_iter().chain([to]).any(has_to_lose) { work.scratch(work.storage())? } else { work.clone() };
    let hider = Hider { job, work: scratch, release, epoch: view.stored.state.epoch };
    let shown_to = hider.without_hidden(to, in_force.clone()).await?;
    let shown_from = match from {
        None => Some(None),
        Some(from) => unless_gone(hider.without_hidden(from, in_force.clone()).await, from, release)?.map(Some),
    };
    let mut diff = Diff {
        from: from.map(|it| it.number),
        to: to.number,
        added: 0,
        changed: 0,
        removed: 0,
        fields: members::compare(work, from, to, &in_force).await?,
        samples: Vec::new(),
        most_changed: Vec::new(),
        is_held: held.is_some(),
        is_of_one_report: name.is_some(),
    };
    let sampled = diff.count(&before, &after).await?;
    let Some(shown_from) = shown_from else { return Ok(diff) };
    let (before, after) = futures::try_join!(
        before.or_reduced(scratch, shown_from.as_ref()),
        after.or_reduced(scratch, Some(&shown_to))
    )?;
    if let Some(from) = from.filter(|_| name.is_none()) {
        diff.most_changed = unless_gone(after.changed_since(&before).await, from, release)?.unwrap_or_default();
    }
    let samples = match name {
        None => sampled,
        Some(asked) => {
            let meant =
                from.into_iter().chain([to]).rev().flat_map(|it| it.settings.rules.shaping.names_meant_by(asked));
            let mut known =
                meant.filter(|name| [&before, &after].iter().any(|side| side.reports.index.find(name).is_some()));
            vec![known.next().ok_or_else(|| Error::NoSuchReport(asked.to_owned()))?]
        }
    };
    for name in samples {
        let bodies = futures::try_join!(before.body(&name), after.body(&name));
        if let Some((before, after)) =
            unless_gone(bodies, from.unwrap_or(to), release)?.filter(|it| it.0.is_some() || it.1.is_some())
        {
            diff.samples.push(ReportDiff { name, before, after });
        }
    }
    Ok(diff)
}

/// `None` if the generation's rows are not kept, or a withdrawn row cannot be found among them.
fn unless_gone<T>(result: Result<T>, generation: &Generation, release: &Release) -> Result<Option<T>> {
    let is_gone = |error: &Error| error.damaged_file().is_none() || !release.deployable().contains(&generation.id);
    match result {
        Err(error) if error.is_confined_to_task() && is_gone(&error) => Ok(None),
        result => result.map(Some),
    }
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
    snapshot: Option<SnapshotId>,
    reports: Reports,
}

impl<'a> Side<'a> {
    async fn of(work: &'a WorkArea, generation: Option<&Generation>) -> Result<Self> {
        let reports = match generation {
            Some(generation) => Reports::load(work, snapshot_of(generation)?, LetterCase::Matters).await?,
            None => Reports::default(),
        };
        Ok(Self { work, snapshot: generation.and_then(|it| it.snapshot.clone()), reports })
    }

    fn rows(&self) -> StoredRows<'_> {
        self.reports.rows(self.work)
    }

    /// The side of `reduced`, which may be this very one.
    async fn or_reduced(self, work: &'a WorkArea, reduced: Option<&Generation>) -> Result<Self> {
        if reduced.and_then(|it| it.snapshot.as_ref()) == self.snapshot.as_ref() {
            Ok(self)
        } else {
            Self::of(work, reduced).await
        }
    }

    async fn changed_since(&self, before: &Self) -> Result<Vec<ChangedMember>> {
        let Some((earlier, own)) = before.snapshot.as_ref().zip(self.snapshot.as_ref()) else { return Ok(Vec::new()) };
        let (earlier, own) = futures::try_join!(earlier.load(before.work), own.load(self.work))?;
        let profile = own.load_profile(self.work).await?.unwrap_or_default().with_maps(&|_| false);
        let was = Sampled { work: before.work, shaping: &earlier.rules.shaping, catalog: &before.reports.catalog };
        let now = Sampled { work: self.work, shaping: &own.rules.shaping, catalog: &self.reports.catalog };
        Ok(sample::changes(was, now, &profile).await?.map(most_changed).unwrap_or_default())
    }

    async fn body(&self, name: &str) -> Result<Option<Box<RawValue>>> {
        let Some(report) = self.reports.index.find(name) else { return Ok(None) };
        let (reports, wanted) = (self.rows(), RowSet::of(report.row..report.row + 1));
        let row = reports.read(&wanted).try_next().await?;
        Ok(row.and_then(|row| RawValue::from_string(String::from_utf8_lossy(&row.json).trim().to_owned()).ok()))
    }
}
