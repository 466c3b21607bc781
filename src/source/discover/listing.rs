//! Lists a folder of the source.

use futures::TryStreamExt;

use crate::source::Result;
use crate::storage::{Listing, Page, Query, Storage};

/// Lists `folder`, and gives names as they are within it.
pub async fn list(storage: &Storage, folder: &str, start: &str, deep: bool) -> Result<Listing> {
    Ok(within(folder, storage.list(Query { prefix: format!("{folder}{start}"), deep, reports: None }).await?))
}

/// The same for one level, in one request. `None` if it takes more.
pub async fn list_if_short(storage: &Storage, folder: &str, start: &str) -> Result<Option<Listing>> {
    let query = Query { prefix: format!("{folder}{start}"), ..Query::default() };
    let page = std::pin::pin!(storage.pages(query, None)).try_next().await?.filter(|page| page.next.is_none());
    Ok(page.map(|Page { blobs, folders, now, .. }| within(folder, Listing { blobs, folders, now })))
}

fn within(folder: &str, mut listing: Listing) -> Listing {
    let names = listing.blobs.iter_mut().map(|blob| &mut blob.name).chain(&mut listing.folders);
    names.for_each(|name| *name = name.split_off(folder.len().min(name.len())));
    listing
}
