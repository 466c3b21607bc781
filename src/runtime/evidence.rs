//! Gathers what the guards need to know of a candidate that is built.

use futures::TryStreamExt;

use super::claimed_task::ClaimedTask;
use super::error::{Error, Result};
use super::field_evidence::field_findings;
use super::hiding::Hider;
use super::job::Job;
use super::state::{State, target_of_candidate};
use crate::deploy::Comparer;
use crate::mapping::Endpoint;
use crate::release::{
    Candidate, Comparison, CutPart, Evidence, Generation, GenerationId, Release, SizedEndpoint, Terms,
};
use crate::snapshot::{Catalog, EndpointSize, Entry, Index, Layout, PartTally, RowSet, Snapshot, StoredRows};
use crate::source::Part;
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
        futures::try_join!(in_destination, beside_published(work, release, candidate, (&snapshot, &catalog), &index))?;
    let like_undone = Hider { job: task.job, work, release, epoch: candidate.epoch }.undone_like(generation).await?;
    Ok(found.map(|(impact, compared)| (Evidence { impact, like_undone, ..evidence }, compared)))
}

/// Reading a row checks it, so damage in what is taken over is found while nothing is public yet.
async fn check_rows_taken_over(reports: &StoredRows<'_>, generation: GenerationId, skipped: &RowSet) -> Result<()> {
    let taken_over = reports.within(|it| epoch_of(&it.entries) != Some(generation.0));
    let to_write = RowSet(taken_over.0 - &reports.losers.0 - &skipped.0);
    Ok(reports.read(&to_write).try_for_each(|_| std::future::ready(Ok(()))).await?)
}

/// All of the evidence that needs no look at the destination. `opened` and `index` are the candidate's.
pub async fn beside_published(
    work: &WorkArea,
    release: &Release,
    candidate: &Candidate,
    opened: (&Snapshot, &Catalog),
    index: &Index,
) -> Result<Evidence> {
    let (generation, terms) = (&release[candidate.generation], release.terms_of(candidate));
    let published = match release.published_generation().and_then(|it| it.snapshot.as_ref()) {
        Some(id) => unless_damaged(id.open(work).await)?,
        None => None,
    };
    let earlier = published.as_ref().map(|(snapshot, catalog)| (snapshot, catalog));
    let same_site = earlier.filter(|_| release.published_in(&generation.settings.destination).is_some());
    let (comparison, fields, cut_part) = futures::try_join!(
        compare(work, release, generation, terms, index),
        field_findings(work, release, candidate, opened, earlier),
        cut_part(work, same_site, opened),
    )?;
    let endpoints = same_site.map_or_else(Vec::new, |earlier| shared_endpoints(earlier, opened));
    let (members, published_members) =
        (opened.0.member_usage.clone(), published.map(|(it, _)| (it.member_usage, it.rules)));
    Ok(Evidence { comparison, fields, members, published_members, endpoints, cut_part, ..Evidence::default() })
}

/// An endpoint whose settings have changed is meant to have another size.
fn shared_endpoints<'a>(before: (&'a Snapshot, &Catalog), after: (&'a Snapshot, &Catalog)) -> Vec<SizedEndpoint> {
    let sized = |(snapshot, catalog): (&'a Snapshot, &Catalog)| {
        let sizes =
            catalog.endpoint_sizes().into_iter().enumerate().map(|(at, size)| (size, catalog.filtered_from(at)));
        Vec::from_iter(snapshot.rules.shaping.endpoints.iter().zip(sizes))
    };
    let earlier = sized(before);
    let with_earlier = |(endpoint, (after, filtered)): (&Endpoint, (EndpointSize, u64))| {
        let (_, (before, filtered_before)) = earlier.iter().find(|(it, _)| *it == endpoint)?;
        Some(SizedEndpoint {
            name: endpoint.name.as_str().into(),
            before: *before,
            after,
            filtered: [*filtered_before, filtered],
        })
    };
    sized(after).into_iter().filter_map(with_earlier).collect()
}

async fn cut_part(
    work: &WorkArea,
    before: Option<(&Snapshot, &Catalog)>,
    (snapshot, catalog): (&Snapshot, &Catalog),
) -> Result<Option<CutPart>> {
    let tallies = catalog.tallies();
    let Some((earlier, earlier_catalog)) = before.filter(|_| tallies.iter().any(|it| it.lacks_line_end)) else {
        return Ok(None);
    };
    let layouts = futures::try_join!(work.load::<Layout>(&earlier.layout), work.load::<Layout>(&snapshot.layout));
    let (Some((was, now)), earlier_tallies) = (unless_damaged(layouts)?, earlier_catalog.tallies()) else {
        return Ok(None);
    };
    let is_cut = |(part, tally): (&Part, &PartTally)| {
        // One file under `*` has another name each day.
        let is_the_only_one = was.parts.len() == 1 && now.parts.len() == 1;
        let at = if is_the_only_one { 0 } else { was.parts.binary_search_by(|it| it.name.cmp(&part.name)).ok()? };
        let (before, after) =
            (earlier_tallies.get(at).filter(|it| !it.lacks_line_end)?.counts.rows(), tally.counts.rows());
        (after < before).then(|| CutPart { name: part.name.clone(), before, after })
    };
    Ok(now
        .parts
        .iter()
        .zip(&tallies)
        .filter(|(part, tally)| tally.lacks_line_end && part.format().is_csv())
        .find_map(is_cut))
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
    let counts_changes =
        terms.limits.in_force().changed.is_some() && !terms.is_approved && !generation.has_the_reports_of(published);
    if let Some(snapshot) = published.snapshot.as_ref().filter(|_| counts_changes) {
        // A report that damage keeps from being compared counts as changed, so that a person can still approve the data.
        comparison.changed = comparison.published;
        let count = |_, entry: Entry| {
            let is_same = index.find(entry.name).is_some_and(|report| report.md5 == entry.md5());
            comparison.changed = comparison.changed.saturating_sub(is_same.into());
            Ok(())
        };
        unless_damaged(
            async { StoredRows::of_reports(work, &snapshot.open(work).await?.1).each_report(count).await }.await,
        )?;
    }
    Ok(comparison)
}
