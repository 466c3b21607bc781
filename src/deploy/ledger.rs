//! Keeps the [`Ledger`]: the names in the destination that are the job's, to replace and to delete.
//!
//! Damage only makes it forget names. Their files are then someone else's.

use std::collections::HashSet;
use std::future::ready;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::state::{Ledger, StoredList, Writer};
use crate::release::{Generation, Live, Warning};
use crate::runtime::{Error, Result, unless_damaged};
use crate::snapshot::{Entry, LetterCase, Reports, StoredRows};
use crate::storage::Time;
use crate::work::{WorkArea, stored_list};

/// A name that the latest generation does not have, and the last epoch that may have written it.
#[derive(Serialize, Deserialize)]
pub struct Leftover(pub String, pub u64);

/// The ledger with `live` as its latest generation.
pub async fn enter(work: &WorkArea, ledger: &Ledger, live: &Live, case: LetterCase) -> Result<(Ledger, Vec<Warning>)> {
    let (generation, latest) =
        (&live.generation, Some(Writer { generation: live.generation.clone(), epoch: live.epoch }));
    let previous = match ledger.latest_in(&generation.recipe.destination) {
        None => return Ok((Ledger { latest, ..Ledger::default() }, Vec::new())),
        Some(previous) if previous.generation.id == generation.id => {
            return Ok((Ledger { latest, ..ledger.clone() }, Vec::new()));
        }
        Some(previous) => previous,
    };

    let index = Reports::load(work, generation, case).await?.index;
    let documents = Vec::from_iter(generation.recipe.rules.documents().map(|name| case.hash_of(name)));
    let is_left = |Leftover(name, _): &Leftover| index.find(name).is_none() && !documents.contains(&case.hash_of(name));

    let mut warning = None;
    let mut note_damage = |error: &Error| {
        if let Error::Damaged { address } = error {
            warning.get_or_insert_with(|| Warning::NamesForgotten { address: address.clone() });
        }
    };
    let catalog = unless_damaged(work.catalog(&previous.generation).await.inspect_err(&mut note_damage))?;
    let catalog = catalog.unwrap_or_default();
    let reports = StoredRows::of_reports(work, &catalog);
    let its_documents = Vec::from_iter(previous.generation.recipe.rules.documents().map(|name| Ok(name.to_owned())));
    let added = stream::iter(its_documents).chain(reports.names()).map_ok(|name| Leftover(name, previous.epoch));
    let all = stored_list::read(work, &ledger.leftovers).chain(added).inspect_err(note_damage);
    let leftovers = stored_list::append(work, live.epoch, StoredList::default(), intact(all, is_left)).await?;
    let deleted =
        stored_list::append(work, live.epoch, StoredList::default(), read(work, &ledger.deleted, is_left)).await?;
    Ok((Ledger { latest, leftovers, deleted, ..ledger.clone() }, Vec::from_iter(warning)))
}

/// The ledger once `live` has deleted what it had to, but for `survivors`, by a listing that was begun at `listed`.
pub async fn strike_out(
    work: &WorkArea,
    ledger: &Ledger,
    live: &Live,
    not_deleted: &HashSet<String>,
    listed: Time,
) -> Result<Ledger> {
    if !live.deletes(Some(u64::MAX)) {
        return Ok(ledger.clone());
    }
    // The listing may have had another spelling.
    let not_deleted: HashSet<_> = not_deleted.iter().map(|name| name.to_lowercase()).collect();
    let stays =
        |Leftover(name, epoch): &Leftover| !live.deletes(Some(*epoch)) || not_deleted.contains(&name.to_lowercase());
    let leftovers =
        stored_list::append(work, live.epoch, StoredList::default(), read(work, &ledger.leftovers, stays)).await?;
    let mut deleted = ledger.deleted.clone();
    if ledger.late_writes_until > Some(listed) {
        deleted =
            stored_list::append(work, live.epoch, deleted, read(work, &ledger.leftovers, |it| !stays(it))).await?;
    }
    Ok(Ledger { leftovers, deleted, ..ledger.clone() })
}

/// Those in one of the ledger's lists that are wanted.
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

/// Visits the name of each file that a generation writes.
pub async fn each_name(work: &WorkArea, generation: &Generation, mut visit: impl FnMut(&str)) -> Result<()> {
    generation.recipe.rules.documents().for_each(&mut visit);
    let visit_entry = |_, entry: Entry| {
        visit(entry.name);
        Ok(())
    };
    let visited =
        async { StoredRows::of_reports(work, &work.catalog(generation).await?).each_report(visit_entry).await };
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
