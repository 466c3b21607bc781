//! Converts the state of format 3. Each generation is stored once, and what it has built becomes a snapshot.

use std::collections::BTreeMap;

use serde_json::Value;

use super::old_layout::convert_place;
use super::old_state::{self as old, Phase, Role, Waiver};
use super::{Migration, Upgraded};
use crate::deploy::{DeployState, LateWrites, LatestDeployment, Ledger};
use crate::release::{
    Candidate, DataVersion, Generation, GenerationId, Hold, HoldCause, Kept, LastHold, LeftOut, Limits, Live,
    Published, Purpose, Release, ReleaseWarning, Stage,
};
use crate::snapshot::{Build, Layout, LetterCase, Snapshot, SnapshotId, StoredRows};
use crate::work::{Result, StoredList, unless_damaged};

impl Migration<'_> {
    pub(super) async fn of_format_3(&self, mut old: old::State) -> Result<Upgraded> {
        // A worker of the earlier release never tidies an epoch that its own state has not reached.
        let epoch = old.epoch + 1;
        let mut release = Release { generations: self.generations(&mut old, epoch).await?, ..Release::default() };
        let deploy = deploy_state(&old, &release);
        let id = |generation: &old::Generation| GenerationId(generation.id);
        let in_words = |warnings: &[old::Warning]| warnings.iter().map(old::Warning::in_words).collect();

        for old::Past { generation, role } in &old.past {
            let generation = id(generation);
            match *role {
                Role::Kept { epoch, was_undone } => release.kept.push(Kept { generation, epoch, was_undone }),
                Role::Undone => release.holds.waiting.push(Hold { generation, cause: HoldCause::Undone }),
                Role::Interrupted => release.seen.since_published.push(generation),
                Role::Replaced { was_interrupted: true } => release.seen.interrupted.push(generation),
                Role::Replaced { was_interrupted: false } => release.seen.previous = Some(generation),
            }
        }
        // Format 3 noted a generation that had begun to write only once another took its place.
        let is_published =
            |it: &&old::Generation| old.published.as_ref().is_some_and(|other| other.generation.number == it.number);
        let has_written = old.ledger.latest.as_ref().map(|it| &it.generation).filter(|it| !is_published(it)).map(id);
        release.seen.since_published.extend(has_written.filter(|it| !release.seen.since_published.contains(it)));

        if let Some(old::Published {
            generation,
            epoch,
            by_rollback,
            written,
            deleted,
            pending_retry,
            warnings,
            deleted_names,
            replaced_recipe,
        }) = old.published
        {
            let (generation, warnings) = (id(&generation), in_words(&warnings));
            release.published = Some(Published {
                since: None,
                generation,
                by_rollback,
                purpose: Purpose::Publish,
                epoch,
                written,
                deleted,
                pending_retry,
                warnings,
            });
            release.seen.deleted = deleted_names;
            release.replaced_settings = replaced_recipe.map(|it| it.convert(Limits::default(), self.settings).0.into());
        }
        release.live = old.live.map(|old::Live { generation, purpose, options, protected, warnings }| {
            let is_refill = warnings.iter().any(|it| matches!(it, old::Warning::Release(ReleaseWarning::SiteWasGone)));
            let purpose = if is_refill && purpose == Purpose::Repair { Purpose::Refill } else { purpose };
            Live { protected, warnings: in_words(&warnings), ..Live::new(id(&generation), 0, purpose, options) }
        });
        release.holds.last =
            old.last_held.map(|old::LastHeld { generation, reasons_in_history, waiver, replaced_another, .. }| {
                LastHold {
                    generation: id(&generation),
                    reasons_in_history,
                    is_approved: waiver == Waiver::Approval,
                    replaced_another,
                }
            });
        (release.last_number, release.pause, release.cursor) = (old.last_number, old.pause, old.cursor);
        (release.history, release.outbox) = (old.history, old.outbox);
        let undone =
            release.kept.iter().filter(|it| it.was_undone).map(|it| &release[it.generation]).chain(release.undone());
        let undone = Vec::from_iter(undone.map(|it| Some(it.number)));
        release.history.iter_mut().for_each(|entry| entry.undone = undone.contains(&entry.generation));
        old.candidate.into_iter().for_each(|candidate| add_candidate(&mut release, candidate, epoch));
        Ok(Upgraded { epoch, release, deploy, damage_found_in: old.damage_found_in })
    }

    /// The snapshots' documents are saved under `epoch`.
    async fn generations(&self, old: &mut old::State, epoch: u64) -> Result<BTreeMap<GenerationId, Generation>> {
        let (candidate, last_held) = (old.candidate.as_ref(), old.last_held.as_ref());
        let limits = candidate
            .map(|it| (it.generation.id, it.limits))
            .into_iter()
            .chain(last_held.map(|it| (it.generation.id, it.limits)));
        let limits = BTreeMap::from_iter(limits.rev());
        let unbuilt =
            candidate.filter(|it| !matches!(it.phase, Phase::Passed | Phase::Held(_))).map(|it| it.generation.id);
        let takes_pieces_over = candidate.filter(|it| it.previous_catalog.is_some()).map(|it| it.generation.id);

        let mut generations = BTreeMap::<GenerationId, Generation>::new();
        for mut copy in Vec::from_iter(old.generations_mut().map(|it| it.clone())) {
            let id = GenerationId(copy.id);
            if let Some(known) = generations.get_mut(&id) {
                known.pruning_put_off = known.pruning_put_off.or(copy.pruning_put_off);
                continue;
            }
            copy.layout = self.layout(&copy, epoch).await?;
            let snapshot = if unbuilt == Some(id.0) { None } else { self.snapshot(&copy, epoch).await? };
            let old::Generation {
                number, time, marker, fingerprint, layout, path, size, totals, known_members, ..
            } = copy;
            let (settings, put_off) =
                copy.recipe.convert(limits.get(&id.0).copied().unwrap_or_default(), self.settings);
            let data = DataVersion {
                time,
                marker,
                fingerprint,
                path,
                layout,
                size,
                takes_pieces_over: takes_pieces_over == Some(id.0),
            };
            let pruning_put_off = put_off.or(copy.pruning_put_off);
            generations.insert(
                id,
                Generation {
                    id,
                    number,
                    data,
                    settings,
                    totals,
                    snapshot,
                    known_members,
                    precedents: Default::default(),
                    pruning_put_off,
                    left_out: LeftOut::default(),
                    to_hide: Vec::new(),
                },
            );
        }
        Ok(generations)
    }

    /// Returns the name of the layout in its present form. One that is damaged keeps its name, and so stays damaged.
    async fn layout(&self, old: &old::Generation, epoch: u64) -> Result<String> {
        let Some(mut layout) = unless_damaged(self.work.load::<Value>(&old.layout).await)? else {
            return Ok(old.layout.clone());
        };
        convert_place(&mut layout);
        let Ok(layout) = serde_json::from_value::<Layout>(layout) else {
            return Err(self.old_work.damaged(&old.layout));
        };
        self.work.save(epoch, "layout", &layout).await
    }

    /// `None` if the generation has left no catalog.
    async fn snapshot(&self, old: &old::Generation, epoch: u64) -> Result<Option<SnapshotId>> {
        let old::Generation { catalog: Some(catalog), layout, profile, member_usage, contents, warnings, .. } =
            old.clone()
        else {
            return Ok(None);
        };
        // The old digest covered the headers too. A snapshot whose index is damaged is like no other.
        let index = async {
            StoredRows::of_reports(self.work, &self.work.load(&catalog).await?).index(LetterCase::Matters).await
        };
        let digest = unless_damaged(index.await)?.map_or_else(|| catalog.clone(), |index| index.digest());
        let warnings = warnings
            .into_iter()
            .filter_map(|it| if let old::Warning::Data(it) = it { Some(it) } else { None })
            .collect();
        let (rules, sample_names) = (old.recipe.rules.rules(), contents.map(|it| it.samples).unwrap_or_default());
        let (id, document) = Snapshot {
            rules,
            layout,
            catalog,
            profile,
            sample_names,
            member_usage,
            warnings,
            hidden_names: StoredList::default(),
        }
        .document(epoch, digest);
        self.work.save_document(&document).await.map(|()| Some(id))
    }
}

fn deploy_state(old::State { ledger, distrust_until, .. }: &old::State, release: &Release) -> DeployState {
    let latest = ledger.latest.as_ref().and_then(|old::Writer { generation, epoch }| {
        let snapshot = release[GenerationId(generation.id)].snapshot.clone()?;
        Some(LatestDeployment {
            snapshot,
            destination: generation.recipe.destination.clone(),
            epoch: *epoch,
            was_complete: false,
        })
    });
    DeployState {
        ledger: Ledger {
            settled: None,
            latest,
            leftovers: ledger.leftovers.clone(),
            left_behind_before: ledger.left_behind_before,
            has_hidden_names: false,
        },
        late_writes: LateWrites {
            may_replace_up_to: *distrust_until,
            may_create_until: ledger.late_writes_until,
            deleted: ledger.deleted.clone(),
            is_deletion_due: false,
        },
        ..DeployState::default()
    }
}

/// A candidate that is being converted keeps its epoch, and so the results of its tasks. Any other gets `new_epoch`.
fn add_candidate(release: &mut Release, old: old::Candidate, new_epoch: u64) {
    let old::Candidate { generation: old::Generation { id, catalog, .. }, phase, previous_catalog, options, .. } = old;
    let generation = GenerationId(id);
    let stage = match phase {
        Phase::Converting { tasks } => Stage::Building(Build::Converting { tasks, previous_catalog }),
        // Its lists are planned anew, from its pieces.
        Phase::Shuffling { .. } => {
            Stage::Building(Build::Shuffling { round: 0, tasks: 0, catalog: catalog.unwrap_or_default() })
        }
        Phase::Passed => Stage::Built,
        Phase::Bad(error) => Stage::Bad { error, catalog },
        Phase::Abandoned => Stage::Abandoned,
        Phase::Held(reasons) => {
            release.holds.waiting.push(Hold { generation, cause: HoldCause::Guards { reasons, options } });
            return release.give_own_number(generation);
        }
    };
    let epoch = if matches!(stage, Stage::Built | Stage::Building(Build::Shuffling { .. })) { new_epoch } else { id };
    let candidate = Candidate::new(generation, epoch, stage, options);
    release.candidate = Some(Candidate {
        is_approved: old.waiver == Waiver::Approval,
        protected: old.protected,
        was_live: old.was_undone,
        ..candidate
    });
}
