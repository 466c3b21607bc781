//! Format 1, where all generations shared the copies at the top level. Its last is converted from those.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::Migration;
use super::format_2_files::OldLayout;
use super::old_settings::{OldRules, Recipe, RulesV1};
use super::old_state::{Candidate, Generation, Past, Phase, Published, Role, State, Waiver, Writer};
use crate::compat::nuget::top_level::OwnNames;
use crate::cursor::Timestamp;
use crate::deploy::Scope;
use crate::mapping::NONE_WITHDRAWN;
use crate::release::{Adoption, HistoryEntry, Options, Pruning, PruningPutOff};
use crate::snapshot::{
    BuildSettings, BuiltSegment, Bundled, Catalog, Counts, DataError, Detail, Entry, Layout, LetterCase, PartTally,
    Piece, Rejection, RowSet, Segment, Sizes, StoredRows, Totals, hash_of,
};
use crate::source::{Fingerprint, Part, Place};
use crate::storage::{Time, Version, optional};
use crate::work::{Error, REQUESTS_AT_ONCE, Result};

/// Format 1 kept its results and its index here.
const EPOCHS: &str = "_state/epochs/";

/// What is known of the generation that format 1 published.
pub struct OldIndex {
    pub parts: Vec<Part>,
    /// Whether it left an index, under the epoch in which it was live.
    pub indexed: bool,
    /// Whether the copies at the top level are still its own.
    pub has_copies: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StateV1 {
    epoch: u64,
    phase: OldPhase,
    generation: OldGeneration,
    rules: RulesV1,
    destination: String,
    forced: bool,
    adoption: Option<OldAdoption>,
    began: Time,
    totals: Totals,
    distrust_until: Option<Time>,
    published: Option<PublishedV1>,
    history: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum OldPhase {
    Staging,
    Staged,
    Checking,
    Publishing,
    Done,
    Bad(String),
}

#[derive(Deserialize)]
struct OldGeneration {
    marker: Version,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct OldAdoption {
    done: BTreeSet<usize>,
    finished: Option<Counts>,
}

#[derive(Deserialize)]
struct PublishedV1 {
    epoch: u64,
    generation: OldGeneration,
    rules: RulesV1,
    totals: Totals,
    indexed: bool,
}

#[derive(Default, Deserialize)]
struct OldTally {
    #[serde(flatten)]
    counts: Counts,
    rejections: Vec<Rejection>,
    segments: u32,
}

impl Migration<'_> {
    /// `None` if it is damaged.
    pub(super) async fn of_format_1(&self, stored: &[u8]) -> Result<Option<State>> {
        let Ok(old) = serde_json::from_slice::<StateV1>(stored) else { return Ok(None) };
        if !self.work.is_scratch() {
            let parts = old.published.iter().flat_map(|it| &it.generation.parts).chain(&old.generation.parts);
            OwnNames::read(self.work)
                .await?
                .add(self.work, Vec::from_iter(parts.map(|part| part.name.clone())))
                .await?;
        }
        let (distrust_until, history) = (old.distrust_until, old.history.clone());
        let mut state =
            State { epoch: old.epoch + 1, last_number: old.epoch, distrust_until, history, ..State::default() };
        if let Some(PublishedV1 { epoch, generation, rules, totals, indexed }) = &old.published {
            let entry = state.history.iter_mut().rfind(|entry| entry.published);
            let deleted = entry.map_or(0, |entry| {
                entry.generation = Some(*epoch);
                entry.pruned
            });
            let published = Published::of(self.generation(&old, *epoch, generation, rules, *totals), *epoch);
            state.published = Some(Published {
                written: totals.counts.accepted.saturating_sub(totals.duplicates),
                deleted,
                ..published
            });
            let (parts, has_copies) = (generation.parts.clone(), matches!(old.phase, OldPhase::Done));
            self.bring_over_published(&mut state, OldIndex { parts, indexed: *indexed, has_copies }).await?;
        }
        state.candidate = self.last_generation(&old).await?;
        Ok(Some(state))
    }

    /// Format 1 did not store whether to prune, so the present settings say.
    fn generation(
        &self,
        state: &StateV1,
        number: u64,
        old: &OldGeneration,
        rules: &RulesV1,
        totals: Totals,
    ) -> Generation {
        let present = self.settings;
        let prune = present.serving.pruning != Pruning::Off && !present.holding.switches.left_behind_reports;
        let rules = OldRules::of_format_1(rules, present);
        let (layout, path, catalog, contents, member_usage, profile, known_members, warnings) = Default::default();
        Generation {
            number,
            id: number,
            time: Timestamp::clamped(old.marker.modified),
            marker: Some(old.marker.etag.clone()),
            fingerprint: Fingerprint::of(&old.parts),
            recipe: Recipe::of_format_1_or_2(rules, state.destination.clone(), prune, &present.destination),
            size: old.parts.iter().map(|part| part.size).sum(),
            totals,
            pruning_put_off: Some(PruningPutOff::EarlierRelease),
            layout,
            path,
            catalog,
            contents,
            member_usage,
            profile,
            known_members,
            warnings,
        }
    }

    /// `None` if it is the published one, or has to be read from the source again.
    async fn last_generation(&self, old: &StateV1) -> Result<Option<Candidate>> {
        let parts = old.generation.parts.clone();
        let mut generation = self.generation(old, old.epoch, &old.generation, &old.rules, old.totals);
        generation.id += 1;
        let (adoption, inherited) = match &old.adoption {
            Some(OldAdoption { finished: Some(_), .. }) => (Some(Adoption::Finished), (0..parts.len()).collect()),
            Some(OldAdoption { done, .. }) => (Some(Adoption::Partial), done.clone()),
            None => (None, BTreeSet::new()),
        };
        let layout = OldLayout { parts, inherited, ..OldLayout::default() };
        let phase = match &old.phase {
            OldPhase::Staging | OldPhase::Done => None,
            OldPhase::Staged | OldPhase::Checking | OldPhase::Publishing => {
                self.build_from_copies(&mut generation, layout, adoption == Some(Adoption::Finished)).await?
            }
            OldPhase::Bad(words) => {
                let parts = self.save_layout(&mut generation, layout).await?.parts.len();
                let tally = self.tallies(old.epoch, parts).await?.into_iter().map(|(tally, _)| tally).collect();
                self.save_catalog(&mut generation, parts, Segment { tally, ..Segment::default() }, RowSet::default())
                    .await?;
                Some(Phase::Bad(DataError::Described(words.clone())))
            }
        };
        let (began, forced) = (old.began, old.forced);
        let (skip_unchanged, keep_generations) = (self.skip_unchanged && !forced, self.keep_generations);
        let options = Options { began, forced, skip_unchanged, keep_generations, adoption };
        // Format 1 had no guards, and no record of its files.
        Ok(phase.map(|it| Candidate {
            waiver: Waiver::Approval,
            protected: true,
            ..Candidate::new(generation, it, options)
        }))
    }

    /// Converts the copies at the top level. `None` if one is gone or has changed.
    pub(super) async fn build_from_copies(
        &self,
        generation: &mut Generation,
        old: OldLayout,
        is_public_already: bool,
    ) -> Result<Option<Phase>> {
        let (parts, listing) = (self.save_layout(generation, old).await?.parts, self.old_work.list_level("").await?);
        let copied = |part: Part| {
            let copy = listing.find(&part.name).filter(|copy| copy.size == part.size)?;
            Some(Part { etag: copy.version.etag.clone(), ..part })
        };
        let Some(copies) = parts.into_iter().map(copied).collect() else { return Ok(None) };
        let rules = &generation.recipe.rules;
        let settings = BuildSettings { rules: &rules.rules(), checks: &rules.checks(), withdrawn: &NONE_WITHDRAWN };
        let layout = Layout::new(copies, Place::default(), Sizes::USUAL, settings, !self.work.is_scratch(), &[]);
        self.build(generation, &layout, None, is_public_already).await.map(Some)
    }

    /// It can be restored only if its copies are still there.
    pub(super) async fn bring_over_published(&self, state: &mut State, old: OldIndex) -> Result<()> {
        let Some(Published { generation, epoch, .. }) = &mut state.published else { return Ok(()) };
        let (parts, layout) = (old.parts.clone(), || OldLayout { parts: old.parts.clone(), ..OldLayout::default() });
        if old.has_copies && self.build_from_copies(generation, layout(), true).await?.is_some() {
            state
                .past
                .push(Past { generation: generation.clone(), role: Role::Kept { epoch: *epoch, was_undone: false } });
        } else {
            self.save_layout(generation, layout()).await?;
            if !old.indexed || !self.name_the_index(generation, *epoch, &parts).await? {
                return Ok(());
            }
        }
        state.ledger.latest.get_or_insert(Writer { generation: generation.clone(), epoch: *epoch });
        Ok(())
    }

    /// That index has only the hash of each name, so the names are taken from the destination. False if it is damaged.
    async fn name_the_index(&self, generation: &mut Generation, epoch: u64, parts: &[Part]) -> Result<bool> {
        let scope = Scope::new(&generation.recipe.rules.rules(), LetterCase::Matters);
        let (mut names, mut pages) = (HashMap::new(), self.destination.pages(&scope, false, None).boxed());
        while let Some(page) = pages.try_next().await? {
            names.extend(page.blobs.into_iter().map(|file| (hash_of(&file.name), file.name)));
        }
        let (mut entries, mut tally, mut lines_before) = (Vec::new(), Vec::new(), 0);
        for (part, (counted, files)) in self.tallies(epoch, parts.len()).await?.into_iter().enumerate() {
            let mut rows = 0;
            for file in 0..files {
                let stored =
                    optional(self.old_work.storage().get(&format!("{EPOCHS}{epoch}/index/{part}-{file}")).await)?;
                for (hash, line, md5) in
                    stored.iter().flat_map(|it| it.body.as_chunks::<32>().0).filter_map(split_entry)
                {
                    let name = names
                        .entry(hash)
                        .or_insert_with(|| format!("(the report from line {line} of {})", parts[part].name));
                    let line = (lines_before + line).saturating_sub(1);
                    Entry { line, offset: 0, length: 0, checksum: 0, detail: Detail::of_report(md5), name }
                        .write(&mut entries);
                    rows += 1;
                }
            }
            if rows != counted.counts.accepted {
                return Ok(false);
            }
            lines_before += counted.counts.total_lines as u32;
            tally.push(counted);
        }
        let count = tally.iter().map(|it| it.counts.accepted).sum();
        let built = BuiltSegment {
            tally,
            outputs: vec![Bundled { entries, count, ..Bundled::default() }],
            ..BuiltSegment::default()
        };
        let segment =
            Segment::save(self.work, generation.id, built, Some(&Default::default()), &Default::default()).await?;
        let catalog = Catalog::of(
            vec![Piece { segments: vec![segment.clone()], ..Piece::default() }],
            &generation.recipe.rules.rules().shaping,
        );
        let index = StoredRows::of_reports(self.work, &catalog).index(LetterCase::Matters).await?;
        self.save_catalog(generation, parts.len(), segment, index.losers().clone()).await.map(|()| true)
    }

    /// Saves the catalog of a generation whose rows are gone.
    async fn save_catalog(
        &self,
        generation: &mut Generation,
        parts: usize,
        segment: Segment,
        losers: RowSet,
    ) -> Result<()> {
        let piece = Piece { parts: 0..parts, segments: vec![segment], ..Piece::default() };
        let catalog = Catalog { losers, ..Catalog::of(vec![piece], &generation.recipe.rules.rules().shaping) };
        generation.catalog = Some(self.work.save(generation.id, "catalog", &catalog).await?);
        Ok(())
    }

    /// What the check found in each part, and how many files its index has. A part that was not checked has nothing.
    async fn tallies(&self, epoch: u64, parts: usize) -> Result<Vec<(PartTally, u32)>> {
        let read = |part| async move {
            let stored =
                optional(self.old_work.storage().get(&format!("{EPOCHS}{epoch}/done/check-{part}.json")).await)?;
            let OldTally { counts, rejections, segments } =
                stored.and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default();
            Ok::<_, Error>((PartTally { part, counts, rejections, ..PartTally::default() }, segments))
        };
        stream::iter(0..parts).map(read).buffered(REQUESTS_AT_ONCE).try_collect().await
    }
}

fn split_entry(entry: &[u8; 32]) -> Option<([u8; 12], u32, [u8; 16])> {
    Some((*entry.first_chunk()?, u32::from_be_bytes(*entry[12..].first_chunk()?), *entry.last_chunk()?))
}
