//! Compares the destination with the published generation, from a listing and the index.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::io::Read;

use flate2::read::GzDecoder;
use futures::TryStreamExt;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::snapshot_of;
use crate::deploy::{Comparer, Destination, FileState, documents};
use crate::mapping::Rules;
use crate::release::{Exposure, GenerationSettings, Serving};
use crate::runtime::upgrade::look;
use crate::runtime::{Error, Job, Result, View};
use crate::snapshot::{Entry, StoredRows};
use crate::text::{counted, printable};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub reports: u64,
    pub missing_count: usize,
    pub different_count: usize,
    pub extra_count: usize,
    pub missing: Vec<String>,
    pub different: Vec<String>,
    pub extra: Vec<String>,
    /// What is hidden and still public, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_public: Option<String>,
    /// The data went to another destination, as in a shadow run. This one is then not ours to mend.
    #[serde(skip)]
    is_published_elsewhere: bool,
}

pub async fn verify(job: &Job) -> Result<Verification> {
    look(job, |view| verify_in(job, view)).await
}

async fn verify_in(job: &Job, View { work, stored }: View) -> Result<Verification> {
    let release = stored.state.release;
    let published = release.published_generation().ok_or(Error::NothingPublished)?;
    let GenerationSettings { rules, serving, destination, .. } = &published.settings;
    let is_published_elsewhere = !destination.is(&job.settings.destination);
    if is_published_elsewhere
        || (rules, &serving.cache_control) != (&job.settings.rules, &job.settings.serving.cache_control)
    {
        tracing::warn!("the data was published with other settings than these, and is compared under its own");
    }
    if release.live.as_ref().is_some_and(|live| !live.purpose.only_mends()) {
        tracing::warn!("newer data is being published, and its reports show as different");
    }
    let still_public = Exposure { stricter_by: BTreeSet::new(), ..release.exposure(&job.settings) }.in_words();
    let mut verification = Verification { is_published_elsewhere, still_public, ..Verification::default() };
    let (snapshot, catalog) = snapshot_of(published)?.open(&work).await?;
    verification.compare(&job.destination, &StoredRows::of_reports(&work, &catalog), &snapshot.rules, serving).await?;
    if let Some(manifest) = &snapshot.rules.shaping.manifest
        && job.destination.version_of(manifest).await?.is_none()
    {
        verification.missing.push(manifest.clone());
    }
    if let Some((name, text)) = documents::open_api(&work, &snapshot).await? {
        match job.destination.read(name).await? {
            None => verification.missing.push(name.to_owned()),
            Some(stored) => verification.different.extend((stored != text.as_bytes()).then(|| name.to_owned())),
        }
    }
    Ok(verification.sorted_and_counted())
}

impl Verification {
    pub fn holds(&self) -> bool {
        self.missing.is_empty() && self.different.is_empty() && self.still_public.is_none()
    }

    async fn compare(
        &mut self,
        destination: &Destination,
        reports: &StoredRows<'_>,
        rules: &Rules,
        serving: &Serving,
    ) -> Result<()> {
        let index = reports.index(destination.letter_case().await).await?;
        let (mut comparer, mut doubtful) = (Comparer::new(&index, rules, &serving.cache_control), HashSet::new());
        comparer.trust_unlisted_headers();
        comparer
            .survey(destination, |file, state| match state {
                FileState::OtherBody if rules.shaping.gzip => _ = doubtful.insert(file.name),
                FileState::OtherBody | FileState::OtherHeaders => self.different.push(file.name),
                FileState::Stale(_) | FileState::Others => self.extra.push(file.name),
                FileState::Unchanged => {}
            })
            .await?;
        self.reports = index.reports().len() as u64;
        let missing = index.winners().0 - comparer.unchanged.0 - comparer.different.0;
        let mut segments = reports.entries();
        while (self.missing.len() < missing.len() as usize || !doubtful.is_empty())
            && let Some(bundle) = segments.try_next().await?
        {
            for (row, entry) in reports.winners(&bundle) {
                if missing.contains(row) {
                    self.missing.push(entry.name.to_owned());
                } else if doubtful.remove(entry.name) && !inflates_to_its_row(destination, &entry).await? {
                    self.different.push(entry.name.to_owned());
                }
            }
        }
        Ok(())
    }

    fn sorted_and_counted(mut self) -> Self {
        [&mut self.missing, &mut self.different, &mut self.extra].into_iter().for_each(|names| names.sort());
        Self {
            missing_count: self.missing.len(),
            different_count: self.different.len(),
            extra_count: self.extra.len(),
            ..self
        }
    }
}

/// Another release's compressor may have made other bytes of the same row, so the hash in the listing is no proof.
pub async fn inflates_to_its_row(destination: &Destination, entry: &Entry<'_>) -> Result<bool> {
    let (stored, mut row) = (destination.read(entry.name).await?.unwrap_or_default(), Vec::new());
    let inflated = GzDecoder::new(&stored[..]).take(u64::from(entry.length) + 1).read_to_end(&mut row);
    Ok(inflated.is_ok() && xxh3_64(&row) == entry.checksum)
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, names) in [("missing", &self.missing), ("different", &self.different), ("extra", &self.extra)] {
            names.iter().try_for_each(|name| writeln!(f, "{kind:9}  {}", printable(name)))?;
        }
        let Self { missing_count, different_count, extra_count, .. } = self;
        let reports = counted(self.reports, "report");
        write!(f, "{reports}: {missing_count} missing, {different_count} different, {extra_count} extra.")?;
        self.still_public.iter().try_for_each(|words| write!(f, " Besides, {}.", printable(words)))?;
        if !self.holds() && !self.is_published_elsewhere {
            f.write_str(" `verify --repair` writes them again.")?;
        }
        Ok(())
    }
}
