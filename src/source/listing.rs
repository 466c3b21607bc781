//! Lists a folder of the source.

use super::Result;
use crate::storage::{Listing, Query, Storage};

/// Lists `folder`, and gives names as they are within it.
pub async fn list(storage: &Storage, folder: &str, start: &str, deep: bool) -> Result<Listing> {
    let mut listing = storage.list(Query { prefix: format!("{folder}{start}"), deep, reports: None }).await?;
    let names = listing.blobs.iter_mut().map(|blob| &mut blob.name).chain(&mut listing.folders);
    names.for_each(|name| *name = name.split_off(folder.len().min(name.len())));
    Ok(listing)
}
