//! Deletes what the state no longer refers to.
//!
//! It needs no claim. An epoch that has lost its place in the state never gets it back, and a candidate takes over only
//! what the state lists, so a file that one state has no use for is of no use to any later one.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::error::{Result, unless_damaged};
use super::state_file;
use crate::release::{Fate, State};
use crate::snapshot::Catalog;
use crate::work::{FOLDER, WorkArea, claim_record};

/// All that a state needs to stay.
#[derive(PartialEq)]
struct Needed {
    /// Later epochs are unknown to this state.
    last_epoch: u64,
    epochs_under_way: BTreeSet<u64>,
    files: BTreeSet<String>,
    /// Each with whether its rows are needed, or only their entries.
    catalogs: BTreeSet<(String, bool)>,
    /// The claims of this epoch and later ones say which writes may still land.
    last_started: u64,
}

impl Needed {
    fn of(state: &State) -> Self {
        let latest = state.ledger.latest.as_ref();
        let whole = || {
            let past = state.with_fate(Fate::may_be_published);
            state.current_generations().chain(past).chain(latest.map(|it| &it.generation))
        };
        let candidate = state.candidate.iter().filter(|it| !it.has_no_room());
        let catalogs =
            whole().filter_map(|it| it.catalog.clone()).chain(candidate.clone().filter_map(|it| it.donor.clone()));
        let compared_with = state.with_fate(|fate| !fate.may_be_published()).filter_map(|it| it.catalog.clone());
        let live_epochs =
            state.live.iter().flat_map(|it| [Some(it.epoch), it.compared.as_ref().map(|_| it.generation.id)]);
        let reviews =
            whole().chain(state.with_fate(|_| true)).flat_map(|it| it.profile.iter().chain(&it.known_members));
        let lists =
            state.published.iter().map(|it| &it.deleted_names).chain([&state.ledger.leftovers, &state.ledger.deleted]);
        Self {
            last_epoch: state.epoch,
            epochs_under_way: candidate.map(|it| it.generation.id).chain(live_epochs.flatten()).collect(),
            files: lists.flat_map(|it| &it.blobs).chain(whole().map(|it| &it.layout)).chain(reviews).cloned().collect(),
            catalogs: catalogs.map(|name| (name, true)).chain(compared_with.map(|name| (name, false))).collect(),
            last_started: latest.map_or(0, |it| it.epoch),
        }
    }

    fn is_over(&self, epoch: u64) -> bool {
        epoch <= self.last_epoch && !self.epochs_under_way.contains(&epoch)
    }
}

pub async fn tidy(work: &WorkArea, state: &State) -> Result<()> {
    let needed = Needed::of(state);
    let catalogs = try_join_all(Vec::from_iter(needed.catalogs.iter().map(|(name, _)| readable(work, name))));
    let (mut files, catalogs) = futures::try_join!(work.list_all(FOLDER), catalogs)?;
    let (mut listed, mut unknown_until) = (BTreeSet::from_iter(&needed.files), None);
    for ((name, needs_rows), catalog) in needed.catalogs.iter().zip(&catalogs) {
        listed.insert(name);
        match catalog {
            Some(catalog) => listed.extend(catalog.index_files().chain(catalog.data_files().filter(|_| *needs_rows))),
            // It may have gone because this state is old, and then a later generation may have its pieces.
            None => unknown_until = unknown_until.max(epoch_in(name)),
        }
    }
    files.retain(|file| {
        let is_needed = |epoch| match claim_record::task_of(&file.name) {
            Some(task) => task.step.is_live() && epoch >= needed.last_started,
            None => listed.contains(&file.name) || Some(epoch) <= unknown_until,
        };
        epoch_in(&file.name).is_some_and(|epoch| needed.is_over(epoch) && !is_needed(epoch))
    });
    work.delete_all(files).await?;
    if needed.epochs_under_way.is_empty() {
        work.storage().sweep().await?;
    }
    state_file::update(work, |state| state.untidy, |state| state.untidy = Needed::of(state) != needed).await.map(drop)
}

async fn readable(work: &WorkArea, name: &str) -> Result<Option<Catalog>> {
    unless_damaged(work.load(name).await)
}

/// Whatever belongs to an epoch has that number at the start of its name within a folder of `_state/`.
fn epoch_in(name: &str) -> Option<u64> {
    name.strip_prefix(FOLDER)?.split_once('/')?.1.split_once(['-', '/'])?.0.parse().ok()
}

/// The highest epoch that has left anything, so that none is used twice even if the state was deleted.
pub async fn last_epoch_in(work: &WorkArea) -> Result<u64> {
    Ok(work.list_all(FOLDER).await?.iter().filter_map(|file| epoch_in(&file.name)).max().unwrap_or(0))
}
