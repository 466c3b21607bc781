//! The guard that makes privacy settings fail closed: what they name must be in the rows, and what they hid stay hidden.

use super::hold_reason::HoldReason;
use crate::json::is_within;
use crate::mapping::{MemberUsage, Setting};
use crate::release::generation::Generation;
use crate::release::settings::Recipe;

pub fn objections(candidate: &Generation, published: Option<&Generation>) -> Vec<HoldReason> {
    let earlier = published.map_or(&[][..], |it| &it.sightings);
    let before = |now: &MemberUsage| earlier.iter().find(|it| (it.setting, &it.member) == (now.setting, &now.member));
    let of_named = candidate.sightings.iter().filter_map(|now| to_named(candidate, now, before(now)));
    let is_unhidden = |it: &&MemberUsage| {
        let is_asked_for = |now: &MemberUsage| {
            now.setting == Setting::Fields && is_within(&now.member, &it.member) && before(now).is_none()
        };
        let Recipe { rules, unset, .. } = &candidate.recipe;
        // Without any of these settings, a set-up may be NuGet's again, where the guard is off by default.
        let is_guarded = (rules.field_guard || unset.field_guard) && rules.guards(&it.member);
        let was_hidden = it.setting == Setting::Exclude && it.is_seen && is_guarded;
        was_hidden && rules.may_publish(&it.member) && !candidate.sightings.iter().any(is_asked_for)
    };
    let unhidden = earlier.iter().filter(is_unhidden).map(|it| HoldReason::Unhides(it.member.clone()));
    let unfiltered = published
        .into_iter()
        .flat_map(|it| it.recipe.rules.selection.required_beyond(&candidate.recipe.rules.selection));
    of_named.chain(unhidden).chain(unfiltered.map(|member| HoldReason::Unfilters(member.into()))).collect()
}

/// `before` is `None` if the setting newly names the member.
fn to_named(candidate: &Generation, now: &MemberUsage, before: Option<&MemberUsage>) -> Option<HoldReason> {
    let MemberUsage { setting, member, nearest, .. } = now.clone();
    // Parquet leaves out the nulls that JSON writes, so only other values show that a member is still there.
    let found = now.types.but_null();
    let has_gone = found.is_empty() && before.is_some_and(|it| !it.types.but_null().is_empty());
    // No other guard sees a private member, by which a list may be sorted or named.
    let is_expected = before.is_none_or(|it| it.is_seen && matches!(setting, Setting::SortBy | Setting::Endpoints));
    if has_gone || (!now.is_seen && is_expected) {
        return Some(HoldReason::LacksMember { setting, member, nearest });
    }
    if let Some(listed) =
        now.near_misses.iter().find(|it| before.is_none_or(|before| !before.near_misses.contains(*it)))
    {
        return Some(HoldReason::WhereNearlyFits { member, listed: listed.clone() });
    }
    let listed =
        candidate.recipe.rules.selection.requirements.iter().find(|it| it.member == member)?.types().but_null();
    (!found.is_empty() && !listed.is_empty() && !found.meets(listed)).then_some(HoldReason::WhereNeverFits {
        member,
        found,
        listed,
    })
}
