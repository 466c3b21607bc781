//! `_state/data/<epoch>-<checksum>.<kind>`: files that never change.
//!
//! Workers that race cannot mix their files, since each is named by its content. There are no subfolders, because a
//! hierarchical namespace would keep them when they are empty.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::error::{Error, Result};
use super::{WorkArea, envelope};
use crate::source::Body;
use crate::storage::{Condition, PutOptions, Storage, optional};

/// Such a file is fetched whole, which saves asking for its version first.
const SMALL_FILE_BYTES: u64 = 128 << 10;

/// What the names of an epoch's files start with.
pub fn prefix(epoch: u64) -> String {
    format!("_state/data/{epoch}-")
}

fn name_for(epoch: u64, content: &[u8], kind: &str) -> String {
    prefix(epoch) + &ending_for(content, kind)
}

/// What the name of a file with this content ends with, in any epoch.
pub fn ending_for(content: &[u8], kind: &str) -> String {
    format!("{:016x}.{kind}", xxh3_64(content))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    pub name: String,
    pub size: u64,
    /// The name is that of a part in the source. Only a scratch work area leaves rows there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_source: bool,
}

/// A document whose name is known before it is saved, so that another can name it and be saved at the same time.
pub struct NewDocument {
    pub name: String,
    bytes: Bytes,
}

impl NewDocument {
    pub fn new(epoch: u64, kind: &str, content: &impl Serialize) -> Self {
        let json = envelope::to_json(content);
        let name = name_for(epoch, json.as_bytes(), &format!("{kind}.json"));
        Self { bytes: envelope::encode(&name, &json).into(), name }
    }
}

impl WorkArea {
    /// Returns the document's name.
    pub async fn save(&self, epoch: u64, kind: &str, content: &impl Serialize) -> Result<String> {
        let document = NewDocument::new(epoch, kind, content);
        self.save_document(&document).await.map(|()| document.name)
    }

    pub async fn save_document(&self, NewDocument { name, bytes }: &NewDocument) -> Result<()> {
        self.store(name, bytes.clone(), PutOptions::document(Condition::Absent)).await
    }

    /// Saves binary data with its checksum. Returns the file's name.
    pub async fn save_sealed(&self, epoch: u64, kind: &str, content: &[u8]) -> Result<String> {
        let name = name_for(epoch, content, kind);
        self.store(&name, envelope::seal(&name, content).into(), PutOptions::default()).await.map(|()| name)
    }

    pub async fn load_sealed(&self, name: &str) -> Result<Bytes> {
        self.fetch(name, |bytes| envelope::unseal(name, bytes)).await
    }

    /// Saves bytes with no checksum, so their reader must check them.
    pub async fn save_bytes(&self, epoch: u64, kind: &str, bytes: Vec<u8>) -> Result<File> {
        let file = File { name: name_for(epoch, &bytes, kind), size: bytes.len() as u64, is_in_source: false };
        self.store(&file.name, bytes.into(), PutOptions::default()).await?;
        Ok(file)
    }

    /// A file that is there already keeps its version, so that nobody's reading of it is cut off.
    async fn store(&self, name: &str, bytes: Bytes, options: PutOptions) -> Result<()> {
        let options = PutOptions { condition: Condition::Absent, ..options };
        match self.uploads.upload(name, &bytes, &options).await {
            // The loser of a race may have left it long ago, and damage to it must not stop a fresh start.
            Err(error) if error.is_conflict() => {
                if optional(self.storage.get(name).await)?.is_none_or(|stored| stored.body != bytes) {
                    self.uploads.upload(name, &bytes, &PutOptions { condition: Condition::None, ..options }).await?;
                }
            }
            result => result?,
        }
        self.cache.lock().insert(name, &bytes);
        Ok(())
    }

    fn places(&self) -> impl Iterator<Item = &Storage> {
        std::iter::successors(Some(self), |it| it.scratch.as_ref().map(|it| &it.work)).map(|it| &it.storage)
    }

    /// `decode` gives `None` for damage.
    async fn fetch<T>(&self, name: &str, decode: impl Fn(&Bytes) -> Option<T>) -> Result<T> {
        let mut found = self.cache.lock().get(name);
        for storage in Vec::from_iter(self.places()) {
            if found.is_none() {
                found = optional(storage.get(name).await)?.map(|stored| stored.body.into());
            }
        }
        let (content, bytes) = found.and_then(|it| Some((decode(&it)?, it))).ok_or_else(|| self.missing(name))?;
        self.cache.lock().insert(name, &bytes);
        Ok(content)
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::Damaged { address: self.places().last().unwrap_or(&self.storage).address(name) }
    }

    /// Reads a document that never changes.
    pub async fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.fetch(name, |bytes| envelope::decode(name, bytes)).await
    }

    /// The file as it is now. Its size is right, and the caller must check its content.
    pub async fn open(&self, File { name, size, is_in_source }: &File) -> Result<Body> {
        let source = self.scratch.as_ref().filter(|_| *is_in_source).map(|it| &it.source);
        if source.is_none() && (*size <= SMALL_FILE_BYTES || self.cache.lock().get(name).is_some()) {
            return self.fetch(name, |bytes| (bytes.len() as u64 == *size).then(|| Body::Held(bytes.clone()))).await;
        }
        for storage in source.map_or_else(|| self.places().collect(), |source| vec![source]) {
            if let Some(blob) = optional(storage.stat(name).await)?.filter(|blob| blob.size == *size) {
                return Ok(Body::Stored(storage.pin(name, &blob.version.etag, blob.size)));
            }
        }
        Err(self.missing(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_damaged_file_that_was_left_behind_is_replaced() {
        let work = WorkArea::new(Storage::memory());
        let name = work.save(1, "list", &[7]).await.unwrap();
        work.storage().put(&name, "damaged", &PutOptions::default()).await.unwrap();
        work.save(1, "list", &[7]).await.unwrap();
        assert_eq!(work.read::<[u8; 1]>(&name).await.unwrap(), [7]);
    }
}
