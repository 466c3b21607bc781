//! Gathers what the guards need to know of a candidate that is built.

use futures::TryStreamExt;

use super::claimed_task::ClaimedTask;
use super::error::{Error, Result};
use super::field_evidence::field_findings;
use super::hiding::Hider;
use super::job::Job;
use super::state::{State, target_of_candidate};
use crate::deploy::Comparer;
use crate::release::{Candidate, Comparison, Evidence, Generation, GenerationId, Release, Terms, Waiver};
use crate::snapshot::{Entry, Index, RowSet, Snapshot, StoredRows};
use crate::work::{WorkArea, epoch_of, unless_damaged};

/// The evidence, with the name of the comparison with the destination if one was made. `None` if the task was halted.
pub async fn gather(
    task: &ClaimedTask<'_>,
    state: &State,
    candidate: &Candidate,
) -> Result<Option<(Evidence, Option<String>)>> {
    let (Job { work, destination, .. }, release) = (task.job, &state.release);
    let (generation, target) =
        (&release[candidate.generation], target_of_candidate(candidate, release).ok_or(Error::Overtaken)?);
    let (snapshot, catalog) = target.snapshot.open(work).await?;
    let reports = StoredRows::of_reports(work, &catalog);

    let compares_bodies = target.skips_unchanged || !target.adopts;
    let needs_listing = (compares_bodies || generation.prunes()) && !candidate.was_live;
    let index = match needs_listing || release.terms_of(candidate).limits.in_force().changed.is_some() {
        true => reports.index(destination.letter_case().await).await?,
        false => Index::default(),
    };
    let in_destination = async {
        let (mut comparer, mut compared) = (Comparer::new(&index, &snapshot.rules, &target.cache_control), None);
        if needs_listing {
            comparer = Comparer::of(work, &state.deploy, &target, &snapshot.rules, &index).await?;
            comparer.may_replace_up_to = state.deploy.late_writes.may_replace_up_to;
            let Some(found) = comparer.compare(task.deployer(state), &target, compares_bodies).await? else {
                return Ok(None);
            };
            compared = Some(work.save(candidate.epoch, "compared", &found).await?);
        }
        if generation.data.takes_pieces_over && !candidate.was_live {
            let skipped = if target.skips_unchanged { &comparer.unchanged } else { &RowSet::default() };
            check_rows_taken_over(&reports, generation.id, skipped).await?;
        }
        Ok(Some((comparer.into_impact(destination).await?, compared)))
    };
    let (found, evidence) =
        futures::try_join!(in_destination, beside_published(work, release, candidate, &snapshot, &index))?;
    let like_undone = Hider { job: task.job, work, release, epoch: candidate.epoch }.undone_like(generation).await?;
    Ok(found.map(|(impact, compared)| (Evidence { impact, like_undone, ..evidence }, compared)))
}

/// Reading a row checks it, so damage in what is taken over is found while nothing is public yet.
async fn check_rows_taken_over(reports: &StoredRows<'_>, generation: GenerationId, skipped: &RowSet) -> Result<()> {
    let taken_over = reports.within(|it| epoch_of(&it.entries) != Some(generation.0));
    let to_write = RowSet(taken_over.0 - &reports.losers.0 - &skipped.0);
    Ok(reports.read(&to_write).try_for_each(|_| std::future::ready(Ok(()))).await?)
}

/// All of the evidence that needs no look at the destination. `snapshot` and `index` are the candidate's.
pub async fn beside_published(
    work: &WorkArea,
    release: &Release,
    candidate: &Candidate,
    snapshot: &Snapshot,
    index: &Index,
) -> Result<Evidence> {
    let (published, terms) = (release.published_generation(), release.terms_of(candidate));
    let published_snapshot = match published.and_then(|it| it.snapshot.as_ref()) {
        Some(id) => unless_damaged(id.load(work).await)?,
        None => None,
    };

    let (comparison, fields) = futures::try_join!(
        compare(work, release, &release[candidate.generation], terms, index),
        field_findings(work, release, candidate, snapshot, published_snapshot.as_ref()),
    )?;
    let published_members = published_snapshot.map(|it| (it.member_usage, it.rules));
    Ok(Evidence {
        comparison,
        fields,
        members: snapshot.member_usage.clone(),
        published_members,
        ..Evidence::default()
    })
}

async fn compare(
    work: &WorkArea,
    release: &Release,
    generation: &Generation,
    terms: Terms,
    index: &Index,
) -> Result<Comparison> {
    let mut comparison = Comparison { reports: generation.totals.reports, ..Comparison::default() };
    let Some(published) = release.published_in(&generation.settings.destination) else { return Ok(comparison) };
    comparison.published = published.totals.reports;
    if generation.settings.rules.shaping.has_lists() && !generation.has_the_reports_of(published) {
        comparison.rows = Some((published.totals.counts.accepted, generation.totals.counts.accepted));
    }
    let counts_changes = terms.limits.in_force().changed.is_some() && terms.waiver == Waiver::None;
    if let Some(snapshot) = published.snapshot.as_ref().filter(|_| counts_changes) {
        let count = |_, entry: Entry| {
            comparison.changed += u64::from(index.find(entry.name).is_none_or(|report| report.md5 != entry.md5()));
            Result::<_>::Ok(())
        };
        StoredRows::of_reports(work, &snapshot.open(work).await?.1).each_report(count).await?;
    }
    Ok(comparison)
}
