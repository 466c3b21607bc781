//! The settings that say when data is bad or is held.

use super::defaults::Defaults;
use super::{Result, SWITCH, Values};
use crate::release::{GuardSwitches, Holding, Limits, Percents};
use crate::snapshot::{Checks, Duplicates};

const USUAL_EMPTY_RISE: f64 = 50.0;

pub fn read(values: &Values, defaults: &Defaults) -> Result<Holding> {
    let field_guard = values.choice("FieldGuard", &SWITCH)?;
    let checks = Checks {
        max_rejected_percent: values
            .number("MaxRejectedPercent", 0.0..=100.0)?
            .unwrap_or(defaults.max_rejected_percent),
        duplicates: duplicates(values, defaults)?.unwrap_or(Duplicates::Last),
        field_guard: field_guard.unwrap_or(defaults.field_guard),
        unguarded: values.list("UnguardedFields")?,
    };
    let switches = GuardSwitches {
        others_files: !values.choice("Adopt", &SWITCH)?.unwrap_or(defaults.adopt),
        left_behind_reports: values.choice("Prune", &SWITCH)?.is_none(),
        // Without any privacy setting, a set-up may be NuGet's again, where `FieldGuard` is off by default.
        unhidden_members: field_guard != Some(false),
    };
    Ok(Holding { checks, limits: limits(values, defaults)?, switches })
}

/// `None` stands for `group`, which makes each endpoint a list.
pub fn duplicates(values: &Values, defaults: &Defaults) -> Result<Option<Duplicates>> {
    let choices = [("last", Some(Duplicates::Last)), ("fail", Some(Duplicates::Fail)), ("group", None)];
    Ok(values.choice("Duplicates", &choices)?.unwrap_or(Some(defaults.duplicates)))
}

fn limits(values: &Values, defaults: &Defaults) -> Result<Limits> {
    let percent = |name| values.number(name, 0.0..=100.0);
    let given = Percents {
        shrink: percent("MaxShrinkPercent")?,
        changed: percent("MaxChangedPercent")?,
        prune: percent("MaxPrunePercent")?,
        empty_rise: percent("MaxEmptyRisePercent")?,
    };
    let fallback = Percents {
        shrink: defaults.max_shrink_percent,
        changed: None,
        prune: Some(defaults.max_prune_percent),
        empty_rise: Some(USUAL_EMPTY_RISE),
    };
    Ok(Limits { given, fallback })
}
