//! Deletes what the state no longer refers to.
//!
//! It needs no claim. An epoch that has lost its place in the state never gets it back, and a candidate takes over only
//! what the state lists, so a file that one state has no use for is of no use to any later one.

use std::collections::BTreeSet;

use futures::FutureExt;
use futures::future::try_join_all;

use super::error::Result;
use super::job::Job;
use super::state::State;
use crate::snapshot::{Catalog, Snapshot, SnapshotId};
use crate::work::{FOLDER, WorkArea, claim_record, epoch_of, unless_damaged};

/// All that must stay for one state.
#[derive(PartialEq)]
struct Needed {
    /// Later epochs are unknown to this state.
    last_epoch: u64,
    epochs_under_way: BTreeSet<u64>,
    files: BTreeSet<String>,
    documents: BTreeSet<Document>,
    /// The claims of this epoch and later ones say which writes may still land.
    last_started: u64,
}

/// A file that names other files.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Document {
    /// A snapshot that is only compared with needs its entries, and not its rows.
    Snapshot {
        file: String,
        needs_rows: bool,
    },
    Catalog(String),
}

impl Needed {
    fn of(State { epoch, release, deploy, .. }: &State) -> Self {
        let (deployable, latest) = (release.deployable(), deploy.ledger.latest.as_ref());
        let candidate = release.candidate.iter().filter(|it| !it.has_no_room());
        let snapshot = |id: &SnapshotId, needs_rows| Document::Snapshot { file: id.file.clone(), needs_rows };

        let used = deployable.iter().copied().chain(release.seen.generations()).map(|id| &release[id]);
        let snapshots = used.filter_map(|it| Some(snapshot(it.snapshot.as_ref()?, deployable.contains(&it.id))));
        let catalogs = candidate.clone().filter_map(|it| it.catalog().cloned().map(Document::Catalog));

        let compared =
            latest.map(|it| &it.snapshot).into_iter().chain(deploy.ledger.settled.as_ref().map(|it| &it.snapshot));
        let with_layout = deployable.iter().map(|id| &release[*id]).chain(release.candidate_generation());
        let lists = [&release.seen.deleted, &deploy.ledger.leftovers, &deploy.late_writes.deleted];
        let files = with_layout.flat_map(|it| it.known_members.iter().chain([&it.data.layout]));
        let deploying =
            deploy.current.iter().flat_map(|it| [Some(it.epoch), it.compared.as_deref().and_then(epoch_of)]);
        Self {
            last_epoch: *epoch,
            epochs_under_way: candidate.map(|it| it.epoch).chain(deploying.flatten()).collect(),
            files: files.chain(lists.into_iter().flat_map(|it| &it.blobs)).cloned().collect(),
            documents: snapshots.chain(catalogs).chain(compared.map(|id| snapshot(id, false))).collect(),
            last_started: latest.map_or(0, |it| it.epoch),
        }
    }

    fn is_over(&self, epoch: u64) -> bool {
        epoch <= self.last_epoch && !self.epochs_under_way.contains(&epoch)
    }
}

impl Document {
    fn name(&self) -> &str {
        let (Self::Snapshot { file: name, .. } | Self::Catalog(name)) = self;
        name
    }

    /// The files that must stay for it, its own included.
    async fn files(&self, work: &WorkArea) -> crate::work::Result<Vec<String>> {
        let (mut files, catalog, needs_rows) = match self {
            Self::Catalog(name) => (Vec::new(), name.clone(), true),
            Self::Snapshot { file, needs_rows } => {
                let Snapshot { layout, catalog, profile, hidden_names, .. } = work.load(file).await?;
                let layout = needs_rows.then_some(layout);
                (
                    Vec::from_iter(profile.into_iter().chain(layout).chain(hidden_names.blobs).chain([file.clone()])),
                    catalog,
                    *needs_rows,
                )
            }
        };
        let listed: Catalog = work.load(&catalog).await?;
        files.extend(listed.index_files().chain(listed.data_files().filter(|_| needs_rows)).cloned().chain([catalog]));
        Ok(files)
    }
}

pub async fn tidy(job: &Job, state: &State) -> Result<()> {
    let (work, needed) = (&job.work, Needed::of(state));
    let named = try_join_all(Vec::from_iter(needed.documents.iter().map(|it| it.files(work).map(unless_damaged))));
    let (mut files, named) = futures::try_join!(work.list_all(FOLDER), named)?;

    let listed = BTreeSet::from_iter(needed.files.iter().chain(named.iter().flatten().flatten()));
    // A document may have gone because this state is old, and then a later snapshot may have its pieces.
    let unreadable = needed.documents.iter().zip(&named).filter(|(_, files)| files.is_none());
    let unknown_until = unreadable.filter_map(|(document, _)| epoch_of(document.name())).max();
    files.retain(|file| {
        let is_needed = |epoch| match claim_record::task_of(&file.name) {
            Some(task) => task.step.is_deploying() && epoch >= needed.last_started,
            None => listed.contains(&file.name) || Some(epoch) <= unknown_until,
        };
        epoch_of(&file.name).is_some_and(|epoch| needed.is_over(epoch) && !is_needed(epoch))
    });
    work.delete_all(files).await?;
    if needed.epochs_under_way.is_empty() {
        work.storage().sweep().await?;
    }
    job.state.update(&|state| state.untidy, &|state| state.untidy = Needed::of(state) != needed).await.map(drop)
}

/// The highest epoch that has left anything, so that none is used twice even if the state was deleted.
pub async fn last_epoch_in(work: &WorkArea) -> Result<u64> {
    Ok(work.list_all(FOLDER).await?.iter().filter_map(|file| epoch_of(&file.name)).max().unwrap_or(0))
}
