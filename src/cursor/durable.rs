use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, ReadCursor, ReadWriteCursor, Timestamp, document};
use crate::storage::{Condition, ETag, PutOptions, Storage, optional};

/// A cursor kept in a blob or a file, as `application/json` with `Cache-Control: no-store`.
///
/// A file is flushed to its disk with each save, so a power cut leaves the old value or the new one.
///
/// The value may be anything that Serde can write:
///
/// ```
/// use report_fanout::cursor::{DurableCursor, ReadCursor, ReadWriteCursor};
/// use report_fanout::storage::Storage;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let offset = DurableCursor::new(Storage::folder(folder.path()), "offset.json", 0_u64);
/// assert_eq!(offset.load().await?, 0);
/// offset.save(42).await?;
/// assert_eq!(std::fs::read_to_string(folder.path().join("offset.json"))?, r#"{"value":42}"#);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct DurableCursor<T = Timestamp> {
    storage: Storage,
    name: String,
    default: T,
}

impl<T> DurableCursor<T> {
    /// The cursor in the blob `name`. It reads as `default` only while that blob does not exist.
    pub fn new(storage: Storage, name: impl Into<String>, default: T) -> Self {
        Self { storage, name: name.into(), default }
    }
}

impl<T: Clone + Serialize + DeserializeOwned> DurableCursor<T> {
    /// The value, and its version unless it is the default.
    pub(crate) async fn load_versioned(&self) -> Result<(T, Option<ETag>), Error> {
        let Some(stored) = optional(self.storage.get(&self.name).await)? else {
            return Ok((self.default.clone(), None));
        };
        Ok((document::decode(&stored.body, &self.storage.address(&self.name))?, Some(stored.version.etag)))
    }

    pub(crate) async fn save_if(&self, value: T, condition: Condition) -> Result<(), Error> {
        let options = PutOptions { is_durable: true, ..PutOptions::document(condition) };
        let nonce = self.storage.capabilities().etags_follow_content.then(uuid::Uuid::new_v4);
        self.storage.put(&self.name, document::encode(&value, nonce)?, &options).await?;
        Ok(())
    }
}

#[async_trait]
impl<T: Clone + Serialize + DeserializeOwned + Send + Sync> ReadCursor for DurableCursor<T> {
    type Value = T;

    async fn load(&self) -> Result<T, Error> {
        Ok(self.load_versioned().await?.0)
    }
}

#[async_trait]
impl<T: Clone + Serialize + DeserializeOwned + Send + Sync> ReadWriteCursor for DurableCursor<T> {
    async fn save(&self, value: T) -> Result<(), Error> {
        self.save_if(value, Condition::None).await
    }
}
