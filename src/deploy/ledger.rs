//! The names in the destination that are the job's, to replace and to delete.
//!
//! Damage only makes the job forget names. Their files are then someone else's.

use std::collections::HashSet;
use std::future::ready;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::settled::Settled;
use super::state::{DeployState, DeployWarning, Deployment};
use crate::snapshot::{Entry, LetterCase, SnapshotId, StoredRows};
use crate::storage::{Address, Time};
use crate::work::{Error, Result, StoredList, WorkArea, stored_list, unless_damaged};

/// A leftover that is hidden has this in the place of its epoch. Every deployment deletes it.
pub const HIDDEN: u64 = u64::MAX;

/// Each name that the job may have written and has not deleted: those of one snapshot, and the leftovers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub latest: Option<LatestDeployment>,
    /// The names that earlier snapshots had, and the latest has not.
    pub leftovers: StoredList,
    /// The last epoch that left stale reports behind on purpose. Those are the leftovers of earlier epochs.
    pub left_behind_before: u64,
    /// Whether any of the leftovers may be [`HIDDEN`].
    pub has_hidden_names: bool,
    pub settled: Option<Settled>,
}

/// The deployment that last began to write.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LatestDeployment {
    pub snapshot: SnapshotId,
    pub destination: Address,
    pub epoch: u64,
    /// All reports of this snapshot have been written, and no other snapshot has been deployed since.
    pub was_complete: bool,
}

/// A name that the latest snapshot does not have, and the last epoch that may have written it.
#[derive(Serialize, Deserialize)]
pub struct Leftover(pub String, pub u64);

impl Ledger {
    /// `None` if this is the record of another destination, or of none.
    pub fn latest_in(&self, destination: &Address) -> Option<&LatestDeployment> {
        self.latest.as_ref().filter(|it| it.destination.is(destination))
    }
}

/// The ledger with `deployment` as its latest. The names that it writes are taken out of `deleted_lately`.
pub async fn enter(
    work: &WorkArea,
    ledger: &Ledger,
    deleted_lately: &mut StoredList,
    Deployment { target, epoch, .. }: &Deployment,
    case: LetterCase,
) -> Result<(Ledger, Option<DeployWarning>)> {
    let (epoch, previous) = (*epoch, ledger.latest_in(&target.destination));
    let was_complete = previous.is_some_and(|it| it.snapshot == target.snapshot && it.was_complete);
    let (snapshot, destination) = (target.snapshot.clone(), target.destination.clone());
    let latest = Some(LatestDeployment { snapshot, destination, epoch, was_complete });
    let previous = match previous {
        None => {
            *deleted_lately = StoredList::default();
            return Ok((Ledger { latest, ..Ledger::default() }, None));
        }
        Some(it) if it.snapshot == target.snapshot => return Ok((Ledger { latest, ..ledger.clone() }, None)),
        Some(it) => it,
    };

    let (snapshot, catalog) = target.snapshot.open(work).await?;
    let index = StoredRows::of_reports(work, &catalog).index(case).await?;
    let documents = Vec::from_iter(snapshot.rules.shaping.documents().map(|name| case.hash_of(name)));
    let is_left = |Leftover(name, _): &Leftover| index.find(name).is_none() && !documents.contains(&case.hash_of(name));

    let mut warning = None;
    let mut note_damage = |error: &Error| {
        if let Error::Damaged { address } = error {
            warning.get_or_insert_with(|| DeployWarning::NamesForgotten { address: address.clone() });
        }
    };
    let opened = unless_damaged(previous.snapshot.open(work).await.inspect_err(&mut note_damage))?;
    let its_documents = opened.iter().flat_map(|(snapshot, _)| snapshot.rules.shaping.documents());
    let its_documents = Vec::from_iter(its_documents.map(|name| Ok(name.to_owned())));
    let catalog = opened.map(|(_, catalog)| catalog).unwrap_or_default();
    let reports = StoredRows::of_reports(work, &catalog);
    let added = stream::iter(its_documents).chain(reports.names()).map_ok(|name| Leftover(name, previous.epoch));
    let hidden: HashSet<_> = stored_list::read::<String>(work, &snapshot.hidden_names)
        .map_ok(|name| case.hash_of(&name))
        .try_collect()
        .await?;
    let mut has_hidden_names = ledger.has_hidden_names;
    let mark_if_hidden = |Leftover(name, epoch)| {
        let is_hidden = !hidden.is_empty() && hidden.contains(&case.hash_of(&name));
        has_hidden_names |= is_hidden;
        Leftover(name, if is_hidden { HIDDEN } else { epoch })
    };
    let all = stored_list::read(work, &ledger.leftovers).chain(added).map_ok(mark_if_hidden).inspect_err(note_damage);
    let leftovers = stored_list::append(work, epoch, StoredList::default(), intact(all, is_left)).await?;
    *deleted_lately =
        stored_list::append(work, epoch, StoredList::default(), read(work, deleted_lately, is_left)).await?;
    Ok((Ledger { latest, leftovers, has_hidden_names, ..ledger.clone() }, warning))
}

/// The leftovers and the lately deleted names, once `deployment` has deleted what it had to, but for `not_deleted`.
///
/// `listed` is when the listing that showed the stale reports was begun.
pub async fn strike_out(
    work: &WorkArea,
    DeployState { ledger, late_writes, .. }: &DeployState,
    Deployment { target, epoch, .. }: &Deployment,
    not_deleted: &HashSet<String>,
    listed: Time,
) -> Result<(StoredList, StoredList)> {
    let mut deleted = late_writes.deleted.clone();
    if !target.stale.deletes_any() && !ledger.has_hidden_names {
        return Ok((ledger.leftovers.clone(), deleted));
    }
    // The listing may have had another spelling.
    let not_deleted: HashSet<_> = not_deleted.iter().map(|name| name.to_lowercase()).collect();
    let stays = |Leftover(name, epoch): &Leftover| {
        !target.stale.deletes(Some(*epoch)) || not_deleted.contains(&name.to_lowercase())
    };
    let leftovers =
        stored_list::append(work, *epoch, StoredList::default(), read(work, &ledger.leftovers, stays)).await?;
    if late_writes.may_create_until > Some(listed) {
        deleted = stored_list::append(work, *epoch, deleted, read(work, &ledger.leftovers, |it| !stays(it))).await?;
    }
    Ok((leftovers, deleted))
}

/// Reads the wanted names of a list of leftovers.
pub fn read<'a>(
    work: &'a WorkArea,
    list: &StoredList,
    is_wanted: impl Fn(&Leftover) -> bool + Send + 'a,
) -> BoxStream<'a, Result<Leftover>> {
    intact(stored_list::read(work, list), is_wanted)
}

/// Passes over damage, and over those that are not wanted.
fn intact<'a>(
    leftovers: impl Stream<Item = Result<Leftover>> + Send + 'a,
    is_wanted: impl Fn(&Leftover) -> bool + Send + 'a,
) -> BoxStream<'a, Result<Leftover>> {
    leftovers.filter_map(|it| ready(unless_damaged(it).transpose())).try_filter(move |it| ready(is_wanted(it))).boxed()
}

/// Visits the name of each file that a snapshot gives.
pub async fn each_name(work: &WorkArea, snapshot: &SnapshotId, mut visit: impl FnMut(&str)) -> Result<()> {
    let visited = async {
        let (snapshot, catalog) = snapshot.open(work).await?;
        snapshot.rules.shaping.documents().for_each(&mut visit);
        let visit_entry = |_, entry: Entry| {
            visit(entry.name);
            Ok(())
        };
        StoredRows::of_reports(work, &catalog).each_report(visit_entry).await
    };
    unless_damaged(visited.await).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Storage;

    #[tokio::test]
    async fn a_damaged_chunk_loses_only_its_own_names() {
        let (work, mut list) = (WorkArea::new(Storage::memory()), StoredList::default());
        for name in ["a", "b", "c"] {
            list = stored_list::append(&work, 1, list, stream::iter([Ok(Leftover(name.into(), 1))])).await.unwrap();
        }
        work.storage().put(&list.blobs[1], "damaged", &Default::default()).await.unwrap();
        work.forget();
        let names: Vec<_> = read(&work, &list, |_| true).map_ok(|it| it.0).try_collect().await.unwrap();
        assert_eq!(names, ["a", "c"]);
    }
}
