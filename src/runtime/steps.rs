//! Hands each step of a task to the part that does it, and enters the outcome in the state.

use futures::FutureExt;
use serde::Serialize;

use super::claimed_task::ClaimedTask;
use super::error::{Error, Result};
use super::hiding::Hider;
use super::job::Job;
use super::schedule::Phase;
use super::state::State;
use super::{evidence, finish, tidy};
use crate::compat::nuget::copies;
use crate::deploy::{DeployPhase, Deployment};
use crate::release::{Adoption, Candidate, Generation};
use crate::snapshot::{Assembled, Assembler, BuildOutcome, Catalog, Conversion, Layout, Piece, shuffle};
use crate::source;
use crate::storage::RefusedBlobs;
use crate::telemetry::logs::IN_SUMMARY;
use crate::work::{self, Step, results};

impl ClaimedTask<'_> {
    /// Goes from phase to phase. `ready` is the phase whose shared tasks were seen to be done, if it has any.
    pub async fn work(&self, state: State, ready: Option<Phase>) -> Result<()> {
        let mut next = Some(state);
        while let Some(state) = next
            && let Some(phase) =
                state.phase_of(self.claim.task).filter(|phase| !phase.is_shared() || Some(*phase) == ready)
        {
            self.enter(phase, &state);
            Box::pin(self.step(&state, phase)).await?;
            next = self.take_new_state();
        }
        Ok(())
    }

    /// A shared task leaves a result. Any other ends the phase.
    async fn step(&self, state: &State, phase: Phase) -> Result<()> {
        let Job { work, progress, .. } = self.job;
        let candidate =
            || state.release.candidate.as_ref().map(|it| (it, &state.release[it.generation])).ok_or(Error::Overtaken);
        let deployment = || state.deploy.current.as_ref().ok_or(Error::Overtaken);
        // No worker deploys what its own settings hide, whoever has begun the deployment.
        if self.claim.task.step.is_deploying() && state.release.would_expose(&self.job.settings) {
            let hide = |state: &mut State| {
                _ = state.change_release(|it, epoch| it.hide_members(self.job.request(self.claim.now(), epoch)))
            };
            return self.update_state(&hide).await;
        }
        match (self.claim.task.step, phase) {
            (Step::Convert(number), _) => self.save_result(self.convert(candidate()?, number).await?).await,
            (Step::Shuffle(number), _) => self.shuffle(candidate()?, number).await,
            (Step::Write(batch), _) => {
                self.save_result(self.deployer(state).write_batch(deployment()?, batch, progress).await?).await
            }
            (_, Phase::Converting { .. }) => Box::pin(self.end_converting(candidate()?, phase)).await,
            (_, Phase::Shuffling { round, tasks }) => Box::pin(self.end_round(candidate()?, round, tasks)).await,
            (_, Phase::Reviewing) => Box::pin(self.review(state, candidate()?.0)).await,
            (_, Phase::Hiding) => Box::pin(self.hide(state)).await,
            (_, Phase::Starting) => Box::pin(self.start(state, deployment()?)).await,
            (_, Phase::Planning) => Box::pin(self.plan(state, deployment()?)).await,
            (_, Phase::Writing { .. }) => {
                let batches = match phase.is_shared() {
                    true => Some(results::read_all(work, self.claim.task.epoch, phase.steps()).await?),
                    false => self.deployer(state).write_batch(deployment()?, 0, progress).await?.map(|it| vec![it]),
                };
                Box::pin(self.end_writing(state, batches)).await
            }
            (_, Phase::DeletingAgain) => self.delete_again(state).await,
            (_, Phase::Tidying) => Box::pin(tidy::tidy(self.job, state)).await,
        }
    }

    async fn save_result(&self, result: Option<impl Serialize>) -> Result<()> {
        let Some(result) = result else { return Ok(()) };
        Ok(results::save(&self.job.work, self.claim.task, &result).await?)
    }

    /// `None` if the task was halted, or if the source has changed and the candidate is given up.
    async fn convert(
        &self,
        (candidate, generation): (&Candidate, &Generation),
        number: usize,
    ) -> Result<Option<Vec<Piece>>> {
        let Job { work, source, progress, .. } = self.job;
        let (layout, settings) = (&work.load::<Layout>(&generation.data.layout).await?, generation.for_build());
        let (epoch, checkpoint, halt) = (self.claim.task.epoch, &self.checkpoint.convert, &self.claim.halt);
        let previous = &self.previous_catalog(candidate).await?;
        match (Conversion { work, source, epoch, layout, previous, settings, checkpoint, halt, progress })
            .convert(number)
            .await
        {
            Err(work::Error::Source(source::Error::Changed)) => {
                tracing::warn!("giving up on the data of {}, as it has changed", generation.data.time);
                self.abandon().await.map(|()| None)
            }
            Err(work::Error::Storage(error))
                if (error.is_conflict() || error.is_missing())
                    && !source.still_holds(&layout.place, &layout.parts).await? =>
            {
                tracing::warn!("giving up on the data of {}, as it has changed: {error}", generation.data.time);
                self.abandon().await.map(|()| None)
            }
            pieces => Ok(Some(pieces?).filter(|_| !halt.is_cancelled())),
        }
    }

    /// What a candidate that is being converted may share files with.
    async fn previous_catalog(&self, candidate: &Candidate) -> work::Result<Catalog> {
        let Some(name) = candidate.catalog() else { return Ok(Catalog::default()) };
        self.job.work.load(name).await
    }

    async fn end_converting(&self, (candidate, generation): (&Candidate, &Generation), phase: Phase) -> Result<()> {
        let Job { work, source, .. } = self.job;
        let converted = match phase.is_shared() {
            true => Some(results::read_all::<Vec<Piece>>(work, candidate.epoch, phase.steps()).await?.concat()),
            false => self.convert((candidate, generation), 0).await?,
        };
        let Some(converted) = converted else { return Ok(()) };
        let layout: Layout = work.load(&generation.data.layout).await?;
        let assembler = self.assembler(candidate, generation, &layout).await;
        let assembled = async {
            let previous = self.previous_catalog(candidate).await?;
            assembler.assemble([layout.pieces_from(&previous), converted].concat(), &previous.lists).await
        };
        let is_whole = async { Ok(source.still_holds(&layout.place, &layout.parts).await?) };
        let (assembled, true) = futures::try_join!(assembled, is_whole)? else { return self.abandon().await };
        self.advance(assembled).await
    }

    async fn shuffle(&self, (candidate, generation): (&Candidate, &Generation), number: usize) -> Result<()> {
        let work = &self.job.work;
        let catalog = work.load(candidate.catalog().ok_or(Error::Overtaken)?).await?;
        shuffle::shuffle(work, candidate.epoch, &catalog, number, &generation.settings.rules).await?;
        self.job.progress.advance(1);
        Ok(())
    }

    async fn end_round(
        &self,
        (candidate, generation): (&Candidate, &Generation),
        round: usize,
        tasks: usize,
    ) -> Result<()> {
        if tasks == 1 {
            self.shuffle((candidate, generation), round).await?;
        }
        let (layout, catalog) =
            (self.job.work.load(&generation.data.layout).await?, candidate.catalog().ok_or(Error::Overtaken)?);
        self.advance(self.assembler(candidate, generation, &layout).await.end_round(round, catalog).await?).await
    }

    async fn assembler<'s>(
        &'s self,
        candidate: &Candidate,
        generation: &'s Generation,
        layout: &'s Layout,
    ) -> Assembler<'s> {
        let (layout, case) = ((layout, &*generation.data.layout), self.job.destination.letter_case().await);
        let mut assembler = Assembler::new(&self.job.work, candidate.epoch, layout, generation.for_build(), case);
        assembler.is_public_already = candidate.options.adoption == Some(Adoption::Finished);
        assembler
    }

    async fn advance(&self, assembled: Assembled) -> Result<()> {
        if !matches!(assembled.outcome, BuildOutcome::Unfinished(_)) {
            tracing::info!("checked: {}", assembled.totals);
        }
        if let BuildOutcome::Complete { snapshot, .. } = &assembled.outcome {
            let warnings = snapshot.load(&self.job.work).await?.warnings;
            warnings.iter().for_each(|warning| tracing::warn!(target: IN_SUMMARY, "{warning}"));
        }
        self.update_state(&|state| state.change_release(|it, _| it.advance(assembled.clone(), self.claim.now()))).await
    }

    async fn abandon(&self) -> Result<()> {
        self.update_state(&|state| state.change_release(|release, _| release.abandon_candidate())).await
    }

    async fn review(&self, state: &State, candidate: &Candidate) -> Result<()> {
        let Some((evidence, compared)) = evidence::gather(self, state, candidate).await? else { return Ok(()) };
        // If any of this has changed meanwhile, the phase stays and is gone through again.
        let premises = |State { deploy, release, .. }: &State| {
            let published = release.published_generation().and_then(|it| it.snapshot.clone());
            (deploy.revision, deploy.ledger.latest.as_ref().map(|it| it.epoch), published, release.withdrawn.clone())
        };
        let apply = |now: &mut State| {
            if premises(now) == premises(state) {
                let epoch = now.change_release(|release, epoch| {
                    release.apply_review(&evidence, epoch);
                    epoch
                });
                now.deploy
                    .current
                    .iter_mut()
                    .filter(|it| it.epoch == epoch)
                    .for_each(|it| it.compared = compared.clone());
                self.job.metrics.record("GenerationHeld", now.release.guard_hold().is_some().into());
            }
        };
        self.update_state(&apply).await
    }

    async fn hide(&self, State { release, .. }: &State) -> Result<()> {
        let (generation, reduction) =
            release.live_generation().zip(release.live_reduction()).ok_or(Error::Overtaken)?;
        tracing::info!("taking what is hidden out of generation {}", generation.number);
        let hider = Hider { job: self.job, work: &self.job.work, release, epoch: self.claim.task.epoch };
        let reduced = hider.reduce(generation, &reduction).await?;
        self.update_state(&|state| state.enter_reduced(&reduction, reduced.clone())).await
    }

    async fn start(&self, state: &State, deployment: &Deployment) -> Result<()> {
        let started = self.deployer(state).start(deployment).await?;
        if !deployment.target.skips_inherited_parts {
            copies::lower_flags(&self.job.work, &|| self.is_current().boxed()).await?;
        }
        let enter = |state: &mut State| {
            state.deploy.start(started.clone(), self.claim.now());
            state.release.note_writing();
        };
        self.update_state(&enter).await
    }

    async fn plan(&self, state: &State, deployment: &Deployment) -> Result<()> {
        let Some(workload) = self.deployer(state).plan(deployment).await? else { return Ok(()) };
        self.update_state(&|state| {
            state.deploy.current.iter_mut().for_each(|it| it.phase = DeployPhase::Writing(workload.clone()))
        })
        .await
    }

    /// `batches` has what the destination refused in each, unless the task was halted.
    async fn end_writing(&self, state: &State, batches: Option<Vec<RefusedBlobs>>) -> Result<()> {
        let Some(batches) = batches.filter(|_| !self.claim.halt.is_cancelled()) else { return Ok(()) };
        let mut refused = RefusedBlobs::default();
        batches.into_iter().for_each(|batch| refused.add(batch));
        finish::finish(self, state, refused).await
    }

    async fn delete_again(&self, state: &State) -> Result<()> {
        let Some(outcome) = self.deployer(state).delete_again().await? else { return Ok(()) };
        let enter = |state: &mut State| {
            state.deploy.finish_deleting_again(outcome);
            state.untidy |= state.deploy.late_writes.deleted.length == 0;
        };
        self.update_state(&enter).await
    }
}
