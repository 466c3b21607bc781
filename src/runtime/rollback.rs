//! Says what a rollback would do, and refuses one that would do harm.

use std::collections::BTreeSet;

use super::error::{Error, Result};
use super::job::Job;
use super::outcome::{Forecast, Outcome, Verdict};
use super::state::State;
use super::upgrade::{View, look};
use crate::deploy::{Comparer, FileState, Target};
use crate::json::is_within;
use crate::mapping::{Profile, Profiled, Shaping, sources_of};
use crate::release::{CommandError, Generation};
use crate::snapshot::{Files, Index, Snapshot, StoredRows};
use crate::storage::Blob;
use crate::text::counted;
use crate::work::{WorkArea, unless_damaged};

pub async fn dry_run(job: &Job, to: Option<u64>, force: bool) -> Result<Outcome> {
    look(job, |view| foretell(job, view, to, force)).await
}

/// A rollback as it would be carried out.
struct Rehearsal {
    number: u64,
    /// The state as the command would leave it for the workers.
    state: State,
    work: WorkArea,
}

impl Rehearsal {
    async fn of(job: &Job, View { work, stored }: View, to: Option<u64>, force: bool) -> Result<Self> {
        stored.etag.as_ref().ok_or(Error::Refused(CommandError::NeverRan))?;
        let (before, mut state) = (&stored.state, stored.state.clone());
        let number = state
            .change_release(|it, epoch| it.roll_back(to, job.request(stored.now, epoch)))
            .map_err(Error::Refused)?;
        if let Some(restored) = state.release.restoring().filter(|_| state.epoch != before.epoch && !force) {
            // This worker may lack the job's settings, or have newer ones.
            let later = before.release.served().map(|it| &it.settings).chain([&job.settings]);
            expect_nothing_hidden(&work, restored, Vec::from_iter(later.map(|it| &it.rules.shaping))).await?;
        }
        Ok(Self { number, state, work })
    }

    /// `None` if the generation is served already.
    fn target(&self) -> Option<&Target> {
        self.state.release.restoring().and(self.state.deploy.current.as_ref()).map(|it| &it.target)
    }
}

async fn foretell(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<Outcome> {
    let rehearsal = Rehearsal::of(job, view, to, force).await?;
    let Rehearsal { number, state, work } = &rehearsal;
    let Some((target, generation)) = rehearsal.target().zip(state.release.restoring()) else {
        let outcome = Outcome { generation: Some(*number), ..Outcome::new(Verdict::UpToDate, Default::default()) };
        return Ok(outcome.because(format_args!("generation {number} is served already")));
    };
    let (snapshot, index) = open(job, work, target).await?;
    let mut comparer = Comparer::of(work, &state.deploy, target, &snapshot.rules, &index).await?;
    comparer.may_replace_up_to = state.deploy.late_writes.may_replace_up_to;
    let unlisted = comparer.unlisted.iter().filter(|epoch| target.stale.deletes(Some(**epoch)));
    let mut stale = Files { count: unlisted.count() as u64, names: Vec::new() };
    let note_stale = |file: Blob, file_state| match file_state {
        FileState::Stale(epoch) if target.stale.deletes(epoch) => stale.add(&file.name),
        _ => {}
    };
    comparer.survey(&job.destination, note_stale).await?;
    expect_none_in_the_way(job, &comparer)?;

    let (unchanged, changed) = (comparer.unchanged.len(), comparer.different.len());
    let (written, deleted) = (generation.totals.reports - unchanged, stale.count);
    let changes = Forecast { new: written - changed, changed, unchanged, stale: deleted, would_prune: stale.names };
    let outcome =
        Outcome { written, deleted, changes: Some(changes), ..Outcome::of_generation(Verdict::Due, generation) };
    let reason =
        format!("a rollback to generation {number} would write {} and delete {deleted}", counted(written, "report"));
    Ok(outcome.because(reason).with_data_warnings(work).await)
}

/// Someone may have put a file of their own where a pruned report was, or have hidden a member.
pub async fn expect_no_loss(job: &Job, to: Option<u64>, force: bool) -> Result<()> {
    look(job, |view| look_for_loss(job, view, to, force)).await
}

async fn look_for_loss(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<()> {
    let rehearsal = Rehearsal::of(job, view, to, force).await?;
    let Some(target) = rehearsal.target().filter(|it| !it.adopts) else { return Ok(()) };
    let (snapshot, index) = open(job, &rehearsal.work, target).await?;
    let mut comparer = Comparer::of(&rehearsal.work, &rehearsal.state.deploy, target, &snapshot.rules, &index).await?;
    if !comparer.owns_every_name() {
        comparer.survey(&job.destination, |_, _| {}).await?;
    }
    expect_none_in_the_way(job, &comparer)
}

async fn open(job: &Job, work: &WorkArea, target: &Target) -> Result<(Snapshot, Index)> {
    let (snapshot, catalog) = target.snapshot.open(work).await?;
    Ok((snapshot, StoredRows::of_reports(work, &catalog).index(job.destination.letter_case().await).await?))
}

fn expect_none_in_the_way(job: &Job, comparer: &Comparer) -> Result<()> {
    let files = &comparer.impact.in_the_way;
    if files.count == 0 || job.settings.holding.adopts() {
        Ok(())
    } else {
        Err(Error::Refused(CommandError::InTheWay(files.clone())))
    }
}

async fn expect_nothing_hidden(work: &WorkArea, restored: &Generation, later: Vec<&Shaping>) -> Result<()> {
    let snapshot = restored.snapshot.as_ref().ok_or(Error::NoIndex)?;
    let profile = unless_damaged(async { snapshot.load(work).await?.load_profile(work).await }.await)?.flatten();
    let (rules, mut hidden) = (&restored.settings.rules.shaping, BTreeSet::new());
    for later in later {
        hidden.extend(hidden_members(rules, profile.as_ref(), later));
        hidden.extend(later.selection.stricter_than(&rules.selection).map(|it| format!("rows of another {it}")));
    }
    if hidden.is_empty() { Ok(()) } else { Err(Error::Refused(CommandError::Hidden(hidden.into_iter().collect()))) }
}

/// The settings say what may have been hidden. A profile says which of that the rows really have.
fn hidden_members(rules: &Shaping, profile: Option<&Profile>, later: &Shaping) -> Vec<String> {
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
