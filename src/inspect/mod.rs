//! Questions about the job. Answering them writes nothing to the work area or the destination.

pub mod changes;
pub mod diff;
pub mod dry_run;
pub mod explain;
pub mod rollback;
pub mod status;
pub mod verify;

use crate::compat::{View, upgrade};
use crate::runtime::{Error, Job, Result, state_file};

/// Has `read` look at the work area, and look again if a run has meanwhile tidied away what it was reading.
async fn look<T, F: Future<Output = Result<T>>>(job: &Job, read: impl Fn(View) -> F) -> Result<T> {
    loop {
        let view = upgrade::view(job).await?;
        let seen = view.stored_state.etag.clone();
        match read(view).await.map_err(|error| job.work.diagnose(error)) {
            Err(Error::Damaged { .. }) if state_file::read(&job.work).await?.etag != seen => {}
            result => return result,
        }
    }
}
