//! Lists a folder a page at a time.

use std::fs::{self, DirEntry, ReadDir};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use md5::{Digest, Md5};

use super::disk::Disk;
use super::files::{TEMPORARY_PREFIX, present};
use super::version::version_of;
use crate::storage::{Attempt, Blob, Page, Query, ReportFilter, split_path};

const PAGE_ITEMS: usize = 1_000;
/// Hashing can make a page slow, and it must end well inside a request's time limit.
const PAGE_TIME: Duration = Duration::from_secs(1);

pub(super) struct Walk {
    query: Query,
    /// The folders being read, innermost last, each with the prefix of its entries' names.
    open: Vec<(String, ReadDir)>,
    /// How many entries have been read, and how many of the first an earlier walk has listed.
    seen: u64,
    listed_before: u64,
}

impl Walk {
    pub fn start(disk: &Disk, query: Query, listed_before: u64) -> Attempt<Self> {
        let folder = split_path(&query.prefix).0.to_owned();
        // A missing root is an error; a missing subfolder just has no blobs.
        fs::metadata(disk.root())?;
        let entries = present(fs::read_dir(disk.path(&folder)?))?;
        Ok(Self { query, open: entries.map(|entries| (folder, entries)).into_iter().collect(), seen: 0, listed_before })
    }

    pub fn seen(&self) -> u64 {
        self.seen.max(self.listed_before)
    }

    pub fn is_over(&self) -> bool {
        self.open.is_empty()
    }

    pub fn page(&mut self, disk: &Disk) -> Attempt<Page> {
        let started = Instant::now();
        let mut page = Page { blobs: Vec::new(), folders: Vec::new(), next: None, now: chrono::Utc::now() };
        while page.blobs.len() < PAGE_ITEMS && started.elapsed() < PAGE_TIME {
            let Some((folder, entries)) = self.open.last_mut() else { break };
            let Some(entry) = entries.next().transpose()? else {
                self.open.pop();
                continue;
            };
            self.seen += 1;
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            if name.starts_with(&self.query.prefix) && !name.starts_with(TEMPORARY_PREFIX) {
                let visited = match self.query.reports.clone() {
                    Some(filter) => self.visit_report(&filter, name, &entry, &mut page),
                    None => self.visit(disk, name, &entry, &mut page),
                };
                let gone = present(visited)?.is_none();
                // A file may go while we look. A link to nothing could be a part that we would miss.
                if gone && entry.path().is_symlink() {
                    let why = format!("{} is a link to nothing", entry.path().display());
                    return Err(std::io::Error::other(why).into());
                }
            }
        }
        Ok(page)
    }

    fn visit(&mut self, disk: &Disk, name: String, entry: &DirEntry, page: &mut Page) -> Attempt<()> {
        let path = entry.path();
        let is_new = self.seen > self.listed_before;
        if !(is_new || self.query.deep && entry.file_type()?.is_dir()) {
            return Ok(());
        }
        let properties = fs::metadata(&path)?;
        if properties.is_file() {
            page.blobs.push(disk.with_metadata(Blob::new(name, disk.version_of(&properties)?, properties.len())));
        } else if self.query.deep && entry.file_type()?.is_dir() {
            self.open.push((format!("{name}/"), fs::read_dir(path)?));
        } else if properties.is_dir() {
            // Even a deep listing does not follow links to folders: they could loop, or lead a prune elsewhere.
            page.folders.push(name);
        }
        Ok(())
    }

    /// Whatever has a report's name is listed, even if it cannot be read: a write would replace it.
    fn visit_report(&mut self, filter: &ReportFilter, name: String, entry: &DirEntry, page: &mut Page) -> Attempt<()> {
        if self.query.deep && entry.file_type()?.is_dir() {
            if (filter.may_enter)(&name) {
                self.open.push((format!("{name}/"), fs::read_dir(entry.path())?));
            }
            return Ok(());
        }
        if self.seen <= self.listed_before || !(filter.fits)(&name) {
            return Ok(());
        }
        let path = entry.path();
        let properties = fs::metadata(&path).or_else(|_| entry.metadata())?;
        if properties.is_dir() {
            page.folders.push(name);
            return Ok(());
        }
        let is_hashed = properties.is_file() && properties.len().max(1) <= filter.max_hashed_bytes;
        let md5 = is_hashed.then(|| md5_of(&path).ok()).flatten();
        page.blobs.push(Blob { md5, ..Blob::new(name, version_of(&properties)?, properties.len()) });
        Ok(())
    }
}

fn md5_of(path: &Path) -> std::io::Result<[u8; 16]> {
    let (mut file, mut hash, mut buffer) = (fs::File::open(path)?, Md5::new(), [0; 16 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finalize().into()),
            read => hash.update(&buffer[..read]),
        }
    }
}
