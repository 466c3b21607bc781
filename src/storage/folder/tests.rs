//! What only a file system does.

use std::fs;
use std::sync::Arc;

use tempfile::TempDir;

use crate::storage::*;

fn folder_with(files: &[(&str, &str)]) -> (TempDir, Storage) {
    let root = tempfile::tempdir().unwrap();
    for (name, body) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, body).unwrap();
    }
    let storage = Storage::folder(root.path());
    (root, storage)
}

/// Each name, and whether it has a hash.
async fn reports(storage: &Storage, filter: ReportFilter) -> Vec<(String, bool)> {
    let listing = storage.list(Query { deep: true, reports: Some(filter), ..Query::default() }).await.unwrap();
    listing.blobs.into_iter().map(|blob| (blob.name, blob.md5.is_some())).collect()
}

#[tokio::test]
async fn a_listing_of_reports_keeps_to_its_folders_and_hashes_only_small_files() {
    let (_root, storage) = folder_with(&[("a/b/empty", ""), ("a/c/unseen", ""), ("large", "123"), ("small", "12")]);
    let may_enter = Arc::new(|name: &str| ["a", "a/b"].contains(&name));
    for (limit, are_small_ones_hashed) in [(2, true), (0, false)] {
        let listed = reports(&storage, ReportFilter { may_enter: may_enter.clone(), ..ReportFilter::any_name(limit) });
        let wanted = [("a/b/empty", are_small_ones_hashed), ("large", false), ("small", are_small_ones_hashed)];
        assert_eq!(listed.await, wanted.map(|(name, is_hashed)| (name.to_owned(), is_hashed)));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn what_has_a_reports_name_and_cannot_be_read_is_listed_without_a_hash() {
    let (root, storage) = folder_with(&[]);
    for (link, target) in [("dangling", "nowhere"), ("loop", "loop"), ("other", "nowhere")] {
        std::os::unix::fs::symlink(target, root.path().join(link)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(root.path().join("pipe")).status().unwrap().success());

    let filter = ReportFilter { fits: Arc::new(|name| name != "other"), ..ReportFilter::any_name(u64::MAX) };
    assert_eq!(reports(&storage, filter).await, ["dangling", "loop", "pipe"].map(|name| (name.to_owned(), false)));
    assert_eq!(storage.get("pipe").await.err().unwrap().kind(), Kind::BlobRefused);
}

#[tokio::test]
async fn asking_about_letter_case_leaves_nothing() {
    let (parent, _) = folder_with(&[]);
    for root in [parent.path().to_owned(), parent.path().join("not/yet")] {
        Storage::folder(root).ignores_case().await;
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_fault_of_one_name_is_told_from_one_of_the_folder() {
    let (root, storage) = folder_with(&[("folder/a", ""), ("file", "")]);
    let report = PutOptions { is_report: true, ..PutOptions::default() };
    for options in [PutOptions::default(), PutOptions::when(Condition::Absent), report] {
        for name in ["folder", &"n".repeat(300)] {
            assert_eq!(storage.put(name, "", &options).await.unwrap_err().kind(), Kind::BlobRefused, "{name}");
            assert_eq!(storage.delete(name, &Condition::None).await.unwrap_err().kind(), Kind::BlobRefused, "{name}");
        }
        let in_a_file = Storage::folder(root.path().join("file"));
        assert_eq!(in_a_file.put("a", "", &options).await.unwrap_err().kind(), Kind::Refused);
    }
    assert_eq!(root.path().read_dir().unwrap().count(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_to_nothing_is_no_folder_and_can_be_deleted() {
    let (root, storage) = folder_with(&[]);
    std::os::unix::fs::symlink("nowhere", root.path().join("link")).unwrap();
    assert_eq!(storage.put("link/a", "", &PutOptions::default()).await.unwrap_err().kind(), Kind::BlobRefused);
    storage.delete("link", &Condition::None).await.unwrap();
    assert_eq!(root.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn only_a_missing_or_empty_folder_is_made_private() {
    let (parent, _) = folder_with(&[("used/a", "")]);
    fs::create_dir(parent.path().join("empty")).unwrap();
    for (name, is_new) in [("not/yet", true), ("empty", true), ("used", false)] {
        let root = parent.path().join(name);
        let racers = [(); 8].map(|()| Storage::folder(&root));
        futures::future::try_join_all(racers.iter().map(Storage::make_private)).await.unwrap();
        assert_eq!(fs::read_to_string(root.join(".gitignore")).ok().as_deref(), is_new.then_some("*\n"));
        assert_eq!(root.read_dir().unwrap().count(), 1);
        #[cfg(unix)]
        {
            let mode = |path: &std::path::Path| std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777;
            assert_eq!(mode(&root), if is_new { 0o700 } else { mode(&parent.path().join("not")) }, "{name}");
        }
    }
}

#[tokio::test]
async fn requests_that_nobody_polls_keep_no_thread_from_others() {
    use crate::storage::Backend;

    let root = tempfile::tempdir().unwrap();
    let folder = super::Folder::new(root.path().into());
    let busy = folder.threads.acquire_many(super::THREADS as u32).await;
    let mut read_ahead = Vec::from_iter((0..super::THREADS).map(|_| folder.stat("a")));
    for request in &mut read_ahead {
        assert!(futures::poll!(request).is_pending());
    }
    drop(busy);
    assert!(tokio::time::timeout(std::time::Duration::from_secs(30), folder.stat("a")).await.is_ok());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_range_is_the_same_whichever_of_its_pages_are_in_memory() {
    use futures::TryStreamExt;

    let content = Vec::from_iter((0..250_000_u32).flat_map(u32::to_le_bytes));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &content).unwrap();
    file.as_file().sync_all().unwrap();
    for cached_bytes in [1 << 20, 200 << 10, 0] {
        rustix::fs::fadvise(&file, cached_bytes, None, rustix::fs::Advice::DontNeed).unwrap();
        let (range, _) = super::reader::open(file.path(), Some(7..900_001), None).unwrap();
        let chunks: Vec<_> = super::reader::chunks(range).try_collect().await.unwrap();
        assert!(chunks.concat() == content[7..900_001], "{cached_bytes}");
    }
}
