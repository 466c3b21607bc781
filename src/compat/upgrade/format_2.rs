//! The state of format 2.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Migration;
use super::format_1::OldIndex;
use super::old_settings::{ALWAYS_TOLERATED, Recipe};
use super::old_state::{
    Candidate, Generation, LastHeld, Ledger, Live, Past, Phase, Published, Role, State, Waiver, Warning,
};
use crate::mapping::Endpoint;
use crate::release::{Adoption, HistoryEntry, HoldReason, Limits, Options, Pause, Percents, PruningPutOff};
use crate::snapshot::{DataError, Duplicates};
use crate::source::Part;
use crate::storage::{Address, Time};
use crate::work::{Result, StoredList};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct StateV2 {
    epoch: u64,
    last_number: u64,
    pause: Option<Pause>,
    candidate: Option<OldCandidate>,
    live: Option<Live>,
    published: Option<PublishedV2>,
    kept: Vec<OldKept>,
    undone: Vec<Generation>,
    interrupted: Vec<Generation>,
    ledger: Ledger,
    distrust_until: Option<Time>,
    history: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
struct OldCandidate {
    generation: Generation,
    /// A word, or an object with one member.
    phase: Value,
    origin: String,
    options: Options,
    #[serde(default)]
    guards: Value,
    #[serde(default)]
    approved: bool,
    protected: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PublishedV2 {
    generation: Generation,
    epoch: u64,
    by_rollback: bool,
    before: Before,
    written: u64,
    deleted: u64,
    warnings: Vec<Warning>,
    /// Set if format 1 published it and it has no folder.
    format_1: Option<Format1Data>,
}

#[derive(Deserialize)]
struct Before {
    previous: Option<Generation>,
    interrupted: Vec<Generation>,
    deleted: StoredList,
}

#[derive(Deserialize)]
struct Format1Data {
    parts: Vec<Part>,
    indexed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldKept {
    generation: Generation,
    epoch: u64,
    #[serde(default)]
    was_undone: bool,
}

impl Migration<'_> {
    /// `None` if it is damaged.
    pub(super) async fn of_format_2(&self, stored: Option<Value>) -> Result<Option<State>> {
        let Some((mut old, prune_limit)) = stored.and_then(|it| self.parse(it)) else { return Ok(None) };
        let (candidate, format_1) = (old.candidate.take(), old.published.as_mut().and_then(|it| it.format_1.take()));
        let mut state = old.convert();
        let without_folder = state.published.as_ref().filter(|_| format_1.is_some()).map(|it| it.generation.id);
        let mut known = BTreeMap::<u64, Generation>::new();
        for generation in Vec::from_iter(state.generations_mut().filter(|it| Some(it.id) != without_folder)) {
            match known.get(&generation.id).cloned() {
                Some(Generation { layout, catalog, path, contents, .. }) => {
                    *generation = Generation { layout, catalog, path, contents, ..generation.clone() };
                }
                None => self.bring_over(generation).await?,
            }
            known.insert(generation.id, generation.clone());
        }
        if let Some(Format1Data { parts, indexed }) = format_1 {
            let has_copies = candidate.as_ref().is_some_and(|it| it.origin == "format1Published");
            self.bring_over_published(&mut state, OldIndex { parts, indexed, has_copies }).await?;
        }
        if let Some(candidate) = candidate {
            state.candidate = self.candidate(candidate, prune_limit).await?;
        }
        let held = state.candidate.as_ref().filter(|it| matches!(it.phase, Phase::Held(_)));
        let last_held = held.map(|held| LastHeld {
            generation: held.generation.clone(),
            limits: held.limits,
            reasons_in_history: Vec::new(),
            waiver: Waiver::None,
            replaced_another: false,
        });
        Ok(Some(State { last_held, ..state }))
    }

    /// Also returns the candidate's `MaxPrunePercent`, which was part of its recipe.
    fn parse(&self, mut old: Value) -> Option<(StateV2, Option<f64>)> {
        let prune_limit = old["candidate"]["generation"]["recipe"]["pruneUpToPercent"].as_f64();
        convert_all_within(&mut old, &self.settings.destination)?;
        Some((serde_json::from_value(old).ok()?, prune_limit.or(self.settings.holding.limits.given.prune)))
    }

    /// `None` if it has to be read from the source again.
    async fn candidate(&self, old: OldCandidate, prune: Option<f64>) -> Result<Option<Candidate>> {
        let OldCandidate { mut generation, phase, origin, options, guards, approved, protected } = old;
        let is_public_already = options.adoption == Some(Adoption::Finished);
        let word = phase.as_str().or_else(|| Some(phase.as_object()?.keys().next()?.as_str())).unwrap_or_default();
        let phase = match (word, &*origin) {
            ("staging" | "checking", "format1Unfinished") => {
                let layout = self.old_layout(&generation).await?;
                self.build_from_copies(&mut generation, layout, is_public_already).await?
            }
            ("staging" | "abandoned", _) | (_, "format1Published") => None,
            ("checking" | "grouping", _) => self.build_from_staged(&mut generation, is_public_already).await?,
            _ => {
                self.bring_over(&mut generation).await?;
                Some(final_phase(&phase))
            }
        };
        let Some(phase) = phase else { return Ok(None) };
        // Format 2 judged pruning only once a generation was live. These get there with no guard, or no review of it.
        if approved || matches!(phase, Phase::Held(_)) || generation.totals.counts.rejected > 0 {
            generation.pruning_put_off = Some(PruningPutOff::EarlierRelease);
        }
        let (shrink, changed) = (guards["maxShrinkPercent"].as_f64(), guards["maxChangedPercent"].as_f64());
        Ok(Some(Candidate {
            was_undone: origin == "undone",
            limits: Limits { given: Percents { shrink, changed, prune, empty_rise: None }, ..Limits::default() },
            waiver: if approved || origin == "format1Unfinished" { Waiver::Approval } else { Waiver::None },
            protected,
            ..Candidate::new(generation, phase, options)
        }))
    }
}

fn final_phase(old: &Value) -> Phase {
    if let Some(hold) = old.get("held") {
        let comparison = serde_json::from_value(hold["comparison"].clone()).unwrap_or_default();
        let shrinks =
            hold["exceeded"]["maxShrinkPercent"].as_f64().map(|limit| HoldReason::Shrinks { limit, comparison });
        let changes =
            hold["exceeded"]["maxChangedPercent"].as_f64().map(|limit| HoldReason::Changes { limit, comparison });
        return Phase::Held(shrinks.into_iter().chain(changes).collect());
    }
    let Some(error) = old.get("bad") else { return Phase::Passed };
    let described = || DataError::Described(error["format1"].as_str().map_or_else(|| error.to_string(), str::to_owned));
    Phase::Bad(serde_json::from_value(error.clone()).unwrap_or_else(|_| described()))
}

impl StateV2 {
    /// Converts all but the candidate.
    fn convert(self) -> State {
        let unguarded = |generation| Generation { pruning_put_off: Some(PruningPutOff::EarlierRelease), ..generation };
        let with = |role| move |generation| Past { generation, role };
        let kept = |it: OldKept| with(Role::Kept { epoch: it.epoch, was_undone: it.was_undone })(it.generation);
        let mut past = Vec::from_iter(self.kept.into_iter().map(kept));
        past.extend(self.undone.into_iter().map(unguarded).map(with(Role::Undone)));
        past.extend(self.interrupted.into_iter().map(with(Role::Interrupted)));
        let published = self.published.map(|old| {
            let PublishedV2 { generation, epoch, by_rollback, before, written, deleted, warnings, .. } = old;
            past.extend(before.previous.map(with(Role::Replaced { was_interrupted: false })));
            past.extend(before.interrupted.into_iter().map(with(Role::Replaced { was_interrupted: true })));
            Published {
                by_rollback,
                deleted_names: before.deleted,
                written,
                deleted,
                warnings,
                ..Published::of(generation, epoch)
            }
        });
        let live = self.live.map(|live| Live { generation: unguarded(live.generation), ..live });
        let ledger = Ledger { left_behind_before: published.as_ref().map_or(0, |it| it.epoch), ..self.ledger };
        let Self { epoch, last_number, pause, distrust_until, history, .. } = self;
        State { epoch, last_number, pause, live, published, past, ledger, distrust_until, history, ..State::default() }
    }
}

/// Converts each generation and each warning, wherever it stands.
fn convert_all_within(value: &mut Value, present: &Address) -> Option<()> {
    if let Some(cause) = value.get_mut("notPruned").filter(|it| **it != json!(PruningPutOff::PublishedByTheOriginal)) {
        *cause = json!(PruningPutOff::EarlierRelease);
    }
    if let Some(old) = value.get_mut("recipe") {
        let mut endpoint = Endpoint::of(serde_json::from_value(old["rules"]["nameTemplate"].clone()).ok()?);
        if old["rules"]["duplicates"] == "group" {
            (endpoint, old["rules"]["duplicates"]) = (endpoint.grouped(), json!(Duplicates::Last));
        }
        let added = [
            ("alwaysTolerated", json!(ALWAYS_TOLERATED)),
            ("numbersAsSpelled", json!(true)),
            ("endpoints", json!([endpoint])),
        ];
        old.get_mut("rules")?.as_object_mut()?.extend(added.map(|(name, value)| (name.into(), value)));
        let (rules, destination) = (serde_json::from_value(old["rules"].take()).ok()?, old["destination"].as_str()?);
        *old = json!(Recipe::of_format_1_or_2(rules, destination.into(), old["pruneUpToPercent"].is_number(), present));
        (value["layout"], value["path"]) = (json!(""), json!(""));
    }
    match value {
        Value::Object(members) => members.values_mut().try_for_each(|it| convert_all_within(it, present)),
        Value::Array(items) => items.iter_mut().try_for_each(|it| convert_all_within(it, present)),
        _ => Some(()),
    }
}
