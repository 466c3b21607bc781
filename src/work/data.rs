//! `_state/data/<epoch>-<checksum>.<kind>`: files that never change.
//!
//! Workers that race cannot mix their files, since each is named by its content. There are no subfolders, because a
//! hierarchical namespace would keep them when they are empty.

use bytes::Bytes;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::{WorkArea, envelope};
use crate::mapping::Profile;
use crate::release::Generation;
use crate::runtime::{Error, Result};
use crate::snapshot::{BuiltSegment, Bundle, Bundled, Catalog, Entries, File, Layout, Segment};
use crate::source::Body;
use crate::storage::{Condition, PutOptions, Storage, optional};

/// Such a file is fetched whole, which saves asking for its version first.
const SMALL_FILE_BYTES: u64 = 128 << 10;

/// What the names of an epoch's files start with.
pub fn prefix(epoch: u64) -> String {
    format!("_state/data/{epoch}-")
}

fn name_for(epoch: u64, content: &[u8], kind: &str) -> String {
    format!("{}{:016x}.{kind}", prefix(epoch), xxh3_64(content))
}

impl WorkArea {
    /// Returns its name.
    pub async fn save(&self, epoch: u64, kind: &str, content: &impl Serialize) -> Result<String> {
        let json = envelope::to_json(content);
        let name = name_for(epoch, json.as_bytes(), &format!("{kind}.json"));
        self.store(&name, envelope::encode(&name, &json).into(), PutOptions::document(Condition::Absent)).await?;
        Ok(name)
    }

    /// Its reader must check what it reads.
    pub async fn save_bytes(&self, epoch: u64, kind: &str, bytes: Vec<u8>) -> Result<File> {
        let file = File { name: name_for(epoch, &bytes, kind), size: bytes.len() as u64, is_in_source: false };
        self.store(&file.name, bytes.into(), PutOptions::default()).await?;
        Ok(file)
    }

    /// `in_place` is the file that the rows lie in, if the checker has left them there.
    pub async fn save_segment(&self, epoch: u64, checked: BuiltSegment, in_place: Option<&File>) -> Result<Segment> {
        let BuiltSegment { tally, outputs, sightings, profile } = checked;
        let outputs = try_join_all(outputs.into_iter().map(|it| self.save_bundle(epoch, it, in_place)));
        let (outputs, mut profile) =
            futures::try_join!(outputs, try_join_all(profile.iter().map(|it| self.save(epoch, "profile", it))))?;
        Ok(Segment { outputs, tally, sightings, profile: profile.pop() })
    }

    pub async fn save_bundle(&self, epoch: u64, bundled: Bundled, in_place: Option<&File>) -> Result<Bundle> {
        let Bundled { bodies, entries, count, bytes } = bundled;
        if count == 0 {
            return Ok(Bundle::default());
        }
        let name = name_for(epoch, &entries, "entries");
        let save_bodies = async {
            match in_place.filter(|_| bodies.is_empty()) {
                Some(file) => Ok(file.clone()),
                None => self.save_bytes(epoch, "jsonl", bodies).await,
            }
        };
        let save_entries = self.store(&name, envelope::seal(&name, &entries).into(), PutOptions::default());
        let (bodies, ()) = futures::try_join!(save_bodies, save_entries)?;
        Ok(Bundle { bodies, entries: name, count, bytes })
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

    pub async fn layout(&self, generation: &Generation) -> Result<Layout> {
        self.load(&generation.layout).await
    }

    pub async fn catalog(&self, generation: &Generation) -> Result<Catalog> {
        self.load(generation.catalog.as_ref().ok_or(Error::NoIndex)?).await
    }

    pub async fn profile(&self, generation: &Generation) -> Result<Option<Profile>> {
        let Some(name) = &generation.profile else { return Ok(None) };
        self.load(name).await.map(Some)
    }

    pub async fn entries(&self, bundle: &Bundle) -> Result<Entries> {
        match bundle.count {
            0 => Ok(Entries::default()),
            _ => self.fetch(&bundle.entries, |bytes| envelope::unseal(&bundle.entries, bytes).map(Entries)).await,
        }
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
