//! The names by which the published generation differs from what was served before, for purging a cache.
//!
//! It holds indexes, and no names: each kind of change is one more pass over the stored entries.

use futures::TryStreamExt;
use futures::future::try_join_all;

use super::snapshot_of;
use crate::release::{Generation, GenerationId, Release};
use crate::runtime::upgrade::look;
use crate::runtime::{Error, Job, Result, View};
use crate::snapshot::{Entry, LetterCase, Reports};
use crate::work::{StoredList, WorkArea, stored_list};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Added,
    Changed,
    Removed,
}

pub struct Changes {
    /// The published generation's number.
    pub generation: u64,
    work: WorkArea,
    published: Served,
    previous: Option<Served>,
    interrupted: Vec<Served>,
    deleted: StoredList,
}

/// What readers of one generation may have cached.
struct Served {
    reports: Reports,
    cache_control: Option<String>,
}

impl Served {
    async fn of(work: &WorkArea, generation: &Generation) -> Result<Self> {
        let cache_control = generation.settings.serving.cache_control.clone();
        Ok(Self { reports: Reports::load(work, snapshot_of(generation)?, LetterCase::Matters).await?, cache_control })
    }

    fn has(&self, name: &str) -> bool {
        self.reports.index.find(name).is_some()
    }

    /// `entry` is one of `published`.
    fn has_other_version_of(&self, entry: &Entry, published: &Self) -> bool {
        let has_other_headers = self.cache_control != published.cache_control;
        self.reports.index.find(entry.name).is_some_and(|report| report.md5 != entry.md5() || has_other_headers)
    }
}

pub async fn changes(job: &Job) -> Result<Changes> {
    look(job, |view| async move { changes_in(&view).await }).await
}

async fn changes_in(View { work, stored }: &View) -> Result<Changes> {
    let release @ Release { seen, .. } = &stored.state.release;
    let published = release.published_generation().ok_or(Error::NothingPublished)?;
    let served = |id: &GenerationId| Served::of(work, &release[*id]);
    let previous = try_join_all(Vec::from_iter(seen.previous.iter().map(served))).await?.pop();
    let interrupted = try_join_all(Vec::from_iter(seen.interrupted.iter().map(served))).await?;
    Ok(Changes {
        generation: published.number,
        work: work.clone(),
        published: Served::of(work, published).await?,
        previous,
        interrupted,
        deleted: seen.deleted.clone(),
    })
}

impl Changes {
    /// Visits each name of one kind, once.
    pub async fn each<E: From<crate::work::Error>>(
        &self,
        kind: Change,
        mut visit: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        if kind != Change::Removed {
            let visit_if_wanted =
                |_, entry: Entry| if self.change_of(&entry) == Some(kind) { visit(entry.name) } else { Ok(()) };
            return self.published.reports.rows(&self.work).each_report(visit_if_wanted).await;
        }
        let mut seen = vec![&self.published];
        for earlier in self.earlier() {
            let is_seen = |name: &str| seen.iter().any(|served| served.has(name));
            earlier
                .reports
                .rows(&self.work)
                .each_report(|_, entry| if is_seen(entry.name) { Ok(()) } else { visit(entry.name) })
                .await?;
            seen.push(earlier);
        }
        let mut deleted = stored_list::read::<String>(&self.work, &self.deleted);
        while let Some(name) = deleted.try_next().await? {
            if !seen.iter().any(|served| served.has(&name)) {
                visit(&name)?;
            }
        }
        Ok(())
    }

    fn earlier(&self) -> impl Iterator<Item = &Served> {
        self.previous.iter().chain(&self.interrupted)
    }

    fn change_of(&self, entry: &Entry) -> Option<Change> {
        if self.earlier().any(|served| served.has_other_version_of(entry, &self.published)) {
            return Some(Change::Changed);
        }
        self.previous.as_ref().is_none_or(|previous| !previous.has(entry.name)).then_some(Change::Added)
    }
}
