//! Compares a listing of the destination with an index, and with the names that the job owns.
//!
//! The guards, the plan, the dry runs, `split` and `verify` all ask it.

use std::collections::HashMap;

use futures::{TryStreamExt, stream};

use super::deployer::Deployer;
use super::destination::{Destination, ReportHeaders};
use super::documents;
use super::ledger::{self, Leftover};
use super::listing::{Canary, Compared};
use super::scope::Scope;
use super::settled::Expected;
use super::state::DeployState;
use super::target::Target;
use crate::mapping::{Rules, Shaping};
use crate::snapshot::{Impact, Index, NameHash, RowSet};
use crate::storage::{Blob, Time};
use crate::work::{Result, WorkArea, stored_list};

/// What a file in the destination that the template could name turns out to be.
#[derive(Clone, Copy, PartialEq)]
pub enum FileState {
    Unchanged,
    OtherHeaders,
    OtherBody,
    /// A report of the job's that no row gives any more, with the last epoch that had it. An adopted one has none.
    Stale(Option<u64>),
    /// It only fits the template.
    Others,
}

pub struct Comparer<'a> {
    index: &'a Index,
    shaping: &'a Shaping,
    headers: ReportHeaders<'a>,
    pub scope: Scope,
    adopts: bool,
    /// The rows whose names the job owns.
    owned: RowSet,
    /// The job's other names in the scope, each with the last epoch that had it.
    leftovers: HashMap<NameHash, u64>,
    /// The last epoch of each of the job's names that an earlier template gave, and that no listing shows.
    pub unlisted: Vec<u64>,
    left_behind_before: u64,
    expected: Expected,
    owned_documents: Vec<&'a str>,
    /// A report of this time or older counts as different, since a late write may still replace it.
    pub may_replace_up_to: Option<Time>,
    pub unchanged: RowSet,
    pub different: RowSet,
    pub impact: Impact,
}

impl<'a> Comparer<'a> {
    /// A comparer with no record of the job's files. `index` must match names as the destination does.
    pub fn new(index: &'a Index, rules: &'a Rules, cache_control: &'a Option<String>) -> Self {
        Self {
            index,
            shaping: &rules.shaping,
            headers: ReportHeaders::new(&rules.shaping, cache_control),
            scope: Scope::new(rules, index.letter_case()),
            adopts: false,
            owned: RowSet::default(),
            leftovers: HashMap::new(),
            unlisted: Vec::new(),
            left_behind_before: 0,
            expected: Expected::default(),
            owned_documents: Vec::new(),
            may_replace_up_to: None,
            unchanged: RowSet::default(),
            different: RowSet::default(),
            impact: Impact::default(),
        }
    }

    /// A comparer that knows the job's files. `rules` and `index` are those of the target's snapshot.
    pub async fn of(
        work: &WorkArea,
        state: &DeployState,
        target: &'a Target,
        rules: &'a Rules,
        index: &'a Index,
    ) -> Result<Self> {
        let (ledger, adopts) = (&state.ledger, target.adopts);
        let mut comparer = Self {
            adopts,
            left_behind_before: ledger.left_behind_before,
            ..Self::new(index, rules, &target.cache_control)
        };
        let Some(latest) = ledger.latest_in(&target.destination) else { return Ok(comparer) };
        if let Some(settled) = &ledger.settled {
            comparer.expected = settled.expected(work, target, index).await?;
        }
        let mut leftovers = ledger::read(work, &ledger.leftovers, |_| true);
        while let Some(Leftover(name, epoch)) = leftovers.try_next().await? {
            comparer.own(&name, epoch);
        }
        let mut deleted = ledger::read(work, &state.late_writes.deleted, |_| true);
        while let Some(Leftover(name, _)) = deleted.try_next().await? {
            comparer.own_if_written(&name);
        }
        if latest.snapshot == target.snapshot {
            (comparer.owned, comparer.owned_documents) = (index.winners(), rules.shaping.documents().collect());
        } else {
            ledger::each_name(work, &latest.snapshot, |name| comparer.own(name, latest.epoch)).await?;
        }
        Ok(comparer)
    }

    /// The impact so far, with any file of someone else's that a document would replace.
    pub async fn into_impact(mut self, destination: &Destination) -> Result<Impact> {
        for (name, start) in documents::starts(self.shaping) {
            if !(self.adopts || self.owned_documents.contains(&name))
                && let Some((false, etag)) = destination.starts_with(name, start.as_bytes()).await?
            {
                self.impact.add_in_the_way(name, &etag);
            }
        }
        Ok(self.impact)
    }

    /// False if the snapshot has no file of this name.
    fn own_if_written(&mut self, name: &str) -> bool {
        let (case, report) = (self.index.letter_case(), self.index.find(name));
        let document = self.shaping.documents().find(|it| case.hash_of(it) == case.hash_of(name));
        self.owned.extend(report.map(|it| it.row));
        self.owned_documents.extend(document);
        report.is_some() || document.is_some()
    }

    fn own(&mut self, name: &str, epoch: u64) {
        if self.own_if_written(name) {
            return;
        }
        if self.scope.holds(name) {
            self.leftovers.insert(self.index.letter_case().hash_of(name), epoch);
        } else {
            self.unlisted.push(epoch);
            self.count_stale(name, Some(epoch));
        }
    }

    pub fn owns_every_name(&self) -> bool {
        self.owned.len() == self.index.reports().len() as u64
    }

    /// Headers that a listing does not show then count as right.
    pub fn trust_unlisted_headers(&mut self) {
        self.expected = Expected::with_right_headers(self.index);
    }

    /// The page's files, each with an MD5 that says whether it has its report's body.
    async fn hashed(&self, destination: &Destination, mut files: Vec<Blob>) -> Result<Vec<Blob>> {
        if self.expected.gives_hashes(destination.capabilities()) {
            self.expected.fill_in_hashes(destination, self.index, self.scope.longest_report, &mut files).await?;
        }
        Ok(files)
    }

    fn see(&mut self, file: &Blob, destination: &Destination) -> FileState {
        let Some(report) = self.index.find(&file.name) else {
            let epoch = self.leftovers.get(&self.index.letter_case().hash_of(&file.name)).copied();
            if epoch.is_none() && !self.adopts {
                self.impact.others.add(&file.name);
                return FileState::Others;
            }
            self.count_stale(&file.name, epoch);
            return FileState::Stale(epoch);
        };
        let has_its_body = file.md5 == Some(report.md5);
        if self.adopts || self.owned.contains(report.row) {
            self.impact.own += 1;
        } else if !has_its_body {
            self.impact.add_in_the_way(&file.name, &file.version.etag);
        }
        let has_its_headers = self
            .headers
            .are_those_of(file)
            .unwrap_or_else(|| self.expected.has_headers(report.row) || !destination.capabilities().keeps_headers);
        let state = if !has_its_headers {
            FileState::OtherHeaders
        } else if !has_its_body || Some(file.version.modified) <= self.may_replace_up_to {
            FileState::OtherBody
        } else {
            FileState::Unchanged
        };
        (if state == FileState::Unchanged { &mut self.unchanged } else { &mut self.different }).insert(report.row);
        state
    }

    fn count_stale(&mut self, name: &str, epoch: Option<u64>) {
        self.impact.own += 1;
        self.impact.add_stale(name, self.shaping);
        if epoch.is_some_and(|epoch| epoch < self.left_behind_before) {
            self.impact.left_behind.add(name);
        }
    }

    /// Sees the whole destination as it is now.
    pub async fn survey(&mut self, destination: &Destination, mut visit: impl FnMut(Blob, FileState)) -> Result<()> {
        let mut pages = std::pin::pin!(destination.pages(
            &self.scope,
            !self.expected.gives_hashes(destination.capabilities()),
            None
        ));
        while let Some(page) = pages.try_next().await? {
            for file in self.hashed(destination, page.blobs).await? {
                let state = self.see(&file, destination);
                visit(file, state);
            }
        }
        Ok(())
    }

    /// Sees the whole destination under a claim, which saves how far that has come. `None` if it was halted.
    pub async fn compare(
        &mut self,
        deployer: Deployer<'_>,
        target: &Target,
        with_hashes: bool,
    ) -> Result<Option<Compared>> {
        let Deployer { work, destination, state, claim, checkpoint } = deployer;
        let (revision, began, may_replace_up_to) = (state.revision, claim.now(), self.may_replace_up_to);
        let resumed =
            checkpoint.compared.lock().clone().filter(|it| it.still_holds(revision, may_replace_up_to, began));
        let impact = self.impact.clone();
        let mut so_far =
            resumed.unwrap_or(Compared { revision, began, may_replace_up_to, impact, ..Compared::default() });
        (self.unchanged, self.impact) = (so_far.unchanged.clone(), so_far.impact.clone());
        let lists_hashes = with_hashes && !self.expected.gives_hashes(destination.capabilities());
        let mut pages = std::pin::pin!(destination.pages(&self.scope, lists_hashes, so_far.next.take()));
        while let Some(page) = pages.try_next().await? {
            let mut stale = Vec::new();
            for file in if with_hashes { self.hashed(destination, page.blobs).await? } else { page.blobs } {
                match self.see(&file, destination) {
                    FileState::Stale(epoch) if target.stale.deletes(epoch) => stale.push(Ok(file.name)),
                    FileState::Unchanged if so_far.canary.is_none() => {
                        so_far.canary = Some(Canary { name: file.name, etag: file.version.etag });
                    }
                    _ => {}
                }
            }
            (so_far.unchanged, so_far.impact) = (self.unchanged.clone(), self.impact.clone());
            so_far.stale = stored_list::append(work, claim.task.epoch, so_far.stale, stream::iter(stale)).await?;
            (so_far.next, so_far.updated) = (page.next, claim.now());
            *checkpoint.compared.lock() = so_far.next.is_some().then(|| so_far.clone());
            if claim.halt.is_cancelled() {
                return Ok(None);
            }
        }
        Ok(Some(so_far))
    }
}
