//! Makes a snapshot from a snapshot, less some members and rows. It needs no source.
//!
//! A row has the same line in all bundles of its segment, so finding it in one endpoint finds it in all. Bundles that
//! have nothing to lose are shared with the first snapshot. The lists whose items have changed are made again.

use std::collections::BTreeSet;
use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::assemble::Assembler;
use super::build::{Assembled, BuildSettings};
use super::checks::Checks;
use super::document::{Snapshot, SnapshotId};
use super::entries::{Bundled, Bundler, Entry};
use super::name_hash::LetterCase;
use super::piece::{Bundle, Piece, Segment};
use super::row_set::RowSet;
use super::stored_rows::StoredRows;
use super::tally::PartTally;
use super::totals::Totals;
use crate::mapping::{Item, MemberUsage, Profile, Redactor, RowFinder, Setting, Shaping, Visibility, Withdrawn};
use crate::telemetry::Progress;
use crate::work::{Result, WorkArea, envelope, stored_list};

const SEGMENTS_AT_ONCE: usize = 4;

/// What a snapshot has to lose.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reduction {
    /// Only the members that all of these show stay.
    pub members: Vec<Visibility>,
    pub rows: Withdrawn,
}

#[derive(Clone, Debug)]
pub struct Reduced {
    pub snapshot: SnapshotId,
    pub totals: Totals,
    /// Whether any row had one of the members.
    pub has_lost_members: bool,
}

pub struct Reducer<'a> {
    pub work: &'a WorkArea,
    pub epoch: u64,
    pub checks: &'a Checks,
    pub case: LetterCase,
    pub reduction: &'a Reduction,
    /// The members that earlier reductions have left.
    pub hidden_before: &'a [Visibility],
    pub progress: &'a Progress,
}

/// What is done to each segment.
struct SegmentReducer<'a> {
    work: &'a WorkArea,
    epoch: u64,
    shaping: &'a Shaping,
    finders: Vec<RowFinder<'a>>,
    /// For each endpoint, its redactor if it needs one.
    redactors: Vec<Option<Redactor<'a>>>,
    has_lost_members: AtomicBool,
    excluded_members_found: Mutex<BTreeSet<String>>,
}

impl Reducer<'_> {
    pub async fn reduce(&self, id: &SnapshotId) -> Result<Reduced> {
        let Self { work, epoch, checks, reduction: Reduction { members, rows }, .. } = *self;
        let (old, catalog) = id.open(work).await?;
        let shaping = &old.rules.shaping;
        let reducer = SegmentReducer {
            work,
            epoch,
            shaping,
            finders: rows.finders(shaping, self.hidden_before)?,
            redactors: shaping.endpoints.iter().map(|endpoint| Redactor::new(shaping, endpoint, members)).collect(),
            has_lost_members: AtomicBool::new(false),
            excluded_members_found: Mutex::default(),
        };
        let pieces = reducer.reduce_all(catalog.pieces.clone()).await?;

        let (layout, settings) =
            (work.load(&old.layout).await?, BuildSettings { rules: &old.rules, checks, withdrawn: rows });
        let mut assembler = Assembler::new(work, epoch, (&layout, &old.layout), settings, self.case);
        assembler.is_public_already = true;
        assembler.first_task = xxh3_64(envelope::to_json(&(id, self.reduction)).as_bytes()) as usize >> 1;
        let Assembled { totals, outcome } =
            assembler.finish(assembler.assemble(pieces, &catalog.lists).await?, self.progress).await?;
        // Less data can be bad only if its entries are not what they were.
        let assembled = outcome.into_snapshot().map_err(|_| work.damaged(&old.catalog))?;

        let (mut new, index) = (assembled.load(work).await?, assembler.index_of(&assembled).await?);
        let old_reports = StoredRows::of_reports(work, &catalog);
        let gone = old_reports.names().try_filter(|name| ready(index.find(name).is_none()));
        let hidden_names = stored_list::read(work, &old.hidden_names).chain(gone).boxed();
        new.hidden_names = stored_list::append(work, epoch, new.hidden_names, hidden_names).await?;
        new.profile = self.reduce_profile(&old).await?;
        // The guards hold data that would make one of these public again.
        let excluded = reducer.excluded_members_found.into_inner().into_iter();
        new.member_usage = old.member_usage.clone();
        new.member_usage
            .extend(excluded.map(|it| MemberUsage { is_seen: true, ..MemberUsage::unseen(Setting::Exclude, it) }));

        let (snapshot, document) = new.document(epoch, assembled.digest);
        work.save_document(&document).await?;
        Ok(Reduced { snapshot, totals, has_lost_members: reducer.has_lost_members.into_inner() })
    }

    /// Withdrawn rows stay in the figures.
    async fn reduce_profile(&self, old: &Snapshot) -> Result<Option<String>> {
        let members = &self.reduction.members;
        let Some(name) = old.profile.as_ref().filter(|_| !members.is_empty()) else { return Ok(old.profile.clone()) };
        let mut profile: Profile = self.work.load(name).await?;
        profile.retain(&|path| members.iter().all(|it| it.may_show(path, &old.rules.shaping.selection.fields)));
        self.work.save(self.epoch, "whole-profile", &profile).await.map(Some)
    }
}

impl SegmentReducer<'_> {
    async fn reduce_all(&self, mut pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let segments = Vec::from_iter(pieces.iter().flat_map(|it| &it.segments).cloned());
        let reduced: Vec<_> =
            stream::iter(segments).map(|it| self.reduce(it)).buffered(SEGMENTS_AT_ONCE).try_collect().await?;
        let mut reduced = reduced.into_iter();
        for piece in &mut pieces {
            for (segment, new) in
                piece.segments.iter_mut().zip(reduced.by_ref()).filter_map(|(old, new)| Some((old, new?)))
            {
                // The piece is no longer what its parts give, so no later snapshot may take it over.
                (*segment, piece.inputs) = (new, None);
            }
        }
        Ok(pieces)
    }

    /// `None` if the segment has nothing to lose.
    async fn reduce(&self, mut segment: Segment) -> Result<Option<Segment>> {
        let mut lines = RowSet::default();
        for (finder, bundle) in self.finders.iter().filter_map(|it| Some((it, segment.outputs.get(it.endpoint)?))) {
            let note = |entry: Entry, body: &[u8]| {
                lines.extend(
                    finder
                        .finds(entry.name, self.shaping.endpoints[finder.endpoint].row_in(body))
                        .then_some(entry.line),
                )
            };
            self.each_row(bundle, finder.needs_bodies(), note).await?;
        }
        let mut has_changed = !lines.is_empty();
        for (endpoint, bundle) in segment.outputs.iter_mut().enumerate() {
            if let Some(reduced) = self.reduce_bundle(bundle, endpoint, &lines).await? {
                (*bundle, has_changed) = (reduced, true);
            }
        }
        let mut first_line = 0;
        for PartTally { counts, .. } in &mut segment.tally {
            let withdrawn = lines.range_cardinality(first_line..first_line + counts.total_lines as u32);
            (counts.accepted, counts.withdrawn) = (counts.accepted - withdrawn, counts.withdrawn + withdrawn);
            first_line += counts.total_lines as u32;
        }
        Ok(has_changed.then_some(segment))
    }

    /// `None` if the bundle has none of these lines, and no member to lose.
    async fn reduce_bundle(&self, bundle: &Bundle, endpoint: usize, lines: &RowSet) -> Result<Option<Bundle>> {
        let (redactor, is_list) = (&self.redactors[endpoint], self.shaping.endpoints[endpoint].list.is_some());
        let has_lines =
            !lines.is_empty() && bundle.load_entries(self.work).await?.iter().any(|it| lines.contains(it.line));
        if !has_lines && redactor.is_none() {
            return Ok(None);
        }
        let (mut bundler, mut found, mut has_lost_members) = (Bundler::default(), BTreeSet::new(), false);
        let add = |Entry { name, line, .. }: Entry, stored: &[u8]| {
            let body = redactor.as_ref().map_or(Some(stored.into()), |it| it.redact(stored, &mut found));
            has_lost_members |= body.as_deref() != Some(stored);
            match (body.filter(|_| !lines.contains(line)), is_list) {
                (None, _) => {}
                (Some(body), true) => bundler.add_item(name, &Item::new(line, body)),
                (Some(body), false) => bundler.add_report(name, &body, line, None, self.shaping),
            }
        };
        self.each_row(bundle, true, add).await?;
        self.excluded_members_found.lock().extend(found);
        self.has_lost_members.fetch_or(has_lost_members, Ordering::Relaxed);
        if has_lines || has_lost_members {
            Bundle::save(
                self.work,
                self.epoch,
                Bundled { filtered: bundle.filtered, ..bundler.take() },
                None,
                &Default::default(),
            )
            .await
            .map(Some)
        } else {
            Ok(None)
        }
    }

    /// Without `needs_bodies`, each body is empty.
    async fn each_row(&self, bundle: &Bundle, needs_bodies: bool, mut visit: impl FnMut(Entry, &[u8])) -> Result<()> {
        let (entries, stored) =
            (bundle.load_entries(self.work).await?, StoredRows::new(self.work, std::iter::once((None, bundle))));
        let wanted = RowSet::of(0..if needs_bodies { stored.count() } else { 0 });
        let (mut rows, mut next) = (stored.read(&wanted).fuse(), 0);
        while let Some(entry) = entries.next_from(&mut next) {
            visit(entry, &rows.try_next().await?.map(|row| row.json).unwrap_or_default());
        }
        Ok(())
    }
}
