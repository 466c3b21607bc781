//! Says what a rollback would do, and refuses one that would do harm.

use super::error::{Error, Result};
use super::hiding;
use super::job::Job;
use super::outcome::{Forecast, Outcome, Verdict};
use super::state::State;
use super::upgrade::{View, look};
use crate::deploy::{Comparer, FileState, Target};
use crate::release::{CommandError, Generation};
use crate::snapshot::{Entry, Files, Index, LetterCase, Reports, Snapshot, StoredRows};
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
        let mut state = stored.state;
        let number = state
            .change_release(|it, epoch| it.roll_back(to, force, job.request(stored.now, epoch)))
            .map_err(Error::Refused)?;
        Ok(Self { number, state, work })
    }

    /// `None` if the generation is served already.
    fn target(&self) -> Option<&Target> {
        self.state.release.restoring().and(self.state.deploy.current.as_ref()).map(|it| &it.target)
    }
}

async fn foretell(job: &Job, view: View, to: Option<u64>, force: bool) -> Result<Outcome> {
    let mut rehearsal = Rehearsal::of(job, view, to, force).await?;
    rehearsal.work = rehearsal.work.scratch(job.work.storage())?;
    hiding::rehearse(job, &rehearsal.work, &mut rehearsal.state).await?;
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
    let brought_back = brought_back(work, generation, state.release.published_generation()).await?;
    let reason = format!(
        "a rollback to generation {number} would write {} and delete {deleted}{brought_back}",
        counted(written, "report")
    );
    Ok(outcome.because(reason).with_data_warnings(work).await)
}

/// Someone may have put a file of their own where a pruned report was.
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

/// Names the reports that `restored` has and `before` has not, as the end of a sentence. A deleted row may have been meant to go.
pub async fn brought_back(work: &WorkArea, restored: &Generation, before: Option<&Generation>) -> Result<String> {
    let Some((restored, before)) = restored.snapshot.as_ref().zip(before.and_then(|it| it.snapshot.as_ref())) else {
        return Ok(String::new());
    };
    let compare = async {
        let ((_, catalog), before) =
            futures::try_join!(restored.open(work), Reports::load(work, before, LetterCase::Matters))?;
        let mut files = Files::default();
        let note = |_, entry: Entry| {
            before.index.find(entry.name).is_none().then(|| files.add(entry.name));
            crate::work::Result::<_>::Ok(())
        };
        StoredRows::of_reports(work, &catalog).each_report(note).await.map(|()| files)
    };
    let files = unless_damaged(compare.await)?.filter(|files| files.count > 0);
    Ok(files.map(|files| format!(", which brings back {files}")).unwrap_or_default())
}
