//! Builds a snapshot within one call, with no claim and no state: for the dry run, `split` and upgrades.
//!
//! It takes the job's own steps, so it cannot disagree with them.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::assemble::Assembler;
use super::build::{Assembled, Build, BuildOutcome, BuildSettings};
use super::catalog::Catalog;
use super::convert::Conversion;
use super::shuffle;
use crate::source::Source;
use crate::telemetry::Progress;
use crate::work::Result;

const TASKS_AT_ONCE: usize = 4;

impl Assembler<'_> {
    /// The layout must take nothing over. The outcome is complete or bad.
    pub async fn build(&self, source: &Source, progress: &Progress) -> Result<Assembled> {
        let layout = Arc::new(self.layout.clone());
        progress.start_bytes("Reading", layout.size);
        let pieces = in_parallel(layout.conversions.len(), TASKS_AT_ONCE, |task| {
            let (work, source, epoch, progress) = (self.work.clone(), source.clone(), self.epoch, progress.clone());
            let (layout, rules, checks) =
                (Arc::clone(&layout), self.settings.rules.clone(), self.settings.checks.clone());
            let withdrawn = self.settings.withdrawn.clone();
            async move {
                let (work, source, layout, progress) = (&work, &source, &*layout, &progress);
                let settings = BuildSettings { rules: &rules, checks: &checks, withdrawn: &withdrawn };
                let (checkpoint, halt) = (&Default::default(), &CancellationToken::new());
                Conversion {
                    work,
                    source,
                    epoch,
                    layout,
                    previous: &Catalog::default(),
                    settings,
                    checkpoint,
                    halt,
                    progress,
                }
                .convert(task)
                .await
            }
        });
        let assembled = self.assemble(pieces.await?.concat(), &[]).await?;
        self.finish(assembled, progress).await
    }

    /// Does what is left of the shuffle.
    pub async fn finish(&self, mut assembled: Assembled, progress: &Progress) -> Result<Assembled> {
        while let BuildOutcome::Unfinished(Build::Shuffling { round, tasks, catalog: name }) = assembled.outcome {
            let catalog = Arc::new(self.work.load::<Catalog>(&name).await?);
            progress.start_count("Grouping", tasks as u64, "tasks");
            let all = in_parallel(tasks, shuffle::TASKS_AT_ONCE, |at| {
                let (work, catalog, progress) = (self.work.clone(), Arc::clone(&catalog), progress.clone());
                let (epoch, rules) = (self.epoch, self.settings.rules.clone());
                async move {
                    shuffle::shuffle(&work, epoch, &catalog, round * tasks + at, &rules).await?;
                    progress.advance(1);
                    Ok(())
                }
            });
            all.await?;
            assembled = self.end_round(round, &name).await?;
        }
        Ok(assembled)
    }
}

/// Runs each piece of work in a task of its own, so that all cores are used. The results are in order.
async fn in_parallel<T: Send + 'static, F>(count: usize, at_once: usize, work: impl Fn(usize) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    let ended = stream::iter(0..count).map(|at| AbortOnDropHandle::new(tokio::spawn(work(at)))).buffered(at_once);
    ended.map(|it| it.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))).try_collect().await
}
