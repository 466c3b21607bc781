//! Puts a generation's pieces together, and says whether it is fit to publish.

use futures::{StreamExt, TryStreamExt, stream};

use super::data_error::{DataError, RejectedRow};
use super::index::Index;
use super::layout::Layout;
use super::name_hash::LetterCase;
use super::piece::{self, Catalog, Piece};
use super::shuffle_plan::Shuffle;
use super::stored_rows::StoredRows;
use super::totals::Totals;
use super::{collisions, shuffle};
use crate::deploy::Destination;
use crate::mapping::{Duplicates, MemberUsage, Profile};
use crate::release::{CandidatePhase, Generation, PruneDoubt, Recipe, Warning};
use crate::runtime::{Phase, Result};
use crate::work::{REQUESTS_AT_ONCE, WorkArea, results};

pub struct Judge<'a> {
    pub work: &'a WorkArea,
    pub destination: &'a Destination,
    pub layout: &'a Layout,
    /// Such data has no flaw: it is too late to hold it back.
    pub is_public_already: bool,
}

pub struct Judged {
    /// The one that the generation goes on in.
    pub phase: CandidatePhase,
    /// Of its reports, if their names were compared. Letter case matters in it.
    pub index: Option<Index>,
}

impl From<CandidatePhase> for Judged {
    fn from(phase: CandidatePhase) -> Self {
        Self { phase, index: None }
    }
}

impl Judge<'_> {
    /// The pieces that are taken over from the catalog `donor`.
    pub async fn taken(&self, donor: Option<&str>) -> Result<Vec<Piece>> {
        let Some(donor) = donor else { return Ok(Vec::new()) };
        let donor: Catalog = self.work.load(donor).await?;
        Ok(self.layout.taken.iter().map(|(piece, first_part)| donor.pieces[*piece].moved_to(*first_part)).collect())
    }

    /// Gives `generation` its catalog, its counts and its warnings.
    pub async fn judge(&self, generation: &mut Generation, pieces: Vec<Piece>) -> Result<Judged> {
        let catalog = Catalog::of(pieces, &generation.recipe.rules);
        let profiles = generation
            .recipe
            .rules
            .need_a_profile()
            .then(|| catalog.segments().flat_map(|it| it.profile.clone()).collect());
        let (profile, judged) =
            futures::try_join!(self.merge(generation.id, profiles), self.judge_catalog(generation, catalog))?;
        generation.profile = profile;
        Ok(judged)
    }

    /// Returns the name of the whole profile.
    async fn merge(&self, epoch: u64, profiles: Option<Vec<String>>) -> Result<Option<String>> {
        let Some(names) = profiles else { return Ok(None) };
        let mut profiles =
            stream::iter(names).map(|name| async move { self.work.load(&name).await }).buffered(REQUESTS_AT_ONCE);
        let mut whole = Profile::default();
        while let Some(profile) = profiles.try_next().await? {
            whole.merge(profile);
        }
        self.work.save(epoch, "whole-profile", &whole).await.map(Some)
    }

    async fn judge_catalog(&self, generation: &mut Generation, mut catalog: Catalog) -> Result<Judged> {
        let mut flaw = self.count(generation, &catalog);
        if flaw.is_none() && generation.recipe.rules.have_lists() {
            // The shuffle needs a task even for no items, since a list may exist when it is empty.
            catalog.batches = piece::cut(catalog.items(), |bytes| self.layout.sizes.held(bytes));
            catalog.batches.resize(catalog.batches.len().max(1), 0..0);
            match shuffle::cut_buckets(self.work, &catalog, &generation.recipe.rules).await? {
                Ok(cut) => {
                    (catalog.bucket_starts, generation.totals.duplicates) = (cut.starts, cut.grouped_rows);
                    generation.catalog = Some(self.work.save(generation.id, "catalog", &catalog).await?);
                    return Ok(CandidatePhase::Shuffling { round: 0, tasks: catalog.batches.len() }.into());
                }
                Err(too_long) => flaw = Some(too_long),
            }
        }
        self.conclude(generation, catalog, flaw).await
    }

    /// Once all tasks of a round of the shuffle are done. After the last, `generation` has its lists.
    pub async fn end_round(&self, generation: &mut Generation, round: usize, tasks: usize) -> Result<Judged> {
        if round + 1 < Shuffle::of(tasks).rounds() {
            return Ok(CandidatePhase::Shuffling { round: round + 1, tasks }.into());
        }
        let lists = results::read_all(self.work, generation.id, Phase::Shuffling { round, tasks }.steps()).await?;
        let catalog = Catalog { lists, bucket_starts: Vec::new(), ..self.work.catalog(generation).await? };
        self.conclude(generation, catalog, None).await
    }

    /// What the counts alone show.
    fn count(&self, generation: &mut Generation, catalog: &Catalog) -> Option<DataError> {
        let Generation { recipe, totals, warnings, prune_doubt, sightings, .. } = generation;
        let (parts, tallies, counts) = (&self.layout.parts, catalog.tallies(), catalog.counts());
        *totals = Totals { parts: parts.len() as u64, counts, duplicates: 0, reports: counts.accepted };
        *sightings = MemberUsage::merge(catalog.segments().map(|it| &it.sightings));
        let corrupt = catalog.pieces.iter().flat_map(|piece| &piece.corrupt).next();
        let outputs = catalog.reports().chain(catalog.items()).map(|(_, it)| it.count).sum();
        if let Some(flaw) =
            DataError::find(parts, corrupt, &tallies, outputs, &recipe.rules).filter(|_| !self.is_public_already)
        {
            return Some(flaw);
        }
        if counts.rejected > 0 {
            warnings.push(Warning::Rejected { count: counts.rejected, example: RejectedRow::of(parts, &tallies) });
        } else if counts.accepted == 0 {
            warnings.push(if counts.filtered == 0 { Warning::NoRows } else { Warning::AllFiltered });
        }
        if tallies.iter().any(|part| part.counts.rejected > part.nameless) {
            prune_doubt.get_or_insert(PruneDoubt::UnreadableLines);
        }
        None
    }

    /// Once the catalog has all reports, or a flaw has been found.
    async fn conclude(
        &self,
        generation: &mut Generation,
        mut catalog: Catalog,
        mut flaw: Option<DataError>,
    ) -> Result<Judged> {
        let mut index = None;
        if flaw.is_none() {
            let index = index.insert(StoredRows::of_reports(self.work, &catalog).index(LetterCase::Matters).await?);
            flaw = self.compare_names(generation, &mut catalog, index).await?;
        }
        catalog.batches = piece::cut(catalog.reports(), |bytes| self.layout.sizes.batch(bytes));
        generation.batches = catalog.batches.len();
        generation.catalog = Some(self.work.save(generation.id, "catalog", &catalog).await?);
        Ok(Judged { phase: flaw.map_or(CandidatePhase::Passed, CandidatePhase::Bad), index })
    }

    async fn compare_names(
        &self,
        generation: &mut Generation,
        catalog: &mut Catalog,
        index: &Index,
    ) -> Result<Option<DataError>> {
        let Generation { recipe: Recipe { rules, .. }, totals, warnings, contents, .. } = generation;
        catalog.losers = index.losers().clone();
        (totals.reports, totals.duplicates) = (index.reports().len() as u64, totals.duplicates + index.losers().len());
        let rows = StoredRows::of_reports(self.work, catalog);
        let mut flaws =
            Vec::from_iter(collisions::given_twice(&rows, index, rules).await?.map(DataError::NameGivenTwice));
        match (collisions::shared(&rows, index, rules).await?, rules.duplicates) {
            (Some(shared), Duplicates::Fail) => flaws.push(DataError::SharedNames(shared)),
            (shared, _) => warnings.extend(shared.map(Warning::SharedNames)),
        }
        if let Some(clash) = collisions::clash(&rows, index, rules, self.destination).await? {
            if rules.name_rules().may_allow_a_file_as_a_folder() {
                warnings.push(Warning::NameClash(clash))
            } else {
                flaws.push(DataError::NameClash(clash))
            }
        }
        let flaw = flaws.into_iter().next().filter(|_| !self.is_public_already);
        *contents = flaw.is_none().then(|| index.contents(rules));
        Ok(flaw)
    }
}
