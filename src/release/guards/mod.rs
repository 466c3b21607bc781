//! The guards, which hold well-formed data for a person.
//!
//! Each looks at the `evidence` and gives a `hold_reason`. This file has those that count reports against `limits`.
//! `rows` counts rows, and `named_members` checks what the settings name. `field_guard` looks for members that are not
//! among the `known_members`, and at their `emptiness` and `values`. An approval leaves `precedents` for later days.

pub mod emptiness;
pub mod evidence;
pub mod field_guard;
pub mod hold_reason;
pub mod known_members;
pub mod limits;
pub mod named_members;
pub mod precedents;
pub mod rows;
pub mod values;
pub mod wording;

use self::evidence::{Evidence, SizedEndpoint, percent, percent_lost};
use self::hold_reason::HoldReason;
use self::limits::Percents;
use super::generation::Generation;
use super::warning::ReleaseWarning;

/// With no `MaxShrinkPercent`, data that shrinks by more than this gets a warning.
const NOTABLE_SHRINK_PERCENT: f64 = 50.0;
const MOST_NAMED_ENDPOINTS: usize = 3;

/// The reasons that the counts of reports and files show.
pub fn reasons_in(
    Evidence { comparison, impact, endpoints, .. }: &Evidence,
    generation: &Generation,
    limits: Percents,
) -> Vec<HoldReason> {
    let exceeded = |limit: Option<f64>, percent: f64| limit.filter(|limit| percent > *limit);
    let (comparison, stale, own) = (*comparison, impact.stale.count, impact.own);
    let prunes_unasked = generation.prunes() && generation.settings.holding.switches.left_behind_reports;
    let of_endpoint = |SizedEndpoint { name, before, after, .. }: &SizedEndpoint| {
        let of_items = percent_lost(before.items, after.items) > percent_lost(before.reports, after.reports);
        let (before, after) = if of_items { (before.items, after.items) } else { (before.reports, after.reports) };
        let limit = exceeded(limits.shrink, percent_lost(before, after))?;
        Some(HoldReason::EndpointShrinks { limit, endpoint: name.clone(), of_items, before, after })
    };
    let of_endpoints = Vec::from_iter(endpoints.iter().filter_map(of_endpoint).take(MOST_NAMED_ENDPOINTS));
    let reasons =
        [
            exceeded(limits.shrink.filter(|_| of_endpoints.is_empty()), comparison.shrink_percent())
                .map(|limit| HoldReason::Shrinks { limit, comparison }),
            exceeded(limits.changed, comparison.changed_percent())
                .map(|limit| HoldReason::Changes { limit, comparison }),
            exceeded(limits.prune.filter(|_| generation.prunes()), percent(stale, own))
                .map(|limit| HoldReason::Prunes { limit, stale, own }),
            (prunes_unasked && impact.left_behind.count > 0)
                .then(|| HoldReason::PrunesLeftBehind(impact.left_behind.clone())),
            (impact.in_the_way.count > 0).then(|| HoldReason::ReplacesOthersFiles {
                files: impact.in_the_way.clone(),
                first: impact.first_in_the_way.clone(),
            }),
        ];
    of_endpoints.into_iter().chain(reasons.into_iter().flatten()).collect()
}

/// What is worth knowing in the evidence, though it holds nothing back.
pub fn warnings_in(
    Evidence { comparison, impact, fields, .. }: &Evidence,
    generation: &Generation,
    limits: Percents,
) -> Vec<ReleaseWarning> {
    let has_shrunk = limits.shrink.is_none() && comparison.shrink_percent() > NOTABLE_SHRINK_PERCENT;
    let hides_members = generation.settings.rules.shaping.visibility().hides_anything();
    let keeps_stale = !generation.prunes() && impact.stale.count > 0;
    let warnings = [
        (hides_members && keeps_stale).then(|| ReleaseWarning::StaleMayShowHidden(impact.stale.clone())),
        (!fields.empty_members.is_empty()).then(|| ReleaseWarning::EmptyMembers(fields.empty_members.clone())),
        has_shrunk.then_some(ReleaseWarning::Shrunk(*comparison)),
        generation.pruning_put_off.filter(|_| !generation.leaves_stale_reports_behind()).map(ReleaseWarning::NotPruned),
        (impact.others.count > 0).then(|| ReleaseWarning::OthersFiles(impact.others.clone())),
    ];
    warnings.into_iter().flatten().collect()
}
