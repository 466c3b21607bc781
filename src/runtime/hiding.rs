//! Has `snapshot` take out of a generation what `release` says is hidden.

use super::error::{Error, Result};
use super::job::Job;
use super::state::State;
use crate::mapping::Visibility;
use crate::release::{Generation, Release};
use crate::snapshot::{Reduced, Reducer, Reduction};
use crate::work::WorkArea;

pub struct Hider<'a> {
    pub job: &'a Job,
    /// It takes the new files. A command that only looks gives a scratch work area.
    pub work: &'a WorkArea,
    pub release: &'a Release,
    pub epoch: u64,
}

impl Hider<'_> {
    pub async fn reduce(&self, generation: &Generation, reduction: &Reduction) -> Result<Reduced> {
        let Self { job, work, epoch, .. } = *self;
        let case = job.destination.letter_case().await;
        let (checks, hidden_before) = (&generation.settings.holding.checks, &generation.left_out.members[..]);
        let reducer = Reducer { work, epoch, checks, case, reduction, hidden_before, progress: &job.progress };
        Ok(Box::pin(reducer.reduce(generation.snapshot.as_ref().ok_or(Error::NoIndex)?)).await?)
    }

    /// The generation as it would be deployed, if it also had to lose what `later` hides.
    pub async fn without_hidden(&self, generation: &Generation, later: Vec<Visibility>) -> Result<Generation> {
        let mut generation = generation.clone();
        later.into_iter().for_each(|it| _ = generation.hide(it));
        let Some(reduction) = self.release.reduction_for(&generation) else { return Ok(generation) };
        Ok(generation.reduced(&reduction, self.reduce(&generation, &reduction).await?))
    }

    /// The number of an undone generation that differs from `generation` only in what is hidden.
    pub async fn undone_like(&self, generation: &Generation) -> Result<Option<u64>> {
        let rows = |it: &Generation| it.totals.counts.accepted + it.totals.counts.withdrawn;
        for undone in Vec::from_iter(self.release.undone().filter(|it| rows(it) == rows(generation))) {
            let both = async {
                let undone = self.without_hidden(undone, generation.visibilities()).await?;
                Ok((undone, self.without_hidden(generation, Vec::new()).await?))
            };
            match both.await {
                Ok((undone, generation)) if undone.has_the_reports_of(&generation) => return Ok(Some(undone.number)),
                Err(error) if !Error::is_confined_to_task(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Takes what is hidden out of the live generation of a copy of the state. `work` must be a scratch work area.
pub async fn rehearse(job: &Job, work: &WorkArea, state: &mut State) -> Result<()> {
    let (release, epoch) = (&state.release, state.epoch);
    let Some((generation, reduction)) = release.live_generation().zip(release.live_reduction()) else { return Ok(()) };
    let reduced = Hider { job, work, release, epoch }.reduce(generation, &reduction).await?;
    state.enter_reduced(&reduction, reduced);
    Ok(())
}
