//! Lists that are too long to hold, such as the names to delete.

use std::pin::pin;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::WorkArea;
use super::error::Result;

const CHUNK_ITEMS: usize = 5_000;
const READ_AHEAD: usize = 4;

/// A long list, stored in the work area a chunk at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredList {
    pub blobs: Vec<String>,
    pub length: u64,
}

/// A damaged chunk gives one error, and the items of the others follow.
pub fn read<'a, T: DeserializeOwned + Send + 'a>(work: &'a WorkArea, list: &StoredList) -> BoxStream<'a, Result<T>> {
    let chunks = stream::iter(list.blobs.clone()).map(move |name| async move { work.load::<Vec<T>>(&name).await });
    chunks.buffered(READ_AHEAD).map_ok(|chunk| stream::iter(chunk).map(Ok)).try_flatten().boxed()
}

/// The list that has those of `start`, and then `items`.
pub async fn append<T: Serialize>(
    work: &WorkArea,
    epoch: u64,
    mut start: StoredList,
    items: impl Stream<Item = Result<T>>,
) -> Result<StoredList> {
    let mut chunks = pin!(items.try_chunks(CHUNK_ITEMS));
    while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
        start.blobs.push(work.save(epoch, "names", &chunk).await?);
        start.length += chunk.len() as u64;
    }
    Ok(start)
}
