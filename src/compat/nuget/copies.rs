//! Keeps the work area's top level as the original would have left it for the live generation.
//!
//! The job never reads these copies. They are there so that the original can take over again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::top_level::{self, COPIED_FLAG, OwnNames, counts_of, visible_files};
use crate::snapshot::Catalog;
use crate::source::Part;
use crate::storage::{Blob, CopyState, PutOptions, Upload, optional};
use crate::work::{Error, REQUESTS_AT_ONCE, Result, WorkArea, copy};

/// One round copies and the next finds all in order, unless something else is writing here.
const ROUNDS: usize = 5;
/// Larger blobs may have to be streamed. They are copied one at a time, so that the claim can save how far that is.
const LARGE_COPY_BYTES: u64 = 4 << 20;

/// Asks whether the deployment that the copies belong to is still the current one.
pub type IsCurrent<'a> = &'a (dyn Fn() -> BoxFuture<'a, Result<bool>> + Sync);

/// A file of someone else's has this part's name in the work area.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CopyWarning {
    NotMirrored { part: String },
}

impl fmt::Display for CopyWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::NotMirrored { part } = self;
        write!(f, "the work area has a file called {part} that is not the job's, so that part has no copy there")
    }
}

/// Comes before any other change, so that the flags never vouch for a generation that is half replaced.
pub async fn lower_flags(work: &WorkArea, is_current: IsCurrent<'_>) -> Result<()> {
    if !top_level::is_kept_in(work) {
        return Ok(());
    }
    let listing = work.list_level("").await?;
    // What we list and then confirm is no successor's, and we delete only those very versions.
    if !is_current().await? {
        return Ok(());
    }
    if top_level::flags(&listing).any(|flag| flag.size == 0) {
        let is_the_originals = |file: &&Blob| file.name.to_ascii_lowercase().ends_with(".json");
        let copies: Vec<_> = visible_files(&listing).filter(is_the_originals).map(|file| file.name.clone()).collect();
        OwnNames::read(work).await?.add(work, copies).await?;
    }
    work.delete_all(top_level::flags(&listing).cloned().collect()).await
}

/// The copies of the live generation's parts.
pub struct Copies<'a> {
    pub work: &'a WorkArea,
    /// The generation's id, which each of its copies carries.
    pub label: u64,
    /// Whether the copies that NuGet's job has made are those of this generation.
    pub are_adopted: bool,
    pub parts: &'a [Part],
    pub catalog: &'a Catalog,
}

impl Copies<'_> {
    /// Where each part that gets a copy is kept.
    fn kept(&self) -> BTreeMap<usize, &str> {
        self.catalog.pieces.iter().flat_map(|it| &it.copies).map(|(part, name)| (*part, name.as_str())).collect()
    }

    /// Replaces our earlier copies with this generation's, if it has any. `None` if the job has moved on.
    pub async fn replace(&self, is_current: IsCurrent<'_>, uploaded: &Upload) -> Result<Option<Vec<CopyWarning>>> {
        let (work, kept) = (self.work, self.kept());
        if !top_level::is_kept_in(work) {
            return Ok(Some(Vec::new()));
        }
        let (mut own, mut listing) = futures::try_join!(OwnNames::read(work), work.list_level(""))?;
        let (waiting_since, mut rounds) = (Instant::now(), 0..ROUNDS);
        if self.are_adopted {
            own.replace(work, self.parts.iter().map(|part| part.name.clone()).collect()).await?;
            return top_level::raise(work, COPIED_FLAG).await.map(|()| Some(Vec::new()));
        }
        while is_current().await? {
            let (ours, foreign): (Vec<_>, Vec<_>) = visible_files(&listing).partition(|file| own.includes(file));
            let (current, outdated): (Vec<_>, Vec<_>) = ours.into_iter().partition(|file| self.is_current(file));
            let taken: BTreeSet<_> = foreign.iter().chain(&current).map(|file| file.name.as_str()).collect();
            let missing = kept.iter().map(|(at, name)| (&self.parts[*at], *name));
            let missing = Vec::from_iter(missing.filter(|(part, _)| !taken.contains(&*part.name)));

            if !missing.is_empty() || !outdated.is_empty() {
                rounds.next().ok_or(Error::KeepsChanging)?;
                own.add(work, Vec::from_iter(missing.iter().map(|(part, _)| part.name.clone()))).await?;
                work.delete_all(outdated.into_iter().cloned().collect()).await?;
                self.copy(&missing, uploaded).await?;
            } else if are_complete(work, &current, waiting_since).await? {
                own.replace(work, current.iter().map(|file| file.name.clone()).collect()).await?;
                top_level::raise(work, COPIED_FLAG).await?;
                let in_the_way =
                    foreign.iter().filter(|file| self.position(file).is_some_and(|at| kept.contains_key(&at)));
                return Ok(Some(in_the_way.map(|file| CopyWarning::NotMirrored { part: file.name.clone() }).collect()));
            } else {
                sleep(copy::POLL).await;
            }
            listing = work.list_level("").await?;
        }
        Ok(None)
    }

    /// Puts each part's counts on its copy, which tells the original that the part is published.
    pub async fn label_published(&self) -> Result<()> {
        let is_adopted = self.are_adopted;
        if self.kept().is_empty() && !is_adopted {
            return Ok(());
        }
        let (listing, tallies, mut unlabelled) = (self.work.list_level("").await?, self.catalog.tallies(), Vec::new());
        for file in visible_files(&listing).filter(|file| counts_of(file).is_none()) {
            if let Some(part) = self.position(file).filter(|_| is_adopted || self.is_current(file)) {
                let counts = top_level::as_metadata(tallies[part].counts);
                let metadata = counts.into_iter().chain(copy::label(self.label));
                unlabelled.push((file.name.clone(), file.version.etag.clone(), metadata.collect()));
            }
        }
        let label = |(name, etag, metadata): (String, _, _)| async move {
            match optional(self.work.storage().set_metadata(&name, &metadata, &etag).await) {
                // Either our first attempt landed, or this is already a newer generation's copy.
                Err(error) if !error.is_conflict() => Err(error.into()),
                _ => Ok(()),
            }
        };
        stream::iter(unlabelled).map(Ok).try_for_each_concurrent(REQUESTS_AT_ONCE, label).await
    }

    fn position(&self, file: &Blob) -> Option<usize> {
        self.parts.binary_search_by(|part| part.name.cmp(&file.name)).ok()
    }

    fn is_current(&self, file: &Blob) -> bool {
        let has_label = file.metadata.get(copy::STAGED_FROM) == Some(&self.label.to_string());
        let has_size = |part: usize| file.size == self.parts[part].size || file.copy != CopyState::Complete;
        has_label && self.position(file).is_some_and(has_size)
    }

    async fn copy(&self, wanted: &[(&Part, &str)], uploaded: &Upload) -> Result<()> {
        let work = self.work;
        let copy_part = |at: usize, is_alone: bool| async move {
            let (part, name) = wanted[at];
            let kept = optional(work.storage().stat(name).await)?.filter(|it| it.size == part.size);
            let from = work.storage().pin(name, &kept.ok_or_else(|| work.damaged(name))?.version.etag, part.size);
            let (metadata, gzip_encoded) = (copy::label(self.label), part.is_gzip_encoded());
            let (options, unsaved) =
                (PutOptions { metadata, gzip_encoded, ..PutOptions::default() }, Upload::default());
            copy::start(work, &part.name, &from, options, if is_alone { uploaded } else { &unsaved }).await
        };
        let may_be_slow =
            |at: &usize| wanted[*at].0.size > LARGE_COPY_BYTES && !work.storage().capabilities().copies_quickly;
        let (slow, quick): (Vec<_>, Vec<_>) = (0..wanted.len()).partition(may_be_slow);
        stream::iter(quick).map(Ok).try_for_each_concurrent(REQUESTS_AT_ONCE, |at| copy_part(at, false)).await?;
        stream::iter(slow).map(Ok).try_for_each(|at| copy_part(at, true)).await
    }
}

async fn are_complete(work: &WorkArea, copies: &[&Blob], waiting_since: Instant) -> Result<bool> {
    let mut are_complete = true;
    for file in copies {
        are_complete &= copy::is_complete(work, file, waiting_since).await?;
    }
    Ok(are_complete)
}
