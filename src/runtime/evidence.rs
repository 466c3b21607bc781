//! Gathers the evidence on the candidate, and has it ruled on.

use futures::TryStreamExt;

use super::error::Result;
use super::field_evidence::review;
use crate::deploy::{Comparer, Destination, ListingPurpose, documents};
use crate::release::{Candidate, Comparison, Evidence, Impact, State, Waiver};
use crate::snapshot::{Entry, Index, RowSet, StoredRows};
use crate::telemetry::Metrics;
use crate::work::{Claim, WorkArea, data};

pub async fn rule(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    candidate: &Candidate,
    metrics: &Metrics,
    claim: &Claim<'_>,
) -> Result<()> {
    let identified = &state.identify(candidate);
    let (examined, review) =
        futures::try_join!(examine(work, destination, state, identified, claim), review(work, state, identified))?;
    let Some(((comparison, impact), compared)) = examined else { return Ok(()) };
    let evidence = Evidence { comparison, impact, review };

    // If any of this has changed meanwhile, the phase stays and is gone through again.
    let premises = |state: &State| {
        let candidate = state.candidate.as_ref().map(|it| (it.listing, it.limits, it.waiver));
        (candidate, state.ledger.latest.as_ref().map(|it| it.epoch), state.published.as_ref().map(|it| it.epoch))
    };
    let rule = |now: &mut State| {
        if premises(now) == premises(state) {
            now.rule(&evidence, compared.clone());
            metrics.record("GenerationHeld", now.held().is_some().into());
        }
    };
    claim.update_state(rule).await
}

/// With the name of the comparison with the destination, if it made one. `None` if it was halted.
async fn examine(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    candidate: &Candidate,
    claim: &Claim<'_>,
) -> Result<Option<((Comparison, Impact), Option<String>)>> {
    let generation = &candidate.generation;
    let catalog = work.catalog(generation).await?;
    let reports = StoredRows::of_reports(work, &catalog);
    let index = match candidate.needs_listing() || candidate.limits.in_force().changed.is_some() {
        true => reports.index(destination.letter_case().await).await?,
        false => Index::default(),
    };
    let (mut comparer, mut compared) = (Comparer::new(&index, &generation.recipe.rules), None);
    if candidate.needs_listing() {
        comparer = Comparer::of(work, &state.ledger, generation, &index).await?;
        comparer.distrust_until = state.distrust_until;
        let (number, with_hashes) = (candidate.listing, candidate.compares_contents());
        let wanted = ListingPurpose { number, with_hashes, deletes: &|_| generation.prunes() };
        let Some(found) = comparer.compare(work, destination, wanted, claim).await? else { return Ok(None) };
        compared = Some(work.save(generation.id, "compared", &found).await?);
    }
    if candidate.donor.is_some() {
        let taken_over = reports.within(|it| !it.entries.starts_with(&data::prefix(generation.id)));
        let skipped = if candidate.options.skip_unchanged { &comparer.unchanged } else { &RowSet::default() };
        // Reading a row checks it, so damage in what is taken over is found while nothing is public yet.
        let to_write = RowSet(taken_over.0 - &reports.losers.0 - &skipped.0);
        reports.read(&to_write).try_for_each(|_| std::future::ready(Ok(()))).await?;
    }
    Ok(Some((measure(work, destination, state, candidate, &index, comparer).await?, compared)))
}

/// What the candidate would do to the published generation, and to the destination that `comparer` has seen.
pub async fn measure(
    work: &WorkArea,
    destination: &Destination,
    state: &State,
    Candidate { generation, limits, waiver, .. }: &Candidate,
    index: &Index,
    comparer: Comparer<'_>,
) -> Result<(Comparison, Impact)> {
    let (mut impact, recipe) = (comparer.impact, &generation.recipe);
    for (name, start) in documents::starts(&recipe.rules) {
        if !(recipe.adopt || comparer.owned_documents.contains(&name))
            && let Some((false, etag)) = destination.starts_with(name, start.as_bytes()).await?
        {
            impact.add_in_the_way(name, &etag);
        }
    }
    let mut comparison = Comparison { reports: generation.totals.reports, ..Comparison::default() };
    let Some(published) = state.published_for(recipe).map(|it| &it.generation) else {
        return Ok((comparison, impact));
    };
    comparison.published = published.totals.reports;
    if recipe.rules.have_lists() && !generation.has_the_reports_of(published) {
        comparison.rows = Some((published.totals.counts.accepted, generation.totals.counts.accepted));
    }
    if limits.in_force().changed.is_some() && *waiver == Waiver::None && published.catalog.is_some() {
        let catalog = work.catalog(published).await?;
        let count = |_, entry: Entry| {
            comparison.changed += u64::from(index.find(entry.name).is_none_or(|report| report.md5 != entry.md5));
            Result::<_>::Ok(())
        };
        StoredRows::of_reports(work, &catalog).each_report(count).await?;
    }
    Ok((comparison, impact))
}
