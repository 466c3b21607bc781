//! Lists a folder a page at a time.

use std::fs::{self, DirEntry, ReadDir};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use md5::{Digest, Md5};

use super::disk::Disk;
use super::files::{TEMPORARY_PREFIX, present};
use super::version::{change_time, time_of_move, version_of};

use crate::storage::{Attempt, Blob, Page, Query, ReportFilter, Time, split_path};

const PAGE_ITEMS: usize = 1_000;
/// Hashing can make a page slow, and it must end well inside a request's time limit.
const PAGE_TIME: Duration = Duration::from_secs(1);

pub(super) struct Walk {
    query: Query,
    /// The folders being read, innermost last.
    open: Vec<OpenFolder>,
    /// How many entries have been read, and how many of the first an earlier walk has listed.
    seen: u64,
    listed_before: u64,
}

struct OpenFolder {
    /// What its entries' names start with.
    prefix: String,
    entries: ReadDir,
    /// When it, or a folder above it, was last moved.
    moved: Option<Time>,
}

impl OpenFolder {
    fn new(prefix: String, path: &Path, above: Option<Time>) -> std::io::Result<Self> {
        Ok(Self { prefix, entries: fs::read_dir(path)?, moved: above.max(time_of_move(&fs::metadata(path)?)) })
    }
}

impl Walk {
    pub fn start(disk: &Disk, query: Query, listed_before: u64) -> Attempt<Self> {
        let folder = split_path(&query.prefix).0.to_owned();
        // A missing root is an error; a missing subfolder just has no blobs.
        let moved = time_of_move(&fs::metadata(disk.root())?);
        let first = present(OpenFolder::new(folder.clone(), &disk.path(&folder)?, moved))?;
        Ok(Self { query, open: first.into_iter().collect(), seen: 0, listed_before })
    }

    fn moved(&self) -> Option<Time> {
        self.open.last()?.moved
    }

    fn enter(&mut self, name: &str, entry: &DirEntry) -> std::io::Result<()> {
        OpenFolder::new(format!("{name}/"), &entry.path(), self.moved()).map(|folder| self.open.push(folder))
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
            let Some(OpenFolder { prefix: folder, entries, .. }) = self.open.last_mut() else { break };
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
            self.enter(&name, entry)?;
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
                self.enter(&name, entry)?;
            }
            return Ok(());
        }
        if self.seen <= self.listed_before || !(filter.fits)(&name) {
            return Ok(());
        }
        let own = entry.metadata()?;
        let properties = if own.is_symlink() { fs::metadata(entry.path()).unwrap_or(own) } else { own };
        if properties.is_dir() {
            page.folders.push(name);
            return Ok(());
        }
        let is_hashed = properties.is_file() && properties.len().max(1) <= filter.max_hashed_bytes;
        let md5 = is_hashed.then(|| md5_of(&entry.path()).ok()).flatten();
        let mut version = version_of(&properties)?;
        // A program can set a file's own time back.
        version.modified =
            [change_time(&properties), self.moved()].into_iter().flatten().fold(version.modified, Time::max);
        page.blobs.push(Blob { md5, ..Blob::new(name, version, properties.len()) });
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
