//! Flushes a folder to disk, and starts on that while its reports are still being written.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::power::sync_file_system;

/// The disk then works beside the writers, and not after them.
const REPORTS_BETWEEN_FLUSHES: u64 = 20_000;

pub(super) struct Flusher {
    root: PathBuf,
    reports: AtomicU64,
    /// Locked during a flush. The system tells of a failed write only once, so that waits here for whoever asks.
    failure: Mutex<Option<io::Error>>,
}

impl Flusher {
    pub fn new(root: PathBuf) -> Arc<Self> {
        Arc::new(Self { root, reports: AtomicU64::new(0), failure: Mutex::default() })
    }

    pub fn count_report(self: &Arc<Self>) {
        if (self.reports.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(REPORTS_BETWEEN_FLUSHES) {
            let flusher = Arc::clone(self);
            tokio::task::spawn_blocking(move || flusher.flush_ahead());
        }
    }

    fn flush_ahead(&self) {
        if let Some(mut failure) = self.failure.try_lock().filter(|it| it.is_none()) {
            // A root that has gone is for the writers to make again.
            *failure = sync_file_system(&self.root).err().filter(|it| it.kind() != io::ErrorKind::NotFound);
        }
    }

    /// All that was written before is on disk once it has returned.
    pub fn flush(&self) -> io::Result<()> {
        let mut failure = self.failure.lock();
        failure.take().map_or_else(|| sync_file_system(&self.root), Err)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_failure_of_an_early_flush_is_told_once() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        std::os::unix::fs::symlink(&root, &root).unwrap();
        let flusher = Flusher::new(root.clone());
        flusher.flush_ahead();
        std::fs::remove_file(&root).unwrap();
        std::fs::create_dir(&root).unwrap();
        assert!(flusher.flush().is_err());
        flusher.flush().unwrap();
    }
}
