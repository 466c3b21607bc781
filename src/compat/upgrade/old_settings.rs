//! The settings of a generation as format 3 stored them, and what formats 1 and 2 did and did not store.

use serde::{Deserialize, Serialize};

use crate::mapping::{Endpoint, KeyCase, NameTemplate, Reading, Rules, Selection, Shaping, Types};
use crate::release::{GenerationSettings, GuardSwitches, Holding, Limits, Pruning, PruningPutOff, Serving};
use crate::snapshot::{Checks, Duplicates};
use crate::source::Dialect;
use crate::storage::{Address, NameRules};

/// Formats 1 and 2 let so many rejected rows pass, whatever their share.
pub const ALWAYS_TOLERATED: u64 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub rules: OldRules,
    pub destination: Address,
    prune: bool,
    adopt: bool,
    unset: Unset,
}

/// The settings that the user had left to their defaults.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Unset {
    max_rejected_percent: bool,
    duplicates: bool,
    prune: bool,
    field_guard: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OldRules {
    key_field: String,
    key_case: KeyCase,
    endpoints: Vec<Endpoint>,
    #[serde(default)]
    selection: Selection,
    numbers_as_spelled: bool,
    #[serde(default)]
    types: Types,
    #[serde(default)]
    csv: Dialect,
    max_line_bytes: usize,
    max_rejected_percent: f64,
    /// It is zero unless format 1 or 2 began the generation.
    pub always_tolerated: u64,
    file_names: bool,
    path_length: (usize, usize),
    duplicates: Duplicates,
    cache_control: Option<String>,
    gzip: bool,
    manifest: Option<String>,
    open_api: Option<String>,
    #[serde(default)]
    field_guard: bool,
    #[serde(default)]
    unguarded: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RulesV1 {
    key_field: String,
    key_case: KeyCase,
    name_template: TemplateV1,
    max_line_bytes: usize,
    max_rejected_percent: f64,
    file_names: bool,
}

/// The text before and after `{id}`.
#[derive(Deserialize)]
struct TemplateV1 {
    prefix: String,
    suffix: String,
}

impl OldRules {
    /// Format 1 stored no headers, so the present settings supply those.
    pub fn of_format_1(old: &RulesV1, present: &GenerationSettings) -> Self {
        let TemplateV1 { prefix, suffix } = &old.name_template;
        Self {
            key_field: old.key_field.clone(),
            key_case: old.key_case,
            endpoints: vec![Endpoint::of(NameTemplate::around_id(prefix, suffix))],
            selection: Selection::default(),
            numbers_as_spelled: true,
            types: Types::default(),
            csv: Dialect::default(),
            max_line_bytes: old.max_line_bytes,
            max_rejected_percent: old.max_rejected_percent,
            always_tolerated: ALWAYS_TOLERATED,
            file_names: old.file_names,
            path_length: match present.rules.shaping.names {
                NameRules::Blobs { path_chars, path_segments } => (path_chars, path_segments),
                _ => (0, 0),
            },
            duplicates: Duplicates::Last,
            cache_control: present.serving.cache_control.clone(),
            gzip: false,
            manifest: None,
            open_api: None,
            field_guard: false,
            unguarded: Vec::new(),
        }
    }

    pub fn rules(&self) -> Rules {
        let Self { key_field, key_case, endpoints, selection, numbers_as_spelled, gzip, manifest, open_api, .. } =
            self.clone();
        let (path_chars, path_segments) = self.path_length;
        let names = if self.file_names { NameRules::Files } else { NameRules::Blobs { path_chars, path_segments } };
        Rules {
            reading: Reading {
                csv: self.csv.clone(),
                types: self.types.clone(),
                max_line_bytes: self.max_line_bytes,
                rows: None,
                sheet: None,
            },
            shaping: Shaping {
                base_url: None,
                key_field,
                key_case,
                endpoints,
                selection,
                numbers_as_spelled,
                names,
                gzip,
                manifest,
                open_api,
            },
        }
    }

    pub fn checks(&self) -> Checks {
        let Self { max_rejected_percent, duplicates, field_guard, unguarded, .. } = self.clone();
        Checks { max_rejected_percent, duplicates, field_guard, unguarded }
    }
}

impl Recipe {
    /// Formats 1 and 2 did not store which settings were given, so a value that was the default then counts as unset.
    pub fn of_format_1_or_2(rules: OldRules, destination: String, prune: bool, present: &Address) -> Self {
        let from_work = present.from_work.clone().filter(|_| destination == present.absolute);
        let unset = Unset {
            max_rejected_percent: rules.max_rejected_percent == 1.0,
            duplicates: rules.duplicates == Duplicates::Last,
            prune: !prune,
            field_guard: true,
        };
        let (adopt, destination) =
            (rules.endpoints[0].name.is_original(), Address { from_work, ..Address::of(destination) });
        Self { rules, destination, prune, adopt, unset }
    }

    /// The generation's settings, and whether it was a default that kept it from pruning.
    ///
    /// A default that a release has changed must start no generation, so it is replaced with the present one.
    pub fn convert(&self, limits: Limits, present: &GenerationSettings) -> (GenerationSettings, Option<PruningPutOff>) {
        let Self { rules, prune, adopt, unset, .. } = self;
        let (mut converted, mut checks, mut pruning) = (rules.rules(), rules.checks(), Pruning::of(*prune, *adopt));
        let mut switches = GuardSwitches {
            others_files: !adopt,
            left_behind_reports: unset.prune,
            unhidden_members: rules.field_guard || unset.field_guard,
        };
        let mut put_off = None;
        if rules.always_tolerated > 0 {
            let now = &present.holding.checks;
            converted.shaping.numbers_as_spelled = present.rules.shaping.numbers_as_spelled;
            (checks.field_guard, switches) = (now.field_guard, present.holding.switches);
            if unset.max_rejected_percent && now.max_rejected_percent == 0.0 {
                checks.max_rejected_percent = 0.0;
            }
            if unset.duplicates {
                checks.duplicates = now.duplicates;
            }
            if present.serving.pruning != Pruning::Off && (*prune || (unset.prune && switches.left_behind_reports)) {
                (pruning, put_off) = (present.serving.pruning, (!prune).then_some(PruningPutOff::EarlierDefault));
            }
        }
        let (holding, serving) =
            (Holding { checks, limits, switches }, Serving { cache_control: rules.cache_control.clone(), pruning });
        (GenerationSettings { rules: converted, holding, serving, destination: self.destination.clone() }, put_off)
    }
}
