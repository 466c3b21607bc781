//! Brings a work area of format 1 or 2 to the present one. No other module knows that those existed.
//!
//! Each generation gets a list of parts and a catalog, which point at the old files where they can. Those are written
//! first, under names that the old formats never use, and one compare-and-swap of the state then ends the migration.
//! So it can be killed at any point, and several workers can try it at once.

mod format_1;
mod format_2;
mod generations;
mod old_defaults;

use crate::release::State;
use crate::runtime::{Job, Result, StoredState, state_file};
use crate::snapshot::{InProcess, Totals};
use crate::source::{Fingerprint, Format, Part, Source};
use crate::storage::Time;
use crate::work::{FORMAT, WorkArea};

/// A work area for those who only look.
pub struct View {
    /// For the generations' files. Those that a migration would add are in a temporary folder.
    pub work: WorkArea,
    pub stored_state: StoredState,
}

/// It changes nothing.
pub async fn view(job: &Job) -> Result<View> {
    job.work.forget();
    let (mut work, mut stored_state) = (job.work.clone(), state_file::read(&job.work).await?);
    if let Some((format, stored)) = &stored_state.older {
        work = work.scratch(job.work.storage())?;
        stored_state.state = Box::pin(Migration::new(job, &work).convert(*format, stored)).await?;
    }
    Ok(View { work, stored_state })
}

/// The state in the present format, and whether this call has brought it there.
pub async fn open(job: &Job) -> Result<(StoredState, bool)> {
    let mut has_upgraded = false;
    loop {
        let stored_state = state_file::read(&job.work).await?;
        let Some((format, stored)) = &stored_state.older else { return Ok((stored_state, has_upgraded)) };
        let converted = Box::pin(Migration::new(job, &job.work).convert(*format, stored)).await;
        // A quicker worker may have finished, and tidied the old files away.
        if converted.is_err() && state_file::read(&job.work).await?.older.is_none() {
            continue;
        }
        has_upgraded = state_file::replace(&job.work, &stored_state, converted?).await?.is_some();
        if has_upgraded {
            tracing::info!("the work area now has format {FORMAT}, which earlier releases cannot open");
        }
    }
}

struct Migration<'a> {
    job: &'a Job,
    /// Takes the new files.
    work: &'a WorkArea,
    /// The real work area, as a source of parts.
    old_files: Source,
}

impl<'a> Migration<'a> {
    fn new(job: &'a Job, work: &'a WorkArea) -> Self {
        Self { job, work, old_files: Source::new(job.work.storage().clone()) }
    }

    async fn convert(&self, format: u32, stored: &[u8]) -> Result<State> {
        let converted = if format == 1 { self.of_format_1(stored).await? } else { self.of_format_2(stored).await? };
        let mut state = converted.ok_or_else(|| state_file::damaged(&self.job.work))?;
        self.recognise_the_source(&mut state).await;
        state.cursor = state.history.iter().rfind(|it| it.published && !it.rollback).map(|it| it.time);
        // Each accepted row gave one report, or was a duplicate.
        let count_reports = |it: &mut Totals| it.reports = it.counts.accepted.saturating_sub(it.duplicates);
        state.history.iter_mut().for_each(|entry| count_reports(&mut entry.totals));
        state.generations_mut().for_each(|generation| count_reports(&mut generation.totals));
        state.untidy = true;
        Ok(state)
    }

    fn preview(&self, is_public_already: bool) -> InProcess<'_> {
        let Job { destination, progress, .. } = self.job;
        InProcess { work: self.work, source: &self.old_files, destination, progress, is_public_already }
    }

    /// The old formats knew a local file by its time and size alone, and took fewer files for parts. A generation that
    /// is the source's data by those rules gets the data's full marks, so that it stays known.
    async fn recognise_the_source(&self, state: &mut State) {
        // Data that is not recognised is only read again, and is then known by its reports.
        let Ok(survey) = self.job.source.survey(Time::MAX_UTC).await else { return };
        let was_a_part = |part: &&Part| {
            matches!(Format::of(&part.name), Some(Format::Json(_)))
                || part.name.to_ascii_lowercase().ends_with(".parquet")
        };
        let parts = Vec::from_iter(survey.parts.iter().filter(was_a_part).cloned());
        let earlier =
            if parts.is_empty() { survey.fingerprint.clone() } else { Fingerprint::of(&parts) }.without_stamps();
        let marker = survey.signal.ok().and_then(|signal| signal.marker);
        for generation in state.generations_mut() {
            if generation.fingerprint == earlier {
                generation.fingerprint = survey.fingerprint.clone();
            }
            if marker.as_ref().is_some_and(|it| generation.marker == Some(it.without_stamp())) {
                generation.marker = marker.clone();
            }
        }
    }
}
