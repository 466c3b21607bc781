//! Does the steps that one claim carries, handing each what it may touch.

use super::error::{Error, Result};
use super::job::Job;
use super::schedule::{Phase, Step};
use super::{evidence, finish, tidy};
use crate::deploy::{batch, late_writes, plan};
use crate::release::{Adoption, Candidate, CandidatePhase, Generation, Live, State};
use crate::snapshot::{Conversion, Judge, Layout, Piece, shuffle};
use crate::storage::RefusedBlobs;
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::{Claim, results};

pub struct Steps<'a> {
    pub job: &'a Job,
    pub claim: &'a Claim<'a>,
}

impl Steps<'_> {
    /// Goes from phase to phase. `ready` is the one whose shared tasks were seen to be done, if it has any.
    pub async fn work(&self, state: State, ready: Option<Phase>) -> Result<()> {
        let (task, mut next) = (self.claim.task, Some(state));
        while let Some(state) = next
            && let Some(phase) = task.phase(&state).filter(|phase| !phase.is_shared() || Some(*phase) == ready)
        {
            self.claim.enter(phase, &state);
            Box::pin(self.step(&state, phase)).await?;
            next = self.claim.take_new_state();
        }
        Ok(())
    }

    async fn save_result(&self, result: &impl serde::Serialize) -> Result<()> {
        if self.claim.halt.is_cancelled() {
            Ok(())
        } else {
            results::save(&self.job.work, self.claim.task, result).await
        }
    }

    /// A shared task leaves a result. Any other ends the phase.
    async fn step(&self, state: &State, phase: Phase) -> Result<()> {
        let Self { job: Job { work, destination, metrics, .. }, claim } = *self;
        let candidate = || state.candidate.as_ref().ok_or(Error::Overtaken);
        let live = || state.live.as_ref().ok_or(Error::Overtaken);
        match claim.task.step {
            Step::Convert(number) => match self.convert(candidate()?, number).await? {
                Some(pieces) => self.save_result(&pieces).await,
                None => Ok(()),
            },
            Step::Shuffle(number) => self.shuffle(candidate()?, number).await,
            Step::Publish(batch) => self.save_result(&self.publish(live()?, batch).await?).await,
            Step::Judge | Step::Finish | Step::Tidy => match phase {
                Phase::Converting { .. } => Box::pin(self.end_converting(candidate()?, phase)).await,
                Phase::Shuffling { round, tasks } => Box::pin(self.end_round(candidate()?, round, tasks)).await,
                Phase::Ruling => Box::pin(evidence::rule(work, destination, state, candidate()?, metrics, claim)).await,
                Phase::Starting => Box::pin(plan::start(work, destination, state, live()?, claim)).await,
                Phase::Planning => Box::pin(plan::plan(work, destination, state, live()?, claim)).await,
                Phase::Publishing { .. } => Box::pin(self.end_publishing(state, live()?, phase)).await,
                Phase::DeletingAgain => late_writes::delete_again(work, destination, state, claim).await,
                Phase::Tidying => Box::pin(tidy::tidy(work, state)).await,
            },
        }
    }

    async fn end_converting(&self, candidate: &Candidate, phase: Phase) -> Result<()> {
        let (Job { work, source, .. }, mut generation) = (self.job, candidate.generation.clone());
        let converted = match phase.is_shared() {
            true => Some(results::read_all::<Vec<Piece>>(work, generation.id, phase.steps()).await?.concat()),
            false => self.convert(candidate, 0).await?,
        };
        let Some(converted) = converted.filter(|_| !self.claim.halt.is_cancelled()) else { return Ok(()) };
        let layout = &work.layout(&generation).await?;
        let judge = self.judge(candidate, layout);
        let judged = async {
            let pieces = [judge.taken(candidate.donor.as_deref()).await?, converted].concat();
            Result::<_>::Ok(judge.judge(&mut generation, pieces).await?.phase)
        };
        let is_whole = async { Ok(source.still_holds(&layout.place, &layout.parts).await?) };
        let (phase, true) = futures::try_join!(judged, is_whole)? else { return self.abandon().await };
        self.advance(&generation, &phase).await
    }

    async fn end_round(&self, candidate: &Candidate, round: usize, tasks: usize) -> Result<()> {
        if tasks == 1 {
            self.shuffle(candidate, round).await?;
        }
        let mut generation = candidate.generation.clone();
        let layout = &self.job.work.layout(&generation).await?;
        let phase = self.judge(candidate, layout).end_round(&mut generation, round, tasks).await?.phase;
        self.advance(&generation, &phase).await
    }

    async fn end_publishing(&self, state: &State, live: &Live, phase: Phase) -> Result<()> {
        let Self { job: Job { work, destination, metrics, .. }, claim } = *self;
        let batches = match phase.is_shared() {
            true => results::read_all(work, live.epoch, phase.steps()).await?,
            false => vec![self.publish(live, 0).await?],
        };
        if claim.halt.is_cancelled() {
            return Ok(());
        }
        let mut refused = RefusedBlobs::default();
        batches.into_iter().for_each(|batch| refused.add(batch));
        finish::finish(work, destination, state, live, refused, metrics, claim).await
    }

    fn judge<'a>(&'a self, candidate: &Candidate, layout: &'a Layout) -> Judge<'a> {
        let is_public_already = candidate.options.adoption == Some(Adoption::Finished);
        Judge { work: &self.job.work, destination: &self.job.destination, layout, is_public_already }
    }

    async fn advance(&self, generation: &Generation, phase: &CandidatePhase) -> Result<()> {
        if !matches!(phase, CandidatePhase::Shuffling { .. }) {
            tracing::info!("checked: {}", generation.totals);
            generation.warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
        }
        self.claim.update_state(|state| state.advance_candidate(generation, phase, self.claim.now())).await
    }

    /// `None` if the source has changed, and the candidate is given up.
    async fn convert(&self, candidate: &Candidate, number: usize) -> Result<Option<Vec<Piece>>> {
        let (Job { work, source, progress, .. }, generation) = (self.job, &candidate.generation);
        let (layout, rules) = (&work.layout(generation).await?, &generation.recipe.rules);
        let (epoch, checkpoint, halt) = (generation.id, &*self.claim.checkpoint, &self.claim.halt);
        match (Conversion { work, source, epoch, layout, rules, checkpoint, halt, progress }).convert(number).await {
            Err(Error::Storage(error))
                if (error.is_conflict() || error.is_missing())
                    && !source.still_holds(&layout.place, &layout.parts).await? =>
            {
                tracing::warn!("giving up on the data of {}, as it has changed: {error}", generation.time);
                self.abandon().await.map(|()| None)
            }
            pieces => pieces.map(Some),
        }
    }

    async fn abandon(&self) -> Result<()> {
        self.claim.update_state(|state| state.set_candidate_phase(CandidatePhase::Abandoned)).await
    }

    async fn shuffle(&self, Candidate { generation, .. }: &Candidate, number: usize) -> Result<()> {
        let (work, rules) = (&self.job.work, &generation.recipe.rules);
        shuffle::shuffle(work, generation.id, &work.catalog(generation).await?, number, rules).await?;
        self.job.progress.advance(1);
        Ok(())
    }

    async fn publish(&self, live: &Live, batch: usize) -> Result<RefusedBlobs> {
        let Job { work, destination, progress, .. } = self.job;
        batch::publish(work, destination, live, batch, progress, self.claim).await
    }
}
