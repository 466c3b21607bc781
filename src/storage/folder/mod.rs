//! Blobs as files in a local folder.

mod disk;
mod files;
mod flusher;
mod power;
mod private;
mod reader;
#[cfg(test)]
mod tests;
mod turn;
mod version;
mod walk;
mod writers;

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::disk::Disk;
pub use self::disk::is_file_name;
use self::flusher::Flusher;
#[cfg(feature = "cli")]
pub use self::private::temporary_folder;
use self::walk::Walk;
use self::writers::Writers;
use super::{
    Attempt, Backend, Blob, Blocks, Capabilities, Condition, Content, Copying, Download, ETag, Fault, FileSystem, Kind,
    Marker, Metadata, Page, PutOptions, Query, Time, Version,
};

/// Writers of one folder queue on its lock in the kernel, so more threads than this only burn CPU.
const THREADS: usize = 4;

pub struct Folder {
    disk: Arc<Disk>,
    threads: Arc<Semaphore>,
    writers: Arc<Writers>,
    flusher: Arc<Flusher>,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self::on(Disk::new(root))
    }

    pub fn of_source(root: PathBuf) -> Self {
        Self::on(Disk::of_source(root))
    }

    fn on(disk: Disk) -> Self {
        let (flusher, disk) = (Flusher::new(disk.root().to_owned()), Arc::new(disk));
        Self { writers: Writers::new(Arc::clone(&disk)), disk, flusher, threads: Arc::new(Semaphore::new(THREADS)) }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Disk, &str) -> Attempt<T> + Send + 'static,
    ) -> Attempt<T> {
        let (disk, name, threads) = (Arc::clone(&self.disk), name.to_owned(), Arc::clone(&self.threads));
        // A task of its own waits for the thread. A caller that reads ahead may not poll this for long, and would
        // keep a thread from all others meanwhile. The task is aborted if the caller gives up.
        let mut task = JoinSet::from_iter([async move {
            let turn = threads.acquire_owned().await;
            tokio::task::spawn_blocking(move || {
                let _turn = turn;
                work(&disk, &name).map_err(|fault| disk.blame_missing_root(fault))
            })
            .await
        }]);
        let done = task.join_next().await.expect("it has one task").and_then(|done| done);
        done.map_err(|error| Fault::new(Kind::Refused, error))?
    }
}

#[async_trait]
impl Backend for Folder {
    fn address(&self, name: &str) -> String {
        self.disk.root().join(name).display().to_string()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::OF_FOLDER
    }

    fn file_system(&self) -> Option<&dyn FileSystem> {
        Some(self)
    }

    fn copying(&self) -> Option<&dyn Copying> {
        Some(self)
    }

    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page> {
        // A walk cannot go back, so a shortcut works once. Without it, the entries seen so far are counted off.
        let shortcut = from.and_then(|marker| marker.shortcut.as_ref()?.downcast_ref::<Mutex<Option<Walk>>>());
        let open_walk = shortcut.and_then(|walk| walk.lock().take());
        let seen = from.and_then(|marker| marker.token.parse().ok()).unwrap_or(0);
        let query = query.clone();
        self.on_disk("", move |disk, _| {
            let mut walk = open_walk.map_or_else(|| Walk::start(disk, query, seen), Ok)?;
            let mut page = walk.page(disk)?;
            if !walk.is_over() {
                page.next =
                    Some(Marker { token: walk.seen().to_string(), shortcut: Some(Arc::new(Mutex::new(Some(walk)))) });
            }
            Ok(page)
        })
        .await
    }

    async fn stat(&self, name: &str) -> Attempt<Blob> {
        self.on_disk(name, |disk, name| Ok(disk.with_metadata(disk.stat(name)?))).await
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download> {
        let pin = pin.cloned();
        self.on_disk(name, move |disk, name| {
            let now = chrono::Utc::now();
            let (file, properties) = reader::open(&disk.path(name)?, range, pin)?;
            Ok(Download { version: disk.version_of(&properties)?, now, body: reader::chunks(file) })
        })
        .await
    }

    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version> {
        if let (Content::Bytes(body), true) = (content, options.is_report && !options.is_durable) {
            let written = self.writers.put(name, body.clone(), options.condition.clone()).await;
            self.flusher.count_report();
            return written.map_err(|fault| self.disk.blame_missing_root(fault));
        }
        let (content, options) = (content.clone(), options.clone());
        self.on_disk(name, move |disk, name| disk.put(name, &content, &options)).await
    }

    async fn put_block(&self, name: &str, blocks: &Blocks, data: Bytes, _: &PutOptions) -> Attempt<()> {
        let blocks = blocks.clone();
        self.on_disk(name, move |disk, _| disk.put_block(&blocks, Read::take(&data[..], data.len() as u64))).await
    }

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()> {
        let condition = condition.clone();
        self.on_disk(name, move |disk, name| disk.delete(name, &condition)).await
    }
}

#[async_trait]
impl Copying for Folder {
    async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Attempt<()> {
        let (metadata, condition) = (metadata.clone(), Condition::Is(pin.clone()));
        self.on_disk(name, move |disk, name| {
            let version = disk.stat(name)?.version;
            condition.check(Some(&version))?;
            disk.write_metadata(name, &version.etag, &metadata)
        })
        .await
    }
}

#[async_trait]
impl FileSystem for Folder {
    fn path(&self, name: &str) -> Option<PathBuf> {
        self.disk.path(name).ok()
    }

    async fn copy_block(&self, blocks: &Blocks, file: &Path, pin: &ETag, range: Range<u64>) -> Attempt<bool> {
        let (blocks, file, pin) = (blocks.clone(), file.to_owned(), pin.clone());
        // An ordinary read says better what is wrong with the source.
        self.on_disk("", move |disk, _| match reader::open(&file, Some(range), Some(pin)) {
            Ok((data, _)) => disk.put_block(&blocks, data).map(|()| true),
            Err(_) => Ok(false),
        })
        .await
    }

    async fn ignores_case(&self) -> bool {
        self.on_disk("", |disk, _| disk.ignores_case()).await.unwrap_or(false)
    }

    async fn make_private(&self) -> Attempt<()> {
        self.on_disk("", |disk, _| private::make(disk)).await
    }

    async fn sync(&self) -> Attempt<()> {
        let flusher = Arc::clone(&self.flusher);
        self.on_disk("", move |_, _| Ok(flusher.flush()?)).await
    }

    fn last_restart(&self) -> Option<Time> {
        power::last_boot()
    }

    #[cfg(unix)]
    fn root_id(&self) -> Option<u64> {
        std::fs::metadata(self.disk.root()).ok().as_ref().map(std::os::unix::fs::MetadataExt::ino)
    }

    async fn sweep(&self) -> Attempt<()> {
        self.on_disk("", |disk, _| disk.sweep()).await
    }
}
