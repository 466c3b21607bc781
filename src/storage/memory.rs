//! Blobs in memory. No kinder than the service: times count in seconds and listings come in short pages.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::SubsecRound;
use futures::{StreamExt, stream};
use md5::{Digest, Md5};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Attempt, Backend, Blob, Blocks, Capabilities, Condition, Content, Copying, Download, ETag, Fault, FileSystem,
    Headers, Kind, Marker, Metadata, Page, PutOptions, Query, Time, Version,
};

const PAGE_ITEMS: usize = 8;

pub struct Memory {
    /// The clock is Tokio's, so that a test can pause it.
    origin: (Time, Instant),
    state: Mutex<Objects>,
    /// As NTFS and APFS do: any spelling finds a blob, and listings keep the first.
    pub ignores_case: bool,
    /// In bytes. As on a disk, a blob's new content needs room beside its old.
    pub capacity: Option<u64>,
    /// To stand in for a folder on a machine that has booted. Nothing is really lost.
    pub last_restart: Option<Time>,
    /// With those of a bucket, it has a bucket's habits too.
    pub capabilities: Capabilities,
    /// As under encryption with a managed key, an ETag that follows the content is no MD5.
    pub has_opaque_etags: bool,
}

#[derive(Default)]
struct Objects {
    blobs: BTreeMap<String, (Blob, Bytes)>,
    uploads: BTreeMap<uuid::Uuid, Vec<u8>>,
    writes: u64,
}

impl Memory {
    pub fn new(now: Time) -> Self {
        Self {
            origin: (now, Instant::now()),
            state: Mutex::default(),
            ignores_case: false,
            capacity: None,
            last_restart: None,
            capabilities: Capabilities::of_blobs(""),
            has_opaque_etags: false,
        }
    }

    fn now(&self) -> Time {
        (self.origin.0 + self.origin.1.elapsed()).trunc_subsecs(0)
    }

    fn next_version(&self, state: &mut Objects) -> Version {
        state.writes += 1;
        Version { etag: ETag::new(&state.writes.to_string()), modified: self.now() }
    }

    /// The name as it is stored, or would be.
    fn spelling(&self, state: &Objects, name: &str) -> String {
        if !self.ignores_case {
            return name.to_owned();
        }
        name.split_inclusive('/').fold(String::new(), |folder, asked| {
            let mut entries = state.blobs.keys().filter_map(|it| it.strip_prefix(&folder)?.split_inclusive('/').next());
            let lowercase = asked.to_lowercase();
            let stored = entries.find(|entry| entry.to_lowercase() == lowercase);
            format!("{folder}{}", stored.unwrap_or(asked))
        })
    }

    fn find<'a>(&self, state: &'a mut Objects, name: &str, condition: &Condition) -> Attempt<&'a mut (Blob, Bytes)> {
        let name = self.spelling(state, name);
        let found = state.blobs.get_mut(&name).ok_or_else(|| Fault::new(Kind::NotFound, "no such blob"))?;
        self.check(condition, Some(&found.0.version))?;
        Ok(found)
    }

    fn check(&self, condition: &Condition, current: Option<&Version>) -> Attempt<()> {
        match condition {
            Condition::Fence(expiry) if self.capabilities.fence.goes_by_the_clock() => {
                if self.now() > *expiry {
                    Err(Fault::new(Kind::ConditionFailed, "the request has expired"))
                } else {
                    Ok(())
                }
            }
            _ => condition.check(current),
        }
    }

    fn expect_room(&self, state: &Objects, more: usize) -> Attempt<()> {
        let sizes = state.blobs.values().map(|(_, body)| body.len()).chain(state.uploads.values().map(Vec::len));
        match self.capacity {
            Some(capacity) if (sizes.sum::<usize>() + more) as u64 > capacity => {
                Err(Fault::new(Kind::Full, "no space left"))
            }
            _ => Ok(()),
        }
    }

    /// Looks at a blob without a request.
    #[cfg(test)]
    pub fn peek(&self, name: &str) -> Option<Bytes> {
        let state = self.state.lock();
        state.blobs.get(&self.spelling(&state, name)).map(|(_, body)| body.clone())
    }

    #[cfg(test)]
    pub fn names(&self) -> Vec<String> {
        self.state.lock().blobs.keys().cloned().collect()
    }
}

#[async_trait]
impl Backend for Memory {
    fn address(&self, name: &str) -> String {
        format!("memory:{name}")
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn copying(&self) -> Option<&dyn Copying> {
        Some(self)
    }

    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page> {
        let state = self.state.lock();
        // As on a disk, the prefix's folder is found in any spelling, and then named as it was asked for.
        let (folder, start) = super::split_path(&query.prefix);
        let prefix = self.spelling(&state, folder) + start;
        let first = from.map_or(Bound::Included(&prefix), |marker| Bound::Excluded(&marker.token));
        let after = state.blobs.range::<String, _>((first, Bound::Unbounded));
        let mut page = Page { blobs: Vec::new(), folders: Vec::new(), next: None, now: self.now() };
        for (name, (blob, _)) in after {
            let Some(rest) = name.strip_prefix(&prefix) else { break };
            match rest.split_once('/').filter(|_| !query.deep) {
                Some((subfolder, _)) => page.folders.push(format!("{}{subfolder}", query.prefix)),
                None => page.blobs.push(Blob {
                    name: format!("{}{rest}", query.prefix),
                    headers: blob.headers.clone().filter(|_| self.capabilities.lists_headers),
                    ..blob.clone()
                }),
            }
            page.folders.dedup();
            if page.blobs.len() + page.folders.len() == PAGE_ITEMS {
                page.next = Some(Marker::new(name));
                break;
            }
        }
        Ok(page.filtered_for(query))
    }

    async fn stat(&self, name: &str) -> Attempt<Blob> {
        let blob = self.find(&mut self.state.lock(), name, &Condition::None)?.0.clone();
        Ok(Blob { name: name.to_owned(), ..blob })
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download> {
        let mut state = self.state.lock();
        let (blob, body) = self.find(&mut state, name, &pin.cloned().map(Condition::Is).unwrap_or_default())?;
        let rest = range.map_or(body.clone(), |range| body.slice(range.start as usize..range.end as usize));
        Ok(Download { version: blob.version.clone(), now: self.now(), body: stream::iter([Ok(rest)]).boxed() })
    }

    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version> {
        let mut state = self.state.lock();
        let name = self.spelling(&state, name);
        self.check(&options.condition, state.blobs.get(&name).map(|(blob, _)| &blob.version))?;
        let (body, mut md5): (Bytes, Option<[u8; 16]>) = match content {
            Content::Bytes(body) => (body.clone(), Some(Md5::digest(body).into())),
            Content::Blocks(blocks) => {
                let body = state.uploads.remove(&blocks.upload);
                (body.ok_or_else(|| Fault::new(Kind::Refused, "no such upload"))?.into(), None)
            }
            Content::CopyOf(_) => return Err(Fault::new(Kind::CannotCopy, "not a blob service")),
        };
        self.expect_room(&state, body.len())?;
        let mut version = self.next_version(&mut state);
        if self.capabilities.etags_follow_content {
            let hash: [u8; 16] = Md5::new()
                .chain_update(&body)
                .chain_update(if self.has_opaque_etags { "key" } else { "" })
                .finalize()
                .into();
            (version.etag, md5) = (ETag::new(&hex::encode(hash)), Some(hash));
        }
        let blob = Blob {
            md5,
            gzip_encoded: options.gzip_encoded,
            metadata: options.metadata.clone(),
            headers: Some(Headers::new(options.content_type, options.cache_control.as_deref())),
            ..Blob::new(&name, version.clone(), body.len() as u64)
        };
        state.blobs.insert(name, (blob, body));
        Ok(version)
    }

    async fn put_block(&self, _name: &str, blocks: &Blocks, data: Bytes, _: &PutOptions) -> Attempt<()> {
        let mut state = self.state.lock();
        if let Err(full) = self.expect_room(&state, data.len()) {
            state.uploads.remove(&blocks.upload);
            return Err(full);
        }
        let upload = state.uploads.entry(blocks.upload).or_default();
        if upload.len() as u64 == blocks.size {
            upload.extend_from_slice(&data);
        }
        Ok(())
    }

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()> {
        let mut state = self.state.lock();
        let is_ignored = matches!(condition, Condition::Is(_)) && !self.capabilities.deletes_conditionally;
        self.find(&mut state, name, if is_ignored { &Condition::None } else { condition })?;
        let name = self.spelling(&state, name);
        state.blobs.remove(&name);
        Ok(())
    }
}

#[async_trait]
impl Copying for Memory {
    async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Attempt<()> {
        let mut state = self.state.lock();
        let version = self.next_version(&mut state);
        let (blob, _) = self.find(&mut state, name, &Condition::Is(pin.clone()))?;
        (blob.metadata, blob.version) = (metadata.clone(), version);
        Ok(())
    }
}

/// This lets a test stand in for a disk that ignores letter case, or for a machine that has restarted.
#[async_trait]
impl FileSystem for Memory {
    async fn ignores_case(&self) -> bool {
        self.ignores_case
    }

    fn last_restart(&self) -> Option<Time> {
        self.last_restart
    }

    fn path(&self, _: &str) -> Option<PathBuf> {
        None
    }

    async fn copy_block(&self, _: &Blocks, _: &Path, _: &ETag, _: Range<u64>) -> Attempt<bool> {
        Ok(false)
    }

    async fn make_private(&self) -> Attempt<()> {
        Ok(())
    }

    async fn sync(&self) -> Attempt<()> {
        Ok(())
    }

    async fn sweep(&self) -> Attempt<()> {
        Ok(())
    }
}
