//! Keeps the [`Ledger`]: the names in the destination that are the job's, to replace and to delete.
//!
//! Damage only makes it forget names. Their files are then someone else's.

use std::collections::HashSet;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::job::model::generation::Generation;
use crate::job::model::state::{Ledger, Live, StoredList, Writer};
use crate::job::model::warning::Warning;
use crate::job::store::WorkArea;
use crate::job::store::chunks::{self, ChunkWriter};
use crate::job::store::rows::{Reports, StoredRows};
use crate::job::{Error, Result};
use crate::reports::{Entry, LetterCase};
use crate::storage::Time;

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
    let is_left = |name: &str| index.find(name).is_none() && !documents.contains(&case.hash_of(name));
    let mut leftovers = ChunkWriter::new(work, live.epoch);
    let copied = copy(work, &ledger.leftovers, &mut leftovers, |Leftover(name, _)| is_left(name)).await?;
    let added = damage_in(add_names_of(work, previous, &mut leftovers, is_left).await)?;
    let mut deleted = ChunkWriter::new(work, live.epoch);
    copy(work, &ledger.deleted, &mut deleted, |Leftover(name, _)| is_left(name)).await?;
    let (leftovers, deleted) = (leftovers.flush().await?, deleted.flush().await?);
    Ok((Ledger { latest, leftovers, deleted, ..ledger.clone() }, copied.into_iter().chain(added).collect()))
}

/// The ledger once `live` has deleted what it had to, but for `survivors`, by a listing that was begun at `listed`.
pub async fn strike_out(
    work: &WorkArea,
    ledger: &Ledger,
    live: &Live,
    survivors: &HashSet<String>,
    listed: Time,
) -> Result<Ledger> {
    if !live.deletes(Some(u64::MAX)) {
        return Ok(ledger.clone());
    }
    // The listing may have had another spelling.
    let survivors: HashSet<_> = survivors.iter().map(|name| name.to_lowercase()).collect();
    let stays =
        |Leftover(name, epoch): &Leftover| !live.deletes(Some(*epoch)) || survivors.contains(&name.to_lowercase());
    let mut rest = ChunkWriter::new(work, live.epoch);
    copy(work, &ledger.leftovers, &mut rest, stays).await?;
    let mut deleted = ChunkWriter::appending(work, live.epoch, ledger.deleted.clone());
    if ledger.late_writes_until > Some(listed) {
        copy(work, &ledger.leftovers, &mut deleted, |it| !stays(it)).await?;
    }
    Ok(Ledger { leftovers: rest.flush().await?, deleted: deleted.flush().await?, ..ledger.clone() })
}

/// Visits each name in one of the ledger's lists, with the last epoch that had it.
pub async fn each_leftover(work: &WorkArea, list: &StoredList, mut visit: impl FnMut(&str, u64)) -> Result<()> {
    let visit_chunk = |chunk: Vec<Leftover>| {
        chunk.iter().for_each(|Leftover(name, epoch)| visit(name, *epoch));
        std::future::ready(Ok(()))
    };
    damage_in(chunks::read(work, list).try_for_each(visit_chunk).await).map(drop)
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
    damage_in(visited.await).map(drop)
}

/// Adds to `to` the names of the leftovers that are wanted.
pub async fn copy_names(
    work: &WorkArea,
    ledger: &Ledger,
    to: &mut ChunkWriter<'_, String>,
    is_wanted: impl Fn(&Leftover) -> bool,
) -> Result<()> {
    copy_as(work, &ledger.leftovers, to, |it| is_wanted(&it).then_some(it.0)).await.map(drop)
}

async fn copy(
    work: &WorkArea,
    from: &StoredList,
    to: &mut ChunkWriter<'_, Leftover>,
    is_wanted: impl Fn(&Leftover) -> bool,
) -> Result<Option<Warning>> {
    copy_as(work, from, to, |it| is_wanted(&it).then_some(it)).await
}

async fn copy_as<T: Serialize>(
    work: &WorkArea,
    from: &StoredList,
    to: &mut ChunkWriter<'_, T>,
    convert: impl Fn(Leftover) -> Option<T>,
) -> Result<Option<Warning>> {
    let copied = async {
        let mut list = chunks::read::<Leftover>(work, from);
        while let Some(chunk) = list.try_next().await? {
            for leftover in chunk {
                if let Some(item) = convert(leftover) {
                    to.push(item).await?;
                }
            }
        }
        Ok(())
    };
    damage_in(copied.await)
}

async fn add_names_of(
    work: &WorkArea,
    previous: &Writer,
    to: &mut ChunkWriter<'_, Leftover>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    for name in Vec::from_iter(previous.generation.recipe.rules.documents().filter(|name| is_wanted(name))) {
        to.push(Leftover(name.to_owned(), previous.epoch)).await?;
    }
    let catalog = work.catalog(&previous.generation).await?;
    let reports = StoredRows::of_reports(work, &catalog);
    let mut segments = reports.entries();
    while let Some(bundle) = segments.try_next().await? {
        for (_, entry) in reports.winners(&bundle).filter(|(_, entry)| is_wanted(entry.name)) {
            to.push(Leftover(entry.name.to_owned(), previous.epoch)).await?;
        }
    }
    Ok(())
}

fn damage_in(result: Result<()>) -> Result<Option<Warning>> {
    match result {
        Err(Error::Damaged { address }) => Ok(Some(Warning::NamesForgotten { address })),
        other => other.map(|()| None),
    }
}
