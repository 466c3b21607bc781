//! Says what a rollback would do.

use std::collections::BTreeSet;

use super::look;
use crate::compat::View;
use crate::deploy::{Comparer, FileState};
use crate::json::is_within;
use crate::mapping::{Profile, Profiled, Rules, sources_of};
use crate::release::{CommandError, Files, Live, Request, State};
use crate::runtime::{Error, Forecast, Job, Outcome, Result, Verdict, unless_damaged};
use crate::snapshot::{Index, Reports};
use crate::storage::Blob;
use crate::text::counted;
use crate::work::WorkArea;

pub async fn dry_run(job: &Job, to: Option<u64>, force: bool) -> Result<Outcome> {
    look(job, |view| foretell(job, view, to, force)).await
}

async fn foretell(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<Outcome> {
    let (number, state, work) = state_after(job, view, to, force).await?;
    let Some(live) = state.live.as_ref().filter(|it| it.is_rollback()) else {
        let outcome = Outcome { generation: Some(number), ..Outcome::new(Verdict::UpToDate, Default::default()) };
        return Ok(outcome.because(format_args!("generation {number} is served already")));
    };
    let (generation, index) = (&live.generation, index_of(job, &work, live).await?);
    let mut comparer = Comparer::of(&work, &state.ledger, generation, &index).await?;
    comparer.distrust_until = state.distrust_until;
    let unlisted = comparer.unlisted.iter().filter(|epoch| live.deletes(Some(**epoch)));
    let mut stale = Files { count: unlisted.count() as u64, names: Vec::new() };
    let note_stale = |file: Blob, file_state| match file_state {
        FileState::Stale(epoch) if live.deletes(epoch) => stale.add(&file.name),
        _ => {}
    };
    comparer.survey(&job.destination, note_stale).await?;
    expect_none_in_the_way(job, &comparer)?;

    let (unchanged, changed) = (comparer.unchanged.len(), comparer.different.len());
    let (written, deleted) = (generation.totals.reports - unchanged, stale.count);
    let changes = Forecast { new: written - changed, changed, unchanged, stale: deleted, would_prune: stale.names };
    let outcome =
        Outcome { written, deleted, changes: Some(changes), ..Outcome::of_generation(Verdict::Due, generation) };
    let written = counted(written, "report");
    Ok(outcome.because(format_args!("a rollback to generation {number} would write {written} and delete {deleted}")))
}

/// Someone may have put a file of their own where a pruned report was, or have hidden a member.
pub async fn expect_no_loss(job: &Job, to: Option<u64>, force: bool) -> Result<()> {
    look(job, |view| look_for_loss(job, view, to, force)).await
}

async fn look_for_loss(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<()> {
    let (_, state, work) = state_after(job, view, to, force).await?;
    let Some(live) = state.live.as_ref().filter(|it| it.is_rollback() && !it.generation.recipe.adopt) else {
        return Ok(());
    };
    let index = index_of(job, &work, live).await?;
    let mut comparer = Comparer::of(&work, &state.ledger, &live.generation, &index).await?;
    if !comparer.owns_every_name() {
        comparer.survey(&job.destination, |_, _| {}).await?;
    }
    expect_none_in_the_way(job, &comparer)
}

fn expect_none_in_the_way(job: &Job, comparer: &Comparer) -> Result<()> {
    let files = &comparer.impact.in_the_way;
    if files.count == 0 || job.recipe.adopt {
        Ok(())
    } else {
        Err(Error::Refused(CommandError::InTheWay(files.clone())))
    }
}

/// The number of the generation to restore, and the state as the rollback would leave it for the workers.
async fn state_after(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<(u64, State, WorkArea)> {
    let View { work, mut stored_state } = view;
    stored_state.etag.as_ref().ok_or(Error::Refused(CommandError::NeverRan))?;
    let request = Request { now: stored_state.now, destination: &job.recipe.destination, writing: &job.writing };
    let (before, number) =
        (stored_state.state.clone(), stored_state.state.roll_back(to, request).map_err(Error::Refused)?);
    let is_new = |live: &&Live| live.is_rollback() && before.live.as_ref().is_none_or(|it| it.epoch != live.epoch);
    if let Some(Live { generation, .. }) = stored_state.state.live.as_ref().filter(is_new).filter(|_| !force) {
        // This worker may lack the job's settings, or have newer ones.
        let later = before.served().map(|it| &it.recipe.rules).chain([&job.recipe.rules]);
        let profile = unless_damaged(work.profile(generation).await)?.flatten();
        let (rules, mut hidden) = (&generation.recipe.rules, BTreeSet::new());
        for later in later {
            hidden.extend(hidden_members(rules, profile.as_ref(), later));
            hidden.extend(later.selection.stricter_than(&rules.selection).map(|it| format!("rows of another {it}")));
        }
        if !hidden.is_empty() {
            return Err(Error::Refused(CommandError::Hidden(hidden.into_iter().collect())));
        }
    }
    Ok((number, stored_state.state, work))
}

async fn index_of(job: &Job, work: &WorkArea, live: &Live) -> Result<Index> {
    Ok(Reports::load(work, &live.generation, job.destination.letter_case().await).await?.index)
}

/// The settings say what may have been hidden. A profile says which of that the rows really have.
fn hidden_members(rules: &Rules, profile: Option<&Profile>, later: &Rules) -> Vec<String> {
    let by_settings = rules.members_hidden_by(later);
    let Some(profile) = profile.filter(|it| !it.is_too_wide && !by_settings.is_empty()) else { return by_settings };
    let members = profile.members().into_iter().filter(|(_, it)| it.has_values());
    let sources = members
        .flat_map(|(path, it)| sources_of(&path, &rules.selection.fields).into_iter().map(move |source| (source, it)));
    let chosen = later.chosen_members();
    let is_partly_hidden = |source: &str| {
        let excludes_some = later.selection.exclude.iter().any(|it| is_within(it, source) && rules.may_publish(it));
        excludes_some || chosen.as_ref().is_some_and(|chosen| !chosen.iter().any(|it| is_within(source, it)))
    };
    // Where the profile ends, anything may lie below.
    let is_hidden = |(source, it): &(String, Profiled)| {
        !later.may_publish(source) || (it.shape.hides_members() && is_partly_hidden(source))
    };
    sources.filter(is_hidden).map(|(source, _)| source).collect()
}
