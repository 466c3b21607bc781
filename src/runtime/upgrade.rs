//! Gives the state in the present format, whatever the format of the work area.

use super::error::Result;
use super::job::Job;
use super::state::State;
use super::state_file::{STATE, StoredState};
use crate::compat::upgrade::{Migration, Upgraded};
use crate::settings::Writing;
use crate::work::{FORMAT, WorkArea};

/// A work area for those who only look.
pub struct View {
    /// It has the snapshots' files. Those that a migration would add are in a temporary folder.
    pub work: WorkArea,
    pub stored: StoredState,
}

/// Changes nothing.
pub async fn view(job: &Job) -> Result<View> {
    job.forget();
    let (mut work, mut stored) = (job.work.clone(), job.state.read().await?);
    if let Some((format, document)) = &stored.older {
        work = work.scratch(job.work.storage())?;
        stored.state = convert(job, &work, *format, document).await?;
    }
    Ok(View { work, stored })
}

/// Has `read` look at the work area, and look again if a run has meanwhile tidied away what it was reading.
pub async fn look<T, F: Future<Output = Result<T>>>(job: &Job, read: impl Fn(View) -> F) -> Result<T> {
    loop {
        let view = view(job).await?;
        let seen = view.stored.etag.clone();
        match read(view).await.map_err(|error| error.diagnosed(&job.work)) {
            Err(error) if error.damaged_file().is_some() && job.state.read().await?.etag != seen => {}
            result => return result,
        }
    }
}

/// Brings the work area to the present format, if it has an earlier one.
pub async fn open(job: &Job) -> Result<StoredState> {
    loop {
        let stored = job.state.read().await?;
        let Some((format, document)) = &stored.older else { return Ok(stored) };
        let converted = convert(job, &job.work, *format, document).await;
        // A quicker worker may have finished, and tidied the old files away.
        if converted.is_err() && job.state.read().await?.older.is_none() {
            continue;
        }
        if job.state.replace(stored.etag.as_ref(), converted?).await?.is_some() {
            tracing::info!("the work area now has format {FORMAT}, which earlier releases cannot open");
        }
    }
}

/// The files that the migration adds go to `target`.
async fn convert(job: &Job, target: &WorkArea, format: u32, document: &[u8]) -> Result<State> {
    let Job { work, source, destination, settings, writing, progress, .. } = job;
    let Writing { skip_unchanged, keep_generations, .. } = *writing;
    let migration = Migration {
        old_work: work,
        work: target,
        source,
        destination,
        settings,
        skip_unchanged,
        keep_generations,
        progress,
    };
    let Upgraded { epoch, release, deploy, damage_found_in } =
        Box::pin(migration.convert(format, STATE, document)).await?.ok_or_else(|| job.state.damaged())?;
    let mut state = State { token: String::new(), epoch, release, deploy, damage_found_in, untidy: true };
    // An unfinished deployment starts again, which also waits for the workers of the earlier release.
    state.change_release(|release, epoch| release.live.iter_mut().for_each(|live| live.epoch = epoch));
    Ok(state)
}
