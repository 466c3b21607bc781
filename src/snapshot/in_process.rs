//! Converts and judges a generation within one call, with no claim and no state: for the dry run, `split` and upgrades.
//!
//! It takes the job's own steps, so it cannot disagree with them.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::assemble::{Judge, Judged};
use super::convert::Conversion;
use super::index::Index;
use super::layout::{Layout, Sizes};
use super::piece::Piece;
use super::shuffle;
use super::stored_rows::Reports;
use crate::deploy::Destination;
use crate::mapping::Rules;
use crate::release::{Address, CandidatePhase, Generation, Recipe};
use crate::runtime::Result;
use crate::settings::Output;
use crate::source::{Part, Place, Source};
use crate::telemetry::Progress;
use crate::work::WorkArea;

const TASKS_AT_ONCE: usize = 4;

pub struct InProcess<'a> {
    pub work: &'a WorkArea,
    pub source: &'a Source,
    pub destination: &'a Destination,
    pub progress: &'a Progress,
    pub is_public_already: bool,
}

impl InProcess<'_> {
    /// Of files that belong to no job.
    pub async fn of_files(&self, parts: Vec<Part>, output: &Output) -> Result<(Generation, Judged)> {
        let address = Address { absolute: self.destination.address(), from_work: None };
        let mut generation = Generation::new(&parts, Recipe::new(&output.rules, address, &output.writing));
        let layout = Layout::new(parts, Place::default(), Sizes::USUAL, &output.rules, false, &[]);
        let judged = self.of_layout(&mut generation, layout).await?;
        Ok((generation, judged))
    }

    /// `layout` must take nothing over. The phase is then `Passed` or `Bad`.
    pub async fn of_layout(&self, generation: &mut Generation, layout: Layout) -> Result<Judged> {
        let (layout, rules) = (Arc::new(layout), &generation.recipe.rules);
        self.progress.start_bytes("Reading", layout.size);
        let pieces = in_parallel(layout.conversions.len(), TASKS_AT_ONCE, |task| {
            let (work, source, epoch) = (self.work.clone(), self.source.clone(), generation.id);
            let (layout, rules, progress) = (Arc::clone(&layout), Rules::clone(rules), self.progress.clone());
            async move {
                let (work, source, layout, rules, progress) = (&work, &source, &*layout, &rules, &progress);
                let (checkpoint, halt) = (&Default::default(), &CancellationToken::new());
                Conversion { work, source, epoch, layout, rules, checkpoint, halt, progress }.convert(task).await
            }
        });
        let pieces = pieces.await?.concat();
        self.of_pieces(generation, &layout, pieces).await
    }

    pub async fn of_pieces(&self, generation: &mut Generation, layout: &Layout, pieces: Vec<Piece>) -> Result<Judged> {
        let judged = self.judge(layout).judge(generation, pieces).await?;
        self.go_on(generation, layout, judged).await
    }

    /// Does what is left of the shuffle.
    pub async fn go_on(&self, generation: &mut Generation, layout: &Layout, mut judged: Judged) -> Result<Judged> {
        while let CandidatePhase::Shuffling { round, tasks } = judged.phase {
            let catalog = Arc::new(self.work.catalog(generation).await?);
            self.progress.start_count("Grouping", tasks as u64, "tasks");
            let all = in_parallel(tasks, shuffle::TASKS_AT_ONCE, |at| {
                let (work, catalog, progress) = (self.work.clone(), Arc::clone(&catalog), self.progress.clone());
                let (epoch, rules) = (generation.id, generation.recipe.rules.clone());
                async move {
                    shuffle::shuffle(&work, epoch, &catalog, round * tasks + at, &rules)
                        .await
                        .map(|()| progress.advance(1))
                }
            });
            all.await?;
            judged = self.judge(layout).end_round(generation, round, tasks).await?;
        }
        Ok(judged)
    }

    /// One that matches names as the destination does. That is usually the judge's own.
    pub async fn index(&self, generation: &Generation, judges: Option<Index>) -> Result<Index> {
        let case = self.destination.letter_case().await;
        match judges.filter(|it| it.letter_case() == case) {
            Some(index) => Ok(index),
            None => Ok(Reports::load(self.work, generation, case).await?.index),
        }
    }

    fn judge<'a>(&'a self, layout: &'a Layout) -> Judge<'a> {
        Judge { work: self.work, destination: self.destination, layout, is_public_already: self.is_public_already }
    }
}

/// Each in a task of its own, so that all cores are used. The results are in order.
async fn in_parallel<T: Send + 'static, F>(count: usize, at_once: usize, work: impl Fn(usize) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    let ended = stream::iter(0..count).map(|at| AbortOnDropHandle::new(tokio::spawn(work(at)))).buffered(at_once);
    ended.map(|it| it.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))).try_collect().await
}
