//! Deletes a list of reports, at the pace of any writes.

use std::collections::HashSet;

use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::destination::Destination;
use crate::snapshot::RowSet;
use crate::storage::RefusedBlobs;
use crate::work::{Claim, Result};

/// The files that could not be deleted.
#[derive(Default)]
pub struct NotDeleted {
    pub names: HashSet<String>,
    pub refused: RefusedBlobs,
}

/// Leaves out the names whose numbers are in `done`, and adds to that. It ends early if the claim is halted.
pub async fn delete(
    destination: &Destination,
    names: impl Stream<Item = Result<String>> + Send,
    done: &Mutex<RowSet>,
    claim: &Claim<'_>,
) -> Result<NotDeleted> {
    let (deleted_before, not_deleted) = (&done.lock().clone(), Mutex::new(NotDeleted::default()));
    let numbered = names.enumerate().map(|(number, name)| name.map(|name| (number as u32, name)));
    let left = numbered.try_filter(|(number, _)| std::future::ready(!deleted_before.contains(*number)));
    let admitted = left.and_then(|(number, name)| async move { Ok((number, name, destination.writes.admit(0).await)) });
    let delete = |(number, name, admission): (u32, String, _)| {
        let not_deleted = &not_deleted;
        async move {
            match destination.writes.delete(&name, admission, &claim.fence).await {
                Ok(()) => _ = done.lock().insert(number),
                Err(error) => {
                    let mut not_deleted = not_deleted.lock();
                    not_deleted.refused.absorb(error)?;
                    not_deleted.names.insert(name);
                }
            }
            Result::<_>::Ok(())
        }
    };
    admitted.take_until(claim.halt.cancelled()).try_for_each_concurrent(None, delete).await?;
    Ok(not_deleted.into_inner())
}
