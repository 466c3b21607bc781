//! Puts the pieces together into a snapshot, unless the data turns out to be bad.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::build::{Assembled, Build, BuildOutcome, BuildSettings};
use super::catalog::{self, Catalog};
use super::checks::Duplicates;
use super::data_error::{DataError, RejectedRow};
use super::document::{Snapshot, SnapshotId};
use super::index::Index;
use super::layout::Layout;
use super::list_plan::{self, ListPlan};
use super::name_hash::LetterCase;
use super::piece::{Bundle, Piece};
use super::shuffle::MadeLists;
use super::shuffle_plan::Shuffle;
use super::stored_rows::{Reports, StoredRows};
use super::totals::{Counts, Totals};
use super::warning::DataWarning;
use super::{collisions, shuffle};
use crate::mapping::{MemberUsage, Profile};
use crate::work::{NewDocument, REQUESTS_AT_ONCE, Result, StoredList, WorkArea, results, stored_list};

pub struct Assembler<'a> {
    pub work: &'a WorkArea,
    pub epoch: u64,
    pub layout: &'a Layout,
    layout_name: &'a str,
    pub settings: BuildSettings<'a>,
    /// How the destination matches names.
    case: LetterCase,
    /// Data that is public already is never bad, as it is too late to stop it.
    pub is_public_already: bool,
    /// So many rejected rows are within any limit.
    pub tolerated_rows: u64,
    /// The number of the first task of its shuffle.
    pub(super) first_task: usize,
    /// The index of the complete snapshot, for a caller that would otherwise make it again.
    index: Mutex<Option<Index>>,
}

impl<'a> Assembler<'a> {
    /// The layout comes with its name in the work area.
    pub fn new(
        work: &'a WorkArea,
        epoch: u64,
        (layout, layout_name): (&'a Layout, &'a str),
        settings: BuildSettings<'a>,
        case: LetterCase,
    ) -> Self {
        let (is_public_already, tolerated_rows, first_task, index) = Default::default();
        Self { work, epoch, layout, layout_name, settings, case, is_public_already, tolerated_rows, first_task, index }
    }

    /// Ends the conversion, which has given these pieces. Those of `earlier_lists` whose items have not changed are taken over.
    pub async fn assemble(&self, pieces: Vec<Piece>, earlier_lists: &[Bundle]) -> Result<Assembled> {
        let BuildSettings { rules, checks, .. } = self.settings;
        let mut catalog = Catalog { first_task: self.first_task, ..Catalog::of(pieces, &rules.shaping) };
        let error =
            DataError::in_counts(&self.layout.parts, &catalog, checks.max_rejected_percent, self.tolerated_rows);
        if let Some(error) = error.filter(|_| !self.is_public_already) {
            return self.give_up(&catalog, error).await;
        } else if !rules.shaping.has_lists() {
            return self.complete(catalog).await;
        }
        let planned = match list_plan::plan(self.work, &catalog, rules, self.layout.sizes, earlier_lists).await? {
            Ok(planned) => planned,
            Err(too_long) => return self.give_up(&catalog, too_long).await,
        };
        (catalog.lists, catalog.grouped_rows) = (planned.taken_over, planned.grouped_rows);
        if planned.plan.units.is_empty() {
            self.complete(catalog).await
        } else {
            self.start_round(0, catalog, planned.plan).await
        }
    }

    async fn start_round(&self, round: usize, catalog: Catalog, plan: ListPlan) -> Result<Assembled> {
        let (tasks, catalog) = (plan.batches.len(), Catalog { list_plan: Some(plan), ..catalog });
        let build = Build::Shuffling { round, tasks, catalog: self.work.save(self.epoch, "catalog", &catalog).await? };
        Ok(Assembled { totals: self.totals(&catalog, None), outcome: BuildOutcome::Unfinished(build) })
    }

    /// Ends a round of the shuffle, whose tasks must all be done.
    pub async fn end_round(&self, round: usize, catalog_name: &str) -> Result<Assembled> {
        let mut catalog: Catalog = self.work.load(catalog_name).await?;
        // An upgrade leaves a catalog that has only its pieces.
        let Some(plan) = catalog.list_plan.take() else { return self.assemble(catalog.pieces, &[]).await };
        let tasks = plan.batches.len();
        if round == 0 && plan.has_slices() {
            let counts = shuffle::count_items(self.work, self.epoch, &catalog, &plan).await?;
            return self.start_round(1, catalog, ListPlan { counts, ..plan }).await;
        } else if round + 1 < Shuffle::of(tasks).rounds() {
            let build = Build::Shuffling { round: round + 1, tasks, catalog: catalog_name.to_owned() };
            return Ok(Assembled { totals: self.totals(&catalog, None), outcome: BuildOutcome::Unfinished(build) });
        }
        let made: Vec<MadeLists> =
            results::read_all(self.work, self.epoch, shuffle::steps_of(&catalog, &plan, round)).await?;
        if let Some(name) = made.iter().find_map(|it| it.too_long.clone()).filter(|_| !self.is_public_already) {
            return self
                .give_up(&catalog, DataError::GroupTooLarge { name, limit: self.settings.rules.reading.max_line_bytes })
                .await;
        }
        catalog.lists.extend(made.into_iter().flat_map(|it| it.bundles));
        self.complete(catalog).await
    }

    /// An index of the complete snapshot that matches names as the destination does.
    pub async fn index_of(&self, snapshot: &SnapshotId) -> Result<Index> {
        let known = self.index.lock().take().filter(|it| it.letter_case() == self.case);
        match known {
            Some(index) => Ok(index),
            None => Ok(Reports::load(self.work, snapshot, self.case).await?.index),
        }
    }

    /// `catalog` has all reports, lists included.
    async fn complete(&self, mut catalog: Catalog) -> Result<Assembled> {
        let all_rows = StoredRows::of_reports(self.work, &catalog);
        let (index, profile) = futures::try_join!(all_rows.index(LetterCase::Matters), self.merge_profiles(&catalog))?;
        catalog.losers = index.losers().clone();
        catalog.batches = catalog::cut(catalog.reports(), |bytes| self.layout.sizes.batch(bytes));
        let (totals, mut warnings) = (self.totals(&catalog, Some(&index)), self.warnings_in_counts(&catalog));
        let collision = self.collision(&catalog, &index, &mut warnings).await?;
        if let Some(error) = collision.filter(|_| !self.is_public_already) {
            return Ok(Assembled { totals, ..self.give_up(&catalog, error).await? });
        }

        let catalog_file = NewDocument::new(self.epoch, "catalog", &catalog);
        let profile_file = profile.map(|profile| NewDocument::new(self.epoch, "whole-profile", &profile));
        let withdrawn_names = Vec::from_iter(self.settings.withdrawn.names().into_iter().cloned());
        let snapshot = Snapshot {
            rules: self.settings.rules.clone(),
            layout: self.layout_name.to_owned(),
            catalog: catalog_file.name.clone(),
            profile: profile_file.as_ref().map(|file| file.name.clone()),
            sample_names: index.sample_names(),
            member_usage: MemberUsage::merge(catalog.segments().map(|it| &it.member_usage)),
            warnings,
            hidden_names: stored_list::append(
                self.work,
                self.epoch,
                StoredList::default(),
                stream::iter(withdrawn_names).map(Ok),
            )
            .await?,
        };
        let (id, snapshot_file) = snapshot.document(self.epoch, index.digest());
        let files = Vec::from_iter([&catalog_file, &snapshot_file].into_iter().chain(&profile_file));
        try_join_all(files.into_iter().map(|file| self.work.save_document(file))).await?;
        *self.index.lock() = Some(index);
        let has_unreadable_lines = catalog.tallies().iter().any(|part| part.counts.rejected > part.nameless);
        Ok(Assembled { totals, outcome: BuildOutcome::Complete { snapshot: id, has_unreadable_lines } })
    }

    async fn give_up(&self, catalog: &Catalog, error: DataError) -> Result<Assembled> {
        let outcome = BuildOutcome::Bad { error, catalog: self.work.save(self.epoch, "catalog", catalog).await? };
        Ok(Assembled { totals: self.totals(catalog, None), outcome })
    }

    /// Until there is an index, each accepted row counts as a report.
    fn totals(&self, catalog: &Catalog, index: Option<&Index>) -> Totals {
        let (parts, counts) = (self.layout.parts.len() as u64, catalog.counts());
        let reports = index.map_or(counts.accepted, |index| index.reports().len() as u64);
        Totals { parts, counts, duplicates: catalog.grouped_rows + catalog.losers.len(), reports }
    }

    async fn merge_profiles(&self, catalog: &Catalog) -> Result<Option<Profile>> {
        if self.settings.profiling().is_none() {
            return Ok(None);
        }
        let names = Vec::from_iter(catalog.segments().flat_map(|it| it.profile.clone()));
        let mut profiles =
            stream::iter(names).map(|name| async move { self.work.load(&name).await }).buffered(REQUESTS_AT_ONCE);
        let mut whole = Profile::default();
        while let Some(profile) = profiles.try_next().await? {
            whole.merge(profile);
        }
        Ok(Some(whole))
    }

    fn warnings_in_counts(&self, catalog: &Catalog) -> Vec<DataWarning> {
        let example = || RejectedRow::of(&self.layout.parts, &catalog.tallies());
        let of_rows = match catalog.counts() {
            Counts { rejected: count @ 1.., .. } => Some(DataWarning::Rejected { count, example: example() }),
            Counts { withdrawn: 1.., .. } => None,
            Counts { accepted: 0, filtered: 0, .. } => Some(DataWarning::NoRows),
            Counts { accepted: 0, .. } => Some(DataWarning::AllFiltered),
            Counts { .. } => None,
        };
        self.layout.ignored.iter().cloned().chain(of_rows).collect()
    }

    /// Returns the first collision of names that makes the data bad, and adds the others to `warnings`.
    async fn collision(
        &self,
        catalog: &Catalog,
        index: &Index,
        warnings: &mut Vec<DataWarning>,
    ) -> Result<Option<DataError>> {
        let (rows, shaping) = (StoredRows::of_reports(self.work, catalog), &self.settings.rules.shaping);
        let mut error = collisions::given_twice(&rows, index, shaping).await?.map(DataError::NameGivenTwice);
        match (collisions::shared(&rows, index, shaping).await?, self.settings.checks.duplicates) {
            (shared, Duplicates::Fail) => error = error.or(shared.map(DataError::SharedNames)),
            (shared, Duplicates::Last) => warnings.extend(shared.map(DataWarning::SharedNames)),
        }
        let clash = collisions::clash(&rows, index, shaping, self.case).await?;
        if shaping.names.may_allow_a_file_as_a_folder() {
            warnings.extend(clash.map(DataWarning::NameClash));
            return Ok(error);
        }
        Ok(error.or(clash.map(DataError::NameClash)))
    }
}
